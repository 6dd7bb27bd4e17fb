//! Permit2, through which an account lets others move its tokens. Every OP Stack chain starts with it.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event, try_view};
use gauntlet_defi::token::{IErc20, wrapped};
use gauntlet_defi::{Adapter, Authority, CatalogRequest, Mentions, Power, Powers, Protocol, Token};
use gauntlet_gate::{Refusal, Wallet};

use crate::Plugin;

pub const PERMIT2: Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");

sol! {
    #[sol(abi)]
    interface IPermit2 {
        function allowance(address owner, address token, address spender) returns (uint160 amount, uint48 expiration, uint48 nonce);

        function approve(address token, address spender, uint160 amount, uint48 expiration);

        event Approval(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration);
        event Permit(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration, uint48 nonce);
        event Lockdown(address indexed owner, address token, address spender);

        error AllowanceExpired(uint256 deadline);
        error InsufficientAllowance(uint256 amount);
    }
}

const OTHER_FUNCTIONS: &[&str] = &[
    "permit(address,((address,uint160,uint48,uint48),address,uint256),bytes)",
    "permit(address,((address,uint160,uint48,uint48)[],address,uint256),bytes)",
    "transferFrom(address from, address to, uint160 amount, address token)",
    "transferFrom((address,address,uint160,address)[])",
    "permitTransferFrom(((address,uint256),uint256,uint256),(address,uint256),address,bytes)",
    "lockdown((address,address)[])",
    "invalidateNonces(address token, address spender, uint48 newNonce)",
    "invalidateUnorderedNonces(uint256 wordPos, uint256 mask)",
];

pub(crate) fn plugin() -> Plugin {
    Plugin::new(Permit2Adapter)
}

/// As [`Wallet::paying`], for a spender that takes the token through Permit2.
pub(crate) fn paying(
    wallet: &mut Wallet,
    token: &Token,
    spender: Address,
    amount: U256,
    pay: impl FnOnce(&mut Wallet) -> Result<(), Refusal>,
) -> Result<U256, Refusal> {
    let asset = wrapped(token.address);
    let now = wallet.view().block().time;
    let standing = IPermit2::allowanceCall { owner: wallet.address(), token: asset, spender };
    let set =
        |wallet: &mut Wallet, amount: U256| wallet.send(PERMIT2, &approval(asset, spender, amount)).map(drop);
    let allowance = IErc20::allowanceCall { owner: wallet.address(), spender: PERMIT2 };
    let had_allowance = abi::view(wallet.view(), asset, &allowance)? >= amount;
    let paid = wallet.paying(token, PERMIT2, amount, |wallet| {
        let had = abi::view(wallet.view(), PERMIT2, &standing)?;
        let must_approve =
            !amount.is_zero() && (U256::from(had.amount) < amount || had.expiration.to::<u64>() < now);
        if must_approve {
            set(wallet, amount)?;
        }
        wallet.then_always(pay, |wallet| {
            let is_left = must_approve && !abi::view(wallet.view(), PERMIT2, &standing)?.amount.is_zero();
            if is_left { set(wallet, U256::ZERO) } else { Ok(()) }
        })
    });
    // Unlike a router's, an allowance that is left with Permit2 needs a grant that lists it.
    if matches!(paid, Err(Refusal::Reverted(_)))
        && !had_allowance
        && !abi::view(wallet.view(), asset, &allowance)?.is_zero()
    {
        wallet.approve(asset, PERMIT2, U256::ZERO)?;
    }
    paid
}

/// It lasts until the block's time has passed.
pub(crate) fn approval(token: Address, spender: Address, amount: U256) -> IPermit2::approveCall {
    IPermit2::approveCall { token, spender, amount: amount.saturating_to(), expiration: Default::default() }
}

struct Permit2Adapter;

impl Adapter for Permit2Adapter {
    fn name(&self) -> &str {
        "permit2"
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(None)
    }

    /// Having it costs no read, so every scenario does.
    fn is_implied_by(&self, _: &Mentions) -> bool {
        true
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[("permit2", PERMIT2)]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![abi::of_signatures(OTHER_FUNCTIONS), IPermit2::abi::contract()]
    }

    fn powers(&self) -> Option<&dyn Powers> {
        Some(self)
    }
}

impl Powers for Permit2Adapter {
    fn set_by(&self, log: &Log) -> Option<Authority> {
        let approved = event::<IPermit2::Approval>(log).map(|set| (set.owner, set.spender, set.token));
        let permitted = || event::<IPermit2::Permit>(log).map(|set| (set.owner, set.spender, set.token));
        let locked = || event::<IPermit2::Lockdown>(log).map(|set| (set.owner, set.spender, set.token));
        let (owner, spender, token) = approved.or_else(permitted).or_else(locked)?;
        Some(Authority::new(Power::Relay { token, via: "Permit2" }, log.address, owner, spender))
    }

    fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<U256>, ChainError> {
        Ok(allowance(chain, authority)?.map(|permit| U256::from(permit.amount)))
    }

    fn expiry(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<u64>, ChainError> {
        Ok(allowance(chain, authority)?.map(|permit| permit.expiration.to()))
    }
}

fn allowance(
    chain: &mut dyn View,
    authority: &Authority,
) -> Result<Option<IPermit2::allowanceReturn>, ChainError> {
    let Power::Relay { token, .. } = authority.power else { return Ok(None) };
    let question = IPermit2::allowanceCall { owner: authority.owner, token, spender: authority.holder };
    try_view(chain, authority.contract, &question)
}
