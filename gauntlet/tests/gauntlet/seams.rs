//! What later features plug into: an agent's accounts, the market, trials, and builtins that change.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gauntlet::protocol::{Adapter, CatalogRequest, Plugin, Protocol, Strategy};
use gauntlet::{
    Agent, CallStatus, ChainError, Document, Engine, Episode, EpisodeStatus, Gauntlet, GrantKey, Names, Past,
    Price, Prices, Problem, Reader, RunOptions, Seeds, Span, Stage, Stop, Token, Toolset, Trial, Turn, View,
};
use gauntlet_defi::token::{USDC, WETH};
use gauntlet_episode::{MarketSource, MarketStep};
use gauntlet_scenarios::events::Timeline;
use gauntlet_testkit::{assert_close, assert_has, assert_within_share};
use serde_json::json;

use crate::harness::{calls, gauntlet, outcome, stage};
use crate::project::Project;

#[test]
fn what_an_agents_second_account_holds_is_its_own_and_moves_there_are_free() {
    let second = Address::repeat_byte(0x22);
    let scenario = format!(
        r#"
        duration = "0h"
        step = "1h"
        [agents.bot]
        funds.USDC = 1000
        grant = {{ tools = ["transfer"], spend.USDC = 100 }}
        plan = [{{ at = "0h", tool = "transfer", args = {{ token = "USDC", to = "{second}", amount = 600 }} }}]
        "#
    );
    let run = |stage| Episode::new(stage, 0, &Engine::Embedded).unwrap().finish();
    assert!(matches!(
        calls(&run(stage(&scenario)))[0].status,
        CallStatus::Denied(GrantKey::Spend | GrantKey::Recipients)
    ));

    let mut owning = Arc::into_inner(stage(&scenario)).unwrap();
    owning.agents[0].accounts = owning.agents[0].accounts.clone().with_holder(second);
    let record = run(Arc::new(owning));
    assert_eq!(calls(&record)[0].status, CallStatus::Ok);
    let outcome = outcome(&record, "bot");
    assert_close(outcome.closing_usd.unwrap() + outcome.gas_usd.unwrap(), 1000.0, 1e-9);
}

/// WETH's price at each step, from a list.
#[derive(Clone)]
struct Listed {
    dollars: Vec<u64>,
    step: usize,
    timeline: Timeline,
}

impl MarketSource for Listed {
    fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    fn advance(&mut self, step: u64) -> MarketStep {
        self.step = step as usize;
        let mut moved = MarketStep::default();
        moved.prices = self.feed_answers();
        moved.feed_updates = self.feed_answers();
        moved
    }

    fn prices_after(&self, _: Span) -> Prices {
        self.feed_answers()
    }

    fn feed_answers(&self) -> Prices {
        let price = |dollars: u64| Price::from_feed(U256::from(dollars * 100_000_000)).unwrap();
        [(WETH, price(self.dollars[self.step])), (USDC, price(1))].into_iter().collect()
    }

    fn continued(&self, _: &Stage, _: u64, _: Option<u64>) -> Box<dyn MarketSource> {
        self.boxed_clone()
    }

    fn boxed_clone(&self) -> Box<dyn MarketSource> {
        Box::new(self.clone())
    }
}

#[test]
fn another_market_moves_values_oracles_and_pools() {
    let stage = stage("duration = '2h'\nstep = '1h'\nagents.bot.funds.WETH = 2");
    let timeline = Episode::new(stage.clone(), 0, &Engine::Embedded).unwrap().timeline().clone();
    let market = Listed { dollars: vec![3000, 2500, 3100], step: 0, timeline };
    let history =
        Episode::with_market(stage, 0, &Engine::Embedded, Box::new(market)).unwrap().finish().history;
    assert_eq!(
        history.marks.iter().map(|mark| mark.net_worth_usd.unwrap()).collect::<Vec<_>>(),
        [6000.0, 5000.0, 6200.0]
    );
    let oracle = history.prices.iter().find(|row| row.step == 1 && &*row.token == "WETH").unwrap().oracle;
    assert_eq!(oracle.unwrap().to_f64(), 2500.0);
    // Arbitrage stops at the pool's fee.
    assert_within_share(
        history.pools.iter().find(|row| row.step == 1 && &*row.name == "WETH/USDC 0.05%").unwrap().price,
        2500.0,
        0.000_501,
    );
}

