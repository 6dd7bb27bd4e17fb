//! What liquidity earns and loses, against the formulas.

use std::collections::BTreeMap;

use gauntlet::{Engine, Episode, EpisodeRecord};
use gauntlet_model::record::{HoldingKind, PnlPart};
use gauntlet_testkit::{assert_close, assert_has, assert_within_share, for_all};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::calls::tool;
use crate::harness::{calls, caveat_kinds, figure, outcome, pnl_part, record, result, stage, to_toml};
use crate::project::Project;
use crate::venues::{VENUES, at};

/// The fee of the main pool, less the protocol's quarter.
const KEPT: f64 = 0.0005 * 0.75;
const VOLUME: f64 = 100e6;

fn provider(keys: &str, range: [&str; 2]) -> String {
    let [lower, upper] = range;
    format!(
        "edition = 2\n{keys}\n[agents.lp]\nfunds = {{ USDC = 200_000, WETH = 27 }}\n\
         setup = [{{ tool = 'lp_add', args = {{ lower = '{lower}', upper = '{upper}', base_amount = 'all' }} }}]"
    )
}

/// The ends of the first position that was added, and its liquidity in whole tokens, if that was at $3,000.
fn position(record: &EpisodeRecord) -> ([f64; 2], f64) {
    let added = result(&record.history.tool_calls[0]);
    let ends = ["lower", "upper"].map(|end| added[end].as_f64().unwrap());
    (ends, figure(&added, "quote_amount") / (3_000f64.sqrt() - ends[0].sqrt()))
}

/// Its share of the main pool's liquidity at the opening.
fn share(record: &EpisodeRecord) -> f64 {
    let pool = record.history.pools.iter().find(|pool| &*pool.name == "WETH/USDC 0.05%").unwrap();
    position(record).1 * 1e12 / pool.liquidity as f64
}

#[test]
fn fees_are_volume_times_fee_times_share_for_the_time_in_range_at_any_step() {
    for step in ["1m", "5m", "1h", "4h", "1d"] {
        let keys = format!("duration = '1d'\nstep = '{step}'\nvolume = {VOLUME}");
        let still = record(&provider(&keys, ["-1%", "+1%"]));
        assert_within_share(pnl_part(&still, "lp", PnlPart::LpFees), VOLUME * KEPT * share(&still), 0.001);

        // Out of the range and back, in straight lines, and all within one step of a day.
        let path = "market.WETH = { model = 'points', points = [['8h', 3120], ['1d', 3000]] }";
        let moving = record(&provider(&format!("{keys}\n{path}"), ["-1%", "+1%"]));
        let in_range = (position(&moving).0[1] - 3_000.0) / 120.0;
        assert_within_share(
            pnl_part(&moving, "lp", PnlPart::LpFees),
            VOLUME * KEPT * share(&moving) * in_range,
            0.02,
        );
        assert!(caveat_kinds(&moving).is_empty());
    }
    let as_swaps =
        record(&provider("duration = '1d'\nstep = '1d'\nvolume = 1e6\nvolume_as = 'swaps'", ["-1%", "+1%"]));
    assert_eq!(caveat_kinds(&as_swaps), ["fees_depend_on_step"]);
}

