//! What an episode does for the sake of programs: it keeps its chain's past, and notes one that never tried.

use gauntlet_agents::ToolProvider;
use gauntlet_chain::archive::{Archive, Archived};
use gauntlet_chain::{Block, Chain, ChainError, Embedded};
use gauntlet_model::CaveatKind;
use gauntlet_model::record::SETUP_STEP;
use gauntlet_scenarios::{Blocks, Mind};

use crate::Episode;

impl Episode {
    /// From now on, keeps what an RPC endpoint needs, if that is `wanted`.
    pub(super) fn keep_blocks(&mut self, wanted: bool) -> Result<(), ChainError> {
        if !wanted || self.chain.archive().is_some() {
            return Ok(());
        }
        let accounts = self.state.agents.iter().map(|agent| &agent.account);
        let allowances = accounts.map(|account| (account.accounts.gas_payer(), account.gas_allowance_left()));
        let (world, has_own_blocks) =
            (self.stage.world.clone(), self.stage.scenario.blocks == Blocks::Transaction);
        let mut archive = Archive::of(&mut *self.chain, world.clone(), has_own_blocks, allowances.collect())?;
        for agent in &self.stage.agents {
            archive.charge_to(
                gauntlet_gate::smart::bundler_of(&agent.name).address(),
                agent.accounts.gas_payer(),
            );
        }
        let chain: Box<dyn Chain> = std::mem::replace(&mut self.chain, Box::new(Embedded::new(world)));
        self.chain = Box::new(Archived::new(chain, archive));
        Ok(())
    }

    /// Where a step was too short for all its transactions' blocks, the next begins after them.
    pub(super) fn number_block(&mut self, block: Block) -> Block {
        if self.stage.scenario.blocks != Blocks::Transaction {
            return block;
        }
        if self.state.shared.opening_block.is_some() {
            self.chain.close_block();
        }
        let current = self.chain.block().number;
        let was_used = self.state.shared.opening_block.is_some_and(|opening| current > opening);
        let number = block.number.max(current + u64::from(was_used));
        self.state.shared.opening_block = Some(number);
        Block { number, ..block }
    }

    /// A bot that is broken or misled looks just like a careful one.
    pub(super) fn note_programs_that_never_tried(&mut self) {
        let history = &mut self.state.shared.journal.history;
        for (agent, spec) in self.stage.agents.iter().zip(self.stage.scenario.agents.values()) {
            let name = &agent.name;
            let is_write = |tool: &str| agent.tools.on_chain().named(tool).is_ok_and(|tool| tool.writes());
            let mut calls =
                history.tool_calls.iter().filter(|call| call.agent == *name && call.step != SETUP_STEP);
            if matches!(spec.mind(), Mind::Command(_))
                && !spec.grant.tools.is_empty()
                && !calls.any(|call| is_write(&call.tool))
            {
                let detail = format!("`{name}` may write, and never tried to; what it printed may say why");
                history.add_caveat(CaveatKind::NeverTried.as_str(), 0, detail);
            }
            if spec.models.is_some()
                && !agent.is_recording
                && history.llm_calls.iter().all(|call| call.agent != *name)
            {
                let detail = format!(
                    "`{name}` has `models`, and asked nothing through them; its client may not read the base URL from its environment"
                );
                history.add_caveat(CaveatKind::ModelDidNotAnswer.as_str(), 0, detail);
            }
        }
    }
}
