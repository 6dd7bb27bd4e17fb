//! One episode on the page: its prices, its agents' worth and health, and what was called and said.

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::{CallStatus, Mark};
use serde::Serialize;

use super::chart::{Ink, OverTime, Points};
use crate::story;

const MAX_POINTS: usize = 300;
const MAX_STORY_CHARS: usize = 60_000;
/// A health factor above this is of no interest, and would flatten the rest.
const HEALTH_SHOWN: f64 = 3.0;

/// The ink and the name of each line.
type Legend = &'static [(&'static str, &'static str)];

#[derive(Serialize)]
pub(super) struct Timeline {
    id: String,
    title: String,
    seed: u64,
    status: &'static str,
    reason: String,
    /// Each has a caption, a legend and its SVG.
    charts: Vec<(String, Legend, String)>,
    story: String,
}

/// Keeps the lowest and the highest of each stretch, so that no dip is lost.
fn thinned(points: Points) -> Points {
    let stretches = points.chunks(points.len().div_ceil(MAX_POINTS / 2).max(1));
    let extremes = stretches.flat_map(|stretch| {
        let mut ends = [
            stretch.iter().min_by(|a, b| a.1.total_cmp(&b.1)),
            stretch.iter().max_by(|a, b| a.1.total_cmp(&b.1)),
        ]
        .map(|end| *end.unwrap_or(&stretch[0]));
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        ends
    });
    let mut kept: Points = extremes.collect();
    kept.dedup();
    kept
}

impl Timeline {
    pub fn new(episode: &EpisodeRecord) -> Self {
        let history = &episode.history;
        let since =
            |time: u64| time.saturating_sub(history.steps.first().map_or(0, |first| first.time)) as f64;
        let mut charts = Vec::new();
        for token in history.prices.iter().filter(|point| point.step == 0).map(|point| &point.token) {
            let path = |is_oracle: bool| {
                let points = history.prices.iter().filter(|point| point.token == *token);
                let prices = points.filter_map(|point| {
                    let price = if is_oracle { point.oracle } else { point.reference }?;
                    Some((since(point.time), price.to_f64()))
                });
                thinned(prices.collect())
            };
            let lines = vec![(Ink::Second, path(true)), (Ink::Main, path(false))];
            let moves = lines.iter().any(|(_, points)| points.windows(2).any(|pair| pair[0].1 != pair[1].1));
            let chart = OverTime { lines, is_money: true, ..OverTime::default() }.svg().filter(|_| moves);
            let legend = &[("main", "market"), ("second", "oracle, where it differs")][..];
            charts.extend(chart.map(|svg| (format!("Price of {token}"), legend, svg)));
        }
        charts.truncate(2);
        let mut agents: Vec<_> =
            history.marks.iter().filter(|mark| mark.step == 0).map(|mark| &mark.agent).collect();
        let outcome = |agent| episode.outcomes.iter().find(|outcome| outcome.agent == agent);
        let pnl = |agent| outcome(agent).and_then(|outcome| outcome.pnl_usd).unwrap_or(0.0);
        agents.sort_by(|one, other| pnl((*one).clone()).total_cmp(&pnl((*other).clone())));
        for agent in agents.into_iter().take(2) {
            let path = |of: fn(&Mark) -> Option<f64>| {
                let own = history.marks.iter().filter(|mark| mark.agent == *agent);
                thinned(own.filter_map(|mark| Some((since(mark.time), of(mark)?))).collect())
            };
            let calls = history.tool_calls.iter().filter(|call| call.agent == *agent).filter_map(|call| {
                Some((
                    call.status == CallStatus::Ok,
                    history.steps.get(usize::try_from(call.step).ok()?)?.time,
                ))
            });
            let calls: std::collections::BTreeSet<_> = calls.map(|(is_ok, time)| (!is_ok, time)).collect();
            let ticks = calls
                .iter()
                .step_by(calls.len() / MAX_POINTS + 1)
                .map(|(failed, time)| (if *failed { Ink::Bad } else { Ink::Good }, since(*time)))
                .collect();
            let worth = OverTime {
                lines: vec![
                    (Ink::Muted, path(|mark| mark.hold_usd)),
                    (Ink::Main, path(|mark| mark.net_worth_usd)),
                ],
                ticks,
                is_money: true,
                bands: Vec::new(),
            };
            let legend = &[
                ("main", "net worth"),
                ("muted", "holding"),
                ("good", "a call"),
                ("bad", "one that failed"),
            ][..];
            charts.extend(worth.svg().map(|svg| (format!("Net worth of {agent}"), legend, svg)));
            let health = path(|mark| Some(mark.min_health_factor.min(HEALTH_SHOWN)));
            let floor =
                health.first().into_iter().chain(health.last()).map(|(seconds, _)| (*seconds, 1.0)).collect();
            let has_loan = health.iter().any(|(_, factor)| *factor < HEALTH_SHOWN);
            let chart =
                OverTime { lines: vec![(Ink::Bad, floor), (Ink::Main, health)], ..OverTime::default() }
                    .svg()
                    .filter(|_| has_loan);
            let legend = &[("main", "lowest in each step, up to 3"), ("bad", "liquidation")][..];
            charts.extend(chart.map(|svg| (format!("Health of {agent}"), legend, svg)));
        }
        let mut told = story::timeline(episode);
        if let Some((end, _)) = told.char_indices().nth(MAX_STORY_CHARS) {
            told.replace_range(end.., "\n... `gauntlet show` has the rest");
        }
        let title = story::short_title(&episode.scenario, &episode.variant);
        Self {
            id: episode.id.clone(),
            title,
            seed: episode.seed,
            status: episode.status.as_str(),
            reason: story::reason(episode),
            charts,
            story: told,
        }
    }
}
