//! Paying others' volume into a pool's own accounts of fees.
//!
//! `flash` and `donate` pay only the liquidity at the pool's present price, so the pool would have to be swapped to
//! each price that the step passed, and those swaps would pay fees too. This writes the growth of fees tick by tick.

use alloy_primitives::U256;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::{ETH, IErc20};
use gauntlet_defi::{Arbitrage, FeeBook, MARKET, Stake, Traffic, abi, funding};

use super::pool::Q96;
use super::range::MAX_TICK;
use super::ticks::tick_at_root;
use super::{Pool, Range, sqrt_price_of};
use crate::exchange::DECODER;

const Q128: f64 = u128::MAX as f64;
/// How far the trial swaps move the price.
const TRIAL_MOVE: f64 = 1.001;

pub(super) struct Fees {
    pool: Pool,
    /// The share of each token sold that goes to liquidity, once the protocol has had its cut.
    rates: [f64; 2],
    is_measured: bool,
}

/// From a tick in use, or from the lowest price of the step, up to the next.
struct Segment {
    tick: i32,
    liquidity: f64,
    /// What a unit of it has earned in this step, in raw tokens.
    earned: [f64; 2],
}

impl Fees {
    /// Exchanges keep their cuts in many ways, and hooks set fees of their own, so it is seen from a swap each way.
    pub fn measure(chain: &mut dyn Chain, pool: &Pool) -> Result<Self, ChainError> {
        let nominal = f64::from(pool.fee) / 1e6;
        let mut measured = [None; 2];
        for (side, rate) in measured.iter_mut().enumerate() {
            let checkpoint = chain.checkpoint()?;
            let found = trial_swap(chain, pool, side);
            chain.rollback(checkpoint)?;
            *rate = found?.map(|per_unit_moved| per_unit_moved * (1.0 - nominal));
        }
        let either = measured[0].or(measured[1]);
        let rates = measured.map(|rate| rate.or(either).unwrap_or(nominal));
        Ok(Self { pool: pool.clone(), rates, is_measured: either.is_some() })
    }

    /// The first begins at `first`, and each other at a tick in use.
    fn segments(&self, chain: &mut dyn Chain, first: i32, last: i32) -> Result<Vec<Segment>, ChainError> {
        let pool = &self.pool;
        let ticks = pool.ticks_in_use(chain, first + 1..=last, false, usize::MAX)?;
        let slots_of = |tick: &i32| {
            let start = pool.layout.tick(*tick);
            (0..pool.layout.slots_a_tick).map(move |offset| start + U256::from(offset))
        };
        pool.prefetch(chain, ticks.iter().flat_map(slots_of));
        let nets: Vec<i128> =
            ticks.iter().map(|tick| pool.net_liquidity(chain, *tick)).collect::<Result<_, _>>()?;
        let passed = ticks.partition_point({
            let now = pool.current_tick(chain)?;
            move |tick| *tick <= now
        });
        let mut liquidity = pool.liquidity(chain)? as i128 - nets[..passed].iter().sum::<i128>();
        let segment = |(tick, net)| {
            liquidity += net;
            Segment { tick, liquidity: liquidity as f64, earned: [0.0; 2] }
        };
        Ok([(first, 0)].into_iter().chain(ticks.into_iter().zip(nets)).map(segment).collect())
    }

    /// Returns the raw amounts that the pool now owes.
    fn share_out(&self, segments: &mut [Segment], traffic: &[Traffic], stakes: &[Stake]) -> [f64; 2] {
        let mut owed = [0.0; 2];
        for Traffic { prices, paid_in, others, .. } in traffic {
            let [low, high] = prices.map(tick_of);
            let place =
                |tick: f64| segments.partition_point(|segment| f64::from(segment.tick) <= tick).max(1) - 1;
            for index in place(low)..=place(high) {
                let start = f64::from(segments[index].tick).max(low);
                let end = segments.get(index + 1).map_or(high, |next| f64::from(next.tick).min(high));
                let share = if high > low { (end - start) / (high - low) } else { 1.0 };
                let segment = &mut segments[index];
                let [inside, _] =
                    Range { lower: segment.tick, upper: 0 }.prices().map(|price| price * 1.00005);
                let of_agents: f64 =
                    stakes.iter().map(|stake| stake.liquidity * stake.share_of([inside; 2])).sum();
                for side in (0..2).filter(|_| segment.liquidity >= 1.0) {
                    let sharing =
                        others.map_or(segment.liquidity, |others| others[side] + of_agents).max(1.0);
                    let earned = paid_in[side] * share * self.rates[side] / sharing;
                    segment.earned[side] += earned;
                    owed[side] += earned * segment.liquidity;
                }
            }
        }
        owed
    }

