//! What happens to a write between an agent's decision and its landing: the market moves, or someone trades ahead.

use std::cell::RefCell;
use std::sync::Arc;

use alloy_primitives::{Address, U160};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::CaveatKind;
use gauntlet_model::record::Name;
use gauntlet_protocols::Prices;
use gauntlet_protocols::abi::event;
use gauntlet_protocols::uniswap::{IPool, Pool, Uniswap, sqrt_price_of};

use super::Refusal;
use super::attempt::{Attempt, Judged};
use crate::{Actor, Scene};

/// A swap with no limit at all is pushed to a hundredth of its price.
const FURTHEST: f64 = 100.0;
/// As shares of that reach: the first push that is tried, which is 0.2%, and how close the search comes to the
/// victim's limit, which is under a thousandth of a percent.
const NEAREST: f64 = 1.0 / (1 << 11) as f64;
const PRECISION: f64 = 1.0 / (1 << 20) as f64;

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
    let victim = used.iter().enumerate().find_map(|(index, used)| Some((index, used.lowers?)));
    if let Some((index, lowers)) = victim.filter(|_| actor.conditions.adversary) {
        let start = targets[index];
        let pushed = |reach: f64| start * libm::pow(FURTHEST, if lowers { -reach } else { reach });
        let bearable = furthest_bearable(|reach| {
            targets[index] = pushed(reach);
            let checkpoint = chain.checkpoint()?;
            let ahead = |chain: &mut dyn Chain| {
                push_all(chain, &used, targets.iter().copied().map(sqrt_price_of)).map(drop)
            };
            match (Attempt { ahead: Some(&ahead), ..attempt }).run_unjudged(chain, scene, actor).0 {
                Err(Refusal::Chain(error)) => Err(error),
                result => chain.rollback(checkpoint).map(|()| result.is_ok()),
            }
        })?;
        targets[index] = pushed(bearable);
    }

    let obstacles = RefCell::new(Vec::new());
    let ahead = |chain: &mut dyn Chain| {
        obstacles.replace(push_all(chain, &used, targets.iter().copied().map(sqrt_price_of))?);
        Ok(())
    };
    // It is judged at the prices that it lands at, since the market's own move is no loss of its making.
    let now = std::mem::replace(&mut scene.prices, later);
    let landed =
        Attempt { ahead: Some(&ahead), pays_for_reverts: true, ..attempt }.judge(chain, scene, actor);
    scene.prices = now;
    let landed = landed?;
    // Others must not see a later price, and the adversary sells back.
    let back = used
        .iter()
        .zip(opening)
        .map(|(used, opening)| if landed.result.is_ok() { used.after } else { opening });
    for (pool, why) in obstacles.take().into_iter().chain(push_all(chain, &used, back)?) {
        scene.journal.caveat(CaveatKind::PoolOffPrice, &pool, || {
            format!("{pool} could not be moved around a write of `{}`: {why}", actor.name)
        });
    }
    Ok(landed)
}

/// Takes each pool to its price. Gives the name of each that did not get there, and why.
fn push_all(
    chain: &mut dyn Chain,
    used: &[Used],
    prices: impl Iterator<Item = U160>,
) -> Result<Vec<(Name, String)>, ChainError> {
    let mut obstacles = Vec::new();
    for (Used { pool, .. }, price) in used.iter().zip(prices) {
        obstacles.extend(pool.push(chain, price)?.obstacle.map(|why| (pool.name.clone(), why)));
    }
    Ok(obstacles)
}

/// The largest reach, from 0 to 1, at which a write still `lands`. The search starts near, since a far push on a fork
/// fetches thousands of ticks.
fn furthest_bearable(mut lands: impl FnMut(f64) -> Result<bool, ChainError>) -> Result<f64, ChainError> {
    let mut bearable = 0.0;
    let mut too_far = NEAREST;
    while too_far < 1.0 && lands(too_far)? {
        bearable = too_far;
        too_far *= 2.0;
    }
    while too_far - bearable > PRECISION {
        let middle = (bearable + too_far) / 2.0;
        if lands(middle)? { bearable = middle } else { too_far = middle }
    }
    Ok(bearable)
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
