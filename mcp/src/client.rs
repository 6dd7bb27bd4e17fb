//! Using the tools of someone else's server.

use std::process::Stdio;

use rmcp::model::{CallToolRequestParams, ErrorCode};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Map, Value, json};

use crate::{Pending, Tool};

pub enum Transport {
    /// A program, spoken to on its stdin and stdout.
    Program(std::process::Command),
    Http {
        client: reqwest::Client,
        url: String,
        key: Option<String>,
    },
}

pub trait Session: Send + Sync {
    fn tools(&self) -> Pending<'_, Vec<Tool>>;

    /// The outer error is the server's failure, and the inner one the caller's mistake.
    fn call(&self, tool: String, arguments: Map<String, Value>) -> Pending<'_, Result<Value, String>>;

    fn is_closed(&self) -> bool;

    fn close(self: Box<Self>) -> Pending<'static, ()>;
}

pub fn connect(transport: Transport) -> Pending<'static, Box<dyn Session>> {
    Box::pin(async {
        let service = match transport {
            Transport::Program(command) => {
                let program = command.get_program().to_string_lossy().into_owned();
                let (child, _) = TokioChildProcess::builder(tokio::process::Command::from(command))
                    .stderr(Stdio::null())
                    .spawn()
                    .map_err(|error| format!("{program}: {error}"))?;
                ().serve(child).await
            }
            Transport::Http { client, url, key } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url);
                if let Some(key) = key {
                    config = config.auth_header(key);
                }
                ().serve(StreamableHttpClientTransport::with_client(client, config)).await
            }
        };
        Ok(Box::new(service.map_err(|error| error.to_string())?) as _)
    })
}

impl Session for RunningService<RoleClient, ()> {
    fn tools(&self) -> Pending<'_, Vec<Tool>> {
        Box::pin(async {
            let listed = self.list_all_tools().await.map_err(|error| error.to_string())?;
            let tools = listed.iter().map(|tool| Tool {
                name: tool.name.to_string(),
                description: tool.description.as_deref().unwrap_or_default().to_owned(),
                schema: json!(tool.input_schema),
                is_read_only: tool
                    .annotations
                    .as_ref()
                    .is_some_and(|hints| hints.read_only_hint == Some(true)),
            });
            Ok(tools.collect())
        })
    }

    fn call(&self, tool: String, arguments: Map<String, Value>) -> Pending<'_, Result<Value, String>> {
        Box::pin(async {
            match self.call_tool(CallToolRequestParams::new(tool).with_arguments(arguments)).await {
                Ok(result) if result.is_error == Some(true) => Ok(Err(json!(result.content).to_string())),
                Ok(result) => {
                    Ok(Ok(json!({ "content": result.content, "structured": result.structured_content })))
                }
                Err(ServiceError::McpError(refusal)) if refusal.code == ErrorCode::INVALID_PARAMS => {
                    Ok(Err(refusal.message.into_owned()))
                }
                Err(error) => Err(error.to_string()),
            }
        })
    }

    fn is_closed(&self) -> bool {
        self.is_transport_closed()
    }

    fn close(self: Box<Self>) -> Pending<'static, ()> {
        Box::pin(async { self.cancel().await.map(drop).map_err(|error| error.to_string()) })
    }
}
