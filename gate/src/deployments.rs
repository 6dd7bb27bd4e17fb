//! The contracts that a write deploys.

use alloy_primitives::{Address, B256, address};
use gauntlet_chain::{ChainError, View};

use crate::AgentAddresses;
use crate::wallet::Sent;

/// The contract through which Foundry and others deploy with a salt.
const CREATE2_DEPLOYER: Address = address!("0x4e59b44847b379578588920cA78FbF26c0B4956C");

/// The nonces of an agent's further accounts before a write. A contract's goes up with each one that it creates.
pub(crate) struct Nonces(Vec<(Address, u64)>);

impl Nonces {
    pub fn take(chain: &mut dyn View, accounts: &AgentAddresses) -> Result<Self, ChainError> {
        let others = accounts.holders().iter().filter(|holder| **holder != accounts.signer().address());
        others.map(|holder| Ok((*holder, chain.account(*holder)?.nonce))).collect::<Result<_, _>>().map(Self)
    }

    /// The contracts that the agent's accounts have created since. What a factory makes for it is the factory's.
    pub fn deployed_since(&self, chain: &mut dyn View, sent: &[Sent]) -> Result<Vec<Address>, ChainError> {
        let mut addresses = Vec::new();
        let succeeded = sent.iter().filter(|sent| sent.receipt.succeeded());
        for (Sent { transaction, .. }, call) in
            succeeded.flat_map(|sent| sent.intent.calls.iter().map(move |call| (sent, call)))
        {
            match (call.to, call.data.split_first_chunk()) {
                (None, _) => addresses.push(call.from.create(transaction.nonce())),
                (Some(CREATE2_DEPLOYER), Some((salt, code))) => {
                    addresses.push(CREATE2_DEPLOYER.create2_from_code(B256::new(*salt), code));
                }
                _ => {}
            }
        }
        for (holder, was) in &self.0 {
            addresses.extend((*was..chain.account(*holder)?.nonce).map(|nonce| holder.create(nonce)));
        }
        let mut deployed = Vec::new();
        for address in addresses {
            // One that a contract made with a salt is elsewhere, and nothing has read this address.
            if gauntlet_chain::if_stored(chain.has_code(address))? == Some(true) {
                deployed.push(address);
            }
        }
        Ok(deployed)
    }
}
