//! Aave v3.6 in the second replica. It is published as source, so this part is compiled.

use alloy_primitives::{Address, Bytes, U256, address};
use alloy_sol_types::{SolValue, sol};
use gauntlet_chain::{Chain, View};
use gauntlet_defi::abi;
use gauntlet_defi::token::{IErc20, USDC, WETH};
use gauntlet_setup::{Package, solc};
use serde_json::json;

use super::governance::{setBorrowCapCall, setSupplyCapCall};
use super::listings::{E_MODES, LISTINGS, Listing, Pricing};
use super::replica_1::{
    addPoolAdminCall, configureReserveAsCollateralCall, setACLAdminCall, setACLManagerCall,
    setLiquidationProtocolFeeCall, setPoolConfiguratorImplCall, setPoolDataProviderCall, setPoolImplCall,
    setPriceOracleCall, setReserveBorrowingCall, setReserveFactorCall, setReserveFlashLoaningCall,
    supply_and_borrow,
};
use super::{ACL_MANAGER, ADDRESSES_PROVIDER, CONFIGURATOR, ORACLE, POOL, WETH_GATEWAY};
use crate::chainlink::feed_of;
use crate::replica::{ADMIN, Builder, ReplicaError, ReplicaPart, Source, spare_address, stand_in};

pub(super) const PART: ReplicaPart = ReplicaPart {
    title: "Aave v3.6",
    versions: &[2],
    is_optional: true,
    packages: &[],
    source: Some(&SOURCE),
    deploy,
    add_liquidity,
};

const ORIGIN: Package = Package {
    name: "@aave-dao/aave-v3-origin",
    version: "3.6.0",
    sha512: "TwK/TpTZGArN0G3AE+0NoafsaXc7BiXdZhYuxcD+8A5OjIGolp0cqu5FZcTDLo/pbavJvMU5v0php/LEJiJ/cQ==",
    keep: &["src/contracts/"],
};
const OPEN_ZEPPELIN: Package = Package {
    name: "@openzeppelin/contracts",
    version: "5.1.0",
    sha512: "p1ULhl7BXzjjbha5aqst+QMLY+4/LCWADXOCsmLHRM77AqiPjnd9vvUN9sosUfhL9JGKpZ0TjEGxgvnizmWGSA==",
    keep: &["interfaces/", "token/", "utils/"],
};
/// With these settings, the pool and the tokens have the bytes that they have on Base.
const SOURCE: Source = Source {
    compiler: solc::V0_8_27,
    packages: &[("", ORIGIN), ("openzeppelin-contracts/contracts/", OPEN_ZEPPELIN)],
    own: &[],
    files: &[
        "src/contracts/protocol/libraries/logic/BorrowLogic.sol",
        "src/contracts/protocol/libraries/logic/ConfiguratorLogic.sol",
        "src/contracts/protocol/libraries/logic/FlashLoanLogic.sol",
        "src/contracts/protocol/libraries/logic/LiquidationLogic.sol",
        "src/contracts/protocol/libraries/logic/PoolLogic.sol",
        "src/contracts/protocol/libraries/logic/SupplyLogic.sol",
        "src/contracts/protocol/configuration/PoolAddressesProvider.sol",
        "src/contracts/protocol/configuration/ACLManager.sol",
        "src/contracts/misc/AaveOracle.sol",
        "src/contracts/misc/DefaultReserveInterestRateStrategyV2.sol",
        "src/contracts/instances/L2PoolInstance.sol",
        "src/contracts/instances/PoolConfiguratorInstance.sol",
        "src/contracts/instances/ATokenInstance.sol",
        "src/contracts/instances/VariableDebtTokenInstance.sol",
        "src/contracts/helpers/AaveProtocolDataProvider.sol",
        "src/contracts/helpers/UiPoolDataProviderV3.sol",
        "src/contracts/helpers/WalletBalanceProvider.sol",
        "src/contracts/helpers/WrappedTokenGatewayV3.sol",
        "src/contracts/helpers/L2Encoder.sol",
    ],
    settings: || json!({ "evmVersion": "cancun", "optimizer": { "enabled": true, "runs": 200 } }),
};

