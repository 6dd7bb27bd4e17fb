//! The market that a scenario describes, under one seed.

use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_defi::{Pool, Prices};
use gauntlet_model::Span;
use gauntlet_scenarios::events::Timeline;
use gauntlet_scenarios::market::{Extreme, Steering};
use gauntlet_scenarios::{Market, WithinStep};

use super::volume::{PoolVolume, raw_at_par};
use super::{MarketExtreme, Traded};
use crate::{MarketSource, MarketStep, Stage, StagedMarket};

#[derive(Clone)]
pub(crate) struct SimulatedMarket {
    paths: Market,
    staged: Arc<StagedMarket>,
    step_length: Span,
    visits_extremes: bool,
    /// The reference prices of the last step.
    prices: Prices,
}

impl SimulatedMarket {
    pub fn new(stage: &Stage, seed: u64, steering: Option<Arc<Steering>>) -> Self {
        let paths = Market::steered(stage.market.plan.clone(), &stage.scenario, seed, steering);
        Self::on(stage, paths, Prices::default())
    }

    fn on(stage: &Stage, paths: Market, prices: Prices) -> Self {
        let visits_extremes = stage.scenario.within_step == WithinStep::Extremes;
        Self {
            paths,
            staged: stage.market.clone(),
            step_length: stage.scenario.step,
            visits_extremes,
            prices,
        }
    }

    fn by_token(&self, rates: &[f64]) -> Vec<(Address, f64)> {
        let rates = self.staged.tokens.iter().zip(rates).enumerate();
        let growing =
            rates.filter(|(listing, (_, rate))| self.staged.plan.has_yield(*listing) || **rate != 1.0);
        growing.map(|(_, (token, rate))| (token.address, *rate)).collect()
    }

    /// Has the feeds meet them.
    fn meet(&mut self, extremes: Vec<Extreme>) -> Vec<MarketExtreme> {
        let mut answers = self.paths.oracle_answers();
        let met = self.paths.meet(extremes).into_iter().map(|(extreme, updates)| {
            answers.iter_mut().zip(&updates).for_each(|(answer, update)| *answer = update.or(*answer));
            MarketExtreme {
                clock: extreme.clock,
                prices: self.staged.prices(&extreme.prices),
                feed_updates: self.staged.prices(&updates),
                feed_answers: self.staged.prices(&answers),
                exchange_rates: self.by_token(&extreme.exchange_rates),
            }
        });
        met.collect()
    }

    /// The extremes of the step that it has just moved to, and what was traded in each pool on the way to `prices`.
    fn look_between(&mut self, prices: &Prices) -> (Vec<Extreme>, Vec<Traded>) {
        let has_extremes = self.visits_extremes && !self.staged.plan.is_still();
        let is_needed = has_extremes || !self.staged.volumes.is_empty();
        let Some(bridge) = is_needed.then(|| self.paths.bridge()).flatten() else {
            return Default::default();
        };
        let traded = |volume: &PoolVolume| {
            let stretches = volume.pair().map(|pair| bridge.stretches(pair)).unwrap_or_default();
            volume.traded(&self.paths, &stretches, [&self.prices, prices], self.step_length)
        };
        let all_traded = self.staged.volumes.iter().map(traded).collect();
        let (extremes, lagging) =
            if has_extremes { (bridge.extremes(), bridge.lagging()) } else { Default::default() };
        self.paths.tell_lagging(lagging);
        (extremes, all_traded)
    }
}

impl MarketSource for SimulatedMarket {
    fn timeline(&self) -> &Timeline {
        self.paths.timeline()
    }

    fn advance(&mut self, step: u64) -> MarketStep {
        let references = self.paths.advance(step);
        let prices = self.staged.prices(&references);
        let (extremes, all_traded) = self.look_between(&prices);
        self.prices.clone_from(&prices);
        let mut moved = MarketStep {
            prices,
            extremes: self.meet(extremes),
            exchange_rates: self.by_token(&self.paths.exchange_rates()),
            excerpts: self.paths.excerpts(),
            base_fee: self.staged.base_fees.get(step as usize).copied(),
            ..MarketStep::default()
        };
        moved.feed_updates = self.staged.prices(&self.paths.oracle_updates(&references));
        for (volume, traded) in self.staged.volumes.iter().zip(all_traded) {
            if volume.is_paid_as_fees {
                moved.traded.push(traded.scaled(self.timeline().share_up(step)));
            } else if traded.usd > 0.0 {
                moved.volume_usd.push((traded.pool, traded.usd));
            }
        }
        moved
    }

    fn extremes_ahead(&self, step: u64) -> Vec<MarketExtreme> {
        let mut ahead = self.clone();
        ahead.paths.advance(step);
        let extremes = ahead.paths.bridge().map(|bridge| bridge.extremes());
        ahead.meet(extremes.unwrap_or_default())
    }

    fn time_spent(&self, pool: &dyn Pool) -> Vec<(f64, [f64; 2])> {
        let ([Some(first), Some(second)], Some(bridge)) =
            (pool.tokens().map(|token| self.staged.listing_of(token)), self.paths.bridge())
        else {
            return Vec::new();
        };
        let stretches = bridge.stretches([first, second]).into_iter().map(|stretch| {
            let [start, end] = stretch.during;
            ((end - start) / self.step_length.0 as f64, stretch.ratios.map(|ratio| ratio * raw_at_par(pool)))
        });
        stretches.collect()
    }

    fn prices_before(&self, time: Span) -> Prices {
        self.staged.prices(&self.paths.prices_before(time))
    }

    fn prices_after(&self, delay: Span) -> Prices {
        self.staged.prices(&self.paths.after(delay))
    }

    fn feed_answers(&self) -> Prices {
        self.staged.prices(&self.paths.oracle_answers())
    }

    fn continued(&self, stage: &Stage, step: u64, fresh: Option<u64>) -> Box<dyn MarketSource> {
        Box::new(Self::on(
            stage,
            self.paths.continued(stage.market.plan.clone(), &stage.scenario, step, fresh),
            self.prices.clone(),
        ))
    }

    fn boxed_clone(&self) -> Box<dyn MarketSource> {
        Box::new(self.clone())
    }
}
