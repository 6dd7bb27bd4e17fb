//! Declaring and reading the tools of a family, which are the variants of one enum.

use gauntlet_gate::{Declared, schema_of};
use gauntlet_model::json::items;
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) fn declare<Verb: JsonSchema>(prefix: &str) -> Vec<Declared> {
    let schema = schema_of::<Verb>();
    let verbs = items(&schema["oneOf"]).filter_map(|variant| {
        let (verb, args) = variant["properties"].as_object()?.iter().next()?;
        let mut args = args.clone();
        args["description"] = variant["description"].clone();
        Some(Declared::new(&format!("{prefix}{verb}"), &args))
    });
    verbs.collect()
}

pub(super) fn parse<Verb: DeserializeOwned>(verb: &str, args: &Value) -> Result<Verb, Problem> {
    if !args.is_object() {
        return Err(Problem::new("expected a table of names and values"));
    }
    from_value(&json!({ verb: args })).map_err(|mut problem| {
        problem.path.0.retain(|key| key != verb);
        problem
    })
}
