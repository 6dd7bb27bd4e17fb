//! What providers' many ways of saying no come down to.

use alloy_json_rpc::ErrorPayload;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Too many requests: everyone waits, then tries again.
    Throttled,
    /// Lost, cut short or garbled: worth many tries, once the endpoint has shown that it is an RPC at all.
    Transient,
    /// The provider says that it is in trouble itself: worth many tries.
    Unavailable,
    BatchTooLarge,
    /// Logs were asked for from too many blocks at once.
    TooWide,
    /// The provider understood and said no. Behind a load balancer another node may say yes, so it gets a few tries.
    Refused,
    /// As `Refused`, for a block whose state is gone.
    Pruned,
    /// No retry can help.
    Final,
}

#[derive(Clone, Debug)]
pub(super) struct Trouble {
    pub kind: Kind,
    pub cause: String,
}

impl Trouble {
    pub fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into() }
    }

    /// Also under a status that is worth retrying, where the words say so.
    pub fn is_pruned(&self) -> bool {
        self.kind == Kind::Pruned
            || (self.kind == Kind::Unavailable && tells_of_pruning(&self.cause.to_lowercase()))
    }

    /// Providers give this under the codes that they also throttle and fail with, so only the words tell.
    pub fn about_logs(self) -> Self {
        let signs = [
            "range",
            "more than",
            "too large",
            "too big",
            "response size",
            "many results",
            "many logs",
            "timed out",
            "timeout",
        ];
        let cause = self.cause.to_lowercase();
        let is_rate = self.tells_of_rate() && !cause.contains("range");
        let is_too_wide =
            self.kind != Kind::Final && !is_rate && signs.iter().any(|sign| cause.contains(sign));
        if is_too_wide { Self { kind: Kind::TooWide, ..self } } else { self }
    }

    pub fn tells_of_rate(&self) -> bool {
        let cause = self.cause.to_lowercase();
        ["rate", "per second", "requests", "batch"].iter().any(|sign| cause.contains(sign))
    }

    /// The statuses that settle the matter whatever the body says.
    pub fn of_status(status: u16, body: &str) -> Option<Self> {
        let (kind, meaning) = match status {
            429 => (Kind::Throttled, "too many requests"),
            413 => (Kind::BatchTooLarge, "the request is too large"),
            402 => (Kind::Final, "the quota is spent"),
            401 => (Kind::Final, "the API key was not accepted"),
            _ => return None,
        };
        Some(Self::new(kind, format!("HTTP {status}: {meaning}{}", quoted(body))))
    }

    /// For a body that is not JSON-RPC, which is how some gateways throttle.
    pub fn of_other_body(status: u16, body: &str) -> Self {
        let kind = match status {
            403..=405 => Kind::Refused,
            _ if is_passing(status) => Kind::Unavailable,
            _ => Kind::Transient,
        };
        Self::new(kind, format!("HTTP {status}, with a body that is not JSON-RPC{}", quoted(body)))
    }

    pub fn of_error(status: u16, error: &ErrorPayload<Value>) -> Self {
        let message = error.message.to_lowercase();
        let kind = match error.code {
            -32014 => Kind::BatchTooLarge,
            _ if is_passing(status) => Kind::Unavailable,
            // proxyd's, when its nodes are down or slow.
            -32011 | -32015 => Kind::Unavailable,
            _ if message.contains("batch") => Kind::BatchTooLarge,
            _ if tells_of_pruning(&message) => Kind::Pruned,
            -32016 | -32005 | -32007 | 429 => Kind::Throttled,
            _ if error.is_retry_err() => Kind::Throttled,
            -32603 => Kind::Pruned,
            _ => Kind::Refused,
        };
        let status = if status == 200 { String::new() } else { format!("HTTP {status}, ") };
        Self::new(kind, format!("{status}error {}: {}", error.code, error.message))
    }
}

fn tells_of_pruning(lower_case: &str) -> bool {
    let signs = ["missing trie node", "pruned", "historical state", "archive", "state is not available"];
    signs.iter().any(|sign| lower_case.contains(sign))
}

fn is_passing(status: u16) -> bool {
    matches!(status, 408 | 500..)
}

fn quoted(body: &str) -> String {
    if body.trim().is_empty() { String::new() } else { format!(" ({})", body.trim()) }
}
