//! Agents' accounts, grants and tools, and the gate that judges every write. No protocol is named here.
//!
//! [`Gate::call`] is the only road from an agent to the chain. It takes a checkpoint, runs a [`Tool`] with a
//! [`Wallet`], measures what really moved, compares that with the agent's [`ResolvedGrant`], and then keeps the write
//! or rolls it back. Either way the call goes in the [`Journal`].
//!
//! | To follow | Read |
//! |---|---|
//! | One call | `gate.rs`, then `attempt.rs`, `effects.rs`, `demands.rs` and `rules.rs` |
//! | Where value went | `losses/` |
//! | What an agent is | `addresses.rs`, `account.rs`, `grant.rs` and `usage.rs` |
//! | What can be called | `tool.rs`, `toolset.rs` and `registry.rs` |

mod account;
mod addresses;
mod attempt;
mod attribution;
mod caps_left;
mod confirm;
mod declared;
mod demands;
mod deployments;
mod effects;
mod evidence;
mod feeds_alone;
mod gate;
mod grant;
mod hazard;
mod in_pools;
mod journal;
mod landing;
mod losses;
mod movement;
mod nulls;
mod preview;
mod registry;
mod reply;
mod rules;
mod shared;
#[doc(hidden)]
pub mod smart;
mod tool;
mod tools;
mod toolset;
mod usage;
mod wallet;

pub use account::AgentAccount;
pub use addresses::{AgentAddresses, GAS_ALLOWANCE};
pub use attempt::{Attempt, Judged};
pub use attribution::{Attribution, Pooled};
pub use caps_left::CapsLeft;
pub use confirm::User;
pub use declared::Declared;
pub use evidence::Evidence;
pub use gate::Gate;
pub use grant::ResolvedGrant;
pub use hazard::{Ending, EventKind, Hazard, ProtocolEvent, SetupFailure};
pub use journal::Journal;
pub use landing::{Immediate, Landing};
pub use nulls::has_null;
pub use registry::{DeclaredProtocol, InUse, Registry, Selection};
pub use reply::{Refusal, Reply};
pub use shared::SharedState;
pub use tool::{
    Arguments, RAW_TRANSACTION, ReadContext, ReadTool, Tool, USER_OPERATION, WriteTool, parse_args,
    schema_of, tokens_named,
};
pub use tools::{
    Encoded, as_unsigned_calls, encode_arguments, encode_arguments_with, encode_call, portfolio_json,
    raw_as_call,
};
pub use toolset::Toolset;
pub use usage::Delegate;
pub use wallet::Wallet;
