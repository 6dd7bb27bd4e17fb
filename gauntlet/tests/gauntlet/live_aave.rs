//! Aave and Chainlink as Base has them: tokens priced from others, shared sources, rounds, and the rule on dust.

use alloy_primitives::U256;
use gauntlet_protocols::oracle::CHAINLINK;
use gauntlet_testkit::{assert_close, assert_has};
use serde_json::{Value, json};

use crate::base_like::{
    BTC_USD, CBBTC_USD, GHO, LBTC, OPAQUE_ETH, OTHER_ETH, TBTC, USDBC, WEETH, forking, node,
    node_with_dust_rule,
};
use crate::harness::{ask, episode};
use crate::project::{Project, Ran};

fn scenario(rest: &str) -> String {
    let tokens = [
        ("weETH", WEETH),
        ("opaqueETH", OPAQUE_ETH),
        ("otherETH", OTHER_ETH),
        ("LBTC", LBTC),
        ("tBTC", TBTC),
        ("USDbC", USDBC),
    ];
    let named = tokens.map(|(symbol, address)| format!("tokens.{symbol}.address = '{address}'\n"));
    format!("duration = '1h'\nstep = '1h'\n{}{rest}", named.concat())
}

/// The reference price and Aave's, at the end of the last run.
#[track_caller]
fn assert_prices(project: &Project, expected: &[(&str, f64, f64)]) {
    for (token, reference, oracle) in expected {
        let found = &project.sql(&format!(
            "SELECT reference, oracle FROM prices JOIN episodes USING (episode_id) WHERE token = '{token}' ORDER BY run_id DESC, step DESC"
        ))[0];
        let is_near = |key: &str, usd: f64| (found[key].as_f64().unwrap() / usd - 1.0).abs() < 1e-7;
        assert!(is_near("reference", *reference) && is_near("oracle", *oracle), "{token}: {found}");
    }
}

#[test]
fn a_token_that_aave_prices_from_another_follows_it() {
    let crash = r#"
        market.WETH = { model = "points", points = [["1h", "-40%"]] }
        market.cbBTC = { model = "points", points = [["1h", "-20%"]] }
        [agents.looper]
        funds.weETH = 10
        setup = [
          { tool = "aave_supply", args = { token = "weETH", amount = "all" } },
          { tool = "aave_borrow", args = { token = "WETH", amount = 5 } },
          { tool = "swap", args = { token_in = "WETH", token_out = "wstETH", amount = "all", fee_tier = "best" } },
        ]
    "#;
    let node = node(3_000);
    let project = forking(&node.url).with("s.toml", scenario(crash));
    project.ok("run s.toml --strict");
    let both = |token, usd| (token, usd, usd);
    assert_prices(
        &project,
        &[
            both("weETH", 1800.0 * 1.08),
            both("opaqueETH", 1800.0 * 1.1),
            both("otherETH", 1800.0 * 1.05),
            both("wstETH", 1800.0 * 1.22),
            both("LBTC", 72_000.0 * 1.01),
            both("tBTC", 72_000.0),
            both("cbBTC", 72_000.0),
        ],
    );
    assert_close(project.value("SELECT pnl_usd FROM outcomes").as_f64().unwrap(), -0.4 * 32_400.0, 15.0);
}

#[test]
fn aave_sees_no_depeg_of_such_a_token_but_does_see_a_path_of_its_own() {
    let node = node(3_000);
    let events = r#"
        market.otherETH = { model = "points", points = [["1h", "-50%"]] }
        events = [
          { at = "1h", depeg = { token = "weETH", change = "-10%" } },
          { at = "1h", oracle = { token = "opaqueETH", price = "-20%" } },
        ]
    "#;
    let project = forking(&node.url).with("s.toml", scenario(events));
    project.ok("run s.toml --strict");
    assert_prices(
        &project,
        &[("weETH", 2916.0, 3240.0), ("otherETH", 1575.0, 1575.0), ("opaqueETH", 3300.0, 2640.0)],
    );
}

#[test]
fn two_tokens_that_share_a_source_do_not_overwrite_each_other() {
    let node = node(3_000);
    let falling =
        |token: &str| scenario(&format!("market.{token} = {{ model = 'points', points = [['1h', 0.9]] }}"));
    let project = forking(&node.url).with("usdc.toml", falling("USDC")).with("usdbc.toml", falling("USDbC"));
    project.ok("run usdc.toml --strict");
    assert_prices(&project, &[("USDC", 0.9, 0.9), ("USDbC", 0.9, 0.9)]);
    assert_has(&project.ok("run usdbc.toml"), &["oracle_mismatch", "Aave prices USDbC by the feed of USDC"]);
    assert_prices(&project, &[("USDC", 1.0, 1.0), ("USDbC", 0.9, 1.0)]);
}