const RATE_STRATEGY: Address = address!("0x86AB1C62A8bf868E1b3E1ab87d587Aba6fbCbDC5");
const DATA_PROVIDER: Address = address!("0x0F43731EB8d45A581f4a36DD74F5f358bc90C73A");
/// That of v3.6, and that which later address books name.
const UI_DATA_PROVIDERS: [Address; 2] = [
    address!("0xb84A20e848baE3e13897934bB4e74E2225f4546B"),
    address!("0x0C6BC4a12039788be08F87e87Cff87FEDbd1D386"),
];
const WALLET_BALANCE_PROVIDER: Address = address!("0x5779b29B0a34577d927E8D511B595ef9abbFAE82");
const L2_ENCODER: Address = address!("0x39e97c588B2907Fb67F44fea256Ae3BA064207C5");
const TREASURY: Address = address!("0xBA9424d650A4F5c80a0dA641254d1AcCE2A37057");

/// Up to here, each listing on Base made a stable debt token between its other two.
const LAST_NONCE_WITH_STABLE_DEBT: u64 = 19;

sol! {
    struct InitReserveInput {
        address aTokenImpl;
        address variableDebtTokenImpl;
        address underlyingAsset;
        string aTokenName;
        string aTokenSymbol;
        string variableDebtTokenName;
        string variableDebtTokenSymbol;
        bytes params;
        bytes interestRateData;
    }
    function initReserves(InitReserveInput[] input);
    function updateFlashloanPremium(uint128 premium);
    function setBorrowableInIsolation(address asset, bool borrowable);
    function setEModeCategory(uint8 id, uint16 ltv, uint16 threshold, uint16 bonus, string label);
    function setAssetCollateralInEMode(address asset, uint8 id, bool collateral);
    function setAssetBorrowableInEMode(address asset, uint8 id, bool borrowable);
    function getReserveVariableDebtToken(address asset) returns (address);
    function initialize(address pool, address asset, uint8 decimals, string name, string symbol, bytes params);
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    let provider = ADDRESSES_PROVIDER;
    for library in
        ["BorrowLogic", "ConfiguratorLogic", "FlashLoanLogic", "LiquidationLogic", "PoolLogic", "SupplyLogic"]
    {
        builder.deploy_compiled(spare_address(library), library, ())?;
    }
    builder.deploy_compiled(provider, "PoolAddressesProvider", ("Base".to_owned(), ADMIN))?;
    builder.admin(provider, &setACLAdminCall { admin: ADMIN })?;
    builder.deploy_compiled(ACL_MANAGER, "ACLManager", (provider,))?;
    builder.admin(provider, &setACLManagerCall { manager: ACL_MANAGER })?;
    builder.admin(ACL_MANAGER, &addPoolAdminCall { admin: ADMIN })?;

    LISTINGS.iter().try_for_each(|listing| place_token_and_source(builder, listing))?;
    let (tokens, sources): (Vec<_>, Vec<_>) =
        LISTINGS.iter().map(|listing| (listing.token, listing.source)).unzip();
    let dollar = U256::from(100_000_000);
    builder.deploy_compiled(
        ORACLE,
        "AaveOracle",
        (provider, tokens, sources, Address::ZERO, Address::ZERO, dollar),
    )?;
    builder.admin(provider, &setPriceOracleCall { oracle: ORACLE })?;

    // The provider makes these two proxies with its first two nonces, as it did on Base.
    builder.deploy_compiled(RATE_STRATEGY, "DefaultReserveInterestRateStrategyV2", (provider,))?;
    let implementation =
        builder.deploy_compiled(spare_address("L2Pool"), "L2PoolInstance", (provider, RATE_STRATEGY))?;
    builder.admin(provider, &setPoolImplCall { implementation })?;
    let implementation =
        builder.deploy_compiled(spare_address("PoolConfigurator"), "PoolConfiguratorInstance", ())?;
    builder.admin(provider, &setPoolConfiguratorImplCall { implementation })?;
    builder.admin(CONFIGURATOR, &updateFlashloanPremiumCall { premium: 5 })?;

    builder.deploy_compiled(DATA_PROVIDER, "AaveProtocolDataProvider", (provider,))?;
    builder.admin(provider, &setPoolDataProviderCall { provider: DATA_PROVIDER })?;
    let ether_feed = source_of(WETH);
    for at in UI_DATA_PROVIDERS {
        builder.deploy_compiled(at, "UiPoolDataProviderV3", (ether_feed, ether_feed))?;
    }
    builder.deploy_compiled(WALLET_BALANCE_PROVIDER, "WalletBalanceProvider", ())?;
    builder.deploy_compiled(L2_ENCODER, "L2Encoder", (POOL,))?;
    builder.deploy_compiled(WETH_GATEWAY, "WrappedTokenGatewayV3", (WETH, ADMIN, POOL))?;

    builder.deploy_compiled(spare_address("AToken"), "ATokenInstance", (POOL, Address::ZERO, TREASURY))?;
    builder.deploy_compiled(
        spare_address("VariableDebtToken"),
        "VariableDebtTokenInstance",
        (POOL, Address::ZERO),
    )?;
    LISTINGS.iter().try_for_each(|listing| list(builder, listing))?;
    add_e_modes(builder)
}

