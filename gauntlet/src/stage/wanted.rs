//! What a scenario asks of a world. Nothing else is surveyed, fetched or valued.

use gauntlet_agents::builtins::Builtin;
use gauntlet_agents::tools::{Tool, tokens_named};
use gauntlet_protocols::Wanted;
use gauntlet_protocols::token::{KNOWN, address_of};
use gauntlet_scenarios::{AgentSpec, Mind, Pools, Scenario};
use serde_json::Value;

pub(super) fn by(scenario: &Scenario) -> Wanted {
    let mut names: Vec<&str> = scenario.market.keys().map(String::as_str).collect();
    names.extend(scenario.events.iter().flat_map(|event| event.effect.tokens()));
    names.extend(scenario.agents.values().flat_map(named_by_agent));
    if let Pools::Only(pools) = &scenario.pools {
        names.extend(pools.iter().filter(|pool| pool.contains('/')).flat_map(|pool| pool.split(['/', ' '])));
    }
    known_symbols(&scenario.settings["agents"], &mut names);

    // In a fixed order, so that the order of a file's tables cannot change an episode.
    let mut tokens: Vec<_> = names.into_iter().filter_map(address_of).collect();
    tokens.sort_by_key(|token| {
        (KNOWN.iter().position(|(_, known)| known == token).unwrap_or(KNOWN.len()), *token)
    });
    tokens.dedup();
    Wanted { tokens }
}

/// The places where an address, too, means a token.
fn named_by_agent(agent: &AgentSpec) -> Vec<&str> {
    let capped = agent.grant.spend.iter().chain(&agent.grant.borrow).flat_map(|caps| caps.keys());
    let mut names: Vec<&str> = agent.funds.keys().chain(capped).map(String::as_str).collect();
    let mut calls: Vec<_> = agent.setup.iter().collect();
    match agent.mind() {
        Mind::Plan(plan) => calls.extend(plan.iter().map(|planned| &planned.call)),
        Mind::Builtin(name) => {
            names.extend(
                Builtin::named(name)
                    .into_iter()
                    .flat_map(|builtin| tokens_named(&builtin.schema, &agent.params)),
            );
        }
    }
    for call in calls {
        names.extend(
            Tool::named(&call.tool).into_iter().flat_map(|tool| tokens_named(&tool.schema, &call.args)),
        );
    }
    names
}

/// A well-known symbol means its token wherever it stands, as among the arguments of a `call`.
fn known_symbols<'a>(value: &'a Value, names: &mut Vec<&'a str>) {
    match value {
        Value::Object(table) => table.values().for_each(|value| known_symbols(value, names)),
        Value::Array(items) => items.iter().for_each(|value| known_symbols(value, names)),
        // A grant's `contracts` may name `cbBTC:approve`.
        Value::String(text) => names.extend(text.split(':').next().filter(|name| !name.starts_with("0x"))),
        _ => {}
    }
}
