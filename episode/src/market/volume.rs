//! What others trade in a pool in one step, and at which prices.

use std::sync::Arc;

use gauntlet_defi::{Catalog, Pool, Prices, Token, Traffic};
use gauntlet_model::{Problem, Span};
use gauntlet_scenarios::market::Stretch;
use gauntlet_scenarios::{Market, Scenario, Volume, VolumeAs};

/// The columns that a chain's history has for each pool, after its name: the raw amount of each token that was sold to
/// it, and how much of that one unit of liquidity would have taken.
pub const SWAP_COLUMNS: [&str; 4] = ["sold 0", "sold 1", "taken 0", "taken 1"];

#[derive(Clone)]
pub(crate) struct PoolVolume {
    pub pool: Arc<dyn Pool>,
    /// The listings of its tokens.
    pair: [Option<usize>; 2],
    source: Source,
    pub is_paid_as_fees: bool,
}

#[derive(Clone)]
enum Source {
    /// The listing is that whose history has the column, if there is one.
    Written(Volume, usize),
    /// The pool's real swaps, in these columns of a listing's history.
    Swaps([String; 4], usize),
}

/// What others traded in a pool since the step before.
#[derive(Clone)]
#[non_exhaustive]
pub struct Traded {
    pub pool: Arc<dyn Pool>,
    pub usd: f64,
    pub traffic: Vec<Traffic>,
}

impl Traded {
    pub(crate) fn nothing(pool: &Arc<dyn Pool>) -> Self {
        Self { pool: pool.clone(), usd: 0.0, traffic: Vec::new() }
    }

    pub(super) fn scaled(mut self, share: f64) -> Self {
        self.traffic.iter_mut().for_each(|part| part.paid_in = part.paid_in.map(|amount| amount * share));
        Self { usd: self.usd * share, ..self }
    }
}

/// Raw units of a pool's second token for one of its first, when whole ones are worth the same.
pub(crate) fn raw_at_par(pool: &dyn Pool) -> f64 {
    let [first, second] = pool.tokens();
    libm::exp10(f64::from(second.decimals) - f64::from(first.decimals))
}

impl PoolVolume {
    /// Those that the scenario gives, and then those of the other pools whose swaps it has recorded.
    pub fn all(
        scenario: &Scenario,
        catalog: &Catalog,
        listing_of: &dyn Fn(&Token) -> Option<usize>,
    ) -> Result<Vec<Self>, Problem> {
        let listing_named =
            |name: &str| Ok::<_, Problem>(listing_of(catalog.token(name)?).unwrap_or_default());
        let of = |pool: Arc<dyn Pool>, source, is_paid_as_fees| Self {
            pair: pool.tokens().map(listing_of),
            pool,
            source,
            is_paid_as_fees,
        };
        let mut all = Vec::new();
        for (name, volume) in &scenario.volumes {
            let pool = catalog.pool_named(name).map_err(|problem| problem.at(name).at("volume"))?;
            let listing = if let Volume::Column { token, .. } = volume { listing_named(token)? } else { 0 };
            all.push(of(
                pool,
                Source::Written(volume.clone(), listing),
                scenario.volume_as == VolumeAs::Fees,
            ));
        }
        for (token, market) in scenario.market.iter().filter(|(_, market)| market.is_of_chain()) {
            for pool in catalog.pools() {
                let columns = SWAP_COLUMNS.map(|column| format!("{} {column}", pool.name()));
                let is_recorded =
                    market.recorded().is_some_and(|recorded| recorded.columns.contains(&columns[0]));
                if is_recorded && all.iter().all(|other| other.pool.id() != pool.id()) {
                    all.push(of(pool.clone(), Source::Swaps(columns, listing_named(token)?), true));
                }
            }
        }
        Ok(all)
    }

    /// Whether it is what was really traded, beside the liquidity that was really there.
    pub fn is_real(&self) -> bool {
        matches!(self.source, Source::Swaps(..))
    }

    pub fn pair(&self) -> Option<[usize; 2]> {
        self.pair[0].zip(self.pair[1]).map(<[usize; 2]>::from)
    }

    /// `stretches` are those of its pair in the market's last step, which began and ended at these prices.
    pub fn traded(&self, market: &Market, stretches: &[Stretch], ends: [&Prices; 2], step: Span) -> Traded {
        let days = step.0 as f64 / 86_400.0;
        let in_step = match &self.source {
            Source::Written(Volume::Steady(daily), _) => Some(daily * days),
            Source::Written(Volume::WithMove { usd, volatility }, _) => {
                let [before, after] = ends.map(|prices| self.pool.reference_price(prices).unwrap_or(1.0));
                let usual_move = volatility * (step.years() * std::f64::consts::FRAC_2_PI).sqrt();
                Some(usd * days * libm::log(after / before).abs() / usual_move)
            }
            _ => None,
        };
        let whole = self.pool.tokens().map(|token| libm::exp10(f64::from(token.decimals)));
        let par = raw_at_par(&*self.pool);
        let mut traded = Traded { pool: self.pool.clone(), usd: 0.0, traffic: Vec::new() };
        for Stretch { during, ratios, prices, .. } in stretches {
            // As much is sold of one token as of the other.
            let evenly = |usd: f64| [0, 1].map(|side| usd / 2.0 / prices[side] * whole[side]);
            let mut traffic = Traffic::new(ratios.map(|ratio| ratio * par), [0.0; 2]);
            traffic.paid_in = match &self.source {
                Source::Written(Volume::Column { column, share, is_in_tokens, .. }, listing) => {
                    evenly(market.traded(*listing, column, *during, *is_in_tokens) * share)
                }
                Source::Written(..) => {
                    evenly(in_step.unwrap_or(0.0) * (during[1] - during[0]) / step.0 as f64)
                }
                Source::Swaps(columns, listing) => {
                    let sums =
                        columns.each_ref().map(|column| market.traded(*listing, column, *during, false));
                    // A swap too small to move the price earns nothing.
                    traffic.others =
                        Some([0, 1].map(|side| sums[side] / sums[side + 2].max(f64::MIN_POSITIVE)));
                    [sums[0], sums[1]]
                }
            };
            let usd: f64 = (0..2).map(|side| traffic.paid_in[side] / whole[side] * prices[side]).sum();
            traded.usd += usd;
            traded.traffic.extend((usd > 0.0).then_some(traffic));
        }
        Traded { usd: in_step.unwrap_or(traded.usd), ..traded }
    }
}
