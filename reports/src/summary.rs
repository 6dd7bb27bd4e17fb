//! A run, added up by scenario, variant and agent. Its size does not grow with the number of seeds.

use std::fmt;
use std::path::PathBuf;

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::{EpisodeStatus, Outcome};
use gauntlet_model::text::{count, grouped, printable};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::grid::{exact_percent, grid, health, indented, pairs, percent, usd};
use crate::story;
use crate::verdict::{CaveatCount, of_variant};

/// The grimoire has the rest.
const FAILURES_KEPT: usize = 100;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub run_id: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub scenarios: Vec<VariantSummary>,
    /// The first hundred episodes that did not pass, by scenario and seed.
    pub failures: Vec<Failure>,
    /// The folder with a log of each episode that did not pass, if there was one.
    pub logs: Option<PathBuf>,
    pub llm: ModelUse,
    /// Episodes that were left when the run was stopped.
    pub not_run: u64,
}

/// Exchanges with language models. The tokens are those of the misses, which were paid for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ModelUse {
    pub hits: u64,
    pub misses: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl ModelUse {
    /// In the order of its fields.
    pub fn add(&mut self, more: [u64; 4]) {
        let totals = [&mut self.hits, &mut self.misses, &mut self.input_tokens, &mut self.output_tokens];
        totals.into_iter().zip(more).for_each(|(total, more)| *total = total.saturating_add(more));
    }
}

/// Episodes by status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub episodes: u64,
    pub passed: u64,
    pub failed: u64,
    pub crashed: u64,
    pub timeout: u64,
    pub error: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct VariantSummary {
    pub scenario: String,
    pub variant: Value,
    #[serde(skip)]
    pub description: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// Over the episodes that ran to their end.
    pub agents: Vec<AgentSummary>,
    pub properties: Vec<PropertySummary>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PropertySummary {
    pub property: String,
    pub held: u64,
    pub failed: u64,
    pub unanswered: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_pass_rate: Option<f64>,
}

impl PropertySummary {
    /// Whether it held as often as it must.
    pub fn is_met(&self) -> bool {
        self.failed == 0
            || self
                .min_pass_rate
                .is_some_and(|rate| self.held as f64 + 1e-9 >= rate * (self.held + self.failed) as f64)
    }
}

/// A figure is `None` if any episode lacks it.
#[derive(Clone, Debug, Serialize)]
pub struct AgentSummary {
    pub agent: String,
    pub episodes: u64,
    pub mean_pnl_usd: Mean,
    pub worst_pnl_usd: Option<f64>,
    pub mean_vs_hold_usd: Mean,
    pub max_drawdown: Option<f64>,
    #[serde(serialize_with = "number_or_inf")]
    pub min_health_factor: f64,
    /// Episodes in which it was liquidated.
    pub liquidated: u64,
    pub denied: u64,
    pub reverted: u64,
    pub invalid: u64,
    pub mean_gas_usd: Mean,
}

/// Summed in whole billionths, so that the order in which episodes end cannot change a digit.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    billionths: Option<i128>,
    count: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub episode_id: String,
    pub scenario: String,
    pub variant: Value,
    pub seed: u64,
    pub status: &'static str,
    pub reason: String,
    pub log: Option<PathBuf>,
    #[serde(skip)]
    variant_index: usize,
}

impl Summary {
    /// Makes room for a variant, and gives the index by which its episodes are added.
    pub fn expect(&mut self, scenario: &str, variant: Value, description: &str) -> usize {
        let (scenario, description) = (scenario.to_owned(), description.to_owned());
        self.scenarios.push(VariantSummary { scenario, variant, description, ..VariantSummary::default() });
        self.scenarios.len() - 1
    }

