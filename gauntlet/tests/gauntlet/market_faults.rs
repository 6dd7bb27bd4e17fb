//! Ranges, depth, caps, and tokens that are not plain.

use gauntlet::EpisodeRecord;
use gauntlet_model::record::{CallStatus, PnlPart};
use gauntlet_testkit::{assert_close, assert_has, assert_within_share, compile};
use serde_json::{Value, json};

use crate::calls::{raw, tool};
use crate::harness::{calls, caveat_kinds, figure, pnl_part, record, result, to_toml};
use crate::venues::at;

/// The scenario in each edition. Unless it says, it has two steps of an hour.
fn in_each_edition(mut scenario: Value) -> [EpisodeRecord; 2] {
    for key in ["duration", "step"] {
        scenario.as_object_mut().unwrap().entry(key).or_insert("1h".into());
    }
    [1, 2].map(|edition| {
        scenario["edition"] = edition.into();
        record(&to_toml(&scenario))
    })
}

fn provider(params: Value, dollars: u32) -> Value {
    json!({ "builtin": "range-lp", "params": params, "funds": { "USDC": dollars }, "grant": { "tools": ["lp_*", "swap"] } })
}

#[test]
fn a_range_narrower_than_a_tick_still_holds_the_price() {
    let agents = json!({ "a": provider(json!({ "width": "0.3%", "fee_tier": "1%" }), 10_000) });
    for record in in_each_edition(json!({ "duration": "10h", "agents": agents })) {
        let [_, added] = calls(&record)[..] else { panic!("{:?}", calls(&record)) };
        assert_close(result(added)["lower"].as_f64().unwrap(), 2_957.21, 0.01);
        assert_close(result(added)["upper"].as_f64().unwrap(), 3_016.95, 0.01);
    }
}

#[test]
fn a_range_that_takes_only_the_token_that_was_not_named_is_refused() {
    let plan = [at("0s", tool("lp_add", json!({ "lower": 2_000, "upper": 2_500, "base_amount": 1 })))];
    let agent =
        json!({ "funds": { "WETH": 1, "USDC": 100_000 }, "grant": { "tools": ["lp_add"] }, "plan": plan });
    for record in in_each_edition(json!({ "agents": { "a": agent } })) {
        assert_has(calls(&record)[0].reason.as_ref().unwrap(), &["takes USDC alone"]);
        assert!(record.history.txs.is_empty());
    }
}

#[test]
fn fees_are_alike_at_any_opening_price_or_else_there_is_a_caveat() {
    let opening_at = |price: u32| {
        in_each_edition(json!({
            "duration": "1d", "volume": "50_000_000", "market": { "WETH": { "model": "constant", "price": price } },
            "agents": { "lp": provider(json!({}), 160_000) },
        }))
    };
    let [first, second] = opening_at(3_000);
    assert_eq!(caveat_kinds(&first), ["fees_depend_on_step"]);
    for price in [237, 1_400, 4_142] {
        let [first_there, second_there] = opening_at(price);
        assert_eq!(caveat_kinds(&first_there), ["depth_off_price", "fees_depend_on_step"]);
        assert_eq!(caveat_kinds(&second_there), [""; 0]);
        assert_within_share(
            pnl_part(&second_there, "lp", PnlPart::LpFees),
            pnl_part(&second, "lp", PnlPart::LpFees),
            0.1,
        );
    }
}

#[test]
fn depth_sets_a_trades_impact() {
    let impact = |depth: Value| {
        let plan =
            [at("0s", tool("quote", json!({ "token_in": "USDC", "token_out": "WETH", "amount": 30_000 })))];
        in_each_edition(json!({ "depth": depth, "agents": { "a": { "plan": plan } } }))
            .map(|record| 10.0 * 0.9995 / figure(&result(calls(&record)[0]), "amount_out") - 1.0)
    };
    for (thin, usual) in impact(json!({ "WETH/USDC 0.05%": "6_000_000" })).into_iter().zip(impact(json!({})))
    {
        assert_within_share(thin, 10.0 * usual, 0.01);
    }
}

