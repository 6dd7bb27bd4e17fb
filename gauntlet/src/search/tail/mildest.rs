//! The likeliest failure, smoothed to a few points.

use gauntlet_model::Span;
use gauntlet_scenarios::Market;
use serde_json::Value;

use super::evidence::{Evidence, Kept};
use crate::Stage;
use crate::search::Runner;
use crate::search::subject::Subject;
use crate::travel::scenario_file;
use crate::travel::smooth::{Paths, Smoother};

pub(super) struct Mildest {
    pub paths: Paths,
    /// The name and time of each event whose time was left to chance.
    pub events: Vec<(String, Span)>,
    settings: Value,
    seed: u64,
}

/// `None` if no failure comes again on its prices alone, within what is left of the budget.
pub(super) fn find(
    subject: &Subject,
    evidence: &Evidence,
    budget: u64,
    runner: &mut Runner,
) -> Option<Mildest> {
    evidence.failures.iter().chain(&evidence.unfinished).find_map(|Kept { entry, record, .. }| {
        let stage = &entry.template.first;
        let scenario = stage.scenario();
        let market = Market::steered(
            stage.market.plan.clone(),
            scenario,
            record.seed,
            entry.template.steering.clone(),
        );
        let timeline = market.timeline().clone();
        let mut settings = scenario.settings.clone();
        settings["events"] = scenario_file::pinned_events(&timeline, |_| true);
        let mut fails = |candidate: Value| {
            let tried = (runner.episodes < budget).then(|| subject.trial.run_each(&[candidate], record.seed));
            let Some(Ok(tried)) = tried.and_then(|mut tried| tried.pop()) else { return false };
            runner.count(&tried.record);
            tried.record.status == record.status
        };
        let mut paths = Paths::of(market, scenario, record);
        if paths.is_empty() {
            fails(settings.clone()).then_some(())?;
        } else {
            let mut smoother = Smoother::start(&settings, scenario.step, paths, &mut fails)?;
            smoother.slow_down(scenario.end());
            paths = smoother.finish();
        }
        let ranged = scenario
            .events
            .iter()
            .enumerate()
            .filter(|(_, event)| matches!(event.at, crate::At::Between(..)));
        let events =
            ranged.map(|(index, event)| (format!("{} of events.{index}", event.key()), timeline.time(index)));
        let events = events.collect();
        Some(Mildest { settings: paths.written_into(&settings), paths, events, seed: record.seed })
    })
}

impl Mildest {
    pub fn file(&self, stage: &Stage, sentence: &str) -> String {
        let name = format!("{}-mildest", stage.scenario().name);
        scenario_file::text(&name, sentence, &self.settings, self.seed, stage.head())
    }
}
