//! The market that a scenario describes, under one seed.

use std::sync::Arc;

use gauntlet_defi::Prices;
use gauntlet_model::Span;
use gauntlet_scenarios::events::Timeline;

use crate::{MarketSource, MarketStep, Stage, StagedMarket};

#[derive(Clone)]
pub(crate) struct SimulatedMarket {
    paths: gauntlet_scenarios::Market,
    staged: Arc<StagedMarket>,
    step_length: Span,
}

impl SimulatedMarket {
    pub fn new(stage: &Stage, seed: u64) -> Self {
        Self::on(stage, gauntlet_scenarios::Market::new(stage.market.plan.clone(), &stage.scenario, seed))
    }

    fn on(stage: &Stage, paths: gauntlet_scenarios::Market) -> Self {
        Self { paths, staged: stage.market.clone(), step_length: stage.scenario.step }
    }
}

impl MarketSource for SimulatedMarket {
    fn timeline(&self) -> &Timeline {
        self.paths.timeline()
    }

    fn advance(&mut self, step: u64) -> MarketStep {
        let references = self.paths.advance(step);
        let days = self.step_length.0 as f64 / 86_400.0;
        // No time has passed by step 0.
        let traded = if step == 0 { &[] } else { &self.staged.daily_volume[..] };
        MarketStep {
            prices: self.staged.prices(&references),
            feed_updates: self.staged.prices(&self.paths.oracle_updates(&references)),
            volume_usd: traded.iter().map(|(pool, daily)| (pool.clone(), daily * days)).collect(),
        }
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
        ))
    }

    fn boxed_clone(&self) -> Box<dyn MarketSource> {
        Box::new(self.clone())
    }
}
