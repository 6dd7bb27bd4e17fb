//! What a scenario asks of a world. Nothing else is surveyed, fetched or valued.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, B256, Log};
use gauntlet_chain::{ChainError, View};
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
    /// The accounts of `[borrowers]`.
    pub borrowers: Vec<Address>,
    /// The ids of markets, by the name of their protocol.
    pub markets: BTreeMap<String, Vec<B256>>,
    /// The logs of pools that were opened on top of the world.
    pub pool_openings: Vec<Log>,
    pub trust: Trust,
}

/// Trust is declared, never inferred. What agents bring in is valued and watched, but the harness writes to none of it,
/// and what they made themselves has no worth to the gate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trust {
    /// The markets that the scenario names and the world has, whose oracles are the episode's to drive.
    pub declared_markets: BTreeSet<B256>,
    /// Every contract that setting the scenario up deployed.
    pub staged_contracts: BTreeSet<Address>,
    /// The tokens that only a script's text or an agent's call has named.
    pub learned_tokens: BTreeSet<Address>,
    /// Those that came to be after `setup`.
    pub made_tokens: BTreeSet<Address>,
    pub made_markets: BTreeSet<B256>,
}

impl Trust {
    /// Whether a contract was there before any agent acted under its grant.
    pub fn predates_agents(&self, chain: &mut dyn View, contract: Address) -> Result<bool, ChainError> {
        Ok(self.staged_contracts.contains(&contract) || chain.world_has_code(contract)?)
    }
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