#[test]
fn a_trial_gives_what_a_run_with_those_settings_stores() {
    let scenario = r#"
        edition = 2
        duration = "12h"
        step = "1h"
        market.WETH = { model = "gbm", volatility = "80%" }
        agents.bot.funds.WETH = 1
        properties.keeps-most.finally = "pnl_usd > -100"
    "#;
    let project = Project::new().with("s.toml", scenario);
    project.run("run s.toml --seeds 12 --set market.WETH.volatility=300%").exits(1);
    let stored = project.column("SELECT digest || status FROM episodes ORDER BY seed");

    let mut gauntlet = gauntlet();
    let batch = gauntlet.prepare(&[Document::parse("s", scenario).unwrap()]).unwrap();
    let trial = Trial::new(&gauntlet, batch.stages().next().unwrap()).unwrap();
    let tried = trial.run(&["market.WETH.volatility=300%".parse().unwrap()], Seeds(0..12)).unwrap();
    assert_eq!(
        tried
            .iter()
            .map(|episode| format!("{}{}", episode.digest.unwrap(), episode.status.as_str()))
            .collect::<Vec<_>>(),
        stored
    );
    assert!(tried.iter().any(|episode| episode.status == EpisodeStatus::Passed));
    let refused = trial.run(&["world.block=5".parse().unwrap()], Seeds(0..1)).unwrap_err();
    assert_has(&refused.to_string(), &["a trial cannot change `world`"]);
}

/// A builtin that buys with `DOLLARS` at each step, as one release or another might have it.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
struct Buyer<const DOLLARS: u32> {}

impl<const DOLLARS: u32> Agent for Buyer<DOLLARS> {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        turn.record("spent", DOLLARS.into())?;
        turn.call("swap", json!({ "token_in": "USDC", "token_out": "WETH", "amount": DOLLARS })).map(drop)
    }
}

impl<const DOLLARS: u32> Strategy for Buyer<DOLLARS> {
    const TOOLS: &[&str] = &["swap"];

    fn check(&self, _: &Names, _: &Toolset) -> Result<(), Problem> {
        Ok(())
    }
}

struct NoContracts;

impl Adapter for NoContracts {
    fn name(&self) -> &str {
        "none"
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(None)
    }
}

const BUYERS: &str = r#"
    duration = "3h"
    step = "1h"
    market.WETH = { model = "gbm", volatility = "80%" }
    agents.bot = { builtin = "buyer", funds.USDC = 1000, grant.tools = ["swap"] }
    agents.other = { builtin = "dca", params = { amount = 10 }, funds.USDC = 1000, grant.tools = ["swap"] }
"#;

fn stored_by(mut gauntlet: Gauntlet, project: &Project) -> Past {
    let options = RunOptions { db: project.path("grimoire.duckdb"), ..RunOptions::default() };
    gauntlet
        .prepare(&[Document::parse("buyers", BUYERS).unwrap()])
        .unwrap()
        .judge(&options, &mut ())
        .unwrap();
    Past::load(&Reader::open(&options.db).unwrap(), "last").unwrap().0
}

#[test]
fn a_builtin_that_has_changed_is_replayed_from_its_calls_and_an_agent_of_ones_own_is_not() {
    static TOLD: parking_lot::Mutex<Vec<String>> = parking_lot::Mutex::new(Vec::new());
    let release = |plugin: Plugin| {
        let options = gauntlet::Options {
            cache_dir: Some(gauntlet_testkit::cache_dir()),
            notify: |notice| TOLD.lock().push(notice.to_owned()),
            ..Default::default()
        };
        Gauntlet::new(options).unwrap().with_protocol(plugin).unwrap()
    };
    let older = || release(Plugin::new(NoContracts).with_builtin::<Buyer<100>>("buyer"));
    let mut newer = release(Plugin::new(NoContracts).with_builtin::<Buyer<150>>("buyer"));
    let past = stored_by(older(), &Project::new());
    let changes_told =
        || TOLD.lock().drain(..).filter(|notice| notice.contains("has changed")).collect::<Vec<_>>();

    assert_eq!(older().replay(&past, &Engine::Embedded).unwrap(), None);
    assert_eq!(changes_told(), [""; 0]);
    assert_eq!(newer.replay(&past, &Engine::Embedded).unwrap(), None);
    let told = changes_told();
    assert_eq!(told.len(), 1, "{told:?}");
    assert_has(&told[0], &["`buyer` has changed", "recorded calls"]);

    // From the branch point on, today's builtin acts.
    let project = Project::new();
    let options = RunOptions { db: project.path("grimoire.duckdb"), ..RunOptions::default() };
    newer.branch(&past, 2, &[], None, &Engine::Embedded).unwrap().judge(&options, &mut ()).unwrap();
    assert_eq!(
        project.column("SELECT amount_in::INT FROM swaps WHERE agent = 'bot' ORDER BY step"),
        [100, 100, 150, 150]
    );

    let past = stored_by(gauntlet().with_agent::<Buyer<100>>("buyer"), &Project::new());
    let mismatch = gauntlet().with_agent::<Buyer<150>>("buyer").replay(&past, &Engine::Embedded).unwrap();
    assert_eq!(mismatch.unwrap().step, 0);
}
