//! Lengths of simulated time.

use std::fmt;
use std::str::FromStr;

use crate::Decimal;
use crate::limits::MAX_YEARS;

const YEAR: u64 = 365 * 86_400;
const UNITS: [(u64, &[&str]); 6] = [
    (YEAR, &["y", "year", "years"]),
    (7 * 86_400, &["w", "week", "weeks"]),
    (86_400, &["d", "day", "days"]),
    (3_600, &["h", "hr", "hour", "hours"]),
    (60, &["m", "min", "minute", "minutes"]),
    (1, &["s", "sec", "second", "seconds"]),
];

/// A whole number of seconds, written as `"90s"`, `"1.5h"` or `"1d12h"`. A year is 365 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub u64);

impl Span {
    pub const ZERO: Self = Self(0);

    pub fn years(self) -> f64 {
        self.0 as f64 / YEAR as f64
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = text.trim();
        if typed == "0" {
            return Ok(Self::ZERO);
        }
        let malformed = || format!("`{typed}` is not a duration such as \"90s\", \"15m\", \"6h\" or \"7d\"");
        let too_long = || format!("`{typed}` is over the limit of {MAX_YEARS} years");
        let mut rest = typed;
        let mut nanos = 0u128;
        loop {
            let (number, tail) = rest.split_at(rest.find(char::is_alphabetic).ok_or_else(malformed)?);
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            // `1M` could be a minute or a month.
            let known = |names: &[&str]| unit != "M" && names.contains(&unit.to_lowercase().as_str());
            let (seconds, _) = UNITS.iter().find(|(_, names)| known(names)).ok_or_else(malformed)?;
            let number =
                number.parse::<Decimal>().and_then(|number| number.to_raw(9)).map_err(|_| malformed())?;
            nanos = u128::try_from(number)
                .ok()
                .and_then(|number| number.checked_mul(u128::from(*seconds))?.checked_add(nanos))
                .ok_or_else(too_long)?;
            rest = tail.trim_start();
            if rest.is_empty() {
                break;
            }
        }
        if !nanos.is_multiple_of(1_000_000_000) {
            return Err(format!("`{typed}` is not a whole number of seconds"));
        }
        let seconds =
            u64::try_from(nanos / 1_000_000_000).ok().filter(|seconds| *seconds <= MAX_YEARS * YEAR);
        seconds.map(Self).ok_or_else(too_long)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut left = self.0;
        for (seconds, names) in &UNITS[2..] {
            if left >= *seconds {
                write!(f, "{}{}", left / seconds, names[0])?;
                left %= seconds;
            }
        }
        Ok(())
    }
}

crate::deserialize_from_text!(Span, "a duration such as \"15m\"");
crate::text::text_schema!(Span, "duration");

/// Unix seconds as `2026-01-01 06:15:00`, in UTC.
pub fn format_time(unix: u64) -> String {
    match i64::try_from(unix).ok().and_then(|unix| jiff::Timestamp::from_second(unix).ok()) {
        Some(time) => time.strftime("%Y-%m-%d %H:%M:%S").to_string(),
        None => format!("{unix} seconds after 1970"),
    }
}

/// A moment in UTC, as Unix seconds. It is written `2025-10-10`, `2025-10-10 21:15`, or with an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub u64);

impl FromStr for Date {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let in_utc = || {
            text.parse::<jiff::civil::DateTime>().and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time))
        };
        let time = text.parse::<jiff::Timestamp>().or_else(|_| in_utc()).ok();
        let seconds = time.and_then(|time| u64::try_from(time.as_second()).ok());
        seconds
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a date such as \"2025-10-10\" or \"2025-10-10 21:15\""))
    }
}

crate::deserialize_from_text!(Date, "a date such as \"2025-10-10\"");
crate::text::text_schema!(Date, "date");

/// A length of real time: a duration, milliseconds such as `500ms`, or a bare number of seconds.
pub fn real_time(text: &str) -> Result<std::time::Duration, String> {
    let duration = match (text.trim().strip_suffix("ms").map(str::parse), text.parse()) {
        (Some(Ok(millis)), _) => std::time::Duration::from_millis(millis),
        (_, Ok(seconds)) => std::time::Duration::from_secs(seconds),
        _ => std::time::Duration::from_secs(text.parse::<Span>()?.0),
    };
    if duration.is_zero() { Err("it must be above zero".to_owned()) } else { Ok(duration) }
}
