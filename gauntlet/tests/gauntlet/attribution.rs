//! Where the money went, against sums done by hand.

use gauntlet_model::record::PnlPart;
use gauntlet_testkit::assert_close;

use crate::harness::{calls, outcome, record, result};
use crate::project::Project;

#[test]
fn a_swap_costs_what_it_fell_short_of_the_price_and_the_rest_is_the_markets() {
    let record = record(
        r#"
        duration = "2h"
        step = "1h"
        events = [{ at = "1h", shock = { token = "WETH", change = "-10%" } }]
        [agents.a]
        funds.WETH = 10
        plan = [{ at = "0h", tool = "swap", args = { token_in = "WETH", token_out = "USDC", amount = 4 } }]
        grant.tools = ["swap"]
        "#,
    );
    let parts = outcome(&record, "a").pnl_parts.unwrap();
    let received: f64 = result(calls(&record)[0])["amount_out"].as_str().unwrap().parse().unwrap();
    let l1_wei: f64 = record.history.txs.iter().map(|tx| f64::from(tx.fees.l1)).sum();
    for (part, usd) in [
        (PnlPart::Swaps, received - 12_000.0),
        (PnlPart::Market, -1_800.0),
        (PnlPart::L1Fee, -l1_wei * 3e-15),
        (PnlPart::Other, 0.0),
    ] {
        assert_close(parts[part as usize], usd, 1e-8);
    }
}

#[test]
fn impermanent_loss_over_a_full_range_is_the_textbooks_whatever_the_path() {
    let record = record(
        r#"
        duration = "3h"
        step = "1h"
        market.WETH = { model = "points", points = [["0h", 3000], ["1h", 2000], ["2h", 9000], ["3h", 12000]] }
        [agents.a]
        funds = { WETH = 1, USDC = 3000 }
        setup = [{ tool = "lp_add", args = { base_amount = "all" } }]
        "#,
    );
    // At four times the price it is worth twice as much, where holding is worth two and a half times.
    let parts = outcome(&record, "a").pnl_parts.unwrap();
    assert_close(parts[PnlPart::ImpermanentLoss as usize], -3_000.0, 1.0);
    let fees = |step, token: &str| {
        let mut held = record
            .history
            .holdings
            .iter()
            .filter(|held| (held.step, held.kind.as_str(), &*held.token) == (step, "lp_fees", token));
        held.next().map_or(0.0, |held| held.amount)
    };
    // Fees count at the price at which they are earned, and the market moves them from there.
    let earned = (1..)
        .zip([2_000.0, 9_000.0, 12_000.0])
        .map(|(step, price)| (fees(step, "WETH") - fees(step - 1, "WETH")) * price)
        .sum::<f64>();
    assert!(earned > 0.1);
    assert_close(parts[PnlPart::LpFees as usize], earned + fees(3, "USDC"), 1e-6);
    assert_close(parts[PnlPart::Market as usize], 9_000.0 + fees(3, "WETH") * 12_000.0 - earned, 0.01);
}

#[test]
fn across_the_library_the_remainder_is_only_what_changed_hands_and_a_penalty_is_what_the_logs_say() {
    let project = Project::new();
    project.ok("run --seeds 2");
    let unexplained = "SELECT DISTINCT scenario FROM outcomes JOIN episodes USING (episode_id) WHERE abs(pnl_other_usd) > 0.01 ORDER BY 1";
    assert_eq!(project.column(unexplained), ["blacklisted", "lost-reply", "morpho-liquidation"]);
    // Only steps' prices are stored with all tokens', so the liquidations must be at steps.
    let project = Project::new();
    project.ok("run --seeds 2 --set within_step=none");
    // The replica's Aave keeps a tenth of the penalty, which its event leaves out.
    let gaps = "SELECT abs(any_value(pnl_liquidation_usd * if(protocol = 'aave', 0.9, 1)) + sum(seized * c.reference - repaid * d.reference))
        FROM liquidations l
        JOIN prices c ON (c.episode_id, c.step, c.token) = (l.episode_id, l.step, collateral_token)
        JOIN prices d ON (d.episode_id, d.step, d.token) = (l.episode_id, l.step, debt_token)
        JOIN outcomes o ON (o.episode_id, o.agent) = (l.episode_id, borrower) WHERE bad_debt_usd = 0 GROUP BY l.episode_id, borrower";
    let gaps = project.column(gaps);
    assert!(gaps.len() >= 4 && gaps.iter().all(|gap| gap.as_f64().unwrap() < 0.01), "{gaps:?}");
}
