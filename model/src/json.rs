//! Walking settings and schemas, in which any part may be absent.

use serde_json::Value;

/// The keys and values of a table. Anything else has none.
pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    table.as_object().into_iter().flatten()
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// A copy of a table less these keys. Anything else gives an empty table.
pub fn without_keys(table: &Value, keys: &[&str]) -> Value {
    let kept = entries(table).filter(|(key, _)| !keys.contains(&key.as_str()));
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}
