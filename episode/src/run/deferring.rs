//! Which pools may be deferred at a step.

use gauntlet_chain::{Chain, ChainError, Embedded};
use gauntlet_defi::PoolId;
use gauntlet_defi::token::KNOWN;
use gauntlet_scenarios::events::Effect;

use super::EpisodeState;
use crate::Episode;

/// What one step allows.
pub(super) enum Deferring {
    Nothing,
    /// These pools earn an agent fees, or have trades of their own.
    AllBut(Vec<PoolId>),
}

impl Deferring {
    pub fn allows(&self, pool: PoolId) -> bool {
        matches!(self, Self::AllBut(busy) if !busy.contains(&pool))
    }
}

impl Episode {
    pub(super) fn deferring(&self) -> Deferring {
        let (stage, EpisodeState { shared, market, liquidity, .. }) = (&self.stage, &self.state);
        let step = self.next_step();
        let is_served = self.identity.label.inputs.tracked_from.is_some_and(|first| first <= step);
        if !stage.may_defer_pools || step == 0 || is_served {
            return Deferring::Nothing;
        }
        // An event on the chain may stop a pool or change its depth. In a spike of fees a little gas is much money, so
        // pools are caught up a step before. A strange token may do anything.
        let timeline = market.timeline();
        let is_disturbed =
            timeline.events().iter().zip(&stage.hazards).enumerate().any(|(index, (event, hazard))| {
                let start = timeline.steps(index).start;
                (hazard.is_some() && start <= step)
                    || (matches!(event.effect, Effect::FeeSpike(_)) && start <= step + 1)
            });
        let mut tokens = shared.catalog.tokens().iter().chain(shared.catalog.vaults());
        let are_tokens_known = tokens.all(|token| KNOWN.iter().any(|(_, known)| *known == token.address));
        match liquidity.pools().filter(|_| are_tokens_known && !is_disturbed) {
            Some(mut busy) => {
                busy.extend(stage.market.volumes.iter().map(|volume| volume.pool.id()));
                Deferring::AllBut(busy)
            }
            None => Deferring::Nothing,
        }
    }

    /// Brings to their prices the pools that may be deferred no longer.
    pub(super) fn stop_deferring(&mut self) -> Result<(), ChainError> {
        let deferring = self.deferring();
        let EpisodeState { shared, deferred, .. } = &mut self.state;
        deferred.catch_up(&mut *self.chain, shared, |pool| !deferring.allows(pool.id()))
    }

    /// `None` if no pool is behind.
    pub(super) fn caught_up_copy(&mut self) -> Result<Option<Box<dyn Chain>>, ChainError> {
        if self.state.deferred.is_empty() {
            return Ok(None);
        }
        let mut copy = Embedded::with_changes(self.stage.world.clone(), self.chain.changes()?);
        copy.set_block(self.chain.block())?;
        self.state.deferred.show_on(&mut copy)?;
        Ok(Some(Box::new(copy)))
    }
}
