//! The ways in which an account can let another act for it.

use alloy_primitives::{Address, Log, U256};
use gauntlet_chain::{ChainError, View};

use crate::abi::{event, try_view};
use crate::token::{IErc20, IErc721};

/// What the holder of an [`Authority`] may do. The gate knows which caps bind each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Power {
    /// Move the contract's tokens.
    Allowance,
    /// Move `token` through the contract, which needs an allowance of its own. `via` names it in messages.
    Relay { token: Address, via: &'static str },
    /// Borrow this token on the owner's credit.
    Credit(Address),
    /// Move the contract's NFT with this id.
    Nft(U256),
    /// Move all of the contract's NFTs.
    NftOperator,
    /// Change a position's settings, but move nothing.
    Settings,
    /// Withdraw and borrow for the owner, without limit.
    Control,
    /// Act as the owner's smart account, as an owner of it, a module or code that it runs.
    Account,
    /// Be the code of the owner's key, under EIP-7702.
    Delegation,
}

/// One power over `owner` that `contract` gives to `holder`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Authority {
    pub power: Power,
    pub contract: Address,
    pub holder: Address,
    pub owner: Address,
    /// Which of the scenario's adapters can tell its extent. `None` for the token standards.
    pub(crate) adapter: Option<usize>,
}

impl Authority {
    pub fn new(power: Power, contract: Address, owner: Address, holder: Address) -> Self {
        Self { power, contract, holder, owner, adapter: None }
    }

    /// The extent of a power that has no amount.
    pub fn all_if(is_granted: bool) -> U256 {
        if is_granted { U256::MAX } else { U256::ZERO }
    }
}

/// How far an authority reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub amount: U256,
    /// The last time at which it can be used.
    pub expiry: u64,
}

impl Extent {
    /// What can be used of it at this time.
    pub fn at(self, time: u64) -> U256 {
        if self.expiry < time { U256::ZERO } else { self.amount }
    }
}

/// The powers that one protocol lets accounts give.
pub trait Powers {
    /// The authority that a log shows being given or revoked.
    fn set_by(&self, log: &Log) -> Option<Authority>;

    /// The amount of an authority from `set_by`, expired or not. `None` if its contract will not say.
    fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<U256>, ChainError>;

    /// The last time at which it can be used. `None` if it never expires.
    fn expiry(&self, _chain: &mut dyn View, _authority: &Authority) -> Result<Option<u64>, ChainError> {
        Ok(None)
    }
}

/// The approvals of ERC-20 and ERC-721.
pub(crate) struct TokenPowers;

impl Powers for TokenPowers {
    fn set_by(&self, log: &Log) -> Option<Authority> {
        if let Some(approval) = event::<IErc20::Approval>(log) {
            return Some(Authority::new(Power::Allowance, log.address, approval.owner, approval.spender));
        }
        if let Some(approval) = event::<IErc721::Approval>(log) {
            return Some(Authority::new(
                Power::Nft(approval.tokenId),
                log.address,
                approval.owner,
                approval.approved,
            ));
        }
        let approval = event::<IErc721::ApprovalForAll>(log)?;
        Some(Authority::new(Power::NftOperator, log.address, approval.owner, approval.operator))
    }

    fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<U256>, ChainError> {
        let Authority { power, contract, holder, owner, .. } = *authority;
        Ok(match power {
            Power::Nft(_) if holder.is_zero() => Some(U256::ZERO),
            // A token that was burnt has no approval to ask about.
            Power::Nft(id) => {
                let approved = try_view(chain, contract, &IErc721::getApprovedCall { tokenId: id })?;
                Some(Authority::all_if(approved == Some(holder)))
            }
            Power::NftOperator => {
                try_view(chain, contract, &IErc721::isApprovedForAllCall { owner, operator: holder })?
                    .map(Authority::all_if)
            }
            _ => try_view(chain, contract, &IErc20::allowanceCall { owner, spender: holder })?,
        })
    }
}
