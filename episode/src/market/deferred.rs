//! Pools that keep the price that tracking would give them, with no swap, until something is about to look.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::{Pool, SqrtPrice};
use gauntlet_gate::SharedState;

use super::pools;

/// Those that are behind on the chain.
#[derive(Clone, Default)]
pub(crate) struct DeferredPools(Vec<Deferred>);

/// A pool, and how it would stand had it been tracked.
#[derive(Clone)]
struct Deferred {
    pool: Arc<dyn Pool>,
    price: SqrtPrice,
    depth: u128,
}

impl DeferredPools {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A pool's price and depth, be it behind or not.
    pub fn standing(&self, chain: &mut dyn View, pool: &dyn Pool) -> Result<(SqrtPrice, u128), ChainError> {
        match self.0.iter().find(|deferred| deferred.pool.id() == pool.id()) {
            Some(deferred) => Ok((deferred.price, deferred.depth)),
            None => Ok((pool.current_price(chain)?, pool.depth(chain)?)),
        }
    }

    /// As [`pools::track`], but with no swap if the pool can tell where that would leave it.
    pub fn follow(
        &mut self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        pool: &Arc<dyn Pool>,
    ) -> Result<(), ChainError> {
        let reference = pool.reference_price(&shared.prices).filter(|_| !pools::is_spare(&**pool, shared));
        let Some(reference) = reference else { return Ok(()) };
        let (price, depth) = self.standing(chain, &**pool)?;
        let Some(target) = pool.arbitrage_target_from(price, reference) else { return Ok(()) };
        let Some(depth) = pool.depth_after(chain, depth, [price, target])? else {
            self.catch_up(chain, shared, |other| other.id() == pool.id())?;
            return pools::track(chain, shared, [pool]);
        };
        shared.has_deferred = true;
        match self.0.iter_mut().find(|deferred| deferred.pool.id() == pool.id()) {
            Some(deferred) => (deferred.price, deferred.depth) = (target, depth),
            None => self.0.push(Deferred { pool: pool.clone(), price: target, depth }),
        }
        Ok(())
    }

    /// Has the market swap each pool that is `wanted` to its price.
    pub fn catch_up(
        &mut self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        wanted: impl Fn(&dyn Pool) -> bool,
    ) -> Result<(), ChainError> {
        for Deferred { pool, price, .. } in self.0.extract_if(.., |deferred| wanted(&*deferred.pool)) {
            let moved = pool.move_to(chain, price)?;
            pools::note_move(chain, shared, &*pool, &moved)?;
        }
        Ok(())
    }

    /// As `catch_up`, for all of them, on a copy of the chain that nothing will come of.
    pub fn show_on(&self, copy: &mut dyn Chain) -> Result<(), ChainError> {
        self.0.iter().try_for_each(|deferred| deferred.pool.move_to(copy, deferred.price).map(drop))
    }
}
