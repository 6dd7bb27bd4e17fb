//! The way in which an episode failed, which a smaller one must share.

use std::collections::BTreeMap;

use gauntlet_grimoire::Checker;
use gauntlet_model::EpisodeRecord;
use gauntlet_model::json::entries;
use gauntlet_model::record::{HoldingKind, HoldingPoint, Name, Outcome};

use super::Shrinker;
use crate::Error;

/// A holding counts if it is this share of all that its agent has and owes.
const MATERIAL: f64 = 0.1;
/// What is in a protocol may shrink to this share of what it was.
const LEAST_SIZE: f64 = 0.75;

/// The words of a condition that is about an agent's calls alone, and so needs no position to fail.
const OF_CALLS: [&str; 8] = ["calls", "denied", "reverted", "invalid", "gas_usd", "and", "or", "not"];

/// For each agent that it is about. The default allows any way.
#[derive(Default)]
pub(super) struct Way(BTreeMap<Name, Fate>);

struct Fate {
    /// Tokens and how they were held, each with the least amount that must be.
    position: BTreeMap<(Name, &'static str), f64>,
    was_liquidated: bool,
    /// Where the property is about money, the largest part of its PnL.
    cause: Option<usize>,
}

fn is_of_calls(condition: &str) -> bool {
    let mut words = condition.split(|letter: char| !letter.is_alphabetic() && letter != '_');
    words.all(|word| word.is_empty() || OF_CALLS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

fn cause(outcome: &Outcome) -> Option<usize> {
    let parts = outcome.pnl_parts?.into_iter().map(f64::abs).enumerate();
    parts.filter(|(_, usd)| *usd > 0.0).max_by(|one, other| one.1.total_cmp(&other.1)).map(|(part, _)| part)
}

fn holdings<'a>(record: &'a EpisodeRecord, agent: &'a Name) -> impl Iterator<Item = &'a HoldingPoint> {
    record.history.holdings.iter().filter(move |row| row.agent == *agent && !row.raw.is_zero())
}

impl Way {
    /// Of an episode whose one property failed. `property` is its table.
    pub fn of(record: &EpisodeRecord, property: &serde_json::Value) -> Self {
        if property["finally"].as_str().is_some_and(is_of_calls) {
            return Self::default();
        }
        let is_about_money = ["always", "finally", "sql"]
            .iter()
            .filter_map(|key| property[key].as_str())
            .any(|sql| ["usd", "drawdown"].iter().any(|word| sql.to_lowercase().contains(word)));
        // A liquidation may have left nothing at the step itself.
        let since = record.checks.first().and_then(|check| check.first_step).map_or(0, |step| step - 1);
        let fate = |outcome: &Outcome| {
            let rows: Vec<_> = holdings(record, &outcome.agent).filter(|row| row.step >= since).collect();
            let mut position = BTreeMap::new();
            for at_step in rows.chunk_by(|one, next| one.step == next.step) {
                let gross: f64 = at_step.iter().filter_map(|row| row.usd).map(f64::abs).sum();
                let material =
                    at_step.iter().filter(|row| row.usd.is_none_or(|usd| usd.abs() >= MATERIAL * gross));
                for row in material {
                    let least = if row.kind == HoldingKind::Wallet { 0.0 } else { LEAST_SIZE * row.amount };
                    position.entry((row.token.clone(), row.kind.as_str())).or_insert(least);
                }
            }
            let cause = cause(outcome).filter(|_| is_about_money);
            (outcome.agent.clone(), Fate { position, was_liquidated: outcome.liquidations > 0, cause })
        };
        let blamed = record
            .outcomes
            .iter()
            .filter(|it| property["agent"].as_str().is_none_or(|name| *it.agent == *name));
        Self(blamed.map(fate).collect())
    }

    /// An agent that is gone did not matter.
    pub fn is_shared_by(&self, record: &EpisodeRecord) -> bool {
        record.outcomes.iter().all(|outcome| {
            let Some(fate) = self.0.get(&outcome.agent) else { return true };
            let is_held = |((token, kind), least): (&(Name, &str), &f64)| {
                holdings(record, &outcome.agent)
                    .any(|row| row.token == *token && row.kind.as_str() == *kind && row.amount >= *least)
            };
            fate.position.iter().all(is_held)
                && fate.was_liquidated == (outcome.liquidations > 0)
                && fate.cause.is_none_or(|part| cause(outcome) == Some(part))
        })
    }
}

impl Shrinker<'_> {
    /// From now on only the same agent may fail the same part of the condition, in the same way.
    pub(super) fn hold_to_its_way(&mut self, name: &str) -> Result<(), Error> {
        self.end_at_failure();
        let property = self.best["properties"][name].clone();
        if let Some((key, condition)) =
            ["always", "finally"].iter().find_map(|key| Some((key, property[key].as_str()?)))
        {
            let detail =
                self.record.checks.first().and_then(|check| check.detail.clone()).unwrap_or_default();
            let is_blamed = |agent: &&String| detail == **agent || detail.starts_with(&format!("{agent}: "));
            let blamed = entries(&self.best["agents"]).map(|(agent, _)| agent).find(is_blamed).cloned();
            if let Some(agent) = blamed {
                self.attempt(|settings| settings["properties"][name]["agent"] = agent.into());
            }
            let parts = Checker::new()?.conjuncts(condition);
            for part in parts.iter().filter(|_| parts.len() > 1) {
                if self.attempt(|settings| settings["properties"][name][key] = part.as_str().into()) {
                    break;
                }
            }
        }
        self.way = Way::of(&self.record, &self.best["properties"][name]);
        Ok(())
    }
}
