//! The way that prices took from one step to the next.
//!
//! Given its two ends, a random path is a Brownian bridge with its jumps put in at their times. It is drawn at a few
//! moments, on streams of its own, so that the prices at steps are the same whether or not anyone looks between them.

use gauntlet_model::{Price, Span, Stream, standard_normal, stream};
use rand::Rng;

use super::plan::Planned;
use super::{Market, Side};

/// A step is parted into so many equal times, and a random path is drawn at a random moment of each.
pub(super) const SAMPLES: usize = 16;

/// What a market's prices did in its last step.
pub struct Bridge<'a> {
    pub(super) market: &'a Market,
    /// In order of time, from the step before to this one.
    pub(super) nodes: Vec<Node>,
    /// For each listing with a random path, what is left of its stream for this step.
    pub(super) streams: Vec<Option<Stream>>,
}

pub(super) struct Node {
    /// How far through the step it is.
    pub at: f64,
    /// The log of each listing's level.
    pub logs: Vec<f64>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The path bends, leaps or ends there.
    Shape,
    /// It is one of the `SAMPLES`.
    Sample,
    /// Oracles fail or recover there, so the times before and after it have extremes of their own.
    Break,
    /// The feeds of this listing will see it at a step.
    Lag(usize),
}

/// A moment at which there is to be a node.
#[derive(Clone, Copy)]
struct Mark {
    at: f64,
    /// The scenario's time.
    second: u64,
    side: Side,
    /// Whether a jump at this very moment has happened.
    is_after: bool,
    purpose: Purpose,
}

impl Bridge<'_> {
    /// For each listing whose feeds lag, the chain time and the price in this step that they will see at a step.
    pub fn lagging(&self) -> Vec<(usize, Span, Price)> {
        let market = self.market;
        let sighting = |node: &Node| {
            let Purpose::Lag(listing) = node.purpose else { return None };
            let token = &market.plan.tokens[listing];
            let clock = Span(market.now.clock.0 - token.oracle.lag.0 % market.step_length.0);
            Some((listing, clock, token.opening?.scaled(libm::exp(node.logs[listing]))))
        };
        self.nodes.iter().filter_map(sighting).collect()
    }
}

