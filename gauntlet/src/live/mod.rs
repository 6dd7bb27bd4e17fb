//! Agents that are other programs, and sessions that others can connect to.
//!
//! Every way in, be it MCP, `exec` or a mounted file, becomes a JSON-RPC [`Request`], which the thread that owns the
//! episode answers. So they all meet one gate, in one order.
#![allow(clippy::disallowed_methods, reason = "real time paces and ends things here, and enters no episode")]

mod client;
mod desk;
mod door;
pub mod mcp;
pub mod mount;
mod process;
mod program;
pub mod registry;
mod session;

use gauntlet_agents::rpc::RpcError;
use serde_json::Value;

pub(crate) use self::client::Client;
pub(crate) use self::desk::{END_TURN, Offered};
pub(crate) use self::door::listen;
pub(crate) use self::program::{Launch, Program};
pub(crate) use self::session::{Pace, Session};

pub(crate) type Answer = Result<Value, RpcError>;

pub(crate) struct Request {
    /// Which of a door's endpoints it came to.
    pub endpoint: usize,
    pub method: String,
    pub params: Value,
    pub reply: tokio::sync::oneshot::Sender<Answer>,
}

impl Request {
    /// A client that has hung up is no concern of the episode's.
    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }
}

/// Calls `then` at the first Ctrl-C or SIGTERM, which from now on no longer end the process.
pub(crate) fn on_interrupt(then: impl FnOnce() + Send + 'static) -> Result<(), crate::Error> {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = gauntlet_chain::net::runtime()?;
    let _entered = runtime.enter();
    let listen = |kind| {
        signal(kind)
            .map_err(|error| crate::Error::CouldNotRun(format!("could not listen for signals: {error}")))
    };
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    runtime.spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        then();
        // Whoever asks twice means it.
        interrupt.recv().await;
        std::process::exit(130);
    });
    Ok(())
}
