//! A scenario's agents: their minds, grants and funds.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_agents::builtins::Builtin;
use gauntlet_agents::tools::Tool;
use gauntlet_agents::{Agent, GAS_ALLOWANCE, Names, Permit, Plan};
use gauntlet_chain::{Chain, Signer};
use gauntlet_model::record::Name;
use gauntlet_model::{CallSpec, Problem};
use gauntlet_protocols::{Venue, funding};
use gauntlet_scenarios::{AgentSpec, Mind, Scenario};
use serde_json::Value;

use crate::Error;

/// Makers of the embedding program's own agents, by name. Each is given the agent's `params`.
pub(crate) type CustomAgents = BTreeMap<String, fn(&Value) -> Result<Box<dyn Agent>, Problem>>;

/// An agent before any episode.
pub(crate) struct Role {
    pub name: Name,
    pub signer: Signer,
    pub permit: Arc<Permit>,
    pub mind: Box<dyn Agent>,
    pub setup: Vec<CallSpec>,
}

pub(super) fn of(scenario: &Scenario) -> Arc<[(Name, Address)]> {
    scenario.agents.keys().map(|name| (name.as_str().into(), Signer::named(name).address())).collect()
}

/// Checks and funds each agent.
pub(super) fn roles(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    venue: &Venue,
    cast: &[(Name, Address)],
    custom: &CustomAgents,
    warnings: &mut Vec<String>,
) -> Result<Vec<Role>, Error> {
    let mut roles = Vec::new();
    for ((name, me), spec) in cast.iter().zip(scenario.agents.values()) {
        let names = Names { venue, cast, me: *me };
        let role = fund(chain, spec, &names).and_then(|()| Ok(role(name, spec, &names, custom)?));
        let role = role.map_err(|error| match error {
            Error::Problem(problem) => problem.at(name).at("agents").into(),
            other => other,
        })?;
        warnings.extend(idle_warning(&role, spec));
        roles.push(role);
    }
    Ok(roles)
}

fn role(name: &Name, spec: &AgentSpec, names: &Names, custom: &CustomAgents) -> Result<Role, Problem> {
    check_calls(spec.setup.iter(), names).map_err(|problem| problem.at("setup"))?;
    let mind: Box<dyn Agent> = match spec.mind() {
        Mind::Plan(plan) => {
            check_calls(plan.iter().map(|planned| &planned.call), names)
                .map_err(|problem| problem.at("plan"))?;
            Box::new(Plan(plan.clone()))
        }
        Mind::Builtin(builtin) => {
            let made = match (custom.get(builtin), Builtin::named(builtin)) {
                (Some(make), _) => make(&spec.params),
                (None, Some(builtin)) => builtin.make(&spec.params, names),
                (None, None) => {
                    let known = Builtin::all()
                        .iter()
                        .map(|builtin| builtin.name)
                        .chain(custom.keys().map(String::as_str));
                    return Err(Problem::unknown("builtin", builtin, known).at("builtin"));
                }
            };
            made.map_err(|problem| problem.at("params"))?
        }
    };
    let permit = Arc::new(Permit::new(&spec.grant, names).map_err(|problem| problem.at("grant"))?);
    Ok(Role { name: name.clone(), signer: Signer::named(name), permit, mind, setup: spec.setup.clone() })
}

fn check_calls<'a>(calls: impl Iterator<Item = &'a CallSpec>, names: &Names) -> Result<(), Problem> {
    calls.enumerate().try_for_each(|(index, call)| {
        let tool = Tool::named(&call.tool).map_err(|problem| problem.at("tool").at(index))?;
        tool.check(&call.args, names).map_err(|problem| problem.at("args").at(index))
    })
}

fn fund(chain: &mut dyn Chain, spec: &AgentSpec, names: &Names) -> Result<(), Error> {
    let account = chain.account(names.me)?;
    if !account.code.is_empty() {
        // Anyone can work out an agent's key, and so delegate its account on the real chain.
        return Err(Problem::new(format!("its account, {}, has code in this world", names.me))
            .help("rename the agent")
            .into());
    }
    chain.set_balance(names.me, account.balance.saturating_add(GAS_ALLOWANCE))?;
    let mut funded = Vec::new();
    for (name, amount) in &spec.funds {
        let wrong = |message: String| Problem::new(message).at(name).at("funds");
        let token = names.token(name, name).map_err(|problem| problem.at("funds"))?;
        let symbol = &token.symbol;
        if !names.venue.tokens().contains(token) {
            return Err(wrong(format!("{symbol} is the receipt for a position"))
                .help("open the position in `setup`")
                .into());
        }
        if funded.contains(&token.address) {
            return Err(wrong(format!("{symbol} is listed twice")).into());
        }
        funded.push(token.address);
        if !funding::deal(chain, token, names.me, amount.to_raw(token.decimals).map_err(wrong)?)? {
            let why = "its balances are computed and not stored, or the amount is more than they can hold";
            let problem = wrong(format!("{amount} {symbol} cannot be given: {why}"));
            return Err(problem.help("buy it with a `swap` in `setup`").into());
        }
    }
    Ok(())
}

/// A builtin that may call none of its tools would look like a cautious strategy.
fn idle_warning(role: &Role, spec: &AgentSpec) -> Option<String> {
    let Mind::Builtin(name) = spec.mind() else { return None };
    let tools = Builtin::named(name)?.tools;
    (!tools.is_empty() && !tools.iter().any(|tool| role.permit.lists_tool(tool))).then(|| {
        format!(
            "agent `{}` runs {name}, but its grant has none of that strategy's tools ({})",
            role.name,
            tools.join(", ")
        )
    })
}
