//! Cutting a failed episode down to a small scenario that fails the same way.

mod freeze;
mod passes;

use std::sync::Arc;

use gauntlet_chain::{Recording, WorldKind};
use gauntlet_grimoire::{Checker, Compiled};
use gauntlet_model::record::{EpisodeStatus, SETUP_STEP};
use gauntlet_model::text::is_unsafe_to_show;
use gauntlet_model::{EpisodeRecord, Span};
use gauntlet_scenarios::to_toml;
use serde_json::{Value, json};

use super::Past;
use super::replay::scenario_from;
use crate::batch::compile;
use crate::stage::Casting;
use crate::{Engine, Episode, Error, Gauntlet, Stage};

/// It stops there with the smallest that it has found.
const MAX_TRIES: u32 = 3_000;

pub struct Shrunk {
    /// The text of a scenario file.
    pub scenario: String,
    /// The property that still fails; nothing for a crash.
    pub property: Option<String>,
    /// Steps, agents, calls and events: of the stored episode, then of this one.
    pub sizes: [[usize; 4]; 2],
    pub tries: u32,
}

struct Shrinker<'a> {
    world: Arc<Recording>,
    casting: Casting<'a>,
    checker: Checker,
    /// The property, compiled for a list of agents.
    compiled: Option<(Vec<String>, Arc<[Compiled]>)>,
    seed: u64,
    /// A property's name, or else how the crash's message ends.
    failure: Result<String, String>,
    /// The smallest settings that fail, and their episode.
    best: Value,
    record: EpisodeRecord,
    tries: u32,
}

impl Gauntlet {
    /// The agents in `keep` keep their own minds. Others are frozen into plans of the calls that they made.
    pub fn shrink(&mut self, past: &Past, keep: &[String]) -> Result<Shrunk, Error> {
        let failure = match (past.failed.first(), past.status.as_str()) {
            (Some(property), _) => Ok(property.clone()),
            (None, "crashed") => Err(crash_cause(past.error.as_deref())),
            (None, status) => {
                return Err(Error::BadInput(format!(
                    "episode {} has no failure to shrink: its status is {status}",
                    past.id
                )));
            }
        };
        let course = self.course_of(past)?;
        if let Some(stranger) = keep.iter().find(|name| !course.last().scenario.agents.contains_key(*name)) {
            return Err(gauntlet_model::Problem::unknown(
                "agent",
                stranger,
                course.last().scenario.agents.keys(),
            )
            .into());
        }
        let mut episode = past.resume(&course, past.step_count(), &Engine::Embedded)?;
        let _ = episode.run_until(past.step_count() + 1);
        let mut settings = freeze::pinned(&episode, &course.last().scenario, !past.inputs.turns.is_empty());
        settings["properties"] = failure
            .iter()
            .map(|name| (name.clone(), course.last().scenario.settings["properties"][name].clone()))
            .collect();
        let (history, seed) = (episode.history().clone(), past.inputs.root_seed.unwrap_or(past.seed));
        let sealed = Arc::default();
        let mut shrinker = Shrinker {
            world: course.first.world.clone(),
            casting: Casting {
                custom: &self.custom,
                past: None,
                outside: &sealed,
                folder: &past.inputs.folder,
            },
            checker: Checker::new()?,
            compiled: None,
            seed,
            failure,
            best: settings,
            record: EpisodeRecord { history, ..EpisodeRecord::default() },
            tries: 0,
        };
        let before = shrinker.sizes(&course.last().scenario.settings);
        if !shrinker.freeze(keep) {
            return Err(Error::CouldNotRun(format!(
                "episode {} does not fail as one scenario; shrink its parent, or run its settings afresh",
                past.id
            )));
        }
        shrinker.cut_down();
        let sizes = [before, shrinker.sizes(&shrinker.best)];
        Ok(Shrunk {
            scenario: shrinker.file(past),
            sizes,
            tries: shrinker.tries,
            property: shrinker.failure.ok(),
        })
    }
}

