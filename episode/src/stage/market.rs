//! A scenario's market, tied to a world's tokens, feeds and pools.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_chain::Chain;
use gauntlet_defi::oracle::Oracles;
use gauntlet_defi::token::{ETH, STAKED, USDC, WETH, wrapped};
use gauntlet_defi::{Catalog, Pool, Prices, Token};
use gauntlet_gate::SetupFailure;
use gauntlet_model::{Price, Problem};
use gauntlet_scenarios::market::{Listing, MarketPlan, OracleBasis};
use gauntlet_scenarios::{Pools, Scenario};

use super::gaps::MarketGaps;
use crate::StoredEpisode;
use crate::market::volume::PoolVolume;

#[derive(Clone)]
pub struct StagedMarket {
    listings: Vec<Listing>,
    pub plan: Arc<MarketPlan>,
    /// The token of each of the plan's listings.
    pub tokens: Vec<Token>,
    pub oracles: Arc<Oracles>,
    /// The pools that are kept at the reference prices.
    pub tracked: Vec<Arc<dyn Pool>>,
    /// The pools that others trade in.
    pub(crate) volumes: Vec<PoolVolume>,
    /// At each step, where the chain's own history tells it.
    pub(crate) base_fees: Vec<u64>,
    pub(crate) gaps: MarketGaps,
    /// The replica's pools whose liquidity lies around prices far from the opening ones.
    pub(crate) misplaced: Vec<Arc<dyn Pool>>,
}

