//! The market's own trades in a pool. One transaction can cross only some 660 ticks, so each takes as many as it needs.

use std::cmp::Ordering;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Log, U160, U256};
use gauntlet_chain::{Chain, ChainError, GAS_LIMIT, Receipt, View};
use gauntlet_defi::{
    FeeBook, MARKET, Move, PoolId, Prices, Sale, SqrtPrice, Stake, Token, Withdrawal, funding,
};
use gauntlet_model::Percent;
use gauntlet_model::record::Name;

use super::fees::Fees;
use super::pool::{furthest_price, within_limits};
use super::ticks::tick_at;
use super::{Drain, Leg, Pool, Position, sqrt_price_of};
use crate::exchange::DECODER;
use crate::replica::opening_prices;

/// More than any pool can take.
const NO_LIMIT: U256 = U256::from_limbs([u64::MAX, u64::MAX, 0, 0]);

impl gauntlet_defi::Pool for Pool {
    fn id(&self) -> PoolId {
        self.key.id
    }

    fn name(&self) -> &Name {
        &self.name
    }

    fn exchange(&self) -> &str {
        self.periphery.name()
    }

    fn tokens(&self) -> [&Token; 2] {
        [&self.token0, &self.token1]
    }

    fn hook(&self) -> Option<Address> {
        Some(self.key.hook).filter(|hook| !hook.is_zero())
    }

    fn is_inverted(&self) -> bool {
        self.inverted
    }

    fn fee_ppm(&self) -> u32 {
        self.fee
    }

    fn current_price(&self, chain: &mut dyn View) -> Result<SqrtPrice, ChainError> {
        self.sqrt_price(chain).map(SqrtPrice)
    }

    fn depth(&self, chain: &mut dyn View) -> Result<u128, ChainError> {
        self.liquidity(chain)
    }

    fn move_to(&self, chain: &mut dyn Chain, target: SqrtPrice) -> Result<Move, ChainError> {
        self.push(chain, within_limits(target))
    }

    fn sell(&self, chain: &mut dyn Chain, token: Address, amount: U256) -> Result<Sale, ChainError> {
        self.trade(chain, token, amount, None)
    }

    fn withdraw(
        &self,
        chain: &mut dyn Chain,
        share: Percent,
        spared: &[Address],
    ) -> Result<Option<Box<dyn Withdrawal>>, ChainError> {
        let mut positions = Vec::new();
        for owner in spared {
            positions.extend(super::positions(
                self.periphery.clone(),
                chain,
                std::slice::from_ref(self),
                *owner,
            )?);
        }
        Ok(Some(Box::new(Drain::start(chain, self, share, &positions)?)))
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError> {
        let mut positions =
            super::positions(self.periphery.clone(), chain, std::slice::from_ref(self), owner)?;
        positions.retain(|held| held.pool.key.id == self.key.id && held.liquidity > 0);
        let stake = |held: &Position| Stake::between(held.name(), held.range.prices(), held.liquidity as f64);
        Ok(positions.iter().map(stake).collect())
    }

    fn fee_book(&self, chain: &mut dyn Chain) -> Result<Option<Arc<dyn FeeBook>>, ChainError> {
        Ok(Some(Arc::new(Fees::measure(chain, self)?)))
    }

    fn trade_topics(&self) -> Vec<B256> {
        self.periphery.swap_topics()
    }

    /// Every exchange's `Swap` has it after the two amounts.
    fn price_in(&self, log: &Log) -> Option<SqrtPrice> {
        self.periphery.swap_in(log).filter(|swap| swap.pool == self.key.id)?;
        Some(SqrtPrice(U256::from_be_slice(log.data.data.get(64..96)?).saturating_to()))
    }

    fn depth_after(
        &self,
        chain: &mut dyn View,
        depth: u128,
        [from, to]: [SqrtPrice; 2],
    ) -> Result<Option<u128>, ChainError> {
        // A router refuses a swap that meets no liquidity.
        if !self.periphery.has_fixed_fees()
            || self.hook().is_some()
            || depth == 0
            || within_limits(to) != to.0
        {
            return Ok(None);
        }
        let is_there = from.0 == self.sqrt_price(chain)?;
        let start = if is_there { self.current_tick(chain)? } else { tick_at(from.0).floor() as i32 };
        let change = self.liquidity_change(chain, start, tick_at(to.0).floor() as i32)?;
        Ok(change.and_then(|change| depth.checked_add_signed(change)).filter(|depth| *depth > 0))
    }

    fn replica_prices(&self) -> Option<Prices> {
        self.periphery.depth(self).map(|_| opening_prices())
    }

    fn place_depth(
        &self,
        chain: &mut dyn Chain,
        prices: &Prices,
        dollars: Option<f64>,
    ) -> Result<(), ChainError> {
        let Some(depth) = self.periphery.depth(self) else { return Ok(()) };
        self.periphery.place(chain, self, dollars.map_or(depth, |dollars| depth.scaled_to(dollars)), prices)
    }
}

impl Pool {
    /// Has the market swap until the pool is at `target`. It is an error if the market fails where others would not,
    /// since agents could then trade at the stale price.
    pub fn push(&self, chain: &mut dyn Chain, target: U160) -> Result<Move, ChainError> {
        let sold = match target.cmp(&self.sqrt_price(chain)?) {
            Ordering::Less => &self.token0,
            Ordering::Equal => return Ok(Move::default()),
            Ordering::Greater => &self.token1,
        };
        let Sale { mut legs, refused, .. } = self.trade(chain, sold.address, NO_LIMIT, Some(target))?;
        let Some(refused) = refused else { return Ok(Move { legs, obstacle: None }) };
        if self.is_empty_up_to(chain, target)? {
            return Ok(Move { legs, obstacle: Some("it has no liquidity on the way".to_owned()) });
        }
        let rest = Leg { falling: self.is_first(sold.address), amount: NO_LIMIT, limit: Some(target) };
        if let Ok(owed) = self.probe(chain, rest, MARKET)?
            && funding::top_up(
                chain,
                sold,
                MARKET,
                owed.amount_in,
                &format!("move {} to its price", self.name),
            )?
        {
            funding::allow(chain, sold, MARKET, self.periphery.market_spender())?;
            let rest = self.push(chain, target)?;
            legs.extend(rest.legs);
            return Ok(Move { legs, obstacle: rest.obstacle });
        }
        Ok(Move { legs, obstacle: Some(DECODER.explain(&refused.output)) })
    }

