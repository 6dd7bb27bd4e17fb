//! Others' volume as the fees that many small trades would pay. Arbitrage is a part of that volume.

use std::collections::BTreeMap;
use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, Receipt};
use gauntlet_defi::{FeeBook, Move, Pool, PoolId, SqrtPrice, Stake};
use gauntlet_gate::SharedState;

use super::{Traded, pools};

/// Of a pool's reserve, in one round trip. A larger one would be paid at prices far from the pool's.
const LARGEST_TRADE: f64 = 0.02;
const MAX_ROUND_TRIPS: f64 = 256.0;

/// What an episode has learnt of each pool that it pays.
#[derive(Clone, Default)]
pub(crate) struct FeePayer {
    books: BTreeMap<PoolId, Arc<dyn FeeBook>>,
    /// The dollars by which trades in a pool with no book are ahead of its volume.
    ahead: BTreeMap<PoolId, f64>,
}

/// What becomes of a pool's price as it is paid.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tracking {
    /// The market leaves it alone, so all was traded where it stands.
    Never,
    /// It followed the reference price, and is taken there now.
    Now,
    /// It followed the reference price, and is left for now.
    Later,
}

impl FeePayer {
    /// As `move_to`, but a pool whose volume is paid into its book earns nothing more by it.
    pub fn move_pool(
        &self,
        chain: &mut dyn Chain,
        pool: &dyn Pool,
        target: SqrtPrice,
    ) -> Result<Move, ChainError> {
        let Some(book) = self.books.get(&pool.id()) else { return pool.move_to(chain, target) };
        let mut moved = Move::default();
        book.pay(chain, &[], &[], target.to_raw(), &mut |chain| {
            pool.move_to(chain, target).map(|done| moved = done)
        })?;
        Ok(moved)
    }

    /// Counts trades in a pool with no book towards its volume, if it is paid for any.
    pub fn count(&mut self, pool: PoolId, usd: f64) {
        self.ahead.entry(pool).and_modify(|ahead| *ahead += usd);
    }

    pub fn pay(
        &mut self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        Traded { pool, usd, traffic }: &Traded,
        stakes: &[Stake],
        tracking: Tracking,
    ) -> Result<(), ChainError> {
        let is_tracked = tracking == Tracking::Now;
        let Some(reference) = pool.reference_price(&shared.prices) else {
            pools::note_shortfall(shared, &**pool, "one of its tokens has no price");
            return Ok(());
        };
        let book = match self.books.get(&pool.id()) {
            Some(book) => Some(book.clone()),
            None => pool.fee_book(chain)?,
        };
        let Some(book) = book else { return self.trade(chain, shared, pool, *usd, is_tracked) };
        if book.is_lasting() {
            self.books.insert(pool.id(), book.clone());
        }
        let mut traffic = traffic.clone();
        let towards = if is_tracked { reference } else { pool.current_price(chain)?.to_raw() };
        if tracking == Tracking::Never {
            traffic.iter_mut().for_each(|part| part.prices = [towards; 2]);
        }
        let arbitrage = &mut |chain: &mut dyn Chain| pools::track(chain, shared, is_tracked.then_some(pool));
        if let Some(why) = book.pay(chain, &traffic, stakes, towards, arbitrage)? {
            pools::note_shortfall(shared, &**pool, &why);
        }
        Ok(())
    }

    fn trade(
        &mut self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        pool: &Arc<dyn Pool>,
        usd: f64,
        is_tracked: bool,
    ) -> Result<(), ChainError> {
        let arbitrage = if is_tracked { pools::track_one(chain, shared, &**pool)? } else { Vec::new() };
        let ahead = self.ahead.entry(pool.id()).or_default();
        *ahead += sold_in(&arbitrage, &**pool, shared).unwrap_or(0.0) - usd;
        let start = pool.current_price(chain)?;
        let token = pool.tokens()[1];
        let price = shared.prices.get(token.address).map_or(1.0, |price| price.to_f64());
        let reserve = pool.depth(chain)? as f64 * start.to_raw().sqrt()
            / libm::exp10(f64::from(token.decimals))
            * price;
        let round_trips = (-*ahead / 2.0 / (reserve * LARGEST_TRADE)).ceil().clamp(0.0, MAX_ROUND_TRIPS);
        for left in (1..=round_trips as u32).rev() {
            let dollars = -*ahead / 2.0 / f64::from(left);
            if dollars < 0.01 {
                break;
            }
            if let Some(why) = pools::sell_dollars(chain, shared, &**pool, token, dollars)? {
                pools::note_shortfall(shared, &**pool, &why);
                *ahead = 0.0;
                break;
            }
            let back = pool.move_to(chain, start)?.legs;
            back.iter().for_each(|receipt| shared.journal.digest_receipt(receipt));
            *ahead += dollars + sold_in(&back, &**pool, shared).unwrap_or(dollars);
        }
        Ok(())
    }
}

/// The dollars that these swaps sold to a pool. `None` if its logs do not tell.
pub(super) fn sold_in(receipts: &[Receipt], pool: &dyn Pool, shared: &SharedState) -> Option<f64> {
    let logs = receipts.iter().flat_map(|receipt| &receipt.logs);
    let swaps =
        logs.filter_map(|log| shared.catalog.adapters().swap_in(log)).filter(|swap| swap.pool == pool.id());
    let dollars = swaps
        .filter_map(|swap| shared.prices.usd(pool.tokens()[usize::from(!swap.sells_first)], swap.amount_in));
    dollars.reduce(|sum, more| sum + more)
}
