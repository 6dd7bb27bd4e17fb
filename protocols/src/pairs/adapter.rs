//! What holds for an exchange of pairs in any world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event};
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Adapter, CatalogRequest, Mentions, PoolId, PoolSwap, Protocol, Token, signed};

use super::booking::LOCKED_SHARES;
use super::interfaces::{IAerodrome, IV2};
use super::{Deployment, Dialect, IPair};
use crate::exchange::{is_named, named_contracts, pool_swap};

const OF_UNISWAP: &[&str] = &[
    "swapExactTokensForTokens(uint256 amountIn, uint256 amountOutMin, address[] path, address to, uint256 deadline) returns (uint256[])",
    "swapTokensForExactTokens(uint256 amountOut, uint256 amountInMax, address[] path, address to, uint256 deadline) returns (uint256[])",
    "swapExactETHForTokens(uint256 amountOutMin, address[] path, address to, uint256 deadline) returns (uint256[])",
    "swapETHForExactTokens(uint256 amountOut, address[] path, address to, uint256 deadline) returns (uint256[])",
    "swapExactTokensForETH(uint256 amountIn, uint256 amountOutMin, address[] path, address to, uint256 deadline) returns (uint256[])",
    "swapTokensForExactETH(uint256 amountOut, uint256 amountInMax, address[] path, address to, uint256 deadline) returns (uint256[])",
    "addLiquidityETH(address token, uint256 desired, uint256 tokenMin, uint256 ethMin, address to, uint256 deadline)",
    "removeLiquidityETH(address token, uint256 liquidity, uint256 tokenMin, uint256 ethMin, address to, uint256 deadline)",
    "getAmountsOut(uint256 amountIn, address[] path) returns (uint256[])",
    "uniswapV2Call(address sender, uint256 amount0, uint256 amount1, bytes data)",
    "initialize(address token0, address token1)",
    "feeTo() returns (address)",
    "event PairCreated(address indexed token0, address indexed token1, address pair, uint256 count)",
];

const OF_AERODROME: &[&str] = &[
    "swapExactTokensForTokens(uint256 amountIn, uint256 amountOutMin, (address,address,bool,address)[] routes, address to, uint256 deadline) returns (uint256[])",
    "swapExactETHForTokens(uint256 amountOutMin, (address,address,bool,address)[] routes, address to, uint256 deadline) returns (uint256[])",
    "swapExactTokensForETH(uint256 amountIn, uint256 amountOutMin, (address,address,bool,address)[] routes, address to, uint256 deadline) returns (uint256[])",
    "addLiquidityETH(address token, bool stable, uint256 desired, uint256 tokenMin, uint256 ethMin, address to, uint256 deadline)",
    "removeLiquidityETH(address token, bool stable, uint256 liquidity, uint256 tokenMin, uint256 ethMin, address to, uint256 deadline)",
    "getAmountsOut(uint256 amountIn, (address,address,bool,address)[] routes) returns (uint256[])",
    "createPool(address tokenA, address tokenB, bool stable) returns (address)",
    "hook(address sender, uint256 amount0, uint256 amount1, bytes data)",
    "claimFeesFor(address recipient, uint256 amount0, uint256 amount1)",
    "isPoolFactoryApproved(address factory) returns (bool)",
    "implementation() returns (address)",
    "isPaused() returns (bool)",
    "event PoolCreated(address indexed token0, address indexed token1, bool indexed stable, address pool, uint256 count)",
    "error InsufficientOutputAmount()",
    "error InsufficientInputAmount()",
    "error InsufficientAmountA()",
    "error InsufficientAmountB()",
    "error InsufficientLiquidity()",
    "error InsufficientLiquidityMinted()",
    "error InsufficientLiquidityBurned()",
    "error PoolDoesNotExist()",
    "error Expired()",
    "error IsPaused()",
    "error K()",
];

