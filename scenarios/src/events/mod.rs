//! Things that happen at a time.

mod effects;
mod timeline;

use std::ops::Range;
use std::str::FromStr;

use gauntlet_model::{Problem, Span, from_value, stream};
use rand::Rng;
use serde_json::Value;

pub use self::effects::*;
pub use self::timeline::Timeline;
use crate::Scenario;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub at: At,
    pub effect: Effect,
    /// The effect's key and settings, as they were written.
    pub written: (String, Value),
}

/// A time, or a range that the seed draws a step from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum At {
    Time(Span),
    Between(Span, Span),
}

impl FromStr for At {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("..") {
            Some((start, end)) => Ok(Self::Between(start.parse()?, end.parse()?)),
            None => text.parse().map(Self::Time),
        }
    }
}

gauntlet_model::deserialize_from_text!(At, "a time such as \"6h\", or a range such as \"4h..8h\"");

impl Event {
    /// Its effect's key, such as `shock`.
    pub fn key(&self) -> &str {
        &self.written.0
    }

    pub(crate) fn read(mut written: Value, scenario: &Scenario) -> Result<Self, Problem> {
        let table = written.as_object_mut().ok_or_else(|| Problem::new("an event is a table"))?;
        let at = table.shift_remove("at");
        let is_alone = at.is_some() && table.len() == 1;
        let mut effects = Vec::new();
        for (key, value) in std::mem::take(table) {
            let effect = if is_alone && value.is_object() && !Effect::KEYS.contains(&key.as_str()) {
                from_value(&value).map(Effect::OfProtocol).map_err(|problem| problem.at(&key))
            } else {
                from_value(&serde_json::json!({ &key: value }))
                    .map_err(|problem| unknown_as_key(problem, &key))
            };
            effects.push(((key, value), effect?));
        }
        let Ok([(written, effect)]) = <[_; 1]>::try_from(effects) else {
            return Err(Problem::new("an event has `at` and exactly one effect, such as `shock`"));
        };
        effect.check().map_err(|problem| problem.at(&written.0))?;

        let at: At = from_value(&at.ok_or_else(|| Problem::new("missing key `at`"))?)
            .map_err(|problem| problem.at("at"))?;
        let latest = match at {
            At::Time(time) => Ok(time),
            At::Between(start, end) => match steps_between(start, end, scenario.step).last() {
                Some(last) => Ok(Span(last * scenario.step.0)),
                None => Err(Problem::new(format!("no step falls from {start} to before {end}"))),
            },
        };
        latest.and_then(|latest| scenario.check_reached(latest)).map_err(|problem| problem.at("at"))?;
        Ok(Self { at, effect, written })
    }

    /// The steps that its time is drawn from. None for a time that is fixed.
    pub(crate) fn steps(&self, step: Span) -> Range<u64> {
        if let At::Between(start, end) = self.at { steps_between(start, end, step) } else { 0..0 }
    }

    /// When the event with this index happens under a seed. A range is drawn from its steps from `first_step` on.
    fn time(&self, index: usize, seed: u64, step: Span, first_step: u64) -> Span {
        let (start, end) = match self.at {
            At::Time(time) => return time,
            At::Between(start, end) => (start, end),
        };
        let steps = steps_between(start, end, step);
        Span(
            stream(seed, &format!("event/{index}"))
                .random_range(first_step.clamp(steps.start, steps.end - 1)..steps.end)
                * step.0,
        )
    }
}

fn steps_between(start: Span, end: Span, step: Span) -> Range<u64> {
    start.0.div_ceil(step.0)..end.0.div_ceil(step.0)
}

/// serde takes an effect's key for the name of a choice, and gives it no path.
fn unknown_as_key(problem: Problem, key: &str) -> Problem {
    if !problem.path.0.is_empty() {
        return problem;
    }
    let help =
        gauntlet_model::nearest(key, ["at"]).map(|near| format!("did you mean `{near}`?")).or(problem.help);
    Problem { help, ..Problem::new(format!("unknown key `{key}`")).at(key) }
}
