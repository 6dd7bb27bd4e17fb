//! Tool families in whole episodes.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use gauntlet_protocols::token::USDC;
use gauntlet_testkit::{assert_has, for_all};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::harness::{account, balance, episode, to_toml};
use crate::project::{Project, Running};
use crate::scripted::{Scripted, buy, call, calling};

/// One step, in which `bot` makes these calls.
fn scenario(mut agent: Value, calls: &[Value]) -> String {
    agent["funds"] = json!({ "USDC": 10_000 });
    agent["plan"] =
        calls.iter().map(|call| json!({ "at": "0s", "tool": call["tool"], "args": call["args"] })).collect();
    to_toml(
        &json!({ "duration": "0s", "step": "1h", "agents": { "bot": agent, "friend": {}, "stranger": {} } }),
    )
}

fn tool(name: &str, args: Value) -> Value {
    json!({ "tool": name, "args": args })
}

fn pay(to: &str, amount: u32) -> Value {
    tool("transfer", json!({ "token": "USDC", "to": to, "amount": amount }))
}

fn statuses(project: &Project) -> Vec<Value> {
    project.column("SELECT concat_ws(' ', via, tool, status, grant_key) FROM tool_calls ORDER BY seq")
}

#[test]
fn no_tree_of_sub_agents_exceeds_its_roots_grant() {
    let payment = (prop::sample::select(vec!["friend", "friend", "stranger"]), 1..700u32)
        .prop_map(|(to, amount)| pay(to, amount));
    let tree = payment.prop_recursive(4, 40, 5, |inner| {
        (any::<u32>(), 1..5_000u32, any::<bool>(), vec(inner, 1..6)).prop_map(|(name, cap, to_anyone, calls)| {
            let grant = json!({ "tools": ["*"], "spend": { "USDC": cap }, "recipients": [if to_anyone { "*" } else { "friend" }] });
            tool("agent__spawn", json!({ "name": name.to_string(), "task": "", "grant": grant, "calls": calls }))
        })
    });
    let (nested_payments, capped) = (Cell::new(0), Cell::new(0));
    for_all(60, vec(tree, 1..6), |calls| {
        let grant = json!({ "tools": ["transfer"], "spend": { "USDC": 1_000 }, "recipients": ["friend"] });
        let mut episode = episode(&scenario(json!({ "families": ["supervisor"], "grant": grant }), &calls));
        episode.run_until(1).unwrap();
        let [friend, stranger] =
            ["friend", "stranger"].map(|name| balance(episode.view(), USDC, account(name)).to::<u64>());
        assert!(friend <= 1_000_000_000 && stranger == 0, "{friend} {stranger}");
        for call in
            episode.history().tool_calls.iter().filter(|call| call.tool == "transfer" && call.via.is_some())
        {
            nested_payments.update(|count| {
                count + u32::from(call.reason.is_none() && call.via.as_ref().unwrap().contains('/'))
            });
            capped.update(|count| {
                count + u32::from(call.reason.as_ref().is_some_and(|why| why.contains("cap of 1000 USDC")))
            });
        }
    });
    assert!(nested_payments.get() > 5 && capped.get() > 5, "{nested_payments:?} {capped:?}");
}

