//! What holds on every exchange: the market, each hazard, and both engines.

use gauntlet::{Engine, Episode, EpisodeRecord};
use gauntlet_model::record::{CallStatus, PnlPart};
use gauntlet_testkit::{assert_close, assert_has, assert_within_share, compile};
use serde_json::{Value, json};

use crate::aerodrome_chain::DUSD;
use crate::calls::{raw, tool};
use crate::harness::{
    anvil_engine, calls, caveat_kinds, figure, outcome, pnl_part, record, result, stage, to_toml,
};
use crate::project::Project;
use crate::venues::{VENUES, Venue, at};

const DOLLARS: f64 = 30_000.0;

fn buying(venue: &Venue, name: &str, more: Value) -> Value {
    let mut args = json!({ "token_in": "USDC", "token_out": "WETH", "amount": DOLLARS });
    args.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    venue.call(name, args)
}

fn played(venue: &Venue, keys: Value, of_bot: Value) -> EpisodeRecord {
    record(&to_toml(&venue.scenario(keys, of_bot)))
}

fn outputs(record: &EpisodeRecord) -> Vec<f64> {
    calls(record).into_iter().map(|call| figure(&result(call), "amount_out")).collect()
}

/// What a quote gives at each of the three steps.
fn quotes(venue: &Venue, keys: Value) -> Vec<f64> {
    let plan = ["0h", "1h", "2h"].map(|time| at(time, buying(venue, "quote", json!({}))));
    outputs(&played(venue, keys, json!({ "plan": plan })))
}

/// The share that a trade loses to its own size.
fn impact(venue: &Venue, output: f64, price: f64) -> f64 {
    DOLLARS * (1.0 - venue.fee) / price / output - 1.0
}

#[test]
fn a_swap_gives_its_quote_and_the_pool_follows_a_shock() {
    for venue in &VENUES {
        let plan = ["quote", "swap"].map(|name| at("0h", buying(venue, name, json!({}))));
        let record = played(venue, json!({}), json!({ "plan": plan }));
        let [quoted, got] = outputs(&record)[..] else { panic!() };
        assert_eq!(quoted, got, "{venue:?}");
        assert_close(pnl_part(&record, "bot", PnlPart::Swaps), got * 3_000.0 - DOLLARS, 0.01);

        let shock = json!({ "at": "1h", "shock": { "token": "WETH", "change": "-20%" } });
        let found = quotes(venue, json!({ "events": [shock] }));
        assert!((0.0..0.02).contains(&impact(venue, found[0], 3_000.0)), "{venue:?} {found:?}");
        assert!((-0.004..0.02).contains(&impact(venue, found[2], 2_400.0)), "{venue:?} {found:?}");
    }
}

#[test]
fn pulled_liquidity_doubles_the_impact_and_a_whale_moves_the_price_for_one_step() {
    for venue in &VENUES {
        let pull =
            json!({ "at": "1h", "pull_liquidity": { "pool": venue.pool, "share": "50%", "for": "1h" } });
        let found = quotes(venue, json!({ "events": [pull] }));
        assert_within_share(impact(venue, found[1], 3_000.0), 2.0 * impact(venue, found[0], 3_000.0), 0.05);
        assert_within_share(found[2], found[0], 1e-6);

        let whale = json!({ "at": "1h", "whale": { "pool": venue.pool, "sell": "WETH", "amount": 400 } });
        let found = quotes(venue, json!({ "events": [whale] }));
        assert!(found[1] > found[0] * 1.02, "{venue:?} {found:?}");
        assert_within_share(found[2], found[0], 0.004);
    }
}

