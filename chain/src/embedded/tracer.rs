//! Noting the calls inside a transaction.

use alloy_primitives::{Log, U256};
use revm::Inspector;
use revm::interpreter::{CallInputs, CallOutcome, CallScheme};

use super::Ctx;
use crate::{Call, Frame, Output};

#[derive(Default)]
pub(super) struct Tracer {
    /// `None` until a trace is first asked for.
    pub frames: Option<Vec<Frame>>,
    /// The calls that have not returned, by their places in `frames`.
    open: Vec<usize>,
}

impl Inspector<Ctx> for Tracer {
    fn call(&mut self, context: &mut Ctx, inputs: &mut CallInputs) -> Option<CallOutcome> {
        let frames = self.frames.as_mut()?;
        let value = inputs.transfer_value().unwrap_or(U256::ZERO);
        let call =
            Call::new(inputs.caller, inputs.bytecode_address, inputs.input.bytes(context)).with_value(value);
        let is_delegated = inputs.scheme == CallScheme::DelegateCall;
        frames.push(Frame::Call {
            depth: self.open.len(),
            call,
            is_delegated,
            gas: 0,
            output: Output::Halted(String::new()),
        });
        self.open.push(frames.len() - 1);
        None
    }

    fn call_end(&mut self, _: &mut Ctx, _: &CallInputs, outcome: &mut CallOutcome) {
        let ended = self.open.pop().and_then(|index| self.frames.as_mut()?.get_mut(index));
        if let Some(Frame::Call { gas, output, .. }) = ended {
            let result = &outcome.result;
            *gas = result.gas.limit() - result.gas.remaining();
            *output = match result.result {
                how if how.is_ok() => Output::Returned(result.output.clone()),
                how if how.is_revert() => Output::Reverted(result.output.clone()),
                how => Output::Halted(format!("{how:?}")),
            };
        }
    }

    fn log(&mut self, _: &mut Ctx, log: Log) {
        if let Some(frames) = &mut self.frames {
            frames.push(Frame::Log { depth: self.open.len(), log: log.clone() });
        }
    }
}
