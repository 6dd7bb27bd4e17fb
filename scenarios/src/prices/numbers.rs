//! Numbers with currency signs, thousands separators and either decimal mark.

use std::borrow::Cow;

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
    let is_plain = cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let text = if is_plain { Cow::Borrowed(cell) } else { Cow::Owned(bare(cell)) };
    let last = text.chars().rfind(|c| ".,".contains(*c))?;
    let (before, after) = text.rsplit_once(last)?;
    let could_be_thousands = after.len() == 3
        && (1..=3).contains(&before.trim_start_matches('-').len())
        && !before.starts_with('0');
    let mark = if before.contains(last) { other(last) } else { last };
    (!could_be_thousands && parse(cell, mark).is_some()).then_some(mark)
}

/// How the numbers of one column are written.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    pub mark: char,
    /// Whether some of its cells have the other mark, so that `1,234` could be either.
    is_mixed: bool,
}

impl Notation {
    /// By most of the column's own cells, or else by the others'.
    pub fn of(sheet: &Sheet, column: usize, told: Option<char>) -> Result<Self, Fault> {
        let plain = |mark| Ok(Self { mark, is_mixed: false });
        if let Some(mark) = told {
            return plain(mark);
        }
        let marks: Vec<_> = sheet.rows.iter().filter_map(|row| evident_mark(row.cell(column))).collect();
        if let Some(first) = marks.first().copied() {
            let others = marks.iter().filter(|mark| **mark != first).count();
            let mark = if others * 2 > marks.len() { other(first) } else { first };
            return Ok(Self { mark, is_mixed: others > 0 });
        }
        let Some(doubtful) = sheet.rows.iter().find(|row| row.cell(column).contains(['.', ','])) else {
            return plain('.');
        };
        let mut neighbours = sheet
            .rows
            .iter()
            .flat_map(|row| row.cells().enumerate().filter(|(other, _)| *other != sheet.time_column));
        let cell = doubtful.cell(column);
        match neighbours.find_map(|(_, cell)| evident_mark(cell)) {
            Some(mark) => plain(mark),
            // Where commas part the cells, a dot is not for thousands.
            None if sheet.delimiter.is_none_or(|delimiter| delimiter == b',') && cell.contains('.') => {
                plain('.')
            }
            None => Err(Fault::new(
                doubtful.line,
                format!("`{cell}` could be decimals or thousands, and no other number tells"),
                "set decimal = \".\" or \",\"",
            )),
        }
    }

    /// Whether a cell of a mixed column may be one of those with the other mark.
    pub fn is_in_doubt(self, cell: &str) -> bool {
        self.is_mixed && cell.contains(['.', ',']) && evident_mark(cell) != Some(self.mark)
    }
}

/// An amount that may be shortened, as in `450.86K`.
pub(super) fn parse_amount(cell: &str, mark: char) -> Option<f64> {
    let shortened = [('K', 1e3), ('M', 1e6), ('B', 1e9)]
        .into_iter()
        .find_map(|(letter, factor)| Some(parse(cell.strip_suffix(letter)?, mark)? * factor));
    shortened.or_else(|| parse(cell, mark))
}