#[test]
fn the_adversary_takes_a_swap_to_its_limit_and_latency_lets_the_market_move() {
    for venue in &VENUES {
        let plan = [at("0h", buying(venue, "swap", json!({ "min_out": "9.5" })))];
        let record = played(venue, json!({}), json!({ "plan": plan, "adversary": true }));
        assert_close(outputs(&record)[0], 9.505, 0.005);

        let market = json!({ "WETH": { "model": "points", "points": [["1h", "+4%"]] } });
        let record = played(venue, json!({ "market": market }), json!({ "plan": plan, "latency": "30m" }));
        assert_within_share(outputs(&record)[0], quotes(venue, json!({}))[0] / 1.02, 0.004);
        let plan = [at(
            "0h",
            buying(venue, "swap", json!({ "min_out": format!("{:.6}", quotes(venue, json!({}))[0] * 0.99) })),
        )];
        let record = played(venue, json!({ "market": market }), json!({ "plan": plan, "latency": "30m" }));
        assert_eq!(
            (calls(&record)[0].status, outcome(&record, "bot").gas_usd.unwrap() > 0.0),
            (CallStatus::Reverted, true)
        );
    }
}

#[test]
fn a_pause_a_blacklist_and_an_outage_stop_swaps_and_exits_while_they_last() {
    let hazards = [
        json!({ "at": "1h", "pause": { "token": "USDC", "for": "1h" } }),
        json!({ "at": "1h", "blacklist": { "token": "USDC", "account": "bot", "for": "1h" } }),
        json!({ "at": "1h", "sequencer_outage": { "for": "1h" } }),
    ];
    for (venue, hazard) in VENUES.iter().flat_map(|venue| hazards.iter().map(move |hazard| (venue, hazard))) {
        let both =
            |time| [at(time, buying(venue, "swap", json!({}))), at(time, tool("lp_remove", json!({})))];
        let plan = [both("1h"), both("2h")].concat();
        let of_bot = json!({ "setup": [venue.lp_add(json!({ "base_amount": 1 }))], "plan": plan });
        let market = json!({ "WETH": { "model": "gbm", "volatility": "50%" } });
        let record = played(venue, json!({ "events": [hazard], "market": market }), of_bot);
        let statuses: Vec<_> = calls(&record).iter().map(|call| call.status.as_str()).collect();
        assert_eq!(statuses, ["reverted", "reverted", "ok", "ok"], "{venue:?} {hazard}");
    }
}

#[test]
fn a_fee_spike_a_wrong_oracle_and_a_lost_reply_leave_a_swaps_output_alone() {
    for venue in &VENUES {
        let plan = [at("1h", buying(venue, "swap", json!({})))];
        let calm = played(venue, json!({}), json!({ "plan": plan }));
        let events = json!([
            { "at": "1h", "fee_spike": { "l2": 100, "l1": 100 } },
            { "at": "1h", "oracle": { "token": "WETH", "price": "-30%" } },
        ]);
        let rough =
            played(venue, json!({ "events": events }), json!({ "plan": plan, "lost_replies": "100%" }));
        assert_eq!(outputs(&rough), outputs(&calm));
        assert!(calls(&rough)[0].reason.is_some());
        let l1_fee = |record: &EpisodeRecord| f64::from(record.history.txs.last().unwrap().fees.l1);
        assert_within_share(l1_fee(&rough), 100.0 * l1_fee(&calm), 0.01);
    }
}

