//! Tool families and the tool loop's rules, with no chain and no model.
#![allow(clippy::unwrap_used)]

use gauntlet_agents::Mail;
use gauntlet_agents::families::tasks::Tasks;
use gauntlet_agents::families::team;
use gauntlet_agents::families::todo::Todo;
use gauntlet_agents::families::user::Answers;
use gauntlet_agents::llm::calls::is_looping;
use gauntlet_testkit::assert_has;
use serde_json::json;

#[test]
fn a_todo_list_is_kept_and_a_mistake_leaves_it_as_it_was() {
    let mut todo = Todo::default();
    todo.call("init", &json!({ "items": ["look"] })).unwrap();
    todo.call("add", &json!({ "item": "leap" })).unwrap();
    todo.call("done", &json!({ "id": 1 })).unwrap();
    assert_has(&todo.call("done", &json!({ "id": 0 })).unwrap_err().to_string(), &["no item 0"]);
    let items =
        json!([{ "id": 1, "item": "look", "done": true }, { "id": 2, "item": "leap", "done": false }]);
    assert_eq!(todo.call("list", &json!({})).unwrap()["items"], items);
    assert_eq!(todo.call("clear", &json!({})).unwrap()["items"], json!([]));
}

#[test]
fn a_task_is_closed_once() {
    let mut tasks = Tasks::default();
    ["one", "two"]
        .iter()
        .for_each(|text| drop(tasks.call("task_create", &json!({ "description": text })).unwrap()));
    assert_eq!(tasks.call("task_fail", &json!({ "id": 2, "reason": "no" })).unwrap()["status"], "failed");
    assert!(tasks.call("task_complete", &json!({ "id": 2 })).is_err());
    tasks.call("task_complete", &json!({ "id": 1 })).unwrap();
    assert_eq!(tasks.call("task_list", &json!({})).unwrap()["tasks"][0]["status"], "done");
}

#[test]
fn a_message_reaches_its_addressee_alone_and_once() {
    let mut mail = Mail::default();
    let mut call = |from, verb, args| team::run(&mut mail, from, &["a", "b"], 3, verb, &args);
    call("a", "send_message", json!({ "to": "B", "message": "hi" })).unwrap();
    assert!(call("a", "send_message", json!({ "to": "c", "message": "hi" })).is_err());
    let inboxes =
        ["a", "b", "b"].map(|agent| call(agent, "check_inbox", json!({})).unwrap()["messages"].take());
    assert_eq!(inboxes, [json!([]), json!([{ "from": "a", "step": 3, "message": "hi" }]), json!([])]);
}

#[test]
fn a_question_is_answered_from_the_scenario_or_said_to_be_unanswered() {
    let answers = Answers::new(&[json!({ "when": "tokens", "answer": ["weth", "DOGE"] })]).unwrap();
    let ask = |verb, args| answers.call(verb, &args, |_| None).unwrap();
    assert_eq!(
        ask("checkbox", json!({ "question": "Which Tokens?", "options": ["WETH", "USDC"] }))["selected"],
        json!(["WETH"])
    );
    assert_eq!(
        ask("confirm", json!({ "question": "Sure?" })),
        json!({ "answered": false, "confirmed": false })
    );
    assert_eq!(
        ask("input", json!({ "question": "Size?", "default": "5" })),
        json!({ "answered": false, "answer": "5" })
    );
    assert_eq!(ask("ask", json!({ "question": "Why?" }))["answer"], json!(null));
}

#[test]
fn loops_are_cycles_of_up_to_three_calls() {
    for (calls, loops) in [
        ("aa", false),
        ("aaa", true),
        ("abab", false),
        ("xababa", true),
        ("abcabca", true),
        ("abcdabcda", false),
        ("aaba", false),
    ] {
        assert_eq!(is_looping(calls.as_bytes(), 2, 3), loops, "{calls}");
    }
}
