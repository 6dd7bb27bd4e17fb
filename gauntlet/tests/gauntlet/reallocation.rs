//! Others hold Morpho's rates still against a small position, and no further.

use gauntlet::EpisodeRecord;
use gauntlet_model::record::PnlPart;
use gauntlet_testkit::{assert_close, assert_within_share};

use crate::harness::{caveat_kinds, outcome, pnl_part, record};
use crate::project::Project;

/// The last use and borrowing rate of WETH/USDC, which has 50M USDC, once `loans` have been taken a day apart.
fn market_after(keys: &str, loans: &[u32]) -> (f64, f64) {
    let borrow = |(day, usdc)| {
        format!(
            "{{ at = '{day}d', tool = 'morpho_borrow', args = {{ market = 'WETH/USDC', amount = {usdc} }} }},"
        )
    };
    let plan: String = loans.iter().enumerate().map(borrow).collect();
    let scenario = format!(
        "edition = 2\nduration = '10d'\nstep = '1d'\n{keys}\n[agents.b]\nfunds.WETH = 5000\ngrant.tools = ['morpho_*']\n\
         setup = [{{ tool = 'morpho_supply', args = {{ market = 'WETH/USDC', token = 'WETH', amount = 'all' }} }}]\n\
         plan = [{plan}]"
    );
    let project = Project::new().with("s.toml", scenario);
    project.ok("run s.toml");
    let rows = project.sql("SELECT * FROM rates WHERE market = 'WETH/USDC' AND step = 10");
    (rows[0]["use"].as_f64().unwrap(), rows[0]["borrow_rate"].as_f64().unwrap())
}

#[test]
fn staked_ether_that_earns_more_than_its_loan_costs_gains_health_at_any_step() {
    for step in ["1d", "10d", "365d"] {
        let record = record(&format!(
            "edition = 2\nduration = '730d'\nstep = '{step}'\nmarket.wstETH.yield = '3%'\n[agents.b]\nfunds.wstETH = 68\n\
             setup = [{{ tool = 'morpho_supply', args = {{ market = 'wstETH/WETH', token = 'wstETH', amount = 'all' }} }},\n\
             {{ tool = 'morpho_borrow', args = {{ market = 'wstETH/WETH', amount = '99%' }} }}]"
        ));
        let expected = (1.03 / 0.018f64.exp()).powi(2) / 0.99;
        assert_within_share(record.history.marks.last().unwrap().health_factor, expected, 1e-4);
    }
}

/// Interest raises a market's use each time that it is touched, and the curve would feed on that.
#[test]
fn a_lender_who_keeps_touching_a_market_earns_its_opening_rate() {
    let supply = |amount| {
        format!(
            "tool = 'morpho_supply', args = {{ market = 'WETH/USDC', token = 'USDC', amount = {amount} }}"
        )
    };
    let touches: String =
        (1..73).map(|step| format!("{{ at = '{}d', {} }},", step * 10, supply("0.01"))).collect();
    let earned = |keys: &str| {
        let record = record(&format!(
            "edition = 2\nduration = '730d'\nstep = '10d'\n{keys}\n[agents.l]\nfunds.USDC = 10001\ngrant.tools = ['morpho_*']\n\
             setup = [{{ {} }}]\nplan = [{touches}]",
            supply("10000")
        ));
        outcome(&record, "l").pnl_usd.unwrap()
    };
    let expected = 10_000.0 * (2.0 * 0.04 * 0.9f64).exp_m1();
    assert_within_share(earned(""), expected, 0.005);
    assert!(earned("reallocation = '0%'") > 3.0 * expected);
}

#[test]
fn others_move_no_more_than_the_scenario_allows_in_one_go_or_in_slices() {
    let (used, rate) = market_after("", &[600_000]);
    assert_close(used, 0.9, 1e-6);
    assert_close(rate, 0.04, 1e-6);

    // At 94% the curve pays 2.2 times its level, which grows by a factor of e^20 a year.
    let (used, rate) = market_after("", &[2_000_000]);
    assert_close(used, 0.94, 1e-6);
    assert_within_share(rate, 0.04 * 2.2 * (20.0 * 10.0 / 365.0f64).exp_m1() / (20.0 * 10.0 / 365.0), 0.01);
    assert_close(market_after("reallocation = '5%'", &[2_000_000]).0, 0.9, 1e-6);

    // Only the first slice is answered.
    assert_close(market_after("", &[600_000; 3]).0, 46.8 / (45.6 / 0.9), 1e-4);
}

