//! What the rest of Gauntlet needs to know about any protocol.

use crate::{morpho, vault};
use std::any::Any;
use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256};
use gauntlet_chain::{Chain, ChainError, Receipt, View};

use crate::{Ledger, Portfolio, Prices, Token, Wanted, aave, uniswap};

/// Every protocol. To add one, give it a module and a line here.
pub(crate) const PROTOCOLS: &[Definition] =
    &[uniswap::DEFINITION, aave::DEFINITION, morpho::DEFINITION, vault::DEFINITION];

type Survey = fn(&mut dyn View, &[Token], &Wanted) -> Result<Option<Arc<dyn Protocol>>, ChainError>;

type TokensOf = fn(&mut dyn View, Address, &Wanted) -> Result<Vec<Address>, ChainError>;

/// What holds for a protocol in any world.
pub(crate) struct Definition {
    /// Looks for the protocol in a world, and for its markets in the given tokens.
    pub survey: Survey,
    /// The tokens that an account has positions in.
    pub tokens_of: TokensOf,
    /// Its events and errors.
    pub abis: fn() -> Vec<JsonAbi>,
    /// Plain words for one of its revert strings or error names.
    pub explain: fn(&str) -> Option<String>,
}

/// A liquidation, as a log tells of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Liquidation {
    pub borrower: Address,
    /// False for a log that only tells of debt written off.
    pub seized: bool,
    /// The token and amount of any debt written off.
    pub written_off: Option<(Address, U256)>,
}

/// A protocol as found in one world.
pub trait Protocol: Any + Send + Sync {
    /// Adds what `owner` has and owes here, as it would stand at the reference prices.
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError>;

    /// Books a log of this protocol's in the ledger. False if the log is not its own.
    fn book(&self, chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError>;

    /// Whether `spender` is a contract of this protocol that takes tokens only from whoever calls it.
    fn pulls_from_caller(&self, spender: Address) -> bool;

    /// Readies a chain for an episode, and says what could not be readied.
    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError>;

    /// The token whose holding here `token` is a receipt for, as aWETH is for WETH.
    fn underlying(&self, _chain: &mut dyn View, _token: Address) -> Result<Option<Address>, ChainError> {
        Ok(None)
    }

    /// Whether [`Protocol::holdings`] already counts this receipt token.
    fn counts(&self, _token: Address) -> bool {
        false
    }

    /// Whether a log shows a contract whose dealings with others, in that transaction, are its own business.
    fn is_black_box(&self, _log: &Log) -> bool {
        false
    }

    /// Sets any oracles of its own by the feeds' latest answers.
    fn follow_feeds(&self, _chain: &mut dyn Chain, _answers: &Prices) -> Result<(), ChainError> {
        Ok(())
    }

    /// Has the keeper liquidate `borrower` once, if a loan is open to it. Where every try fails, this is the first.
    fn liquidate(
        &self,
        _chain: &mut dyn Chain,
        _borrower: Address,
        _portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError> {
        Ok(None)
    }

    fn liquidation(&self, _log: &Log) -> Option<Liquidation> {
        None
    }
}