/// A crash's message without its step.
fn crash_cause(error: Option<&str>) -> String {
    error.and_then(|error| error.split_once(": ")).map(|(_, cause)| cause.to_owned()).unwrap_or_default()
}

impl Shrinker<'_> {
    /// Keeps a change if the episode still fails with it.
    fn attempt(&mut self, change: impl FnOnce(&mut Value)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        candidate != self.best && self.tries < MAX_TRIES && self.accept(candidate)
    }

    fn accept(&mut self, candidate: Value) -> bool {
        self.tries += 1;
        let fails = |record: &EpisodeRecord| match &self.failure {
            Ok(_) => record.status == EpisodeStatus::Failed,
            Err(cause) => {
                record.status == EpisodeStatus::Crashed && crash_cause(record.error.as_deref()) == *cause
            }
        };
        // A candidate that is not a sound scenario is merely one that does not fail.
        let ran =
            run(&candidate, &self.world, &self.casting, self.seed, &mut self.checker, &mut self.compiled);
        ran.ok()
            .filter(|(record, _)| fails(record))
            .map(|(record, settings)| (self.record, self.best) = (record, settings))
            .is_some()
    }

    fn step_length(&self) -> u64 {
        span(&self.best["step"]).max(1)
    }

    fn sizes(&self, settings: &Value) -> [usize; 4] {
        let history = &self.record.history;
        let calls = history.tool_calls.iter().filter(|call| call.step != SETUP_STEP).count();
        [
            history.steps.len(),
            settings["agents"].as_object().map_or(0, |agents| agents.len()),
            calls,
            settings["events"].as_array().map_or(0, Vec::len),
        ]
    }

    fn file(&self, past: &Past) -> String {
        let (world, name) = (past.world(), format!("{}-shrunk", past.scenario.trim_end_matches("-shrunk")));
        let mut settings = json!({ "name": name, "seeds": format!("{}..{}", self.seed, self.seed + 1) });
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty) || *value == json!({});
        let kept = self
            .best
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| !["name", "description"].contains(&key.as_str()) && !is_empty(value));
        kept.for_each(|(key, value)| settings[key] = value.clone());
        let mut heading = format!(
            "# Shrunk from episode {}. It still fails: {}\n",
            past.id,
            gauntlet_reports::story::reason(&self.record).replace(|c| c == '\n' || is_unsafe_to_show(c), " ")
        );
        match world.kind {
            WorldKind::Replica => {}
            WorldKind::State => settings["world"] = json!({ "state": world.origin }),
            WorldKind::Fork => {
                settings["world"] = json!({ "block": world.block.number });
                heading += "# It runs on a fork, so give --fork-url or GAUNTLET_FORK_URL, or --offline.\n";
            }
        }
        heading + to_toml(&settings).as_str()
    }
}

/// Also gives the settings as they are once read, without any file that is no longer named.
fn run(
    settings: &Value,
    world: &Arc<Recording>,
    casting: &Casting,
    seed: u64,
    checker: &mut Checker,
    compiled: &mut Option<(Vec<String>, Arc<[Compiled]>)>,
) -> Result<(EpisodeRecord, Value), Error> {
    let scenario = scenario_from(settings)?;
    let agents: Vec<_> = scenario.agents.keys().cloned().collect();
    let properties = match compiled.as_ref().filter(|(known, _)| *known == agents) {
        Some((_, properties)) => properties.clone(),
        None => compiled.insert((agents, compile(checker, &scenario)?)).1.clone(),
    };
    let stage = Arc::new(Stage::new(scenario, json!({}), world.clone(), casting)?);
    let mut record = Episode::new(stage.clone(), seed, &Engine::Embedded)?.finish();
    if record.digest.is_some() {
        record.id = "candidate".to_owned();
        checker.check(&properties, &mut [&mut record])?;
    }
    Ok((record, stage.scenario.settings.clone()))
}

/// A duration in settings that are known to be sound, in seconds.
fn span(written: &Value) -> u64 {
    gauntlet_model::from_value::<Span>(written).map_or(0, |span| span.0)
}