#[test]
fn on_a_random_path_the_time_in_range_and_the_fees_do_not_depend_on_the_step() {
    let project = Project::new().with(
        "s.toml",
        provider(
            &format!("duration = '1d'\nstep = '1d'\nvolume = {VOLUME}\npools = ['WETH/USDC 0.05%']\nmarket.WETH = {{ model = 'gbm', volatility = '30%' }}"),
            ["-1%", "+1%"],
        ),
    );
    let held = record(&provider("duration = '0s'\nstep = '1s'", ["-1%", "+1%"]));
    let normal = statrs::distribution::Normal::standard();
    let inside = |day: f64| {
        let spread = 0.3 * (day / 365.0).sqrt();
        let below = |end: f64| {
            statrs::distribution::ContinuousCDF::cdf(&normal, (end / 3_000.0).ln() / spread + spread / 2.0)
        };
        below(position(&held).0[1]) - below(position(&held).0[0])
    };
    let expected = (0..1_000).map(|part| inside((f64::from(part) + 0.5) / 1_000.0)).sum::<f64>() / 1_000.0;
    for (step, seeds, tolerance) in [("1d", 2_000, 0.02), ("2h", 400, 0.05)] {
        project.ok(&format!("run s.toml --set step={step} --seeds {seeds}"));
        let report: Value = serde_json::from_str(&project.ok("report --format json")).unwrap();
        let pooled = &report["scenarios"][0]["agents"][0]["liquidity"];
        assert_within_share(pooled["mean_time_in_range"]["value"].as_f64().unwrap(), expected, tolerance);
        assert_within_share(
            pooled["mean_fees_usd"]["value"].as_f64().unwrap(),
            VOLUME * KEPT * share(&held) * expected,
            tolerance,
        );
    }
}

#[test]
fn on_every_exchange_the_fees_are_on_the_chain_and_the_same_at_any_step() {
    for venue in &VENUES {
        let earned = |step: &str| {
            let keys = json!({ "duration": "4h", "step": step, "volume": { venue.pool: "6_000_000" } });
            let of_bot = json!({
                "setup": [venue.lp_add(json!({ "base_amount": 10 }))],
                "plan": [at("4h", tool("lp_remove", json!({ "exchange": venue.exchange })))],
            });
            let record = record(&to_toml(&venue.scenario(keys, of_bot)));
            assert_eq!(calls(&record)[0].status.as_str(), "ok");
            let pool = record.history.pools.iter().find(|pool| &*pool.name == venue.pool).unwrap();
            let own = if venue.has_ticks { position(&record).1 } else { 10.0 * 3_000f64.sqrt() };
            // With all of it taken out, the wallet has what it earned.
            let bot = outcome(&record, "bot");
            let gained = bot.pnl_usd.unwrap() + bot.gas_usd.unwrap();
            assert_within_share(pnl_part(&record, "bot", PnlPart::LpFees), gained, 0.001);
            gained / (1e6 * venue.fee * own * 1e12 / pool.liquidity as f64)
        };
        // In this world, Slipstream takes a tenth from liquidity that is not staked, in the one pool that has a gauge.
        let kept = match (venue.exchange, venue.tier) {
            ("uniswap-v3", _) => 0.75,
            ("aerodrome", "CL100") => 0.9,
            _ => 1.0,
        };
        for step in ["10m", "4h"] {
            assert!((earned(step) / kept - 1.0).abs() < 0.02, "{} at {step}: {}", venue.pool, earned(step));
        }
    }
}

#[test]
fn latency_and_short_events_add_nothing_to_the_fees() {
    for venue in &VENUES[..3] {
        let earned = |latency: &str| {
            let market = json!({ "WETH": { "model": "points", "points": [["2h", 3_090]] } });
            let swap = venue.call(
                "swap",
                json!({ "token_in": "USDC", "token_out": "WETH", "amount": 1, "max_slippage": "9%" }),
            );
            let of_bot = json!({ "setup": [venue.lp_add(json!({ "base_amount": 10 }))], "plan": vec![at("0h", swap); 4], "latency": latency });
            let keys = json!({ "market": market, "volume": { venue.pool: "9_000_000" } });
            pnl_part(&record(&to_toml(&venue.scenario(keys, of_bot))), "bot", PnlPart::LpFees)
        };
        assert_within_share(earned("30m"), earned("0s"), 0.01);
    }
    let with_event = |event: &str| {
        record(&provider(
            &format!("duration = '2d'\nstep = '1d'\nvolume = {VOLUME}\nevents = [{event}]"),
            ["-1%", "+1%"],
        ))
    };
    let fees = |event: &str| pnl_part(&with_event(event), "lp", PnlPart::LpFees);
    assert_within_share(fees("{ at = '1d', sequencer_outage = { for = '12h' } }"), fees("") * 0.75, 1e-6);
    let pull = "{ at = '2d', pull_liquidity = { pool = 'WETH/USDC 0.05%', share = '90%', for = '10m' } }";
    assert_within_share(fees(pull), fees(""), 1e-6);
    assert_eq!(caveat_kinds(&with_event(&pull.replace("2d", "1d"))), ["fees_depend_on_step"]);
}

