//! Liquidity positions against the closed form, and the conservation of value.

use alloy_primitives::{Address, U256};
use gauntlet::EpisodeRecord;
use gauntlet_chain::View;
use gauntlet_model::record::HoldingKind;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::pool_address;
use gauntlet_testkit::assert_close;
use serde_json::Value;

use crate::harness::{balance, calls, episode, outcome, record, result};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())
}

fn usd(record: &EpisodeRecord, step: i32, kind: HoldingKind) -> f64 {
    record
        .history
        .holdings
        .iter()
        .filter(|held| (held.step, held.kind) == (step, kind))
        .map(|held| held.usd.unwrap())
        .sum()
}

fn provide(settings: &str, args: &str, plan: &str) -> EpisodeRecord {
    record(&format!(
        "duration = '3h'\nstep = '1h'\n{settings}\n[agents.lp]\nfunds = {{ WETH = 50, USDC = 150_000 }}\ngrant.tools = ['lp_*']\n\
         setup = [{{ tool = 'lp_add', args = {{ {args} }} }}]\nplan = [{plan}]"
    ))
}

const SWINGS: &str =
    "market.WETH = { model = 'points', points = [['1h', 3300], ['2h', 1500], ['3h', 12000]] }";

#[test]
fn a_full_range_position_has_the_textbook_impermanent_loss() {
    // With pools free the pool never moves, and the value still follows the reference price.
    let record = provide(&format!("pools = 'free'\n{SWINGS}"), "base_amount = 10", "");
    for (step, ratio) in [(0, 1.0f64), (1, 1.1), (2, 0.5), (3, 4.0)] {
        let held = 30_000.0 * (1.0 + ratio);
        assert_close(usd(&record, step, HoldingKind::Lp) / held, 2.0 * ratio.sqrt() / (1.0 + ratio), 1e-9);
    }
}

#[test]
fn a_range_is_worth_the_closed_form_inside_and_outside_it() {
    for args in [
        "lower = 2500, upper = 3600, base_amount = 10",
        "base = 'USDC', quote = 'WETH', lower = '0.000277777', upper = '0.0004', quote_amount = 10",
    ] {
        let record = provide(SWINGS, args, "");
        let opened = result(&record.history.tool_calls[0]);
        let mut ends = [number(&opened["lower"]), number(&opened["upper"])];
        if opened["base"] == "USDC" {
            ends = [1.0 / ends[1], 1.0 / ends[0]];
        }
        assert_close(ends[0] / 2_500.0, 1.0, 0.0006);
        assert_close(ends[1] / 3_600.0, 1.0, 0.0006);
        let [low, high] = ends.map(f64::sqrt);
        let liquidity = 10.0 / (1.0 / 3_000f64.sqrt() - 1.0 / high);
        for (step, price) in [(1, 3_300.0f64), (2, 1_500.0), (3, 12_000.0)] {
            let root = price.sqrt().clamp(low, high);
            assert_close(
                usd(&record, step, HoldingKind::Lp),
                liquidity * ((1.0 / root - 1.0 / high) * price + root - low),
                0.001,
            );
        }
    }
}

#[test]
fn fees_counted_are_the_fees_later_collected() {
    let plan = "{ at = '3h', tool = 'lp_collect' }, { at = '3h', tool = 'lp_remove' }";
    // Nothing trades after the second hour.
    let settings = "market.WETH = { model = 'points', points = [['1h', 3400], ['2h', 2900]] }";
    let record = provide(settings, "lower = '-8%', upper = '+8%', base_amount = 10", plan);
    let counted =
        record.history.holdings.iter().filter(|held| (held.step, held.kind) == (2, HoldingKind::LpFees));
    let counted: Vec<_> = counted
        .map(|held| gauntlet_model::format_units(held.raw, if &*held.token == "WETH" { 18 } else { 6 }))
        .collect();
    let collected = &result(calls(&record)[0])["positions"][0];
    assert!(number(&collected["base_amount"]) > 0.0 && number(&collected["quote_amount"]) > 0.0);
    assert!(
        ["base_amount", "quote_amount"]
            .iter()
            .all(|key| counted.iter().any(|amount| collected[key] == **amount)),
        "{counted:?} {collected}"
    );
    // The pool is within its fee of the reference price, so leaving it changes the worth by cents.
    assert_close(
        record.history.marks[3].net_worth_usd.unwrap(),
        record.history.marks[2].net_worth_usd.unwrap(),
        0.2,
    );
    assert_eq!(usd(&record, 3, HoldingKind::Lp), 0.0);
}

