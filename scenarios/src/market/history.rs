//! Real prices, from a file or a chain, in the form in which they are stored with an episode.

use std::fmt::Write;

use gauntlet_model::{Price, Problem, Span};
use serde::{Deserialize, Serialize};

/// What happened up to a time, since the bar before.
#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    /// Seconds from the history's origin.
    pub time: i64,
    /// The price from then on.
    pub price: f64,
    pub low: f64,
    pub high: f64,
    /// One for each of the history's columns, or none if nothing was traded.
    pub volumes: Vec<f64>,
}

impl Bar {
    /// One in which nothing but this price was seen.
    pub fn at(time: i64, price: f64) -> Self {
        Self { time, price, low: price, high: price, volumes: Vec::new() }
    }

    /// The two as one.
    #[must_use]
    pub fn followed_by(mut self, next: Self) -> Self {
        self.volumes.resize(self.volumes.len().max(next.volumes.len()), 0.0);
        self.volumes.iter_mut().zip(&next.volumes).for_each(|(sum, more)| *sum += more);
        Self { low: self.low.min(next.low), high: self.high.max(next.high), volumes: self.volumes, ..next }
    }
}

/// The `recorded` table of a market. Gauntlet writes it, so that the settings stand without the file or the provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recorded {
    /// The settings that it was made under. Under others it is made again.
    pub of: String,
    /// Unix seconds.
    pub origin: u64,
    /// The seconds after the origin that it covers.
    pub length: u64,
    /// It has the right price at each multiple of so many seconds.
    pub grain: u64,
    /// A window or a block may start at each multiple of `stride` seconds, up to `reach`. Zero for one fixed path.
    pub reach: u64,
    pub stride: u64,
    /// The seconds between most of the rows of its file.
    pub gap: u64,
    /// The pool whose swaps gave its prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// The token that it was quoted in, and so follows, unless that is a dollar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The base fee at each step, in wei.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub base_fees: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// A line for each bar: its time and price and, where they add anything, its low, high and volumes.
    pub rows: String,
}

impl Recorded {
    pub fn write(bars: &[Bar]) -> String {
        let mut rows = String::new();
        for Bar { time, price, low, high, volumes } in bars {
            let more = if low == high && volumes.is_empty() { &[][..] } else { &[*low, *high] };
            // Writing to a string cannot fail.
            let _ = write!(rows, "{time} {price}");
            more.iter().chain(volumes).for_each(|number| _ = write!(rows, " {number}"));
            rows.push('\n');
        }
        rows
    }

    /// Whether it was made under these settings, and has all that a scenario needs.
    pub fn serves(&self, settings: &str, length: Span, grain: Span) -> bool {
        self.of == settings && length.0 <= self.length && grain.0.is_multiple_of(self.grain.max(1))
    }

    /// Whether another, made under the same settings, has other prices where both have any.
    pub(super) fn is_contradicted_by(&self, other: &Self, Span(grain): Span) -> bool {
        let is_comparable = self.of == other.of && grain.is_multiple_of(self.grain.max(1));
        let (true, Ok(own), Ok(others)) = (is_comparable, self.read(), other.read()) else { return false };
        let mut times = (0..=self.length.min(other.length) as i64).step_by(grain as usize);
        self.origin != other.origin || times.any(|time| own.price(time) != others.price(time))
    }

    pub(super) fn read(&self) -> Result<History, Problem> {
        let bar = |line: &str| {
            let mut cells = line.split_whitespace();
            let time = cells.next()?.parse().ok()?;
            let number =
                |cell: &str| cell.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number));
            let numbers: Vec<f64> = cells.map(number).collect::<Option<_>>()?;
            let (prices, volumes) = numbers.split_at(numbers.len().min(3));
            let [price, low, high] = <[f64; 3]>::try_from(prices).unwrap_or([*prices.first()?; 3]);
            let [price, low, high] = [price, low, high].map(|price| Price::from_f64(price).to_f64());
            Some(Bar { time, price, low, high, volumes: volumes.to_vec() })
        };
        let bars: Option<Vec<Bar>> =
            self.rows.lines().filter(|line| !line.trim().is_empty()).map(bar).collect();
        let is_sound = |bars: &Vec<Bar>| {
            bars.first().is_some_and(|first| first.time <= 0)
                && bars.is_sorted_by(|one, next| one.time < next.time)
                && (self.reach == 0 || (1..=self.reach).contains(&self.stride))
                && self.length.max(self.reach).max(self.origin) < 1 << 40
        };
        let damaged =
            || Problem::new("these recorded prices are damaged").help("delete them, to have them read again");
        Ok(History {
            bars: bars.filter(is_sound).ok_or_else(|| damaged().at("recorded"))?,
            origin: self.origin,
            columns: self.columns.clone(),
        })
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct History {
    /// In order, and the first is at or before the origin.
    pub bars: Vec<Bar>,
    pub origin: u64,
    pub columns: Vec<String>,
}

impl History {
    /// The first bar that ends after a time.
    pub fn after(&self, time: i64) -> usize {
        self.bars.partition_point(|bar| bar.time <= time)
    }

    /// `None` before its first bar.
    pub fn known_price(&self, time: i64) -> Option<f64> {
        Some(self.bars[self.after(time).checked_sub(1)?].price)
    }

    pub fn price(&self, time: i64) -> f64 {
        self.known_price(time).unwrap_or(self.bars[0].price)
    }
}
