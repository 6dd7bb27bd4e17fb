//! Loans meet the lows and highs between steps.

use gauntlet::{Engine, Episode, EpisodeRecord};
use gauntlet_model::record::PnlPart;
use gauntlet_testkit::{assert_close, assert_has, assert_within_share, data};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::harness::{anvil_engine, calls, caveat_kinds, outcome, pnl_part, record, stage};
use crate::project::Project;

/// At Aave's threshold of 83%, it is under water below $2,500.
const LOAN: &str = r#"
    [agents.b]
    funds.WETH = 100
    setup = [
        { tool = "aave_supply", args = { token = "WETH", amount = "all" } },
        { tool = "aave_borrow", args = { token = "USDC", amount = "207500" } },
    ]
"#;
const DIP: &str = "market.WETH = { model = 'points', points = [['20m', 2450], ['40m', 3000]] }";

fn with_loan(keys: &str) -> EpisodeRecord {
    record(&format!("edition = 2\nduration = '3h'\nstep = '1h'\n{keys}\n{LOAN}"))
}

fn liquidations(keys: &str) -> u32 {
    outcome(&with_loan(keys), "b").liquidations
}

#[test]
fn at_one_step_or_a_hundred_a_loan_is_liquidated_as_often_as_a_continuous_barrier_says() {
    // A day at this volatility, in which interest is nothing.
    let (barrier, spread) = ((2_500.0f64 / 3_000.0).ln(), 4.0 * (1.0f64 / 365.0).sqrt());
    let drift = -spread * spread / 2.0;
    let below = |x: f64| Normal::standard().cdf(x / spread);
    let expected =
        below(barrier - drift) + (2.0 * drift * barrier / (spread * spread)).exp() * below(barrier + drift);
    let liquidated = |step: &str, within: &str, seeds: u64| {
        let stage = stage(&format!(
            "edition = 2\nduration = '1d'\nstep = '{step}'\nwithin_step = '{within}'\npools = 'free'\n\
             market.WETH = {{ model = 'gbm', volatility = '400%' }}\n{LOAN}"
        ));
        let is_hit = |seed: &u64| {
            outcome(&Episode::new(stage.clone(), *seed, &Engine::Embedded).unwrap().finish(), "b")
                .liquidations
                > 0
        };
        (0..seeds).filter(is_hit).count() as f64 / seeds as f64
    };
    // Three standard errors.
    assert_close(liquidated("1d", "extremes", 2_000), expected, 0.033);
    assert_close(liquidated("864s", "extremes", 400), expected, 0.074);
    assert_close(liquidated("1d", "none", 400), below(barrier - drift), 0.062);
}

#[test]
fn a_dip_between_steps_liquidates_at_its_price_and_agents_never_see_it() {
    let record = with_loan(&format!(
        "{DIP}\nagents.watcher.script = '''\nrecord(\"seen\", oracle_price(\"WETH\"));\n'''"
    ));
    let b = outcome(&record, "b");
    assert_close(b.min_health_factor, 2_450.0 / 2_500.0, 1e-4);
    assert_eq!(b.liquidations, 1);
    // Half of the debt, at a bonus of 5%; and the ether that was seized misses the way back up.
    assert_within_share(pnl_part(&record, "b", PnlPart::Liquidation), -0.05 * 207_500.0 / 2.0, 1e-3);
    assert_within_share(
        pnl_part(&record, "b", PnlPart::Market),
        -1.05 * 207_500.0 / 2.0 / 2_450.0 * 550.0,
        1e-3,
    );
    assert_eq!(record.history.metrics.iter().map(|seen| seen.value).collect::<Vec<_>>(), [3_000.0; 4]);
    assert_has(
        &record.history.events.iter().find(|event| event.kind == "extreme").unwrap().detail,
        &["20m", "2450"],
    );
}

