//! Lenders' rates: others' answer to them, their record, and a caveat when they run away.

use gauntlet_chain::{ChainError, if_stored};
use gauntlet_defi::Holding;
use gauntlet_gate::SharedState;
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{CaveatKind, Percent, RateRow, Rates};

use super::EpisodeState;
use crate::Episode;

/// A level that is this many times higher or lower than it opened has run away.
const RUNAWAY: f64 = 1.25;

impl Episode {
    pub(super) fn note_crowds(&mut self) -> Result<(), ChainError> {
        let SharedState { catalog, crowds, .. } = &mut self.state.shared;
        for lender in catalog.lenders() {
            crowds.extend(if_stored(lender.crowds(&mut *self.chain))?.into_iter().flatten());
        }
        Ok(())
    }

    /// It comes after the agents' turns, so that the length of a step does not matter.
    pub(super) fn reallocate(&mut self) -> Result<(), ChainError> {
        let limit = self.stage.scenario.reallocation;
        let SharedState { catalog, crowds, sequencer_is_down, .. } = &mut self.state.shared;
        if limit == Percent::ZERO || *sequencer_is_down {
            return Ok(());
        }
        catalog.lenders().try_for_each(|lender| lender.reallocate(&mut *self.chain, limit, crowds))
    }

    /// It comes before the step's marks, since those who met a rate are those who were in its market at the last.
    pub(super) fn record_rates(&mut self) -> Result<(), ChainError> {
        let catalog = self.catalog();
        for lender in catalog.lenders() {
            let spare_tokens = &self.state.shared.spare_tokens;
            let all = if_stored(lender.rates(&mut *self.chain, &|token| !spare_tokens.contains(&token)))?;
            let protocol: Name = lender.name().into();
            for rates in all.into_iter().flatten() {
                if let Some((position, level)) = lender.rate_level(&rates) {
                    self.note_runaway(&position, &rates, level);
                }
                let journal = &mut self.state.shared.journal;
                journal.rates.push(RateRow { step: journal.step, protocol: protocol.clone(), rates });
            }
        }
        Ok(())
    }

    /// While an event holds a market's use, the drift is what was asked for.
    fn note_runaway(&mut self, position: &Name, rates: &Rates, level: f64) {
        let EpisodeState { shared, agents, .. } = &mut self.state;
        let free = shared.crowds.get(position).filter(|crowd| crowd.events == 0);
        let Some(opening) = free.and_then(|crowd| crowd.opening_level) else { return };
        if (opening / RUNAWAY..=opening * RUNAWAY).contains(&level) {
            return;
        }
        let meets_it = |holding: &Holding| match holding.kind {
            HoldingKind::Vault => holding.token.symbol == rates.token,
            // A further account's positions have its name added.
            HoldingKind::Supplied | HoldingKind::Debt => {
                holding.position.as_ref().is_some_and(|name| name.contains(&**position))
            }
            _ => false,
        };
        if let Some(agent) = agents.iter().find(|agent| agent.books.latest.holdings.iter().any(meets_it)) {
            shared.journal.caveat(CaveatKind::RateRanAway, position, || {
                format!(
                    "`{}` is in {position}, or in a vault that may be, whose rate at target has run from {:.2}% to \
                     {:.2}% a year with nobody to answer it; see `reallocation`",
                    agent.account.name,
                    opening * 100.0,
                    level * 100.0
                )
            });
        }
    }
}
