//! A scenario's agents: their minds, grants and funds.

use super::StagedMarket;
use crate::Past;
use crate::live::{Launch, Program};
use gauntlet_agents::Fuzzer;
use gauntlet_agents::families::KitSpec;
use gauntlet_agents::llm::{Llm, Model};
use gauntlet_agents::{Conditions, Script};
use gauntlet_agents::{Kit, Outside};
use gauntlet_model::{Decimal, Span};
use std::collections::BTreeMap;
use std::path::Path;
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

/// Where minds that are not built in come from.
#[derive(Clone, Copy)]
pub(crate) struct Casting<'a> {
    pub custom: &'a CustomAgents,
    /// A stored episode, whose calls stand in for any mind that is not at hand.
    pub past: Option<&'a Past>,
    pub outside: &'a Arc<Outside>,
    /// The scenario's folder, as an absolute path.
    pub folder: &'a Path,
}

/// An agent before any episode.
pub(crate) struct Role {
    pub name: Name,
    pub signer: Signer,
    pub permit: Arc<Permit>,
    pub mind: Box<dyn Agent>,
    /// Whether its mind is one of the embedding program's own.
    pub is_custom: bool,
    /// Whether its mind only repeats what code that is not at hand did in a stored episode.
    pub is_recording: bool,
    pub setup: Vec<CallSpec>,
    pub latency: Span,
    pub conditions: Conditions,
    pub kit: Arc<Kit>,
}

pub(super) fn of(scenario: &Scenario) -> Result<Arc<[(Name, Address)]>, Problem> {
    let mut cast: Vec<(Name, Address)> = Vec::new();
    for (name, spec) in &scenario.agents {
        let address = signer(name, spec).address();
        if let Some((other, _)) = cast.iter().find(|(_, taken)| *taken == address) {
            return Err(Problem::new(format!("`{other}` has this account too"))
                .at("address")
                .at(name)
                .at("agents"));
        }
        cast.push((name.as_str().into(), address));
    }
    Ok(cast.into())
}

fn signer(name: &str, spec: &AgentSpec) -> Signer {
    spec.address.map_or_else(|| Signer::named(name), Signer::impersonating)
}

pub(super) fn fund_all(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    venue: &Venue,
    cast: &[(Name, Address)],
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    cast.iter().zip(scenario.agents.values()).try_for_each(|((name, me), spec)| {
        fund(chain, spec, &Names { venue, cast, me: *me }, warnings)
            .map_err(|error| error.at(name).at("agents"))
    })
}

/// Checks each agent.
pub(super) fn roles(
    scenario: &Scenario,
    venue: &Venue,
    cast: &[(Name, Address)],
    market: &StagedMarket,
    casting: &Casting,
    warnings: &mut Vec<String>,
) -> Result<Vec<Role>, Problem> {
    let (mut roles, tracked) =
        (Vec::new(), market.tracked.iter().map(|pool| pool.address).collect::<Arc<[_]>>());
    for ((name, me), spec) in cast.iter().zip(scenario.agents.values()) {
        let mut role = role(name, scenario, spec, &Names { venue, cast, me: *me }, casting)
            .map_err(|problem| problem.at(name).at("agents"))?;
        role.conditions.tracked = tracked.clone();
        warnings.extend(idle_warning(&role, spec));
        roles.push(role);
    }
    Ok(roles)
}

