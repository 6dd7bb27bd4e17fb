//! The ways from one token to another, through one pool or several.

use alloy_primitives::U256;
use gauntlet_chain::{ChainError, Output, View, if_stored};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Names, PoolId, Token};
use gauntlet_gate::Refusal;
use gauntlet_model::Problem;

use super::{AnyPool, Order, Quote, Trade, Venue};
use crate::pairs;

/// One pool of a route, with the side of it that is paid in.
type Hop<'a> = (usize, AnyPool<'a>);

/// Its pools, of which it has one at least, share a router.
#[derive(Clone)]
pub(crate) struct Route<'a>(Vec<Hop<'a>>);

/// Each route that a tool's arguments allow. There is one at least.
pub(crate) struct Routes<'a>(Vec<Route<'a>>);

impl<'a> Routes<'a> {
    /// `path` has two tokens or more.
    pub fn along(
        names: &Names<'a>,
        path: &[&Token],
        venue: Venue,
        has_usual_fee: bool,
    ) -> Result<Self, Problem> {
        if (1..path.len())
            .any(|end| path[..end].iter().any(|token| wrapped(token.address) == wrapped(path[end].address)))
        {
            return Err(Problem::new("a swap needs different tokens")
                .help("for ETH and WETH, use `wrap` or `unwrap`")
                .at("token_out"));
        }
        let mut routes = vec![Route(Vec::new())];
        for pair in path.windows(2) {
            let pools = venue.pools(names, [pair[0], pair[1]], has_usual_fee)?;
            let hops = || pools.iter().filter_map(|pool| Some((pool.side_of(pair[0].address)?, *pool)));
            routes = routes.iter().flat_map(|route| hops().filter_map(|hop| route.then(hop))).collect();
        }
        if routes.is_empty() {
            return Err(Problem::new("no one router has a pool for every hop").help("swap twice").at("via"));
        }
        Ok(Self(routes))
    }

    pub fn pools(&self) -> impl Iterator<Item = PoolId> {
        self.0.iter().flat_map(Route::hops).map(|(_, pool)| pool.market().id())
    }

    /// The one that pays the most. One that cannot take all of `amount` pays only for what it takes.
    pub fn best(&self, chain: &mut dyn View, amount: U256) -> Result<&Route<'a>, Refusal> {
        let mut best = (&self.0[0], U256::ZERO);
        for route in self.0.iter().filter(|_| self.0.len() > 1) {
            let out = route.quote(chain, amount)?.map(|quote| quote.amount_out).unwrap_or_default();
            if out > best.1 && !route.is_frozen(chain)? {
                best = (route, out);
            }
        }
        for (_, pool) in best.0.hops().iter().filter(|(_, pool)| !pool.hook().is_zero()) {
            if pool.raw_price(chain)? == 0.0 {
                let name = pool.market().name();
                return Err(Refusal::Reverted(format!("{name} has not been opened, which `lp_add` does")));
            }
        }
        Ok(best.0)
    }
}

impl<'a> Route<'a> {
    /// This route, and on through one more pool, if its router can do that.
    fn then(&self, (side, pool): Hop<'a>) -> Option<Self> {
        let joins = self.0.last().is_none_or(|(paid, last)| {
            last.router() == pool.router() && last.tokens()[1 - paid] == pool.tokens()[side]
        });
        joins.then(|| Self([&self.0[..], &[(side, pool)]].concat()))
    }

    /// Whether a token has frozen one of its pools, which not every pool's quote shows.
    fn is_frozen(&self, chain: &mut dyn View) -> Result<bool, ChainError> {
        for (_, pool) in &self.0 {
            let contract = pool.market().id().contract();
            for token in pool.tokens() {
                if if_stored(token.is_frozen_for(chain, contract))? == Some(true) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(super) fn hops(&self) -> &[Hop<'a>] {
        &self.0
    }

    /// The token that its first pool takes and that which its last pays, as those pools have them.
    pub fn ends(&self) -> [&'a Token; 2] {
        let ((sold, first), (paid, last)) = (self.0[0], self.0[self.0.len() - 1]);
        [first.tokens()[sold], last.tokens()[1 - paid]]
    }

    pub fn exchange(&self) -> &'a str {
        self.0[0].1.market().exchange()
    }

    /// Such as `0.05%`, or `0.01%, 0.05%`.
    pub fn tiers(&self) -> String {
        self.0.iter().map(|(_, pool)| pool.tier()).collect::<Vec<_>>().join(", ")
    }

    /// What `amount` is worth at the pools' prices, before fees and with no price impact.
    pub fn spot_output(&self, chain: &mut dyn View, amount: U256) -> Result<U256, ChainError> {
        self.0.iter().try_fold(amount, |amount, (side, pool)| pool.spot_output(chain, *side, amount))
    }

    /// The inner error is a pool's refusal.
    pub fn quote(&self, chain: &mut dyn View, amount: U256) -> Result<Result<Quote, Output>, ChainError> {
        let mut amount_in = None;
        let mut amount_out = amount;
        for (side, pool) in &self.0 {
            let quote = match pool.quote(chain, *side, amount_out)? {
                Ok(quote) => quote,
                refused => return Ok(refused),
            };
            amount_in = amount_in.or(Some(quote.amount_in));
            amount_out = quote.amount_out;
        }
        Ok(Ok(Quote { amount_in: amount_in.unwrap_or(amount), amount_out }))
    }

    pub fn swap(&self, trade: Trade) -> Order {
        let mut ticks = Vec::new();
        let mut pairs = Vec::new();
        for (side, pool) in &self.0 {
            match pool {
                AnyPool::Ticks(own) => ticks.push((pool.tokens()[*side].address, *own)),
                AnyPool::Pair(pair) => pairs.push((*side, *pair)),
            }
        }
        match ticks.first() {
            Some((_, first)) => first.periphery.swap(&ticks, trade),
            None => pairs::swap(&pairs, trade),
        }
    }
}
