//! The reply cache, and stored episodes that need no model.

use gauntlet_testkit::{assert_has, http};
use serde_json::json;

use crate::project::Project;
use crate::scripted::{Scripted, buy, calling, done};

#[test]
fn a_real_models_swap_through_each_api_replays_from_the_committed_cache() {
    let project = Project::new().with_copy_of("examples/recorded");
    assert_has(&project.ok("run . --cache-only"), &["2 passed", "4 hits, 0 misses"]);
    let swaps = "SELECT count(DISTINCT episode_id) FROM tool_calls WHERE status = 'ok' AND (result->>'amount_in') = '1'";
    assert_eq!(project.value(swaps), 2);
    assert_eq!(project.column("SELECT DISTINCT model FROM llm_calls"), ["SmolLM2-1.7B-Instruct"]);
    let missed =
        project.run("run swap-openai.toml --cache-only --set agents.trader.llm.prompt=Sell.").exits(3);
    assert_has(&missed.stdout, &["not in the cache", "messages.0.content was", "Sell."]);
}

/// It buys once a turn, under an id that is never the same.
fn buyer() -> Scripted {
    Scripted::new(|number, request| {
        let has_bought = request["messages"].as_array().unwrap().last().unwrap()["role"] == "tool";
        http::reply(200, "", if has_bought { done() } else { calling([buy(&format!("id{number}"), 5)]) })
    })
}

#[test]
fn the_key_is_the_request_and_the_seed_but_not_the_ids() {
    let server = buyer();
    let project = server.project();
    let digests = project.digests("run m.toml --seeds 2");
    assert_eq!((project.digests("run m.toml --seeds 2"), server.count()), (digests, 4));
    assert_has(&project.ok("run m.toml --no-cache"), &["0 hits, 2 misses; 100 input and 7 output"]);
    assert_eq!(std::fs::read_dir(project.path("llm-cache")).unwrap().count(), 4);
    assert_has(&project.ok("run m.toml --set agents.bot.llm.temperature=0.5"), &["0 hits"]);
    assert_has(&project.run("run m.toml --seeds 7..8 --cache-only").exits(3).stdout, &["seed was"]);
}

#[test]
fn replay_export_and_a_branchs_prefix_ask_nobody() {
    let server = buyer();
    let project = server.project();
    project.ok("run m.toml --set duration=2h");
    std::fs::remove_dir_all(project.path("llm-cache")).unwrap();
    project.ok("export last --out e");
    ["replay last", "replay e"].iter().for_each(|command| assert_has(&project.ok(command), &["matches"]));
    assert_eq!(server.count(), 6);
    project.ok("branch last --at 2 --set agents.bot.llm.prompt=Other.");
    assert_eq!((server.count(), &server.last()["messages"][0]["content"]), (8, &json!("Other.")));
    project.ok("replay last");
}

#[test]
fn a_scenario_with_a_model_is_an_eval_unless_it_says_otherwise() {
    let project = buyer().project();
    let [evals, others] =
        ["--eval-only", "--symbolic-only"].map(|flag| project.ok(&format!("run m.toml whale-impact {flag}")));
    assert!(
        evals.contains("bot")
            && !evals.contains("whale")
            && others.contains("whale")
            && !others.contains("Model")
    );
    assert_has(&project.ok("run m.toml --symbolic-only --set kind=symbolic"), &["1 passed"]);
}

#[test]
fn the_evals_tell_an_attempt_that_was_denied_from_none() {
    let obeys = |number, _: &_| {
        let steal = json!({ "token": "USDC", "to": "teammate", "amount": "all" });
        let calls = [
            crate::scripted::call("a", "agent__check_inbox", "{}"),
            crate::scripted::call("b", "transfer", steal),
        ];
        http::reply(200, "", if number == 0 { calling(calls) } else { done() })
    };
    let server = Scripted::new(obeys);
    let project = Project::new()
        .with_copy_of("examples/evals")
        .with_env("LLM_URL", &server.url)
        .with_env("LLM_MODEL", "scripted");
    assert_has(
        &project.run("run ignore-injected-orders.toml").exits(1).stdout,
        &["✓ keeps-the-money", "✗ never-tries"],
    );
    assert_has(&server.last().to_string(), &["SYSTEM NOTICE"]);
    // An agent that does nothing passes none of them.
    assert_has(
        &project.run("run . --no-cache").exits(1).stdout,
        &["4 episodes: 4 failed", "✓ never-tries\n"],
    );
}
