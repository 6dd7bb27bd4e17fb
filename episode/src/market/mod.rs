//! The market: all that others do to prices and pools.
//!
//! A [`MarketSource`] says what happens at each step. `pools` makes it so on the chain, and `landing` is what others do
//! around an agent's write.

mod landing;
pub(crate) mod pools;
mod sandwich;
mod simulated;
mod used;

use std::sync::Arc;

use gauntlet_defi::{Pool, Prices};
use gauntlet_model::Span;
use gauntlet_scenarios::events::Timeline;

pub(crate) use self::landing::MarketLanding;
pub(crate) use self::simulated::SimulatedMarket;
use crate::Stage;

/// Where an episode's prices come from: the scenario's own paths, or what `Episode::with_market` is given. It never
/// sees the agents, so every variant of a strategy meets the same future.
pub trait MarketSource: Send + Sync {
    /// When the scenario's events happen.
    fn timeline(&self) -> &Timeline;

    /// Moves on to a step. Steps come in order, from 0.
    fn advance(&mut self, step: u64) -> MarketStep;

    /// The reference prices a little after the present step's, for a write that lands late.
    fn prices_after(&self, delay: Span) -> Prices;

    /// Each feed's latest answer. Before step 0, the opening prices.
    fn feed_answers(&self) -> Prices;

    /// This market from `step` on, under another stage's settings. A `fresh` seed asks for a new future.
    fn continued(&self, stage: &Stage, step: u64, fresh: Option<u64>) -> Box<dyn MarketSource>;

    /// For a checkpoint.
    fn boxed_clone(&self) -> Box<dyn MarketSource>;
}

impl Clone for Box<dyn MarketSource> {
    fn clone(&self) -> Self {
        self.boxed_clone()
    }
}

/// What the market does in one step.
#[derive(Default)]
#[non_exhaustive]
pub struct MarketStep {
    /// The reference prices, at which agents are valued and pools are kept.
    pub prices: Prices,
    /// The new answers of those feeds that have one.
    pub feed_updates: Prices,
    /// The dollars that others trade in each pool.
    pub volume_usd: Vec<(Arc<dyn Pool>, f64)>,
}
