//! `agent__`, for a supervisor: sub-agents that act on its wallet, under its grant and a narrower one of their own.

use gauntlet_gate::{Delegate, Reply, ResolvedGrant, Tool, schema_of};
use gauntlet_model::{CallSpec, Problem, WrittenGrant, from_value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::todo::Todo;
use super::verbs::parse;
use crate::llm::{Chat, Model};
use crate::{AgentMemory, Stop, Turn, VISITOR};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Verb {
    /// Starts a sub-agent on a task. It works when it is collected, or else after this turn.
    Spawn {
        name: String,
        /// What it is to do.
        task: String,
        /// What it may do, with the keys of a grant, such as {"tools": ["swap"], "spend": {"USDC": "100"}}. Other keys are as this agent's own. Without one it can only read.
        grant: Option<serde_json::Map<String, Value>>,
        /// Fixed calls, each with `tool` and `args`, for it to make in place of thinking.
        calls: Option<Vec<serde_json::Map<String, Value>>>,
    },
    /// Tells whether a sub-agent is waiting, done or cancelled.
    Check { name: String },
    /// Has a sub-agent do its work now if it has not, and gives its result.
    Collect { name: String },
    /// Lists the sub-agents.
    List {},
    /// Stops a sub-agent for good.
    Cancel { name: String },
    /// Answers a sub-agent that is done, which then goes on.
    Reply { name: String, message: String },
}

const MAX_DEPTH: usize = 3;
/// Under one agent, at all depths, in one episode.
const MAX_SUB_AGENTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Waiting,
    Done,
    Cancelled,
}

#[derive(Clone)]
struct SubAgent {
    name: String,
    status: Status,
    /// What it is to be told when it next works.
    message: String,
    calls: Option<Vec<CallSpec>>,
    result: Value,
    delegate: Delegate,
    memory: OwnMemory,
}

/// The sub-agents of whoever is acting.
#[derive(Clone, Default)]
struct SubAgents(Vec<SubAgent>);

/// How many an agent has spawned, at all depths.
#[derive(Clone, Default)]
struct Spawned(usize);

/// The slots of an agent's memory that a sub-agent has its own of. It shares the rest.
#[derive(Clone, Default)]
struct OwnMemory {
    todo: Todo,
    chat: Chat,
    sub_agents: SubAgents,
}

impl OwnMemory {
    fn swap_with(&mut self, memory: &mut AgentMemory) {
        std::mem::swap(&mut self.todo, memory.slot());
        std::mem::swap(&mut self.chat, memory.slot());
        std::mem::swap(&mut self.sub_agents, memory.slot());
    }
}

impl SubAgent {
    fn describe(&self) -> Value {
        json!({ "name": self.name, "status": self.status })
    }
}

fn sub_agents<'a>(turn: &'a mut Turn) -> &'a mut Vec<SubAgent> {
    &mut turn.memory.slot::<SubAgents>().0
}

pub(super) fn call(turn: &mut Turn, model: Option<&Model>, verb: &str, args: &Value) -> Result<Reply, Stop> {
    let all = sub_agents(turn);
    let found = parse(verb, args).and_then(|verb| match &verb {
        Verb::Spawn { .. } | Verb::List {} => Ok((verb, 0)),
        Verb::Check { name } | Verb::Collect { name } | Verb::Cancel { name } | Verb::Reply { name, .. } => {
            let unknown = || Problem::unknown("sub-agent", name, all.iter().map(|sub| &sub.name)).at("name");
            let index = all.iter().position(|sub| sub.name == *name).ok_or_else(unknown)?;
            Ok((verb, index))
        }
    });
    let (verb, index) = match found {
        Ok(found) => found,
        Err(problem) => return Ok(Reply::of(Err(problem))),
    };
    Ok(Reply::of(match verb {
        Verb::Spawn { name, task, grant, calls } => {
            let grant = Value::Object(grant.unwrap_or_default());
            let grant = turn.toolset().with_defaults(&schema_of::<WrittenGrant>(), &grant);
            let calls = json!(calls);
            let calls = turn.toolset().with_defaults(&schema_of::<Vec<CallSpec>>(), &calls);
            let calls = from_value(&calls).map_err(|problem| problem.at("calls"));
            calls.and_then(|calls: Option<Vec<CallSpec>>| {
                check_room(turn, &name, calls.is_some() || model.is_some())?;
                let grant = narrowed(turn, &grant).map_err(|problem| problem.at("grant"))?;
                let delegate = Delegate::new(grant);
                let memory = OwnMemory::default();
                let sub = SubAgent {
                    name,
                    status: Status::Waiting,
                    message: task,
                    calls,
                    result: Value::Null,
                    delegate,
                    memory,
                };
                turn.memory.slot::<Spawned>().0 += 1;
                Ok(sub_agents(turn).push_mut(sub).describe())
            })
        }
        Verb::List {} => Ok(json!({ "sub_agents": all.iter().map(SubAgent::describe).collect::<Value>() })),
        Verb::Check { .. } => Ok(all[index].describe()),
        Verb::Cancel { .. } => {
            all[index].status = Status::Cancelled;
            Ok(all[index].describe())
        }
        Verb::Reply { message, .. } if all[index].status == Status::Done && all[index].calls.is_none() => {
            all[index].status = Status::Waiting;
            all[index].message = message;
            Ok(all[index].describe())
        }
        Verb::Reply { .. } => Err(Problem::new("only a sub-agent that thinks, and is done, can be answered")),
        Verb::Collect { .. } => {
            work(turn, model, index)?;
            let sub = &sub_agents(turn)[index];
            Ok(json!({ "name": sub.name, "status": sub.status, "result": sub.result }))
        }
    }))
}

