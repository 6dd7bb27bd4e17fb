//! Taking over the price feeds that a world's protocols read, so that the episode can move them.

mod assembly;
pub mod feed;

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError, View, WorldKind};
use gauntlet_model::Price;

use self::feed::IFeed;
use crate::aave::Aave;
use crate::abi::{self, READER, try_view};
use crate::token::{CBBTC, ETH, STAKED, USDC, WETH};
use crate::{Token, Venue};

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

/// weETH, ezETH, wrsETH, LBTC and tBTC, each with the token that Aave prices it from. Others are found by trying.
const PRICED_FROM: [(Address, Address); 5] = [
    (address!("0x04C0599Ae5A44757c0af6F9eC3b93da8976c150A"), WETH),
    (address!("0x2416092f143378750bb29b79eD961ab195CcEea5"), WETH),
    (address!("0xEDfa23602D0EC14714057867A78d01e94176BEA0"), WETH),
    (address!("0xecAc9C5F704e954931349Da37F60E39f515c11c1"), CBBTC),
    (address!("0x236aa50979D5f3De3Bd1Eeb40E81137F22ab794b"), CBBTC),
];

/// Two feeds of one price differ by less than this share of it.
const SAME_PRICE: f64 = 0.02;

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
    /// Each token that Aave prices from another, with that other.
    leaders: Vec<(Address, Address)>,
    /// The tokens that Aave takes for one dollar, whatever they trade at.
    fixed: Vec<Address>,
}

/// A token's price as protocols see it: by Aave's oracle, else by Chainlink.
pub fn price(chain: &mut dyn View, venue: &Venue, token: Address) -> Result<Option<Price>, ChainError> {
    if let Some(price) = venue.protocol::<Aave>().map(|aave| aave.price(chain, token)).transpose()?.flatten()
    {
        return Ok(Some(price));
    }
    let Some((_, feed)) = CHAINLINK.iter().find(|(priced, _)| *priced == token) else { return Ok(None) };
    answer_of(chain, *feed)
}

fn answer_of(chain: &mut dyn View, feed: Address) -> Result<Option<Price>, ChainError> {
    let answer = try_view(chain, feed, &IFeed::latestAnswerCall {})?;
    Ok(answer.and_then(|answer| Price::from_feed(answer.try_into().ok()?)))
}

/// A token with a price, and what Aave reads for it.
struct Priced<'a> {
    token: &'a Token,
    price: Price,
    source: Option<Address>,
    /// The feed that the source multiplies by an exchange rate, if it is such an adapter.
    base: Option<Address>,
}

impl Priced<'_> {
    /// Whether its source has one dollar in its code, as GHO's has. USDC's never does, though a mock of it may.
    fn is_fixed(&self, chain: &mut dyn View) -> Result<bool, ChainError> {
        let is_one_dollar = self.price.to_f64() == 1.0 && self.token.address != USDC;
        let Some(source) = self.source.filter(|_| is_one_dollar && self.base.is_none()) else {
            return Ok(false);
        };
        let is_adapter = try_view(chain, source, &ICappedSource::ASSET_TO_USD_AGGREGATORCall {})?.is_some();
        Ok(!is_adapter
            && chain.slots_read(&abi::call(READER, source, &IFeed::latestAnswerCall {}))?.is_empty())
    }
}

/// The token that Aave on Base is known to price this one from, whether or not a scenario names it.
pub fn usual_leader(token: Address) -> Option<Address> {
    PRICED_FROM.iter().find(|(follower, _)| *follower == token).map(|(_, leader)| *leader)
}

impl Oracles {
    /// Replaces the feeds of the venue's tokens, each with one that gives the same price for now.
    pub fn take_over(chain: &mut dyn Chain, venue: &Venue) -> Result<Self, ChainError> {
        Self::take_over_sparing(chain, venue, &|_| false)
    }

