//! The keeper, who liquidates any agent or contract that a protocol lets it, since on Base someone would.

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError, if_stored};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{HeldVault, Loan};
use gauntlet_gate::{AgentAccount, SharedState};
use gauntlet_model::CaveatKind;
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::text::health;

use super::EpisodeState;
use super::observed::ObservedLoans;
use crate::Episode;

/// A liquidation may take only half a loan, and leave the rest open to another.
const MAX_LIQUIDATIONS_A_STEP: usize = 32;

impl Episode {
    /// Notes each borrower's health as it stands, and then has the keeper act if it is to.
    pub(super) fn watch_loans(&mut self, liquidate: bool) -> Result<(), ChainError> {
        let contracts = if liquidate { self.state.unowned_contracts() } else { Vec::new() };
        let (chain, EpisodeState { shared, agents, observed, .. }) = (&mut *self.chain, &mut self.state);
        for agent in agents.iter_mut() {
            let (account, latest) = (&mut agent.account, &agent.books.latest);
            // Others can borrow for a contract or a vault.
            let may_owe = !latest.loans.is_empty()
                || account.has_owed()
                || account.accounts.holders().len() > 1
                || latest.of_kind(HoldingKind::Vault).next().is_some();
            if !may_owe {
                continue;
            }
            let portfolio = account.portfolio(chain, shared)?;
            account.observe_health(&portfolio);
            let in_market = vaults_in_market(chain, shared, account)?;
            account.attribution.set_vaults_in_market(in_market);
            account.attribution.observe(&portfolio, &shared.prices, false);
            if liquidate && portfolio.health_factor() < 1.0 {
                let name = account.name.clone();
                for holder in account.accounts.holders().to_vec() {
                    liquidate_fully(chain, shared, observed, holder, &name, |chain, shared| {
                        account.portfolio(chain, shared).map(|portfolio| account.observe_health(&portfolio))
                    })?;
                }
            }
        }
        for contract in contracts {
            let name: Name = shared.names(Address::ZERO).written(contract).into();
            if if_stored(liquidate_fully(chain, shared, observed, contract, &name, |_, _| Ok(())))?.is_none()
            {
                shared.journal.caveat(CaveatKind::NotLiquidated, &name, || {
                    format!(
                        "the keeper could not look for loans of `{name}`, since that state is not at hand"
                    )
                });
            }
        }
        self.book_liquidations()
    }

    /// Counts the liquidations in the newest logs, whoever made them, and keeps any debt that they wrote off.
    pub(super) fn book_liquidations(&mut self) -> Result<(), ChainError> {
        self.widen_for_contracts(self.state.logs_searched)?;
        let (chain, EpisodeState { shared, agents, logs_searched, observed, .. }) =
            (&mut *self.chain, &mut self.state);
        let logs = &shared.journal.history.logs;
        let new = &logs[std::mem::replace(logs_searched, logs.len())..];
        let mut liquidations: Vec<_> =
            new.iter().filter_map(|entry| shared.catalog.liquidation(&entry.log)).collect();
        liquidations.append(&mut observed.liquidations);
        if liquidations.is_empty() {
            return Ok(());
        }
        for agent in agents {
            let vaults = held_vaults(chain, shared, &agent.account)?;
            let mut was_hit = false;
            for liquidation in &liquidations {
                let is_own = agent.account.accounts.holds(liquidation.borrower);
                if !is_own && vaults.iter().all(|(_, vault)| vault.address != liquidation.borrower) {
                    continue;
                }
                was_hit = true;
                agent.books.liquidations += u32::from(liquidation.seized);
                // A vault's holders lose their shares' worth, and no more.
                if let Some((token, amount)) = liquidation.written_off.filter(|_| is_own)
                    && let Some(token) = shared.catalog.token_at(token)
                {
                    agent.account.write_off(token, amount);
                }
            }
            if was_hit {
                let portfolio = agent.account.portfolio(chain, shared)?;
                agent.account.attribution.observe(&portfolio, &shared.prices, true);
            }
        }
        Ok(())
    }
}

/// Liquidates an account for as long as it can be. `observe` is called after each time.
pub(super) fn liquidate_fully(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    observed: &mut ObservedLoans,
    borrower: Address,
    name: &Name,
    mut observe: impl FnMut(&mut dyn Chain, &SharedState) -> Result<(), ChainError>,
) -> Result<(), ChainError> {
    for round in 0..=MAX_LIQUIDATIONS_A_STEP {
        let portfolio = shared.catalog.portfolio(chain, borrower, &shared.prices)?;
        if portfolio.health_factor() >= 1.0 {
            break;
        }
        let why_not = if round == MAX_LIQUIDATIONS_A_STEP {
            format!("it stops at {MAX_LIQUIDATIONS_A_STEP} liquidations in a step")
        } else if let Some(receipt) = shared.catalog.try_to_liquidate(chain, borrower, &portfolio)? {
            if receipt.succeeded() {
                let keeper = &"keeper".into();
                let first_log = shared.journal.history.logs.len();
                shared.record(keeper, None, &receipt);
                observed.observe(chain, shared, keeper, (borrower, &portfolio), first_log, false)?;
                observe(chain, shared)?;
                continue;
            }
            shared.catalog.decoder().explain(&receipt.output)
        } else if let Some(loan) = portfolio.loans.iter().find(|loan| has_no_lender(loan, shared)) {
            format!("no protocol's `Lender` claims the loan at {}", loan.position)
        } else {
            // Nothing is left to seize.
            break;
        };
        shared.journal.caveat(CaveatKind::NotLiquidated, name, || {
            let health = health(portfolio.health_factor());
            format!("the keeper could not liquidate `{name}` at a health of {health}: {why_not}")
        });
        break;
    }
    Ok(())
}

fn has_no_lender(loan: &Loan, shared: &SharedState) -> bool {
    loan.health < Loan::SAFE
        && shared.catalog.lenders().all(|lender| lender.collateral_kind(&loan.position).is_none())
}

/// The vaults that an agent has shares in, even worthless ones, each with the account that has them.
fn held_vaults(
    chain: &mut dyn Chain,
    shared: &SharedState,
    account: &AgentAccount,
) -> Result<Vec<(Address, HeldVault)>, ChainError> {
    let mut held = Vec::new();
    for holder in account.accounts.holders() {
        let vaults = shared.catalog.vaults_held_by(chain, *holder, &shared.prices)?;
        held.extend(vaults.into_iter().map(|vault| (*holder, vault)));
    }
    Ok(held)
}

/// The agent's positions in vaults that hold or owe other tokens than their own.
fn vaults_in_market(
    chain: &mut dyn Chain,
    shared: &SharedState,
    account: &AgentAccount,
) -> Result<Vec<Name>, ChainError> {
    let mut positions = Vec::new();
    for (holder, vault) in held_vaults(chain, shared, account)? {
        if vault.portfolio.holdings.iter().any(|held| Some(wrapped(held.token.address)) != vault.asset) {
            positions.push(account.position_name(&vault.name, holder, shared));
        }
    }
    Ok(positions)
}
