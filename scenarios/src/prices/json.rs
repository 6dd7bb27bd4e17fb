//! The rows in a JSON file, as exchanges' APIs and data frames write them.

use std::collections::HashMap;

use gauntlet_model::Problem;
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::sheet::Line;

/// How far down the rows are looked for. Kraken's are in `result.XETHZUSD`.
const MAX_DEPTH: usize = 4;

pub(super) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{'])
}

/// With a header first, if the values have names.
pub(super) fn lines(text: &str) -> Result<Vec<Line>, Problem> {
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let mut values = values.map_err(|error| Problem::new(format!("it starts as JSON, but: {error}")))?;
    // Several values in a row are JSON Lines.
    let file = if values.len() == 1 { values.remove(0) } else { Value::Array(values) };
    let table = coingecko(&file).or_else(|| split_frame(&file)).or_else(|| by_column(&file));
    table.or_else(|| Some(by_row(longest_list(&file, MAX_DEPTH)?))).ok_or_else(|| no_rows(&file))
}

fn no_rows(file: &Value) -> Problem {
    let places = [&file["Message"], &file["msg"], &file["message"], &file["status"]["error_message"]];
    let errors = [&file["error"], &file["error"][0], &file["error"]["status"]["error_message"]];
    match places.into_iter().chain(errors).filter_map(Value::as_str).find(|message| !message.is_empty()) {
        Some(message) => Problem::new(format!("this is a reply with no prices, which says: {message}"))
            .help("download it again"),
        None => Problem::new("this JSON has no list of rows").help("check that this is the right file"),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

fn table(names: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> Vec<Line> {
    std::iter::once(names).chain(rows).zip(0..).map(|(cells, number)| Line::new(number, cells)).collect()
}

fn longest_list(value: &Value, depth: usize) -> Option<&[Value]> {
    match value {
        Value::Array(rows) if rows.iter().any(|row| row.is_array() || row.is_object()) => Some(rows),
        Value::Object(fields) if depth > 0 => {
            fields.values().filter_map(|inner| longest_list(inner, depth - 1)).max_by_key(|rows| rows.len())
        }
        _ => None,
    }
}

fn by_row(rows: &[Value]) -> Vec<Line> {
    let names: IndexSet<&String> = rows.iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    let cells = |row: &Value| match row {
        Value::Array(values) => values.iter().map(cell).collect(),
        _ => names.iter().map(|name| cell(&row[name])).collect(),
    };
    table(names.iter().copied().cloned().collect(), rows.iter().map(cells))
}

/// `{"prices": [[time, price], ...], "total_volumes": [[time, volume], ...]}`
fn coingecko(file: &Value) -> Option<Vec<Line>> {
    let prices = file["prices"]
        .as_array()
        .filter(|prices| prices.first().is_some_and(|pair| pair[2].is_null() && pair.is_array()))?;
    let volumes = file["total_volumes"].as_array().into_iter().flatten();
    let volumes: HashMap<_, _> = volumes.map(|pair| (cell(&pair[0]), cell(&pair[1]))).collect();
    let row = |pair: &Value| {
        let time = cell(&pair[0]);
        let volume = volumes.get(&time).cloned().unwrap_or_default();
        vec![time, cell(&pair[1]), volume]
    };
    Some(table(["time", "price", "total_volumes"].map(str::to_owned).into(), prices.iter().map(row)))
}

/// `{"columns": [...], "index": [...], "data": [[...], ...]}`
fn split_frame(file: &Value) -> Option<Vec<Line>> {
    let names = file["columns"].as_array()?.iter().map(cell).chain(["index".to_owned()]);
    let row = |(place, row): (usize, &Value)| {
        row.as_array().into_iter().flatten().chain([&file["index"][place]]).map(cell).collect()
    };
    Some(table(names.collect(), file["data"].as_array()?.iter().enumerate().map(row)))
}

/// `{"t": [...], "o": [...]}`, or each of those as a table by row. A table of tables may as well be by row first.
fn by_column(file: &Value) -> Option<Vec<Line>> {
    let is_plain = |value: &Value| !value.is_array() && !value.is_object();
    let column = |values: &Value| -> Option<Vec<(String, String)>> {
        let cells: Vec<(String, &Value)> = match values {
            Value::Array(values) => values.iter().map(|value| (String::new(), value)).collect(),
            Value::Object(values) => values.iter().map(|(key, value)| (key.clone(), value)).collect(),
            _ => return None,
        };
        let is_column = !cells.is_empty() && cells.iter().all(|(_, value)| is_plain(value));
        is_column.then(|| cells.into_iter().map(|(key, value)| (key, cell(value))).collect())
    };
    let fields = file.as_object().filter(|_| longest_list(file, MAX_DEPTH).is_none())?;
    let (names, columns): (Vec<String>, Vec<_>) =
        fields.iter().filter_map(|(name, values)| Some((name.clone(), column(values)?))).unzip();
    let first = columns.first().filter(|first| columns.iter().all(|other| other.len() == first.len()))?;
    let with_index = |names: Vec<String>| names.into_iter().chain(["index".to_owned()]).collect();
    if names.iter().all(|name| super::times::is_time(name)) {
        let row = |(time, cells): (&String, &Vec<(String, String)>)| {
            cells.iter().map(|(_, cell)| cell).chain([time]).cloned().collect()
        };
        let header = first.iter().map(|(name, _)| name.clone()).collect();
        return Some(table(with_index(header), names.iter().zip(&columns).map(row)));
    }
    let row = |place: usize| {
        columns.iter().map(|cells| &cells[place].1).chain([&first[place].0]).cloned().collect()
    };
    (names.len() > 1 || !first[0].0.is_empty()).then(|| table(with_index(names), (0..first.len()).map(row)))
}
