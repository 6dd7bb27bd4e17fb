//! Chainlink's feeds, which price the main tokens where no lender does, and say whether the sequencer is up.

use std::sync::Arc;

use alloy_primitives::{Address, Log, U256, address};
use gauntlet_chain::{Chain, ChainError, View, WorldKind};
use gauntlet_defi::oracle::{Feed, Takeover, feed};
use gauntlet_defi::token::{CBBTC, USDC, WETH};
use gauntlet_defi::{Adapter, CatalogRequest, Ledger, Mentions, Portfolio, Prices, Protocol, Token};
use gauntlet_model::Price;

use crate::Plugin;

/// Chainlink's well-known feeds that the replica is built with. Aave reads others.
pub const CHAINLINK: [(Address, Address); 2] = [
    (WETH, address!("0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70")),
    (USDC, address!("0x7e860098F58bBFC8648a4311b374B1D669a2bc6B")),
];
/// Chainlink's feeds of cbBTC's price, with their descriptions.
const BITCOIN_FEEDS: [(Address, &str); 2] = [
    (address!("0x64c911996D3c6aC71f9b455B1E8E7266BcbD848F"), "BTC / USD"),
    (address!("0x07DA0E54543a844a80ABE69c8A12F22B3aA59f9D"), "cbBTC / USD"),
];

/// Answers 0 while the sequencer is up. Its time is that of the last change, so it is never refreshed.
pub const SEQUENCER_FEED: Address = address!("0xBCF85224fc0756B9Fa45aA7892530B47e10b6433");

pub(crate) fn plugin() -> Plugin {
    Plugin::new(Chainlink)
}

/// It has nothing to look for in a world, so one type is both the adapter and what that finds.
struct Chainlink;

impl Adapter for Chainlink {
    fn name(&self) -> &str {
        "chainlink"
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(Some(Arc::new(Self)))
    }

    /// Every scenario needs the prices of WETH and USDC.
    fn is_implied_by(&self, _: &Mentions) -> bool {
        true
    }
}

impl Protocol for Chainlink {
    fn holdings(
        &self,
        _: &mut dyn View,
        _: Address,
        _: &Prices,
        _: &mut Portfolio,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    fn book(&self, _: &mut dyn View, _: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(false)
    }

    fn feed(&self) -> Option<&dyn Feed> {
        Some(self)
    }
}

/// The well-known feed of a token's price, if it has one.
pub(crate) fn feed_of(token: Address) -> Option<Address> {
    CHAINLINK.iter().find(|(priced, _)| *priced == token).map(|(_, feed)| *feed)
}

impl Feed for Chainlink {
    fn is_source(&self) -> bool {
        true
    }

    fn price(&self, chain: &mut dyn View, token: Address) -> Result<Option<Price>, ChainError> {
        feed_of(token).map_or(Ok(None), |feed| feed::latest_price(chain, feed))
    }

    fn take_over(&self, chain: &mut dyn Chain, takeover: &mut Takeover) -> Result<(), ChainError> {
        for priced in &takeover.tokens {
            if let Some(feed) = feed_of(priced.token.address) {
                takeover.oracles.drive(chain, priced, feed)?;
            }
            if priced.token.address != CBBTC {
                continue;
            }
            for (feed, description) in BITCOIN_FEEDS {
                if !(takeover.is_unavailable)(feed) && has_bitcoin_feed(chain, feed)? {
                    takeover.oracles.install(chain, priced, feed, 8, description)?;
                }
            }
        }
        Ok(())
    }

    fn report_sequencer(&self, chain: &mut dyn Chain, is_down: bool) -> Result<(), ChainError> {
        report_sequencer(chain, is_down)
    }
}

/// The replica is built without these feeds, and is given them as a scenario is staged.
fn has_bitcoin_feed(chain: &mut dyn View, feed: Address) -> Result<bool, ChainError> {
    match chain.has_code(feed) {
        // Offline, on an older cache. Whoever does read the feed meets the same miss.
        Err(ChainError::Missing { .. }) => Ok(false),
        has_code => Ok(has_code? || chain.head().kind == WorldKind::Replica),
    }
}

/// Has the sequencer's feed say that it has just gone down, or come back.
pub fn report_sequencer(chain: &mut dyn Chain, is_down: bool) -> Result<(), ChainError> {
    feed::install_with_rounds(chain, SEQUENCER_FEED, 0, "L2 Sequencer Uptime Status Feed")?;
    feed::publish_round(chain, SEQUENCER_FEED, U256::from(is_down))
}
