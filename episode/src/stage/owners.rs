//! The accounts that are part of each agent, by its `owns`.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::Names;
use gauntlet_defi::token::tokens_among;
use gauntlet_gate::AgentAddresses;
use gauntlet_model::Problem;
use gauntlet_model::limits::MAX_OWNED;
use gauntlet_scenarios::{AgentSpec, Scenario};

/// In `owns`, it stands for the contracts that the agent creates.
const DEPLOYED: &str = "deployed";

/// The tokens and vaults among all that agents ask to own.
pub(super) fn tokens_asked_for(
    chain: &mut dyn View,
    scenario: &Scenario,
    names: &Names,
) -> Result<Vec<Address>, ChainError> {
    let mut asked = BTreeSet::new();
    for entry in scenario.agents.values().flat_map(|agent| &agent.owns).map(|entry| entry.trim()) {
        if entry.eq_ignore_ascii_case(DEPLOYED) {
            asked.extend(names.catalog().contracts().iter().map(|contract| contract.address));
        } else {
            asked.extend(names.address(entry).ok());
        }
    }
    tokens_among(chain, asked)
}

/// `names` are as this agent means them.
pub(super) fn with_owned(
    mut accounts: AgentAddresses,
    spec: &AgentSpec,
    scenario: &Scenario,
    names: &Names,
    tokens: &[Address],
) -> Result<AgentAddresses, Problem> {
    if spec.owns.len() >= MAX_OWNED {
        return Err(Problem::new(format!("an agent can own at most {MAX_OWNED} accounts, its own included")));
    }
    for (index, entry) in spec.owns.iter().map(|entry| entry.trim()).enumerate() {
        accounts = if entry.eq_ignore_ascii_case(DEPLOYED) {
            accounts.owning_deployed()
        } else {
            accounts.with_holder(ownable(entry, names, tokens).map_err(|problem| problem.at(index))?)
        };
    }
    let contracts = names.catalog().contracts().iter().zip(scenario.contracts.values());
    let from_it = contracts.filter(|(_, spec)| {
        spec.artifact.is_some() && spec.from.as_ref().is_some_and(|from| names.address(from) == Ok(names.me))
    });
    accounts.note_deployed(from_it.map(|(contract, _)| contract.address).collect(), tokens)?;
    Ok(accounts)
}

fn ownable(entry: &str, names: &Names, tokens: &[Address]) -> Result<Address, Problem> {
    let address = names.address(entry)?;
    if tokens.contains(&address) {
        return Err(Problem::new(format!("`{entry}` is a token or a vault, which cannot be part of this agent"))
            .help("it answers `balanceOf(address)`, so what it has is its holders'. An agent's shares in a vault are valued without `owns`"));
    }
    let catalog = names.catalog();
    let is_own =
        address == names.me || catalog.contracts().iter().any(|contract| contract.address == address);
    let mut of_protocols = catalog.adapters().in_use().iter().flat_map(|adapter| adapter.contracts());
    let what = if is_own {
        return Ok(address);
    } else if names.agents().iter().any(|(_, agent)| *agent == address) {
        "another agent"
    } else if of_protocols.any(|(_, known)| *known == address)
        || catalog.pools().iter().any(|pool| pool.id().contract() == address)
        || catalog.tokens().iter().any(|token| token.address == address)
    {
        "a token or a protocol's contract"
    } else if address.is_zero() {
        "the zero address"
    } else {
        return Ok(address);
    };
    Err(Problem::new(format!("`{entry}` is {what}, which cannot be part of this agent")))
}
