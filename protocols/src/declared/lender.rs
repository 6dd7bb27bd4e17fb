//! Liquidating a declared protocol's loans.

use alloy_primitives::{Address, B256, Log, U256};
use alloy_sol_types::{Revert, SolError};
use gauntlet_chain::{Call, Chain, ChainError, Output, Receipt, View};
use gauntlet_defi::abi::event;
use gauntlet_defi::oracle::Feed;
use gauntlet_defi::token::{ETH, IErc20, wrapped};
use gauntlet_defi::{
    Holding, KEEPER, Lender, LoanAction, LoanMarket, ObservedLender, Portfolio, Prices, Seizure, Token,
    WriteOff, funding,
};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{CallSpec, Problem};
use serde_json::json;

use super::borrowers;
use super::calls::Given;
use super::declaration::{Declaration, Writing};

/// A protocol may allow only part of a debt to be repaid at once, so the keeper tries half of it, a quarter, and so on.
const HALVINGS: usize = 10;
/// Less than this share of a debt is the protocol's rounding, and no write-off.
const ROUNDING: u64 = 1_000_000;

/// The words of a liquidation.
pub(super) fn given(
    liquidator: Address,
    borrower: Address,
    [collateral, debt]: [Address; 2],
    amount: U256,
) -> Given {
    let accounts = Given::account(liquidator).address("borrower", borrower);
    accounts.address("collateral", wrapped(collateral)).address("debt", wrapped(debt)).amount(amount)
}

impl Declaration {
    pub(super) fn liquidation_tool(&self) -> String {
        format!("{}_liquidate", self.name.replace('-', "_"))
    }

    /// The most valuable by its own feeds come first, and else they are as declared.
    fn largest_first<'a>(
        &'a self,
        chain: &mut dyn View,
        holdings: impl Iterator<Item = &'a Holding>,
    ) -> Result<Vec<&'a Holding>, ChainError> {
        let mut valued = Vec::new();
        for holding in holdings {
            let price = self.price(chain, holding.token.address)?.map_or(0.0, |price| price.to_f64());
            valued.push((holding.token.units(holding.raw) * price, holding));
        }
        valued.sort_by(|one, other| other.0.total_cmp(&one.0));
        Ok(valued.into_iter().map(|(_, holding)| holding).collect())
    }

    /// The logs of all a script's calls are in the receipt of the last.
    fn try_liquidation(
        &self,
        chain: &mut dyn Chain,
        writing: &Writing,
        debt: &Token,
        given: &Given,
    ) -> Result<Receipt, ChainError> {
        let calls = match self.calls(chain, writing, KEEPER, given, false)? {
            Ok(calls) => calls,
            Err(problem) => return Ok(refusal(&problem.to_string())),
        };
        let mut whole = refusal("its script gave no call");
        for call in calls {
            if let Some(spender) = call.to.filter(|_| debt.address != ETH) {
                funding::allow(chain, debt, KEEPER, spender)?;
            }
            let receipt = chain.send_as(call)?;
            whole = Receipt {
                logs: [whole.logs, receipt.logs].concat(),
                gas_used: whole.gas_used + receipt.gas_used,
                ..receipt
            };
            if !whole.succeeded() {
                break;
            }
        }
        Ok(whole)
    }

    /// By how much each holding of these kinds fell, the most in dollars first.
    fn falls(
        &self,
        [before, after]: [&Portfolio; 2],
        kinds: &[HoldingKind],
        prices: &Prices,
    ) -> Vec<(Token, U256, f64)> {
        let mut falls = Vec::new();
        for held in kinds.iter().flat_map(|kind| before.at(&self.name, *kind)) {
            let fall = held.raw.saturating_sub(self.held(after, held.kind, wrapped(held.token.address)));
            falls.extend(
                (!fall.is_zero())
                    .then(|| (held.token.clone(), fall, prices.usd(&held.token, fall).unwrap_or_default())),
            );
        }
        falls.sort_by(|one, other| other.2.total_cmp(&one.2));
        falls
    }

    /// What its contracts were paid of a token in these logs, net of what they paid each other.
    fn paid_in(&self, token: Address, logs: &[&Log]) -> U256 {
        let transfers =
            logs.iter().filter(|log| log.address == token).filter_map(|log| event::<IErc20::Transfer>(log));
        let inward =
            transfers.filter(|moved| self.parties.contains(&moved.to) && !self.parties.contains(&moved.from));
        inward.map(|moved| moved.value).sum()
    }
}

/// A try that was never sent.
fn refusal(why: &str) -> Receipt {
    let output = Output::Reverted(Revert::from(why).abi_encode().into());
    Receipt { output, gas_used: 0, logs: Vec::new(), fees: Default::default(), eth_moved: Vec::new() }
}

const PLEDGED: [HoldingKind; 2] = [HoldingKind::Collateral, HoldingKind::Supplied];

impl Lender for Declaration {
    fn name(&self) -> &str {
        &self.name
    }

    fn collateral_kind(&self, position: &str) -> Option<HoldingKind> {
        let is_declared = |kind: &HoldingKind| self.positions.iter().any(|position| position.kind == *kind);
        (position == &*self.name)
            .then(|| PLEDGED.into_iter().find(is_declared).unwrap_or(HoldingKind::Collateral))
    }