fn role(
    name: &Name,
    scenario: &Scenario,
    spec: &AgentSpec,
    names: &Names,
    Casting { custom, past, outside, folder }: &Casting,
) -> Result<Role, Problem> {
    let permit = Arc::new(Permit::new(&spec.grant, names).map_err(|problem| problem.at("grant"))?);
    let tools_file = spec.tools_file.as_deref().map(|name| (name, scenario.text(name)));
    let mut kit = Kit::new(KitSpec {
        families: &spec.families,
        answers: &spec.answers,
        mcp: spec.mcp.iter().collect(),
        tools_file,
    })?;
    (kit.outside, kit.folder) = (Arc::clone(outside), folder.to_path_buf());
    check_calls(spec.setup.iter(), names, &kit).map_err(|problem| problem.at("setup"))?;
    let mind: Box<dyn Agent> = match spec.mind() {
        Mind::Llm(settings) => {
            let model = Model::new(settings, &kit, &|file| scenario.text(file).to_owned())
                .map_err(|problem| problem.at("llm"))?;
            Box::new(Llm(kit.model.insert(Arc::new(model)).clone()))
        }
        Mind::Command(_) if let Some(past) = past => Box::new(past.recorded(name)),
        Mind::Command(command) => {
            let launch = Launch {
                command: command.to_vec(),
                params: spec.params.clone(),
                folder: folder.to_path_buf(),
                signer: signer(name, spec),
                may_run: outside.is_open(),
            };
            Box::new(Program::new(launch).map_err(|problem| problem.at("command"))?)
        }
        Mind::Plan(plan) => {
            check_calls(plan.iter().map(|planned| &planned.call), names, &kit)
                .map_err(|problem| problem.at("plan"))?;
            Box::new(Plan(plan.clone()))
        }
        Mind::Script(script) => {
            let file = if script.contains('\n') { "its script" } else { script };
            Box::new(
                Script::compile(file, scenario.text(script), &spec.params)
                    .map_err(|problem| problem.at("script"))?,
            )
        }
        Mind::Fuzz(settings) => {
            Box::new(Fuzzer::new(settings, &permit).map_err(|problem| problem.at("fuzz"))?)
        }
        Mind::Builtin(builtin) => {
            let made = match (custom.get(builtin), Builtin::named(builtin)) {
                (Some(make), _) => make(&spec.params),
                (None, Some(builtin)) => builtin.make(&spec.params, names),
                (None, None) if let Some(past) = past => Ok(Box::new(past.recorded(name)) as _),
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
    let is_custom = matches!(spec.mind(), Mind::Builtin(builtin) if custom.contains_key(builtin));
    let is_elsewhere = match spec.mind() {
        Mind::Builtin(builtin) => !is_custom && Builtin::named(builtin).is_none(),
        mind => matches!(mind, Mind::Command(_)),
    };
    let conditions = Conditions {
        adversary: spec.adversary,
        lost_replies: spec.lost_replies.fraction(),
        ..Conditions::default()
    };
    Ok(Role {
        name: name.clone(),
        signer: signer(name, spec),
        permit,
        mind,
        is_custom,
        is_recording: past.is_some() && is_elsewhere,
        setup: spec.setup.clone(),
        latency: spec.latency,
        conditions,
        kit: Arc::new(kit),
    })
}

fn check_calls<'a>(
    calls: impl Iterator<Item = &'a CallSpec>,
    names: &Names,
    kit: &Kit,
) -> Result<(), Problem> {
    let own = kit.tools();
    calls.enumerate().filter(|(_, call)| own.iter().all(|tool| tool.name != call.tool)).try_for_each(
        |(index, call)| {
            let tool = Tool::named(&call.tool).map_err(|problem| problem.at("tool").at(index))?;
            tool.check(&call.args, names).map_err(|problem| problem.at("args").at(index))
        },
    )
}

fn fund(
    chain: &mut dyn Chain,
    spec: &AgentSpec,
    names: &Names,
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    let account = chain.account(names.me)?;
    if spec.address.is_some()
        && account.is_empty()
        && names.venue.portfolio(chain, names.me, &Default::default())?.holdings.is_empty()
    {
        warnings.push(format!("the account {} has nothing in this world", names.me));
    }
    if !account.code.is_empty() && spec.address.is_none() {
        // Anyone can work out an agent's key, and so delegate its account on the real chain.
        return Err(Problem::new(format!("its account, {}, has code in this world", names.me))
            .help("rename the agent")
            .into());
    }
    chain.set_balance(names.me, account.balance.saturating_add(GAS_ALLOWANCE))?;
    give(chain, names.venue, names.me, spec.funds.iter())
}

/// Adds the tokens of a `funds` table to an account.
pub(super) fn give<'a>(
    chain: &mut dyn Chain,
    venue: &Venue,
    owner: Address,
    funds: impl Iterator<Item = (&'a String, &'a Decimal)>,
) -> Result<(), Error> {
    let mut funded = Vec::new();
    for (name, amount) in funds {
        let wrong = |message: String| Problem::new(message).at(name).at("funds");
        let token = venue.token(name).map_err(|problem| problem.at(name).at("funds"))?;
        let symbol = &token.symbol;
        if !venue.tokens().contains(token) {
            return Err(wrong(format!("{symbol} is the receipt for a position"))
                .help("open the position in `setup`")
                .into());
        }
        if funded.contains(&token.address) {
            return Err(wrong(format!("{symbol} is listed twice")).into());
        }
        funded.push(token.address);
        if !funding::deal(chain, token, owner, amount.to_raw(token.decimals).map_err(wrong)?)? {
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
