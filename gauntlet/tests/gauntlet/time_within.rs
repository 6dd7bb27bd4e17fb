//! Warps and previews.

use gauntlet_protocols::oracle::{CHAINLINK, SEQUENCER_FEED};
use gauntlet_testkit::assert_close;

use crate::harness::{ask, calls, episode, record, result};

const LENDER: &str = r#"
[agents.bot]
funds = { USDC = 20_000, WETH = 1 }
setup = [{ tool = "aave_supply", args = { token = "USDC", amount = 10_000 } }]
grant = { tools = ["swap", "aave_*"], spend = { WETH = 0.5, USDC = 10_000 } }
"#;

#[test]
fn a_warp_earns_what_the_same_time_would_and_feeds_keep_their_rules() {
    let slow = record(&format!("duration = '1y'\nstep = '1y'\n{LENDER}"));
    let rules = "market.WETH.oracle.heartbeat = '1d'\nmarket.USDC.oracle.deviation = '1%'";
    let episode = &mut episode(&format!(
        "duration = '1h'\nstep = '1h'\n{rules}\nevents = [{{ at = '1h', warp = '8759h' }}]\n{LENDER}"
    ));
    episode.run_until(2).unwrap();
    assert_eq!(episode.history().marks[1], slow.history.marks[1]);
    assert_eq!(episode.history().steps[1].block, slow.history.steps[1].block);
    // 75% is lent at 5%, and Aave keeps a tenth.
    assert_close(slow.outcomes[0].pnl_usd.unwrap(), 10_000.0 * 0.75 * 0.05 * 0.9, 0.1);
    let ages = [CHAINLINK[0].1, CHAINLINK[1].1, SEQUENCER_FEED].map(|feed| {
        let updated: u64 = ask(episode.view(), feed, "latestRoundData()", &[])[3].to();
        (episode.view().block().time - updated) / 86_400
    });
    assert_eq!(ages, [0, 365, 395]);
}

#[test]
fn a_preview_tells_the_verdict_and_the_effects_but_changes_nothing_and_shows_no_future() {
    let sell = |amount| {
        format!("tool = 'swap', args = {{ token_in = 'WETH', token_out = 'USDC', amount = {amount} }}")
    };
    let preview = format!(
        "{{ at = '0h', tool = 'preview', args = {{ wait = '1y', calls = [{{ {} }}, {{ {0} }}] }} }}",
        sell(0.4)
    );
    let run = |future: &str, plan: &str| {
        record(&format!("duration = '1h'\nstep = '1h'\n{future}\n{LENDER}plan = [{plan}]"))
    };
    let real = format!("{{ at = '0h', {} }}", sell(0.4));
    let (with, without) = (run("", &format!("{preview}, {real}")), run("", &real));
    assert_eq!(with.digest, without.digest);

    let told = result(calls(&with)[0]);
    assert_eq!(told["calls"][0]["result"], result(calls(&with)[1]));
    assert!(
        told["calls"][1]["status"] == "denied"
            && told["calls"][1]["reason"].as_str().unwrap().starts_with("spend")
    );
    let worth = |when: &str| told[when]["net_worth_usd"].as_f64().unwrap();
    assert_close(worth("after") - worth("before"), 337.5 - 1_200.0 * 0.0005, 0.2);

    let crash = "market.WETH = { model = 'points', points = [['1h', 10]] }";
    let late =
        record(&format!("duration = '1h'\nstep = '1h'\n{crash}\n{LENDER}latency = '1h'\nplan = [{preview}]"));
    assert_eq!(result(calls(&late)[0]), told);
}
