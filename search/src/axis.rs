//! A range of values of one key.

use gauntlet_model::{Decimal, Percent, Span};
use serde_json::Value;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
/// Lengths of time that read well, the roundest first.
const ROUND_SECONDS: [f64; 8] =
    [24.0 * HOUR, 6.0 * HOUR, HOUR, 15.0 * MINUTE, 5.0 * MINUTE, MINUTE, 10.0, 1.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Number,
    /// Whole numbers only.
    Count,
    Percent,
    /// In whole seconds.
    Duration,
}

impl Unit {
    /// A percentage is read in percent, and a duration in seconds.
    pub fn read(text: &str) -> Option<(Self, f64)> {
        let text = text.trim();
        let number = |text: &str| {
            let (sign, size) = text.strip_prefix('-').map_or((1.0, text), |size| (-1.0, size));
            // Through text, so that the float is the one that prints as these digits.
            let size = size.trim_start_matches(['$', '~']).parse::<Decimal>().ok()?.to_string();
            Some(sign * size.parse::<f64>().ok()?)
        };
        if text.parse::<Percent>().is_ok() {
            return Some((Self::Percent, number(text.trim_end_matches('%'))?));
        }
        let duration = || Some((Self::Duration, text.parse::<Span>().ok()?.0 as f64));
        number(text).map(|number| (Self::Number, number)).or_else(duration)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Number | Self::Count => "a number",
            Self::Percent => "a percentage",
            Self::Duration => "a duration",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub unit: Unit,
    /// In either order.
    pub ends: [f64; 2],
    /// Whether numbers are written in quotes.
    pub is_text: bool,
}

impl Axis {
    pub fn new(from: &str, to: &str) -> Result<Self, String> {
        let read = |text: &str| {
            Unit::read(text).ok_or_else(|| {
                format!("`{text}` is not a number, a percentage such as -30% or a duration such as 6h")
            })
        };
        let ((from_unit, start), (to_unit, end)) = (read(from)?, read(to)?);
        // A bare zero is one of any unit.
        let unit = if from_unit == Unit::Number && start == 0.0 { to_unit } else { from_unit };
        if to_unit != unit && (to_unit, end) != (Unit::Number, 0.0) {
            let [one, other] = [from_unit, to_unit].map(Unit::name);
            return Err(format!("`{from}` is {one} and `{to}` is {other}; write both ends the same way"));
        }
        if start == end {
            return Err(format!("`{from}` and `{to}` are the same; give a range with two different ends"));
        }
        Ok(Self { unit, ends: [start, end], is_text: false })
    }

    pub fn length(&self) -> f64 {
        (self.ends[1] - self.ends[0]).abs()
    }

    /// How far a value is from the first end to the second.
    pub fn share_of(&self, value: f64) -> f64 {
        (value - self.ends[0]) / (self.ends[1] - self.ends[0])
    }

    /// The roundest value whose share of the way is within `slack` of this one, or else the nearest that the unit has.
    pub fn near(&self, share: f64, slack: f64) -> f64 {
        let [start, end] = self.ends;
        let near_end = [(share, start), (1.0 - share, end)].into_iter().find(|(away, _)| *away <= slack);
        let exact = start + (end - start) * share;
        let reach = self.length() * slack;
        let round = near_end.map(|(_, end)| end).or_else(|| self.roundest(exact, reach));
        round.unwrap_or(if matches!(self.unit, Unit::Count | Unit::Duration) { exact.round() } else { exact })
    }

    /// A round value near the middle of two, unless the unit has none between them.
    pub fn between(&self, one: f64, other: f64) -> Option<f64> {
        self.roundest(one.midpoint(other), (other - one).abs() / 5.0)
            .filter(|value| one.min(other) < *value && *value < one.max(other))
    }

    fn roundest(&self, near: f64, reach: f64) -> Option<f64> {
        let is_near = |value: &f64| (value - near).abs() <= reach;
        if self.unit == Unit::Duration {
            return ROUND_SECONDS.iter().map(|length| (near / length).round() * length).find(is_near);
        }
        let finest = if self.unit == Unit::Count { 0 } else { -16 };
        let rounded = |power: i32| {
            let multiple = (near / libm::exp10(power.into())).round();
            format!("{multiple}e{power}").parse::<f64>().ok()
        };
        (finest..=libm::log10(near.abs() + reach).ceil() as i32).rev().filter_map(rounded).find(is_near)
    }

    /// As it would stand in a scenario.
    pub fn written(&self, value: f64) -> Value {
        // No zero has a sign.
        let value = value + 0.0;
        match self.unit {
            Unit::Percent => format!("{value}%").into(),
            Unit::Duration => Span(value as u64).to_string().into(),
            _ if self.is_text || value.abs() >= 1e15 => value.to_string().into(),
            _ if value.fract() == 0.0 => (value as i64).into(),
            _ => value.into(),
        }
    }
}
