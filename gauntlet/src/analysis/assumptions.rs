//! What a scenario's figures take for granted, in words.

use gauntlet_chain::WorldKind;
use gauntlet_episode::Inputs;
use gauntlet_model::json::{entries, items};
use gauntlet_model::text::count;
use gauntlet_model::{Percent, Span, from_value};
use gauntlet_reports::grid::pairs;
use gauntlet_scenarios::Borrowers;
use serde_json::Value;

pub(super) fn of(inputs: &Inputs) -> Vec<String> {
    let written = inputs.branch_points.last().map_or(&inputs.scenario, |point| &point.scenario);
    let settings = inputs.resolved.filled_into(written);
    let text = |key: &str| settings[key].as_str().unwrap_or_default();
    let caveat = if inputs.world.kind == WorldKind::Replica {
        " Its bytecode is real, and its liquidity is invented."
    } else {
        ""
    };
    let between = match text("within_step") {
        "extremes" => {
            "Between steps prices visit their lows and highs, where oracles follow and agents do not act."
        }
        _ => "Nothing happens between steps.",
    };
    let mut lines = vec![
        format!("The world is {}.{caveat}", inputs.world),
        format!("It runs for {}, in steps of {}. {between}", text("duration"), text("step")),
    ];
    for (token, market) in entries(&settings["market"]) {
        let model = match market["model"].as_str() {
            Some("gbm") => {
                "follows geometric Brownian motion, which has no jumps, fat tails or changes of volatility"
            }
            Some("jump") => "follows geometric Brownian motion with random jumps",
            Some("file") if market["recorded"]["reach"].as_u64().is_some_and(|reach| reach > 0) => {
                "follows another window of a price file on each seed"
            }
            Some("bootstrap") => {
                "follows blocks drawn from a price file, which lose any trend that is longer than a block"
            }
            Some("chain") => {
                "follows the swaps that really came after the fork's block, whatever the agents do"
            }
            Some("points" | "file") => "follows one fixed path on every seed",
            _ => "has no random path of its own",
        };
        let details: Value = entries(market)
            .filter(|(key, _)| !["model", "points", "recorded"].contains(&key.as_str()))
            .map(|(key, value)| (key, value.clone()))
            .collect();
        lines.push(format!("{token} {model}. {}", pairs(&details.to_string())).trim_end().to_owned());
    }
    lines.push("Other tokens keep their opening price, or follow the token that Aave prices them from. An oracle with no rules of its own is exact at every step.".to_owned());
    for event in items(&settings["events"]) {
        let effects = entries(event)
            .filter(|(key, _)| *key != "at")
            .map(|(key, value)| format!("{key} {}", pairs(&value.to_string())));
        lines.push(format!(
            "At {}: {}.",
            event["at"].as_str().unwrap_or_default(),
            effects.collect::<String>()
        ));
    }
    lines.push(match &settings["pools"] {
        Value::Array(_) => format!("Arbitrage keeps only these pools at the market's price: {}.", settings["pools"]),
        pools if pools == "free" => "No arbitrage moves the pools.".to_owned(),
        _ => "Arbitrage brings every pool to the market's price at each step, and agents' trades never move that price.".to_owned(),
    });
    if !settings["volume"].is_null() {
        let paid = match text("volume_as") {
            "fees" => {
                "paid as fees to the liquidity that was in range, with arbitrage counted as a part of it"
            }
            _ => "as a few large swaps in each step",
        };
        lines.push(format!("Others' volume a day is {}, {paid}.", pairs(&settings["volume"].to_string())));
    }
    if inputs.uses.iter().flatten().any(|protocol| protocol == "morpho") {
        lines.push(reallocation(from_value(&settings["reallocation"]).unwrap_or_default()));
    }
    if let Ok(borrowers) = from_value::<Borrowers>(&settings["borrowers"]) {
        lines.push(loans_of(&borrowers));
    }
    lines.push(
        match text("keeper") {
            "none" => "No keeper liquidates anyone.",
            "last" => "A keeper liquidates any loan that it can, after the agents' turns.",
            _ => "A keeper liquidates any loan that it can, before the agents' turns.",
        }
        .to_owned(),
    );
    let delay: Span = from_value(&settings["keeper_delay"]).unwrap_or_default();
    if delay > Span::ZERO && text("keeper") != "none" {
        lines.push(format!(
            "It takes a loan of others' only once that has been unhealthy for {delay}, and an agent's at once."
        ));
    }
    lines
}

fn reallocation(limit: Percent) -> String {
    if limit == Percent::ZERO {
        return "Nobody moves supply to answer Morpho's rates.".to_owned();
    }
    format!("Others add or take out up to {limit} of a Morpho market's supply, to keep it 90% lent out.")
}

fn loans_of(borrowers: &Borrowers) -> String {
    let [(_, collateral), (_, debt)] = borrowers.tokens();
    let market = match borrowers.market_id() {
        Some(id) => format!("in market {id}"),
        None => format!("of {debt} against {collateral}"),
    };
    format!(
        "Others have {} {market} with {}, each for {} dollars at an opening health of {}. They never repay or add collateral.",
        count(borrowers.count, "loan"),
        borrowers.protocol,
        borrowers.size,
        borrowers.health
    )
}
