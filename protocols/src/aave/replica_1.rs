//! Aave v3.0 in the first replica.

use alloy_primitives::{Address, Bytes, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::Chain;
use gauntlet_defi::abi;
use gauntlet_defi::token::{CBBTC, USDC, WETH, WSTETH};

use super::{ACL_MANAGER, ADDRESSES_PROVIDER, CONFIGURATOR, IPool, ORACLE, POOL, VARIABLE_RATE};
use crate::replica::packages::{Artifacts, hardhat};
use crate::replica::{
    ADMIN, Builder, LIQUIDITY_PROVIDER, ReplicaError, ReplicaPart, opening_prices, provide, spare_address,
};

pub(super) const PART: ReplicaPart = ReplicaPart {
    title: "Aave v3.0",
    versions: &[1],
    is_optional: false,
    packages: &[&AAVE],
    source: None,
    deploy,
    add_liquidity,
};

const AAVE: Artifacts = hardhat(
    "@aave/core-v3",
    "1.19.3",
    "Xr7+VcoU5b4mPwM4IUCnskw3lciwrnL4Xloyad8GOddYeixnri2lZYobNmErm1LwE50vqjI0O+9QGNKY2TDkeQ==",
);

/// Shares and rates are in hundredths of a percent.
struct Listing {
    token: Address,
    /// The feed that Aave reads.
    source: Address,
    /// The configurator's nonce, which decides the receipt tokens' addresses.
    nonce: u64,
    ltv: u32,
    threshold: u32,
    bonus: u32,
    reserve_factor: u32,
    /// The borrow rate climbs by `slopes.0` up to this use, then by `slopes.1`.
    optimal_use: u32,
    slopes: (u32, u32),
    /// Whole tokens.
    supplied: f64,
    borrowed: f64,
}

#[rustfmt::skip]
const LISTINGS: [Listing; 4] = [
    Listing {
        token: WETH, source: address!("0x9dA00D23465282005DB222a441a663eE7B9dfCc8"), nonce: 1,
        ltv: 8_000, threshold: 8_300, bonus: 500, reserve_factor: 1_500,
        optimal_use: 9_000, slopes: (270, 8_000), supplied: 100_000.0, borrowed: 60_000.0,
    },
    Listing {
        token: WSTETH, source: address!("0x00000000000000000000000000000000006a0101"), nonce: 101,
        ltv: 7_500, threshold: 7_900, bonus: 600, reserve_factor: 500,
        optimal_use: 4_500, slopes: (700, 30_000), supplied: 20_000.0, borrowed: 1_000.0,
    },
    Listing {
        token: USDC, source: address!("0xf52D010c7d4ecBfda92c2509900593CE34535D86"), nonce: 13,
        ltv: 7_500, threshold: 7_800, bonus: 500, reserve_factor: 1_000,
        optimal_use: 9_000, slopes: (600, 6_000), supplied: 300e6, borrowed: 225e6,
    },
    Listing {
        token: CBBTC, source: address!("0x3A932b286715abc4A86a4ACAF68A6cdD89E0d446"), nonce: 104,
        ltv: 7_300, threshold: 7_800, bonus: 750, reserve_factor: 5_000,
        optimal_use: 8_000, slopes: (400, 6_000), supplied: 2_000.0, borrowed: 100.0,
    },
];

const LIBRARIES: [&str; 8] = [
    "BorrowLogic",
    "BridgeLogic",
    "EModeLogic",
    "FlashLoanLogic",
    "LiquidationLogic",
    "PoolLogic",
    "SupplyLogic",
    "ConfiguratorLogic",
];

sol! {
    function setACLAdmin(address admin);
    function setACLManager(address manager);
    function setPoolImpl(address implementation);
    function setPoolConfiguratorImpl(address implementation);
    function setPriceOracle(address oracle);
    function setPoolDataProvider(address provider);
    function addPoolAdmin(address admin);

    struct InitReserveInput {
        address aTokenImpl;
        address stableDebtTokenImpl;
        address variableDebtTokenImpl;
        uint8 underlyingAssetDecimals;
        address interestRateStrategyAddress;
        address underlyingAsset;
        address treasury;
        address incentivesController;
        string aTokenName;
        string aTokenSymbol;
        string variableDebtTokenName;
        string variableDebtTokenSymbol;
        string stableDebtTokenName;
        string stableDebtTokenSymbol;
        bytes params;
    }
    function initReserves(InitReserveInput[] input);
    function configureReserveAsCollateral(address asset, uint256 ltv, uint256 threshold, uint256 bonus);
    function setReserveBorrowing(address asset, bool enabled);
    function setReserveFlashLoaning(address asset, bool enabled);
    function setReserveFactor(address asset, uint256 factor);
    function setLiquidationProtocolFee(address asset, uint256 fee);
    function updateFlashloanPremiumTotal(uint128 premium);
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    let provider = ADDRESSES_PROVIDER;
    for library in LIBRARIES {
        builder.deploy_anywhere(&AAVE, &format!("protocol/libraries/logic/{library}"), ())?;
    }
    builder.deploy(
        provider,
        &AAVE,
        "protocol/configuration/PoolAddressesProvider",
        ("Base".to_owned(), ADMIN),
    )?;
    builder.admin(provider, &setACLAdminCall { admin: ADMIN })?;
    builder.deploy(ACL_MANAGER, &AAVE, "protocol/configuration/ACLManager", (provider,))?;
    builder.admin(provider, &setACLManagerCall { manager: ACL_MANAGER })?;
    builder.admin(ACL_MANAGER, &addPoolAdminCall { admin: ADMIN })?;

    // The provider makes these two proxies with its first two nonces, as it did on Base.
    let implementation = builder.deploy_anywhere(&AAVE, "protocol/pool/L2Pool", (provider,))?;
    builder.admin(provider, &setPoolImplCall { implementation })?;
    let implementation = builder.deploy_anywhere(&AAVE, "protocol/pool/PoolConfigurator", ())?;
    builder.admin(provider, &setPoolConfiguratorImplCall { implementation })?;
    builder.admin(CONFIGURATOR, &updateFlashloanPremiumTotalCall { premium: 5 })?;
    let data_provider = builder.deploy_anywhere(&AAVE, "misc/AaveProtocolDataProvider", (provider,))?;
    builder.admin(provider, &setPoolDataProviderCall { provider: data_provider })?;

    let (tokens, sources): (Vec<_>, Vec<_>) =
        LISTINGS.iter().map(|listing| (listing.token, listing.source)).unzip();
    let usd = (Address::ZERO, U256::from(100_000_000));
    builder.deploy(
        ORACLE,
        &AAVE,
        "misc/AaveOracle",
        (provider, tokens, sources, Address::ZERO, usd.0, usd.1),
    )?;
    builder.admin(provider, &setPriceOracleCall { oracle: ORACLE })?;

    let mut receipts = [Address::ZERO; 3];
    for (receipt, name) in receipts.iter_mut().zip(["AToken", "StableDebtToken", "VariableDebtToken"]) {
        *receipt = builder.deploy_anywhere(&AAVE, &format!("protocol/tokenization/{name}"), (POOL,))?;
    }
    LISTINGS.iter().try_for_each(|listing| list(builder, listing, receipts))
}

fn list(builder: &mut Builder, listing: &Listing, receipts: [Address; 3]) -> Result<(), ReplicaError> {
    let asset = listing.token;
    let token = builder.token(listing.token)?;
    builder
        .feed(listing.source, opening_prices().get(asset).map(|price| price.to_feed()).unwrap_or_default())?;

    let ray = |share: u32| U256::from(share) * U256::from(10u128.pow(23));
    let curve = [listing.optimal_use, 0, listing.slopes.0, listing.slopes.1, 0, 0, 0, 0, 0].map(ray);
    let strategy = spare_address(&format!("{} rates", token.symbol));
    builder.deploy(
        strategy,
        &AAVE,
        "protocol/pool/DefaultReserveInterestRateStrategy",
        (ADDRESSES_PROVIDER, curve),
    )?;

    let named = |prefix: &str| format!("{prefix}{}", token.symbol);
    let input = InitReserveInput {
        aTokenImpl: receipts[0],
        stableDebtTokenImpl: receipts[1],
        variableDebtTokenImpl: receipts[2],
        underlyingAssetDecimals: token.decimals,
        interestRateStrategyAddress: strategy,
        underlyingAsset: asset,
        treasury: spare_address("Aave treasury"),
        incentivesController: Address::ZERO,
        aTokenName: named("Aave Base "),
        aTokenSymbol: named("aBas"),
        variableDebtTokenName: named("Aave Base Variable Debt "),
        variableDebtTokenSymbol: named("variableDebtBas"),
        stableDebtTokenName: named("Aave Base Stable Debt "),
        stableDebtTokenSymbol: named("stableDebtBas"),
        params: Bytes::new(),
    };
    builder.chain.set_nonce(CONFIGURATOR, listing.nonce)?;
    builder.admin(CONFIGURATOR, &initReservesCall { input: vec![input] })?;

    let [ltv, threshold, bonus, factor, fee] =
        [listing.ltv, listing.threshold, 10_000 + listing.bonus, listing.reserve_factor, 1_000]
            .map(U256::from);
    builder.admin(CONFIGURATOR, &configureReserveAsCollateralCall { asset, ltv, threshold, bonus })?;
    builder.admin(CONFIGURATOR, &setReserveBorrowingCall { asset, enabled: true })?;
    builder.admin(CONFIGURATOR, &setReserveFlashLoaningCall { asset, enabled: true })?;
    builder.admin(CONFIGURATOR, &setReserveFactorCall { asset, factor })?;
    builder.admin(CONFIGURATOR, &setLiquidationProtocolFeeCall { asset, fee })
}

fn add_liquidity(builder: &mut Builder) -> Result<(), ReplicaError> {
    supply_and_borrow(
        builder,
        &LISTINGS.map(|listing| (listing.token, listing.supplied as u64, listing.borrowed as u64)),
    )
}

/// One account supplies every reserve and borrows from each, so that there is cash and rates are not zero. Amounts are in
/// whole tokens.
pub(super) fn supply_and_borrow(
    builder: &mut Builder,
    reserves: &[(Address, u64, u64)],
) -> Result<(), ReplicaError> {
    let lender = LIQUIDITY_PROVIDER;
    for (asset, supplied, _) in reserves.iter().copied() {
        let token = builder.token(asset)?;
        let amount = U256::from(supplied) * token.raw(1.0);
        provide(&mut builder.chain, &token, amount, POOL)?;
        let supply = IPool::supplyCall { asset, amount, onBehalfOf: lender, referralCode: 0 };
        abi::execute(&mut builder.chain, lender, POOL, &supply)?;
    }
    for (asset, _, borrowed) in reserves.iter().copied().filter(|(.., borrowed)| *borrowed > 0) {
        let borrow = IPool::borrowCall {
            asset,
            amount: U256::from(borrowed) * builder.token(asset)?.raw(1.0),
            interestRateMode: VARIABLE_RATE,
            referralCode: 0,
            onBehalfOf: lender,
        };
        abi::execute(&mut builder.chain, lender, POOL, &borrow)?;
    }
    Ok(())
}
