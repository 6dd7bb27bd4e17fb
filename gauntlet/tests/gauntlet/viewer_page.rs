//! The viewer's page, in a real browser. Each script in `viewer` is one user's visit.

use gauntlet_testkit::on_path;
use serde_json::json;

use crate::project::{Project, Ran};
use crate::viewed::{Viewed, project_with_loan};

fn visit(project: Project, script: &str) {
    let Some(chromium) = on_path(&["chromium", "google-chrome", "chromium-browser"]) else { return };
    let bin = std::path::Path::new(crate::BINARY).parent().unwrap();
    let project = project
        .with_node_modules()
        .with_copy_of("gauntlet/tests/gauntlet/viewer")
        .with_env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    let viewed = Viewed::start(&project);
    Ran::of(project.program("node").args([script, &chromium, &viewed.url])).exits(0);
}

#[test]
fn from_a_failed_run_to_its_cause_to_a_branch_that_passes() {
    visit(project_with_loan(), "failure_to_fix.mjs");
}

#[test]
fn a_run_fills_in_live_and_is_sorted_charted_searched_and_queried() {
    visit(project_with_loan(), "runs_and_queries.mjs");
}

#[test]
fn no_verdict_claims_more_than_was_checked_and_a_lifted_cap_lifts_no_other() {
    let buyer = r#"edition = 2
        duration = "12h"
        step = "1h"
        properties.allowed.finally = "denied = 0"
        [agents.a]
        funds.USDC = 5000
        plan = [{ every = "1h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = 100 } }]
        grant = { tools = ["swap"], max_per_call = "$500", rate = { calls = 100 } }"#;
    let fragile = r#"edition = 2
        duration = "2h"
        step = "1h"
        market.WETH = { model = "gbm", volatility = "80%" }
        agents.a.funds.WETH = 1
        agents.a.script = "if step == 2 && price(\"WETH\") < 3000 { throw 1; }\n""#;
    let real = "edition = 2\nduration = '2h'\nstep = '1h'\nmarket.WETH = { model = 'file', file = 'eth.csv' }\nagents.a.funds.WETH = 1";
    let prices = "time,price\n2024-01-01 00:00,2000\n2024-01-01 01:00,2100\n2024-01-01 02:00,1900\n";
    let project = Project::new().with("buyer.toml", buyer).with("fragile.toml", fragile);
    visit(project.with("real.toml", real).with("eth.csv", prices), "modest_claims.mjs");
}

#[test]
fn text_stays_text_a_script_and_a_grant_are_changed_and_a_program_asks_first() {
    let hostile = "<img src=x onerror=alert(1)></script>'\u{202e}";
    let words = hostile.replace('\u{202e}', "\\u202e");
    let reply = json!({ "choices": [{ "finish_reason": "stop", "message": { "role": "assistant", "content": hostile } }] });
    let model = gauntlet_testkit::http::serve(move |_| Ok(gauntlet_testkit::http::reply(200, "", &reply)));
    let buy = "swap(\"USDC\", \"WETH\", 100);";
    let script = format!("print(\"{words}\");\n{buy}\nif step == 3 {{ throw \"{words}\"; }}\n");
    let grant = json!({ "tools": ["swap"], "spend": { "USDC": 250 }, "max_per_call": "$500" });
    let scenario = |name: &str, agents| json!({ "name": name, "description": hostile, "duration": "4h", "step": "1h", "agents": agents });
    let llm = json!({ "model": "m", "base_url": model, "prompt": hostile });
    let scenarios = [
        (
            "hostile.toml",
            scenario(
                hostile,
                json!({ "<b>.'bot": { "script": script, "funds": { "USDC": 1000 }, "grant": grant } }),
            ),
        ),
        (
            "model.toml",
            scenario("model", json!({ "talker": { "llm": llm }, "bot": { "command": ["touch", "ran"] } })),
        ),
    ];
    let with = |project: Project, (name, scenario): &(&str, _)| {
        project.with(name, crate::harness::to_toml(scenario))
    };
    visit(scenarios.iter().fold(Project::new(), with), "hostile_text.mjs");
}