impl Market {
    /// `None` at step 0.
    #[doc(hidden)]
    pub fn bridge(&self) -> Option<Bridge<'_>> {
        (self.step > 0).then(|| {
            let stream = |token: &Planned| {
                token
                    .path
                    .is_random()
                    .then(|| stream(self.seed, &format!("within/{}/{}", token.symbol, self.step)))
            };
            let mut streams: Vec<_> = self.plan.tokens.iter().map(stream).collect();
            Bridge { market: self, nodes: self.nodes(&mut streams), streams }
        })
    }

    /// The years of chain time in the last step.
    pub(super) fn years(&self) -> f64 {
        Span(self.now.clock.0 - self.before.clock.0).years()
    }

    /// For each listing, the moments of this step at which its standard bridge is steered, and where it is then.
    fn steered_bridges(&self) -> Vec<Vec<(f64, f64)>> {
        let Some(steering) = &self.steering else { return Vec::new() };
        self.plan.tokens.iter().map(|token| steering.bridge_of(&token.symbol, self.step)).collect()
    }

    fn marks(&self, steered: &[Vec<(f64, f64)>]) -> Vec<Mark> {
        let [from, to] = self.last_stretch();
        let length = (to - from) as f64;
        let at_second = |second: f64| Mark {
            at: (second - from as f64) / length,
            second: second as u64,
            side: Side::Held,
            is_after: true,
            purpose: Purpose::Shape,
        };
        let at_share =
            |at: f64| Mark { at, second: (from + (at * length) as u64).min(to - 1), ..at_second(0.0) };
        let mut marks = vec![at_second(from as f64)];
        marks.extend(self.turns().into_iter().map(|second| at_second(second as f64)));
        let as_break = |second: u64| Mark { purpose: Purpose::Break, ..at_second(second as f64) };
        marks.extend(self.breaks().into_iter().map(as_break));
        for (listing, second) in self.lagging_seconds() {
            marks.push(Mark {
                purpose: Purpose::Lag(listing),
                side: Side::Closing(Span(to)),
                ..at_second(second as f64)
            });
        }
        if self.plan.tokens.iter().any(|token| token.path.is_random()) {
            let random = &mut stream(self.seed, &format!("within/{}", self.step));
            let sample = |part: usize| (part as f64 + random.random::<f64>()) / SAMPLES as f64;
            marks
                .extend((0..SAMPLES).map(sample).map(|at| Mark { purpose: Purpose::Sample, ..at_share(at) }));
        }
        marks.extend(steered.iter().flatten().map(|(at, _)| at_share(*at)));
        for jump in &self.jumps {
            marks.extend([false, true].map(|is_after| Mark { is_after, ..at_share(jump.at) }));
        }
        let bars = self.courses.iter().flatten().flat_map(|course| course.passed([from, to]));
        for passed in bars.filter(|passed| passed.is_over) {
            let [start, end] = passed.during.map(|second| second as f64);
            // A bar does not tell which came first. The shorter way is the likelier.
            let mut sides = [Side::Low(Span(to)), Side::High(Span(to))];
            if passed.bar.price < passed.from {
                sides.reverse();
            }
            let third = |(side, part)| Mark { side, ..at_second(start + (end - start) * part / 3.0) };
            marks.extend(sides.into_iter().zip([1.0, 2.0]).map(third));
            marks.extend((passed.during[1] < to).then(|| at_second(end)));
        }
        marks.sort_by(|one, other| one.at.total_cmp(&other.at));
        marks.push(at_second(to as f64));
        marks
    }

    fn nodes(&self, streams: &mut [Option<Stream>]) -> Vec<Node> {
        let root_of_years = self.years().sqrt();
        let jumped = |listing: usize, at: f64, is_after: bool| -> f64 {
            let so_far = self.jumps.iter().filter(|jump| jump.at < at || (is_after && jump.at == at));
            so_far.filter(|jump| jump.listing == listing).map(|jump| jump.log).sum()
        };
        let listings = 0..streams.len();
        let smooth_changes: Vec<f64> = listings
            .map(|index| self.now.walks[index] - self.before.walks[index] - jumped(index, 1.0, true))
            .collect();
        // Independent standard bridges, from zero to zero, which the loadings mix.
        let mut bridges = vec![0.0; streams.len()];
        let steered = self.steered_bridges();
        let mut last = 0.0;
        let node = |Mark { at, second, side, is_after, purpose }: Mark| {
            if at > last {
                for (index, (bridge, random)) in bridges.iter_mut().zip(&mut *streams).enumerate() {
                    // It heads for the next place at which it is known.
                    let next = steered.get(index).and_then(|known| known.iter().find(|(at, _)| *at > last));
                    let (until, goal) = next.copied().unwrap_or((1.0, 0.0));
                    let left = (until - at) / (until - last);
                    let normal = random.as_mut().map_or(0.0, standard_normal);
                    *bridge = *bridge * left + ((at - last) * left).sqrt() * normal + goal * (1.0 - left);
                }
                last = at;
            }
            let walk = |(index, token): (usize, &Planned)| {
                let mixed: f64 =
                    token.loadings.iter().zip(&bridges).map(|(loading, bridge)| loading * bridge).sum();
                self.before.walks[index]
                    + at * smooth_changes[index]
                    + jumped(index, at, is_after)
                    + token.path.volatility() * root_of_years * mixed
            };
            let walks: Vec<f64> = self.plan.tokens.iter().enumerate().map(walk).collect();
            let logs = self.levels(Span(second), &walks, side).into_iter().map(libm::log).collect();
            Node { at, logs, purpose }
        };
        self.marks(&steered).into_iter().map(node).collect()
    }
}