    /// Tries each debt against each collateral.
    fn liquidate(
        &self,
        chain: &mut dyn Chain,
        borrower: Address,
        portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError> {
        if !portfolio.is_liquidatable(&self.name) {
            return Ok(None);
        }
        let Some(writing) = &self.liquidation else {
            return Ok(Some(refusal(&format!("[protocols.{}] declares no `liquidation`", self.name))));
        };
        let pledged =
            self.largest_first(chain, PLEDGED.iter().flat_map(|kind| portfolio.at(&self.name, *kind)))?;
        let mut refused = None;
        for debt in self.largest_first(chain, portfolio.at(&self.name, HoldingKind::Debt))? {
            funding::top_up(
                chain,
                &debt.token,
                KEEPER,
                debt.raw,
                &format!("liquidate a loan with {}", self.name),
            )?;
            for (collateral, halvings) in
                pledged.iter().flat_map(|held| (0..=HALVINGS).map(move |halvings| (held, halvings)))
            {
                let tokens = [collateral.token.address, debt.token.address];
                let given = given(KEEPER, borrower, tokens, debt.raw >> halvings);
                let checkpoint = chain.checkpoint()?;
                let mut receipt = self.try_liquidation(chain, writing, &debt.token, &given)?;
                // Some protocols refuse by returning an error's number.
                let mut after = Portfolio::default();
                self.holdings(chain, borrower, &mut after)?;
                let has_moved =
                    |held: &Holding| self.held(&after, held.kind, wrapped(held.token.address)) < held.raw;
                if receipt.succeeded() && (has_moved(debt) || has_moved(collateral)) {
                    chain.keep(checkpoint);
                    return Ok(Some(receipt));
                }
                chain.rollback(checkpoint)?;
                if receipt.succeeded() {
                    receipt = refusal("its `liquidation` did not revert, and changed nothing");
                }
                refused.get_or_insert(receipt);
            }
        }
        Ok(refused)
    }

    fn liquidation_call(&self, _: &str, borrower: &str, collateral: &Token, debt: &Token) -> CallSpec {
        let args = json!({ "borrower": borrower, "collateral": collateral.symbol, "debt": debt.symbol, "amount": "all" });
        CallSpec { tool: self.liquidation_tool(), args }
    }

    fn loan_market(&self, id: Option<B256>, tokens: [&Token; 2]) -> Result<LoanMarket, Problem> {
        borrowers::market(self, id, tokens)
    }

    fn loan_calls(
        &self,
        chain: &mut dyn View,
        market: &LoanMarket,
        borrower: Address,
        action: LoanAction,
        amount: U256,
    ) -> Result<Result<Vec<Call>, Problem>, ChainError> {
        borrowers::calls(self, chain, market, borrower, action, amount)
    }

    fn seizure_in(&self, _: &Log) -> Option<Seizure> {
        None
    }

    fn write_off_in(&self, _: &Log) -> Option<WriteOff> {
        None
    }

    fn as_observed(&self) -> Option<&dyn ObservedLender> {
        Some(self)
    }
}

impl ObservedLender for Declaration {
    /// Once nothing is pledged, debt that went and that nobody paid for was written off. Where nobody paid at all, the
    /// protocol took the collateral itself, and that counts as payment.
    fn liquidation_between(
        &self,
        borrower: Address,
        portfolios @ [before, after]: [&Portfolio; 2],
        logs: &[&Log],
        prices: &Prices,
    ) -> Option<(Seizure, Vec<WriteOff>)> {
        let seized = self.falls(portfolios, &PLEDGED, prices);
        let (collateral, taken, _) = seized.first().filter(|_| before.is_liquidatable(&self.name))?;
        let relieved = self.falls(portfolios, &[HoldingKind::Debt], prices);
        let is_bare = PLEDGED.iter().all(|kind| after.at(&self.name, *kind).next().is_none());
        let was_paid = relieved.iter().any(|(token, ..)| !self.paid_in(token.address, logs).is_zero());
        let dollars = |falls: &[(Token, U256, f64)]| falls.iter().map(|(.., usd)| usd).sum::<f64>();
        let covered = (dollars(&seized) / dollars(&relieved)).min(1.0);

        let mut repaid = Vec::new();
        let mut write_offs = Vec::new();
        for (token, fall, _) in &relieved {
            let paid = match was_paid {
                true => self.paid_in(token.address, logs),
                false => U256::saturating_from(f64::from(*fall) * covered),
            };
            let unpaid = Some(fall.saturating_sub(paid))
                .filter(|unpaid| is_bare && *unpaid > *fall / U256::from(ROUNDING));
            write_offs.extend(unpaid.map(|amount| WriteOff { borrower, token: token.address, amount }));
            repaid.push((token.address, *fall - unpaid.unwrap_or_default()));
        }
        let (debt_token, repaid) =
            repaid.into_iter().find(|(_, amount)| !amount.is_zero()).unwrap_or_default();
        let collateral_token = wrapped(collateral.address);
        Some((
            Seizure { borrower, debt_token: wrapped(debt_token), repaid, collateral_token, seized: *taken },
            write_offs,
        ))
    }

    fn prices_by_rate(&self, token: Address) -> bool {
        self.priced_by_rate.contains(&token)
    }

    fn read_for_health(&self, chain: &mut dyn View, borrower: Address) -> Result<Vec<Address>, ChainError> {
        let mut calls = Vec::new();
        if let Some((reading, _)) = &self.health {
            self.read_noting(chain, reading, &Given::account(borrower), &mut calls)?;
        }
        let mut contracts = Vec::new();
        for call in calls {
            contracts.extend(chain.slots_read(&call)?.into_iter().map(|(contract, _)| contract));
        }
        Ok(contracts)
    }
}
