//! From bytes to rows: the delimiter, the header, and where the data starts and ends.

use csv::StringRecord;
use gauntlet_model::Problem;
use gauntlet_model::limits::MAX_PRICE_ROWS;
use gauntlet_model::text::{count, decode};

use super::{Fault, columns, json, parquet, time_column, times};
use crate::files;

/// How far into a file its shape is looked for.
const SAMPLE_ROWS: usize = 200;

pub(super) struct Line {
    pub line: u64,
    cells: StringRecord,
}

pub(super) struct Sheet {
    /// `None` where the format has types, and so no doubt about numbers.
    pub delimiter: Option<u8>,
    pub header: Option<Line>,
    /// The data. There is at least one row.
    pub rows: Vec<Line>,
    pub time_column: usize,
    unended_line: Option<u64>,
}

pub(super) fn too_many_rows() -> Problem {
    Problem::new(format!("the file is over the limit of {}", count(MAX_PRICE_ROWS, "row")))
        .help("cut it to the span that the scenario uses")
}

impl Line {
    pub fn new(line: u64, cells: Vec<String>) -> Self {
        Self { line, cells: cells.into() }
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells
            .get(column)
            .unwrap_or_default()
            .trim_matches(|c: char| c.is_whitespace() || "\"'\u{feff}".contains(c))
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.cells.len()).map(|column| self.cell(column))
    }

    fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// The first column with a time, if the row has something else too.
    fn time_column(&self) -> Option<usize> {
        let has_digits = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
        self.cells()
            .position(times::is_time)
            .filter(|_| self.cells().filter(|cell| has_digits(cell)).count() > 1)
    }
}

fn lines(text: &str, delimiter: u8) -> impl Iterator<Item = Line> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let numbered = |cells: StringRecord| {
        // A record's position is before any blank lines that lead up to it.
        let (line, byte) =
            cells.position().map_or((0, 0), |position| (position.line(), position.byte() as usize));
        Line { line: line + text.bytes().skip(byte).take_while(|byte| *byte == b'\n').count() as u64, cells }
    };
    reader.into_records().flatten().map(numbered).filter(|line| line.filled() > 0)
}

/// A spreadsheet's date that has lost its format is a count of days. Only a header tells one from a price.
fn spell_out_day_numbers(rows: &mut [Line]) {
    const EPOCH_DAY: f64 = 25_569.0;
    let mut column = None;
    for row in rows {
        let Some(index) = column else {
            column = row.cells().position(columns::is_time_name).filter(|_| row.filled() > 1);
            continue;
        };
        if let Ok(days @ 36_900.0..70_000.0) = row.cell(index).replace(',', ".").parse::<f64>() {
            let time = ((days - EPOCH_DAY) * 86_400.0).round().to_string();
            let cells = row.cells.iter().enumerate();
            row.cells = cells.map(|(other, cell)| if other == index { &time } else { cell }).collect();
        }
    }
}

/// The rows of a text, and the delimiter that gives them times.
fn delimited(text: &str) -> (Vec<Line>, u8) {
    // A quote after a space would not open a cell.
    let text = files::plain_lines(text).replace(", \"", ",\"").replace("; \"", ";\"");
    let with_times = |delimiter: &u8| {
        lines(&text, *delimiter).take(SAMPLE_ROWS).filter(|line| line.time_column().is_some()).count()
    };
    // Of equals the last wins, and commas also stand inside numbers.
    let best = [b',', b'|', b';', b'\t']
        .into_iter()
        .max_by_key(with_times)
        .filter(|delimiter| with_times(delimiter) > 0);
    let by_spaces = (with_times(&b' ') > 0).then_some(b' ');
    let in_use = [b'\t', b';'].into_iter().find(|delimiter| text.contains(char::from(*delimiter)));
    let delimiter = best.or(by_spaces).or(in_use).unwrap_or(b',');
    let mut rows: Vec<_> = lines(&text, delimiter).take(MAX_PRICE_ROWS + 1).collect();
    if best.or(by_spaces).is_none() {
        spell_out_day_numbers(&mut rows);
    }
    (rows, delimiter)
}

/// A file's rows, before their shape is known.
pub(super) struct Rows {
    rows: Vec<Line>,
    /// `None` for JSON and Parquet, whose rows are counted and have no lines.
    pub delimiter: Option<u8>,
    /// The last line, if no line end follows it.
    unended_line: Option<u64>,
}

