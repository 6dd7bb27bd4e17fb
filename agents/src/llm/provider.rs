//! Getting a reply: from the cache, or from a provider, patiently and within the run's limits.
#![allow(clippy::disallowed_methods, reason = "retries are in real time and never reach an episode")]

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gauntlet_chain::{ChainError, net};
use gauntlet_model::Problem;
use gauntlet_model::text::decode;
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use super::api::Api;
use super::question::{Question, Received};
use super::retry::{Next, Response};
use crate::outside::{api_key, plain_url};
use crate::{CacheMode, Link, OutsideOptions, Stop, Turn};

const REQUEST_LIMIT: Duration = Duration::from_secs(600);

/// One agent's way to a server of models.
pub(super) struct Provider {
    pub api: Api,
    pub root: Url,
    /// The environment variable that holds the key. `None` sends no key.
    pub key_variable: Option<String>,
    pub link: Link,
}

/// Why there is no reply.
pub(super) struct Failure {
    pub cause: String,
    /// The status and the body, if the provider found fault with the request itself.
    pub rejection: Option<(u16, String)>,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, rejection: None }
    }
}

impl Failure {
    /// The episode's `error`.
    pub fn stop(&self, question: &Question) -> Stop {
        ChainError::Upstream(format!("{}: {}", question.subject(), self.cause)).into()
    }
}

/// What a run's requests share.
#[derive(Default)]
struct Shared {
    slots: OnceLock<Semaphore>,
    servers: Mutex<BTreeMap<Url, Arc<Server>>>,
    /// For each entry, whether this run has filled it. Two episodes with one request must get one reply.
    entries: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<bool>>>>,
    tokens_paid: AtomicU64,
}

struct Server {
    client: reqwest::Client,
    /// When it may next be asked.
    not_before: Mutex<Instant>,
    /// `None` unless it has been overloaded since its last reply.
    overloaded_since: Mutex<Option<Instant>>,
}

impl Shared {
    fn server(&self, root: &Url) -> Result<Arc<Server>, String> {
        let mut servers = self.servers.lock();
        if let Some(known) = servers.get(root) {
            return Ok(known.clone());
        }
        let server = Arc::new(Server {
            client: net::client(root, REQUEST_LIMIT).map_err(|error| error.to_string())?,
            not_before: Mutex::new(Instant::now()),
            overloaded_since: Mutex::new(None),
        });
        servers.insert(root.clone(), server.clone());
        Ok(server)
    }
}

impl Provider {
    /// A problem is at `base_url`.
    pub fn new(
        api: Api,
        base_url: Option<&str>,
        key_variable: Option<&str>,
        link: Link,
    ) -> Result<Self, Problem> {
        let (home, usual_variable) = api.home();
        let root =
            plain_url(&api.root(base_url.unwrap_or(home))).map_err(|problem| problem.at("base_url"))?;
        // The maker's usual key goes to the maker alone.
        let key_variable = key_variable.or(base_url.is_none().then_some(usual_variable));
        Ok(Self { api, root, key_variable: key_variable.map(str::to_owned), link })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{path}", self.root.path().trim_end_matches('/')));
        url
    }

    /// The outer error is that the episode must end whoever asks.
    pub fn ask(&self, turn: &mut Turn, question: &Question) -> Result<Result<Received, Failure>, Stop> {
        let options = self.link.outside.require_open("a model")?;
        if options.cache != CacheMode::Refresh
            && let Some(hit) = cached(question)
        {
            return Ok(Ok(hit));
        }
        if options.cache == CacheMode::Only {
            return Ok(Err(
                format!("its reply is not in the cache: {}", question.entry.explain_miss()).into()
            ));
        }
        let key = api_key(self.key_variable.as_deref())?;
        let shared = self.link.outside.service::<Shared>();
        turn.wait(self.fill(&shared, &options, question, key.as_deref()))
    }

