//! Base's DeFi protocols, each in a folder of its own, and the [`replica`] that holds them.
//!
//! A folder hands over all that is its own as one [`Plugin`]. To add a protocol, give it a folder and a line in
//! [`standard`]. A program of your own passes its plugin to `Gauntlet::with_protocol`.

pub mod aave;
pub mod aerodrome;
pub mod chainlink;
mod concentrated;
pub mod declared;
mod entry_point;
pub mod exchange;
mod leverage;
pub mod morpho;
pub mod multicall;
mod naming;
mod own_code;
mod pairs;
pub mod permit2;
mod plugin;
mod release_1;
pub mod replica;
mod safe;
pub mod uniswap;
pub mod uniswap_v2;
pub mod uniswap_v4;
pub mod universal_router;
pub mod vault;

pub use gauntlet_defi::Catalog;
use naming::{check_protocol_name, interned};
use own_code::own_code;
pub use plugin::Plugin;
#[doc(hidden)]
pub use release_1::*;

/// Every protocol that comes with Gauntlet. Positions are listed in this order, so a new one goes at the end.
pub fn standard() -> Vec<Plugin> {
    vec![
        uniswap::plugin(),
        aave::plugin(),
        multicall::plugin(),
        morpho::plugin(),
        vault::plugin(),
        permit2::plugin(),
        chainlink::plugin(),
        uniswap_v4::plugin(),
        uniswap_v2::plugin(),
        aerodrome::plugin(),
        universal_router::plugin(),
        entry_point::plugin(),
        safe::plugin(),
    ]
}

/// Release 1's tools, in its order. It never changes: a tool that is not here is listed after them.
#[rustfmt::skip]
pub const RELEASED_TOOL_ORDER: &[&str] = &[
    "portfolio", "price", "quote", "read", "lp_positions", "preview",
    "swap", "transfer", "approve", "wrap", "unwrap",
    "aave_supply", "aave_withdraw", "aave_borrow", "aave_repay", "aave_liquidate",
    "lp_add", "lp_remove", "lp_collect",
    "morpho_supply", "morpho_withdraw", "morpho_borrow", "morpho_repay", "morpho_liquidate",
    "vault_deposit", "vault_withdraw", "call",
];
