//! `agent__`, for a supervisor: sub-agents that act on its wallet, under its grant and a narrower one of their own.

use gauntlet_model::Problem;
use gauntlet_model::{CallSpec, Grant, from_value};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

use super::Desk;
use super::parse;
use crate::gate::{Delegate, Usage};
use crate::tools::Tool;
use crate::{Permit, Reply, Stop, Turn};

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
const MAX_HELPERS: usize = 16;

#[derive(Clone)]
pub(crate) struct Helper {
    name: String,
    status: &'static str,
    /// What it is to be told when it next works.
    message: String,
    calls: Option<Vec<CallSpec>>,
    result: Value,
    delegate: Delegate,
    desk: Desk,
}

impl Helper {
    fn describe(&self) -> Value {
        json!({ "name": self.name, "status": self.status })
    }
}

pub(super) fn call(turn: &mut Turn, verb: &str, args: &Value) -> Result<Reply, Stop> {
    let helpers = &mut turn.actor.office.desk.helpers;
    let found = parse(verb, args).and_then(|verb| match &verb {
        Verb::Spawn { .. } | Verb::List {} => Ok((verb, 0)),
        Verb::Check { name } | Verb::Collect { name } | Verb::Cancel { name } | Verb::Reply { name, .. } => {
            let index = helpers.iter().position(|helper| helper.name == *name);
            let index = index.ok_or_else(|| {
                Problem::unknown("sub-agent", name, helpers.iter().map(|helper| &helper.name)).at("name")
            })?;
            Ok((verb, index))
        }
    });
    Ok(Reply::of(match found {
        Err(problem) => Err(problem),
        Ok((Verb::Spawn { name, task, grant, calls }, _)) => {
            let mut usage = Usage::default();
            usage.start(&turn.venue(), &turn.portfolio()?);
            spawn(turn, name, task, grant.map(Value::Object), json!(calls), usage)
        }
        Ok((Verb::List {}, _)) => {
            Ok(json!({ "sub_agents": helpers.iter().map(Helper::describe).collect::<Value>() }))
        }
        Ok((Verb::Check { .. }, index)) => Ok(helpers[index].describe()),
        Ok((Verb::Cancel { .. }, index)) => {
            helpers[index].status = "cancelled";
            Ok(helpers[index].describe())
        }
        Ok((Verb::Reply { message, .. }, index))
            if helpers[index].status == "done" && helpers[index].calls.is_none() =>
        {
            (helpers[index].status, helpers[index].message) = ("waiting", message);
            Ok(helpers[index].describe())
        }
        Ok((Verb::Reply { .. }, _)) => {
            Err(Problem::new("only a sub-agent that thinks, and is done, can be answered"))
        }
        Ok((Verb::Collect { .. }, index)) => {
            work(turn, index)?;
            let helper = &turn.actor.office.desk.helpers[index];
            Ok(json!({ "name": helper.name, "status": helper.status, "result": helper.result }))
        }
    }))
}

fn spawn(
    turn: &mut Turn,
    name: String,
    task: String,
    grant: Option<Value>,
    calls: Value,
    usage: Usage,
) -> Result<Value, Problem> {
    let (actor, calls): (_, Option<Vec<CallSpec>>) =
        (&turn.actor, from_value(&calls).map_err(|problem| problem.at("calls"))?);
    let refusals = [
        (actor.delegates.len() == MAX_DEPTH, format!("sub-agents go at most {MAX_DEPTH} deep")),
        (
            actor.office.helpers_spawned == MAX_HELPERS,
            format!("an agent may have at most {MAX_HELPERS} sub-agents in all"),
        ),
        (
            name == crate::VISITOR || actor.office.desk.helpers.iter().any(|helper| helper.name == name),
            format!("the name `{name}` is taken"),
        ),
        (
            calls.is_none() && actor.kit.model.is_none(),
            "this agent has no model, so its sub-agent needs `calls`".to_owned(),
        ),
    ];
    if let Some((_, why)) = refusals.into_iter().find(|(is_refused, _)| *is_refused) {
        return Err(Problem::new(why));
    }
    let permit = narrowed(turn, &grant.unwrap_or(json!({}))).map_err(|problem| problem.at("grant"))?;
    let helper = Helper {
        name,
        status: "waiting",
        message: task,
        calls,
        result: Value::Null,
        delegate: Delegate { permit: Arc::new(permit), usage },
        desk: Desk::default(),
    };
    turn.actor.office.helpers_spawned += 1;
    Ok(turn.actor.office.desk.helpers.push_mut(helper).describe())
}

/// The gate holds a sub-agent to every grant above it as well, so a wider cap than its parent's would gain it nothing.
fn narrowed(turn: &Turn, written: &Value) -> Result<Permit, Problem> {
    let (mut grant, parent): (Grant, _) = (from_value(written)?, turn.grant());
    for (key, list, inherited) in [
        ("contracts", &mut grant.contracts, &parent.contracts),
        ("recipients", &mut grant.recipients, &parent.recipients),
    ] {
        if written.get(key).is_none() {
            list.clone_from(inherited);
        }
    }
    let permit = Permit::new(&grant, &turn.names())?;
    let is_wider = |tool: &&Tool| {
        tool.writes() && grant.tools.iter().any(|listed| listed == tool.name) && !turn.may_call(tool.name)
    };
    match Tool::all().iter().find(is_wider) {
        Some(tool) => Err(Problem::new(format!(
            "a sub-agent's grant can only be narrower, and `{}` is not granted here",
            tool.name
        ))
        .at("tools")),
        None => Ok(permit),
    }
}

/// Has each sub-agent that is waiting do its work, in the order that they were spawned.
pub(crate) fn run_waiting(turn: &mut Turn) -> Result<(), Stop> {
    (0..turn.actor.office.desk.helpers.len()).try_for_each(|index| work(turn, index))
}

fn work(turn: &mut Turn, index: usize) -> Result<(), Stop> {
    let Some(mut helper) =
        turn.actor.office.desk.helpers.get(index).filter(|helper| helper.status == "waiting").cloned()
    else {
        return Ok(());
    };
    std::mem::swap(&mut turn.actor.office.desk, &mut helper.desk);
    turn.actor.delegates.push(helper.delegate.clone());
    turn.actor.via.push(helper.name.clone());
    let told = |reply: Reply| json!({ "status": reply.status.as_str(), "result": reply.result, "reason": reply.reason });
    let result = match (&helper.calls, turn.actor.kit.model.clone()) {
        (Some(calls), _) => {
            calls.iter().map(|call| turn.call(&call.tool, call.args.clone()).map(told)).collect()
        }
        (None, model) => model
            .map_or(Ok(Value::Null), |model| model.converse(turn, Some(&helper.message)).map(Value::from)),
    };
    let result = result.and_then(|result| run_waiting(turn).map(|()| result));
    turn.actor.via.pop();
    helper.delegate = turn.actor.delegates.pop().unwrap_or(helper.delegate);
    std::mem::swap(&mut turn.actor.office.desk, &mut helper.desk);
    turn.actor.office.desk.helpers[index] = Helper { status: "done", result: result?, ..helper };
    Ok(())
}
