//! Contracts that hold value and are no part of any agent: those that the scenario names, and those that agents deploy.

use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_chain::{ChainError, if_stored};
use gauntlet_gate::SharedState;
use gauntlet_model::CaveatKind;
use gauntlet_model::text::dollars;

use super::EpisodeState;
use super::agent::RunningAgent;
use crate::Episode;

/// Less than this is dust.
const LEAST_VALUE_USD: f64 = 0.01;

impl EpisodeState {
    /// Those whose loans the keeper watches, beside the agents' own accounts.
    pub(super) fn unowned_contracts(&self) -> Vec<Address> {
        let catalog = &self.shared.catalog;
        let named = catalog.contracts().iter().map(|contract| contract.address);
        let deployed = self.agents.iter().flat_map(|agent| agent.account.accounts.unowned());
        let mut contracts: Vec<_> =
            named.chain(catalog.vaults().map(|vault| vault.address)).chain(deployed).collect();
        contracts.retain(|contract| self.agents.iter().all(|agent| !agent.account.accounts.holds(*contract)));
        contracts.sort_unstable();
        contracts.dedup();
        contracts
    }
}

impl Episode {
    /// Brings in the tokens and markets that these contracts have dealt in since `first_log`, or their loans there
    /// would not be seen.
    pub(super) fn widen_for_contracts(&mut self, first_log: usize) -> Result<(), ChainError> {
        let has_new_logs = first_log < self.state.shared.journal.history.logs.len();
        let contracts = if has_new_logs { self.state.unowned_contracts() } else { Vec::new() };
        if contracts.is_empty() {
            return Ok(());
        }
        let shared = &mut self.state.shared;
        let logs = shared.journal.history.logs[first_log..].iter().map(|entry| &entry.log);
        let wider = shared.catalog.widened_for(&mut *self.chain, &contracts, logs, shared.is_setup());
        if let Some(wider) = if_stored(wider)?.flatten() {
            shared.catalog = Arc::new(wider);
        }
        Ok(())
    }

    pub(super) fn note_unowned_value(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared, agents, .. } = &mut self.state;
        for agent in agents.iter() {
            for contract in agent.account.accounts.unowned() {
                let is_valued = shared.owned.iter().any(|(_, owned)| *owned == contract)
                    || shared.catalog.vaults().any(|vault| vault.address == contract);
                if is_valued {
                    continue;
                }
                let there = if_stored(shared.catalog.portfolio(&mut *self.chain, contract, &shared.prices))?;
                let holdings = there.unwrap_or_default().holdings;
                let usd: f64 = holdings.iter().filter_map(|held| held.usd(&shared.prices)).sum();
                if usd.abs() >= LEAST_VALUE_USD {
                    let (agent, name) = (&agent.account.name, shared.names(Address::ZERO).written(contract));
                    shared.journal.caveat(CaveatKind::UnownedValue, &name.as_str().into(), || {
                        format!(
                            "{name}, which `{agent}` deployed, has {} that is neither valued nor capped; add it, or \"deployed\", to the agent's `owns`, or declare it under [tokens] if it is a vault",
                            dollars(usd)
                        )
                    });
                }
            }
        }
        Ok(())
    }

    /// Notes what each protocol says that it cannot follow of an agent's.
    pub(super) fn note_gaps(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared: SharedState { catalog, journal, .. }, agents, .. } = &mut self.state;
        for RunningAgent { account, .. } in agents.iter() {
            for (protocol, holder) in catalog
                .protocols()
                .flat_map(|protocol| account.accounts.holders().iter().map(move |holder| (protocol, *holder)))
            {
                if let Some((kind, what)) = protocol.gap(&mut *self.chain, holder)? {
                    let detail = format!("`{}` {what}", account.name);
                    journal.caveat(kind, &detail.as_str().into(), || detail.clone());
                }
            }
        }
        Ok(())
    }

    /// Notes each loan of an agent's whose oracle the episode may not write to.
    pub(super) fn note_undriven_oracles(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared, agents, .. } = &mut self.state;
        for agent in agents.iter() {
            let name = &agent.account.name;
            let mut loans = agent.books.latest.loans.clone();
            // A further account's positions have other names in the agent's portfolio than in their protocols.
            for holder in
                agent.account.accounts.holders()[1..].iter().filter(|_| !agent.books.latest.loans.is_empty())
            {
                loans.extend(shared.catalog.portfolio(&mut *self.chain, *holder, &shared.prices)?.loans);
            }
            for loan in loans {
                let why =
                    shared.catalog.protocols().find_map(|protocol| protocol.undriven_oracle(&loan.position));
                if let Some(why) = why {
                    shared.journal.caveat(CaveatKind::OracleMismatch, &loan.position, || {
                        format!("`{name}` has a loan at {}, and {why}", loan.position)
                    });
                }
            }
        }
        Ok(())
    }
}
