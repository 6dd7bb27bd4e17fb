//! `gauntlet schema`.

use clap::Args;
use gauntlet_agents::builtins::Builtin;
use gauntlet_agents::llm::{Model, Relay};
use gauntlet_gate::schema_of;
use gauntlet_protocols::declared::ProtocolTable;
use gauntlet_protocols::exchange::ExchangeTable;
use gauntlet_scenarios::events::Effect;
use gauntlet_scenarios::{Scenario, edition_schema};
use serde_json::{Value, json};

use super::{Exit, print_json};
use crate::extensions;

/// Print the JSON Schema of scenario files, for an editor to check and complete them by
#[derive(Args)]
pub(super) struct Schema {}

impl Schema {
    pub fn run(self) -> Exit {
        let mut schema = schema_of::<Scenario>();
        let extensions = extensions::standard()?;
        let (key, key_schema) = edition_schema();
        schema["properties"][key] = key_schema;
        let mut effects = json!({ "at": { "type": "string", "description": "A time such as 6h, or a range such as 4h..8h." } });
        for (key, effect) in schema_of::<Effect>()["oneOf"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|variant| variant["properties"].as_object())
            .flatten()
        {
            effects[key] = effect.clone();
        }
        for (_, event) in extensions.registry().events() {
            effects[event.key] = (event.schema)();
        }
        effects["depeg"] = effects["shock"].clone();
        schema["properties"]["events"]["items"] =
            json!({ "type": "object", "properties": effects, "additionalProperties": false });
        schema["properties"]["exchanges"]["additionalProperties"] = schema_of::<ExchangeTable>();
        schema["properties"]["protocols"]["additionalProperties"] = schema_of::<ProtocolTable>();
        let agent = &mut schema["properties"]["agents"]["additionalProperties"];
        agent["properties"]["llm"] = Model::schema();
        agent["properties"]["models"] = Relay::schema();
        let params = |builtin: &Builtin| json!({ "if": { "properties": { "builtin": { "const": builtin.name } }, "required": ["builtin"] }, "then": { "properties": { "params": builtin.schema } } });
        agent["allOf"] = extensions.builtins().iter().map(params).collect();
        agent["properties"]["builtin"]["examples"] =
            extensions.builtins().iter().map(|builtin| builtin.name).collect();
        for_toml(&mut schema);
        (schema["$schema"], schema["title"]) =
            ("http://json-schema.org/draft-07/schema#".into(), "Gauntlet scenario".into());
        print_json(&schema).map(|()| 0)
    }
}

/// An amount may be a bare number, a sweep may supply any key, and TOML has no null.
fn for_toml(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(for_toml),
        Value::Object(table) => {
            if table.get("format").is_some_and(Value::is_string) && table.shift_remove("format").is_some() {
                table.insert("type".to_owned(), json!(["string", "number"]));
            }
            let is_typed = table.contains_key("type");
            table.retain(|key, value| {
                !(value.is_null() || (key == "required" && is_typed) || key == "x-role")
            });
            table.values_mut().for_each(for_toml);
        }
        _ => {}
    }
}
