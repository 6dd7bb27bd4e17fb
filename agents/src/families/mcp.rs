//! Three tools for each MCP server: one to search its tools, one to describe one, and one to invoke one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gauntlet_chain::{ChainError, net};
use gauntlet_gate::{Declared, Reply};
use gauntlet_mcp::client;
use gauntlet_mcp::client::{Session, Transport};
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::verbs::{declare, parse};
use crate::outside::{api_key, plain_url};
use crate::{Link, Stop, Turn};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Verb {
    /// Finds the tools of an MCP server that fit some words.
    Search {
        query: String,
        /// How many to give (default 5).
        top_k: Option<usize>,
    },
    /// Gives the description and the arguments' schema of one of an MCP server's tools.
    Describe { tool: String },
    /// Calls one of an MCP server's tools.
    Invoke {
        tool: String,
        #[serde(default)]
        arguments: Map<String, Value>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
struct Address {
    #[serde(default)]
    command: Vec<String>,
    url: Option<String>,
    api_key_env: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Server {
    name: String,
    address: Address,
}

struct Connection {
    session: Box<dyn Session>,
    tools: Vec<Declared>,
}

/// Each server is started or reached once for a whole run, when it is first needed.
#[derive(Default)]
struct Connections(tokio::sync::Mutex<BTreeMap<(Address, PathBuf), Arc<Connection>>>);

impl Drop for Connections {
    fn drop(&mut self) {
        let open = std::mem::take(self.0.get_mut()).into_values().filter_map(Arc::into_inner);
        for (Connection { session, .. }, runtime) in
            open.filter_map(|connection| Some((connection, net::runtime().ok()?)))
        {
            runtime.spawn(session.close());
        }
    }
}

impl Server {
    pub fn new(name: &str, settings: &Value) -> Result<Self, Problem> {
        let address: Address = from_value(settings)?;
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            || address.command.is_empty() == address.url.is_none()
        {
            return Err(Problem::new("an MCP server has a plain name, and either a `command` or a `url`"));
        }
        if let Some(url) = &address.url {
            plain_url(url).map_err(|problem| problem.at("url"))?;
        }
        Ok(Self { name: name.to_owned(), address })
    }

    pub fn tools(&self) -> Vec<Declared> {
        declare::<Verb>("mcp_")
            .into_iter()
            .map(|tool| Declared { name: format!("{}_{}", tool.name, self.name), ..tool })
            .collect()
    }

    pub fn verb_of<'a>(&self, tool: &'a str) -> Option<&'a str> {
        let (verb, name) = tool.strip_prefix("mcp_")?.split_once('_')?;
        (name == self.name && ["search", "describe", "invoke"].contains(&verb)).then_some(verb)
    }

    pub fn call(&self, turn: &mut Turn, link: &Link, verb: &str, args: &Value) -> Result<Reply, Stop> {
        let verb = match (link.recorded_reply(turn.shared), parse(verb, args)) {
            (Some(reply), _) => return Ok(reply),
            (None, Err(problem)) => return Ok(Reply::of(Err(problem))),
            (None, Ok(verb)) => verb,
        };
        let key = api_key(self.address.api_key_env.as_deref())?;
        link.outside.require_open("an MCP server")?;
        let connections = link.outside.service::<Connections>();
        let answer = turn.wait(async {
            self.connect(&connections, &link.folder, key.clone()).await?.answer(verb).await
        })?;
        let scrubbed = |cause: String| key.iter().fold(cause, |cause, key| cause.replace(key, "***"));
        Ok(Reply::of(answer.map_err(|cause| {
            ChainError::Upstream(format!("the MCP server `{}` failed: {}", self.name, scrubbed(cause)))
        })?))
    }

    async fn connect(
        &self,
        connections: &Connections,
        folder: &Path,
        key: Option<String>,
    ) -> Result<Arc<Connection>, String> {
        let mut open = connections.0.lock().await;
        let id = (self.address.clone(), folder.to_owned());
        if let Some(connection) = open.get(&id).filter(|connection| !connection.session.is_closed()) {
            return Ok(connection.clone());
        }
        let transport = match (&self.address.url, self.address.command.split_first()) {
            (None, Some((program, args))) => {
                let mut command = std::process::Command::new(program);
                command.args(args).current_dir(folder);
                Transport::Program(command)
            }
            (url, _) => {
                let url =
                    plain_url(url.as_deref().unwrap_or_default()).map_err(|problem| problem.to_string())?;
                let client =
                    net::client(&url, Duration::from_secs(3_600)).map_err(|error| error.to_string())?;
                Transport::Http { client, url: url.into(), key }
            }
        };
        let session = client::connect(transport).await?;
        let listed = session.tools().await?;
        let tools = listed.into_iter().map(|tool| Declared {
            name: tool.name,
            description: tool.description,
            schema: tool.schema,
        });
        Ok(open
            .entry(id)
            .insert_entry(Arc::new(Connection { tools: tools.collect(), session }))
            .get()
            .clone())
    }
}

impl Connection {
    /// The outer error is the server's failure, and the inner one the agent's mistake.
    async fn answer(&self, verb: Verb) -> Result<Result<Value, Problem>, String> {
        let find = |name: &str| {
            self.tools.iter().find(|tool| tool.name == name).ok_or_else(|| {
                Problem::unknown("tool", name, self.tools.iter().map(|tool| &tool.name)).at("tool")
            })
        };
        let (tool, arguments) = match verb {
            Verb::Search { query, top_k } => return Ok(Ok(search(&self.tools, &query, top_k.unwrap_or(5)))),
            Verb::Describe { tool } => return Ok(find(&tool).map(|tool| json!(tool))),
            Verb::Invoke { tool, .. } if let Err(problem) = find(&tool) => return Ok(Err(problem)),
            Verb::Invoke { tool, arguments } => (tool, arguments),
        };
        Ok(self.session.call(tool, arguments).await?.map_err(Problem::new))
    }
}

/// By how many of the words a tool has. One in its name counts for three.
fn search(tools: &[Declared], query: &str, count: usize) -> Value {
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(str::to_lowercase).collect();
    let hits = |text: &str| words.iter().filter(|word| text.to_lowercase().contains(*word)).count();
    let mut scored: Vec<_> = tools
        .iter()
        .map(|tool| (3 * hits(&tool.name) + hits(&tool.description), tool))
        .filter(|(score, _)| *score > 0 || words.is_empty())
        .collect();
    scored.sort_by_key(|(score, tool)| (std::cmp::Reverse(*score), &tool.name));
    json!({ "tools": scored.iter().take(count).map(|(_, tool)| json!({ "name": tool.name, "description": tool.description })).collect::<Value>() })
}
