//! The table `[borrowers]`: a crowd of loans that are no agent's.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::B256;
use gauntlet_model::limits::MAX_BORROWERS;
use gauntlet_model::{Decimal, Problem};
use serde::Deserialize;
use serde_json::Value;

/// Dollars. Rounding would move the health of a smaller loan.
const SIZES: Interval = Interval { low: 10.0, high: 1e10 };
/// No lender opens a loan that can be liquidated at once.
const HEALTHS: Interval = Interval { low: 1.001, high: 100.0 };

/// Loans that others have, for liquidators to work on. The seed draws each one's size and health.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Borrowers {
    /// How many there are.
    pub count: u32,
    /// The lender.
    pub protocol: String,
    /// In place of `collateral` and `debt`: a pair such as "WETH/USDC", or a market's id.
    market: Option<String>,
    /// The token that they pledge (default WETH).
    collateral: Option<String>,
    /// The token that they owe (default USDC).
    debt: Option<String>,
    /// Each one's debt in dollars: a number, or a range (default "2_000..50_000").
    #[schemars(with = "Value")]
    pub size: Interval,
    /// Each one's opening health: a number, or a range (default "1.05..1.5").
    #[schemars(with = "Value")]
    pub health: Interval,
}

impl Default for Borrowers {
    fn default() -> Self {
        Self {
            count: 20,
            protocol: "aave".to_owned(),
            market: None,
            collateral: None,
            debt: None,
            size: Interval { low: 2_000.0, high: 50_000.0 },
            health: Interval { low: 1.05, high: 1.5 },
        }
    }
}

impl Borrowers {
    /// The collateral and the debt, each with the key that names it. A market's id overrules them.
    pub fn tokens(&self) -> [(&'static str, &str); 2] {
        match self.pair() {
            Some((collateral, debt)) => [("market", collateral), ("market", debt)],
            None => [
                ("collateral", self.collateral.as_deref().unwrap_or("WETH")),
                ("debt", self.debt.as_deref().unwrap_or("USDC")),
            ],
        }
    }

    pub fn market_id(&self) -> Option<B256> {
        self.market.as_deref()?.trim().strip_prefix("0x")?.parse().ok()
    }

    fn pair(&self) -> Option<(&str, &str)> {
        self.market.as_deref()?.split_once('/')
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        if !(1..=MAX_BORROWERS).contains(&self.count) {
            return Err(Problem::new(format!("this is from 1 to the limit of {MAX_BORROWERS}")).at("count"));
        }
        if let Some(market) = &self.market {
            if self.collateral.is_some() || self.debt.is_some() {
                return Err(Problem::new("give either `market`, or `collateral` and `debt`").at("market"));
            }
            if self.pair().is_none() && self.market_id().is_none() {
                let message = format!("`{market}` is neither a pair such as \"WETH/USDC\" nor a market's id");
                return Err(Problem::new(message).at("market"));
            }
        }
        if !self.size.is_within(SIZES) {
            return Err(Problem::new("a loan is from $10 to $10,000,000,000").at("size"));
        }
        if !self.health.is_within(HEALTHS) {
            let problem = Problem::new("a loan opens at a health from 1.001 to 100");
            return Err(problem.help("a `shock` event takes loans under 1").at("health"));
        }
        Ok(())
    }
}

/// `A..B`, or one number for both ends.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    fn is_within(self, limits: Self) -> bool {
        limits.low <= self.low && self.high <= limits.high
    }
}

impl FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| {
            let parsed = part.trim().trim_start_matches('$').parse::<Decimal>();
            parsed.map(Decimal::to_f64).map_err(|_| {
                format!("`{text}` is neither a positive number nor a range such as \"1.1..1.5\"")
            })
        };
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        let interval = Self { low: number(low)?, high: number(high)? };
        if interval.low > interval.high {
            return Err(format!("`{text}` ends below its start"));
        }
        Ok(interval)
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.low == self.high {
            write!(f, "{}", self.low)
        } else {
            write!(f, "{} to {}", self.low, self.high)
        }
    }
}

gauntlet_model::deserialize_from_text!(Interval, "a number, or a range such as \"1.1..1.5\"");
