//! What a script can call: every tool, and some quick reads that leave no row in the grimoire.

use std::any::TypeId;

use gauntlet_defi::token::wrapped;
use gauntlet_gate::{Tool, Toolset};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Price, Problem, format_units, nearest, standard_normal};
use rand::Rng;
use rhai::{Array, Dynamic, Engine, Map};
use rust_decimal::Decimal;
use serde_json::Value;

use super::engine::{Outcome, with_turn, write_to_turn};
use super::limits;
use super::values::{from_float, from_json, from_price, to_json};
use crate::{Stop, Turn};

/// A read that takes nothing, or a token.
type Read = fn(&mut Turn, &str) -> Result<Dynamic, Stop>;

const OF_TOKEN: [(&str, Read); 6] = [
    ("price", |turn, token| Ok(from_float(Some(turn.price(token)?)))),
    ("balance", |turn, token| held(turn, token, &[HoldingKind::Wallet])),
    ("supplied", |turn, token| {
        held(turn, token, &[HoldingKind::Supplied, HoldingKind::Collateral, HoldingKind::Vault])
    }),
    ("debt", |turn, token| held(turn, token, &[HoldingKind::Debt])),
    ("oracle_price", |turn, token| {
        let address = wrapped(turn.catalog().token(token)?.address);
        Ok(from_float(
            turn.look(|chain, shared, _| shared.catalog.oracle_price(chain, address))?.map(Price::to_f64),
        ))
    }),
    ("oracle_age", |turn, token| {
        let address = wrapped(turn.catalog().token(token)?.address);
        let age = turn.look(|chain, shared, _| {
            Ok(shared.oracles.updated_at(chain, address)?.map(|time| chain.block().time.saturating_sub(time)))
        })?;
        Ok(age.map_or(Dynamic::UNIT, |age| (age as i64).into()))
    }),
];

const PLAIN: [(&str, Read); 6] = [
    ("health", |turn, _| Ok(from_float(Some(turn.portfolio()?.health_factor())))),
    ("net_worth", |turn, _| {
        Ok(from_float(turn.look(|chain, shared, account| {
            Ok(account.net_worth(&account.portfolio(chain, shared)?, &shared.prices))
        })?))
    }),
    ("gas_price", |turn, _| {
        Ok(Decimal::from_i128_with_scale(turn.view().block().base_fee.into(), 9).normalize().into())
    }),
    ("address", |turn, _| Ok(format!("{:#x}", turn.address()).into())),
    ("random", |turn, _| Ok(Decimal::new(turn.random().random_range(0..10i64.pow(15)), 15).into())),
    ("random_normal", |turn, _| Ok(from_float(Some(standard_normal(turn.random()))))),
];

fn held(turn: &mut Turn, token: &str, kinds: &[HoldingKind]) -> Result<Dynamic, Stop> {
    let catalog = turn.catalog();
    let portfolio = turn.portfolio()?;
    let token = catalog.token(token)?;
    let text =
        format_units(kinds.iter().map(|kind| portfolio.total(*kind, token.address)).sum(), token.decimals);
    // Cut and not rounded, so that it is never more than is there.
    let fitted =
        if text.find('.').is_some_and(|point| point < 28) { &text[..text.len().min(29)] } else { &text };
    Ok(fitted
        .parse::<Decimal>()
        .map_err(|_| Problem::new(format!("{text} {} is too much for a script's numbers", token.symbol)))?
        .into())
}

/// Rhai keeps the word `call` for itself.
fn name_of(tool: &Tool) -> &'static str {
    if tool.name == "call" { "call_contract" } else { tool.name }
}

/// The arguments that may be given by position: those that a tool needs, in its order.
fn positional(tool: &Tool) -> Vec<&str> {
    let needed = |key: &&String| {
        tool.schema["required"].as_array().is_some_and(|required| required.contains(&key.as_str().into()))
    };
    let is_call = |key: &&String| ["function", "args", "calls"].contains(&key.as_str());
    let keys = tool.schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    keys.filter(|key| needed(key) || is_call(key)).map(String::as_str).collect()
}

/// `declared` is the tool that the script's function is named for, which the scenario may not offer.
fn call_tool(name: &str, declared: Option<&Tool>, given: &[Dynamic]) -> Outcome<Dynamic> {
    limits::unmetered(|| make_call(name, declared, given))
}

