//! Two strategies on the same futures, seed by seed.

use std::collections::BTreeMap;
use std::fmt;

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::{EpisodeStatus, Outcome};
use gauntlet_model::text::{count, printable};
use serde::Serialize;

use crate::grid::{grid, indented, percent, rate, usd};
use crate::histories::Overlap;
pub use crate::pass_rates::PassRates;
use crate::stats::{Estimate, Sample};

const WORST_SHOWN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Pnl,
    VsHold,
    Drawdown,
    Gas,
}

impl Metric {
    pub const NAMED: [(&str, Self); 4] =
        [("pnl", Self::Pnl), ("vs-hold", Self::VsHold), ("drawdown", Self::Drawdown), ("gas", Self::Gas)];

    fn of(self, outcome: &Outcome) -> Option<f64> {
        [outcome.pnl_usd, outcome.vs_hold_usd, outcome.max_drawdown, outcome.gas_usd][self as usize]
    }

    /// 1 if more is better.
    fn sign(self) -> f64 {
        if matches!(self, Self::Pnl | Self::VsHold) { 1.0 } else { -1.0 }
    }

    fn show(self, value: f64) -> String {
        if self == Self::Drawdown { percent(Some(value)) } else { usd(Some(value)) }
    }
}

/// One agent in one variant.
#[derive(Clone)]
pub struct Side<'a> {
    pub label: String,
    pub agent: &'a str,
    pub episodes: &'a [EpisodeRecord],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    /// Equal on every seed.
    Same,
    CannotTellYet,
}

/// Differences are B less A, and the verdict is on B.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub a: String,
    pub b: String,
    pub metric: Metric,
    pub verdict: Verdict,
    /// Seeds on which both have a figure.
    pub seeds: usize,
    pub mean_a: Option<f64>,
    pub mean_b: Option<f64>,
    pub difference: Option<Estimate>,
    pub confidence: f64,
    pub wins: usize,
    pub losses: usize,
    pub ties: usize,
    /// Of A and of B, on the seeds that both have: those that passed, and those that crashed or timed out.
    pub passed: [usize; 2],
    pub unfinished: [usize; 2],
    pub pass_rate: Option<PassRates>,
    /// By the metric alone.
    pub metric_verdict: Verdict,
    /// Shared seeds on which either could not be run or valued.
    pub errors: usize,
    /// Seeds that only one of them has.
    pub unshared: usize,
    pub worst: Vec<Pair>,
    /// How many independent trials the seeds are worth, where they share real prices.
    pub independent_seeds: f64,
    pub one_history: bool,
    pub note: Option<String>,
    /// Whether B is worse, if only on the one history that all seeds share.
    pub regression: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    pub seed: u64,
    pub a: f64,
    pub b: f64,
    pub episode_a: String,
    pub episode_b: String,
}

impl Comparison {
    /// `of` is how many comparisons are made at once. They share one 5% chance of a false finding.
    pub fn new(a: &Side, b: &Side, metric: Metric, of: usize) -> Self {
        let by_seed: BTreeMap<_, _> = a.episodes.iter().map(|episode| (episode.seed, episode)).collect();
        let shared: Vec<_> =
            b.episodes.iter().filter_map(|episode| Some([*by_seed.get(&episode.seed)?, episode])).collect();
        let value = |side: &Side, episode: &EpisodeRecord| {
            metric.of(episode.outcomes.iter().find(|outcome| &*outcome.agent == side.agent)?)
        };
        let pair = |[one, other]: &[&EpisodeRecord; 2]| {
            Some(Pair {
                seed: one.seed,
                a: value(a, one)?,
                b: value(b, other)?,
                episode_a: one.id.clone(),
                episode_b: other.id.clone(),
            })
        };
        let mut pairs: Vec<_> = shared.iter().filter_map(pair).collect();
        let gain = |pair: &Pair| (pair.b - pair.a) * metric.sign();
        pairs.sort_by(|one, other| gain(one).total_cmp(&gain(other)));

        let is_unfinished = |episode: &EpisodeRecord| {
            matches!(episode.status, EpisodeStatus::Crashed | EpisodeStatus::Timeout)
        };
        let tally = |fits: &dyn Fn(&EpisodeRecord) -> bool| {
            [0, 1].map(|side| shared.iter().filter(|both| fits(both[side])).count())
        };
        let sample = |of: fn(&Pair) -> f64| Sample::of(pairs.iter().map(|pair| Some(of(pair))));
        let risk = 0.05 / of.max(1) as f64;
        let unfinished = tally(&is_unfinished);
        let overlaps = [0, 1].map(|side| Overlap::of(shared.iter().map(|both| both[side])));
        let [one, other] = overlaps;
        let overlap = if other.worth < one.worth || one.note.is_none() { other } else { one };
        let differences = || sample(|pair| pair.b - pair.a);
        let difference = differences().map(|sample| sample.worth(overlap.worth).mean_at(risk));
        let on_these_prices = differences().and_then(|sample| sample.mean_at(risk).interval);
        let is_worse_there =
            on_these_prices.is_some_and(|ends| ends.iter().all(|end| end * metric.sign() < 0.0));
        let [wins, losses] =
            [1.0, -1.0].map(|sign| pairs.iter().filter(|pair| gain(pair) * sign > 0.0).count());
        let ends =
            difference.and_then(|estimate| estimate.interval).map(|ends| ends.map(|end| end * metric.sign()));
        let metric_verdict = match ends {
            // The seeds on which it crashed may be its worst, so the rest cannot clear it.
            _ if unfinished[1] > unfinished[0] => Verdict::Worse,
            _ if wins + losses == 0 && !pairs.is_empty() && pairs.len() == shared.len() => Verdict::Same,
            Some(ends) if ends.iter().all(|end| *end > 0.0) => Verdict::Better,
            Some(ends) if ends.iter().all(|end| *end < 0.0) => Verdict::Worse,
            _ => Verdict::CannotTellYet,
        };
        let pass_rate = PassRates::new(&shared, overlap.worth / shared.len() as f64, risk);
        // No gain makes up for breaking a property more often.
        let verdict = match (metric_verdict, pass_rate.as_ref().map(|rates| rates.verdict)) {
            (Verdict::Worse, _) | (_, Some(Verdict::Worse)) => Verdict::Worse,
            (_, Some(Verdict::Better)) => Verdict::Better,
            (Verdict::Same, Some(Verdict::CannotTellYet)) => Verdict::CannotTellYet,
            _ => metric_verdict,
        };
        let fails_there = pass_rate.as_ref().is_some_and(|rates| rates.only_a > 0 && rates.only_b == 0);
        Self {
            a: a.label.clone(),
            b: b.label.clone(),
            metric,
            verdict,
            seeds: pairs.len(),
            mean_a: sample(|pair| pair.a).map(|sample| sample.mean().value),
            mean_b: sample(|pair| pair.b).map(|sample| sample.mean().value),
            difference,
            confidence: 1.0 - risk,
            wins,
            losses,
            ties: pairs.len() - wins - losses,
            passed: tally(&|episode| episode.status == EpisodeStatus::Passed),
            unfinished,
            pass_rate,
            metric_verdict,
            errors: shared
                .iter()
                .filter(|both| pair(both).is_none() && !both.iter().any(|episode| is_unfinished(episode)))
                .count(),
            unshared: (a.episodes.len() + b.episodes.len()).saturating_sub(2 * shared.len()),
            worst: pairs.iter().take(losses.min(WORST_SHOWN)).cloned().collect(),
            independent_seeds: overlap.worth.min(pairs.len() as f64),
            one_history: overlap.is_one_history,
            regression: verdict == Verdict::Worse
                || (overlap.is_one_history && (is_worse_there || fails_there)),
            note: overlap.note,
        }
    }

