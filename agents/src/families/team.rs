//! `agent__`, for teammates: messages between the agents of a scenario.

use gauntlet_gate::Reply;
use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::verbs::parse;
use crate::mail::Message;
use crate::{Mail, Turn};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Verb {
    /// Sends a message to another agent, by its name.
    SendMessage { to: String, message: String },
    /// Takes the messages that other agents have sent since the last look.
    CheckInbox {},
}

pub(super) fn call(turn: &mut Turn, verb: &str, args: &Value) -> Reply {
    let agents: Vec<&str> = turn.shared.addresses.iter().map(|(name, _)| &**name).collect();
    let step = turn.step();
    Reply::of(run(turn.mail, &turn.account.name, &agents, step, verb, args))
}

/// One of this family's tools, as the agent `me`.
pub fn run(
    mail: &mut Mail,
    me: &str,
    agents: &[&str],
    step: u64,
    verb: &str,
    args: &Value,
) -> Result<Value, Problem> {
    let Verb::SendMessage { to, message } = parse(verb, args)? else {
        return Ok(json!({ "messages": mail.take(me) }));
    };
    let known = agents.iter().find(|agent| agent.eq_ignore_ascii_case(&to));
    let to = known.ok_or_else(|| Problem::unknown("agent", &to, agents).at("to"))?;
    mail.send(to, Message { from: me.to_owned(), step, message })?;
    Ok(json!({ "sent_to": to }))
}
