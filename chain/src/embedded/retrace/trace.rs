//! The part of one read that depends on state or the block, as a list with no jumps.

use alloy_primitives::{Address, B256, Bytes, U256};
use revm::Database;

use super::arithmetic::compute;
use crate::embedded::overlay::Overlay;
use crate::embedded::words::is_zero;
use crate::{Block, ChainError, Hardfork};

/// A place in [`Trace::words`].
pub(super) type Register = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// By its place in [`Trace::slots`].
    Load(u32),
    /// Checks the account at this place in [`Trace::codes`].
    HasCode(u32),
    Time(Register),
    Number(Register),
    Compute {
        opcode: u8,
        to: Register,
        from: [Register; 3],
    },
    IsZero(Register),
    IsNotZero(Register),
    AreEqual(Register, Register),
}

pub(in crate::embedded) struct Trace {
    pub(super) rules: (Hardfork, u64),
    /// In the EVM's own order, so that no state is read that it would not read.
    pub(super) steps: Vec<Step>,
    /// Constants, and what the steps gave when they last ran.
    pub(super) words: Vec<U256>,
    pub(super) slots: Vec<(Address, U256, Register)>,
    pub(super) codes: Vec<(Address, B256)>,
    /// The overlay's stamp when it last ran to its end. Under the same, `codes` need no check.
    pub(super) code_stamp: Option<u64>,
    pub(super) output: Vec<Register>,
    pub(super) output_bytes: usize,
    pub reads_block: bool,
}

impl Trace {
    /// False if the EVM would go another way.
    pub(super) fn run(&mut self, block: &Block, state: &mut Overlay) -> Result<bool, ChainError> {
        let is_code_checked = self.code_stamp == Some(state.code_stamp);
        if !is_code_checked && self.rules != (state.hardfork, state.world.head().chain_id) {
            return Ok(false);
        }
        let words = &mut self.words[..];
        for step in &self.steps {
            match *step {
                Step::Compute { opcode, to, from } => {
                    compute(opcode, words, to as usize, from.map(|it| it as usize))
                }
                Step::Load(index) => {
                    let (address, slot, to) = self.slots[index as usize];
                    words[to as usize] = state.storage(address, slot)?;
                }
                Step::Time(to) => words[to as usize] = U256::from(block.time),
                Step::Number(to) => words[to as usize] = U256::from(block.number),
                Step::HasCode(_) if is_code_checked => {}
                Step::HasCode(index) => {
                    let (address, hash) = self.codes[index as usize];
                    if state.account(address)?.code.hash != hash {
                        return Ok(false);
                    }
                }
                Step::IsZero(word) if is_zero(&words[word as usize]) => {}
                Step::IsNotZero(word) if !is_zero(&words[word as usize]) => {}
                Step::AreEqual(one, other) if words[one as usize] == words[other as usize] => {}
                Step::IsZero(_) | Step::IsNotZero(_) | Step::AreEqual(..) => return Ok(false),
            }
        }
        self.code_stamp = Some(state.code_stamp);
        Ok(true)
    }

    /// What the read returned when it last ran.
    pub fn output(&self) -> Bytes {
        let mut bytes = Vec::with_capacity(32 * self.output.len());
        for word in &self.output {
            bytes.extend(self.words[*word as usize].to_be_bytes::<32>());
        }
        bytes.truncate(self.output_bytes);
        bytes.into()
    }

    /// Each slot that it then read, with its value.
    pub fn slots_read(&self) -> impl Iterator<Item = (Address, U256, U256)> {
        self.slots.iter().map(|(address, slot, word)| (*address, *slot, self.words[*word as usize]))
    }

    pub fn codes_read(&self) -> &[(Address, B256)] {
        &self.codes
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.steps) + size_of_val(&*self.words) + size_of_val(&*self.slots)
    }
}