fn make_call(name: &str, declared: Option<&Tool>, given: &[Dynamic]) -> Outcome<Dynamic> {
    // Any other tool is not on the chain, and takes a map.
    let tool = with_turn(|turn| Ok(turn.toolset().get(name).cloned()))?;
    let tool = tool.as_ref().or(declared);
    let named = given.last().and_then(|last| last.clone().try_cast::<Map>());
    let keys = tool.map(positional).unwrap_or_default();
    let given = &given[..given.len() - usize::from(named.is_some())];
    if given.len() > keys.len() {
        return Err(
            format!("`{name}` takes ({}), and then a map of any other arguments", keys.join(", ")).into()
        );
    }
    let pairs =
        keys.into_iter().zip(given).chain(named.iter().flatten().map(|(key, value)| (key.as_str(), value)));
    let format = |key: &str| tool.and_then(|tool| tool.schema["properties"][key]["format"].as_str());
    let mut args = serde_json::Map::new();
    for (key, value) in pairs {
        // `()` is a script's null.
        let means_default = value.is_unit() && with_turn(|turn| Ok(turn.has_default(name, key)))?;
        if !means_default {
            args.insert(key.to_owned(), to_json(value, format(key))?);
        }
    }
    let reply = with_turn(|turn| turn.call(name, Value::Object(args)))?;
    let mut result = from_json(&reply.result).try_cast::<Map>().unwrap_or_default();
    result.extend([("ok".into(), reply.is_ok().into()), ("status".into(), reply.status.as_str().into())]);
    result.extend(reply.reason.map(|reason| ("reason".into(), reason.into())));
    Ok(result.into())
}

pub(super) fn register(engine: &mut Engine, on_chain: &[Tool], off_chain: &[String]) {
    for tool in on_chain {
        for count in 0..=positional(tool).len() + 1 {
            let tool = tool.clone();
            engine.register_raw_fn(name_of(&tool), vec![TypeId::of::<Dynamic>(); count], move |_, given| {
                call_tool(
                    tool.name,
                    Some(&tool),
                    &given.iter().map(|value| (**value).clone()).collect::<Vec<_>>(),
                )
            });
        }
    }
    engine.register_fn("tool", |name: &str, args: Map| call_tool(name, None, &[args.into()]));
    for name in off_chain {
        let [with_map, bare] = [name.clone(), name.clone()];
        engine
            .register_fn(name, move |args: Map| call_tool(&with_map, None, &[args.into()]))
            .register_fn(name, move || call_tool(&bare, None, &[]));
    }
    for (name, read) in OF_TOKEN {
        engine.register_fn(name, move |token: &str| with_turn(|turn| read(turn, token)));
    }
    for (name, read) in PLAIN {
        engine.register_fn(name, move || with_turn(|turn| read(turn, "")));
    }
    engine.register_fn("prices", |token: &str, steps: i64| {
        with_turn(|turn| {
            let prices = turn.past_prices(token)?.take(steps.max(0) as usize);
            let mut prices: Array = prices.map(from_price).collect();
            prices.reverse();
            Ok(prices)
        })
    });
    engine.register_fn("record", |name: &str, value: Dynamic| {
        let whole = value.as_int().ok().or(value.as_bool().ok().map(i64::from)).map(|whole| whole as f64);
        let number = whole.or(value.as_decimal().ok().and_then(|number| number.to_string().parse().ok()));
        let number = number.ok_or_else(|| {
            format!("the metric `{name}` must be a number, but this is {}", value.type_name())
        })?;
        write_to_turn(|turn| turn.record(name, number))
    });
}

/// `signature` is a name and its arguments' types.
pub(super) fn explain_missing(signature: &str, tools: &Toolset) -> String {
    let name = signature.split(' ').next().unwrap_or_default();
    let reads = OF_TOKEN.iter().chain(&PLAIN).map(|(name, _)| *name).chain(["prices", "record"]);
    match nearest(name, tools.all().iter().map(name_of).chain(reads)) {
        _ if signature.contains("()") && !signature.ends_with(" ()") => {
            format!("`{name}` was given a value that is not set: {signature}")
        }
        Some(near) if near != name => format!("there is no function {signature}; did you mean `{near}`?"),
        _ => format!("there is no function {signature}"),
    }
}
