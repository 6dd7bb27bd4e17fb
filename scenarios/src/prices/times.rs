//! Times, as Unix numbers or in the usual spellings. One with no offset is in UTC.

use serde::Deserialize;

use super::sheet::{Line, Sheet};
use super::{Fault, SECOND};

/// How to read a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Only names that mean one offset, in hours.
const ZONES: [(&str, i128); 12] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("cet", 1),
    ("cest", 2),
    ("jst", 9),
    ("est", -5),
    ("edt", -4),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];
const HOUR: i128 = 3_600 * SECOND;

/// A cell as Unix nanoseconds: under each of the `ORDERS`. Most spellings give one time for all.
type Readings = [Option<i128>; 3];
const ORDERS: [DateOrder; 3] = [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst];

pub(super) fn is_time(cell: &str) -> bool {
    read(cell).iter().any(Option::is_some)
}

/// Under whichever order of day and month makes sense of it.
pub(super) fn any_reading(cell: &str) -> Option<i128> {
    read(cell).into_iter().flatten().next()
}

pub(super) fn is_time_of_day(cell: &str) -> bool {
    cell.contains(':') && !is_time(cell) && is_time(&format!("2000-01-01 {cell}"))
}

/// Each row's time, or what is wrong with it.
pub(super) fn of(sheet: &Sheet, told: Option<DateOrder>) -> Result<Vec<Result<i128, Fault>>, Fault> {
    let column = sheet.time_column;
    let of_day =
        sheet.rows[0].cells().position(is_time_of_day).filter(|_| !sheet.rows[0].cell(column).contains(':'));
    let cell = |row: &Line| {
        of_day.map_or_else(
            || row.cell(column).to_owned(),
            |other| format!("{} {}", row.cell(column), row.cell(other)),
        )
    };
    let readings: Vec<Readings> = sheet.rows.iter().map(|row| read(&cell(row))).collect();
    let way = match ORDERS.iter().position(|order| Some(*order) == told) {
        Some(way) => way,
        None => evident_order(sheet, &readings)?,
    };
    let time = |(row, all): (&Line, &Readings)| {
        let cause = if all[..2] == [None; 2] { "is not a time" } else { OTHER_ORDER };
        all[way].ok_or_else(|| Fault::new(row.line, format!("`{}` {cause}", cell(row)), HOW_TO_WRITE))
    };
    Ok(sheet.rows.iter().zip(&readings).map(time).collect())
}

const OTHER_ORDER: &str = "has its day and month the other way round";
pub(super) const HOW_TO_WRITE: &str = "write times like 2024-08-05 13:00, or as Unix times";

/// The one order that makes sense of all rows. With two in a file, no row's can be trusted.
fn evident_order(sheet: &Sheet, readings: &[Readings]) -> Result<usize, Fault> {
    let rows = || sheet.rows.iter().zip(readings).filter(|(_, all)| **all != [None; 3]);
    let cell = |row: &Line| row.cell(sheet.time_column).to_owned();
    let is_possible = [0, 1, 2].map(|way| rows().all(|(_, all)| all[way].is_some()));
    if is_possible == [false, false, true] {
        return Ok(2);
    }
    let mut is_left = [true; 2];
    for (row, all) in rows().filter(|(_, all)| all[..2] != [None; 2]) {
        is_left = [0, 1].map(|way| is_left[way] && all[way].is_some());
        if is_left == [false; 2] {
            return Err(Fault::new(row.line, format!("`{}` {OTHER_ORDER}", cell(row)), HOW_TO_WRITE));
        }
    }
    let way = usize::from(!is_left[0]);
    // Days that are taken for years leap about, where the right reading goes along.
    let travelled = |way: usize| -> i128 {
        let times: Vec<_> = rows().filter_map(|(_, all)| all[way]).collect();
        times.array_windows().map(|[one, next]| (next - one).abs()).sum()
    };
    let may_be_year_first =
        is_possible[2] && (0..2).all(|way| !is_left[way] || travelled(2) < travelled(way));
    let in_doubt = |other: usize| rows().find(|(_, all)| all[way] != all[other]).map(|(row, _)| row);
    if let Some(row) = in_doubt(2).filter(|_| may_be_year_first) {
        let message = format!("`{}` may have its year first or last", cell(row));
        return Err(Fault::new(
            row.line,
            message,
            "set dates = \"year-first\", \"day-first\" or \"month-first\"",
        ));
    }
    if let Some(row) = in_doubt(1).filter(|_| is_left == [true; 2]) {
        let message =
            format!("in `{}`, day and month cannot be told apart, and no other row tells", cell(row));
        return Err(Fault::new(row.line, message, "set dates = \"day-first\" or \"month-first\""));
    }
    Ok(way)
}

fn read(cell: &str) -> Readings {
    // A spreadsheet may have put separators in a Unix time.
    let groups = || cell.split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'']);
    if groups().count() > 3 && groups().skip(1).all(|group| group.len() == 3) {
        return [epoch(&groups().collect::<String>()); 3];
    }
    let is_number = cell.starts_with(|c: char| c.is_ascii_digit()) && cell.parse::<f64>().is_ok();
    if is_number
        && !(cell.len() == 8 && cell.starts_with("20"))
        && !(cell.len() == 14 && cell.starts_with("20"))
    {
        return [epoch(cell); 3];
    }
    spelled(&cell.to_lowercase()).unwrap_or_default()
}

