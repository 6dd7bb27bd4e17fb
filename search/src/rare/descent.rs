//! Splitting, by subset simulation (Au and Beck, 2001).
//!
//! The futures that came nearest to failing are kept. Each begets others by small changes that leave their law as it
//! is, of which only those that come as near are accepted. The chance of failure is the product of the shares kept.

use std::collections::BTreeMap;

use rand::Rng;
use rand::seq::SliceRandom;

use super::lab::Lab;
use super::space::{Cliff, Future};

/// One in so many is kept at each level.
const CULL: usize = 8;
/// The share of changes that should be accepted. Their size is adjusted to that.
const ACCEPTANCE: f64 = 0.35;
/// The share of changes that also draw all else afresh.
const RESEEDED: f64 = 0.3;

#[derive(Clone)]
pub(super) struct Member {
    pub future: Future,
    pub failed: bool,
    pub margin: f64,
    /// Its ancestor at the first level. Families are independent, and their members are not.
    pub family: usize,
}

impl Member {
    /// A failure is within every level, whatever its margin says.
    fn depth(&self) -> f64 {
        if self.failed { f64::NEG_INFINITY } else { self.margin }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Failures are as common at its last level as the share that is kept.
    Arrived,
    /// None came nearer than the rest.
    Flat,
    OutOfBudget,
}

pub(super) struct Descent {
    /// Those of its last level.
    pub members: Vec<Member>,
    /// The chance of a future's being within that level.
    pub chance: f64,
    pub levels: usize,
    pub ending: Ending,
    /// All of its futures are at this, if it has one.
    pub cliff: Option<Cliff>,
}

impl Descent {
    /// What it costs to reach a chance, in futures for each member.
    pub fn cost_of(chance: f64) -> f64 {
        let culls = (libm::log(chance) / -libm::log(CULL as f64)).floor().max(0.0);
        1.0 + culls * (1.0 - 1.0 / CULL as f64)
    }

    /// It stops before the lab would have spent more than `limit`.
    pub fn run<E>(lab: &mut Lab<E>, cliff: Option<Cliff>, size: usize, limit: u64) -> Result<Self, E> {
        let first = match cliff {
            Some(cliff) => lab.run_at(cliff, size)?,
            None => lab.run_plain(size)?,
        };
        let members = first.into_iter().enumerate().map(|(family, (future, outcome))| Member {
            future,
            failed: outcome.failed,
            margin: lab.margin(&outcome),
            family,
        });
        let chance = cliff.map_or(1.0, |cliff| cliff.chance());
        let mut descent =
            Self { members: members.collect(), chance, levels: 1, ending: Ending::Arrived, cliff };
        let mut stride = 0.6;
        let wanted = size.div_ceil(CULL);
        while descent.failures().count() < wanted {
            descent.members.sort_by(|one, other| one.depth().total_cmp(&other.depth()));
            let Some(level) = descent.next_level(wanted) else {
                return Ok(Self { ending: Ending::Flat, ..descent });
            };
            let kept = descent.members.partition_point(|member| member.depth() < level);
            if lab.spent + (size - kept) as u64 > limit {
                return Ok(Self { ending: Ending::OutOfBudget, ..descent });
            }
            descent.members.truncate(kept);
            // Those at the front have one more heir, so the order must not be that of merit.
            descent.members.shuffle(&mut lab.random);
            descent.chance *= kept as f64 / size as f64;
            descent.levels += 1;
            descent.breed(lab, size, level, &mut stride)?;
        }
        Ok(descent)
    }

    /// The depth that about `wanted` of the members, which are in order, are under. Equals are kept or dropped together.
    fn next_level(&self, wanted: usize) -> Option<f64> {
        let at_cut = self.members[wanted].depth();
        let first_passed = self.members[self.failures().count()].depth();
        if first_passed < at_cut {
            return Some(at_cut);
        }
        // Where all that passed are alike, only failures are nearer.
        let failures_alone = self.failures().next().map(|_| at_cut);
        self.members.iter().map(Member::depth).find(|depth| *depth > at_cut).or(failures_alone)
    }

    /// Each member is the start of a chain, and all the chains take a step at once.
    fn breed<E>(&mut self, lab: &mut Lab<E>, size: usize, level: f64, stride: &mut f64) -> Result<(), E> {
        let chains = self.members.len();
        while self.members.len() < size {
            let parents = self.members[self.members.len() - chains..].iter();
            let parents: Vec<Member> = parents.take(size - self.members.len()).cloned().collect();
            let futures: Vec<_> =
                parents.iter().map(|parent| changed(&parent.future, self.cliff, *stride, lab)).collect();
            let outcomes = lab.run(&futures)?;
            let mut accepted = 0.0;
            for ((parent, future), outcome) in parents.into_iter().zip(futures).zip(&outcomes) {
                let child = Member { future, failed: outcome.failed, margin: lab.margin(outcome), ..parent };
                let is_within = child.depth() < level;
                accepted += f64::from(is_within);
                self.members.push(if is_within { child } else { parent });
            }
            // A few chains tell little of the rate.
            let gain = (outcomes.len() as f64 / 50.0).min(1.0);
            *stride *= libm::exp(gain * (accepted / outcomes.len() as f64 - ACCEPTANCE));
            *stride = stride.clamp(0.05, 1.0);
        }
        Ok(())
    }

    pub fn failures(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.failed)
    }

    pub fn probability(&self) -> f64 {
        self.chance * self.failures().count() as f64 / self.members.len() as f64
    }

    /// The chance of failure where each counts for only a `share`, as a sum with a term for each family.
    pub fn by_family(&self, share: impl Fn(&Future) -> f64) -> Vec<f64> {
        let mut sums = BTreeMap::<usize, f64>::new();
        for member in self.failures() {
            *sums.entry(member.family).or_default() +=
                share(&member.future) * self.chance / self.members.len() as f64;
        }
        sums.into_values().collect()
    }

    /// Whether more than a quarter of its failures have wider margins than most of those that passed.
    pub fn is_misled(&self) -> bool {
        let mut passed: Vec<f64> = self.members.iter().filter(|it| !it.failed).map(|it| it.margin).collect();
        passed.sort_by(f64::total_cmp);
        let Some(middle) = passed.get(passed.len() / 2) else { return false };
        4 * self.failures().filter(|member| member.margin >= *middle).count() > self.failures().count()
    }
}

/// A step of preconditioned Crank-Nicolson, which keeps standard normal draws so however many there are.
fn changed<E>(future: &Future, cliff: Option<Cliff>, stride: f64, lab: &mut Lab<E>) -> Future {
    let fresh = lab.space.plain(&mut lab.random);
    let kept = (1.0 - stride * stride).sqrt();
    let draws = future.draws.iter().zip(&*fresh.draws);
    let mut draws: Vec<f32> =
        draws.map(|(old, new)| (kept * f64::from(*old) + stride * f64::from(*new)) as f32).collect();
    if let Some(cliff) = cliff {
        draws[cliff.place] = cliff.draw(&mut lab.random);
    }
    Future {
        draws: draws.into(),
        seed: if lab.random.random_bool(RESEEDED) { fresh.seed } else { future.seed },
    }
}