    /// As `take_over`, less each of the BTC feeds that `is_spared`. Not every stored episode has their accounts.
    pub fn take_over_sparing(
        chain: &mut dyn Chain,
        venue: &Venue,
        is_spared: &dyn Fn(Address) -> bool,
    ) -> Result<Self, ChainError> {
        let aave = venue.protocol::<Aave>();
        let mut all = Vec::new();
        for token in venue.tokens().iter().filter(|token| token.address != ETH) {
            let Some(price) = price(chain, venue, token.address)? else { continue };
            let source = aave.map(|aave| aave.price_source(chain, token.address)).transpose()?.flatten();
            let base =
                source.map(|source| try_view(chain, source, &ICappedSource::BASE_TO_USD_AGGREGATORCall {}));
            all.push(Priced { token, price, source, base: base.transpose()?.flatten() });
        }
        // What is priced from another's feed comes after that other.
        all.sort_by_key(|priced| priced.base.is_some());

        let mut oracles = Self::default();
        for priced in &all {
            oracles.fixed.extend(priced.is_fixed(chain)?.then_some(priced.token.address));
        }
        for priced in &all {
            oracles.take_over_chainlink(chain, priced, is_spared)?;
        }
        for (index, priced) in all.iter().enumerate() {
            if let Some((aave, source)) = aave.zip(priced.source) {
                let leader = oracles.find_leader(chain, aave, priced, &all[..index])?;
                oracles.leaders.extend(leader.map(|leader| (priced.token.address, leader)));
                oracles.take_over_aave(chain, aave, priced, source, &all[..index])?;
            }
        }
        Ok(oracles)
    }

    fn take_over_chainlink(
        &mut self,
        chain: &mut dyn Chain,
        priced: &Priced,
        is_spared: &dyn Fn(Address) -> bool,
    ) -> Result<(), ChainError> {
        for (_, feed) in CHAINLINK.iter().filter(|(token, _)| *token == priced.token.address) {
            self.drive(chain, priced, *feed)?;
        }
        for (feed, description) in
            BITCOIN_FEEDS.iter().filter(|(feed, _)| priced.token.address == CBBTC && !is_spared(*feed))
        {
            let is_there = match chain.has_code(*feed) {
                // Offline, on an older cache. Whoever does read the feed meets the same miss.
                Err(ChainError::Missing { .. }) => false,
                has_code => has_code? || chain.head().kind == WorldKind::Replica,
            };
            if is_there {
                self.replace(chain, priced, *feed, 8, description)?;
            }
        }
        Ok(())
    }

    /// The one of the `earlier` tokens that Aave prices this one from.
    fn find_leader(
        &self,
        chain: &mut dyn Chain,
        aave: &Aave,
        priced: &Priced,
        earlier: &[Priced],
    ) -> Result<Option<Address>, ChainError> {
        let token = priced.token.address;
        if STAKED.contains(&token) {
            return Ok(None);
        }
        let base_price = priced.base.map(|base| answer_of(chain, base)).transpose()?.flatten();
        for other in earlier.iter().filter(|other| self.leader_of(other.token.address).is_none()) {
            let leader = other.token.address;
            // The adapter may read another feed of that price than the leader's own source does.
            let has_its_price = [WETH, CBBTC, USDC].contains(&leader)
                && base_price
                    .is_some_and(|base| (base.to_f64() / other.price.to_f64() - 1.0).abs() < SAME_PRICE);
            if usual_leader(token) == Some(leader)
                || has_its_price
                || self.price_after_fall(chain, aave, other, token)? != aave.price(chain, token)?
            {
                return Ok(Some(leader));
            }
        }
        Ok(None)
    }

    /// What Aave would say that `token` is worth, were the feeds of `fallen` a tenth lower.
    fn price_after_fall(
        &self,
        chain: &mut dyn Chain,
        aave: &Aave,
        fallen: &Priced,
        token: Address,
    ) -> Result<Option<Price>, ChainError> {
        let checkpoint = chain.checkpoint()?;
        self.publish(chain, fallen.token.address, fallen.price.scaled(0.9))?;
        let seen = aave.price(chain, token)?;
        chain.rollback(checkpoint).map(|()| seen)
    }

