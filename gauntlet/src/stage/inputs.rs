//! What an episode is a function of, apart from its seed.

use alloy_primitives::{B256, Keccak256, hex, keccak256};
use gauntlet_chain::Head;
use gauntlet_grimoire::StoredInputs;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Stored as JSON in `store.inputs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// The scenario's settings, less `world` and `seeds`.
    pub scenario: Value,
    pub world: Head,
}

impl Inputs {
    /// The same wherever the world came from.
    pub fn id(&self) -> String {
        let mut hash = Keccak256::new();
        hash.update(self.world.hash);
        hash.update(self.scenario.to_string());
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
