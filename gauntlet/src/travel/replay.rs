//! Running a stored episode again, and checking it step by step.

use std::fmt;
use std::sync::Arc;

use gauntlet_agents::Stop;
use gauntlet_chain::{Recording, State};
use gauntlet_model::record::SETUP_STEP;
use gauntlet_reports::moment::facts;
use gauntlet_scenarios::{Files, Scenario, Seeds};
use serde::Serialize;
use serde_json::Value;

use super::Past;
use super::world::StoredWorld;
use crate::course::{Course, Switch};
use crate::stage::{Casting, Label};
use crate::{Engine, Episode, Error, Gauntlet, Stage};

/// The first step at which a replay is not what was stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    pub step: u64,
    pub stored: String,
    pub replayed: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "it first differs at step {}\n  stored:   {}\n  replayed: {}",
            self.step, self.stored, self.replayed
        )
    }
}

pub(crate) struct Replayed {
    pub mismatch: Option<Mismatch>,
    /// `None` unless it is of a crash. Without a mismatch, false means that the agent that crashed was not run.
    pub crashed_again: Option<bool>,
}

/// Settings that were stored, or made from stored ones. New files are looked for from the current folder.
pub(crate) fn scenario_from(settings: &Value) -> Result<Scenario, gauntlet_model::Problem> {
    Scenario::read(settings.clone(), "", &mut Files::in_folder("".as_ref()))
}

impl Gauntlet {
    pub(super) fn world_of(&mut self, past: &Past) -> Result<Arc<Recording>, Error> {
        let mut state = State::default();
        if !past.state.iter().all(|(key, value)| state.insert_entry(key, value).is_some()) {
            return Err(Error::BadInput(format!("the stored world of episode {} is damaged", past.id)));
        }
        let reopen = self.worlds.reopener(past.world(), self.options.fork_url.as_deref())?;
        Ok(Arc::new(Recording::new(Arc::new(StoredWorld::new(past.world().clone(), state, reopen)))))
    }

    /// What a stored episode ran on.
    pub(super) fn course_of(&mut self, past: &Past) -> Result<Course, Error> {
        past.check_digest_version()?;
        let (world, sealed) = (self.world_of(past)?, Arc::default());
        let casting =
            Casting { custom: &self.custom, past: Some(past), outside: &sealed, folder: &past.inputs.folder };
        let first = Arc::new(Stage::new(
            scenario_from(&past.inputs.scenario)?,
            past.variant.clone(),
            world,
            &casting,
        )?);
        let mut switches = Vec::new();
        for turning in &past.inputs.turns {
            let stage = Arc::new(first.revised(scenario_from(&turning.scenario)?, &casting)?);
            switches.push(Switch { step: turning.step, stage, future: turning.future });
        }
        let label = Label::new(&past.scenario, past.variant.clone(), past.inputs.clone(), None);
        Ok(Course {
            label,
            first,
            switches: switches.into(),
            head_start: None,
            tape: Some(Arc::new(past.tape.clone())),
            seeds: Seeds(past.seed..past.seed + 1),
            picked: None,
            is_live: false,
        })
    }

    /// A stored episode just before a step, checked against its digest as far as that.
    pub fn rewind(&mut self, past: &Past, step: u64, engine: &Engine) -> Result<Episode, Error> {
        past.resume(&self.course_of(past)?, step, engine)
    }

    /// Runs a stored episode again. Nothing means that every step was as stored.
    pub fn replay(&mut self, past: &Past, engine: &Engine) -> Result<Option<Mismatch>, Error> {
        Ok(self.replay_fully(past, engine)?.mismatch)
    }

    pub(crate) fn replay_fully(&mut self, past: &Past, engine: &Engine) -> Result<Replayed, Error> {
        let course = self.course_of(past)?;
        let crashed_again = (past.status == "crashed").then(|| past.can_crash_again(&course));
        let mismatch = past.replay(&course, engine)?;
        Ok(Replayed { crashed_again: crashed_again.map(|checked| checked && mismatch.is_none()), mismatch })
    }

    /// The episode with only the state that it reads, ready for [`Past::to_file`].
    pub fn export(&mut self, past: &Past) -> Result<Past, Error> {
        let course = self.course_of(past)?;
        match past.replay(&course, &Engine::Embedded)? {
            Some(mismatch) => Err(past.not_reproduced(&mismatch)),
            None => {
                let mut slim = past.clone();
                slim.inputs.folder = Default::default();
                slim.state = course.first.world.take_new().to_entries();
                Ok(slim)
            }
        }
    }
}

