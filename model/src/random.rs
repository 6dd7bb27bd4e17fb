//! The only source of randomness in an episode.

use alloy_primitives::Keccak256;
use rand::Rng;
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

/// By Box and Muller, through `libm`. `rand_distr` takes the platform's maths, whose last digits differ.
pub fn standard_normal(random: &mut Stream) -> f64 {
    let radius = 1.0 - random.random::<f64>();
    let turn = random.random::<f64>();
    (-2.0 * libm::log(radius)).sqrt() * libm::cos(std::f64::consts::TAU * turn)
}

/// The wait for something that happens once in a unit of time, on average.
pub fn exponential(random: &mut Stream) -> f64 {
    -libm::log(1.0 - random.random::<f64>())
}
