//! Rows about the market between steps, about real histories, and about what liquidity and agents made of them.

use serde::{Deserialize, Serialize};

use crate::Price;
use crate::record::{Happening, History, Name};

/// The lowest and highest that a token was from the step before to this one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExtremeRow {
    pub step: i32,
    pub token: Name,
    pub low: Price,
    pub high: Price,
}

/// What one position in a pool earned and lost, over all of its life.
#[derive(Clone, Debug, PartialEq)]
pub struct LiquidityRow {
    pub agent: Name,
    pub position: Name,
    /// `None` if its exchange does not tell, and then its time in range is not known either.
    pub pool: Option<Name>,
    pub first_step: i32,
    pub seconds_open: f64,
    pub seconds_in_range: Option<f64>,
    pub fees_usd: f64,
    /// Its loss against holding the same tokens and trading, at each step's prices, to what it then held.
    pub lvr_usd: f64,
    /// What others traded in its pool while it was open, if the scenario says.
    pub volume_usd: Option<f64>,
}

/// An agent's result, in the measures by which strategies are compared. Each is `None` where it has no meaning.
#[derive(Clone, Debug, PartialEq)]
pub struct PerformanceRow {
    pub agent: Name,
    /// Its PnL as a share of what it opened with, over the years that it took.
    pub yearly_return: Option<f64>,
    /// The mean of its steps' returns over their standard deviation, for a year.
    pub sharpe: Option<f64>,
    /// The mean share of its net worth that was long or short in tokens that are not dollars.
    pub exposure: Option<f64>,
}

/// An agent's performance in one episode, with the sums over its positions in pools if it had any.
#[derive(Clone, Debug)]
pub struct Measures {
    pub performance: PerformanceRow,
    pub seconds_open: Option<f64>,
    pub share_in_range: Option<f64>,
    pub fees_usd: Option<f64>,
    pub lvr_usd: Option<f64>,
    pub volume_usd: Option<f64>,
}

/// From a step on, a token's prices are a stretch of a real history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub step: i32,
    pub token: String,
    /// `file`, `bootstrap` or `chain`.
    pub model: String,
    /// The file, or the pool.
    pub source: String,
    /// The history's own Unix times, at that step and at the end of the stretch.
    pub starts: u64,
    pub ends: u64,
    /// The history's own price at that step.
    pub price: f64,
    /// The episode's price over that one.
    pub scale: f64,
}

/// A history keeps these among its events, as it does its caveats.
const MARK: &str = "excerpt:";

impl Happening {
    pub fn as_excerpt(&self) -> Option<Excerpt> {
        serde_json::from_str(Some(&self.detail).filter(|_| self.kind == MARK)?).ok()
    }

    /// Whether it is a row of `events`, and not of another table.
    pub fn is_event(&self) -> bool {
        self.kind != MARK && self.as_caveat().is_none()
    }
}

impl History {
    /// In order of step.
    pub fn excerpts(&self) -> impl Iterator<Item = Excerpt> {
        self.events.iter().filter_map(Happening::as_excerpt)
    }

    pub fn add_excerpt(&mut self, excerpt: &Excerpt) {
        let (step, detail) = (excerpt.step, serde_json::json!(excerpt).to_string());
        let place = self.events.partition_point(|event| event.step <= step);
        self.events.insert(place, Happening { step, agent: None, kind: MARK.to_owned(), detail });
    }
}
