//! When a price feed answers, and with what.

use std::collections::VecDeque;

use gauntlet_model::{Percent, Price, Span};
use serde::Deserialize;

use crate::events::OracleFault;

/// With neither a deviation nor a heartbeat, a feed answers at every step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct OracleRules {
    /// It answers once the price has moved this far from its last answer.
    pub deviation: Option<Percent>,
    /// And once its last answer is this old.
    heartbeat: Option<Span>,
    /// It sees the price of this long ago.
    pub lag: Span,
}

#[derive(Clone, Debug)]
pub(super) struct Feed {
    pub answer: Option<Price>,
    answered_at: Span,
    /// The price that it sees now, and those that are on their way to it.
    coming: VecDeque<(Span, Price)>,
    /// The lows and highs that are on their way to it, each with the step in which it gets there.
    pub extremes_coming: VecDeque<(u64, Price)>,
}

impl Feed {
    pub fn new(opening: Option<Price>) -> Self {
        Self {
            answer: opening,
            answered_at: Span::ZERO,
            coming: opening.map(|price| (Span::ZERO, price)).into_iter().collect(),
            extremes_coming: VecDeque::new(),
        }
    }

    /// Its new answer, if it has one.
    pub fn update(
        &mut self,
        rules: &OracleRules,
        now: Span,
        reference: Price,
        fault: Option<&OracleFault>,
        is_down: bool,
    ) -> Option<Price> {
        self.coming.push_back((now, reference));
        while self.coming.get(1).is_some_and(|(time, _)| time.0 + rules.lag.0 <= now.0) {
            self.coming.pop_front();
        }
        let seen = match fault {
            _ if is_down => return None,
            Some(fault) => Price::from_f64(fault.price?.from(reference.to_f64())),
            None => self.coming.front()?.1,
        };
        let is_due = self.is_due(rules, now, seen);
        (fault.is_some() || is_due == [None, None] || is_due.contains(&Some(true))).then(|| {
            (self.answer, self.answered_at) = (Some(seen), now);
            seen
        })
    }

    /// A price between the last step and the next is on its way to it.
    pub fn expect(&mut self, time: Span, price: Price) {
        self.coming.push_back((time, price));
    }

    /// Its answer, if it has one, when it sees a low or a high between two steps.
    pub fn glimpse(
        &mut self,
        rules: &OracleRules,
        now: Span,
        seen: Price,
        fault: Option<&OracleFault>,
    ) -> Option<Price> {
        let seen =
            fault.map_or(Some(seen), |fault| Some(Price::from_f64(fault.price?.from(seen.to_f64()))))?;
        let is_due = self.is_due(rules, now, seen);
        // A heartbeat stays due, or else the feed would rest on an extreme that it would seldom have caught.
        if is_due[0] == Some(true) {
            self.answered_at = now;
        }
        let answers = fault.is_some() || is_due == [None, None] || is_due.contains(&Some(true));
        (answers && self.answer != Some(seen)).then(|| *self.answer.insert(seen))
    }

    /// By its deviation and by its heartbeat, for those of them that it has.
    fn is_due(&self, rules: &OracleRules, now: Span, seen: Price) -> [Option<bool>; 2] {
        let moved = self.answer.map_or(f64::INFINITY, |answer| (seen.to_f64() / answer.to_f64() - 1.0).abs());
        // The slack lets a move of exactly the deviation count, whichever way its float rounds.
        [
            rules.deviation.map(|deviation| moved + 1e-12 >= deviation.fraction()),
            rules.heartbeat.map(|beat| now.0 - self.answered_at.0 >= beat.0),
        ]
    }
}
