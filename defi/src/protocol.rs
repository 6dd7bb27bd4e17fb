//! A protocol as it is found in one world.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, Log, U256};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_model::CaveatKind;
use serde_json::Value;

use crate::oracle::Feed;
use crate::{Ledger, Lender, Pool, Portfolio, Prices, Token};

/// What an [`Adapter`](crate::Adapter) found. Only `holdings` and `book` must be written.
pub trait Protocol: Any + Send + Sync {
    /// Adds what `owner` has and owes here, as it would stand at the reference prices.
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError>;

    /// Books a log of this protocol's in the ledger, so that the gate does not take what its contracts were paid for a
    /// gift. True keeps the log from being booked as a token's transfer too; false leaves it to others.
    fn book(&self, chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError>;

    /// Books what can be told only from all the logs of one transaction, once each of them has been booked.
    fn book_transaction(
        &self,
        _chain: &mut dyn View,
        _logs: &[Log],
        _ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    /// For a protocol whose logs are not known: books a whole call from the owner's portfolio before and after it.
    fn book_positions(
        &self,
        _chain: &mut dyn View,
        _portfolios: [&Portfolio; 2],
        _logs: &[&Log],
        _ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    /// What `owner` has here that the episode cannot follow, if anything. It becomes a caveat.
    fn gap(
        &self,
        _chain: &mut dyn View,
        _owner: Address,
    ) -> Result<Option<(CaveatKind, String)>, ChainError> {
        Ok(None)
    }

    /// Whether `spender` is a contract of this protocol that takes tokens only from whoever calls it. An agent may
    /// approve such a contract without its grant listing it as a recipient.
    fn pulls_from_caller(&self, _spender: Address) -> bool {
        false
    }

    /// Readies a chain for episodes, such as by giving [`MARKET`](crate::MARKET) tokens to trade with. Returns a
    /// warning for each thing that could not be readied.
    fn stage(&self, _chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        Ok(Vec::new())
    }

    /// The market keeps each of these at the reference prices, and delays and sandwiches the writes that use it.
    fn tradable_pools(&self) -> Vec<Arc<dyn Pool>> {
        Vec::new()
    }

    fn lender(&self) -> Option<&dyn Lender> {
        None
    }

    /// A lender needs one unless it reads only the feeds that others take over. Without, its prices never move.
    fn feed(&self) -> Option<&dyn Feed> {
        None
    }

    /// The token whose holding here `token` is a receipt for, as a vault's shares are for its asset.
    fn underlying(&self, _chain: &mut dyn View, _token: Address) -> Result<Option<Address>, ChainError> {
        Ok(None)
    }

    /// Whether [`Protocol::holdings`] already counts this receipt token, so that the wallet must not.
    fn counts(&self, _token: Address) -> bool {
        false
    }

    /// The shares of vaults, whose symbols stand for their addresses. The keeper watches each such contract's loans.
    fn named_tokens(&self) -> Vec<&Token> {
        Vec::new()
    }

    /// The token that one of those vaults is in.
    fn asset_of(&self, _vault: Address) -> Option<Address> {
        None
    }

    /// What to call one of its contracts in messages and traces.
    fn name_of(&self, _contract: Address) -> Option<String> {
        None
    }

    /// Why the episode's prices may not reach the oracle of the loan at `position`, if so.
    fn undriven_oracle(&self, _position: &str) -> Option<String> {
        None
    }

    /// Adds what a fuzzer that acts as `owner` may give its tools, beyond tokens, accounts and amounts.
    fn choices(
        &self,
        _chain: &mut dyn View,
        _owner: Address,
        _choices: &mut Choices,
    ) -> Result<(), ChainError> {
        Ok(())
    }
}

/// Values that protocols offer to a fuzzer.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Choices {
    /// By the `x-role`, or else the `format`, that a tool's schema gives an argument.
    pub by_format: BTreeMap<&'static str, Vec<Value>>,
    /// Balances that are not in a portfolio, for amounts to be drawn around.
    pub balances: Vec<(Token, U256)>,
}

impl Choices {
    pub fn offer(&mut self, format: &'static str, value: impl Into<Value>) {
        self.by_format.entry(format).or_default().push(value.into());
    }
}
