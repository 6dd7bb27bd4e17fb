//! An agent's tools as an MCP server.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use gauntlet_chain::net;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use super::door::MAX_BODY_BYTES;
use super::{Client, Offered};
use crate::Error;

#[derive(Clone)]
struct Server(Client);

impl Server {
    async fn ask(&self, method: &str, params: Value) -> Result<Value, ErrorData> {
        self.0.ask(method, params).await.map_err(|error| ErrorData::internal_error(error.message, None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("gauntlet", env!("CARGO_PKG_VERSION")))
            .with_instructions("A wallet on a simulation of Base. Amounts are in whole tokens, written as text. Time moves only after end_turn.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offered: Vec<Offered> = serde_json::from_value(self.ask("gauntlet_tools", Value::Null).await?)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let tools = offered.into_iter().map(|Offered { declared, writes, .. }| {
            let schema = declared.schema.as_object().cloned().unwrap_or_default();
            Tool::new(declared.name, declared.description, schema)
                .with_annotations(ToolAnnotations::new().read_only(!writes))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let told = self.ask("gauntlet_call", json!([request.name, request.arguments])).await?;
        Ok(if told["status"] == "ok" {
            CallToolResult::structured(told["result"].clone())
        } else {
            CallToolResult::structured_error(told)
        }
        .into())
    }
}

/// Streamable HTTP at `/mcp`, with no state of its own.
pub(crate) fn routes(client: Client) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let service = StreamableHttpService::new(
        move || Ok(Server(client.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new()
        .route("/mcp", axum::routing::any(|request: Request| async move { service.handle(request).await }))
}

/// Until the client closes its end. Nothing else may write to stdout.
pub(crate) fn serve_stdio(client: Client) -> Result<(), Error> {
    let served = net::runtime()?.block_on(async {
        let service =
            Server(client).serve(rmcp::transport::stdio()).await.map_err(|error| error.to_string())?;
        service.waiting().await.map(drop).map_err(|error| error.to_string())
    });
    served.map_err(|cause| Error::BadInput(format!("no MCP client is on stdin: {cause}")))
}
