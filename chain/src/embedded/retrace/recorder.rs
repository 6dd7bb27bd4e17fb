//! Watching the EVM run a read, to tell which words on its stack and in its memory come from state or the block.
//!
//! Whatever a cost depends on (a slot, an offset, a length, an exponent) is pinned, so gas too is the same each time.

use std::ops::Range;

use alloy_primitives::{Address, U256};
use revm::Inspector;
use revm::bytecode::opcode::*;
use revm::interpreter::interpreter_types::{InputsTr, Jumps};
use revm::interpreter::{CallInputs, CallOutcome, InstructionResult, Interpreter};
use revm::state::EvmState;

use super::arithmetic::is_computed;
use super::builder::{Builder, Source, Word};
use super::trace::{Register, Step, Trace};
use crate::embedded::Ctx;
use crate::{Call, Hardfork};

/// A read that is larger than these is left to the EVM.
const MAX_MEMORY_BYTES: usize = 1 << 18;
const MAX_STEPS: usize = 1 << 16;

/// It gives up on a read that writes, logs, moves or asks about ether, or calls a precompile.
pub(super) struct Recorder {
    builder: Builder,
    frames: Vec<Frame>,
    /// The opcode that is running, and what it took from the stack, the top first.
    opcode: u8,
    inputs: Vec<Word>,
    /// The data that is on its way into a call, or out of one.
    passed: Vec<Source>,
    has_given_up: bool,
}

#[derive(Default)]
struct Frame {
    stack: Vec<Option<Register>>,
    memory: Vec<Source>,
    call_data: Vec<Source>,
    return_data: Vec<Source>,
    /// Where in memory the call that it is making returns to.
    return_area: Range<usize>,
}

fn area(offset: Word, length: Word) -> Option<Range<usize>> {
    let (offset, length): (usize, usize) = (offset.value.saturating_to(), length.value.saturating_to());
    if length == 0 {
        return Some(0..0);
    }
    Some(offset..offset.checked_add(length).filter(|end| *end <= MAX_MEMORY_BYTES)?)
}

/// Past its end, data is zeros.
fn part_of(data: &[Source], offset: usize, length: usize) -> Vec<Source> {
    let mut part: Vec<_> = data.iter().skip(offset).take(length).copied().collect();
    part.resize(length, None);
    part
}

impl Frame {
    fn read(&self, area: Range<usize>) -> Vec<Source> {
        part_of(&self.memory, area.start, area.len())
    }

    fn write(&mut self, offset: usize, data: &[Source]) {
        let end = offset + data.len();
        self.memory.resize(end.max(self.memory.len()), None);
        self.memory[offset..end].copy_from_slice(data);
    }
}

impl Recorder {
    /// `None` for a call that is no plain read of a contract.
    pub fn of(call: &Call) -> Option<Self> {
        let mut builder = Builder::default();
        builder.use_code_of(call.from);
        builder.use_code_of(call.to.filter(|to| call.value.is_zero() && !may_be_precompile(*to))?);
        let (frames, inputs, passed) = Default::default();
        Some(Self { builder, frames, opcode: STOP, inputs, passed, has_given_up: false })
    }

    /// For a read that returned `output`.
    pub fn finish(mut self, output: &[u8], loaded: &EvmState, rules: (Hardfork, u64)) -> Option<Trace> {
        if self.has_given_up {
            return None;
        }
        let word = |(index, bytes): (usize, &[u8])| {
            let value = U256::from_be_slice(bytes) << (8 * (32 - bytes.len()));
            self.builder.assemble(&part_of(&self.passed, 32 * index, 32), value)
        };
        let words: Vec<_> = output.chunks(32).enumerate().map(word).collect();
        self.builder.finish(&words, output.len(), loaded, rules)
    }

    fn take_inputs(&mut self, stack: &[U256]) -> Option<()> {
        let registers = &mut self.frames.last_mut()?.stack;
        let first = registers.len().checked_sub(OpCode::info_by_op(self.opcode)?.inputs().into())?;
        self.inputs.clear();
        match self.opcode {
            DUP1..=DUP16 => registers.push(registers[first]),
            SWAP1..=SWAP16 => {
                let top = registers.len() - 1;
                registers.swap(first, top);
            }
            _ => {
                let taken = registers.drain(first..).zip(stack.get(first..)?).rev();
                self.inputs.extend(taken.map(|(register, value)| Word { value: *value, register }));
            }
        }
        Some(())
    }

