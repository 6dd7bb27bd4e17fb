//! The lows and highs between two steps. Oracles follow and the keeper acts there; agents do not.

use gauntlet_chain::{ChainError, if_stored};
use gauntlet_defi::Prices;
use gauntlet_model::record::{Happening, Name};
use gauntlet_model::text::health;
use gauntlet_model::{CaveatKind, ExtremeRow};
use gauntlet_scenarios::{Keeper, WithinStep};
use serde_json::{Map, Value};

use crate::market::MarketExtreme;
use crate::{Episode, MarketStep};

/// Room for a step's interest, and for oracles that round.
const SAFE_HEALTH: f64 = 1.05;

impl Episode {
    pub(super) fn visit_extremes(&mut self, moved: &MarketStep) -> Result<(), ChainError> {
        self.record_extremes(moved);
        if moved.extremes.is_empty() {
            return Ok(());
        }
        let scenario = &self.stage.scenario;
        // Only code that Gauntlet does not know can take its prices from a pool.
        let moves_pools = !scenario.contracts.is_empty() || !scenario.protocols.is_empty();
        let liquidates = scenario.keeper != Keeper::None;
        self.state.agents.iter_mut().for_each(|agent| agent.account.attribution.set_between_steps(true));
        for extreme in &moved.extremes {
            self.go_to(extreme, &extreme.feed_updates)?;
            self.set_sequencer(false)?;
            self.state.exchange_rates.clone_from(&extreme.exchange_rates);
            self.state.shared.prices.clone_from(&extreme.prices);
            if moves_pools {
                self.pay_nothing()?;
                self.track_pools()?;
            }
            let liquidations = self.state.shared.journal.trades.liquidations.len();
            self.watch_borrowers_at(extreme.clock, liquidates)?;
            self.watch_loans(liquidates)?;
            if self.state.shared.journal.trades.liquidations.len() > liquidations {
                self.tell_of(extreme, &moved.prices);
            }
        }
        self.state.agents.iter_mut().for_each(|agent| agent.account.attribution.set_between_steps(false));
        Ok(())
    }

    /// Sets the clock and the oracles.
    fn go_to(&mut self, extreme: &MarketExtreme, updates: &Prices) -> Result<(), ChainError> {
        let block = self.stage.head().block.after(extreme.clock.0, self.chain.hardfork());
        self.chain.set_block(gauntlet_chain::Block {
            number: block.number.max(self.chain.block().number),
            ..block
        })?;
        self.publish(updates, &extreme.feed_answers, &extreme.exchange_rates)
    }

    /// Each price at an extreme that is not as it is in `others`, by symbol.
    fn prices_unlike(&self, extreme: &MarketExtreme, others: &Prices) -> Map<String, Value> {
        let unlike = self.stage.market.tokens.iter().filter_map(|token| {
            let price = extreme
                .prices
                .get(token.address)
                .filter(|price| Some(*price) != others.get(token.address))?;
            Some((token.symbol.to_string(), price.to_f64().into()))
        });
        unlike.collect()
    }

    /// The step's own prices would not explain a liquidation at an extreme.
    fn tell_of(&mut self, extreme: &MarketExtreme, at_step: &Prices) {
        let mut detail = Map::from_iter([("at".to_owned(), extreme.clock.to_string().into())]);
        detail.extend(self.prices_unlike(extreme, at_step));
        let journal = &mut self.state.shared.journal;
        let (kind, detail) = ("extreme".to_owned(), Value::Object(detail).to_string());
        journal.history.events.push(Happening { step: journal.step, agent: None, kind, detail });
    }

