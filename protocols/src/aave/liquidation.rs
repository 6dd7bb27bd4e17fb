//! Liquidating on Aave. Since v3.3 a liquidation that leaves anything must leave $1,000 of both debt and collateral.

use alloy_primitives::{Address, B256, Log, U256};
use alloy_sol_types::{Revert, SolError, SolEvent, sol};
use gauntlet_chain::{Call, Chain, ChainError, Output, Receipt, View, if_stored};
use gauntlet_defi::abi::event;
use gauntlet_defi::{
    Crowds, KEEPER, Lender, LoanAction, LoanMarket, Portfolio, Seizure, Token, WriteOff, abi, funding,
};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{CallSpec, Problem, Rates};
use serde_json::json;

use super::{Aave, IPool, POOL, POSITION, borrowers};

/// Halvings of the debt, which come within a millionth of it.
const SEARCHES: usize = 20;

sol! {
    error MustNotLeaveDust();
}

fn leaves_dust(output: &Output) -> bool {
    let Output::Reverted(data) = output else { return false };
    // v3.3 says it with a number.
    MustNotLeaveDust::abi_decode(data).is_ok()
        || Revert::abi_decode(data).is_ok_and(|revert| revert.reason == "103")
}

/// The call as it is, unless the dust rule refuses it and allows a smaller one: then the largest of those.
/// `most` is no less than what the call would repay.
pub fn without_dust(
    chain: &mut dyn View,
    liquidator: Address,
    call: IPool::liquidationCallCall,
    most: U256,
) -> Result<IPool::liquidationCallCall, ChainError> {
    let repaying = |amount| IPool::liquidationCallCall { debtToCover: amount, ..call.clone() };
    let mut is_refused = |amount| {
        chain.call(&abi::call(liquidator, POOL, &repaying(amount))).map(|output| leaves_dust(&output))
    };
    if !is_refused(call.debtToCover)? {
        return Ok(call);
    }
    let mut allowed = U256::ZERO;
    let mut refused = most;
    for _ in 0..SEARCHES {
        let middle = allowed + (refused - allowed) / U256::from(2);
        if is_refused(middle)? { refused = middle } else { allowed = middle }
    }
    Ok(if allowed.is_zero() { call } else { repaying(allowed) })
}

impl Lender for Aave {
    fn name(&self) -> &str {
        "aave"
    }

    fn collateral_kind(&self, position: &str) -> Option<HoldingKind> {
        (position == POSITION).then_some(HoldingKind::Supplied)
    }

    fn liquidation_call(&self, _: &str, borrower: &str, collateral: &Token, debt: &Token) -> CallSpec {
        let args = json!({ "borrower": borrower, "collateral": collateral.symbol, "debt": debt.symbol, "amount": "all" });
        CallSpec { tool: "aave_liquidate".to_owned(), args }
    }

    fn loan_market(&self, id: Option<B256>, tokens: [&Token; 2]) -> Result<LoanMarket, Problem> {
        borrowers::market(self, id, tokens)
    }

    fn loan_calls(
        &self,
        _: &mut dyn View,
        market: &LoanMarket,
        borrower: Address,
        action: LoanAction,
        amount: U256,
    ) -> Result<Result<Vec<Call>, Problem>, ChainError> {
        Ok(Ok(borrowers::calls(market, borrower, action, amount)))
    }

    fn seizure_in(&self, log: &Log) -> Option<Seizure> {
        let call = pool_event::<IPool::LiquidationCall>(log)?;
        Some(Seizure {
            borrower: call.user,
            debt_token: call.debtAsset,
            repaid: call.debtToCover,
            collateral_token: call.collateralAsset,
            seized: call.liquidatedCollateralAmount,
        })
    }

    fn write_off_in(&self, log: &Log) -> Option<WriteOff> {
        let deficit = pool_event::<IPool::DeficitCreated>(log)?;
        Some(WriteOff { borrower: deficit.user, token: deficit.debtAsset, amount: deficit.amountCreated })
    }

    fn rates(
        &self,
        chain: &mut dyn View,
        is_wanted: &dyn Fn(Address) -> bool,
    ) -> Result<Vec<Rates>, ChainError> {
        self.reserves
            .iter()
            .filter(|reserve| is_wanted(reserve.token.address))
            .map(|reserve| reserve.rates(chain))
            .collect()
    }

    fn crowds(&self, chain: &mut dyn View) -> Result<Crowds, ChainError> {
        let mut crowds = Crowds::new();
        for reserve in &self.reserves {
            if let Some(crowd) = if_stored(reserve.opening_crowd(chain))? {
                crowds.insert(reserve.crowd_name(), crowd);
            }
        }
        Ok(crowds)
    }

    /// Tries each debt against each collateral, the largest first.
    fn liquidate(
        &self,
        chain: &mut dyn Chain,
        user: Address,
        portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError> {
        if !portfolio.is_liquidatable(POSITION) {
            return Ok(None);
        }
        let mut refused = None;
        for debt in self.by_value(chain, portfolio, HoldingKind::Debt)? {
            for collateral in self.by_value(chain, portfolio, HoldingKind::Supplied)? {
                funding::top_up(chain, &debt.token, KEEPER, debt.raw, "liquidate a loan on Aave")?;
                funding::allow(chain, &debt.token, KEEPER, POOL)?;
                // Where the reserve has lent out its cash, a liquidator takes the receipt instead.
                for take_receipt in [false, true] {
                    let largest = IPool::liquidationCallCall {
                        collateralAsset: collateral.token.address,
                        debtAsset: debt.token.address,
                        user,
                        debtToCover: U256::MAX,
                        receiveAToken: take_receipt,
                    };
                    let mut receipt = chain.send_as(abi::call(KEEPER, POOL, &largest))?;
                    if leaves_dust(&receipt.output) {
                        let smaller = without_dust(chain, KEEPER, largest, debt.raw)?;
                        receipt = chain.send_as(abi::call(KEEPER, POOL, &smaller))?;
                    }
                    if receipt.succeeded() {
                        return Ok(Some(receipt));
                    }
                    refused.get_or_insert(receipt);
                }
            }
        }
        Ok(refused)
    }
}

fn pool_event<E: SolEvent>(log: &Log) -> Option<E> {
    if log.address == POOL { event(log) } else { None }
}
