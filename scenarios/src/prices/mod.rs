//! Price files, as sites export them and spreadsheets save them. What cannot be told is an error, never a guess.

mod columns;
mod cut;
mod json;
mod numbers;
mod packed;
mod parquet;
mod rows;
mod sheet;
mod time_column;
mod times;

use std::sync::Arc;

use gauntlet_model::{Problem, format_time};

use self::columns::Roles;
pub(crate) use self::cut::Cut;
use self::rows::{Row, Stray};
use self::sheet::{Rows, Sheet};
pub use self::times::DateOrder;

/// What the user says of a file that leaves it in doubt.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    /// The price column's name, or its number counted from 1.
    pub column: Option<String>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<char>,
    /// The column of times, named as the price's is.
    pub time_column: Option<String>,
    pub stamped: Option<Stamp>,
    /// The columns of volume to read.
    pub volumes: Vec<String>,
}

/// Which end of its candle a row's time is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stamp {
    Start,
    End,
}

/// A file's prices, in order of the time at which each was known.
#[derive(Debug)]
pub struct Series {
    origin: Origin,
    /// Which columns they came from.
    columns: String,
    row_count: usize,
    /// There is at least one.
    bars: Vec<Bar>,
    strays: Vec<Stray>,
    usual_gap: i128,
    /// Where a scenario with no `from` starts.
    start: i128,
    /// The last row's time.
    last_time: i128,
    has_volumes: bool,
    /// Whether its prices are closes, and nothing tells whether they were known at their rows' times.
    is_bare_close: bool,
}

/// What happened up to a time, since the bar before.
#[derive(Clone, Debug)]
struct Bar {
    /// Unix nanoseconds.
    time: i128,
    line: u64,
    price: Read<f64>,
    range: Read<Option<[f64; 2]>>,
    /// Empty where nothing is known to have been traded.
    volumes: Read<Vec<f64>>,
}

pub(crate) const SECOND: i128 = 1_000_000_000;

fn show(time: i128) -> String {
    format_time((time / SECOND) as u64)
}

/// Something wrong at a line of the file.
#[derive(Clone, Debug)]
struct Fault(u64, Problem);

type Read<T> = Result<T, Arc<Fault>>;

impl Fault {
    fn new(line: u64, message: impl Into<String>, help: &str) -> Self {
        Self(line, Problem::new(message).help(help))
    }
}

fn add_volumes(one: &Read<Vec<f64>>, other: &Read<Vec<f64>>) -> Read<Vec<f64>> {
    let (mut sum, other) = (one.clone()?, other.clone()?);
    sum.resize(sum.len().max(other.len()), 0.0);
    sum.iter_mut().zip(other).for_each(|(sum, volume)| *sum += volume);
    Ok(sum)
}

/// The file, for messages.
#[derive(Debug)]
struct Origin {
    name: String,
    has_lines: bool,
}

impl Origin {
    fn blame(&self, Fault(line, problem): &Fault) -> Problem {
        let place = match line {
            _ if self.has_lines => format!(":{line}"),
            0 => String::new(),
            _ => format!(", row {line}"),
        };
        Problem { message: format!("{}{place}: {}", self.name, problem.message), ..problem.clone() }
    }
}

impl Series {
    pub fn parse(name: &str, bytes: Vec<u8>, layout: &Layout) -> Result<Self, Problem> {
        let mut origin = Origin { name: name.to_owned(), has_lines: false };
        let rows =
            packed::unpack(bytes).and_then(Rows::read).map_err(|problem| origin.blame(&Fault(0, problem)))?;
        origin.has_lines = rows.delimiter.is_some();
        let blame = |fault: Fault| origin.blame(&fault);
        let sheet = Sheet::of(rows, layout.time_column.as_deref()).map_err(blame)?;
        let roles = Roles::of(&sheet, layout).map_err(blame)?;
        rows::check_one_token(&sheet, &roles).map_err(blame)?;
        let (rows, strays) = rows::read(&sheet, &roles, times::of(&sheet, layout.dates).map_err(blame)?);
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
            let fault = strays.into_iter().next().map(|stray| stray.fault);
            return Err(blame(fault.unwrap_or_else(|| Fault(1, Problem::new("no row has a time")))));
        };
        let mut gaps: Vec<_> = rows.array_windows().map(|[one, next]| next.time - one.time).collect();
        gaps.sort_unstable();
        let usual_gap = gaps.get(gaps.len().saturating_sub(1) / 2).copied().unwrap_or_default();
        let ends = ends(&rows, &roles, usual_gap);
        let per_day: Vec<_> =
            roles.volumes.iter().map(|column| is_daily_rate(sheet.name(column.index))).collect();
        Ok(Self {
            columns: describe(&sheet, &roles),
            row_count: rows.len(),
            bars: bars(&rows, &ends, &roles, &per_day),
            start: if roles.is_late() { ends[0] } else { first.time },
            last_time: if roles.is_late() { ends[ends.len() - 1] } else { last.time },
            has_volumes: !roles.volumes.is_empty(),
            is_bare_close: roles.candle.is_none()
                && columns::has_word(sheet.name(roles.price.index), &["clos"]),
            origin,
            strays,
            usual_gap,
        })
    }

    /// Each price with the time from which it was known, in Unix nanoseconds. It fails if any row is bad.
    pub fn prices(&self) -> Result<Vec<(i128, f64)>, Problem> {
        if let Some(stray) = self.strays.first() {
            return Err(self.origin.blame(&stray.fault));
        }
        let rows = self.bars[self.index(self.start)..].chunk_by(|one, next| one.line == next.line);
        rows.map(|bars| Ok((bars[0].time, self.checked(&bars[0].price)?))).collect()
    }

    fn checked<T: Clone>(&self, read: &Read<T>) -> Result<T, Problem> {
        read.clone().map_err(|fault| self.origin.blame(&fault))
    }
}