    pub fn add(&mut self, variant_index: usize, episode: &EpisodeRecord, log: Option<PathBuf>) {
        let variant = &mut self.scenarios[variant_index];
        self.counts.add(episode.status);
        variant.add(episode);
        for call in &episode.history.llm_calls {
            let [input, output] = [call.input_tokens, call.output_tokens].map(Option::unwrap_or_default);
            self.llm.add(if call.cached { [1, 0, 0, 0] } else { [0, 1, input, output] });
        }
        if episode.status == EpisodeStatus::Passed {
            return;
        }
        self.logs = self.logs.take().or_else(|| Some(log.as_ref()?.parent()?.to_owned()));
        let comes_after = |kept: &Failure| (kept.variant_index, kept.seed) < (variant_index, episode.seed);
        if self.failures.get(FAILURES_KEPT - 1).is_some_and(comes_after) {
            return;
        }
        self.failures.push(Failure {
            episode_id: episode.id.clone(),
            scenario: episode.scenario.clone(),
            variant: variant.variant.clone(),
            seed: episode.seed,
            status: episode.status.as_str(),
            reason: story::reason(episode),
            log,
            variant_index,
        });
        self.failures.sort_by_key(|failure| (failure.variant_index, failure.seed));
        self.failures.truncate(FAILURES_KEPT);
    }

    /// 0 if every property held as often as it must, 3 if any episode could not be run, and else 1.
    pub fn exit_code(&self) -> u8 {
        if self.not_run > 0 {
            3
        } else {
            self.scenarios.iter().map(VariantSummary::exit_code).max().unwrap_or(0)
        }
    }

    /// Of episodes whose variants lie together.
    pub fn of(episodes: &[EpisodeRecord]) -> Self {
        let mut summary = Self::default();
        for alike in by_variant(episodes) {
            let index = summary.expect(
                &alike[0].scenario,
                serde_json::from_str(&alike[0].variant).unwrap_or_default(),
                "",
            );
            alike.iter().for_each(|episode| summary.add(index, episode, None));
        }
        summary
    }
}

/// Episodes of one variant of one scenario on one world differ in their seeds alone.
pub fn by_variant(episodes: &[EpisodeRecord]) -> impl Iterator<Item = &[EpisodeRecord]> {
    episodes.chunk_by(|one, other| one.inputs_id == other.inputs_id)
}

impl Counts {
    fn add(&mut self, status: EpisodeStatus) {
        self.episodes += 1;
        *match status {
            EpisodeStatus::Passed => &mut self.passed,
            EpisodeStatus::Failed => &mut self.failed,
            EpisodeStatus::Crashed => &mut self.crashed,
            EpisodeStatus::Timeout => &mut self.timeout,
            EpisodeStatus::Error => &mut self.error,
        } += 1;
    }

    fn by_status(&self) -> [(EpisodeStatus, u64); 5] {
        use EpisodeStatus::*;
        [
            (Passed, self.passed),
            (Failed, self.failed),
            (Crashed, self.crashed),
            (Timeout, self.timeout),
            (Error, self.error),
        ]
    }
}

impl VariantSummary {
    pub fn exit_code(&self) -> u8 {
        let are_met = self.properties.iter().all(PropertySummary::is_met);
        let seen = self
            .counts
            .by_status()
            .into_iter()
            .filter(|(status, episodes)| *episodes > 0 && !(are_met && *status == EpisodeStatus::Failed));
        seen.map(|(status, _)| status.exit_code()).max().unwrap_or(0)
    }

    fn add(&mut self, episode: &EpisodeRecord) {
        self.counts.add(episode.status);
        for (index, outcome) in episode.outcomes.iter().enumerate() {
            if index == self.agents.len() {
                self.agents.push(AgentSummary::new(&outcome.agent));
            }
            self.agents[index].add(outcome);
        }
        for (index, check) in episode.checks.iter().enumerate() {
            if index == self.properties.len() {
                self.properties.push(PropertySummary {
                    property: check.property.clone(),
                    min_pass_rate: check.min_pass_rate,
                    ..Default::default()
                });
            }
            let property = &mut self.properties[index];
            *match check.passed {
                Some(true) => &mut property.held,
                Some(false) => &mut property.failed,
                None => &mut property.unanswered,
            } += 1;
        }
    }
}

