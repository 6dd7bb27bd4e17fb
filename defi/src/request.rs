//! What a scenario asks of a world. Nothing else is surveyed, fetched or valued.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, B256};
use gauntlet_model::record::Name;

/// ETH, WETH and USDC are always asked for. What the world lacks is left out of the catalog.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CatalogRequest {
    pub tokens: Vec<Address>,
    /// The tokens whose own redemption quote is trusted: only those that the scenario declares.
    pub vaults: Vec<Address>,
    /// Symbols that the scenario gives to tokens.
    pub symbols: Vec<(Name, Address)>,
    pub contracts: Vec<Contract>,
    /// Accounts that have a past in the world, whose positions must all be found.
    pub accounts: Vec<Address>,
    /// The tokens that such an account's wallet is searched for.
    pub usual_tokens: Vec<Address>,
    /// The ids of markets, by the name of their protocol.
    pub markets: BTreeMap<String, Vec<B256>>,
}

/// A contract under the scenario's `[contracts]`.
#[derive(Clone, Debug)]
pub struct Contract {
    pub name: Name,
    pub address: Address,
    pub abi: Arc<JsonAbi>,
}

impl CatalogRequest {
    pub fn markets_of(&self, protocol: &str) -> &[B256] {
        self.markets.get(protocol).map_or(&[], Vec::as_slice)
    }
}
