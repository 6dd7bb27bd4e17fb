//! Amounts, percentages and token names, as people write them.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::{U256, U512};

use crate::text::text_schema;
use crate::{Decimal, Problem, format_units};

/// One hundred percent, in the units of [`Percent`].
const WHOLE: i128 = 1_000_000_000_000_000_000;

/// A signed percentage, exact to 16 decimal places. It is always written with `%`, so `0.5` is never a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Percent(i128);

impl Percent {
    pub const ZERO: Self = Self(0);
    pub const ALL: Self = Self(WHOLE);

    /// From parts per million, the unit of pools' fees.
    pub const fn from_ppm(ppm: u32) -> Self {
        Self(ppm as i128 * (WHOLE / 1_000_000))
    }

    /// `30%` is 0.3.
    pub fn fraction(self) -> f64 {
        self.0 as f64 / WHOLE as f64
    }

    /// Whether it lies from 0% to 100%.
    pub fn is_share(self) -> bool {
        (Self::ZERO..=Self::ALL).contains(&self)
    }

    /// Fails, at `key`, unless it is a share.
    #[doc(hidden)]
    pub fn check_share(self, key: &str) -> Result<(), Problem> {
        if self.is_share() { Ok(()) } else { Err(Problem::new("this is a share, from 0% to 100%").at(key)) }
    }

    /// This share of a quantity, rounded down.
    pub fn of(self, whole: U256) -> U256 {
        (U512::from(whole) * U512::from(self.0.max(0)) / U512::from(WHOLE)).saturating_to()
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number =
            text.strip_suffix('%').ok_or_else(|| format!("`{text}` is not a percentage such as \"30%\""))?;
        let (sign, size) = number.strip_prefix('-').map_or((1, number), |size| (-1, size));
        let raw = size.parse::<Decimal>()?.to_raw(16)?;
        i128::try_from(raw).map(|raw| Self(sign * raw)).map_err(|_| format!("`{text}` is too large"))
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        write!(f, "{sign}{}%", format_units(U256::from(self.0.unsigned_abs()), 16))
    }
}

crate::deserialize_from_text!(Percent, "a percentage such as \"30%\"");
text_schema!(Percent, "percent");

/// How much of a token: whole units, or a share of what there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Exact(Decimal),
    /// `"all"` is 100%.
    Share(Percent),
}

impl Amount {
    pub const ALL: Self = Self::Share(Percent::ALL);
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::ALL);
        }
        if !text.ends_with('%') {
            return text.parse().map(Self::Exact);
        }
        let share: Percent = text.parse()?;
        if share.is_share() {
            Ok(Self::Share(share))
        } else {
            Err(format!("`{text}` is not from 0% to 100%"))
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exact(amount) => amount.fmt(f),
            Self::Share(Percent::ALL) => f.write_str("all"),
            Self::Share(share) => share.fmt(f),
        }
    }
}

crate::deserialize_from_text!(Amount, "an amount such as \"1.5\", \"50%\" or \"all\"");
text_schema!(Amount, "amount");

/// A token's symbol, in any letter case, or its address.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(transparent)]
pub struct TokenName(pub String);

impl std::ops::Deref for TokenName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

text_schema!(TokenName, "token");
