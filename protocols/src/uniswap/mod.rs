//! Uniswap v3: pools, quotes and swaps.

mod adapter;
mod arbitrageur;
mod booking;
mod drain;
mod lp_tools;
mod market;
mod pool;
mod position;
mod range_lp;
mod replica;
mod route;
mod swap_tools;
mod ticks;

use std::sync::Arc;

use alloy_primitives::aliases::U24;
use alloy_primitives::{Address, B256, Log, U160, U256, address, b256, keccak256};
use alloy_sol_types::{SolValue, sol};
use gauntlet_chain::{Chain, ChainError, View};
pub use gauntlet_defi::MARKET;
use gauntlet_defi::{Choices, Ledger, Portfolio, Prices, Protocol, Token, Trust, funding};
use gauntlet_model::record::HoldingKind;

pub use self::drain::Drain;
pub use self::pool::{Pool, Quote, sqrt_price_of};
pub use self::position::{IPositions, Position, Range};
pub use self::route::Route;
use crate::Plugin;

pub const FACTORY: Address = address!("0x33128a8fC17869897dcE68Ed026d694621f6FDfD");
pub const ROUTER: Address = address!("0x2626664c2603336E57B271c5C0b26F421741e481");
pub const POSITION_MANAGER: Address = address!("0x03a520b32C04BF3bEEf7BEb72E919cf822Ed34f1");
pub const QUOTER: Address = address!("0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a");
const POOL_CODE_HASH: B256 = b256!("0xe34f199b19b2b4f47f68442619d555527d244f78a3297ea89325f843f87b8b54");

/// Each fee in parts per million, with its tick spacing.
pub const FEE_TIERS: [(u32, i32); 4] = [(100, 1), (500, 10), (3_000, 60), (10_000, 200)];

sol! {
    #[sol(abi)]
    interface IPool {
        function token0() returns (address);
        function token1() returns (address);
        function fee() returns (uint24);
        function slot0() returns (uint160 sqrtPriceX96, int24 tick);
        function liquidity() returns (uint128);
        function feeGrowthGlobal0X128() returns (uint256);
        function feeGrowthGlobal1X128() returns (uint256);
        function ticks(int24 tick) returns (uint128 gross, int128 net, uint256 outside0, uint256 outside1);
        function swap(address recipient, bool zeroForOne, int256 amountSpecified, uint160 sqrtPriceLimitX96, bytes data) returns (int256, int256);
        function uniswapV3SwapCallback(int256 amount0Delta, int256 amount1Delta, bytes data);

        event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick);
        event Mint(address sender, address indexed owner, int24 indexed tickLower, int24 indexed tickUpper, uint128 amount, uint256 amount0, uint256 amount1);
        event Flash(address indexed sender, address indexed recipient, uint256 amount0, uint256 amount1, uint256 paid0, uint256 paid1);
        event Burn(address indexed owner, int24 indexed tickLower, int24 indexed tickUpper, uint128 amount, uint256 amount0, uint256 amount1);
        event Collect(address indexed owner, address recipient, int24 indexed tickLower, int24 indexed tickUpper, uint128 amount0, uint128 amount1);
    }

    #[sol(abi)]
    interface IRouter {
        struct ExactInputSingleParams {
            address tokenIn;
            address tokenOut;
            uint24 fee;
            address recipient;
            uint256 amountIn;
            uint256 amountOutMinimum;
            uint160 sqrtPriceLimitX96;
        }
        function exactInputSingle(ExactInputSingleParams params) returns (uint256 amountOut);

        struct ExactInputParams {
            bytes path;
            address recipient;
            uint256 amountIn;
            uint256 amountOutMinimum;
        }
        function exactInput(ExactInputParams params) returns (uint256 amountOut);
    }
}

