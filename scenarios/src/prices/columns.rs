//! Which column has the times, and which the prices.

use gauntlet_model::Problem;

use super::sheet::{Line, Sheet};
use super::{Fault, numbers, times};

/// The open comes first: a close would tell agents the future.
const PRICE_NAMES: [&[&str]; 3] = [
    &["open", "o", "opening", "eröffnung", "eröffn", "ouverture", "ouv", "apertura", "abertura"],
    &["price", "preis", "kurs", "prix", "precio", "value", "rate"],
    &["close", "c", "closing", "last", "closelast", "schluss", "schlusskurs"],
];
const TIME_WORDS: [&str; 9] = ["time", "date", "unix", "epoch", "snapped", "day", "datum", "zeit", "fecha"];

/// In lower case, without units, ordinals or punctuation: `1. Open Price (USD)` is `open`. Accented letters go
/// too, since a file that was not saved as UTF-8 has lost them.
fn plain(name: &str) -> String {
    let lower = name.to_lowercase();
    let words = lower
        .split(|c: char| !c.is_alphabetic() || ('\u{80}'..='\u{ff}').contains(&c))
        .filter(|word| !["usd", "usdt", "usdc", "eur", "in"].contains(word));
    let name: String = words.collect();
    let bare = name.strip_suffix("price").or(name.strip_prefix("price")).filter(|bare| !bare.is_empty());
    bare.map(str::to_owned).unwrap_or(name)
}

pub(super) fn is_time_name(name: &str) -> bool {
    TIME_WORDS.iter().any(|word| plain(name).contains(word))
}

pub(super) fn is_known(name: &str) -> bool {
    let name = plain(name);
    (name.len() < 16 && is_time_name(&name))
        || ["high", "low", "volume"].iter().chain(&PRICE_NAMES.concat()).any(|known| plain(known) == name)
}

/// The time at which a candle opens, where a header tells it from others.
pub(super) fn of_time(header: &Line) -> Option<usize> {
    header.cells().position(|name| {
        is_time_name(name) && ["open", "start"].iter().any(|word| plain(name).contains(word))
    })
}

pub(super) fn describe(sheet: &Sheet, column: usize) -> String {
    let name = sheet.header.as_ref().map(|header| header.cell(column)).filter(|name| !name.is_empty());
    name.map_or_else(|| format!("column {}", column + 1), |name| format!("`{name}`"))
}

/// The price column, and what to call it.
pub(super) fn of_price(
    sheet: &Sheet,
    chosen: Option<&str>,
    mark: &dyn Fn(usize) -> Result<char, Fault>,
) -> Result<(usize, String), Fault> {
    let first = &sheet.rows[0];
    let names = sheet.header.iter().flat_map(Line::cells).collect::<Vec<_>>();
    let line = sheet.header.as_ref().unwrap_or(first).line;
    let width = first.cells().count().max(names.len());
    let others = || (0..width).filter(|column| *column != sheet.time_column);
    let named = |is_it: &dyn Fn(&str) -> bool| {
        others().filter(|column| names.get(*column).is_some_and(|name| is_it(name))).collect::<Vec<_>>()
    };
    let only = |columns: Vec<usize>, what: &str| match columns[..] {
        [column] => Ok((column, describe(sheet, column) + what)),
        _ => {
            let listed: Vec<_> = columns
                .iter()
                .map(|column| {
                    format!("{} ({})", column + 1, names.get(*column).unwrap_or(&first.cell(*column)))
                })
                .collect();
            Err(Fault::new(
                line,
                format!("the price could be in any of the columns {}", listed.join(", ")),
                "choose one with `column`",
            ))
        }
    };
    if let Some(chosen) = chosen {
        let by_number = others().filter(|column| chosen.trim() == (column + 1).to_string()).collect();
        let found = [
            named(&|name| name.eq_ignore_ascii_case(chosen.trim())),
            by_number,
            named(&|name| !plain(name).is_empty() && plain(name) == plain(chosen)),
        ];
        let name_of =
            |column: usize| names.get(column).map_or((column + 1).to_string(), |name| name.to_string());
        let unknown = || Fault(line, Problem::unknown("column", chosen, others().map(name_of)));
        return only(found.into_iter().find(|columns| !columns.is_empty()).ok_or_else(unknown)?, "");
    }
    for (kind, remark) in
        PRICE_NAMES.iter().zip(["", "", " (a close, which is taken to be known at its row's time)"])
    {
        let columns = named(&|name| kind.iter().any(|known| plain(known) == plain(name)));
        if !columns.is_empty() {
            return only(columns, remark);
        }
    }
    let is_number = |cell: &str| {
        ['.', ','].iter().any(|mark| numbers::parse(cell, *mark).is_some()) && !times::is_time_of_day(cell)
    };
    let numeric: Vec<_> = others()
        .filter(|column| {
            *column > sheet.time_column && sheet.rows.iter().take(20).any(|row| is_number(row.cell(*column)))
        })
        .collect();
    if let [one, two, three, four, ..] = numeric[..] {
        let mark = mark(one)?;
        // Most sites give open, high, low, close. Coinbase gives low, high, open, close.
        for candle in [[one, two, three, four], [three, two, one, four]] {
            let fits = |row: &&Line| match candle.map(|column| numbers::parse(row.cell(column), mark)) {
                [Some(open), Some(high), Some(low), Some(close)] => {
                    low <= open.min(close) && open.max(close) <= high
                }
                _ => false,
            };
            // A few bad rows are for the prices' own check to name.
            if sheet.rows.iter().filter(fits).count()
                >= sheet.rows.len() - sheet.rows.len().div_ceil(20).min(sheet.rows.len() / 2)
            {
                return only(vec![candle[0]], " (the open of each candle)");
            }
        }
    }
    only(if numeric.is_empty() { others().collect() } else { numeric }, "")
}
