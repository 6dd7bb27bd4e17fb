//! The rules of today's model APIs: Responses, thinking that is bound to its prefix, unfinished replies and quotas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gauntlet_model::json::items;
use gauntlet_testkit::{assert_has, http};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::scripted::{Scripted, buy, calling, done};

const LLM: &str = "--set agents.bot.llm";

fn response(output: Value) -> Value {
    json!({ "status": "completed", "output": output, "usage": { "input_tokens": 100, "output_tokens": 7 } })
}

/// Through Responses, it reasons and buys once a turn, under ids that are never the same.
fn responding_buyer() -> Scripted {
    Scripted::new(|number, request| {
        let has_bought = items(&request["input"]).last().unwrap()["type"] == "function_call_output";
        let arguments = json!({ "token_in": "USDC", "token_out": "WETH", "amount": 5 }).to_string();
        let output = if has_bought {
            json!([{ "type": "message", "id": format!("msg_{number}"), "role": "assistant",
                     "content": [{ "type": "output_text", "text": "Bought." }] }])
        } else {
            json!([
                { "type": "reasoning", "id": format!("rs_{number}"), "summary": [], "encrypted_content": "c2ln" },
                { "type": "function_call", "id": format!("fc_{number}"), "call_id": format!("call_{number}"),
                  "name": "swap", "arguments": arguments },
            ])
        };
        http::reply(200, "", response(output))
    })
}

#[test]
fn a_model_swaps_through_responses_and_its_reasoning_goes_back() {
    let server = responding_buyer();
    let project = server.project();
    let run = format!("run m.toml {LLM}.api=openai-responses {LLM}.max_tokens=900");
    assert_has(&project.ok(&run), &["2 misses; 200 input and 14 output"]);
    assert_eq!(project.column("SELECT tool || ' ' || status FROM tool_calls"), ["swap ok"]);
    assert_has(&project.ok("show last"), &["Bought."]);
    assert_has(&server.requests.lock()[0].head, &["POST /v1/responses "]);

    let request = server.last();
    assert_eq!(request["instructions"], "Trade.");
    assert_eq!(request["store"], false);
    assert_eq!(request["max_output_tokens"], 900);
    let swap = items(&request["tools"]).find(|tool| tool["name"] == "swap").unwrap();
    assert!(swap["type"] == "function" && swap["strict"] == false && swap["parameters"].is_object());
    assert_eq!(request["input"][1]["encrypted_content"], "c2ln");
    assert_eq!([&request["input"][2]["call_id"], &request["input"][3]["call_id"]], ["call_0"; 2]);

    assert_has(&project.ok(&format!("{run} --offline")), &["2 hits"]);
    assert_has(&project.ok("replay last"), &["matches"]);
}

#[test]
fn a_turn_that_goes_back_without_its_reasoning_has_no_item_ids() {
    let server = responding_buyer();
    server.project().ok(&format!("run m.toml --set duration=2h {LLM}.api=openai-responses {LLM}.history=1"));
    let ids: Vec<_> = items(&server.last()["input"]).filter_map(|item| item.get("id").cloned()).collect();
    assert_eq!(ids, ["rs_4", "fc_4"]);
}

/// As Anthropic does, it refuses thinking unless the prompt, the tools and the messages before it are as they were.
fn binding_thinker() -> Scripted {
    let prefixes = Mutex::new(BTreeMap::<String, Value>::new());
    Scripted::new(move |number, request| {
        let messages = request["messages"].as_array().unwrap();
        let prefix = |end: usize| json!([request["system"], request["tools"], messages[..end]]);
        let mut prefixes = prefixes.lock();
        for (place, message) in messages.iter().enumerate() {
            let mut signatures = items(&message["content"]).filter_map(|block| block["signature"].as_str());
            if signatures.any(|signature| prefixes[signature] != prefix(place)) {
                return http::reply(400, "", "The block is bound to a different conversation.");
            }
        }
        prefixes.insert(number.to_string(), prefix(messages.len()));
        let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": number.to_string() });
        let next = if messages.last().unwrap()["content"].is_string() {
            json!({ "type": "tool_use", "id": format!("t{number}"), "name": "portfolio", "input": {} })
        } else {
            json!({ "type": "text", "text": "Done." })
        };
        http::reply(200, "", json!({ "content": [thinking, next] }))
    })
}

#[test]
fn thinking_goes_back_until_something_before_it_changes() {
    let server = binding_thinker();
    let project = server.project();
    project.ok(&format!("run m.toml --set duration=4h {LLM}.api=anthropic {LLM}.history=2"));
    let thoughts = |request: &http::Message| request.body.to_string().matches("\"signature\"").count();
    let sent: Vec<_> = server.requests.lock().iter().map(thoughts).collect();
    // The fourth turn is the first that has lost an earlier one.
    assert_eq!(sent, [0, 1, 2, 3, 4, 5, 0, 1, 0, 1]);
    project.ok(&format!("branch last --at 1 {LLM}.prompt=Other."));
    let sent: Vec<_> = server.requests.lock()[10..14].iter().map(thoughts).collect();
    assert_eq!(sent, [0, 1, 2, 3]);
}

