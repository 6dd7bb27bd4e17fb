//! Cutting a failed episode down to a small scenario that fails the same way.

mod freeze;
mod passes;
mod way;

use gauntlet_model::record::{EpisodeStatus, SETUP_STEP};
use gauntlet_model::{EpisodeRecord, Problem, Span};
use serde_json::Value;

use self::way::Way;
use super::restage::python_agents;
use super::{Past, scenario_file};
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

#[derive(Clone, Debug, Default)]
pub struct ShrinkOptions {
    keep: Vec<String>,
    any_way: bool,
}

impl ShrinkOptions {
    /// These agents keep their own minds. Others are frozen into plans of the calls that they made.
    #[must_use]
    pub fn keeping(self, agents: &[String]) -> Self {
        Self { keep: agents.to_vec(), ..self }
    }

    /// Lets the property fail in any way at all, even for lack of the position that it failed with.
    #[must_use]
    pub fn any_way(self, any_way: bool) -> Self {
        Self { any_way, ..self }
    }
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
    way: Way,
    /// The smallest settings that fail, and their episode.
    best: Value,
    record: EpisodeRecord,
    tries: u32,
}

impl Gauntlet {
    /// The agents in `keep` keep their own minds. Others are frozen into plans of the calls that they made.
    pub fn shrink(&mut self, past: &Past, keep: &[String]) -> Result<Shrunk, Error> {
        self.shrink_with(past, &ShrinkOptions::default().keeping(keep))
    }

    pub fn shrink_with(&mut self, past: &Past, options: &ShrinkOptions) -> Result<Shrunk, Error> {
        let keep = &options.keep;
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
        let is_of_no_seed = !past.inputs.branch_points.is_empty() || past.inputs.steering.is_some();
        let mut settings = freeze::pinned(&episode, scenario, is_of_no_seed);
        let property = past.failed.first().cloned();
        settings["properties"] = property
            .iter()
            .map(|name| (name.clone(), scenario.settings["properties"][name].clone()))
            .collect();
        let tools = template.first.toolset().all().iter();
        let trusts_python = python_agents(scenario).any(|name| keep.contains(name));
        let mut shrinker = Shrinker {
            trial: Trial::new(self, &template.first)?.sealed(trusts_python),
            write_tools: tools.filter(|tool| tool.writes()).map(|tool| tool.name).collect(),
            seed: past.inputs.root_seed.unwrap_or(past.seed),
            failure,
            way: Way::default(),
            best: settings.clone(),
            record: EpisodeRecord { history: episode.history().clone(), ..EpisodeRecord::default() },
            tries: 0,
        };
        let before = shrinker.sizes(&scenario.settings);
        if !shrinker.freeze(keep) {
            let why = match python_agents(scenario).find(|_| !trusts_python) {
                Some(name) => {
                    format!("with `{name}` as a plan of its calls; --keep {name} runs its stored Python")
                }
                None => "as one scenario; shrink its parent, or run its settings afresh".to_owned(),
            };
            return Err(Error::CouldNotRun(format!("episode {} does not fail {why}", past.id)));
        }
        if let Some(name) = property.as_ref().filter(|_| !options.any_way) {
            shrinker.hold_to_its_way(name)?;
        }
        shrinker.cut_down();
        // What fails a part of a property fails the whole.
        shrinker.best["properties"] = settings["properties"].take();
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
            Failure::Property => record.status == EpisodeStatus::Failed && self.way.is_shared_by(record),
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
        let name = format!("{}-shrunk", past.scenario.trim_end_matches("-shrunk"));
        let reason = gauntlet_reports::story::reason(&self.record);
        let comment = format!("Shrunk from episode {}. It still fails: {reason}", past.id);
        scenario_file::text(&name, &comment, &self.best, self.seed, past.world())
    }
}

/// A duration in settings that are known to be sound, in seconds.
fn span(written: &Value) -> u64 {
    gauntlet_model::from_value::<Span>(written).map_or(0, |span| span.0)
}
