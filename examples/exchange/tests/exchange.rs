//! All that the exchange gets from Gauntlet by being registered. Expected amounts come from x * y = k.
#![allow(clippy::unwrap_used)]

use std::path::Path;

use gauntlet::{
    CallStatus, Document, Engine, Episode, EpisodeRecord, Gauntlet, GrantKey, Options, Past, Reader,
    RunOptions, ToolCall,
};
use gauntlet_testkit::{assert_has, assert_within_share};
use serde_json::Value;

const POOL: &str = "WETH/USDC 0.3% pair";
/// At $3,000, the replica's price.
const PAIR: &str = r#"
    edition = 2
    step = "1h"
    contracts.main = { artifact = "Pair.json", args = ["WETH", "USDC"], funds = { WETH = 1000, USDC = 3_000_000 } }
"#;

fn folder() -> &'static Path {
    env!("CARGO_MANIFEST_DIR").as_ref()
}

fn plain() -> Gauntlet {
    Gauntlet::new(Options {
        cache_dir: Some(gauntlet_testkit::cache_dir()),
        notify: |_| (),
        ..Options::default()
    })
    .unwrap()
}

fn with_pairs() -> Gauntlet {
    plain().with_protocol(pair_exchange::plugin()).unwrap()
}

fn document(scenario: &str) -> Document {
    let mut document = Document::parse("test", &format!("{PAIR}{scenario}")).unwrap();
    document.folder = folder().to_owned();
    document
}

fn run_in(mut gauntlet: Gauntlet, scenario: &str) -> EpisodeRecord {
    let batch = gauntlet.prepare(&[document(scenario)]).unwrap_or_else(|error| panic!("{error}"));
    let record = Episode::new(batch.stages().next().unwrap().clone(), 0, &Engine::Embedded).unwrap().finish();
    assert_eq!(record.error, None);
    record
}

fn run(scenario: &str) -> EpisodeRecord {
    run_in(with_pairs(), scenario)
}

/// What a constant-product pool with a fee of 0.3% pays.
fn paid_for(amount: f64, reserve_in: f64, reserve_out: f64) -> f64 {
    reserve_out - reserve_in * reserve_out / (reserve_in + amount * 0.997)
}

fn amount_out(call: &ToolCall) -> f64 {
    let result: Value =
        serde_json::from_str(call.result.as_ref().unwrap_or_else(|| panic!("{call:?}"))).unwrap();
    result["amount_out"].as_str().unwrap().parse().unwrap()
}

fn pool_prices(record: &EpisodeRecord) -> Vec<f64> {
    record.history.pools.iter().filter(|row| &*row.name == POOL).map(|row| row.price).collect()
}

/// An agent with these further keys sells 10 WETH at step 0.
fn sale(agent: &str, min_out: u32) -> String {
    format!(
        r#"
        duration = "1h"
        [agents.seller]
        funds.WETH = 10
        grant.tools = ["pair_swap"]
        plan = [{{ at = "0h", tool = "pair_swap", args = {{ pair = "main", token_in = "WETH", amount = 10, min_out = {min_out} }} }}]
        {agent}
        "#
    )
}

#[test]
fn the_artifact_is_that_of_the_source() {
    let compiled =
        gauntlet_testkit::compile(&std::fs::read_to_string(folder().join("Pair.sol")).unwrap(), "Pair");
    let stored = gauntlet_testkit::read_json(&folder().join("Pair.json"));
    assert_eq!([&stored["abi"], &stored["bytecode"]], [&compiled["abi"], &compiled["bytecode"]]);
}

