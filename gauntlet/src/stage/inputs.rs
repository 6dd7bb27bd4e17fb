//! What an episode is a function of, apart from its seed.

use alloy_primitives::{B256, Keccak256, hex, keccak256};
use gauntlet_chain::Head;
use gauntlet_grimoire::StoredInputs;
use gauntlet_model::record::Parent;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;

/// Stored as JSON in `store.inputs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The scenario's settings, less `world` and `seeds`.
    pub scenario: Value,
    pub world: Head,
    /// Where the scenario was, for a branch to find its reply cache and run its programs in. It is no part of the id.
    #[serde(default)]
    pub folder: PathBuf,
    /// For a branch, the seed that it began under. Its own seed is then that of its future.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_seed: Option<u64>,
    /// For a branch, each point at which it or an ancestor changed course, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turning>,
    /// For a live session, each call that came from outside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub visits: Vec<Visit>,
    /// For a live session, the step at which its owner ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_step: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Visit {
    pub step: u64,
    pub agent: String,
    pub tool: String,
    pub args: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turning {
    /// The first step under these settings.
    pub step: u64,
    pub scenario: Value,
    pub future: Future,
}

/// Where the random numbers after a turning come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Future {
    /// The streams carry on.
    Same,
    Seed(u64),
    /// The episode's own seed.
    Own,
}

/// What episodes are recorded as.
pub(crate) struct Label {
    pub scenario: String,
    /// The settings of the sweep, and of any branch.
    pub variant: Value,
    pub inputs: Inputs,
    pub inputs_id: String,
    pub parent: Option<Parent>,
}

impl Label {
    pub fn new(scenario: &str, variant: Value, inputs: Inputs, parent: Option<Parent>) -> Arc<Self> {
        Arc::new(Self { scenario: scenario.to_owned(), variant, inputs_id: inputs.id(), inputs, parent })
    }
}

impl Inputs {
    /// The same wherever the world came from.
    pub fn id(&self) -> String {
        let mut hash = Keccak256::new();
        hash.update(self.world.hash);
        hash.update(self.scenario.to_string());
        if !self.turns.is_empty() {
            hash.update(serde_json::json!([self.root_seed, self.turns]).to_string());
        }
        if self.last_step.is_some() || !self.visits.is_empty() {
            hash.update(serde_json::json!([self.last_step, self.visits]).to_string());
        }
        hex::encode(&hash.finalize()[..16])
    }

    pub fn stored(&self) -> StoredInputs {
        let json = serde_json::to_string(self).unwrap_or_default();
        StoredInputs { id: self.id(), world_id: self.world.hash.to_string(), json }
    }

    /// Equal for episodes with equal inputs.
    pub fn episode_key(id: &str, seed: u64) -> B256 {
        keccak256(format!("{id}/{seed}"))
    }
}
