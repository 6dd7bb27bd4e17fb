//! Uniswap v2: where it is, and its part of the replica. Its pools are those of `pairs`.

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::{CBBTC, IErc20, USDC, WETH};
use gauntlet_defi::{MARKET, Pool, Prices, Token, abi, funding};
use gauntlet_setup::Package;

use crate::Plugin;
use crate::pairs::{Deployment, Dialect, IPair, Pair, PairsAdapter, USUAL_FEE};
use crate::replica::packages::{Artifacts, Form};
use crate::replica::{ADMIN, Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, opening_prices};

pub(crate) const NAME: &str = "uniswap-v2";
pub const FACTORY: Address = address!("0x8909Dc15e40173Ff4699343b6eB8132c65e18eC6");
pub const ROUTER: Address = address!("0x4752ba5DBc23f44D87826276BF6Fd6b1C372aD24");

/// The replica's pairs, with their dollars.
const PAIRS: [([Address; 2], f64); 2] = [([WETH, USDC], 4e6), ([WETH, CBBTC], 1e6)];
/// The slots of a pair's supply of shares, and of its reserves.
const STATE_SLOTS: [u8; 2] = [0, 8];

const CORE: Artifacts = Artifacts {
    package: Package {
        name: "@uniswap/v2-core",
        version: "1.0.1",
        sha512: "MtybtkUPSyysqLY2U210NBDeCHX+ltHt3oADGdjqoThZaFRDKwM6k1Nb3F0A3hk5hwuQvytFWhrWHOEq6nVJ8Q==",
        keep: &["build/UniswapV2Factory.json"],
    },
    folder: "build",
    form: Form::Flat,
};
const PERIPHERY: Artifacts = Artifacts {
    package: Package {
        name: "@uniswap/v2-periphery",
        version: "1.1.0-beta.0",
        sha512: "6dkwAMKza8nzqYiXEr2D86dgW3TTavUvCR0w2Tu33bAbM8Ah43LKAzH7oKKPRT5VJQaMi1jtkGs1E8JPor1n5g==",
        keep: &["build/UniswapV2Router02.json"],
    },
    folder: "build",
    form: Form::Flat,
};

sol! {
    function createPair(address tokenA, address tokenB) returns (address);
    function getPair(address tokenA, address tokenB) returns (address);
}

pub(crate) fn plugin() -> Plugin {
    let deployment = Deployment {
        name: NAME.into(),
        dialect: Dialect::Uniswap { fee: USUAL_FEE },
        factory: FACTORY,
        router: ROUTER,
    };
    Plugin::new(PairsAdapter::new(deployment)).with_replica(&[ReplicaPart {
        title: "Uniswap v2",
        versions: &[1, 2],
        is_optional: true,
        packages: &[&CORE, &PERIPHERY],
        source: None,
        deploy,
        add_liquidity,
    }])
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    builder.deploy(FACTORY, &CORE, "UniswapV2Factory", (ADMIN,))?;
    builder.deploy(ROUTER, &PERIPHERY, "UniswapV2Router02", (FACTORY, WETH))
}

fn add_liquidity(builder: &mut Builder) -> Result<(), ReplicaError> {
    for ([one, other], dollars) in PAIRS {
        builder.admin(FACTORY, &createPairCall { tokenA: one, tokenB: other })?;
        let pair = abi::view(&mut builder.chain, FACTORY, &getPairCall { tokenA: one, tokenB: other })?;
        let tokens = [&builder.token(one)?, &builder.token(other)?];
        fill(&mut builder.chain, pair, tokens, &opening_prices(), dollars)?;
    }
    Ok(())
}

fn fill(
    chain: &mut dyn Chain,
    pair: Address,
    tokens: [&Token; 2],
    prices: &Prices,
    dollars: f64,
) -> Result<(), ChainError> {
    for token in tokens {
        let price = prices.get(token.address).map_or(1.0, |price| price.to_f64());
        funding::deal(chain, token, pair, token.raw(dollars / 2.0 / price))?;
    }
    abi::execute(chain, LIQUIDITY_PROVIDER, pair, &IPair::mintCall { to: LIQUIDITY_PROVIDER }).map(drop)
}

/// What the replica gives a pair of this factory, if it makes it.
pub(crate) fn dollars_in(pair: &Pair, factory: Address) -> Option<f64> {
    let is_it = |tokens: &[Address; 2]| pair.tokens().iter().all(|token| tokens.contains(&token.address));
    PAIRS.iter().find(|(tokens, _)| factory == FACTORY && is_it(tokens)).map(|(_, dollars)| *dollars)
}

/// Empties one of the replica's pairs, and fills it again.
pub(crate) fn place(
    chain: &mut dyn Chain,
    pair: &Pair,
    prices: &Prices,
    dollars: f64,
) -> Result<(), ChainError> {
    let address = pair.address();
    let shares = IErc20::balanceOfCall { owner: LIQUIDITY_PROVIDER };
    let slots = abi::slot_of(chain, address, &shares)?.into_iter().chain(STATE_SLOTS.map(U256::from));
    for slot in slots {
        chain.set_storage(address, slot, U256::ZERO)?;
    }
    abi::execute(chain, MARKET, address, &IPair::skimCall { to: MARKET })?;
    fill(chain, address, pair.tokens(), prices, dollars)
}
