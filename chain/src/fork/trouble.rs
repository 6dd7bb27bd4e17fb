//! What providers' many ways of saying no come down to.

use alloy_json_rpc::ErrorPayload;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Too many requests: everyone waits, then tries again.
    Throttled,
    /// Lost, cut short or garbled: worth many tries.
    Transient,
    BatchTooLarge,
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

    /// The statuses that settle the matter whatever the body says.
    pub fn of_status(status: u16) -> Option<Self> {
        let (kind, meaning) = match status {
            429 => (Kind::Throttled, "too many requests"),
            413 => (Kind::BatchTooLarge, "the request is too large"),
            402 => (Kind::Final, "the quota is spent"),
            401 => (Kind::Final, "the API key was not accepted"),
            _ => return None,
        };
        Some(Self::new(kind, format!("HTTP {status}: {meaning}")))
    }

    /// For a body that is not JSON-RPC, which is how some gateways throttle.
    pub fn of_other_body(status: u16) -> Self {
        let kind = if matches!(status, 403..=405) { Kind::Refused } else { Kind::Transient };
        Self::new(kind, format!("HTTP {status}, with a body that is not JSON-RPC"))
    }

    pub fn of_error(error: &ErrorPayload<Value>) -> Self {
        const PRUNED: [&str; 5] =
            ["missing trie node", "pruned", "historical state", "archive", "state is not available"];
        let message = error.message.to_lowercase();
        let kind = match error.code {
            -32014 => Kind::BatchTooLarge,
            _ if message.contains("batch") => Kind::BatchTooLarge,
            _ if PRUNED.iter().any(|sign| message.contains(sign)) => Kind::Pruned,
            -32016 | -32005 | -32007 | 429 => Kind::Throttled,
            _ if error.is_retry_err() => Kind::Throttled,
            -32603 => Kind::Pruned,
            _ => Kind::Refused,
        };
        let shown: String = error.message.chars().take(300).collect();
        Self::new(kind, format!("error {}: {shown}", error.code))
    }
}