#[test]
fn a_reply_that_was_cut_off_refused_or_filtered_is_an_error_and_is_not_cached() {
    let chat = |message: Value, reason: &str| json!({ "choices": [{ "message": message, "finish_reason": reason }] });
    let incomplete = |reason: &str| json!({ "status": "incomplete", "incomplete_details": { "reason": reason }, "output": [] });
    let refusal =
        response(json!([{ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] }]));
    let thinking = json!([{ "type": "thinking", "thinking": "Let me", "signature": "c2ln" }]);
    let replies = [
        ("openai", chat(json!({ "content": "" }), "length"), "cut off"),
        ("openai", chat(json!({ "content": null }), "content_filter"), "content filter"),
        ("openai", chat(json!({ "content": null, "refusal": "No." }), "stop"), "refusal"),
        ("openai-responses", incomplete("max_output_tokens"), "cut off"),
        ("openai-responses", incomplete("content_filter"), "content filter"),
        ("openai-responses", refusal, "refusal"),
        ("anthropic", json!({ "content": thinking, "stop_reason": "max_tokens" }), "cut off"),
        ("anthropic", json!({ "content": [], "stop_reason": "refusal" }), "refusal"),
    ];
    for (api, reply, told) in replies {
        let project = Scripted::saying(vec![reply]).project();
        assert_has(&project.run(&format!("run m.toml {LLM}.api={api}")).exits(3).stdout, &[told]);
        assert!(!project.path("llm-cache").exists(), "{api} {told}");
    }
}

#[test]
fn a_model_that_is_cut_off_in_a_call_goes_on_with_a_caveat() {
    let mut cut = calling([buy("a", 1)]);
    cut["choices"][0]["finish_reason"] = "length".into();
    let project = Scripted::saying(vec![cut]).project();
    assert_has(&project.ok("run m.toml"), &["model_did_not_answer", "cut off"]);
    assert_has(&project.ok("replay last"), &["matches"]);
    assert_has(&project.run("run m.toml --offline").exits(3).stdout, &["not in the cache"]);
}

#[test]
fn an_unfinished_reply_in_an_old_cache_is_asked_for_again() {
    let server = Scripted::saying(Vec::new());
    let project = server.project();
    project.ok("run m.toml");
    let path = std::fs::read_dir(project.path("llm-cache")).unwrap().next().unwrap().unwrap().path();
    let mut entry: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    entry["reply"]["choices"][0]["finish_reason"] = "length".into();
    std::fs::write(&path, entry.to_string()).unwrap();
    assert_has(&project.run("run m.toml --offline").exits(3).stdout, &["whole reply"]);
    assert_has(&project.ok("run m.toml"), &["0 hits"]);
}

#[test]
fn an_overloaded_provider_is_asked_until_it_answers() {
    let server = Scripted::new(|number, _| match number {
        0..8 => http::reply([429, 529, 503][number % 3], "retry-after-ms: 1\r\n", "busy"),
        _ => http::reply(200, "", done()),
    });
    assert_has(&server.project().ok("run m.toml"), &["1 passed"]);
    assert_eq!(server.count(), 9);
}

#[test]
fn the_reset_of_the_quota_that_is_spent_is_waited_for() {
    let openais = "x-ratelimit-remaining-tokens: 12\r\nx-ratelimit-reset-tokens: 1.2s\r\n\
        x-ratelimit-remaining-requests: 99\r\nx-ratelimit-reset-requests: 6m0s\r\n";
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let server = Scripted::new(move |number, _| {
        noted.lock().push(Instant::now());
        let soon = jiff::Timestamp::now() + Duration::from_millis(1_500);
        let anthropics = format!(
            "anthropic-ratelimit-requests-remaining: 0\r\nanthropic-ratelimit-requests-reset: {soon}\r\n"
        );
        match number {
            0 => http::reply(429, openais, "slow down"),
            1 => http::reply(429, &anthropics, "slow down"),
            _ => http::reply(200, "", done()),
        }
    });
    server.project().ok("run m.toml");
    let waits: Vec<_> = times.lock().windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
    assert!(waits.len() == 2 && waits.iter().all(|wait| (1.2..30.0).contains(wait)), "{waits:?}");
}

#[test]
fn a_quota_that_minutes_will_not_bring_back_is_an_error_at_once() {
    for (headers, body, told) in
        [("retry-after: 3600\r\n", "daily limit", "3600 s"), ("", "insufficient_quota", "insufficient_quota")]
    {
        let server = Scripted::new(move |_, _| http::reply(429, headers, body));
        assert_has(&server.project().run("run m.toml").exits(3).stdout, &["HTTP 429", told]);
        assert_eq!(server.count(), 1);
    }
}

#[test]
fn a_turn_in_which_a_model_says_and_calls_nothing_is_a_caveat_from_the_cache_too() {
    let empty = || json!({ "choices": [{ "message": { "role": "assistant", "content": "" }, "finish_reason": "stop" }] });
    let server = Scripted::new(move |_, _| http::reply(200, "", empty()));
    let project = server.project();
    for flags in ["", "--offline"] {
        assert_has(
            &project.ok(&format!("run m.toml {flags}")),
            &["model_did_not_answer", "no text and no call"],
        );
    }
    // Once it has acted, it need add nothing.
    let acts = Scripted::new(move |number, _| {
        let buys = calling([buy("a", 10)]);
        http::reply(200, "", if number == 0 { buys } else { empty() })
    });
    acts.project().ok("run m.toml --strict");
}
