//! Taking others' liquidity out of a pool, and putting it back.
//!
//! Who owns a forked pool's positions cannot be read from its state, so this edits the pool's ticks instead.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::{Withdrawal, funding};
use gauntlet_model::Percent;

use super::position::MAX_TICK;
use super::ticks::{tick_slot, word_slot};
use super::{Pool, Position};

/// Liquidity is taken from this many ticks on each side of the price, which is a factor of five.
const REACH: i32 = 16_384;
/// The slot of a pool's `liquidity`.
const LIQUIDITY: u8 = 4;

/// Liquidity that has been taken out of a pool.
#[derive(Clone, Debug)]
pub struct Drain {
    pool: Pool,
    /// By how much what is missing grows at each tick, going up.
    steps: BTreeMap<i32, i128>,
}

impl Drain {
    /// Takes a share of all but the `spared` positions.
    pub fn start(
        chain: &mut dyn Chain,
        pool: &Pool,
        share: Percent,
        spared: &[Position],
    ) -> Result<Self, ChainError> {
        let spacing = pool.tick_spacing;
        let now = pool.current_tick(chain)?;
        let [first, last] = [now - REACH, now + REACH].map(|tick| tick.clamp(-MAX_TICK, MAX_TICK) / spacing);
        let mut nets = BTreeMap::from([(first * spacing, 0), (last * spacing, 0)]);
        let in_use = pool.ticks_in_use(chain, first * spacing..=last * spacing, false, usize::MAX)?;
        pool.prefetch(chain, in_use.iter().map(|tick| tick_slot(*tick)));
        for tick in in_use {
            nets.insert(tick, pool.net_liquidity(chain, tick)?);
        }
        let mut liquidity =
            pool.liquidity(chain)? as i128 - nets.range(..=now).map(|(_, net)| net).sum::<i128>();
        let mut steps = BTreeMap::new();
        let mut missing = 0;
        for (tick, net) in nets {
            liquidity += net;
            let covers = |held: &&Position| {
                held.pool.address == pool.address && (held.range.lower..held.range.upper).contains(&tick)
            };
            let others =
                liquidity - spared.iter().filter(covers).map(|held| held.liquidity as i128).sum::<i128>();
            let taken = if tick == last * spacing {
                0
            } else {
                share.of(U256::from(others.max(0))).to::<u128>() as i128
            };
            steps.insert(tick, taken - std::mem::replace(&mut missing, taken));
        }
        steps.retain(|_, step| *step != 0);
        let drain = Self { pool: pool.clone(), steps };
        drain.shift(chain, -1).map(|()| drain)
    }

    fn shift(&self, chain: &mut dyn Chain, sign: i128) -> Result<(), ChainError> {
        let pool = &self.pool;
        for (tick, step) in &self.steps {
            let slot = tick_slot(*tick);
            let index = tick / pool.tick_spacing;
            let packed = chain.storage(pool.address, slot)?;
            let net = ((packed >> 128usize).to::<u128>() as i128).wrapping_add(sign * step);
            // One more unit of gross liquidity keeps the pool from ever clearing the tick.
            let gross = packed.wrapping_to::<u128>() + 1;
            chain.set_storage(pool.address, slot, U256::from(net as u128) << 128 | U256::from(gross))?;
            let bits = chain.storage(pool.address, word_slot(index >> 8))?;
            chain.set_storage(pool.address, word_slot(index >> 8), bits | U256::ONE << (index & 255))?;
        }
        let missing: i128 = self.steps.range(..=pool.current_tick(chain)?).map(|(_, step)| step).sum();
        let liquidity = pool.liquidity(chain)?.saturating_add_signed(sign * missing);
        chain.set_storage(pool.address, U256::from(LIQUIDITY), U256::from(liquidity))
    }
}

impl Withdrawal for Drain {
    /// With the tokens that it needs at the price that the pool has come to.
    fn put_back(&self, chain: &mut dyn Chain) -> Result<bool, ChainError> {
        let mut is_backed = true;
        for token in [&self.pool.token0, &self.pool.token1] {
            is_backed &= funding::deal(chain, token, self.pool.address, token.raw(1e10))?;
        }
        self.shift(chain, 1).map(|()| is_backed)
    }
}
