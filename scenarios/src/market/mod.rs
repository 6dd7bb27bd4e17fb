//! Reference prices and oracles through an episode. They depend on the scenario and the seed, and never on the agents.

mod correlation;
mod oracle;
mod path;
mod plan;
mod spec;

use std::sync::Arc;

use gauntlet_model::{Price, Span, Stream, standard_normal, stream};

use self::oracle::Feed;
pub use self::plan::{Listing, MarketPlan, OracleBasis, Resolve};
pub use self::spec::TokenMarket;
use crate::Scenario;
use crate::events::{Effect, Shock, Timeline};

/// One seed's future, as far as it has come.
#[derive(Clone, Debug)]
pub struct Market {
    plan: Arc<MarketPlan>,
    timeline: Timeline,
    seed: u64,
    step_length: Span,
    /// The last step that it moved to.
    step: u64,
    /// Chain time since the opening.
    clock: Span,
    streams: Vec<Stream>,
    /// The log of the random part of each listing's level.
    walks: Vec<f64>,
    feeds: Vec<Feed>,
}

impl Market {
    pub fn new(plan: Arc<MarketPlan>, scenario: &Scenario, seed: u64) -> Self {
        Self {
            timeline: Timeline::new(scenario, seed),
            seed,
            step_length: scenario.step,
            step: 0,
            clock: Span::ZERO,
            streams: streams(&plan, seed, "market"),
            walks: vec![0.0; plan.tokens.len()],
            feeds: plan.opening_prices().into_iter().map(Feed::new).collect(),
            plan,
        }
    }

    /// This market from `step` on, under other settings for the same listings. A `fresh` seed gives a new future.
    #[must_use]
    pub fn continued(
        &self,
        plan: Arc<MarketPlan>,
        scenario: &Scenario,
        step: u64,
        fresh: Option<u64>,
    ) -> Self {
        let seed = fresh.unwrap_or(self.seed);
        let mut next = Self {
            timeline: self.timeline.continued(scenario, step, seed, fresh.is_some()),
            plan,
            seed,
            ..self.clone()
        };
        if fresh.is_some() {
            next.streams = streams(&next.plan, seed, "market");
        }
        // Each price carries on from where it is, whatever its new path says that it was.
        for index in next.plan.order.clone().into_iter().filter(|_| step > 0) {
            let [was, is] = [self, &next].map(|market| market.levels(market.time(), &market.walks)[index]);
            next.walks[index] += libm::log(was / is);
        }
        next
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    fn time(&self) -> Span {
        Span(self.step * self.step_length.0)
    }

    /// Moves on to a step, and gives each listing's price then.
    pub fn advance(&mut self, step: u64) -> Vec<Option<Price>> {
        let clock = self.timeline.clock(step);
        wander(&self.plan, &mut self.walks, &mut self.streams, Span(clock.0 - self.clock.0));
        (self.step, self.clock) = (step, clock);
        self.prices(self.time(), &self.walks)
    }

    /// Prices a little later, for a write that lands late. Their random part tells nothing of the next step's.
    pub fn after(&self, delay: Span) -> Vec<Option<Price>> {
        let mut walks = self.walks.clone();
        wander(
            &self.plan,
            &mut walks,
            &mut streams(&self.plan, self.seed, &format!("latency/{}", self.step)),
            delay,
        );
        self.prices(Span(self.time().0 + delay.0), &walks)
    }

    /// What each listing's feeds publish at this step, if anything, given the reference prices.
    pub fn oracle_updates(&mut self, references: &[Option<Price>]) -> Vec<Option<Price>> {
        let is_down = self.timeline.sequencer_is_down(self.step);
        let mut updates = vec![None; references.len()];
        for index in self.plan.order.iter().copied() {
            let Some(watched) = self.watched_price(index).or(references[index]) else { continue };
            let faults = self.timeline.active(self.step).filter_map(|(event, effect)| match effect {
                Effect::Oracle(fault) if self.plan.subjects[event] == Some(index) => Some(fault),
                _ => None,
            });
            let rules = &self.plan.tokens[index].oracle;
            updates[index] = self.feeds[index].update(rules, self.clock, watched, faults.last(), is_down);
        }
        updates
    }

    /// What a listing's feeds go by, if that is not its own price.
    fn watched_price(&self, index: usize) -> Option<Price> {
        let token = &self.plan.tokens[index];
        match token.oracle_basis {
            OracleBasis::OwnPrice => None,
            OracleBasis::Fixed => token.opening,
            OracleBasis::Rate => {
                let leader = token.follows?;
                let level = self.feeds[leader].answer?.to_f64() / self.plan.tokens[leader].opening?.to_f64();
                Some(token.opening?.scaled(level))
            }
        }
    }

    /// Each listing's latest answer.
    pub fn oracle_answers(&self) -> Vec<Option<Price>> {
        self.feeds.iter().map(|feed| feed.answer).collect()
    }

    fn prices(&self, time: Span, walks: &[f64]) -> Vec<Option<Price>> {
        let levels = self.levels(time, walks);
        self.plan
            .tokens
            .iter()
            .zip(levels)
            .map(|(token, level)| token.opening.map(|price| price.scaled(level)))
            .collect()
    }

    /// Each listing's price as a multiple of its opening price.
    fn levels(&self, time: Span, walks: &[f64]) -> Vec<f64> {
        let mut levels = vec![1.0; walks.len()];
        for (index, event) in self.timeline.events().iter().enumerate() {
            if let (Effect::Shock(shock), Some(token)) = (&event.effect, self.plan.subjects[index]) {
                levels[token] *= shock_level(shock, self.timeline.time(index), time, self.step_length);
            }
        }
        for index in self.plan.order.iter().copied() {
            let token = &self.plan.tokens[index];
            levels[index] *= token.path.fixed_level(time)
                * libm::exp(walks[index])
                * token.follows.map_or(1.0, |leader| levels[leader]);
        }
        levels
    }
}

fn streams(plan: &MarketPlan, seed: u64, purpose: &str) -> Vec<Stream> {
    plan.tokens.iter().map(|token| stream(seed, &format!("{purpose}/{}", token.symbol))).collect()
}

fn wander(plan: &MarketPlan, walks: &mut [f64], streams: &mut [Stream], length: Span) {
    if length == Span::ZERO {
        return;
    }
    let draws: Vec<f64> = plan
        .tokens
        .iter()
        .zip(&mut *streams)
        .map(|(token, random)| if token.path.is_random() { standard_normal(random) } else { 0.0 })
        .collect();
    for ((token, walk), random) in plan.tokens.iter().zip(walks).zip(streams) {
        let normal = token.loadings.iter().zip(&draws).map(|(loading, draw)| loading * draw).sum();
        *walk += token.path.log_return(length, normal, random);
    }
}

fn shock_level(shock: &Shock, start: Span, time: Span, step: Span) -> f64 {
    let progress = |start: u64| match time.0.checked_sub(start) {
        None => 0.0,
        Some(since) if since >= shock.over.0 => 1.0,
        Some(since) => since as f64 / shock.over.0 as f64,
    };
    // However short it is, one step sees it.
    let recovered = shock
        .r#for
        .map_or(0.0, |length| progress((start.0 + length.0).max(start.0.next_multiple_of(step.0) + 1)));
    1.0 + shock.change.fraction() * (progress(start.0) - recovered)
}