    fn record_extremes(&mut self, moved: &MarketStep) {
        let (market, shared) = (&self.stage.market, &self.state.shared);
        if self.stage.scenario.within_step == WithinStep::None || shared.journal.step == 0 {
            return;
        }
        let moving =
            market.tokens.iter().enumerate().filter(|(listing, _)| market.plan.moves_by_itself(*listing));
        self.state.extremes.extend(moving.filter_map(|(_, token)| {
            let all =
                moved.extremes.iter().map(|extreme| &extreme.prices).chain([&shared.prices, &moved.prices]);
            let prices = all.filter_map(|prices| prices.get(token.address));
            let (low, high) = (prices.clone().min()?, prices.max()?);
            Some(ExtremeRow { step: shared.journal.step, token: token.symbol.clone(), low, high })
        }));
    }

    /// For a scenario that does not visit extremes: each agent that one on the way to `step` would have let be
    /// liquidated, with the words for a caveat.
    pub(super) fn extremes_missed(&mut self, step: u64) -> Result<Vec<(usize, String)>, ChainError> {
        let state = &self.state;
        let is_watched = |index: &usize| {
            let agent = &state.agents[*index];
            let is_noted = state.shared.journal.has_caveat(CaveatKind::ExtremeNotMet, &agent.account.name);
            !is_noted && (1.0..f64::INFINITY).contains(&agent.books.latest.health_factor())
        };
        let mut borrowers: Vec<usize> = (0..state.agents.len()).filter(is_watched).collect();
        let mut missed = Vec::new();
        if borrowers.is_empty() || self.stage.market.plan.is_still() {
            return Ok(missed);
        }
        let answers = state.market.feed_answers();
        for extreme in state.market.extremes_ahead(step) {
            let worst = worst_move(&answers, &extreme.feed_answers);
            let is_near =
                |index: &usize| self.state.agents[*index].books.latest.health_factor() * worst < SAFE_HEALTH;
            for index in borrowers.iter().copied().filter(is_near).collect::<Vec<_>>() {
                let Some(lowest) = self.health_at(index, &extreme)?.filter(|health| *health < 1.0) else {
                    continue;
                };
                borrowers.retain(|other| *other != index);
                let prices = self.prices_unlike(&extreme, &self.state.shared.prices);
                let prices: Vec<_> =
                    prices.iter().map(|(token, price)| format!("{token} at {price}")).collect();
                let words = format!(
                    "`{}` would have had a health of {} at +{}, with {}, but prices between steps are not visited; \
                     set within_step = \"extremes\"",
                    self.state.agents[index].account.name,
                    health(lowest),
                    extreme.clock,
                    prices.join(" and ")
                );
                missed.push((index, words));
            }
        }
        Ok(missed)
    }

    /// Those that the step itself put under water were not spared by anything.
    pub(super) fn note_extremes_missed(&mut self, missed: Vec<(usize, String)>) {
        for (index, words) in missed {
            let account = &self.state.agents[index].account;
            if account.lowest_health >= 1.0 {
                let name: Name = account.name.clone();
                self.state.shared.journal.caveat(CaveatKind::ExtremeNotMet, &name, || words);
            }
        }
    }

    /// Leaves the chain as it was. `None` if a stored episode never read the state that it takes.
    fn health_at(&mut self, agent: usize, extreme: &MarketExtreme) -> Result<Option<f64>, ChainError> {
        let checkpoint = self.chain.checkpoint()?;
        let mut look = || {
            self.go_to(extreme, &extreme.feed_answers)?;
            self.state.agents[agent].account.portfolio(&mut *self.chain, &self.state.shared)
        };
        let portfolio = if_stored(look());
        self.chain.rollback(checkpoint)?;
        Ok(portfolio?.map(|portfolio| portfolio.health_factor()))
    }
}

/// The most that the ratio of any two prices has fallen to, as a factor.
fn worst_move(before: &Prices, after: &Prices) -> f64 {
    let factors =
        after.iter().filter_map(|(token, price)| Some(price.to_f64() / before.get(token)?.to_f64()));
    let [least, most] =
        factors.fold([1.0f64; 2], |[least, most], factor| [least.min(factor), most.max(factor)]);
    least / most
}
