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