pub(crate) fn plugin() -> Plugin {
    Plugin::new(adapter::UniswapAdapter)
        .with_read_tool::<swap_tools::Quote>("quote")
        .with_read_tool::<lp_tools::Positions>("lp_positions")
        .with_write_tool::<swap_tools::Swap>("swap")
        .with_write_tool::<lp_tools::Add>("lp_add")
        .with_write_tool::<lp_tools::Remove>("lp_remove")
        .with_write_tool::<lp_tools::Collect>("lp_collect")
        .with_builtin::<range_lp::RangeLp>("range-lp")
        .with_builtin::<arbitrageur::Arbitrageur>("arbitrageur")
        .with_replica(replica::PART)
}

/// The pools between a catalog's tokens.
#[derive(Default)]
pub struct Uniswap {
    pools: Vec<Pool>,
    has_positions: bool,
    trust: Trust,
}

/// Where a pool is, or would be. No factory is needed to know.
pub fn pool_address(one: Address, other: Address, fee: u32) -> Address {
    FACTORY.create2(keccak256((one.min(other), one.max(other), U24::from(fee)).abi_encode()), POOL_CODE_HASH)
}

impl Uniswap {
    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    /// The pools of a pair, by rising fee.
    pub fn between(&self, one: Address, other: Address) -> impl Iterator<Item = &Pool> {
        let pair = (one.min(other), one.max(other));
        self.pools.iter().filter(move |pool| (pool.token0.address, pool.token1.address) == pair)
    }

    /// Whether the world has the position manager.
    pub fn has_positions(&self) -> bool {
        self.has_positions
    }

    pub fn pool_at(&self, address: Address) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.address == address)
    }
}

impl Protocol for Uniswap {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        for position in self.positions(chain, owner)? {
            let pool = &position.pool;
            let name = format!("uniswap #{}", position.id).into();
            // With no reference price one of the tokens has no value, however the position is split.
            let price =
                prices.raw_ratio(&pool.token0, &pool.token1).map_or_else(|| pool.raw_price(chain), Ok)?;
            for (kind, [amount0, amount1]) in
                [(HoldingKind::Lp, position.amounts(price)), (HoldingKind::LpFees, position.fees(chain)?)]
            {
                portfolio.add(kind, Some(&name), &pool.token0, amount0);
                portfolio.add(kind, Some(&name), &pool.token1, amount1);
            }
        }
        Ok(())
    }

    fn book(&self, chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
        self.book_log(chain, log, ledger)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        spender == ROUTER || spender == POSITION_MANAGER
    }

    fn tradable_pools(&self) -> Vec<Arc<dyn gauntlet_defi::Pool>> {
        self.pools.iter().map(|pool| Arc::new(pool.clone()) as _).collect()
    }

    fn choices(&self, chain: &mut dyn View, owner: Address, choices: &mut Choices) -> Result<(), ChainError> {
        for position in self.positions(chain, owner)? {
            choices.offer("uint64", position.id.saturating_to::<u64>());
        }
        Ok(())
    }

    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        pool::install_probe(chain)?;
        let mut tokens: Vec<&Token> =
            self.pools.iter().flat_map(|pool| [&pool.token0, &pool.token1]).collect();
        tokens.sort_by_key(|token| token.address);
        tokens.dedup();
        let mut warnings = Vec::new();
        for token in tokens {
            if !funding::bankroll(chain, token, MARKET, ROUTER)? {
                let symbol = &token.symbol;
                warnings.push(format!(
                    "the market cannot be given {symbol}, so an episode in which it must sell some ends in error"
                ));
            }
        }
        Ok(warnings)
    }
}

/// A swap of an exact amount through one pool, which stops early at `price_limit` unless that is zero.
pub fn exact_input(
    pool: &Pool,
    token_in: Address,
    recipient: Address,
    amount: U256,
    min_out: U256,
    price_limit: U160,
) -> IRouter::exactInputSingleCall {
    let params = IRouter::ExactInputSingleParams {
        tokenIn: token_in,
        tokenOut: pool.other(token_in).address,
        fee: U24::from(pool.fee),
        recipient,
        amountIn: amount,
        amountOutMinimum: min_out,
        sqrtPriceLimitX96: price_limit,
    };
    IRouter::exactInputSingleCall { params }
}
