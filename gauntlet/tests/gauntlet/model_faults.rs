//! The tool loop, against replies that real providers have been seen to give.

use std::sync::{Arc, Barrier};
use std::time::Instant;

use gauntlet_testkit::{assert_has, http};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::project::Project;
use crate::scripted::{Scripted, buy, call, calling, done};

fn calls_made(project: &Project) -> Vec<Value> {
    project.column("SELECT concat_ws(' ', args->>'amount', status) FROM tool_calls ORDER BY seq")
}

/// What a provider demands: each call has its own id, arguments that parse, and one answer.
fn assert_valid_history(request: &Value) {
    let messages = request["messages"].as_array().unwrap();
    let calls: Vec<_> =
        messages.iter().filter_map(|message| message["tool_calls"].as_array()).flatten().collect();
    let ids: Vec<_> = calls.iter().map(|call| call["id"].as_str().unwrap()).collect();
    let answered: Vec<_> = messages.iter().filter_map(|message| message["tool_call_id"].as_str()).collect();
    assert_eq!(ids, answered);
    assert!(
        !ids.contains(&"") && ids.iter().collect::<std::collections::BTreeSet<_>>().len() == ids.len(),
        "{ids:?}"
    );
    for call in calls {
        assert!(
            serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap())
                .unwrap()
                .is_object()
        );
    }
}

#[test]
fn ids_that_are_empty_repeated_or_replayed_are_each_answered_once() {
    let first = calling([buy("a", 1), buy("b", 2), buy("", 3), buy("a", 4), buy("", 5)]);
    let server = Scripted::saying(vec![first, calling([buy("b", 2), buy("a", 6)])]);
    let project = server.project();
    project.ok("run m.toml");
    assert_eq!(calls_made(&project), ["2 ok", "3 ok", "4 ok", "5 ok", "2 looped", "6 ok"]);
    assert_valid_history(&server.last());
}