#[test]
fn background_volume_pays_its_fee_to_liquidity_in_proportion() {
    let scenario = "duration = '4d'\nstep = '1h'\nvolume = 5_000_000\n[agents.lp]\nfunds = { WETH = 50, USDC = 150_000 }\n\
        setup = [{ tool = 'lp_add', args = { base_amount = 'all' } }]";
    let record = record(scenario);
    let pool = record.history.pools.iter().rfind(|pool| pool.name.ends_with("0.05%")).unwrap();
    let share = (50e18f64 * 150e9).sqrt() / pool.liquidity as f64;
    // 576 round trips of random sizes.
    assert_close(usd(&record, 96, HoldingKind::LpFees) / (4.0 * 5e6 * 0.0005 * share), 1.0, 0.13);
}

#[test]
fn with_pools_free_what_agents_lose_is_what_others_and_gas_gain() {
    let episode = &mut episode(
        r#"
duration = "6h"
step = "1h"
pools = "free"
[agents.whale]
funds = { WETH = 900 }
plan = [{ every = "2h", tool = "swap", args = { token_in = "WETH", token_out = "USDC", amount = "40%" } }]
grant.tools = ["swap"]
[agents.arbitrageur]
builtin = "arbitrageur"
funds = { USDC = 5_000_000 }
grant.tools = ["swap"]
[agents.lp]
funds = { WETH = 300, USDC = 900_000 }
setup = [{ tool = "lp_add", args = { lower = "-2%", upper = "+2%", base_amount = "all" } }]
plan = [{ at = "6h", tool = "lp_remove" }]
grant.tools = ["lp_remove"]
"#,
    );
    let pools: Vec<Address> = [100, 500, 3_000, 10_000].map(|fee| pool_address(WETH, USDC, fee)).into();
    let in_pools = |chain: &mut dyn View| {
        let mut total =
            |token| f64::from(pools.iter().map(|pool| balance(chain, token, *pool)).sum::<U256>());
        total(WETH) / 1e18 * 3_000.0 + total(USDC) / 1e6
    };
    let before = in_pools(episode.view());
    episode.run_until(u64::MAX).unwrap();
    let pools_gained = in_pools(episode.view()) - before;
    let gas: f64 = episode.history().txs.iter().map(|tx| f64::from(tx.fees.total()) / 1e18 * 3_000.0).sum();
    let marks = &episode.history().marks;
    let gains: Vec<_> = marks[marks.len() - 3..]
        .iter()
        .map(|mark| mark.net_worth_usd.unwrap() - mark.hold_usd.unwrap())
        .collect();
    assert!(gains[0] < -1_000.0 && gains[1] > 1_000.0 && gains[2] > 100.0, "{gains:?}");
    assert_close(gains.iter().sum::<f64>() + pools_gained + gas, 0.0, 1e-5);
}

#[test]
fn a_swap_through_two_pools_pays_both_fees() {
    let record = record(
        "duration = '0s'\nstep = '1s'\n[agents.bot]\nfunds.wstETH = 0.01\ngrant.tools = ['swap']\n\
         plan = [{ at = '0s', tool = 'swap', args = { token_in = 'wstETH', via = ['WETH'], token_out = 'USDC', amount = 'all', fee_tier = 'best' } }]",
    );
    assert_close(number(&result(calls(&record)[0])["amount_out"]), 36.6 * 0.9999 * 0.9999, 0.001);
    assert_eq!(outcome(&record, "bot").reverted, 0);
}
