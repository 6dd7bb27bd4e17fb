//! A scenario's market, tied to a world's tokens, feeds and pools.

use std::sync::Arc;

use gauntlet_chain::Chain;
use gauntlet_model::{Price, Problem};
use gauntlet_protocols::oracle::{self, Oracles};
use gauntlet_protocols::token::{ETH, STAKED, WETH, wrapped};
use gauntlet_protocols::uniswap::{Pool, Uniswap};
use gauntlet_protocols::{Prices, Token, Venue};
use gauntlet_scenarios::market::{Listing, MarketPlan, OracleBasis};
use gauntlet_scenarios::{Pools, Scenario};

use super::gaps::Gaps;
use crate::{Error, Past};

#[derive(Clone)]
pub(crate) struct StagedMarket {
    listings: Vec<Listing>,
    pub plan: Arc<MarketPlan>,
    /// The token of each of the plan's listings.
    pub tokens: Vec<Token>,
    pub oracles: Arc<Oracles>,
    /// The pools that are kept at the reference prices.
    pub tracked: Vec<Pool>,
    /// The pools that others trade in, with their dollars a day.
    pub volume: Vec<(Pool, f64)>,
    pub gaps: Gaps,
}

impl StagedMarket {
    pub(super) fn new(
        chain: &mut dyn Chain,
        scenario: &Scenario,
        venue: &Venue,
        past: Option<&Past>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        // ETH shares WETH's listing, and stands in for it in a world that has no WETH.
        let has_weth = venue.token_at(WETH).is_some();
        let listed = venue.tokens().iter().filter(|token| token.address != ETH || !has_weth);
        let tokens: Vec<Token> =
            listed.map(|token| Token { address: wrapped(token.address), ..token.clone() }).collect();
        let position = |address| tokens.iter().position(|token| token.address == wrapped(address));

        let prices = tokens
            .iter()
            .map(|token| oracle::price(chain, venue, token.address))
            .collect::<Result<Vec<_>, _>>()?;
        let oracles = Arc::new(Oracles::take_over_sparing(chain, venue, &|feed| {
            past.is_some_and(|past| !past.has_account(feed))
        })?);
        let mut listings = Vec::new();
        for (token, price) in tokens.iter().zip(prices) {
            let priced_from = oracles.leader_of(token.address);
            let leader = priced_from.or(STAKED.contains(&token.address).then_some(WETH));
            listings.push(Listing {
                symbol: token.symbol.clone(),
                price,
                follows: leader.and_then(position),
                oracle_basis: match priced_from {
                    Some(_) => OracleBasis::Rate,
                    None if oracles.is_fixed(token.address) => OracleBasis::Fixed,
                    None => OracleBasis::OwnPrice,
                },
            });
        }
        let plan = plan(scenario, venue, &tokens, &listings)?;
        for (Token { symbol, .. }, _) in
            tokens.iter().zip(plan.opening_prices()).filter(|(_, price)| price.is_none())
        {
            warnings.push(format!(
                "{symbol} has no price in this world, so whatever holds it has no value; set `price` under [market.{symbol}]"
            ));
        }
        let plan = Arc::new(plan);
        Ok(Self {
            listings,
            plan,
            oracles,
            tokens,
            tracked: Vec::new(),
            volume: Vec::new(),
            gaps: Gaps::default(),
        }
        .with_pools(scenario, venue)?)
    }

    /// The same tokens and feeds under other settings.
    pub(super) fn revised(&self, scenario: &Scenario, venue: &Venue) -> Result<Self, Problem> {
        Self { plan: Arc::new(plan(scenario, venue, &self.tokens, &self.listings)?), ..self.clone() }
            .with_pools(scenario, venue)
    }

    fn with_pools(self, scenario: &Scenario, venue: &Venue) -> Result<Self, Problem> {
        let mut volume = Vec::new();
        for (name, dollars) in &scenario.volume {
            volume.push((
                one_pool(venue, name).map_err(|problem| problem.at(name).at("volume"))?.clone(),
                dollars.to_f64(),
            ));
        }
        Ok(Self {
            tracked: tracked(&scenario.pools, venue).map_err(|problem| problem.at("pools"))?,
            volume,
            gaps: Gaps::of(&self.plan, &self.tokens, &self.listings, &self.oracles),
            ..self
        })
    }

    /// A price for each listing, as prices by token.
    pub fn prices(&self, listed: &[Option<Price>]) -> Prices {
        self.tokens.iter().zip(listed).filter_map(|(token, price)| Some((token.address, (*price)?))).collect()
    }
}

fn plan(
    scenario: &Scenario,
    venue: &Venue,
    tokens: &[Token],
    listings: &[Listing],
) -> Result<MarketPlan, Problem> {
    let resolve = |name: &str| {
        let address = wrapped(venue.token(name)?.address);
        let no_market =
            || Problem::new(format!("`{name}` is valued as the position it stands for, and has no market"));
        tokens.iter().position(|token| token.address == address).ok_or_else(no_market)
    };
    MarketPlan::new(scenario, listings, &resolve)
}

fn tracked(choice: &Pools, venue: &Venue) -> Result<Vec<Pool>, Problem> {
    let all = venue.protocol::<Uniswap>().map_or(&[][..], Uniswap::pools);
    let names = match choice {
        Pools::Tracked => return Ok(all.to_vec()),
        Pools::Free => return Ok(Vec::new()),
        Pools::Only(names) => names,
    };
    let named =
        names.iter().enumerate().map(|(index, name)| pools(venue, name).map_err(|problem| problem.at(index)));
    let named = named.collect::<Result<Vec<_>, _>>()?.concat();
    Ok(all.iter().filter(|pool| named.contains(pool)).cloned().collect())
}

/// The pools that an address, a pair, or a pair and a fee stands for.
pub(crate) fn pools<'a>(venue: &'a Venue, name: &str) -> Result<Vec<&'a Pool>, Problem> {
    venue.protocol::<Uniswap>().ok_or_else(|| Problem::new("this world has no Uniswap"))?.named(name, venue)
}

pub(crate) fn one_pool<'a>(venue: &'a Venue, name: &str) -> Result<&'a Pool, Problem> {
    match pools(venue, name)?[..] {
        [pool] => Ok(pool),
        _ => Err(Problem::new(format!("`{name}` has several pools"))
            .help(format!("add the fee, as in \"{name} 0.05%\""))),
    }
}
