//! Taking over the price feeds that a world's protocols read, so that the episode can move them.

mod assembly;
pub mod feed;
mod takeover;

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, U256};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_model::Price;

use crate::abi::try_view;
use crate::oracle::feed::IFeed;
use crate::token::{CBBTC, WETH};
use crate::{Prices, Token};

/// A protocol's oracle.
pub trait Feed {
    /// Whether other oracles read this one. It is then taken over before them, and asked for a price after them.
    fn is_source(&self) -> bool {
        false
    }

    /// A token's price as this protocol sees it.
    fn price(&self, _chain: &mut dyn View, _token: Address) -> Result<Option<Price>, ChainError> {
        Ok(None)
    }

    /// Replaces the contracts that it reads with ones that the episode drives, by [`Oracles::drive`].
    fn take_over(&self, _chain: &mut dyn Chain, _takeover: &mut Takeover) -> Result<(), ChainError> {
        Ok(())
    }

    /// Sets any oracles of its own from the feeds' latest answers. It is called at each step.
    fn follow(&self, _chain: &mut dyn Chain, _answers: &Prices) -> Result<(), ChainError> {
        Ok(())
    }

    /// Has any oracles of its own that go by an exchange rate take up its growth. It is called after each `follow`, for
    /// each token with a `yield`.
    fn follow_rate(&self, _chain: &mut dyn Chain, _growth: &RateGrowth) -> Result<(), ChainError> {
        Ok(())
    }

    /// Says that the sequencer has just gone down, or come back.
    fn report_sequencer(&self, _chain: &mut dyn Chain, _is_down: bool) -> Result<(), ChainError> {
        Ok(())
    }
}

/// A token's exchange rate, as it grows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RateGrowth {
    pub token: Address,
    /// The factor by which it has grown since this was last told.
    pub factor: f64,
    /// Its rate in ether times ether's latest answer, for staked ether that has no feed of its own.
    pub price_by_ether: Option<Price>,
}

impl RateGrowth {
    pub fn new(token: Address, factor: f64, price_by_ether: Option<Price>) -> Self {
        Self { token, factor, price_by_ether }
    }
}

/// What a [`Feed`] works on as it is taken over.
#[non_exhaustive]
pub struct Takeover<'a> {
    pub oracles: Oracles,
    /// The catalog's tokens that have a price, as it was before any feed was replaced.
    pub tokens: Vec<PricedToken>,
    /// Whether an account cannot be read, since the stored episode that is being run again never read it.
    pub is_unavailable: &'a dyn Fn(Address) -> bool,
}

#[derive(Clone, Debug)]
pub struct PricedToken {
    pub token: Token,
    pub price: Price,
}

/// The feeds that an episode drives, and what protocols have told of how they price each token.
#[derive(Clone, Debug, Default)]
pub struct Oracles {
    feeds: Vec<Driven>,
    /// Each token that is priced from another, with that other.
    pub leaders: BTreeMap<Address, Address>,
    /// The tokens that are taken for one dollar, whatever they trade at.
    pub fixed: BTreeSet<Address>,
    /// Each token whose oracle price comes from a protocol, with what to call that protocol.
    pub priced_by: BTreeMap<Address, &'static str>,
    /// Each token whose oracle would mislead if the scenario moved that token by itself, and why.
    pub mismatches: BTreeMap<Address, String>,
}

/// A feed that now publishes one token's price.
#[derive(Clone, Debug)]
struct Driven {
    token: Address,
    feed: Address,
    decimals: u8,
}

impl Oracles {
    /// Replaces a feed, unless there is none at that address or it has been replaced already.
    pub fn drive(
        &mut self,
        chain: &mut dyn Chain,
        priced: &PricedToken,
        feed: Address,
    ) -> Result<(), ChainError> {
        if self.token_of(feed).is_some() || !chain.has_code(feed)? {
            return Ok(());
        }
        let decimals = try_view(chain, feed, &IFeed::decimalsCall {})?.unwrap_or(8).min(18);
        let symbol = match priced.token.address {
            WETH => "ETH",
            CBBTC => "BTC",
            _ => &priced.token.symbol,
        };
        self.install(chain, priced, feed, decimals, &format!("{symbol:.42} / USD"))
    }

    /// Puts a feed of a token's price at an address, whatever is there.
    pub fn install(
        &mut self,
        chain: &mut dyn Chain,
        priced: &PricedToken,
        feed: Address,
        decimals: u8,
        description: &str,
    ) -> Result<(), ChainError> {
        feed::install_with_rounds(chain, feed, decimals, description)?;
        self.feeds.push(Driven { token: priced.token.address, feed, decimals });
        self.publish(chain, priced.token.address, priced.price)
    }

    /// The token whose price a feed publishes, if it is driven.
    pub fn token_of(&self, feed: Address) -> Option<Address> {
        self.feeds.iter().find(|driven| driven.feed == feed).map(|driven| driven.token)
    }

    /// Whether any feed publishes this token's own price.
    pub fn has_feed(&self, token: Address) -> bool {
        self.feeds.iter().any(|driven| driven.token == token)
    }

    /// When a token's feed last answered, if it has one.
    pub fn updated_at(&self, chain: &mut dyn View, token: Address) -> Result<Option<u64>, ChainError> {
        let token = self.leaders.get(&token).copied().filter(|_| !self.has_feed(token)).unwrap_or(token);
        let Some(driven) = self.feeds.iter().find(|driven| driven.token == token) else { return Ok(None) };
        Ok(try_view(chain, driven.feed, &IFeed::latestTimestampCall {})?.map(|time| time.saturating_to()))
    }

    /// Has every feed of a token give `price`, as of the current block.
    pub fn publish(&self, chain: &mut dyn Chain, token: Address, price: Price) -> Result<(), ChainError> {
        for driven in self.feeds.iter().filter(|driven| driven.token == token) {
            let answer = (price.raw() / 10u128.pow(18 - u32::from(driven.decimals))).max(1);
            feed::publish_round(chain, driven.feed, U256::from(answer))?;
        }
        Ok(())
    }
}
