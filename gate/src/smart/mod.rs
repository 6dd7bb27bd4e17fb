//! Smart accounts: an agent whose wealth is in a contract, or in a key's account that has been given code.

mod authority;
mod bundler;
mod custody;
mod operation;
mod unwrap;

use alloy_primitives::{Address, address};

pub(crate) use self::authority::{Parts, controls_given, delegations};
pub(crate) use self::bundler::Bundle;
pub use self::bundler::{PAYMASTER, bundler_of};
pub(crate) use self::custody::has_failed_within;
pub use self::custody::{Custody, delegate_of, delegation_to};
pub use self::operation::{EntryPoint, IEntryPoint, UserOperation};
pub use self::unwrap::as_plain_calls;

/// eth-infinitism's `Simple7702Account`, which `account = "7702"` delegates to.
pub const SIMPLE_7702_ACCOUNT: Address = address!("0xe6Cae83BdE06E4c305530e199D7217f42808555B");
pub const MULTI_SEND: Address = address!("0x38869bf66a61cF6bDB996A6aE40D5853Fd43B526");
pub const MULTI_SEND_CALL_ONLY: Address = address!("0x9641d764fc13c8B624c04430C7356C1C7C8102e2");
// Safe 1.4.1, as its own kit would make one on Base.
pub const SAFE_FACTORY: Address = address!("0x4e1DCf7AD4e460CfD30791CCC4F9c8a4f820ec67");
pub const SAFE_SINGLETON: Address = address!("0x29fcB43b46531BcA003ddC8FCB67FFE91900C762");
pub const SAFE_FALLBACK_HANDLER: Address = address!("0xfd0732Dc9E303f09fCEf3a7388Ad10A83459Ec99");
