//! Setting up the stages that a stored episode ran on.
//!
//! Builtins are run again from today's code. Where that no longer gives the stored steps, their recorded calls stand
//! in for them, and the chain is still checked against every digest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_agents::{Outside, Recorded, RecordedReplies};
use gauntlet_chain::{Recording, State};
use gauntlet_episode::{EpisodeLabel, EpisodeTemplate, Inputs, StageChange, StageContext, StoredEpisode};
use gauntlet_model::{CallSpec, ProgramState};
use gauntlet_scenarios::{Scenario, Seeds};

use super::{Mismatch, Past, StoredWorld};
use crate::{Error, Gauntlet, Stage};

/// What came of running a stored episode again.
pub(super) struct Rerun<T> {
    pub template: EpisodeTemplate,
    pub outcome: Result<T, Mismatch>,
    /// The builtins whose recorded calls stood in for them.
    pub changed: Vec<String>,
}

/// What makes the moves of a stored episode's strategies in Python.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PythonBy {
    /// It may be a stranger's.
    RecordedCalls,
    /// Only so is its `memory` made again.
    Source,
}

/// A stored episode, as staging is shown it.
struct Stored<'a> {
    past: &'a Past,
    changed: &'a [String],
}

impl StoredEpisode for Stored<'_> {
    fn inputs(&self) -> &Inputs {
        &self.past.inputs
    }

    fn calls_of(&self, agent: &str) -> Recorded {
        let mut calls = BTreeMap::<u64, Vec<CallSpec>>::new();
        for call in self.past.calls.iter().filter(|call| call.agent == agent) {
            calls
                .entry(call.step)
                .or_default()
                .push(CallSpec { tool: call.tool.clone(), args: call.args.clone() });
        }
        Recorded(Arc::new(calls))
    }

    fn states_of(&self, agent: &str) -> Arc<[ProgramState]> {
        self.past.program_states.iter().filter(|state| *state.agent == *agent).cloned().collect()
    }

    fn replies(&self) -> Arc<RecordedReplies> {
        Arc::new(self.past.replies.clone())
    }

    fn has_account(&self, address: Address) -> bool {
        self.past.state.iter().any(|(key, _)| key.parse() == Ok(address))
    }

    fn has_changed(&self, builtin: &str) -> bool {
        self.changed.iter().any(|name| name == builtin)
    }
}

/// What a user is told of a builtin whose recorded calls stood in for it.
pub(crate) fn stand_in_notice(builtin: &str) -> String {
    format!(
        "the builtin `{builtin}` has changed since this episode was stored, so its recorded calls stood in for it"
    )
}

pub(super) fn python_agents(scenario: &Scenario) -> impl Iterator<Item = &String> {
    scenario.agents.iter().filter(|(_, spec)| spec.is_python()).map(|(name, _)| name)
}

impl Gauntlet {
    /// Gives `run` the stored episode's template. If that does not match, it tries again with recorded calls for each
    /// builtin in turn, and then for all. If none matches, the outcome is the first.
    pub(super) fn rerun<T>(
        &mut self,
        past: &Past,
        python: PythonBy,
        run: impl Fn(&EpisodeTemplate) -> Result<Result<T, Mismatch>, Error>,
    ) -> Result<Rerun<T>, Error> {
        past.check_digest_version()?;
        let builtins = self.builtins_of(past);
        let mut stand_ins: Vec<Vec<String>> = builtins.iter().map(|name| vec![name.clone()]).collect();
        if builtins.len() > 1 {
            stand_ins.push(builtins);
        }
        let mut attempt = |changed: Vec<String>| {
            let template = self.restage(&Stored { past, changed: &changed }, python)?;
            Ok(Rerun { outcome: run(&template)?, template, changed })
        };
        let matches =
            |rerun: &Result<Rerun<T>, Error>| rerun.as_ref().is_ok_and(|rerun| rerun.outcome.is_ok());
        let first = attempt(Vec::new());
        if matches(&first) {
            return first;
        }
        stand_ins.into_iter().map(attempt).find(matches).unwrap_or(first)
    }

