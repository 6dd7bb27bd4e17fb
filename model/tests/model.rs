//! What people type means exactly what they typed.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

use alloy_primitives::U256;
use gauntlet_model::{Amount, Date, Decimal, Percent, Span, format_units, mask_urls, nearest, redact_urls};
use gauntlet_testkit::{assert_has, for_all};
use proptest::prelude::*;

fn raw(text: &str, decimals: u8) -> Result<String, String> {
    Ok(text.parse::<Decimal>()?.to_raw(decimals)?.to_string())
}

#[test]
fn amounts_keep_every_digit() {
    for (text, decimals, expected) in [
        ("0.1", 18, "100000000000000000"),
        ("15_000", 6, "15000000000"),
        ("1.000000000000000001", 18, "1000000000000000001"),
        ("2.50000000", 2, "250"),
        ("1e3", 0, "1000"),
        (".5", 1, "5"),
    ] {
        assert_eq!(raw(text, decimals).unwrap(), expected, "{text}");
    }
}

#[test]
fn amounts_that_would_need_a_guess_are_refused() {
    for (text, cause) in [
        ("1.0000001", "too many decimal places"),
        ("1,5", "comma"),
        ("-1", "negative"),
        ("", "not a decimal"),
        ("NaN", "not a decimal"),
        ("1e75", "too large"),
    ] {
        assert_has(&raw(text, 6).unwrap_err(), &[cause]);
    }
    assert!("101%".parse::<Amount>().is_err());
    assert!("0.5".parse::<Percent>().is_err());
}

#[test]
fn any_raw_amount_survives_being_printed_and_read() {
    for_all(500, (any::<[u64; 4]>(), 0usize..256, 0u8..=36), |(limbs, shift, decimals)| {
        let amount = U256::from_limbs(limbs) >> shift;
        assert_eq!(raw(&format_units(amount, decimals), decimals).unwrap(), amount.to_string());
    });
}

#[test]
fn times_are_read_in_seconds_and_utc() {
    for (text, seconds) in
        [("90s", 90), ("1.5h", 5_400), ("1d12h", 129_600), ("2 weeks", 1_209_600), ("0", 0)]
    {
        assert_eq!(text.parse(), Ok(Span(seconds)), "{text}");
    }
    for text in ["15", "1M", "0.5s", "h", "101y"] {
        assert!(text.parse::<Span>().is_err(), "{text}");
    }
    assert_eq!("2025-10-10".parse(), Ok(Date(1_760_054_400)));
    assert_eq!("2025-10-10T02:00:00+02:00".parse(), Ok(Date(1_760_054_400)));
}

#[test]
fn urls_lose_their_keys_and_keep_their_hosts() {
    let text = "at https://me:SECRET@rpc.test/v2/SECRET?key=SECRET and 'http://127.0.0.1:1?SECRET' too";
    assert_eq!(redact_urls(text), "at https://***@rpc.test/*** and 'http://127.0.0.1:1?***' too");
    assert!(!mask_urls(text).contains("SECRET") && mask_urls(text).len() == text.len());
}

#[test]
fn a_slip_gets_a_suggestion_and_nonsense_gets_none() {
    assert_eq!(nearest("volatilty", ["model", "volatility", "price"]), Some("volatility"));
    assert_eq!(nearest("zzz", ["model", "volatility", "price"]), None);
}
