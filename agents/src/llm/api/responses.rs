//! OpenAI's Responses. Nothing is stored at the provider: each request has the whole conversation, so it can be cached.

use gauntlet_gate::Declared;
use gauntlet_model::json::{items, without_keys};
use serde_json::{Value, json};

use super::{Answer, NOTHING, Said, Unfinished, identified, is_sound, object_args, read_call, words};
use crate::llm::calls::Call;

pub const RESERVED: [&str; 5] =
    ["input", "instructions", "previous_response_id", "conversation", "background"];

pub fn request(model: &str, system: &str, conversation: Vec<Value>) -> Value {
    json!({
        "model": model,
        "instructions": system,
        "input": conversation,
        "store": false,
        "include": ["reasoning.encrypted_content"],
    })
}

/// A strict tool would have to be given every one of its optional arguments.
pub fn tool(Declared { name, description, schema }: &Declared) -> Value {
    json!({ "type": "function", "name": name, "description": description, "parameters": schema, "strict": false })
}

/// A response that failed, or has not ended, is no reply.
pub fn read(reply: &Value) -> Option<Said> {
    let output = reply["output"].as_array()?;
    let messages = || output.iter().filter(|item| item["type"] == "message");
    let has_refused =
        messages().flat_map(|item| items(&item["content"])).any(|part| part["type"] == "refusal");
    let unfinished = match reply["status"].as_str().unwrap_or("completed") {
        "completed" => has_refused.then_some(Unfinished::Refused),
        "incomplete" => Some(match reply["incomplete_details"]["reason"].as_str() {
            Some("max_output_tokens") => Unfinished::CutOff,
            Some("content_filter") => Unfinished::Filtered,
            _ => Unfinished::Broken,
        }),
        _ => return None,
    };
    let calls = output.iter().enumerate().filter(|(_, item)| is_call(item));
    let calls = calls
        .map(|(place, item)| read_call(place, item, &item["call_id"], &item["name"], &item["arguments"]));
    Some(Said {
        message: reply["output"].clone(),
        text: messages().map(|item| words(&item["content"])).collect::<Vec<_>>().join("\n"),
        calls: calls.collect(),
        tokens: [reply["usage"]["input_tokens"].as_u64(), reply["usage"]["output_tokens"].as_u64()],
        unfinished,
    })
}

pub fn mended(output: &Value, calls: &[Call]) -> Vec<Value> {
    let mut kept = Vec::new();
    for (place, item) in items(output).enumerate() {
        if let Some(call) = calls.iter().find(|call| call.place == place) {
            let mut mended = identified(item, "call_id", call);
            if !is_sound(&item["arguments"], call) {
                mended["arguments"] = object_args(call).to_string().into();
            }
            kept.push(mended);
        } else if item.is_object() && !is_call(item) {
            kept.push(item.clone());
        }
    }
    // Reasoning is refused without the item that it led to.
    while kept.last().is_some_and(is_reasoning) {
        kept.pop();
    }
    if kept.is_empty() {
        kept.push(json!({ "role": "assistant", "content": NOTHING }));
    }
    kept
}

pub fn answer(answer: &Answer) -> Value {
    json!({ "type": "function_call_output", "call_id": answer.id, "output": answer.content })
}

/// An item that has its `id` is refused without the reasoning that led to it.
pub fn without_thinking(item: &Value) -> Option<Value> {
    (!is_reasoning(item)).then(|| without_keys(item, &["id"]))
}

fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}