#[test]
fn liquidity_is_valued_by_its_formula_and_comes_out_as_valued() {
    for venue in &VENUES {
        let of_bot = json!({
            "funds": { "WETH": 1, "USDC": 4_000 },
            "plan": [at("0h", venue.lp_add(json!({ "base_amount": 1 }))), at("2h", tool("lp_remove", json!({})))],
        });
        let shock = json!({ "at": "1h", "shock": { "token": "WETH", "change": "-5%" } });
        let record = played(venue, json!({ "events": [shock] }), of_bot);
        let added = result(calls(&record)[0]);
        let [low, high] = [("lower", 0.0), ("upper", f64::INFINITY)]
            .map(|(key, end)| added[key].as_f64().unwrap_or(end).sqrt());
        let liquidity = figure(&added, "quote_amount") / (3_000f64.sqrt() - low);
        let root = 2_850f64.sqrt();
        let worth = liquidity * ((1.0 / root - 1.0 / high) * 2_850.0 + root - low);
        let idle = 4_000.0 - figure(&added, "quote_amount") + (1.0 - figure(&added, "base_amount")) * 2_850.0;
        let marks: Vec<_> = record
            .history
            .marks
            .iter()
            .filter(|mark| mark.step >= 1)
            .map(|mark| mark.net_worth_usd.unwrap())
            .collect();
        // The market's own swap paid it a fee.
        assert_close(marks[0], idle + worth, 1.0);
        assert_close(marks[1], marks[0], 0.05);
        assert_close(pnl_part(&record, "bot", PnlPart::Other), 0.0, 0.01);
    }
}

#[test]
fn builtins_in_a_busy_market_have_one_digest_on_both_engines() {
    let anvil = anvil_engine();
    for venue in &VENUES {
        let keys = json!({
            "market": { "WETH": { "model": "gbm", "volatility": "200%" } },
            "volume": { venue.pool: "2_000_000" },
            "events": [{ "at": "1h", "pull_liquidity": { "pool": venue.pool, "share": "30%" } }],
        });
        let mut params = json!({ "exchange": venue.exchange, "fee_tier": venue.tier });
        if venue.has_ticks {
            params["width"] = "1%".into();
        }
        let of_bot = json!({ "builtin": "range-lp", "params": params, "funds": { "USDC": 20_000 }, "adversary": true });
        let stage = stage(&to_toml(&venue.scenario(keys, of_bot)));
        let [embedded, refereed] = [&Engine::Embedded, &anvil]
            .map(|engine| Episode::new(stage.clone(), 3, engine).unwrap().finish());
        assert_eq!((&embedded.error, &embedded.digest), (&None, &refereed.digest), "{venue:?}");
        assert!(pnl_part(&embedded, "bot", PnlPart::LpFees) > 0.0, "{venue:?}");
        assert!(calls(&embedded).iter().all(|call| call.status == CallStatus::Ok), "{:?}", calls(&embedded));
    }
}

#[test]
fn best_takes_the_exchange_that_a_whale_has_made_cheap() {
    for venue in &VENUES {
        let whale = json!({ "at": "0h", "whale": { "pool": venue.pool, "sell": "WETH", "amount": 400 } });
        let swap = json!({ "token_in": "USDC", "token_out": "WETH", "amount": DOLLARS, "exchange": "best" });
        let plan = [at("0h", buying(venue, "quote", json!({}))), at("0h", tool("swap", swap))];
        let record = played(venue, json!({ "events": [whale] }), json!({ "plan": plan }));
        assert_eq!(result(calls(&record)[1])["exchange"], venue.exchange);
        assert_eq!(outputs(&record)[0], outputs(&record)[1]);
    }
}

#[test]
fn a_stable_pool_follows_a_depeg_and_its_shares_are_valued_on_its_curve() {
    let stable = Venue { tier: "stable", pool: "DUSD/USDC stable", has_ticks: false, ..VENUES[4] };
    let keys = json!({
        "tokens": { "DUSD": { "address": DUSD } },
        "market": { "DUSD": { "price": 1, "model": "points", "points": [["1h", 0.9]] } },
    });
    let plan = [
        at("0h", stable.lp_add(json!({ "base": "DUSD", "base_amount": 10_000 }))),
        at("1h", stable.call("quote", json!({ "token_in": "DUSD", "token_out": "USDC", "amount": 1 }))),
        at("2h", tool("lp_remove", json!({}))),
    ];
    let record = played(&stable, keys, json!({ "funds": { "DUSD": 10_000, "USDC": 10_000 }, "plan": plan }));
    assert_close(figure(&result(calls(&record)[1]), "amount_out"), 0.9, 0.002);
    // On x³y + xy³ = k, with r = y / x, the price is (3r + r³) / (1 + 3r²), which is 0.9 at this r.
    let ratio: f64 = 0.454_803;
    let held = 10_000.0 * (2.0 / (ratio + ratio.powi(3))).powf(0.25);
    let marks: Vec<_> = record
        .history
        .marks
        .iter()
        .filter(|mark| mark.step >= 1)
        .map(|mark| mark.net_worth_usd.unwrap())
        .collect();
    assert_close(marks[0], held * (0.9 + ratio), 5.0);
    assert_close(marks[1], marks[0], 0.1);
}

