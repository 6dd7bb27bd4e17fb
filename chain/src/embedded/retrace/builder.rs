//! Putting a trace together, with each sum and each check in it once.

use alloy_primitives::map::{HashMap, HashSet};
use alloy_primitives::{Address, U256};
use revm::bytecode::opcode::{ISZERO, OR, SHL, SHR};
use revm::state::EvmState;

use super::trace::{Register, Step, Trace};
use crate::Hardfork;

/// A word as the EVM had it, with its register if it may be another next time.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    pub value: U256,
    pub register: Option<Register>,
}

/// The register that a byte came from, and its place there from the left. `None` for a byte that is always the same.
pub(super) type Source = Option<(Register, u8)>;

#[derive(Default)]
pub(super) struct Builder {
    steps: Vec<Step>,
    words: Vec<U256>,
    slots: Vec<(Address, U256, Register)>,
    accounts: Vec<Address>,
    constants: HashMap<U256, Register>,
    loaded: HashMap<(Address, U256), Register>,
    computed: HashMap<(u8, [Register; 3]), Register>,
    /// For each register that says whether another is zero, that other.
    negations: HashMap<Register, Register>,
    checks: HashSet<Step>,
    /// The registers that a check holds to one value.
    pinned: HashSet<Register>,
}

impl Builder {
    pub fn size(&self) -> usize {
        self.steps.len()
    }

    fn new_register(&mut self, value: U256) -> Register {
        self.words.push(value);
        self.words.len() as Register - 1
    }

    fn varying(&self, register: Option<Register>) -> Option<Register> {
        register.filter(|register| !self.pinned.contains(register))
    }

    fn register_of(&mut self, word: Word) -> Register {
        self.varying(word.register).or_else(|| self.constants.get(&word.value).copied()).unwrap_or_else(
            || {
                let register = self.new_register(word.value);
                self.constants.insert(word.value, register);
                register
            },
        )
    }

    fn check(&mut self, step: Step) {
        if self.checks.insert(step) {
            self.steps.push(step);
        }
    }

    /// Checks that a register is as it is now, for a use of it that a trace cannot follow.
    pub fn pin(&mut self, register: Option<Register>) {
        let Some(register) = self.varying(register) else { return };
        let constant = self.register_of(Word { value: self.words[register as usize], register: None });
        self.check(Step::AreEqual(register, constant));
        self.pinned.insert(register);
    }

    /// Checks that a jump's condition comes out as it does now.
    pub fn branch_on(&mut self, register: Option<Register>) {
        let Some(mut register) = self.varying(register) else { return };
        while let Some(negated) = self.negations.get(&register) {
            register = *negated;
        }
        let is_zero = self.words[register as usize].is_zero();
        self.check(if is_zero { Step::IsZero(register) } else { Step::IsNotZero(register) });
    }

    pub fn use_code_of(&mut self, account: Address) {
        if !self.accounts.contains(&account) {
            self.steps.push(Step::HasCode(self.accounts.len() as u32));
            self.accounts.push(account);
        }
    }

    pub fn load(&mut self, address: Address, slot: U256, value: U256) -> Register {
        self.loaded.get(&(address, slot)).copied().unwrap_or_else(|| {
            let register = self.new_register(value);
            self.loaded.insert((address, slot), register);
            self.steps.push(Step::Load(self.slots.len() as u32));
            self.slots.push((address, slot, register));
            register
        })
    }

    pub fn read_block(&mut self, step: fn(Register) -> Step, value: U256) -> Register {
        let earlier =
            (0..self.words.len() as Register).find(|register| self.checks.contains(&step(*register)));
        earlier.unwrap_or_else(|| {
            let register = self.new_register(value);
            self.check(step(register));
            register
        })
    }

    pub fn compute(&mut self, opcode: u8, inputs: &[Word], value: U256) -> Word {
        if inputs.iter().all(|input| self.varying(input.register).is_none()) {
            return Word { value, register: None };
        }
        let from = [0, 1, 2].map(|place| self.register_of(inputs[place.min(inputs.len() - 1)]));
        let register = self.computed.get(&(opcode, from)).copied().unwrap_or_else(|| {
            let to = self.new_register(value);
            self.computed.insert((opcode, from), to);
            self.negations.extend((opcode == ISZERO).then_some((to, from[0])));
            self.steps.push(Step::Compute { opcode, to, from });
            to
        });
        Word { value, register: Some(register) }
    }

    fn shifted(&mut self, word: Word, opcode: u8, bytes: usize) -> Word {
        if bytes == 0 {
            return word;
        }
        let value = if opcode == SHL { word.value << (8 * bytes) } else { word.value >> (8 * bytes) };
        self.compute(opcode, &[Word { value: U256::from(8 * bytes), register: None }, word], value)
    }

    /// The word that 32 bytes from these sources make.
    pub fn assemble(&mut self, sources: &[Source], value: U256) -> Word {
        let varies = |source: &Source| source.filter(|(register, _)| !self.pinned.contains(register));
        let sources: Vec<Source> = sources.iter().map(varies).collect();
        let mut fixed = value.to_be_bytes::<32>();
        fixed.iter_mut().zip(&sources).filter(|(_, source)| source.is_some()).for_each(|(byte, _)| *byte = 0);
        let mut whole = Word { value: U256::from_be_bytes(fixed), register: None };
        let mut end = 0;
        for run in sources.chunk_by(|one, next| one.map(|(register, byte)| (register, byte + 1)) == *next) {
            end += run.len();
            let Some((register, first)) = run[0] else { continue };
            let part = Word { value: self.words[register as usize], register: Some(register) };
            let part = self.shifted(part, SHL, first.into());
            let part = self.shifted(part, SHR, 32 - run.len());
            let part = self.shifted(part, SHL, 32 - end);
            let is_first = whole.register.is_none() && whole.value.is_zero();
            whole = if is_first { part } else { self.compute(OR, &[whole, part], whole.value | part.value) };
        }
        whole
    }

    /// `loaded` is all that the EVM read. `None` if the trace would read anything else, as where an account delegates.
    pub fn finish(
        mut self,
        output: &[Word],
        output_bytes: usize,
        loaded: &EvmState,
        rules: (Hardfork, u64),
    ) -> Option<Trace> {
        let slots: usize = loaded.values().map(|account| account.storage.len()).sum();
        if (loaded.len(), slots) != (self.accounts.len(), self.slots.len()) {
            return None;
        }
        let output: Vec<_> = output.iter().map(|word| self.register_of(*word)).collect();
        let code_of = |address: &Address| Some((*address, loaded.get(address)?.info.code_hash));
        Some(Trace {
            rules,
            code_stamp: None,
            codes: self.accounts.iter().map(code_of).collect::<Option<_>>()?,
            reads_block: self.steps.iter().any(|step| matches!(step, Step::Time(_) | Step::Number(_))),
            steps: without_unused_sums(self.steps, &output),
            words: self.words,
            slots: self.slots,
            output,
            output_bytes,
        })
    }
}

fn without_unused_sums(mut steps: Vec<Step>, output: &[Register]) -> Vec<Step> {
    let mut used: HashSet<Register> = output.iter().copied().collect();
    steps.reverse();
    steps.retain(|step| {
        match *step {
            Step::Compute { to, .. } if !used.contains(&to) => return false,
            Step::Compute { from, .. } => used.extend(from),
            Step::IsZero(word) | Step::IsNotZero(word) | Step::AreEqual(word, _) => used.extend([word]),
            Step::Load(_) | Step::HasCode(_) | Step::Time(_) | Step::Number(_) => {}
        }
        true
    });
    steps.reverse();
    steps
}
