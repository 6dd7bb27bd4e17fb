//! The best setting under constraints.
//!
//! A tree-structured Parzen estimator proposes settings. They race on shared seeds, and each is dropped once it has
//! broken a constraint or fallen behind the leader. Since the winner was picked for its luck too, [`judge`] is for
//! seeds that it has never met.

use std::ops::Range;

use gauntlet_model::stream;
use gauntlet_reports::stats::{Estimate, Sample};
use rand::RngCore;
use rand::seq::SliceRandom;
use tpe::TpeOptimizer;
use tpe_rand::SeedableRng;
use tpe_rand::rngs::StdRng;

use crate::Axis;

/// Settings that race at once.
const WAVE: usize = 6;
const MAX_SETTINGS: usize = 500;
/// Proposals in a row that may be of settings already tried, before the ranges count as used up.
const MAX_REPEATS: usize = 100;
/// Settings are rounded by up to this share of their ranges.
const ROUNDING: f64 = 0.002;
/// The chance that a setting which is as good as the leader seems to be behind it at one look.
const RISK_OF_DROPPING: f64 = 0.1;
/// The chance of calling a setting better that is not, and likewise worse.
pub const RISK: f64 = 0.05;

/// One setting on one seed.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// More is better. `None` if the episode did not give one, which rules the setting out.
    pub value: Option<f64>,
    /// For each constraint.
    pub broke: Vec<bool>,
}

#[derive(Clone, Debug)]
pub struct Entrant {
    /// A value for each axis. `None` is the setting to start from.
    pub setting: Option<Vec<f64>>,
    /// On the first so many seeds.
    pub outcomes: Vec<Outcome>,
}

pub struct Race<'a> {
    pub axes: &'a [Axis],
    pub seeds: usize,
    /// For each constraint, on how many of the seeds it may be broken.
    pub allowed: &'a [usize],
    pub budget: u64,
    pub seed: u64,
}

pub struct Results {
    /// The starting setting is the first.
    pub entrants: Vec<Entrant>,
    /// The best of those that kept the constraints on all the seeds.
    pub winner: Option<usize>,
}

impl Results {
    /// Whether each setting had the start's values, on the seeds that it met.
    pub fn are_all_alike(&self) -> bool {
        let start = &self.entrants[0].outcomes;
        self.entrants
            .iter()
            .flat_map(|it| it.outcomes.iter().zip(start))
            .all(|(own, first)| own.value == first.value)
    }
}

/// Settings, and the seeds that each is to meet, by their numbers.
pub type Heat<'a> = (&'a [Option<Vec<f64>>], Range<usize>);

impl Race<'_> {
    /// Enough for the start and one wave.
    pub fn least_budget(seeds: usize) -> u64 {
        ((WAVE + 1) * seeds) as u64
    }

    pub fn run<E>(&self, mut ask: impl FnMut(Heat) -> Result<Vec<Vec<Outcome>>, E>) -> Result<Results, E> {
        let start = Entrant { setting: None, outcomes: ask((&[None], 0..self.seeds))?.concat() };
        let mut results =
            Results { winner: (self.excess(&start) == 0.0).then_some(0), entrants: vec![start] };
        let mut proposer = Proposer::new(self.axes, self.seed);
        loop {
            let spent: usize = results.entrants.iter().map(|entrant| entrant.outcomes.len()).sum();
            let affordable = (self.budget as usize).saturating_sub(spent) / self.seeds;
            let room = WAVE.min(affordable).min(MAX_SETTINGS + 1 - results.entrants.len());
            let first = results.entrants.len();
            for _ in 0..room {
                let setting = proposer.next(&results.entrants);
                results
                    .entrants
                    .extend(setting.map(|it| Entrant { setting: Some(it), outcomes: Vec::new() }));
            }
            if results.entrants.len() == first {
                return Ok(results);
            }
            self.run_wave(&mut results, first, &mut ask)?;
            proposer.learn(&self.ranked(&results));
        }
    }

    /// Races the entrants from `first` on.
    fn run_wave<E>(
        &self,
        Results { entrants, winner }: &mut Results,
        first: usize,
        ask: &mut impl FnMut(Heat) -> Result<Vec<Vec<Outcome>>, E>,
    ) -> Result<(), E> {
        let mut running: Vec<usize> = (first..entrants.len()).collect();
        let mut met = 0;
        while met < self.seeds && !running.is_empty() {
            let next = (2 * met).max(self.seeds / 16).max(4).min(self.seeds);
            let settings: Vec<_> = running.iter().map(|index| entrants[*index].setting.clone()).collect();
            for (index, outcomes) in running.iter().zip(ask((&settings, met..next))?) {
                entrants[*index].outcomes.extend(outcomes);
            }
            met = next;
            let is_behind = |entrant: &Entrant| {
                let lead = winner.and_then(|leader| gains(&entrants[leader], entrant));
                let interval = lead.and_then(|lead| lead.mean_at(2.0 * RISK_OF_DROPPING).interval);
                interval.is_some_and(|[_, high]| high < 0.0)
            };
            running.retain(|index| self.excess(&entrants[*index]) == 0.0 && !is_behind(&entrants[*index]));
        }
        for index in running {
            if winner.is_none_or(|leader| mean_gain(&entrants[leader], &entrants[index]) > Some(0.0)) {
                *winner = Some(index);
            }
        }
        Ok(())
    }

    /// Zero if it may yet keep the constraints. Otherwise, the share of its episodes that speak against it.
    fn excess(&self, entrant: &Entrant) -> f64 {
        let count = |fits: &dyn Fn(&Outcome) -> bool| entrant.outcomes.iter().filter(|it| fits(it)).count();
        let broken = self.allowed.iter().enumerate().map(|(index, allowed)| {
            let broken = count(&|outcome| outcome.broke[index]);
            // The best of many is one that only just passes, and would fail on other seeds more often than not. So it
            // needs room for the usual difference between two such counts. The start was not picked for its luck.
            let room = if entrant.setting.is_some() { (2.0 * broken as f64).sqrt() } else { 0.0 };
            if broken as f64 + room > *allowed as f64 { broken } else { 0 }
        });
        let worst = broken.fold(count(&|outcome| outcome.value.is_none()), usize::max);
        worst as f64 / entrant.outcomes.len() as f64
    }

    /// The settings that were proposed, the best first.
    fn ranked<'a>(&self, results: &'a Results) -> Vec<&'a [f64]> {
        let leader = &results.entrants[results.winner.unwrap_or(0)];
        let standing = |entrant: &'a Entrant| {
            Some((
                self.excess(entrant),
                mean_gain(leader, entrant).unwrap_or(0.0),
                entrant.setting.as_deref()?,
            ))
        };
        let mut standings: Vec<_> = results.entrants.iter().filter_map(standing).collect();
        standings.sort_by(|one, other| one.0.total_cmp(&other.0).then(other.1.total_cmp(&one.1)));
        standings.into_iter().map(|(.., setting)| setting).collect()
    }
}

