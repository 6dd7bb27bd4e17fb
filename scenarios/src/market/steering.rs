//! A future that is chosen, where a seed would draw it.
//!
//! [`MarketDraws`] makes one out of standard normal draws. If those are independent, it has the same law as a seed's,
//! so a search can lean on them and still know how likely each future is.

use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use gauntlet_model::Span;
use serde::{Deserialize, Serialize};

use super::MarketPlan;
use super::course::Replay;
use super::path::{Jumps, Path};
use crate::events::Effect;
use crate::{Scenario, WithinStep};

/// With more jumps to be expected, their sum matters more than the first few.
const FEW_JUMPS: f64 = 6.0;
/// Where prices are visited between steps, a path is steered in about so many parts, and at least two to a step.
const PARTS: usize = 64;

/// All that it leaves open comes from the episode's seed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    /// By symbol.
    paths: BTreeMap<String, SteeredPath>,
    /// For each block of a bootstrap, and for a window, the number of its start.
    pub(super) blocks: Vec<u64>,
    pub(super) window: Option<u64>,
    /// Indexes of events, each with its time in seconds.
    pub(super) events: Vec<(usize, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SteeredPath {
    /// How many equal parts each step has.
    parts: usize,
    /// The draw of each part, from step 1 on.
    moves: Vec<f32>,
    /// The rate that the jumps were drawn at. A branch may have another.
    jumps_per_year: f64,
    /// In order: seconds of chain time since the opening, and the draw of its size.
    jumps: Vec<(f64, f32)>,
}

impl Steering {
    /// Where a standard Brownian motion is at the end of each part of a step, which is a unit of time.
    fn walk_of(&self, symbol: &str, step: u64) -> Option<Vec<f64>> {
        let SteeredPath { parts, moves, .. } = self.paths.get(symbol)?;
        let draws = moves.chunks_exact((*parts).max(1)).nth(step.checked_sub(1)? as usize)?;
        let walk = draws.iter().scan(0.0, |level, draw| {
            *level += f64::from(*draw) / (*parts as f64).sqrt();
            Some(*level)
        });
        Some(walk.collect())
    }

    /// The standard normal draw of a whole step.
    pub(super) fn move_of(&self, symbol: &str, step: u64) -> Option<f64> {
        self.walk_of(symbol, step)?.pop()
    }

    /// How far through a step each of its parts but the last ends, and where its standard bridge is then.
    pub(super) fn bridge_of(&self, symbol: &str, step: u64) -> Vec<(f64, f64)> {
        let mut walk = self.walk_of(symbol, step).unwrap_or_default();
        let (parts, end) = (walk.len() as f64, walk.pop().unwrap_or_default());
        let shares = (1..).map(|part| f64::from(part) / parts);
        shares.zip(walk).map(|(at, level)| (at, level - at * end)).collect()
    }

    /// The jumps between two chain times of a step: how far through it each comes, and the draw of its size.
    pub(super) fn jumps_of(
        &self,
        symbol: &str,
        path: &Path,
        step: u64,
        [from, to]: [Span; 2],
    ) -> Option<Vec<(f64, f64)>> {
        self.move_of(symbol, step)?;
        let own = self.paths.get(symbol).filter(|own| own.jumps_per_year == path.jumps().per_year)?;
        let [from, to] = [from, to].map(|time| time.0 as f64);
        let later = &own.jumps[own.jumps.partition_point(|(at, _)| *at <= from)..];
        let within = later.iter().take_while(|(at, _)| *at <= to);
        // The end of a step is no moment within it.
        Some(
            within
                .map(|(at, size)| (((at - from) / (to - from)).min(1.0 - 1e-9), f64::from(*size)))
                .collect(),
        )
    }
}

/// What is random in a scenario's market and events.
pub struct MarketDraws {
    steps: usize,
    /// Of each step.
    parts: usize,
    /// Seconds of chain time in all.
    clock: f64,
    paths: Vec<RandomPath>,
    blocks: usize,
    /// The starts of blocks and of windows, from those in which prices fall most to those in which they rise most.
    block_starts: Vec<u64>,
    window_starts: Vec<u64>,
    /// Each event that has a range of steps, by its index.
    events: Vec<(usize, Range<u64>)>,
    step: Span,
}

struct RandomPath {
    symbol: String,
    jumps_per_year: f64,
    /// The chance of more than none, of more than one, and so on until that is out of the question.
    more_jumps: Vec<f64>,
}

impl MarketDraws {
    pub fn new(plan: &MarketPlan, scenario: &Scenario) -> Self {
        let steps = scenario.last_step() as usize;
        let warps =
            scenario.events.iter().map(|event| if let Effect::Warp(by) = event.effect { by.0 } else { 0 });
        let clock = Span(scenario.end().0 + warps.sum::<u64>());
        let random = plan.tokens.iter().filter_map(|token| {
            let Jumps { per_year, .. } = token.path.jumps();
            (token.path.volatility() > 0.0 || per_year > 0.0).then(|| RandomPath {
                symbol: token.symbol.to_string(),
                jumps_per_year: per_year,
                more_jumps: chances_of_more(per_year * clock.years()),
            })
        });
        let (bootstraps, windows): (Vec<_>, Vec<_>) =
            plan.drawn_histories().partition(|it| it.block.is_some());
        let lengths = bootstraps.iter().filter_map(|replay| replay.block);
        let ranged = scenario.events.iter().map(|event| event.steps(scenario.step)).enumerate();
        Self {
            steps,
            parts: if scenario.within_step == WithinStep::Extremes {
                (PARTS / steps.max(1)).clamp(2, 16)
            } else {
                1
            },
            clock: clock.0 as f64,
            paths: random.filter(|_| steps > 0).collect(),
            blocks: lengths.map(|block| scenario.end().0.div_ceil(block.0) as usize).max().unwrap_or(0),
            block_starts: ranked(&bootstraps, scenario),
            window_starts: ranked(&windows, scenario),
            events: ranged.filter(|(_, steps)| steps.end - steps.start > 1).collect(),
            step: scenario.step,
        }
    }

    /// The length of each series of draws, and whether many of its draws add up. None if nothing is random.
    pub fn series(&self) -> Vec<(usize, bool)> {
        let mut series = Vec::new();
        for RandomPath { more_jumps, jumps_per_year, .. } in &self.paths {
            let are_many = jumps_per_year * Span(self.clock as u64).years() > FEW_JUMPS;
            series.extend([(self.steps * self.parts, true), (more_jumps.len().min(1), false)]);
            series.extend([(more_jumps.len(), are_many); 2]);
        }
        series.extend([(self.blocks, true), (self.window_starts.len().min(1), false)]);
        series.extend(self.events.iter().map(|_| (1, false)));
        series.retain(|(length, _)| *length > 0);
        series
    }

    /// For each token that jumps, the place of the draw that decides how often, and the chance of more than none, of more
    /// than one, and so on.
    pub fn jump_counts(&self) -> Vec<(usize, &[f64])> {
        let mut place = 0;
        let mut counts = Vec::new();
        for RandomPath { more_jumps, .. } in &self.paths {
            place += self.steps * self.parts;
            if !more_jumps.is_empty() {
                counts.push((place, &more_jumps[..]));
                place += 1 + 2 * more_jumps.len();
            }
        }
        counts
    }

    /// `draws` has each of the series in turn.
    pub fn steering(&self, mut draws: &[f32]) -> Steering {
        let mut take = |count: usize| draws.split_off(..count).unwrap_or_default();
        let mut steering = Steering::default();
        for RandomPath { symbol, jumps_per_year, more_jumps } in &self.paths {
            let moves = take(self.steps * self.parts).to_vec();
            let rarity = take(more_jumps.len().min(1)).first().map_or(1.0, |draw| below(-draw));
            let [times, sizes] = [(); 2].map(|()| take(more_jumps.len()));
            let all = times.iter().zip(sizes).map(|(time, size)| (below(*time) * self.clock, *size));
            let mut jumps: Vec<_> = all.take(more_jumps.partition_point(|chance| *chance > rarity)).collect();
            jumps.sort_by(|one, other| one.0.total_cmp(&other.0));
            let path = SteeredPath { parts: self.parts, moves, jumps_per_year: *jumps_per_year, jumps };
            steering.paths.insert(symbol.clone(), path);
        }
        let start = |starts: &[u64], draw: &f32| starts[one_of(starts.len() as u64, *draw) as usize];
        steering.blocks = take(self.blocks).iter().map(|draw| start(&self.block_starts, draw)).collect();
        steering.window =
            take(self.window_starts.len().min(1)).first().map(|it| start(&self.window_starts, it));
        for ((index, steps), draw) in self.events.iter().zip(take(self.events.len())) {
            steering
                .events
                .push((*index, (steps.start + one_of(steps.end - steps.start, *draw)) * self.step.0));
        }
        steering
    }
}

/// The chance that a standard normal draw is below this one.
fn below(draw: f32) -> f64 {
    libm::erfc(-f64::from(draw) / std::f64::consts::SQRT_2) / 2.0
}

fn one_of(count: u64, draw: f32) -> u64 {
    ((below(draw) * count as f64) as u64).min(count - 1)
}

/// For a Poisson count with this mean.
fn chances_of_more(mean: f64) -> Vec<f64> {
    if mean == 0.0 {
        return Vec::new();
    }
    let most = (mean + 8.0 * mean.sqrt() + 8.0) as usize;
    // From the far end, where the terms are smallest.
    let mut sum = 0.0;
    let more = (1..=most).rev().map(|count| {
        sum += libm::exp(count as f64 * libm::log(mean) - mean - libm::lgamma(count as f64 + 1.0));
        sum
    });
    let mut chances: Vec<f64> = more.collect();
    chances.reverse();
    chances
}

/// Any order would keep the law. In this one, a small change of a draw is a small change of the prices.
fn ranked(replays: &[&Replay], scenario: &Scenario) -> Vec<u64> {
    let mut scores = vec![0.0; replays.first().map_or(0, |first| first.start_count() as usize)];
    for Replay { history, stride, block, .. } in replays {
        let length = block.unwrap_or(scenario.end()).0 as i64;
        // The lows, upside down, and the highs of the bars so far, with their places. Positive floats sort as their bits.
        let mut heaps = [BinaryHeap::new(), BinaryHeap::new()];
        let mut seen = 0;
        for (number, score) in scores.iter_mut().enumerate() {
            let start = (number as u64 * stride) as i64;
            let within = history.after(start)..history.after(start + length);
            for (place, bar) in history.bars.iter().enumerate().take(within.end).skip(seen) {
                heaps[0].push(((1.0 / bar.low).to_bits(), place));
                heaps[1].push((bar.high.to_bits(), place));
            }
            seen = within.end;
            let opening = history.price(start);
            let [inverse_low, high] = heaps.each_mut().map(|heap| {
                while heap.peek().is_some_and(|(_, place)| *place < within.start) {
                    heap.pop();
                }
                heap.peek().map(|(bits, _)| f64::from_bits(*bits))
            });
            let seen_prices = [inverse_low.map(f64::recip), high, Some(history.price(start + length))];
            *score += seen_prices.into_iter().flatten().map(|price| libm::log(price / opening)).sum::<f64>();
        }
    }
    let mut starts: Vec<u64> = (0..scores.len() as u64).collect();
    starts.sort_by(|one, other| scores[*one as usize].total_cmp(&scores[*other as usize]));
    starts
}
