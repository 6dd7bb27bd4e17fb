//! Runs stretches of the plainest opcodes in one loop, with the stack's length, gas and the counter in registers.
//!
//! revm calls through a table for each opcode, which costs more than these opcodes do. The loop stops in front of any
//! other, and of any that would fail or grow memory, so every error and every varying cost is still revm's.

use alloy_primitives::U256;
use revm::bytecode::JumpTable;
use revm::bytecode::opcode::*;
use revm::handler::instructions::EthInstructions;
use revm::interpreter::instructions::i256::i256_cmp;
use revm::interpreter::instructions::{control, stack};
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::interpreter_types::{Jumps, LoopControl, RuntimeFlag};
use revm::interpreter::{Host, Instruction, InstructionContext, Interpreter, STACK_LIMIT};
use revm::primitives::hardfork::SpecId;

use super::words::{is_zero, small};

/// Has the opcodes that most stretches begin with go on into the loop.
pub(super) fn install<H: Host>(table: &mut EthInstructions<EthInterpreter, H>) {
    macro_rules! begin_at {
        ($($opcode:ident => $instruction:expr),*) => {$({
            fn first<H: Host>(InstructionContext { interpreter, host }: InstructionContext<'_, H, EthInterpreter>) {
                $instruction(InstructionContext { interpreter: &mut *interpreter, host });
                if interpreter.bytecode.is_not_end() {
                    sprint(interpreter);
                }
            }
            let gas = table.instruction_table[usize::from($opcode)].static_gas();
            table.insert_instruction($opcode, Instruction::new(first, gas));
        })*};
    }
    begin_at!(
        JUMPDEST => control::jumpdest,
        PUSH1 => stack::push::<1, _, _>,
        PUSH2 => stack::push::<2, _, _>,
        DUP1 => stack::dup::<1, _, _>,
        DUP2 => stack::dup::<2, _, _>,
        SWAP1 => stack::swap::<1, _, _>,
        SWAP2 => stack::swap::<2, _, _>,
        POP => stack::pop
    );
}

/// The most that one turn of the loop costs: `PUSH2`, `JUMPI` and `JUMPDEST`.
const MOST_GAS: u32 = 14;

struct Sprint<'a> {
    code: &'a [u8],
    destinations: &'a JumpTable,
    memory: &'a mut [u8],
    stack: Vec<U256>,
    counter: usize,
    /// Narrower than the counter, or the compiler packs the two into one slow vector.
    gas: u32,
    has_push0: bool,
}

#[inline(never)]
fn sprint(Interpreter { bytecode, gas, stack, memory, runtime_flag, .. }: &mut Interpreter) {
    let Some(destinations) = bytecode.legacy_jump_table() else { return };
    let budget = u32::try_from(gas.remaining()).unwrap_or(u32::MAX);
    let mut sprint = Sprint {
        code: bytecode.bytes_slice(),
        destinations,
        memory: &mut memory.context_memory_mut(),
        stack: std::mem::take(stack.data_mut()),
        counter: bytecode.pc(),
        gas: budget,
        has_push0: runtime_flag.spec_id().is_enabled_in(SpecId::SHANGHAI),
    };
    while sprint.gas >= MOST_GAS && sprint.step().is_some() {}
    gas.set_remaining(gas.remaining() - u64::from(budget - sprint.gas));
    *stack.data_mut() = sprint.stack;
    bytecode.absolute_jump(sprint.counter);
}

