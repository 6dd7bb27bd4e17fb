//! The futures that there could be, as standard normal draws, and the few figures that sum one up.

use std::ops::Range;
use std::sync::Arc;

use gauntlet_model::{Stream, standard_normal};
use rand::RngCore;

/// How many figures sum up a series.
const TERMS: usize = 12;

/// Draws that are alike, such as one for each step of a price.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    pub length: usize,
    /// Whether many of them add up, so that their trends tell more than the first few do.
    pub adds_up: bool,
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
}

impl Space {
    pub fn new(series: impl IntoIterator<Item = Series>) -> Self {
        let mut space = Self { series: Vec::new(), directions: Vec::new() };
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
