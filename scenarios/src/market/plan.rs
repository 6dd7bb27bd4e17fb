//! A scenario's market in one world, before a seed is chosen.

use gauntlet_model::record::Name;
use gauntlet_model::text::count;
use gauntlet_model::{Price, Problem, format_time};

use super::course::Replay;
use super::oracle::OracleRules;
use super::path::Path;
use super::{TokenMarket, correlation, spec};
use crate::Scenario;
use crate::events::Effect;

/// A token as a world has it.
#[derive(Clone, Debug)]
pub struct Listing {
    pub symbol: Name,
    pub price: Option<Price>,
    /// The listing that it moves with, unless the scenario gives it a path of its own.
    pub follows: Option<usize>,
    pub oracle_basis: OracleBasis,
}

/// What a listing's oracle goes by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OracleBasis {
    #[default]
    OwnPrice,
    /// The oracle of the listing that it follows, times a fixed rate, for as long as it does follow that one.
    Rate,
    /// Nothing: it keeps the opening price.
    Fixed,
}

/// Finds the listing that a name in a scenario means.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Result<usize, Problem>;

#[derive(Debug)]
pub struct MarketPlan {
    pub(super) tokens: Vec<Planned>,
    /// The listings, each after the one that it follows.
    pub(super) order: Vec<usize>,
    /// For each event that is about a price or an oracle, its listing.
    pub(super) subjects: Vec<Option<usize>>,
}

#[derive(Debug, Default)]
pub(super) struct Planned {
    pub symbol: Name,
    /// Its key under `[market]`, if it has one.
    pub written_name: String,
    pub opening: Option<Price>,
    pub path: Path,
    pub follows: Option<usize>,
    pub oracle_basis: OracleBasis,
    /// Whether the scenario names a model for it, even `constant`.
    pub has_model: bool,
    pub is_shocked: bool,
    pub has_oracle_fault: bool,
    pub oracle: OracleRules,
    /// Its standard normal draw, as a mix of each listing's own.
    pub loadings: Vec<f64>,
    /// The yearly diffusion of the log of its price, with that of what it follows, as a mix of the same.
    pub exposure: Vec<f64>,
    /// The log of the factor by which its exchange rate grows in a year.
    pub growth: f64,
}

impl MarketPlan {
    pub fn new(scenario: &Scenario, listings: &[Listing], resolve: Resolve) -> Result<Self, Problem> {
        let unwritten = TokenMarket::default();
        let mut specs: Vec<(&str, &TokenMarket)> = vec![("", &unwritten); listings.len()];
        for (name, spec) in &scenario.market {
            let at_entry = |problem: Problem| problem.at(name).at("market");
            let (other, _) = std::mem::replace(&mut specs[resolve(name).map_err(at_entry)?], (name, spec));
            if !other.is_empty() {
                return Err(at_entry(Problem::new(format!("`{name}` and `{other}` are one market"))));
            }
        }
        let at = |index: usize| {
            let name = specs[index].0;
            move |problem: Problem| problem.at(name).at("market")
        };
        let mut tokens = Vec::new();
        for (index, (listing, (name, spec))) in listings.iter().zip(&specs).enumerate() {
            let follows = spec.leader(listing.follows, resolve).map_err(at(index))?;
            tokens.push(Planned {
                symbol: listing.symbol.clone(),
                written_name: (*name).to_owned(),
                follows,
                oracle_basis: match listing.oracle_basis {
                    OracleBasis::Rate if follows != listing.follows => OracleBasis::OwnPrice,
                    basis => basis,
                },
                has_model: spec.has_model(),
                oracle: spec.oracle,
                growth: spec.growth().map_err(at(index))?,
                ..Planned::default()
            });
        }
        let mut order = Vec::new();
        while let Some(waiting) = (0..tokens.len()).find(|index| !order.contains(index)) {
            let is_ready = |index: &usize| {
                !order.contains(index) && tokens[*index].follows.is_none_or(|leader| order.contains(&leader))
            };
            let circular =
                || at(waiting)(Problem::new("tokens cannot follow each other in a circle").at("follows"));
            let index = (0..tokens.len()).find(is_ready).ok_or_else(circular)?;
            // If the scenario opens WETH at half the world's price, wstETH opens at half too.
            let moved =
                |leader: usize| Some(tokens[leader].opening?.to_f64() / listings[leader].price?.to_f64());
            let usual = listings[index].price.map(|price| {
                price.scaled(tokens[index].follows.or(listings[index].follows).and_then(moved).unwrap_or(1.0))
            });
            (tokens[index].path, tokens[index].opening) =
                specs[index].1.path(usual, scenario).map_err(at(index))?;
            order.push(index);
        }
        let mut pairs = Vec::new();
        for (index, (_, spec)) in specs.iter().enumerate() {
            let random: Vec<_> = tokens.iter().map(|token| token.path.is_random()).collect();
            pairs.extend(
                correlation::pairs(spec.correlation.as_ref(), index, &random, resolve)
                    .map_err(|problem| at(index)(problem.at("correlation")))?,
            );
        }
        let impossible = |index| {
            at(index)(Problem::new("no prices could have all of these correlations").at("correlation"))
        };
        for (loadings, token) in
            correlation::loadings(tokens.len(), &pairs).map_err(impossible)?.into_iter().zip(&mut tokens)
        {
            token.loadings = loadings;
        }
        for index in order.iter().copied() {
            let token = &tokens[index];
            let followed = |part: usize| token.follows.map_or(0.0, |leader| tokens[leader].exposure[part]);
            let own = token.loadings.iter().map(|loading| loading * token.path.volatility());
            tokens[index].exposure = own.enumerate().map(|(part, own)| own + followed(part)).collect();
        }
        let mut subjects = Vec::new();
        for (index, event) in scenario.events.iter().enumerate() {
            let subject =
                event.effect.token().filter(|_| matches!(event.effect, Effect::Shock(_) | Effect::Oracle(_)));
            let priced =
                |token: usize| tokens[token].opening.map(|_| token).ok_or_else(spec::no_opening_price);
            let subject = subject.map(|name| resolve(name).and_then(priced)).transpose();
            subjects
                .push(subject.map_err(|problem| problem.at("token").at(event.key()).at(index).at("events"))?);
        }
        for (event, subject) in scenario.events.iter().zip(&subjects) {
            match (&event.effect, subject) {
                (Effect::Shock(_), Some(token)) => tokens[*token].is_shocked = true,
                (Effect::Oracle(_), Some(token)) => tokens[*token].has_oracle_fault = true,
                _ => {}
            }
        }
        Ok(Self { tokens, order, subjects })
    }

