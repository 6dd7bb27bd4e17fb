//! One pool: its price, and what it would pay.

use alloy_primitives::{Address, Bytes, I256, U160, U256, U512, address, bytes, uint};
use alloy_sol_types::SolCall;
use gauntlet_chain::{Chain, ChainError, Output, View};
use gauntlet_defi::abi::view;
use gauntlet_defi::token::{USDC, WETH};
use gauntlet_defi::{SqrtPrice, Token, abi};
use gauntlet_model::Percent;
use gauntlet_model::record::Name;

use super::{IPool, pool_address};

/// The limits of a pool's price, each one step inside what it accepts.
const LOWEST: U160 = uint!(4295128740_U160);
const HIGHEST: U160 = uint!(1461446703485210103287273052203988822378723970341_U160);
pub(super) const Q96: f64 = (1u128 << 96) as f64;

/// A contract that reverts with whatever it is called with. When it asks a pool for a swap, the pool's
/// callback thus comes back as the revert, with the amounts: a quote, in a world with no quoter.
const PROBE: Address = address!("0x00000000000000000000000000000000006a0003");
/// `calldatacopy(0, 0, calldatasize()); revert(0, calldatasize())`
const PROBE_CODE: Bytes = bytes!("366000600037366000fd");

pub(super) fn install_probe(chain: &mut dyn Chain) -> Result<(), ChainError> {
    chain.set_code(PROBE, PROBE_CODE)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub address: Address,
    pub token0: Token,
    pub token1: Token,
    /// In parts per million.
    pub fee: u32,
    pub tick_spacing: i32,
    /// Such as `WETH/USDC 0.05%`. Prices are of the first token, in the second.
    pub name: Name,
    /// Whether the name has `token1` first.
    pub inverted: bool,
}

/// What a swap would do. Less goes in than was offered if the pool runs dry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote {
    pub amount_in: U256,
    pub amount_out: U256,
}

impl Pool {
    pub(super) fn new(one: &Token, other: &Token, fee: u32, tick_spacing: i32) -> Self {
        let (token0, token1) = if one.address < other.address { (one, other) } else { (other, one) };
        // People price in dollars where they can, and else in ether.
        let inverted = token0.address == USDC || (token0.address == WETH && token1.address != USDC);
        let (base, quote) = if inverted { (token1, token0) } else { (token0, token1) };
        let name = format!("{}/{} {}", base.symbol, quote.symbol, Percent::from_ppm(fee)).into();
        let address = pool_address(one.address, other.address, fee);
        Self { address, token0: token0.clone(), token1: token1.clone(), fee, tick_spacing, name, inverted }
    }

    pub fn other(&self, token: Address) -> &Token {
        if token == self.token0.address { &self.token1 } else { &self.token0 }
    }

    /// The square root of the raw price of `token0` in `token1`, times 2^96.
    pub fn sqrt_price(&self, chain: &mut dyn View) -> Result<U160, ChainError> {
        // Its address vouches for its code, which keeps this in the low bits of slot 0. A call takes far longer.
        Ok(chain.storage(self.address, U256::ZERO)?.wrapping_to())
    }

    pub fn liquidity(&self, chain: &mut dyn View) -> Result<u128, ChainError> {
        view(chain, self.address, &IPool::liquidityCall {})
    }

    /// The raw price of `token0` in `token1`.
    pub fn raw_price(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(SqrtPrice(self.sqrt_price(chain)?).to_raw())
    }

    /// The price in whole tokens, the way round that the name has it.
    pub fn price(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(<dyn gauntlet_defi::Pool>::as_named(self, self.raw_price(chain)?))
    }

    /// The price of a whole `token0` in whole `token1`, at a raw price of one.
    pub fn scale(&self) -> f64 {
        libm::exp10(f64::from(self.token0.decimals) - f64::from(self.token1.decimals))
    }

    /// What `amount` is worth at the pool's price, before its fee and with no price impact.
    pub fn spot_output(
        &self,
        chain: &mut dyn View,
        token_in: Address,
        amount: U256,
    ) -> Result<U256, ChainError> {
        let root = U512::from(self.sqrt_price(chain)?);
        let one = U512::ONE << 96;
        let (times, over) = if token_in == self.token0.address { (root, one) } else { (one, root) };
        Ok(((U512::from(amount) * times / over).saturating_mul(times) / over).saturating_to())
    }

    /// Runs the swap on the pool itself and throws it away. The inner error is the pool's refusal.
    pub fn quote(
        &self,
        chain: &mut dyn View,
        token_in: Address,
        amount: U256,
    ) -> Result<Result<Quote, Output>, ChainError> {
        self.probe(chain, token_in, amount, furthest_price(token_in == self.token0.address), PROBE)
    }

    /// As `quote`, for a swap that stops at a price and pays `recipient`.
    pub(super) fn probe(
        &self,
        chain: &mut dyn View,
        token_in: Address,
        amount: U256,
        limit: U160,
        recipient: Address,
    ) -> Result<Result<Quote, Output>, ChainError> {
        let selling0 = token_in == self.token0.address;
        self.fetch_ahead(chain, selling0, amount, limit);
        let swap = IPool::swapCall {
            recipient,
            zeroForOne: selling0,
            amountSpecified: I256::try_from(amount).unwrap_or(I256::MAX),
            sqrtPriceLimitX96: limit,
            data: Bytes::new(),
        };
        let output = chain.call(&abi::call(PROBE, self.address, &swap))?;
        let Output::Reverted(data) = &output else { return Ok(Err(output)) };
        let Ok(owed) = IPool::uniswapV3SwapCallbackCall::abi_decode(data) else { return Ok(Err(output)) };
        let (paid, received) = if selling0 {
            (owed.amount0Delta, owed.amount1Delta)
        } else {
            (owed.amount1Delta, owed.amount0Delta)
        };
        Ok(Ok(Quote { amount_in: paid.unsigned_abs(), amount_out: received.unsigned_abs() }))
    }
}

pub(super) fn furthest_price(falling: bool) -> U160 {
    if falling { LOWEST } else { HIGHEST }
}

/// A raw price in the form that pools keep it.
pub fn sqrt_price_of(raw_price: f64) -> U160 {
    within_limits(SqrtPrice::from_raw(raw_price))
}

pub(super) fn within_limits(price: SqrtPrice) -> U160 {
    price.0.clamp(LOWEST, HIGHEST)
}