impl StagedMarket {
    /// The pools that the scenario names are left for `with_pools`.
    pub(super) fn new(
        chain: &mut dyn Chain,
        scenario: &Scenario,
        catalog: &Catalog,
        spare_tokens: &[Address],
        stored: Option<&dyn StoredEpisode>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, SetupFailure> {
        // ETH shares WETH's listing, and stands in for it in a world that has no WETH.
        let has_weth = catalog.token_at(WETH).is_some();
        let listed = catalog.tokens().iter().filter(|token| token.address != ETH || !has_weth);
        let tokens: Vec<Token> =
            listed.map(|token| Token { address: wrapped(token.address), ..token.clone() }).collect();
        let position = |address| tokens.iter().position(|token| token.address == wrapped(address));

        let prices = tokens
            .iter()
            .map(|token| catalog.oracle_price(chain, token.address))
            .collect::<Result<Vec<_>, _>>()?;
        let oracles = Arc::new(Oracles::take_over_available(chain, catalog, &|feed| {
            stored.is_some_and(|stored| !stored.has_account(feed))
        })?);
        let mut listings = Vec::new();
        for (token, price) in tokens.iter().zip(prices) {
            let priced_from = oracles.leaders.get(&token.address).copied();
            let leader = priced_from.or(STAKED.contains(&token.address).then_some(WETH));
            listings.push(Listing {
                symbol: token.symbol.clone(),
                price,
                follows: leader.and_then(position),
                oracle_basis: match priced_from {
                    Some(_) => OracleBasis::Rate,
                    None if oracles.fixed.contains(&token.address) => OracleBasis::Fixed,
                    None => OracleBasis::OwnPrice,
                },
            });
        }
        let plan = plan(scenario, catalog, &tokens, &listings)?;
        for (Token { symbol, .. }, _) in tokens
            .iter()
            .zip(plan.opening_prices())
            .filter(|(token, price)| price.is_none() && !spare_tokens.contains(&token.address))
        {
            warnings.push(format!(
                "{symbol} has no price in this world, so whatever holds it has no value; set `price` under [market.{symbol}]"
            ));
        }
        warnings.extend(plan.warnings(scenario).into_iter().chain(scenario.warnings.clone()));
        let plan = Arc::new(plan);
        Ok(Self {
            listings,
            plan,
            oracles,
            tokens,
            tracked: if scenario.pools == Pools::Free { Vec::new() } else { catalog.pools().to_vec() },
            volumes: Vec::new(),
            base_fees: Vec::new(),
            gaps: MarketGaps::default(),
            misplaced: Vec::new(),
        })
    }

    pub(crate) fn opening_prices(&self) -> Prices {
        self.prices(&self.plan.opening_prices())
    }

    /// The same tokens and feeds under other settings.
    pub(super) fn revised(&self, scenario: &Scenario, catalog: &Catalog) -> Result<Self, Problem> {
        Self { plan: Arc::new(plan(scenario, catalog, &self.tokens, &self.listings)?), ..self.clone() }
            .with_pools(scenario, catalog)
    }

    pub(super) fn with_pools(self, scenario: &Scenario, catalog: &Catalog) -> Result<Self, Problem> {
        let of_chain = scenario.market.values().filter(|market| market.is_of_chain());
        let recorded = of_chain.filter_map(|market| market.recorded()).find(|it| !it.base_fees.is_empty());
        Ok(Self {
            tracked: tracked(&scenario.pools, catalog).map_err(|problem| problem.at("pools"))?,
            volumes: PoolVolume::all(scenario, catalog, &|token| self.listing_of(token))?,
            base_fees: recorded.map(|it| it.base_fees.clone()).unwrap_or_default(),
            gaps: MarketGaps::of(&self.plan, &self.tokens, &self.listings, &self.oracles),
            ..self
        })
    }

    pub(crate) fn listing_of(&self, token: &Token) -> Option<usize> {
        self.tokens.iter().position(|listed| listed.address == wrapped(token.address))
    }

    /// What staked ether with no feed of its own was worth in ether, by the world's oracle.
    pub(crate) fn opening_rate_in_ether(&self, token: Address) -> Option<f64> {
        let price =
            |token| self.listings[self.tokens.iter().position(|listed| listed.address == token)?].price;
        let is_by_ether = STAKED.contains(&token) && !self.oracles.has_feed(token);
        Some(price(token).filter(|_| is_by_ether)?.to_f64() / price(WETH)?.to_f64())
    }

    /// A price for each listing, as prices by token.
    pub fn prices(&self, listed: &[Option<Price>]) -> Prices {
        self.tokens.iter().zip(listed).filter_map(|(token, price)| Some((token.address, (*price)?))).collect()
    }
}

fn plan(
    scenario: &Scenario,
    catalog: &Catalog,
    tokens: &[Token],
    listings: &[Listing],
) -> Result<MarketPlan, Problem> {
    let resolve = |name: &str| {
        let address = wrapped(catalog.token(name)?.address);
        let no_market =
            || Problem::new(format!("`{name}` is valued as the position it stands for, and has no market"));
        tokens.iter().position(|token| token.address == address).ok_or_else(no_market)
    };
    let plan = MarketPlan::new(scenario, listings, &resolve)?;
    for name in scenario.market.keys() {
        let listing = resolve(name)?;
        if plan.has_yield(listing) && [WETH, USDC].contains(&tokens[listing].address) {
            let problem =
                Problem::new(format!("{name} has no exchange rate to grow")).help("to earn on it, lend it");
            return Err(problem.at("yield").at(name).at("market"));
        }
    }
    Ok(plan)
}

fn tracked(choice: &Pools, catalog: &Catalog) -> Result<Vec<Arc<dyn Pool>>, Problem> {
    let names = match choice {
        Pools::Tracked => return Ok(catalog.pools().to_vec()),
        Pools::Free => return Ok(Vec::new()),
        Pools::Only(names) => names,
    };
    let mut named = BTreeSet::new();
    for (index, name) in names.iter().enumerate() {
        named.extend(
            catalog.pools_named(name).map_err(|problem| problem.at(index))?.iter().map(|pool| pool.id()),
        );
    }
    Ok(catalog.pools().iter().filter(|pool| named.contains(&pool.id())).cloned().collect())
}
