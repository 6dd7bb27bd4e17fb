//! Events that act on the chain, and how a protocol declares its own.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, Receipt};
use gauntlet_defi::Names;
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{SharedState, schema_of};

/// Why a scenario could not be set up as it was written.
#[derive(Debug, thiserror::Error)]
pub enum SetupFailure {
    #[error(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    Chain(#[from] ChainError),
}

impl SetupFailure {
    /// Puts a problem with the input under `key`.
    #[must_use]
    pub fn at(self, key: impl ToString) -> Self {
        match self {
            Self::Input(problem) => problem.at(key).into(),
            other => other,
        }
    }
}

/// An event with its names resolved. Calling it starts the event, and gives the way to end it, if there is one.
pub type Hazard =
    Box<dyn Fn(&mut dyn Chain, &mut SharedState) -> Result<Option<Ending>, SetupFailure> + Send + Sync>;

/// Undoes a hazard once its `for` has passed.
pub type Ending = Arc<dyn Fn(&mut dyn Chain, &mut SharedState) -> Result<(), SetupFailure> + Send + Sync>;

impl SharedState {
    /// Keeps the logs of an event's transaction. If that failed, the scenario is not the one that was meant.
    pub fn record_event(&mut self, receipt: &Receipt) -> Result<(), SetupFailure> {
        if !receipt.succeeded() {
            return Err(Problem::new(format!(
                "it failed: {}",
                self.catalog.decoder().explain(&receipt.output)
            ))
            .into());
        }
        self.record(&"event".into(), None, receipt);
        Ok(())
    }
}

/// The settings of an event that belongs to one protocol. Their doc comments go in the scenario schema. One that has a
/// field `token` brings that token into the scenario, and one that has a field `for` is ended after so long.
pub trait ProtocolEvent: DeserializeOwned + JsonSchema {
    fn resolve(self, names: &Names) -> Result<Hazard, Problem>;
}

/// A kind of [`ProtocolEvent`], with the key that scenarios write it under.
#[derive(Clone)]
pub struct EventKind {
    pub key: &'static str,
    pub schema: fn() -> Value,
    pub resolve: fn(&Value, &Names) -> Result<Hazard, Problem>,
}

impl EventKind {
    pub fn new<E: ProtocolEvent>(key: &'static str) -> Self {
        Self {
            key,
            schema: schema_of::<E>,
            resolve: |written, names| from_value::<E>(written)?.resolve(names),
        }
    }
}
