//! Morpho Blue in the replica. It is published as source, so this part is compiled, and only when it is wanted.

use std::path::Path;

use alloy_primitives::{Address, B256, Bytes, U256, address, hex, keccak256};
use alloy_sol_types::{SolValue, sol};
use gauntlet_defi::token::{CBBTC, USDC, VUSDC, WETH, WSTETH};
use gauntlet_defi::{abi, funding};
use gauntlet_setup::Package;
use serde_json::{Map, Value, json};

use super::IMorpho::Params;
use super::{IMorpho, MORPHO};
use crate::replica::{
    ADMIN, Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, opening_prices, spare_address,
};

/// `deploy` opens each market with its liquidity.
pub(super) const PART: ReplicaPart = ReplicaPart {
    packages: &[],
    deploy,
    add_liquidity: |_| Ok(()),
    slow_notice: Some("Compiling Morpho for the replica. This happens once, and takes half a minute."),
};

const SOURCE: Package = Package {
    name: "@morpho-org/morpho-blue",
    version: "1.0.0",
    sha512: "MKtzYMRE65B1hVJYAPtml3ecHPY2e/SL3JRvM7XWjtbnWQX6U/C3beSdxr7v+rHaVJ0ri/dUPxvNfWtr0NZdGw==",
    keep: &["src/Morpho.sol", "src/interfaces/", "src/libraries/"],
};
const RATE_MODEL: Address = address!("0x46415998764C29aB2a25CbeA6254146D50D22687");

/// Collateral, loan token, liquidation loan-to-value in thousandths, and whole tokens supplied, of which 80% is lent.
const MARKETS: [(Address, Address, u64, u64); 3] =
    [(WETH, USDC, 860, 50_000_000), (CBBTC, USDC, 860, 200_000_000), (WSTETH, WETH, 945, 10_000)];

sol! {
    function enableIrm(address model);
    function enableLltv(uint256 lltv);
    function createMarket((address, address, address, address, uint256) params);
}

fn params((collateral, loan, lltv, _): (Address, Address, u64, u64)) -> Params {
    let oracle = spare_address(&format!("Morpho oracle {collateral:x}"));
    Params {
        loanToken: loan,
        collateralToken: collateral,
        oracle,
        irm: RATE_MODEL,
        lltv: U256::from(lltv * 10u64.pow(15)),
    }
}

pub(super) fn market_ids() -> impl Iterator<Item = B256> {
    MARKETS.into_iter().map(|market| keccak256(params(market).abi_encode()))
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    let compiled = compile(&builder.cache_dir)?;
    let code = |file: &str, name: &str, arguments: Vec<u8>| {
        let code = compiled["contracts"][file][name]["evm"]["bytecode"]["object"]
            .as_str()
            .and_then(|code| hex::decode(code).ok());
        let failed = || ReplicaError::Build(format!("{name} did not compile: {}", compiled["errors"]));
        code.map(|code| Bytes::from([code, arguments].concat())).ok_or_else(failed)
    };
    builder.construct(MORPHO, code("src/Morpho.sol", "Morpho", ADMIN.abi_encode())?)?;
    builder.construct(RATE_MODEL, code("StandIns.sol", "RateModel", Vec::new())?)?;
    builder.admin(MORPHO, &enableIrmCall { model: RATE_MODEL })?;
    for market in [MARKETS[0], MARKETS[2]] {
        builder.admin(MORPHO, &enableLltvCall { lltv: params(market).lltv })?;
    }
    MARKETS.into_iter().try_for_each(|market| open(builder, params(market), market.3))?;
    builder.construct(
        VUSDC,
        code("StandIns.sol", "LendingVault", (MORPHO, params(MARKETS[0])).abi_encode_params())?,
    )
}

fn open(builder: &mut Builder, params: Params, supplied: u64) -> Result<(), ReplicaError> {
    let collateral = builder.token(params.collateralToken)?;
    let loan = builder.token(params.loanToken)?;
    let lender = LIQUIDITY_PROVIDER;
    let price = opening_prices().raw_ratio(&collateral, &loan).unwrap_or(1.0);
    builder.feed(params.oracle, U256::from((price * 1e12).round() as u128) * U256::from(10u128.pow(24)))?;
    builder.admin(MORPHO, &createMarketCall { params: params.clone().into() })?;
    let supplied = U256::from(supplied) * loan.raw(1.0);
    let pledged = U256::saturating_from((f64::from(supplied) * 4.0 / price).floor());
    for (token, amount) in [(&loan, supplied), (&collateral, pledged)] {
        funding::deal(&mut builder.chain, token, lender, amount)?;
        builder.approve(token.address, MORPHO)?;
    }
    let chain = &mut builder.chain;
    let shares = U256::ZERO;
    let data = Bytes::new;
    let supply = IMorpho::supplyCall {
        params: params.clone(),
        assets: supplied,
        shares,
        onBehalf: lender,
        data: data(),
    };
    abi::execute(chain, lender, MORPHO, &supply)?;
    let pledge = IMorpho::supplyCollateralCall {
        params: params.clone(),
        assets: pledged,
        onBehalf: lender,
        data: data(),
    };
    abi::execute(chain, lender, MORPHO, &pledge)?;
    let assets = supplied * U256::from(4) / U256::from(5);
    abi::execute(
        chain,
        lender,
        MORPHO,
        &IMorpho::borrowCall { params, assets, shares, onBehalf: lender, receiver: lender },
    )?;
    Ok(())
}

fn compile(cache_dir: &Path) -> Result<Value, ReplicaError> {
    let package = SOURCE.install(cache_dir)?;
    let unreadable = |error| ReplicaError::Build(format!("{}: {error}", package.display()));
    let mut sources =
        Map::from_iter([("StandIns.sol".to_owned(), json!({ "content": include_str!("StandIns.sol") }))]);
    for folder in ["src", "src/interfaces", "src/libraries", "src/libraries/periphery"] {
        for file in std::fs::read_dir(package.join(folder))
            .map_err(unreadable)?
            .flatten()
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "sol"))
        {
            let content = std::fs::read_to_string(file.path()).map_err(unreadable)?;
            sources.insert(format!("{folder}/{}", file.file_name().display()), json!({ "content": content }));
        }
    }
    sources.sort_keys();
    let wanted = json!({ "*": ["evm.bytecode.object"] });
    let settings = json!({
        "viaIR": true,
        "evmVersion": "paris",
        "optimizer": { "enabled": true, "runs": 999_999 },
        "metadata": { "bytecodeHash": "none" },
        "outputSelection": { "src/Morpho.sol": wanted, "StandIns.sol": wanted },
    });
    let input = json!({ "language": "Solidity", "sources": sources, "settings": settings });
    serde_json::from_str(&gauntlet_setup::solc::compile(cache_dir, &input.to_string())?)
        .map_err(|error| ReplicaError::Build(error.to_string()))
}
