//! Columns and numbers for a terminal.

use comfy_table::{CellAlignment, Table, presets};
use gauntlet_model::text::{dollars, printable};

/// What stands for a value that is not known, such as the worth of a token with no price.
const UNKNOWN: &str = "unknown";

/// Lays rows out under a header. The columns that `is_number` picks are aligned right.
pub fn grid<S: AsRef<str>>(
    header: &[S],
    rows: impl IntoIterator<Item = Vec<String>>,
    is_number: impl Fn(usize) -> bool,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(header.iter().map(|name| printable(name.as_ref())));
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if is_number(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let mut lines: Vec<String> = table.lines().collect();
    let width = table.column_max_content_widths().iter().map(|width| usize::from(*width) + 2).sum::<usize>();
    lines.insert(1.min(lines.len()), "─".repeat(width.saturating_sub(2)));
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Moves each line in by two spaces.
pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

pub fn usd(value: Option<f64>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), dollars)
}

pub fn percent(fraction: Option<f64>) -> String {
    fraction.map_or_else(|| UNKNOWN.to_owned(), |fraction| format!("{:.1}%", fraction * 100.0))
}

/// Rounded down, so that a loan that could be liquidated never reads as 1.000.
pub fn health(factor: f64) -> String {
    if factor.is_finite() { format!("{:.3}", (factor * 1e3).floor() / 1e3) } else { "no debt".to_owned() }
}

/// A price, with enough digits to show a stablecoin slip.
pub fn price(usd: f64) -> String {
    match usd {
        10.0.. => dollars(usd),
        0.01.. => format!("${usd:.4}"),
        _ => format!("${usd:.3e}"),
    }
}

/// A JSON object as `key=value` pairs.
pub fn pairs(json: &str) -> String {
    let Ok(serde_json::Value::Object(table)) = serde_json::from_str(json) else { return json.to_owned() };
    let shown = table.iter().map(|(key, value)| match value.as_str() {
        Some(text) => format!("{key}={text}"),
        None => format!("{key}={value}"),
    });
    shown.collect::<Vec<_>>().join(" ")
}
