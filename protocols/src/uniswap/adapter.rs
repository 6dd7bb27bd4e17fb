//! What holds for Uniswap v3 in any world.

use std::sync::{Arc, LazyLock};

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event};
use gauntlet_defi::token::ETH;
use gauntlet_defi::{Adapter, CatalogRequest, Decoder, Mentions, PoolId, PoolSwap, Protocol, Token};

use super::{FEE_TIERS, IPool, IPositions, IRouter, POSITION_MANAGER, Pool, ROUTER, Uniswap};

/// For the reasons that the market's own swaps fail.
pub(super) static DECODER: LazyLock<Decoder> = LazyLock::new(|| Decoder::of(&[Arc::new(UniswapAdapter)]));

/// Of the router, and then of the position manager.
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
];

pub(super) struct UniswapAdapter;

impl Adapter for UniswapAdapter {
    fn name(&self) -> &str {
        "uniswap-v3"
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        if !chain.has_code(ROUTER)? {
            return Ok(None);
        }
        let tokens: Vec<_> = tokens.iter().filter(|token| token.address != ETH).collect();
        let mut pools = Vec::new();
        for (index, one) in tokens.iter().enumerate() {
            for other in &tokens[index + 1..] {
                for (fee, spacing) in FEE_TIERS {
                    let pool = Pool::new(one, other, fee, spacing);
                    if chain.has_code(pool.address)? && !pool.sqrt_price(chain)?.is_zero() {
                        pools.push(pool);
                    }
                }
            }
        }
        let has_positions = chain.has_code(POSITION_MANAGER)?;
        Ok(Some(Arc::new(Uniswap { pools, has_positions, trust: request.trust.clone() })))
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        mentions.pools
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[("uniswap_router", ROUTER), ("uniswap_positions", POSITION_MANAGER)]
    }

    fn fuzzed_contracts(&self) -> &[&'static str] {
        &["uniswap_router"]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![
            abi::of_signatures(OTHER_FUNCTIONS),
            IPool::abi::contract(),
            IPositions::abi::contract(),
            IRouter::abi::contract(),
        ]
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
            "Price slippage check" => "the pool's price is too far from the one expected",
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
        let swap = event::<IPool::Swap>(log)?;
        let sells_first = swap.amount0.is_positive();
        let [paid, received] =
            if sells_first { [swap.amount0, swap.amount1] } else { [swap.amount1, swap.amount0] };
        Some(PoolSwap {
            pool: PoolId::Contract(log.address),
            sells_first,
            amount_in: paid.unsigned_abs(),
            amount_out: received.unsigned_abs(),
        })
    }

    fn tokens_held(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        let has_positions = chain.has_code(POSITION_MANAGER)?;
        let positions = Uniswap { has_positions, ..Uniswap::default() }.positions(chain, owner)?;
        Ok(positions
            .iter()
            .flat_map(|position| [position.pool.token0.address, position.pool.token1.address])
            .collect())
    }
}