#[test]
fn a_models_sub_agent_has_its_own_narrower_grant_and_reports_back() {
    let spawn = json!({ "name": "scout", "task": "Buy a little.", "grant": { "tools": ["swap"], "spend": { "USDC": "10" } } });
    let wider = json!({ "name": "thief", "task": "", "grant": { "tools": ["transfer"] } });
    let orders = [
        call("a", "agent__spawn", spawn),
        call("b", "agent__spawn", wider),
        call("c", "agent__collect", r#"{"name":"scout"}"#),
    ];
    let server = Scripted::saying(vec![calling(orders), calling([buy("d", 11), buy("e", 10)])]);
    let project = server.project();
    project.ok("run m.toml --set agents.bot.families=['supervisor']");
    let expected = [
        "agent__spawn ok",
        "agent__spawn invalid",
        "scout swap denied spend",
        "scout swap ok",
        "agent__collect ok",
    ];
    assert_eq!(statuses(&project), expected);
    assert_has(server.last()["messages"][5]["content"].as_str().unwrap(), &["Done."]);
    project.ok("replay last");
}

#[test]
fn a_large_call_needs_a_yes_of_its_own() {
    let grant = json!({ "tools": ["transfer"], "recipients": ["*"], "confirm_above": "$1000" });
    let answers = json!([{ "when": "2000", "answer": "yes" }, { "when": "anything", "answer": true }]);
    let calls = [
        pay("friend", 1_000),
        pay("friend", 2_000),
        tool("user__confirm", json!({ "question": "Anything?" })),
        pay("friend", 3_000),
    ];
    let project = Project::new().with(
        "s.toml",
        scenario(json!({ "families": ["user"], "grant": grant, "answers": answers }), &calls),
    );
    project.ok("run s.toml");
    let asked = "gate user__confirm ok";
    assert_eq!(
        statuses(&project),
        ["transfer ok", asked, "transfer ok", "user__confirm ok", asked, "transfer denied confirm_above"]
    );

    let mut at_terminal = project
        .command("run s.toml --interactive")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    at_terminal.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert_has(
        &String::from_utf8_lossy(&at_terminal.wait_with_output().unwrap().stderr),
        &["It moves $3,000.00"],
    );
    assert_eq!(project.column("SELECT denied FROM outcomes WHERE agent = 'bot' ORDER BY 1"), [0, 1]);
    project.ok("replay last");
}

#[test]
fn mcp_servers_are_searched_described_and_invoked_and_replay_needs_none() {
    let project = Project::new().with_node_modules().with("server.mjs", include_str!("mcp_server.mjs"));
    let mut server =
        Running(project.program("node").args(["server.mjs", "http"]).stdout(Stdio::piped()).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let calls = [
        tool("mcp_search_news", json!({ "query": "latest news", "top_k": 1 })),
        tool("mcp_describe_news", json!({ "tool": "headline" })),
        tool("mcp_invoke_news", json!({ "tool": "headline", "arguments": { "token": "WETH" } })),
        tool("mcp_invoke_news", json!({ "tool": "headlin" })),
    ];
    for address in [
        json!({ "command": ["node", "server.mjs"] }),
        json!({ "url": format!("http://127.0.0.1:{port}/mcp") }),
    ] {
        project.write("s.toml", scenario(json!({ "mcp": { "news": address } }), &calls));
        project.ok("run s.toml");
        let story = project.ok("show last");
        assert_has(
            &story,
            &[
                r#"tools=[{"name":"headline""#,
                r#""required":["token"]"#,
                "WETH 0.",
                "INVALID",
                "did you mean `headline`",
            ],
        );
    }
    drop(server);
    std::fs::remove_file(project.path("server.mjs")).unwrap();
    for id in project.column("SELECT episode_id FROM episodes") {
        project.ok(&format!("replay {}", id.as_str().unwrap()));
    }
    assert_has(&project.run("run s.toml").exits(3).stdout, &["the MCP server `news` failed"]);
}

#[test]
fn own_tools_hide_bound_parameters_and_their_writes_pass_the_gate() {
    let tools = r#"
        script = "tools.rhai"
        [tools.tip]
        description = "Tips a friend."
        schema = { type = "object", properties = { amount.type = "number", to.type = "string" }, required = ["amount", "to"] }
        bound = { to = "friend" }
    "#;
    let agent = json!({ "tools_file": "own/tools.toml", "grant": { "tools": ["transfer"], "recipients": ["*"], "spend": { "USDC": 10 } } });
    let calls = [json!({ "amount": 6 }), json!({ "amount": 6 }), json!({ "amount": 1, "to": "stranger" })]
        .map(|args| tool("tip", args));
    let project = Project::new().with("s.toml", scenario(agent, &calls)).with("own/tools.toml", tools);
    project.write(
        "own/tools.rhai",
        r#"fn tip(args) { transfer(#{ token: "USDC", to: args.to, amount: args.amount }) }"#,
    );
    project.ok("run s.toml");
    assert_eq!(
        statuses(&project),
        ["tip transfer ok", "tip ok", "tip transfer denied spend", "tip ok", "tip invalid"]
    );
    assert_eq!(project.value("SELECT closing_usd::INT FROM outcomes WHERE agent = 'friend'"), 6);
    std::fs::remove_dir_all(project.path("own")).unwrap();
    project.ok("replay last");
}
