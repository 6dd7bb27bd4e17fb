//! What lies outside an episode: models, MCP servers and the user. All of a run's episodes share one way to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use gauntlet_chain::ChainError;
use gauntlet_model::Problem;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::families::mcp::Connections;
use crate::llm::Providers;
use crate::{Reply, Scene};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CacheMode {
    /// A model is asked only for what the cache lacks.
    #[default]
    Use,
    /// It is asked afresh, and the cache takes the new replies.
    Refresh,
    /// A miss is an error.
    Only,
}

#[derive(Clone, Copy, Debug)]
pub struct OutsideOptions {
    pub cache: CacheMode,
    /// Requests to models at a time.
    pub concurrency: usize,
    /// Tokens that the run may pay for.
    pub token_budget: Option<u64>,
    /// Whether a question that the scenario does not answer is put at the terminal.
    pub interactive: bool,
}

impl Default for OutsideOptions {
    fn default() -> Self {
        Self { cache: CacheMode::Use, concurrency: 64, token_budget: None, interactive: false }
    }
}

/// The default is sealed: it asks nobody and starts nothing, so a stranger's export can be run safely.
#[derive(Default)]
pub struct Outside {
    pub(crate) options: Option<OutsideOptions>,
    pub(crate) providers: Providers,
    pub(crate) connections: Connections,
    pub(crate) terminal: parking_lot::Mutex<()>,
}

impl Outside {
    pub fn open(options: OutsideOptions) -> Arc<Self> {
        Arc::new(Self { options: Some(options), ..Self::default() })
    }

    pub fn is_open(&self) -> bool {
        self.options.is_some()
    }

    /// The real time so far in which a model's provider held any request back.
    pub fn time_waited(&self) -> std::time::Duration {
        self.providers.waits.total()
    }

    pub(crate) fn require_open(&self, what: &str) -> Result<OutsideOptions, ChainError> {
        self.options.ok_or_else(|| {
            ChainError::Upstream(format!(
                "{what} would have to be asked something that the stored episode has no answer to"
            ))
        })
    }
}

/// What the outside answered in a stored episode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tape {
    /// Each model's reply, in order.
    pub replies: Vec<Value>,
    /// The result of each call to the user or an MCP server, or why it was invalid, by its number.
    pub results: BTreeMap<u32, Result<Value, String>>,
}

impl Scene {
    /// The stored reply to the call that is being made.
    pub(crate) fn taped(&self) -> Option<Reply> {
        let result = self.tape.as_ref()?.results.get(&self.journal.next_seq())?;
        Some(Reply::of(result.clone().map_err(Problem::new)))
    }
}

/// A URL that is safe to store with a scenario.
pub(crate) fn plain_url(text: &str) -> Result<Url, Problem> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Problem::new("this must start with http:// or https://"))?;
    if url.query().is_some() || url.password().is_some() || !url.username().is_empty() {
        return Err(Problem::new("this URL is stored, so it cannot hold a key")
            .help("name the key's variable with `api_key_env`"));
    }
    Ok(url)
}

/// The key in an environment variable.
pub(crate) fn api_key(variable: Option<&str>) -> Result<Option<String>, ChainError> {
    let read = |name| {
        let key = std::env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        key.ok_or_else(|| {
            ChainError::Upstream(format!(
                "the environment variable {name}, which is to hold the API key, is not set"
            ))
        })
    };
    variable.map(read).transpose()
}

/// Waits for a future, but not past the end of the episode's time.
pub(crate) fn wait<T>(turn: &mut crate::Turn, work: impl Future<Output = T>) -> Result<T, crate::Stop> {
    let (runtime, mut work) = (gauntlet_chain::net::runtime()?, std::pin::pin!(work));
    loop {
        turn.check_in()?;
        if let Ok(done) = runtime
            .block_on(async { tokio::time::timeout(std::time::Duration::from_millis(100), &mut work).await })
        {
            return Ok(done);
        }
    }
}
