//! What lies outside an episode: models, MCP servers and the user. All of a run's episodes share one way to them.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anymap3::Map;
use gauntlet_chain::{ChainError, WaitClock};
use gauntlet_gate::{Reply, SharedState};
use gauntlet_model::Problem;
use parking_lot::Mutex;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// Whether strategies in Python may run, though it is sealed to all else.
    trusts_python: bool,
    /// Runs while a request to a model waits for its turn or to be tried again, and not while the model thinks.
    pub(crate) waits: WaitClock,
    /// One of each type: the models' clients, and the MCP servers' connections.
    services: Mutex<Map<dyn Any + Send + Sync>>,
    pub(crate) terminal: Mutex<()>,
}

impl Outside {
    pub fn open(options: OutsideOptions) -> Arc<Self> {
        Arc::new(Self { options: Some(options), ..Self::default() })
    }

    /// For a stored episode. Its Python is run only if the user has asked for something that needs that.
    pub fn sealed(trusts_python: bool) -> Arc<Self> {
        Arc::new(Self { trusts_python, ..Self::default() })
    }

    pub fn is_open(&self) -> bool {
        self.options.is_some()
    }

    pub fn runs_python(&self) -> bool {
        self.is_open() || self.trusts_python
    }

    /// Whether the run sets any rule for models that is not the default.
    pub fn has_model_rules(&self) -> bool {
        let usual = OutsideOptions::default();
        self.options.is_some_and(|options| {
            options.cache != usual.cache
                || options.concurrency != usual.concurrency
                || options.token_budget.is_some()
        })
    }

    /// The real time so far in which a model's provider held any request back.
    pub fn time_waited(&self) -> Duration {
        self.waits.total()
    }

    /// The run's one value of this type, which is made when it is first needed.
    pub(crate) fn service<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.services.lock().entry::<Arc<T>>().or_default().clone()
    }

    pub(crate) fn require_open(&self, what: &str) -> Result<OutsideOptions, ChainError> {
        self.options.ok_or_else(|| {
            ChainError::Upstream(format!(
                "{what} would have to be asked something that the stored episode has no answer to"
            ))
        })
    }
}

/// One agent's way to the outside.
#[derive(Clone, Default)]
pub struct Link {
    pub outside: Arc<Outside>,
    /// The scenario's folder, which has its reply cache, and in which its MCP servers are started.
    pub folder: PathBuf,
    /// While a stored episode is run again, what the outside answered then.
    pub recorded: Option<Arc<RecordedReplies>>,
}

impl Link {
    /// The stored reply to the call that is being made.
    pub(crate) fn recorded_reply(&self, shared: &SharedState) -> Option<Reply> {
        let result = self.recorded.as_ref()?.results.get(&shared.journal.next_seq())?;
        Some(Reply::of(result.clone().map_err(Problem::new)))
    }
}

/// What the outside answered in a stored episode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordedReplies {
    /// Each model's reply, in order.
    pub replies: Vec<Value>,
    /// The result of each call to the user or an MCP server, or why it was invalid, by its number.
    pub results: BTreeMap<u32, Result<Value, String>>,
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
