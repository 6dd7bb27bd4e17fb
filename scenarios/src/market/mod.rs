//! Reference prices through an episode. They depend on the scenario and the seed, and never on the agents.

mod path;
mod spec;

use std::sync::Arc;

use gauntlet_model::record::Name;
use gauntlet_model::{Price, Problem, Span, Stream, stream};

use self::path::Path;
pub use self::path::standard_normal;
pub use self::spec::TokenMarket;
use crate::Scenario;
use crate::events::{Effect, Shock};

/// A token as a world has it.
#[derive(Clone, Debug)]
pub struct Listing {
    pub symbol: Name,
    pub price: Option<Price>,
    /// The listing that it moves with, unless the scenario gives it a path of its own.
    pub follows: Option<usize>,
}

/// Finds the listing that a name in a scenario means.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Result<usize, Problem>;

/// A scenario's market in one world, before a seed is chosen.
#[derive(Debug)]
pub struct MarketPlan {
    tokens: Vec<Planned>,
    /// Each shock's event, and its token.
    shocks: Vec<(usize, usize, Shock)>,
}

#[derive(Debug)]
struct Planned {
    symbol: Name,
    opening: Option<Price>,
    path: Path,
    follows: Option<usize>,
}

impl MarketPlan {
    /// A listing may follow only one that is before it.
    pub fn new(scenario: &Scenario, listings: &[Listing], resolve: Resolve) -> Result<Self, Problem> {
        let mut specs = vec![None; listings.len()];
        for (name, spec) in &scenario.market {
            let at_entry = |problem: Problem| problem.at(name).at("market");
            if let Some((other, _)) = specs[resolve(name).map_err(at_entry)?].replace((name, spec)) {
                return Err(at_entry(Problem::new(format!("`{name}` and `{other}` are one market"))));
            }
        }
        let mut tokens: Vec<Planned> = Vec::new();
        for (listing, spec) in listings.iter().zip(specs) {
            // If the scenario opens WETH at half the world's price, wstETH opens at half too.
            let moved =
                |leader: usize| Some(tokens[leader].opening?.to_f64() / listings[leader].price?.to_f64());
            let usual =
                listing.price.map(|price| price.scaled(listing.follows.and_then(moved).unwrap_or(1.0)));
            let (path, opening) = match spec {
                Some((name, spec)) => spec.path(usual).map_err(|problem| problem.at(name).at("market"))?,
                None => (Path::Constant, usual),
            };
            let follows = listing.follows.filter(|_| path == Path::Constant);
            tokens.push(Planned { symbol: listing.symbol.clone(), opening, path, follows });
        }
        let mut shocks = Vec::new();
        for (index, event) in scenario.events.iter().enumerate() {
            let Effect::Shock(shock) = &event.effect;
            let priced =
                |token: usize| tokens[token].opening.map(|_| token).ok_or_else(spec::no_opening_price);
            let token = resolve(&shock.token).and_then(priced);
            shocks.push((
                index,
                token.map_err(|p| p.at("token").at("shock").at(index).at("events"))?,
                shock.clone(),
            ));
        }
        Ok(Self { tokens, shocks })
    }

    /// Each listing's price before step 0.
    pub fn opening_prices(&self) -> Vec<Option<Price>> {
        self.tokens.iter().map(|token| token.opening).collect()
    }
}

/// One seed's future, as far as it has come.
#[derive(Clone, Debug)]
pub struct Market {
    plan: Arc<MarketPlan>,
    /// When each of the scenario's events happens.
    event_times: Vec<Span>,
    walks: Vec<Walk>,
    time: Span,
}

#[derive(Clone, Debug)]
struct Walk {
    random: Stream,
    log_level: f64,
}

impl Market {
    pub fn new(plan: Arc<MarketPlan>, scenario: &Scenario, seed: u64) -> Self {
        let walk = |token: &Planned| Walk {
            random: stream(seed, &format!("market/{}", token.symbol)),
            log_level: 0.0,
        };
        let events = scenario.events.iter().enumerate();
        Self {
            walks: plan.tokens.iter().map(walk).collect(),
            event_times: events.map(|(index, event)| event.time(index, seed, scenario.step)).collect(),
            plan,
            time: Span::ZERO,
        }
    }

    /// Moves on to `time`, and gives each listing's price then.
    pub fn advance(&mut self, time: Span) -> Vec<Option<Price>> {
        let length = Span(time.0.saturating_sub(self.time.0));
        self.time = time;
        let mut levels: Vec<f64> = Vec::with_capacity(self.walks.len());
        for (index, (token, walk)) in self.plan.tokens.iter().zip(&mut self.walks).enumerate() {
            if length > Span::ZERO && matches!(token.path, Path::Random { .. }) {
                walk.log_level += token.path.log_return(length, standard_normal(&mut walk.random));
            }
            let shocks = self.plan.shocks.iter().filter(|(_, token, _)| *token == index);
            let shocked: f64 =
                shocks.map(|(event, _, shock)| shock_level(shock, self.event_times[*event], time)).product();
            let led = token.follows.map_or(1.0, |leader| levels[leader]);
            levels.push(token.path.fixed_level(time) * libm::exp(walk.log_level) * shocked * led);
        }
        self.plan
            .tokens
            .iter()
            .zip(levels)
            .map(|(token, level)| token.opening.map(|price| price.scaled(level)))
            .collect()
    }
}

fn shock_level(shock: &Shock, start: Span, time: Span) -> f64 {
    let progress = match time.0.checked_sub(start.0) {
        None => 0.0,
        Some(since) if since >= shock.over.0 => 1.0,
        Some(since) => since as f64 / shock.over.0 as f64,
    };
    1.0 + shock.change.fraction() * progress
}
