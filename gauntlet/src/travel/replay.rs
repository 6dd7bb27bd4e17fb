//! Running a stored episode again, and checking it step by step.

use std::fmt;

use gauntlet_agents::Stop;
use gauntlet_episode::EpisodeTemplate;
use gauntlet_model::record::SETUP_STEP;
use gauntlet_reports::facts::{facts, is_of_empty_position};
use serde::Serialize;

use super::Past;
use super::restage::{PythonBy, Rerun};
use crate::{Engine, Episode, Error, Gauntlet};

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
    /// The builtins that have changed, and whose recorded calls stood in for them.
    pub changed_builtins: Vec<String>,
}

impl Gauntlet {
    /// A stored episode just before a step, checked against its digest as far as that.
    pub fn rewind(&mut self, past: &Past, step: u64, engine: &Engine) -> Result<Episode, Error> {
        Ok(self.reproduce(past, |template| past.resume(template, step, engine))?.1)
    }

    /// Runs a stored episode again. `None` means that every step was as stored. If that took the recorded calls of a
    /// builtin that has changed, there is a warning.
    pub fn replay(&mut self, past: &Past, engine: &Engine) -> Result<Option<Mismatch>, Error> {
        let replayed = self.replay_fully(past, engine)?;
        self.warn_of_stand_ins(&replayed.changed_builtins);
        Ok(replayed.mismatch)
    }

    pub(crate) fn replay_fully(&mut self, past: &Past, engine: &Engine) -> Result<Replayed, Error> {
        let Rerun { template, outcome, changed } =
            self.rerun(past, PythonBy::RecordedCalls, |template| past.replay(template, engine))?;
        let crashed_again =
            (past.status == "crashed").then(|| outcome.is_ok() && past.can_crash_again(&template));
        Ok(Replayed { mismatch: outcome.err(), crashed_again, changed_builtins: changed })
    }

    /// The episode with only the state that it reads, ready for [`Past::to_file`].
    pub fn export(&mut self, past: &Past) -> Result<Past, Error> {
        let (template, ()) = self.reproduce(past, |template| past.replay(template, &Engine::Embedded))?;
        let mut slim = past.clone();
        slim.inputs.folder = Default::default();
        slim.state = template.first.world.take_new().to_entries();
        Ok(slim)
    }
}

impl Past {
    /// The episode just before `step`, unless it comes to differ on the way there.
    pub(super) fn resume(
        &self,
        template: &EpisodeTemplate,
        step: u64,
        engine: &Engine,
    ) -> Result<Result<Episode, Mismatch>, Error> {
        if step > self.step_count() {
            return Err(Error::BadInput(format!(
                "step {step} is out of range: episode {} has {} steps, counted from 0",
                self.id,
                self.step_count()
            )));
        }
        let mut episode = template.begin(self.seed, engine)?;
        Ok(self.follow(&mut episode, step)?.map_or(Ok(episode), Err))
    }

    fn replay(&self, template: &EpisodeTemplate, engine: &Engine) -> Result<Result<(), Mismatch>, Error> {
        Ok(self.first_mismatch(template, engine)?.map_or(Ok(()), Err))
    }

    fn first_mismatch(&self, template: &EpisodeTemplate, engine: &Engine) -> Result<Option<Mismatch>, Error> {
        let mut episode = template.begin(self.seed, engine)?;
        let end = self.step_count();
        // Its `setup` may be what went wrong.
        if let Some(mismatch) = (end > 0).then(|| self.follow(&mut episode, end)).transpose()?.flatten() {
            return Ok(Some(mismatch));
        }
        if self.status == "crashed" {
            // Even where the crash cannot come again, an export needs the state that the unfinished step reads.
            let again = episode.run_until(end + 1);
            return if self.can_crash_again(template) { self.compare_crash(again) } else { Ok(None) };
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
    fn can_crash_again(&self, template: &EpisodeTemplate) -> bool {
        let last_change = template.stage_changes.iter().rfind(|change| change.step <= self.step_count());
        let agents = &last_change.map_or(&template.first, |change| &change.stage).agents;
        let error = self.error.as_deref().unwrap_or_default();
        !agents
            .iter()
            .any(|agent| agent.is_recording && error.starts_with(&format!("agent `{}` ", agent.name)))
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
    pub(super) fn follow(&self, episode: &mut Episode, end: u64) -> Result<Option<Mismatch>, Error> {
        self.follow_watching(episode, end, |_| Ok(()))
    }

    /// `watch` is shown the episode after each step that is as stored.
    pub(super) fn follow_watching(
        &self,
        episode: &mut Episode,
        end: u64,
        mut watch: impl FnMut(&mut Episode) -> Result<(), Error>,
    ) -> Result<Option<Mismatch>, Error> {
        episode.run_until(0).map_err(|stop| self.could_not_run(&stop))?;
        for (step, stored) in (0..end).zip(&self.steps) {
            let stopped = match episode.run_until(step + 1) {
                Err(Stop::Chain(error)) => return Err(self.could_not_run(&error.into())),
                other => other.err(),
            };
            let with_setup = |setup: Vec<String>, facts: Vec<String>| {
                let mut facts = if step == 0 { [setup, facts].concat() } else { facts };
                facts.retain(|fact| !is_of_empty_position(fact));
                facts
            };
            let was = with_setup(self.setup_facts.clone(), stored.facts.clone());
            let is = with_setup(facts(episode.history(), SETUP_STEP), facts(episode.history(), step as i32));
            let digest = episode.history().steps.get(step as usize).map(|replayed| replayed.digest);
            if digest == Some(stored.digest) && was == is {
                watch(episode)?;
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