#[test]
fn volume_comes_from_a_column_or_rises_with_the_move() {
    let file = "time,open,high,low,close,Volume,quote_volume\n\
        2025-01-01 00:00,2000,2000,2000,2000,1K,2000000\n2025-01-01 01:00,2000,2000,2000,2000,3K,6000000\n";
    let keys = "duration = '2h'\nstep = '30m'\nmarket.WETH = { model = 'file', file = 'p.csv' }";
    let fees_of = |volume: &str, keys: &str| {
        let project = Project::new()
            .with("p.csv", file)
            .with("s.toml", provider(&format!("{keys}\nvolume = {volume}"), ["-9%", "+9%"]));
        let ran = project.run("run s.toml");
        if !ran.all().contains("1 passed") {
            return Err(ran.all());
        }
        Ok(["volume_usd", "fees_usd"]
            .map(|column| project.value(&format!("SELECT {column} FROM liquidity")).as_f64().unwrap()))
    };
    let steady = fees_of("24_000_000", keys).unwrap();
    for volume in
        ["{ column = 'quote_volume', share = '25%' }", "{ column = 6, share = '25%', unit = 'token' }"]
    {
        let [traded, fees] = fees_of(volume, keys).unwrap();
        assert_close(traded, 2e6, 1e-3);
        assert_within_share(fees, steady[1], 1e-6);
    }
    assert_has(
        &fees_of("{ column = 'Volume', share = '1%' }", keys).unwrap_err(),
        &["dollars or in WETH", "unit"],
    );
    assert_has(&fees_of("{ column = 'quote_volume' }", keys).unwrap_err(), &["share"]);

    // An hour's mean move at 60% a year is 0.5115%. This has one of twice that, and one of none.
    let moving =
        "duration = '2h'\nstep = '1h'\nmarket.WETH = { model = 'points', points = [['1h', 3030.8475]] }";
    assert_within_share(
        fees_of("{ usd = 24_000_000, at_volatility = '60%' }", moving).unwrap()[0],
        2e6,
        1e-3,
    );
}

#[test]
fn loss_versus_rebalancing_is_an_eighth_of_the_variance_and_tells_the_volume_that_breaks_even() {
    let scenario = "edition = 2\nseeds = 40\nduration = '10d'\nstep = '1h'\npools = ['WETH/USDC 0.05%']\nvolume = 10_000_000\n\
        market.WETH = { model = 'gbm', volatility = '50%' }\n[agents.lp]\nfunds = { USDC = 30_000, WETH = 10 }\n\
        setup = [{ tool = 'lp_add', args = { base_amount = 'all' } }]";
    let project = Project::new().with("s.toml", scenario);
    let pooled = |args: &str| {
        project.ok(&format!("run s.toml {args}"));
        let report: Value = serde_json::from_str(&project.ok("report --format json")).unwrap();
        let pooled = &report["scenarios"][0]["agents"][0]["liquidity"];
        [
            &pooled["mean_lvr_usd"]["value"],
            &pooled["mean_fees_usd"]["value"],
            &pooled["break_even_volume_usd"],
        ]
        .map(|it| it.as_f64().unwrap())
    };
    let [lvr, _, break_even] = pooled("");
    // 9,600 squared returns, whose mean has a standard error of 1.5%.
    assert_within_share(lvr, 60_000.0 * 0.25 / 8.0 * 10.0 / 365.0, 0.045);
    let [same_lvr, fees, _] = pooled(&format!("--set volume={}", break_even.round()));
    assert_within_share(same_lvr, lvr, 1e-6);
    assert_within_share(fees, lvr, 1e-4);
}

