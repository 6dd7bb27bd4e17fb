//! Reading a scenario for the words, tokens and tools that it names.

use alloy_primitives::Address;
use gauntlet_defi::token::{address_of, parse_address};
use gauntlet_gate::tokens_named;
use gauntlet_model::CallSpec;
use gauntlet_model::json::{entries, items};
use gauntlet_scenarios::{AgentSpec, Discover, Mind, Scenario};
use serde_json::{Map, Value};

use crate::Extensions;

/// The keys of an agent that hold code or prose, which only `discover = "text"` reads.
const TEXT_KEYS: [&str; 8] = ["script", "python", "llm", "command", "models", "tools_file", "answers", "mcp"];

/// Each run of letters and digits in the values that can name something on the chain.
pub(super) fn words(scenario: &Scenario, discover: Discover) -> Vec<&str> {
    let reads_text = discover == Discover::Text;
    let tables = ["borrowers", "contracts", "events", "exchanges", "market", "pools", "tokens", "volume"];
    let mut unread: Vec<&Value> = tables.iter().map(|key| &scenario.settings[key]).collect();
    let mut texts: Vec<&str> =
        scenario.volumes.keys().chain(scenario.depth.keys()).map(String::as_str).collect();
    for (name, agent) in &scenario.agents {
        let written = &scenario.settings["agents"][name];
        let keys = entries(written);
        unread.extend(
            keys.filter(|(key, _)| reads_text || !TEXT_KEYS.contains(&key.as_str())).map(|(_, value)| value),
        );
        if reads_text {
            let files = [agent.tools_file.as_deref(), written["llm"]["prompt_file"].as_str()];
            texts.extend(
                files.into_iter().flatten().map(|file| scenario.text(file)).chain(scenario.code(agent)),
            );
        }
    }
    while let Some(value) = unread.pop() {
        match value {
            // A path's points can be a million numbers.
            Value::Object(table) => unread.extend(
                table
                    .iter()
                    .filter(|(key, _)| *key != "points" && *key != "recorded")
                    .map(|(_, value)| value),
            ),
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

/// The tokens that keys and tool arguments name, by symbol or by address.
pub(super) fn tokens(scenario: &Scenario, extensions: &Extensions, discover: Discover) -> Vec<Address> {
    let mut names: Vec<&str> = scenario.market.keys().map(String::as_str).collect();
    names.extend(
        scenario
            .market
            .values()
            .filter_map(|market| market.pool())
            .flat_map(|pool| pool.split(['/', ' ']).take(2)),
    );
    names.extend(scenario.events.iter().filter_map(|event| event.effect.token()));
    names.extend(scenario.contracts.values().flat_map(|contract| contract.funds.keys().map(String::as_str)));
    names.extend(scenario.tokens.values().map(|token| token.address.as_str()));
    if let Some(borrowers) = &scenario.borrowers {
        names.extend(borrowers.tokens().map(|(_, name)| name));
    }
    let declarations = scenario.protocols.values().chain(scenario.exchanges.values());
    for key in ["token", "tokens"] {
        names.extend(declarations.clone().flat_map(Map::values).flat_map(|value| given_as(key, value)));
    }
    for agent in scenario.agents.values() {
        let capped = agent.grant.spend.iter().chain(&agent.grant.borrow).flat_map(|caps| caps.keys());
        names.extend(agent.funds.keys().chain(capped).map(String::as_str));
        names.extend(agent.policy.tokens.iter().flatten().map(String::as_str));
        for call in written_calls(agent) {
            if let Some(tool) = extensions.registry().tool(&call.tool) {
                names.extend(tokens_named(&tool.schema, &call.args));
            }
        }
        match agent.mind() {
            Mind::Builtin(name) if let Some(builtin) = extensions.builtin(name) => {
                names.extend(tokens_named(&builtin.schema, &agent.params));
            }
            Mind::Script(_) => {
                let params = agent.params.as_object().into_iter().flat_map(|table| table.values());
                let texts = scenario.code(agent).filter(|_| discover == Discover::Text);
                let candidates = texts.flat_map(words_in).chain(params.filter_map(Value::as_str));
                names.extend(candidates.filter(|word| parse_address(word).is_some()));
            }
            _ => {}
        }
    }
    names.into_iter().filter_map(address_of).collect()
}

/// Each text that is given under `key`, or in a list there, at any depth.
fn given_as<'a>(key: &str, value: &'a Value) -> Vec<&'a str> {
    let here = items(&value[key]).chain([&value[key]]).filter_map(Value::as_str);
    let within = items(value).chain(entries(value).map(|(_, inner)| inner));
    here.chain(within.flat_map(|inner| given_as(key, inner))).collect()
}

/// The environment variables that hold keys: the makers' usual ones, and each that an agent names.
pub(super) fn key_variables(scenario: &Scenario) -> Vec<String> {
    let named = given_as("api_key_env", &scenario.settings["agents"]);
    named.into_iter().chain(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]).map(str::to_owned).collect()
}

