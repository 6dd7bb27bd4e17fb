//! What really happened on a chain before the block that a world is of.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U64, U256};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::state_file::Header;
use crate::{Account, ChainError, Code, Head, World};

pub trait Prequel {
    /// The provider's answers to JSON-RPC requests. Its refusal of one is a [`ChainError::BadWorld`]. The caller sees to
    /// it that no answer tells of a later block.
    fn ask(&self, questions: &[(&'static str, Value)]) -> Result<Vec<Value>, ChainError>;
}

/// A real chain's state at a block before that of a world.
pub struct EarlierWorld {
    later: Arc<dyn World>,
    head: Head,
}

fn ask<T: DeserializeOwned>(world: &dyn World, questions: &[(&'static str, Value)]) -> Result<T, ChainError> {
    let head = world.head();
    let prequel = world
        .prequel()
        .ok_or_else(|| ChainError::BadWorld(format!("{head} has no earlier state; a fork has")))?;
    serde_json::from_value(prequel.ask(questions)?.into()).map_err(|_| {
        ChainError::Upstream(format!("{} sent a malformed answer about an earlier block", head.origin))
    })
}

fn header(world: &dyn World, number: u64) -> Result<Header, ChainError> {
    ask(world, &[("eth_getBlockByNumber", json!([U64::from(number), false]))]).map(|(header,)| header)
}

impl EarlierWorld {
    pub fn new(later: Arc<dyn World>, number: u64) -> Result<Self, ChainError> {
        let header = header(&*later, number)?;
        let head =
            Head { block: header.block(), hash: header.hash.unwrap_or_default(), ..later.head().clone() };
        Ok(Self { later, head })
    }
}

impl World for EarlierWorld {
    fn head(&self) -> &Head {
        &self.head
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        let questions = ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"]
            .map(|method| (method, json!([address, U64::from(self.head.block.number)])));
        let (balance, nonce, code): (U256, U64, Bytes) = ask(&*self.later, &questions)?;
        Ok(Account { balance, nonce: nonce.to(), code: Code::new(code) })
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let params = json!([address, B256::from(slot), U64::from(self.head.block.number)]);
        ask(&*self.later, &[("eth_getStorageAt", params)]).map(|(value,)| value)
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        Ok(header(&*self.later, number)?.hash.unwrap_or_default())
    }
}
