//! `gauntlet mcp`.

use clap::Args;
use gauntlet_node::{Client, listen, mcp};
use serde_json::Value;

use super::serve::Start;
use super::sessions::Whose;
use super::{Exit, print};
use crate::Error;
use crate::live::{Pace, registry};

/// Offer an agent's tools to an MCP client: those of a live session, or of a scenario that it then serves itself
#[derive(Args)]
pub(super) struct Mcp {
    /// Serve streamable HTTP on loopback and print its URL, in place of stdio [default port: any]
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0")]
    http: Option<u16>,
    #[command(flatten)]
    whose: Whose,
    #[command(flatten)]
    start: Start,
}

impl Mcp {
    pub fn run(self) -> Exit {
        if !self.start.is_given() {
            return offer(self.whose.client()?, self.http).map(|()| 0);
        }
        let session = self.start.open()?;
        let http = self.http;
        let agent = session.client(Some(self.whose.place_among(&session.served().agents)?));
        let owner = session.client(None);
        let _listed = registry::claim(session.served())?;
        std::thread::spawn(move || {
            offer(agent, http).unwrap_or_else(|error| _ = super::report(&error));
            owner.get::<Value>("end", Value::Null)
        });
        self.start.hold(session, Pace::Turns)
    }
}

fn offer(agent: Client, http: Option<u16>) -> Result<(), Error> {
    let Some(port) = http else { return Ok(mcp::serve_stdio(agent)?) };
    let server = listen(port, [mcp::routes(agent)])?;
    print(&format!("{}/mcp\n", server.urls[0]))?;
    loop {
        std::thread::park();
    }
}
