//! The ways in which a smart account can be handed to another.

use std::sync::LazyLock;

use alloy_primitives::{Address, B256, Log, U256, address, keccak256, uint};
use gauntlet_chain::{ChainError, Departure, Transaction, View};
use gauntlet_defi::{Authority, Ledger, Power};
use gauntlet_model::Problem;

use super::{EntryPoint, MULTI_SEND, MULTI_SEND_CALL_ONLY, delegate_of};
use crate::{AgentAddresses, Refusal};

/// Where a proxy keeps the address of its code: a Safe's slot, and ERC-1967's.
const IMPLEMENTATION_SLOTS: [U256; 2] =
    [U256::ZERO, uint!(0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc_U256)];
const FALLBACK_HANDLER_SLOT: U256 =
    uint!(0x6c9a6c4a39284e37ed1cf53d337577d14212a4870fb976a4366c693b939918d5_U256);

/// Safe's own batching contracts, of 1.4.1 and both deployments of 1.3.0. They write nothing, and each call that they
/// make is judged in its turn.
const BATCHERS: [Address; 6] = [
    MULTI_SEND,
    MULTI_SEND_CALL_ONLY,
    address!("0xA238CBeb142c10Ef7Ad8442C6D1f9E89e07e7761"),
    address!("0x40A2aCCbd92BCA938b02010E17A5b8929b49130D"),
    address!("0x998739BFdAAdde7C933B942a68053933098f9EDa"),
    address!("0xA1dabEF33b3B82c7814B6D82A79e50F4AC44102B"),
];

/// Where an event has the one who gains the power.
#[derive(Clone, Copy)]
enum Holder {
    /// Its last argument, indexed or not. An owner that is a passkey is thereby some address that nobody has listed.
    Last,
    /// It approves whatever has some hash, which the gate cannot read.
    Anyone,
}

static EVENTS: LazyLock<Vec<(B256, Holder)>> = LazyLock::new(|| {
    let named = [
        "AddedOwner(address)",
        "EnabledModule(address)",
        "ChangedGuard(address)",
        "ChangedFallbackHandler(address)",
        "Upgraded(address)",
        "OwnershipTransferred(address,address)",
        "AddOwner(uint256,bytes)",
        "ModuleInstalled(uint256,address)",
    ];
    let unnamed = ["ApproveHash(bytes32,address)", "SignMsg(bytes32)"];
    let named = named.iter().map(|event| (keccak256(event), Holder::Last));
    named.chain(unnamed.iter().map(|event| (keccak256(event), Holder::Anyone))).collect()
});

/// Each power over `accounts` that these logs show being given to another.
pub(crate) fn controls_given<'a>(
    accounts: &'a AgentAddresses,
    logs: &'a [Log],
) -> impl Iterator<Item = Authority> + 'a {
    logs.iter().filter(|log| accounts.is_wallet(log.address)).filter_map(|log| {
        let (_, holder) = EVENTS.iter().find(|(topic, _)| log.topics().first() == Some(topic))?;
        let last = log.data.data.last_chunk().map(B256::from).or(log.topics().last().copied())?;
        let holder = match holder {
            Holder::Last => Address::from_word(last),
            Holder::Anyone => {
                return Some(Authority::new(Power::Account, log.address, log.address, Ledger::NOWHERE));
            }
        };
        (!holder.is_zero() && !accounts.is_wallet(holder))
            .then(|| Authority::new(Power::Account, log.address, log.address, holder))
    })
}

/// The new code that a transaction would give the agent's key, under EIP-7702.
pub(crate) fn delegations(
    chain: &mut dyn View,
    accounts: &AgentAddresses,
    transaction: &Transaction,
) -> Result<Vec<Authority>, Refusal> {
    let key = accounts.signer().address();
    let mut given = Vec::new();
    for (signer, delegate) in transaction.delegations() {
        if signer != Some(key) {
            return Err(Problem::new(format!(
                "its authorization is not signed by {key}, the agent's own key"
            ))
            .into());
        }
        if !delegate.is_zero() && delegate_of(chain, key)? != Some(delegate) {
            given.push(Authority::new(Power::Delegation, key, key, delegate));
        }
    }
    Ok(given)
}

/// The contracts that an account is made of, and so calls in the ordinary course of things.
pub(crate) struct Parts {
    implementations: Vec<Address>,
    fallback_handler: Address,
}

impl Parts {
    pub fn of(chain: &mut dyn View, account: Address) -> Result<Self, ChainError> {
        if !chain.has_code(account)? {
            // An operation may be about to make it.
            let implementations = EntryPoint::ALL.map(|known| known.simple_account).to_vec();
            return Ok(Self { implementations, fallback_handler: Address::ZERO });
        }
        let mut address_in = |slot| chain.storage(account, slot).map(|word| Address::from_word(word.into()));
        Ok(Self {
            implementations: IMPLEMENTATION_SLOTS
                .into_iter()
                .map(&mut address_in)
                .collect::<Result<_, _>>()?,
            fallback_handler: address_in(FALLBACK_HANDLER_SLOT)?,
        })
    }

    pub fn is_ordinary(&self, Departure { call, is_delegated }: &Departure) -> bool {
        let Some(to) = call.to.filter(|to| !to.is_zero()) else { return false };
        if *is_delegated {
            self.implementations.contains(&to) || BATCHERS.contains(&to)
        } else {
            to == self.fallback_handler || (call.data.is_empty() && EntryPoint::at(to).is_some())
        }
    }
}
