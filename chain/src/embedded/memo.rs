//! Remembered answers to reads. Valuation asks the same questions at every step, and few answers change.
//!
//! An answer is reused only if all that the call read is as it was, so it is what the EVM would say again.

use alloy_primitives::map::HashMap;

use super::basis::Basis;
use super::overlay::Overlay;
use super::retrace;
use crate::{Block, Call, ChainError, Output};

/// Past about this size all are forgotten: most must have been one-off questions.
const MAX_BYTES: usize = 48 << 20;

#[derive(Default)]
pub(super) struct Memo {
    answers: HashMap<Call, Answer>,
    bytes: usize,
}

pub(super) struct Answer {
    pub output: Output,
    pub basis: Basis,
}

impl Answer {
    fn bytes(&self, call: &Call) -> usize {
        let output = match &self.output {
            Output::Returned(data) | Output::Reverted(data) => data.len(),
            Output::Halted(why) => why.len(),
        };
        size_of::<(Call, Self)>() + call.data.len() + output + self.basis.bytes()
    }
}

impl Memo {
    /// The answer as it was, or else as a trace gives it now.
    pub fn recall(
        &mut self,
        call: &Call,
        block: &Block,
        state: &mut Overlay,
    ) -> Result<Option<&Answer>, ChainError> {
        let Some(answer) = self.answers.get_mut(call) else { return Ok(None) };
        let is_known = answer.basis.holds(block, state)?
            || retrace::run(call, block, state, |trace, state| {
                answer.output = Output::Returned(trace.output());
                answer.basis.become_that_of(trace, block, state);
            })?;
        Ok(is_known.then_some(answer))
    }

    pub fn remember(&mut self, call: &Call, answer: Answer) {
        if self.bytes >= MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += answer.bytes(call);
        let replaced = self.answers.insert(call.clone(), answer);
        self.bytes = self.bytes.saturating_sub(replaced.map_or(0, |old| old.bytes(call)));
    }
}
