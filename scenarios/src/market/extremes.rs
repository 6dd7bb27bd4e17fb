//! The lows and highs between two steps.
//!
//! Each token that moves by itself has its own, and so has the ratio of each two of them, which is what a loan of one
//! against the other goes by. The others are then where they are expected to be, given that.

use gauntlet_model::{Price, Span, Stream, exponential};

use super::bridge::{Node, Purpose};
use super::plan::Planned;
use super::{Bridge, Market};

/// With more tokens that move, ratios get no extremes of their own.
const MAX_TOKENS_PAIRED: usize = 6;
/// A log that is beyond both ends of a step by less than this is rounding.
const ROUNDING: f64 = 1e-10;

/// The prices at a moment between two steps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Extreme {
    /// The scenario's time.
    pub time: Span,
    /// Chain time since the opening.
    pub clock: Span,
    pub prices: Vec<Option<Price>>,
    /// The factor by which each listing's exchange rate has grown.
    pub exchange_rates: Vec<f64>,
}

/// The log of a listing's level, less that of another if there is one, times a sign. Its least value is looked for.
#[derive(Clone, Copy)]
struct Direction {
    of: usize,
    against: Option<usize>,
    sign: f64,
}

impl Direction {
    fn measure(self, each: impl Fn(usize) -> f64) -> f64 {
        self.sign * (each(self.of) - self.against.map_or(0.0, each))
    }
}

struct Found {
    at: f64,
    logs: Vec<f64>,
}

impl Bridge<'_> {
    /// In order of time. There is none for a price that stays between where it began and ended.
    pub fn extremes(&self) -> Vec<Extreme> {
        let mut streams = self.streams.clone();
        let mut extremes = Vec::new();
        let mut start = 0;
        for (end, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.purpose == Purpose::Break) {
            extremes.extend(self.extremes_of(&self.nodes[start..=end], &mut streams));
            extremes.push(
                self.market.extreme(node.at, &node.logs.iter().copied().map(libm::exp).collect::<Vec<_>>()),
            );
            start = end;
        }
        extremes.extend(self.extremes_of(&self.nodes[start..], &mut streams));
        extremes
    }

    fn extremes_of(&self, nodes: &[Node], streams: &mut [Option<Stream>]) -> Vec<Extreme> {
        let plan = &self.market.plan;
        let movers: Vec<usize> =
            plan.order.iter().copied().filter(|index| plan.moves_by_itself(*index)).collect();
        let mut least = |of, against, sign| self.least(Direction { of, against, sign }, nodes, streams);
        let mut found = Vec::new();
        let mut bounds = vec![None; plan.tokens.len()];
        for mover in movers.iter().copied() {
            let [(low, at_low), (high, at_high)] = [1.0, -1.0].map(|sign| least(mover, None, sign));
            bounds[mover] = Some([low, -high]);
            found.extend(at_low.into_iter().chain(at_high));
        }
        for (place, mover) in movers.iter().enumerate().filter(|_| movers.len() <= MAX_TOKENS_PAIRED) {
            for other in &movers[..place] {
                found.extend([1.0, -1.0].into_iter().filter_map(|sign| least(*mover, Some(*other), sign).1));
            }
        }
        found.sort_by(|one, other| one.at.total_cmp(&other.at));
        found.dedup_by(|one, other| one.logs == other.logs);
        let extreme = |Found { at, logs }: Found| {
            // No token goes past its own extreme at another's, or it would have two chances to go far.
            let mut kept = logs.clone();
            for index in plan.order.iter().copied() {
                let led = plan.tokens[index].follows.map_or(0.0, |leader| kept[leader] - logs[leader]);
                kept[index] =
                    bounds[index].map_or(logs[index] + led, |[low, high]| logs[index].max(low).min(high));
            }
            self.market.extreme(at, &kept.into_iter().map(libm::exp).collect::<Vec<_>>())
        };
        found.into_iter().map(extreme).collect()
    }

    /// The least value in a direction, and the moment of it unless that is the first or last of the `nodes`.
    fn least(
        &self,
        direction: Direction,
        nodes: &[Node],
        streams: &mut [Option<Stream>],
    ) -> (f64, Option<Found>) {
        let tokens = &self.market.plan.tokens;
        let exposure: Vec<f64> =
            (0..tokens.len()).map(|part| direction.measure(|index| tokens[index].exposure[part])).collect();
        let covariance =
            |other: &[f64]| exposure.iter().zip(other).map(|(one, other)| one * other).sum::<f64>();
        let variance = covariance(&exposure);
        let values: Vec<f64> = nodes.iter().map(|node| direction.measure(|index| node.logs[index])).collect();
        let mut random =
            exposure.iter().zip(streams).rev().find_map(|(part, it)| it.as_mut().filter(|_| *part != 0.0));

        let at_ends = values[0].min(values[values.len() - 1]);
        // The value, and the nodes on either side of it, which may be one.
        let mut best = (at_ends, [0, 0]);
        for (place, [from, to]) in values.array_windows().enumerate() {
            let spread = variance * self.market.years() * (nodes[place + 1].at - nodes[place].at);
            let candidate = match random.as_mut().filter(|_| spread > 0.0) {
                // The law of a Brownian bridge's minimum, inverted.
                Some(random) => {
                    let reach = ((to - from) * (to - from) + 2.0 * spread * exponential(random)).sqrt();
                    ((from + to - reach) / 2.0, [place, place + 1])
                }
                None => (*to, [place + 1; 2]),
            };
            if candidate.0 < best.0 {
                best = candidate;
            }
        }
        let (value, [one, other]) = best;
        let beyond = value - (values[one] + values[other]) / 2.0;
        let log = |(index, token): (usize, &Planned)| {
            let pulled = if one == other { 0.0 } else { beyond * covariance(&token.exposure) / variance };
            (nodes[one].logs[index] + nodes[other].logs[index]) / 2.0 + pulled
        };
        let found = || Found {
            at: (nodes[one].at + nodes[other].at) / 2.0,
            logs: tokens.iter().enumerate().map(log).collect(),
        };
        (value, (value < at_ends - ROUNDING).then(found))
    }
}

impl Market {
    /// These levels, so far through the last step.
    pub(super) fn extreme(&self, at: f64, levels: &[f64]) -> Extreme {
        // Where the step has room, it is at neither end.
        let between = |[from, to]: [u64; 2]| {
            Span((from + (at * (to - from) as f64 + 1e-6) as u64).max(from + 1).min(to - 1))
        };
        let rates = self.before.rates.iter().zip(&self.now.rates);
        Extreme {
            time: between(self.last_stretch()),
            clock: between([self.before.clock.0, self.now.clock.0]),
            prices: self.prices(levels),
            exchange_rates: rates.map(|(before, now)| libm::exp(before + at * (now - before))).collect(),
        }
    }
}
