//! Working out a stretch, by following the code with a stack of registers in place of words.

use std::collections::VecDeque;

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;
use revm::bytecode::JumpTable;
use revm::bytecode::opcode::*;

use super::stretch::{
    Exit, FROM_STACK, JUMP_GAS, LEAVE_IF_ZERO, LEAVE_UNLESS_ZERO, Register, Step, Stretch, Then,
};
use crate::embedded::arithmetic::{compute, is_computed, small};

/// In one stretch. Each has at most one exit.
const MAX_OPCODES: usize = 250;
/// The registers that a stretch has to itself.
const OWN: usize = 256;
/// The most registers that one opcode takes: `SWAP16`'s.
const MOST_AN_OPCODE: usize = 17;

/// The registers of one program.
pub(super) struct Words {
    pub values: Vec<U256>,
    constants: HashMap<U256, Register>,
}

impl Default for Words {
    fn default() -> Self {
        Self { values: vec![U256::ZERO; OWN], constants: HashMap::default() }
    }
}

impl Words {
    pub const LEAST: usize = OWN;

    fn is_nearly_full(&self) -> bool {
        self.values.len() + 4 * MAX_OPCODES > Register::MAX.into()
    }

    fn register_of(&mut self, constant: U256) -> Register {
        *self.constants.entry(constant).or_insert_with(|| {
            self.values.push(constant);
            (self.values.len() - 1) as Register
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Constant(U256),
    Own(Register),
}

/// Where the word in one of a stretch's own registers comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// This depth of the stack, which no step has read yet.
    Unread(u16),
    /// Whether this other register is zero.
    Negation(Register),
    Step,
}

struct Analysis<'a> {
    code: &'a [u8],
    destinations: &'a JumpTable,
    words: &'a mut Words,
    counter: usize,
    gas: u32,
    /// The registers of the words that it has reached down to, the deepest first, and what is there now.
    found: VecDeque<Register>,
    stack: VecDeque<Word>,
    growth: usize,
    origins: Vec<Origin>,
    steps: Vec<Step>,
    exits: Vec<Exit>,
}

#[cold]
#[inline(never)]
pub(super) fn analyse(code: &[u8], destinations: &JumpTable, counter: usize, words: &mut Words) -> Stretch {
    let (found, stack, origins, steps, exits) = Default::default();
    let mut analysis = Analysis {
        code,
        destinations,
        words,
        counter,
        gas: 0,
        found,
        stack,
        growth: 0,
        origins,
        steps,
        exits,
    };
    let then = if analysis.words.is_nearly_full() { Then::Stop } else { analysis.follow() };
    analysis.add_exit(then);
    let Analysis { steps, exits, gas, found, growth, .. } = analysis;
    Stretch {
        steps: without_unused_sums(steps, &exits).into(),
        exits: exits.into(),
        gas: gas + JUMP_GAS,
        depth: found.len(),
        growth,
    }
}

impl Analysis<'_> {
    fn follow(&mut self) -> Then {
        for _ in 0..MAX_OPCODES {
            if self.origins.len() + MOST_AN_OPCODE > OWN {
                break;
            }
            if let Err(end) = self.follow_opcode() {
                return end;
            }
            self.growth = self.growth.max(self.stack.len().saturating_sub(self.found.len()));
        }
        Then::GoOn
    }

