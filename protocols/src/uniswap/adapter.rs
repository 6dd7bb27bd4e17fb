//! What holds for Uniswap v3, or a fork of it, in any world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, I256, Log};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event};
use gauntlet_defi::{Adapter, CatalogRequest, Mentions, PoolId, PoolSwap, Protocol, Token};

use super::deployment::ON_BASE;
use super::interfaces::{IFactory, IFork, ISlipstream};
use super::{Deployment, Dialect, IPool, IPositions, IRouter, POSITION_MANAGER, ROUTER};
use crate::concentrated;
use crate::exchange::named_contracts;

/// Of the router, the position manager, the pools and the factory.
const OTHER_FUNCTIONS: &[&str] = &[
    "exactOutputSingle((address,address,uint24,address,uint256,uint256,uint160))",
    "exactOutput((bytes,address,uint256,uint256))",
    "multicall(uint256 deadline, bytes[] data)",
    "multicall(bytes32 previousBlockhash, bytes[] data)",
    "wrapETH(uint256 value)",
    "unwrapWETH9(uint256 amountMinimum)",
    "unwrapWETH9(uint256 amountMinimum, address recipient)",
    "sweepToken(address token, uint256 amountMinimum)",
    "sweepToken(address token, uint256 amountMinimum, address recipient)",
    "refundETH()",
    "pull(address token, uint256 value)",
    "selfPermit(address,uint256,uint256,uint8,bytes32,bytes32)",
    "increaseLiquidity((uint256,uint256,uint256,uint256,uint256,uint256))",
    "createAndInitializePoolIfNecessary(address token0, address token1, uint24 fee, uint160 sqrtPriceX96)",
    "createPool(address tokenA, address tokenB, uint24 fee) returns (address)",
    "mint(address recipient, int24 tickLower, int24 tickUpper, uint128 amount, bytes data) returns (uint256, uint256)",
    "burn(int24 tickLower, int24 tickUpper, uint128 amount) returns (uint256, uint256)",
    "collect(address recipient, int24 tickLower, int24 tickUpper, uint128 most0, uint128 most1) returns (uint128, uint128)",
    "flash(address recipient, uint256 amount0, uint256 amount1, bytes data)",
    "positions(bytes32 key)",
    "observe(uint32[] secondsAgo) returns (int56[], uint160[])",
    "increaseObservationCardinalityNext(uint16 cardinality)",
    "parameters()",
    "uniswapV3MintCallback(uint256 amount0Owed, uint256 amount1Owed, bytes data)",
    "uniswapV3FlashCallback(uint256 fee0, uint256 fee1, bytes data)",
    "event PoolCreated(address indexed token0, address indexed token1, uint24 indexed fee, int24 tickSpacing, address pool)",
];

pub(crate) struct UniswapAdapter {
    deployment: Arc<Deployment>,
    contracts: Vec<(&'static str, Address)>,
}

impl UniswapAdapter {
    pub fn on_base() -> Self {
        let contracts = vec![("uniswap_router", ROUTER), ("uniswap_positions", POSITION_MANAGER)];
        Self { deployment: ON_BASE.clone(), contracts }
    }

    pub fn of_fork(deployment: Deployment) -> Self {
        let contracts = [("router", deployment.router), ("positions", deployment.positions)];
        Self { contracts: named_contracts(&deployment.name, &contracts), deployment: Arc::new(deployment) }
    }

    fn is_default(&self) -> bool {
        self.deployment.dialect == Dialect::Uniswap
    }
}

impl Adapter for UniswapAdapter {
    fn name(&self) -> &str {
        &self.deployment.name
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        if !chain.has_code(if self.is_default() { ROUTER } else { self.deployment.factory })? {
            return Ok(None);
        }
        Ok(Some(Arc::new(self.deployment.survey(chain, tokens, request)?)))
    }

    fn toolset(&self) -> u32 {
        if self.is_default() { 1 } else { 2 }
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        mentions.pools
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &self.contracts
    }

    fn fuzzed_contracts(&self) -> &[&'static str] {
        std::slice::from_ref(&self.contracts[0].0)
    }

    fn abis(&self) -> Vec<JsonAbi> {
        let mut abis = vec![
            abi::of_signatures(OTHER_FUNCTIONS),
            IFactory::abi::contract(),
            IPool::abi::contract(),
            IPositions::abi::contract(),
            IRouter::abi::contract(),
        ];
        if !self.is_default() {
            abis.extend([IFork::abi::contract(), ISlipstream::abi::contract()]);
        }
        abis
    }

    fn explain(&self, code: &str) -> Option<String> {
        let words = match code {
            "STF" => {
                "the router could not take the tokens: the balance or allowance is too low, or the token is frozen"
            }
            "TF" | "ST" => {
                "the tokens could not be paid out: the token is paused, or an account is blacklisted"
            }
            "Too little received" => "the swap would give less than its minimum",
            "Too much requested" => "the swap would cost more than its maximum",
            "Price slippage check" | "PSC" => "the pool's price is too far from the one expected",
            "SPL" => "the price limit is on the wrong side of the pool's price",
            "AS" => "the amount is zero",
            "IIA" => "the pool was not paid for the swap",
            "LOK" => "the pool is locked, or has never been given a price",
            "TLU" | "TLM" | "TUM" => "the price range is empty or out of bounds",
            _ => return None,
        };
        Some(format!("{words} (Uniswap: {code})"))
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        swap_in(log)
    }

    fn opens_pool(&self, log: &Log) -> bool {
        event::<IPool::Initialize>(log).is_some()
    }

    fn tokens_held(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        let positions = concentrated::positions(self.deployment.clone(), chain, &[], owner)?;
        Ok(positions.iter().flat_map(|held| [held.pool.token0.address, held.pool.token1.address]).collect())
    }
}

/// What a pool took of each token in a swap, which is negative for what it paid.
pub(super) fn swapped_in(log: &Log) -> Option<[I256; 2]> {
    let own = event::<IPool::Swap>(log).map(|swap| [swap.amount0, swap.amount1]);
    own.or_else(|| event::<IFork::Swap>(log).map(|swap| [swap.amount0, swap.amount1]))
}

pub(super) fn swap_in(log: &Log) -> Option<PoolSwap> {
    swapped_in(log).map(|took| crate::exchange::pool_swap(PoolId::Contract(log.address), took))
}
