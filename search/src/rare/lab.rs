//! Trying futures within a budget.

use gauntlet_model::Stream;

use super::space::Cliff;
use super::{Future, Outcome, Space};

/// Futures that are held at once, where they do not have to be kept.
pub(super) const BATCH: usize = 250;

/// How many margins are told apart within a spread.
const GRADES: f64 = 1_009.0;

type Run<'a, E> = &'a mut dyn FnMut(&[Future]) -> Result<Vec<Outcome>, E>;

pub(super) struct Lab<'a, E> {
    pub space: &'a Space,
    pub random: Stream,
    run: Run<'a, E>,
    pub spent: u64,
    /// Of futures as they come by themselves: how many failed, and how many were tried.
    pub plain: [u64; 2],
    /// For each gap, how much it varies among such futures.
    spreads: Vec<f64>,
}

impl<'a, E> Lab<'a, E> {
    pub fn new(space: &'a Space, random: Stream, run: Run<'a, E>) -> Self {
        Self { space, random, run, spent: 0, plain: [0; 2], spreads: Vec::new() }
    }

    pub fn run(&mut self, futures: &[Future]) -> Result<Vec<Outcome>, E> {
        self.spent += futures.len() as u64;
        (self.run)(futures)
    }

    pub fn run_plain(&mut self, count: usize) -> Result<Vec<(Future, Outcome)>, E> {
        let futures: Vec<_> = (0..count).map(|_| self.space.plain(&mut self.random)).collect();
        let outcomes = self.run(&futures)?;
        if self.plain[1] == 0 {
            let gaps = outcomes.iter().map(|outcome| outcome.gaps.len()).max().unwrap_or(0);
            self.spreads = (0..gaps).map(|index| spread(&outcomes, index)).collect();
        }
        self.plain[0] += outcomes.iter().filter(|outcome| outcome.failed).count() as u64;
        self.plain[1] += count as u64;
        Ok(futures.into_iter().zip(outcomes).collect())
    }

    /// Futures as they come by themselves, given that they are at a cliff.
    pub fn run_at(&mut self, cliff: Cliff, count: usize) -> Result<Vec<(Future, Outcome)>, E> {
        let mut at_cliff = || {
            let plain = self.space.plain(&mut self.random);
            let mut draws = plain.draws.to_vec();
            draws[cliff.place] = cliff.draw(&mut self.random);
            Future { draws: draws.into(), ..plain }
        };
        let futures: Vec<_> = (0..count).map(|_| at_cliff()).collect();
        let outcomes = self.run(&futures)?;
        Ok(futures.into_iter().zip(outcomes).collect())
    }

    /// Spends all that is left of a budget on plain futures.
    pub fn use_up(&mut self, budget: u64) -> Result<(), E> {
        while self.spent < budget {
            self.run_plain(BATCH.min((budget - self.spent) as usize))?;
        }
        Ok(())
    }

    /// The least of its gaps. They have different units, so each is counted in its own spreads, and one that never
    /// varied is passed over unless all are.
    pub fn margin(&self, outcome: &Outcome) -> f64 {
        let has_varied = self.spreads.iter().any(|spread| *spread > 0.0);
        let gaps = outcome.gaps.iter().zip(&self.spreads).filter(|(_, spread)| **spread > 0.0 || !has_varied);
        // Futures that differ only by rounding must tie, or a descent would follow the rounding.
        let counted =
            gaps.map(|(gap, spread)| if has_varied { (gap / spread * GRADES).round() } else { *gap });
        counted.fold(f64::INFINITY, f64::min)
    }
}

/// From the median of a gap down to its least value, since the other side tells nothing of failure.
fn spread(outcomes: &[Outcome], index: usize) -> f64 {
    let gaps = outcomes.iter().filter_map(|outcome| outcome.gaps.get(index)).filter(|gap| gap.is_finite());
    let sample = gauntlet_reports::stats::Sample::of(gaps.map(|gap| Some(*gap)));
    sample.map_or(0.0, |sample| sample.quantile(0.5) - sample.quantile(0.0))
}
