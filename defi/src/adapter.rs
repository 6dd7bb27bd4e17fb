//! What holds for a protocol in any world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, B256, Log};
use gauntlet_chain::{ChainError, View};

use crate::{CatalogRequest, PoolSwap, Powers, Protocol, Token};

/// A protocol as Gauntlet knows it before any world is opened. Only `name` and `find` must be written.
pub trait Adapter: Send + Sync {
    /// What a scenario's `uses` calls it, such as `my-exchange`.
    fn name(&self) -> &str;

    /// Looks for the protocol in a world, with its pools or markets in these tokens. `None` if the world lacks it.
    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError>;

    /// As `find`, for a protocol that comes in several parts.
    fn find_all(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Vec<Arc<dyn Protocol>>, ChainError> {
        self.find(chain, tokens, request).map(Vec::from_iter)
    }

    /// The least `toolset` whose tools can reach it. A scenario that uses it has that one.
    #[doc(hidden)]
    fn toolset(&self) -> u32 {
        1
    }

    /// Whether a scenario's `[protocols]` is all that there is to it.
    #[doc(hidden)]
    fn is_declared(&self) -> bool {
        false
    }

    /// Whether a scenario that mentions these things needs it, though `uses` and the tools do not say so.
    fn is_implied_by(&self, _mentions: &Mentions) -> bool {
        false
    }

    /// Contracts that can be named wherever an address is called for.
    fn contracts(&self) -> &[(&'static str, Address)] {
        &[]
    }

    /// The names among `contracts` that a fuzzer may approve or pay.
    fn fuzzed_contracts(&self) -> &[&'static str] {
        &[]
    }

    /// Its functions, events and errors, for logs, traces and reverts to be decoded by.
    fn abis(&self) -> Vec<JsonAbi> {
        Vec::new()
    }

    /// The functions of its Solidity libraries, which no ABI has, each with its selectors.
    fn library_functions(&self) -> &[(&'static str, &'static [u32])] {
        &[]
    }

    /// Plain words for one of its revert strings or error names.
    fn explain(&self, _code: &str) -> Option<String> {
        None
    }

    /// The swap that a log tells of, whether or not the scenario has that pool.
    fn swap_in(&self, _log: &Log) -> Option<PoolSwap> {
        None
    }

    /// Whether a log tells of a pool that can be traded in from now on. `find` is then asked again, with that log among
    /// the request's `pool_openings`.
    fn opens_pool(&self, _log: &Log) -> bool {
        false
    }

    /// The ways in which it lets an account have another act for it. The gate watches these in every scenario.
    fn powers(&self) -> Option<&dyn Powers> {
        None
    }

    /// The tokens in which an account that has a past in the world has positions.
    fn tokens_held(
        &self,
        _chain: &mut dyn View,
        _owner: Address,
        _request: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        Ok(Vec::new())
    }

    /// For a protocol whose markets have ids, and so cannot be found from their tokens: those that are always looked for.
    fn usual_markets(&self) -> Vec<B256> {
        Vec::new()
    }

    /// The tokens of the market with this id. Empty if there is no such market.
    fn market_tokens(&self, _chain: &mut dyn View, _id: B256) -> Result<Vec<Address>, ChainError> {
        Ok(Vec::new())
    }

    /// The id of the market that a log is about, so that one which an agent uses unannounced is valued too.
    fn market_in(&self, _log: &Log) -> Option<B256> {
        None
    }

    /// The id of the market that a log tells of being created.
    fn market_made_in(&self, _log: &Log) -> Option<B256> {
        None
    }
}

/// What a scenario speaks of.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mentions {
    /// Each run of letters and digits in its values.
    pub words: Vec<String>,
    pub tokens: Vec<Address>,
    /// Those of `uses` and of its tools. Empty under `discover = "text"`.
    pub protocols: Vec<String>,
    /// The names under `[contracts]`.
    pub contracts: Vec<String>,
    /// Whether an event, `volume` or `pools` names a pool.
    pub pools: bool,
    /// What it gives as an `exchange`, as the end of a pool's name, or in `uses`.
    pub exchanges: Vec<String>,
}
