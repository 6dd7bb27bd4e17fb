//! Reference prices and oracles through an episode. They depend on the scenario and the seed, and never on the agents.

mod answers;
mod bridge;
pub(crate) mod cells;
mod correlation;
mod course;
mod extremes;
pub(crate) mod history;
mod oracle;
mod own_paths;
mod path;
mod plan;
mod recording;
mod spec;
mod steering;
mod stretches;

use std::sync::Arc;

use gauntlet_model::{Excerpt, Price, Span, Stream, standard_normal, stream};

pub use self::bridge::Bridge;
use self::course::{Course, Replay};
pub use self::extremes::Extreme;
pub use self::history::{Bar, Recorded};
use self::oracle::Feed;
pub use self::own_paths::OwnPath;
use self::path::Path;
use self::plan::Planned;
pub use self::plan::{Listing, MarketPlan, OracleBasis, Resolve};
pub use self::spec::TokenMarket;
pub use self::steering::{MarketDraws, Steering};
pub use self::stretches::Stretch;
use crate::Scenario;
use crate::events::{Effect, Shock, Timeline};

/// One seed's future, as far as it has come.
#[derive(Clone, Debug)]
pub struct Market {
    plan: Arc<MarketPlan>,
    timeline: Timeline,
    seed: u64,
    steering: Option<Arc<Steering>>,
    step_length: Span,
    /// The time of the scenario's last step.
    end: Span,
    /// The last step that it moved to.
    step: u64,
    now: Moment,
    /// As it was at the step before.
    before: Moment,
    /// Those that came since then.
    jumps: Vec<Jump>,
    streams: Vec<Stream>,
    /// For each listing that has a history.
    courses: Vec<Option<Course>>,
    feeds: Vec<Feed>,
}

#[derive(Clone, Debug)]
struct Moment {
    /// Chain time since the opening.
    clock: Span,
    /// The log of the part of each listing's level that builds up: its random path and its yield.
    walks: Vec<f64>,
    /// The log of the factor by which each listing's exchange rate has grown.
    rates: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
struct Jump {
    listing: usize,
    /// How far through its step it came.
    at: f64,
    log: f64,
}

/// Which of a history's prices to take.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    /// The last that is known.
    Held,
    /// The low, or the high, of the bar that is under way, if that ends by the given time.
    Low(Span),
    High(Span),
    /// The price that the bar ends with, if it is nearly over and does so by the given time.
    Closing(Span),
}

impl Market {
    pub fn new(plan: Arc<MarketPlan>, scenario: &Scenario, seed: u64) -> Self {
        Self::steered(plan, scenario, seed, None)
    }

