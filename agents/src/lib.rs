//! The [`Agent`] trait, and each kind of mind: plans, builtins, scripts, Python, language models and fuzzers.
//!
//! An agent gets a [`Turn`] at each step. The turn lends it a read-only view of the chain, and [`Turn::call`] is its
//! only road to a write: the gate runs the tool, compares what really moved with the agent's grant, and then keeps it
//! or rolls it back.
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

mod agent_tools;
pub mod builtins;
pub mod families;
mod fuzz;
pub mod llm;
mod mail;
mod memory;
mod outside;
mod plan;
mod process;
mod python;
pub mod reads;
mod release_1;
mod script;
pub mod secrets;
pub mod signature;
mod stop;
mod turn;

pub use agent_tools::{AgentTools, ToolsSpec};
pub use fuzz::Fuzzer;
pub use mail::Mail;
pub use memory::AgentMemory;
pub use outside::{CacheMode, Link, Outside, OutsideOptions, RecordedReplies};
pub use plan::{Plan, Recorded, RecordedProgram};
pub use process::Process;
pub use python::{FileRead, Python, PythonSpec};
#[doc(hidden)]
pub use release_1::*;
pub use script::{Interpreter, Script};
pub use stop::Stop;
pub use turn::{Agent, CloneAgent, ToolProvider, Turn, TurnContext, VISITOR};
