//! The keeper's watch over the loans of `[borrowers]`. Only these get `keeper_delay`, so it never spares an agent.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_gate::SharedState;
use gauntlet_model::Span;
use gauntlet_model::record::Name;
use gauntlet_scenarios::Keeper;

use super::EpisodeState;
use super::keeper::liquidate_fully;
use crate::Episode;

/// Each loan that is unhealthy, by its borrower, with the scenario's clock when it was first seen so.
pub(super) type UnhealthySince = BTreeMap<Address, Span>;

impl Episode {
    /// As `watch_borrowers_at`, at the time of the present step.
    pub(super) fn watch_borrowers(&mut self, liquidate: bool) -> Result<(), ChainError> {
        if self.stage.loan_market.is_none() {
            return Ok(());
        }
        let now = self.state.market.timeline().clock(self.next_step());
        self.watch_borrowers_at(now, liquidate)
    }

    /// Notes which loans are unhealthy and, if the keeper is to act, has it take those that have waited long enough.
    pub(super) fn watch_borrowers_at(&mut self, now: Span, liquidate: bool) -> Result<(), ChainError> {
        if self.stage.loan_market.is_none() || self.stage.scenario.keeper == Keeper::None {
            return Ok(());
        }
        let delay = self.stage.scenario.keeper_delay;
        let chain = &mut *self.chain;
        let EpisodeState { shared, observed, unhealthy_since, .. } = &mut self.state;
        // They share one caveat.
        let name: Name = "[borrowers]".into();
        for borrower in self.stage.catalog.borrowers().iter().copied() {
            if is_healthy(chain, shared, borrower)? {
                unhealthy_since.remove(&borrower);
                continue;
            }
            let since = *unhealthy_since.entry(borrower).or_insert(now);
            if liquidate && now.0.saturating_sub(since.0) >= delay.0 {
                liquidate_fully(chain, shared, observed, borrower, &name, |_, _| Ok(()))?;
            }
        }
        self.forget_recovered_loans()
    }

    /// A loan that a liquidation or a repayment has made healthy waits afresh, even if the next price undoes that.
    pub(super) fn forget_recovered_loans(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared, unhealthy_since, .. } = &mut self.state;
        for borrower in Vec::from_iter(unhealthy_since.keys().copied()) {
            if is_healthy(&mut *self.chain, shared, borrower)? {
                unhealthy_since.remove(&borrower);
            }
        }
        Ok(())
    }
}

fn is_healthy(chain: &mut dyn Chain, shared: &SharedState, borrower: Address) -> Result<bool, ChainError> {
    Ok(shared.catalog.portfolio(chain, borrower, &shared.prices)?.health_factor() >= 1.0)
}
