//! Columns and numbers for a terminal.

use std::cmp::Ordering;

use comfy_table::{CellAlignment, Table, presets};
pub use gauntlet_model::text::health;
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

/// More decimals than these tell one episode in ten million from none.
const MOST_DECIMALS: usize = 7;

/// The fewest decimals, from one, for which the percentage as it is shown is `good_enough`.
fn percent_until(fraction: f64, good_enough: impl Fn(f64) -> bool) -> String {
    let shown = |decimals: usize| format!("{:.decimals$}", fraction * 100.0);
    let fitting = (1..MOST_DECIMALS)
        .map(shown)
        .find(|text| text.parse().is_ok_and(|percent: f64| good_enough(percent / 100.0)));
    fitting.unwrap_or_else(|| shown(MOST_DECIMALS)) + "%"
}

fn compare_shares(one: f64, other: f64) -> Ordering {
    if (one - other).abs() < 1e-12 { Ordering::Equal } else { one.total_cmp(&other) }
}

/// A share that the user wrote, with all its digits.
pub fn exact_percent(fraction: f64) -> String {
    percent_until(fraction, |shown| compare_shares(shown, fraction).is_eq())
}

/// A share of episodes, with the digits to show which side it is on of none, of all, and of each of the `targets`.
pub fn rate(fraction: Option<f64>, targets: &[f64]) -> String {
    let Some(fraction) = fraction else { return UNKNOWN.to_owned() };
    percent_until(fraction, |shown| {
        targets
            .iter()
            .chain(&[0.0, 1.0])
            .all(|target| compare_shares(shown, *target) == compare_shares(fraction, *target))
    })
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
