//! The state and the block that a client asks to have a call run in.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};
use alloy_rpc_types_eth::BlockOverrides;
use alloy_rpc_types_eth::state::StateOverride;

use super::Embedded;
use crate::{Account, Block, Chain, ChainError, Code, Hardfork, Head, View, World};

impl Embedded {
    /// One that makes no sense is a [`ChainError::Rejected`].
    #[allow(clippy::iter_over_hash_type, reason = "each write is to a key of its own")]
    pub fn override_state(&mut self, overrides: StateOverride) -> Result<(), ChainError> {
        for (address, wanted) in overrides {
            let refused = |why: &str| Err(ChainError::Rejected(format!("the override of {address} {why}")));
            if wanted.move_precompile_to.is_some() {
                return refused("moves a precompile, which is not available");
            }
            if wanted.state.is_some() && wanted.state_diff.is_some() {
                return refused("has both `state` and `stateDiff`");
            }
            let Account { balance, nonce, code } = self.account(address)?;
            let account = Account {
                balance: wanted.balance.unwrap_or(balance),
                nonce: wanted.nonce.unwrap_or(nonce),
                code: wanted.code.map_or(code, Code::new),
            };
            self.set_account(address, account)?;
            if wanted.state.is_some() {
                self.wipe_storage(address)?;
            }
            for (slot, value) in wanted.state.or(wanted.state_diff).unwrap_or_default() {
                self.set_storage(address, slot.into(), value.into())?;
            }
        }
        Ok(())
    }

    pub fn override_block(&mut self, wanted: &BlockOverrides) -> Result<(), ChainError> {
        let block = self.block;
        self.set_block(Block {
            number: wanted.number.map_or(block.number, |number| number.saturating_to()),
            time: wanted.time.unwrap_or(block.time),
            base_fee: wanted.base_fee.map_or(block.base_fee, |fee| fee.saturating_to()),
            gas_limit: wanted.gas_limit.unwrap_or(block.gas_limit),
            coinbase: wanted.coinbase.unwrap_or(block.coinbase),
            prevrandao: wanted.random.unwrap_or(block.prevrandao),
        })
    }

    fn wipe_storage(&mut self, address: Address) -> Result<(), ChainError> {
        let (block, mut changes) = (self.block, self.changes()?);
        changes.slots.retain(|(owner, _), _| *owner != address);
        *self = Self::with_changes(Arc::new(Wiped { world: self.overlay().world.clone(), address }), changes);
        self.set_block(block)
    }
}

/// A world in which one account has no storage.
struct Wiped {
    world: Arc<dyn World>,
    address: Address,
}

impl World for Wiped {
    fn head(&self) -> &Head {
        self.world.head()
    }

    fn hardfork(&self) -> Hardfork {
        self.world.hardfork()
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        self.world.account(address)
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        if address == self.address { Ok(U256::ZERO) } else { self.world.storage(address, slot) }
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        self.world.block_hash(number)
    }
}
