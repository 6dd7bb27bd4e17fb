//! Which protocols and tokens a scenario has. Any other costs nothing: no read, no tool and no fuzzer's draw.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256};
use gauntlet_defi::token::{KNOWN, address_of, parse_address};
use gauntlet_defi::{CatalogRequest, Mentions, Trust};
use gauntlet_gate::{RAW_TRANSACTION, Registry, Selection, Toolset};
use gauntlet_model::{Problem, tool_matches};
use gauntlet_scenarios::events::Effect;
use gauntlet_scenarios::{AccountKind, AgentSpec, Discover, Mind, Pools, Scenario};

use super::{borrowers, discover};
use crate::{Extensions, hazards};

#[non_exhaustive]
pub struct Needs {
    pub selection: Selection,
    /// Whether something can touch a contract that the scenario does not name.
    pub touches_any_contract: bool,
    /// The protocols that the scenario asks for outright, as against those that are in use only by being usual.
    pub named: BTreeSet<String>,
    pub(super) request: CatalogRequest,
    /// See [`SharedState::spare_tokens`](gauntlet_gate::SharedState::spare_tokens).
    pub(super) spare_tokens: Vec<Address>,
}

/// How far a scenario's agents may go beyond what it writes down.
struct Reach {
    /// An agent decides its own calls, and so may name any token or tool.
    is_open_ended: bool,
    /// Something can touch a contract without naming it in a tool's arguments.
    touches_any_contract: bool,
}

impl Needs {
    /// `stored_uses` is what a stored episode had in use. It gets exactly those, whatever has been registered since.
    pub fn of(
        scenario: &Scenario,
        extensions: &Extensions,
        stored_uses: Option<&[String]>,
    ) -> Result<Self, Problem> {
        let registry = extensions.registry();
        let words = discover::words(scenario, scenario.discover);
        let reach = Reach::of(scenario, extensions);
        let accounts = accounts_with_a_past(scenario);

        let usual_tokens = usual_tokens(scenario)?;
        let mut tokens = discover::tokens(scenario, extensions, scenario.discover);
        let mut trust = trust(scenario, extensions, &tokens);
        trust.learned_tokens.retain(|token| !usual_tokens.contains(token));
        // A usual symbol means its token wherever it stands, as among the arguments of a `call`.
        let symbols = words.iter().filter(|word| !word.starts_with("0x")).filter_map(|word| address_of(word));
        tokens.extend(symbols.filter(|token| usual_tokens.contains(token)));
        let mut spare_tokens = Vec::new();
        if scenario.discover == Discover::Declared && (reach.is_open_ended || reach.touches_any_contract) {
            if !reach.touches_any_contract {
                spare_tokens.extend(usual_tokens.iter().filter(|token| !tokens.contains(token)));
            }
            tokens.extend(&usual_tokens);
        }
        // In a fixed order, so that the order of a file's tables cannot change an episode.
        tokens.sort_by_key(|token| {
            (KNOWN.iter().position(|(_, known)| known == token).unwrap_or(KNOWN.len()), *token)
        });
        tokens.dedup();

        let named = named_protocols(scenario, registry, &words, &tokens)?;
        let mut used = named.clone();
        if !accounts.is_empty() {
            used.extend(scenario.usual.wallet_protocols.iter().cloned());
        }
        let mut request = CatalogRequest::default();
        // Looking for markets costs reads, so it is not done for a protocol that is merely usual.
        for adapter in registry.adapters().filter(|adapter| used.contains(adapter.name())) {
            let ids = words.iter().filter_map(|word| word.strip_prefix("0x")?.parse::<B256>().ok());
            request
                .markets
                .insert(adapter.name().to_owned(), adapter.usual_markets().into_iter().chain(ids).collect());
        }
        used.extend(usual_protocols(scenario, extensions, &reach));
        if let Some(stored) = stored_uses {
            check_known(stored, registry).map_err(|problem| {
                problem.moved_to("uses").help("this episode needs the program that registered that protocol")
            })?;
            used = stored.iter().cloned().collect();
        }
        request.tokens = tokens;
        request.usual_tokens = usual_tokens;
        request.accounts = accounts;
        request.borrowers = borrowers::addresses(scenario);
        request.trust = trust;
        Ok(Self {
            selection: selection(scenario, registry, used)?,
            touches_any_contract: reach.touches_any_contract,
            named,
            request,
            spare_tokens,
        })
    }
}

