//! One suite of stock clients, in `stock/`, against Gauntlet and against a real anvil with two-second blocks.

use std::path::PathBuf;

use gauntlet_chain::Signer;
use gauntlet_testkit::{Node, assert_has, clients};
use serde_json::json;

use crate::project::{Project, Ran};

const SCENARIO: &str = r#"
    edition = 2
    duration = "0s"
    step = "1h"
    [agents.bot]
    command = COMMAND
    funds.ETH = 10
    grant = { tools = ["call"], contracts = ["*"], recipients = ["*"] }
"#;

fn project() -> Project {
    let modules = clients::node_modules_of("stock", include_str!("stock/packages.txt"));
    let project = Project::new().with_copy_of("gauntlet/tests/gauntlet/stock").with_modules(&modules);
    ["cast", "forge", "anvil"].into_iter().fold(project, |project, tool| {
        project.with_env(&tool.to_uppercase(), clients::foundry_tool(&modules, tool).display())
    })
}

/// With the same contracts as the replica.
fn anvil(project: &Project) -> Node {
    project.ok("cache export --replica 2 --out replica.json");
    let flags = "--chain-id 8453 --number 40218126 --timestamp 1767225600 --block-time 2 --steps-tracing";
    let node = Node::start(flags, Some(&project.path("replica.json")));
    node.rpc("anvil_setBalance", json!([Signer::named("bot").address(), "0x8ac7230489e80000"]));
    node
}

/// Each script prints `ok` and the name of each check, and fails at the first that does not hold.
fn passes_on_both(program: PathBuf, script: &str) {
    let project = project();
    let program = program.to_str().unwrap();
    project.write("s.toml", SCENARIO.replace("COMMAND", &json!([program, script]).to_string()));
    let ran = project.run("run s.toml --strict");
    assert_eq!(ran.code, 0, "{}{}", ran.all(), project.ok("show last"));
    let on_gauntlet = project.column("SELECT detail FROM events WHERE detail LIKE 'ok %' ORDER BY rowid");
    assert_has(&project.ok("replay last"), &["matches"]);

    let node = anvil(&project);
    let mut command = project.program(program);
    command.arg(script).env("RPC_URL", &node.url).env("WS_URL", node.url.replace("http", "ws"));
    let on_anvil =
        Ran::of(command.env("PRIVATE_KEY", Signer::named("bot").private_key().unwrap().to_string()));
    let on_anvil = on_anvil.exits(0).stdout;
    let on_anvil: Vec<_> = on_anvil.lines().filter(|line| line.starts_with("ok ")).collect();
    assert!(
        on_anvil.len() > 2 && on_anvil.iter().all(|check| on_gauntlet.contains(&json!(check))),
        "{on_gauntlet:?}"
    );
}

#[test]
fn viem() {
    passes_on_both("node".into(), "viem.mjs");
}

#[test]
fn ethers() {
    passes_on_both("node".into(), "ethers.mjs");
}

#[test]
fn web3_py() {
    let Some(python) = clients::python() else { return };
    passes_on_both(python.join("python"), "web3_client.py");
}

#[test]
fn cast_run_forge_script_and_a_forking_anvil() {
    passes_on_both("node".into(), "foundry.mjs");
}

#[test]
fn replies_fit_the_schemas_of_the_execution_apis() {
    passes_on_both("node".into(), "schemas.mjs");
}
