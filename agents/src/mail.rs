//! Messages between the agents of an episode.

use std::collections::BTreeMap;

use gauntlet_model::Problem;
use serde::Serialize;

const MAX_UNREAD: usize = 1_000;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Message {
    pub from: String,
    pub step: u64,
    pub message: String,
}

/// Each agent's unread messages.
#[derive(Clone, Debug, Default)]
pub struct Mail(BTreeMap<String, Vec<Message>>);

impl Mail {
    pub(crate) fn send(&mut self, to: &str, message: Message) -> Result<(), Problem> {
        let inbox = self.0.entry(to.to_owned()).or_default();
        if inbox.len() == MAX_UNREAD {
            return Err(Problem::new(format!("that inbox is at the limit of {MAX_UNREAD} messages")));
        }
        inbox.push(message);
        Ok(())
    }

    pub(crate) fn take(&mut self, agent: &str) -> Vec<Message> {
        self.0.remove(agent).unwrap_or_default()
    }

    pub fn unread(&self, agent: &str) -> usize {
        self.0.get(agent).map_or(0, Vec::len)
    }
}
