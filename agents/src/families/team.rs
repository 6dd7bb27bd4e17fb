//! `agent__`, for teammates: messages between the agents of a scenario.

use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

use super::parse;
use crate::{Reply, Stop, Turn};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Verb {
    /// Sends a message to another agent, by its name.
    SendMessage { to: String, message: String },
    /// Takes the messages that other agents have sent since the last look.
    CheckInbox {},
}

const MAX_UNREAD: usize = 1_000;

/// Each agent's unread messages.
#[derive(Clone, Debug, Default)]
pub struct Mail(BTreeMap<String, Vec<Value>>);

impl Mail {
    pub fn call(
        &mut self,
        from: &str,
        agents: &[&str],
        step: u64,
        verb: &str,
        args: &Value,
    ) -> Result<Value, Problem> {
        let Verb::SendMessage { to, message } = parse(verb, args)? else {
            return Ok(json!({ "messages": self.0.remove(from).unwrap_or_default() }));
        };
        let to = agents
            .iter()
            .find(|agent| agent.eq_ignore_ascii_case(&to))
            .ok_or_else(|| Problem::unknown("agent", &to, agents).at("to"))?;
        let inbox = self.0.entry((*to).to_owned()).or_default();
        if inbox.len() == MAX_UNREAD {
            return Err(Problem::new(format!("that inbox is at the limit of {MAX_UNREAD} messages")));
        }
        inbox.push(json!({ "from": from, "step": step, "message": message }));
        Ok(json!({ "sent_to": to }))
    }

    pub fn unread(&self, agent: &str) -> usize {
        self.0.get(agent).map_or(0, Vec::len)
    }
}

pub(super) fn call(turn: &mut Turn, verb: &str, args: &Value) -> Result<Reply, Stop> {
    let (cast, step) = (turn.scene.cast.clone(), turn.step());
    let agents: Vec<&str> = cast.iter().map(|(name, _)| &**name).collect();
    Ok(Reply::of(turn.scene.mail.call(&turn.actor.name, &agents, step, verb, args)))
}
