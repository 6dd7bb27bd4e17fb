//! The bots of `examples/bots` that run for ever or ask a model. Each replays, branches and shrinks.

use gauntlet_testkit::{assert_close, assert_has, clients, http, read_json, root};
use serde_json::{Value, json};

use crate::project::Project;
use crate::scripted::Scripted;

fn project() -> Project {
    let pinned = read_json(&root().join("examples/bots/package.json"))["dependencies"].take();
    let pinned = pinned
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, version)| format!("{name}@{}", version.as_str().unwrap()));
    let modules = clients::node_modules_of("bots", &Vec::from_iter(pinned).join(" "));
    Project::new().with_copy_of("examples/bots").with_modules(&modules)
}

fn travels_in_time(project: &Project, run: &str, step: u64) {
    let digests = project.digests(&format!("{run} --strict"));
    assert_has(&project.ok("replay last"), &["matches"]);
    assert_eq!(project.digests(&format!("branch last --at {step}")), digests);

    project.run(&format!("{run} --set properties.free={{finally='gas_usd=0'}}")).exits(1);
    project.ok("shrink last --out small.toml");
    assert!(!project.read("small.toml").contains("command"));
    project.run("run small.toml").exits(1);
    let shrunk = "SELECT count(*) FROM txs JOIN episodes USING (episode_id) WHERE run_id = (SELECT max(run_id) FROM runs)";
    assert_eq!(project.value(shrunk), 1);
}

#[test]
fn the_daemon_trades_and_a_branch_goes_on_with_its_average() {
    let project = project();
    travels_in_time(&project, "run daemon.toml --set duration=4h", 3);
    let first = "episode_id = (SELECT episode_id FROM episodes ORDER BY run_id LIMIT 1)";
    assert_eq!(
        project.column(&format!("SELECT DISTINCT step FROM txs WHERE {first} ORDER BY step")),
        [1, 3, 4]
    );
    // By the real clock, the feed is long dead.
    assert_has(&project.ok("run daemon.toml --set duration=1h --set clock=real"), &["never_tried"]);
}

#[test]
fn the_liquidator_beats_a_late_keeper_and_not_a_prompt_one() {
    let project = project();
    project.ok("run liquidator.toml");
    assert_eq!(project.column("SELECT DISTINCT liquidator FROM liquidations"), ["bot"]);
    // It worked out each profit by its own simulation.
    let said = project.value("SELECT sum(regexp_extract(detail, '\\$(.*)', 1)::DOUBLE) FROM events WHERE detail LIKE 'liquidated%'");
    assert_close(
        project.value("SELECT pnl_usd + gas_usd FROM outcomes").as_f64().unwrap(),
        said.as_f64().unwrap(),
        0.02,
    );
    project.run("run liquidator.toml --set keeper_delay=0s --set keeper=first").exits(1);
    travels_in_time(&project, "run liquidator.toml --set duration=1h", 1);
}

#[test]
fn the_liquidators_bytecode_is_what_its_source_compiles_to() {
    let source = std::fs::read_to_string(root().join("examples/bots/Liquidator.sol")).unwrap();
    let settings = json!({
        "optimizer": { "enabled": true, "runs": 200 },
        "metadata": { "appendCBOR": false },
        "outputSelection": { "*": { "*": ["evm.bytecode.object"] } },
    });
    let input = json!({ "language": "Solidity", "sources": { "L.sol": { "content": source } }, "settings": settings });
    let output = gauntlet_setup::solc::compile(&gauntlet_testkit::cache_dir(), &input.to_string()).unwrap();
    let output: Value = serde_json::from_str(&output).unwrap();
    let compiled = output["contracts"]["L.sol"]["Liquidator"]["evm"]["bytecode"]["object"].as_str().unwrap();
    assert_eq!(read_json(&root().join("examples/bots/Liquidator.json"))["bytecode"], format!("0x{compiled}"));
}

/// It looks, sells 100 USDC, and says so.
fn model() -> Scripted {
    Scripted::new(|number, request| {
        let call = |name: &str, arguments: Value| json!({ "type": "function_call", "id": format!("fc_{name}"), "call_id": format!("{name}_{number}"), "name": name, "arguments": arguments.to_string(), "status": "completed" });
        let text = json!([{ "type": "output_text", "text": "Bought.", "annotations": [] }]);
        let inputs = request["input"].as_array().unwrap().iter();
        let output = match inputs.filter(|item| item["type"] == "function_call_output").count() {
            0 => json!([call("price", json!({})), call("balances", json!({}))]),
            2 => json!([call("swap", json!({ "sell": "USDC", "amount": "100" }))]),
            _ => json!([{ "type": "message", "role": "assistant", "id": "m", "content": text }]),
        };
        let usage = json!({ "input_tokens": 10, "output_tokens": 1 });
        http::reply(
            200,
            "",
            json!({ "id": "r", "created_at": 1, "model": "m", "status": "completed", "output": output, "usage": usage }),
        )
    })
}

#[test]
fn the_frameworks_second_run_asks_no_model() {
    let (model, project) = (model(), project());
    let run = format!("run agent.toml --set agents.bot.models.base_url={}", model.url);
    let digests = project.digests(&run);
    assert_eq!(project.value("SELECT amount FROM holdings WHERE step = 1 AND token = 'USDC'"), 800.0);
    let asked = model.count();
    assert_eq!(project.digests(&format!("{run} --offline")), digests);
    travels_in_time(&project, &run, 1);
    assert!(asked > 3 && model.count() == asked);
}
