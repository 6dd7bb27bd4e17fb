//! Permit2, through which an account lets others move its tokens. Every OP Stack chain starts with it.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event, try_view};
use gauntlet_defi::{Adapter, Authority, CatalogRequest, Mentions, Power, Powers, Protocol, Token};

use crate::Plugin;

pub const PERMIT2: Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");

sol! {
    #[sol(abi)]
    interface IPermit2 {
        function allowance(address owner, address token, address spender) returns (uint160 amount, uint48 expiration, uint48 nonce);

        event Approval(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration);
        event Permit(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration, uint48 nonce);
        event Lockdown(address indexed owner, address token, address spender);

        error AllowanceExpired(uint256 deadline);
        error InsufficientAllowance(uint256 amount);
    }
}

const OTHER_FUNCTIONS: &[&str] = &[
    "approve(address token, address spender, uint160 amount, uint48 expiration)",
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
