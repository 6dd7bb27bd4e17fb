//! Fuzzing, and cutting failures down.

use std::collections::BTreeSet;

use gauntlet::Document;
use gauntlet_model::record::CallStatus;
use gauntlet_testkit::{assert_has, root};
use serde_json::{Value, json};

use crate::calls::tool;
use crate::harness::{record, to_toml};
use crate::own_things::vault_artifact;
use crate::project::{Project, Ran};

/// Shrinks the last failure, and checks that the file fails the same property when it is run on its own.
fn shrink(project: &Project, flags: &str, property: &str) -> Document {
    project.ok(&format!("shrink last-failed --out small.toml {flags}"));
    let elsewhere = Project::new().with("small.toml", project.read("small.toml"));
    elsewhere.run("run small.toml").exits(1);
    assert_eq!(elsewhere.column("SELECT property FROM checks WHERE NOT passed"), [property]);
    Document::load(&project.path("small.toml")).unwrap()
}

fn tools(document: &Document, agent: &str) -> Vec<Value> {
    document
        .get(&format!("agents.{agent}.plan"))
        .unwrap()
        .as_array()
        .unwrap()
        .iter()
        .map(|call| call["tool"].clone())
        .collect()
}

#[test]
fn a_failure_among_two_hundred_irrelevant_calls_shrinks_to_those_that_matter() {
    let noise = [
        tool("wrap", json!({ "amount": "0.001" })),
        tool("swap", json!({ "token_in": "USDC", "token_out": "WETH", "amount": "3" })),
        tool("approve", json!({ "token": "USDC", "spender": "aave_pool", "amount": "7" })),
        tool("portfolio", json!({})),
    ];
    let mut plan: Vec<Value> = noise.iter().cycle().take(200).cloned().collect();
    plan.insert(61, tool("aave_supply", json!({ "token": "WETH", "amount": "10" })));
    plan.insert(133, tool("aave_borrow", json!({ "token": "USDC", "amount": "23456.78" })));
    plan.iter_mut().enumerate().for_each(|(index, call)| call["at"] = json!(format!("{}m", index / 4 * 10)));
    let scenario = json!({
        "duration": "12h", "step": "10m",
        "market": { "WETH": { "model": "gbm", "volatility": "20%" } },
        "events": [{ "at": "1h", "fee_spike": { "l2": 5 } }, { "at": "9h..11h", "shock": { "token": "WETH", "change": "-45%" } }],
        "agents": {
            "bot": { "funds": { "ETH": 1, "WETH": 10, "USDC": 1000 }, "plan": plan, "grant": { "tools": ["*"] } },
            "bystander": { "builtin": "dca", "funds": { "USDC": 500 }, "grant": { "tools": ["swap"] } },
        },
        "properties": { "solvent": { "always": "net_worth_usd > 0" }, "safe": { "agent": "bot", "always": "min_health_factor >= 1" } },
    });
    let project = Project::new().with("s.toml", to_toml(&scenario));
    project.run("run s.toml").exits(1);
    let small = shrink(&project, "", "safe");
    assert_eq!(tools(&small, "bot"), ["aave_supply", "aave_borrow"]);
    let text = project.read("small.toml");
    assert!(
        ["bystander", "fee_spike", "gbm", "-45%", "23456.78"].iter().all(|gone| !text.contains(gone))
            && text.lines().count() < 30,
        "{text}"
    );
    assert_eq!(small.get("duration").unwrap(), "10m");
}

#[test]
fn a_fuzzer_finds_the_vaults_planted_bug_and_it_shrinks_to_three_calls_or_fewer() {
    let scenario = r#"
seeds = 4
duration = "20m"
step = "1m"
contracts.vault = { artifact = "Vault.json", args = ["USDC", 1_000_000_000_000] }
[agents.attacker]
fuzz = true
funds.USDC = 1000
grant = { tools = ["call", "vault_*"], contracts = ["vault"] }
[properties.no-free-money]
always = "net_worth_usd <= hold_usd + 1"
"#;
    let project = Project::new().with("s.toml", scenario).with("Vault.json", vault_artifact().to_string());
    project.run("run s.toml").exits(1);
    let calls = tools(&shrink(&project, "", "no-free-money"), "attacker");
    assert!((2..=3).contains(&calls.len()), "{calls:?}");
    assert_has(&project.read("small.toml"), &["transfer(address,uint256)", "\"self\""]);
}

