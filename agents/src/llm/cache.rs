//! The reply cache: a readable file for each exchange, named by a hash of its request and seed.

use std::path::{Path, PathBuf};

use alloy_primitives::{hex, keccak256};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

const VERSION: u32 = 1;

pub(super) struct Entry {
    pub path: PathBuf,
    /// All that the file is named by.
    key: Value,
}

#[derive(Serialize, Deserialize)]
struct File<Reply> {
    version: u32,
    #[serde(default)]
    model: Value,
    #[serde(default)]
    seed: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    context: Value,
    reply: Reply,
    request: Value,
}

impl Entry {
    /// The server's address is left out, so that a cache recorded at one port plays at any.
    pub fn new(scenario_folder: &Path, request: &Value, seed: u64) -> Self {
        Self::with_context(scenario_folder, request, seed, Map::new())
    }

    /// `context` is whatever else the reply depends on.
    pub fn with_context(
        scenario_folder: &Path,
        request: &Value,
        seed: u64,
        context: Map<String, Value>,
    ) -> Self {
        let mut request = request.clone();
        if let Some(messages) = request.get_mut("messages") {
            number_ids(messages, &["id", "tool_call_id", "tool_use_id"], &mut Vec::new());
        } else if let Some(items) = request.get_mut("input") {
            number_ids(items, &["id", "call_id"], &mut Vec::new());
        }
        let mut key = json!({ "seed": seed, "request": request });
        if !context.is_empty() {
            key["context"] = context.into();
        }
        key.sort_all_objects();
        let name = format!("{}.json", hex::encode(&keccak256(key.to_string())[..12]));
        Self { path: scenario_folder.join("llm-cache").join(name), key }
    }

    /// The text of the reply. A file that is damaged is as good as none.
    pub fn read(&self) -> Option<String> {
        let file: File<Box<RawValue>> = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        (file.version == VERSION && file.request == self.key["request"]).then(|| file.reply.get().to_owned())
    }

    pub fn write(&self, reply: &impl Serialize) -> std::io::Result<()> {
        let file = File {
            version: VERSION,
            model: self.key["request"]["model"].clone(),
            seed: self.key["seed"].clone(),
            context: self.key["context"].clone(),
            reply,
            request: self.key["request"].clone(),
        };
        let text = serde_json::to_string_pretty(&file)? + "\n";
        gauntlet_setup::write_atomically(&self.path, text.as_bytes())
    }

    /// Keeps every digit of the reply's numbers.
    pub fn write_verbatim(&self, reply: &str) -> std::io::Result<()> {
        self.write(&serde_json::from_str::<&RawValue>(reply)?)
    }

    /// How this request differs from the nearest one that is cached.
    pub fn explain_miss(&self) -> String {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let files =
            std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| read(&file.path()));
        let compared = files.map(|file| {
            let mut found = Vec::new();
            differences(
                &json!({ "request": file["request"], "seed": file["seed"], "context": file["context"] }),
                &self.key,
                "",
                &mut found,
            );
            (found.len(), found)
        });
        match compared.min() {
            _ if self.read().is_some() => format!("{} does not hold a whole reply", self.path.display()),
            _ if self.path.exists() => format!("{} is damaged", self.path.display()),
            Some((_, found)) => {
                format!("against the nearest entry, {}", found[..found.len().min(3)].join("; "))
            }
            None => format!("{} has no entries", folder.display()),
        }
    }
}

fn read(path: &Path) -> Option<Value> {
    serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok().filter(|file| file["version"] == VERSION)
}

/// Servers make call ids at random, so in a key each stands as its place among them.
fn number_ids(value: &mut Value, id_keys: &[&str], seen: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| number_ids(item, id_keys, seen)),
        Value::Object(table) => {
            // The id of a reference is all that it says.
            if table.get("type").is_some_and(|kind| *kind == "item_reference") {
                return;
            }
            for (key, item) in table.iter_mut().filter(|(key, _)| *key != "input") {
                if id_keys.contains(&key.as_str()) {
                    seen.extend((!seen.contains(item)).then(|| item.clone()));
                    *item = json!(seen.iter().position(|id| id == item));
                }
                number_ids(item, id_keys, seen);
            }
        }
        _ => {}
    }
}

fn differences(was: &Value, is: &Value, path: &str, found: &mut Vec<String>) {
    let inner = |key: &dyn std::fmt::Display| {
        if path.is_empty() || path == "request" { key.to_string() } else { format!("{path}.{key}") }
    };
    match (was, is) {
        _ if was == is => {}
        (Value::Object(one), Value::Object(other)) => {
            let keys = one.keys().chain(other.keys().filter(|key| !one.contains_key(*key)));
            keys.for_each(|key| differences(&was[key], &is[key], &inner(key), found));
        }
        (Value::Array(one), Value::Array(other)) => (0..one.len().max(other.len()))
            .for_each(|index| differences(&was[index], &is[index], &inner(&index), found)),
        _ => {
            let [was, is] = [was, is].map(Value::to_string);
            let alike = was.chars().zip(is.chars()).take_while(|(one, other)| one == other).count();
            let start = alike.saturating_sub(20);
            let ellipsis = if start > 0 { "..." } else { "" };
            let excerpt =
                |text: &str| ellipsis.chars().chain(text.chars().skip(start).take(70)).collect::<String>();
            let [was, is] = [was, is].map(|text| excerpt(&text));
            found.push(format!("{path} was {was} and is now {is}"));
        }
    }
}
