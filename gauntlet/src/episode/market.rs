//! The market's move: reference prices, then oracles, then the swaps that bring pools along.

use gauntlet_agents::{Scene, Stop};
use gauntlet_chain::ChainError;
use gauntlet_model::record::{PoolPoint, PricePoint};
use gauntlet_model::{CaveatKind, Price, exponential, stream};
use gauntlet_protocols::oracle;
use gauntlet_protocols::uniswap::{Move, Uniswap};
use gauntlet_scenarios::Pools;
use gauntlet_scenarios::events::Effect;
use rand::Rng;

use super::{Episode, Moment};

const USUAL_TRADE_USD: f64 = 20_000.0;
/// In one pool and step. More volume makes the trades larger.
const MAX_ROUND_TRIPS: f64 = 8.0;

impl Episode {
    /// Sets oracles and pools to the opening prices, so that `setup` meets them there.
    pub(super) fn open_market(&mut self) -> Result<(), ChainError> {
        self.publish(&self.now.market.oracle_answers())?;
        self.track_pools()
    }

    pub(super) fn move_market(&mut self, step: u64) -> Result<(), Stop> {
        let references = self.now.market.advance(step);
        self.now.scene.prices = self.stage.market.prices(&references);
        // A whale comes after arbitrage, so that agents meet the pool as it leaves it.
        self.run_events(step, |effect| !matches!(effect, Effect::Whale(_)))?;
        let updates = self.now.market.oracle_updates(&references);
        self.publish(&updates)?;
        for (token, why) in &self.stage.market.gaps.oracles {
            self.now.scene.journal.caveat(CaveatKind::OracleMismatch, token, || why.clone());
        }
        if !self.now.scene.sequencer_is_down {
            self.track_pools()?;
            self.trade_in_background()?;
        }
        self.run_events(step, |effect| matches!(effect, Effect::Whale(_)))?;
        self.find_stale_pools()?;
        Ok(self.record_prices()?)
    }

    /// With `pools = "free"`, that pools are off their prices is what was asked for.
    fn find_stale_pools(&mut self) -> Result<(), ChainError> {
        let Moment { scene, stale_pools, .. } = &mut self.now;
        stale_pools.clear();
        if !matches!(self.stage.scenario.pools, Pools::Only(_)) {
            return Ok(());
        }
        for pool in scene.venue.protocol::<Uniswap>().map_or(&[][..], Uniswap::pools) {
            if !self.stage.market.tracked.contains(pool)
                && pool.target(&mut *self.chain, &scene.prices)?.is_some()
            {
                stale_pools.push((pool.address, pool.name.clone()));
            }
        }
        Ok(())
    }

    /// Notes each of those that an agent has used in this step.
    pub(super) fn note_stale_pools_used(&mut self) {
        let Moment { scene: Scene { journal, .. }, stale_pools, .. } = &mut self.now;
        for (address, pool) in stale_pools {
            let mut of_step =
                journal.history.logs.iter().rev().take_while(|entry| entry.step == journal.step);
            let used = of_step.find(|entry| entry.log.address == *address && entry.call_seq.is_some());
            if let Some(agent) = used.map(|entry| entry.source.clone()) {
                journal.caveat(CaveatKind::StalePoolUsed, pool, || {
                    format!(
                        "`{agent}` used {pool}, which is off the market's price because `pools` leaves it out"
                    )
                });
            }
        }
    }

    fn publish(&mut self, updates: &[Option<Price>]) -> Result<(), ChainError> {
        let market = &self.stage.market;
        for (token, price) in
            market.tokens.iter().zip(updates).filter_map(|(token, price)| Some((token, (*price)?)))
        {
            market.oracles.publish(&mut *self.chain, token.address, price)?;
        }
        let answers = market.prices(&self.now.market.oracle_answers());
        self.now
            .scene
            .venue
            .protocols()
            .try_for_each(|protocol| protocol.follow_feeds(&mut *self.chain, &answers))
    }

