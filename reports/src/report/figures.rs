//! The statistics of one variant of one scenario.

use gauntlet_model::record::{Outcome, PnlPart};
use gauntlet_model::text::count;
use gauntlet_model::{EpisodeRecord, Excerpt, Measures, format_time};
use serde::Serialize;
use serde_json::Value;

use crate::grid::{exact_percent, price};
use crate::histories::{self, Overlap};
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
    /// How many independent trials its episodes are worth, where they share real prices.
    pub independent_seeds: f64,
    /// Which real prices they met, and what they have in common.
    pub history_notes: Vec<String>,
    /// The one of those that says what its seeds have in common.
    #[serde(skip)]
    pub overlap: Option<String>,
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
    /// The same at the report's `var_level`.
    pub var_usd: Option<f64>,
    pub cvar_usd: Option<f64>,
    pub mean_drawdown: Option<Estimate>,
    pub max_drawdown: Option<f64>,
    pub liquidation_rate: Option<Estimate>,
    /// The mean of each part of its PnL.
    pub pnl_parts_usd: Value,
    pub mean_yearly_return: Option<Estimate>,
    pub mean_sharpe: Option<Estimate>,
    pub mean_exposure: Option<Estimate>,
    /// If it ever had a position in a pool.
    pub liquidity: Option<LiquidityFigures>,
}

#[derive(Debug, Serialize)]
pub struct LiquidityFigures {
    /// The share of its positions' time.
    pub mean_time_in_range: Option<Estimate>,
    pub mean_fees_usd: Option<Estimate>,
    /// Loss versus rebalancing. A loss is positive.
    pub mean_lvr_usd: Option<Estimate>,
    /// A day, in its pool.
    pub volume_usd: Option<f64>,
    /// That at which its fees would have equalled that loss, over all episodes together.
    pub break_even_volume_usd: Option<f64>,
}

impl LiquidityFigures {
    fn new(measures: &[&Measures], worth: f64) -> Option<Self> {
        let providing: Vec<_> =
            measures.iter().filter(|one| one.seconds_open.is_some_and(|open| open > 0.0)).collect();
        let mean = |values: Vec<Option<f64>>| Sample::of(values).map(|sample| sample.worth(worth).mean());
        let in_all = |of: fn(&Measures) -> Option<f64>| {
            mean(measures.iter().map(|one| of(one).or(Some(0.0))).collect())
        };
        let sum = |of: fn(&Measures) -> Option<f64>| providing.iter().map(|one| of(one)).sum::<Option<f64>>();
        let volume_usd = sum(|one| one.volume_usd)
            .zip(sum(|one| one.seconds_open))
            .map(|(usd, open)| usd / open * 86_400.0);
        let lacking = sum(|one| one.lvr_usd).zip(sum(|one| one.fees_usd).filter(|fees| *fees > 0.0));
        let in_range = mean(providing.iter().map(|one| one.share_in_range).collect());
        (!providing.is_empty()).then(|| Self {
            mean_time_in_range: in_range.map(|share| share.within(0.0, 1.0)),
            mean_fees_usd: in_all(|one| one.fees_usd).map(|fees| fees.within(0.0, f64::MAX)),
            mean_lvr_usd: in_all(|one| one.lvr_usd),
            volume_usd,
            break_even_volume_usd: volume_usd
                .zip(lacking)
                .map(|(daily, (lvr, fees))| daily * lvr.max(0.0) / fees),
        })
    }
}

impl VariantFigures {
    /// What a reader must know before trusting them.
    pub fn notes(&self, var_level: f64) -> Vec<String> {
        let ended = self.agents.first().map_or(0, |agent| agent.episodes) as u64;
        let unfinished = (ended < self.counts.episodes).then(|| {
            format!(
                "The agents' figures leave out {} that did not reach the end.",
                count(self.counts.episodes - ended, "episode")
            )
        });
        let too_few = (ended > 0 && ended as f64 * var_level < 1.0 - 1e-9)
            .then(|| format!("With {}, VaR and CVaR tell little of the tail.", count(ended, "seed")));
        self.history_notes.iter().cloned().chain(unfinished).chain(too_few).collect()
    }

    pub(super) fn new(
        summary: &VariantSummary,
        episodes: &[EpisodeRecord],
        caveats: &[CaveatCount],
        strict: bool,
        var_level: f64,
    ) -> Self {
        let Overlap { worth, note, .. } = Overlap::of(episodes);
        let passed = summary.counts.passed;
        let judged = summary.counts.episodes - summary.counts.error;
        let property = |(index, counts): (usize, &PropertySummary)| PropertyFigures {
            met: counts.is_met() && counts.unanswered == 0,
            pass_rate: stats::rate_worth(counts.held, counts.held + counts.failed, worth),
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
            independent_seeds: worth,
            history_notes: history_notes(episodes).into_iter().chain(note.clone()).collect(),
            overlap: note,
            pass_rate: stats::rate_worth(passed, judged, worth),
            pass_k: [1, 2, 5, 10]
                .into_iter()
                .filter_map(|k| Some((k, stats::all_pass(passed, judged, k)?)))
                .collect(),
            properties: summary.properties.iter().enumerate().map(property).collect(),
            agents: summary
                .agents
                .iter()
                .enumerate()
                .map(|(index, agent)| {
                    AgentFigures::new(&agent.agent, &outcomes_of(episodes, index), worth, var_level)
                })
                .collect(),
        }
    }

