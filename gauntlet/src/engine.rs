//! The choice of engine.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, Embedded, State, World};

/// What runs an episode's transactions.
#[derive(Clone, Default)]
pub enum Engine {
    /// op-revm, in this process.
    #[default]
    Embedded,
}

impl Engine {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Embedded => "embedded",
        }
    }

    /// A chain at the world's own block, with `changes` on top.
    pub(crate) fn chain(&self, world: Arc<dyn World>, changes: &State) -> Result<Box<dyn Chain>, ChainError> {
        match self {
            Self::Embedded => Ok(Box::new(Embedded::with_changes(world, changes.clone()))),
        }
    }
}
