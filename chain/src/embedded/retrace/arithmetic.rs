//! The opcodes that are a sum on words and no more.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;
use revm::interpreter::instructions::i256::{i256_cmp, i256_div, i256_mod};

use crate::embedded::words::{is_zero, small};

/// The opcodes that [`compute`] knows. None has a cost that depends on its arguments.
pub(super) fn is_computed(opcode: u8) -> bool {
    matches!(opcode, ADD..=MULMOD | SIGNEXTEND | LT..=SAR)
}

/// Sets the word at `to` from those at `from`, of which the first was the top of the stack.
///
/// Each arm stores its own result. One that they shared would pass through memory, which stalls the processor.
#[inline(always)]
pub(super) fn compute(opcode: u8, words: &mut [U256], to: usize, [a, b, c]: [usize; 3]) {
    match opcode {
        ADD => words[to] = words[a].wrapping_add(words[b]),
        SUB => words[to] = words[a].wrapping_sub(words[b]),
        MUL => words[to] = words[a].wrapping_mul(words[b]),
        LT => words[to] = U256::from(words[a].overflowing_sub(words[b]).1),
        GT => words[to] = U256::from(words[b].overflowing_sub(words[a]).1),
        EQ => words[to] = U256::from(is_zero(&(words[a] ^ words[b]))),
        ISZERO => words[to] = U256::from(is_zero(&words[a])),
        AND => words[to] = words[a] & words[b],
        OR => words[to] = words[a] | words[b],
        XOR => words[to] = words[a] ^ words[b],
        NOT => words[to] = !words[a],
        SHL => words[to] = words[b] << small(&words[a]).unwrap_or(256),
        SHR => words[to] = words[b] >> small(&words[a]).unwrap_or(256),
        _ => compute_rarer(opcode, words, to, [a, b, c]),
    }
}

#[inline(never)]
fn compute_rarer(opcode: u8, words: &mut [U256], to: usize, from: [usize; 3]) {
    let [a, b, c] = from.map(|place| &words[place]);
    let places = || small(a).unwrap_or(usize::MAX);
    words[to] = match opcode {
        DIV => a.checked_div(*b).unwrap_or_default(),
        SDIV => i256_div(*a, *b),
        MOD => a.checked_rem(*b).unwrap_or_default(),
        SMOD => i256_mod(*a, *b),
        ADDMOD => a.add_mod(*b, *c),
        MULMOD => a.mul_mod(*b, *c),
        SIGNEXTEND => {
            let unused = 8 * (31 - places().min(31));
            (*b << unused).arithmetic_shr(unused)
        }
        SLT => U256::from(i256_cmp(a, b).is_lt()),
        SGT => U256::from(i256_cmp(a, b).is_gt()),
        BYTE => 31usize.checked_sub(places()).map_or(U256::ZERO, |byte| U256::from(b.byte(byte))),
        _ => b.arithmetic_shr(places().min(255)),
    };
}
