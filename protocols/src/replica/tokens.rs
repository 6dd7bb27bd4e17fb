//! The replica's tokens. cbBTC and wstETH are stand-ins: USDC's code, with their own addresses and decimals.

use alloy_sol_types::sol;
use gauntlet_defi::token::{CBBTC, USDC, WETH, WSTETH};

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
    let implementation = builder.deploy_anywhere(&STABLECOIN, "v2/FiatTokenV2_2", ())?;
    let tokens = [
        (USDC, "USD Coin", "USDC", "USD", 6),
        (CBBTC, "Stand-in for cbBTC", "cbBTC", "BTC", 8),
        (WSTETH, "Stand-in for wstETH", "wstETH", "ETH", 18),
    ];
    for (token, name, symbol, currency, decimals) in tokens {
        builder.deploy(token, &STABLECOIN, "v1/FiatTokenProxy", (implementation,))?;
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
    }
    Ok(())
}
