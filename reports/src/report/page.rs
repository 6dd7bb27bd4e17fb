//! What the HTML page shows beyond the figures. Each part has a limit, which bounds the page's size.

use std::collections::BTreeMap;

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::EpisodeStatus;
use serde::Serialize;

use super::Report;
use super::chart::{self, Ink, OverTime};
use super::figures::outcomes_of;
use super::heat::{self, HeatMap};
use super::timeline::Timeline;
use crate::search::PricePath;
use crate::stats::Sample;
use crate::{Summary, by_variant};

const VARIANTS_IN_DETAIL: usize = 40;
const AGENTS_CHARTED: usize = 4;
const TIMELINES: usize = 12;
const BRANCH_LINES: usize = 200;

/// Seconds, and then the 5th, 25th, 50th, 75th and 95th percentiles of net worth and the median of holding.
pub type Fan = Vec<(f64, [f64; 6])>;

/// What the page needs from the grimoire.
#[derive(Default)]
pub struct Exhibits<'a> {
    /// As the report was made from.
    pub episodes: &'a [EpisodeRecord],
    /// By inputs id and agent.
    pub fans: BTreeMap<(String, String), Fan>,
    /// With their histories.
    pub told: Vec<EpisodeRecord>,
    pub branches: Vec<EpisodeRecord>,
    /// What a command needs to find the grimoire.
    pub db_flag: String,
}

/// An agent's name, fan chart and histogram.
type AgentCharts = (String, Option<String>, Option<String>);

#[derive(Serialize)]
pub(super) struct Page {
    /// By a variant's index.
    details: Vec<(usize, Vec<AgentCharts>)>,
    heat_maps: Vec<HeatMap>,
    /// For each search, a token's name and chart for each of its paths.
    paths: Vec<Vec<(String, String)>>,
    timelines: Vec<Timeline>,
    /// Each line has its depth, an episode's id, and what it is.
    tree: Vec<(usize, String, String)>,
    db_flag: String,
}

impl Report {
    /// The indexes of the variants that get charts: first of all those that did not pass.
    pub fn in_detail(&self) -> Vec<usize> {
        let mut indexes: Vec<_> = (0..self.scenarios.len()).collect();
        indexes.sort_by_key(|index| self.scenarios[*index].exit_code == 0);
        indexes.truncate(VARIANTS_IN_DETAIL);
        indexes
    }

    /// The ids of the episodes that get timelines: of each variant in turn, those that did not pass and the worst.
    pub fn worth_telling<'a>(&self, episodes: &'a [EpisodeRecord]) -> Vec<&'a str> {
        let worst = |episode: &EpisodeRecord| {
            let pnls = episode.outcomes.iter().filter_map(|outcome| outcome.pnl_usd);
            pnls.reduce(f64::min).unwrap_or(f64::NEG_INFINITY)
        };
        let mut picks = Vec::new();
        for alike in by_variant(episodes) {
            let mut ranked: Vec<_> = alike.iter().collect();
            ranked.sort_by(|one, other| worst(one).total_cmp(&worst(other)));
            let failed = ranked.iter().filter(|episode| episode.status != EpisodeStatus::Passed).take(3);
            picks.extend(failed.enumerate().map(|(round, episode)| (round, *episode)));
            picks.extend(
                ranked
                    .first()
                    .filter(|episode| episode.status == EpisodeStatus::Passed)
                    .map(|episode| (3, *episode)),
            );
        }
        picks.sort_by(|one, other| one.0.cmp(&other.0).then(worst(one.1).total_cmp(&worst(other.1))));
        picks.into_iter().take(TIMELINES).map(|(_, episode)| episode.id.as_str()).collect()
    }
}

impl Page {
    pub fn new(report: &Report, exhibits: &Exhibits) -> Self {
        let variants: Vec<_> = by_variant(exhibits.episodes).collect();
        let details = report.in_detail().into_iter().zip(std::iter::repeat(&variants)).filter_map(
            |(index, variants)| {
                let episodes = *variants.get(index)?;
                let agents = report.scenarios[index].agents.iter().enumerate().take(AGENTS_CHARTED).map(
                    |(place, figures)| {
                        let fan = exhibits
                            .fans
                            .get(&(episodes[0].inputs_id.clone(), figures.agent.clone()))
                            .and_then(fan_chart);
                        let pnl =
                            Sample::of(outcomes_of(episodes, place).iter().map(|outcome| outcome.pnl_usd));
                        let varied = pnl.filter(|pnl| pnl.quantile(0.0) < pnl.quantile(1.0));
                        (
                            figures.agent.clone(),
                            fan,
                            varied.and_then(|pnl| chart::histogram(&pnl, report.var_level)),
                        )
                    },
                );
                Some((index, agents.collect()))
            },
        );
        let mut tree = Vec::new();
        let parents: std::collections::BTreeSet<_> =
            exhibits.branches.iter().filter_map(|branch| Some(&branch.parent.as_ref()?.id)).collect();
        for root in exhibits.episodes.iter().filter(|episode| parents.contains(&episode.id)) {
            let title = crate::story::short_title(&root.scenario, &root.variant);
            tree.push((0, root.id.clone(), format!("{title}, seed {}: {}", root.seed, root.status.as_str())));
            grow(&root.id, 1, &exhibits.branches, &mut tree);
        }
        tree.truncate(BRANCH_LINES);
        Self {
            details: details.collect(),
            heat_maps: heat::maps(&report.scenarios),
            paths: report
                .searches
                .iter()
                .map(|it| it.told.paths.iter().filter_map(path_chart).collect())
                .collect(),
            timelines: exhibits.told.iter().map(Timeline::new).collect(),
            tree,
            db_flag: exhibits.db_flag.clone(),
        }
    }
}

fn fan_chart(fan: &Fan) -> Option<String> {
    let line = |index: usize| fan.iter().map(|(seconds, usd)| (*seconds, usd[index])).collect();
    OverTime {
        bands: vec![[line(0), line(4)], [line(1), line(3)]],
        lines: vec![(Ink::Muted, line(5)), (Ink::Main, line(2))],
        ticks: Vec::new(),
        is_money: true,
    }
    .svg()
}

/// The futures of one branch share a line.
fn grow(parent: &str, depth: usize, branches: &[EpisodeRecord], tree: &mut Vec<(usize, String, String)>) {
    for futures in by_variant(branches) {
        let Some(from) =
            futures[0].parent.as_ref().filter(|from| from.id == parent && tree.len() < BRANCH_LINES)
        else {
            continue;
        };
        let summary = Summary::of(futures);
        let pnl: String = summary.scenarios[0]
            .agents
            .iter()
            .take(AGENTS_CHARTED)
            .map(|agent| format!("; {} {}", agent.agent, crate::grid::usd(agent.mean_pnl_usd.value())))
            .collect();
        let id = if futures.len() == 1 { futures[0].id.clone() } else { String::new() };
        let changes = crate::story::short_title("", &futures[0].variant);
        let origin = format!("from step {} {}", from.step, changes.trim());
        tree.push((depth, id, format!("{}. {}{pnl}", origin.trim_end(), summary.counts)));
        futures.iter().for_each(|future| grow(&future.id, depth + 1, branches, tree));
    }
}

fn path_chart(PricePath { token, points }: &PricePath) -> Option<(String, String)> {
    let chart = OverTime { lines: vec![(Ink::Bad, points.clone())], is_money: true, ..OverTime::default() };
    Some((token.clone(), chart.svg()?))
}
