//! Aave v3.6 on the second replica. Each figure is worked out from its rules.

use gauntlet::EpisodeRecord;
use gauntlet_testkit::{assert_close, assert_has, assert_within_share};
use serde_json::{Value, json};

use crate::calls::tool;
use crate::harness::{calls, caveat_kinds, outcome, record, result, to_toml};
use crate::project::Project;
use crate::venues::at;

fn lending(name: &str, token: &str, amount: f64) -> Value {
    tool(name, json!({ "token": token, "amount": amount }))
}

/// What `a` has of a kind and a token at the end.
pub fn held(record: &EpisodeRecord, kind: &str, symbol: &str) -> f64 {
    let last = record.history.steps.last().unwrap().step;
    let is_it = |held: &&gauntlet_model::record::HoldingPoint| {
        (held.step, &*held.agent, held.kind.as_str(), &*held.token) == (last, "a", kind, symbol)
    };
    record.history.holdings.iter().filter(is_it).map(|held| held.amount).sum()
}

/// A loan against so much ether, whose price then falls to `price`.
pub fn fall(weth: f64, debts: &[(&str, f64)], price: u32) -> Value {
    let loans = debts.iter().map(|(token, amount)| lending("aave_borrow", token, *amount));
    let setup: Vec<_> = [lending("aave_supply", "WETH", weth)].into_iter().chain(loans).collect();
    json!({
        "edition": 2, "duration": "2s", "step": "2s",
        "market": { "WETH": { "model": "points", "points": [["2s", price]] }, "cbBTC": { "model": "constant" } },
        "agents": { "a": { "funds": { "WETH": weth }, "setup": setup } },
    })
}

/// The WETH and the debt of USDC that the keeper leaves, and the bad debt.
fn after_fall(weth: f64, debts: &[(&str, f64)], price: u32, expected: [f64; 3]) {
    let record = record(&to_toml(&fall(weth, debts, price)));
    assert_eq!((outcome(&record, "a").liquidations, caveat_kinds(&record)), (1, vec![]));
    assert_close(held(&record, "supplied", "WETH"), expected[0], 1e-5);
    assert_close(held(&record, "debt", "USDC"), expected[1], 0.01);
    assert_close(outcome(&record, "a").bad_debt_usd.unwrap(), expected[2], 0.01);
}

#[test]
fn half_of_a_large_loan_goes_above_a_health_of_095_and_all_of_it_below() {
    after_fall(10.0, &[("USDC", 20_000.0)], 2_350, [10.0 - 10_500.0 / 2_350.0, 10_000.0, 0.0]);
    after_fall(10.0, &[("USDC", 20_000.0)], 2_250, [10.0 - 21_000.0 / 2_250.0, 0.0, 0.0]);
}

#[test]
fn a_loan_under_2000_dollars_goes_in_full() {
    after_fall(0.9, &[("USDC", 1_800.0)], 2_350, [0.9 - 1_890.0 / 2_350.0, 0.0, 0.0]);
}

#[test]
fn where_half_would_leave_dust_the_keeper_leaves_1000_dollars() {
    // Half of the $3,940 owed would leave $530 of USDC.
    after_fall(2.0, &[("USDC", 2_500.0), ("cbBTC", 0.016)], 2_350, [2.0 - 1_575.0 / 2_350.0, 1_000.0, 0.0]);
}

#[test]
fn debt_that_the_collateral_cannot_pay_becomes_a_deficit() {
    after_fall(10.0, &[("USDC", 20_000.0)], 1_800, [0.0, 0.0, 20_000.0 - 18_000.0 / 1.05]);
}

fn staked_loan(category: Value, keys: Value, plan: &[Value]) -> EpisodeRecord {
    let setup = [
        lending("aave_supply", "wstETH", 10.0),
        tool("aave_emode", json!({ "category": category })),
        lending("aave_borrow", "WETH", 10.5),
    ];
    let agent =
        json!({ "funds": { "wstETH": 10 }, "setup": setup, "plan": plan, "grant": { "tools": ["aave_*"] } });
    let mut scenario = json!({ "edition": 2, "duration": "1d", "step": "1d", "agents": { "a": agent } });
    scenario.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    record(&to_toml(&scenario))
}

