//! Uniswap v4 in the replica.

use std::sync::Arc;

use alloy_primitives::aliases::I24;
use alloy_primitives::{Address, B256, I256, U256, address};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::{CBBTC, ETH, USDC, WETH, WSTETH};
use gauntlet_defi::{Prices, abi};
use gauntlet_setup::Package;

use super::deployment::{currency, key_of, key_of_pool};
use super::interfaces::{Change, IManager, ITrader};
use super::periphery::{TRADER, install_trader};
use super::{POOL_MANAGER, POSITION_MANAGER, on_base};
use crate::concentrated::{Depth, FEE_TIERS, Pool, sqrt_price_of};
use crate::permit2::PERMIT2;
use crate::replica::packages::{Artifacts, Form};
use crate::replica::{
    ADMIN, Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, opening_prices, provide,
};

pub(super) const PARTS: &[ReplicaPart] = &[ReplicaPart {
    title: "Uniswap v4",
    versions: &[1, 2],
    is_optional: true,
    packages: &[&PERIPHERY],
    source: None,
    deploy,
    add_liquidity,
}];

const PERIPHERY: Artifacts = Artifacts {
    package: Package {
        name: "@uniswap/v4-periphery",
        version: "1.0.3",
        sha512: "JxLL0Djv9XcMvI2PatEnWrCrxuEaYNVhHxstndBOP+aJfh1XLg5ec8SDZ0xyoVfg2ElJTvuKpBgnu90bNValsg==",
        keep: &[
            "foundry-out/PoolManager.sol/PoolManager.default.json",
            "foundry-out/PositionManager.sol/",
            "foundry-out/StateView.sol/",
            "foundry-out/V4Quoter.sol/",
        ],
    },
    folder: "foundry-out",
    form: Form::BySource,
};

const STATE_VIEW: Address = address!("0xA3c0c9b65baD0b08107Aa264b0f3dB444b867A71");
const QUOTER: Address = address!("0x0d5e0f971ed27fbff6c2837bf31316121532048d");
const UNSUBSCRIBE_GAS: u64 = 300_000;

pub(super) const POOLS: [Depth; 4] = [
    Depth::new([ETH, USDC], 500, 4e6, 8e6, 2.0),
    Depth::new([ETH, USDC], 3_000, 2e6, 4e6, 2.0),
    Depth::new([CBBTC, USDC], 500, 2e6, 4e6, 2.0),
    Depth::new([ETH, WSTETH], 100, 0.5e6, 2e6, 1.05),
];

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    builder.deploy_file(POOL_MANAGER, &PERIPHERY, "PoolManager.sol/PoolManager.default.json", (ADMIN,))?;
    let arguments = (POOL_MANAGER, PERMIT2, UNSUBSCRIBE_GAS, Address::ZERO, WETH);
    builder.deploy(POSITION_MANAGER, &PERIPHERY, "PositionManager", arguments)?;
    builder.deploy(STATE_VIEW, &PERIPHERY, "StateView", (POOL_MANAGER,))?;
    builder.deploy(QUOTER, &PERIPHERY, "V4Quoter", (POOL_MANAGER,))
}

fn add_liquidity(builder: &mut Builder) -> Result<(), ReplicaError> {
    install_trader(&mut builder.chain)?;
    let deployment = Arc::new(on_base());
    for depth in POOLS {
        let mut tokens = [builder.token(depth.tokens[0])?, builder.token(depth.tokens[1])?];
        tokens.sort_by_key(|token| currency(token.address));
        let tier = FEE_TIERS.into_iter().find(|(fee, _)| *fee == depth.fee).unwrap_or((depth.fee, 1));
        let key = key_of(tokens.each_ref(), tier, Address::ZERO);
        let pool = deployment.pool(&mut builder.chain, &key, tokens, None)?;
        place(&mut builder.chain, &pool, depth, &opening_prices())?;
    }
    Ok(())
}

pub(super) fn place(
    chain: &mut dyn Chain,
    pool: &Pool,
    depth: Depth,
    prices: &Prices,
) -> Result<(), ChainError> {
    let (manager, key) = (POOL_MANAGER, key_of_pool(pool));
    abi::execute(chain, LIQUIDITY_PROVIDER, TRADER, &ITrader::withdrawAllCall { manager, key })?;
    chain.set_storage(manager, pool.layout.price, U256::ZERO)?;
    let price = prices.raw_ratio(&pool.token0, &pool.token1).unwrap_or(1.0);
    let initialize = IManager::initializeCall { key, sqrtPriceX96: sqrt_price_of(price) };
    abi::execute(chain, LIQUIDITY_PROVIDER, manager, &initialize)?;
    for (range, amounts) in depth.bands(pool, prices) {
        for (token, amount) in [&pool.token0, &pool.token1].into_iter().zip(amounts) {
            if token.address != ETH {
                provide(chain, token, amount, TRADER)?;
            }
        }
        let [first, second] = range.amounts(price);
        let liquidity = (f64::from(amounts[0]) / first).min(f64::from(amounts[1]) / second) * (1.0 - 1e-6);
        let change = Change {
            tickLower: I24::unchecked_from(range.lower),
            tickUpper: I24::unchecked_from(range.upper),
            liquidityDelta: I256::from_raw(U256::saturating_from(liquidity.floor())),
            salt: B256::ZERO,
        };
        abi::execute(chain, LIQUIDITY_PROVIDER, TRADER, &ITrader::provideCall { manager, key, change })?;
    }
    Ok(())
}