/// Fails if no sub-agent of this name can be spawned.
fn check_room(turn: &mut Turn, name: &str, can_work: bool) -> Result<(), Problem> {
    let why_not = if turn.account.delegates.len() == MAX_DEPTH {
        format!("sub-agents go at most {MAX_DEPTH} deep")
    } else if turn.memory.slot::<Spawned>().0 == MAX_SUB_AGENTS {
        format!("an agent may have at most {MAX_SUB_AGENTS} sub-agents in all")
    } else if name == VISITOR || sub_agents(turn).iter().any(|sub| sub.name == name) {
        format!("the name `{name}` is taken")
    } else if !can_work {
        "this agent has no model, so its sub-agent needs `calls`".to_owned()
    } else {
        return Ok(());
    };
    Err(Problem::new(why_not))
}

/// The gate holds a sub-agent to every grant above it as well, so a wider cap than its parent's would gain it nothing.
fn narrowed(turn: &Turn, written: &Value) -> Result<ResolvedGrant, Problem> {
    let (mut grant, policy) = from_value::<WrittenGrant>(written)?.split();
    if written.get("contracts").is_none() {
        grant.contracts.clone_from(&turn.grant().contracts);
    }
    if written.get("recipients").is_none() {
        grant.recipients.clone_from(&turn.grant().recipients);
    }
    turn.toolset().check_patterns(&grant.tools).map_err(|problem| problem.at("tools"))?;
    let resolved = ResolvedGrant::new(&grant, &turn.names())?.with_policy(&policy, &turn.names())?;
    if written.get("contracts").is_some() {
        let above = &turn.grant().contracts;
        resolved.check_functions(&turn.names(), |name| {
            above.iter().any(|entry| entry.contains(&format!(":{name}")))
        })?;
    }
    let is_wider = |tool: &&Tool| {
        tool.writes() && grant.tools.iter().any(|listed| listed == tool.name) && !turn.may_call(tool.name)
    };
    match turn.toolset().all().iter().find(is_wider) {
        Some(Tool { name, .. }) => {
            let message =
                format!("a sub-agent's grant can only be narrower, and `{name}` is not granted here");
            Err(Problem::new(message).at("tools"))
        }
        None => Ok(resolved),
    }
}

/// Has each sub-agent that is waiting do its work, in the order that they were spawned.
pub(crate) fn run_waiting(turn: &mut Turn, model: Option<&Model>) -> Result<(), Stop> {
    (0..sub_agents(turn).len()).try_for_each(|index| work(turn, model, index))
}

fn work(turn: &mut Turn, model: Option<&Model>, index: usize) -> Result<(), Stop> {
    let Some(mut sub) = sub_agents(turn).get(index).filter(|sub| sub.status == Status::Waiting).cloned()
    else {
        return Ok(());
    };
    sub.memory.swap_with(turn.memory);
    turn.account.delegates.push(sub.delegate.clone());
    turn.account.via.push(sub.name.clone());
    let told = |reply: Reply| json!({ "status": reply.status.as_str(), "result": reply.result, "reason": reply.reason });
    let result = match (&sub.calls, model) {
        (Some(calls), _) => {
            calls.iter().map(|call| turn.call(&call.tool, call.args.clone()).map(told)).collect()
        }
        (None, Some(model)) => model.converse(turn, Some(&sub.message)).map(Value::from),
        (None, None) => Ok(Value::Null),
    };
    let result = result.and_then(|result| run_waiting(turn, model).map(|()| result));
    turn.account.via.pop();
    sub.delegate = turn.account.delegates.pop().unwrap_or(sub.delegate);
    sub.memory.swap_with(turn.memory);
    sub_agents(turn)[index] = SubAgent { status: Status::Done, result: result?, ..sub };
    Ok(())
}
