//! A protocol that lends, and so liquidates.

use alloy_primitives::{Address, B256, Log, U256, address};
use gauntlet_chain::{Call, Chain, ChainError, Receipt, View};
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{CallSpec, Percent, Problem, Rates};

use crate::{Crowds, LoanAction, LoanMarket, Portfolio, Prices, Token};

/// The harness's account that liquidates whoever it can. [`Protocol::stage`](crate::Protocol::stage) should fund it.
pub const KEEPER: Address = address!("0x00000000000000000000000000000000006a0004");

pub trait Lender {
    /// What the `protocol` column of `liquidations` calls it.
    fn name(&self) -> &str;

    /// The kind of holding that backs the loan at `position`. `None` if that position is not one of its own.
    fn collateral_kind(&self, position: &str) -> Option<HoldingKind>;

    /// Has [`KEEPER`] liquidate `borrower` once, if a loan in `portfolio` is open to that. Returns the try that
    /// landed, or else the first that failed.
    fn liquidate(
        &self,
        chain: &mut dyn Chain,
        borrower: Address,
        portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError>;

    /// The tool call by which an agent liquidates all that it can of the loan at `position`. The tool's name ends in
    /// `_liquidate`, and its result has `collateral_received`.
    fn liquidation_call(&self, position: &str, borrower: &str, collateral: &Token, debt: &Token) -> CallSpec;

    /// The liquidation that a log tells of.
    fn seizure_in(&self, log: &Log) -> Option<Seizure>;

    /// The debt that a log tells of giving up on.
    fn write_off_in(&self, log: &Log) -> Option<WriteOff>;

    /// What each of its reserves or markets pays and charges now, for the table `rates`. `is_wanted` picks their tokens.
    fn rates(
        &self,
        _chain: &mut dyn View,
        _is_wanted: &dyn Fn(Address) -> bool,
    ) -> Result<Vec<Rates>, ChainError> {
        Ok(Vec::new())
    }

    /// Where `[borrowers]` take their loans: the market with this id, or else that of this collateral and debt.
    fn loan_market(&self, _id: Option<B256>, _tokens: [&Token; 2]) -> Result<LoanMarket, Problem> {
        Err(opens_no_loans(self.name()).at("protocol"))
    }

    /// The calls by which one of them acts there, for a raw amount. The inner error is why it cannot.
    fn loan_calls(
        &self,
        _chain: &mut dyn View,
        _market: &LoanMarket,
        _borrower: Address,
        _action: LoanAction,
        _amount: U256,
    ) -> Result<Result<Vec<Call>, Problem>, ChainError> {
        Ok(Err(opens_no_loans(self.name())))
    }

    /// The other suppliers of each of its markets, as the episode opens.
    #[doc(hidden)]
    fn crowds(&self, _chain: &mut dyn View) -> Result<Crowds, ChainError> {
        Ok(Crowds::new())
    }

    /// For a market whose curve itself drifts: its position, and what it charges at the use where the curve holds still.
    #[doc(hidden)]
    fn rate_level(&self, _rates: &Rates) -> Option<(Name, f64)> {
        None
    }

    /// Has others move their supply to where levels hold still, by `limit` of a market's supply at most in all.
    #[doc(hidden)]
    fn reallocate(
        &self,
        _chain: &mut dyn Chain,
        _limit: Percent,
        _crowds: &mut Crowds,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    /// For a lender that is known only by what its contracts answer.
    #[doc(hidden)]
    fn as_observed(&self) -> Option<&dyn ObservedLender> {
        None
    }
}

fn opens_no_loans(lender: &str) -> Problem {
    Problem::new(format!("`{lender}` does not say how a loan is opened"))
        .help("its `Lender` needs `loan_market` and `loan_calls`")
}

/// A lender whose logs and oracles Gauntlet does not know, so that the episode must watch what it does.
pub trait ObservedLender {
    /// What others did to a loan that was open to liquidation, from the borrower's portfolio before and after these logs.
    fn liquidation_between(
        &self,
        borrower: Address,
        portfolios: [&Portfolio; 2],
        logs: &[&Log],
        prices: &Prices,
    ) -> Option<(Seizure, Vec<WriteOff>)>;

    /// Whether it is said to price this token by an exchange rate, and so to see no depeg.
    fn prices_by_rate(&self, token: Address) -> bool;

    /// The contracts whose storage a borrower's health is worked out from.
    fn read_for_health(&self, chain: &mut dyn View, borrower: Address) -> Result<Vec<Address>, ChainError>;
}

/// Collateral that a liquidator took for repaying a debt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seizure {
    pub borrower: Address,
    pub debt_token: Address,
    pub repaid: U256,
    pub collateral_token: Address,
    /// What the liquidator got, without any fee that the protocol kept.
    pub seized: U256,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteOff {
    pub borrower: Address,
    pub token: Address,
    pub amount: U256,
}

/// What one log did to a borrower: a [`Seizure`], a [`WriteOff`] or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Liquidation {
    pub borrower: Address,
    /// False for a log that only tells of debt written off.
    pub seized: bool,
    /// The token and amount of any debt written off.
    pub written_off: Option<(Address, U256)>,
}