    fn in_words(&self) -> String {
        let [crashed_a, crashed_b] = self.unfinished;
        match (self.verdict, self.difference) {
            (Verdict::Worse, _) if crashed_b > crashed_a => format!(
                "B is worse than A: it crashed or timed out on {}, and A on {crashed_a}.",
                count(crashed_b, "seed")
            ),
            (Verdict::Worse, _) if self.metric_verdict != Verdict::Worse => {
                "B is worse than A: it passes less often.".to_owned()
            }
            (Verdict::Better, _) if self.metric_verdict != Verdict::Better => {
                "B is better than A: it passes more often.".to_owned()
            }
            (Verdict::Better, _) => "B is better than A.".to_owned(),
            (Verdict::Worse, _) => "B is worse than A.".to_owned(),
            (Verdict::Same, _) => "No difference: they are equal on every seed.".to_owned(),
            (Verdict::CannotTellYet, _) if self.one_history => {
                let there = if self.regression { ", on which B did worse" } else { "" };
                format!("Cannot tell: there is only one history{there}.")
            }
            (Verdict::CannotTellYet, _) if self.independent_seeds < self.seeds as f64 => {
                "Cannot tell yet: that takes windows from a longer range of dates, or shorter ones."
                    .to_owned()
            }
            (Verdict::CannotTellYet, Some(Estimate { interval: Some(_), .. })) => {
                "Cannot tell yet: the interval includes zero. Four times the seeds would halve it.".to_owned()
            }
            (Verdict::CannotTellYet, _) => {
                "Cannot tell yet: that takes at least two seeds with a result on both sides.".to_owned()
            }
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let show = |value| self.metric.show(value);
        let name = ["PnL", "PnL against holding", "drawdown", "gas"][self.metric as usize];
        let mut lines = vec![self.in_words()];
        if let (Some(a), Some(b), Some(Estimate { value, interval })) =
            (self.mean_a, self.mean_b, self.difference)
        {
            let interval = interval.map(|[low, high]| {
                format!(", {} interval {} to {}", rate(Some(self.confidence), &[]), show(low), show(high))
            });
            lines.push(format!(
                "Mean {name} on {}: A {}, B {}",
                count(self.seeds, "shared seed"),
                show(a),
                show(b)
            ));
            lines.push(format!("B less A: {}{}", show(value), interval.unwrap_or_default()));
            lines.push(format!("B wins {}, loses {} and ties {}", self.wins, self.losses, self.ties));
        }
        lines.extend(
            (self.passed[0] != self.passed[1])
                .then(|| format!("Episodes passed: A {}, B {}", self.passed[0], self.passed[1])),
        );
        lines.extend(self.pass_rate.as_ref().and_then(PassRates::in_words));
        lines.extend(self.note.clone());
        let left_out = [
            (self.unfinished[0], "on which A did not finish"),
            (self.unfinished[1], "on which B did not finish"),
            (self.errors, "that could not be run or valued"),
            (self.unshared, "that only one side has"),
        ];
        lines.extend(
            left_out
                .iter()
                .filter(|(seeds, _)| *seeds > 0)
                .map(|(seeds, why)| format!("Left out: {} {why}", count(*seeds, "seed"))),
        );
        let rows = self.worst.iter().map(|Pair { seed, a, b, episode_b, .. }| {
            vec![seed.to_string(), show(*a), show(*b), show(b - a), episode_b.clone()]
        });
        lines.extend((!self.worst.is_empty()).then(|| {
            grid(&["B's worst seeds", "A", "B", "B less A", "B's episode"], rows, |column| column < 4)
        }));
        write!(f, "{}", printable(&format!("A  {}\nB  {}\n{}", self.a, self.b, indented(&lines.join("\n")))))
    }
}