#[test]
fn yearly_return_sharpe_and_exposure_are_what_the_marks_give() {
    let scenario = "edition = 2\nduration = '73d'\nstep = '1d'\nmarket.WETH = { model = 'gbm', volatility = '70%' }\n\
        agents.half.funds = { WETH = 1, USDC = 3000 }\nagents.cash.funds.USDC = 5";
    let project = Project::new().with("s.toml", scenario);
    project.ok("run s.toml");
    let expected = &project.sql(
        "SELECT 5 * (arg_max(worth, step) / 6000 - 1) AS yearly_return, avg(gain) / stddev_samp(gain) * sqrt(365) AS sharpe, \
         avg(1 - 3000 / worth) AS exposure FROM (SELECT step, net_worth_usd AS worth, worth / lag(net_worth_usd) OVER (ORDER BY step) - 1 AS gain \
         FROM marks WHERE agent = 'half')",
    )[0];
    let found = project.sql("SELECT yearly_return, sharpe, exposure FROM performance ORDER BY agent");
    assert_eq!(found[0], json!({ "yearly_return": 0.0, "sharpe": null, "exposure": 0.0 }));
    for key in ["yearly_return", "sharpe", "exposure"] {
        assert_within_share(found[1][key].as_f64().unwrap(), expected[key].as_f64().unwrap(), 1e-9);
    }
    assert_has(&project.ok("report --format text"), &["yearly return", "Sharpe ratio", "exposure"]);
}

#[test]
fn a_range_that_was_left_and_closed_has_no_part_in_a_later_fall() {
    let record = record(
        r#"
        duration = "2h"
        step = "1h"
        market.WETH = { model = "points", points = [["1h", 3180], ["2h", 1590]] }
        [agents.lp]
        funds = { USDC = "40000", WETH = "10" }
        plan = [
            { at = "0h", tool = "lp_add", args = { lower = "-5%", upper = "+5%", base_amount = "all" } },
            { at = "1h", tool = "lp_remove" },
        ]
        grant.tools = ["lp_*"]
        "#,
    );
    assert_close(pnl_part(&record, "lp", PnlPart::Market), 1_800.0, 0.01);
    assert_close(pnl_part(&record, "lp", PnlPart::ImpermanentLoss), -1_062.0, 1.0);
}

/// A position, followed by the textbook's sums in whole tokens.
struct Followed {
    ends: [f64; 2],
    liquidity: f64,
    /// The ether and dollars that it is measured against.
    put_in: [f64; 2],
}

impl Followed {
    fn amounts(&self, price: f64) -> [f64; 2] {
        let [low, high] = self.ends.map(f64::sqrt);
        let root = price.sqrt().clamp(low, high);
        [self.liquidity * (1.0 / root - 1.0 / high), self.liquidity * (root - low)]
    }

    fn against_holding(&self, price: f64) -> f64 {
        let [ether, dollars] = self.amounts(price);
        (ether - self.put_in[0]) * price + dollars - self.put_in[1]
    }
}

