//! `null` for an optional argument means its default. Models write it for every argument that they have no use for.

use gauntlet_model::json::{entries, items};
use serde_json::Value;

/// Whether there is a `null` at any depth.
pub fn has_null(value: &Value) -> bool {
    value.is_null() || items(value).any(has_null) || entries(value).any(|(_, item)| has_null(item))
}

/// Whether a JSON Schema has this key, and does not require it.
pub(crate) fn is_optional(schema: &Value, key: &str) -> bool {
    schema["properties"].get(key).is_some() && items(&schema["required"]).all(|required| *required != key)
}

/// The value less each optional key that is `null`, as deep as the schema goes.
pub(crate) fn without_nulls(schema: &Value, value: &Value) -> Value {
    match value {
        Value::Array(list) => list.iter().map(|item| without_nulls(&schema["items"], item)).collect(),
        Value::Object(table) => table
            .iter()
            .filter(|(key, item)| !(item.is_null() && is_optional(schema, key)))
            .map(|(key, item)| (key.clone(), without_nulls(&schema["properties"][key], item)))
            .collect(),
        other => other.clone(),
    }
}
