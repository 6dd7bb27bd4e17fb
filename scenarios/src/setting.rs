//! `KEY=VALUE` overrides, from `--set` and from sweeps.

use std::str::FromStr;

use gauntlet_model::{KeyPath, Problem, empty_table};
use serde_json::Value;

use crate::agent::CODE_KEYS;
use crate::{MIND_KEYS, toml_value};

/// A value for one place in a scenario.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub path: KeyPath,
    pub value: Value,
}

/// Tables whose keys are names. A typo in one must not quietly make a new entry.
const NAMED: [(&str, &str); 2] = [("agents", "agent"), ("properties", "property")];
/// Tables whose keys are tokens, whose letter case means nothing.
const BY_TOKEN: [&str; 4] = ["market", "funds", "spend", "borrow"];

impl Setting {
    /// `key` is dotted, as in `agents.guard.params.target_health` or `events.0.at` (or `events[0].at`).
    pub fn new(key: &str, value: Value) -> Result<Self, String> {
        let dotted = key.trim().replace('[', ".").replace(']', "");
        let keys =
            toml_value::parse(&format!("{dotted} = 0")).ok().and_then(|(_, spans)| spans.into_keys().max());
        let path =
            keys.ok_or_else(|| format!("`{key}` is not a dotted key such as agents.guard.funds.WETH"))?;
        Ok(Self { path, value })
    }

    /// Puts the value in place, making any tables on the way. Null, which TOML cannot write, takes a table's key away.
    pub fn apply(&self, root: &mut Value) -> Result<(), Problem> {
        let keys = &self.path.0;
        let mut node = root;
        for (depth, key) in keys.iter().enumerate() {
            let parent = depth.checked_sub(1).map_or("", |parent| keys[parent].as_str());
            if key == "0" && ["events", "plan", "setup"].contains(&parent) && *node == empty_table() {
                *node = Value::Array(Vec::new());
            }
            node = match node {
                Value::Object(table) => {
                    // An agent that is given another kind of mind loses its old one.
                    if (keys[0].as_str(), depth, keys.len()) == ("agents", 2, 3)
                        && MIND_KEYS.contains(&key.as_str())
                    {
                        let had_mind = MIND_KEYS.iter().any(|kind| table.contains_key(*kind));
                        let is_code = |key: &String| CODE_KEYS.contains(&key.as_str());
                        let keeps_params =
                            is_code(key) && table.keys().any(is_code) || table.get(key) == Some(&self.value);
                        table.retain(|other, _| {
                            other == key
                                || !(MIND_KEYS.contains(&other.as_str())
                                    || (crate::PROGRAM_KEYS.contains(&other.as_str()) && key != "command")
                                    || (other == "params" && !keeps_params && had_mind))
                        });
                    }

                    let same = |known: &&String| {
                        *known == key || (BY_TOKEN.contains(&parent) && known.eq_ignore_ascii_case(key))
                    };
                    let existing = table.keys().find(same).cloned();
                    let named = NAMED.iter().find(|(table, _)| depth == 1 && *table == parent);
                    if let Some((_, what)) = named.filter(|_| existing.is_none() && depth + 1 < keys.len()) {
                        return Err(Problem::unknown(what, key, table.keys()));
                    }
                    let key = existing.unwrap_or_else(|| key.clone());
                    if self.value.is_null() && depth + 1 == keys.len() {
                        table.shift_remove(&key);
                        return Ok(());
                    }
                    table.entry(key).or_insert_with(empty_table)
                }
                Value::Array(items) => {
                    let length = items.len();
                    // One past the end adds an entry.
                    items.extend((*key == length.to_string()).then(empty_table));
                    let item = key.parse().ok().and_then(|index: usize| items.get_mut(index));
                    item.ok_or_else(|| {
                        Problem::new(format!(
                            "`{parent}` has no entry {key}: it has {length}, counted from 0"
                        ))
                    })?
                }
                _ => return Err(Problem::new(format!("`{parent}` is a single value, so it has no `{key}`"))),
            };
        }
        *node = self.value.clone();
        Ok(())
    }

    /// Whether `path` is this setting's place, or inside it.
    pub(crate) fn covers(&self, path: &KeyPath) -> bool {
        self.path.0.len() <= path.0.len()
            && self.path.0.iter().zip(&path.0).all(|(a, b)| a.eq_ignore_ascii_case(b))
    }
}

/// `KEY=VALUE`, where the value is TOML, or else plain text.
impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        let as_toml =
            toml_value::parse(&format!("value = {value}")).ok().map(|(mut table, _)| table["value"].take());
        Self::new(key, as_toml.unwrap_or_else(|| value.trim().into()))
    }
}
