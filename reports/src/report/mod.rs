//! A report on many episodes: its figures, which are also its JSON, and the forms that it takes.

mod chart;
mod figures;
mod heat;
mod page;
mod render;
mod timeline;

use gauntlet_model::EpisodeRecord;
use gauntlet_model::text::{count, grouped};
use serde::Serialize;

pub use self::figures::{AgentFigures, LiquidityFigures, PropertyFigures, VariantFigures};
pub use self::page::{Exhibits, Fan};
pub use self::render::Form;
use crate::search::Told;
use crate::{CaveatCount, Counts, Failure, Verdict, by_variant};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Which episodes it is about.
    pub about: String,
    pub verdict: String,
    /// What `gauntlet run` would exit with.
    pub exit_code: u8,
    /// Each reason why it did not pass.
    pub findings: Vec<String>,
    #[serde(flatten)]
    pub counts: Counts,
    /// Episodes of its run that are not stored: it was stopped or is still going, or a shard is missing.
    pub not_run: u64,
    /// Episodes that have any caveat.
    pub with_caveats: u64,
    pub caveats: Vec<CaveatCount>,
    /// Whether a caveat keeps it from passing.
    pub strict: bool,
    /// The share of episodes that VaR and CVaR are about.
    pub var_level: f64,
    pub scenarios: Vec<VariantFigures>,
    /// The newest first.
    pub searches: Vec<Search>,
    pub denials: Vec<Denials>,
    /// The first hundred episodes that did not pass.
    pub failures: Vec<Failure>,
}

#[derive(Debug, Serialize, serde::Deserialize)]
pub struct Search {
    #[serde(default)]
    pub command: String,
    pub told: Told,
    /// The rest of what its `--json` printed.
    #[serde(flatten)]
    pub figures: serde_json::Map<String, serde_json::Value>,
}

/// The calls of one agent that one key of its grant stopped.
#[derive(Debug, Serialize)]
pub struct Denials {
    pub scenario: String,
    pub agent: String,
    pub grant_key: String,
    pub calls: u64,
    pub episodes: u64,
    pub example: String,
}

impl Report {
    /// Each variant's episodes must lie together.
    pub fn new(
        about: String,
        episodes: &[EpisodeRecord],
        denials: Vec<Denials>,
        not_run: u64,
        strict: bool,
        var_level: f64,
    ) -> Self {
        let mut judged = Verdict::of(episodes);
        judged.summary.not_run = not_run;
        let mut scenarios: Vec<_> = by_variant(episodes)
            .enumerate()
            .map(|(index, alike)| {
                VariantFigures::new(
                    &judged.summary.scenarios[index],
                    alike,
                    judged.caveats_of(index),
                    strict,
                    var_level,
                )
            })
            .collect();
        let exit_code = judged.exit_code(strict);
        let Verdict { summary, with_caveats, caveats } = judged;
        // A scenario that was edited between runs keeps its name.
        let mut seen = std::collections::BTreeMap::<String, usize>::new();
        for variant in &mut scenarios {
            let versions =
                seen.entry(variant.title.clone()).and_modify(|versions| *versions += 1).or_insert(1);
            variant.title.extend((*versions > 1).then(|| format!(" (version {versions})")));
        }
        let Counts { episodes: all, failed, error, .. } = summary.counts;
        let are_judged = scenarios.iter().any(|variant| !variant.properties.is_empty());
        let mut verdict = match summary.exit_code() {
            _ if all == 0 => "There are no episodes to report on".to_owned(),
            0 if exit_code != 0 => "Not passed: no property is broken, but the report is strict".to_owned(),
            0 if !are_judged => {
                format!("{} ran to the end, with no property to check", count(all, "episode"))
            }
            0 if failed == 0 => format!("Passed: every property held in {}", count(all, "episode")),
            0 => "Passed: every property held as often as it must".to_owned(),
            _ if error == 0 && scenarios.iter().all(|variant| variant.is_sound()) => {
                format!(
                    "Incomplete: only {} of {} are stored",
                    grouped(&all.to_string()),
                    count(all + not_run, "episode")
                )
            }
            _ if scenarios.iter().all(|variant| variant.is_sound()) => {
                format!("Incomplete: {} of {} could not be run", error, count(all, "episode"))
            }
            _ => format!(
                "Failed: {} of {} did not pass",
                grouped(&(all - summary.counts.passed).to_string()),
                count(all, "episode")
            ),
        };
        if with_caveats > 0 {
            verdict += &format!("; {} with caveats", count(with_caveats, "episode"));
        }
        let missing = (not_run > 0).then(|| {
            format!(
                "{} did not run: the run was stopped or is still going, or a shard is missing",
                count(not_run, "episode")
            )
        });
        let findings =
            missing.into_iter().chain(scenarios.iter().flat_map(VariantFigures::findings)).collect();
        Self {
            about,
            verdict,
            exit_code,
            findings,
            counts: summary.counts,
            not_run,
            with_caveats,
            caveats,
            strict,
            var_level,
            scenarios,
            searches: Vec::new(),
            denials,
            failures: summary.failures,
        }
    }

    /// They change no verdict, but a report on nothing else is headed by the newest.
    pub fn add_searches(&mut self, searches: Vec<Search>) {
        if let Some(newest) = searches.first().filter(|_| self.counts.episodes == 0) {
            self.verdict.clone_from(&newest.told.headline);
        }
        self.searches = searches;
    }
}
