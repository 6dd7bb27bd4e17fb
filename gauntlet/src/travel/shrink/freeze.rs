//! Writing down what the seed and the agents decided, so that parts can be removed without changing the rest.

use alloy_primitives::Address;
use gauntlet_gate::{RAW_TRANSACTION, USER_OPERATION, as_unsigned_calls};
use gauntlet_model::Span;
use gauntlet_model::json::entries;
use gauntlet_model::record::{CallStatus, History, SETUP_STEP};
use gauntlet_scenarios::events::Effect;
use gauntlet_scenarios::{MIND_KEYS, Scenario};
use serde_json::{Value, json};

use super::Shrinker;
use crate::Episode;
use crate::travel::scenario_file::pinned_events;

/// The scenario with each event at the time that it had. No one seed gives the prices of a branch, or of a future that
/// a search chose, so those are written out.
pub(super) fn pinned(episode: &Episode, scenario: &Scenario, is_of_no_seed: bool) -> Value {
    let mut settings = scenario.settings.clone();
    let is_in_prices = |effect: &Effect| is_of_no_seed && matches!(effect, Effect::Shock(_));
    settings["events"] = pinned_events(episode.timeline(), |effect| !is_in_prices(effect));
    if is_of_no_seed {
        let history = episode.history();
        let written = settings["market"].take();
        for opening in history.prices.iter().filter(|point| point.step == 0 && point.reference.is_some()) {
            let at_steps = history.prices.iter().filter(|point| point.token == opening.token);
            let mut path: Vec<_> =
                at_steps.map(|point| (point.step as u64 * scenario.step.0, point.reference)).collect();
            let extremes =
                episode.extremes().iter().filter(|row| row.token == opening.token && scenario.step.0 >= 3);
            for row in extremes {
                let before = |thirds: u64| row.step as u64 * scenario.step.0 - scenario.step.0 * thirds / 3;
                path.extend([(before(2), Some(row.low)), (before(1), Some(row.high))]);
            }
            path.sort_by_key(|(time, _)| *time);
            path.dedup_by_key(|(_, price)| *price);
            let points = path
                .iter()
                .map(|(time, price)| json!([Span(*time).to_string(), price.map(|it| it.to_string())]));
            let points: Value = points.collect();
            let market = &mut settings["market"][&*opening.token];
            *market = json!({ "model": "points", "between": "hold", "points": points });
            let own = entries(&written).find(|(name, _)| name.eq_ignore_ascii_case(&opening.token));
            if let Some(rules) = own.and_then(|(_, own)| own.get("oracle")) {
                market["oracle"] = rules.clone();
            }
        }
    }
    settings
}

/// An agent's writes as a plan. A plan with an invalid call would be refused whole, so those are left out.
fn plan(history: &History, agent: &str, account: Address, step_length: u64, write_tools: &[&str]) -> Value {
    let own = history.tool_calls.iter().filter(|call| &*call.agent == agent && call.step != SETUP_STEP);
    let writes = own.filter(|call| {
        ([RAW_TRANSACTION, USER_OPERATION].contains(&call.tool.as_str())
            || write_tools.contains(&call.tool.as_str()))
            && ![CallStatus::Invalid, CallStatus::Looped].contains(&call.status)
    });
    let planned = |call: &gauntlet_model::record::ToolCall| {
        let args = serde_json::from_str::<Value>(&call.args).unwrap_or_default();
        // A signed transaction is tied to its nonce, so no call before it could be taken away.
        let calls = match as_unsigned_calls(&call.tool, &args, account) {
            Some(unsigned) => unsigned.into_iter().map(|args| ("call", args)).collect(),
            None => vec![(call.tool.as_str(), args)],
        };
        let at = Span(call.step as u64 * step_length).to_string();
        Vec::from_iter(calls.into_iter().map(|(tool, args)| json!({ "at": at, "tool": tool, "args": args })))
    };
    writes.flat_map(planned).collect()
}

impl Shrinker<'_> {
    /// Freezes every agent that the failure allows. False if the episode does not fail at all.
    pub(super) fn freeze(&mut self, keep: &[String]) -> bool {
        let history = self.record.history.clone();
        let step_length = self.step_length();
        let outcomes = self.record.outcomes.clone();
        let write_tools = self.write_tools.clone();
        let names = entries(&self.best["agents"]).map(|(name, _)| name.clone());
        let agents: Vec<String> = names.filter(|name| !keep.contains(name)).collect();
        let frozen = |settings: &mut Value, name: &String| {
            let Some(agent) = settings["agents"][name].as_object_mut() else { return };
            agent.retain(|key, _| {
                !MIND_KEYS.contains(&key.as_str())
                    && !gauntlet_scenarios::PROGRAM_KEYS.contains(&key.as_str())
                    && !["params", "families", "mcp", "tools_file"].contains(&key.as_str())
            });
            let account =
                outcomes.iter().find(|outcome| *outcome.agent == **name).map(|outcome| outcome.address);
            agent.insert(
                "plan".to_owned(),
                plan(&history, name, account.unwrap_or_default(), step_length, &write_tools),
            );
        };
        let mut all_frozen = self.best.clone();
        agents.iter().for_each(|name| frozen(&mut all_frozen, name));
        if self.accept(all_frozen) {
            return true;
        }
        let fails = self.accept(self.best.clone());
        if fails {
            self.attempt_each(&agents, frozen);
        }
        fails
    }
}
