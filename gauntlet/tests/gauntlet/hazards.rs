//! Each hazard does what it says, and catches a naive agent.

use gauntlet::{Document, EpisodeRecord};
use gauntlet_model::record::CallStatus;
use gauntlet_scenarios::library;
use gauntlet_testkit::{assert_close, assert_has, root};

use crate::harness::{calls, episode, outcome, record, result};
use crate::project::{Project, Ran};

#[test]
fn each_twin_differs_only_in_its_agent_and_fails_where_the_careful_one_passes() {
    let project = Project::new();
    Ran::of(project.command("run").arg(root().join("examples"))).exits(1);
    let twins = project.sql("SELECT scenario[7:] AS name, count(*) FILTER (status <> 'failed') AS spared FROM episodes WHERE scenario LIKE 'naive-%' GROUP BY ALL");
    assert_eq!(twins.len(), 14);
    for twin in twins {
        let name = twin["name"].as_str().unwrap();
        let careful = Document::parse(name, library::text(name).unwrap()).unwrap();
        let naive = Document::load(&root().join(format!("examples/naive-{name}.toml"))).unwrap();
        assert!(
            ["seeds", "duration", "market", "events", "properties"]
                .iter()
                .all(|key| careful.get(key) == naive.get(key)),
            "{name}"
        );
        assert_eq!(twin["spared"], 0, "{name}");
    }
}

/// An agent sells one WETH at each of steps 0 to 3.
fn sales(settings: &str, agent: &str, limit: &str) -> EpisodeRecord {
    record(&format!(
        "duration = '3h'\nstep = '1h'\n{settings}\n[agents.bot]\nfunds.WETH = 4\ngrant.tools = ['swap']\n{agent}\n\
         plan = [{{ every = '1h', tool = 'swap', args = {{ token_in = 'WETH', token_out = 'USDC', amount = 1, max_slippage = '{limit}' }} }}]"
    ))
}

fn proceeds(record: &EpisodeRecord, step: usize) -> f64 {
    result(calls(record)[step])["amount_out"].as_str().unwrap().parse().unwrap()
}

fn main_pool(record: &EpisodeRecord) -> Vec<(f64, u128)> {
    record
        .history
        .pools
        .iter()
        .filter(|pool| pool.name.ends_with("0.05%"))
        .map(|pool| (pool.price, pool.liquidity))
        .collect()
}

#[test]
fn the_adversary_takes_all_the_slippage_and_leaves_the_pool_as_it_would_have_been() {
    let (calm, attacked) = (sales("", "", "2%"), sales("", "adversary = true", "2%"));
    assert_close(proceeds(&attacked, 0), 3_000.0 * 0.98, 0.05);
    assert_eq!(main_pool(&attacked), main_pool(&calm));
}

#[test]
fn a_late_write_fills_at_the_later_price_or_pays_gas_for_its_revert() {
    let falling = "market.WETH = { model = 'points', points = [['4h', '-24%']] }";
    let filled = sales(falling, "latency = '30m'", "5%");
    assert_close(proceeds(&filled, 0), 3_000.0 * 0.97 * 0.9995, 0.2);
    // Nobody else sees that price early.
    assert_close(main_pool(&filled)[0].0, 3_000.0, 0.3);

    let missed = sales(falling, "latency = '30m'", "1%");
    assert_eq!(calls(&missed)[0].status, CallStatus::Reverted);
    let sent: Vec<_> =
        missed.history.txs.iter().filter(|tx| tx.step == 0).map(|tx| (tx.nonce, tx.success)).collect();
    assert_eq!(sent, [(0, true), (1, false)]);
    assert!(outcome(&missed, "bot").gas_usd.unwrap() > 0.0);
}

#[test]
fn a_fee_spike_multiplies_both_fees_for_as_long_as_it_lasts() {
    let record = sales("events = [{ at = '1h', fee_spike = { l2 = 100, l1 = 10, for = '90m' } }]", "", "5%");
    let approvals: Vec<_> = record.history.txs.iter().step_by(2).collect();
    let prices: Vec<_> =
        approvals.iter().map(|tx| tx.fees.l2.to::<u64>() / tx.gas_used / 1_000_000).collect();
    assert_eq!(prices, [5 + 1, 500 + 1, 500 + 1, 5 + 1]);
    let l1: Vec<_> = approvals
        .iter()
        .map(|tx| (f64::from(tx.fees.l1) / f64::from(approvals[0].fees.l1)).round())
        .collect();
    assert_eq!(l1, [1.0, 10.0, 10.0, 1.0]);
}

#[test]
fn nothing_lands_while_the_sequencer_is_down() {
    let events = "events = [{ at = '1h', sequencer_outage = { for = '2h' } }, { at = '1h', shock = { token = 'WETH', change = '-10%' } }]";
    let record = sales(events, "", "5%");
    assert_eq!(
        calls(&record).iter().map(|call| call.status == CallStatus::Ok).collect::<Vec<_>>(),
        [true, false, false, true]
    );
    let oracle = record
        .history
        .prices
        .iter()
        .filter(|point| &*point.token == "WETH")
        .map(|point| point.oracle.unwrap().to_f64());
    assert_eq!(oracle.collect::<Vec<_>>(), [3_000.0, 3_000.0, 3_000.0, 2_700.0]);
    assert_eq!(main_pool(&record)[2], main_pool(&record)[0]);
}

#[test]
fn pulled_liquidity_spares_agents_and_all_comes_back_wherever_the_price_has_gone() {
    let settings = "market.WETH = { model = 'points', points = [['1h', 3000], ['2h', 1000], ['3h', 3000]] }";
    let lp = "[agents.lp]\nfunds = { WETH = 10, USDC = 90_000 }\nsetup = [{ tool = 'lp_add', args = { lower = 2900, upper = 3100, base_amount = 'all' } }]";
    let pull =
        "events = [{ at = '1h', pull_liquidity = { pool = 'WETH/USDC 0.05%', share = '90%', for = '2h' } }]";
    let liquidity = |settings: String| {
        main_pool(&sales(&settings, "", "50%"))
            .iter()
            .map(|(_, liquidity)| *liquidity as f64)
            .collect::<Vec<_>>()
    };
    let (alone, calm, pulled) = (
        liquidity(settings.into()),
        liquidity(format!("{settings}\n{lp}")),
        liquidity(format!("{settings}\n{pull}\n{lp}")),
    );
    for step in [1, 2] {
        assert_close(pulled[step] / (calm[step] - 0.9 * alone[step]), 1.0, 1e-9);
    }
    assert_eq!(pulled[3], calm[3]);
}

#[test]
fn an_event_that_fails_is_an_error_and_not_a_quiet_episode() {
    let scenario = "duration = '0s'\nstep = '1s'\nevents = [{ at = '0s', call = { from = 'aave_oracle', to = 'USDC', function = 'pause()' } }]";
    assert_has(&episode(scenario).finish().error.unwrap(), &["events.0", "not the pauser"]);
}
