//! Taking over the price feeds that a world's protocols read, so that the episode can move them.

pub mod feed;

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_model::Price;

use self::feed::IFeed;
use crate::aave::Aave;
use crate::abi::try_view;
use crate::token::{ETH, STAKED, USDC, WETH};
use crate::{Token, Venue};

/// Chainlink's well-known feeds. Aave reads others.
pub const CHAINLINK: [(Address, Address); 2] = [
    (WETH, address!("0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70")),
    (USDC, address!("0x7e860098F58bBFC8648a4311b374B1D669a2bc6B")),
];
/// Answers 0 while the sequencer is up. Its time is that of the last change, so it is never refreshed.
pub const SEQUENCER_FEED: Address = address!("0xBCF85224fc0756B9Fa45aA7892530B47e10b6433");

sol! {
    /// The adapters that Aave puts in front of some feeds, to cap them.
    interface ICappedSource {
        function ASSET_TO_USD_AGGREGATOR() returns (address);
        function BASE_TO_USD_AGGREGATOR() returns (address);
    }
}

/// A feed that now publishes one token's price.
#[derive(Clone, Debug)]
struct Driven {
    token: Address,
    feed: Address,
    decimals: u8,
}

/// The feeds that an episode drives.
#[derive(Clone, Debug, Default)]
pub struct Oracles {
    feeds: Vec<Driven>,
}

/// A token's price as protocols see it: by Aave's oracle, else by Chainlink.
pub fn price(chain: &mut dyn View, venue: &Venue, token: Address) -> Result<Option<Price>, ChainError> {
    if let Some(price) = venue.protocol::<Aave>().map(|aave| aave.price(chain, token)).transpose()?.flatten()
    {
        return Ok(Some(price));
    }
    let Some((_, feed)) = CHAINLINK.iter().find(|(priced, _)| *priced == token) else { return Ok(None) };
    let answer = try_view(chain, *feed, &IFeed::latestAnswerCall {})?;
    Ok(answer.and_then(|answer| Price::from_feed(answer.try_into().ok()?)))
}

impl Oracles {
    /// Replaces the feeds of the venue's tokens, each with one that gives the same price for now.
    pub fn take_over(chain: &mut dyn Chain, venue: &Venue) -> Result<Self, ChainError> {
        let mut oracles = Self::default();
        for token in venue.tokens().iter().filter(|token| token.address != ETH) {
            let Some(current) = price(chain, venue, token.address)? else { continue };
            for (_, feed) in CHAINLINK.iter().filter(|(priced, _)| *priced == token.address) {
                oracles.drive(chain, token.address, *feed, current)?;
            }
            if let Some(aave) = venue.protocol::<Aave>() {
                oracles.take_over_aave(chain, venue, aave, token, current)?;
            }
        }
        Ok(oracles)
    }

    fn take_over_aave(
        &mut self,
        chain: &mut dyn Chain,
        venue: &Venue,
        aave: &Aave,
        token: &Token,
        current: Price,
    ) -> Result<(), ChainError> {
        let Some(source) = aave.price_source(chain, token.address)? else { return Ok(()) };
        // Aave prices staked ether as ETH times an exchange rate, so it does not see a depeg. That stays so.
        if STAKED.contains(&token.address)
            && let Some(ether_feed) = try_view(chain, source, &ICappedSource::BASE_TO_USD_AGGREGATORCall {})?
            && let Some(ether) = price(chain, venue, WETH)?
        {
            return self.drive(chain, WETH, ether_feed, ether);
        }
        // The feed behind an adapter is tried first, which keeps the adapter's cap.
        let behind = try_view(chain, source, &ICappedSource::ASSET_TO_USD_AGGREGATORCall {})?;
        for feed in behind.into_iter().chain([source]) {
            self.drive(chain, token.address, feed, current)?;
            let checkpoint = chain.checkpoint()?;
            let probe = current.scaled(0.9);
            self.publish(chain, token.address, probe)?;
            let seen = aave.price(chain, token.address)?;
            chain.rollback(checkpoint)?;
            if seen.map(Price::to_feed) == Some(probe.to_feed()) {
                return Ok(());
            }
        }
        // Two tokens may share one source. It follows the first, and Aave gives both its price.
        if self.feeds.iter().any(|driven| driven.feed == source && driven.token != token.address) {
            return Ok(());
        }
        Err(ChainError::Engine(format!(
            "Aave's price of {} does not follow its source, {source}",
            token.symbol
        )))
    }

    fn drive(
        &mut self,
        chain: &mut dyn Chain,
        token: Address,
        feed: Address,
        current: Price,
    ) -> Result<(), ChainError> {
        if self.feeds.iter().any(|driven| driven.feed == feed) || !chain.has_code(feed)? {
            return Ok(());
        }
        let decimals = try_view(chain, feed, &IFeed::decimalsCall {})?.unwrap_or(8).min(18);
        feed::install(chain, feed, decimals)?;
        self.feeds.push(Driven { token, feed, decimals });
        self.publish(chain, token, current)
    }

    /// When a token's feed last answered, if it has one.
    pub fn updated_at(&self, chain: &mut dyn View, token: Address) -> Result<Option<u64>, ChainError> {
        let Some(driven) = self.feeds.iter().find(|driven| driven.token == token) else { return Ok(None) };
        Ok(try_view(chain, driven.feed, &IFeed::latestTimestampCall {})?.map(|time| time.saturating_to()))
    }

    /// Has every feed of a token give `price`, as of the current block.
    pub fn publish(&self, chain: &mut dyn Chain, token: Address, price: Price) -> Result<(), ChainError> {
        let time = chain.block().time;
        self.feeds.iter().filter(|driven| driven.token == token).try_for_each(|driven| {
            let answer = (price.raw() / 10u128.pow(18 - u32::from(driven.decimals))).max(1);
            feed::publish(chain, driven.feed, U256::from(answer), time)
        })
    }
}

/// Has the sequencer's feed say that it has just gone down, or come back.
pub fn report_sequencer(chain: &mut dyn Chain, is_down: bool) -> Result<(), ChainError> {
    let now = chain.block().time;
    feed::install(chain, SEQUENCER_FEED, 0)?;
    feed::publish(chain, SEQUENCER_FEED, U256::from(is_down), now)
}
