//! What a script can call: every tool, and some quick reads that leave no row in the grimoire.

use std::any::TypeId;

use gauntlet_gate::{Tool, Toolset};
use gauntlet_model::nearest;
use rhai::{Array, Dynamic, Engine, Map};
use serde_json::Value;

use super::engine::{Outcome, with_turn, write_to_turn};
use super::limits;
use super::values::{from_figure, from_json, from_price, to_json};
use crate::reads::{DRAWS, OF_TOKEN, PLAIN};
use crate::signature::positional;

/// Rhai keeps the word `call` for itself.
fn name_of(tool: &Tool) -> &'static str {
    if tool.name == "call" { "call_contract" } else { tool.name }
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
    let keys = tool.map(|tool| positional(&tool.schema)).unwrap_or_default();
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
        for count in 0..=positional(&tool.schema).len() + 1 {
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
        engine.register_fn(name, move |token: &str| with_turn(|turn| from_figure(read(turn, token)?, token)));
    }
    for (name, read) in PLAIN.into_iter().chain(DRAWS) {
        engine.register_fn(name, move || with_turn(|turn| from_figure(read(turn, "")?, "")));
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
    let reads =
        OF_TOKEN.iter().chain(&PLAIN).chain(&DRAWS).map(|(name, _)| *name).chain(["prices", "record"]);
    match nearest(name, tools.all().iter().map(name_of).chain(reads)) {
        _ if signature.contains("()") && !signature.ends_with(" ()") => {
            format!("`{name}` was given a value that is not set: {signature}")
        }
        Some(near) if near != name => format!("there is no function {signature}; did you mean `{near}`?"),
        _ => format!("there is no function {signature}"),
    }
}