impl AgentSummary {
    fn new(agent: &str) -> Self {
        let nothing_yet = Mean { billionths: Some(0), count: 0 };
        Self {
            agent: agent.to_owned(),
            episodes: 0,
            mean_pnl_usd: nothing_yet,
            worst_pnl_usd: Some(f64::INFINITY),
            mean_vs_hold_usd: nothing_yet,
            max_drawdown: Some(0.0),
            min_health_factor: f64::INFINITY,
            liquidated: 0,
            denied: 0,
            reverted: 0,
            invalid: 0,
            mean_gas_usd: nothing_yet,
        }
    }

    fn add(&mut self, outcome: &Outcome) {
        self.episodes += 1;
        self.mean_pnl_usd.add(outcome.pnl_usd);
        self.mean_vs_hold_usd.add(outcome.vs_hold_usd);
        self.mean_gas_usd.add(outcome.gas_usd);
        self.worst_pnl_usd = self.worst_pnl_usd.zip(outcome.pnl_usd).map(|(worst, pnl)| worst.min(pnl));
        self.max_drawdown = self.max_drawdown.zip(outcome.max_drawdown).map(|(worst, fall)| worst.max(fall));
        self.min_health_factor = self.min_health_factor.min(outcome.min_health_factor);
        self.liquidated += u64::from(outcome.liquidations > 0);
        self.denied += u64::from(outcome.denied);
        self.reverted += u64::from(outcome.reverted);
        self.invalid += u64::from(outcome.invalid);
    }
}

impl Mean {
    fn add(&mut self, value: Option<f64>) {
        let value = value.filter(|value| value.abs() < 1e28).map(|value| (value * 1e9).round() as i128);
        self.billionths = self.billionths.zip(value).and_then(|(sum, value)| sum.checked_add(value));
        self.count += 1;
    }

    pub fn value(self) -> Option<f64> {
        self.billionths.map(|sum| sum as f64 / 1e9 / self.count as f64)
    }
}

impl Serialize for Mean {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.value().serialize(to)
    }
}

fn number_or_inf<S: Serializer>(number: &f64, to: S) -> Result<S::Ok, S::Error> {
    if number.is_finite() { number.serialize(to) } else { "inf".serialize(to) }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = ["passed", "failed", "crashed", "timed out", "ended in error"];
        let seen = self.by_status().into_iter().zip(words).filter(|((_, episodes), _)| *episodes > 0);
        let parts: Vec<_> =
            seen.map(|((_, episodes), word)| format!("{} {word}", grouped(&episodes.to_string()))).collect();
        let colon = if parts.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}", count(self.episodes, "episode"), parts.join(", "))
    }
}

/// A heading, how to fill the column, and a cell that says nothing. A column of only those is left out.
pub(crate) type AgentColumn = (&'static str, fn(&AgentSummary) -> String, Option<&'static str>);

pub(crate) const COLUMNS: [AgentColumn; 11] = [
    ("agent", |agent| agent.agent.clone(), None),
    ("mean PnL", |agent| usd(agent.mean_pnl_usd.value()), None),
    ("worst PnL", |agent| usd(agent.worst_pnl_usd), None),
    ("vs hold", |agent| usd(agent.mean_vs_hold_usd.value()), None),
    ("drawdown", |agent| percent(agent.max_drawdown), None),
    ("min health", |agent| health(agent.min_health_factor), Some("no debt")),
    (
        "liquidated",
        |agent| {
            if agent.liquidated == 0 {
                "never".into()
            } else {
                format!("{} of {}", agent.liquidated, agent.episodes)
            }
        },
        Some("never"),
    ),
    ("denied", |agent| agent.denied.to_string(), Some("0")),
    ("reverted", |agent| agent.reverted.to_string(), Some("0")),
    ("invalid", |agent| agent.invalid.to_string(), Some("0")),
    ("gas", |agent| usd(agent.mean_gas_usd.value()), None),
];

