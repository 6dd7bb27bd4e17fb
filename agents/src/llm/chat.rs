//! The earlier turns that a model is shown, and which of them may still have their thinking.
//!
//! A provider binds thinking to the prompt, the tools and every message before it, and refuses it after any has changed.

use std::collections::VecDeque;

use alloy_primitives::{B256, keccak256};
use gauntlet_gate::Declared;
use serde_json::{Value, json};

use super::api::Api;

/// A conversation so far.
#[derive(Clone, Default)]
pub(crate) struct Chat {
    api: Api,
    /// A hash of the model, the prompt and the tools of the last turn.
    preamble: B256,
    turns: VecDeque<PastTurn>,
    ids_made: u64,
}

#[derive(Clone)]
struct PastTurn {
    messages: Vec<Value>,
    call_ids: Vec<String>,
    /// Whether something before it has changed since it was said.
    is_stale: bool,
}

impl Chat {
    /// Starts a turn. Messages of another API are forgotten.
    pub(super) fn begin_turn(&mut self, api: Api, model: &str, system: &str, tools: &[Declared]) {
        if self.api != api {
            *self = Self { api, ..Self::default() };
        }
        let preamble = keccak256(json!([model, system, tools]).to_string());
        if self.preamble != preamble {
            self.preamble = preamble;
            self.mark_all_stale();
        }
    }

    /// Adds the turn, and keeps the last `history` of them.
    pub(super) fn end_turn(&mut self, messages: Vec<Value>, call_ids: Vec<String>, history: usize) {
        self.turns.push_back(PastTurn { messages, call_ids, is_stale: false });
        while self.turns.len() > history {
            self.turns.pop_front();
            self.mark_all_stale();
        }
    }

    fn mark_all_stale(&mut self) {
        for turn in &mut self.turns {
            turn.is_stale = true;
        }
    }

    /// The earlier turns as they can be sent.
    pub(super) fn messages(&self) -> Vec<Value> {
        let mut messages = Vec::new();
        for turn in &self.turns {
            if turn.is_stale {
                messages.extend(turn.messages.iter().filter_map(|entry| self.api.without_thinking(entry)));
            } else {
                messages.extend_from_slice(&turn.messages);
            }
        }
        messages
    }

    /// The earlier turns with all their thinking, which is how release 1 sent them and so how its caches have them.
    pub(super) fn messages_as_said(&self) -> Vec<Value> {
        self.turns.iter().flat_map(|turn| turn.messages.iter().cloned()).collect()
    }

    /// `id`, or else a new one. A provider refuses a conversation in which an id is missing or used twice.
    pub(super) fn unique_id(&mut self, mut id: Option<String>, of_this_turn: &[String]) -> String {
        loop {
            let mut used = self.turns.iter().flat_map(|turn| &turn.call_ids).chain(of_this_turn);
            if let Some(free) = id.filter(|id| !used.any(|taken| taken == id)) {
                return free;
            }
            self.ids_made += 1;
            id = Some(format!("call{:05}", self.ids_made));
        }
    }
}