    /// Others trade there and back, which pays liquidity providers and leaves the price about where it was.
    fn trade_in_background(&mut self) -> Result<(), ChainError> {
        let (scene, days) = (&mut self.now.scene, self.stage.scenario.step.0 as f64 / 86_400.0);
        if scene.journal.step == 0 || self.stage.market.volume.is_empty() {
            return Ok(());
        }
        for (pool, daily) in &self.stage.market.volume {
            let random = &mut stream(scene.seed, &format!("volume/{}/{}", pool.address, scene.journal.step));
            let rounds = (daily * days / 2.0 / USUAL_TRADE_USD).ceil().clamp(1.0, MAX_ROUND_TRIPS);
            for _ in 0..rounds as usize {
                let (dollars, first) =
                    (daily * days / 2.0 / rounds * exponential(random), random.random_bool(0.5));
                for token in
                    [first, !first].map(|is_token0| if is_token0 { &pool.token0 } else { &pool.token1 })
                {
                    let shortfall = match scene
                        .prices
                        .get(token.address)
                        .map(|price| token.raw(dollars / price.to_f64()))
                    {
                        None => Some(format!("{} has no price", token.symbol)),
                        Some(amount) => {
                            let sale = pool.sell(&mut *self.chain, token.address, amount)?;
                            sale.legs
                                .iter()
                                .chain(&sale.refused)
                                .for_each(|receipt| scene.journal.witness(receipt));
                            sale.shortfall(token)
                        }
                    };
                    if let Some(why) = shortfall {
                        scene.journal.caveat(CaveatKind::TradeFellShort, &pool.name, || {
                            format!("others could not trade all of the volume of {}: {why}", pool.name)
                        });
                    }
                }
            }
        }
        self.track_pools()
    }

    fn track_pools(&mut self) -> Result<(), ChainError> {
        let scene = &mut self.now.scene;
        for pool in &self.stage.market.tracked {
            let Move { legs, obstacle } = pool.track(&mut *self.chain, &scene.prices)?;
            legs.iter().for_each(|receipt| scene.journal.witness(receipt));
            if let Some(why) = obstacle {
                let stuck_at = pool.price(&mut *self.chain)?;
                let due =
                    pool.named_price(scene.prices.raw_ratio(&pool.token0, &pool.token1).unwrap_or(f64::NAN));
                scene.journal.caveat(CaveatKind::PoolOffPrice, &pool.name, || {
                    format!(
                        "{} stayed at {} when the market was at {}: {why}",
                        pool.name,
                        figure(stuck_at),
                        figure(due)
                    )
                });
            }
        }
        Ok(())
    }

    fn record_prices(&mut self) -> Result<(), ChainError> {
        let (scene, time) = (&mut self.now.scene, self.chain.block().time);
        for token in &self.stage.market.tokens {
            let reference = scene.prices.get(token.address);
            let oracle = oracle::price(&mut *self.chain, &scene.venue, token.address)?;
            let journal = &mut scene.journal;
            [reference, oracle]
                .iter()
                .for_each(|price| journal.digest.number(price.map_or(0, |price| price.raw())));
            journal.history.prices.push(PricePoint {
                step: journal.step,
                time,
                token: token.symbol.clone(),
                reference,
                oracle,
            });
        }
        Ok(())
    }

    pub(super) fn record_pools(&mut self) -> Result<(), ChainError> {
        let (chain, scene) = (&mut *self.chain, &mut self.now.scene);
        for pool in scene.venue.protocol::<Uniswap>().map_or(&[][..], Uniswap::pools) {
            scene.journal.history.pools.push(PoolPoint {
                step: scene.journal.step,
                address: pool.address,
                name: pool.name.clone(),
                price: pool.price(chain)?,
                liquidity: pool.liquidity(chain)?,
            });
        }
        Ok(())
    }
}

/// A price in any token, to about six digits.
fn figure(price: f64) -> String {
    if (10.0..1e12).contains(&price) {
        format!("{price:.2}")
    } else if (0.001..10.0).contains(&price) {
        format!("{price:.6}")
    } else {
        format!("{price:.5e}")
    }
}
