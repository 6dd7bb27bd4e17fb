//! What a scenario read the last time, which it is likely to read again, at any block.

use std::path::{Path, PathBuf};

use alloy_primitives::{hex, keccak256};

use crate::StateKey;

/// Past this many, a scenario's reads are too scattered for prefetching to be worth the quota.
const MAX_KEYS: usize = 20_000;

/// A file of keys, with no values: losing it costs time and nothing else.
#[derive(Clone, Debug)]
pub struct Hints(PathBuf);

impl Hints {
    pub fn folder(cache_dir: &Path) -> PathBuf {
        cache_dir.join("hints")
    }

    pub fn of(cache_dir: &Path, chain_id: u64, scenario: &str) -> Self {
        Self(
            Self::folder(cache_dir)
                .join(format!("{chain_id}-{}.json", hex::encode(&keccak256(scenario)[..8]))),
        )
    }

    pub fn read(&self) -> Vec<StateKey> {
        std::fs::read(&self.0).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub fn write(&self, keys: impl IntoIterator<Item = StateKey>) {
        // An earlier block's hash is of no use at another block.
        let keys: Vec<_> =
            keys.into_iter().filter(|key| !matches!(key, StateKey::BlockHash(_))).take(MAX_KEYS).collect();
        let _ = serde_json::to_vec(&keys).map(|json| gauntlet_setup::write_atomically(&self.0, &json));
    }
}