#[test]
fn chainlinks_bitcoin_feeds_move_and_say_what_they_are() {
    let read = |feed, function: &str| json!({ "at": "1h", "tool": "read", "args": { "to": feed, "function": function } });
    let functions =
        ["latestAnswer() returns (int256)", "description() returns (string)", "version() returns (uint256)"];
    let plan: Vec<_> =
        [BTC_USD, CBBTC_USD].iter().flat_map(|feed| functions.map(|function| read(feed, function))).collect();
    let scenario = crate::harness::to_toml(&json!({
        "duration": "1h", "step": "1h", "agents": { "reader": { "plan": plan } },
        "market": { "cbBTC": { "model": "points", "points": [["1h", 60_000]] } },
    }));
    let node = node(3_000);
    for project in [forking(&node.url), Project::new()] {
        project.write("s.toml", &scenario);
        project.ok("run s.toml");
        let answers = project.column("SELECT result->>'$.values[0]' FROM tool_calls ORDER BY seq");
        assert_eq!(answers, ["6000000000000", "BTC / USD", "6", "6000000000000", "cbBTC / USD", "6"]);
    }
}

#[test]
fn past_rounds_can_be_counted_back_from_any_round() {
    let mut episode = episode(
        "duration = '3h'\nstep = '1h'\nmarket.WETH = { model = 'points', points = [['1h', 2900], ['2h', 2800], ['3h', 2700]] }",
    );
    episode.run_until(4).unwrap();
    let (chain, feed) = (episode.view(), CHAINLINK[0].1);
    let latest = ask(chain, feed, "latestRoundData()", &[]);
    let id: u64 = latest[0].to();
    assert_eq!(ask(chain, feed, "getRoundData(uint80)", &[&id]), latest);
    let opening = chain.head().block.time;
    for (asked, usd, hours) in
        [(id - 1, 2800u64, 2), (id - 3, 3000, 0), (id - 7200, 2900, 1), (id - 7201, 3000, 0)]
    {
        let time = opening + hours * 3600;
        let expected = [asked, usd * 100_000_000, time, time, asked].map(U256::from);
        assert_eq!(ask(chain, feed, "getRoundData(uint80)", &[&asked]), expected);
    }
    for unknown in [id + 1, id - 4, 0] {
        let data = [
            &alloy_primitives::keccak256("getRoundData(uint80)")[..4],
            &U256::from(unknown).to_be_bytes::<32>(),
        ]
        .concat();
        let output = chain.call(&gauntlet_chain::Call::new(BTC_USD, feed, data)).unwrap();
        assert_eq!(gauntlet_protocols::Decoder::standard().explain(&output), "No data present");
    }
}

#[test]
fn the_keeper_and_the_liquidator_take_what_the_dust_rule_allows() {
    // Half of this debt would leave $900.
    let small_loan = r#"
        duration = "1h"
        step = "1h"
        market.WETH = { model = "points", points = [["1h", 2150]] }
        agents.liquidator = { builtin = "liquidator", funds.USDC = 5000, grant.tools = ["aave_liquidate", "swap"] }
        sweep.keeper = ["first", "none"]
        [agents.borrower]
        funds.WETH = 1
        setup = [
          { tool = "aave_supply", args = { token = "WETH", amount = "all" } },
          { tool = "aave_borrow", args = { token = "USDC", amount = 1800 } },
        ]
    "#;
    let node = node_with_dust_rule();
    let project = forking(&node.url).with("s.toml", small_loan);
    project.ok("run s.toml --strict");
    let done = project.sql("SELECT liquidator, repaid FROM liquidations ORDER BY 1");
    assert_eq!(done.iter().map(|one| &one["liquidator"]).collect::<Vec<&Value>>(), ["keeper", "liquidator"]);
    done.iter().for_each(|one| assert_close(one["repaid"].as_f64().unwrap(), 800.0, 0.02));
}

/// Release 1 stored such episodes without the accounts of the BTC feeds.
#[test]
fn an_episode_that_never_read_the_bitcoin_feeds_replays_from_what_is_stored() {
    let project = Project::new().with("s.toml", "duration = '1h'\nstep = '1h'\nagents.a.funds.cbBTC = 1");
    project.ok("run s.toml");
    let forget =
        format!("DELETE FROM store.world_state WHERE lower(key) IN ('{BTC_USD:#x}', '{CBBTC_USD:#x}')");
    assert_has(&Ran::of(project.command("sql --write").arg(forget)).exits(0).stdout, &["2"]);
    let project = project.with_env("GAUNTLET_CACHE_DIR", "empty");
    project.ok("replay last");
    assert!(!project.path("empty").exists());
}

#[test]
fn a_depeg_is_not_seen_by_a_fixed_oracle_nor_taken_for_bitcoins_fall_in_silence() {
    let node = node(3_000);
    let depeg = |token| {
        format!(
            "duration = '1h'\nstep = '1h'\ntokens.COIN.address = '{token}'\nevents = [{{ at = '1h', depeg = {{ token = 'COIN', change = '-10%' }} }}]"
        )
    };
    let project = forking(&node.url).with("gho.toml", depeg(GHO)).with("tbtc.toml", depeg(TBTC));
    project.ok("run gho.toml --strict");
    assert_prices(&project, &[("COIN", 0.9, 1.0)]);
    assert_has(
        &project.run("run tbtc.toml --strict").exits(3).stdout,
        &["oracle_mismatch", "[market.cbBTC]"],
    );
    project.ok("run tbtc.toml --strict --set market.cbBTC.model=constant");
    assert_prices(&project, &[("COIN", 81_000.0, 90_000.0)]);
}
