//! `models`: a program's own calls to a model, made with the makers' clients. `relay/bot.mjs` checks what it gets.

use std::collections::BTreeMap;

use gauntlet_testkit::{assert_has, clients, http};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::project::Project;
use crate::scripted::{Scripted, buy, calling, done};

const KEY: &str = "sk-not-to-be-seen";
const SCENARIO: &str = r#"
    duration = "0s"
    step = "1h"
    order = "listed"
    [agents.bot]
    command = COMMAND
    models = { api = "API", base_url = "URL", api_key_env = "REAL_KEY" }
"#;

/// A project whose `s.toml` has the bot run these cases against this server.
fn project(server: &Scripted, api: &str, cases: &str) -> Project {
    let command: Value = ["node", "bot.mjs"].into_iter().chain(cases.split(' ')).collect();
    let scenario =
        SCENARIO.replace("COMMAND", &command.to_string()).replace("API", api).replace("URL", &server.url);
    let project = Project::new().with("s.toml", scenario).with("bot.mjs", include_str!("relay/bot.mjs"));
    let modules = clients::node_modules_of("models", include_str!("relay/packages.txt"));
    project.with_modules(&modules).with_env("REAL_KEY", KEY)
}

/// Always gives this one of `relay/replies.json`, digit for digit.
fn giving(name: &str) -> Scripted {
    let replies: BTreeMap<String, &RawValue> =
        serde_json::from_str(include_str!("relay/replies.json")).unwrap();
    let reply = replies[name].get().to_owned();
    Scripted::new(move |_, _| http::reply(200, "", &reply))
}

/// It never gives the same words twice.
fn counting() -> Scripted {
    Scripted::new(|number, _| {
        let mut reply = done();
        reply["choices"][0]["message"]["content"] = format!("reply {number}").into();
        http::reply(200, "", reply)
    })
}

fn printed(project: &Project) -> Vec<Value> {
    project.column("SELECT detail FROM events WHERE detail LIKE 'got %' ORDER BY rowid")
}

/// The case asks three times: for a whole reply, and for two streams.
fn is_relayed_cached_and_recorded(api: &str, case: &str, head: &[&str]) {
    let server = giving(case);
    let project = project(&server, api, &format!("{case} environment"));
    assert_has(&project.ok("run s.toml --strict"), &["0 hits, 3 misses; 300 input and 21 output"]);
    assert_has(&server.requests.lock()[2].head, head);
    assert!(server.requests.lock().iter().all(|request| request.body["stream"].is_null()));
    assert_eq!(project.column("SELECT agent || ' ' || model FROM llm_calls"), ["bot scripted"; 3]);
    assert_has(&project.ok("show last"), &["scripted says: Buy", "scripted calls buy"]);

    let offline = project.run("run s.toml --offline").exits(0);
    assert_has(&offline.stdout, &["3 hits, 0 misses"]);
    assert!(!offline.stderr.contains("no `models`"));
    assert_has(&project.ok("replay last"), &["matches"]);
    assert_eq!(server.count(), 3);
    let lines = json!(project.column("SELECT detail FROM events")).to_string();
    assert!(lines.contains("_API_KEY,") && !lines.contains(KEY), "{lines}");
    project.assert_never_stores(KEY);
}

#[test]
fn openais_client_gets_chat_completions() {
    is_relayed_cached_and_recorded(
        "openai",
        "chat",
        &["POST /v1/chat/completions ", &format!("Bearer {KEY}")],
    );
}

#[test]
fn openais_client_gets_responses() {
    is_relayed_cached_and_recorded("openai", "responses", &["POST /v1/responses ", &format!("Bearer {KEY}")]);
}

#[test]
fn anthropics_client_gets_messages() {
    let head = ["POST /v1/messages", &format!("x-api-key: {KEY}"), "anthropic-beta: some-beta"];
    is_relayed_cached_and_recorded("anthropic", "messages", &head);
}

#[test]
fn models_and_embeddings_are_cached_and_other_paths_never_reach_the_provider() {
    let server = Scripted::new(|_, request| {
        let entry = if request.is_null() {
            json!({ "id": "scripted" })
        } else {
            json!({ "embedding": [0.25, -0.5] })
        };
        http::reply(200, "", json!({ "object": "list", "data": [entry], "usage": { "prompt_tokens": 3 } }))
    });
    let project = project(&server, "openai", "lookups");
    assert_has(&project.ok("run s.toml"), &["3 input and 0 output", "model_did_not_answer", "/files"]);
    project.ok("run s.toml --offline");
    assert_eq!(server.count(), 2);
    assert_has(&server.requests.lock()[0].head, &["GET /v1/models "]);
}

