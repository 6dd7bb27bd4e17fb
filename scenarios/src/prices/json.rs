//! The rows in a JSON file, as exchanges' APIs and data frames write them.

use std::collections::HashMap;

use gauntlet_model::Problem;
use indexmap::IndexSet;
use serde_json::Value;

use super::sheet::Line;
use super::times::is_time;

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
    let lists = lists_of_rows(&file, MAX_DEPTH, "");
    if let Some(table) = coingecko(&file).or_else(|| split_frame(&file)).or_else(|| yahoo(&file)) {
        return Ok(table);
    }
    match &lists[..] {
        [] => by_column(&file).or_else(|| by_time(&file)).ok_or_else(|| no_rows(&file)),
        [(_, rows)] => Ok(by_row(rows)),
        [(one, _), (other, _), ..] => {
            let message = format!("this JSON has several lists of rows, such as `{one}` and `{other}`");
            Err(Problem::new(message).help("keep one token in a file"))
        }
    }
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

/// Each list whose rows have times, by its keys.
fn lists_of_rows<'a>(value: &'a Value, depth: usize, path: &str) -> Vec<(String, &'a [Value])> {
    let has_time =
        |row: &Value| rows_in(row).iter().flat_map(|row| fields(row)).any(|(_, cell)| is_time(&cell));
    match value {
        Value::Array(rows) if rows.iter().take(20).any(has_time) => vec![(path.to_owned(), rows)],
        Value::Object(table) if depth > 0 => {
            let within = |(key, inner)| {
                lists_of_rows(inner, depth - 1, format!("{path}.{key}").trim_start_matches('.'))
            };
            table.iter().flat_map(within).collect()
        }
        _ => Vec::new(),
    }
}

/// A row itself, or the rows of a page of them.
fn rows_in(row: &Value) -> &[Value] {
    let page =
        row.as_array().filter(|page| page.first().is_some_and(|first| first.is_array() || first.is_object()));
    page.map_or(std::slice::from_ref(row), Vec::as_slice)
}

/// A row's cells with their names, and those of any tables within it.
fn fields(row: &Value) -> Vec<(&str, String)> {
    fn named<'a>((name, value): (&'a String, &'a Value)) -> Vec<(&'a str, String)> {
        if value.is_object() { fields(value) } else { vec![(name, cell(value))] }
    }
    match row {
        Value::Array(values) => values.iter().map(|value| ("", cell(value))).collect(),
        Value::Object(table) => table.iter().flat_map(named).collect(),
        _ => Vec::new(),
    }
}

fn by_row(rows: &[Value]) -> Vec<Line> {
    let rows: Vec<_> = rows.iter().flat_map(rows_in).map(fields).collect();
    let names: IndexSet<&str> =
        rows.iter().flatten().map(|(name, _)| *name).filter(|name| !name.is_empty()).collect();
    let cells = |row: &Vec<(&str, String)>| {
        let named = |name: &&str| {
            row.iter().find(|(own, _)| own == name).map(|(_, cell)| cell.clone()).unwrap_or_default()
        };
        if names.is_empty() {
            row.iter().map(|(_, cell)| cell.clone()).collect()
        } else {
            names.iter().map(named).collect()
        }
    };
    table(names.iter().map(|name| (*name).to_owned()).collect(), rows.iter().map(cells))
}

/// `{"chart": {"result": [{"timestamp": [...], "indicators": {"quote": [{"open": [...], ...}]}}]}}`
fn yahoo(file: &Value) -> Option<Vec<Line>> {
    let result = &file["chart"]["result"][0];
    let mut columns = result["indicators"]["quote"][0].as_object()?.clone();
    columns.insert("timestamp".to_owned(), result["timestamp"].clone());
    by_column(&columns.into())
}

/// `{time: price, ...}`
fn by_time(file: &Value) -> Option<Vec<Line>> {
    let prices =
        file.as_object().filter(|prices| !prices.is_empty() && prices.keys().all(|key| is_time(key)))?;
    Some(table(Vec::new(), prices.iter().map(|(time, price)| vec![time.clone(), cell(price)])))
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
    let fields = file.as_object()?;
    let (names, columns): (Vec<String>, Vec<_>) =
        fields.iter().filter_map(|(name, values)| Some((name.clone(), column(values)?))).unzip();
    let first = columns.first().filter(|first| columns.iter().all(|other| other.len() == first.len()))?;
    let with_index = |names: Vec<String>| names.into_iter().chain(["index".to_owned()]).collect();
    if names.iter().all(|name| is_time(name) || name.parse::<u64>().is_ok()) && !is_time(&first[0].0) {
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