#[test]
fn a_fuzzer_uses_every_tool_and_mostly_with_valid_arguments() {
    let scenario = "edition = 2\nduration = '200s'\nstep = '1s'\n[agents.other]\n[agents.bot]\nfuzz.calls = 5\nfunds = { ETH = 1e4, WETH = 100, USDC = 3e5, cbBTC = 1 }\n\
        grant = { tools = ['*'], contracts = ['*', 'morpho', 'vUSDC'], recipients = ['other'], max_loss_per_call = '0.05%' }";
    let record = record(scenario);
    let with =
        |status: CallStatus| record.history.tool_calls.iter().filter(move |call| call.status == status);
    let worked: BTreeSet<_> = with(CallStatus::Ok).map(|call| call.tool.as_str()).collect();
    let idle: Vec<_> =
        crate::harness::write_tools().into_iter().filter(|tool| !worked.contains(tool)).collect();
    assert!(idle.iter().all(|name| name.ends_with("_liquidate")), "{idle:?}");
    assert!(
        with(CallStatus::Invalid).count() < 150 && with(CallStatus::Ok).count() > 250,
        "{} {}",
        with(CallStatus::Invalid).count(),
        with(CallStatus::Ok).count()
    );
}

#[test]
fn an_agent_can_keep_its_script_and_a_branch_or_a_crash_shrinks_too() {
    let project = Project::new();
    Ran::of(project.command("run --seeds 1").arg(root().join("examples/naive-wrong-oracle.toml"))).exits(1);
    assert_eq!(
        shrink(&project, "--keep borrower", "never-liquidated").get("agents.borrower.builtin").unwrap(),
        "aave-guard"
    );

    project.ok("run leveraged-crash --seeds 1");
    project.run("branch last --at 4 --seeds 2 --set agents.guarded.builtin=hold").exits(1);
    assert!(shrink(&project, "", "never-liquidatable").get("agents.unguarded").is_none());

    project.write("s.toml", "duration = '9h'\nstep = '1h'\n[agents.idle]\n[agents.bot]\nscript = \x27\x27\x27\nif step == 3 { throw `at ${step}`; }\n\x27\x27\x27");
    project.run("run s.toml").exits(1);
    let small = project.ok("shrink last-failed");
    assert_has(&small, &["duration = \"3h\"", "throw `at ${step}`"]);
    assert_has(&project.with("small.toml", small).run("run small.toml").exits(1).stdout, &["at 3"]);
}

#[test]
fn a_random_path_shrinks_to_the_least_fall_that_liquidates() {
    let scenario = r#"
duration = "30d"
step = "1d"
seeds = "7..8"
market.cbBTC = { model = "gbm", volatility = "50%" }
properties.no-liq.finally = "liquidations = 0"
[agents.b]
funds = { cbBTC = "5" }
setup = [
 { tool = "morpho_supply", args = { market = "cbBTC/USDC", token = "cbBTC", amount = "all" } },
 { tool = "morpho_borrow", args = { market = "cbBTC/USDC", amount = "300000" } },
]
"#;
    let project = Project::new().with("s.toml", scenario);
    project.run("run s.toml").exits(1);
    let small = shrink(&project, "", "no-liq");
    let [_, end] = &small.get("market.cbBTC.points").unwrap().as_array().unwrap()[..] else { panic!() };
    let fall: f64 = end[1].as_str().unwrap().trim_end_matches('%').parse().unwrap();
    // Interest takes a little of the room.
    assert!((fall - 100.0 * (300_000.0 / (5.0 * 90_000.0 * 0.86) - 1.0)).abs() < 0.5, "{fall}");
}

#[test]
fn the_position_and_what_broke_it_stay_unless_any_way_will_do() {
    let scenario = r#"
edition = 2
duration = "6h"
step = "1h"
events = [{ at = "1h", fee_spike = { l2 = 5 } }, { at = "3h", shock = { token = "WETH", change = "-20%" } }]
properties.pays.finally = "pnl_usd > 0 AND calls > 0"
[agents.b]
funds = { USDC = 30000 }
grant.tools = ["*"]
plan = [
 { at = "0h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = "all" } },
 { at = "1h", tool = "aave_supply", args = { token = "WETH", amount = "all" } },
 { at = "1h", tool = "approve", args = { token = "USDC", spender = "aave_pool", amount = "7" } },
 { at = "2h", tool = "aave_borrow", args = { token = "USDC", amount = "10000" } },
]
"#;
    let project = Project::new().with("s.toml", scenario);
    project.run("run s.toml").exits(1);
    let small = shrink(&project, "", "pays");
    assert_eq!(tools(&small, "b"), ["swap", "aave_supply", "aave_borrow"]);
    assert_eq!(small.get("properties.pays").unwrap(), &json!({ "finally": "pnl_usd > 0 AND calls > 0" }));
    let text = project.read("small.toml");
    assert!(text.contains("shock") && !text.contains("fee_spike"), "{text}");
    let bare = shrink(&project, "--any-way", "pays");
    assert!(bare.get("agents.b.plan").or(bare.get("events")).is_none());
}
