//! Finding what an account's own code does to other accounts.

use alloy_primitives::{Address, U256};
use revm::Inspector;
use revm::interpreter::{CallInputs, CallOutcome, CallScheme, CreateInputs, CreateOutcome};

use super::Ctx;
use crate::Call;

/// A call that leaves an account, or a contract that it creates. Those that can only read are not among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Departure {
    pub call: Call,
    /// Whether the code that is called runs as the account.
    pub is_delegated: bool,
}

pub(super) struct Departures {
    account: Address,
    pub found: Vec<Departure>,
    /// A transaction's own call is no doing of the sender's code.
    has_begun: bool,
}

impl Departures {
    pub fn of(account: Address) -> Self {
        Self { account, found: Vec::new(), has_begun: false }
    }
}

impl Inspector<Ctx> for Departures {
    fn call(&mut self, context: &mut Ctx, inputs: &mut CallInputs) -> Option<CallOutcome> {
        let is_delegated = matches!(inputs.scheme, CallScheme::DelegateCall | CallScheme::CallCode);
        let maker = if is_delegated { inputs.target_address } else { inputs.caller };
        if std::mem::replace(&mut self.has_begun, true) && maker == self.account && !inputs.is_static {
            let call = Call::new(maker, inputs.bytecode_address, inputs.input.bytes(context));
            let call = call.with_value(inputs.transfer_value().unwrap_or(U256::ZERO));
            self.found.push(Departure { call, is_delegated });
        }
        None
    }

    fn create(&mut self, _: &mut Ctx, inputs: &mut CreateInputs) -> Option<CreateOutcome> {
        if std::mem::replace(&mut self.has_begun, true) && inputs.caller() == self.account {
            let call = Call {
                from: self.account,
                to: None,
                value: inputs.value(),
                data: inputs.init_code().clone(),
            };
            self.found.push(Departure { call, is_delegated: false });
        }
        None
    }
}
