//! The market's move: reference prices, then oracles, then the swaps that bring pools along.

use gauntlet_chain::ChainError;
use gauntlet_model::Span;
use gauntlet_model::record::{PoolPoint, PricePoint};
use gauntlet_protocols::oracle;
use gauntlet_protocols::uniswap::Uniswap;

use super::Episode;

impl Episode {
    /// Sets oracles and pools to the opening prices, so that `setup` meets them there.
    pub(super) fn open_market(&mut self) -> Result<(), ChainError> {
        self.publish_prices()?;
        self.track_pools()
    }

    pub(super) fn move_market(&mut self, elapsed: Span) -> Result<(), ChainError> {
        self.now.scene.prices = self.stage.market.prices(&self.now.market.advance(elapsed));
        self.publish_prices()?;
        self.track_pools()?;
        self.record_prices()
    }

    fn publish_prices(&mut self) -> Result<(), ChainError> {
        let market = &self.stage.market;
        for token in &market.tokens {
            if let Some(price) = self.now.scene.prices.get(token.address) {
                market.oracles.publish(&mut *self.chain, token.address, price)?;
            }
        }
        Ok(())
    }

    fn track_pools(&mut self) -> Result<(), ChainError> {
        let scene = &mut self.now.scene;
        for pool in &self.stage.market.tracked {
            if let Some(receipt) = pool.track(&mut *self.chain, &scene.prices)? {
                scene.journal.witness(&receipt);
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