fn describe(sheet: &Sheet, roles: &Roles) -> String {
    let name = |column| columns::describe(sheet, column);
    let remark = match (&roles.candle, roles.answer_decimals) {
        (Some(_), _) if roles.is_late() => " (each known once its candle has ended)".to_owned(),
        (Some(_), _) if sheet.header.is_none() => " (the open of each candle)".to_owned(),
        (_, Some(decimals)) => format!(" (a feed's, taken to have {decimals} decimals)"),
        _ => String::new(),
    };
    let range = match roles.candle.as_ref().and_then(|candle| candle.range) {
        Some([low, high]) => format!("lows from {}, highs from {}", name(low.index), name(high.index)),
        None => "no lows or highs".to_owned(),
    };
    let volumes = roles.volumes.iter().map(|column| format!(", volume from {}", name(column.index)));
    let volumes: String = volumes.collect();
    format!(
        "times from {}, prices from {}{remark}, {range}{volumes}",
        name(sheet.time_column),
        name(roles.price.index)
    )
}

/// CoinGecko's and CoinMarketCap's are the last 24 hours', however far apart the rows are.
fn is_daily_rate(name: &str) -> bool {
    name.to_lowercase().starts_with("total_volume") || name.contains("24")
}

/// When each row's candle ends: at the next, unless some are missing. Candles may be longer in one part of a file.
fn ends(rows: &[Row], roles: &Roles, usual_gap: i128) -> Vec<i128> {
    let gap_after = |index: usize| Some(rows.get(index + 1)?.time - rows[index].time);
    let end = |(index, row): (usize, &Row)| {
        let length = index.checked_sub(1).and_then(gap_after).unwrap_or_default().max(usual_gap);
        row.time
            + match gap_after(index) {
                _ if roles.candle.is_none() || roles.stamp == Some(Stamp::End) => 0,
                Some(gap) if 2 * gap <= 3 * length.max(gap_after(index + 1).unwrap_or_default()) => gap,
                _ => length,
            }
    };
    rows.iter().enumerate().map(end).collect()
}

/// A candle's low, high and volume go with the time at which it ends, and its open with that at which it starts.
fn bars(rows: &[Row], ends: &[i128], roles: &Roles, per_day: &[bool]) -> Vec<Bar> {
    let mut bars = Vec::<Bar>::with_capacity(rows.len() + 1);
    for (row, end) in rows.iter().zip(ends.iter().copied()) {
        let before = bars.last().map(|bar| (bar.price.clone(), bar.line));
        let at_start = if roles.is_late() {
            before.or(row.open.map(|open| (Ok(open), row.line)))
        } else {
            Some((row.price.clone(), row.line))
        };
        if let Some((price, line)) = at_start.filter(|_| end > row.time) {
            match bars.last_mut().filter(|last| last.time == row.time) {
                Some(last) => (last.price, last.line) = (price, line),
                None => {
                    bars.push(Bar { time: row.time, line, price, range: Ok(None), volumes: Ok(Vec::new()) })
                }
            }
        }
        let days = (end - bars.last().map_or(end, |bar| bar.time)) as f64 / (86_400 * SECOND) as f64;
        let traded = |volumes: Vec<f64>| {
            volumes
                .into_iter()
                .zip(per_day)
                .map(|(volume, is_rate)| if *is_rate { volume * days } else { volume })
                .collect()
        };
        let (price, range, volumes) = (row.price.clone(), row.range.clone(), row.volumes.clone().map(traded));
        bars.push(Bar { time: end, line: row.line, price, range, volumes });
    }
    bars
}
