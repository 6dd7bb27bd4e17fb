//! Price files, as sites export them and spreadsheets save them. What cannot be told is an error, never a guess.

mod columns;
mod numbers;
mod sheet;
mod times;

use gauntlet_model::text::count;
use gauntlet_model::{Date, Price, Problem, Span, format_time};

use self::sheet::Sheet;
pub use self::times::DateOrder;

/// What the user says of a file that leaves it in doubt.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    /// The price column's name, or its number counted from 1.
    pub column: Option<String>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<char>,
}

/// A file's prices, in order of time.
#[derive(Debug)]
pub struct Series {
    name: String,
    /// Which columns they came from.
    columns: String,
    rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Unix nanoseconds.
    pub time: i128,
    pub price: f64,
    pub line: u64,
}

const SECOND: i128 = 1_000_000_000;

fn show(time: i128) -> String {
    format_time((time / SECOND) as u64)
}

/// Something wrong at a line of the file.
struct Fault(u64, Problem);

impl Fault {
    fn new(line: u64, message: impl Into<String>, help: &str) -> Self {
        Self(line, Problem::new(message).help(help))
    }
}

impl Series {
    pub fn parse(name: &str, bytes: Vec<u8>, layout: &Layout) -> Result<Self, Problem> {
        let (columns, rows) = Self::read(bytes, layout).map_err(|Fault(line, problem)| Problem {
            message: format!("{name}:{line}: {}", problem.message),
            ..problem
        })?;
        Ok(Self { name: name.to_owned(), columns, rows })
    }

    fn read(bytes: Vec<u8>, layout: &Layout) -> Result<(String, Vec<Row>), Fault> {
        let sheet = Sheet::read(bytes)?;
        let mark = |column| layout.decimal.map_or_else(|| numbers::decimal_mark(&sheet, column), Ok);
        let (column, described) = columns::of_price(&sheet, layout.column.as_deref(), &mark)?;
        let times = times::of(&sheet, layout.dates)?;
        let mark = mark(column)?;
        let mut rows = Vec::with_capacity(times.len());
        for (row, time) in sheet.rows.iter().zip(times) {
            let cell = row.cell(column);
            let price = match numbers::parse(cell, mark) {
                Some(price) if price > 0.0 && price < 1e15 => price,
                Some(..=0.0) => {
                    return Err(Fault::new(
                        row.line,
                        format!("the price `{cell}` is not positive"),
                        "mend or delete the row",
                    ));
                }
                _ if cell.is_empty() => {
                    return Err(Fault::new(row.line, "the price is missing", "mend or delete the row"));
                }
                _ => {
                    return Err(Fault::new(
                        row.line,
                        format!("the price is missing: `{cell}` is not one"),
                        "mend or delete the row",
                    ));
                }
            };
            rows.push(Row { time, price, line: row.line });
        }
        rows.sort_by_key(|row| row.time);
        if let Some([one, other]) =
            rows.array_windows().find(|[one, other]| one.time == other.time && one.price != other.price)
        {
            let time = show(one.time);
            let message =
                format!("{time} has the price {} here, but {} on line {}", other.price, one.price, one.line);
            return Err(Fault::new(
                other.line,
                message,
                "keep one row for each time, and one token in a file",
            ));
        }
        rows.dedup_by_key(|row| row.time);
        Ok((
            format!("times from {}, prices from {described}", columns::describe(&sheet, sheet.time_column)),
            rows,
        ))
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The last row at or before each time, counted from `from`, where it differs from the one before. The text says what was read.
    pub(crate) fn sample(
        &self,
        from: Option<Date>,
        times: &[Span],
    ) -> Result<(Vec<(Span, Price)>, String), Problem> {
        let name = &self.name;
        let first = self.rows[0];
        let last = self.rows[self.rows.len() - 1];
        let start = from.map_or(first.time, |date| i128::from(date.0) * SECOND);
        let at = |time: &Span| start + i128::from(time.0) * SECOND;
        let end = times.last().map_or(start, at);
        let mut gaps: Vec<_> = self.rows.array_windows().map(|[one, next]| next.time - one.time).collect();
        gaps.sort_unstable();
        let usual_gap = gaps.get(gaps.len().saturating_sub(1) / 2).copied().unwrap_or_default();
        if start < first.time {
            return Err(Problem::new(format!(
                "{name}:{}: the file starts at {}, after {}",
                first.line,
                show(first.time),
                show(start)
            )));
        }
        // The last row holds for as long as the others do.
        if end > last.time + usual_gap {
            let message = format!(
                "{name}:{}: the file is too short: it ends at {}, and the scenario at {}",
                last.line,
                show(last.time),
                show(end)
            );
            return Err(Problem::new(message).help("shorten `duration`, or start earlier with `from`"));
        }
        let index = |time: i128| self.rows.partition_point(|row| row.time <= time) - 1;
        let mut points: Vec<_> =
            times.iter().map(|time| (*time, Price::from_f64(self.rows[index(at(time))].price))).collect();
        points.dedup_by_key(|(_, price)| *price);

        let range = |rows: &[Row]| {
            let (low, high) = rows
                .iter()
                .fold((f64::MAX, 0.0f64), |(low, high), row| (low.min(row.price), high.max(row.price)));
            format!("prices from {low} to {high}")
        };
        let used = &self.rows[index(start)..=index(end)];
        let mut note = format!(
            "{name}: {}\n  the file has {}, {} to {} UTC, with {}",
            self.columns,
            count(self.rows.len(), "row"),
            show(first.time),
            show(last.time),
            range(&self.rows)
        );
        note += &format!(
            "\n  the scenario uses {} to {}, with {}, starting at {}",
            show(start),
            show(end),
            range(used),
            used[0].price
        );
        let around = &self.rows[index(start)..self.rows.len().min(index(end) + 2)];
        if let Some([before, after]) = around
            .array_windows()
            .max_by_key(|[one, next]| next.time - one.time)
            .filter(|[one, next]| next.time - one.time > 5 * usual_gap)
        {
            note += &format!(
                "\n  it has no rows from {} to {}, so the price stands still there",
                show(before.time),
                show(after.time)
            );
        }
        Ok((points, note))
    }
}