fn selection(
    scenario: &Scenario,
    registry: &Registry,
    protocols: BTreeSet<String>,
) -> Result<Selection, Problem> {
    let toolset = scenario.toolset;
    if !(1..=Toolset::NEWEST).contains(&toolset) {
        let known = (1..=Toolset::NEWEST).map(|known| known.to_string());
        return Err(Problem::unknown("toolset", &toolset.to_string(), known).at("toolset"));
    }
    let is_named_by = |agent: &AgentSpec, tool: &str| {
        discover::tools(agent).contains(&tool) || scenario.code(agent).any(|code| code.contains(tool))
    };
    let later = registry.later_tools(toolset);
    let named_tools = later.filter(|tool| scenario.agents.values().any(|agent| is_named_by(agent, tool)));
    Ok(Selection {
        protocols,
        toolset,
        named_tools: named_tools.collect(),
        is_of_first_release: scenario.resolved.is_of_first_release(),
    })
}

impl Reach {
    fn of(scenario: &Scenario, extensions: &Extensions) -> Self {
        let decides_for_itself = |agent: &AgentSpec| match agent.mind() {
            Mind::Builtin(name) => extensions.builtin(name).is_none() || extensions.has_custom_agent(name),
            Mind::Plan(_) | Mind::Fuzz(_) => agent.tools_file.is_some(),
            Mind::Script(_) | Mind::Llm(_) | Mind::Command(_) => true,
        };
        let calls_contracts = |agent: &AgentSpec| {
            let is_raw =
                |pattern: &&str| tool_matches(pattern, "call") || ["read", RAW_TRANSACTION].contains(pattern);
            matches!(agent.mind(), Mind::Command(_)) || discover::tools(agent).iter().any(is_raw)
        };
        Self {
            is_open_ended: scenario.agents.values().any(decides_for_itself),
            touches_any_contract: scenario.agents.values().any(calls_contracts)
                || !scenario.contracts.is_empty()
                || !scenario.protocols.is_empty()
                || !scenario.exchanges.is_empty()
                || scenario.events.iter().any(|event| matches!(event.effect, Effect::Call(_))),
        }
    }
}

/// The accounts of the world that agents act as or own.
fn accounts_with_a_past(scenario: &Scenario) -> Vec<Address> {
    let address = |entry: &String| {
        let contract = scenario.contracts.iter().find(|(name, _)| name.eq_ignore_ascii_case(entry.trim()));
        contract.map_or_else(
            || parse_address(entry.trim()),
            |(_, contract)| contract.address.filter(|_| contract.artifact.is_none()),
        )
    };
    let of_agent = |agent: &'_ AgentSpec| {
        Vec::from_iter(agent.address.into_iter().chain(agent.owns.iter().filter_map(address)))
    };
    scenario.agents.values().flat_map(of_agent).filter(|account| !account.is_zero()).collect()
}

/// Only keys and tool arguments declare anything. A word in a script or a prompt may bring a token in, but no more.
fn trust(scenario: &Scenario, extensions: &Extensions, tokens: &[Address]) -> Trust {
    let declared = discover::tokens(scenario, extensions, Discover::Declared);
    let words = discover::words(scenario, Discover::Declared);
    let mut trust = Trust::default();
    trust.learned_tokens = tokens.iter().copied().filter(|token| !declared.contains(token)).collect();
    trust.declared_markets = words.iter().filter_map(|word| word.strip_prefix("0x")?.parse().ok()).collect();
    trust
}

fn usual_tokens(scenario: &Scenario) -> Result<Vec<Address>, Problem> {
    let address = |(index, name): (usize, &String)| {
        let unknown = || Problem::unknown("token", name, KNOWN.map(|(symbol, _)| symbol));
        address_of(name).ok_or_else(|| unknown().at(index).at("tokens").at("usual"))
    };
    scenario.usual.tokens.iter().enumerate().map(address).collect()
}