#[test]
fn a_miss_or_a_budget_stops_the_episode_though_the_program_would_go_on() {
    let server = counting();
    let project = project(&server, "openai", "careless careless careless");
    assert_has(&project.run("run s.toml --offline").exits(3).stdout, &["not in the cache"]);
    assert_eq!(server.count(), 0);
    assert_has(
        &project.run("run s.toml --token-budget 200").exits(3).stdout,
        &["budget of 200 tokens is spent"],
    );
    assert_eq!(server.count(), 2);
    let over = project.run("run s.toml --set agents.bot.models.token_budget=100").exits(1);
    assert_has(&over.all(), &["used 107 tokens"]);
}

#[test]
fn the_same_request_made_again_in_a_step_has_a_reply_of_its_own() {
    let server = counting();
    let project = project(&server, "openai", "careless careless");
    project.ok("run s.toml");
    project.ok("run s.toml --offline");
    assert_eq!(printed(&project), ["got reply 0", "got reply 1", "got reply 0", "got reply 1"]);
}

#[test]
fn a_reply_that_is_no_answer_is_a_caveat_and_is_not_cached_and_a_bad_key_is_an_error() {
    let server = Scripted::new(|number, _| match number {
        0 => http::reply(
            200,
            "",
            json!({ "choices": [{ "message": { "content": "I" }, "finish_reason": "length" }] }),
        ),
        1 => http::reply(400, "", json!({ "error": { "message": "too long" } })),
        _ => http::reply(401, "", format!("bad key {KEY}")),
    });
    let project = project(&server, "openai", "careless");
    assert_has(&project.run("run s.toml --strict").exits(3).stdout, &["model_did_not_answer", "cut off"]);
    assert_has(&project.ok("run s.toml"), &["model_did_not_answer", "HTTP 400"]);
    assert_eq!(printed(&project), ["got I", "got 400"]);
    let refused = project.run("run s.toml").exits(3).all();
    assert!(refused.contains("HTTP 401") && !refused.contains(KEY), "{refused}");
    assert!(!project.path("llm-cache").exists());
}

#[test]
fn a_model_agent_beside_a_program_replays_with_its_own_replies() {
    let server = Scripted::saying(vec![done(), calling([buy("a", 5)])]);
    let project = project(&server, "openai", "careless");
    let trader = r#"
        [agents.trader]
        funds.USDC = 1000
        grant.tools = ["swap"]
        llm = { base_url = "URL", model = "scripted", prompt = "Trade." }
    "#;
    project.write("s.toml", project.read("s.toml") + trader.replace("URL", &server.url).as_str());
    project.ok("run s.toml");
    assert_eq!(project.column("SELECT agent || ' ' || status FROM tool_calls"), ["trader ok"]);
    assert_has(&project.ok("replay last"), &["matches"]);
}

#[test]
fn model_flags_say_that_they_do_not_cover_a_program_without_models() {
    let scenario = "duration = '0s'\nstep = '1h'\nagents.bot.command = ['true']";
    let project = Project::new().with("s.toml", scenario);
    for flag in ["--offline", "--cache-only", "--no-cache", "--token-budget 5"] {
        let ran = project.run(&format!("run s.toml {flag}")).exits(0);
        assert_has(&ran.stderr, &["agent `bot` is a program with no `models`"]);
    }
    assert!(!project.run("run s.toml").exits(0).stderr.contains("models"));
}

#[test]
fn a_mistake_in_models_is_found_before_the_run() {
    let mistakes = [
        ("models.api = 'openai'", "only a `command`"),
        ("command = ['true']\nmodels.api = 'opena'", "openai"),
        ("command = ['true']\nmodels.api_key = 'sk'", "api_key"),
        ("command = ['true']\nmodels.base_url = 'http://127.0.0.1:1/?key=1'", "cannot hold a key"),
    ];
    for (keys, told) in mistakes {
        let project =
            Project::new().with("s.toml", format!("duration = '0s'\nstep = '1h'\n[agents.bot]\n{keys}"));
        assert_has(&project.run("run s.toml").exits(2).stderr, &[told]);
    }
}
