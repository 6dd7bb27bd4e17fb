//! One way through some code, with an exit wherever the code may go another.

use alloy_primitives::U256;
use revm::bytecode::JumpTable;
use revm::bytecode::opcode::{MLOAD, MSTORE};
use revm::interpreter::STACK_LIMIT;

use crate::embedded::arithmetic::{compute, is_zero, small};

/// A place among a program's words, which are a stretch's own and then the constants.
pub(super) type Register = u16;

/// Beside the EVM's own opcodes for sums and memory. No opcode has these numbers.
pub(super) const FROM_STACK: u8 = 0x0c;
pub(super) const LEAVE_IF_ZERO: u8 = 0x0d;
pub(super) const LEAVE_UNLESS_ZERO: u8 = 0x0e;

pub(super) const JUMP_GAS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub opcode: u8,
    /// Its place in [`Stretch::exits`], if it can leave.
    pub exit: u8,
    pub to: Register,
    /// For [`FROM_STACK`], the first is a depth: 1 for what was the top when the stretch began.
    pub from: [Register; 3],
}

/// How the stack is to be when a stretch is left at one point.
#[derive(Default)]
pub(super) struct Exit {
    /// Registers to fill from these depths first.
    pub loads: Box<[(Register, u16)]>,
    pub stores: Box<[(Register, u16)]>,
    pub pops: u16,
    pub pushes: Box<[Register]>,
    pub gas: u32,
    pub counter: usize,
    pub then: Then,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Then {
    /// The opcode at the counter is for revm.
    #[default]
    Stop,
    GoOn,
    /// The opcode at the counter is a `JUMP` to this word, which is not among the pushes.
    Jump(Register),
}

pub(super) struct Stretch {
    pub steps: Box<[Step]>,
    /// The last is that of its end.
    pub exits: Box<[Exit]>,
    /// The most that it costs, reaches down the stack, and adds to it.
    pub gas: u32,
    pub depth: usize,
    pub growth: usize,
}

/// The parts of a running call that stretches work on.
pub(super) struct Machine<'a> {
    pub destinations: &'a JumpTable,
    pub memory: &'a mut [u8],
    pub stack: &'a mut Vec<U256>,
    pub counter: usize,
    pub gas: u64,
}

impl Stretch {
    /// False if the next opcode is for revm.
    #[inline(always)]
    pub fn run(&self, machine: &mut Machine, words: &mut [U256]) -> bool {
        let height = machine.stack.len();
        if machine.gas < self.gas.into() || height < self.depth || height + self.growth > STACK_LIMIT {
            return false;
        }
        let exit = self.run_steps(machine.stack, machine.memory, words).unwrap_or(self.exits.len() - 1);
        self.exits[exit].take(machine, words)
    }

    /// Gives the exit at which it left early, if it did.
    #[inline(always)]
    fn run_steps(&self, stack: &[U256], memory: &mut [u8], words: &mut [U256]) -> Option<usize> {
        for Step { opcode, exit, to, from } in &self.steps {
            let (to, [a, b, c]) = (usize::from(*to), from.map(usize::from));
            let leave = Some(usize::from(*exit));
            match *opcode {
                FROM_STACK => words[to] = stack[stack.len() - a],
                LEAVE_IF_ZERO if is_zero(&words[a]) => return leave,
                LEAVE_UNLESS_ZERO if !is_zero(&words[a]) => return leave,
                LEAVE_IF_ZERO | LEAVE_UNLESS_ZERO => {}
                MLOAD => match bytes_at(memory, &words[a]) {
                    Some(bytes) => words[to] = U256::from_be_bytes(*bytes),
                    None => return leave,
                },
                MSTORE => match bytes_at(memory, &words[a]) {
                    Some(bytes) => *bytes = words[b].to_be_bytes(),
                    None => return leave,
                },
                opcode => compute(opcode, words, to, [a, b, c]),
            }
        }
        None
    }

    pub fn bytes(&self) -> usize {
        let of_exit =
            |exit: &Exit| size_of::<Exit>() + 4 * (exit.loads.len() + exit.stores.len() + exit.pushes.len());
        // A step may have brought a constant.
        (size_of::<Step>() + size_of::<U256>()) * self.steps.len()
            + self.exits.iter().map(of_exit).sum::<usize>()
    }
}

#[inline(always)]
fn bytes_at<'a>(memory: &'a mut [u8], offset: &U256) -> Option<&'a mut [u8; 32]> {
    memory.get_mut(small(offset)?..)?.first_chunk_mut()
}

impl Exit {
    #[inline(always)]
    fn take(&self, machine: &mut Machine, words: &mut [U256]) -> bool {
        let (height, stack) = (machine.stack.len(), &mut *machine.stack);
        for (register, depth) in &self.loads {
            words[usize::from(*register)] = stack[height - usize::from(*depth)];
        }
        for (register, depth) in &self.stores {
            stack[height - usize::from(*depth)] = words[usize::from(*register)];
        }
        stack.truncate(height - usize::from(self.pops));
        stack.extend(self.pushes.iter().map(|register| words[usize::from(*register)]));
        machine.gas -= u64::from(self.gas);
        machine.counter = self.counter;
        match self.then {
            Then::Stop => false,
            Then::GoOn => true,
            Then::Jump(target) => {
                let target = &words[usize::from(target)];
                match small(target).filter(|target| machine.destinations.is_valid(*target)) {
                    Some(target) => {
                        (machine.counter, machine.gas) = (target, machine.gas - u64::from(JUMP_GAS))
                    }
                    None => stack.push(*target),
                }
                machine.counter != self.counter
            }
        }
    }
}
