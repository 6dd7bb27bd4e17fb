//! Having each of a catalog's feeds hand its contracts over.

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError};

use crate::Catalog;
use crate::oracle::{Oracles, PricedToken, Takeover};
use crate::token::ETH;

impl Oracles {
    /// Replaces the feeds of the catalog's tokens, each with one that gives the same price for now.
    pub fn take_over(chain: &mut dyn Chain, catalog: &Catalog) -> Result<Self, ChainError> {
        Self::take_over_available(chain, catalog, &|_| false)
    }

    /// As `take_over`, for a stored episode. See [`Takeover::is_unavailable`].
    pub fn take_over_available(
        chain: &mut dyn Chain,
        catalog: &Catalog,
        is_unavailable: &dyn Fn(Address) -> bool,
    ) -> Result<Self, ChainError> {
        let mut takeover = Takeover { oracles: Self::default(), tokens: Vec::new(), is_unavailable };
        for token in catalog.tokens().iter().filter(|token| token.address != ETH) {
            if let Some(price) = catalog.oracle_price(chain, token.address)? {
                takeover.tokens.push(PricedToken { token: token.clone(), price });
            }
        }
        for feed in catalog.feeds().rev() {
            feed.take_over(chain, &mut takeover)?;
        }
        Ok(takeover.oracles)
    }
}
