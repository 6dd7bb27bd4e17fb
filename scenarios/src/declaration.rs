//! The files of a table under `[protocols]`. What its keys mean is for the `protocols` crate.

use std::path::Path;

use gauntlet_model::Problem;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::files::toml_or_json;

/// The table on top of what its `file` has, with the text of its `script`. Each file that is read goes in `kept`.
pub(crate) fn with_files(
    name: &str,
    written: &Map<String, Value>,
    text: &dyn Fn(&str) -> Result<String, Problem>,
    kept: &mut IndexMap<String, String>,
) -> Result<Map<String, Value>, Problem> {
    let mut read = |file: &str| text(file).inspect(|text| drop(kept.insert(file.to_owned(), text.clone())));
    let mut own = written.clone();
    let mut whole = Map::new();
    let mut beside = String::new();
    if let Some(file) = own.shift_remove("file") {
        let file = file.as_str().ok_or_else(|| Problem::new("this is the name of a file").at("file"))?;
        whole =
            read(file).and_then(|text| table_in(name, file, &text)).map_err(|problem| problem.at("file"))?;
        if !own.contains_key("script") {
            file.clone_into(&mut beside);
        }
    }
    whole.extend(own);
    if let Some(Value::String(script)) = whole.get_mut("script")
        && !script.contains(['\n', '{'])
    {
        let file = Path::new(&beside).with_file_name(&script);
        *script = read(&file.to_string_lossy()).map_err(|problem| problem.at("script"))?;
    }
    Ok(whole)
}

/// A file has the keys at its top, or under the heading that they would have in a scenario.
fn table_in(name: &str, file: &str, text: &str) -> Result<Map<String, Value>, Problem> {
    let value = toml_or_json(file, text)?;
    let table = match value["protocols"].as_object() {
        Some(tables) if tables.len() == 1 => tables.values().next(),
        Some(tables) => tables.get(name),
        None => Some(&value),
    };
    let lacking = || Problem::new(format!("{file} has no table [protocols.{name}]"));
    table.and_then(Value::as_object).cloned().ok_or_else(lacking)
}
