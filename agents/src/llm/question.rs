//! One request to a provider, and the reply to it.

use reqwest::Url;
use serde_json::Value;

use super::api::{Api, Said, Unfinished};
use super::cache::Entry;
use super::calls::exact_json;

/// What sort of reply a request gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Conversation(Api),
    Embedding,
    /// It costs no tokens, as a list of models does.
    Lookup,
}

pub(super) struct Question {
    pub kind: Kind,
    pub url: Url,
    /// Empty if the request names none.
    pub model: String,
    /// JSON. With none, the request is a GET.
    pub body: String,
    /// Beside those of the API itself. Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub entry: Entry,
    /// Where release 1 would have cached the reply, if that is elsewhere. It is only read.
    pub older_entry: Option<Entry>,
    /// Whether a program asks, which must be given the reply as it was written.
    pub is_relayed: bool,
}

/// A reply.
pub(super) struct Received {
    pub text: String,
    pub json: Value,
    pub cached: bool,
}

impl Question {
    /// `None` if the text is not a reply to such a request.
    pub fn receive(&self, text: &str, cached: bool) -> Option<Received> {
        let json = exact_json(text).ok()?;
        let is_reply = match self.kind {
            Kind::Conversation(api) => api.read(&json).is_some(),
            Kind::Embedding | Kind::Lookup => json["error"].is_null(),
        };
        let text = if self.is_relayed { text.trim().to_owned() } else { json.to_string() };
        is_reply.then_some(Received { text, json, cached })
    }

    /// `None` unless this is a conversation.
    pub fn said(&self, reply: &Received) -> Option<Said> {
        let Kind::Conversation(api) = self.kind else { return None };
        let mut said = api.read(&reply.json)?;
        // A program that uses the provider's own tools goes on from a pause.
        said.unfinished = said.unfinished.filter(|why| !(self.is_relayed && *why == Unfinished::Paused));
        Some(said)
    }

    /// Input and output, as the provider counted them.
    pub fn tokens(&self, reply: &Received) -> [Option<u64>; 2] {
        match self.kind {
            Kind::Conversation(_) => self.said(reply).map_or([None, None], |said| said.tokens),
            Kind::Embedding => [reply.json["usage"]["prompt_tokens"].as_u64(), Some(0)],
            Kind::Lookup => [Some(0), Some(0)],
        }
    }

    /// Where a server does not count, four bytes are taken for a token, so that budgets still bind.
    pub fn cost(&self, reply: &Received) -> u64 {
        let [input, output] = self.tokens(reply);
        let input = input.unwrap_or(self.body.len() as u64 / 4);
        input.saturating_add(output.unwrap_or(reply.text.len() as u64 / 4))
    }

    /// Who is asked, for a message.
    pub fn subject(&self) -> String {
        if self.model.is_empty() {
            "the models' provider".to_owned()
        } else {
            format!("the model {}", self.model)
        }
    }
}
