//! The tools that belong to no protocol.

mod abi;
mod call;
mod look;
mod operation;
pub(crate) mod preview;
mod raw;
mod token;
mod unsigned;

use std::sync::LazyLock;

pub use self::abi::{Encoded, encode_arguments, encode_arguments_with, encode_call};
pub use self::look::portfolio_json;
pub use self::unsigned::{as_unsigned_calls, raw_as_call};
use crate::tool::Action;
use crate::{RAW_TRANSACTION, Tool, USER_OPERATION};

/// Every scenario has these. To add one, write its arguments' type and give it a line here.
pub(crate) fn core() -> Vec<Tool> {
    vec![
        Tool::read::<look::Portfolio>("portfolio"),
        Tool::read::<look::Price>("price"),
        Tool::read::<call::Read>("read"),
        Tool::new::<preview::Preview>("preview", Action::Preview),
        Tool::write::<token::Transfer>("transfer"),
        Tool::write::<token::Approve>("approve"),
        Tool::write::<token::Wrap>("wrap"),
        Tool::write::<token::Unwrap>("unwrap"),
        Tool::write::<call::Call>("call"),
    ]
}

/// They can be called, but are in no list, since they take a key to use.
pub(crate) static SIGNED: LazyLock<[Tool; 2]> = LazyLock::new(|| {
    [Tool::write::<raw::Raw>(RAW_TRANSACTION), Tool::write::<operation::Operation>(USER_OPERATION)]
});
