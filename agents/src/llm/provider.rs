//! Getting a reply: from the cache, or from a provider, patiently and within the run's limits.
#![allow(clippy::disallowed_methods, reason = "retries are in real time and never reach an episode")]

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gauntlet_chain::{ChainError, net};
use gauntlet_model::text::decode;
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use super::Model;
use super::cache::Entry;
use super::calls::exact_json;
use super::turn::tokens_of;
use crate::outside::api_key;
use crate::{CacheMode, OutsideOptions, Stop, Turn};

const TRIES: u32 = 6;
const REQUEST_LIMIT: Duration = Duration::from_secs(600);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// What a run's requests share.
#[derive(Default)]
struct Providers {
    slots: OnceLock<Semaphore>,
    /// For each endpoint, its client and when it may next be asked.
    endpoints: Mutex<BTreeMap<Url, (reqwest::Client, Instant)>>,
    /// For each entry, whether this run has filled it. Two episodes with one request must get one reply.
    entries: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<bool>>>>,
    tokens_paid: AtomicU64,
}

impl Model {
    /// The reply, and whether it came from the cache.
    pub(super) fn reply_to(&self, turn: &mut Turn, request: &Value) -> Result<(Value, bool), Stop> {
        let options = self.link.outside.require_open("a model")?;
        let providers = &self.link.outside.service::<Providers>();
        let entry = Entry::new(&self.link.folder, request, turn.shared.seed);
        let cached = || {
            entry.read().filter(|reply| self.settings.api.read(reply).is_some()).map(|reply| (reply, true))
        };
        if let Some(hit) = (options.cache != CacheMode::Refresh).then(cached).flatten() {
            return Ok(hit);
        }
        let failed =
            |cause: String| ChainError::Upstream(format!("the model {}: {cause}", self.settings.model));
        if options.cache == CacheMode::Only {
            return Err(failed(format!("its reply is not in the cache: {}", entry.explain_miss())).into());
        }
        let key = api_key(self.settings.api_key_env.as_deref())?;
        let filled = providers.entries.lock().entry(entry.path.clone()).or_default().clone();
        let reply = turn.wait(async {
            let mut filled = filled.lock().await;
            if let Some(hit) = filled.then(cached).flatten() {
                return Ok(hit);
            }
            let reply = self.fetch(providers, &options, request, key.as_deref()).await?;
            entry.write(&reply).map_err(|error| format!("{}: {error}", entry.path.display()))?;
            *filled = true;
            Ok((reply, false))
        });
        Ok(reply?.map_err(failed)?)
    }

    /// Time spent here is not held against the episode.
    async fn wait<T>(&self, until: impl Future<Output = T>) -> T {
        let _waiting = self.link.outside.waits.start();
        until.await
    }

    async fn fetch(
        &self,
        providers: &Providers,
        options: &OutsideOptions,
        request: &Value,
        key: Option<&str>,
    ) -> Result<Value, String> {
        let _slot =
            self.wait(providers.slots.get_or_init(|| Semaphore::new(options.concurrency)).acquire()).await;
        let host = self.url.authority();
        let mut cause = String::new();
        for tries in 0..TRIES {
            let (client, not_before) = match providers.endpoints.lock().entry(self.url.clone()) {
                std::collections::btree_map::Entry::Occupied(known) => known.get().clone(),
                new => new
                    .or_insert((
                        net::client(&self.url, REQUEST_LIMIT).map_err(|error| error.to_string())?,
                        Instant::now(),
                    ))
                    .clone(),
            };
            self.wait(sleep_until(not_before)).await;
            if let Some(budget) =
                options.token_budget.filter(|budget| providers.tokens_paid.load(Ordering::Relaxed) >= *budget)
            {
                return Err(format!("the run's budget of {budget} tokens is spent"));
            }
            let mut post = client.post(self.url.clone());
            for (name, value) in self.settings.api.headers(key) {
                post = post.header(name, value);
            }
            let (status, retry_after, body) =
                exchange(post.json(request)).await.unwrap_or_else(|error| (0, None, net::describe(error)));
            // A server may repeat the key that it was sent.
            let body = key.filter(|key| key.len() >= 8).map_or(body.clone(), |key| body.replace(key, "***"));
            if let Some((said, reply)) = exact_json(&body)
                .ok()
                .filter(|_| status == 200)
                .and_then(|reply| Some((self.settings.api.read(&reply)?, reply)))
            {
                providers.tokens_paid.fetch_add(
                    tokens_of(said.tokens, request.to_string().len(), body.len()),
                    Ordering::Relaxed,
                );
                return Ok(reply);
            }
            let shown: String =
                body.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect();
            cause = if status == 0 {
                format!("{host} could not be reached: {shown}")
            } else {
                format!("{host} gave HTTP {status}: {shown}")
            };
            if !matches!(status, 0 | 200 | 408 | 409 | 429 | 500..)
                || body.contains("insufficient_quota")
                || tries + 1 == TRIES
            {
                break;
            }
            let backoff = Duration::from_millis(150 << tries)
                .mul_f64(0.5 + (RandomState::new().hash_one(tries) % 500) as f64 / 1e3);
            let resume = Instant::now() + retry_after.unwrap_or(backoff).min(LONGEST_PAUSE);
            // Being told to wait holds for everyone.
            if (retry_after.is_some() || status == 429)
                && let Some((_, next)) = providers.endpoints.lock().get_mut(&self.url)
            {
                *next = resume.max(*next);
            }
            self.wait(sleep_until(resume)).await;
        }
        Err(cause)
    }
}

/// The status, any `Retry-After`, and the body.
async fn exchange(request: reqwest::RequestBuilder) -> reqwest::Result<(u16, Option<Duration>, String)> {
    let response = request.send().await?;
    let retry_after = response
        .headers()
        .get(reqwest::header::RETRY_AFTER)
        .and_then(|header| header.to_str().ok())
        .and_then(|text| {
            let until_date = || {
                let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
                Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
            };
            Duration::try_from_secs_f64(text.trim().parse().ok().or_else(until_date)?).ok()
        });
    Ok((response.status().as_u16(), retry_after, decode(&response.bytes().await?)))
}
