//! `pools = "deferred"` must give what `"tracked"` does, for less work.

use alloy_primitives::U256;
use gauntlet::{Engine, Episode, EpisodeRecord};
use gauntlet_chain::View;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::pool_address;
use gauntlet_testkit::{assert_close, assert_within_share};
use serde_json::json;

use crate::harness::{anvil_engine, ask, caveat_kinds, stage};
use crate::project::Project;

const MARKET: &str = r#"
edition = 2
duration = "2d"
step = "2h"
market.WETH = { model = "gbm", volatility = "150%" }
"#;

const SELDOM_TRADES: &str = r#"
[agents.trader]
funds.USDC = 10000
grant.tools = ["swap"]
script = """
if step % 7 == 3 { swap("USDC", "WETH", "50%"); }
if step % 7 == 6 { swap("WETH", "USDC", "all", #{ fee_tier: "best" }); }
if step % 5 == 4 { record("quoted", quote("USDC", "WETH", 5000, #{ fee_tier: "0.3%" }).amount_out); }
"""
"#;

const LATE_LIQUIDITY: &str = r#"
[agents.lp]
funds = { USDC = 5000, WETH = 2 }
grant.tools = ["lp_*"]
plan = [
  { at = "10h", tool = "lp_add", args = { base = "WETH", quote = "USDC", lower = "-8%", upper = "8%", base_amount = 1 } },
  { at = "30h", tool = "lp_remove", args = {} },
]
"#;

const LEVERAGE: &str = r#"
[agents.long]
funds.WETH = 3
grant.tools = ["aave_*", "swap"]
plan = [{ at = "8h", tool = "aave_leverage", args = { collateral = "WETH", debt = "USDC", amount = "all", leverage = 3 } }]
"#;

const IN_RANGE: &str =
    "[agents.lp]\nbuiltin = 'range-lp'\nfunds.USDC = 10000\ngrant.tools = ['lp_*', 'swap']\n";

/// Settings for the top of the file, and agents.
fn cases() -> Vec<(&'static str, String)> {
    vec![
        ("", SELDOM_TRADES.to_owned()),
        ("", format!("{SELDOM_TRADES}latency = '30s'\nadversary = true")),
        ("", format!("{SELDOM_TRADES}{LATE_LIQUIDITY}")),
        (
            "",
            LATE_LIQUIDITY
                .replace("5000", "300")
                .replace("WETH = 2", "WETH = 0.1")
                .replace("amount = 1", "amount = 0.05"),
        ),
        (
            "events = [{ at = '28h', fee_spike = { l2 = 2000, l1 = 100, for = '8h' } }]",
            format!("{SELDOM_TRADES}{}", LATE_LIQUIDITY.replace("30h", "34h").replace("10h", "28h")),
        ),
        ("", LEVERAGE.to_owned()),
        ("volume = { 'WETH/USDC 0.05%' = 50_000_000 }", IN_RANGE.to_owned()),
        ("", format!("{IN_RANGE}params.exchange = 'uniswap-v4'")),
        (
            "uses = ['uniswap-v2', 'uniswap-v4']",
            SELDOM_TRADES.replace("fee_tier: \"best\"", "exchange: \"best\""),
        ),
        ("events = [{ at = '4h', shock = { token = 'WETH', change = '-70%' } }]", SELDOM_TRADES.to_owned()),
        ("events = [{ at = '10h', sequencer_outage = { for = '8h' } }]", SELDOM_TRADES.to_owned()),
        ("events = [{ at = '16h', pause = { token = 'USDC', for = '6h' } }]", SELDOM_TRADES.to_owned()),
        (
            "events = [{ at = '20h', whale = { pool = 'WETH/USDC 0.05%', sell = 'WETH', amount = 300 } }]",
            SELDOM_TRADES.to_owned(),
        ),
        (
            "events = [{ at = '18h', pull_liquidity = { pool = 'WETH/USDC', share = '90%', for = '8h' } }]",
            SELDOM_TRADES.to_owned(),
        ),
    ]
}

fn begin(pools: &str, (top, agents): (&str, &str), seed: u64, engine: &Engine) -> Episode {
    Episode::new(stage(&format!("pools = '{pools}'{MARKET}{top}\n{agents}")), seed, engine).unwrap()
}

/// With the gas of all its transactions.
fn run(mut episode: Episode) -> (EpisodeRecord, u64) {
    episode.run_until(u64::MAX).unwrap();
    let gas = episode.gas_used();
    (episode.finish(), gas)
}

#[track_caller]
fn assert_alike(deferred: &EpisodeRecord, tracked: &EpisodeRecord) {
    let [ours, theirs] = [deferred, tracked].map(|record| &record.history);
    assert_eq!(ours.marks.len(), theirs.marks.len());
    for (one, other) in ours.marks.iter().zip(&theirs.marks) {
        assert_within_share(one.net_worth_usd.unwrap(), other.net_worth_usd.unwrap(), 0.01 / 10_000.0);
    }
    assert_eq!(ours.pools.len(), theirs.pools.len());
    for (one, other) in ours.pools.iter().zip(&theirs.pools) {
        assert_within_share(one.price, other.price, 1e-12);
        assert_eq!((&one.name, one.step, one.liquidity), (&other.name, other.step, other.liquidity));
    }
    let calls = [ours, theirs]
        .map(|it| it.tool_calls.iter().map(|call| (call.step, call.status)).collect::<Vec<_>>());
    assert_eq!(calls[0], calls[1]);
    assert_eq!(ours.metrics, theirs.metrics);
    assert_eq!(caveat_kinds(deferred), caveat_kinds(tracked));
}

