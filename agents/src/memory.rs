//! What an agent keeps from turn to turn outside its mind, so that it outlasts a branch that changes that mind.

use anymap3::{CloneAny, Map};
use gauntlet_model::{Stream, stream};
use serde_json::Value;

#[derive(Clone)]
pub struct AgentMemory {
    pub(crate) random: Stream,
    pub(crate) notebook: Value,
    /// One value of each type. A script, a model and each family of tools keep their own here.
    slots: Map<dyn CloneAny + Send + Sync>,
}

impl AgentMemory {
    pub fn new(agent: &str, seed: u64) -> Self {
        Self { random: random(agent, seed), notebook: Value::Null, slots: Map::new() }
    }

    /// Gives the agent the random numbers of another seed from here on.
    pub fn reseed(&mut self, agent: &str, seed: u64) {
        self.random = random(agent, seed);
    }

    /// The value of this type, which starts as its default.
    pub(crate) fn slot<T: Clone + Default + Send + Sync + 'static>(&mut self) -> &mut T {
        self.slots.entry().or_default()
    }
}

fn random(agent: &str, seed: u64) -> Stream {
    stream(seed, &format!("agent/{agent}"))
}
