//! The prices between which liquidity lies.

use super::Pool;

pub(super) const MAX_TICK: i32 = 887_272;
/// ln(1.0001): the step from one tick's price to the next.
const TICK: f64 = 0.000_099_995_000_333_308_34;

/// From one tick to a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub lower: i32,
    pub upper: i32,
}

impl Range {
    /// The ticks of a pool that are nearest to two raw prices, in either order. They are never the same tick.
    pub fn between(pool: &Pool, prices: [f64; 2]) -> Self {
        let spacing = pool.tick_spacing;
        let edge = MAX_TICK / pool.tick_spacing;
        let [one, other] = prices
            .map(|price| ((libm::log(price) / TICK / f64::from(spacing)).round() as i32).clamp(-edge, edge));
        let lower = one.min(other).min(edge - 1);
        Self { lower: lower * spacing, upper: one.max(other).max(lower + 1) * spacing }
    }

    /// As `between`, but rounding never puts the pool's price on another side of an end than was asked for.
    pub fn as_asked(pool: &Pool, prices: [f64; 2], now: f64) -> Self {
        let Self { lower, upper } = Self::between(pool, prices);
        let spacing = pool.tick_spacing;
        let below = (libm::log(now) / TICK / f64::from(spacing)).floor() as i32 * spacing;
        let above = below + spacing;
        if below <= -MAX_TICK + spacing || above >= MAX_TICK - spacing {
            return Self { lower, upper };
        }
        // An end that is given as the price itself differs from it in the last digits.
        if prices[0].min(prices[1]) >= now * (1.0 - 1e-12) {
            Self { lower: lower.max(above), upper: upper.max(above + spacing) }
        } else if prices[0].max(prices[1]) <= now * (1.0 + 1e-12) {
            Self { lower: lower.min(below - spacing), upper: upper.min(below) }
        } else {
            let ends = prices.map(|price| (libm::log(price) / TICK / f64::from(spacing)).round() as i32);
            let furthest = ends[0].max(ends[1]).saturating_mul(spacing).min(upper);
            Self { lower: lower.min(below), upper: furthest.max(above) }
        }
    }

    /// The raw prices at its ends.
    pub fn prices(self) -> [f64; 2] {
        [self.lower, self.upper].map(|tick| libm::exp(f64::from(tick) * TICK))
    }

    /// The raw amounts in one unit of liquidity, at a raw price.
    pub fn amounts(self, price: f64) -> [f64; 2] {
        let [low, high] = self.prices().map(f64::sqrt);
        let root = price.sqrt().clamp(low, high);
        [(high - root) / (root * high), root - low]
    }
}