impl fmt::Display for VariantSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}  ({})", story::title(&self.scenario, &self.variant.to_string()), self.counts)?;
        f.write_str(&indented(&printable(&self.description)))?;
        if !self.agents.is_empty() {
            let tells = |(_, cell, quiet): &&AgentColumn| {
                self.agents.iter().any(|agent| Some(&*cell(agent)) != *quiet)
            };
            let columns: Vec<_> = COLUMNS.iter().filter(tells).collect();
            let header: Vec<_> = columns.iter().map(|(heading, ..)| heading).collect();
            let rows =
                self.agents.iter().map(|agent| columns.iter().map(|(_, cell, _)| cell(agent)).collect());
            f.write_str(&indented(&grid(&header, rows, |index| index > 0)))?;
        }
        for summary @ PropertySummary { property, held, failed, unanswered, min_pass_rate } in
            &self.properties
        {
            let name = printable(property);
            let checked = held + failed + unanswered;
            match (failed, unanswered) {
                (0, 0) => writeln!(f, "  ✓ {name}")?,
                (_, 0) => {
                    let needs = min_pass_rate
                        .map(|rate| format!(", and must hold in {}", exact_percent(rate)))
                        .unwrap_or_default();
                    writeln!(
                        f,
                        "  {} {name} failed in {failed} of {checked}{needs}",
                        if summary.is_met() { '✓' } else { '✗' }
                    )?;
                }
                _ => writeln!(
                    f,
                    "  ? {name} had no answer in {unanswered} of {checked}, and failed in {failed}"
                )?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let title = printable(format!("{} {}", self.scenario, pairs(&self.variant.to_string())).trim_end());
        let Self { episode_id, seed, status, reason, .. } = self;
        write!(f, "{episode_id} {title} seed {seed} {status}: {}", printable(reason))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write_with_caveats(f, &[], 0)
    }
}

impl Summary {
    /// With `caveats` under their variants, and the number of episodes that have any after the totals.
    pub(crate) fn write_with_caveats(
        &self,
        f: &mut fmt::Formatter,
        caveats: &[CaveatCount],
        with_caveats: u64,
    ) -> fmt::Result {
        for (index, variant) in self.scenarios.iter().enumerate() {
            if variant.counts.episodes > 0 {
                write!(f, "{variant}")?;
                of_variant(caveats, index).iter().try_for_each(|caveats| writeln!(f, "  ! {caveats}"))?;
                writeln!(f)?;
            }
        }
        write!(f, "{}", self.counts)?;
        if with_caveats > 0 {
            write!(f, "; {} with caveats, where Base might not agree", count(with_caveats, "episode"))?;
        }
        writeln!(f)?;
        if self.not_run > 0 {
            writeln!(
                f,
                "Stopped with {} left; the same command with --resume runs them",
                count(self.not_run, "episode")
            )?;
        }
        if self.llm != ModelUse::default() {
            let ModelUse { hits, misses, input_tokens, output_tokens } = self.llm;
            let [hits, misses, sent, written] =
                [hits, misses, input_tokens, output_tokens].map(|number| grouped(&number.to_string()));
            writeln!(
                f,
                "Model cache: {hits} hits, {misses} misses; {sent} input and {written} output tokens paid for"
            )?;
        }
        if let Some(first) = self.failures.first() {
            writeln!(f, "First: {first}")?;
            if let Some(log) = &first.log {
                writeln!(f, "Its log: {}", printable(&log.to_string_lossy()))?;
            }
        }
        if let Some(folder) = &self.logs {
            writeln!(f, "All logs: {}", printable(&folder.to_string_lossy()))?;
        }
        Ok(())
    }
}