#[test]
fn outcomes_are_within_a_cent_in_ten_thousand_dollars_of_tracked_ones() {
    for (top, agents) in cases() {
        let mut gas_saved = 0;
        for seed in 0..4 {
            let [(deferred, less), (tracked, more)] = ["deferred", "tracked"]
                .map(|pools| run(begin(pools, (top, &agents), seed, &Engine::Embedded)));
            assert!(deferred.history.txs.iter().any(|tx| tx.step > 0), "{top} {agents}");
            assert_alike(&deferred, &tracked);
            gas_saved += more as i64 - less as i64;
        }
        assert!(gas_saved > 0, "nothing was deferred: {top} {agents}");
    }
}

#[test]
fn anvil_defers_alike() {
    let anvil = anvil_engine();
    for (top, agents) in &cases()[1..3] {
        let [deferred, tracked] =
            ["deferred", "tracked"].map(|pools| run(begin(pools, (top, agents), 1, &anvil)).0);
        assert_alike(&deferred, &tracked);
        assert_eq!(deferred.digest, run(begin("deferred", (top, agents), 1, &Engine::Embedded)).0.digest);
    }
}

#[test]
fn nothing_is_deferred_where_something_may_ask_a_pool_about_its_past() {
    let twap = format!("read(\"{}\", \"observe(uint32[])\", [[0]]);", pool_address(WETH, USDC, 500));
    let funded = "[agents.a]\nfunds.USDC = 100\ngrant.tools = ['swap']\n";
    for mind in [
        format!("script = \'\'\'\nif step == 20 {{ {twap} }}\n\'\'\'"),
        "plan = [{ at = '1d', tool = 'read', args = { to = 'USDC', function = 'decimals' } }]".to_owned(),
        "script = \"\"\"\nif step == 20 { [#{ to: \"USDC\", function: \"decimals\" }].map(\"read\"); }\n\"\"\"".to_owned(),
        "builtin = 'arbitrageur'".to_owned(),
        "fuzz = {}".to_owned(),
    ] {
        let [deferred, tracked] = ["deferred", "tracked"]
            .map(|pools| run(begin(pools, ("", &format!("{funded}{mind}")), 0, &Engine::Embedded)).0);
        assert_eq!(deferred.digest, tracked.digest, "{mind}");
    }
}

#[test]
fn a_look_from_outside_finds_pools_at_their_prices_and_changes_nothing() {
    let [mut watched, unwatched, mut tracked] = ["deferred", "deferred", "tracked"]
        .map(|pools| begin(pools, ("", SELDOM_TRADES), 0, &Engine::Embedded));
    let price =
        |chain: &mut dyn View| -> U256 { ask(chain, pool_address(WETH, USDC, 500), "slot0()", &[])[0] };
    for step in [3, 6, 10] {
        watched.run_until(step).unwrap();
        tracked.run_until(step).unwrap();
        assert_eq!(price(watched.view()), price(tracked.view()));
    }
    assert_eq!(watched.finish().digest, unwatched.finish().digest);
}

#[test]
fn a_branch_that_reads_a_pools_past_meets_its_price_and_is_told_of_the_gaps() {
    let pool = pool_address(WETH, USDC, 500);
    let project = Project::new()
        .with("s.toml", format!("{MARKET}{SELDOM_TRADES}"))
        .with("spot.rhai", format!("record(\"root\", read(\"{pool}\", \"slot0()(uint160)\").values[0]);"))
        .with("twap.rhai", format!("read(\"{pool}\", \"observe(uint32[])\", [[0]]);"));
    project.ok("run s.toml");
    let parent = project.value("SELECT episode_id FROM episodes");
    let branch = format!("branch {} --at 10 --set agents.trader.script=", parent.as_str().unwrap());

    project.ok(&format!("{branch}spot.rhai"));
    let gaps = project.column(
        "SELECT (value / 2 ** 96) ** 2 * 1e12 / price FROM metrics m JOIN pools p USING (episode_id, step)
         WHERE m.name = 'root' AND p.name = 'WETH/USDC 0.05%'",
    );
    assert_eq!(gaps.len(), 15);
    gaps.iter().for_each(|ratio| assert_close(ratio.as_f64().unwrap(), 1.0, 1e-9));
    assert_eq!(project.value("SELECT count(*) FROM caveats"), 0);

    project.ok(&format!("{branch}twap.rhai"));
    assert_eq!(
        project.sql("SELECT kind, step FROM caveats"),
        [json!({ "kind": "pool_history_skipped", "step": 10 })]
    );
    project.ok("replay last");
}
