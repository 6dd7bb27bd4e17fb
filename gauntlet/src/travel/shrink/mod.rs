//! Cutting a failed episode down to a small scenario that fails the same way.

mod freeze;
mod passes;

use gauntlet_chain::WorldKind;
use gauntlet_model::json::entries;
use gauntlet_model::record::{EpisodeStatus, SETUP_STEP};
use gauntlet_model::text::is_unsafe_to_show;
use gauntlet_model::{EpisodeRecord, Problem, Span};
use gauntlet_scenarios::to_toml;
use serde_json::{Value, json};

use super::Past;
use crate::trial::Tried;
use crate::{Engine, Error, Gauntlet, Trial};

/// It stops there with the smallest that it has found.
const MAX_TRIES: u32 = 3_000;

pub struct Shrunk {
    /// The text of a scenario file.
    pub scenario: String,
    /// The property that still fails; `None` for a crash.
    pub property: Option<String>,
    /// Steps, agents, calls and events: of the stored episode, then of this one.
    pub sizes: [[usize; 4]; 2],
    pub tries: u32,
}

/// What must still go wrong in a smaller scenario.
enum Failure {
    /// The one property that it is left with fails.
    Property,
    /// With how its message ends.
    Crash(String),
}

struct Shrinker<'a> {
    trial: Trial<'a>,
    /// The tools that write, of which a plan is made.
    write_tools: Vec<&'static str>,
    seed: u64,
    failure: Failure,
    /// The smallest settings that fail, and their episode.
    best: Value,
    record: EpisodeRecord,
    tries: u32,
}

impl Gauntlet {
    /// The agents in `keep` keep their own minds. Others are frozen into plans of the calls that they made.
    pub fn shrink(&mut self, past: &Past, keep: &[String]) -> Result<Shrunk, Error> {
        let failure = match (past.failed.first(), past.status.as_str()) {
            (Some(_), _) => Failure::Property,
            (None, "crashed") => Failure::Crash(crash_cause(past.error.as_deref())),
            (None, status) => {
                return Err(Error::BadInput(format!(
                    "episode {} has no failure to shrink: its status is {status}",
                    past.id
                )));
            }
        };
        let (template, mut episode) =
            self.reproduce(past, |template| past.resume(template, past.step_count(), &Engine::Embedded))?;
        let scenario = template.last().scenario();
        if let Some(stranger) = keep.iter().find(|name| !scenario.agents.contains_key(*name)) {
            return Err(Problem::unknown("agent", stranger, scenario.agents.keys()).into());
        }
        // The step at which it crashed has calls too.
        let _ = episode.run_until(past.step_count() + 1);
        let mut settings = freeze::pinned(&episode, scenario, !past.inputs.branch_points.is_empty());
        let property = past.failed.first().cloned();
        settings["properties"] = property
            .iter()
            .map(|name| (name.clone(), scenario.settings["properties"][name].clone()))
            .collect();
        let tools = template.first.toolset().all().iter();
        let mut shrinker = Shrinker {
            trial: Trial::new(self, &template.first)?.sealed(),
            write_tools: tools.filter(|tool| tool.writes()).map(|tool| tool.name).collect(),
            seed: past.inputs.root_seed.unwrap_or(past.seed),
            failure,
            best: settings,
            record: EpisodeRecord { history: episode.history().clone(), ..EpisodeRecord::default() },
            tries: 0,
        };
        let before = shrinker.sizes(&scenario.settings);
        if !shrinker.freeze(keep) {
            return Err(Error::CouldNotRun(format!(
                "episode {} does not fail as one scenario; shrink its parent, or run its settings afresh",
                past.id
            )));
        }
        shrinker.cut_down();
        let sizes = [before, shrinker.sizes(&shrinker.best)];
        Ok(Shrunk { scenario: shrinker.file(past), sizes, tries: shrinker.tries, property })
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

    /// As [`Self::attempt`] with each item in turn. Most changes are refused, so the next few are run at once, and
    /// what comes after one that is kept is thrown away. The result does not depend on the number of cores.
    fn attempt_each<T>(&mut self, mut items: &[T], change: impl Fn(&mut Value, &T)) {
        while !items.is_empty() && self.tries < MAX_TRIES {
            let mut candidates = Vec::new();
            // For each candidate, the items that come after its own.
            let mut rests = Vec::new();
            let room = self.trial.width().min((MAX_TRIES - self.tries) as usize);
            while candidates.len() < room
                && let Some((item, rest)) = items.split_first()
            {
                items = rest;
                let mut candidate = self.best.clone();
                change(&mut candidate, item);
                if candidate != self.best {
                    candidates.push(candidate);
                    rests.push(rest);
                }
            }
            if let Some(kept) = self.accept_first(&candidates) {
                items = rests[kept];
            }
        }
    }

    fn accept(&mut self, candidate: Value) -> bool {
        self.accept_first(&[candidate]).is_some()
    }

    /// Keeps the first candidate that fails as the stored episode did, and gives its index.
    fn accept_first(&mut self, candidates: &[Value]) -> Option<usize> {
        for (index, tried) in self.trial.run_each(candidates, self.seed).into_iter().enumerate() {
            self.tries += 1;
            // A candidate that is not a sound scenario is merely one that does not fail.
            if let Ok(Tried { settings, record }) = tried
                && self.fails(&record)
            {
                self.best = settings;
                self.record = record;
                return Some(index);
            }
        }
        None
    }

    fn fails(&self, record: &EpisodeRecord) -> bool {
        match &self.failure {
            Failure::Property => record.status == EpisodeStatus::Failed,
            Failure::Crash(cause) => {
                record.status == EpisodeStatus::Crashed && crash_cause(record.error.as_deref()) == *cause
            }
        }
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
        let world = past.world();
        let name = format!("{}-shrunk", past.scenario.trim_end_matches("-shrunk"));
        let mut settings = json!({ "name": name, "seeds": format!("{}..{}", self.seed, self.seed + 1) });
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty) || *value == json!({});
        // An empty `[borrowers]` is a whole crowd.
        let kept = entries(&self.best).filter(|(key, value)| {
            !["name", "description"].contains(&key.as_str()) && (*key == "borrowers" || !is_empty(value))
        });
        for (key, value) in kept {
            settings[key] = value.clone();
        }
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

/// A duration in settings that are known to be sound, in seconds.
fn span(written: &Value) -> u64 {
    gauntlet_model::from_value::<Span>(written).map_or(0, |span| span.0)
}
