//! The ways in which a price can move, each as a multiple of its opening price.

use gauntlet_model::{Percent, Price, Problem, Span, Stream, from_value};
use rand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use super::spec::Between;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Path {
    Constant,
    /// Geometric Brownian motion. Both are yearly, and the drift is that of the price's mean.
    Random {
        volatility: f64,
        drift: f64,
    },
    /// Times in order, the first at zero.
    Fixed {
        levels: Vec<(Span, f64)>,
        between: Between,
    },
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

    /// The change in the log of the price over `length`, given a standard normal draw.
    pub fn log_return(&self, length: Span, normal: f64) -> f64 {
        let Self::Random { volatility, drift } = self else { return 0.0 };
        let years = length.years();
        (drift - volatility * volatility / 2.0) * years + volatility * years.sqrt() * normal
    }
}

/// By Box and Muller, through `libm`. `rand_distr` takes the platform's maths, whose last digits differ.
pub fn standard_normal(random: &mut Stream) -> f64 {
    let (radius, turn) = (1.0 - random.random::<f64>(), random.random::<f64>());
    (-2.0 * libm::log(radius)).sqrt() * libm::cos(std::f64::consts::TAU * turn)
}

/// A price in dollars, or a change from the opening price.
#[derive(Clone, Copy)]
enum Level {
    Dollars(Price),
    Change(Percent),
}

impl std::str::FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.trim_end().ends_with('%') {
            return text.parse().map(Self::Dollars);
        }
        let change: Percent = text.parse()?;
        if change.fraction() > -1.0 {
            Ok(Self::Change(change))
        } else {
            Err("a price cannot fall by 100% or more".into())
        }
    }
}

gauntlet_model::deserialize_from_text!(Level, "a price, or a change such as \"-30%\"");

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
            Some(Point { at: Span::ZERO, price: Level::Dollars(price) }) => Some(*price),
            _ => None,
        }
    }

    pub fn relative_to(&self, opening: Price) -> Path {
        let base = self.opening().unwrap_or(opening).to_f64();
        let level = |point: &Point| match point.price {
            Level::Dollars(price) => price.to_f64() / base,
            Level::Change(change) => 1.0 + change.fraction(),
        };
        let start = self.points.first().filter(|first| first.at > Span::ZERO).map(|_| (Span::ZERO, 1.0));
        let levels = start.into_iter().chain(self.points.iter().map(|point| (point.at, level(point))));
        Path::Fixed { levels: levels.collect(), between: self.between }
    }
}
