//! A patient client for an RPC provider that is slow, metered and flaky.
#![allow(clippy::disallowed_methods, reason = "retries are in real time and never reach an episode")]

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use alloy_json_rpc::{Id, ResponsePacket, ResponsePayload};
use gauntlet_model::text::decode;
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::Value;

use super::limiter::Limiter;
use super::progress::Progress;
use super::trouble::{Kind, Trouble};
use crate::rpc::{Endpoint, Question};
use crate::{ChainError, WaitClock};

pub(super) const LARGEST_BATCH: usize = 50;
const FIRST_BACKOFF: Duration = Duration::from_millis(40);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Tries for a plain refusal, and for an endpoint that has never answered.
const FEW_TRIES: u32 = 5;
/// A provider that throttles is alive, so it is given this many times the usual patience.
const THROTTLE_PATIENCE: u32 = 6;

/// Of what a provider says, this many characters are shown.
const WORDS_KEPT: usize = 400;

/// How to treat a provider.
#[derive(Clone, Copy, Debug)]
pub struct ProviderPolicy {
    /// Calls a second, over all workers. Without it, only the provider's own throttling sets the pace.
    pub rate: Option<u32>,
    /// For one request.
    pub timeout: Duration,
    /// How long to keep retrying while nothing gets through.
    pub patience: Duration,
}

impl Default for ProviderPolicy {
    fn default() -> Self {
        Self { rate: None, timeout: Duration::from_secs(10), patience: Duration::from_secs(20) }
    }
}

/// One provider, shared by every fork and worker that uses it.
pub struct Upstream {
    endpoint: Endpoint,
    host: String,
    /// The parts of the URL that may be a key, in case the provider echoes them.
    secrets: Vec<String>,
    patience: Duration,
    limiter: Limiter,
    batch_size: AtomicUsize,
    answered: AtomicU64,
    has_throttled: AtomicBool,
    waits: WaitClock,
    progress: Progress,
    /// Once one request has given up, others fail at once until then, or a batch would wait for hours.
    down: Mutex<Option<(Instant, Trouble)>>,
}

