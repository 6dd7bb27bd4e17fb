//! The ways in which an account can let another act for it.

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};

use crate::abi::{event, try_view};
use crate::token::{IErc20, IErc721};

pub const PERMIT2: Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");

sol! {
    #[sol(abi)]
    interface IPermit2 {
        function allowance(address owner, address token, address spender) returns (uint160 amount, uint48 expiration, uint48 nonce);

        event Approval(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration);
        event Permit(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration, uint48 nonce);
        event Lockdown(address indexed owner, address token, address spender);
    }

    #[sol(abi)]
    interface IDelegation {
        function borrowAllowance(address fromUser, address toUser) returns (uint256);
        function isApprovedPositionManager(address user, address positionManager) returns (bool);
        function isAuthorized(address authorizer, address authorized) returns (bool);

        event BorrowAllowanceDelegated(address indexed fromUser, address indexed toUser, address indexed asset, uint256 amount);
        event PositionManagerApproved(address indexed user, address indexed positionManager);
        event PositionManagerRevoked(address indexed user, address indexed positionManager);
        event SetAuthorization(address indexed caller, address indexed authorizer, address indexed authorized, bool newIsAuthorized);
    }
}

pub(crate) fn abis() -> Vec<JsonAbi> {
    vec![IPermit2::abi::contract(), IDelegation::abi::contract()]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Power {
    /// To move the contract's tokens.
    Allowance,
    /// To move this token through Permit2.
    Permit2(Address),
    /// To borrow this token from Aave on the owner's credit.
    Credit(Address),
    /// To move the contract's NFT with this id.
    Nft(U256),
    /// To move all of the contract's NFTs.
    NftOperator,
    /// To change the collateral settings of an Aave position.
    AaveManager,
    /// To withdraw and borrow from Morpho for the owner.
    MorphoManager,
}

/// One power that `contract` grants to `holder`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Authority {
    pub power: Power,
    pub contract: Address,
    pub holder: Address,
}

impl Authority {
    /// The authority over `owner` that a log shows being set or revoked.
    pub fn set_by(log: &Log, owner: Address) -> Option<Self> {
        use IDelegation::*;
        let (giver, holder, power) = None
            .or_else(|| event::<IErc20::Approval>(log).map(|e| (e.owner, e.spender, Power::Allowance)))
            .or_else(|| event::<IErc721::Approval>(log).map(|e| (e.owner, e.approved, Power::Nft(e.tokenId))))
            .or_else(|| {
                event::<IErc721::ApprovalForAll>(log).map(|e| (e.owner, e.operator, Power::NftOperator))
            })
            .or_else(|| {
                event::<IPermit2::Approval>(log).map(|e| (e.owner, e.spender, Power::Permit2(e.token)))
            })
            .or_else(|| event::<IPermit2::Permit>(log).map(|e| (e.owner, e.spender, Power::Permit2(e.token))))
            .or_else(|| {
                event::<IPermit2::Lockdown>(log).map(|e| (e.owner, e.spender, Power::Permit2(e.token)))
            })
            .or_else(|| {
                event::<BorrowAllowanceDelegated>(log).map(|e| (e.fromUser, e.toUser, Power::Credit(e.asset)))
            })
            .or_else(|| {
                event::<PositionManagerApproved>(log).map(|e| (e.user, e.positionManager, Power::AaveManager))
            })
            .or_else(|| {
                event::<PositionManagerRevoked>(log).map(|e| (e.user, e.positionManager, Power::AaveManager))
            })
            .or_else(|| {
                event::<SetAuthorization>(log).map(|e| (e.authorizer, e.authorized, Power::MorphoManager))
            })?;
        (giver == owner && holder != owner).then_some(Self { power, contract: log.address, holder })
    }

    /// How far it reaches now: an amount, or the maximum for a power that has none. So too if the contract
    /// will not say, which errs on the safe side.
    pub fn extent(&self, chain: &mut dyn View, owner: Address) -> Result<U256, ChainError> {
        use IDelegation::*;
        let Self { power, contract, holder } = *self;
        let all_if = |granted: bool| if granted { U256::MAX } else { U256::ZERO };
        let now = chain.block().time;
        let extent = match power {
            Power::Allowance => try_view(chain, contract, &IErc20::allowanceCall { owner, spender: holder })?,
            Power::Permit2(token) => try_view(
                chain,
                contract,
                &IPermit2::allowanceCall { owner, token, spender: holder },
            )?
            .map(|permit| {
                if permit.expiration.to::<u64>() < now { U256::ZERO } else { U256::from(permit.amount) }
            }),
            Power::Credit(_) => {
                try_view(chain, contract, &borrowAllowanceCall { fromUser: owner, toUser: holder })?
            }
            // A token that was burnt has no approval to ask about.
            Power::Nft(id) => Some(all_if(
                !holder.is_zero()
                    && try_view(chain, contract, &IErc721::getApprovedCall { tokenId: id })? == Some(holder),
            )),
            Power::NftOperator => {
                try_view(chain, contract, &IErc721::isApprovedForAllCall { owner, operator: holder })?
                    .map(all_if)
            }
            Power::AaveManager => {
                let question = isApprovedPositionManagerCall { user: owner, positionManager: holder };
                try_view(chain, contract, &question)?.map(all_if)
            }
            Power::MorphoManager => {
                try_view(chain, contract, &isAuthorizedCall { authorizer: owner, authorized: holder })?
                    .map(all_if)
            }
        };
        Ok(extent.unwrap_or(U256::MAX))
    }
}
