//! The ways in which a price can move, each as a multiple of its opening price.

use gauntlet_model::{Level, Price, Problem, Span, Stream, exponential, from_value, standard_normal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::course::Replay;
use super::spec::Between;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Path {
    #[default]
    Constant,
    /// Geometric Brownian motion. Both are yearly, and the drift is that of the price's mean.
    Random { volatility: f64, drift: f64, jumps: Jumps },
    /// Times in order, the first at zero.
    Fixed { levels: Vec<(Span, f64)>, between: Between },
    /// Its level is that of each seed's course.
    History(Replay),
}

/// Merton's jumps: they come at random, and the log of each is normal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Jumps {
    pub per_year: f64,
    /// The mean change in the price.
    pub size: f64,
    /// The standard deviation of its log.
    pub spread: f64,
}

impl Path {
    /// The part of the level that needs no randomness.
    pub fn fixed_level(&self, time: Span) -> f64 {
        let Self::Fixed { levels, between } = self else { return 1.0 };
        let next = levels.partition_point(|(at, _)| *at <= time);
        let (start, from) = levels[next.saturating_sub(1)];
        match levels.get(next) {
            Some((end, to)) if *between == Between::Line => {
                from + (to - from) * (time.0 - start.0) as f64 / (end.0 - start.0) as f64
            }
            _ => from,
        }
    }

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Random { .. })
    }

    /// The yearly volatility of its diffusion.
    pub fn volatility(&self) -> f64 {
        if let Self::Random { volatility, .. } = self { *volatility } else { 0.0 }
    }

    /// The seconds between two times at which its fixed part turns, or is about to leap.
    pub fn turns(&self, [from, to]: [u64; 2]) -> Vec<u64> {
        let Self::Fixed { levels, between } = self else { return Vec::new() };
        let later = levels[levels.partition_point(|(at, _)| at.0 <= from)..].iter().map(|(at, _)| at.0);
        let lead = u64::from(*between == Between::Hold);
        later.take_while(|at| *at <= to).flat_map(|at| [at - lead, at]).collect()
    }

    pub fn jumps(&self) -> Jumps {
        if let Self::Random { jumps, .. } = self { *jumps } else { Jumps::default() }
    }

    /// The change in the log of the price over `length`, less its jumps, given a standard normal draw.
    pub fn smooth_log_return(&self, length: Span, normal: f64) -> f64 {
        let Self::Random { volatility, drift, jumps } = self else { return 0.0 };
        let years = length.years();
        // The drift makes up for the jumps, so that the mean grows as stated.
        (drift - volatility * volatility / 2.0 - jumps.per_year * jumps.size) * years
            + volatility * years.sqrt() * normal
    }
}

impl Jumps {
    /// Those that come in a time: how far through it each does, and a standard normal draw for its size.
    pub fn draw(&self, length: Span, random: &mut Stream) -> Vec<(f64, f64)> {
        let expected = self.per_year * length.years();
        let mut drawn = Vec::new();
        let mut left = expected;
        while left > 0.0 {
            left -= exponential(random);
            if left > 0.0 {
                drawn.push((1.0 - left / expected, standard_normal(random)));
            }
        }
        drawn
    }

    pub fn log_of(&self, draw: f64) -> f64 {
        libm::log1p(self.size) - self.spread * self.spread / 2.0 + self.spread * draw
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Point {
    at: Span,
    price: Level,
}

pub(super) struct Points {
    points: Vec<Point>,
    between: Between,
}

impl Points {
    /// Takes `[["6h", 2100], ...]`, `[{ at = "6h", price = 2100 }, ...]` or `{ "6h" = 2100, ... }`.
    pub fn read(written: &Value, between: Between) -> Result<Self, Problem> {
        let entries: Vec<(String, Value)> = match written {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| (index.to_string(), item.clone())).collect()
            }
            Value::Object(table) => {
                table.iter().map(|(at, price)| (at.clone(), json!([at, price]))).collect()
            }
            _ => Vec::new(),
        };
        let mut points: Vec<Point> = Vec::new();
        for (key, entry) in entries {
            let point: Point = from_value(&entry).map_err(|problem| problem.at(&key))?;
            if let Some(last) = points.last().filter(|last| last.at >= point.at) {
                return Err(Problem::new(format!(
                    "points go in order of time, but {} follows {}",
                    point.at, last.at
                ))
                .at(key));
            }
            points.push(point);
        }
        if points.is_empty() {
            return Err(Problem::new(
                "expected a list of times and prices, such as [[\"0h\", 3000], [\"6h\", 2100]]",
            ));
        }
        Ok(Self { points, between })
    }

    /// The price at time zero, if it is given in dollars.
    pub fn opening(&self) -> Option<Price> {
        match self.points.first() {
            Some(Point { at: Span::ZERO, price: Level::Price(price) }) => Some(*price),
            _ => None,
        }
    }

    pub fn relative_to(&self, opening: Price) -> Path {
        let base = self.opening().unwrap_or(opening).to_f64();
        let level = |point: &Point| point.price.from(base) / base;
        let start = self.points.first().filter(|first| first.at > Span::ZERO).map(|_| (Span::ZERO, 1.0));
        let levels = start.into_iter().chain(self.points.iter().map(|point| (point.at, level(point))));
        Path::Fixed { levels: levels.collect(), between: self.between }
    }
}