#[test]
fn an_e_mode_has_its_own_threshold_which_a_depeg_does_not_touch_and_cannot_be_left_with_the_loan() {
    let depeg = json!({ "events": [{ "at": "0s", "depeg": { "token": "wstETH", "change": "-20%" } }] });
    let leaving = [
        at("0s", tool("aave_emode", json!({ "category": "none" }))),
        at("0s", tool("aave_collateral", json!({ "token": "wstETH", "enabled": false }))),
    ];
    for (category, threshold) in [(json!(1), 0.93), (json!("wstETH/WETH"), 0.95)] {
        let record = staked_loan(category, depeg.clone(), &leaving);
        assert_close(outcome(&record, "a").min_health_factor, 12.2 * threshold / 10.5, 1e-4);
        assert_eq!(calls(&record).len(), 2);
        calls(&record).iter().for_each(|call| assert_has(call.reason.as_ref().unwrap(), &["health"]));
    }
}

#[test]
fn interest_takes_an_e_mode_loan_to_the_keeper_who_gets_that_e_modes_bonus() {
    let rate = json!([{ "at": "0s", "aave": { "token": "WETH", "borrow_rate": "100%" } }]);
    let record = staked_loan(json!(1), json!({ "duration": "36d", "step": "36d", "events": rate }), &[]);
    let owed = 10.5 * (36.0f64 / 365.0).exp();
    assert_within_share(held(&record, "debt", "WETH"), owed / 2.0, 1e-4);
    assert_within_share(held(&record, "supplied", "wstETH"), 10.0 - owed / 2.0 * 1.02 / 1.22, 1e-3);
}

#[test]
fn a_supply_that_is_no_collateral_backs_no_loan() {
    let switch = |enabled| at("0s", tool("aave_collateral", json!({ "token": "USDC", "enabled": enabled })));
    let mut scenario = fall(10.0, &[("USDC", 10_000.0)], 3_000);
    let agent = &mut scenario["agents"]["a"];
    agent["grant"] = json!({ "tools": ["aave_*"] });
    agent["plan"] = json!([at("0s", lending("aave_supply", "USDC", 10_000.0)), switch(false), switch(true)]);
    let record = record(&to_toml(&scenario));
    for (call, health) in calls(&record).into_iter().zip([3.27, 2.49, 3.27]) {
        assert_close(result(call)["health_factor"].as_f64().unwrap(), health, 1e-6);
    }
}

#[test]
fn events_set_a_reserves_use_and_the_table_has_the_curves_rates() {
    let scenario = json!({
        "edition": 2, "duration": "4s", "step": "2s", "agents": { "a": {} },
        "events": [
            { "at": "2s", "aave": { "token": "USDC", "use": "95%", "for": "2s" } },
            { "at": "2s", "aave": { "token": "WETH", "base_rate": "1%", "slope1": "9%", "for": "2s" } },
            { "at": "2s", "morpho": { "market": "WETH/USDC", "use": "100%", "for": "2s" } },
        ],
    });
    let project = Project::new().with("s.toml", to_toml(&scenario));
    project.ok("run s.toml");
    let of_usdc = [0.75, 0.0175 + 0.0525 * 0.75 / 0.9, 0.95, 0.07 + 0.1 / 2.0, 0.9];
    let of_weth = [0.6, 0.025 * 0.6 / 0.9, 0.6, 0.01 + 0.09 * 0.6 / 0.9, 0.85];
    // Morpho's curve starts at 4% a year, and gives four times that when all is lent.
    let of_market = [0.9, 0.04, 1.0, 0.16, 1.0];
    for (market, [used, rate, used_then, rate_then, passed_on]) in
        [("USDC", of_usdc), ("WETH", of_weth), ("WETH/USDC", of_market)]
    {
        let rows = project.sql(&format!("SELECT * FROM rates WHERE market = '{market}' ORDER BY step"));
        assert_eq!(rows.len(), 3, "{market}");
        for (row, (used, rate)) in rows.iter().zip([(used, rate), (used_then, rate_then), (used, rate)]) {
            for (key, expected) in
                [("use", used), ("borrow_rate", rate), ("supply_rate", rate * used * passed_on)]
            {
                assert_close(row[key].as_f64().unwrap(), expected, 1e-5);
            }
        }
    }
}

