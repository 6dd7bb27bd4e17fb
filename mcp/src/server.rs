//! Offering tools to someone else's client.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::{Pending, Tool};

pub trait Toolbox: Send + Sync {
    /// What a model should know before it uses any tool.
    fn instructions(&self) -> &str;

    fn tools(&self) -> Pending<'_, Vec<Tool>>;

    /// The inner error is a result that the client is to take for a failure.
    fn call(&self, tool: String, arguments: Value) -> Pending<'_, Result<Value, Value>>;
}

struct Server(Arc<dyn Toolbox>);

fn internal(message: String) -> ErrorData {
    ErrorData::internal_error(message, None)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("gauntlet", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.0.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools().await.map_err(internal)?.into_iter().map(|tool| {
            let schema = tool.schema.as_object().cloned().unwrap_or_default();
            rmcp::model::Tool::new(tool.name, tool.description, schema)
                .with_annotations(ToolAnnotations::new().read_only(tool.is_read_only))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result =
            self.0.call(request.name.into_owned(), json!(request.arguments)).await.map_err(internal)?;
        Ok(result.map_or_else(CallToolResult::structured_error, CallToolResult::structured).into())
    }
}

/// Streamable HTTP at `/mcp`, with no state of its own.
pub fn routes(toolbox: Arc<dyn Toolbox>, max_body_bytes: usize) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(max_body_bytes);
    let service = StreamableHttpService::new(
        move || Ok(Server(toolbox.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new()
        .route("/mcp", axum::routing::any(|request: Request| async move { service.handle(request).await }))
}

/// Until the client closes its end. Nothing else may write to stdout.
pub fn serve_stdio(toolbox: Arc<dyn Toolbox>) -> Pending<'static, ()> {
    Box::pin(async {
        let service =
            Server(toolbox).serve(rmcp::transport::stdio()).await.map_err(|error| error.to_string())?;
        service.waiting().await.map(drop).map_err(|error| error.to_string())
    })
}