    /// Asks, and caches the reply if it is whole.
    async fn fill(
        &self,
        shared: &Shared,
        options: &OutsideOptions,
        question: &Question,
        key: Option<&str>,
    ) -> Result<Received, Failure> {
        let entry = &question.entry;
        let filled = shared.entries.lock().entry(entry.path.clone()).or_default().clone();
        let mut filled = filled.lock().await;
        if *filled && let Some(hit) = cached(question) {
            return Ok(hit);
        }
        let reply = self.fetch(shared, options, question, key).await?;
        if question.said(&reply).is_none_or(|said| said.unfinished.is_none()) {
            let written = if question.is_relayed {
                entry.write_verbatim(&reply.text)
            } else {
                entry.write(&reply.json)
            };
            written.map_err(|error| format!("{}: {error}", entry.path.display()))?;
            *filled = true;
        }
        Ok(reply)
    }

    /// Time spent here is not held against the episode.
    async fn wait<T>(&self, until: impl Future<Output = T>) -> T {
        let _waiting = self.link.outside.waits.start();
        until.await
    }

    async fn fetch(
        &self,
        shared: &Shared,
        options: &OutsideOptions,
        question: &Question,
        key: Option<&str>,
    ) -> Result<Received, Failure> {
        let _slot =
            self.wait(shared.slots.get_or_init(|| Semaphore::new(options.concurrency)).acquire()).await;
        let server = shared.server(&self.root)?;
        let mut tries = 0;
        loop {
            let not_before = *server.not_before.lock();
            self.wait(sleep_until(not_before)).await;
            if let Some(budget) = options.token_budget
                && shared.tokens_paid.load(Ordering::Relaxed) >= budget
            {
                return Err(format!("the run's budget of {budget} tokens is spent").into());
            }
            let response = self.send(&server.client, question, key).await;
            tries += 1;
            if response.status == 200
                && let Some(reply) = question.receive(&response.body, false)
            {
                shared.tokens_paid.fetch_add(question.cost(&reply), Ordering::Relaxed);
                *server.overloaded_since.lock() = None;
                return Ok(reply);
            }
            let mut overloaded_for = Duration::ZERO;
            if response.is_overload() {
                overloaded_for = server.overloaded_since.lock().get_or_insert_with(Instant::now).elapsed();
            }
            let (pause, for_all) = match response.next(tries, overloaded_for) {
                Next::Wait { pause, for_all } => (pause, for_all),
                Next::GiveUp(remark) => return Err(self.failure(response, &remark)),
            };
            let resume = Instant::now() + pause;
            if for_all {
                let mut next = server.not_before.lock();
                *next = resume.max(*next);
            }
            self.wait(sleep_until(resume)).await;
        }
    }

    async fn send(&self, client: &reqwest::Client, question: &Question, key: Option<&str>) -> Response {
        let url = question.url.clone();
        let mut request = if question.body.is_empty() {
            client.get(url)
        } else {
            client.post(url).header(CONTENT_TYPE, "application/json").body(question.body.clone())
        };
        for (name, value) in self.api.headers(key) {
            if question.headers.iter().all(|(given, _)| given != name) {
                request = request.header(name, value);
            }
        }
        for (name, value) in &question.headers {
            request = request.header(name.as_str(), value.as_str());
        }
        let mut response = exchange(request)
            .await
            .unwrap_or_else(|error| Response { body: net::describe(error), ..Response::default() });
        // A server may repeat the key that it was sent.
        if let Some(key) = key.filter(|key| key.len() >= 8) {
            response.body = response.body.replace(key, "***");
        }
        response
    }

    fn failure(&self, Response { status, body, .. }: Response, remark: &str) -> Failure {
        let host = self.root.authority();
        let shown: String = body.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect();
        let cause = match status {
            0 => format!("{host} could not be reached: {shown}"),
            _ => format!("{host} gave HTTP {status}: {shown}{remark}"),
        };
        Failure { cause, rejection: matches!(status, 400 | 404 | 413 | 422).then_some((status, body)) }
    }
}

/// Release 1 cached unfinished replies too. Only one that was cut off in a call can be gone on from.
fn cached(question: &Question) -> Option<Received> {
    let is_usable = |reply: &Received| {
        question.said(reply).is_none_or(|said| said.unfinished.is_none() || said.is_cut_in_a_call())
    };
    let entries = std::iter::once(&question.entry).chain(&question.older_entry);
    entries.filter_map(|entry| question.receive(&entry.read()?, true)).find(is_usable)
}

async fn exchange(request: reqwest::RequestBuilder) -> reqwest::Result<Response> {
    let response = request.send().await?;
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    Ok(Response { status, headers, body: decode(&response.bytes().await?) })
}
