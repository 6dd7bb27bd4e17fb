//! The other suppliers of a lending market, taken as one.

use std::collections::BTreeMap;

use gauntlet_model::record::Name;

/// By the position that a holding in the market has, with its token added where markets share one.
pub type Crowds = BTreeMap<Name, Crowd>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Crowd {
    /// What they have there, without interest. Not known of a market that the episode did not open with.
    pub supplied: Option<i128>,
    /// What they have added by `reallocation`, less what they have taken out.
    pub reallocated: i128,
    /// How many events hold the market's use.
    pub events: usize,
    /// See [`Lender::rate_level`](crate::Lender::rate_level).
    pub opening_level: Option<f64>,
}

impl Crowd {
    /// As much of a change in their supply as they can make, since they take out only their own.
    pub fn within_means(&self, added: i128) -> i128 {
        self.supplied.map_or(added, |supplied| added.max(-supplied.max(0)))
    }
}