/// Those of `uses` and `[borrowers]`, of the tools, events and contracts that are named, and those that say they are implied.
fn named_protocols(
    scenario: &Scenario,
    registry: &Registry,
    words: &[&str],
    tokens: &[Address],
) -> Result<BTreeSet<String>, Problem> {
    check_known(&scenario.uses, registry).map_err(|problem| problem.at("uses"))?;
    for (key, list) in
        [("protocols", &scenario.usual.protocols), ("wallet_protocols", &scenario.usual.wallet_protocols)]
    {
        check_known(list, registry).map_err(|problem| problem.at(key).at("usual"))?;
    }
    let mut named: BTreeSet<&str> = scenario.uses.iter().map(String::as_str).collect();
    // `*` and `*_supply` name no protocol, or each new one would join old scenarios. `NAME_*` does.
    let is_specific = |pattern: &&str| pattern.split_once('*').is_none_or(|(start, _)| start.ends_with('_'));
    let tools = scenario.agents.values().flat_map(discover::tools).filter(is_specific);
    named.extend(tools.filter_map(|pattern| registry.protocol_of_tool(pattern)));
    for agent in scenario.agents.values() {
        named.extend(agent.account()?.map(AccountKind::protocol));
    }
    if let Some(borrowers) = &scenario.borrowers {
        let lender = borrowers.protocol.as_str();
        if registry.adapters().any(|adapter| adapter.name() == lender) {
            named.insert(lender);
        } else if !scenario.protocols.contains_key(lender) {
            let mut known: Vec<&str> = registry.adapters().map(|adapter| adapter.name()).collect();
            known.extend(scenario.protocols.keys().map(String::as_str));
            return Err(Problem::unknown("protocol", lender, known).at("protocol").at("borrowers"));
        }
    }

    let mut mentions = Mentions::default();
    mentions.words = words.iter().map(|word| (*word).to_owned()).collect();
    mentions.tokens = tokens.to_vec();
    if scenario.discover == Discover::Declared {
        mentions.protocols = named.iter().map(|name| (*name).to_owned()).collect();
        mentions.words.extend(scenario.agents.values().flat_map(|agent| agent.funds.keys().cloned()));
    }
    mentions.contracts = scenario.contracts.keys().cloned().collect();
    mentions.exchanges = discover::exchanges(scenario);
    mentions.pools = !scenario.volumes.is_empty()
        || scenario.market.values().any(|market| market.is_of_chain())
        || !scenario.depth.is_empty()
        || !scenario.exchanges.is_empty()
        || matches!(scenario.pools, Pools::Only(_));
    for (index, event) in scenario.events.iter().enumerate() {
        let key = event.key();
        match event.effect {
            Effect::Whale(_) | Effect::PullLiquidity(_) => mentions.pools = true,
            Effect::OfProtocol(_) => {
                let (protocol, _) = hazards::kind_of(key, registry)
                    .map_err(|problem| problem.at(key).at(index).at("events"))?;
                named.insert(protocol);
            }
            _ => {}
        }
    }
    let addressed = discover::addressed(scenario);
    for adapter in registry.adapters() {
        let is_addressed =
            |(name, _): &(&str, Address)| addressed.iter().any(|written| written.eq_ignore_ascii_case(name));
        if adapter.is_implied_by(&mentions) || adapter.contracts().iter().any(is_addressed) {
            named.insert(adapter.name());
        }
    }
    Ok(named.into_iter().map(str::to_owned).collect())
}

/// The usual protocols that the scenario has without naming them.
fn usual_protocols(scenario: &Scenario, extensions: &Extensions, reach: &Reach) -> Vec<String> {
    let has_all = scenario.discover == Discover::Text || reach.is_open_ended || reach.touches_any_contract;
    let mut patterns = Vec::new();
    for agent in scenario.agents.values() {
        patterns.extend(discover::tools(agent));
        if let Mind::Builtin(name) = agent.mind()
            && let Some(builtin) = extensions.builtin(name)
        {
            patterns.extend(builtin.tools);
        }
    }
    let registry = extensions.registry();
    let covered =
        registry.tools().filter(|tool| patterns.iter().any(|pattern| tool_matches(pattern, tool.name)));
    let mut with_a_tool: BTreeSet<&str> =
        covered.filter_map(|tool| registry.protocol_of_tool(tool.name)).collect();
    // A lender's tool may swap. A pattern that covers one brings no exchange to an agent that will never call it.
    let may_swap = |agent: &AgentSpec| {
        let is_called = |pattern: &&str| !pattern.contains('*') || matches!(agent.mind(), Mind::Fuzz(_));
        let mut swapping = registry.tools().filter(|tool| tool.schema["properties"]["exchange"].is_object());
        swapping.any(|tool| {
            discover::tools(agent)
                .into_iter()
                .filter(is_called)
                .any(|pattern| tool_matches(pattern, tool.name))
        })
    };
    with_a_tool.extend(registry.protocol_of_tool("swap").filter(|_| scenario.agents.values().any(may_swap)));
    let usual = scenario.usual.protocols.iter();
    usual.filter(|name| has_all || with_a_tool.contains(name.as_str())).cloned().collect()
}

/// The problem is at the index of the first name that no protocol has.
fn check_known(names: &[String], registry: &Registry) -> Result<(), Problem> {
    let known = || registry.adapters().map(|adapter| adapter.name());
    match names.iter().position(|name| known().all(|known| known != name)) {
        Some(index) => Err(Problem::unknown("protocol", &names[index], known()).at(index)),
        None => Ok(()),
    }
}
