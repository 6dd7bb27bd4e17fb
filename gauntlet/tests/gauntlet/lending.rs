//! Morpho and vaults against their formulas.

use alloy_primitives::U256;
use gauntlet::EpisodeRecord;
use gauntlet_model::record::HoldingKind;
use gauntlet_testkit::assert_close;
use serde_json::Value;

use crate::harness::{calls, outcome, record, result};

const BORROWER: &str = r#"
[agents.borrower]
funds = { WETH = 10, USDC = 5000 }
grant.tools = ["morpho_*"]
setup = [
  { tool = "morpho_supply", args = { market = "WETH/USDC", token = "WETH", amount = "all" } },
  { tool = "morpho_borrow", args = { market = "weth/usdc", amount = 24000 } },
]
"#;

fn logged(record: &EpisodeRecord, event: &str, key: &str) -> f64 {
    let decoded = record.history.logs.iter().filter_map(|log| log.decoded.as_ref());
    let (_, args) = decoded.into_iter().find(|(name, args)| &**name == event && args.contains(key)).unwrap();
    serde_json::from_str::<Value>(args).unwrap()[key].as_str().unwrap().parse().unwrap()
}

fn held(record: &EpisodeRecord, step: i32, kind: HoldingKind) -> U256 {
    record.history.holdings.iter().find(|held| (held.step, held.kind) == (step, kind)).unwrap().raw
}

#[test]
fn shares_and_interest_follow_morphos_formulas() {
    let record = record(&format!("duration = '1y'\nstep = '1y'\n{BORROWER}"));
    // A million shares to the unit, in a market that has earned nothing yet.
    assert_eq!(logged(&record, "Borrow", "shares"), 24_000e6 * 1e6);
    assert_close(record.history.marks[0].health_factor, 30_000.0 * 0.86 / 24_000.0, 1e-12);
    let rate: f64 = 0.0125 + (40_024_000.0 / 50e6) / 24.0;
    let debt = 24_000.0 * (1.0 + rate + rate * rate / 2.0 + rate.powi(3) / 6.0);
    assert_close(f64::from(held(&record, 1, HoldingKind::Debt)) / 1e6, debt, 1e-4);
}

#[test]
fn what_is_counted_with_interest_is_what_morpho_then_pays_and_takes() {
    let lender = r#"
[agents.lender]
funds.USDC = 2_000_000
grant.tools = ["*"]
setup = [
  { tool = "morpho_supply", args = { market = "WETH/USDC", amount = "50%" } },
  { tool = "vault_deposit", args = { vault = "vUSDC", amount = "all" } },
]
"#;
    let repay = "{ at = '90d', tool = 'morpho_repay', args = { market = 'WETH/USDC', amount = 'all' } }";
    let withdraw =
        "{ at = '90d', tool = 'morpho_withdraw', args = { market = 'WETH/USDC', amount = 'all' } }";
    let redeem = "{ at = '90d', tool = 'vault_withdraw', args = { vault = 'vUSDC', amount = 'all' } }";
    let run = |borrowers: &str, lenders: &str| {
        record(&format!(
            "duration = '90d'\nstep = '90d'\n{BORROWER}plan = [{borrowers}]{lender}plan = [{lenders}]"
        ))
    };
    let counted = run("", "");
    for (kind, record) in [
        (HoldingKind::Debt, run(repay, "")),
        (HoldingKind::Supplied, run("", withdraw)),
        (HoldingKind::Vault, run("", redeem)),
    ] {
        assert!(held(&counted, 1, kind) > held(&counted, 0, kind));
        assert_eq!(
            result(calls(&record)[0])["amount"],
            gauntlet_model::format_units(held(&counted, 1, kind), 6)
        );
        assert_eq!(held(&record, 1, kind), U256::ZERO);
    }
}

fn crash(change: &str, more: &str) -> EpisodeRecord {
    record(&format!(
        "duration = '1s'\nstep = '1s'\nevents = [{{ at = '0s', shock = {{ token = 'WETH', change = '{change}' }} }}]\n{BORROWER}{more}"
    ))
}

#[test]
fn liquidation_pays_morphos_incentive_and_only_below_the_threshold() {
    // The threshold is at 24,000 / 0.86 / 10 = $2,790.70, a fall of 6.977%.
    assert_eq!(outcome(&crash("-6.97%", ""), "borrower").liquidations, 0);
    let (record, incentive) = (crash("-6.98%", ""), 1.0 / (1.0 - 0.3 * (1.0 - 0.86)));
    assert_eq!(logged(&record, "Liquidate", "repaidAssets"), 24_000e6);
    assert_close(logged(&record, "Liquidate", "seizedAssets") / 1e18, 24_000.0 * incentive / 2_790.6, 1e-9);
    assert_close(outcome(&record, "borrower").vs_hold_usd.unwrap(), -24_000.0 * (incentive - 1.0), 0.05);
}

#[test]
fn bad_debt_stays_on_the_borrowers_books_and_falls_on_lenders() {
    let lender = "[agents.lender]\nfunds.USDC = 10_000_000\nsetup = [{ tool = 'vault_deposit', args = { vault = 'vUSDC', amount = 'all' } }]";
    let (record, bad) = (crash("-50%", lender), 24_000.0 - 15_000.0 * (1.0 - 0.3 * 0.14));
    assert_close(outcome(&record, "borrower").bad_debt_usd.unwrap(), bad, 0.001);
    assert_close(outcome(&record, "borrower").closing_usd.unwrap(), 29_000.0 - bad, 0.05);
    assert_close(outcome(&record, "lender").pnl_usd.unwrap(), -bad / 6.0, 0.05);
}

#[test]
fn the_loop_reaches_its_leverage_and_the_liquidator_its_bonus() {
    let record = record(
        r#"
duration = "1h"
step = "1h"
keeper = "none"
events = [{ at = "1h", shock = { token = "WETH", change = "-21%" } }]
agents.looper = { builtin = "loop", params.leverage = 3, funds.WETH = 10, grant.tools = ["*"] }
agents.liquidator = { builtin = "liquidator", params.sell = false, funds.USDC = 10_000, grant.tools = ["*"] }
"#,
    );
    assert_close(record.history.marks[0].health_factor, 0.83 * 3.0 / 2.0, 0.002);
    assert_close(outcome(&record, "liquidator").pnl_usd.unwrap(), 450.0, 0.05);
}
