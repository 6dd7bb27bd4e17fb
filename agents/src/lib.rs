//! Agents, the tools that they call, and the gate between the two.
//!
//! An [`Agent`] gets a [`Turn`] at each step. The turn lends it a read-only view of the chain, and
//! [`Turn::call`] is its only road to a write: the gate runs the tool, compares what really moved with
//! the agent's grant, and then keeps it or rolls it back.
//!
//! ```
//! use gauntlet_agents::{Agent, Stop, Turn};
//! use serde_json::json;
//!
//! #[derive(Clone)]
//! struct SellBelow(f64);
//!
//! impl Agent for SellBelow {
//!     fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
//!         if turn.price("WETH")? < self.0 && turn.balance("WETH")? > 0.0 {
//!             turn.call("swap", json!({ "token_in": "WETH", "token_out": "USDC", "amount": "all" }))?;
//!         }
//!         Ok(())
//!     }
//! }
//! ```

mod actor;
mod agent;
mod attribution;
pub mod builtins;
pub mod families;
mod fuzz;
mod gate;
mod journal;
pub mod llm;
mod names;
mod outside;
mod plan;
pub mod rpc;
mod scene;
mod script;
pub mod tools;

pub use actor::{Actor, GAS_ALLOWANCE};
pub use agent::{Agent, Reply, Stop, Turn, VISITOR};
pub use attribution::Attribution;
pub use families::Kit;
pub use fuzz::Fuzzer;
pub use gate::{Conditions, Permit};
pub use journal::Journal;
pub use names::Names;
pub use outside::{CacheMode, Outside, OutsideOptions, Tape};
pub use plan::{Plan, Recorded};
pub use scene::Scene;
pub use script::Script;
