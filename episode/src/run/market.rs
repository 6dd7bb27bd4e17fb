//! The market's move at each step: reference prices, then oracles, then the swaps that bring pools along.

use alloy_primitives::Address;
use gauntlet_agents::Stop;
use gauntlet_chain::ChainError;
use gauntlet_defi::Prices;
use gauntlet_defi::oracle::RateGrowth;
use gauntlet_defi::token::WETH;
use gauntlet_gate::SharedState;
use gauntlet_model::record::{HoldingKind, LogEntry, Name, PoolPoint, PricePoint};
use gauntlet_model::{CaveatKind, Price, SwapRow};
use gauntlet_scenarios::Pools;
use gauntlet_scenarios::events::Effect;

use super::EpisodeState;
use crate::market::{Tracking, pools};
use crate::stage::depth;
use crate::{Episode, MarketStep};

impl Episode {
    /// Sets oracles and pools to the opening prices, so that `setup` meets them there.
    pub(super) fn open_market(&mut self) -> Result<(), Stop> {
        let opening = self.state.market.feed_answers();
        self.publish(&opening, &opening, &[])?;
        let catalog = &self.stage.catalog;
        // A part of a history that is not scaled opens at prices of its own.
        if !opening.iter().eq(self.stage.market.opening_prices().iter()) {
            depth::place(&mut *self.chain, &self.stage.scenario, catalog, &opening)?;
        }
        self.pay_nothing()?;
        let catalog = &self.stage.catalog;
        let open = self.stage.market.tracked.iter().filter(|pool| catalog.pool(pool.id()).is_some());
        pools::track(&mut *self.chain, &mut self.state.shared, open)?;
        self.warm_up();
        self.note_crowds()?;
        Ok(self.note_real_stakes()?)
    }

    pub(super) fn move_market(&mut self, step: u64, moved: &MarketStep) -> Result<(), Stop> {
        let MarketStep { prices, feed_updates, volume_usd, exchange_rates, .. } = moved;
        self.stop_deferring()?;
        self.state.shared.prices.clone_from(prices);
        self.record_excerpts(&moved.excerpts);
        self.note_time_in_range(moved)?;
        // The time that has passed is paid for with the pools as they were in it.
        let is_paid_first = self.state.shared.sequencer_is_down || self.has_events_at(step);
        if is_paid_first {
            self.pay_fees(&moved.traded, Tracking::Later)?;
        }
        // A whale comes after arbitrage, so that agents meet the pool as it leaves it.
        self.run_events(step, |effect| !matches!(effect, Effect::Whale(_)))?;
        self.publish(feed_updates, &self.state.market.feed_answers(), exchange_rates)?;
        self.state.exchange_rates.clone_from(exchange_rates);
        for (token, why) in &self.stage.market.gaps.oracles {
            self.state.shared.journal.caveat(CaveatKind::OracleMismatch, token, || why.clone());
        }
        if !self.state.shared.sequencer_is_down {
            if is_paid_first || step == 0 {
                self.pay_nothing()?;
            } else {
                self.pay_fees(&moved.traded, Tracking::Now)?;
            }
            self.track_pools()?;
            for (pool, usd) in volume_usd {
                pools::trade_volume(&mut *self.chain, &mut self.state.shared, &**pool, *usd)?;
            }
            if !volume_usd.is_empty() {
                self.track_pools()?;
            }
        }
        self.run_events(step, |effect| matches!(effect, Effect::Whale(_)))?;
        self.find_stale_pools()?;
        Ok(self.record_prices()?)
    }

    /// `answers` are those of all feeds, once they have published their `updates`.
    pub(super) fn publish(
        &mut self,
        updates: &Prices,
        answers: &Prices,
        exchange_rates: &[(Address, f64)],
    ) -> Result<(), ChainError> {
        let shared = &self.state.shared;
        for (token, price) in updates.iter() {
            shared.oracles.publish(&mut *self.chain, token, price)?;
        }
        shared.catalog.feeds().try_for_each(|feed| feed.follow(&mut *self.chain, answers))?;
        for (token, rate) in exchange_rates.iter().copied() {
            let told = self.state.exchange_rates.iter().find(|(other, _)| *other == token);
            let by_ether = self.stage.market.opening_rate_in_ether(token).zip(answers.get(WETH));
            let by_ether = by_ether.map(|(opening, ether)| ether.scaled(opening * rate));
            let growth = RateGrowth::new(token, rate / told.map_or(1.0, |(_, rate)| *rate), by_ether);
            shared.catalog.feeds().try_for_each(|feed| feed.follow_rate(&mut *self.chain, &growth))?;
        }
        Ok(())
    }

    /// With those that have been opened since `setup`, unless the scenario lists its pools.
    pub(super) fn track_pools(&mut self) -> Result<(), ChainError> {
        let catalog = self.state.shared.catalog.clone();
        let tracks_all = self.stage.scenario.pools == Pools::Tracked;
        let opened = catalog
            .pools()
            .iter()
            .filter(|pool| tracks_all && self.stage.catalog_after_setup.pool(pool.id()).is_none());
        let deferring = self.deferring();
        let (chain, EpisodeState { shared, deferred, .. }) = (&mut *self.chain, &mut self.state);
        self.stage.market.tracked.iter().chain(opened).try_for_each(|pool| {
            if deferring.allows(pool.id()) {
                deferred.follow(chain, shared, pool)
            } else {
                pools::track(chain, shared, [pool])
            }
        })
    }

