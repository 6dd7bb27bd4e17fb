//! A tool as a function of a strategy's language.

use gauntlet_model::Problem;
use serde_json::{Value, json};

use crate::Turn;

/// The arguments that may be given by position: those that a tool needs, in its order.
pub fn positional(schema: &Value) -> Vec<&str> {
    let needed = |key: &&String| {
        schema["required"].as_array().is_some_and(|required| required.contains(&key.as_str().into()))
    };
    let is_call = |key: &&String| ["function", "args", "calls"].contains(&key.as_str());
    let keys = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    keys.filter(|key| needed(key) || is_call(key)).map(String::as_str).collect()
}

/// The `schema` and the `positional` arguments of any of the agent's tools, granted or not.
pub fn of(turn: &Turn, name: &str) -> Result<Value, Problem> {
    let off_chain = turn.tools.off_chain();
    let schema = match off_chain.iter().find(|tool| tool.name == name) {
        Some(tool) => &tool.schema,
        None => &turn.toolset().named(name)?.schema,
    };
    Ok(json!({ "schema": schema, "positional": positional(schema) }))
}
