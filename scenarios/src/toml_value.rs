//! TOML as JSON, keeping every digit that was typed and where each value is.

use std::collections::BTreeMap;
use std::ops::Range;

use gauntlet_model::{Decimal, KeyPath};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

pub(crate) type Spans = BTreeMap<KeyPath, Range<usize>>;

pub(crate) fn parse(text: &str) -> Result<(Value, Spans), toml::de::Error> {
    let root = DeValue::Table(DeTable::parse(text)?.into_inner());
    let mut spans = Spans::new();
    Ok((convert(&root, &KeyPath::default(), &mut spans), spans))
}

fn convert(value: &DeValue, path: &KeyPath, spans: &mut Spans) -> Value {
    let mut child = |key: &dyn ToString, span: Range<usize>, value: &DeValue| {
        let path = path.join(key.to_string());
        let value = convert(value, &path, spans);
        spans.insert(path, span);
        value
    };
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Float(float) => exact_float(float.as_str()),
        DeValue::Integer(integer) => {
            match (i64::from_str_radix(integer.as_str(), integer.radix()), integer.radix()) {
                (Ok(number), 10) => number.into(),
                // Too large for a number, or in hex, as an address that was not quoted is.
                (_, 10 | 16) | (Err(_), _) => integer.to_string().into(),
                (Ok(number), _) => number.into(),
            }
        }
        DeValue::Array(items) => {
            items.iter().enumerate().map(|(index, item)| child(&index, item.span(), item.get_ref())).collect()
        }
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, item)| {
                let is_scalar = !matches!(item.get_ref(), DeValue::Table(_) | DeValue::Array(_));
                let span = key.span().start..if is_scalar { item.span().end } else { key.span().end };
                (key.get_ref().to_string(), child(key.get_ref(), span, item.get_ref()))
            });
            Value::Object(entries.collect())
        }
    }
}

/// A number if a float holds exactly these digits, and otherwise the digits as text.
fn exact_float(typed: &str) -> Value {
    let digits = |text: &str| text.trim_start_matches('-').parse::<Decimal>().ok();
    let is_exact = |float: &f64| digits(typed).is_some() && digits(&float.to_string()) == digits(typed);
    typed.parse().ok().filter(is_exact).map_or_else(|| typed.into(), Value::from)
}
