//! The replica's tokens. All but WETH and USDC are stand-ins: USDC's code, with their own addresses and decimals.

use alloy_primitives::Address;
use alloy_sol_types::sol;
use gauntlet_defi::token::{CBBTC, CBETH, USDC, WETH, WSTETH};

use super::packages::{OPTIMISM_LEGACY, STABLECOIN};
use super::{ADMIN, Builder, ReplicaError, spare_address};

sol! {
    function changeAdmin(address admin);
    function initialize(string name, string symbol, string currency, uint8 decimals, address masterMinter, address pauser, address blacklister, address owner);
    function initializeV2(string name);
    function initializeV2_1(address lostAndFound);
    function initializeV2_2(address[] blacklist, string symbol);
}

pub(super) fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    builder.deploy(WETH, &OPTIMISM_LEGACY, "L2/predeploys/WETH9", ())?;
    builder.deploy_anywhere(&STABLECOIN, "util/SignatureChecker", ())?;
    builder.deploy_anywhere(&STABLECOIN, "v2/FiatTokenV2_2", ())?;
    with_circles_code(builder, USDC, "USD Coin", ("USDC", "USD", 6))?;
    stand_in(builder, CBBTC, ("cbBTC", "BTC", 8))?;
    stand_in(builder, WSTETH, ("wstETH", "ETH", 18))?;
    if builder.version > 1 {
        stand_in(builder, CBETH, ("cbETH", "ETH", 18))?;
    }
    Ok(())
}

/// A token's symbol, the currency that it stands for, and its decimals.
type Terms<'a> = (&'a str, &'a str, u8);

pub(crate) fn stand_in(builder: &mut Builder, token: Address, terms: Terms) -> Result<(), ReplicaError> {
    with_circles_code(builder, token, &format!("Stand-in for {}", terms.0), terms)
}

fn with_circles_code(
    builder: &mut Builder,
    token: Address,
    name: &str,
    (symbol, currency, decimals): Terms,
) -> Result<(), ReplicaError> {
    builder.deploy(token, &STABLECOIN, "v1/FiatTokenProxy", (spare_address("FiatTokenV2_2"),))?;
    // The proxy passes on no call from its own admin.
    builder.admin(token, &changeAdminCall { admin: spare_address("proxy admin") })?;
    let first = initializeCall {
        name: name.into(),
        symbol: symbol.into(),
        currency: currency.into(),
        decimals,
        masterMinter: ADMIN,
        pauser: ADMIN,
        blacklister: ADMIN,
        owner: ADMIN,
    };
    builder.admin(token, &first)?;
    builder.admin(token, &initializeV2Call { name: name.into() })?;
    builder.admin(token, &initializeV2_1Call { lostAndFound: ADMIN })?;
    builder.admin(token, &initializeV2_2Call { blacklist: Vec::new(), symbol: symbol.into() })?;
    Ok(())
}