    /// The error is how the stretch ends in front of it.
    fn follow_opcode(&mut self) -> Result<(), Then> {
        let opcode = *self.code.get(self.counter).ok_or(Then::Stop)?;
        let gas = cost(opcode).ok_or(Then::Stop)?;
        let inputs = OpCode::info_by_op(opcode).ok_or(Then::Stop)?.inputs().into();
        self.reach_down(inputs);
        let first = self.stack.len() - inputs;
        let mut next = self.counter + 1;
        match opcode {
            JUMPDEST => {}
            POP => self.stack.truncate(first),
            DUP1..=DUP16 => self.stack.push_back(self.stack[first]),
            SWAP1..=SWAP16 => self.stack.swap(first, first + inputs - 1),
            PUSH0..=PUSH32 => {
                next += usize::from(opcode - PUSH0);
                let bytes = self.code.get(self.counter + 1..next).ok_or(Then::Stop)?;
                self.stack.push_back(Word::Constant(U256::from_be_slice(bytes)));
            }
            JUMP => {
                let target = self.stack[first];
                self.stack.truncate(first);
                next = self.destination(target).ok_or_else(|| Then::Jump(self.read(target)))?;
            }
            JUMPI => {
                let (condition, target) = (self.stack[first], self.stack[first + 1]);
                let target = self.destination(target).ok_or(Then::Stop)?;
                self.stack.truncate(first);
                self.gas += gas;
                self.branch(condition, target);
                return Ok(());
            }
            MLOAD | MSTORE => {
                let exit = self.add_exit(Then::Stop);
                self.add_step(opcode, exit, first);
            }
            _ => self.add_sum(opcode, first),
        }
        (self.counter, self.gas) = (next, self.gas + gas);
        Ok(())
    }

    fn reach_down(&mut self, words: usize) {
        while self.stack.len() < words {
            let register = self.new_register(Origin::Unread(self.found.len() as u16 + 1));
            self.found.push_front(register);
            self.stack.push_front(Word::Own(register));
        }
    }

    fn new_register(&mut self, origin: Origin) -> Register {
        self.origins.push(origin);
        (self.origins.len() - 1) as Register
    }

    /// A register that has this word from here on.
    fn read(&mut self, word: Word) -> Register {
        let to = match word {
            Word::Constant(constant) => return self.words.register_of(constant),
            Word::Own(register) => register,
        };
        if let Origin::Unread(depth) = self.origins[usize::from(to)] {
            self.origins[usize::from(to)] = Origin::Step;
            self.steps.push(Step { opcode: FROM_STACK, exit: 0, to, from: [depth, 0, 0] });
        }
        to
    }

    fn destination(&self, target: Word) -> Option<usize> {
        let Word::Constant(target) = target else { return None };
        small(&target).filter(|target| self.destinations.is_valid(*target))
    }

    /// Its inputs are the stack from `first` up.
    fn add_sum(&mut self, opcode: u8, first: usize) {
        let mut constants = [U256::ZERO; 3];
        for (constant, input) in constants.iter_mut().zip(self.stack.range(first..).rev()) {
            let Word::Constant(value) = input else { return self.add_step(opcode, 0, first) };
            *constant = *value;
        }
        self.stack.truncate(first);
        compute(opcode, &mut constants, 0, [0, 1, 2]);
        self.stack.push_back(Word::Constant(constants[0]));
    }

    fn add_step(&mut self, opcode: u8, exit: u8, first: usize) {
        let inputs: Vec<_> =
            self.stack.split_off(first).into_iter().rev().map(|input| self.read(input)).collect();
        let from = [0, 1, 2].map(|place| inputs[place.min(inputs.len() - 1)]);
        let to = self.new_register(if opcode == ISZERO { Origin::Negation(from[0]) } else { Origin::Step });
        self.steps.push(Step { opcode, exit, to, from });
        self.stack.extend((opcode != MSTORE).then_some(Word::Own(to)));
    }

    /// Goes on by the likelier way of a `JUMPI`, and has an exit to the other.
    fn branch(&mut self, condition: Word, target: usize) {
        let past = self.counter + 1;
        if let Word::Constant(condition) = condition {
            self.counter = if condition.is_zero() { past } else { target };
            return;
        }
        let jumps = self.fails_soon(past);
        let (mut condition, mut leaves_if_zero) = (self.read(condition), jumps);
        while let Origin::Negation(other) = self.origins[usize::from(condition)] {
            (condition, leaves_if_zero) = (other, !leaves_if_zero);
        }
        self.counter = if jumps { past } else { target };
        let (opcode, exit) =
            (if leaves_if_zero { LEAVE_IF_ZERO } else { LEAVE_UNLESS_ZERO }, self.add_exit(Then::GoOn));
        self.steps.push(Step { opcode, exit, to: 0, from: [condition; 3] });
        self.counter = if jumps { target } else { past };
    }

