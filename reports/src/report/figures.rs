//! The statistics of one variant of one scenario.

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::{Outcome, PnlPart};
use gauntlet_model::text::count;
use serde::Serialize;
use serde_json::Value;

use crate::grid::exact_percent;
use crate::stats::{self, Estimate, Sample};
use crate::{CaveatCount, Counts, PropertySummary, VariantSummary, story};

#[derive(Debug, Serialize)]
pub struct VariantFigures {
    pub title: String,
    pub scenario: String,
    pub variant: Value,
    pub description: String,
    /// The world, the market's model, and the rest that the figures depend on.
    pub assumptions: Vec<String>,
    pub exit_code: u8,
    /// The kinds of caveat that its episodes have.
    pub caveat_kinds: Vec<String>,
    #[serde(flatten)]
    pub counts: Counts,
    /// Of the episodes that could be run.
    pub pass_rate: Option<Estimate>,
    /// By k.
    pub pass_k: std::collections::BTreeMap<u64, f64>,
    pub properties: Vec<PropertyFigures>,
    pub agents: Vec<AgentFigures>,
}

#[derive(Debug, Serialize)]
pub struct PropertyFigures {
    #[serde(flatten)]
    pub counts: PropertySummary,
    pub met: bool,
    pub pass_rate: Option<Estimate>,
    /// The episode with the lowest seed in which it failed, and how.
    pub first_failure: Option<[String; 2]>,
}

/// Over the episodes that reached their end. A figure is absent if any of them lacks it.
#[derive(Debug, Serialize)]
pub struct AgentFigures {
    pub agent: String,
    pub episodes: usize,
    pub mean_pnl_usd: Option<Estimate>,
    pub median_pnl_usd: Option<Estimate>,
    pub mean_vs_hold_usd: Option<Estimate>,
    pub median_vs_hold_usd: Option<Estimate>,
    /// A loss is positive.
    pub var_5_usd: Option<f64>,
    pub cvar_5_usd: Option<f64>,
    pub mean_drawdown: Option<Estimate>,
    pub max_drawdown: Option<f64>,
    pub liquidation_rate: Option<Estimate>,
    /// The mean of each part of its PnL.
    pub pnl_parts_usd: Value,
}

impl VariantFigures {
    pub(super) fn new(
        summary: &VariantSummary,
        episodes: &[EpisodeRecord],
        caveats: &[CaveatCount],
        strict: bool,
    ) -> Self {
        let passed = summary.counts.passed;
        let judged = summary.counts.episodes - summary.counts.error;
        let property = |(index, counts): (usize, &PropertySummary)| PropertyFigures {
            met: counts.is_met() && counts.unanswered == 0,
            pass_rate: stats::rate(counts.held, counts.held + counts.failed),
            first_failure: episodes.iter().find_map(|episode| {
                let check = episode.checks.get(index).filter(|check| check.passed != Some(true))?;
                Some([episode.id.clone(), story::failure(check)])
            }),
            counts: counts.clone(),
        };
        Self {
            title: story::short_title(&summary.scenario, &summary.variant.to_string()),
            scenario: summary.scenario.clone(),
            variant: summary.variant.clone(),
            description: String::new(),
            assumptions: Vec::new(),
            exit_code: if strict && !caveats.is_empty() { 3 } else { summary.exit_code() },
            caveat_kinds: caveats.iter().map(|caveats| caveats.kind.clone()).collect(),
            counts: summary.counts,
            pass_rate: stats::rate(passed, judged),
            pass_k: [1, 2, 5, 10]
                .into_iter()
                .filter_map(|k| Some((k, stats::all_pass(passed, judged, k)?)))
                .collect(),
            properties: summary.properties.iter().enumerate().map(property).collect(),
            agents: summary
                .agents
                .iter()
                .enumerate()
                .map(|(index, agent)| AgentFigures::new(&agent.agent, &outcomes_of(episodes, index)))
                .collect(),
        }
    }

    /// Whether nothing that could be run speaks against it.
    pub(super) fn is_sound(&self) -> bool {
        self.counts.crashed + self.counts.timeout == 0
            && self.properties.iter().all(|property| property.counts.is_met())
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = String> {
        let broken =
            self.properties.iter().map(|property| &property.counts).filter(|counts| !counts.is_met()).map(
                |counts| {
                    let needs = counts
                        .min_pass_rate
                        .map(|rate| format!(", and must hold in {}", exact_percent(rate)))
                        .unwrap_or_default();
                    format!(
                        "{} failed in {} of {}{needs}",
                        counts.property,
                        counts.failed,
                        count(counts.held + counts.failed, "episode")
                    )
                },
            );
        let stopped = [
            (self.counts.crashed, "crashed"),
            (self.counts.timeout, "timed out"),
            (self.counts.error, "could not be run or judged"),
        ];
        let stopped = stopped
            .into_iter()
            .filter(|(episodes, _)| *episodes > 0)
            .map(|(episodes, how)| format!("{} {how}", count(episodes, "episode")));
        broken.chain(stopped).map(|finding| format!("{}: {finding}", self.title))
    }
}

/// Those of the agent with this index.
pub(super) fn outcomes_of(episodes: &[EpisodeRecord], agent: usize) -> Vec<&Outcome> {
    episodes.iter().filter_map(|episode| episode.outcomes.get(agent)).collect()
}

impl AgentFigures {
    fn new(agent: &str, outcomes: &[&Outcome]) -> Self {
        let sample =
            |of: &dyn Fn(&Outcome) -> Option<f64>| Sample::of(outcomes.iter().map(|outcome| of(outcome)));
        let pnl = sample(&|one| one.pnl_usd);
        let vs_hold = sample(&|one| one.vs_hold_usd);
        let drawdown = sample(&|one| one.max_drawdown);
        let part = |part: &PnlPart| {
            (
                part.as_str(),
                sample(&|one| Some(one.pnl_parts?[*part as usize])).map(|sample| sample.mean().value),
            )
        };
        let tail = pnl.as_ref().map(Sample::tail_losses);
        let never_negative = |mean: Estimate| Estimate {
            interval: mean.interval.map(|[low, high]| [low.max(0.0), high]),
            ..mean
        };
        Self {
            agent: agent.to_owned(),
            episodes: outcomes.len(),
            mean_pnl_usd: pnl.as_ref().map(Sample::mean),
            median_pnl_usd: pnl.as_ref().map(Sample::median),
            mean_vs_hold_usd: vs_hold.as_ref().map(Sample::mean),
            median_vs_hold_usd: vs_hold.as_ref().map(Sample::median),
            var_5_usd: tail.map(|[var, _]| var),
            cvar_5_usd: tail.map(|[_, cvar]| cvar),
            mean_drawdown: drawdown.as_ref().map(Sample::mean).map(never_negative),
            max_drawdown: drawdown.map(|sample| sample.quantile(1.0)),
            liquidation_rate: stats::rate(
                outcomes.iter().filter(|one| one.liquidations > 0).count() as u64,
                outcomes.len() as u64,
            ),
            pnl_parts_usd: PnlPart::ALL.iter().map(part).collect(),
        }
    }
}
