//! Loans with lenders that a scenario declares. Their logs and oracles are not known, so a liquidation is told from what
//! the borrower has before and after, and an oracle from what a loan's health reads.

use std::collections::BTreeSet;

use alloy_primitives::{Address, I256, Log};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{READER, call, try_view};
use gauntlet_defi::oracle::Oracles;
use gauntlet_defi::oracle::feed::IFeed;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Liquidation, Portfolio};
use gauntlet_gate::SharedState;
use gauntlet_model::CaveatKind;
use gauntlet_model::record::Name;

use super::EpisodeState;
use crate::Episode;

#[derive(Clone, Default)]
pub(super) struct ObservedLoans {
    /// The borrowers that could be liquidated when the present turn began, with their portfolios then.
    open: Vec<(Address, Portfolio)>,
    /// How many logs there were then.
    first_log: usize,
    /// Those that have been seen, and not yet counted.
    pub liquidations: Vec<Liquidation>,
    /// Each position and token whose feed has been looked for.
    checked: BTreeSet<(Name, Address)>,
}

impl ObservedLoans {
    /// Books what `liquidator` did to a borrower in the logs from `first_log` on.
    pub fn observe(
        &mut self,
        chain: &mut dyn View,
        shared: &mut SharedState,
        liquidator: &Name,
        (borrower, before): (Address, &Portfolio),
        first_log: usize,
        is_own_loan: bool,
    ) -> Result<(), ChainError> {
        let catalog = shared.catalog.clone();
        for lender in catalog.lenders() {
            let Some(observed) = lender.as_observed() else { continue };
            let after = catalog.portfolio(chain, borrower, &shared.prices)?;
            let logs: Vec<&Log> =
                shared.journal.history.logs[first_log..].iter().map(|entry| &entry.log).collect();
            let Some((seizure, write_offs)) =
                observed.liquidation_between(borrower, [before, &after], &logs, &shared.prices)
            else {
                continue;
            };
            // An agent that repays and withdraws has less of both too.
            if is_own_loan && write_offs.is_empty() {
                continue;
            }
            let mut row = shared.liquidation_row(lender.name(), liquidator, &seizure);
            row.seq = row.seq.saturating_sub(1);
            shared.journal.trades.liquidations.push(row);
            self.liquidations.push(Liquidation { borrower, seized: true, written_off: None });
            for debt in write_offs {
                let written_off = Some((debt.token, debt.amount));
                self.liquidations.push(Liquidation { borrower, seized: false, written_off });
            }
        }
        Ok(())
    }
}

impl EpisodeState {
    fn has_observed_lender(&self) -> bool {
        self.shared.catalog.lenders().any(|lender| lender.as_observed().is_some())
    }
}

impl Episode {
    /// Before a turn.
    pub(super) fn note_open_loans(&mut self) -> Result<(), ChainError> {
        if !self.state.has_observed_lender() {
            return Ok(());
        }
        let mut borrowers = self.state.unowned_contracts();
        let EpisodeState { shared, agents, observed, .. } = &mut self.state;
        borrowers.extend(agents.iter().flat_map(|agent| agent.account.accounts.holders()));
        borrowers.extend_from_slice(shared.catalog.borrowers());
        observed.first_log = shared.journal.history.logs.len();
        for borrower in borrowers {
            let portfolio = shared.catalog.portfolio(&mut *self.chain, borrower, &shared.prices)?;
            observed.open.extend((portfolio.health_factor() < 1.0).then_some((borrower, portfolio)));
        }
        Ok(())
    }

    /// After the turn of the agent with this index.
    pub(super) fn observe_liquidations_by(&mut self, agent: usize) -> Result<(), ChainError> {
        let EpisodeState { shared, agents, observed, .. } = &mut self.state;
        let account = &agents[agent].account;
        for (borrower, before) in std::mem::take(&mut observed.open) {
            let is_own_loan = account.accounts.holds(borrower);
            observed.observe(
                &mut *self.chain,
                shared,
                &account.name,
                (borrower, &before),
                observed.first_log,
                is_own_loan,
            )?;
        }
        Ok(())
    }

    /// Notes each token of a loan whose price moves, while the loan's health reads no feed of it.
    pub(super) fn note_unread_feeds(&mut self) -> Result<(), ChainError> {
        if !self.state.has_observed_lender() {
            return Ok(());
        }
        let market = &self.stage.market;
        let EpisodeState { shared, agents, observed, .. } = &mut self.state;
        let SharedState { catalog, journal, oracles, prices, .. } = shared;
        let holders = agents.iter().flat_map(|agent| agent.account.accounts.holders());
        for (holder, lender) in
            holders.flat_map(|holder| catalog.lenders().map(move |lender| (*holder, lender)))
        {
            let Some(observed_lender) = lender.as_observed() else { continue };
            let portfolio = catalog.portfolio(&mut *self.chain, holder, prices)?;
            for held in &portfolio.holdings {
                let token = wrapped(held.token.address);
                let Some(position) = held.position.as_ref().filter(|position| {
                    lender.collateral_kind(position).is_some()
                        && portfolio.loans.iter().any(|loan| loan.position == **position)
                }) else {
                    continue;
                };
                let listing = market.tokens.iter().position(|listed| listed.address == token);
                let Some(listing) = listing.filter(|listing| {
                    market.plan.has_path(*listing) || market.plan.has_oracle_fault(*listing)
                }) else {
                    continue;
                };
                if !observed.checked.insert((position.clone(), token)) {
                    continue;
                }
                let leader = market.plan.leader(listing).map(|leader| market.tokens[leader].address);
                let read = observed_lender.read_for_health(&mut *self.chain, holder)?;
                let is_fed = |token| read.iter().any(|contract| oracles.token_of(*contract) == Some(token));
                // The feed of the token that it follows will do, unless the two part ways or some feed stands still.
                let keeps_step = !market.plan.has_yield(listing)
                    && (!market.plan.moves_by_itself(listing) || observed_lender.prices_by_rate(token));
                let is_priced = is_fed(token)
                    || (keeps_step
                        && leader.is_some_and(is_fed)
                        && !has_still_feed(&mut *self.chain, oracles, &read)?);
                if !is_priced {
                    let symbol = &held.token.symbol;
                    journal.caveat(CaveatKind::OracleMismatch, &format!("{position} {symbol}").into(), || {
                        format!(
                            "the health of a loan at {position} reads no feed of {symbol} that the episode drives; \
                             add its feed to `feeds` under [protocols.{position}], or list it in `priced_by_rate`"
                        )
                    });
                }
            }
        }
        Ok(())
    }
}

/// Whether one of these contracts gives a price, and takes it from no feed that the episode drives.
fn has_still_feed(
    chain: &mut dyn View,
    oracles: &Oracles,
    contracts: &[Address],
) -> Result<bool, ChainError> {
    for contract in BTreeSet::from_iter(contracts) {
        let question = IFeed::latestRoundDataCall {};
        // The sequencer's feed answers 0 or 1.
        if try_view(chain, *contract, &question)?.is_some_and(|round| round.answer > I256::ONE) {
            let read = chain.slots_read(&call(READER, *contract, &question))?;
            if read.iter().all(|(source, _)| oracles.token_of(*source).is_none()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
