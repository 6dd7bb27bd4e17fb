//! Uniswap v3 in the replica.

use alloy_primitives::aliases::{I24, U24};
use alloy_primitives::{Address, U256};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::token::{CBBTC, CBETH, USDC, WETH, WSTETH};
use gauntlet_defi::{Prices, abi};

use super::deployment::ON_BASE;
use super::periphery::mint_params;
use super::{FACTORY, IPool, IPositions, POSITION_MANAGER, Pool, QUOTER, ROUTER, sqrt_price_of};
use crate::concentrated::{self, Depth, Periphery};
use crate::replica::packages::{Artifacts, hardhat};
use crate::replica::{Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, opening_prices, provide};
use crate::uniswap_v2::FACTORY as V2_FACTORY;

pub(super) const PARTS: &[ReplicaPart] = &[ReplicaPart {
    title: "Uniswap v3",
    versions: &[1, 2],
    is_optional: false,
    packages: &[&UNISWAP_CORE, &UNISWAP_PERIPHERY, &UNISWAP_ROUTER],
    source: None,
    deploy,
    add_liquidity,
}];

const UNISWAP_CORE: Artifacts = hardhat(
    "@uniswap/v3-core",
    "1.0.1",
    "7pVk4hEm00j9tc71Y9+ssYpO6ytkeI0y7WE9P6UcmNzhxPePwyAxImuhVsTqWK9YFvzgtvzJHi64pBl4jUzKMQ==",
);
const UNISWAP_PERIPHERY: Artifacts = hardhat(
    "@uniswap/v3-periphery",
    "1.4.4",
    "S4+m+wh8HbWSO3DKk4LwUCPZJTpCugIsHrWR86m/OrUyvSqGDTXKFfc2sMuGXCZrD1ZqO3rhQsKgdWg3Hbb2Kw==",
);
const UNISWAP_ROUTER: Artifacts = hardhat(
    "@uniswap/swap-router-contracts",
    "1.3.1",
    "mh/YNbwKb7Mut96VuEtL+Z5bRe0xVIbjjiryn+iMMrK2sFKhR4duk/86mEz0UO5gSx4pQIw9G5276P5heY/7Rg==",
);

/// The first replica has no cbETH.
pub(super) const POOLS: [Depth; 8] = [
    Depth::new([WETH, USDC], 100, 1e6, 1e6, 2.0),
    Depth::new([WETH, USDC], 500, 20e6, 40e6, 2.0),
    Depth::new([WETH, USDC], 3_000, 10e6, 20e6, 2.0),
    Depth::new([WETH, USDC], 10_000, 1e6, 1e6, 2.0),
    Depth::new([CBBTC, USDC], 500, 5e6, 10e6, 2.0),
    Depth::new([CBBTC, WETH], 500, 5e6, 10e6, 2.0),
    Depth::new([WSTETH, WETH], 100, 2e6, 8e6, 1.05),
    Depth::new([CBETH, WETH], 500, 1e6, 4e6, 1.05),
];

/// More than there are seconds in an hour.
const OBSERVATIONS: u64 = 4_000;
/// The slot of a pool's first observation.
const FIRST_OBSERVATION: u8 = 8;
/// For how long before the opening block a pool seems to have been at its opening price.
const HISTORY_SECONDS: u64 = 7 * 86_400;
/// The bit of a pool's first slot from which it has its number of observations, its protocol fee and its lock.
const SETTINGS_BIT: usize = 200;

sol! {
    function enableFeeAmount(uint24 fee, int24 tickSpacing);
    function createAndInitializePoolIfNecessary(address token0, address token1, uint24 fee, uint160 sqrtPriceX96);
    function setFeeProtocol(uint8 feeProtocol0, uint8 feeProtocol1);
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    builder.deploy(FACTORY, &UNISWAP_CORE, "UniswapV3Factory", ())?;
    builder.admin(FACTORY, &enableFeeAmountCall { fee: U24::from(100), tickSpacing: I24::ONE })?;
    builder.deploy(
        POSITION_MANAGER,
        &UNISWAP_PERIPHERY,
        "NonfungiblePositionManager",
        (FACTORY, WETH, Address::ZERO),
    )?;
    builder.deploy(ROUTER, &UNISWAP_ROUTER, "SwapRouter02", (V2_FACTORY, FACTORY, POSITION_MANAGER, WETH))?;
    builder.deploy(QUOTER, &UNISWAP_ROUTER, "lens/QuoterV2", (FACTORY, WETH))
}

