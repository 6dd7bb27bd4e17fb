//! Taking others' liquidity out of a pool, and putting it back.
//!
//! Who owns a forked pool's positions cannot be read from its state, so this edits the pool's ticks instead.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::{Withdrawal, funding};
use gauntlet_model::Percent;

use super::range::MAX_TICK;
use super::{Pool, Position};

/// Liquidity is taken from this many ticks on each side of the price, which is a factor of five.
const REACH: i32 = 16_384;

/// Liquidity that has been taken out of a pool.
#[derive(Clone)]
pub struct Drain {
    pool: Pool,
    /// By how much what is missing grows at each tick, going up.
    steps: BTreeMap<i32, i128>,
    /// Likewise, for the part of it that was staked. A pool with more staked than it has cannot share out its fees.
    staked_steps: BTreeMap<i32, i128>,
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
        let [first, last] =
            [now - REACH, now + REACH].map(|tick| tick.clamp(-MAX_TICK, MAX_TICK) / spacing * spacing);
        let mut nets = BTreeMap::from([(first, 0), (last, 0)]);
        let mut staked_nets = nets.clone();
        let in_use = pool.ticks_in_use(chain, first..=last, false, usize::MAX)?;
        let slots = 1 + u8::from(pool.layout.has_stakes);
        let slots_of = |tick: i32| (0..slots).map(move |offset| pool.layout.tick(tick) + U256::from(offset));
        pool.prefetch(chain, in_use.iter().copied().flat_map(slots_of));
        for tick in in_use {
            nets.insert(tick, pool.net_liquidity(chain, tick)?);
            if pool.layout.has_stakes {
                staked_nets.insert(tick, low_half(chain, pool, pool.layout.tick(tick) + U256::ONE)?);
            }
        }
        let staked = match pool.layout.has_stakes {
            true => low_half(chain, pool, pool.layout.liquidity - U256::ONE)?,
            false => 0,
        };
        let spared_at = |tick: i32| {
            let covers = |held: &&Position| {
                held.pool.key.id == pool.key.id && (held.range.lower..held.range.upper).contains(&tick)
            };
            spared.iter().filter(covers).map(|held| held.liquidity as i128).sum()
        };
        let drain = Self {
            pool: pool.clone(),
            steps: steps(&nets, now, pool.liquidity(chain)? as i128, share, spared_at),
            staked_steps: steps(&staked_nets, now, staked, share, |_| 0),
        };
        drain.shift(chain, -1).map(|()| drain)
    }

    fn shift(&self, chain: &mut dyn Chain, sign: i128) -> Result<(), ChainError> {
        let pool = &self.pool;
        let layout = pool.layout;
        for (tick, step) in &self.steps {
            let index = tick / pool.tick_spacing;
            let packed = chain.storage(pool.address, layout.tick(*tick))?;
            let net = ((packed >> 128usize).to::<u128>() as i128).wrapping_add(sign * step);
            // One more unit of gross liquidity keeps the pool from ever clearing the tick.
            let gross = packed.wrapping_to::<u128>() + 1;
            chain.set_storage(
                pool.address,
                layout.tick(*tick),
                U256::from(net as u128) << 128 | U256::from(gross),
            )?;
            let bits = chain.storage(pool.address, layout.word(index >> 8))?;
            chain.set_storage(pool.address, layout.word(index >> 8), bits | U256::ONE << (index & 255))?;
        }
        for (tick, step) in &self.staked_steps {
            add_to_low_half(chain, pool, layout.tick(*tick) + U256::ONE, sign * step)?;
        }
        let now = pool.current_tick(chain)?;
        let missing = |steps: &BTreeMap<i32, i128>| steps.range(..=now).map(|(_, step)| step).sum::<i128>();
        if layout.has_stakes {
            add_to_low_half(chain, pool, layout.liquidity - U256::ONE, sign * missing(&self.staked_steps))?;
        }
        add_to_low_half(chain, pool, layout.liquidity, sign * missing(&self.steps))
    }
}

/// `nets` are the changes at each tick of a liquidity that is `at_now` at the tick `now`.
fn steps(
    nets: &BTreeMap<i32, i128>,
    now: i32,
    at_now: i128,
    share: Percent,
    spared_at: impl Fn(i32) -> i128,
) -> BTreeMap<i32, i128> {
    let last = nets.keys().next_back();
    let mut liquidity = at_now - nets.range(..=now).map(|(_, net)| net).sum::<i128>();
    let mut steps = BTreeMap::new();
    let mut missing = 0;
    for (tick, net) in nets {
        liquidity += net;
        let others = if Some(tick) == last { 0 } else { liquidity - spared_at(*tick) };
        let taken = share.of(U256::from(others.max(0))).to::<u128>() as i128;
        steps.insert(*tick, taken - std::mem::replace(&mut missing, taken));
    }
    steps.retain(|_, step| *step != 0);
    steps
}

fn low_half(chain: &mut dyn Chain, pool: &Pool, slot: U256) -> Result<i128, ChainError> {
    Ok(chain.storage(pool.address, slot)?.wrapping_to::<u128>() as i128)
}

fn add_to_low_half(chain: &mut dyn Chain, pool: &Pool, slot: U256, change: i128) -> Result<(), ChainError> {
    let packed = chain.storage(pool.address, slot)?;
    let low = packed.wrapping_to::<u128>().wrapping_add_signed(change);
    chain.set_storage(pool.address, slot, packed >> 128 << 128 | U256::from(low))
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
