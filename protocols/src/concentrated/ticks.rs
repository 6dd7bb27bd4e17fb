//! Where a pool keeps its ticks, and fetching them ahead of a swap on a fork.

use std::ops::RangeInclusive;

use alloy_primitives::{I256, U160, U256};
use gauntlet_chain::{Chain, ChainError, StateKey, View, WorldKind};

use super::pool::Q96;
use super::{Leg, Pool, furthest_price};

/// A little more than one transaction has the gas to cross.
const MOST_TICKS_A_SWAP: usize = 700;
const WORDS_AT_A_TIME: usize = 50;

/// The slots of a pool's state. Reading those is far quicker than a call.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// It has the price in its low bits, and then the tick.
    pub price: U256,
    /// The first token's. The second's comes next.
    pub fee_growth: U256,
    /// The mappings of ticks, and of the bitmap of those in use, come next.
    pub liquidity: U256,
    /// Crossing a tick reads all of its slots.
    pub slots_a_tick: u8,
    /// Whether the slot before `liquidity`, and a tick's second, hold what is staked in a gauge.
    pub has_stakes: bool,
}

impl Layout {
    /// The first slot of a tick, which has its gross and net liquidity.
    pub(super) fn tick(&self, tick: i32) -> U256 {
        entry(tick, self.liquidity + U256::ONE)
    }

    /// The slot of the first token's fees on the far side of a tick from the price. The second's comes next.
    fn fee_growth_outside(&self, tick: i32) -> U256 {
        self.tick(tick) + U256::from(1 + u8::from(self.has_stakes))
    }

    /// The slot of 256 bits that say which ticks are in use.
    pub(super) fn word(&self, word: i32) -> U256 {
        entry(word, self.liquidity + U256::from(2))
    }
}

fn entry(key: i32, mapping: U256) -> U256 {
    let words = [I256::unchecked_from(key).to_be_bytes::<32>(), mapping.to_be_bytes()];
    alloy_primitives::utils::keccak256_cached(words.as_flattened()).into()
}

/// With its fraction.
pub(super) fn tick_at(sqrt_price: U160) -> f64 {
    tick_at_root(f64::from(sqrt_price) / Q96)
}

pub(super) fn tick_at_root(root: f64) -> f64 {
    2.0 * libm::log(root) / libm::log(1.0001)
}

impl Pool {
    pub(super) fn current_tick(&self, chain: &mut dyn View) -> Result<i32, ChainError> {
        let packed: u32 = (chain.storage(self.address, self.layout.price)? >> 160usize).wrapping_to();
        Ok((packed << 8) as i32 >> 8)
    }

    /// The fees that a unit of liquidity has earned while the price was under a tick that is in use.
    pub(super) fn fee_growth_below(&self, chain: &mut dyn View, tick: i32) -> Result<[U256; 2], ChainError> {
        let is_passed = self.current_tick(chain)? >= tick;
        let outside = self.layout.fee_growth_outside(tick);
        let mut of = |side: U256| {
            let noted = chain.storage(self.address, outside + side)?;
            let global = chain.storage(self.address, self.layout.fee_growth + side)?;
            Ok::<_, ChainError>(if is_passed { noted } else { global.wrapping_sub(noted) })
        };
        Ok([of(U256::ZERO)?, of(U256::ONE)?])
    }

    /// The fees that a unit of liquidity has earned at any price.
    pub(super) fn fee_growth(&self, chain: &mut dyn View) -> Result<[U256; 2], ChainError> {
        let slot = self.layout.fee_growth;
        Ok([chain.storage(self.address, slot)?, chain.storage(self.address, slot + U256::ONE)?])
    }

    /// Sets that, and the part of it that was earned under each of some ticks.
    pub(super) fn set_fee_growth(
        &self,
        chain: &mut dyn Chain,
        in_all: [U256; 2],
        below: &[(i32, [U256; 2])],
    ) -> Result<(), ChainError> {
        let now = self.current_tick(chain)?;
        for (side, in_all) in in_all.into_iter().enumerate() {
            chain.set_storage(self.address, self.layout.fee_growth + U256::from(side), in_all)?;
            for (tick, below) in below {
                let outside = if now >= *tick { below[side] } else { in_all.wrapping_sub(below[side]) };
                chain.set_storage(
                    self.address,
                    self.layout.fee_growth_outside(*tick) + U256::from(side),
                    outside,
                )?;
            }
        }
        Ok(())
    }

    /// By how much liquidity grows as the price rises through a tick.
    pub(super) fn net_liquidity(&self, chain: &mut dyn View, tick: i32) -> Result<i128, ChainError> {
        Ok((chain.storage(self.address, self.layout.tick(tick))? >> 128usize).to::<u128>() as i128)
    }