    /// The listing that this one moves with.
    pub fn leader(&self, listing: usize) -> Option<usize> {
        self.tokens[listing].follows
    }

    /// Whether the scenario says what a listing's price does, or that of one that it follows.
    pub fn has_path(&self, listing: usize) -> bool {
        let token = &self.tokens[listing];
        token.has_model
            || token.is_shocked
            || token.growth != 0.0
            || token.follows.is_some_and(|leader| self.has_path(leader))
    }

    /// Whether a listing has a path that is not constant, apart from shocks and what it follows.
    pub fn has_own_moves(&self, listing: usize) -> bool {
        !matches!(self.tokens[listing].path, Path::Constant)
    }

    /// Whether it has such a path, or a shock.
    pub fn moves_by_itself(&self, listing: usize) -> bool {
        self.has_own_moves(listing) || self.tokens[listing].is_shocked
    }

    pub fn has_oracle_fault(&self, listing: usize) -> bool {
        self.tokens[listing].has_oracle_fault
    }

    /// Whether no price ever moves.
    pub fn is_still(&self) -> bool {
        (0..self.tokens.len()).all(|listing| !self.moves_by_itself(listing))
    }

    /// Whether a listing's exchange rate grows.
    pub fn has_yield(&self, listing: usize) -> bool {
        self.tokens[listing].growth != 0.0
    }

    /// The histories of which seeds meet different parts.
    pub(super) fn drawn_histories(&self) -> impl Iterator<Item = &Replay> {
        self.tokens.iter().filter_map(|token| match &token.path {
            Path::History(replay) if replay.reach > 0 => Some(replay),
            _ => None,
        })
    }

    /// Where each seed is a window of a history: a seed for each window, from `first_seed` on, with the Unix time at
    /// which it starts.
    #[doc(hidden)]
    pub fn windows(&self, first_seed: u64) -> Option<Vec<(u64, u64)>> {
        let replay = self.drawn_histories().find(|replay| replay.block.is_none())?;
        let seeds = first_seed..first_seed.saturating_add(replay.start_count());
        Some(seeds.map(|seed| (seed, replay.history.origin + replay.window_start(seed))).collect())
    }

    /// Which part of each history a seed meets, and at what scale.
    pub fn notes(&self) -> Vec<String> {
        let note = |token: &Planned| {
            let Path::History(replay) = &token.path else { return None };
            let (history, opening) = (&replay.history, token.opening?.to_f64());
            let first = history.price(0);
            let [start, end] = [0, replay.reach].map(|time| format_time(history.origin + time));
            let part = match replay.block {
                _ if replay.reach == 0 => {
                    format!("every seed meets one history, which is at {first} on {start}")
                }
                Some(block) => format!("each seed joins blocks of {block}, drawn from {start} to {end}"),
                None => format!(
                    "each seed is one of {}, which start from {start} to {end}",
                    count(replay.reach / replay.stride + 1, "window")
                ),
            };
            let is_changed = replay.is_scaled && (replay.reach > 0 || opening != first);
            let scale = if is_changed {
                format!("scaled to open at {opening}; `scaled = false` keeps its own prices")
            } else {
                "not scaled".to_owned()
            };
            Some(format!("{}: {part}\n  it is {scale}", token.symbol))
        };
        self.tokens.iter().filter_map(note).collect()
    }

    /// What is allowed, but may not be meant.
    pub fn warnings(&self, scenario: &Scenario) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.misalignment());
        for (token, market) in &scenario.market {
            warnings.extend(
                market.ignores_price().then(|| format!("{token} is not scaled, so its `price` is not used")),
            );
        }
        for token in &self.tokens {
            let Path::History(Replay { source, .. }) = &token.path else { continue };
            let still = token
                .follows
                .filter(|leader| !self.has_path(*leader))
                .map(|leader| &self.tokens[leader].symbol);
            warnings.extend(still.map(|leader| {
                format!(
                    "{} is {source} times the price of {leader}, which stands still; give {leader} a `model`",
                    token.symbol
                )
            }));
        }
        warnings
    }

    fn misalignment(&self) -> Option<String> {
        let mut starts = self.tokens.iter().filter_map(|token| match &token.path {
            Path::History(replay) => Some((&token.symbol, replay.history.origin)),
            _ => None,
        });
        let (one, start) = starts.next()?;
        let (other, later) = starts.find(|(_, time)| *time != start)?;
        let [start, later] = [start, later].map(format_time);
        Some(format!(
            "the prices of {one} start at {start} and those of {other} at {later}, so they do not move together \
             as they did; give both the same `from`"
        ))
    }

    /// Each listing's price before step 0. A seed's own differs where it is given a part of a history, unscaled.
    pub fn opening_prices(&self) -> Vec<Option<Price>> {
        self.tokens.iter().map(|token| token.opening).collect()
    }
}