    fn take_over_aave(
        &mut self,
        chain: &mut dyn Chain,
        aave: &Aave,
        priced: &Priced,
        source: Address,
        earlier: &[Priced],
    ) -> Result<(), ChainError> {
        let token = priced.token.address;
        // Aave prices staked ether as ETH times an exchange rate, so it does not see a depeg. That stays so.
        if STAKED.contains(&token)
            && let Some(ether_feed) = priced.base
            && let Some(ether) = earlier.iter().find(|other| other.token.address == WETH)
        {
            return self.drive(chain, ether, ether_feed);
        }
        // A source that two tokens share follows the first, and Aave gives both its price.
        let is_shared = earlier.iter().any(|other| other.source == Some(source))
            || self.feeds.iter().any(|driven| driven.feed == source && driven.token != token);
        if is_shared {
            return Ok(());
        }
        // The feed behind an adapter is tried first, which keeps the adapter's cap.
        let behind = try_view(chain, source, &ICappedSource::ASSET_TO_USD_AGGREGATORCall {})?;
        for feed in behind.into_iter().chain([source]) {
            self.drive(chain, priced, feed)?;
            let seen = self.price_after_fall(chain, aave, priced, token)?;
            if seen.map(Price::to_feed) == Some(priced.price.scaled(0.9).to_feed()) {
                return Ok(());
            }
        }
        Err(ChainError::Engine(format!(
            "Aave's price of {} does not follow its source, {source}",
            priced.token.symbol
        )))
    }

    /// Replaces a feed, unless there is none at that address or it has been replaced already.
    fn drive(&mut self, chain: &mut dyn Chain, priced: &Priced, feed: Address) -> Result<(), ChainError> {
        if self.feeds.iter().any(|driven| driven.feed == feed) || !chain.has_code(feed)? {
            return Ok(());
        }
        let decimals = try_view(chain, feed, &IFeed::decimalsCall {})?.unwrap_or(8).min(18);
        let symbol = match priced.token.address {
            WETH => "ETH",
            CBBTC => "BTC",
            _ => &priced.token.symbol,
        };
        self.replace(chain, priced, feed, decimals, &format!("{symbol:.42} / USD"))
    }

    fn replace(
        &mut self,
        chain: &mut dyn Chain,
        priced: &Priced,
        feed: Address,
        decimals: u8,
        description: &str,
    ) -> Result<(), ChainError> {
        feed::install_with_rounds(chain, feed, decimals, description)?;
        self.feeds.push(Driven { token: priced.token.address, feed, decimals });
        self.publish(chain, priced.token.address, priced.price)
    }

    /// The token that Aave prices this one from, as it does weETH from WETH and USDbC from USDC.
    pub fn leader_of(&self, token: Address) -> Option<Address> {
        self.leaders.iter().find(|(follower, _)| *follower == token).map(|(_, leader)| *leader)
    }

    /// Whether Aave takes the token for one dollar, whatever it trades at.
    pub fn is_fixed(&self, token: Address) -> bool {
        self.fixed.contains(&token)
    }

    /// Whether any feed publishes this token's own price.
    pub fn has_feed(&self, token: Address) -> bool {
        self.feeds.iter().any(|driven| driven.token == token)
    }

    /// When a token's feed last answered, if it has one.
    pub fn updated_at(&self, chain: &mut dyn View, token: Address) -> Result<Option<u64>, ChainError> {
        let token = self.leader_of(token).filter(|_| !self.has_feed(token)).unwrap_or(token);
        let Some(driven) = self.feeds.iter().find(|driven| driven.token == token) else { return Ok(None) };
        Ok(try_view(chain, driven.feed, &IFeed::latestTimestampCall {})?.map(|time| time.saturating_to()))
    }

    /// Has every feed of a token give `price`, as of the current block.
    pub fn publish(&self, chain: &mut dyn Chain, token: Address, price: Price) -> Result<(), ChainError> {
        self.feeds.iter().filter(|driven| driven.token == token).try_for_each(|driven| {
            let answer = (price.raw() / 10u128.pow(18 - u32::from(driven.decimals))).max(1);
            feed::publish_round(chain, driven.feed, U256::from(answer))
        })
    }
}

/// Has the sequencer's feed say that it has just gone down, or come back.
pub fn report_sequencer(chain: &mut dyn Chain, is_down: bool) -> Result<(), ChainError> {
    feed::install_with_rounds(chain, SEQUENCER_FEED, 0, "L2 Sequencer Uptime Status Feed")?;
    feed::publish_round(chain, SEQUENCER_FEED, U256::from(is_down))
}
