//! Others' trades in pools: arbitrage to the reference prices, and background volume.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, Receipt};
use gauntlet_defi::{Move, Pool, Token};
use gauntlet_gate::SharedState;
use gauntlet_model::{CaveatKind, exponential, stream};
use rand::Rng;

const USUAL_TRADE_USD: f64 = 20_000.0;
/// In one pool and step. More volume makes the trades larger.
const MAX_ROUND_TRIPS: f64 = 8.0;

/// Whether a pool has a token that no call has named yet, and so is left alone.
pub(crate) fn is_spare(pool: &dyn Pool, shared: &SharedState) -> bool {
    pool.tokens().iter().any(|token| shared.spare_tokens.contains(&token.address))
}

/// Takes each pool that is not spare to the reference prices.
pub(crate) fn track<'a>(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    pools: impl IntoIterator<Item = &'a Arc<dyn Pool>>,
) -> Result<(), ChainError> {
    for pool in pools {
        track_one(chain, shared, &**pool)?;
    }
    Ok(())
}

/// Returns the swaps that it took.
pub(super) fn track_one(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    pool: &dyn Pool,
) -> Result<Vec<Receipt>, ChainError> {
    if is_spare(pool, shared) {
        return Ok(Vec::new());
    }
    let moved = pool.track(chain, &shared.prices)?;
    note_move(chain, shared, pool, &moved).map(|()| moved.legs)
}

/// Puts the swaps towards a pool's price in the digest, and notes whatever kept it from there.
pub(super) fn note_move(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    pool: &dyn Pool,
    Move { legs, obstacle }: &Move,
) -> Result<(), ChainError> {
    legs.iter().for_each(|receipt| shared.journal.digest_receipt(receipt));
    if let Some(why) = obstacle {
        let stuck_at = figure(pool.as_named(pool.current_price(chain)?.to_raw()));
        let due = figure(pool.as_named(pool.reference_price(&shared.prices).unwrap_or(f64::NAN)));
        shared.journal.caveat(CaveatKind::PoolOffPrice, pool.name(), || {
            format!("{} stayed at {stuck_at} when the market was at {due}: {why}", pool.name())
        });
    }
    Ok(())
}

pub(super) fn note_shortfall(shared: &mut SharedState, pool: &dyn Pool, why: &str) {
    shared.journal.caveat(CaveatKind::TradeFellShort, pool.name(), || {
        format!("others could not trade all of the volume of {}: {why}", pool.name())
    });
}

/// Others trade there and back, which pays liquidity providers and leaves the price about where it was.
pub(crate) fn trade_volume(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    pool: &dyn Pool,
    usd: f64,
) -> Result<(), ChainError> {
    let random = &mut stream(shared.seed, &format!("volume/{}/{}", pool.id(), shared.journal.step));
    let round_trips = (usd / 2.0 / USUAL_TRADE_USD).ceil().clamp(1.0, MAX_ROUND_TRIPS);
    for _ in 0..round_trips as usize {
        let dollars = usd / 2.0 / round_trips * exponential(random);
        let [first, second] = pool.tokens();
        for token in if random.random_bool(0.5) { [first, second] } else { [second, first] } {
            if let Some(why) = sell_dollars(chain, shared, pool, token, dollars)? {
                note_shortfall(shared, pool, &why);
            }
        }
    }
    Ok(())
}

/// Returns why not all could be sold, if so.
pub(super) fn sell_dollars(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    pool: &dyn Pool,
    token: &Token,
    dollars: f64,
) -> Result<Option<String>, ChainError> {
    let Some(price) = shared.prices.get(token.address) else {
        return Ok(Some(format!("{} has no price", token.symbol)));
    };
    let sale = pool.sell(chain, token.address, token.raw(dollars / price.to_f64()))?;
    for receipt in sale.legs.iter().chain(&sale.refused) {
        shared.journal.digest_receipt(receipt);
    }
    Ok(sale.shortfall(token, shared.catalog.decoder()))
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