/// What `rival` gained over `leader`, on each seed that both have met.
fn gains(leader: &Entrant, rival: &Entrant) -> Option<Sample> {
    Sample::of(
        leader.outcomes.iter().zip(&rival.outcomes).map(|(one, other)| Some(other.value? - one.value?)),
    )
}

fn mean_gain(leader: &Entrant, rival: &Entrant) -> Option<f64> {
    gains(leader, rival).map(|gains| gains.mean().value)
}

/// What `winner` gains over `start`, on seeds that are worth so many independent ones. Each end of the interval is
/// wrong with the chance [`RISK`].
pub fn judge(start: &Entrant, winner: &Entrant, worth: f64) -> Option<Estimate> {
    gains(start, winner).map(|gains| gains.worth(worth).mean_at(2.0 * RISK))
}

struct Proposer<'a> {
    axes: &'a [Axis],
    /// Each as a share of each range. They come first: a Latin hypercube that has the ends.
    openers: Vec<Vec<f64>>,
    /// For each axis.
    estimators: Vec<TpeOptimizer>,
    random: StdRng,
}

impl<'a> Proposer<'a> {
    fn new(axes: &'a [Axis], seed: u64) -> Self {
        let random = &mut stream(seed, "tune");
        let count = WAVE * (axes.len() + 1);
        let mut openers = vec![Vec::new(); count];
        for _ in axes {
            openers.shuffle(random);
            for (place, opener) in openers.iter_mut().enumerate() {
                opener.push(place as f64 / (count - 1) as f64);
            }
        }
        openers.shuffle(random);
        Self { axes, openers, estimators: Vec::new(), random: StdRng::seed_from_u64(random.next_u64()) }
    }

    /// It goes by ranks alone, which change as the leader does.
    fn learn(&mut self, ranked: &[&[f64]]) {
        let estimator = |(index, axis): (usize, &Axis)| {
            let mut estimator = TpeOptimizer::new(tpe::parzen_estimator(), tpe::range(0.0, 1.0).ok()?);
            for (rank, setting) in ranked.iter().enumerate() {
                // Its range leaves out its end.
                estimator.tell(axis.share_of(setting[index]).clamp(0.0, 1.0 - 1e-9), rank as f64).ok()?;
            }
            Some(estimator)
        };
        self.estimators = self.axes.iter().enumerate().filter_map(estimator).collect();
    }

    /// One that is not among the `entrants`, if any can be found.
    fn next(&mut self, entrants: &[Entrant]) -> Option<Vec<f64>> {
        for _ in 0..MAX_REPEATS {
            let (shares, slack) = match self.openers.pop() {
                Some(opener) => (opener, 10.0 * ROUNDING),
                None => {
                    let asked = self.estimators.iter_mut().map(|it| it.ask(&mut self.random).ok());
                    (asked.collect::<Option<Vec<_>>>().filter(|it| it.len() == self.axes.len())?, ROUNDING)
                }
            };
            let setting: Vec<f64> =
                self.axes.iter().zip(shares).map(|(axis, it)| axis.near(it, slack)).collect();
            if entrants.iter().all(|entrant| entrant.setting.as_ref() != Some(&setting)) {
                return Some(setting);
            }
        }
        None
    }
}
