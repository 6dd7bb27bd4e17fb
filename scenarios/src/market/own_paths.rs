//! What each token's own model did in one future, written out.

use gauntlet_model::{Price, Span};

use super::Market;

/// A token's path, apart from its shocks, its yield and what it follows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OwnPath {
    /// Its key under `[market]`.
    pub name: String,
    pub follows: Option<String>,
    pub opening: Price,
    /// In order of time, as multiples of the opening price. The first is at zero.
    pub levels: Vec<(Span, f64)>,
}

impl Market {
    /// Runs a market that has not begun to its end. There is a path for each token that has moves of its own.
    #[doc(hidden)]
    pub fn own_paths(mut self, visits_extremes: bool) -> Vec<OwnPath> {
        // Long after any end, so that they never come.
        let never: Vec<_> = self.timeline.shocks().map(|index| (index, u64::MAX / 4)).collect();
        self.timeline.move_events(&never);
        let openings = self.prices_before(Span::ZERO);
        let mut moments = Vec::new();
        for step in 0..=self.end.0 / self.step_length.0 {
            let prices = self.advance(step);
            let extremes = self.bridge().filter(|_| visits_extremes).map(|bridge| bridge.extremes());
            moments.extend(extremes.into_iter().flatten().map(|it| (it.time, it.prices, it.exchange_rates)));
            moments.push((self.time(), prices, self.exchange_rates()));
        }
        moments.dedup_by_key(|(time, ..)| *time);
        let tokens = self.plan.tokens.iter().enumerate().filter(|(index, _)| self.plan.has_own_moves(*index));
        let paths = tokens.filter_map(|(index, token)| {
            let levels = moments.iter().map(|(time, prices, rates)| {
                let level = |index: usize| Some(prices[index]?.to_f64() / openings[index]?.to_f64());
                Some((*time, level(index)? / rates[index] / token.follows.map_or(Some(1.0), level)?))
            });
            Some(OwnPath {
                name: token.written_name.clone(),
                follows: token.follows.map(|leader| self.plan.tokens[leader].symbol.to_string()),
                opening: openings[index]?,
                levels: levels.collect::<Option<_>>()?,
            })
        });
        paths.collect()
    }
}
