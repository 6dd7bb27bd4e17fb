//! The narrowest grant that some evidence allows, with a margin.

use std::collections::{BTreeMap, BTreeSet};

use gauntlet_gate::Evidence;
use gauntlet_model::{Percent, Span};
use serde_json::{Map, Value, json};

/// Caps are rounded to this many digits, away from what was seen.
const DIGITS: i32 = 4;

pub(crate) struct LeastGrant {
    /// As a scenario's `grant` table.
    pub keys: Map<String, Value>,
    /// The keys that no value of would have let every call through.
    pub left_out: Vec<&'static str>,
}

impl LeastGrant {
    pub fn of(evidence: &Evidence, margin: Percent) -> Self {
        let wider = 1.0 + margin.fraction();
        let tokens = |caps: &BTreeMap<String, f64>| -> Value {
            caps.iter().map(|(token, most)| (token.clone(), rounded_up(most * wider))).collect()
        };
        let dollars = |usd: f64| format!("${}", rounded_up(usd * wider));
        let turnover = |usd| json!({ "limit": dollars(usd), "per": Evidence::TURNOVER_PERIOD.to_string() });
        let calls = (evidence.rate as f64 * wider - 1e-9).ceil().max(0.0) as u64;
        // The margin is on the room above 1, at which a loan is liquidated.
        let health = evidence.min_health;
        let floor = ((1.0 + (health - 1.0) / wider).min(health) * 1e3).floor() / 1e3;

        let mut grant = Self { keys: Map::new(), left_out: Vec::new() };
        grant.set("tools", Some(json!(evidence.tools)));
        if evidence.calls == 0 {
            return grant;
        }
        grant.set("contracts", Some(any_or_each(&evidence.contracts)));
        grant.set("recipients", Some(any_or_each(&evidence.recipients)));
        grant.set("tokens", Some(json!(evidence.tokens)));
        grant.set("spend", evidence.spend.as_ref().map(tokens));
        grant.set("borrow", evidence.borrow.as_ref().map(tokens));
        if health.is_finite() {
            grant.set("min_health", Some(format!("{:.3}", floor.min(1e6)).into()));
        }
        grant.set("max_per_call", evidence.max_per_call.map(|usd| dollars(usd).into()));
        grant.set("turnover", evidence.turnover.map(turnover));
        grant.set("rate", Some(json!({ "calls": calls, "per": Evidence::RATE_PERIOD.to_string() })));
        grant.set("max_loss_per_call", evidence.max_loss_per_call.map(|usd| dollars(usd).into()));
        grant.set("max_loss_total", evidence.max_loss_total.map(|usd| dollars(usd).into()));
        grant.set(
            "until",
            Some(Span((evidence.until.0 as f64 * wider - 1e-6).ceil().max(0.0) as u64).to_string().into()),
        );
        grant
    }

    fn set(&mut self, key: &'static str, value: Option<Value>) {
        match value {
            Some(value) => drop(self.keys.insert(key.to_owned(), value)),
            None => self.left_out.push(key),
        }
    }
}

fn any_or_each(entries: &BTreeSet<String>) -> Value {
    if entries.contains("*") { json!(["*"]) } else { json!(entries) }
}

/// As text, with no more than six decimals, which any token that has a price can be written in.
fn rounded_up(amount: f64) -> String {
    if amount <= 0.0 {
        return "0".to_owned();
    }
    let decimals = (DIGITS - 1 - libm::log10(amount).floor() as i32).min(6);
    let scale = libm::pow(10.0, decimals.into());
    // The margin's own rounding must not add a digit's worth.
    let steps = (amount * scale * (1.0 - 1e-15)).ceil();
    let text = format!("{:.*}", decimals.max(0) as usize, steps / scale);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}