    /// Whether the code from there reverts without another choice, as it does after a check that has failed.
    fn fails_soon(&self, mut counter: usize) -> bool {
        let mut pushed = None;
        for _ in 0..60 {
            let Some(&opcode) = self.code.get(counter) else { break };
            let data = usize::from(if (PUSH1..=PUSH32).contains(&opcode) { opcode - PUSH0 } else { 0 });
            let next = match (opcode, pushed) {
                (REVERT | INVALID, _) => return true,
                (JUMP, Some(target)) => target,
                (JUMP | JUMPI | RETURN | STOP, _) => break,
                _ => counter + 1 + data,
            };
            let bytes =
                self.code.get(counter + 1..counter + 1 + data).filter(|bytes| (1..=2).contains(&bytes.len()));
            (pushed, counter) = (bytes.map(|bytes| U256::from_be_slice(bytes).to()), next);
        }
        false
    }

    /// For leaving with the stack as it is now.
    fn add_exit(&mut self, then: Then) -> u8 {
        let (mut loads, mut stores, mut pushes) = (Vec::new(), Vec::new(), Vec::new());
        for (place, word) in self.stack.iter().enumerate() {
            let register = match *word {
                Word::Constant(constant) => self.words.register_of(constant),
                Word::Own(register) if self.found.get(place) == Some(&register) => continue,
                Word::Own(register) => register,
            };
            if let Some(Origin::Unread(depth)) = self.origins.get(usize::from(register)) {
                loads.push((register, *depth));
            }
            match self.found.len().saturating_sub(place) {
                0 => pushes.push(register),
                depth => stores.push((register, depth as u16)),
            }
        }
        self.exits.push(Exit {
            loads: loads.into(),
            stores: stores.into(),
            pops: self.found.len().saturating_sub(self.stack.len()) as u16,
            pushes: pushes.into(),
            gas: self.gas,
            counter: self.counter,
            then,
        });
        (self.exits.len() - 1) as u8
    }
}

/// `None` for an opcode that is left to revm.
fn cost(opcode: u8) -> Option<u32> {
    Some(match opcode {
        JUMPDEST => 1,
        POP | PUSH0 => 2,
        MUL | DIV | SDIV | MOD | SMOD | SIGNEXTEND => 5,
        ADDMOD | MULMOD => 8,
        JUMP => JUMP_GAS,
        JUMPI => 10,
        PUSH1..=SWAP16 | MLOAD | MSTORE => 3,
        _ => is_computed(opcode).then_some(3)?,
    })
}

fn without_unused_sums(mut steps: Vec<Step>, exits: &[Exit]) -> Vec<Step> {
    let mut is_used = [false; OWN];
    let note = |is_used: &mut [bool; OWN], register: Register| {
        is_used.get_mut(usize::from(register)).into_iter().for_each(|is_used| *is_used = true);
    };
    for exit in exits {
        let target = if let Then::Jump(target) = exit.then { Some(target) } else { None };
        let stored = exit.stores.iter().map(|(register, _)| *register);
        stored.chain(exit.pushes.iter().copied()).chain(target).for_each(|it| note(&mut is_used, it));
    }
    steps.reverse();
    steps.retain(|step| {
        let is_needed =
            is_used[usize::from(step.to)] || !(step.opcode == FROM_STACK || is_computed(step.opcode));
        if is_needed && step.opcode != FROM_STACK {
            step.from.into_iter().for_each(|register| note(&mut is_used, register));
        }
        is_needed
    });
    steps.reverse();
    steps
}