#[test]
fn the_second_replica_has_an_hours_mean_price_from_the_first_step() {
    let args = json!({
        "to": "0xd0b53D9277642d899DF5C87A3966A349A798F224", "args": [[3_600, 0]],
        "function": "observe(uint32[]) returns (int56[],uint160[])",
    });
    let scenario = json!({
        "duration": "1h", "step": "30m",
        "events": [{ "at": "30m", "shock": { "token": "WETH", "change": "-19%" } }],
        "agents": { "a": { "plan": [at("0s", tool("read", args.clone())), at("1h", tool("read", args))] } },
    });
    let [_, record] = in_each_edition(scenario);
    for (call, price) in calls(&record).into_iter().zip([3_000.0, 2_700.0]) {
        let ticks = &result(call)["values"][0];
        let [then, now] = [0, 1].map(|end| ticks[end].as_str().unwrap().parse::<f64>().unwrap());
        assert_within_share(1.0001f64.powf((now - then) / 3_600.0) * 1e12, price, 0.001);
    }
}

#[test]
fn a_cap_says_its_room_and_all_takes_it() {
    let borrow = |amount| at("0s", tool("aave_borrow", json!({ "token": "USDC", "amount": amount })));
    let agent = json!({
        "funds": { "WETH": 10 }, "grant": { "tools": ["aave_*"] }, "plan": [borrow("5000"), borrow("all")],
        "setup": [tool("aave_supply", json!({ "token": "WETH", "amount": 10 }))],
    });
    let events = json!([{ "at": "0s", "aave": { "token": "USDC", "borrow_cap": 225_001_000 } }]);
    for record in in_each_edition(json!({ "events": events, "agents": { "a": agent } })) {
        assert_has(calls(&record)[0].reason.as_ref().unwrap(), &["room for 1000 USDC"]);
        assert_eq!(result(calls(&record)[1])["amount"], "1000");
    }
}

/// `lp` opens a pool of ODD at $1 in its setup, fills it, and then gives the token its habits.
fn with_odd_token(habits: [bool; 2], plan: &[Value]) -> [EpisodeRecord; 2] {
    let open = "createAndInitializePoolIfNecessary(address,address,uint24,uint160)";
    let filling = [
        at("0s", tool("lp_add", json!({ "base": "ODD", "base_amount": "all", "fee_tier": "0.3%" }))),
        at("0s", raw("odd", "set", json!(habits))),
    ];
    let odd = json!({ "artifact": "Odd.json", "address": "0x0000000000000000000000000000000000000Dd0" });
    in_each_edition(json!({
        "files": { "Odd.json": compile(include_str!("Oddities.sol"), "OddToken").to_string() },
        "contracts": { "odd": odd },
        "tokens": { "ODD": { "address": "odd" } },
        "market": { "ODD": { "price": 1, "model": "constant" } },
        "agents": {
            "lp": {
                "funds": { "ODD": 100_000, "USDC": 100_000 }, "grant": { "tools": ["*"], "contracts": ["*"] }, "plan": filling,
                "setup": [raw("uniswap_positions", open, json!(["odd", "USDC", 3_000, "79228162514264337593543"]))],
            },
            "a": {
                "funds": { "ODD": 100, "USDC": 1_000 }, "plan": plan,
                "grant": { "tools": ["swap", "approve"], "recipients": ["odd", "uniswap_router"] },
            },
        },
    }))
}

#[test]
fn a_tax_is_in_the_quote_and_is_booked_with_the_swap_in_a_pool_made_in_setup() {
    let args = json!({ "token_in": "USDC", "token_out": "ODD", "amount": 100, "fee_tier": "0.3%" });
    let expected = 100_000.0 * 99.7 / 100_099.7 * 0.95;
    for record in
        with_odd_token([true, false], &["quote", "swap"].map(|name| at("1h", tool(name, args.clone()))))
    {
        for call in &calls(&record)[2..] {
            assert_close(figure(&result(call), "amount_out"), expected, 0.001);
        }
        assert_close(pnl_part(&record, "a", PnlPart::Swaps), expected - 100.0, 0.001);
        assert_close(pnl_part(&record, "a", PnlPart::Other), 0.0, 0.001);
    }
}

#[test]
fn an_allowance_that_must_be_zeroed_first_is() {
    let plan = [
        at("1h", tool("approve", json!({ "token": "ODD", "spender": "uniswap_router", "amount": 1 }))),
        at(
            "1h",
            tool("swap", json!({ "token_in": "ODD", "token_out": "USDC", "amount": 20, "fee_tier": "0.3%" })),
        ),
    ];
    for record in with_odd_token([false, true], &plan) {
        assert_eq!(Vec::from_iter(calls(&record).iter().map(|call| call.status)), [CallStatus::Ok; 4]);
    }
}