/// Each method that gives `None` has changed nothing.
impl Sprint<'_> {
    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        let opcode = *self.code.get(self.counter)?;
        // Most opcodes are of these three families, and on AMD's processors a branch is faster than a table's jump.
        if opcode & 0xf0 == DUP1 {
            let from = self.stack.len().checked_sub(usize::from(opcode - DUP1) + 1)?;
            return self.push(self.stack[from], 1, 3);
        }
        if opcode & 0xf0 == SWAP1 {
            let (top, below) = self.stack.split_last_mut()?;
            let other = below.len().checked_sub(usize::from(opcode - SWAP1) + 1)?;
            std::mem::swap(top, &mut below[other]);
            return self.advance(1, 3);
        }
        if opcode & 0xfe == PUSH1 {
            let byte = *self.code.get(self.counter + 1)?;
            return if opcode == PUSH1 { self.push(U256::from(byte), 2, 3) } else { self.push2() };
        }
        match opcode {
            ADD => self.binary(3, U256::wrapping_add),
            SUB => self.binary(3, U256::wrapping_sub),
            MUL => self.binary(5, U256::wrapping_mul),
            LT => self.binary(3, |a, b| U256::from(a < b)),
            GT => self.binary(3, |a, b| U256::from(a > b)),
            SLT => self.binary(3, |a, b| U256::from(i256_cmp(&a, &b).is_lt())),
            SGT => self.binary(3, |a, b| U256::from(i256_cmp(&a, &b).is_gt())),
            EQ => self.binary(3, |a, b| U256::from(is_zero(&(a ^ b)))),
            AND => self.binary(3, |a, b| a & b),
            OR => self.binary(3, |a, b| a | b),
            XOR => self.binary(3, |a, b| a ^ b),
            SHL => self.binary(3, |bits, a| small(&bits).map_or(U256::ZERO, |bits| a << bits)),
            SHR => self.binary(3, |bits, a| small(&bits).map_or(U256::ZERO, |bits| a >> bits)),
            ISZERO => self.unary(|a| U256::from(is_zero(&a))),
            NOT => self.unary(|a| !a),
            POP => self.stack.pop().and_then(|_| self.advance(1, 2)),
            MLOAD => {
                let top = self.stack.last_mut()?;
                *top = U256::from_be_bytes::<32>(*self.memory.get(small(top)?..)?.first_chunk()?);
                self.advance(1, 3)
            }
            MSTORE => {
                let [value, offset] = *self.stack.last_chunk()?;
                *self.memory.get_mut(small(&offset)?..)?.first_chunk_mut()? = value.to_be_bytes::<32>();
                self.drop(2);
                self.advance(1, 3)
            }
            JUMP => {
                self.jump(small(self.stack.last()?)?, 8)?;
                self.drop(1);
                Some(())
            }
            JUMPI => {
                let [condition, target] = *self.stack.last_chunk()?;
                if is_zero(&condition) {
                    self.advance(1, 10)?
                } else {
                    self.jump(small(&target)?, 10)?
                }
                self.drop(2);
                Some(())
            }
            JUMPDEST => self.advance(1, 1),
            PUSH0 if self.has_push0 => self.push(U256::ZERO, 1, 2),
            PUSH3 => self.push_wide::<3>(),
            PUSH4 => self.push_wide::<4>(),
            PUSH8 => self.push_wide::<8>(),
            PUSH16 => self.push_wide::<16>(),
            PUSH20 => self.push_wide::<20>(),
            PUSH32 => self.push_wide::<32>(),
            _ => None,
        }
    }

    #[inline(always)]
    fn advance(&mut self, bytes: usize, gas: u32) -> Option<()> {
        self.counter += bytes;
        self.gas -= gas;
        Some(())
    }

    /// Passes over the `JUMPDEST` too.
    #[inline(always)]
    fn jump(&mut self, target: usize, gas: u32) -> Option<()> {
        self.destinations.is_valid(target).then(|| self.counter = target)?;
        self.advance(1, gas + 1)
    }

    #[inline(always)]
    fn drop(&mut self, words: usize) {
        self.stack.truncate(self.stack.len() - words);
    }

    #[inline(always)]
    fn unary(&mut self, operation: impl Fn(U256) -> U256) -> Option<()> {
        let top = self.stack.last_mut()?;
        *top = operation(*top);
        self.advance(1, 3)
    }

    #[inline(always)]
    fn binary(&mut self, gas: u32, operation: impl Fn(U256, U256) -> U256) -> Option<()> {
        let [second, top] = self.stack.last_chunk_mut()?;
        *second = operation(*top, *second);
        self.drop(1);
        self.advance(1, gas)
    }

    #[inline(always)]
    fn push(&mut self, value: U256, bytes: usize, gas: u32) -> Option<()> {
        // Asking about the capacity lets the compiler leave out the code that grows it.
        if self.stack.len() >= STACK_LIMIT || self.stack.len() == self.stack.capacity() {
            return None;
        }
        self.stack.push(value);
        self.advance(bytes, gas)
    }

    #[inline(always)]
    fn push_wide<const BYTES: usize>(&mut self) -> Option<()> {
        let mut word = [0; 32];
        *word.last_chunk_mut::<BYTES>()? = *self.code.get(self.counter + 1..)?.first_chunk()?;
        self.push(U256::from_be_bytes(word), BYTES + 1, 3)
    }

    /// Most are a target for the next opcode, and need not touch the stack.
    #[inline(always)]
    fn push2(&mut self) -> Option<()> {
        let [_, high, low, next] = *self.code.get(self.counter..)?.first_chunk()?;
        let value = u16::from_be_bytes([high, low]);
        match next {
            _ if self.stack.len() >= STACK_LIMIT => None,
            JUMP => self.jump(value.into(), 3 + 8),
            JUMPI => {
                if is_zero(self.stack.last()?) {
                    self.advance(4, 3 + 10)?
                } else {
                    self.jump(value.into(), 3 + 10)?
                }
                self.drop(1);
                Some(())
            }
            _ => self.push(U256::from(value), 3, 3),
        }
    }
}