fn add_liquidity(builder: &mut Builder) -> Result<(), ReplicaError> {
    let prices = opening_prices();
    let is_first = builder.version == 1;
    for depth in POOLS.into_iter().filter(|depth| !(is_first && depth.tokens.contains(&CBETH))) {
        let mut tokens = [builder.token(depth.tokens[0])?, builder.token(depth.tokens[1])?];
        tokens.sort_by_key(|token| token.address);
        let [token0, token1] = &tokens;
        let create = createAndInitializePoolIfNecessaryCall {
            token0: token0.address,
            token1: token1.address,
            fee: U24::from(depth.fee),
            sqrtPriceX96: sqrt_price_of(prices.raw_ratio(token0, token1).unwrap_or(1.0)),
        };
        builder.admin(POSITION_MANAGER, &create)?;
        let pool = ON_BASE.pool(&mut builder.chain, [token0, token1], depth.fee)?;
        let pool = pool.ok_or_else(|| ReplicaError::Build("Uniswap's factory made no pool".to_owned()))?;
        mint(&mut builder.chain, &pool, depth, &prices)?;
        if is_first {
            continue;
        }
        // The protocol takes a quarter of the two lowest fees, and a sixth of the others.
        let part = if depth.fee <= 500 { 4 } else { 6 };
        builder.admin(pool.address, &setFeeProtocolCall { feeProtocol0: part, feeProtocol1: part })?;
        let packed = builder.chain.storage(pool.address, U256::ZERO)?;
        let room = U256::from(OBSERVATIONS << 16 | OBSERVATIONS) << SETTINGS_BIT;
        let without_room = packed & !(U256::from(u32::MAX) << SETTINGS_BIT);
        give_history(&mut builder.chain, &pool, without_room | room)?;
    }
    Ok(())
}

fn mint(chain: &mut dyn Chain, pool: &Pool, depth: Depth, prices: &Prices) -> Result<(), ChainError> {
    for (range, amounts) in depth.bands(pool, prices) {
        for (token, amount) in [&pool.token0, &pool.token1].into_iter().zip(amounts) {
            provide(chain, token, amount, POSITION_MANAGER)?;
        }
        let least = amounts.map(|amount| amount / U256::from(2));
        let params = mint_params(pool, range, amounts, least, LIQUIDITY_PROVIDER);
        abi::execute(chain, LIQUIDITY_PROVIDER, POSITION_MANAGER, &IPositions::mintCall { params })?;
    }
    Ok(())
}

/// Leaves the pool one observation, from long ago, so that any mean price up to now is the present one. It takes the
/// settings that `packed` has.
fn give_history(chain: &mut dyn Chain, pool: &Pool, packed: U256) -> Result<(), ChainError> {
    let price_and_tick = chain.storage(pool.address, U256::ZERO)? & (U256::MAX >> 72);
    chain.set_storage(pool.address, U256::ZERO, packed >> SETTINGS_BIT << SETTINGS_BIT | price_and_tick)?;
    let is_initialized = U256::ONE << 248;
    let first = U256::from(chain.block().time - HISTORY_SECONDS) | is_initialized;
    chain.set_storage(pool.address, U256::from(FIRST_OBSERVATION), first)?;
    chain.set_storage(pool.address, U256::from(FIRST_OBSERVATION + 1), U256::ZERO)
}

pub(super) fn place(
    chain: &mut dyn Chain,
    pool: &Pool,
    depth: Depth,
    prices: &Prices,
) -> Result<(), ChainError> {
    let packed = chain.storage(pool.address, U256::ZERO)?;
    for position in
        concentrated::positions(ON_BASE.clone(), chain, std::slice::from_ref(pool), LIQUIDITY_PROVIDER)?
    {
        if position.pool.address == pool.address {
            ON_BASE
                .take(&position, position.liquidity, LIQUIDITY_PROVIDER)
                .execute(chain, LIQUIDITY_PROVIDER)?;
        }
    }
    chain.set_storage(pool.address, U256::ZERO, U256::ZERO)?;
    let price = sqrt_price_of(prices.raw_ratio(&pool.token0, &pool.token1).unwrap_or(1.0));
    abi::execute(chain, LIQUIDITY_PROVIDER, pool.address, &IPool::initializeCall { sqrtPriceX96: price })?;
    mint(chain, pool, depth, prices)?;
    give_history(chain, pool, packed)
}
