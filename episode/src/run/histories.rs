//! What an episode notes of the real prices that it meets.

use std::sync::Arc;

use gauntlet_defi::{Prices, Token};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{CaveatKind, Excerpt, Span};

use crate::Episode;

impl Episode {
    /// Gives scripts the prices of the steps before the first.
    pub(super) fn warm_up(&mut self) {
        let scenario = &self.stage.scenario;
        let steps = (1..=scenario.warm_up)
            .map(|steps| self.state.market.prices_before(Span(steps * scenario.step.0)));
        let steps: Vec<Prices> = steps.take_while(|prices| prices.iter().next().is_some()).collect();
        let of = |token: &Token| {
            (token.symbol.clone(), steps.iter().map_while(|it| it.get(token.address)).collect())
        };
        self.state.shared.earlier_prices = Arc::new(self.stage.market.tokens.iter().map(of).collect());
    }

    /// Each is a row where it does not just carry on from the step before.
    pub(super) fn record_excerpts(&mut self, excerpts: &[Excerpt]) {
        let step_length = self.stage.scenario.step.0;
        for excerpt in excerpts {
            let carries_on = |last: &Excerpt| {
                (&last.token, last.starts + step_length, last.ends)
                    == (&excerpt.token, excerpt.starts, excerpt.ends)
            };
            if !self.state.excerpts.iter().any(carries_on) {
                self.state.shared.journal.history.add_excerpt(excerpt);
            }
        }
        self.state.excerpts = excerpts.to_vec();
    }

    /// Notes each file whose rows are further apart than the steps, once an agent has a loan or liquidity.
    pub(super) fn note_coarse_prices(&mut self) {
        let scenario = &self.stage.scenario;
        for (token, market) in &scenario.market {
            let gap = market.recorded().map_or(0, |recorded| recorded.gap);
            let mut exposed = self.state.agents.iter().filter(|agent| {
                let latest = &agent.books.latest;
                latest.health_factor().is_finite() || latest.of_kind(HoldingKind::Lp).next().is_some()
            });
            // Rows may be a little off their marks.
            let is_coarse = market.has_file() && 2 * gap > 3 * scenario.step.0 && scenario.last_step() > 0;
            let Some(agent) = is_coarse.then(|| exposed.next()).flatten() else { continue };
            self.state.shared.journal.caveat(CaveatKind::CoarsePrices, &token.as_str().into(), || {
                format!(
                    "the prices of {token} are {} apart, so they stand still for steps on end, and `{}` is spared \
                     their moves then; use a finer file, or steps of that length",
                    Span(gap),
                    agent.account.name
                )
            });
        }
    }
}
