//! The answer to a query as a table, CSV or JSON.

use std::borrow::Cow;
use std::str::FromStr;

use gauntlet_model::Problem;
use gauntlet_model::table::{ColumnKind, Table};
use gauntlet_model::text::printable_json;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::grid::grid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    Csv,
    /// One array of objects. Numbers keep every digit; infinity is `"inf"`.
    Json,
}

impl FromStr for Format {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        let all = [("table", Self::Table), ("csv", Self::Csv), ("json", Self::Json)];
        let found = all.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found
            .map(|(_, format)| *format)
            .ok_or_else(|| Problem::unknown("format", name, all.map(|(name, _)| name)))
    }
}

impl Format {
    pub fn render(self, table: &Table) -> String {
        match self {
            Self::Table => as_grid(table),
            Self::Csv => as_csv(table).unwrap_or_default(),
            Self::Json => printable_json(&as_json(table)),
        }
    }
}

fn as_grid(table: &Table) -> String {
    let header: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
    let shown = |cell: &Option<String>| cell.clone().unwrap_or_else(|| "NULL".to_owned());
    let rows = table.rows.iter().map(|row| row.iter().map(shown).collect());
    grid(&header, rows, |index| table.columns[index].kind == ColumnKind::Number)
}

/// Writing to memory cannot fail.
fn as_csv(table: &Table) -> Option<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.columns.iter().map(|column| inert(&column.name).into_owned())).ok()?;
    for row in &table.rows {
        let cells =
            row.iter().zip(&table.columns).map(|(cell, column)| match cell.as_deref().unwrap_or_default() {
                number if column.kind == ColumnKind::Number => number.to_owned(),
                text => inert(text).into_owned(),
            });
        writer.write_record(cells).ok()?;
    }
    String::from_utf8(writer.into_inner().ok()?).ok()
}

/// Puts `'` before what a spreadsheet would run as a formula. An amount such as `-5` is left as it is.
fn inert(text: &str) -> Cow<'_, str> {
    let is_amount =
        text.len() > 1 && text.bytes().skip(1).all(|byte| byte.is_ascii_digit() || b".%".contains(&byte));
    let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula && !(is_amount && text.starts_with('-')) { format!("'{text}").into() } else { text.into() }
}

fn as_json(table: &Table) -> String {
    // Two columns may share a name, and a reader of the JSON would keep only one.
    let mut keys: Vec<String> = Vec::new();
    for column in &table.columns {
        let mut names =
            std::iter::once(column.name.clone()).chain((1..).map(|n| format!("{}_{n}", column.name)));
        keys.extend(names.find(|name| !keys.contains(name)));
    }
    let object = |row: &Vec<Option<String>>| {
        let fields = keys.iter().zip(&table.columns).zip(row).map(|((key, column), cell)| {
            format!("{}:{}", Value::from(key.as_str()), json_value(cell.as_deref(), column.kind))
        });
        format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
    };
    match table.rows.as_slice() {
        [] => "[]\n".to_owned(),
        rows => format!("[\n{}\n]\n", rows.iter().map(object).collect::<Vec<_>>().join(",\n")),
    }
}

fn json_value(cell: Option<&str>, kind: ColumnKind) -> String {
    match cell {
        None => "null".to_owned(),
        Some(text) if kind != ColumnKind::Text && serde_json::from_str::<&RawValue>(text).is_ok() => {
            text.to_owned()
        }
        Some(text) => Value::from(text).to_string(),
    }
}
