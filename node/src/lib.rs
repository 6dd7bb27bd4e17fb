//! What a bot connects to: Ethereum's JSON-RPC, Gauntlet's own methods and MCP, all on loopback.
//!
//! Every way in, be it HTTP, MCP, `exec` or a mounted file, becomes a [`Request`], which the thread that owns the
//! episode gives to an agent's [`Node`], with its turn. So they all meet one gate, in one order. A [`Program`] is the
//! agent that starts a bot and answers it.
#![allow(clippy::disallowed_methods, reason = "real time paces and ends things here, and enters no episode")]

mod client;
mod clock;
mod launch;
pub mod mcp;
mod methods;
mod models;
mod node;
mod program;
mod request;
pub mod rpc;
mod running;
mod server;
mod state_folder;
mod transport;

pub use client::{Client, ClientError};
pub use methods::{END_TURN, Offered};
pub use node::Node;
pub use program::Program;
pub use request::{Answer, Request};
pub use rpc::RpcError;
pub use server::{MAX_BODY_BYTES, Server, listen};