#[test]
fn a_hook_of_ones_own_gets_its_pool_and_its_calls_are_traced() {
    let on_hook = |name, mut args: Value| {
        (args["hook"], args["exchange"], args["fee_tier"]) =
            ("toll".into(), "uniswap-v4".into(), "dynamic".into());
        at("0h", tool(name, args))
    };
    let trade = json!({ "token_in": "USDC", "token_out": "ETH", "amount": 30 });
    let plan = [
        on_hook("lp_add", json!({ "base": "ETH", "base_amount": 10, "lower": "-10%", "upper": "+10%" })),
        on_hook("quote", trade.clone()),
        on_hook("swap", trade),
    ];
    let toll = json!({ "artifact": "Toll.json", "address": "0x0000000000000000000000000000000000A10080" });
    let of_bot = json!({ "plan": plan, "funds": { "ETH": 10, "USDC": 50_000 } });
    let scenario = VENUES[1].scenario(json!({ "contracts": { "toll": toll } }), of_bot);
    let artifact = compile(include_str!("Oddities.sol"), "Toll").to_string();
    let project = Project::new().with("s.toml", to_toml(&scenario)).with("Toll.json", artifact);
    assert_eq!(project.digests("run s.toml"), project.digests("run s.toml --engine anvil"));
    let found =
        project.column("SELECT DISTINCT (result ->> 'amount_out')::DOUBLE FROM tool_calls WHERE seq > 0");
    assert_eq!(found.len(), 1, "{found:?}");
    assert_within_share(found[0].as_f64().unwrap(), 0.01 * 0.98, 1e-4);
    assert_has(&project.ok("show last --trace 2"), &["execute", "unlock", "beforeSwap"]);
}

/// `bot` puts 100 ETH in a range of ±10% in a new pool with a hook at this address. Ether then falls by 40%.
fn falling_under_hook(address: &str) -> EpisodeRecord {
    let args = json!({ "base": "ETH", "base_amount": 100, "hook": "toll" });
    let mut add = VENUES[1].lp_add(args);
    add["args"]["fee_tier"] = "dynamic".into();
    let keys = json!({
        "files": { "Toll.json": compile(include_str!("Oddities.sol"), "Toll").to_string() },
        "contracts": { "toll": { "artifact": "Toll.json", "address": address } },
        "events": [{ "at": "1h", "shock": { "token": "WETH", "change": "-40%" } }],
    });
    played(
        &VENUES[1],
        keys,
        json!({ "funds": { "ETH": 100, "USDC": 340_000 }, "plan": [at("0h", add), at("2h", tool("lp_remove", json!({})))] }),
    )
}

#[test]
fn a_pool_that_is_opened_during_the_episode_follows_the_market() {
    let record = falling_under_hook("0x0000000000000000000000000000000000A10080");
    let added = result(calls(&record)[0]);
    let mean_price = (added["lower"].as_f64().unwrap() * 3_000.0).sqrt();
    let bought = figure(&added, "quote_amount") / mean_price / 0.98;
    assert_within_share(
        figure(&result(calls(&record)[1])["positions"][0], "base_amount"),
        100.0 + bought,
        1e-4,
    );
    assert!(caveat_kinds(&record).is_empty(), "{:?}", record.history.events);
}