    /// By how much liquidity grows as the price goes from within one tick to within another. `None` if a swap there may be
    /// the first to write one of the pool's accounts of fees, which would change the gas of those that come after it.
    pub(super) fn liquidity_change(
        &self,
        chain: &mut dyn View,
        from: i32,
        to: i32,
    ) -> Result<Option<i128>, ChainError> {
        let crossed = self.ticks_in_use(chain, from.min(to) + 1..=from.max(to), false, usize::MAX)?;
        let outside = crossed.iter().map(|tick| self.layout.fee_growth_outside(*tick));
        let accounts: Vec<_> =
            outside.chain([self.layout.fee_growth]).flat_map(|slot| [slot, slot + U256::ONE]).collect();
        self.prefetch(
            chain,
            crossed.iter().map(|tick| self.layout.tick(*tick)).chain(accounts.iter().copied()),
        );
        for slot in accounts {
            if chain.storage(self.address, slot)?.is_zero() {
                return Ok(None);
            }
        }
        let rising = crossed.iter().map(|tick| self.net_liquidity(chain, *tick)).sum::<Result<i128, _>>()?;
        Ok(Some(if to < from { -rising } else { rising }))
    }

    /// Up to `most` of the ticks in `range` that are in use, from its top down if `falling`, or else from its bottom up.
    pub(super) fn ticks_in_use(
        &self,
        chain: &mut dyn View,
        range: RangeInclusive<i32>,
        falling: bool,
        most: usize,
    ) -> Result<Vec<i32>, ChainError> {
        let spacing = self.tick_spacing;
        let word_of = |tick: i32| tick.div_euclid(spacing) >> 8;
        let mut words: Vec<i32> = (word_of(range.start() + spacing - 1)..=word_of(*range.end())).collect();
        if falling {
            words.reverse();
        }
        let mut ticks = Vec::new();
        for batch in words.chunks(WORDS_AT_A_TIME) {
            self.prefetch(chain, batch.iter().map(|word| self.layout.word(*word)));
            for word in batch {
                let mut in_use = chain.storage(self.address, self.layout.word(*word))?;
                while !in_use.is_zero() {
                    let bit = if falling { in_use.bit_len() - 1 } else { in_use.trailing_zeros() };
                    in_use.set_bit(bit, false);
                    ticks.extend(
                        Some(((word << 8) + bit as i32) * spacing).filter(|tick| range.contains(tick)),
                    );
                }
            }
            if ticks.len() >= most {
                break;
            }
        }
        ticks.truncate(most);
        Ok(ticks)
    }

    /// The ticks in use that a swap from the pool's price to the tick `end` would cross first.
    pub(super) fn ticks_ahead(
        &self,
        chain: &mut dyn View,
        falling: bool,
        end: f64,
    ) -> Result<Vec<i32>, ChainError> {
        let now = self.current_tick(chain)?;
        let range = if falling { end.ceil() as i32..=now } else { now + 1..=end.floor() as i32 };
        if range.is_empty() {
            return Ok(Vec::new());
        }
        self.ticks_in_use(chain, range, falling, MOST_TICKS_A_SWAP)
    }

    /// On a fork, fetches together the ticks that a sale is likely to cross, which the EVM would ask for a slot at a
    /// time. A failure is left for the swap to meet, if it does need them.
    pub(super) fn fetch_ahead(&self, chain: &mut dyn View, Leg { falling, amount, limit }: Leg) {
        if chain.head().kind != WorldKind::Fork {
            return;
        }
        let limit = limit.unwrap_or(furthest_price(falling));
        let crossed = self.likely_end(chain, falling, amount).and_then(|end| {
            let end = if falling { end.max(tick_at(limit)) } else { end.min(tick_at(limit)) };
            self.ticks_ahead(chain, falling, end)
        });
        let slots_of = |tick| {
            (0..self.layout.slots_a_tick).map(move |offset| self.layout.tick(tick) + U256::from(offset))
        };
        self.prefetch(chain, crossed.unwrap_or_default().into_iter().flat_map(slots_of));
    }

    /// The tick at which a sale would end, if the pool were as deep all the way as it is here.
    fn likely_end(&self, chain: &mut dyn View, falling: bool, amount: U256) -> Result<f64, ChainError> {
        let root = f64::from(self.sqrt_price(chain)?) / Q96;
        let shift = f64::from(amount) / (self.liquidity(chain)? as f64).max(1.0);
        Ok(tick_at_root(if falling { 1.0 / (1.0 / root + shift) } else { root + shift }))
    }

    pub(super) fn prefetch(&self, chain: &mut dyn View, slots: impl Iterator<Item = U256>) {
        chain.prefetch(&slots.map(|slot| StateKey::Slot(self.address, slot)).collect::<Vec<_>>());
    }
}
