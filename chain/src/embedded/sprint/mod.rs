//! Running stretches of the plainest opcodes at once.
//!
//! Most opcodes only shuffle the stack or jump. The code from each place is analysed once into a [`Stretch`], which has
//! its sums alone, with the gas added up. A stretch is left in front of any other opcode, and of any that would fail
//! or grow memory, so every error and every varying cost is still revm's.

mod analysis;
mod stretch;

use std::cell::RefCell;

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;
use revm::bytecode::Bytecode;
use revm::bytecode::opcode::*;
use revm::handler::instructions::EthInstructions;
use revm::interpreter::instructions::{control, stack};
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::interpreter_types::{Jumps, LoopControl, RuntimeFlag};
use revm::interpreter::{Host, Instruction, InstructionContext, Interpreter};
use revm::primitives::hardfork::SpecId;

use self::analysis::Words;
use self::stretch::{Machine, Stretch};

/// Past about this size all is forgotten.
const MAX_BYTES: usize = 64 << 20;

thread_local! {
    static PROGRAMS: RefCell<Programs> = RefCell::default();
}

#[derive(Default)]
struct Programs {
    /// By where its code is in memory, which all of a world's episodes share.
    by_place: HashMap<(usize, usize), Program>,
    bytes: usize,
}

/// What has been analysed of one contract.
struct Program {
    /// Keeps other code from taking its place.
    _code: Bytecode,
    /// For each byte of the code, its stretch's place in `stretches`, or [`UNSEEN`].
    starts: Vec<u32>,
    stretches: Vec<Stretch>,
    words: Words,
}

const UNSEEN: u32 = u32::MAX;

/// Has the opcodes that most stretches begin with go on into one.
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

#[inline(never)]
fn sprint(Interpreter { bytecode, gas, stack, memory, runtime_flag, .. }: &mut Interpreter) {
    // Stretches take `PUSH0` for granted.
    let is_modern = runtime_flag.spec_id().is_enabled_in(SpecId::SHANGHAI);
    let Some(destinations) = bytecode.legacy_jump_table().filter(|_| is_modern) else { return };
    let code = bytecode.bytes_slice();
    let mut machine = Machine {
        destinations,
        memory: &mut memory.context_memory_mut(),
        stack: stack.data_mut(),
        counter: bytecode.pc(),
        gas: gas.remaining(),
    };
    PROGRAMS.with_borrow_mut(|all| {
        if all.bytes > MAX_BYTES {
            *all = Programs::default();
        }
        let program = all.by_place.entry((code.as_ptr().addr(), code.len())).or_insert_with(|| {
            all.bytes += code.len() * (1 + size_of::<u32>()) + Words::LEAST * size_of::<U256>();
            Program {
                _code: Bytecode::clone(bytecode),
                starts: vec![UNSEEN; code.len()],
                stretches: Vec::new(),
                words: Words::default(),
            }
        });
        while let Some(start) = program.starts.get_mut(machine.counter) {
            if *start == UNSEEN {
                *start = program.stretches.len() as u32;
                let stretch = analysis::analyse(code, destinations, machine.counter, &mut program.words);
                all.bytes += program.stretches.push_mut(stretch).bytes();
            }
            if !program.stretches[*start as usize].run(&mut machine, &mut program.words.values) {
                break;
            }
        }
    });
    let Machine { counter, gas: left, .. } = machine;
    gas.set_remaining(left);
    bytecode.absolute_jump(counter);
}