impl Past {
    pub(super) fn resume(&self, course: &Course, step: u64, engine: &Engine) -> Result<Episode, Error> {
        if step > self.step_count() {
            return Err(Error::BadInput(format!(
                "step {step} is out of range: episode {} has {} steps, counted from 0",
                self.id,
                self.step_count()
            )));
        }
        let mut episode = course.begin(self.seed, engine)?;
        self.follow(&mut episode, step)?.map_or(Ok(episode), |mismatch| Err(self.not_reproduced(&mismatch)))
    }

    fn not_reproduced(&self, mismatch: &Mismatch) -> Error {
        Error::CouldNotRun(format!("episode {} cannot be reproduced: {mismatch}", self.id))
    }

    fn replay(&self, course: &Course, engine: &Engine) -> Result<Option<Mismatch>, Error> {
        let (mut episode, end) = (course.begin(self.seed, engine)?, self.step_count());
        // Its `setup` may be what went wrong.
        if let Some(mismatch) = (end > 0).then(|| self.follow(&mut episode, end)).transpose()?.flatten() {
            return Ok(Some(mismatch));
        }
        if self.status == "crashed" {
            // Even where the crash cannot come again, an export needs the state that the unfinished step reads.
            let again = episode.run_until(end + 1);
            return if self.can_crash_again(course) { self.compare_crash(again) } else { Ok(None) };
        }
        let last = self.steps.last().map(|step| step.digest);
        let differs = self.digest.is_some() && (self.digest != last || !episode.is_over());
        let replayed = if episode.is_over() {
            format!("the end, with digest {}", last.unwrap_or_default())
        } else {
            "more steps".to_owned()
        };
        Ok(differs.then(|| Mismatch {
            step: end.saturating_sub(1),
            stored: format!("the end, with digest {}", self.digest.unwrap_or_default()),
            replayed,
        }))
    }

    /// False if the agent that crashed is not run, and its recorded calls stand in for it.
    fn can_crash_again(&self, course: &Course) -> bool {
        let switched = course.switches.iter().rfind(|switch| switch.step <= self.step_count());
        let roles = &switched.map_or(&course.first, |switch| &switch.stage).roles;
        let error = self.error.as_deref().unwrap_or_default();
        !roles.iter().any(|role| role.is_recording && error.starts_with(&format!("agent `{}` ", role.name)))
    }

    /// The same agent must crash at the same step. The words for why are no part of an episode.
    fn compare_crash(&self, again: Result<(), Stop>) -> Result<Option<Mismatch>, Error> {
        let stored = self.error.clone().unwrap_or_default();
        let replayed = match again {
            Err(Stop::Crashed(why)) if why.split(": ").next() == stored.split(": ").next() => {
                return Ok(None);
            }
            Err(Stop::Chain(error)) => return Err(self.could_not_run(&error.into())),
            Err(stop) => stop.to_string(),
            Ok(()) => "no crash".to_owned(),
        };
        Ok(Some(Mismatch { step: self.step_count(), stored: format!("a crash: {stored}"), replayed }))
    }

    fn could_not_run(&self, stop: &Stop) -> Error {
        Error::CouldNotRun(format!("episode {} could not be run again: {stop}", self.id))
    }

    /// Runs `setup` and each step before `end`, and stops at the first that is not as stored.
    fn follow(&self, episode: &mut Episode, end: u64) -> Result<Option<Mismatch>, Error> {
        episode.run_until(0).map_err(|stop| self.could_not_run(&stop))?;
        for (step, stored) in (0..end).zip(&self.steps) {
            let stopped = match episode.run_until(step + 1) {
                Err(Stop::Chain(error)) => return Err(self.could_not_run(&error.into())),
                other => other.err(),
            };
            let with_setup = |setup: Vec<String>, facts: Vec<String>| {
                if step == 0 { [setup, facts].concat() } else { facts }
            };
            let was = with_setup(self.setup_facts.clone(), stored.facts.clone());
            let is = with_setup(facts(episode.history(), SETUP_STEP), facts(episode.history(), step as i32));
            let digest = episode.history().steps.get(step as usize).map(|replayed| replayed.digest);
            if digest == Some(stored.digest) && was == is {
                continue;
            }
            let [stored, replayed] =
                match (0..was.len().max(is.len())).find(|line| was.get(*line) != is.get(*line)) {
                    Some(line) => {
                        [was, is].map(|facts| facts.get(line).cloned().unwrap_or("nothing more".to_owned()))
                    }
                    None => [Some(stored.digest), digest].map(|digest| {
                        format!(
                            "digest {}, with the same prices, calls, gas and holdings",
                            digest.unwrap_or_default()
                        )
                    }),
                };
            return Ok(Some(Mismatch {
                step,
                stored,
                replayed: stopped.map_or(replayed, |stop| stop.to_string()),
            }));
        }
        Ok(None)
    }
}