#[test]
fn oracles_and_the_keeper_keep_their_rules_at_an_extreme() {
    let oracle = |rules: &str| DIP.replace("]] }", &format!("]], oracle = {{ {rules} }} }}"));
    for (keys, expected) in [
        (oracle("deviation = '0.5%'"), 1),
        (oracle("deviation = '20%', heartbeat = '1d'"), 0),
        (oracle("heartbeat = '10m'"), 1),
        (oracle("heartbeat = '1h'"), 0),
        (oracle("lag = '30s'"), 1),
        (format!("{DIP}\nkeeper = 'last'"), 1),
        (format!("{DIP}\nkeeper = 'none'"), 0),
        (format!("{DIP}\nevents = [{{ at = '10m', oracle = {{ token = 'WETH', frozen = true }} }}]"), 0),
        (format!("{DIP}\nevents = [{{ at = '30m', oracle = {{ token = 'WETH', frozen = true }} }}]"), 1),
        (format!("{DIP}\nevents = [{{ at = '0m', sequencer_outage = {{ for = '1h' }} }}]"), 0),
        ("events = [{ at = '0h', shock = { token = 'WETH', change = '-19%', over = '20m', for = '20m' } }]".into(), 1),
    ] {
        assert_eq!(liquidations(&keys), expected, "{keys}");
    }
    assert!(outcome(&with_loan(&format!("{DIP}\nkeeper = 'none'")), "b").min_health_factor < 1.0);
    let late = with_loan(&oracle("lag = '2h'"));
    assert_eq!(late.history.events.iter().find(|event| event.kind == "extreme").unwrap().step, 3);
}

#[test]
fn a_short_fault_or_lag_hides_no_more_than_its_own_time() {
    let wick = "market.WETH = { model = 'points', points = [['65m', 3000], ['90m', 2450], ['110m', 3000]] }";
    for fault in
        ["sequencer_outage = { for = 'FOR' }", "oracle = { token = 'WETH', frozen = true, for = 'FOR' }"]
    {
        for (length, expected) in [("10m", 1), ("45m", 0)] {
            let keys = format!("{wick}\nevents = [{{ at = '1h', {} }}]", fault.replace("FOR", length));
            assert_eq!(liquidations(&keys), expected, "{keys}");
        }
        // The feed follows the fall until it fails.
        let fall = "market.WETH = { model = 'points', points = [['1h', 2450], ['2h', 3000]] }";
        assert_eq!(
            liquidations(&format!("{fall}\nevents = [{{ at = '1h', {} }}]", fault.replace("FOR", "2h"))),
            1
        );
    }
    let oracle_at_step_1 = |points: &str| {
        let record = with_loan(&format!(
            "market.WETH = {{ model = 'points', points = {points}, oracle.lag = '36s' }}"
        ));
        record
            .history
            .prices
            .iter()
            .find(|point| point.step == 1 && &*point.token == "WETH")
            .unwrap()
            .oracle
            .unwrap()
            .to_f64()
    };
    assert_eq!(oracle_at_step_1("[['10m', 2600]]"), 2_600.0);
    assert_eq!(oracle_at_step_1("[['1h', 2600]]"), 2_604.0);
}

#[test]
fn a_file_that_is_coarser_than_the_steps_is_a_caveat() {
    let scenario = format!(
        "edition = 2\nduration = '23h'\nstep = '1h'\nmarket.WETH = {{ model = 'file', file = 'p.csv' }}\n{LOAN}"
    );
    let project = Project::new()
        .with("p.csv", "date,open,low,high\n2021-05-19,30,10,30\n2021-05-20,29,29,29\n")
        .with("s.toml", scenario);
    assert_has(&project.run("run s.toml --strict").exits(3).stdout, &["coarse_prices", "1d apart"]);
    project.ok("run s.toml --strict --set duration=1d --set step=1d");
}

#[test]
fn anvil_agrees_on_extremes_and_on_fees() {
    let stage = stage(&format!(
        "edition = 2\nduration = '2h'\nstep = '1h'\nvolume = 9_000_000\n{DIP}\n{LOAN}\n[agents.lp]\n\
         funds = {{ WETH = 1, USDC = 9000 }}\nsetup = [{{ tool = 'lp_add', args = {{ lower = '-9%', upper = '+9%', base_amount = 1 }} }}]"
    ));
    let [own, refereed] = [Engine::Embedded, anvil_engine()]
        .map(|engine| Episode::new(stage.clone(), 0, &engine).unwrap().finish());
    assert_eq!((outcome(&own, "b").liquidations, own.digest), (1, refereed.digest));
}

#[test]
fn an_extreme_that_is_not_visited_is_a_caveat_only_where_it_would_have_mattered() {
    let blind = |market: &str| with_loan(&format!("within_step = 'none'\n{market}"));
    let missed = blind(DIP);
    assert_eq!((outcome(&missed, "b").liquidations, caveat_kinds(&missed)), (0, vec!["extreme_not_met"]));
    assert_has(missed.history.caveats().next().unwrap().detail, &["0.979", "WETH at 2450"]);
    assert_eq!(missed.digest, blind("market.WETH.model = 'constant'").digest);
    assert!(caveat_kinds(&blind(&DIP.replace("2450", "2510"))).is_empty());
    assert!(caveat_kinds(&blind(&DIP.replace("3000", "2460"))).is_empty());
}

