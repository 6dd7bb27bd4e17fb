//! A server that gives set replies, to provoke faults of protocol. It is no model.

use std::sync::Arc;

use gauntlet_testkit::http::{self, Message};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::project::Project;

pub struct Scripted {
    pub url: String,
    pub requests: Arc<Mutex<Vec<Message>>>,
}

impl Scripted {
    /// `reply` is given the request's number and body.
    pub fn new(reply: impl Fn(usize, &Value) -> String + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let url = http::serve(move |request| {
            let (body, mut seen) = (request.body.clone(), seen.lock());
            let number = seen.len();
            seen.push(request);
            drop(seen);
            Ok(reply(number, &body))
        });
        Self { url, requests }
    }

    /// Gives these replies in order, and then says that it is done.
    pub fn saying(replies: Vec<Value>) -> Self {
        Self::new(move |number, _| http::reply(200, "", replies.get(number).cloned().unwrap_or_else(done)))
    }

    pub fn count(&self) -> usize {
        self.requests.lock().len()
    }

    pub fn last(&self) -> Value {
        self.requests.lock().last().unwrap().body.clone()
    }

    /// A project whose `m.toml` has one agent on this server.
    pub fn project(&self) -> Project {
        let scenario = r#"
            duration = "0s"
            step = "1h"
            [agents.bot]
            funds.USDC = 1000
            grant = { tools = ["swap"], spend.USDC = 500 }
            llm = { api = "openai", base_url = "URL", model = "scripted", prompt = "Trade." }
        "#;
        Project::new().with("m.toml", scenario.replace("URL", &self.url))
    }
}

/// In both APIs at once.
pub fn done() -> Value {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 7 });
    json!({ "choices": [{ "message": { "content": "Done." } }], "content": [{ "type": "text", "text": "Done." }], "usage": usage })
}

pub fn call(id: &str, name: &str, arguments: impl ToString) -> Value {
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } })
}

pub fn buy(id: &str, dollars: u32) -> Value {
    call(id, "swap", json!({ "token_in": "USDC", "token_out": "WETH", "amount": dollars }))
}

pub fn calling(calls: impl IntoIterator<Item = Value>) -> Value {
    json!({ "choices": [{ "message": { "content": null, "tool_calls": Value::from_iter(calls) }, "finish_reason": "tool_calls" }] })
}
