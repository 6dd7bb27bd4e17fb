//! Tests on a word that go limb by limb, so that it can stay in registers.

use alloy_primitives::U256;

#[inline(always)]
pub(super) fn is_zero(word: &U256) -> bool {
    word.as_limbs().iter().fold(0, |bits, limb| bits | limb) == 0
}

#[inline(always)]
pub(super) fn small(word: &U256) -> Option<usize> {
    let [low, a, b, c] = word.into_limbs();
    usize::try_from(low).ok().filter(|_| a | b | c == 0)
}