#[test]
fn broken_arguments_get_an_error_and_a_cut_off_amount_is_never_guessed() {
    let mut cut = calling([buy("c", 1), buy("d", 10)]);
    cut["choices"][0]["finish_reason"] = "length".into();
    let exact = r#"{"token_in": "USDC", "token_out": "WETH", "amount": 1.00000000000000000001}"#;
    let broken = [call("a", "swap", r#"{"amount": 25"#), call("b", "bash", "{}"), call("e", "swap", exact)];
    let server = Scripted::saying(vec![calling(broken), cut]);
    let project = server.project();
    project.ok("run m.toml");
    assert_eq!(
        calls_made(&project),
        ["invalid", "invalid", "1.00000000000000000001 invalid", "1 ok", "10 invalid"]
    );
    assert_valid_history(&server.last());
    assert_has(&server.last().to_string(), &["not valid JSON", "unknown tool `bash`", "cut off"]);
}

#[test]
fn thinking_signatures_and_unknown_fields_go_back_as_they_came() {
    let mut signed = calling([buy("a", 1)]);
    let message = &mut signed["choices"][0]["message"];
    message["tool_calls"][0]["extra_content"] = json!({ "google": { "thought_signature": "c2ln" } });
    (message["reasoning_details"], message["role"]) = (json!([{ "new": 1 }]), "assistant".into());
    let server = Scripted::saying(vec![signed.clone()]);
    server.project().ok("run m.toml");
    assert_eq!(server.last()["messages"][2], signed["choices"][0]["message"]);

    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2ln" });
    let content =
        json!([thinking, { "type": "tool_use", "id": "t", "name": "portfolio", "input": {}, "new": 1 }]);
    let server = Scripted::saying(vec![json!({ "content": content, "stop_reason": "tool_use" })]);
    server.project().ok("run m.toml --set agents.bot.llm.api=anthropic");
    assert_eq!(server.last()["messages"][1], json!({ "role": "assistant", "content": content }));
    assert_eq!(server.last()["messages"][2]["content"][0]["tool_use_id"], "t");
    assert_has(&server.requests.lock()[0].head, &["POST /v1/messages ", "anthropic-version: "]);
}

#[test]
fn a_call_or_a_cycle_is_not_run_a_third_time_and_the_turn_goes_on() {
    let amounts = [1, 1, 1, 2, 3, 4, 2, 3, 4, 2, 9];
    let server = Scripted::saying(amounts.map(|amount| calling([buy("", amount)])).into());
    let project = server.project();
    project.ok("run m.toml");
    assert_eq!(project.column("SELECT seq FROM tool_calls WHERE status = 'looped' ORDER BY seq"), [2, 9]);
    assert_eq!(calls_made(&project).last().unwrap(), "9 ok");
    assert_has(&server.last().to_string(), &["the calls of this turn repeat: swap"]);
}

#[test]
fn it_sees_only_its_tools_and_rounds_history_wakings_and_tokens_are_bounded() {
    let server = Scripted::new(|number, _| http::reply(200, "", calling([buy("", 600 + number as u32)])));
    let project = server.project();
    project.ok("run m.toml");
    assert_eq!((server.count(), project.value("SELECT denied FROM outcomes")), (12, json!(12)));
    let request = server.last().to_string();
    assert_has(&request, &["1000 USDC", "WETH $3000", "spend = 500 USDC", r#""name":"swap""#]);
    assert!(!request.contains(r#""name":"transfer""#));

    let server = Scripted::saying(Vec::new());
    let (project, llm) = (server.project(), "--set agents.bot.llm");
    project.ok(&format!(
        "run m.toml --set duration=9h {llm}.every=3h {llm}.history=1 {llm}.enabled_tools=['pr*']"
    ));
    let sizes = ["messages", "tools"].map(|key| server.last()[key].as_array().unwrap().len());
    assert_eq!((server.count(), sizes), (4, [4, 2]));
    let over = project.run(&format!("run m.toml --set duration=9h {llm}.token_budget=200")).exits(1);
    assert_has(&over.all(), &["at step 2", "214 tokens"]);
    assert_has(
        &project.run("run m.toml -s --seeds 10..14 --token-budget 200").exits(3).stdout,
        &["2 passed, 2 ended in error"],
    );
}

#[test]
fn retry_after_is_honoured_and_a_failure_is_an_error_that_keeps_the_key_secret() {
    const KEY: &str = "sk-not-to-be-seen";
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let server = Scripted::new(move |number, _| {
        noted.lock().push(Instant::now());
        match number {
            0 => http::reply(429, "retry-after: 1\r\n", "slow down"),
            1 => http::reply(200, "", done()),
            _ => http::reply(401, "", format!("bad key {KEY}")),
        }
    });
    let project = server.project().with_env("KEY", KEY);
    let ran = project.run("run m.toml -s --seeds 2 --set agents.bot.llm.api_key_env=KEY").exits(3);
    assert_has(&ran.all(), &["1 passed, 1 ended in error", "HTTP 401"]);
    assert!(times.lock().windows(2).next().is_some_and(|pair| (pair[1] - pair[0]).as_secs() >= 1));
    assert!(server.count() == 3 && server.requests.lock()[0].head.contains(KEY) && !ran.all().contains(KEY));
    project.assert_never_stores(KEY);
}

#[test]
fn being_told_to_wait_is_not_the_agents_time() {
    let server = Scripted::new(|number, _| match number {
        0 => http::reply(429, "retry-after: 6\r\n", "slow down"),
        _ => http::reply(200, "", done()),
    });
    assert_has(&server.project().ok("run m.toml --timeout 4s"), &["1 passed"]);
}

#[test]
fn thirty_two_workers_keep_thirty_two_requests_in_flight() {
    // It answers nobody until all have asked.
    let all_here = Barrier::new(32);
    let server = Scripted::new(move |_, _| {
        all_here.wait();
        http::reply(200, "", done())
    });
    assert_has(&server.project().ok("run m.toml --seeds 64 -j 32 --timeout 60s"), &["64 passed"]);
}
