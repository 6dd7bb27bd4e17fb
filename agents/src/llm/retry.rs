//! Whether a request that failed is tried again, and when.
#![allow(clippy::disallowed_methods, reason = "retries are in real time and never reach an episode")]

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

/// For a failure that is not an overload.
const TRIES: u32 = 6;
/// How long an overloaded provider may answer nobody. A quota by the minute is back well within it.
const PATIENCE: Duration = Duration::from_secs(180);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// A reset header says when a quota will be full, and there is room in it sooner.
const LONGEST_RESET: Duration = Duration::from_secs(60);
/// A 429 with one of these will not pass with time.
const HOPELESS: [&str; 3] = ["insufficient_quota", "spend_limit_reached", "Request too large"];

/// What one try came to.
#[derive(Default)]
pub(super) struct Response {
    /// 0 if the server could not be reached.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub(super) enum Next {
    /// `for_all` if other requests to the provider must wait too.
    Wait { pause: Duration, for_all: bool },
    /// With more to say than the response does, or else empty.
    GiveUp(String),
}

impl Response {
    pub fn is_overload(&self) -> bool {
        matches!(self.status, 429 | 503 | 529)
    }

    /// `tries` counts this one. `overloaded_for` is how long the provider has been turning every request away.
    pub fn next(&self, tries: u32, overloaded_for: Duration) -> Next {
        let can_pass = matches!(self.status, 0 | 200 | 408 | 409 | 429 | 500..)
            && !HOPELESS.iter().any(|sign| self.body.contains(sign));
        if !can_pass || (tries >= TRIES && !self.is_overload()) {
            return Next::GiveUp(String::new());
        }
        if tries >= TRIES && overloaded_for >= PATIENCE {
            return Next::GiveUp(format!(" (it has answered no request for {} s)", overloaded_for.as_secs()));
        }
        match self.retry_after().or_else(|| self.quota_reset()) {
            Some(told) if told > PATIENCE => {
                Next::GiveUp(format!(" (it asks for a wait of {} s)", told.as_secs()))
            }
            // A server that always says "now" must not be asked in a tight loop.
            Some(told) => Next::Wait { pause: told.max(Duration::from_millis(50) * tries), for_all: true },
            None => Next::Wait { pause: backoff(tries), for_all: self.status == 429 },
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }

    fn retry_after(&self) -> Option<Duration> {
        let millis = self.header("retry-after-ms").and_then(|text| text.parse::<f64>().ok());
        let precise = millis.and_then(|millis| Duration::try_from_secs_f64(millis / 1e3).ok());
        precise.or_else(|| time_until(self.header("retry-after")?))
    }

    /// From `x-ratelimit-reset-tokens`, `anthropic-ratelimit-requests-reset` and their like.
    fn quota_reset(&self) -> Option<Duration> {
        if self.status != 429 {
            return None;
        }
        let names = self.headers.keys().map(|name| name.as_str());
        let resets = names.filter(|name| name.contains("ratelimit") && name.contains("reset"));
        // Some tokens may be left, and still too few.
        let spent = resets.filter(|name| {
            name.contains("tokens")
                || self.header(&name.replace("reset", "remaining")).is_none_or(|left| left == "0")
        });
        let longest = spent.filter_map(|name| time_until(self.header(name)?)).max()?;
        Some(longest.min(LONGEST_RESET))
    }
}

/// Doubles with each try. Part of it is random, so that workers do not all come back at once.
fn backoff(tries: u32) -> Duration {
    let whole = Duration::from_millis(75_u64 << tries.min(10)).min(LONGEST_BACKOFF);
    whole.mul_f64(0.5 + (RandomState::new().hash_one(tries) % 500) as f64 / 1e3)
}

/// Reads seconds, a Unix time in seconds or milliseconds, a span such as `1m30s`, or a date of RFC 3339 or of HTTP.
fn time_until(text: &str) -> Option<Duration> {
    let now = Timestamp::now();
    let seconds = if let Ok(number) = text.parse::<f64>() {
        let since_epoch = now.as_duration().as_secs_f64();
        if number > 1e12 {
            number / 1e3 - since_epoch
        } else if number > 1e9 {
            number - since_epoch
        } else {
            number
        }
    } else if let Ok(span) = text.parse::<SignedDuration>() {
        span.as_secs_f64()
    } else {
        let date = text.parse::<Timestamp>().or_else(|_| DateTimeParser::new().parse_timestamp(text)).ok()?;
        date.duration_since(now).as_secs_f64()
    };
    Duration::try_from_secs_f64(seconds).ok()
}