fn source_of(token: Address) -> Address {
    LISTINGS.iter().find(|listing| listing.token == token).map(|listing| listing.source).unwrap_or_default()
}

fn place_token_and_source(builder: &mut Builder, listing: &Listing) -> Result<(), ReplicaError> {
    if !builder.chain.has_code(listing.token)? {
        stand_in(builder, listing.token, (listing.symbol, listing.symbol, listing.decimals))?;
    }
    let word = |address: Address| U256::from_be_bytes(address.into_word().0);
    let source = listing.source;
    match listing.pricing {
        Pricing::Feed => Ok(()),
        Pricing::Own(cents) => builder.feed(source, U256::from(cents) * U256::from(1_000_000)),
        Pricing::Rate(base, thousandths) => {
            let ratio = U256::from(thousandths) * U256::from(10u64.pow(15));
            builder.place_own(source, include_str!("RateSource.hex"), &[word(source_of(base)), ratio])
        }
        Pricing::CappedUsdc => builder.place_own(
            source,
            include_str!("CappedSource.hex"),
            &[word(feed_of(USDC).unwrap_or_default())],
        ),
        Pricing::Dollar => builder.place_own(source, include_str!("DollarSource.hex"), &[]),
    }
}

fn list(builder: &mut Builder, listing: &Listing) -> Result<(), ReplicaError> {
    let asset = listing.token;
    let named = |prefix: &str| format!("{prefix}{}", listing.symbol);
    let input = InitReserveInput {
        aTokenImpl: spare_address("AToken"),
        variableDebtTokenImpl: spare_address("VariableDebtToken"),
        underlyingAsset: asset,
        aTokenName: named("Aave Base "),
        aTokenSymbol: named("aBas"),
        variableDebtTokenName: named("Aave Base Variable Debt "),
        variableDebtTokenSymbol: named("variableDebtBas"),
        params: Bytes::new(),
        interestRateData: listing.curve.abi_encode().into(),
    };
    builder.chain.set_nonce(CONFIGURATOR, listing.nonce)?;
    builder.admin(CONFIGURATOR, &initReservesCall { input: vec![input.clone()] })?;
    if listing.nonce <= LAST_NONCE_WITH_STABLE_DEBT {
        move_debt_token(builder, listing, input)?;
    }

    let [ltv, threshold, bonus] = listing.collateral.map(U256::from);
    builder.admin(CONFIGURATOR, &configureReserveAsCollateralCall { asset, ltv, threshold, bonus })?;
    builder.admin(CONFIGURATOR, &setReserveBorrowingCall { asset, enabled: listing.can_borrow })?;
    builder.admin(
        CONFIGURATOR,
        &setBorrowableInIsolationCall { asset, borrowable: listing.symbol == "USDbC" },
    )?;
    builder.admin(CONFIGURATOR, &setReserveFlashLoaningCall { asset, enabled: true })?;
    builder
        .admin(CONFIGURATOR, &setReserveFactorCall { asset, factor: U256::from(listing.reserve_factor) })?;
    let fee = U256::from(if threshold.is_zero() { 0 } else { 1_000 });
    builder.admin(CONFIGURATOR, &setLiquidationProtocolFeeCall { asset, fee })?;
    builder.admin(CONFIGURATOR, &setSupplyCapCall { asset, cap: U256::from(listing.caps[0]) })?;
    builder.admin(CONFIGURATOR, &setBorrowCapCall { asset, cap: U256::from(listing.caps[1]) })
}

