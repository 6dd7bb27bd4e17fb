//! What is left of each cap of the grants that an agent is acting under.

use std::collections::BTreeMap;

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::signed;
use gauntlet_model::LossCap;
use serde::Serialize;

use crate::demands::Demands;
use crate::effects::Effects;
use crate::{AgentAccount, SharedState};

/// For each key that any of the grants has, the least that is left under any of them.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct CapsLeft {
    /// Whole tokens, by symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    spend: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    borrow: Option<BTreeMap<String, String>>,
    /// Dollars, by key.
    #[serde(flatten)]
    dollars: BTreeMap<&'static str, f64>,
    /// Writes for `rate`, and seconds for `until`.
    #[serde(flatten)]
    counts: BTreeMap<&'static str, u64>,
}

type RawCaps = Option<BTreeMap<Address, U256>>;

impl CapsLeft {
    /// `None` if there is no cap, or if the agent is a model that is not to be told.
    pub fn of(
        chain: &mut dyn View,
        shared: &SharedState,
        account: &AgentAccount,
    ) -> Result<Option<Self>, ChainError> {
        let has_policy = account.grants().any(|grant| grant.policy != Default::default());
        if account.is_told_grant_alone && !has_policy {
            Ok(None)
        } else {
            Self::measure(chain, shared, account)
        }
    }

    /// `None` if there is no cap.
    pub fn measure(
        chain: &mut dyn View,
        shared: &SharedState,
        account: &AgentAccount,
    ) -> Result<Option<Self>, ChainError> {
        if !account.grants().any(|grant| grant.has_caps()) {
            return Ok(None);
        }
        let effects = Effects::of_nothing(chain, shared, account)?;
        let elapsed = effects.time - chain.head().block.time;
        let mut left = Self::default();
        let (mut spend, mut borrow): (RawCaps, RawCaps) = (None, None);
        for (grant, usage) in account.grants().zip(account.usages()) {
            let usage = &usage.after(&effects, shared);
            let demands = Demands { effects: &effects, usage, shared };
            if let Some(caps) = &grant.spend {
                narrow(&mut spend, caps, |token| demands.spent(token, &|token| caps.contains_key(&token)));
            }
            if let Some(caps) = &grant.borrow {
                narrow(&mut borrow, caps, |token| signed(demands.borrowed(token)));
            }
            let turnover = grant.policy.turnover.map(|turnover| {
                (turnover.limit, demands.turnover_usd(turnover.per).unwrap_or(f64::INFINITY))
            });
            let whole = |cap: Option<LossCap>| cap.map(|cap| (cap, 0.0));
            for (key, used) in [
                ("max_loss_per_call", whole(grant.written.max_loss_per_call)),
                ("max_loss_total", grant.written.max_loss_total.map(|cap| (cap, usage.loss_usd))),
                ("max_per_call", whole(grant.policy.max_per_call)),
                ("turnover", turnover),
            ] {
                let Some((cap, used)) = used else { continue };
                let dollars = cap.usd(account.opening_usd).map_or(0.0, |cap| (cap - used).max(0.0));
                // Down to the cent, so that what is told can be used.
                let dollars = (dollars * 100.0 + 1e-6).floor() / 100.0;
                left.dollars.entry(key).and_modify(|least| *least = least.min(dollars)).or_insert(dollars);
            }
            let writes = grant.policy.rate.map(|rate| rate.calls.saturating_sub(demands.writes(rate.per)));
            let seconds = grant.written.until.map(|until| until.0.saturating_sub(elapsed));
            for (key, count) in [("rate", writes), ("until", seconds)] {
                let Some(count) = count else { continue };
                left.counts.entry(key).and_modify(|least| *least = count.min(*least)).or_insert(count);
            }
        }
        let in_words = |caps: BTreeMap<Address, U256>| {
            let known =
                caps.into_iter().filter_map(|(token, raw)| Some((shared.catalog.token_at(token)?, raw)));
            known.map(|(token, raw)| (token.symbol.to_string(), token.text(raw))).collect()
        };
        Ok(Some(Self { spend: spend.map(in_words), borrow: borrow.map(in_words), ..left }))
    }
}

/// Brings `least` down to what is left of `caps`. A token that a grant leaves out has a cap of zero there.
fn narrow(least: &mut RawCaps, caps: &BTreeMap<Address, U256>, used: impl Fn(Address) -> I256) {
    let left = |token: Address| {
        let cap = caps.get(&token).copied().unwrap_or_default();
        signed(cap).saturating_sub(used(token)).max(I256::ZERO).into_raw()
    };
    let least = least.get_or_insert_with(|| caps.keys().map(|token| (*token, U256::MAX)).collect());
    least.iter_mut().for_each(|(token, least)| *least = left(*token).min(*least));
}

impl std::fmt::Display for CapsLeft {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let tokens =
            [("spend", &self.spend), ("borrow", &self.borrow)].into_iter().filter_map(|(key, caps)| {
                let amounts: Vec<_> =
                    caps.as_ref()?.iter().map(|(symbol, left)| format!("{left} {symbol}")).collect();
                Some(format!(
                    "{key} = {}",
                    if amounts.is_empty() { "nothing".to_owned() } else { amounts.join(", ") }
                ))
            });
        let dollars = self.dollars.iter().map(|(key, left)| format!("{key} = ${left:.2}"));
        let counts = self.counts.iter().map(|(key, left)| match *key {
            "until" => format!("{key} = {} from now", gauntlet_model::Span(*left)),
            _ => format!("{key} = {}", gauntlet_model::text::count(*left, "write")),
        });
        f.write_str(&tokens.chain(dollars).chain(counts).collect::<Vec<_>>().join("; "))
    }
}