#[test]
fn events_overrule_it() {
    let set = "events = [{ at = '0d', morpho = { market = 'WETH/USDC', use = '91%' } }]";
    assert_close(market_after(set, &[]).0, 0.91, 1e-6);

    assert_close(market_after(&set.replace("WETH/", "cbBTC/"), &[600_000]).0, 0.9, 1e-6);

    // Its supply cannot be taken back while the token is paused.
    let paused = "events = [{ at = '0d', morpho = { market = 'WETH/USDC', use = '89%', for = '2d' } },\n\
                  { at = '1d', pause = { token = 'USDC' } }]";
    assert_close(market_after(paused, &[]).0, 0.89, 1e-6);
}

/// A year in which `l` lends so much in WETH/USDC, and `v` has 10,000 in its vault.
fn lending(keys: &str, usdc: u32) -> EpisodeRecord {
    record(&format!(
        "edition = 2\nduration = '365d'\nstep = '73d'\nmarket.WETH.model = 'constant'\n{keys}\n[agents.l]\nfunds.USDC = {usdc}\n\
         setup = [{{ tool = 'morpho_supply', args = {{ market = 'WETH/USDC', token = 'USDC', amount = 'all' }} }}]\n\
         [agents.v]\nfunds.USDC = 10000\nsetup = [{{ tool = 'vault_deposit', args = {{ vault = 'vUSDC', amount = 'all' }} }}]"
    ))
}

fn borrower(usdc: u32) -> String {
    format!(
        "[agents.b]\nfunds.WETH = 1000\n\
         setup = [{{ tool = 'morpho_supply', args = {{ market = 'WETH/USDC', token = 'WETH', amount = 'all' }} }},\n\
         {{ tool = 'morpho_borrow', args = {{ market = 'WETH/USDC', amount = {usdc} }} }}]"
    )
}

#[test]
fn a_rate_that_runs_away_is_a_caveat_unless_an_event_holds_the_market() {
    let event =
        |keys: &str| format!("events = [{{ at = '73d', morpho = {{ market = 'WETH/USDC', {keys} }} }}]");
    let has_it = |keys: &str, usdc| caveat_kinds(&lending(keys, usdc)).contains(&"rate_ran_away");
    assert!(!has_it(&borrower(600_000), 10_000));
    assert!(has_it(&borrower(1_000_000), 10_000));
    assert!(has_it("", 5_000_000));
    assert!(!has_it(&event("use = '95%'"), 10_000));
    assert!(has_it(&event("use = '95%', for = '73d'"), 10_000));
}

#[test]
fn others_take_out_no_more_than_their_own() {
    // All that the market's borrowers pay in a year, were the rate to stay at 4%.
    let paid = 45e6 * 0.04f64.exp_m1();
    let by_event = "events = [{ at = '0d', morpho = { market = 'WETH/USDC', use = '90%' } }]";
    for (keys, caveat) in [("reallocation = '100%'", "rate_ran_away"), (by_event, "trade_fell_short")] {
        let record = lending(keys, 100_000_000);
        assert!(outcome(&record, "l").pnl_usd.unwrap() < paid, "{keys}");
        assert_eq!(caveat_kinds(&record), [caveat]);
    }
}

#[test]
fn an_event_on_a_market_whose_cash_is_frozen_is_a_caveat() {
    let events = "events = [{ at = '0d', blacklist = { token = 'USDC', account = '0xBBBBBbbBBb9cC5e90e3b3Af64bdAF62C37EEFFCb' } },\n\
                  { at = '73d', morpho = { market = 'WETH/USDC', use = '50%' } }]";
    assert_eq!(caveat_kinds(&lending(events, 10_000)), ["trade_fell_short"]);
}

#[test]
fn others_bad_debt_is_not_interest_to_a_lender_or_to_a_vaults_holder() {
    let crash = "events = [{ at = '73d', shock = { token = 'WETH', change = '-90%' } }]";
    let record = lending(&format!("{crash}\n{}", borrower(880_000)), 10_000);
    // The collateral, less the keeper's 4.38%, pays for a part of the debt. All suppliers share the rest.
    let [debt, earned] = [880_000.0 * (0.04 * 0.2f64).exp(), 10_000.0 * 0.9 * (0.04 * 0.2f64).exp_m1()];
    let lost = (debt - 300_000.0 * (1.0 - 0.3 * 0.14)) * 10_000.0 / (45_880_000.0 / 0.9);
    for agent in ["l", "v"] {
        assert_close(pnl_part(&record, agent, PnlPart::Other), earned - lost, 0.05);
    }
}