pub(crate) struct PairsAdapter {
    deployment: Arc<Deployment>,
    contracts: Vec<(&'static str, Address)>,
}

impl PairsAdapter {
    pub fn new(deployment: Deployment) -> Self {
        let contracts = named_contracts(
            &deployment.name,
            &[("router", deployment.router), ("factory", deployment.factory)],
        );
        Self { deployment: Arc::new(deployment), contracts }
    }

    fn is_aerodrome(&self) -> bool {
        self.deployment.dialect == Dialect::Aerodrome
    }
}

impl Adapter for PairsAdapter {
    fn name(&self) -> &str {
        &self.deployment.name
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        if !chain.has_code(self.deployment.factory)? {
            return Ok(None);
        }
        Ok(Some(Arc::new(self.deployment.survey(chain, tokens, request)?)))
    }

    fn toolset(&self) -> u32 {
        2
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        is_named(mentions, self.name())
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &self.contracts
    }

    fn fuzzed_contracts(&self) -> &[&'static str] {
        std::slice::from_ref(&self.contracts[0].0)
    }

    fn abis(&self) -> Vec<JsonAbi> {
        match self.is_aerodrome() {
            true => {
                vec![IPair::abi::contract(), IAerodrome::abi::contract(), abi::of_signatures(OF_AERODROME)]
            }
            false => vec![IPair::abi::contract(), IV2::abi::contract(), abi::of_signatures(OF_UNISWAP)],
        }
    }

    fn explain(&self, code: &str) -> Option<String> {
        let words = match code.rsplit(": ").next()?.replace('_', "").to_lowercase().as_str() {
            "insufficientoutputamount" => "the swap would give less than its minimum, or nothing",
            "insufficientaamount" | "insufficientbamount" | "insufficientamounta" | "insufficientamountb" => {
                "the pool's price is too far from the one expected"
            }
            "insufficientliquidityminted" | "insufficientliquidityburned" => {
                "the amount is too small to count"
            }
            "transferfromfailed" => {
                "the router could not take the tokens: the balance or allowance is too low, or the token is frozen"
            }
            "transferfailed" => {
                "the tokens could not be paid out: the token is paused, or an account is blacklisted"
            }
            "k" => "the pool was not paid enough for the swap",
            _ => return None,
        };
        Some(format!("{words} ({code})"))
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        let is_its_dialect = self.is_aerodrome() == event::<IAerodrome::Swap>(log).is_some();
        let [paid_in, paid_out] = swapped_in(log).filter(|_| is_its_dialect)?;
        let took = [0, 1].map(|side| signed(paid_in[side]) - signed(paid_out[side]));
        Some(pool_swap(PoolId::Contract(log.address), took))
    }

    fn opens_pool(&self, log: &Log) -> bool {
        let is_locked = |moved: IErc20::Transfer| {
            moved.from.is_zero()
                && moved.to <= Address::with_last_byte(1)
                && moved.value == U256::from(LOCKED_SHARES)
        };
        log.topics().get(1).is_some_and(|from| from.is_zero()) && event(log).is_some_and(is_locked)
    }
}

/// What was paid in of each token, and what was paid out.
pub(super) fn swapped_in(log: &Log) -> Option<[[U256; 2]; 2]> {
    let own = event::<IV2::Swap>(log)
        .map(|swap| [[swap.amount0In, swap.amount1In], [swap.amount0Out, swap.amount1Out]]);
    own.or_else(|| {
        event::<IAerodrome::Swap>(log)
            .map(|swap| [[swap.amount0In, swap.amount1In], [swap.amount0Out, swap.amount1Out]])
    })
}

/// The reserves that a pair says it has.
pub(super) fn synced_in(log: &Log) -> Option<[f64; 2]> {
    let own = event::<IV2::Sync>(log).map(|sync| [sync.reserve0, sync.reserve1].map(f64::from));
    own.or_else(|| event::<IAerodrome::Sync>(log).map(|sync| [sync.reserve0, sync.reserve1].map(f64::from)))
}
