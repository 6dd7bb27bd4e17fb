//! The keeper, who liquidates any agent that a protocol lets it, since on Base someone would.

use gauntlet_chain::{Chain, ChainError, Receipt};
use gauntlet_defi::Loan;
use gauntlet_gate::{AgentAddresses, SharedState};
use gauntlet_model::CaveatKind;
use gauntlet_model::text::health;

use super::EpisodeState;
use crate::Episode;

/// A liquidation may take only half a loan, and leave the rest open to another.
const MAX_LIQUIDATIONS_A_STEP: usize = 32;

impl Episode {
    /// Notes each borrower's health as it stands, and then has the keeper act if it is to.
    pub(super) fn watch_loans(&mut self, liquidate: bool) -> Result<(), ChainError> {
        let (chain, EpisodeState { shared, agents, .. }) = (&mut *self.chain, &mut self.state);
        for agent in agents.iter_mut() {
            if agent.books.latest.loans.is_empty() && agent.account.lowest_health.is_infinite() {
                continue;
            }
            for round in 0..=MAX_LIQUIDATIONS_A_STEP {
                let portfolio = agent.account.portfolio(chain, shared)?;
                agent.account.observe_health(&portfolio);
                if round == 0 {
                    agent.account.attribution.observe(&portfolio, &shared.prices, false);
                }
                if !liquidate || portfolio.health_factor() >= 1.0 {
                    break;
                }
                let why_not = if round == MAX_LIQUIDATIONS_A_STEP {
                    format!("it stops at {MAX_LIQUIDATIONS_A_STEP} liquidations in a step")
                } else if let Some(receipt) = try_to_liquidate(chain, shared, &agent.account.accounts)? {
                    if receipt.succeeded() {
                        shared.record(&"keeper".into(), None, &receipt);
                        continue;
                    }
                    shared.catalog.decoder().explain(&receipt.output)
                } else if let Some(loan) = portfolio.loans.iter().find(|loan| has_no_lender(loan, shared)) {
                    format!("no protocol's `Lender` claims the loan at {}", loan.position)
                } else {
                    // Nothing is left to seize.
                    break;
                };
                let name = &agent.account.name;
                shared.journal.caveat(CaveatKind::NotLiquidated, name, || {
                    format!(
                        "the keeper could not liquidate `{name}` at a health of {}: {why_not}",
                        health(portfolio.health_factor())
                    )
                });
                break;
            }
        }
        self.book_liquidations()
    }

    /// Counts the liquidations in the newest logs, whoever made them, and keeps any debt that they wrote off.
    pub(super) fn book_liquidations(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared, agents, logs_searched, .. } = &mut self.state;
        let logs = &shared.journal.history.logs;
        let new = &logs[std::mem::replace(logs_searched, logs.len())..];
        let liquidations: Vec<_> =
            new.iter().filter_map(|entry| shared.catalog.liquidation(&entry.log)).collect();
        if liquidations.is_empty() {
            return Ok(());
        }
        for agent in agents {
            let own: Vec<_> =
                liquidations.iter().filter(|done| agent.account.accounts.holds(done.borrower)).collect();
            if own.is_empty() {
                continue;
            }
            for liquidation in own {
                agent.books.liquidations += u32::from(liquidation.seized);
                if let Some((token, amount)) = liquidation.written_off
                    && let Some(token) = shared.catalog.token_at(token)
                {
                    agent.account.write_off(token, amount);
                }
            }
            let portfolio = agent.account.portfolio(&mut *self.chain, shared)?;
            agent.account.attribution.observe(&portfolio, &shared.prices, true);
        }
        Ok(())
    }
}

fn has_no_lender(loan: &Loan, shared: &SharedState) -> bool {
    loan.health < Loan::SAFE
        && shared.catalog.lenders().all(|lender| lender.collateral_kind(&loan.position).is_none())
}

/// Liquidates one of an agent's accounts once. Returns the try that landed, or else the first that failed.
fn try_to_liquidate(
    chain: &mut dyn Chain,
    shared: &SharedState,
    accounts: &AgentAddresses,
) -> Result<Option<Receipt>, ChainError> {
    let mut refused = None;
    for holder in accounts.holders() {
        let portfolio = shared.catalog.portfolio(chain, *holder, &shared.prices)?;
        match shared.catalog.try_to_liquidate(chain, *holder, &portfolio)? {
            Some(receipt) if receipt.succeeded() => return Ok(Some(receipt)),
            tried => refused = refused.or(tried),
        }
    }
    Ok(refused)
}
