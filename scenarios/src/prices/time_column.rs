//! Which column has the times, where several might.

use gauntlet_model::Problem;

use super::columns::{has_word, is_time_name};
use super::sheet::Line;
use super::{Fault, SECOND, times};

const SAMPLE_ROWS: usize = 50;
/// Two times of one row are closer than this.
const ONE_CANDLE: i128 = 32 * 86_400 * SECOND;

/// `evident` is the first that looks like times in most rows, and `chosen` the user's name or number for one.
pub(super) fn choose(
    header: Option<&Line>,
    rows: &[Line],
    evident: usize,
    chosen: Option<&str>,
) -> Result<usize, Fault> {
    let sample: Vec<&Line> =
        rows.iter().filter(|row| times::is_time(row.cell(evident))).take(SAMPLE_ROWS).collect();
    let times_in = |column: usize| {
        sample.iter().map(|row| times::any_reading(row.cell(column))).collect::<Option<Vec<_>>>()
    };
    let width = sample.first().map_or(0, |row| row.width());
    let candidates: Vec<(usize, Vec<i128>)> =
        (0..width).filter_map(|column| Some((column, times_in(column)?))).collect();
    let name = |column: usize| header.map_or("", |header| header.cell(column));
    let first_that = |fits: &dyn Fn(usize, &[i128]) -> bool| {
        candidates.iter().find(|(column, times)| fits(*column, times)).map(|(column, _)| *column)
    };
    if let Some(chosen) = chosen.map(str::trim) {
        let known = candidates.iter().map(|(column, _)| match name(*column) {
            "" => (column + 1).to_string(),
            name => name.to_owned(),
        });
        let found = first_that(&|column, _| name(column) == chosen).or_else(|| {
            first_that(&|column, _| {
                name(column).eq_ignore_ascii_case(chosen) || (column + 1).to_string() == chosen
            })
        });
        return found.ok_or_else(|| {
            Fault(header.map_or(1, |header| header.line), Problem::unknown("column of times", chosen, known))
        });
    }
    let own = times_in(evident).unwrap_or_default();
    // An id, or a feed's answer, can look like a Unix time. A trade's own time is then far from it, and runs one way.
    let is_finer = |column: usize, times: &[i128]| {
        let digits = |column: usize| sample[0].cell(column).bytes().take_while(u8::is_ascii_digit).count();
        let runs_one_way = times.is_sorted() || times.iter().rev().is_sorted();
        let counts = own.array_windows().all(|[one, next]| (next - one).abs() < 60 * SECOND);
        digits(evident) == 10
            && digits(column) >= 13
            && counts
            && runs_one_way
            && (times[0] - own[0]).abs() > ONE_CANDLE
    };
    let better =
        first_that(&|column, _| is_time_name(name(column)) && has_word(name(column), &["open", "start"]))
            .or_else(|| is_time_name(name(evident)).then_some(evident))
            .or_else(|| first_that(&|column, _| is_time_name(name(column))))
            // Beside `T`, which is a candle's end, `t` is its start.
            .or_else(|| first_that(&|column, _| name(column) == "t" && name(evident) == "T"))
            .or_else(|| first_that(&is_finer));
    Ok(better.unwrap_or(evident))
}
