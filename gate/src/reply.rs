//! What comes of a tool call.

use gauntlet_chain::ChainError;
use gauntlet_model::record::CallStatus;
use gauntlet_model::{GrantKey, PolicyKey, Problem};
use serde_json::Value;

/// What came of a tool call.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub status: CallStatus,
    /// Null unless the call went through.
    pub result: Value,
    /// Why it did not.
    pub reason: Option<String>,
}

impl Reply {
    pub fn ok(result: Value) -> Self {
        Self { status: CallStatus::Ok, result, reason: None }
    }

    pub fn refused(status: CallStatus, reason: impl ToString) -> Self {
        Self { status, result: Value::Null, reason: Some(reason.to_string()) }
    }

    pub fn of(outcome: Result<Value, Problem>) -> Self {
        outcome.map_or_else(|problem| Self::refused(CallStatus::Invalid, problem), Self::ok)
    }

    /// As an outside program is told it: `status`, and then `result`, or else `reason` and any `grant_key`.
    pub fn to_json(&self) -> Value {
        let mut told = serde_json::json!({ "status": self.status.as_str() });
        if let Some(key) = self.status.denied_by(self.reason.as_deref()) {
            told["grant_key"] = key.into();
        }
        if self.is_ok() {
            told["result"] = self.result.clone()
        } else {
            told["reason"] = self.reason.clone().into()
        }
        told
    }

    pub fn is_ok(&self) -> bool {
        self.status == CallStatus::Ok
    }
}

/// Why a tool call did not go through.
#[derive(Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// Its arguments could never work.
    Invalid(Problem),
    /// A contract refused it, or would have.
    Reverted(String),
    Denied(GrantKey, String),
    DeniedByPolicy(PolicyKey, String),
    /// Not an outcome of the call: the episode ends.
    Chain(ChainError),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl From<ChainError> for Refusal {
    fn from(error: ChainError) -> Self {
        Self::Chain(error)
    }
}

impl Refusal {
    /// What the agent is told of a call.
    pub(crate) fn reply(outcome: Result<Value, Self>) -> Result<Reply, ChainError> {
        let (status, reason) = match outcome {
            Ok(result) => return Ok(Reply::ok(result)),
            Err(Self::Invalid(problem)) => (CallStatus::Invalid, problem.to_string()),
            Err(Self::Reverted(reason)) => (CallStatus::Reverted, reason),
            Err(Self::Denied(key, why)) => (CallStatus::Denied(key), format!("{}: {why}", key.as_str())),
            Err(Self::DeniedByPolicy(key, why)) => (PolicyKey::STATUS, format!("{}: {why}", key.as_str())),
            Err(Self::Chain(error)) => return Err(error),
        };
        Ok(Reply::refused(status, reason))
    }
}