#[test]
fn the_low_of_october_2025_liquidates_a_loan_that_its_opens_spare() {
    let Some(file) = data("prices/binance-eth-1h-2025-10.csv") else { return };
    let scenario = format!(
        "duration = '3d'\nstep = '1h'\nproperties.safe.finally = 'liquidations = 0'\n\
         market.WETH = {{ model = 'file', file = 'eth.csv', from = '2025-10-09', scaled = false }}\n{}",
        LOAN.replace("207500", "300000")
    );
    let project = Project::new().with("eth.csv", std::fs::read(file).unwrap()).with("s.toml", scenario);
    assert_has(&project.ok("run s.toml"), &["extreme_not_met", "WETH at 3400"]);
    for step in ["1h", "1d"] {
        project.run(&format!("run s.toml --set edition=2 --set step={step}")).exits(1);
    }
    assert_eq!(project.column("SELECT min(low) FROM extremes GROUP BY episode_id"), [3_400.0; 2]);
    std::fs::remove_file(project.path("eth.csv")).unwrap();
    project.ok("replay last-failed");
    project.run("branch last-failed --at 1 --set keeper=last").exits(1);
    project.ok("shrink last --out small.toml");
    project.run("run small.toml").exits(1);
}

#[test]
fn what_a_turn_passes_through_is_not_its_lowest_health_but_is_still_guarded() {
    let built = |grant: &str| {
        record(&format!(
            r#"
            duration = "1h"
            step = "1h"
            [agents.b]
            funds.WETH = 2
            grant = {{ tools = ["aave_*"]{grant} }}
            plan = [
                {{ at = "0h", tool = "aave_supply", args = {{ token = "WETH", amount = 1 }} }},
                {{ at = "0h", tool = "aave_borrow", args = {{ token = "USDC", amount = 2300 }} }},
                {{ at = "0h", tool = "aave_supply", args = {{ token = "WETH", amount = 1 }} }},
            ]
            "#
        ))
    };
    assert_close(outcome(&built(""), "b").min_health_factor, 6_000.0 * 0.83 / 2_300.0, 1e-4);
    assert_eq!(calls(&built(", min_health = 1.5"))[1].status.as_str(), "denied");
}

#[test]
fn a_yield_is_seen_by_the_market_and_by_oracles_and_a_depeg_by_the_market_alone() {
    for (edition, supply, borrow) in [
        (
            1,
            "tool = 'morpho_supply', args = { market = 'wstETH/WETH',",
            "tool = 'morpho_borrow', args = { market = 'wstETH/WETH',",
        ),
        (
            2,
            "tool = 'morpho_supply', args = { market = 'wstETH/WETH',",
            "tool = 'morpho_borrow', args = { market = 'wstETH/WETH',",
        ),
        (2, "tool = 'aave_supply', args = {", "tool = 'aave_borrow', args = { token = 'WETH',"),
    ] {
        let run = |keys: &str| {
            record(&format!(
                "edition = {edition}\nduration = '1y'\nstep = '73d'\n{keys}\n[agents.b]\nfunds.wstETH = 2\n\
                 setup = [{{ {supply} token = 'wstETH', amount = 'all' }} }}, {{ {borrow} amount = 1 }} }}]"
            ))
        };
        let health = |record: &EpisodeRecord| record.history.marks.last().unwrap().health_factor;
        let price = |record: &EpisodeRecord| {
            record
                .history
                .prices
                .iter()
                .rfind(|point| &*point.token == "wstETH")
                .unwrap()
                .reference
                .unwrap()
                .to_f64()
        };
        let earning = "market.wstETH.yield = '3%'";
        let depeg = "events = [{ at = '100d', depeg = { token = 'wstETH', change = '-10%' } }]";
        let [still, earning, depegged] = ["", earning, &format!("{earning}\n{depeg}")].map(run);
        assert_within_share(price(&earning), 3_660.0 * 1.03, 1e-9);
        assert_within_share(price(&depegged), 3_660.0 * 1.03 * 0.9, 1e-9);
        assert_within_share(health(&earning), health(&still) * 1.03, 1e-7);
        assert_within_share(health(&depegged), health(&earning), 1e-7);
        // The first replica's Morpho charges 4.6%.
        assert_eq!(health(&earning) > earning.history.marks[0].health_factor, edition == 2, "{supply}");
    }
}
