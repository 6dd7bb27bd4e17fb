//! From queries to what the page reads.

use gauntlet_grimoire::{Reader, quote};
use gauntlet_reports::Format;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;

/// Of a row of `episodes`: whether it passed only for want of a property.
pub const UNCHECKED: &str = "(status = 'passed' AND episode_id NOT IN (SELECT episode_id FROM checks))";

/// Each row, read from an object with its columns' names. Infinity is `"inf"`.
pub fn rows<T: DeserializeOwned>(reader: &Reader, sql: &str) -> Result<Vec<T>> {
    Ok(serde_json::from_str(&Format::Json.render(&reader.query(sql)?))?)
}

pub fn objects(reader: &Reader, sql: &str) -> Result<Vec<Value>> {
    rows(reader, sql)
}

/// For `IN`, which cannot be empty.
pub fn listed(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = texts.into_iter().map(|text| quote(text.as_ref()));
    format!("({})", quoted.chain(["''".to_owned()]).collect::<Vec<_>>().join(", "))
}

pub fn of_episode(id: &str) -> String {
    format!("episode_id = {}", quote(id))
}
