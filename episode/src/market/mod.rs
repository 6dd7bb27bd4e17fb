//! The market: all that others do to prices and pools.
//!
//! A [`MarketSource`] says what happens at each step. `pools` makes it so on the chain, and `landing` is what others do
//! around an agent's write.

mod deferred;
mod fees;
mod landing;
pub(crate) mod pools;
mod sandwich;
mod simulated;
mod used;
pub(crate) mod volume;

use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_defi::{Pool, Prices};
use gauntlet_model::{Excerpt, Span};
use gauntlet_scenarios::events::Timeline;

pub(crate) use self::deferred::DeferredPools;
pub(crate) use self::fees::{FeePayer, Tracking};
pub(crate) use self::landing::MarketLanding;
pub(crate) use self::simulated::SimulatedMarket;
pub use self::volume::Traded;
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

    /// The extremes that there would be on the way to the next step, were they visited.
    fn extremes_ahead(&self, _step: u64) -> Vec<MarketExtreme> {
        Vec::new()
    }

    /// Where a pool's reference price was since the step before: each share of that time, with the lowest and highest
    /// raw price in it. With none, it is taken to have been at this step's.
    fn time_spent(&self, _pool: &dyn Pool) -> Vec<(f64, [f64; 2])> {
        Vec::new()
    }

    /// The prices some time before the opening, as far as they are known.
    fn prices_before(&self, _time: Span) -> Prices {
        Prices::default()
    }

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
    /// The dollars that others trade in each pool, as swaps.
    pub volume_usd: Vec<(Arc<dyn Pool>, f64)>,
    /// What they trade in each pool whose liquidity is paid the fees.
    pub traded: Vec<Traded>,
    /// The moments since the step before that are to be visited, in order.
    pub extremes: Vec<MarketExtreme>,
    /// For each token with a yield, the factor by which its exchange rate has grown since the opening.
    pub exchange_rates: Vec<(Address, f64)>,
    /// The real histories that its prices are from.
    pub excerpts: Vec<Excerpt>,
    /// In wei, if it is not that of the opening block.
    pub base_fee: Option<u64>,
}

/// A moment between two steps, at which some price is at its lowest or highest.
#[derive(Default)]
#[non_exhaustive]
pub struct MarketExtreme {
    /// Chain time since the opening.
    pub clock: Span,
    pub prices: Prices,
    pub feed_updates: Prices,
    /// Each feed's latest answer.
    pub feed_answers: Prices,
    pub exchange_rates: Vec<(Address, f64)>,
}