    /// Tries one swap, and then shorter ones for as long as they run out of gas.
    fn trade(
        &self,
        chain: &mut dyn Chain,
        sold: Address,
        amount: U256,
        limit: Option<U160>,
    ) -> Result<Sale, ChainError> {
        let falling = self.is_first(sold);
        let end = limit.unwrap_or(furthest_price(falling));
        let mut sale = Sale { legs: Vec::new(), refused: None, unsold: amount };
        // The router refuses a leg with no liquidity in it, which leaves the pool behind this until the next.
        let mut reached = tick_at(self.sqrt_price(chain)?);
        let mut ticks_a_leg = f64::INFINITY;
        loop {
            let distance = tick_at(end) - reached;
            // Half a tick more, so that rounding leaves no last leg of no length.
            let is_last = distance.abs() <= ticks_a_leg + 0.5;
            let stop = match is_last {
                true => limit,
                false => Some(sqrt_price_of(libm::pow(1.0001, reached + ticks_a_leg.copysign(distance)))),
            };
            let leg_end = stop.unwrap_or(end);
            let leg = Leg { falling, amount: sale.unsold, limit: stop };
            self.fetch_ahead(chain, leg);
            let receipt = chain.send_as(self.periphery.market_swap(self, leg))?;

            if receipt.ran_out_of_gas() && !self.is_empty_up_to(chain, leg_end)? {
                ticks_a_leg = ticks_a_leg.min(distance.abs()) / 2.0;
                if ticks_a_leg < 1.0 {
                    let why =
                        format!("the market cannot trade in {}: the least swap runs out of gas", self.name);
                    return Err(ChainError::Engine(why));
                }
                continue;
            }
            reached = tick_at(leg_end);
            if !receipt.succeeded() || receipt.gas_used < GAS_LIMIT / 4 {
                ticks_a_leg *= 2.0;
            }
            if receipt.succeeded() {
                sale.unsold = sale.unsold.saturating_sub(self.paid_in(&receipt));
                sale.legs.push(receipt);
            } else if is_last || !self.is_empty_up_to(chain, leg_end)? {
                return Ok(Sale { refused: Some(receipt), ..sale });
            }
            if is_last || sale.unsold.is_zero() {
                return Ok(sale);
            }
        }
    }

    fn is_empty_up_to(&self, chain: &mut dyn Chain, price: U160) -> Result<bool, ChainError> {
        let falling = price < self.sqrt_price(chain)?;
        if self.liquidity(chain)? > 0 {
            return Ok(false);
        }
        // A tick stays in use when `pull_liquidity` has taken all that it had.
        for tick in self.ticks_ahead(chain, falling, tick_at(price))? {
            if self.net_liquidity(chain, tick)? != 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn paid_in(&self, receipt: &Receipt) -> U256 {
        let swaps = receipt.logs.iter().filter_map(|log| self.periphery.swap_in(log));
        swaps.filter(|swap| swap.pool == self.key.id).map(|swap| swap.amount_in).sum()
    }
}