#[test]
fn each_part_of_the_pnl_is_the_sum_over_positions_through_opening_closing_and_leaving_ranges() {
    let step = (-9i32..10, 0u8..6, 1i32..12, -8i32..8);
    for_all(24, prop::collection::vec(step, 3..9), |steps| {
        let mut price = 3_000.0;
        let (mut points, mut plan) = (Vec::new(), Vec::new());
        for (hour, (percent, deed, width, offset)) in steps.iter().enumerate() {
            let when = format!("{hour}h");
            let [lower, upper] = [offset - width, offset + width]
                .map(|percent| (price * (1.0 + f64::from(percent) / 100.0)).round());
            let amounts =
                if upper < price { json!({ "quote_amount": 9_000 }) } else { json!({ "base_amount": 1 }) };
            let mut args = json!({ "lower": lower, "upper": upper });
            args.as_object_mut().unwrap().extend(amounts.as_object().unwrap().clone());
            plan.extend(match deed {
                0..3 => Some(at(&when, tool("lp_add", args))),
                3 => Some(at(&when, tool("lp_remove", json!({ "amount": "40%" })))),
                4 => Some(at(&when, tool("lp_remove", json!({})))),
                _ => None,
            });
            price = (price * (1.0 + f64::from(*percent) / 100.0)).round();
            points.push(json!([format!("{}h", hour + 1), price]));
        }
        let scenario = json!({
            "edition": 2, "duration": format!("{}h", steps.len()), "step": "1h", "volume": 50_000_000,
            "market": { "WETH": { "model": "points", "points": points } },
            "agents": { "lp": { "funds": { "WETH": 50, "USDC": 900_000 }, "grant": { "tools": ["lp_*"] }, "plan": plan } },
        });
        let record = Episode::new(stage(&to_toml(&scenario)), 0, &Engine::Embedded).unwrap().finish();
        let history = &record.history;
        let prices: Vec<f64> = history
            .prices
            .iter()
            .filter(|it| &*it.token == "WETH")
            .map(|it| it.reference.unwrap().to_f64())
            .collect();
        let pool_prices: Vec<f64> =
            history.pools.iter().filter(|it| &*it.name == "WETH/USDC 0.05%").map(|it| it.price).collect();
        let held = |step: usize, kind: HoldingKind| {
            ["WETH", "USDC"].map(|token| {
                let rows = history
                    .holdings
                    .iter()
                    .filter(|it| (it.step, it.kind, &*it.token) == (step as i32, kind, token));
                rows.map(|it| it.amount).sum::<f64>()
            })
        };

        let mut open = BTreeMap::<u64, Followed>::new();
        let [mut market, mut impermanent, mut fees] = [0.0; 3];
        for (step, price) in prices.iter().copied().enumerate() {
            let worth = |[ether, dollars]: [f64; 2]| ether * price + dollars;
            fees += worth(held(step, HoldingKind::LpFees));
            if let Some(before) = step.checked_sub(1) {
                let ether = held(before, HoldingKind::Wallet)[0] + held(before, HoldingKind::LpFees)[0];
                market +=
                    (ether + open.values().map(|it| it.put_in[0]).sum::<f64>()) * (price - prices[before]);
                fees -= worth(held(before, HoldingKind::LpFees));
            }
            for call in history
                .tool_calls
                .iter()
                .filter(|call| call.step == step as i32 && call.status.as_str() == "ok")
            {
                let reply = result(call);
                let amounts = |reply: &Value, kind: &str| {
                    ["base", "quote"].map(|side| figure(reply, &format!("{side}_{kind}")))
                };
                if call.tool == "lp_add" {
                    let ends = ["lower", "upper"].map(|end| reply[end].as_f64().unwrap());
                    let mut new = Followed { ends, liquidity: 1.0, put_in: [0.0; 2] };
                    new.liquidity = worth(amounts(&reply, "amount")) / worth(new.amounts(pool_prices[step]));
                    new.put_in = new.amounts(price);
                    impermanent += worth(new.put_in) - worth(amounts(&reply, "amount"));
                    open.insert(reply["position"].as_u64().unwrap(), new);
                    continue;
                }
                let share = if call.args.contains("40%") { 0.4 } else { 1.0 };
                for removed in reply["positions"].as_array().unwrap() {
                    let followed = open.get_mut(&removed["position"].as_u64().unwrap()).unwrap();
                    let collected = worth(amounts(removed, "fees"));
                    fees += collected;
                    impermanent +=
                        worth(amounts(removed, "amount")) - collected - share * worth(followed.put_in);
                    followed.liquidity *= 1.0 - share;
                    followed.put_in = followed.put_in.map(|amount| amount * (1.0 - share));
                }
            }
        }
        impermanent += open.values().map(|it| it.against_holding(price)).sum::<f64>();
        for (part, expected) in [
            (PnlPart::Market, market),
            (PnlPart::ImpermanentLoss, impermanent),
            (PnlPart::LpFees, fees),
            (PnlPart::Swaps, 0.0),
            (PnlPart::Interest, 0.0),
            (PnlPart::Liquidation, 0.0),
            (PnlPart::Other, 0.0),
        ] {
            assert!(
                (pnl_part(&record, "lp", part) - expected).abs() < 0.01,
                "{part:?} is not {expected}: {:?}",
                outcome(&record, "lp")
            );
        }
    });
}
