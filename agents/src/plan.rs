//! An agent that makes fixed calls at fixed times.

use std::collections::BTreeMap;
use std::sync::Arc;

use gauntlet_model::{CallSpec, PlannedCall, When};

use crate::{Agent, Stop, Turn};

/// Calls that fall on one step are made in the order listed.
#[derive(Clone, Debug)]
pub struct Plan(pub Arc<[PlannedCall]>);

impl Agent for Plan {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        for planned in self.0.iter() {
            let due = match planned.when {
                When::At(time) => turn.reaches(time),
                When::Every(period) => turn.is_due(period),
            };
            if due {
                turn.call(&planned.call.tool, planned.call.args.clone())?;
            }
        }
        Ok(())
    }
}

/// Stands in for an agent whose own code is not at hand, by making the calls that it made.
#[derive(Clone, Debug)]
pub struct Recorded(pub Arc<BTreeMap<u64, Vec<CallSpec>>>);

impl Agent for Recorded {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        self.0
            .get(&turn.step())
            .into_iter()
            .flatten()
            .try_for_each(|call| turn.call(&call.tool, call.args.clone()).map(drop))
    }
}

/// Stands in for a program: it makes the recorded calls, and leaves what the program left, for a branch to start from.
#[derive(Clone, Debug)]
pub struct RecordedProgram {
    pub calls: Recorded,
    /// In order of step.
    pub states: Arc<[gauntlet_model::ProgramState]>,
}

impl Agent for RecordedProgram {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        self.calls.act(turn)?;
        if let Ok(place) = self.states.binary_search_by_key(&turn.step(), |state| state.step as u64) {
            turn.save_program_state(self.states[place].block, self.states[place].files.clone());
        }
        Ok(())
    }
}
