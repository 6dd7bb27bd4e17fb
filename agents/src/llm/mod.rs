//! Agents that are language models, and the relay for programs that call one themselves.

mod api;
mod cache;
pub mod calls;
mod chat;
mod ledger;
mod provider;
mod question;
mod relay;
mod retry;
mod turn;

use std::sync::Arc;

use gauntlet_gate::schema_of;
use gauntlet_model::{Decimal, Problem, Span, from_value, tool_matches};
use serde::Deserialize;
use serde_json::{Map, Value};

use self::api::Api;
pub(crate) use self::chat::Chat;
use self::provider::Provider;
pub use self::relay::{Relay, Relayed};
use crate::{Agent, Link, Stop, ToolProvider, Turn};

/// An `llm` table.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default)]
    api: Api,
    base_url: Option<String>,
    model: String,
    prompt: Option<String>,
    prompt_file: Option<String>,
    api_key_env: Option<String>,
    temperature: Option<Decimal>,
    top_p: Option<Decimal>,
    max_tokens: Option<u32>,
    /// Goes into each request as it is.
    #[serde(default)]
    extra: Map<String, Value>,
    every: Option<Span>,
    enabled_tools: Option<Vec<String>>,
    max_rounds: Option<usize>,
    token_budget: Option<u64>,
    /// How many earlier turns it is shown.
    history: Option<usize>,
    max_repeats: Option<usize>,
    chain_len: Option<usize>,
}

pub struct Model {
    settings: Settings,
    provider: Provider,
    prompt: String,
}

impl Model {
    /// `text_of` gives the text of a file that the scenario names.
    pub fn new(
        written: &Value,
        tools: &dyn ToolProvider,
        link: Link,
        text_of: &dyn Fn(&str) -> String,
    ) -> Result<Self, Problem> {
        let settings: Settings = from_value(written)?;
        let prompt = match (&settings.prompt, &settings.prompt_file) {
            (Some(prompt), None) => prompt.clone(),
            (None, Some(file)) => text_of(file),
            _ => return Err(Problem::new("a model has either a `prompt` or a `prompt_file`")),
        };
        if let Some((key, _)) = [("max_rounds", settings.max_rounds), ("max_repeats", settings.max_repeats)]
            .into_iter()
            .find(|(_, value)| *value == Some(0))
        {
            return Err(Problem::new("this must be 1 or more").at(key));
        }
        if let Some(key) = settings.extra.keys().find(|key| settings.api.reserves(key)) {
            return Err(Problem::new("Gauntlet sets this itself").at(key).at("extra"));
        }
        let on_chain = tools.on_chain().all().iter().map(|tool| tool.name.to_owned());
        let known: Vec<_> = on_chain.chain(tools.off_chain().into_iter().map(|tool| tool.name)).collect();
        if let Some(stray) = settings
            .enabled_tools
            .iter()
            .flatten()
            .find(|pattern| !known.iter().any(|name| tool_matches(pattern, name)))
        {
            return Err(Problem::unknown("tool", stray, known).at("enabled_tools"));
        }
        let provider =
            Provider::new(settings.api, settings.base_url.as_deref(), settings.api_key_env.as_deref(), link)?;
        Ok(Self { settings, provider, prompt })
    }

    /// The JSON Schema of an `llm` table.
    pub fn schema() -> Value {
        schema_of::<Settings>()
    }

    fn enables(&self, tool: &str) -> bool {
        self.settings
            .enabled_tools
            .as_ref()
            .is_none_or(|patterns| patterns.iter().any(|pattern| tool_matches(pattern, tool)))
    }
}

/// Its conversation is kept in the agent's memory, so that it outlasts a branch that changes the prompt.
#[derive(Clone)]
pub struct Llm(pub Arc<Model>);

impl Agent for Llm {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        if turn.is_due(self.0.settings.every.unwrap_or_default()) {
            self.0.converse(turn, None).map(drop)
        } else {
            Ok(())
        }
    }
}
