//! An agent's tools as an MCP server.

use std::sync::Arc;

use axum::Router;
use gauntlet_chain::net;
use gauntlet_mcp::server::Toolbox;
use gauntlet_mcp::{Pending, Tool, server};
use serde_json::{Value, json};

use crate::{Client, ClientError, MAX_BODY_BYTES, Offered};

impl Toolbox for Client {
    fn instructions(&self) -> &str {
        "A wallet on a simulation of Base. Amounts are in whole tokens, written as text. Time moves only after end_turn."
    }

    fn tools(&self) -> Pending<'_, Vec<Tool>> {
        Box::pin(async {
            let offered = self.ask("gauntlet_tools", Value::Null).await.map_err(|error| error.message)?;
            let offered: Vec<Offered> = serde_json::from_value(offered).map_err(|error| error.to_string())?;
            let tools = offered.into_iter().map(|Offered { declared, writes, .. }| Tool {
                name: declared.name,
                description: declared.description,
                schema: declared.schema,
                is_read_only: !writes,
            });
            Ok(tools.collect())
        })
    }

    fn call(&self, tool: String, arguments: Value) -> Pending<'_, Result<Value, Value>> {
        Box::pin(async move {
            let mut told =
                self.ask("gauntlet_call", json!([tool, arguments])).await.map_err(|error| error.message)?;
            Ok(if told["status"] == "ok" { Ok(told["result"].take()) } else { Err(told) })
        })
    }
}

/// Streamable HTTP at `/mcp`.
pub fn routes(client: Client) -> Router {
    server::routes(Arc::new(client), MAX_BODY_BYTES)
}

/// Until the client closes its end. Nothing else may write to stdout.
pub fn serve_stdio(client: Client) -> Result<(), ClientError> {
    let served = net::runtime()?.block_on(server::serve_stdio(Arc::new(client)));
    served.map_err(|cause| ClientError::BadRequest(format!("no MCP client is on stdin: {cause}")))
}
