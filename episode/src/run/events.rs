//! A step's block, and the events that begin and end in it.

use alloy_primitives::U256;
use gauntlet_agents::Stop;
use gauntlet_chain::fees::L1_BLOCK;
use gauntlet_chain::{Block, ChainError, World};
use gauntlet_gate::SetupFailure;
use gauntlet_model::record::Happening;
use gauntlet_scenarios::events::{Effect, FeeSpike, Timeline};

use super::EpisodeState;
use crate::Episode;

/// The slots of L1's base fee and blob base fee.
const L1_FEES: [u8; 2] = [1, 7];

/// The L2 and L1 fees at a step, as multiples of the opening block's. Of spikes that overlap, the highest counts.
fn fee_levels(timeline: &Timeline, step: u64) -> [f64; 2] {
    let spikes = || {
        timeline.active(step).filter_map(|(_, effect)| {
            if let Effect::FeeSpike(FeeSpike { l2, l1, .. }) = effect { Some([*l2, *l1]) } else { None }
        })
    };
    [0, 1].map(|layer| {
        spikes().filter_map(|spike| Some(spike[layer]?.to_f64())).reduce(f64::max).unwrap_or(1.0)
    })
}

impl Episode {
    /// Moves the clock, and sets the step's fees and the state of the sequencer.
    pub(super) fn open_block(&mut self, step: u64) -> Result<Block, ChainError> {
        let timeline = self.state.market.timeline();
        let [l2, l1] = fee_levels(timeline, step);
        let mut block = self.stage.head().block.after(timeline.clock(step).0, self.chain.hardfork());
        block.base_fee = (block.base_fee as f64 * l2) as u64;
        self.chain.set_block(block)?;
        if l1 != std::mem::replace(&mut self.state.l1_level, l1) {
            for slot in L1_FEES.map(U256::from) {
                let opening = self.stage.world.storage(L1_BLOCK, slot)?;
                self.chain.set_storage(
                    L1_BLOCK,
                    slot,
                    U256::saturating_from((f64::from(opening) * l1).round()),
                )?;
            }
        }
        let is_down = timeline.sequencer_is_down(step);
        if is_down != std::mem::replace(&mut self.state.shared.sequencer_is_down, is_down) {
            for feed in self.state.shared.catalog.feeds() {
                feed.report_sequencer(&mut *self.chain, is_down)?;
            }
        }
        Ok(block)
    }

    /// Ends the events that are over, and starts those that are due and that `is_its_turn` picks.
    pub(super) fn run_events(&mut self, step: u64, is_its_turn: fn(&Effect) -> bool) -> Result<(), Stop> {
        let (chain, EpisodeState { shared, market, endings, .. }) = (&mut *self.chain, &mut self.state);
        let timeline = market.timeline();
        let blame = |index: usize| move |failure: SetupFailure| failure.at(index).at("events");
        let events = || timeline.events().iter().enumerate().filter(|(_, event)| is_its_turn(&event.effect));
        let happening = |kind: &str, detail: String| Happening {
            step: step as i32,
            agent: None,
            kind: kind.to_owned(),
            detail,
        };
        for (index, event) in events().filter(|(index, _)| timeline.steps(*index).end == step) {
            shared.journal.history.events.push(happening("end", event.written.0.clone()));
            endings.remove(&index).map_or(Ok(()), |end| end(chain, shared)).map_err(blame(index))?;
        }
        for (index, event) in events().filter(|(index, _)| timeline.steps(*index).start == step) {
            shared.journal.history.events.push(happening(&event.written.0, event.written.1.to_string()));
            if let Some(hazard) = &self.stage.hazards[index] {
                endings.extend(hazard(chain, shared).map_err(blame(index))?.map(|end| (index, end)));
            }
        }
        Ok(())
    }
}
