//! Giving out tokens, whatever their storage.

use alloy_primitives::U256;
use alloy_sol_types::sol;
use gauntlet_protocols::abi::{execute, view};
use gauntlet_protocols::funding::deal;
use gauntlet_protocols::replica::ADMIN;
use gauntlet_protocols::token::{IWeth, USDC, WETH};

use crate::{USER, deploy, replica, token};

sol! {
    function blacklist(address account);
    function isBlacklisted(address account) returns (bool);
    function holders(address owner) returns (uint32 level, uint96 balance, uint32 rank);
}

#[test]
fn usdc_keeps_the_blacklist_bit_that_shares_its_slot() {
    let chain = &mut replica();
    let usdc = token(chain, USDC);
    execute(chain, ADMIN, USDC, &blacklistCall { account: USER }).unwrap();
    assert!(deal(chain, &usdc, USER, U256::from(123)).unwrap());
    assert!(!deal(chain, &usdc, USER, U256::ONE << 255).unwrap());
    assert_eq!(usdc.balance(chain, USER).unwrap(), U256::from(123));
    assert!(view(chain, USDC, &isBlacklistedCall { account: USER }).unwrap());
}

#[test]
fn a_balance_packed_between_other_fields_is_found() {
    let chain = &mut replica();
    let address = deploy(chain, "PackedToken");
    let packed = token(chain, address);
    assert!(deal(chain, &packed, USER, U256::from(1_000)).unwrap());
    let holder = view(chain, address, &holdersCall { owner: USER }).unwrap();
    assert_eq!((holder.level, holder.balance.to::<u64>(), holder.rank), (7, 1_005, 9));
    // Its decimals are its own, and it cannot pass for the token whose symbol it claims.
    assert_eq!((packed.decimals, &*packed.symbol), (9, &*address.to_string()));
}

#[test]
fn a_computed_balance_is_refused_and_left_as_it_was() {
    let chain = &mut replica();
    let address = deploy(chain, "RebasingToken");
    let rebasing = token(chain, address);
    assert!(!deal(chain, &rebasing, USER, U256::from(1_000)).unwrap());
    assert_eq!(rebasing.balance(chain, USER).unwrap(), U256::ZERO);
}

#[test]
fn dealt_weth_can_be_unwrapped_however_much_it_is() {
    let chain = &mut replica();
    let weth = token(chain, WETH);
    assert!(deal(chain, &weth, USER, weth.raw(1e9)).unwrap());
    execute(chain, USER, WETH, &IWeth::withdrawCall { wad: weth.raw(1e9) }).unwrap();
}
