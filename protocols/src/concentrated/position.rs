//! Liquidity positions: what they hold at any price, and what they have earned.

use alloy_primitives::{U256, U512};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{Portfolio, Prices};
use gauntlet_model::record::{HoldingKind, Name};

use super::{Pool, Range};

#[derive(Clone)]
pub struct Position {
    pub id: U256,
    pub pool: Pool,
    pub range: Range,
    pub liquidity: u128,
    /// Fee growth in its range when it was last touched, and what it was owed by then.
    pub(crate) settled: [(U256, u128); 2],
}

impl Position {
    /// What its liquidity would be withdrawn as, if the pool were at this raw price.
    pub fn amounts(&self, price: f64) -> [U256; 2] {
        self.range
            .amounts(price)
            .map(|amount| U256::saturating_from((amount * self.liquidity as f64).floor()))
    }

    /// What collecting would pay now, by the pool's own sums.
    pub fn fees(&self, chain: &mut dyn View) -> Result<[U256; 2], ChainError> {
        let below = self.pool.fee_growth_below(chain, self.range.lower)?;
        let up_to_top = self.pool.fee_growth_below(chain, self.range.upper)?;
        Ok([0, 1].map(|side| {
            let (last, owed) = self.settled[side];
            let growth = up_to_top[side].wrapping_sub(below[side]).wrapping_sub(last);
            let earned: U512 = (U512::from(growth) * U512::from(self.liquidity)) >> 128;
            U256::from(owed.wrapping_add(earned.wrapping_to()))
        }))
    }

    /// As its holdings have it.
    pub(super) fn name(&self) -> Name {
        let exchange = self.pool.periphery.name();
        format!("{} #{}", if exchange == crate::uniswap::NAME { "uniswap" } else { exchange }, self.id).into()
    }

    /// Adds it, as it would stand at the reference prices.
    pub(crate) fn add_to(
        &self,
        chain: &mut dyn View,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        let pool = &self.pool;
        let name = self.name();
        // With no reference price one of the tokens has no value, however the position is split.
        let price = prices.raw_ratio(&pool.token0, &pool.token1).map_or_else(|| pool.raw_price(chain), Ok)?;
        for (kind, [amount0, amount1]) in
            [(HoldingKind::Lp, self.amounts(price)), (HoldingKind::LpFees, self.fees(chain)?)]
        {
            portfolio.add(kind, Some(&name), &pool.token0.wrapped(), amount0);
            portfolio.add(kind, Some(&name), &pool.token1, amount1);
        }
        Ok(())
    }
}
