//! OpenAI's chat completions, which most other servers speak too.

use gauntlet_gate::Declared;
use gauntlet_model::json::{items, without_keys};
use serde_json::{Value, json};

use super::{Answer, NOTHING, Said, Unfinished, identified, is_sound, object_args, read_call, text, words};
use crate::llm::calls::Call;

pub fn request(model: &str, system: &str, mut conversation: Vec<Value>) -> Value {
    conversation.insert(0, json!({ "role": "system", "content": system }));
    json!({ "model": model, "messages": conversation })
}

pub fn tool(Declared { name, description, schema }: &Declared) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": schema } })
}

pub fn read(reply: &Value) -> Option<Said> {
    let mut message = Value::from(reply["choices"][0]["message"].as_object()?.clone());
    message["role"] = "assistant".into();
    let entries = items(&message["tool_calls"]).enumerate().filter(|(_, entry)| entry.is_object());
    let calls: Vec<Call> = entries
        .map(|(place, entry)| {
            let function = &entry["function"];
            read_call(place, entry, &entry["id"], &function["name"], &function["arguments"])
        })
        .collect();
    Some(Said {
        text: words(&message["content"]),
        message,
        calls,
        tokens: [reply["usage"]["prompt_tokens"].as_u64(), reply["usage"]["completion_tokens"].as_u64()],
        unfinished: unfinished(&reply["choices"][0]),
    })
}

/// Servers have many words for a normal end, so it is the others that are listed.
fn unfinished(choice: &Value) -> Option<Unfinished> {
    match text(&choice["finish_reason"]).to_lowercase().as_str() {
        "length" => Some(Unfinished::CutOff),
        "refusal" => Some(Unfinished::Refused),
        "safety" | "recitation" | "sensitive" => Some(Unfinished::Filtered),
        reason if reason.contains("filter") => Some(Unfinished::Filtered),
        "error" | "abort" | "model_length" | "max_tokens" | "malformed_function_call" => {
            Some(Unfinished::Broken)
        }
        "insufficient_system_resource" => Some(Unfinished::Broken),
        _ if !text(&choice["message"]["refusal"]).is_empty() => Some(Unfinished::Refused),
        _ => None,
    }
}

pub fn mended(mut message: Value, calls: &[Call]) -> Value {
    if let Some(entries) = message.get_mut("tool_calls").and_then(Value::as_array_mut) {
        let kept = calls.iter().filter_map(|call| Some(mended_call(entries.get(call.place)?, call)));
        let kept: Vec<Value> = kept.collect();
        *entries = kept;
    }
    let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == "";
    if is_empty(&message["tool_calls"]) {
        // An empty list of calls is refused too.
        message = without_keys(&message, &["tool_calls"]);
        if is_empty(&message["content"]) {
            message["content"] = NOTHING.into();
        }
    }
    message
}

fn mended_call(entry: &Value, call: &Call) -> Value {
    let mut entry = identified(entry, "id", call);
    if !is_sound(&entry["function"]["arguments"], call) {
        entry["function"] = json!({ "name": call.name, "arguments": object_args(call).to_string() });
    }
    entry
}

pub fn answer(answer: &Answer) -> Value {
    json!({ "role": "tool", "tool_call_id": answer.id, "content": answer.content })
}

/// Gateways carry another maker's signed thinking in these keys.
pub fn without_thinking(message: &Value) -> Value {
    without_keys(message, &["thinking_blocks", "reasoning_details"])
}
