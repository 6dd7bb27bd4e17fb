//! Whether one side passes more often than the other, on the same futures.

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::text::count;
use serde::Serialize;

use crate::compare::Verdict;
use crate::grid::rate;
use crate::stats::chance_of_split;

/// Over the shared seeds that could be run on both sides.
#[derive(Clone, Debug, Serialize)]
pub struct PassRates {
    pub verdict: Verdict,
    pub a: f64,
    pub b: f64,
    /// Seeds that passed on that side alone.
    pub only_a: u64,
    pub only_b: u64,
    /// The chance of so uneven a split, were the two rates equal.
    pub p_value: f64,
}

impl PassRates {
    /// Each seed is `worth` so much of an independent one.
    pub(crate) fn new(shared: &[[&EpisodeRecord; 2]], worth: f64, risk: f64) -> Option<Self> {
        let judged = shared.iter().filter(|both| both.iter().all(|it| it.status != EpisodeStatus::Error));
        let passed: Vec<_> = judged.map(|both| both.map(|it| it.status == EpisodeStatus::Passed)).collect();
        let [both, only_a, only_b] = [[true, true], [true, false], [false, true]]
            .map(|kind| passed.iter().filter(|passed| **passed == kind).count() as u64);
        let independent = |seeds: u64| (seeds as f64 * worth).round() as u64;
        let p_value = chance_of_split(independent(only_a), independent(only_b));
        let verdict = match p_value < risk {
            _ if only_a + only_b == 0 => Verdict::Same,
            true if only_b > only_a => Verdict::Better,
            true => Verdict::Worse,
            false => Verdict::CannotTellYet,
        };
        let [a, b] = [only_a, only_b].map(|own| (both + own) as f64 / passed.len() as f64);
        (!passed.is_empty()).then_some(Self { verdict, a, b, only_a, only_b, p_value })
    }

    /// `None` if the two pass on the same seeds.
    pub(crate) fn in_words(&self) -> Option<String> {
        let finding = match self.verdict {
            Verdict::Same => return None,
            Verdict::Better => "B passes more often",
            Verdict::Worse => "B passes less often",
            Verdict::CannotTellYet => "that may be luck",
        };
        Some(format!(
            "Pass rates: A {}, B {}. Only A passes on {} and only B on {}: {finding}",
            rate(Some(self.a), &[self.b]),
            rate(Some(self.b), &[self.a]),
            count(self.only_a, "seed"),
            self.only_b
        ))
    }
}
