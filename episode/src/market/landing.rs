//! What happens to a write between an agent's decision and its landing: the market moves, or someone trades ahead.

use std::cell::RefCell;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::address_of;
use gauntlet_defi::{Catalog, Pool, PoolSwap, Prices, SqrtPrice};
use gauntlet_gate::{AgentAccount, Attempt, Judged, Landing, Refusal, SharedState};
use gauntlet_model::CaveatKind;
use gauntlet_model::record::Name;
use serde_json::Value;

use super::pools;

/// A swap with no limit at all is pushed to a hundredth of its price.
const FURTHEST: f64 = 100.0;
/// As shares of that reach: the first push that is tried, which is 0.2%, and how close the search comes to the
/// victim's limit, which is under a thousandth of a percent.
const NEAREST: f64 = 1.0 / (1 << 11) as f64;
const PRECISION: f64 = 1.0 / (1 << 20) as f64;
/// A change in an agent's worth that is too small to count as a gain.
const ROUNDING_USD: f64 = 0.01;

/// The market as one agent's calls meet it in one step.
pub(crate) struct MarketLanding<'a> {
    /// The pools that follow the reference prices.
    pub tracked: &'a [Arc<dyn Pool>],
    /// The reference prices when a write made now would land. `None` if the agent has no latency.
    pub later_prices: Option<&'a Prices>,
    /// Whether someone sandwiches its swaps.
    pub adversary: bool,
}

/// A pool that a write would use if nothing came between.
struct Used {
    pool: Arc<dyn Pool>,
    /// Its first swap there, if the exchange tells of one.
    swap: Option<PoolSwap>,
    /// Where it would leave the pool.
    after: SqrtPrice,
}

impl Used {
    /// Whether the write lowers the raw price, all told. `None` if it does not trade there.
    fn lowers(&self, opening: SqrtPrice) -> Option<bool> {
        if self.after == opening { Some(self.swap?.sells_first) } else { Some(self.after < opening) }
    }

    /// Whether what one swap pays out is what the other takes in.
    fn shares_a_route_with(&self, other: &Self) -> bool {
        let swaps = self.swap.zip(other.swap);
        swaps.is_some_and(|(one, other)| {
            one.amount_in == other.amount_out || one.amount_out == other.amount_in
        })
    }
}

impl Landing for MarketLanding<'_> {
    /// Brings the pools of each spare token that the call names to their prices.
    fn before_call(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        tool: &str,
        args: &Value,
    ) -> Result<(), ChainError> {
        if shared.spare_tokens.is_empty() {
            return Ok(());
        }
        let text = args.to_string();
        // `read` can look at any pool, by its address alone, and so can one within a `preview`.
        let tokens: Vec<_> = if tool == "read" || (tool == "preview" && text.contains("\"read\"")) {
            shared.spare_tokens.clone()
        } else {
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(address_of).collect()
        };
        self.start_tracking(chain, shared, &tokens)
    }

    /// A write that is refused even with nothing in its way is never sent, as in a wallet.
    fn land(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        account: &mut AgentAccount,
        attempt: Attempt,
    ) -> Result<Judged, Refusal> {
        let mut undisturbed = attempt.judge(chain, shared, account)?;
        // A write can find its way to a pool whose tokens it does not name.
        while let Some(pool) = self
            .spare_pools(shared)
            .into_iter()
            .find(|pool| undisturbed.logs().any(|log| pool.is_used_in(log)))
        {
            undisturbed.roll_back(chain)?;
            self.start_tracking(chain, shared, &pool.tokens().map(|token| token.address))?;
            undisturbed = attempt.judge(chain, shared, account)?;
        }
        let is_exposed = self.adversary || self.later_prices.is_some();
        let used = if is_exposed { pools_used(chain, &shared.catalog, &undisturbed)? } else { Vec::new() };
        if used.is_empty() {
            return Ok(undisturbed);
        }
        undisturbed.roll_back(chain)?;

        // Each pool's price now, and the raw price at which the write will find it.
        let later = self.later_prices.unwrap_or(&shared.prices).clone();
        let mut opening = Vec::new();
        let mut targets = Vec::new();
        for Used { pool, .. } in &used {
            let price = pool.current_price(chain)?;
            opening.push(price);
            targets.push(price.to_raw() * self.drift(&**pool, shared, &later));
        }
        if self.adversary {
            sandwich(&used, &opening, &mut targets, |others| {
                attempt.behind(others).worth_if_landed(chain, shared, account)
            })?;
        }

        let obstacles = RefCell::new(Vec::new());
        let others = |chain: &mut dyn Chain| {
            obstacles.replace(move_all(chain, &used, targets.iter().copied().map(SqrtPrice::from_raw))?);
            Ok(())
        };
        // It is judged at the prices that it lands at, since the market's own move is no loss of its making.
        let now = std::mem::replace(&mut shared.prices, later);
        let landed = attempt.behind(&others).judge(chain, shared, account);
        shared.prices = now;
        let landed = landed?;

        // Others must not see a later price, and the adversary sells back.
        let back = used
            .iter()
            .zip(opening)
            .map(|(used, opening)| if landed.succeeded() { used.after } else { opening });
        for (pool, why) in obstacles.take().into_iter().chain(move_all(chain, &used, back)?) {
            shared.journal.caveat(CaveatKind::PoolOffPrice, &pool, || {
                format!("{pool} could not be moved around a write of `{}`: {why}", account.name)
            });
        }
        Ok(landed)
    }
}

