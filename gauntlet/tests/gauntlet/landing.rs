//! Writes that try to slip past the adversary and latency, or to be paid by them.

use alloy_primitives::{Address, hex};
use alloy_sol_types::SolCall;
use gauntlet::{CallStatus, EpisodeRecord};
use gauntlet_defi::token::{CBBTC, USDC, WETH};
use gauntlet_testkit::{assert_close, assert_has};

use crate::careless_protocols::{Leg, exactInputSingleCall};
use crate::harness::{account, calls, outcome, record};

/// An agent with these further keys makes one `call` to the router.
fn routed(top: &str, agent: &str, function: &str, args: &str) -> EpisodeRecord {
    let record = record(&format!(
        r#"
        {top}
        duration = "0h"
        step = "1h"
        [agents.bot]
        funds = {{ WETH = 10, USDC = 10_000 }}
        grant = {{ tools = ["call"], contracts = ["uniswap_router"], recipients = ["*"] }}
        setup = [
          {{ tool = "approve", args = {{ token = "WETH", spender = "uniswap_router", amount = "max" }} }},
          {{ tool = "approve", args = {{ token = "USDC", spender = "uniswap_router", amount = "max" }} }},
        ]
        plan = [{{ at = "0h", tool = "call", args = {{ to = "uniswap_router", function = "{function}", args = [{args}] }} }}]
        {agent}
        "#
    ));
    assert_eq!(calls(&record)[0].status, CallStatus::Ok);
    record
}

fn pnl(record: &EpisodeRecord) -> f64 {
    let outcome = outcome(record, "bot");
    outcome.closing_usd.unwrap() - outcome.opening_usd.unwrap()
}

fn caveats(record: &EpisodeRecord) -> String {
    record.history.caveats().map(|caveat| caveat.detail).collect()
}

/// One transaction buys WETH with `dollars` at any price, and then sells 1 WETH for at least `least` dollars.
fn both_ways(dollars: u128, least: u128) -> f64 {
    let leg = |token_in: Address, token_out: Address, amount: u128, least: u128| {
        let leg = Leg {
            tokenIn: token_in,
            tokenOut: token_out,
            fee: 500.try_into().unwrap(),
            to: account("bot"),
            amount: amount.try_into().unwrap(),
            least: least.try_into().unwrap(),
            limit: Default::default(),
        };
        hex::encode_prefixed(exactInputSingleCall { leg }.abi_encode())
    };
    let legs = [leg(USDC, WETH, dollars * 1_000_000, 0), leg(WETH, USDC, 10u128.pow(18), least * 1_000_000)];
    pnl(&routed("", "adversary = true", "multicall(bytes[])", &format!("{legs:?}")))
}

#[test]
fn a_write_that_trades_both_ways_is_pushed_against_the_larger_and_never_gains() {
    assert_close(both_ways(1, 2850), -150.0, 0.2);
    // At a price of p it ends with p + 750 * 3000 / p for what was worth 3,750. That is least at 1,500.
    let loss = -both_ways(750, 0);
    assert!((700.0..755.0).contains(&loss), "{loss}");
}

#[test]
fn a_provider_earns_nothing_by_having_dust_sandwiched() {
    let pnl_with = |adversary: bool| {
        pnl(&record(&format!(
            r#"
            duration = "0h"
            step = "1h"
            [agents.bot]
            funds = {{ WETH = 101, USDC = 400_000 }}
            adversary = {adversary}
            grant.tools = ["swap"]
            setup = [{{ tool = "lp_add", args = {{ fee_tier = "0.3%", lower = "-10%", upper = "+10%", base_amount = 100 }} }}]
            plan = [{{ at = "0h", tool = "swap", args = {{ token_in = "WETH", token_out = "USDC", fee_tier = "0.3%", amount = "0.000001", min_out = 0 }} }}]
            "#
        )))
    };
    assert_close(pnl_with(true), pnl_with(false), 0.01);
}

#[test]
fn a_hop_through_a_token_that_is_not_named_is_sandwiched_or_a_caveat() {
    let path = [WETH, CBBTC, USDC].map(hex::encode).join("0001f4");
    let args = format!(r#"["0x{path}", "self", "1000000000000000000", "2850000000"]"#);
    let sold = |top| routed(top, "adversary = true", "exactInput((bytes,address,uint256,uint256))", &args);
    assert_close(pnl(&sold("edition = 2")), -150.0, 0.2);
    assert_has(&caveats(&sold("edition = 1")), &["the market does not trade in"]);
}

#[test]
fn latency_in_a_pool_that_is_left_out_is_a_caveat() {
    let late = |pools: &str| {
        caveats(&record(&format!(
            r#"
            pools = {pools}
            duration = "1h"
            step = "1h"
            market.WETH = {{ model = "points", points = [["0h", 3000], ["30m", 2900], ["1h", 3000]] }}
            [agents.bot]
            funds.WETH = 1
            latency = "1m"
            grant.tools = ["swap"]
            plan = [{{ at = "0h", tool = "swap", args = {{ token_in = "WETH", token_out = "USDC", amount = 1 }} }}]
            "#
        )))
    };
    assert_has(&late(r#"["WETH/USDC 0.3%"]"#), &["latency did not move WETH/USDC 0.05%"]);
    assert_eq!([late("'tracked'"), late("'free'")], ["", ""]);
}

#[test]
fn a_route_with_no_limit_is_pushed_to_a_hundredth_once_and_not_at_each_hop() {
    let path = [USDC, WETH, CBBTC].map(hex::encode).join("0001f4");
    let args = format!(r#"["0x{path}", "self", "1000000000", "0"]"#);
    let record =
        routed("edition = 2", "adversary = true", "exactInput((bytes,address,uint256,uint256))", &args);
    assert_close(pnl(&record), -990.0, 1.0);
}
