//! The liquidity that the replica gives a pool.

use alloy_primitives::{Address, U256};
use gauntlet_defi::Prices;

use super::{Pool, Range};

#[derive(Clone, Copy)]
pub(crate) struct Depth {
    pub tokens: [Address; 2],
    /// In parts per million.
    pub fee: u32,
    /// Dollars over all prices.
    pub everywhere: f64,
    /// Dollars within `factor` of the opening price.
    pub nearby: f64,
    pub factor: f64,
}

impl Depth {
    pub const fn new(tokens: [Address; 2], fee: u32, everywhere: f64, nearby: f64, factor: f64) -> Self {
        Self { tokens, fee, everywhere, nearby, factor }
    }

    pub fn is_of(&self, pool: &Pool) -> bool {
        self.fee == pool.fee
            && [&pool.token0, &pool.token1].iter().all(|token| self.tokens.contains(&token.address))
    }

    /// The same shape, with so many dollars in all.
    pub fn scaled_to(self, dollars: f64) -> Self {
        let scale = dollars / (self.everywhere + self.nearby);
        Self { everywhere: self.everywhere * scale, nearby: self.nearby * scale, ..self }
    }

    /// Each of its two ranges, with the amounts that go there.
    pub fn bands(&self, pool: &Pool, prices: &Prices) -> [(Range, [U256; 2]); 2] {
        let price = prices.raw_ratio(&pool.token0, &pool.token1).unwrap_or(1.0);
        let amounts = |usd: f64| {
            [&pool.token0, &pool.token1].map(|token| {
                token.raw(usd / 2.0 / prices.get(token.address).map_or(1.0, |price| price.to_f64()))
            })
        };
        [
            (Range::between(pool, [0.0, f64::INFINITY]), amounts(self.everywhere)),
            (Range::between(pool, [price / self.factor, price * self.factor]), amounts(self.nearby)),
        ]
    }
}
