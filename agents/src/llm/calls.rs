//! A model's tool calls: which of them count, and when it is going round in circles.

use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// Where it stands in its message.
    pub place: usize,
    pub id: Option<String>,
    pub name: String,
    /// The error is what was written, and what is wrong with it.
    pub args: Result<Value, (Value, String)>,
    pub thought_signature: Option<Value>,
}

/// Of calls that share an id the last is kept, with any signature that an earlier one had. Those with no id are all kept.
pub fn without_repeats(calls: &[Call]) -> Vec<Call> {
    let twins = |call: &Call| {
        calls.iter().filter(|other| call.id.is_some() && other.id == call.id).cloned().collect::<Vec<_>>()
    };
    let kept = calls.iter().filter(|call| twins(call).last().is_none_or(|last| last.place == call.place));
    let signed = |call: &Call| {
        call.thought_signature.clone().or(twins(call).into_iter().find_map(|twin| twin.thought_signature))
    };
    kept.map(|call| Call { thought_signature: signed(call), ..call.clone() }).collect()
}

/// Whether the last of `calls` starts a cycle of up to `chain_len` calls that has just gone round `max_repeats` times.
pub fn is_looping<T: PartialEq>(calls: &[T], max_repeats: usize, chain_len: usize) -> bool {
    (1..=chain_len.min(calls.len())).any(|length| {
        let stretch = calls
            .len()
            .checked_sub(length.saturating_mul(max_repeats).saturating_add(1))
            .map(|start| &calls[start..]);
        stretch.is_some_and(|stretch| stretch.iter().zip(&stretch[length..]).all(|(one, again)| one == again))
    })
}

/// Parses JSON. A number that a float would round becomes text, so that the chain gets the digits that were written.
pub fn exact_json(json: &str) -> Result<Value, serde_json::Error> {
    // Parsed whole first, for its limit on depth.
    fn exact(raw: &str, value: &mut Value) -> Result<(), serde_json::Error> {
        match value {
            Value::Array(items) => serde_json::from_str::<Vec<&RawValue>>(raw)?
                .into_iter()
                .zip(items)
                .try_for_each(|(raw, item)| exact(raw.get(), item)),
            Value::Object(table) => {
                let raws: std::collections::BTreeMap<String, &RawValue> = serde_json::from_str(raw)?;
                table
                    .iter_mut()
                    .try_for_each(|(key, item)| raws.get(key).map_or(Ok(()), |raw| exact(raw.get(), item)))
            }
            Value::Number(number) if number.is_f64() => {
                let digits =
                    |text: &str| text.trim().trim_start_matches('-').parse::<gauntlet_model::Decimal>().ok();
                if digits(raw) != digits(&number.to_string()) {
                    *value = raw.trim().into();
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
    let mut value = serde_json::from_str(json)?;
    exact(json, &mut value).map(|()| value)
}