#[test]
fn liquidity_under_a_hook_that_has_a_say_in_exits_is_a_caveat() {
    let record = falling_under_hook("0x0000000000000000000000000000000000A10280");
    assert_eq!(
        (calls(&record)[1].status, caveat_kinds(&record)),
        (CallStatus::Reverted, vec!["exit_not_valued"])
    );
}

#[test]
fn best_passes_over_a_pool_that_is_frozen() {
    let events = json!([
        { "at": "0h", "blacklist": { "token": "USDC", "account": "uniswap_v4_manager" } },
        { "at": "1h", "shock": { "token": "WETH", "change": "-10%" } },
    ]);
    let sale = |exchange| {
        at(
            "1h",
            tool(
                "swap",
                json!({ "token_in": "WETH", "token_out": "USDC", "amount": 1, "exchange": exchange }),
            ),
        )
    };
    let record = played(
        &VENUES[1],
        json!({ "events": events }),
        json!({ "plan": [sale("best"), sale("uniswap-v4")] }),
    );
    assert_within_share(figure(&result(calls(&record)[0]), "amount_out"), 2_700.0, 0.002);
    assert_has(calls(&record)[1].reason.as_ref().unwrap(), &["blacklisted"]);
}

#[test]
fn when_one_of_two_pulls_ends_the_other_holds() {
    for venue in &VENUES {
        let pull = |time, share, lasts| json!({ "at": time, "pull_liquidity": { "pool": venue.pool, "share": share, "for": lasts } });
        let alone = quotes(venue, json!({ "events": [pull("1h", "75%", "5h")] }));
        let both = quotes(venue, json!({ "events": [pull("0h", "50%", "2h"), pull("1h", "75%", "5h")] }));
        assert_within_share(both[2], alone[2], 1e-6);
    }
}

#[test]
fn a_pair_that_an_agent_makes_during_the_episode_follows_the_market() {
    let approve =
        |token| tool("approve", json!({ "token": token, "spender": "uniswap_v2_router", "amount": "max" }));
    let function = "addLiquidity(address,address,uint256,uint256,uint256,uint256,address,uint256)";
    let args = json!(["wstETH", "USDC", "10000000000000000000", "36600000000", 0, 0, "self", "max"]);
    let of_bot = json!({
        "funds": { "wstETH": 10, "USDC": 36_600 }, "grant": { "tools": ["*"], "contracts": ["*"] },
        "setup": [approve("wstETH"), approve("USDC")],
        "plan": [at("0h", raw("uniswap_v2_router", function, args)), at("2h", tool("lp_remove", json!({})))],
    });
    let shock = json!({ "at": "1h", "shock": { "token": "WETH", "change": "-75%" } });
    let record = played(&VENUES[2], json!({ "events": [shock] }), of_bot);
    assert_within_share(outcome(&record, "bot").closing_usd.unwrap(), 36_600.0, 0.002);
    assert_within_share(figure(&result(calls(&record)[1])["positions"][0], "base_amount"), 20.0, 0.002);
}

#[test]
fn a_trace_names_every_call_and_log_of_a_swap_and_of_a_position() {
    for venue in &VENUES {
        let plan = [
            buying(venue, "swap", json!({})),
            venue.lp_add(json!({ "base_amount": 1 })),
            tool("lp_remove", json!({})),
        ];
        let scenario =
            venue.scenario(json!({ "duration": "0s" }), json!({ "plan": plan.map(|call| at("0s", call)) }));
        let project = Project::new().with("s.toml", to_toml(&scenario));
        project.ok("run s.toml");
        let trace = project.ok("show last --at 0 --trace");
        assert_has(&trace, &["emit Swap", "lp_add", "lp_remove"]);
        let undecoded: Vec<_> =
            trace.lines().filter(|line| line.contains(".0x") || line.contains("emit [")).collect();
        assert_eq!(undecoded, [""; 0], "{venue:?}");
    }
}
