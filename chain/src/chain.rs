//! What every engine can do.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use alloy_primitives::{Address, Bytes, I256, Log, U256};
use gauntlet_model::record::Fees;

use crate::archive::Archive;
use crate::{
    Account, Block, ChainError, Code, Departure, GAS_LIMIT, Hardfork, Head, State, StateKey, Transaction,
};

/// A message to an account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub from: Address,
    /// `None` to create a contract.
    pub to: Option<Address>,
    pub value: U256,
    pub data: Bytes,
}

/// Reads are looked up by this, and few differ in sender or value alone.
impl Hash for Call {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(self.to.and_then(|to| to.last_chunk().copied()).map_or(0, u128::from_le_bytes));
        hasher.write(&self.data);
    }
}

impl Call {
    pub fn new(from: Address, to: Address, data: impl Into<Bytes>) -> Self {
        Self { from, to: Some(to), value: U256::ZERO, data: data.into() }
    }

    #[must_use]
    pub fn with_value(self, value: U256) -> Self {
        Self { value, ..self }
    }
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Returned(Bytes),
    Reverted(Bytes),
    /// Out of gas, an invalid opcode and the like.
    Halted(String),
}

impl Output {
    pub fn returned(&self) -> Option<&Bytes> {
        match self {
            Self::Returned(data) => Some(data),
            _ => None,
        }
    }
}

/// What a transaction did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub output: Output,
    pub gas_used: u64,
    pub logs: Vec<Log>,
    pub fees: Fees,
    /// The ETH that each account gained or lost, fees apart, in order of address.
    pub eth_moved: Vec<(Address, I256)>,
}

impl Receipt {
    pub fn succeeded(&self) -> bool {
        self.output.returned().is_some()
    }

    /// Whether it failed for want of more than [`GAS_LIMIT`]. Each call on the way keeps a 64th, and reverts with that to spare.
    pub fn ran_out_of_gas(&self) -> bool {
        !self.succeeded() && self.gas_used > GAS_LIMIT / 8 * 7
    }
}

/// A line of a trace. A transaction's own call is at depth 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Call { depth: usize, call: Call, is_delegated: bool, gas: u64, output: Output },
    Log { depth: usize, log: Log },
}

/// A point to roll back to. Checkpoints nest: ending one ends those taken after it.
#[derive(Debug)]
#[must_use = "end it with `rollback` or `keep`"]
pub struct Checkpoint {
    pub(crate) depth: usize,
}

impl Checkpoint {
    pub(crate) fn ended() -> ChainError {
        ChainError::Engine("that checkpoint ended with one taken before it".to_owned())
    }
}

/// Reading a chain. Reads cost nothing and change nothing.
pub trait View {
    /// The world underneath.
    fn head(&self) -> &Head;
    fn block(&self) -> Block;
    fn account(&mut self, address: Address) -> Result<Account, ChainError>;
    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError>;
    fn call(&mut self, call: &Call) -> Result<Output, ChainError>;
    /// The storage that a call reads, in order of address and slot.
    fn slots_read(&mut self, call: &Call) -> Result<Vec<(Address, U256)>, ChainError>;

    /// As [`crate::World::hardfork`].
    fn hardfork(&self) -> Hardfork {
        self.head().hardfork()
    }

    /// Says that these are about to be read, so that a fork can fetch them together.
    fn prefetch(&mut self, _keys: &[StateKey]) {}

    /// As [`crate::World::time_waited`].
    fn time_waited(&self) -> Duration {
        Duration::ZERO
    }

    fn has_code(&mut self, address: Address) -> Result<bool, ChainError> {
        Ok(!self.account(address)?.code.is_empty())
    }

    /// Whether the world itself has code there, as against what has been deployed on top of it.
    fn world_has_code(&mut self, address: Address) -> Result<bool, ChainError> {
        self.has_code(address)
    }

    /// A slot as the world itself has it, whatever has been written on top of it.
    fn world_storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.storage(address, slot)
    }

    /// The embedded engine, if that is what answers.
    #[doc(hidden)]
    fn embedded(&mut self) -> Option<&mut crate::Embedded> {
        None
    }

    /// As `call`, for several in a row, each of which sees what those before it did.
    fn calls(&mut self, _calls: &[Call]) -> Result<Vec<Output>, ChainError> {
        Err(ChainError::Engine("this view cannot run calls in a row".to_owned()))
    }
}

/// [`View::calls`], for any engine.
pub(crate) fn call_and_roll_back(chain: &mut dyn Chain, calls: &[Call]) -> Result<Vec<Output>, ChainError> {
    let checkpoint = chain.checkpoint()?;
    let outputs = calls.iter().map(|call| Ok(chain.send_as(call.clone())?.output)).collect();
    chain.rollback(checkpoint).and(outputs)
}

/// One episode's own copy of a world. The block changes only when it is told to.
pub trait Chain: View {
    fn set_block(&mut self, block: Block) -> Result<(), ChainError>;
    fn set_account(&mut self, address: Address, account: Account) -> Result<(), ChainError>;
    fn set_storage(&mut self, address: Address, slot: U256, value: U256) -> Result<(), ChainError>;

    /// Runs a transaction, which pays Base's fees whether or not it reverts.
    fn send(&mut self, transaction: &Transaction) -> Result<Receipt, ChainError>;

    fn checkpoint(&mut self) -> Result<Checkpoint, ChainError>;
    /// Restores state and block to what they were at the checkpoint.
    fn rollback(&mut self, checkpoint: Checkpoint) -> Result<(), ChainError>;
    fn keep(&mut self, checkpoint: Checkpoint);

    /// All that differs from the world, from which another chain can carry on.
    fn changes(&mut self) -> Result<State, ChainError>;

    /// What has been sent since this was last asked, rolled back or not. Only the embedded engine traces, and
    /// only once it has been asked.
    fn take_trace(&mut self) -> Vec<Frame> {
        Vec::new()
    }

    /// What a transaction would have an account's own code do to other accounts. It changes nothing.
    #[doc(hidden)]
    fn departures(
        &mut self,
        _transaction: &Transaction,
        _account: Address,
    ) -> Result<Vec<Departure>, ChainError> {
        Err(ChainError::Engine("this chain cannot trace".to_owned()))
    }

    /// Its past, if that is kept.
    #[doc(hidden)]
    fn archive(&mut self) -> Option<&mut Archive> {
        None
    }

    /// Has the archive put what follows in a new block. Contracts see no change.
    #[doc(hidden)]
    fn close_block(&mut self) {}

    /// Has the archive show what has just been sent as this transaction, with these fees.
    #[doc(hidden)]
    fn show_last_as(&mut self, _stand_in: &Transaction, _fees: Fees) {}

    /// Makes a call as any account, with no key and no fee. It is a deposit, so it spends a nonce.
    fn send_as(&mut self, call: Call) -> Result<Receipt, ChainError> {
        self.send(&Transaction::free(call))
    }

    fn set_balance(&mut self, address: Address, balance: U256) -> Result<(), ChainError> {
        let account = self.account(address)?;
        self.set_account(address, Account { balance, ..account })
    }

    fn set_nonce(&mut self, address: Address, nonce: u64) -> Result<(), ChainError> {
        let account = self.account(address)?;
        self.set_account(address, Account { nonce, ..account })
    }

    fn set_code(&mut self, address: Address, code: Bytes) -> Result<(), ChainError> {
        let account = self.account(address)?;
        self.set_account(address, Account { code: Code::new(code), ..account })
    }
}
