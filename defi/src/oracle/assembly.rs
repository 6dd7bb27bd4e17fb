//! Just enough of an EVM assembler to write a price feed.

use std::collections::BTreeMap;

use alloy_primitives::{Bytes, U256};
pub(super) use revm::bytecode::opcode as op;

#[derive(Default)]
pub(super) struct Assembly {
    code: Vec<u8>,
    labels: BTreeMap<Vec<u8>, u16>,
    /// Where each jump's two bytes of target are, and its label.
    jumps: Vec<(usize, Vec<u8>)>,
}

impl Assembly {
    pub fn ops(&mut self, ops: &[u8]) -> &mut Self {
        self.code.extend(ops);
        self
    }

    /// From 1 to 32 bytes.
    pub fn push(&mut self, bytes: &[u8]) -> &mut Self {
        self.ops(&[op::PUSH0 + bytes.len() as u8]).ops(bytes)
    }

    pub fn push_word(&mut self, word: U256) -> &mut Self {
        self.push(&word.to_be_bytes::<32>())
    }

    /// Moves the top of the stack to memory.
    pub fn store_at(&mut self, offset: u8) -> &mut Self {
        self.push(&[offset]).ops(&[op::MSTORE])
    }

    pub fn label(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.labels.insert(name.as_ref().to_owned(), self.code.len() as u16);
        self.ops(&[op::JUMPDEST])
    }

    pub fn jump(&mut self, label: impl AsRef<[u8]>) {
        self.push_label(label.as_ref()).ops(&[op::JUMP]);
    }

    pub fn jump_if(&mut self, label: impl AsRef<[u8]>) {
        self.push_label(label.as_ref()).ops(&[op::JUMPI]);
    }

    fn push_label(&mut self, label: &[u8]) -> &mut Self {
        self.jumps.push((self.code.len() + 1, label.to_owned()));
        self.push(&[0, 0])
    }

    /// Returns, or reverts with, the start of memory.
    pub fn end(&mut self, op: u8, length: u8) {
        self.push(&[length]).push(&[0]).ops(&[op]);
    }

    /// Returns, or reverts with, fixed data of under 256 bytes.
    pub fn end_with(&mut self, op: u8, data: &[u8]) {
        for (offset, chunk) in (0..=u8::MAX).step_by(32).zip(data.chunks(32)) {
            self.push_word(U256::from_be_slice(chunk) << (8 * (32 - chunk.len()))).store_at(offset);
        }
        self.end(op, data.len() as u8);
    }

    pub fn finish(mut self) -> Bytes {
        for (place, label) in &self.jumps {
            self.code[*place..place + 2].copy_from_slice(&self.labels[label].to_be_bytes());
        }
        self.code.into()
    }
}