    /// Gives the pool the tokens, or says why it cannot have them.
    fn back(&self, chain: &mut dyn Chain, owed: [f64; 2]) -> Result<Option<String>, ChainError> {
        let pool = &self.pool;
        for (token, owed) in
            [&pool.token0, &pool.token1].into_iter().zip(owed).filter(|(_, owed)| *owed > 0.0)
        {
            let value = U256::saturating_from(owed.ceil());
            if token.address == ETH {
                funding::deal(chain, token, pool.address, value)?;
                continue;
            }
            // A transfer fails where swaps would, as when the token is paused.
            let transfer =
                || abi::call(MARKET, token.address, &IErc20::transferCall { to: pool.address, value });
            let mut receipt = chain.send_as(transfer())?;
            if !receipt.succeeded()
                && funding::top_up(chain, token, MARKET, value, &format!("trade in {}", pool.name))?
            {
                receipt = chain.send_as(transfer())?;
            }
            if !receipt.succeeded() {
                return Ok(Some(DECODER.explain(&receipt.output)));
            }
        }
        Ok(None)
    }
}

fn tick_of(raw_price: f64) -> f64 {
    tick_at_root(raw_price.sqrt()).clamp(-f64::from(MAX_TICK), f64::from(MAX_TICK))
}

/// What a unit of liquidity earns for each unit of one token that it takes in. `None` if there is none to trade with.
fn trial_swap(chain: &mut dyn Chain, pool: &Pool, side: usize) -> Result<Option<f64>, ChainError> {
    let state = |chain: &mut dyn Chain| {
        let root = f64::from(pool.sqrt_price(chain)?) / Q96;
        let growth = pool.fee_growth(chain)?[side];
        Ok::<_, ChainError>((if side == 0 { 1.0 / root } else { root }, growth, pool.liquidity(chain)?))
    };
    let (held, growth, liquidity) = state(chain)?;
    if liquidity == 0 {
        return Ok(None);
    }
    let target = pool.raw_price(chain)? * if side == 0 { 1.0 / TRIAL_MOVE } else { TRIAL_MOVE };
    let obstacle = pool.push(chain, sqrt_price_of(target))?.obstacle;
    let (held_after, growth_after, liquidity) = state(chain)?;
    let earned = f64::from(growth_after.wrapping_sub(growth)) / Q128;
    Ok((obstacle.is_none() && liquidity > 0 && held_after > held).then(|| earned / (held_after - held)))
}

impl FeeBook for Fees {
    fn pay(
        &self,
        chain: &mut dyn Chain,
        traffic: &[Traffic],
        stakes: &[Stake],
        towards: f64,
        arbitrage: Arbitrage,
    ) -> Result<Option<String>, ChainError> {
        let pool = &self.pool;
        let visited =
            traffic.iter().flat_map(|part| part.prices).chain([towards]).map(|price| tick_of(price) as i32);
        let now = pool.current_tick(chain)?;
        let [low, high] = visited.fold([now; 2], |[low, high], tick| [low.min(tick), high.max(tick)]);
        let mut segments = self.segments(chain, low - 2, high + 1)?;
        let owed = self.share_out(&mut segments, traffic, stakes);
        if let Some(why) = self.back(chain, owed)? {
            return arbitrage(chain).map(|()| Some(why));
        }

        let raw = |earned: f64| U256::saturating_from((earned * Q128).floor());
        let add = |sum: [U256; 2], more: [U256; 2]| [0, 1].map(|side| sum[side].wrapping_add(more[side]));
        let mut earned_below = [U256::ZERO; 2];
        let mut ticks = Vec::new();
        for (index, Segment { tick, earned, .. }) in segments.iter().enumerate() {
            if index > 0 {
                ticks.push((*tick, add(pool.fee_growth_below(chain, *tick)?, earned_below)));
            }
            earned_below = add(earned_below, earned.map(raw));
        }
        let in_all = add(pool.fee_growth(chain)?, earned_below);
        arbitrage(chain)?;
        pool.set_fee_growth(chain, in_all, &ticks).map(|()| None)
    }

    fn is_lasting(&self) -> bool {
        self.is_measured
    }
}
