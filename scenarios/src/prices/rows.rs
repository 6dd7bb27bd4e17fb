//! A sheet's rows as numbers, in order of time. What is wrong with a row stays with it, and matters only if it is used.

use std::sync::Arc;

use super::columns::{Column, Roles};
use super::sheet::{Line, Sheet};
use super::{Fault, Read, SECOND, numbers, show};

const MEND: &str = "mend or delete the row";
/// Trades of one second are closer than this. Two tokens' prices seldom are.
const MAX_SPREAD_OF_FILLS: f64 = 1.05;

pub(super) struct Row<'a> {
    /// Unix nanoseconds.
    pub time: i128,
    pub line: u64,
    pub price: Read<f64>,
    pub open: Option<f64>,
    /// The lowest and highest of its candle's prices.
    pub range: Read<Option<[f64; 2]>>,
    pub volumes: Read<Vec<f64>>,
    symbol: &'a str,
}

/// A row whose time cannot be read. It lies between the times of its neighbours.
#[derive(Debug)]
pub(super) struct Stray {
    pub between: [i128; 2],
    pub fault: Fault,
}

pub(super) fn read<'a>(
    sheet: &'a Sheet,
    roles: &Roles,
    mut times: Vec<Result<i128, Fault>>,
) -> (Vec<Row<'a>>, Vec<Stray>) {
    let mut lines: Vec<_> = sheet.rows.iter().collect();
    let known = || times.iter().flatten();
    if known().next() > known().next_back() {
        times.reverse();
        lines.reverse();
    }
    let reader = Reader { sheet, roles, usual_width: sheet.usual_width() };
    let (mut rows, mut strays) = (Vec::<Row>::new(), Vec::<Stray>::new());
    let mut placed = 0;
    for (line, time) in lines.into_iter().zip(times) {
        match time {
            Ok(time) => {
                for Stray { between, .. } in &mut strays[placed..] {
                    *between = [between[0].min(time), between[0].max(time)];
                }
                placed = strays.len();
                rows.push(reader.row(line, time));
            }
            Err(fault) => {
                strays.push(Stray {
                    between: [rows.last().map_or(i128::MIN, |row| row.time), i128::MAX],
                    fault,
                });
            }
        }
    }
    rows.sort_by_key(|row| row.time);
    (one_for_each_time(rows, roles), strays)
}

/// Repeats go, and trades of the same moment become the last of them.
fn one_for_each_time<'a>(mut rows: Vec<Row<'a>>, roles: &Roles) -> Vec<Row<'a>> {
    let may_be_trades = roles.candle.is_none() && rows.iter().any(|row| row.time % (86_400 * SECOND) != 0);
    rows.dedup_by(|later, kept| {
        if later.time != kept.time {
            return false;
        }
        let (Ok(price), Ok(earlier)) = (later.price.clone(), kept.price.clone()) else {
            kept.price = kept.price.clone().and(later.price.clone());
            return true;
        };
        let are_fills = may_be_trades
            && later.symbol == kept.symbol
            && price.max(earlier) / price.min(earlier) < MAX_SPREAD_OF_FILLS;
        let is_repeat = price == earlier && later.volumes.as_ref().ok() == kept.volumes.as_ref().ok();
        if are_fills && !is_repeat {
            let [low, high] = kept.range.clone().ok().flatten().unwrap_or([earlier; 2]);
            kept.range = Ok(Some([low.min(price), high.max(price)]));
            kept.volumes = super::add_volumes(&kept.volumes, &later.volumes);
            (kept.price, kept.line) = (Ok(price), later.line);
        } else if price != earlier {
            let message = format!(
                "{} has the price {price} here, but {earlier} on line {}",
                show(kept.time),
                kept.line
            );
            kept.price = fault(later.line, message, "keep one row for each time, and one token in a file");
        }
        true
    });
    rows
}

fn fault<T>(line: u64, message: impl Into<String>, help: &str) -> Read<T> {
    Err(Arc::new(Fault::new(line, message, help)))
}

struct Reader<'a, 'b> {
    sheet: &'a Sheet,
    roles: &'b Roles,
    usual_width: usize,
}