impl Rows {
    pub fn read(bytes: Vec<u8>) -> Result<Self, Problem> {
        let mut unended_line = None;
        let (mut rows, delimiter) = if parquet::is_parquet(&bytes) {
            (parquet::lines(bytes)?, None)
        } else {
            let text = decode(&bytes);
            let text = text.trim_start_matches('\u{feff}');
            if json::is_json(text) {
                (json::lines(text)?, None)
            } else {
                let (rows, delimiter) = delimited(text);
                unended_line = rows.last().map(|row| row.line).filter(|_| !text.ends_with(['\n', '\r']));
                (rows, Some(delimiter))
            }
        };
        rows.retain(|row| row.filled() > 0);
        if rows.len() > MAX_PRICE_ROWS {
            Err(too_many_rows())
        } else {
            Ok(Self { rows, delimiter, unended_line })
        }
    }
}

impl Sheet {
    pub fn of(
        Rows { mut rows, delimiter, unended_line }: Rows,
        chosen_times: Option<&str>,
    ) -> Result<Self, Fault> {
        let mut votes = std::collections::BTreeMap::<usize, usize>::new();
        rows.iter()
            .take(SAMPLE_ROWS)
            .filter_map(Line::time_column)
            .for_each(|column| *votes.entry(column).or_default() += 1);
        let second_line = rows.get(1).map_or(1, |row| row.line);
        let no_data = || Fault::new(second_line, "no row has a time and a price", times::HOW_TO_WRITE);
        let (time_column, _) = votes.into_iter().max_by_key(|(_, votes)| *votes).ok_or_else(no_data)?;
        let is_data = |row: &Line, column| row.filled() > 1 && times::is_time(row.cell(column));

        let first = rows.iter().position(|row| is_data(row, time_column)).unwrap_or_default();
        // A title may hold a date too, so a header is looked for a little past it.
        let named = |row: &Line| row.cells().filter(|cell| columns::is_known(cell)).count();
        let near_top = rows.iter().enumerate().take(first + 8);
        let candidates = near_top.filter(|(_, row)| row.filled() > 1 && row.time_column().is_none());
        let header = candidates
            .filter(|(index, row)| *index < first || named(row) > 1)
            .max_by_key(|(index, row)| (named(row), row.filled(), usize::MAX - index));
        let header = header.map(|(index, _)| index).and_then(|index| rows.drain(..=index).next_back());
        let time_column = time_column::choose(header.as_ref(), &rows, time_column, chosen_times)?;

        // More header rows, a header again where files were joined, comments and a footer. A row with figures is none of those.
        let is_figure =
            |cell: &str| !cell.contains(char::is_alphabetic) && cell.contains(|c: char| c.is_ascii_digit());
        let is_comment = |row: &Line| row.cell(0).starts_with('#');
        let last = rows.iter().rposition(|row| is_data(row, time_column)).map_or(0, |index| rows[index].line);
        let is_footer =
            |row: &Line| row.line > last && !row.cell(time_column).starts_with(|c: char| c.is_ascii_digit());
        rows.retain(|row| {
            !is_comment(row)
                && (times::is_time(row.cell(time_column)) || (row.cells().any(is_figure) && !is_footer(row)))
        });
        if rows.is_empty() {
            return Err(Fault::new(1, "no row has a time and a price", "check that this is the right file"));
        }
        let header = header.filter(|header| header.filled() * 2 >= rows[0].filled() || named(header) > 0);
        Ok(Self { delimiter, header, rows, time_column, unended_line })
    }

    /// How many cells most rows have.
    pub fn usual_width(&self) -> usize {
        let mut widths: Vec<_> = self.rows.iter().take(SAMPLE_ROWS).map(Line::width).collect();
        widths.sort_unstable();
        widths[widths.len() / 2]
    }

    /// Whether the file ends within this cell: with no line end, and with a small part of the number above it.
    pub fn breaks_off_in(&self, line: &Line, column: usize) -> bool {
        let [.., above, last] = &self.rows[..] else { return false };
        let whole = |cell: &str| cell.split(['.', ',']).next()?.parse::<u64>().ok();
        let is_last_cell =
            self.unended_line == Some(line.line) && last.line == line.line && line.width() == column + 1;
        is_last_cell
            && line
                .cell(column)
                .parse::<u64>()
                .ok()
                .zip(whole(above.cell(column)))
                .is_some_and(|(own, above)| (1..above / 5).contains(&own))
    }

    /// The name of a column, or nothing.
    pub fn name(&self, column: usize) -> &str {
        self.header.as_ref().map_or("", |header| header.cell(column))
    }
}
