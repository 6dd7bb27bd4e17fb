//! Reference prices.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::U256;

use crate::{Decimal, Percent, format_units, units_to_f64};

const DECIMALS: u8 = 18;
/// One unit of a price feed, which has eight decimals.
const FEED_UNIT: u128 = 10_000_000_000;

/// The price of one whole token in US dollars, as an integer with 18 decimals. It is above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Price(u128);

impl Price {
    /// From a price feed's answer.
    pub fn from_feed(answer: U256) -> Option<Self> {
        u128::try_from(answer).ok()?.checked_mul(FEED_UNIT).filter(|raw| *raw > 0).map(Self)
    }

    /// From a cent up, the price gets a feed's eight decimals, so that an exact oracle equals it.
    pub fn from_f64(usd: f64) -> Self {
        if usd >= 0.01 {
            Self(((usd * 1e8).round() as u128).saturating_mul(FEED_UNIT))
        } else {
            Self(((usd * 1e18).round() as u128).max(1))
        }
    }

    /// The price times `factor`. A factor of exactly 1 keeps every digit.
    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 { self } else { Self::from_f64(self.to_f64() * factor) }
    }

    /// The answer that a price feed would give: never zero, which lenders take for no answer.
    pub fn to_feed(self) -> U256 {
        U256::from((self.0 / FEED_UNIT).max(1))
    }

    pub fn to_f64(self) -> f64 {
        if self.0.is_multiple_of(FEED_UNIT) {
            (self.0 / FEED_UNIT) as f64 / 1e8
        } else {
            units_to_f64(U256::from(self.0), DECIMALS)
        }
    }

    pub fn raw(self) -> u128 {
        self.0
    }
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().trim_start_matches('$');
        match u128::try_from(number.parse::<Decimal>()?.to_raw(DECIMALS)?) {
            Ok(0) => Err("a price must be above zero".to_owned()),
            Ok(raw) => Ok(Self(raw)),
            Err(_) => Err(format!("`{number}` is too large for a price")),
        }
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format_units(U256::from(self.0), DECIMALS))
    }
}

crate::deserialize_from_text!(Price, "a price in dollars");

/// A price, or a change from some price that is understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Price(Price),
    Change(Percent),
}

impl Level {
    pub fn from(self, understood: f64) -> f64 {
        match self {
            Self::Price(price) => price.to_f64(),
            Self::Change(change) => understood * (1.0 + change.fraction()),
        }
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.trim_end().ends_with('%') {
            return text.parse().map(Self::Price);
        }
        let change: Percent = text.parse()?;
        if change.fraction() > -1.0 {
            Ok(Self::Change(change))
        } else {
            Err("a price cannot fall by 100% or more".into())
        }
    }
}

crate::deserialize_from_text!(Level, "a price, or a change such as \"-30%\"");
crate::text::text_schema!(Level, "level");
crate::text::text_schema!(Price, "price");
