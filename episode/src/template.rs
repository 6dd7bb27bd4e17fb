//! All that a set of episodes runs on: one stage or, for a branch, one after another.

use std::sync::Arc;

use gauntlet_chain::ChainError;
use gauntlet_model::EpisodeRecord;
use gauntlet_scenarios::Seeds;
use gauntlet_scenarios::market::Steering;

use crate::market::SimulatedMarket;
use crate::{Checkpoint, Engine, Episode, EpisodeLabel, Inputs, Randomness, Stage};

/// With a seed, it makes an episode.
#[derive(Clone)]
pub struct EpisodeTemplate {
    pub label: Arc<EpisodeLabel>,
    /// The stage that its episodes begin on.
    pub first: Arc<Stage>,
    pub stage_changes: Arc<[StageChange]>,
    /// The end of a prefix that has been run once for all seeds.
    pub head_start: Option<Checkpoint>,
    /// It stands in for that of the label's inputs, since a label for each of many futures would be costly.
    pub steering: Option<Arc<Steering>>,
    pub seeds: Seeds,
    /// Those of the seeds that are to be run, if not all.
    pub picked: Option<Arc<[u64]>>,
    /// Whether its agents are to have endpoints.
    pub is_live: bool,
}

/// A change of stage, just before a step.
#[derive(Clone)]
pub struct StageChange {
    pub step: u64,
    pub stage: Arc<Stage>,
    pub future: Randomness,
}

impl EpisodeTemplate {
    pub fn of(stage: Arc<Stage>) -> Self {
        Self {
            label: stage.label.clone(),
            seeds: stage.scenario.seeds.clone(),
            first: stage,
            stage_changes: Arc::default(),
            head_start: None,
            steering: None,
            picked: None,
            is_live: false,
        }
    }

    /// The stage that its episodes end on, and whose properties they are judged by.
    pub fn last(&self) -> &Arc<Stage> {
        self.stage_changes.last().map_or(&self.first, |switch| &switch.stage)
    }

    /// The same, for a live session.
    pub fn served(&self) -> Self {
        let EpisodeLabel { scenario, variant, inputs, parent, .. } = &*self.label;
        let mut stages = self.stage_changes.iter().map(|change| &change.stage).chain([&self.first]);
        let first_step = parent.as_ref().map_or(0, |parent| parent.step as u64);
        let needed = stages.any(|stage| stage.may_defer_pools).then_some(first_step);
        let inputs =
            Inputs { tracked_from: needed.into_iter().chain(inputs.tracked_from).min(), ..inputs.clone() };
        let label = EpisodeLabel::new(scenario, variant.clone(), inputs, parent.clone());
        Self { label, is_live: true, ..self.clone() }
    }

    /// How many episodes are to be run.
    pub fn count(&self) -> u64 {
        self.picked.as_ref().map_or(self.seeds.count(), |picked| picked.len() as u64)
    }

    /// The seed of the nth of them.
    pub fn seed(&self, number: u64) -> u64 {
        self.picked.as_ref().map_or(self.seeds.0.start + number, |picked| picked[number as usize])
    }

    pub fn begin(&self, seed: u64, engine: &Engine) -> Result<Episode, ChainError> {
        let mut episode = match &self.head_start {
            Some(checkpoint) => checkpoint.resume(engine)?,
            None => {
                let seed = self.label.inputs.root_seed.unwrap_or(seed);
                let steering = self.steering.clone().or_else(|| self.label.inputs.steering.clone());
                let market = SimulatedMarket::new(&self.first, seed, steering);
                Episode::with_market(self.first.clone(), seed, engine, Box::new(market))?
            }
        };
        episode.follow_template(self, seed)?;
        Ok(episode)
    }
}

impl EpisodeLabel {
    /// The record of an episode in which nothing has happened.
    pub fn blank_record(&self, seed: u64, engine: &Engine) -> EpisodeRecord {
        EpisodeRecord {
            key: Inputs::episode_key(&self.inputs_id, seed),
            scenario: self.scenario.clone(),
            variant: self.variant.to_string(),
            inputs_id: self.inputs_id.clone(),
            seed,
            engine: engine.name().to_owned(),
            parent: self.parent.clone(),
            ..EpisodeRecord::default()
        }
    }
}