#[test]
fn it_is_tracked() {
    let record = run(r#"
        duration = "2h"
        uses = ["pair"]
        market.WETH = { model = "points", points = [["0h", 3000], ["1h", 2400], ["2h", 4000]] }
        agents.idle.funds.USDC = 1
    "#);
    let prices = pool_prices(&record);
    assert_eq!(prices.len(), 3);
    for (found, reference) in prices.into_iter().zip([3000.0, 2400.0, 4000.0]) {
        assert!((found / reference - 1.0).abs() <= 0.003, "{found} for {reference}");
    }
}

#[test]
fn it_is_valued() {
    let record = run(r#"
        duration = "1h"
        market.WETH = { model = "points", points = [["0h", 3000], ["1h", 12000]] }
        [agents.provider]
        funds = { WETH = 10, USDC = 30_000 }
        grant.tools = ["pair_join"]
        plan = [{ at = "0h", tool = "pair_join", args = { pair = "main", amount = "all" } }]
    "#);
    let worths: Vec<f64> = record.history.marks.iter().map(|mark| mark.net_worth_usd.unwrap()).collect();
    assert_within_share(worths[0], 60_000.0, 1e-5);
    // Four times the price doubles the pair's worth. To take it there the market doubles its USDC, of which 0.3% is a
    // fee: k grows by 0.15%, and the worth by the root of that.
    assert_within_share(worths[1], 120_000.0 * 1.0015_f64.sqrt(), 1e-5);
}

#[test]
fn it_is_gated() {
    let record = run(r#"
        duration = "0h"
        [agents.trader]
        funds = { WETH = 10, USDC = 30_000 }
        grant = { tools = ["pair_swap", "pair_join", "transfer"], spend = { WETH = 3, USDC = 10_000 } }
        plan = [
          { at = "0h", tool = "pair_swap", args = { pair = "main", token_in = "WETH", amount = 1 } },
          { at = "0h", tool = "pair_join", args = { pair = "main", amount = 1 } },
          { at = "0h", tool = "pair_swap", args = { pair = "main", token_in = "WETH", amount = 2 } },
          { at = "0h", tool = "pair_leave", args = { pair = "main", share = "100%" } },
          { at = "0h", tool = "transfer", args = { token = "WETH", to = "main", amount = "0.5" } },
        ]
    "#);
    let statuses: Vec<_> = record.history.tool_calls.iter().map(|call| call.status).collect();
    let [over_cap, not_listed, gift] =
        [GrantKey::Spend, GrantKey::Tools, GrantKey::Recipients].map(CallStatus::Denied);
    assert_eq!(statuses, [CallStatus::Ok, CallStatus::Ok, over_cap, not_listed, gift]);
}

#[test]
fn it_is_sandwiched() {
    assert_within_share(
        amount_out(&run(&sale("", 29_000)).history.tool_calls[0]),
        paid_for(10.0, 1000.0, 3e6),
        1e-9,
    );
    let sandwiched = run(&sale("adversary = true", 29_000));
    let received = amount_out(&sandwiched.history.tool_calls[0]);
    assert!((29_000.0..29_001.0).contains(&received), "{received}");
}

#[test]
fn it_is_delayed() {
    let falling = r#"market.WETH = { model = "points", points = [["0h", 3000], ["1h", 2400]] }"#;
    let late = |min_out| run(&format!("{falling}\n{}", sale(r#"latency = "30m""#, min_out)));
    // Half way down, the price is 2,700. The fee of the market's own swap adds a little to k.
    let weth = (3e9_f64 / 2700.0).sqrt();
    assert_within_share(
        amount_out(&late(0).history.tool_calls[0]),
        paid_for(10.0, weth, weth * 2700.0),
        1e-5,
    );
    let reverted = &late(29_000).history.tool_calls[0];
    assert_eq!(reverted.status, CallStatus::Reverted);
    assert_has(reverted.reason.as_ref().unwrap(), &["less than `min_out`"]);
}

#[test]
fn it_is_fuzzed() {
    let record = run(r#"
        duration = "40h"
        agents.fuzzer = { funds = { WETH = 10, USDC = 300_000 }, grant.tools = ["pair_*"], fuzz.calls = 3 }
    "#);
    for tool in ["pair_swap", "pair_join", "pair_leave"] {
        assert!(
            record.history.tool_calls.iter().any(|call| call.tool == tool && call.status == CallStatus::Ok),
            "{tool}"
        );
    }
}

#[test]
fn its_swaps_are_in_the_view_and_its_episodes_replay() {
    let scratch = tempfile::tempdir().unwrap();
    let options = RunOptions { db: scratch.path().join("grimoire.duckdb"), ..RunOptions::default() };
    let scenario = sale("[properties.never-swaps]\nsql = 'SELECT episode_id FROM swaps'", 0);
    let verdict = with_pairs().prepare(&[document(&scenario)]).unwrap().judge(&options, &mut ()).unwrap();
    assert_eq!(verdict.summary.counts.failed, 1);

    let reader = Reader::open(&options.db).unwrap();
    let rows = reader
        .query("SELECT agent, pool, token_in, amount_in, token_out, amount_out FROM swaps")
        .unwrap()
        .rows;
    let cells: Vec<&str> = rows.iter().flatten().map(|cell| cell.as_deref().unwrap()).collect();
    assert_eq!(cells[..cells.len() - 1], ["seller", POOL, "WETH", "10.0", "USDC"]);
    assert_within_share(cells[5].parse().unwrap(), paid_for(10.0, 1000.0, 3e6), 1e-9);

    let (past, _) = Past::load(&reader, "last").unwrap();
    assert_eq!(with_pairs().replay(&past, &Engine::Embedded).unwrap(), None);
    assert_has(
        &plain().replay(&past, &Engine::Embedded).unwrap_err().to_string(),
        &["unknown protocol `pair`"],
    );
}

#[test]
fn a_scenario_that_does_not_name_it_runs_as_if_it_were_not_registered() {
    let scenario = r#"
        duration = "10h"
        market.WETH = { model = "gbm", volatility = "80%" }
        agents.fuzzer = { funds = { WETH = 10, USDC = 30_000 }, grant.tools = ["*"], fuzz.calls = 3 }
    "#;
    let record = run(scenario);
    assert_eq!(record.history.tool_calls.len(), 33);
    assert_eq!(record, run_in(plain(), scenario));
    assert_ne!(record.digest, run(&format!("uses = ['pair']\n{scenario}")).digest);
}

#[test]
fn it_cannot_be_registered_twice() {
    let error = with_pairs().with_protocol(pair_exchange::plugin()).err().unwrap();
    assert_has(&error.to_string(), &["already a protocol named `pair`"]);
}

#[test]
fn its_own_scenario_passes() {
    let scratch = tempfile::tempdir().unwrap();
    let options = RunOptions { db: scratch.path().join("grimoire.duckdb"), ..RunOptions::default() };
    let document = Document::load(&folder().join("scenarios/provide-liquidity.toml")).unwrap();
    let verdict = with_pairs().prepare(&[document]).unwrap().judge(&options, &mut ()).unwrap();
    assert_eq!(verdict.summary.exit_code(), 0, "{verdict}");
}

#[test]
fn a_swap_there_in_a_scenario_that_does_not_name_it_is_a_caveat() {
    let record = run(r#"
        duration = "0h"
        [agents.trader]
        funds.WETH = 1
        grant = { tools = ["approve", "call"], contracts = ["main"], recipients = ["main"] }
        plan = [
          { at = "0h", tool = "approve", args = { token = "WETH", spender = "main", amount = 1 } },
          { at = "0h", tool = "call", args = { to = "main", function = "swap", args = [true, "1000000000000000000", 0] } },
        ]
    "#);
    let caveat = record.history.caveats().next().unwrap_or_else(|| panic!("{:?}", record.history));
    assert_has(caveat.detail, &["`trader` used pair", "add it to `uses`"]);
}