    /// With `pools = "free"`, that pools are off their prices is what was asked for.
    fn find_stale_pools(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared, stale_pools, .. } = &mut self.state;
        stale_pools.clear();
        if !matches!(self.stage.scenario.pools, Pools::Only(_)) {
            return Ok(());
        }
        for pool in shared.catalog.pools() {
            let is_tracked = self.stage.market.tracked.iter().any(|tracked| tracked.id() == pool.id());
            if !is_tracked && pool.arbitrage_target(&mut *self.chain, &shared.prices)?.is_some() {
                stale_pools.push(pool.clone());
            }
        }
        Ok(())
    }

    /// Notes each stale pool that an agent has used in this step.
    pub(super) fn note_stale_pools_used(&mut self) {
        let journal = &mut self.state.shared.journal;
        for pool in &self.state.stale_pools {
            let mut of_step =
                journal.history.logs.iter().rev().take_while(|entry| entry.step == journal.step);
            let used = of_step.find(|entry| pool.is_used_in(&entry.log) && entry.call_seq.is_some());
            if let Some(agent) = used.map(|entry| entry.source.clone()) {
                let pool = pool.name();
                journal.caveat(CaveatKind::StalePoolUsed, pool, || {
                    format!(
                        "`{agent}` used {pool}, which is off the market's price because `pools` leaves it out"
                    )
                });
            }
        }
    }

    /// Notes each swap of an agent's, in this step, in a pool that the market has no prices to keep at.
    pub(super) fn note_unknown_pools_used(&mut self) {
        let SharedState { catalog, journal, prices, .. } = &mut self.state.shared;
        let has_adversary = self.stage.scenario.agents.values().any(|agent| agent.adversary);
        let is_moving = self.stage.scenario.pools != Pools::Free && !self.stage.market.plan.is_still();
        if !is_moving && !has_adversary {
            return;
        }
        let priced = || catalog.pools().iter().filter(|pool| pool.reference_price(prices).is_some());
        let of_step = journal.trades.swaps.iter().rev().take_while(|swap| swap.step == journal.step);
        let unknown =
            of_step.filter(|swap| swap.call_seq.is_some() && priced().all(|pool| *pool.name() != swap.pool));
        for SwapRow { source, pool, .. } in unknown.cloned().collect::<Vec<_>>() {
            journal.caveat(CaveatKind::StalePoolUsed, &pool, || {
                format!("`{source}` swapped in {pool}, which the market does not trade in; name and price both its tokens")
            });
        }
    }

    /// Notes each pool that an agent with liquidity has just used, if its depth is not meant for this scenario's prices.
    pub(super) fn note_misplaced_depth(&mut self) {
        let EpisodeState { shared: SharedState { journal, .. }, agents, .. } = &mut self.state;
        for pool in &self.stage.market.misplaced {
            let is_new = |entry: &&LogEntry| entry.step == journal.step || journal.step == 0;
            let provides = |name: &Name| {
                let mut portfolios = agents.iter().filter(|agent| agent.account.name == *name);
                portfolios.any(|agent| agent.books.latest.of_kind(HoldingKind::Lp).next().is_some())
            };
            let mut new = journal.history.logs.iter().rev().take_while(is_new);
            let used = new.find(|entry| pool.is_used_in(&entry.log) && provides(&entry.source));
            if let Some(agent) = used.map(|entry| entry.source.clone()) {
                let pool = pool.name();
                journal.caveat(CaveatKind::DepthOffPrice, pool, || {
                    format!(
                        "`{agent}` has liquidity beside that of {pool}, which lies around the replica's own prices and not \
                         this scenario's, so its share of the fees is off; set `depth`, or `replica = 2` under [world]"
                    )
                });
            }
        }
    }

    fn record_prices(&mut self) -> Result<(), ChainError> {
        let SharedState { catalog, prices, journal, .. } = &mut self.state.shared;
        let time = self.chain.block().time;
        for token in &self.stage.market.tokens {
            let reference = prices.get(token.address);
            let oracle = catalog.oracle_price(&mut *self.chain, token.address)?;
            // A plan has no token that it does not name, and must have the digest of a script that does the same.
            if !self.stage.spare_tokens.contains(&token.address) {
                for price in [reference, oracle] {
                    journal.digest.number(price.map_or(0, Price::raw));
                }
            }
            let point =
                PricePoint { step: journal.step, time, token: token.symbol.clone(), reference, oracle };
            journal.history.prices.push(point);
        }
        Ok(())
    }

    pub(super) fn record_pools(&mut self) -> Result<(), ChainError> {
        let EpisodeState { shared, deferred, .. } = &mut self.state;
        for pool in shared.catalog.pools() {
            if pools::is_spare(&**pool, shared) {
                continue;
            }
            let (price, liquidity) = deferred.standing(&mut *self.chain, &**pool)?;
            shared.journal.history.pools.push(PoolPoint {
                step: shared.journal.step,
                address: pool.id().contract(),
                name: pool.name().clone(),
                price: pool.as_named(price.to_raw()),
                liquidity,
            });
        }
        Ok(())
    }
}