impl<'a> MarketLanding<'a> {
    fn spare_pools(&self, shared: &SharedState) -> Vec<&'a Arc<dyn Pool>> {
        self.tracked.iter().filter(|pool| pools::is_spare(&***pool, shared)).collect()
    }

    /// These tokens are spare no longer, and their pools are brought to their prices.
    fn start_tracking(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        tokens: &[Address],
    ) -> Result<(), ChainError> {
        let spare = self.spare_pools(shared);
        shared.spare_tokens.retain(|token| !tokens.contains(token));
        pools::track(chain, shared, spare)
    }

    /// By what factor a pool's raw price moves as the reference prices go to `later`.
    fn drift(&self, pool: &dyn Pool, shared: &mut SharedState, later: &Prices) -> f64 {
        let prices = pool.reference_price(&shared.prices).zip(pool.reference_price(later));
        let drift = prices.map_or(1.0, |(now, later)| later / now);
        if self.tracked.iter().any(|tracked| tracked.id() == pool.id()) {
            return drift;
        }
        // With no pool tracked at all, that none moves is what was asked for.
        if drift != 1.0 && !self.tracked.is_empty() {
            shared.journal.caveat(CaveatKind::StalePoolUsed, pool.name(), || {
                format!("latency did not move {}, because `pools` leaves it out", pool.name())
            });
        }
        1.0
    }
}

/// Others' transactions.
type Others<'a> = &'a dyn Fn(&mut dyn Chain) -> Result<(), ChainError>;

/// Pushes each pool's target in turn, the way that the write moves that pool, as far as the write still lands.
/// `worth_behind` gives what the agent is then worth, or `None` if it does not land.
fn sandwich(
    used: &[Used],
    opening: &[SqrtPrice],
    targets: &mut [f64],
    mut worth_behind: impl FnMut(Others) -> Result<Option<f64>, ChainError>,
) -> Result<(), ChainError> {
    // The last pool that the write traded in, and whether it bore the furthest push.
    let mut previous: Option<(&Used, bool)> = None;
    for (index, pool) in used.iter().enumerate() {
        let Some(lowers) = pool.lowers(opening[index]) else { continue };
        let start = targets[index];
        let sign = if lowers { -1.0 } else { 1.0 };
        let pushed = |reach: f64| start * libm::pow(FURTHEST, sign * reach);
        let mut worth_at = |reach| {
            targets[index] = pushed(reach);
            worth_behind(&|chain| {
                move_all(chain, used, targets.iter().copied().map(SqrtPrice::from_raw)).map(drop)
            })
        };
        // The hops of a route share one limit, or the lack of one, and the first push has used that up.
        if let Some((hop, was_unlimited)) = previous
            && ((was_unlimited && pool.shares_a_route_with(hop)) || worth_at(4.0 * PRECISION)?.is_none())
        {
            targets[index] = start;
            previous = Some((pool, was_unlimited));
            continue;
        }
        // A push can pay the victim, who may trade both ways or own the liquidity. No adversary goes that far.
        let mut lowest = worth_at(0.0)?.unwrap_or(f64::INFINITY);
        let bearable = furthest_bearable(|reach| {
            let worth = worth_at(reach)?.filter(|worth| *worth <= lowest + ROUNDING_USD);
            lowest = lowest.min(worth.unwrap_or(lowest));
            Ok(worth.is_some())
        })?;
        targets[index] = pushed(bearable);
        previous = Some((pool, bearable + PRECISION >= 1.0));
    }
    Ok(())
}

/// Takes each pool to its price. Returns the name of each that did not get there, and why.
fn move_all(
    chain: &mut dyn Chain,
    used: &[Used],
    prices: impl Iterator<Item = SqrtPrice>,
) -> Result<Vec<(Name, String)>, ChainError> {
    let mut obstacles = Vec::new();
    for (Used { pool, .. }, price) in used.iter().zip(prices) {
        obstacles.extend(pool.move_to(chain, price)?.obstacle.map(|why| (pool.name().clone(), why)));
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

/// In the order in which the write first uses them.
fn pools_used(chain: &mut dyn Chain, catalog: &Catalog, write: &Judged) -> Result<Vec<Used>, ChainError> {
    let swaps: Vec<PoolSwap> = write.logs().filter_map(|log| catalog.adapters().swap_in(log)).collect();
    let mut used: Vec<Used> = Vec::new();
    for log in write.logs() {
        let Some(pool) = catalog.pools().iter().find(|pool| pool.is_used_in(log)) else { continue };
        if used.iter().all(|used| used.pool.id() != pool.id()) {
            let swap = swaps.iter().find(|swap| swap.pool == pool.id()).copied();
            used.push(Used { pool: pool.clone(), swap, after: pool.current_price(chain)? });
        }
    }
    Ok(used)
}
