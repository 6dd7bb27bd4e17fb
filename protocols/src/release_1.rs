//! The paths and shapes that release 1 gave to what is now elsewhere, for the programs that were written against it.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use gauntlet_defi::token::KNOWN as KNOWN_TOKENS;
use gauntlet_defi::{Adapters, CatalogRequest};
pub use gauntlet_defi::{
    Authority, Catalog as Venue, Contract, Decoder, Gift, Holding, Ledger, Liquidation, Loan, Portfolio,
    Power, Prices, Protocol, Token, abi, abi_to_json, funding, signed, token,
};
use gauntlet_gate::Registry;
use gauntlet_model::record::Name;

pub use crate::permit2::PERMIT2;

pub mod oracle {
    use alloy_primitives::Address;
    use gauntlet_chain::{ChainError, View};
    pub use gauntlet_defi::oracle::{Oracles, feed};
    use gauntlet_model::Price;

    pub use crate::chainlink::{CHAINLINK, SEQUENCER_FEED, report_sequencer};

    pub fn price(
        chain: &mut dyn View,
        venue: &super::Venue,
        token: Address,
    ) -> Result<Option<Price>, ChainError> {
        venue.oracle_price(chain, token)
    }
}

/// A request for a catalog with every standard protocol.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub tokens: Vec<Address>,
    pub vaults: Vec<Address>,
    pub symbols: Vec<(Name, Address)>,
    pub contracts: Vec<Contract>,
    pub accounts: Vec<Address>,
    /// The ids of Morpho's markets.
    pub markets: Vec<B256>,
}

impl From<Wanted> for (Arc<Adapters>, CatalogRequest) {
    fn from(wanted: Wanted) -> Self {
        let mut registry = Registry::new(crate::RELEASED_TOOL_ORDER);
        for plugin in crate::standard() {
            // The standard protocols' names do not clash, or no program could start.
            let _ = registry.register(plugin.adapter, plugin.tools, plugin.events);
        }
        let mut request = CatalogRequest::default();
        request.tokens = wanted.tokens;
        request.vaults = wanted.vaults;
        request.symbols = wanted.symbols;
        request.contracts = wanted.contracts;
        request.accounts = wanted.accounts;
        request.usual_tokens = KNOWN_TOKENS[1..].iter().map(|(_, token)| *token).collect();
        request.trust.declared_markets.extend(&wanted.markets);
        request.markets.insert(crate::morpho::NAME.to_owned(), wanted.markets);
        (registry.select(|_| true).adapters, request)
    }
}