/// Puts a new debt token one nonce later, where Base has it. It is initialized afresh, since its permits name its address.
fn move_debt_token(
    builder: &mut Builder,
    listing: &Listing,
    input: InitReserveInput,
) -> Result<(), ReplicaError> {
    let chain = &mut builder.chain;
    let [made, real] = [1, 2].map(|later| CONFIGURATOR.create(listing.nonce + later));
    let proxy = chain.account(made)?;
    chain.set_account(real, proxy)?;
    // The proxy keeps its implementation in a slot after all of the token's own.
    let slots = chain.slots_read(&abi::call(ADMIN, made, &IErc20::decimalsCall {}))?;
    let (_, slot) = slots.last().copied().unwrap_or_default();
    let implementation = chain.storage(made, slot)?;
    chain.set_storage(real, slot, implementation)?;
    chain.set_code(made, Bytes::new())?;

    let listed_at = chain.slots_read(&abi::call(
        ADMIN,
        POOL,
        &getReserveVariableDebtTokenCall { asset: listing.token },
    ))?;
    for (_, slot) in listed_at {
        if chain.storage(POOL, slot)? == U256::from_be_bytes(made.into_word().0) {
            chain.set_storage(POOL, slot, real.into_word().into())?;
        }
    }
    let (name, symbol) = (input.variableDebtTokenName, input.variableDebtTokenSymbol);
    let (asset, decimals) = (listing.token, listing.decimals);
    builder.admin(real, &initializeCall { pool: POOL, asset, decimals, name, symbol, params: Bytes::new() })
}

fn add_e_modes(builder: &mut Builder) -> Result<(), ReplicaError> {
    for (id, mode) in (1..).zip(&E_MODES) {
        let [ltv, threshold, bonus] = mode.terms;
        builder.admin(
            CONFIGURATOR,
            &setEModeCategoryCall { id, ltv, threshold, bonus, label: mode.label.to_owned() },
        )?;
        for Listing { symbol, token: asset, .. } in LISTINGS {
            if mode.collateral.contains(&symbol) {
                builder
                    .admin(CONFIGURATOR, &setAssetCollateralInEModeCall { asset, id, collateral: true })?;
            }
            if mode.borrowable.contains(&symbol) {
                builder
                    .admin(CONFIGURATOR, &setAssetBorrowableInEModeCall { asset, id, borrowable: true })?;
            }
        }
    }
    Ok(())
}

fn add_liquidity(builder: &mut Builder) -> Result<(), ReplicaError> {
    supply_and_borrow(
        builder,
        &LISTINGS.map(|listing| (listing.token, listing.amounts[0], listing.amounts[1])),
    )
}