    /// Adds what is known of each agent beyond its outcomes. `measures` are of this variant's episodes.
    pub fn add_measures(&mut self, measures: &[&Measures]) {
        let worth = self.independent_seeds;
        for agent in &mut self.agents {
            let own: Vec<_> =
                measures.iter().copied().filter(|one| *one.performance.agent == agent.agent).collect();
            let mean = |of: fn(&Measures) -> Option<f64>| {
                let sample =
                    Sample::of(own.iter().map(|one| of(one))).filter(|_| own.len() == agent.episodes);
                sample.map(|sample| sample.worth(worth).mean())
            };
            agent.mean_yearly_return = mean(|one| one.performance.yearly_return);
            agent.mean_sharpe = mean(|one| one.performance.sharpe);
            agent.mean_exposure =
                mean(|one| one.performance.exposure).map(|share| share.within(0.0, f64::MAX));
            agent.liquidity = LiquidityFigures::new(&own, worth);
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

/// For each token with real prices, their dates and whether they were scaled.
fn history_notes(episodes: &[EpisodeRecord]) -> Vec<String> {
    let mut by_token = std::collections::BTreeMap::<String, Vec<Excerpt>>::new();
    for excerpt in episodes.iter().flat_map(|episode| episode.history.excerpts()) {
        by_token.entry(excerpt.token.clone()).or_default().push(excerpt);
    }
    let note = |excerpts: &Vec<Excerpt>| {
        let first = &excerpts[0];
        if excerpts.iter().all(|other| other == first) {
            return histories::describe(first) + ".";
        }
        let [starts, ends] = excerpts
            .iter()
            .fold([u64::MAX, 0], |[starts, ends], it| [starts.min(it.starts), ends.max(it.ends)]);
        let is_scaled = excerpts.iter().any(|it| it.step == 0 && (it.scale - 1.0).abs() > 1e-9);
        let scaled =
            is_scaled.then(|| format!(", each seed scaled to open at {}", price(first.price * first.scale)));
        let [starts, ends] = [starts, ends].map(format_time);
        format!(
            "{} is parts of {} from {starts} to {ends}{}.",
            first.token,
            first.source,
            scaled.unwrap_or_default()
        )
    };
    by_token.values().map(note).collect()
}

/// Those of the agent with this index.
pub(super) fn outcomes_of(episodes: &[EpisodeRecord], agent: usize) -> Vec<&Outcome> {
    episodes.iter().filter_map(|episode| episode.outcomes.get(agent)).collect()
}

impl AgentFigures {
    fn new(agent: &str, outcomes: &[&Outcome], worth: f64, var_level: f64) -> Self {
        let sample = |of: &dyn Fn(&Outcome) -> Option<f64>| {
            Sample::of(outcomes.iter().map(|outcome| of(outcome))).map(|sample| sample.worth(worth))
        };
        let pnl = sample(&|one| one.pnl_usd);
        let vs_hold = sample(&|one| one.vs_hold_usd);
        let drawdown = sample(&|one| one.max_drawdown);
        let part = |part: &PnlPart| {
            (
                part.as_str(),
                sample(&|one| Some(one.pnl_parts?[*part as usize])).map(|sample| sample.mean().value),
            )
        };
        let [tail, asked] =
            [stats::TAIL, var_level].map(|share| pnl.as_ref().map(|pnl| pnl.tail_losses(share)));
        Self {
            agent: agent.to_owned(),
            episodes: outcomes.len(),
            mean_pnl_usd: pnl.as_ref().map(Sample::mean),
            median_pnl_usd: pnl.as_ref().map(Sample::median),
            mean_vs_hold_usd: vs_hold.as_ref().map(Sample::mean),
            median_vs_hold_usd: vs_hold.as_ref().map(Sample::median),
            var_5_usd: tail.map(|[var, _]| var),
            cvar_5_usd: tail.map(|[_, cvar]| cvar),
            var_usd: asked.map(|[var, _]| var),
            cvar_usd: asked.map(|[_, cvar]| cvar),
            mean_drawdown: drawdown.as_ref().map(Sample::mean).map(|mean| mean.within(0.0, f64::MAX)),
            max_drawdown: drawdown.map(|sample| sample.quantile(1.0)),
            liquidation_rate: stats::rate_worth(
                outcomes.iter().filter(|one| one.liquidations > 0).count() as u64,
                outcomes.len() as u64,
                worth,
            ),
            pnl_parts_usd: PnlPart::ALL.iter().map(part).collect(),
            mean_yearly_return: None,
            mean_sharpe: None,
            mean_exposure: None,
            liquidity: None,
        }
    }
}