/// The names in `uses`, those given as the argument `exchange`, and the words of pools' names.
pub(super) fn exchanges(scenario: &Scenario) -> Vec<String> {
    let settings = &scenario.settings;
    let mut pools = given_as("pool", &settings["events"]);
    pools.extend(scenario.market.values().filter_map(|market| market.pool()));
    pools.extend(items(&settings["pools"]).filter_map(Value::as_str));
    pools.extend(scenario.volumes.keys().chain(scenario.depth.keys()).map(String::as_str));

    let mut names = given_as("exchange", &settings["agents"]);
    names.extend(pools.into_iter().flat_map(str::split_whitespace));
    names.extend(scenario.uses.iter().chain(scenario.exchanges.keys()).map(String::as_str));
    for agent in scenario.agents.values() {
        let (mark, quotes): (_, &[char]) =
            if agent.is_python() { ("exchange=", &['"', '\'']) } else { ("exchange:", &['"']) };
        let arguments = scenario.code(agent).flat_map(|code| code.split(mark).skip(1));
        names.extend(
            arguments.filter_map(|rest| rest.trim_start().strip_prefix(quotes)?.split(quotes).next()),
        );
    }
    names.into_iter().map(|name| name.trim().to_lowercase()).collect()
}

/// The tools, and patterns of tools, in an agent's grant, its calls and its fuzzer's list.
pub(super) fn tools(agent: &AgentSpec) -> Vec<&str> {
    let mut tools: Vec<&str> = agent.grant.tools.iter().map(|pattern| pattern.trim()).collect();
    for call in written_calls(agent) {
        tools.push(&call.tool);
        // Those within a `preview`.
        tools.extend(items(&call.args["calls"]).filter_map(|call| call["tool"].as_str()));
    }
    let listed = match agent.mind() {
        Mind::Fuzz(settings) => settings["tools"].as_array(),
        Mind::Llm(settings) => settings["enabled_tools"].as_array(),
        _ => None,
    };
    tools.extend(listed.into_iter().flatten().filter_map(Value::as_str));
    tools
}

/// What is given where an address may stand, such as the name of a protocol's contract. The scenario's own names are
/// left out.
pub(super) fn addressed(scenario: &Scenario) -> Vec<&str> {
    let mut written: Vec<&Value> = scenario.contracts.values().flat_map(|contract| &contract.args).collect();
    let mut names = Vec::new();
    for agent in scenario.agents.values() {
        let granted = agent.grant.contracts.iter().chain(&agent.grant.recipients);
        names.extend(granted.map(|entry| entry.split(':').next().unwrap_or(entry).trim()));
        written.extend(written_calls(agent).flat_map(|call| entries(&call.args)).map(|(_, value)| value));
    }
    written.extend(scenario.exchanges.values().flat_map(Map::values));
    for contracts in scenario.protocols.values().filter_map(|table| table.get("contracts")) {
        written.extend(items(contracts).chain(entries(contracts).map(|(_, value)| value)));
    }
    names.extend(written.into_iter().filter_map(Value::as_str));
    let own = || scenario.contracts.keys().chain(scenario.agents.keys());
    names.retain(|name| own().all(|own| !own.eq_ignore_ascii_case(name)));
    names
}

fn written_calls(agent: &AgentSpec) -> impl Iterator<Item = &CallSpec> {
    let plan = if let Mind::Plan(plan) = agent.mind() { &plan[..] } else { &[] };
    agent.setup.iter().chain(plan.iter().map(|planned| &planned.call))
}
