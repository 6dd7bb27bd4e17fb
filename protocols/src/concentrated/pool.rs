//! One pool: its price, and what it would pay.

use std::sync::Arc;

use alloy_primitives::{Address, U160, U256, uint};
use gauntlet_chain::{ChainError, Output, View};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{PoolId, SqrtPrice, Token};
use gauntlet_model::record::Name;

use super::{Layout, Leg, Periphery};
use crate::exchange::{Quote, pool_name};

/// The limits of a pool's price, each one step inside what it accepts.
const LOWEST: U160 = uint!(4295128740_U160);
const HIGHEST: U160 = uint!(1461446703485210103287273052203988822378723970341_U160);
pub(super) const Q96: f64 = (1u128 << 96) as f64;

#[derive(Clone)]
pub struct Pool {
    /// Of the contract that keeps it.
    pub address: Address,
    pub token0: Token,
    pub token1: Token,
    /// In parts per million, as it was when the pool was found.
    pub fee: u32,
    pub tick_spacing: i32,
    /// Such as `WETH/USDC 0.05%`. Prices are of the first token, in the second.
    pub name: Name,
    /// Whether the name has `token1` first.
    pub inverted: bool,
    pub(crate) key: PoolKey,
    pub(crate) layout: Layout,
    pub(crate) periphery: Arc<dyn Periphery>,
}

/// How its exchange tells a pool from the others of its pair.
#[derive(Clone, Copy)]
pub(crate) struct PoolKey {
    pub id: PoolId,
    /// What its router is told: a fee or a tick spacing.
    pub tier: u32,
    pub hook: Address,
}

impl Pool {
    /// `tokens` are in the pool's order, and `label` follows them in its name.
    pub(crate) fn new(
        periphery: Arc<dyn Periphery>,
        key: PoolKey,
        layout: Layout,
        [token0, token1]: [Token; 2],
        (fee, tick_spacing): (u32, i32),
        label: &str,
    ) -> Self {
        let (name, inverted) = pool_name([&token0, &token1], label);
        Self {
            address: key.id.contract(),
            token0,
            token1,
            fee,
            tick_spacing,
            name,
            inverted,
            key,
            layout,
            periphery,
        }
    }

    pub fn other(&self, token: Address) -> &Token {
        if self.is_first(token) { &self.token1 } else { &self.token0 }
    }

    pub(crate) fn is_first(&self, token: Address) -> bool {
        wrapped(token) == wrapped(self.token0.address)
    }

    /// The square root of the raw price of `token0` in `token1`, times 2^96. Zero until the pool is opened.
    pub fn sqrt_price(&self, chain: &mut dyn View) -> Result<U160, ChainError> {
        Ok(chain.storage(self.address, self.layout.price)?.wrapping_to())
    }

    pub fn liquidity(&self, chain: &mut dyn View) -> Result<u128, ChainError> {
        Ok(chain.storage(self.address, self.layout.liquidity)?.wrapping_to())
    }

    /// The raw price of `token0` in `token1`.
    pub fn raw_price(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(SqrtPrice(self.sqrt_price(chain)?).to_raw())
    }

    /// The price in whole tokens, the way round that the name has it.
    pub fn price(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(<dyn gauntlet_defi::Pool>::as_named(self, self.raw_price(chain)?))
    }

    /// Runs the swap on the pool itself and throws it away. The inner error is the pool's refusal.
    pub fn quote(
        &self,
        chain: &mut dyn View,
        token_in: Address,
        amount: U256,
    ) -> Result<Result<Quote, Output>, ChainError> {
        self.probe(chain, Leg { falling: self.is_first(token_in), amount, limit: None }, Address::ZERO)
    }

    /// As `quote`, for a swap that pays `recipient`, or else the contract that asks.
    pub(super) fn probe(
        &self,
        chain: &mut dyn View,
        leg: Leg,
        recipient: Address,
    ) -> Result<Result<Quote, Output>, ChainError> {
        self.fetch_ahead(chain, leg);
        self.periphery.probe(chain, self, leg, recipient)
    }
}

pub(crate) fn furthest_price(falling: bool) -> U160 {
    if falling { LOWEST } else { HIGHEST }
}

/// A raw price in the form that pools keep it.
pub fn sqrt_price_of(raw_price: f64) -> U160 {
    within_limits(SqrtPrice::from_raw(raw_price))
}

pub(super) fn within_limits(price: SqrtPrice) -> U160 {
    price.0.clamp(LOWEST, HIGHEST)
}
