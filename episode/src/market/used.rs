//! The pools that a write uses, which others move around it.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::{Move, Pool, PoolSwap, SqrtPrice, Token};
use gauntlet_gate::{Judged, SharedState};

use super::FeePayer;

/// A pool that a write would use if nothing came between.
pub(super) struct Used {
    pub pool: Arc<dyn Pool>,
    /// Its first swap there, if the exchange tells of one.
    pub swap: Option<PoolSwap>,
    /// Where it would leave the pool.
    pub after: SqrtPrice,
}

/// Takes each pool to its price.
pub(super) fn move_all(
    chain: &mut dyn Chain,
    fee_payer: &FeePayer,
    used: &[Used],
    prices: impl Iterator<Item = SqrtPrice>,
) -> Result<Vec<Move>, ChainError> {
    used.iter()
        .zip(prices)
        .map(|(Used { pool, .. }, price)| fee_payer.move_pool(chain, &**pool, price))
        .collect()
}

/// In the order in which the write first uses them.
pub(super) fn pools_used(
    chain: &mut dyn Chain,
    SharedState { catalog, prices, .. }: &SharedState,
    write: &Judged,
) -> Result<Vec<Used>, ChainError> {
    let swaps: Vec<PoolSwap> = write.logs().filter_map(|log| catalog.adapters().swap_in(log)).collect();
    let mut used: Vec<Used> = Vec::new();
    for log in write.logs() {
        let Some(pool) = catalog.pools().iter().find(|pool| pool.is_used_in(log)) else { continue };
        // Moving a pool means writing to its tokens, and an agent may have picked those.
        let is_unvouched = |token: &Token| {
            catalog.trust().learned_tokens.contains(&token.address) && prices.get(token.address).is_none()
        };
        if !pool.tokens().into_iter().any(is_unvouched) && used.iter().all(|used| used.pool.id() != pool.id())
        {
            let swap = swaps.iter().find(|swap| swap.pool == pool.id()).copied();
            used.push(Used { pool: pool.clone(), swap, after: pool.current_price(chain)? });
        }
    }
    Ok(used)
}