    /// As `rerun`, for a caller that cannot go on from a mismatch. Any stand-in is told as a warning.
    pub(super) fn reproduce<T>(
        &mut self,
        past: &Past,
        run: impl Fn(&EpisodeTemplate) -> Result<Result<T, Mismatch>, Error>,
    ) -> Result<(EpisodeTemplate, T), Error> {
        self.reproduce_with(past, PythonBy::RecordedCalls, run)
    }

    pub(super) fn reproduce_with<T>(
        &mut self,
        past: &Past,
        python: PythonBy,
        run: impl Fn(&EpisodeTemplate) -> Result<Result<T, Mismatch>, Error>,
    ) -> Result<(EpisodeTemplate, T), Error> {
        let Rerun { template, outcome, changed } = self.rerun(past, python, run)?;
        self.warn_of_stand_ins(&changed);
        let hint = if python == PythonBy::Source && python_agents(template.first.scenario()).next().is_some()
        {
            "\nIts Python was run again, and must take time and randomness from `turn`, and read the same files as before"
        } else {
            ""
        };
        let not_reproduced = |mismatch| {
            Error::CouldNotRun(format!("episode {} cannot be reproduced: {mismatch}{hint}", past.id))
        };
        Ok((template, outcome.map_err(not_reproduced)?))
    }

    pub(super) fn warn_of_stand_ins(&self, changed: &[String]) {
        for builtin in changed {
            self.options.warn(&stand_in_notice(builtin));
        }
    }

    /// A program's own agents are left out: that one of them has changed is what its replay is meant to find.
    fn builtins_of(&self, past: &Past) -> Vec<String> {
        let later = past.inputs.branch_points.iter().map(|point| &point.scenario);
        let agents = later
            .chain([&past.inputs.scenario])
            .filter_map(|settings| settings["agents"].as_object())
            .flatten();
        let names = agents.filter_map(|(_, agent)| agent["builtin"].as_str());
        let names: BTreeSet<&str> = names
            .filter(|name| self.extensions.builtin(name).is_some() && !self.extensions.has_custom_agent(name))
            .collect();
        names.into_iter().map(str::to_owned).collect()
    }

    fn restage(&mut self, stored: &Stored, python: PythonBy) -> Result<EpisodeTemplate, Error> {
        let past = stored.past;
        let inputs = &past.inputs;
        let world = self.world_of(past)?;
        let sealed = Outside::sealed(python == PythonBy::Source);
        let context = StageContext { outside: &sealed, stored: Some(stored), ..self.context(&inputs.folder) };
        let first = Arc::new(Stage::new(
            inputs.read_scenario(&inputs.scenario)?,
            past.variant.clone(),
            world,
            &context,
        )?);
        let mut stage_changes = Vec::new();
        for point in &inputs.branch_points {
            let stage = Arc::new(first.revised(inputs.read_scenario(&point.scenario)?, &context)?);
            stage_changes.push(StageChange { step: point.step, stage, future: point.future });
        }
        Ok(EpisodeTemplate {
            label: EpisodeLabel::new(&past.scenario, past.variant.clone(), inputs.clone(), None),
            stage_changes: stage_changes.into(),
            seeds: Seeds(past.seed..past.seed + 1),
            ..EpisodeTemplate::of(first)
        })
    }

    fn world_of(&mut self, past: &Past) -> Result<Arc<Recording>, Error> {
        let mut state = State::default();
        if !past.state.iter().all(|(key, value)| state.insert_entry(key, value).is_some()) {
            return Err(Error::BadInput(format!("the stored world of episode {} is damaged", past.id)));
        }
        let reopen = self.worlds.reopener(past.world(), self.options.fork_url.as_deref())?;
        Ok(Arc::new(Recording::new(Arc::new(StoredWorld::new(&past.inputs, state, reopen)))))
    }
}
