//! A whole reply as the server-sent events that its provider would have streamed, with each text in one piece.

use gauntlet_model::json::{entries, items, without_keys};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::llm::api::Api;

/// `written` is a reply in the API's format.
pub(super) fn events(api: Api, request: &Value, written: &str) -> String {
    let reply: Value = serde_json::from_str(written).unwrap_or_default();
    match api {
        Api::OpenAi => {
            let chunks = chunks(&reply, request["stream_options"]["include_usage"] == true);
            let mut lines: Vec<_> = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
            lines.push("data: [DONE]\n\n".to_owned());
            lines.concat()
        }
        Api::Responses => {
            let events = response_events(&reply).into_iter().enumerate();
            events.map(|(number, event)| named(&with(&event, json!({ "sequence_number": number })))).collect()
        }
        Api::Anthropic => message_events(&reply, written).iter().map(named).collect(),
    }
}

fn named(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
}

/// The table with these keys set.
fn with(table: &Value, changes: Value) -> Value {
    entries(table).chain(entries(&changes)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn chunks(reply: &Value, with_usage: bool) -> Vec<Value> {
    let head =
        with(&without_keys(reply, &["choices", "usage"]), json!({ "object": "chat.completion.chunk" }));
    let mut chunks = Vec::new();
    for (index, choice) in items(&reply["choices"]).enumerate() {
        let message = &choice["message"];
        let mut delta = without_keys(message, &["role", "tool_calls"]);
        let calls = items(&message["tool_calls"]).enumerate();
        let calls: Vec<_> = calls.map(|(index, call)| with(call, json!({ "index": index }))).collect();
        if !calls.is_empty() {
            delta["tool_calls"] = calls.into();
        }
        let finish_reason = choice["finish_reason"].as_str().unwrap_or("stop");
        let pieces = [
            json!({ "index": index, "delta": { "role": "assistant" }, "finish_reason": null }),
            json!({ "index": index, "delta": delta, "logprobs": choice["logprobs"], "finish_reason": null }),
            json!({ "index": index, "delta": {}, "finish_reason": finish_reason }),
        ];
        chunks.extend(pieces.map(|piece| with(&head, json!({ "choices": [piece] }))));
    }
    if with_usage {
        chunks.push(with(&head, json!({ "choices": [], "usage": reply["usage"] })));
    }
    chunks
}

fn response_events(reply: &Value) -> Vec<Value> {
    let begun = with(
        reply,
        json!({ "status": "in_progress", "output": [], "usage": null, "incomplete_details": null }),
    );
    let mut events = vec![
        json!({ "type": "response.created", "response": begun }),
        json!({ "type": "response.in_progress", "response": begun }),
    ];
    for (index, item) in items(&reply["output"]).enumerate() {
        let (emptied, filling) = item_events(item);
        let place = json!({ "item_id": item["id"], "output_index": index });
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": with(item, emptied) }));
        events.extend(filling.into_iter().map(|event| with(&place, event)));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let last = if reply["status"] == "incomplete" { "response.incomplete" } else { "response.completed" };
    events.push(json!({ "type": last, "response": reply }));
    events
}

/// The keys in which an item differs when it begins, and the events that then fill it.
fn item_events(item: &Value) -> (Value, Vec<Value>) {
    match item["type"].as_str() {
        Some("message") => {
            let parts = items(&item["content"]).enumerate().flat_map(|(index, part)| {
                let (name, key) =
                    if part["type"] == "refusal" { ("refusal", "refusal") } else { ("output_text", "text") };
                part_events(part, json!({ "content_index": index }), "content_part", name, key)
            });
            (json!({ "status": "in_progress", "content": [] }), parts.collect())
        }
        Some("reasoning") => {
            let parts = items(&item["summary"]).enumerate().flat_map(|(index, part)| {
                let place = json!({ "summary_index": index });
                part_events(part, place, "reasoning_summary_part", "reasoning_summary_text", "text")
            });
            (json!({ "summary": [] }), parts.collect())
        }
        Some("function_call") => {
            let arguments = &item["arguments"];
            let events = vec![
                json!({ "type": "response.function_call_arguments.delta", "delta": arguments }),
                json!({ "type": "response.function_call_arguments.done", "name": item["name"], "arguments": arguments }),
            ];
            (json!({ "status": "in_progress", "arguments": "" }), events)
        }
        _ => (json!({}), Vec::new()),
    }
}

/// The events of one part, whose text is under `key`. `part_name` and `text_name` are what its events are called.
fn part_events(part: &Value, place: Value, part_name: &str, text_name: &str, key: &str) -> [Value; 4] {
    let events = [
        json!({ "type": format!("response.{part_name}.added"), "part": with(part, json!({ key: "" })) }),
        json!({ "type": format!("response.{text_name}.delta"), "delta": part[key], "logprobs": [] }),
        json!({ "type": format!("response.{text_name}.done"), key: part[key], "logprobs": [] }),
        json!({ "type": format!("response.{part_name}.done"), "part": part }),
    ];
    events.map(|event| with(&place, event))
}

/// A message's tool inputs as they were written, since an amount in wei does not fit a float.
#[derive(Default, Deserialize)]
struct WrittenMessage {
    content: Vec<WrittenBlock>,
}

#[derive(Deserialize)]
struct WrittenBlock {
    input: Option<Box<RawValue>>,
}

fn message_events(reply: &Value, written: &str) -> Vec<Value> {
    let written: WrittenMessage = serde_json::from_str(written).unwrap_or_default();
    let usage = with(&json!({ "input_tokens": 0, "output_tokens": 0 }), reply["usage"].clone());
    let usage_at_first = with(&usage, json!({ "output_tokens": 0 }));
    let begun = with(
        reply,
        json!({ "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage_at_first }),
    );
    let mut events = vec![json!({ "type": "message_start", "message": begun })];
    for (index, block) in items(&reply["content"]).enumerate() {
        let input = written.content.get(index).and_then(|block| block.input.as_deref());
        let (emptied, deltas) = match (block["type"].as_str(), input) {
            (Some("text"), _) => {
                (json!({ "text": "" }), vec![json!({ "type": "text_delta", "text": block["text"] })])
            }
            (Some("thinking"), _) => {
                let deltas = vec![
                    json!({ "type": "thinking_delta", "thinking": block["thinking"] }),
                    json!({ "type": "signature_delta", "signature": block["signature"] }),
                ];
                (json!({ "thinking": "", "signature": "" }), deltas)
            }
            (_, Some(input)) => (
                json!({ "input": {} }),
                vec![json!({ "type": "input_json_delta", "partial_json": input.get() })],
            ),
            _ => (json!({}), Vec::new()),
        };
        events.push(
            json!({ "type": "content_block_start", "index": index, "content_block": with(block, emptied) }),
        );
        for delta in deltas {
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let ending = without_keys(reply, &["id", "type", "role", "model", "content", "usage"]);
    events.push(json!({ "type": "message_delta", "delta": ending, "usage": usage }));
    events.push(json!({ "type": "message_stop" }));
    events
}
