//! A tool as it is shown to a model or an MCP client.

use gauntlet_model::Problem;
use gauntlet_model::json::items;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Declared {
    pub name: String,
    pub description: String,
    /// Plain JSON Schema, which every provider takes.
    pub schema: Value,
}

impl Declared {
    /// The description is the schema's own.
    pub fn new(name: &str, schema: &Value) -> Self {
        let mut schema = plain(schema);
        let description = schema.as_object_mut().and_then(|table| table.shift_remove("description"));
        Self {
            name: name.to_owned(),
            description: description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            schema,
        }
    }

    /// Checks names, types and choices, which is as much of JSON Schema as a tool's function can count on.
    pub fn check(&self, args: &Value) -> Result<(), Problem> {
        fits(&self.schema, args)
    }
}

/// Without formats, titles and nullable types, which some providers refuse.
fn plain(schema: &Value) -> Value {
    let Some(table) = schema.as_object() else { return json!({}) };
    let without_null = |list: &[Value]| {
        list.iter().filter(|item| !item.is_null() && **item != "null").cloned().collect::<Vec<_>>()
    };
    let kept = table
        .iter()
        .filter(|(key, value)| !["format", "title", "x-role"].contains(&key.as_str()) && !value.is_null());
    let mut simple: Value = kept
        .map(|(key, value)| {
            let value = match (key.as_str(), value) {
                ("properties", Value::Object(fields)) => {
                    fields.iter().map(|(name, field)| (name.clone(), plain(field))).collect()
                }
                ("items", item) => plain(item),
                ("type", Value::Array(types)) if without_null(types).len() == 1 => {
                    without_null(types).remove(0)
                }
                ("enum", Value::Array(choices)) => without_null(choices).into(),
                ("description", Value::String(text)) => text.replace('\n', " ").into(),
                _ => value.clone(),
            };
            (key.clone(), value)
        })
        .collect();
    if simple["type"] == "object" && simple["properties"].is_null() {
        simple["properties"] = json!({});
    }
    simple
}

fn fits(schema: &Value, value: &Value) -> Result<(), Problem> {
    let is_right_type = match schema["type"].as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64(),
        // A script's decimals arrive as text.
        Some("number") => value.is_number() || value.as_str().is_some_and(|text| text.parse::<f64>().is_ok()),
        _ => true,
    };
    if !is_right_type {
        return Err(Problem::new(format!("expected {}, but this is {value}", schema["type"])));
    }
    if schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) {
        return Err(Problem::new(format!("{value} is not one of {}", schema["enum"])));
    }
    let fields = schema["properties"]
        .as_object()
        .filter(|fields| !fields.is_empty() || schema["additionalProperties"] == false);
    if let (Some(fields), Some(given)) = (fields, value.as_object()) {
        for (key, item) in given {
            let field = fields.get(key).ok_or_else(|| Problem::unknown("key", key, fields.keys()))?;
            fits(field, item).map_err(|problem| problem.at(key))?;
        }
    }
    if let Some(lacking) =
        items(&schema["required"]).filter_map(Value::as_str).find(|key| value.get(key).is_none())
    {
        return Err(Problem::new(format!("missing key `{lacking}`")));
    }
    items(value)
        .enumerate()
        .try_for_each(|(index, item)| fits(&schema["items"], item).map_err(|problem| problem.at(index)))
}
