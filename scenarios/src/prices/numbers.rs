//! Numbers with currency signs, thousands separators and either decimal mark.

use super::Fault;
use super::sheet::Sheet;

/// Without any currency, and without spaces or apostrophes between the thousands.
fn bare(cell: &str) -> String {
    // A sign or a hard space that was not saved as UTF-8 has become a replacement character.
    let is_sign = |c: char| "$€£¥₿".contains(c) || c == char::REPLACEMENT_CHARACTER || c.is_whitespace();
    let mut text = cell.replace('−', "-").to_uppercase();
    for code in ["USDT", "USDC", "USD", "EUR", "GBP", "CHF", "US"] {
        text = text.replace(code, "");
    }
    text.retain(|c| !is_sign(c) && !"'’_".contains(c));
    // Accountants put a negative amount in brackets.
    text.strip_prefix('(')
        .and_then(|text| text.strip_suffix(')'))
        .map_or_else(|| text.clone(), |inner| format!("-{inner}"))
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

pub(super) fn parse(cell: &str, mark: char) -> Option<f64> {
    let quick = cell.parse().ok().filter(|_| mark == '.');
    let careful = || {
        let text = bare(cell);
        let (whole, fraction) = text.split_once(mark).unwrap_or((&text, ""));
        // India groups by two, but ends on three like everyone else.
        let is_grouped = whole.rsplit_once(other(mark)).is_none_or(|(_, last)| last.len() == 3);
        let digits = whole.replace(other(mark), "");
        is_grouped.then(|| {
            if fraction.is_empty() { digits.parse() } else { format!("{digits}.{fraction}").parse() }.ok()
        })?
    };
    quick.or_else(careful).filter(|number: &f64| number.is_finite())
}

/// The decimal mark, if only one makes sense of a cell. `1,234` makes sense with both.
fn evident_mark(cell: &str) -> Option<char> {
    let text = bare(cell);
    let last = text.chars().rfind(|c| ".,".contains(*c))?;
    let (before, after) = text.rsplit_once(last)?;
    let could_be_thousands = after.len() == 3
        && (1..=3).contains(&before.trim_start_matches('-').len())
        && !before.starts_with('0');
    let mark = if before.contains(last) { other(last) } else { last };
    (!could_be_thousands && parse(cell, mark).is_some()).then_some(mark)
}

/// The mark that a column uses: by its own cells, or else by the others'.
pub(super) fn decimal_mark(sheet: &Sheet, column: usize) -> Result<char, Fault> {
    let mut evidence = sheet.rows.iter().filter_map(|row| Some((evident_mark(row.cell(column))?, row)));
    if let Some((mark, first)) = evidence.next() {
        let Some((_, row)) = evidence.find(|(other, _)| *other != mark) else { return Ok(mark) };
        let message = format!(
            "`{}` has another decimal mark than `{}` on line {}",
            row.cell(column),
            first.cell(column),
            first.line
        );
        return Err(Fault::new(row.line, message, "use one mark throughout"));
    }
    let Some(doubtful) = sheet.rows.iter().find(|row| row.cell(column).contains(['.', ','])) else {
        return Ok('.');
    };
    let neighbours = sheet
        .rows
        .iter()
        .flat_map(|row| row.cells().enumerate().filter(|(other, _)| *other != sheet.time_column));
    let cell = doubtful.cell(column);
    match neighbours.into_iter().find_map(|(_, cell)| evident_mark(cell)) {
        Some(mark) => Ok(mark),
        // Where commas part the cells, a dot is not for thousands.
        None if sheet.delimiter == b',' && cell.contains('.') => Ok('.'),
        None => Err(Fault::new(
            doubtful.line,
            format!("`{cell}` could be decimals or thousands, and no other number tells"),
            "set decimal = \".\" or \",\"",
        )),
    }
}
