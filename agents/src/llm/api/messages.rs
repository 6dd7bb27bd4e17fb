//! Anthropic's Messages.

use gauntlet_gate::Declared;
use gauntlet_model::json::items;
use serde_json::{Value, json};

use super::{Answer, NOTHING, Said, Unfinished, identified, object_args, read_call, words};
use crate::llm::calls::Call;

pub fn request(model: &str, system: &str, conversation: Vec<Value>) -> Value {
    json!({ "model": model, "max_tokens": 4_096, "system": system, "messages": conversation })
}

pub fn tool(Declared { name, description, schema }: &Declared) -> Value {
    json!({ "name": name, "description": description, "input_schema": schema })
}

pub fn read(reply: &Value) -> Option<Said> {
    let blocks = reply["content"].as_array()?;
    let calls = blocks.iter().enumerate().filter(|(_, block)| is_call(block));
    let calls =
        calls.map(|(place, block)| read_call(place, block, &block["id"], &block["name"], &block["input"]));
    let usage = &reply["usage"];
    let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
        .into_iter()
        .filter_map(|key| usage[key].as_u64())
        .reduce(u64::saturating_add);
    let unfinished = match reply["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => Some(Unfinished::CutOff),
        Some("refusal") => Some(Unfinished::Refused),
        Some("pause_turn") => Some(Unfinished::Paused),
        Some("schema_enforcement_failed") => Some(Unfinished::Broken),
        _ => None,
    };
    Some(Said {
        message: json!({ "role": "assistant", "content": blocks }),
        text: words(&reply["content"]),
        calls: calls.collect(),
        tokens: [input, usage["output_tokens"].as_u64()],
        unfinished,
    })
}

pub fn mended(message: &Value, calls: &[Call]) -> Value {
    let mut blocks = Vec::new();
    // Thinking is bound to the blocks before it too, so none is kept once one of those has changed.
    let mut has_changed = false;
    for (place, block) in items(&message["content"]).enumerate() {
        if let Some(call) = calls.iter().find(|call| call.place == place) {
            let mut mended = identified(block, "id", call);
            if !mended["input"].is_object() {
                mended["input"] = object_args(call);
            }
            has_changed |= mended != *block;
            blocks.push(mended);
        } else if is_call(block) {
            has_changed = true;
        } else if !(has_changed && is_thinking(block)) {
            blocks.push(block.clone());
        }
    }
    from_assistant(blocks)
}

pub fn answers(answers: &[Answer]) -> Value {
    let results = answers.iter().map(|Answer { id, content, is_error }| {
        json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error })
    });
    json!({ "role": "user", "content": results.collect::<Value>() })
}

pub fn without_thinking(message: &Value) -> Value {
    if !items(&message["content"]).any(is_thinking) {
        return message.clone();
    }
    from_assistant(items(&message["content"]).filter(|block| !is_thinking(block)).cloned().collect())
}

fn from_assistant(blocks: Vec<Value>) -> Value {
    let content = if blocks.is_empty() { Value::from(NOTHING) } else { Value::from(blocks) };
    json!({ "role": "assistant", "content": content })
}

fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}
