//! Uniswap in the replica.

use alloy_primitives::aliases::{I24, U24};
use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::View;
use gauntlet_defi::token::{CBBTC, USDC, WETH, WSTETH};
use gauntlet_defi::{abi, funding};

use super::pool::sqrt_price_of;
use super::{FACTORY, FEE_TIERS, IPositions, POSITION_MANAGER, Pool, QUOTER, ROUTER};
use crate::replica::packages::{Artifacts, hardhat};
use crate::replica::{Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, opening_prices};

pub(super) const PART: ReplicaPart = ReplicaPart {
    packages: &[&UNISWAP_CORE, &UNISWAP_PERIPHERY, &UNISWAP_ROUTER],
    deploy,
    add_liquidity,
    slow_notice: None,
};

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

const V2_FACTORY: Address = address!("0x8909Dc15e40173Ff4699343b6eB8132c65e18eC6");

/// A pair, a fee, and dollars of liquidity: over all prices, then within a factor of the opening price.
const POOLS: [(Address, Address, u32, f64, f64, f64); 7] = [
    (WETH, USDC, 100, 1e6, 1e6, 2.0),
    (WETH, USDC, 500, 20e6, 40e6, 2.0),
    (WETH, USDC, 3_000, 10e6, 20e6, 2.0),
    (WETH, USDC, 10_000, 1e6, 1e6, 2.0),
    (CBBTC, USDC, 500, 5e6, 10e6, 2.0),
    (CBBTC, WETH, 500, 5e6, 10e6, 2.0),
    (WSTETH, WETH, 100, 2e6, 8e6, 1.05),
];

sol! {
    function enableFeeAmount(uint24 fee, int24 tickSpacing);
    function createAndInitializePoolIfNecessary(address token0, address token1, uint24 fee, uint160 sqrtPriceX96);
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
    for (one, other, fee, everywhere, nearby, factor) in POOLS {
        let spacing = FEE_TIERS.iter().find(|(tier, _)| *tier == fee).map_or(1, |(_, spacing)| *spacing);
        let pool = Pool::new(&builder.token(one)?, &builder.token(other)?, fee, spacing);
        let token0 = pool.token0.address;
        let token1 = pool.token1.address;
        let fee = U24::from(fee);
        let price = prices.raw_ratio(&pool.token0, &pool.token1).unwrap_or(1.0);
        let create = createAndInitializePoolIfNecessaryCall {
            token0,
            token1,
            fee,
            sqrtPriceX96: sqrt_price_of(price),
        };
        builder.admin(POSITION_MANAGER, &create)?;

        let tick =
            |price: f64| (libm::log(price) / libm::log(1.0001) / f64::from(spacing)).round() as i32 * spacing;
        let edge = 887_272 / spacing * spacing;
        for (usd, lower, upper) in
            [(everywhere, -edge, edge), (nearby, tick(price / factor), tick(price * factor))]
        {
            let [amount0, amount1] = [&pool.token0, &pool.token1].map(|token| {
                token.raw(usd / 2.0 / prices.get(token.address).map_or(1.0, |price| price.to_f64()))
            });
            for (token, amount) in [(&pool.token0, amount0), (&pool.token1, amount1)] {
                funding::deal(&mut builder.chain, token, LIQUIDITY_PROVIDER, amount)?;
                builder.approve(token.address, POSITION_MANAGER)?;
            }
            let params = IPositions::MintParams {
                token0,
                token1,
                fee,
                tickLower: I24::unchecked_from(lower),
                tickUpper: I24::unchecked_from(upper),
                amount0Desired: amount0,
                amount1Desired: amount1,
                amount0Min: amount0 / U256::from(2),
                amount1Min: amount1 / U256::from(2),
                recipient: LIQUIDITY_PROVIDER,
                deadline: U256::from(builder.chain.block().time),
            };
            abi::execute(
                &mut builder.chain,
                LIQUIDITY_PROVIDER,
                POSITION_MANAGER,
                &IPositions::mintCall { params },
            )?;
        }
    }
    Ok(())
}
