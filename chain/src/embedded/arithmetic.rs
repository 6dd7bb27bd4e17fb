//! The opcodes that are a sum on words and no more.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;
use revm::interpreter::instructions::i256::{i256_cmp, i256_div, i256_mod};

/// The opcodes that [`compute`] knows. None has a cost that depends on its arguments.
pub(super) fn is_computed(opcode: u8) -> bool {
    matches!(opcode, ADD..=MULMOD | SIGNEXTEND | LT..=SAR)
}

/// `a` is the top of the stack.
#[inline(always)]
pub(super) fn compute(opcode: u8, a: &U256, b: &U256, c: &U256) -> U256 {
    let places = || small(a).unwrap_or(usize::MAX);
    match opcode {
        ADD => a.wrapping_add(*b),
        MUL => a.wrapping_mul(*b),
        SUB => a.wrapping_sub(*b),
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
        LT => U256::from(a < b),
        GT => U256::from(a > b),
        SLT => U256::from(i256_cmp(a, b).is_lt()),
        SGT => U256::from(i256_cmp(a, b).is_gt()),
        EQ => U256::from(is_zero(&(a ^ b))),
        ISZERO => U256::from(is_zero(a)),
        AND => a & b,
        OR => a | b,
        XOR => a ^ b,
        NOT => !*a,
        BYTE => 31usize.checked_sub(places()).map_or(U256::ZERO, |byte| U256::from(b.byte(byte))),
        SHL => *b << places().min(256),
        SHR => *b >> places().min(256),
        _ => b.arithmetic_shr(places().min(255)),
    }
}

#[inline(always)]
pub(super) fn is_zero(word: &U256) -> bool {
    word.as_limbs().iter().fold(0, |bits, limb| bits | limb) == 0
}

#[inline(always)]
pub(super) fn small(word: &U256) -> Option<usize> {
    let [low, a, b, c] = word.into_limbs();
    usize::try_from(low).ok().filter(|_| a | b | c == 0)
}
