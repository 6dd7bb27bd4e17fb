//! A pool of either shape, as the tools see it.

use alloy_primitives::{Address, U256, U512};
use gauntlet_chain::{ChainError, Output, View};
use gauntlet_defi::Token;
use gauntlet_defi::token::wrapped;

use super::Quote;
use crate::concentrated::{Pool, Range};
use crate::pairs::Pair;

#[derive(Clone, Copy)]
pub(crate) enum AnyPool<'a> {
    Ticks(&'a Pool),
    /// Its liquidity lies over all prices.
    Pair(&'a Pair),
}

impl<'a> AnyPool<'a> {
    pub fn market(self) -> &'a dyn gauntlet_defi::Pool {
        match self {
            Self::Ticks(pool) => pool,
            Self::Pair(pair) => pair,
        }
    }

    pub fn tokens(self) -> [&'a Token; 2] {
        self.market().tokens()
    }

    /// Its place among the pool's tokens. ETH and WETH are one.
    pub fn side_of(self, token: Address) -> Option<usize> {
        self.tokens().iter().position(|own| wrapped(own.address) == wrapped(token))
    }

    pub fn is_between(self, one: &Token, other: &Token) -> bool {
        matches!(
            (self.side_of(one.address), self.side_of(other.address)),
            (Some(0), Some(1)) | (Some(1), Some(0))
        )
    }

    /// What `fee_tier` calls it.
    pub fn tier(self) -> &'a str {
        self.market().name().split(' ').nth(1).unwrap_or_default()
    }

    pub fn hook(self) -> Address {
        match self {
            Self::Ticks(pool) => pool.key.hook,
            Self::Pair(_) => Address::ZERO,
        }
    }

    pub fn router(self) -> Address {
        match self {
            Self::Ticks(pool) => pool.periphery.router(),
            Self::Pair(pair) => pair.router(),
        }
    }

    /// Of its first token in its second. Zero until it is opened.
    pub fn raw_price(self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(self.market().current_price(chain)?.to_raw())
    }

    /// The price of a whole first token in whole second tokens, at a raw price of one.
    pub fn scale(self) -> f64 {
        let [first, second] = self.tokens();
        libm::exp10(f64::from(first.decimals) - f64::from(second.decimals))
    }

    /// The raw amounts in which a deposit is taken at a raw price, in proportion. A pair has no `range`.
    pub fn mix(self, chain: &mut dyn View, range: Option<Range>, price: f64) -> Result<[f64; 2], ChainError> {
        Ok(match (self, range) {
            (Self::Pair(pair), _) => pair.reserves(chain)?.map(f64::from),
            (Self::Ticks(_), range) => range.map_or([1.0, price], |range| range.amounts(price)),
        })
    }

    /// What `amount` of the token on one side is worth at the pool's price, before its fee and with no price impact.
    pub fn spot_output(self, chain: &mut dyn View, side: usize, amount: U256) -> Result<U256, ChainError> {
        let root = U512::from(self.market().current_price(chain)?.0).max(U512::ONE);
        let one = U512::ONE << 96;
        let (times, over) = if side == 0 { (root, one) } else { (one, root) };
        Ok(((U512::from(amount) * times / over).saturating_mul(times) / over).saturating_to())
    }

    /// The inner error is the pool's refusal.
    pub fn quote(
        self,
        chain: &mut dyn View,
        side: usize,
        amount: U256,
    ) -> Result<Result<Quote, Output>, ChainError> {
        match self {
            Self::Ticks(pool) => pool.quote(chain, self.tokens()[side].address, amount),
            Self::Pair(pair) => pair.quote(chain, side, amount),
        }
    }

    /// The side that an arbitrageur would sell, and the raw amount after which the next unit earns nothing.
    pub fn arbitrage(self, chain: &mut dyn View, reference: f64) -> Result<(usize, f64), ChainError> {
        let now = self.raw_price(chain)?;
        let kept = 1.0 - f64::from(self.market().fee_ppm()) / 1e6;
        let side = usize::from(now <= reference);
        let amount = match self {
            Self::Ticks(pool) => {
                let per_unit = match side {
                    0 => (kept / reference).sqrt() - 1.0 / now.sqrt(),
                    _ => (reference * kept).sqrt() - now.sqrt(),
                };
                pool.liquidity(chain)? as f64 * per_unit.max(0.0) / kept
            }
            Self::Pair(pair) => {
                pair.input_to_reach(chain, side, [reference / kept, reference * kept][side])?
            }
        };
        Ok((side, amount))
    }
}