/// Seconds, milliseconds, microseconds or nanoseconds: whichever falls between 2001 and 2096.
fn epoch(cell: &str) -> Option<i128> {
    let number = cell.parse::<gauntlet_model::Decimal>().ok()?;
    let nanos =
        [9, 6, 3, 0].into_iter().filter_map(|places| i128::try_from(number.to_raw(places).ok()?).ok());
    nanos.into_iter().find(|nanos| (1_000_000_000 * SECOND..4_000_000_000 * SECOND).contains(nanos))
}

/// Runs of digits and runs of letters, each with the character before it.
fn pieces(text: &str) -> Vec<(char, &str)> {
    let mut pieces = Vec::new();
    let mut rest = text;
    let mut before = ' ';
    while let Some(first) = rest.chars().next() {
        let same = |c: char| {
            (c.is_ascii_digit() && first.is_ascii_digit()) || (c.is_alphabetic() && first.is_alphabetic())
        };
        let (piece, tail) =
            rest.split_at(rest.find(|c| !same(c)).unwrap_or(rest.len()).max(first.len_utf8()));
        if same(first) {
            pieces.push((before, piece));
        }
        (rest, before) = (tail, if same(first) { '\0' } else { first });
    }
    pieces
}

fn spelled(text: &str) -> Option<Readings> {
    let abbreviates =
        |names: &[&str], word: &str| names.iter().position(|name| word.len() >= 3 && name.starts_with(word));
    let text = text.split(" (").next()?.replace("a.m.", "am").replace("p.m.", "pm");
    let mut date = Vec::<&str>::new();
    let mut month = None;
    let mut clock = Vec::<i128>::new();
    let (mut nanos, mut half_day, mut offset, mut sign) = (0, None, 0, None);
    let mut is_dotted = false;
    for (before, piece) in pieces(&text) {
        let has_date = date.len() + usize::from(month.is_some()) == 3;
        let Ok(number) = piece.parse::<i64>().map(i128::from) else {
            match (abbreviates(&MONTHS, piece), ZONES.iter().find(|(name, _)| *name == piece)) {
                (Some(index), _) if !has_date && month.is_none() => month = Some(index as i8 + 1),
                (_, Some((_, hours))) => offset = hours * HOUR,
                _ if piece == "am" || piece == "pm" => half_day = Some(if piece == "am" { 0 } else { 12 }),
                _ if ["t", "at", "st", "nd", "rd", "th", "of"].contains(&piece)
                    || abbreviates(&WEEKDAYS, piece).is_some() => {}
                _ => return None,
            }
            continue;
        };
        match (before, piece.len()) {
            (_, 8 | 14) if date.is_empty() => {
                date = vec![&piece[..4], &piece[4..6], &piece[6..8]];
                clock.extend(
                    piece.as_bytes()[8..]
                        .chunks(2)
                        .map(|pair| i128::from((pair[0] - b'0') * 10 + pair[1] - b'0')),
                );
            }
            (_, 1 | 2 | 4) if !has_date && before != ':' => {
                is_dotted |= before == '.';
                date.push(piece);
            }
            ('+' | '-', 1 | 2 | 4) if clock.len() > 1 && sign.is_none() => {
                let direction = *sign.insert(if before == '+' { 1 } else { -1 });
                offset = direction
                    * if piece.len() == 4 {
                        number / 100 * HOUR + number % 100 * HOUR / 60
                    } else {
                        number * HOUR
                    };
            }
            (':', 2) if sign.is_some() => offset += sign? * number * HOUR / 60,
            ('.' | ',', ..=9) if clock.len() == 3 => nanos = number * 10i128.pow(9 - piece.len() as u32),
            (_, 4 | 6) if has_date && clock.is_empty() => {
                clock.extend((0..piece.len() as u32 / 2).rev().map(|pair| number / 100i128.pow(pair) % 100))
            }
            (_, 1 | 2) if has_date && clock.len() < 3 => clock.push(number),
            _ => return None,
        }
    }
    let [mut hour, minute, second] = [0, 1, 2].map(|part| clock.get(part).copied().unwrap_or(0));
    if let Some(half) = half_day {
        hour = (hour <= 12).then_some(hour % 12 + half)?;
    }
    // A lone number after a date is more likely a price than an hour.
    if hour > 24 || minute > 59 || second > 60 || (clock.len() == 1 && half_day.is_none()) {
        return None;
    }
    let time = |year: &str, month: i8, day: &str| {
        let year = year.parse::<i16>().ok()? + if year.len() == 2 { 2000 } else { 0 };
        let date = jiff::civil::Date::new(year, month, day.parse().ok()?)
            .ok()
            .filter(|_| (1971..2200).contains(&year))?;
        let midnight = jiff::tz::Offset::UTC.to_timestamp(date.into()).ok()?.as_nanosecond();
        Some(midnight + hour * HOUR + (minute * 60 + second) * SECOND + nanos - offset)
    };
    let by_number = |year: &str, month: &str, day: &str| time(year, month.parse().ok()?, day);
    Some(match (month, &date[..]) {
        (Some(month), [year, day]) if year.len() == 4 => [time(year, month, day); 3],
        (Some(month), [day, year]) => [time(year, month, day); 3],
        (None, [year, month, day]) if year.len() == 4 => [by_number(year, month, day); 3],
        (None, [one, other, last]) => {
            let day_first = by_number(last, other, one);
            // Nobody who parts a date with dots puts the month first.
            let month_first = if is_dotted { day_first } else { by_number(last, one, other) };
            let has_short_year = one.len() == 2 && last.len() <= 2;
            [day_first, month_first, by_number(one, other, last).filter(|_| has_short_year)]
        }
        _ => return None,
    })
}
