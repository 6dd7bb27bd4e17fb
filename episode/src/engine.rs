//! The choice of engine.

use std::sync::Arc;

use gauntlet_chain::anvil::Anvils;
use gauntlet_chain::{Chain, ChainError, Embedded, Head, State, World, anvil};

/// What runs an episode's transactions. Both give the same digest.
#[derive(Clone, Default)]
pub enum Engine {
    /// op-revm, in this process.
    #[default]
    Embedded,
    /// A real anvil for each episode that is running.
    Anvil(Arc<Anvils>),
}

impl Engine {
    /// The anvil that `GAUNTLET_ANVIL` names, else the one on PATH, else the copy from `gauntlet setup`.
    pub fn anvil() -> Result<Self, ChainError> {
        Anvils::find().map(Self::Anvil)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Embedded => "embedded",
            Self::Anvil(_) => "anvil",
        }
    }

    /// What to tell the user if this engine lacks a world's rules.
    pub fn caveat(&self, head: &Head) -> Option<String> {
        let wanted = head.hardfork();
        let runs = anvil::rules_for(head.hardfork());
        (matches!(self, Self::Anvil(_)) && runs != wanted).then(|| {
            format!(
                "block {} is under {wanted:?}, which anvil lacks; it runs {runs:?}'s rules instead",
                head.block.number
            )
        })
    }

    /// A chain at the world's own block, with `changes` on top.
    pub(crate) fn chain(&self, world: Arc<dyn World>, changes: &State) -> Result<Box<dyn Chain>, ChainError> {
        Ok(match self {
            Self::Embedded => Box::new(Embedded::with_changes(world, changes.clone())),
            Self::Anvil(anvils) => Box::new(anvils.chain(world, changes)?),
        })
    }
}