    /// Follows the opcode that has just run in `contract`, and left `top` on the stack.
    fn follow(&mut self, contract: Address, top: U256) -> Option<()> {
        let Self { builder, frames, opcode, inputs, passed, .. } = self;
        let (frame, opcode) = (frames.last_mut()?, *opcode);
        let pinned = match opcode {
            _ if opcode == POP || is_computed(opcode) => 0,
            JUMPI | MSTORE => 1,
            _ => inputs.len(),
        };
        inputs[..pinned].iter().for_each(|input| builder.pin(input.register));
        let bytes = |count: u8| Word { value: U256::from(count), register: None };
        let mut result = None;
        match (opcode, inputs.as_slice()) {
            (DUP1..=SWAP16, _) => return Some(()),
            (_, inputs) if is_computed(opcode) => result = builder.compute(opcode, inputs, top).register,
            (JUMPI, [_, condition]) => builder.branch_on(condition.register),
            (SLOAD, [slot]) => result = Some(builder.load(contract, slot.value, top)),
            (TIMESTAMP, _) => result = Some(builder.read_block(Step::Time, top)),
            (NUMBER, _) => result = Some(builder.read_block(Step::Number, top)),
            (MLOAD, [offset]) => {
                result = builder.assemble(&frame.read(area(*offset, bytes(32))?), top).register
            }
            (CALLDATALOAD, [offset]) => {
                let sources = part_of(&frame.call_data, offset.value.saturating_to(), 32);
                result = builder.assemble(&sources, top).register;
            }
            (MSTORE, [offset, word]) => {
                let sources: [Source; 32] = std::array::from_fn(|byte| Some((word.register?, byte as u8)));
                frame.write(area(*offset, bytes(32))?.start, &sources);
            }
            (MSTORE8, [offset, _]) => frame.write(area(*offset, bytes(1))?.start, &[None]),
            (CALLDATACOPY | RETURNDATACOPY | MCOPY | CODECOPY, [to, from, length]) => {
                let data: &[Source] = match opcode {
                    CALLDATACOPY => &frame.call_data,
                    RETURNDATACOPY => &frame.return_data,
                    MCOPY => &frame.memory,
                    _ => &[],
                };
                let to = area(*to, *length)?;
                frame.write(to.start, &part_of(data, from.value.saturating_to(), to.len()));
            }
            (KECCAK256, [offset, length]) => {
                let hashed = frame.read(area(*offset, *length)?);
                hashed.into_iter().flatten().for_each(|(register, _)| builder.pin(Some(register)));
            }
            (EXTCODESIZE, [account]) => builder.use_code_of(Address::from_word(account.value.into())),
            (CALL | STATICCALL | DELEGATECALL, [_, callee, value @ .., from, length, to, room]) => {
                let callee = Address::from_word(callee.value.into());
                if may_be_precompile(callee) || value.iter().any(|value| !value.value.is_zero()) {
                    return None;
                }
                builder.use_code_of(callee);
                *passed = frame.read(area(*from, *length)?);
                frame.return_area = area(*to, *room)?;
            }
            (RETURN | REVERT, [offset, length]) => *passed = frame.read(area(*offset, *length)?),
            // These give the same each time, once their arguments are pinned.
            (STOP | POP | JUMP | JUMPDEST | PUSH0..=PUSH32 | EXP | CLZ | PC | MSIZE | GAS | TLOAD, _)
            | (
                ADDRESS | ORIGIN | CALLER | CALLVALUE | CALLDATASIZE | CODESIZE | RETURNDATASIZE | CHAINID,
                _,
            ) => {}
            _ => return None,
        }
        frame.stack.extend((OpCode::info_by_op(opcode)?.outputs() > 0).then_some(result));
        (builder.size() <= MAX_STEPS).then_some(())
    }
}

fn may_be_precompile(address: Address) -> bool {
    address[..18] == [0; 18]
}

impl Inspector<Ctx> for Recorder {
    fn step(&mut self, interpreter: &mut Interpreter, _: &mut Ctx) {
        self.opcode = interpreter.bytecode.opcode();
        self.has_given_up = self.has_given_up || self.take_inputs(interpreter.stack.data()).is_none();
    }

    fn step_end(&mut self, interpreter: &mut Interpreter, _: &mut Ctx) {
        let top = interpreter.stack.data().last().copied().unwrap_or_default();
        self.has_given_up =
            self.has_given_up || self.follow(interpreter.input.target_address(), top).is_none();
    }

    fn call(&mut self, _: &mut Ctx, _: &mut CallInputs) -> Option<CallOutcome> {
        self.frames.push(Frame { call_data: std::mem::take(&mut self.passed), ..Frame::default() });
        None
    }

    fn call_end(&mut self, _: &mut Ctx, _: &CallInputs, outcome: &mut CallOutcome) {
        use InstructionResult::{Return, Revert, Stop};
        self.has_given_up |= !matches!(outcome.result.result, Stop | Return | Revert);
        self.frames.pop();
        if let Some(caller) = self.frames.last_mut() {
            let returned = std::mem::take(&mut self.passed);
            let area = caller.return_area.clone();
            caller.write(area.start, &returned[..area.len().min(returned.len())]);
            caller.return_data = returned;
        }
    }
}
