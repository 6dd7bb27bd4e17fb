//! One seed's way through a history: all of it, a window of it, or blocks of it.

use std::sync::Arc;

use gauntlet_model::{Span, stream};
use rand::Rng;

use super::Steering;
use super::history::{Bar, History};

/// A history, and how seeds are given their parts of it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Replay {
    pub history: Arc<History>,
    /// Parts start at each multiple of `stride` seconds, up to `reach`.
    pub reach: u64,
    pub stride: u64,
    /// The length of a block, if it is resampled.
    pub block: Option<Span>,
    /// Whether each seed opens at the same price.
    pub is_scaled: bool,
    pub model: String,
    /// The file, or the pool.
    pub source: String,
}

/// From `start` in the episode, the history goes on from `source`.
#[derive(Clone, Copy, Debug)]
struct Piece {
    start: i64,
    source: i64,
    /// The price that is a level of one.
    base: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Course {
    pub history: Arc<History>,
    /// The first starts at zero.
    pieces: Arc<[Piece]>,
}

/// A bar, as far as it lies within some of an episode's time.
pub(super) struct Passed<'a> {
    pub bar: &'a Bar,
    /// The price before it.
    pub from: f64,
    /// That part of the episode's time, in seconds.
    pub during: [u64; 2],
    /// What share of the bar that is.
    pub share: f64,
    /// Whether the bar ends there.
    pub is_over: bool,
}

pub(crate) fn greatest_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { greatest_divisor(other, one % other) }
}

/// Seeds in a row are spread evenly over the starts, and none is used twice before all have been.
fn nth_start(seed: u64, count: u64) -> u64 {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let leap = ((count as f64 * GOLDEN_RATIO) as u64..).find(|leap| greatest_divisor(*leap, count) == 1);
    (u128::from(seed) * u128::from(leap.unwrap_or(1)) % u128::from(count)) as u64
}

impl Replay {
    /// How many starts there are for a window, or for a block.
    pub fn start_count(&self) -> u64 {
        self.reach / self.stride.max(1) + u64::from(self.block.is_none() || self.reach == 0)
    }

    /// The seconds after the origin at which a seed's window starts.
    pub fn window_start(&self, seed: u64) -> u64 {
        nth_start(seed, self.start_count()) * self.stride
    }

    /// It depends on no token, so that histories of the same span stay aligned.
    fn starts(&self, seed: u64, length: Span, steering: Option<&Steering>) -> Vec<(u64, u64)> {
        let count = self.start_count();
        let Some(block) = self.block.filter(|_| self.reach > 0) else {
            let chosen = steering.and_then(|steering| steering.window).map(|it| it % count * self.stride);
            return vec![(0, chosen.unwrap_or_else(|| self.window_start(seed)))];
        };
        let random = &mut stream(seed, "bootstrap");
        let mut chosen = steering.into_iter().flat_map(|steering| &steering.blocks);
        let mut starts = Vec::new();
        for first in (0..length.0.max(1)).step_by(block.0 as usize) {
            let number = chosen.next().map_or_else(|| random.random_range(0..count), |number| number % count);
            // The history is taken for a circle, so that its ends are drawn as often as its middle.
            let (mut start, mut source) = (first, number * self.stride);
            while start < (first + block.0).min(length.0.max(1)) {
                starts.push((start, source));
                (start, source) = (start + count * self.stride - source, 0);
            }
        }
        starts
    }

    pub fn course(&self, seed: u64, length: Span, steering: Option<&Steering>) -> Course {
        let history = &self.history;
        let mut pieces = Vec::<Piece>::new();
        for (start, source) in self.starts(seed, length, steering) {
            let (start, source) = (start as i64, source as i64);
            let base = match pieces.last() {
                Some(last) => {
                    history.price(source) * last.base / history.price(last.source + start - last.start)
                }
                None => history.price(if self.is_scaled { source } else { 0 }),
            };
            pieces.push(Piece { start, source, base });
        }
        Course { history: history.clone(), pieces: pieces.into() }
    }
}

impl Course {
    fn piece_index(&self, time: i64) -> usize {
        self.pieces.partition_point(|piece| piece.start <= time).saturating_sub(1)
    }

    /// The history's own time, and the price that is a level of one there.
    fn source(&self, time: i64) -> (i64, f64) {
        let piece = self.pieces[self.piece_index(time)];
        (piece.source + time - piece.start, piece.base)
    }

    /// `None` before the history begins.
    pub fn known_level(&self, time: i64) -> Option<f64> {
        let (source, base) = self.source(time);
        Some(self.history.known_price(source)? / base)
    }

    pub fn level(&self, time: Span) -> f64 {
        let (source, base) = self.source(time.0 as i64);
        self.history.price(source) / base
    }

    /// The history's Unix times at a time of the episode and where it next breaks off, if that is before `end`, with
    /// its own price at the first.
    pub fn as_recorded(&self, time: Span, end: Span) -> ([u64; 2], f64) {
        let (source, _) = self.source(time.0 as i64);
        let next = self.pieces.get(self.piece_index(time.0 as i64) + 1);
        let start = self.history.origin.saturating_add_signed(source);
        (
            [start, start + next.map_or(end.0, |next| next.start as u64).saturating_sub(time.0)],
            self.history.price(source),
        )
    }

    /// The lowest and highest levels of the bar that is under way, if that ends by `limit`.
    pub fn range(&self, time: Span, limit: Span) -> Option<[f64; 2]> {
        let (source, base) = self.source(time.0 as i64);
        let bar = self.history.bars.get(self.history.after(source))?;
        let end = time.0 as i64 + bar.time - source;
        let next = self.pieces.get(self.piece_index(time.0 as i64) + 1);
        (end as u64 <= limit.0 && next.is_none_or(|next| end <= next.start))
            .then(|| [bar.low / base, bar.high / base])
    }

    /// The level at the end of the bar that is under way, if that is in its last quarter and ends by `limit`.
    pub fn closing_level(&self, time: Span, limit: Span) -> Option<f64> {
        let passed = self.passed([time.0, limit.0]).into_iter().next()?;
        (passed.is_over && passed.share < 0.25).then(|| self.level(Span(passed.during[1])))
    }

    /// Each bar that is under way between two times of the episode.
    pub fn passed(&self, [from, to]: [u64; 2]) -> Vec<Passed<'_>> {
        let bars = &self.history.bars;
        let mut passed = Vec::new();
        for index in self.piece_index(from as i64)..=self.piece_index(to as i64 - 1) {
            let Piece { start, source, .. } = self.pieces[index];
            let until = self.pieces.get(index + 1).map_or(to as i64, |next| next.start.min(to as i64));
            let (since, shift) = (start.max(from as i64), start - source);
            for [before, bar] in bars[self.history.after(since - shift).saturating_sub(1)..].array_windows() {
                let during = [since.max(before.time + shift), until.min(bar.time + shift)];
                if during[0] >= during[1] {
                    break;
                }
                passed.push(Passed {
                    bar,
                    from: before.price,
                    during: during.map(|time| time as u64),
                    share: (during[1] - during[0]) as f64 / (bar.time - before.time) as f64,
                    is_over: bar.time + shift <= until,
                });
            }
        }
        passed
    }
}