    #[doc(hidden)]
    pub fn steered(
        plan: Arc<MarketPlan>,
        scenario: &Scenario,
        seed: u64,
        steering: Option<Arc<Steering>>,
    ) -> Self {
        let mut timeline = Timeline::new(scenario, seed);
        if let Some(steering) = &steering {
            timeline.move_events(&steering.events);
        }
        let zeros = vec![0.0; plan.tokens.len()];
        let now = Moment { clock: Span::ZERO, walks: zeros.clone(), rates: zeros };
        let mut market = Self {
            timeline,
            seed,
            step_length: scenario.step,
            end: scenario.end(),
            step: 0,
            before: now.clone(),
            now,
            jumps: Vec::new(),
            streams: streams(&plan, seed, "market"),
            courses: courses(&plan, scenario, seed, steering.as_deref()),
            steering,
            feeds: Vec::new(),
            plan,
        };
        market.feeds = market.prices_before(Span::ZERO).into_iter().map(Feed::new).collect();
        market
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
        let steering = self.steering.clone().filter(|_| fresh.is_none());
        let mut next = Self {
            timeline: self.timeline.continued(scenario, step, seed, fresh.is_some()),
            courses: courses(&plan, scenario, seed, steering.as_deref()),
            steering,
            end: scenario.end(),
            plan,
            seed,
            ..self.clone()
        };
        if fresh.is_some() {
            next.streams = streams(&next.plan, seed, "market");
        }
        // Each price carries on from where it is, whatever its new path says that it was. Before step 0 that is the
        // opening price, which only a part of a history can differ from.
        for index in next.plan.order.clone() {
            let level = |market: &Self| match (step, &market.courses[index]) {
                (0, Some(course)) => course.level(Span::ZERO) * libm::exp(market.now.walks[index]),
                (0, None) => libm::exp(market.now.walks[index]),
                _ => market.levels(market.time(), &market.now.walks, Side::Held)[index],
            };
            next.now.walks[index] += libm::log(level(self) / level(&next));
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
        self.before.clone_from(&self.now);
        let steered = self.steering.as_deref().map(|steering| (steering, step));
        self.jumps = self.now.wander(&self.plan, &mut self.streams, self.timeline.clock(step), steered);
        self.step = step;
        self.prices(&self.levels(self.time(), &self.now.walks, Side::Held))
    }

    /// Prices a little later, for a write that lands late. Their random part tells nothing of the next step's.
    pub fn after(&self, delay: Span) -> Vec<Option<Price>> {
        let mut later = self.now.clone();
        let streams = &mut streams(&self.plan, self.seed, &format!("latency/{}", self.step));
        later.wander(&self.plan, streams, Span(later.clock.0 + delay.0), None);
        let time = Span(self.time().0 + delay.0);
        // A history may go on past the scenario's end, but not for every seed.
        let own = |index: usize| self.courses[index].as_ref().map(|course| course.level(time.min(self.end)));
        self.prices(&self.levels_with(time, &later.walks, &own))
    }

    /// Each listing's price some time before the opening, if a history tells it. At zero, the opening prices.
    #[doc(hidden)]
    pub fn prices_before(&self, time: Span) -> Vec<Option<Price>> {
        let mut levels = vec![None; self.courses.len()];
        for index in self.plan.order.iter().copied() {
            let token = &self.plan.tokens[index];
            let own = match &self.courses[index] {
                Some(course) => course.known_level(-(time.0 as i64)),
                None if time == Span::ZERO => Some(1.0),
                None => (token.path == Path::Constant && token.follows.is_some())
                    .then(|| libm::exp(-token.growth * time.years())),
            };
            levels[index] =
                own.zip(token.follows.map_or(Some(1.0), |leader| levels[leader])).map(|(own, led)| own * led);
        }
        self.plan
            .tokens
            .iter()
            .zip(levels)
            .map(|(token, level)| Some(token.opening?.scaled(level?)))
            .collect()
    }

    /// The stretch of each history that this step is in, from this step on.
    #[doc(hidden)]
    pub fn excerpts(&self) -> Vec<Excerpt> {
        let excerpt = |(index, course): (usize, &Option<Course>)| {
            let ([starts, ends], price) = course.as_ref()?.as_recorded(self.time(), self.end);
            let token = &self.plan.tokens[index];
            let Path::History(Replay { model, source, .. }) = &token.path else { return None };
            let level = course.as_ref()?.level(self.time()) * libm::exp(self.now.walks[index]);
            let (model, source) = (model.clone(), source.clone());
            let scale = token.opening?.scaled(level).to_f64() / price;
            Some(Excerpt {
                step: self.step as i32,
                token: token.symbol.to_string(),
                model,
                source,
                starts,
                ends,
                price,
                scale,
            })
        };
        self.courses.iter().enumerate().filter_map(excerpt).collect()
    }

    /// The factor by which each listing's exchange rate has grown.
    #[doc(hidden)]
    pub fn exchange_rates(&self) -> Vec<f64> {
        self.now.rates.iter().map(|log| libm::exp(*log)).collect()
    }

    fn prices(&self, levels: &[f64]) -> Vec<Option<Price>> {
        let tokens = self.plan.tokens.iter().zip(levels);
        tokens.map(|(token, level)| token.opening.map(|price| price.scaled(*level))).collect()
    }

    /// Each listing's price as a multiple of its opening price.
    fn levels(&self, time: Span, walks: &[f64], side: Side) -> Vec<f64> {
        self.levels_with(time, walks, &|index| {
            let course = self.courses[index].as_ref()?;
            let extreme = match side {
                Side::Held => None,
                Side::Closing(limit) => course.closing_level(time, limit),
                Side::Low(limit) => course.range(time, limit).map(|[low, _]| low),
                Side::High(limit) => course.range(time, limit).map(|[_, high]| high),
            };
            Some(extreme.unwrap_or_else(|| course.level(time)))
        })
    }

    fn levels_with(&self, time: Span, walks: &[f64], of_history: &dyn Fn(usize) -> Option<f64>) -> Vec<f64> {
        let mut levels = vec![1.0; walks.len()];
        for (token, shock, start) in self.shocks() {
            levels[token] *= shock_level(shock, start, time, self.step_length);
        }
        for index in self.plan.order.iter().copied() {
            let token = &self.plan.tokens[index];
            levels[index] *= of_history(index).unwrap_or_else(|| token.path.fixed_level(time))
                * libm::exp(walks[index])
                * token.follows.map_or(1.0, |leader| levels[leader]);
        }
        levels
    }

    /// Each with its listing and its time.
    fn shocks(&self) -> impl Iterator<Item = (usize, &Shock, Span)> {
        self.timeline.events().iter().enumerate().filter_map(|(index, event)| match &event.effect {
            Effect::Shock(shock) => Some((self.plan.subjects[index]?, shock, self.timeline.time(index))),
            _ => None,
        })
    }

    /// The seconds within the last step at which a `points` path or a shock turns, or is about to leap.
    fn turns(&self) -> Vec<u64> {
        let [from, to] = self.last_stretch();
        let of_paths = self.plan.tokens.iter().flat_map(|token| token.path.turns([from, to]));
        let of_shocks = self.shocks().flat_map(|(_, shock, start)| {
            let starts =
                [Some(start.0), recovery_start(shock, start, self.step_length)].into_iter().flatten();
            starts.flat_map(|start| {
                [start.saturating_sub(u64::from(shock.over == Span::ZERO)), start + shock.over.0]
            })
        });
        of_paths.chain(of_shocks).filter(|time| from < *time && *time < to).collect()
    }

    /// The scenario's seconds at the step before, and at this one.
    fn last_stretch(&self) -> [u64; 2] {
        [self.time().0.saturating_sub(self.step_length.0), self.time().0]
    }
}

impl Moment {
    /// Moves on to a time, and gives the jumps on the way. `steered` has the step that it is of.
    fn wander(
        &mut self,
        plan: &MarketPlan,
        streams: &mut [Stream],
        clock: Span,
        steered: Option<(&Steering, u64)>,
    ) -> Vec<Jump> {
        let start = std::mem::replace(&mut self.clock, clock);
        let length = Span(clock.0 - start.0);
        let mut jumps = Vec::new();
        if length == Span::ZERO {
            return jumps;
        }
        let draw = |(token, random): (&Planned, &mut Stream)| {
            let chosen = steered.and_then(|(steering, step)| steering.move_of(&token.symbol, step));
            if token.path.is_random() { chosen.unwrap_or_else(|| standard_normal(random)) } else { 0.0 }
        };
        let draws: Vec<f64> = plan.tokens.iter().zip(&mut *streams).map(draw).collect();
        for (listing, (token, random)) in plan.tokens.iter().zip(streams).enumerate() {
            let normal = token.loadings.iter().zip(&draws).map(|(loading, draw)| loading * draw).sum();
            let law = token.path.jumps();
            let chosen = steered.and_then(|(steering, step)| {
                steering.jumps_of(&token.symbol, &token.path, step, [start, clock])
            });
            let mut change = token.path.smooth_log_return(length, normal);
            for (at, size) in chosen.unwrap_or_else(|| law.draw(length, random)) {
                change += jumps.push_mut(Jump { listing, at, log: law.log_of(size) }).log;
            }
            self.walks[listing] += change;
            self.rates[listing] += token.growth * length.years();
            // Real prices have their yield in them.
            if !matches!(token.path, Path::History(_)) {
                self.walks[listing] += token.growth * length.years();
            }
        }
        jumps
    }
}

fn streams(plan: &MarketPlan, seed: u64, purpose: &str) -> Vec<Stream> {
    plan.tokens.iter().map(|token| stream(seed, &format!("{purpose}/{}", token.symbol))).collect()
}

fn courses(
    plan: &MarketPlan,
    scenario: &Scenario,
    seed: u64,
    steering: Option<&Steering>,
) -> Vec<Option<Course>> {
    let course = |path: &Path| match path {
        Path::History(replay) => Some(replay.course(seed, scenario.end(), steering)),
        _ => None,
    };
    plan.tokens.iter().map(|token| course(&token.path)).collect()
}

/// However short a shock is, one step sees it.
fn recovery_start(shock: &Shock, start: Span, step: Span) -> Option<u64> {
    Some((start.0 + shock.r#for?.0).max(start.0.next_multiple_of(step.0) + 1))
}

fn shock_level(shock: &Shock, start: Span, time: Span, step: Span) -> f64 {
    let progress = |start: u64| match time.0.checked_sub(start) {
        None => 0.0,
        Some(since) if since >= shock.over.0 => 1.0,
        Some(since) => since as f64 / shock.over.0 as f64,
    };
    let recovered = recovery_start(shock, start, step).map_or(0.0, progress);
    1.0 + shock.change.fraction() * (progress(start.0) - recovered)
}
