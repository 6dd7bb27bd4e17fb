//! What a scenario asks of a world. Nothing else is surveyed, fetched or valued.

use alloy_primitives::{Address, B256};
use gauntlet_agents::builtins::Builtin;
use gauntlet_agents::tools::{Tool, tokens_named};
use gauntlet_protocols::token::{KNOWN, address_of, parse_address};
use gauntlet_protocols::{Wanted, morpho};
use gauntlet_scenarios::{AgentSpec, Mind, Scenario};
use serde_json::Value;

pub(super) fn by(scenario: &Scenario) -> Wanted {
    let words = words(scenario);
    let mut names: Vec<&str> = scenario.market.keys().map(String::as_str).collect();
    names.extend(scenario.events.iter().filter_map(|event| event.effect.token()));
    names.extend(scenario.agents.values().flat_map(|agent| named_by_agent(scenario, agent)));
    names.extend(scenario.contracts.values().flat_map(|contract| contract.funds.keys().map(String::as_str)));
    names.extend(scenario.tokens.values().map(|token| token.address.as_str()));
    // A well-known symbol means its token wherever it stands, as among the arguments of a `call`.
    names.extend(words.iter().filter(|word| !word.starts_with("0x")));
    // In a fixed order, so that the order of a file's tables cannot change an episode.
    let mut tokens: Vec<_> = names.into_iter().filter_map(address_of).collect();
    tokens.sort_by_key(|token| {
        (KNOWN.iter().position(|(_, known)| known == token).unwrap_or(KNOWN.len()), *token)
    });
    tokens.dedup();

    let accounts: Vec<Address> = scenario.agents.values().filter_map(|agent| agent.address).collect();
    let mut markets = Vec::new();
    if uses_morpho(scenario) || !accounts.is_empty() {
        markets.extend(morpho::usual_markets());
        markets.extend(words.iter().filter_map(|word| word.strip_prefix("0x")?.parse::<B256>().ok()));
    }
    Wanted { tokens, accounts, markets, ..Wanted::default() }
}

/// Whether it names Morpho, one of its tools or the replica's vault, which lends there.
pub(crate) fn uses_morpho(scenario: &Scenario) -> bool {
    words(scenario)
        .iter()
        .any(|word| word.eq_ignore_ascii_case("morpho") || word.eq_ignore_ascii_case("vUSDC"))
}

/// Every word in the values that can name something on the chain, scripts included.
fn words(scenario: &Scenario) -> Vec<&str> {
    let mut unread: Vec<&Value> = ["agents", "contracts", "events", "market", "pools", "tokens", "volume"]
        .iter()
        .map(|key| &scenario.settings[key])
        .collect();
    let mut texts: Vec<&str> = scenario.volume.keys().map(String::as_str).collect();
    let prompt_files = scenario.settings["agents"]
        .as_object()
        .into_iter()
        .flat_map(|agents| agents.values().filter_map(|agent| agent["llm"]["prompt_file"].as_str()));
    let files = scenario.agents.values().filter_map(|agent| agent.tools_file.as_deref()).chain(prompt_files);
    texts.extend(
        scenario
            .agents
            .values()
            .filter_map(|agent| script_of(scenario, agent))
            .chain(files.map(|file| scenario.text(file))),
    );
    while let Some(value) = unread.pop() {
        match value {
            Value::Object(table) => {
                unread.extend(table.iter().filter(|(key, _)| *key != "points").map(|(_, value)| value))
            }
            Value::Array(items) => unread.extend(items),
            other => texts.extend(other.as_str()),
        }
    }
    let mut words: Vec<_> = texts.into_iter().flat_map(words_in).collect();
    words.sort_unstable();
    words.dedup();
    words
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

fn script_of<'a>(scenario: &'a Scenario, agent: &'a AgentSpec) -> Option<&'a str> {
    if let Mind::Script(script) = agent.mind() { Some(scenario.text(script)) } else { None }
}

/// The places where an address, too, may mean a token.
fn named_by_agent<'a>(scenario: &'a Scenario, agent: &'a AgentSpec) -> Vec<&'a str> {
    let capped = agent.grant.spend.iter().chain(&agent.grant.borrow).flat_map(|caps| caps.keys());
    let mut names: Vec<&str> = agent.funds.keys().chain(capped).map(String::as_str).collect();
    let mut calls: Vec<_> = agent.setup.iter().collect();
    match agent.mind() {
        Mind::Plan(plan) => calls.extend(plan.iter().map(|planned| &planned.call)),
        Mind::Builtin(name) => names.extend(
            Builtin::named(name).into_iter().flat_map(|builtin| tokens_named(&builtin.schema, &agent.params)),
        ),
        Mind::Fuzz(_) | Mind::Llm(_) | Mind::Command(_) => {}
        Mind::Script(script) => {
            let params = agent
                .params
                .as_object()
                .into_iter()
                .flat_map(|table| table.values().filter_map(Value::as_str));
            names.extend(
                words_in(scenario.text(script)).chain(params).filter(|word| parse_address(word).is_some()),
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
