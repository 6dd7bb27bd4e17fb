//! The only source of randomness in an episode.

use alloy_primitives::Keccak256;
use rand_chacha::rand_core::SeedableRng;

pub type Stream = rand_chacha::ChaCha8Rng;

/// The stream for one use of randomness. Streams with different names never affect each other.
pub fn stream(seed: u64, name: &str) -> Stream {
    let mut key = Keccak256::new();
    key.update(b"gauntlet/stream");
    key.update(seed.to_be_bytes());
    key.update(name);
    Stream::from_seed(key.finalize().0)
}
