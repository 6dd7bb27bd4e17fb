//! The futures that there could be, as standard normal draws, and the few figures that sum one up.

use std::ops::Range;
use std::sync::Arc;

use gauntlet_model::{Stream, standard_normal};
use rand::{Rng, RngCore};
use statrs::distribution::{ContinuousCDF, Normal};

/// How many figures sum up a series.
const TERMS: usize = 12;
/// A count that is this much rarer than the one before it is a cliff. A descent comes to any other by itself.
const STEEP: f64 = 0.03;
const RAREST: f64 = 1e-12;

/// Draws that are alike, such as one for each step of a price.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    pub length: usize,
    /// Whether many of them add up, so that their trends tell more than the first few do.
    pub adds_up: bool,
}

/// Values of one draw at which a future is of another kind, such as one with a jump. Nothing tells that a future came
/// near to them, so no margin leads there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cliff {
    /// Of the draw.
    pub place: usize,
    /// The chance of a draw's being above its lower end, and above its upper.
    pub above: [f64; 2],
}

impl Cliff {
    pub fn chance(&self) -> f64 {
        self.above[0] - self.above[1]
    }

    pub fn has(&self, future: &Future) -> bool {
        let above = Normal::standard().sf(future.draws[self.place].into());
        self.above[1] <= above && above < self.above[0]
    }

    /// A draw as it comes by itself, given that it is one of these.
    pub fn draw(&self, random: &mut Stream) -> f32 {
        // Clear of the ends, past which rounding could take it.
        let above = self.above[1] + random.random_range(0.001..0.999) * self.chance();
        -Normal::standard().inverse_cdf(above) as f32
    }
}

#[derive(Clone, Debug)]
pub struct Future {
    /// Each series in turn.
    pub draws: Arc<[f32]>,
    /// For all the randomness that they leave open.
    pub seed: u64,
}

/// A unit vector, which is zero outside one stretch of the draws.
pub(super) struct Direction {
    pub start: usize,
    pub parts: Vec<f64>,
}

pub struct Space {
    /// Where each series lies.
    pub(super) series: Vec<Range<usize>>,
    /// At right angles to each other: the slowest cosines of a series that adds up, and else its first draws.
    pub(super) directions: Vec<Direction>,
    /// The likeliest first.
    pub(super) cliffs: Vec<Cliff>,
}

impl Space {
    pub fn new(series: impl IntoIterator<Item = Series>) -> Self {
        let mut space = Self { series: Vec::new(), directions: Vec::new(), cliffs: Vec::new() };
        for Series { length, adds_up } in series {
            let start = space.size();
            space.series.push(start..start + length);
            let direction = |term: usize| {
                if !adds_up {
                    return Direction { start: start + term, parts: vec![1.0] };
                }
                let height = (if term == 0 { 1.0 } else { 2.0 } / length as f64).sqrt();
                let pace = std::f64::consts::PI * term as f64 / length as f64;
                let parts = (0..length).map(|place| height * libm::cos(pace * (place as f64 + 0.5)));
                Direction { start, parts: parts.collect() }
            };
            space.directions.extend((0..length.min(TERMS)).map(direction));
        }
        space
    }

    /// `more` has the chance that the draw at `place` stands for a count of more than none, of more than one, and so on.
    #[must_use]
    pub fn with_count(mut self, place: usize, more: &[f64]) -> Self {
        let counts = more.array_windows().zip([1.0].iter().chain(more));
        let steep = counts.filter(|([above, _], before)| *above < STEEP * *before);
        let cliffs = steep.map(|(above, _)| Cliff { place, above: *above });
        self.cliffs.extend(cliffs.filter(|cliff| cliff.chance() > RAREST));
        self.cliffs.sort_by(|one, other| other.chance().total_cmp(&one.chance()));
        self
    }

    /// How many draws a future has.
    pub fn size(&self) -> usize {
        self.series.last().map_or(0, |last| last.end)
    }

    /// How far a future goes in each direction.
    pub(super) fn outline(&self, future: &Future) -> Vec<f64> {
        let along = |Direction { start, parts }: &Direction| {
            parts.iter().zip(&future.draws[*start..]).map(|(part, draw)| part * f64::from(*draw)).sum()
        };
        self.directions.iter().map(along).collect()
    }

    /// The less, the likelier its outline.
    pub fn surprise(&self, future: &Future) -> f64 {
        self.outline(future).iter().map(|far| far * far).sum()
    }

    /// One as they come by themselves.
    pub(super) fn plain(&self, random: &mut Stream) -> Future {
        let draws = (0..self.size()).map(|_| standard_normal(random) as f32).collect();
        // The seed is short enough to type, and for any reader of JSON to hold exactly.
        Future { draws, seed: random.next_u32().into() }
    }
}
