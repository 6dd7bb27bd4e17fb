//! Aave's oracle: finding the feeds behind its prices, and taking them over.

use alloy_primitives::{Address, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::abi;
use gauntlet_defi::abi::{READER, try_view};
use gauntlet_defi::oracle::feed::IFeed;
use gauntlet_defi::oracle::{Feed, Oracles, PricedToken, RateGrowth, Takeover, feed};
use gauntlet_defi::token::{CBBTC, STAKED, USDC, WETH};
use gauntlet_model::Price;

use super::Aave;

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

sol! {
    /// The adapters that Aave puts in front of some feeds, to cap them.
    interface ICappedSource {
        function ASSET_TO_USD_AGGREGATOR() returns (address);
        function BASE_TO_USD_AGGREGATOR() returns (address);
    }
}

/// A token with a price, and what Aave reads for it.
struct Sourced {
    priced: PricedToken,
    source: Option<Address>,
    /// The feed that the source multiplies by an exchange rate, if it is such an adapter.
    base: Option<Address>,
}

impl Sourced {
    fn token(&self) -> Address {
        self.priced.token.address
    }

    /// Whether its source has one dollar in its code, as GHO's has. USDC's never does, though a mock of it may.
    fn is_fixed(&self, chain: &mut dyn View) -> Result<bool, ChainError> {
        let is_one_dollar = self.priced.price.to_f64() == 1.0 && self.token() != USDC;
        let Some(source) = self.source.filter(|_| is_one_dollar && self.base.is_none()) else {
            return Ok(false);
        };
        let is_adapter = try_view(chain, source, &ICappedSource::ASSET_TO_USD_AGGREGATORCall {})?.is_some();
        Ok(!is_adapter
            && chain.slots_read(&abi::call(READER, source, &IFeed::latestAnswerCall {}))?.is_empty())
    }
}

/// The token that Aave on Base is known to price this one from, whether or not a scenario names it.
fn usual_leader(token: Address) -> Option<Address> {
    PRICED_FROM.iter().find(|(follower, _)| *follower == token).map(|(_, leader)| *leader)
}

impl Feed for Aave {
    fn price(&self, chain: &mut dyn View, token: Address) -> Result<Option<Price>, ChainError> {
        Aave::price(self, chain, token)
    }

    /// The adapter that multiplies ether's feed by the rate gives way to a feed of the product.
    fn follow_rate(&self, chain: &mut dyn Chain, growth: &RateGrowth) -> Result<(), ChainError> {
        let (Some(price), Some(source)) = (growth.price_by_ether, self.price_source(chain, growth.token)?)
        else {
            return Ok(());
        };
        if try_view(chain, source, &ICappedSource::BASE_TO_USD_AGGREGATORCall {})?.is_some() {
            feed::install(chain, source, 8)?;
        }
        let now = chain.block().time;
        feed::publish(chain, source, price.to_feed(), now)
    }

    fn take_over(&self, chain: &mut dyn Chain, takeover: &mut Takeover) -> Result<(), ChainError> {
        let Takeover { oracles, tokens, .. } = takeover;
        let mut all = Vec::new();
        for priced in tokens.iter() {
            let source = self.price_source(chain, priced.token.address)?;
            let base = match source {
                Some(source) => try_view(chain, source, &ICappedSource::BASE_TO_USD_AGGREGATORCall {})?,
                None => None,
            };
            all.push(Sourced { priced: priced.clone(), source, base });
        }
        // What is priced from another's feed comes after that other.
        all.sort_by_key(|sourced| sourced.base.is_some());
        for sourced in &all {
            oracles.priced_by.insert(sourced.token(), "Aave");
            if sourced.is_fixed(chain)? {
                oracles.fixed.insert(sourced.token());
            }
        }
        let has_bitcoin = all.iter().any(|sourced| sourced.token() == CBBTC);
        for (index, sourced) in all.iter().enumerate() {
            let Some(source) = sourced.source else { continue };
            let token = sourced.token();
            if let Some(leader) = self.find_leader(chain, oracles, sourced, &all[..index])? {
                oracles.leaders.insert(token, leader);
            }
            self.take_over_source(chain, oracles, sourced, source, &all[..index])?;
            if usual_leader(token) == Some(CBBTC) && !has_bitcoin && oracles.has_feed(token) {
                oracles.mismatches.insert(token, without_bitcoin(&sourced.priced.token.symbol));
            }
        }
        Ok(())
    }
}

fn without_bitcoin(symbol: &str) -> String {
    format!(
        "Aave prices {symbol} from BTC, which this scenario does not name, so the moves of {symbol} were taken \
         for those of BTC; give BTC's path to [market.cbBTC], and a shock to {symbol} is then a depeg"
    )
}

impl Aave {
    /// The one of the `earlier` tokens that Aave prices this one from.
    fn find_leader(
        &self,
        chain: &mut dyn Chain,
        oracles: &Oracles,
        sourced: &Sourced,
        earlier: &[Sourced],
    ) -> Result<Option<Address>, ChainError> {
        let token = sourced.token();
        if STAKED.contains(&token) {
            return Ok(None);
        }
        let base_price = sourced.base.map(|base| feed::latest_price(chain, base)).transpose()?.flatten();
        for other in earlier.iter().filter(|other| !oracles.leaders.contains_key(&other.token())) {
            let leader = other.token();
            // The adapter may read another feed of that price than the leader's own source does.
            let is_near =
                |base: Price| (base.to_f64() / other.priced.price.to_f64() - 1.0).abs() < SAME_PRICE;
            let has_its_price = [WETH, CBBTC, USDC].contains(&leader) && base_price.is_some_and(is_near);
            if usual_leader(token) == Some(leader)
                || has_its_price
                || self.price_after_fall(chain, oracles, &other.priced, token)? != self.price(chain, token)?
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
        oracles: &Oracles,
        fallen: &PricedToken,
        token: Address,
    ) -> Result<Option<Price>, ChainError> {
        let checkpoint = chain.checkpoint()?;
        oracles.publish(chain, fallen.token.address, fallen.price.scaled(0.9))?;
        let seen = self.price(chain, token)?;
        chain.rollback(checkpoint).map(|()| seen)
    }

    fn take_over_source(
        &self,
        chain: &mut dyn Chain,
        oracles: &mut Oracles,
        sourced: &Sourced,
        source: Address,
        earlier: &[Sourced],
    ) -> Result<(), ChainError> {
        let token = sourced.token();
        let priced = &sourced.priced;
        // Aave prices staked ether as ETH times an exchange rate, so it does not see a depeg. That stays so.
        if STAKED.contains(&token)
            && let Some(ether_feed) = sourced.base
            && let Some(ether) = earlier.iter().find(|other| other.token() == WETH)
        {
            return oracles.drive(chain, &ether.priced, ether_feed);
        }
        // A source that two tokens share follows the first, and Aave gives both its price.
        let is_shared = earlier.iter().any(|other| other.source == Some(source))
            || oracles.token_of(source).is_some_and(|driven| driven != token);
        if is_shared {
            return Ok(());
        }
        // The feed behind an adapter is tried first, which keeps the adapter's cap.
        let behind = try_view(chain, source, &ICappedSource::ASSET_TO_USD_AGGREGATORCall {})?;
        for feed in behind.into_iter().chain([source]) {
            oracles.drive(chain, priced, feed)?;
            let seen = self.price_after_fall(chain, oracles, priced, token)?;
            if seen.map(Price::to_feed) == Some(priced.price.scaled(0.9).to_feed()) {
                return Ok(());
            }
        }
        let symbol = &priced.token.symbol;
        Err(ChainError::Engine(format!("Aave's price of {symbol} does not follow its source, {source}")))
    }
}
