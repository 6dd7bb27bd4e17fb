//! Calls that come from outside while a step is open, as in a live session.

use gauntlet_agents::{Stop, Turn, VISITOR};

use crate::{Episode, Visit};

impl Episode {
    /// Acts as the agent with this index.
    #[doc(hidden)]
    pub fn visit(
        &mut self,
        agent: usize,
        act: impl FnOnce(&mut Turn) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.note_open_loans()?;
        self.with_turn_context(agent, &|| false, |context, _| context.visit(act))?;
        self.observe_liquidations_by(agent)?;
        Ok(self.book_liquidations()?)
    }

    /// Each such call so far, in order.
    #[doc(hidden)]
    pub fn visits(&self) -> Vec<Visit> {
        let calls = self.history().tool_calls.iter().filter(|call| call.via.as_deref() == Some(VISITOR));
        let visit = |call: &gauntlet_model::record::ToolCall| {
            let args = serde_json::from_str(&call.args).unwrap_or_default();
            Visit { step: call.step as u64, agent: call.agent.to_string(), tool: call.tool.clone(), args }
        };
        calls.map(visit).collect()
    }

    /// Makes the calls that came in this step of a stored session.
    pub(super) fn repeat_visits(&mut self) -> Result<(), Stop> {
        let label = self.identity.label.clone();
        let step = self.next_step();
        let visits = &label.inputs.visits;
        for visit in visits[visits.partition_point(|visit| visit.step < step)..]
            .iter()
            .take_while(|visit| visit.step == step)
        {
            if let Some(agent) = self.stage.addresses.iter().position(|(name, _)| **name == visit.agent) {
                self.visit(agent, |turn| turn.call(&visit.tool, visit.args.clone()).map(drop))?;
            }
        }
        Ok(())
    }
}