impl<'a> Reader<'a, '_> {
    fn row(&self, line: &'a Line, time: i128) -> Row<'a> {
        let candle = self.roles.candle.as_ref();
        let other = |column: Option<Column>| self.price(line, column?, "price").ok();
        let price = self.price(line, self.roles.price, "price");
        let [open, close] = [candle.and_then(|it| it.open), candle.and_then(|it| it.close)].map(other);
        let range = candle.and_then(|candle| candle.range).map(|[low, high]| {
            let [low, high] = [self.price(line, low, "low")?, self.price(line, high, "high")?];
            if low > high {
                return fault(line.line, format!("the low {low} is above the high {high}"), MEND);
            }
            Ok([low, high])
        });
        let widen = |range: Option<[f64; 2]>, price: f64| {
            Some(range.map_or([price; 2], |[low, high]| [low.min(price), high.max(price)]))
        };
        Row {
            time,
            line: line.line,
            price: price
                .map(|price| {
                    self.roles
                        .answer_decimals
                        .map_or(price, |decimals| price / libm::exp10(f64::from(decimals)))
                })
                .and_then(|price| {
                    if price < 1e15 {
                        Ok(price)
                    } else {
                        fault(line.line, format!("{price:e} is too large for a price"), MEND)
                    }
                }),
            open,
            range: range.transpose().map(|range| [open, close].into_iter().flatten().fold(range, widen)),
            volumes: self.roles.volumes.iter().map(|column| self.volume(line, *column)).collect(),
            symbol: self.roles.symbol.map_or("", |column| line.cell(column)),
        }
    }

    /// The cell, if the row's shape lets it be trusted.
    fn cell(&self, line: &'a Line, column: Column) -> Read<&'a str> {
        let named = self.sheet.header.as_ref().map_or(usize::MAX, Line::width);
        let cell = line.cell(column.index);
        // Were the extra cells ignored, `1,845.00` without its quotes would be read as 1.
        if line.cells().skip(named).any(|cell| !cell.is_empty()) {
            let message = format!("this row has {} cells, and the header {named}", line.width());
            return fault(line.line, message, "put quotes round numbers that hold the delimiter");
        }
        if line.width() == column.index + 1 && line.width() < self.usual_width {
            let message =
                format!("this row is cut short at `{cell}`: the others have {} cells", self.usual_width);
            return fault(line.line, message, MEND);
        }
        if self.sheet.breaks_off_in(line, column.index) {
            return fault(
                line.line,
                format!("the file seems cut short at `{cell}`"),
                "mend the row, or end its line if it is whole",
            );
        }
        if column.notation.is_in_doubt(cell) {
            let message =
                format!("`{cell}` has another decimal mark than the rest of its column, or may have");
            return fault(line.line, message, "use one mark throughout");
        }
        Ok(cell)
    }

    fn price(&self, line: &'a Line, column: Column, what: &str) -> Read<f64> {
        let cell = self.cell(line, column)?;
        match numbers::parse(cell, column.notation.mark) {
            Some(price) if price > 0.0 => Ok(price),
            Some(_) => fault(line.line, format!("the {what} `{cell}` is not positive"), MEND),
            None if cell.is_empty() => fault(line.line, format!("the {what} is missing"), MEND),
            None => fault(line.line, format!("the {what} is missing: `{cell}` is not one"), MEND),
        }
    }

    fn volume(&self, line: &'a Line, column: Column) -> Read<f64> {
        let cell = self.cell(line, column)?;
        match numbers::parse_amount(cell, column.notation.mark) {
            Some(volume) if volume >= 0.0 => Ok(volume),
            _ => fault(line.line, format!("`{cell}` is not a volume"), MEND),
        }
    }
}

/// Rows of one symbol may follow those of another, as when a site renames a pair, but they may not be mixed.
pub(super) fn check_one_token(sheet: &Sheet, roles: &Roles) -> Result<(), Fault> {
    let Some(column) = roles.symbol else { return Ok(()) };
    let mut runs: Vec<&Line> = sheet.rows.iter().filter(|row| !row.cell(column).is_empty()).collect();
    runs.dedup_by_key(|row| row.cell(column).to_owned());
    match runs.iter().skip(1).find(|row| row.cell(column) == runs[0].cell(column)) {
        Some(again) => {
            let message =
                format!("the file mixes rows of {} and of {}", again.cell(column), runs[1].cell(column));
            Err(Fault::new(runs[1].line, message, "keep one token in a file"))
        }
        None => Ok(()),
    }
}
