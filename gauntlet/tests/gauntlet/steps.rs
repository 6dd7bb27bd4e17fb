//! The market, the keeper and valuation, against sums done by hand.

use gauntlet_model::record::HoldingKind;
use gauntlet_testkit::assert_close;

use crate::harness::{outcome, record};

const LOAN: &str = r#"
[agents.borrower]
funds = { WETH = "10" }
setup = [
  { tool = "aave_supply", args = { token = "WETH", amount = "all" } },
  { tool = "aave_borrow", args = { token = "USDC", amount = "20000" } },
]
"#;

fn crash(settings: &str, change: &str, agents: &str) -> gauntlet::EpisodeRecord {
    record(&format!(
        "duration = '4s'\nstep = '2s'\n{settings}\nevents = [{{ at = '2s', shock = {{ token = 'weth', change = '{change}' }} }}]\n{LOAN}{agents}"
    ))
}

#[test]
fn a_shock_moves_oracles_and_brings_every_pool_within_its_fee() {
    let record = crash("keeper = 'none'", "-30%", "");
    let weth = record.history.prices.iter().filter(|point| &*point.token == "WETH");
    let seen: Vec<_> =
        weth.map(|point| (point.reference.unwrap().to_f64(), point.oracle.unwrap().to_f64())).collect();
    assert_eq!(seen, [(3_000.0, 3_000.0), (2_100.0, 2_100.0), (2_100.0, 2_100.0)]);
    let pools: Vec<_> = record.history.pools.iter().filter(|pool| pool.step == 1).collect();
    assert_eq!(pools.len(), 4);
    for (pool, fee) in pools.iter().zip([0.0001, 0.0005, 0.003, 0.01]) {
        assert_close(pool.price / 2_100.0, 1.0, fee);
    }
    assert_close(record.history.marks[2].health_factor, 21_000.0 * 0.83 / 20_000.0, 1e-6);
    assert_close(outcome(&record, "borrower").pnl_usd.unwrap(), -9_000.0, 0.05);
    assert_eq!(outcome(&record, "borrower").liquidations, 0);
}

#[test]
fn a_liquidation_costs_its_bonus_and_the_low_point_is_kept() {
    let record = crash("", "-21%", "");
    let (borrower, mark) = (outcome(&record, "borrower"), &record.history.marks[1]);
    // Half the debt is repaid, for 5% more than that in collateral.
    assert_eq!(borrower.liquidations, 1);
    assert_close(borrower.vs_hold_usd.unwrap(), -500.0, 0.05);
    assert_close(mark.min_health_factor, 23_700.0 * 0.83 / 20_000.0, 1e-6);
    assert!(mark.health_factor > 1.0);
}

#[test]
fn debt_left_uncovered_is_bad_debt_and_no_gain() {
    let record = crash("", "-60%", "");
    let borrower = outcome(&record, "borrower");
    let left = 20_000.0 - 12_000.0 / 1.05;
    assert_close(borrower.bad_debt_usd.unwrap(), left, 0.05);
    assert_close(borrower.closing_usd.unwrap(), 20_000.0 - left, 0.05);
}

#[test]
fn an_agent_that_liquidates_before_the_keeper_earns_only_the_bonus() {
    let liquidator = r#"
[agents.liquidator]
funds = { USDC = "10000" }
plan = [{ at = "2s", tool = "aave_liquidate", args = { borrower = "borrower", collateral = "WETH", debt = "USDC", amount = "10000" } }]
grant = { tools = ["aave_liquidate"] }
"#;
    let record = crash("keeper = 'last'", "-21%", liquidator);
    // Aave keeps a tenth of the 5%.
    assert_close(outcome(&record, "liquidator").pnl_usd.unwrap(), 450.0, 0.05);
    assert_eq!(outcome(&record, "borrower").liquidations, 1);
}

#[test]
fn moving_a_pool_changes_nobodys_worth() {
    let record = record(
        r#"
duration = "1h"
step = "1h"
pools = "free"
agents.holder.funds = { WETH = "1" }
[agents.whale]
funds = { USDC = "5_000_000" }
plan = [{ at = "0h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = "all", max_slippage = "50%" } }]
grant.tools = ["swap"]
"#,
    );
    assert!(record.history.pools.iter().any(|pool| pool.step == 1 && pool.price > 3_200.0));
    assert_eq!(outcome(&record, "holder").pnl_usd, Some(0.0));
    assert!(outcome(&record, "whale").pnl_usd.unwrap() < -100_000.0);
}

#[test]
fn gas_is_charged_to_net_worth_and_its_allowance_cannot_be_spent() {
    let record = record(
        r#"
duration = "0s"
step = "1s"
[agents.bot]
funds = { ETH = "1" }
plan = [{ at = "0s", tool = "wrap", args = { amount = "1.1" } }, { at = "0s", tool = "wrap", args = { amount = "all" } }]
grant.tools = ["wrap"]
"#,
    );
    let (bot, fee) =
        (outcome(&record, "bot"), f64::from(record.history.txs[0].fees.total()) / 1e18 * 3_000.0);
    assert_eq!((bot.opening_usd, bot.reverted), (Some(3_000.0), 1));
    assert_close(bot.pnl_usd.unwrap(), -fee, 1e-9);
    let wallet = record.history.holdings.iter().filter(|held| held.kind == HoldingKind::Wallet);
    assert_eq!(
        wallet.map(|held| (&*held.token, held.amount)).collect::<Vec<_>>(),
        [("ETH", 0.0), ("WETH", 1.0)]
    );
}

#[test]
fn the_guard_repays_from_its_wallet_or_else_by_selling_collateral() {
    for spent in
        ["", r#"{ tool = "transfer", args = { token = "USDC", to = "aave_oracle", amount = "all" } },"#]
    {
        let loan = LOAN.replace("20000\" } },", &format!("15000\" }} }},{spent}"));
        let record = record(&format!(
            "duration = '5h'\nstep = '1h'\nmarket.WETH = {{ model = 'points', points = [['5h', '-30%']] }}\n{loan}\
             builtin = 'aave-guard'\nparams.target_health = 1.5\ngrant.tools = ['swap', 'aave_*']"
        ));
        assert!(record.history.marks.iter().all(|mark| (1.5..1.7).contains(&mark.health_factor)));
        assert_eq!(record.history.tool_calls.iter().any(|call| call.tool == "swap"), !spent.is_empty());
    }
}

#[test]
fn the_guard_pays_no_gas_to_sell_dust() {
    let project = crate::project::Project::new();
    project.ok("run leveraged-crash --seeds 5");
    let least = project.value("SELECT min(amount_out) FROM swaps WHERE agent = 'guarded'");
    assert!(least.as_f64().unwrap() > 0.0, "{least}");
}
