//! The adversary's search for how far it can push each pool ahead of a write.

use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::SqrtPrice;

use super::FeePayer;
use super::used::{Used, move_all};

/// A swap with no limit at all is pushed to a hundredth of its price.
const FURTHEST: f64 = 100.0;
/// As shares of that reach: the first push that is tried, which is 0.2%, and how close the search comes to the
/// victim's limit, which is under a thousandth of a percent.
const NEAREST: f64 = 1.0 / (1 << 11) as f64;
const PRECISION: f64 = 1.0 / (1 << 20) as f64;
/// A change in an agent's worth that is too small to count as a gain.
const ROUNDING_USD: f64 = 0.01;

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

/// Others' transactions.
type Others<'a> = &'a dyn Fn(&mut dyn Chain) -> Result<(), ChainError>;

/// Pushes each pool's target in turn, the way that the write moves that pool, as far as the write still lands.
/// `worth_behind` gives what the agent is then worth, or `None` if it does not land.
pub(super) fn push_targets(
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
                move_all(chain, &FeePayer::default(), used, targets.iter().copied().map(SqrtPrice::from_raw))
                    .map(drop)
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
