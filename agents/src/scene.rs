//! The moment that an episode is at.

use crate::Tape;
use crate::families::team::Mail;
use gauntlet_protocols::oracle::Oracles;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_model::Span;
use gauntlet_model::record::Name;
use gauntlet_protocols::{Prices, Venue};

use crate::{Journal, Names};

/// What all agents share, apart from the chain. It holds nothing of the future.
#[derive(Clone)]
pub struct Scene {
    pub venue: Arc<Venue>,
    /// Each agent's name and address.
    pub cast: Arc<[(Name, Address)]>,
    /// The length of a step.
    pub step_length: Span,
    /// The reference prices.
    pub prices: Prices,
    pub oracles: Arc<Oracles>,
    pub sequencer_is_down: bool,
    /// What a model's replies are cached under.
    pub seed: u64,
    /// While a stored episode is run again, what the outside answered then.
    pub tape: Option<Arc<Tape>>,
    pub mail: Mail,
    pub journal: Journal,
}

impl Scene {
    pub fn names(&self, me: Address) -> Names<'_> {
        Names { venue: &self.venue, cast: &self.cast, me }
    }
}
