//! Between a script's values and the JSON of tools. A script's numbers are exact decimals of up to 28 digits.

use gauntlet_model::{Price, Problem};
use rhai::{Array, Dynamic, Map};
use rust_decimal::Decimal;
use serde_json::Value;

use super::engine::Outcome;
use crate::Stop;
use crate::reads::Figure;

/// Text that is a decimal number becomes one, if every digit fits.
pub(super) fn from_json(value: &Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| from_float(number.as_f64()), Dynamic::from),
        Value::String(text) => Decimal::from_str_exact(text).map_or_else(|_| text.into(), Dynamic::from),
        Value::Array(items) => items.iter().map(from_json).collect::<Array>().into(),
        Value::Object(table) => {
            table.iter().map(|(key, item)| (key.into(), from_json(item))).collect::<Map>().into()
        }
    }
}

/// `token` is what it is about, if anything.
pub(super) fn from_figure(figure: Figure, token: &str) -> Result<Dynamic, Stop> {
    Ok(match figure {
        Figure::Tokens(text) => {
            // Cut and not rounded, so that it is never more than is there.
            let has_fraction_to_cut = text.find('.').is_some_and(|point| point < 28);
            let fitted = if has_fraction_to_cut { &text[..text.len().min(29)] } else { &text };
            let too_much = |_| Problem::new(format!("{text} {token} is too much for a script's numbers"));
            fitted.parse::<Decimal>().map_err(too_much)?.into()
        }
        Figure::Number(number) => from_float(number),
        Figure::Seconds(seconds) => seconds.map_or(Dynamic::UNIT, |seconds| (seconds as i64).into()),
        Figure::Text(text) => text.into(),
    })
}

/// Infinity becomes the largest decimal, and what is not known `()`.
fn from_float(number: Option<f64>) -> Dynamic {
    // The shortest digits that stand for the float, not the tail of its binary form.
    number.map_or(Dynamic::UNIT, |number| {
        number.to_string().parse().unwrap_or(if number < 0.0 { Decimal::MIN } else { Decimal::MAX }).into()
    })
}

/// As `from_float`. Most prices have eight places and few enough digits for a float to keep, and so need no text.
pub(super) fn from_price(price: Price) -> Dynamic {
    const UNIT: u128 = 10u128.pow(10);
    match i64::try_from(price.raw() / UNIT) {
        Ok(units) if price.raw().is_multiple_of(UNIT) && units < 10i64.pow(15) => {
            Decimal::new(units, 8).normalize().into()
        }
        _ => from_float(Some(price.to_f64())),
    }
}

/// `format` is what a tool's schema calls the argument, or `result` for a value that may be `()`.
pub(super) fn to_json(value: &Dynamic, format: Option<&str>) -> Outcome<Value> {
    let inner = format.filter(|format| *format == "result");
    if value.is_unit() && inner.is_some() {
        return Ok(Value::Null);
    }
    if let Ok(number) = value.as_decimal().map(|number| number.normalize()) {
        return Ok(match format {
            // A sum such as `balance / 3` has more places than any token.
            Some("amount" | "decimal") if number.scale() > 6 => format!("~{number}").into(),
            Some("level") => number.round_dp(18).to_string().into(),
            _ => number.to_string().into(),
        });
    }
    if let Ok(items) = value.as_array_ref() {
        return items.iter().map(|item| to_json(item, inner)).collect();
    }
    if let Ok(table) = value.as_map_ref() {
        return table.iter().map(|(key, item)| Ok((key.to_string(), to_json(item, inner)?))).collect();
    }
    let simple = value.as_int().map(Value::from).or(value.as_bool().map(Value::from)).ok();
    let text = (value.is_string() || value.is_char()).then(|| value.to_string().into());
    let kind = || if value.is_unit() { "a value that is not set" } else { value.type_name() };
    simple.or(text).ok_or_else(|| format!("a tool cannot take {}", kind()).into())
}

/// What a closure that tests an item has answered. Rhai takes any other value for false. An `if` with no `else` gives `()`.
pub(super) fn truth(answer: &Dynamic) -> Outcome<bool> {
    let flag = answer.as_bool().or_else(|kind| if answer.is_unit() { Ok(false) } else { Err(kind) });
    flag.map_err(|kind| format!("a closure that tests items must give true or false, but gave {kind}").into())
}
