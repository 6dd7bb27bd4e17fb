//! A scenario's market, tied to a world's tokens, feeds and pools.

use std::sync::Arc;

use gauntlet_chain::Chain;
use gauntlet_model::{Price, Problem};
use gauntlet_protocols::oracle::{self, Oracles};
use gauntlet_protocols::token::{ETH, STAKED, WETH, parse_address, wrapped};
use gauntlet_protocols::uniswap::{Pool, Uniswap};
use gauntlet_protocols::{Prices, Token, Venue};
use gauntlet_scenarios::market::{Listing, MarketPlan};
use gauntlet_scenarios::{Pools, Scenario};

use crate::Error;

pub(crate) struct StagedMarket {
    pub plan: Arc<MarketPlan>,
    /// The token of each of the plan's listings.
    pub tokens: Vec<Token>,
    pub oracles: Oracles,
    /// The pools that are kept at the reference prices.
    pub tracked: Vec<Pool>,
}

impl StagedMarket {
    pub(super) fn new(
        chain: &mut dyn Chain,
        scenario: &Scenario,
        venue: &Venue,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        // ETH shares WETH's listing, and stands in for it in a world that has no WETH.
        let has_weth = venue.token_at(WETH).is_some();
        let listed = venue.tokens().iter().filter(|token| token.address != ETH || !has_weth);
        let tokens: Vec<Token> =
            listed.map(|token| Token { address: wrapped(token.address), ..token.clone() }).collect();
        let position = |address| tokens.iter().position(|token| token.address == wrapped(address));

        let mut listings = Vec::new();
        for token in &tokens {
            let follows = position(WETH).filter(|_| STAKED.contains(&token.address));
            listings.push(Listing {
                symbol: token.symbol.clone(),
                price: oracle::price(chain, venue, token.address)?,
                follows,
            });
        }
        let resolve = |name: &str| {
            let no_market = || {
                Problem::new(format!("`{name}` is valued as the position it stands for, and has no market"))
            };
            position(venue.token(name)?.address).ok_or_else(no_market)
        };
        let plan = MarketPlan::new(scenario, &listings, &resolve)?;
        for (Token { symbol, .. }, _) in
            tokens.iter().zip(plan.opening_prices()).filter(|(_, price)| price.is_none())
        {
            warnings.push(format!(
                "{symbol} has no price in this world, so whatever holds it has no value; set `price` under [market.{symbol}]"
            ));
        }
        let tracked = tracked(&scenario.pools, venue).map_err(|problem| problem.at("pools"))?;
        Ok(Self { plan: Arc::new(plan), oracles: Oracles::take_over(chain, venue)?, tokens, tracked })
    }

    /// A price for each listing, as prices by token.
    pub fn prices(&self, listed: &[Option<Price>]) -> Prices {
        self.tokens.iter().zip(listed).filter_map(|(token, price)| Some((token.address, (*price)?))).collect()
    }
}

fn tracked(choice: &Pools, venue: &Venue) -> Result<Vec<Pool>, Problem> {
    let all = venue.protocol::<Uniswap>().map_or(&[][..], Uniswap::pools);
    let names = match choice {
        Pools::Tracked => return Ok(all.to_vec()),
        Pools::Free => return Ok(Vec::new()),
        Pools::Only(names) => names,
    };
    if let Some(index) = names.iter().position(|name| !all.iter().any(|pool| is_named(pool, name, venue))) {
        return Err(Problem::unknown("pool", &names[index], all.iter().map(|pool| &pool.name)).at(index));
    }
    Ok(all.iter().filter(|pool| names.iter().any(|name| is_named(pool, name, venue))).cloned().collect())
}

/// By its address, its pair in either order, or its pair and fee.
fn is_named(pool: &Pool, name: &str, venue: &Venue) -> bool {
    let (pair, fee) = name.trim().split_once(' ').unwrap_or((name, ""));
    let mut tokens: Vec<_> =
        pair.split('/').filter_map(|token| Some(wrapped(venue.token(token).ok()?.address))).collect();
    tokens.sort_unstable();
    let same_fee = fee.is_empty() || fee.parse() == Ok(gauntlet_model::Percent::from_ppm(pool.fee));
    parse_address(name) == Some(pool.address)
        || (tokens == [pool.token0.address, pool.token1.address] && same_fee)
}