impl Upstream {
    /// Opens no connection yet.
    pub fn new(url: &str, policy: ProviderPolicy) -> Result<Self, ChainError> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url
            .ok_or_else(|| ChainError::BadWorld("the fork URL must start with http:// or https://".into()))?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let pieces =
            [url.username(), url.password().unwrap_or_default(), url.path(), url.query().unwrap_or_default()];
        let pieces = pieces.iter().flat_map(|piece| piece.split(['/', '&', '=']));
        Ok(Self {
            host: format!("{}{port}", url.host_str().unwrap_or_default()),
            secrets: pieces.filter(|piece| piece.len() >= 5).map(str::to_owned).collect(),
            endpoint: Endpoint::new(url, policy.timeout)?,
            patience: policy.patience,
            limiter: Limiter::new(policy.rate),
            // Under a low limit, one large batch would be the very burst that the limit forbids.
            batch_size: policy
                .rate
                .map_or(LARGEST_BATCH, |rate| (rate as usize / 4).clamp(1, LARGEST_BATCH))
                .into(),
            answered: AtomicU64::new(0),
            has_throttled: AtomicBool::new(false),
            waits: WaitClock::default(),
            progress: Progress::new(|_| ()),
            down: Mutex::new(None),
        })
    }

    /// Has it tell `notify` how long fetches are going.
    #[must_use]
    pub fn with_progress(self, notify: fn(&str)) -> Self {
        Self { progress: Progress::new(notify), ..self }
    }

    /// The part of the URL that is safe to show.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// How many calls the provider has answered.
    pub fn calls_answered(&self) -> u64 {
        self.answered.load(Ordering::Relaxed)
    }

    pub(super) fn has_throttled(&self) -> bool {
        self.has_throttled.load(Ordering::Relaxed)
    }

    pub(super) fn time_waited(&self) -> Duration {
        self.waits.total()
    }

    pub(super) fn expect(&self, keys: usize) {
        self.progress.expect(&self.host, keys);
    }

    /// Asks once, whatever comes of it.
    pub(super) fn probe(&self, question: Question) -> Option<Trouble> {
        self.limiter.wait(1);
        self.try_batch(&[question], &[0], &mut [None]).0.map(|trouble| self.fit_to_show(trouble))
    }

    /// Gets an answer to every question, in order, in as few round trips as the provider allows.
    pub(super) fn ask(&self, questions: &[Question]) -> Result<Vec<Value>, Trouble> {
        let _waiting = self.waits.start();
        let mut answers = vec![None; questions.len()];
        let mut failures = 0;
        let mut refusals = 0;
        let mut last_progress = Instant::now();
        let mut answered_before = self.calls_answered();
        loop {
            let open = (0..questions.len()).filter(|index| answers[*index].is_none());
            let batch: Vec<usize> = open.take(self.batch_size.load(Ordering::Relaxed)).collect();
            if batch.is_empty() {
                return Ok(answers.into_iter().flatten().collect());
            }
            if let Some((_, trouble)) = self.down.lock().as_ref().filter(|(until, _)| Instant::now() < *until)
            {
                return Err(trouble.clone());
            }
            self.limiter.wait(batch.len());
            let (trouble, retry_after) = self.try_batch(questions, &batch, &mut answers);
            if batch.iter().any(|index| answers[*index].is_some()) {
                (failures, refusals, last_progress) = (0, 0, Instant::now());
            }
            let answered = self.calls_answered();
            let Some(trouble) = trouble.map(|trouble| self.fit_to_show(trouble)) else {
                self.progress.answered(&self.host, answered, self.time_waited());
                continue;
            };
            let trouble = if questions[batch[0]].0 == "eth_getLogs" { trouble.about_logs() } else { trouble };
            if trouble.kind == Kind::BatchTooLarge && batch.len() > 1 {
                self.batch_size.fetch_min(batch.len() / 2, Ordering::Relaxed);
                continue;
            }
            failures += 1;
            // A bare "limit exceeded" that does not pass is about the blocks that were asked for.
            let asked = &questions[batch[0]].1[0];
            let is_wide = asked["fromBlock"] != asked["toBlock"];
            if is_wide && failures > 2 && trouble.kind == Kind::Throttled && !trouble.tells_of_rate() {
                return Err(Trouble { kind: Kind::TooWide, ..trouble });
            }
            // While others get through, it is only this request's turn that has not come.
            let others_got_through = std::mem::replace(&mut answered_before, answered) < answered;
            if trouble.kind == Kind::Throttled && others_got_through {
                last_progress = Instant::now();
            }
            let waited = last_progress.elapsed();
            let is_down = match trouble.kind {
                Kind::TooWide => return Err(trouble),
                Kind::Final => true,
                Kind::Throttled => waited > self.patience * THROTTLE_PATIENCE,
                Kind::Transient if self.calls_answered() == 0 => {
                    failures > FEW_TRIES + 2 || waited > self.patience
                }
                Kind::Transient | Kind::Unavailable => failures >= FEW_TRIES && waited > self.patience,
                Kind::Refused | Kind::Pruned | Kind::BatchTooLarge => {
                    refusals += 1;
                    if refusals >= FEW_TRIES {
                        return Err(trouble);
                    }
                    false
                }
            };
            if is_down {
                *self.down.lock() = Some((Instant::now() + self.patience * 3, trouble.clone()));
                return Err(trouble);
            }
            self.progress.failed(&self.host, answered, self.time_waited(), &trouble.cause);
            let wait = backoff(if others_got_through { 1 } else { failures })
                .max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
            if trouble.kind == Kind::Throttled {
                self.has_throttled.store(true, Ordering::Relaxed);
                self.limiter.pause(wait);
                // A batch larger than the provider's allowance for one second would never get through.
                if failures > 2 {
                    self.batch_size.fetch_min((batch.len() / 2).max(1), Ordering::Relaxed);
                }
            } else {
                std::thread::sleep(wait);
            }
        }
    }

    /// Sends the questions at `batch` once and fills in what was answered.
    fn try_batch(
        &self,
        questions: &[Question],
        batch: &[usize],
        answers: &mut [Option<Value>],
    ) -> (Option<Trouble>, Option<Duration>) {
        let reply =
            match self.endpoint.exchange(&batch.iter().map(|index| &questions[*index]).collect::<Vec<_>>()) {
                Ok(reply) => reply,
                Err(cause) => return (Some(Trouble::new(Kind::Transient, cause)), None),
            };
        let body = decode(&reply.body);
        if let Some(trouble) = Trouble::of_status(reply.status, &body) {
            return (Some(trouble), reply.retry_after);
        }
        let responses = match reply.packet {
            Some(ResponsePacket::Batch(responses)) => responses,
            Some(ResponsePacket::Single(response)) => vec![response],
            None => return (Some(Trouble::of_other_body(reply.status, &body)), reply.retry_after),
        };
        let one_for_all = responses.len() == 1 && batch.len() > 1;
        let mut trouble = None;
        for response in responses {
            let index = if let Id::Number(id) = response.id { batch.get(id as usize) } else { None };
            match (response.payload, index) {
                // Only a block may be null. Null state is no answer, and must never become zero.
                (ResponsePayload::Success(Value::Null), Some(index))
                    if !questions[*index].0.contains("Block") => {}
                (ResponsePayload::Success(answer), Some(index)) => {
                    answers[*index] = Some(answer);
                    self.answered.fetch_add(1, Ordering::Relaxed);
                }
                (ResponsePayload::Success(_), None) => {}
                (ResponsePayload::Failure(error), _) => {
                    let mut failure = Trouble::of_error(reply.status, &error);
                    if one_for_all && failure.kind == Kind::Refused {
                        failure.kind = Kind::BatchTooLarge;
                    }
                    trouble = Some(failure);
                }
            }
        }
        let incomplete = batch.iter().any(|index| answers[*index].is_none());
        let unanswered = || Trouble::new(Kind::Transient, "the reply left a call unanswered");
        (incomplete.then(|| trouble.unwrap_or_else(unanswered)), reply.retry_after)
    }

    /// Secrets go before the text is cut, or half of one could stay.
    fn fit_to_show(&self, trouble: Trouble) -> Trouble {
        let text = self.secrets.iter().fold(trouble.cause, |text, secret| text.replace(secret, "***"));
        let one_line = gauntlet_model::redact_urls(&text).split_whitespace().collect::<Vec<_>>().join(" ");
        let kept: String = one_line.chars().take(WORDS_KEPT).collect();
        Trouble::new(trouble.kind, gauntlet_model::text::printable(&kept))
    }
}

/// Doubles with each failure. The jitter keeps workers, and other processes, from retrying in step.
fn backoff(failures: u32) -> Duration {
    let full = (FIRST_BACKOFF * (1 << failures.min(10))).min(LONGEST_BACKOFF);
    let jitter = RandomState::new().hash_one(failures) % 500;
    full * (500 + jitter as u32) / 1000
}
