//! Exact decimal numbers, and their conversion to and from a token's raw units.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::U256;

/// 10^77 is the largest power of ten in 256 bits.
const MAX_PLACES: u32 = 77;

/// A number that is not negative, with exactly the digits that were typed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    digits: U256,
    /// As few as will do: `digits` ends in 0 only where this is 0.
    places: u32,
    /// Written with `~` first, which lets it be rounded down to fit a token.
    rough: bool,
}

impl Decimal {
    /// The number in units of 10^-`decimals`. It is never rounded, unless it was written with `~`.
    pub fn to_raw(self, decimals: u8) -> Result<U256, String> {
        if let Some(scale) =
            self.places.checked_sub(decimals.into()).filter(|_| self.rough).and_then(power_of_ten)
        {
            return Ok(self.digits / scale);
        }
        let Some(shift) = u32::from(decimals).checked_sub(self.places) else {
            return Err(format!("{self} has too many decimal places: {}, where {decimals} fit", self.places));
        };
        power_of_ten(shift)
            .and_then(|scale| self.digits.checked_mul(scale))
            .ok_or_else(|| format!("{self} is too large for 256 bits"))
    }

    pub fn to_f64(self) -> f64 {
        units_to_f64(self.digits, self.places as u8)
    }

    pub fn is_zero(self) -> bool {
        self.digits.is_zero()
    }
}

fn power_of_ten(exponent: u32) -> Option<U256> {
    U256::from(10).checked_pow(U256::from(exponent))
}

impl FromStr for Decimal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = text.trim();
        if let Some(number) = typed.strip_prefix('~').filter(|number| !number.contains('~')) {
            return number.parse().map(|exact| Self { rough: true, ..exact });
        }
        if typed.starts_with('-') {
            return Err(format!("`{typed}` is negative"));
        }
        if typed.contains(',') {
            return Err(format!("`{typed}` has a comma: write decimals with `.` and thousands with `_`"));
        }
        let not_a_number = || format!("`{typed}` is not a decimal number such as 1.5 or 15_000");
        let too_large = || format!("`{typed}` has more digits than fit in 256 bits");
        let plain = typed.strip_prefix('+').unwrap_or(typed).replace('_', "");
        let (mantissa, exponent) = match plain.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().map_err(|_| not_a_number())?),
            None => (plain.as_str(), 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(not_a_number());
        }
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Ok(Self::default());
        }
        let digits = U256::from_str_radix(significant, 10).map_err(|_| too_large())?;
        let places = significant.len() as i64 - whole.len() as i64 - i64::from(exponent);
        let size =
            u32::try_from(places.abs()).ok().filter(|size| *size <= MAX_PLACES).ok_or_else(too_large)?;
        if places >= 0 {
            return Ok(Self { digits, places: size, rough: false });
        }
        let digits = power_of_ten(size).and_then(|scale| digits.checked_mul(scale)).ok_or_else(too_large)?;
        Ok(Self { digits, places: 0, rough: false })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.rough { "~" } else { "" }, format_units(self.digits, self.places as u8))
    }
}

crate::deserialize_from_text!(Decimal, "a decimal number");
crate::text::text_schema!(Decimal, "decimal");

/// Raw units as exact decimal text, with no trailing zeros.
pub fn format_units(raw: U256, decimals: u8) -> String {
    let decimals = usize::from(decimals);
    let mut text = u128::try_from(raw).map_or_else(|_| raw.to_string(), |small| small.to_string());
    text.insert_str(0, &"0".repeat((decimals + 1).saturating_sub(text.len())));
    text.insert(text.len() - decimals, '.');
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    text
}

/// Raw units as a float, for analysis only.
pub fn units_to_f64(raw: U256, decimals: u8) -> f64 {
    // Whole and fraction apart, so that a round amount such as 500 WETH stays round.
    match (u128::try_from(raw), 10u128.checked_pow(decimals.into())) {
        (Ok(raw), Some(scale)) if raw < 1 << 53 => raw as f64 / scale as f64,
        (Ok(raw), Some(scale)) => (raw / scale) as f64 + (raw % scale) as f64 / scale as f64,
        _ => format_units(raw, decimals).parse().unwrap_or(f64::NAN),
    }
}

impl From<u64> for Decimal {
    fn from(whole: u64) -> Self {
        Self { digits: U256::from(whole), ..Self::default() }
    }
}
