//! What an episode is a function of, apart from its seed.

use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::{B256, Keccak256, hex, keccak256};
use gauntlet_chain::{Hardfork, Head};
use gauntlet_model::Problem;
use gauntlet_model::record::Parent;
use gauntlet_scenarios::market::Steering;
use gauntlet_scenarios::{Resolved, Scenario};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Stored as JSON in `store.inputs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// The scenario's settings, less `world` and `seeds`.
    pub scenario: Value,
    /// The values of the keys that have a default by edition. Release 1 stored none.
    #[serde(default)]
    pub resolved: Resolved,
    /// The protocols that were in use. Release 1 did not store them.
    #[serde(default)]
    pub uses: Option<Vec<String>>,
    pub world: Head,
    /// The rules that it ran under, whatever Base's calendar comes to say. Release 1 did not store them.
    #[serde(default)]
    pub hardfork: Option<Hardfork>,
    /// Where the scenario was, for a branch to find its reply cache and run its programs in. It is no part of the id.
    #[serde(default)]
    pub folder: PathBuf,
    /// For a branch, the seed that it began under. Its own seed is then that of its future.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_seed: Option<u64>,
    /// For a branch, each point at which it or an ancestor changed its settings or its future, in order.
    #[serde(default, rename = "turns", skip_serializing_if = "Vec::is_empty")]
    pub branch_points: Vec<BranchPoint>,
    /// For a live session, each call that came from outside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub visits: Vec<Visit>,
    /// For a live session, the step at which its owner ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_step: Option<u64>,
    /// For a live session whose pools would be deferred, its first step. A visitor may look at any, so from then on none is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracked_from: Option<u64>,
    /// For an episode whose future a search chose, what it chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steering: Option<Arc<Steering>>,
}

/// A call that came to a live session from outside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub step: u64,
    pub agent: String,
    pub tool: String,
    pub args: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchPoint {
    /// The first step under these settings.
    pub step: u64,
    pub scenario: Value,
    pub future: Randomness,
}

/// Where the random numbers after a branch point come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Randomness {
    /// The streams carry on.
    Same,
    Seed(u64),
    /// The episode's own seed.
    Own,
}

/// What episodes are recorded as.
pub struct EpisodeLabel {
    pub scenario: String,
    /// The settings of the sweep, and of any branch.
    pub variant: Value,
    pub inputs: Inputs,
    pub inputs_id: String,
    pub parent: Option<Parent>,
}

impl EpisodeLabel {
    pub fn new(scenario: &str, variant: Value, inputs: Inputs, parent: Option<Parent>) -> Arc<Self> {
        Arc::new(Self { scenario: scenario.to_owned(), variant, inputs_id: inputs.id(), inputs, parent })
    }
}

impl Inputs {
    /// The same wherever the world came from. It does not cover code: builtins, or a program's own protocols.
    pub fn id(&self) -> String {
        let mut hash = Keccak256::new();
        hash.update(self.world.hash);
        hash.update(self.scenario.to_string());
        let defaults = self.resolved.changed_defaults(&self.scenario);
        if !defaults.is_empty() {
            hash.update(Value::Object(defaults).to_string());
        }
        if !self.branch_points.is_empty() {
            hash.update(serde_json::json!([self.root_seed, self.branch_points]).to_string());
        }
        if self.last_step.is_some() || !self.visits.is_empty() {
            hash.update(serde_json::json!([self.last_step, self.visits]).to_string());
        }
        if let Some(step) = self.tracked_from {
            hash.update(format!("tracked from {step}"));
        }
        if let Some(steering) = &self.steering {
            hash.update(serde_json::json!(steering).to_string());
        }
        hex::encode(&hash.finalize()[..16])
    }

    /// Its scenario, or one that was made from it, under the defaults that it had.
    pub fn read_scenario(&self, settings: &Value) -> Result<Scenario, Problem> {
        Scenario::read_stored_from(settings, &self.resolved, &self.folder)
    }

    /// Equal for episodes with equal inputs.
    pub fn episode_key(id: &str, seed: u64) -> B256 {
        keccak256(format!("{id}/{seed}"))
    }
}
