//! Settings as the text of a scenario file, laid out as a person would.

use gauntlet_model::json::{entries, items};
use gauntlet_model::text::{is_unsafe_to_show, printable_json};
use serde_json::Value;

/// Tables whose entries each get a heading.
const SECTIONS: [&str; 5] = ["contracts", "tokens", "market", "agents", "properties"];

pub fn to_toml(settings: &Value) -> String {
    let body = |table: &Value| entries(table).map(|(name, value)| entry(name, value)).collect::<String>();
    let is_plain = |name: &str| !SECTIONS.contains(&name) && !["events", "files"].contains(&name);
    let plain = entries(settings).filter(|(name, _)| is_plain(name));
    let mut text: String = plain.map(|(name, value)| entry(name, value)).collect();
    for section in SECTIONS {
        if section == "agents" {
            for event in items(&settings["events"]) {
                text += &format!("\n[[events]]\n{}", body(event));
            }
        }
        for (name, table) in entries(&settings[section]) {
            text += &format!("\n[{section}.{}]\n{}", key(name), body(table));
        }
    }
    if let Some(files) = settings["files"].as_object() {
        text += "\n[files]\n";
        text.extend(files.iter().map(|(name, contents)| {
            format!("{} = {}\n", key(name), quoted(contents.as_str().unwrap_or_default()))
        }));
    }
    text
}

fn entry(name: &str, value: &Value) -> String {
    let written = match value {
        Value::String(code) if crate::agent::CODE_KEYS.contains(&name) && code.contains('\n') => quoted(code),
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            format!("[\n{}]", items.iter().map(|item| format!("  {},\n", inline(item))).collect::<String>())
        }
        other => inline(other),
    };
    format!("{} = {written}\n", key(name))
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(&text.replace("${", "$${")),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let set = table.iter().filter(|(_, item)| !item.is_null());
            let pairs: Vec<_> = set.map(|(name, item)| format!("{} = {}", key(name), inline(item))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        // TOML has no null, and no whole number past 63 bits.
        Value::Null => quoted("null"),
        Value::Number(number) if number.is_u64() && !number.is_i64() => quoted(&number.to_string()),
        other => other.to_string(),
    }
}

fn quoted(text: &str) -> String {
    // TOML's writer would leave a bidirectional control as it is. JSON's escapes are TOML's too.
    if text.contains(|c: char| !c.is_ascii() && is_unsafe_to_show(c)) {
        return printable_json(&Value::from(text).to_string());
    }
    toml::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { printable_json(&Value::from(name).to_string()) }
}
