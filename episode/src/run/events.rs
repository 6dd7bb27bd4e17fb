//! A step's block, and the events that begin and end in it.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use gauntlet_agents::Stop;
use gauntlet_chain::fees::L1_BLOCK;
use gauntlet_chain::{Block, Chain, ChainError, World};
use gauntlet_gate::{SetupFailure, SharedState};
use gauntlet_model::record::Happening;
use gauntlet_scenarios::events::{Effect, FeeSpike, Timeline};

use super::EpisodeState;
use crate::{Episode, hazards};

/// The slots of L1's base fee and blob base fee.
const L1_FEES: [u8; 2] = [1, 7];

/// One layer's fee at a step, as a multiple of the opening block's. Of spikes that overlap, the highest counts.
fn fee_level(timeline: &Timeline, step: u64, layer: fn(&FeeSpike) -> Option<f64>) -> f64 {
    let levels = timeline.active(step).filter_map(|(_, effect)| match effect {
        Effect::FeeSpike(spike) => layer(spike),
        _ => None,
    });
    levels.reduce(f64::max).unwrap_or(1.0)
}

impl Episode {
    /// A step's block. Its base fee is that of the opening block, unless one is given, times any spike.
    pub(super) fn block_of(&self, step: u64, base_fee: Option<u64>) -> Block {
        let timeline = self.state.market.timeline();
        let l2 = fee_level(timeline, step, |spike| Some(spike.l2?.to_f64()));
        let block = self.stage.head().block.after(timeline.clock(step).0, self.chain.hardfork());
        Block { base_fee: (base_fee.unwrap_or(block.base_fee) as f64 * l2) as u64, ..block }
    }

    /// Moves the clock, and sets the step's fees and the state of the sequencer.
    pub(super) fn open_block(&mut self, step: u64, block: Block) -> Result<(), ChainError> {
        let timeline = self.state.market.timeline();
        let l1 = fee_level(timeline, step, |spike| Some(spike.l1?.to_f64()));
        self.chain.set_block(block)?;
        if l1 != self.state.l1_level {
            self.state.l1_level = l1;
            for slot in L1_FEES.map(U256::from) {
                let opening = self.stage.world.storage(L1_BLOCK, slot)?;
                let fee = U256::saturating_from((f64::from(opening) * l1).round());
                self.chain.set_storage(L1_BLOCK, slot, fee)?;
            }
        }
        self.set_sequencer(timeline.sequencer_is_down(step))
    }

    pub(super) fn set_sequencer(&mut self, is_down: bool) -> Result<(), ChainError> {
        if is_down != self.state.shared.sequencer_is_down {
            self.state.shared.sequencer_is_down = is_down;
            for feed in self.state.shared.catalog.feeds() {
                feed.report_sequencer(&mut *self.chain, is_down)?;
            }
        }
        Ok(())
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
        let start =
            |index: usize, chain: &mut dyn Chain, shared: &mut SharedState, endings: &mut BTreeMap<_, _>| {
                if let Some(hazard) = &self.stage.hazards[index] {
                    endings.extend(hazard(chain, shared).map_err(blame(index))?.map(|end| (index, end)));
                }
                Ok::<_, SetupFailure>(())
            };
        for (index, event) in events().filter(|(index, _)| timeline.steps(*index).end == step) {
            shared.journal.history.events.push(happening("end", event.key().to_owned()));
            if !endings.contains_key(&index) {
                continue;
            }
            // An ending restores what its event found, so all that act on the same thing are undone, the latest first.
            let mut alike: Vec<_> = events()
                .filter(|(other, it)| {
                    endings.contains_key(other) && (*other == index || hazards::overlap(event, it, shared))
                })
                .map(|(other, _)| other)
                .collect();
            alike.sort_by_key(|other| timeline.steps(*other).start);
            for other in alike.iter().rev() {
                endings.remove(other).map_or(Ok(()), |end| end(chain, shared)).map_err(blame(*other))?;
            }
            for other in alike.into_iter().filter(|other| timeline.steps(*other).end != step) {
                start(other, chain, shared, endings)?;
            }
        }
        for (index, event) in events().filter(|(index, _)| timeline.steps(*index).start == step) {
            shared.journal.history.events.push(happening(event.key(), event.written.1.to_string()));
            start(index, chain, shared, endings)?;
        }
        Ok(())
    }
}
