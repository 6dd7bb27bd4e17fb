//! Taking others' liquidity out of a pool, and putting it back.
//!
//! Who owns a forked pool's positions cannot be read from its state, so this edits the pool's ticks instead.

use std::collections::BTreeMap;

use alloy_primitives::{I256, U256, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::Percent;

use super::position::MAX_TICK;
use super::{IPool, Pool, Position};
use crate::abi::view;
use crate::funding;

/// Liquidity is taken from this many ticks on each side of the price, which is a factor of five.
const REACH: i32 = 16_384;
/// The slots of a pool's `liquidity`, `ticks` and `tickBitmap`.
const LIQUIDITY: u8 = 4;
const TICKS: u8 = 5;
const BITMAP: u8 = 6;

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
        let (spacing, now) = (pool.tick_spacing, current_tick(chain, pool)?);
        let [first, last] = [now - REACH, now + REACH].map(|tick| tick.clamp(-MAX_TICK, MAX_TICK) / spacing);
        let mut nets = BTreeMap::from([(first * spacing, 0), (last * spacing, 0)]);
        for word in (first >> 8)..=(last >> 8) {
            let bits = chain.storage(pool.address, entry(word, BITMAP))?;
            let marked = (0..256).filter(|bit| bits.bit(*bit as usize)).map(|bit| (word << 8) + bit);
            for tick in marked.filter(|index| (first..=last).contains(index)).map(|index| index * spacing) {
                nets.insert(
                    tick,
                    (chain.storage(pool.address, entry(tick, TICKS))? >> 128usize).to::<u128>() as i128,
                );
            }
        }
        let mut liquidity =
            pool.liquidity(chain)? as i128 - nets.range(..=now).map(|(_, net)| net).sum::<i128>();
        let (mut steps, mut missing) = (BTreeMap::new(), 0);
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

    /// Puts the liquidity back, with the tokens that it needs at the price that the pool has come to.
    pub fn end(&self, chain: &mut dyn Chain) -> Result<(), ChainError> {
        for token in [&self.pool.token0, &self.pool.token1] {
            funding::deal(chain, token, self.pool.address, token.raw(1e10))?;
        }
        self.shift(chain, 1)
    }

    fn shift(&self, chain: &mut dyn Chain, sign: i128) -> Result<(), ChainError> {
        let pool = &self.pool;
        for (tick, step) in &self.steps {
            let (slot, index) = (entry(*tick, TICKS), tick / pool.tick_spacing);
            let packed = chain.storage(pool.address, slot)?;
            let net = ((packed >> 128usize).to::<u128>() as i128).wrapping_add(sign * step);
            // One more unit of gross liquidity keeps the pool from ever clearing the tick.
            let gross = packed.wrapping_to::<u128>() + 1;
            chain.set_storage(pool.address, slot, U256::from(net as u128) << 128 | U256::from(gross))?;
            let bits = chain.storage(pool.address, entry(index >> 8, BITMAP))?;
            chain.set_storage(pool.address, entry(index >> 8, BITMAP), bits | U256::ONE << (index & 255))?;
        }
        let missing: i128 = self.steps.range(..=current_tick(chain, pool)?).map(|(_, step)| step).sum();
        let liquidity = pool.liquidity(chain)?.saturating_add_signed(sign * missing);
        chain.set_storage(pool.address, U256::from(LIQUIDITY), U256::from(liquidity))
    }
}

fn current_tick(chain: &mut dyn Chain, pool: &Pool) -> Result<i32, ChainError> {
    Ok(view(chain, pool.address, &IPool::slot0Call {})?.tick.as_i32())
}

/// The slot of an entry in one of the pool's mappings.
fn entry(key: i32, mapping: u8) -> U256 {
    keccak256((I256::unchecked_from(key), U256::from(mapping)).abi_encode()).into()
}
