//! Morpho Blue in the replica. It is published as source, so this part is compiled.

use alloy_primitives::{Address, B256, Bytes, U256, address, keccak256};
use alloy_sol_types::{SolValue, sol};
use gauntlet_chain::Chain;
use gauntlet_defi::abi;
use gauntlet_defi::token::{CBBTC, USDC, VUSDC, WETH, WSTETH};
use gauntlet_setup::{Package, solc};
use serde_json::json;

use super::IMorpho::Params;
use super::{IMorpho, MORPHO, RATE_MODEL};
use crate::replica::{
    ADMIN, Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, Source, opening_prices, provide,
    spare_address,
};

/// `deploy` opens each market with its liquidity.
pub(super) const PARTS: &[ReplicaPart] = &[ReplicaPart {
    title: "Morpho",
    versions: &[1, 2],
    is_optional: true,
    packages: &[],
    source: Some(&SOURCE),
    deploy,
    add_liquidity: |_| Ok(()),
}];

const PACKAGE: Package = Package {
    name: "@morpho-org/morpho-blue",
    version: "1.0.0",
    sha512: "MKtzYMRE65B1hVJYAPtml3ecHPY2e/SL3JRvM7XWjtbnWQX6U/C3beSdxr7v+rHaVJ0ri/dUPxvNfWtr0NZdGw==",
    keep: &["src/Morpho.sol", "src/interfaces/", "src/libraries/"],
};
const SOURCE: Source = Source {
    compiler: solc::V0_8_19,
    packages: &[("", PACKAGE)],
    own: &[("StandIns.sol", include_str!("StandIns.sol"))],
    files: &["src/Morpho.sol", "StandIns.sol"],
    settings: || json!({ "viaIR": true, "evmVersion": "paris", "optimizer": { "enabled": true, "runs": 999_999 } }),
};

/// 1.8% a year, as a rate a second. The model starts at 4%, which is a rate for dollars: ether costs less than staking earns.
const ETHER_RATE: u64 = 18_000_000_000_000_000 / 31_536_000;

#[derive(Clone, Copy)]
struct Listing {
    collateral: Address,
    loan: Address,
    /// On Base.
    oracle: Address,
    /// In thousandths.
    lltv: u64,
    /// Whole tokens.
    supplied: u64,
}

#[rustfmt::skip]
const MARKETS: [Listing; 3] = [
    Listing { collateral: WETH, loan: USDC, oracle: address!("0xFEa2D58cEfCb9fcb597723c6bAE66fFE4193aFE4"), lltv: 860, supplied: 50_000_000 },
    Listing { collateral: CBBTC, loan: USDC, oracle: address!("0x663BECd10daE6C4A3Dcd89F1d76c1174199639B9"), lltv: 860, supplied: 200_000_000 },
    Listing { collateral: WSTETH, loan: WETH, oracle: address!("0x4A11590e5326138B514E08A9B52202D42077Ca65"), lltv: 945, supplied: 10_000 },
];

sol! {
    function enableIrm(address model);
    function enableLltv(uint256 lltv);
    function createMarket((address, address, address, address, uint256) params);
}

impl Listing {
    /// The first replica has oracles of its own, and so other ids than Base.
    fn params(self, version: u32) -> Params {
        let own_oracle = spare_address(&format!("Morpho oracle {:x}", self.collateral));
        Params {
            loanToken: self.loan,
            collateralToken: self.collateral,
            oracle: if version == 1 { own_oracle } else { self.oracle },
            irm: RATE_MODEL,
            lltv: U256::from(self.lltv * 10u64.pow(15)),
        }
    }
}

/// Those of the first replica, and then those of Base and the second.
pub(super) fn market_ids() -> impl Iterator<Item = B256> {
    [1, 2]
        .into_iter()
        .flat_map(|version| MARKETS.map(|market| keccak256(market.params(version).abi_encode())))
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    let version = builder.version;
    builder.deploy_compiled(MORPHO, "Morpho", (ADMIN,))?;
    if version == 1 {
        builder.deploy_compiled(RATE_MODEL, "RateModel", ())?;
    } else {
        builder.place_own(RATE_MODEL, include_str!("AdaptiveRate.hex"), &[])?;
    }
    builder.admin(MORPHO, &enableIrmCall { model: RATE_MODEL })?;
    for market in [MARKETS[0], MARKETS[2]] {
        builder.admin(MORPHO, &enableLltvCall { lltv: market.params(version).lltv })?;
    }
    MARKETS.into_iter().try_for_each(|market| open(builder, market.params(version), market.supplied))?;
    if version > 1 {
        let id = keccak256(MARKETS[2].params(version).abi_encode());
        let rate_at_target = keccak256((id, U256::ZERO).abi_encode()).into();
        builder.chain.set_storage(RATE_MODEL, rate_at_target, U256::from(ETHER_RATE))?;
    }
    builder.deploy_compiled(VUSDC, "LendingVault", (MORPHO, MARKETS[0].params(version))).map(drop)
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
        provide(&mut builder.chain, token, amount, MORPHO)?;
    }
    // The adaptive curve holds still at nine tenths.
    let tenths_lent = if builder.version == 1 { 8 } else { 9 };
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
    let assets = supplied * U256::from(tenths_lent) / U256::from(10);
    abi::execute(
        chain,
        lender,
        MORPHO,
        &IMorpho::borrowCall { params, assets, shares, onBehalf: lender, receiver: lender },
    )?;
    Ok(())
}
