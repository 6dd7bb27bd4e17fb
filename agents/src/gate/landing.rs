//! What happens to a write between an agent's decision and its landing: the market moves, or someone trades ahead.

use std::sync::Arc;

use alloy_primitives::{Address, U160};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_protocols::Prices;
use gauntlet_protocols::abi::event;
use gauntlet_protocols::uniswap::{IPool, Pool, Uniswap, sqrt_price_of};

use super::Refusal;
use super::attempt::{Attempt, Judged, Push};
use crate::{Actor, Scene};

/// A swap with no limit at all is pushed to a hundredth of its price.
const FURTHEST: f64 = 100.0;
/// Halvings of that reach, which leave the victim under a thousandth of a percent.
const SEARCHES: usize = 20;

/// The hazards that are one agent's own.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// The reference prices when a write made now would land, if that is later.
    pub landing_prices: Option<Prices>,
    /// The pools that follow those prices.
    pub tracked: Arc<[Address]>,
    pub adversary: bool,
    /// The chance that it is not told of a write that landed.
    pub lost_replies: f64,
}

/// A pool that a write would use if nothing came between.
struct Used {
    pool: Pool,
    /// Whether its first swap there lowers the raw price, if it swaps.
    lowers: Option<bool>,
    /// Where it would leave the pool.
    after: U160,
}

/// Runs a write as it really lands. One that is refused even with nothing in its way is never sent, as in a wallet.
pub(super) fn land(
    chain: &mut dyn Chain,
    scene: &mut Scene,
    actor: &mut Actor,
    attempt: Attempt,
) -> Result<Judged, Refusal> {
    let calm = attempt.judge(chain, scene, actor)?;
    let is_exposed =
        attempt.permit.is_some() && (actor.conditions.adversary || actor.conditions.landing_prices.is_some());
    let used = if is_exposed { pools_used(chain, scene, &calm)? } else { Vec::new() };
    if used.is_empty() {
        return Ok(calm);
    }
    chain.rollback(calm.checkpoint)?;
    let later = actor.conditions.landing_prices.clone().unwrap_or_else(|| scene.prices.clone());
    let (mut opening, mut targets) = (Vec::new(), Vec::new());
    for Used { pool, .. } in &used {
        let ratios = [&later, &scene.prices].map(|prices| prices.raw_ratio(&pool.token0, &pool.token1));
        let moved = ratios[0].zip(ratios[1]).filter(|_| actor.conditions.tracked.contains(&pool.address));
        opening.push(pool.sqrt_price(chain)?);
        targets.push(pool.raw_price(chain)? * moved.map_or(1.0, |(later, now)| later / now));
    }
    let pushes = |targets: &[f64]| {
        used.iter()
            .zip(targets)
            .map(|(used, price)| (used.pool.clone(), sqrt_price_of(*price)))
            .collect::<Vec<Push>>()
    };
    let victim = used.iter().enumerate().find_map(|(index, used)| Some((index, used.lowers?)));
    if let Some((index, lowers)) = victim.filter(|_| actor.conditions.adversary) {
        let (start, mut bearable, mut too_far) = (targets[index], 0.0, if lowers { -1.0 } else { 1.0 });
        let pushed = |reach: f64| start * libm::pow(FURTHEST, reach);
        for _ in 0..SEARCHES {
            let (reach, checkpoint) = ((bearable + too_far) / 2.0, chain.checkpoint()?);
            targets[index] = pushed(reach);
            match (Attempt { pushes: &pushes(&targets), ..attempt }).run_unjudged(chain, scene, actor).0 {
                Ok(_) => bearable = reach,
                Err(Refusal::Chain(error)) => return Err(error.into()),
                Err(_) => too_far = reach,
            }
            chain.rollback(checkpoint)?;
        }
        targets[index] = pushed(bearable);
    }
    // It is judged at the prices that it lands at, since the market's own move is no loss of its making.
    let now = std::mem::replace(&mut scene.prices, later);
    let landed =
        Attempt { pushes: &pushes(&targets), pays_for_reverts: true, ..attempt }.judge(chain, scene, actor);
    scene.prices = now;
    let landed = landed?;
    // Others must not see a later price, and the adversary sells back.
    for (used, opening) in used.iter().zip(opening) {
        used.pool.push(chain, if landed.result.is_ok() { used.after } else { opening })?;
    }
    Ok(landed)
}

fn pools_used(chain: &mut dyn Chain, scene: &Scene, calm: &Judged) -> Result<Vec<Used>, ChainError> {
    let mut used: Vec<Used> = Vec::new();
    for log in calm.sent.iter().flat_map(|sent| &sent.receipt.logs) {
        let pool = scene.venue.protocol::<Uniswap>().and_then(|uniswap| uniswap.pool_at(log.address));
        if let Some(pool) = pool.filter(|pool| used.iter().all(|used| used.pool.address != pool.address)) {
            let lowers = event::<IPool::Swap>(log).map(|swap| swap.amount0.is_positive());
            used.push(Used { pool: pool.clone(), lowers, after: pool.sqrt_price(chain)? });
        }
    }
    Ok(used)
}