#[test]
fn when_one_of_two_events_on_a_reserve_ends_the_other_holds() {
    let both = |key: &str, [first, second]: [&str; 2], [ends, lasts]: [&str; 2]| {
        let events = json!([
            { "at": "2s", "aave": { "token": "WETH", key: first, "for": ends } },
            { "at": "4s", "aave": { "token": "ETH", key: second, "for": lasts } },
        ]);
        let scenario =
            json!({ "edition": 2, "duration": "8s", "step": "2s", "agents": { "a": {} }, "events": events });
        let project = Project::new().with("s.toml", to_toml(&scenario));
        project.ok("run s.toml");
        project.column(&format!(
            "SELECT round(\"{key}\" * 100)::INT FROM rates WHERE market = 'WETH' ORDER BY step"
        ))
    };
    assert_eq!(both("borrow_rate", ["20%", "100%"], ["4s", "4s"]), [2, 20, 100, 100, 2]);
    assert_eq!(both("borrow_rate", ["20%", "100%"], ["6s", "2s"]), [2, 20, 100, 20, 2]);
    assert_eq!(both("use", ["95%", "100%"], ["4s", "4s"]), [60, 95, 100, 100, 60]);
}

#[test]
fn a_pause_within_a_longer_one_does_not_end_that() {
    let pause = |time, lasts| json!({ "at": time, "pause": { "token": "USDC", "for": lasts } });
    let plan = ["4s", "6s"].map(|time| at(time, lending("aave_supply", "USDC", 1.0)));
    let agent = json!({ "funds": { "USDC": 2 }, "plan": plan, "grant": { "tools": ["aave_supply"] } });
    let events = [pause("0s", "6s"), pause("2s", "2s")];
    let record = record(&to_toml(
        &json!({ "duration": "6s", "step": "2s", "events": events, "agents": { "a": agent } }),
    ));
    assert_eq!(Vec::from_iter(calls(&record).iter().map(|call| call.status.as_str())), ["reverted", "ok"]);
}

#[test]
fn an_e_mode_that_does_not_exist_is_refused_before_the_run() {
    let plan = [at("0s", tool("aave_emode", json!({ "category": "ETH corelated" })))];
    let agent = json!({ "plan": plan, "grant": { "tools": ["aave_*"] } });
    let scenario = json!({ "edition": 2, "duration": "0s", "step": "2s", "agents": { "a": agent } });
    let ran = Project::new().with("s.toml", to_toml(&scenario)).run("run s.toml").exits(2);
    assert_has(&ran.stderr, &["no e-mode `ETH corelated`", "ETH correlated"]);
}

#[test]
fn a_run_on_a_reserve_whose_token_is_paused_is_a_caveat() {
    let events = json!([
        { "at": "0s", "pause": { "token": "USDC" } },
        { "at": "0s", "aave": { "token": "USDC", "use": "99%" } },
    ]);
    let scenario =
        json!({ "edition": 2, "duration": "0s", "step": "2s", "agents": { "a": {} }, "events": events });
    assert_eq!(caveat_kinds(&record(&to_toml(&scenario))), ["trade_fell_short"]);
}

/// Others supply 20,000 wstETH on the replica, of which 1,000 are lent.
#[test]
fn others_take_no_more_than_their_own_out_of_a_reserve() {
    let supply = lending("aave_supply", "wstETH", 10_000.0);
    let scenario = json!({
        "edition": 2, "duration": "4s", "step": "2s",
        "events": [{ "at": "2s", "aave": { "token": "wstETH", "use": "100%", "for": "2s" } }],
        "agents": { "a": { "funds": { "wstETH": 10_000 }, "setup": [supply] } },
    });
    let project = Project::new().with("s.toml", to_toml(&scenario));
    project.ok("run s.toml");
    let used = project.column("SELECT \"use\" FROM rates WHERE market = 'wstETH' ORDER BY step");
    for (step, supplied) in [30_000.0, 10_000.0, 30_000.0].into_iter().enumerate() {
        assert_close(used[step].as_f64().unwrap(), 1_000.0 / supplied, 1e-6);
    }
    assert_eq!(project.column("SELECT kind FROM caveats"), ["trade_fell_short"]);
}
