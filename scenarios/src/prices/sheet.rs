//! From bytes to rows: the delimiter, the header, and where the data starts and ends.

use csv::StringRecord;
use gauntlet_model::limits::MAX_PRICE_ROWS;
use gauntlet_model::text::{count, decode};

use super::{Fault, columns, times};
use crate::files;

/// How far into a file its shape is looked for.
const SAMPLE_ROWS: usize = 200;

pub(super) struct Line {
    pub line: u64,
    cells: StringRecord,
}

pub(super) struct Sheet {
    pub delimiter: u8,
    pub header: Option<Line>,
    /// The data. There is at least one row.
    pub rows: Vec<Line>,
    pub time_column: usize,
}

impl Line {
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

impl Sheet {
    pub fn read(bytes: Vec<u8>) -> Result<Self, Fault> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PAR1") || bytes.starts_with(&[0x1f, 0x8b])
        {
            return Err(Fault::new(
                1,
                "this is a spreadsheet, an archive or a Parquet file",
                "save or unpack it as CSV",
            ));
        }
        let text = decode(&bytes);
        // A quote after a space would not open a cell.
        let text = files::plain_lines(&text).replace(", \"", ",\"").replace("; \"", ";\"");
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
        if let Some(row) = rows.get(MAX_PRICE_ROWS) {
            let message = format!("the file is over the limit of {}", count(MAX_PRICE_ROWS, "row"));
            return Err(Fault::new(row.line, message, "cut it to the span that the scenario uses"));
        }
        if best.or(by_spaces).is_none() {
            spell_out_day_numbers(&mut rows);
        }

        let mut votes = std::collections::BTreeMap::<usize, usize>::new();
        rows.iter()
            .take(SAMPLE_ROWS)
            .filter_map(Line::time_column)
            .for_each(|column| *votes.entry(column).or_default() += 1);
        let second_line = rows.get(1).map_or(1, |row| row.line);
        let help = "write times like 2024-08-05 13:00, or as Unix times";
        let no_data = || Fault::new(second_line, "no row has a time and a price", help);
        let (mut time_column, _) = votes.into_iter().max_by_key(|(_, votes)| *votes).ok_or_else(no_data)?;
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
        if let Some(named) = header
            .as_ref()
            .and_then(columns::of_time)
            .filter(|column| rows.iter().any(|row| is_data(row, *column)))
        {
            time_column = named;
        }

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
        let width = header.as_ref().map_or(usize::MAX, |header| header.cells.len());
        // Were the extra cells ignored, `1,845.00` without its quotes would be read as 1.
        if let Some(row) = rows.iter().find(|row| row.cells().skip(width).any(|cell| !cell.is_empty())) {
            return Err(Fault::new(
                row.line,
                format!("this row has {} cells, and the header {width}", row.cells.len()),
                "put quotes round numbers that hold the delimiter",
            ));
        }
        Ok(Self { delimiter, header, rows, time_column })
    }
}
