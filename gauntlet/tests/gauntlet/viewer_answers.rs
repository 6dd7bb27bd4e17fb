//! What the viewer tells, held to the command line and to sums of the test's own.

use gauntlet_testkit::{assert_close, assert_has, assert_within_share};
use serde_json::{Value, json};

use crate::old_data::fixture;
use crate::project::{Project, Ran};
use crate::viewed::{Viewed, branch_of, project_with_loan};

/// It gains on some seeds, and loses on others.
const COIN: &str = "edition = 2\nduration = '2h'\nstep = '1h'\nseeds = 40
    market.WETH = { model = 'gbm', volatility = '80%' }
    agents.holder.funds.WETH = 1
    agents.saver.funds.USDC = 1
    [properties.gains]
    agent = 'holder'
    finally = 'pnl_usd > 0'";

fn each(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn each_verdict_is_what_the_run_exited_with() {
    let project = Project::new()
        .with("s.toml", COIN)
        .with("bare.toml", "duration = '1h'\nstep = '1h'\nagents.a.funds.USDC = 1");
    let viewed = Viewed::start(&project);
    for (command, code, verdict) in [
        ("run s.toml", 1, "failed"),
        ("run s.toml --set properties.gains.min_pass_rate=10%", 0, "passed"),
        ("run s.toml --set properties.gains.min_pass_rate=90%", 1, "failed"),
        ("run s.toml --set properties.gains.finally=1=1", 0, "passed"),
        ("run s.toml --set properties.gains.finally=1=1 --seeds 50 --resume", 0, "passed"),
        ("run s.toml --seeds 45 --resume", 1, "failed"),
        ("run s.toml --set properties.gains.finally=nullif(1,1)=1", 3, "incomplete"),
        ("run bare.toml --set agents.a.script=\"throw(1);\\n\"", 1, "failed"),
        ("run bare.toml", 0, "unjudged"),
        ("run s.toml --set properties.gains.finally=1=1 --set agents.saver.funds.cbBTC=1", 0, "passed"),
    ] {
        let printed: Value =
            serde_json::from_str(&project.run(&format!("{command} --json")).exits(code).stdout).unwrap();
        let run = viewed.newest_run();
        assert_eq!([&run["verdict"], &run["run_id"]], [&json!(verdict), &printed["run_id"]], "{command}");
        for key in ["episodes", "passed", "failed", "crashed", "error", "with_caveats"] {
            assert_eq!(run["tally"][key], printed[key], "{command}: {key}");
        }
    }
    assert_eq!(viewed.newest_run()["tally"]["caveat_kinds"], json!(["no_price_path"]));

    project.ok("run s.toml --set properties.gains.finally=1=1 --seeds 100..110 --shard 1/2 --db half.duckdb");
    project.run("merge half.duckdb");
    let merged = viewed.newest_run();
    assert_eq!([&merged["verdict"], &merged["not_run"]], [&json!("incomplete"), &json!(5)]);

    let mut killed = viewed.beside_a_run(&project);
    killed.0.kill().unwrap();
    killed.0.wait().unwrap();
    let run = viewed.newest_run();
    assert_eq!(run["verdict"], "incomplete");
    assert_eq!(run["not_run"].as_u64().unwrap() + run["tally"]["episodes"].as_u64().unwrap(), 1_000_000);
}

#[test]
fn episodes_are_sorted_filtered_and_ranked_over_the_whole_run() {
    let project = Project::new().with("s.toml", COIN);
    project.run("run s.toml --seeds 1500").exits(1);
    let viewed = Viewed::start(&project);
    let run = viewed.newest_run()["run_id"].take();
    let list = |changes: Value| {
        let mut listing = json!({
            "run": run, "variant": "", "status": "", "agent": "", "text": "", "sort": "", "descending": false, "page": 0,
        });
        listing.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        viewed.ask("episodes", listing)
    };
    let by_pnl = project.column("SELECT episode_id FROM outcomes WHERE agent = 'holder' ORDER BY pnl_usd");
    let losers = project.value("SELECT count(*) FROM outcomes WHERE agent = 'holder' AND pnl_usd <= 0");
    assert_eq!(
        each(&list(json!({ "sort": "pnl_usd", "page": 1 }))["episodes"], "episode_id"),
        by_pnl[25..50]
    );
    let best = list(json!({ "sort": "pnl_usd", "descending": true, "agent": "holder" }));
    assert_eq!(best["episodes"][0]["episode_id"], by_pnl[1_499]);
    assert_eq!(list(json!({ "sort": "seed", "descending": true }))["episodes"][0]["seed"], "1499");
    assert_eq!(
        [&list(json!({ "status": "not-passed" }))["total"], &list(json!({ "text": "GAINS" }))["total"]],
        [&losers; 2]
    );
    assert_eq!(each(&list(json!({ "text": " 12" }))["episodes"], "seed"), ["12"]);
    assert_eq!(list(json!({ "text": "' OR true --", "sort": "1; DROP TABLE runs" }))["total"], 0);

    let variant = &viewed.ask("figures", json!({ "run": run }))["scenarios"][0]["inputs_id"];
    let points = viewed.ask("distribution", json!({ "run": run, "variant": variant, "agent": "holder" }));
    let points: Vec<_> =
        points.as_array().unwrap().iter().filter(|point| point["figure"] == "pnl_usd").collect();
    assert!((400..1_500).contains(&points.len()));
    assert_eq!(
        [&points[0]["episode_id"], &points[points.len() - 1]["episode_id"]],
        [&by_pnl[0], &by_pnl[1_499]]
    );
    for point in points {
        let rank = by_pnl.iter().position(|id| *id == point["episode_id"]).unwrap() + 1;
        assert_close(point["share"].as_f64().unwrap(), rank as f64 / 1_500.0, 1e-12);
    }
}

#[test]
fn what_is_left_of_a_grant_and_each_range_are_found_by_running_it_again() {
    let scenario = r#"
        duration = "4h"
        step = "1h"
        [agents.buyer]
        funds.USDC = 1000
        grant = { tools = ["swap"], spend = { USDC = 250 }, until = "3h" }
        plan = [{ every = "1h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = 100 } }]
        [agents.provider]
        funds = { USDC = 3000, WETH = 1 }
        grant.tools = ["lp_*"]
        plan = [
          { at = "1h", tool = "lp_add", args = { base_amount = "0.5", lower = 2700, upper = 3300 } },
          { at = "3h", tool = "lp_remove" },
        ]"#;
    let project = Project::new().with("s.toml", scenario);
    project.ok("run s.toml");
    let viewed = Viewed::start(&project);
    let found = viewed.ask("unstored", json!({ "episode": "last" }));
    let ends = project.value("SELECT epoch(time)::BIGINT FROM steps WHERE step = 3");
    let left = |usdc: &str, until: &Value| json!({ "spend": { "USDC": usdc }, "until": until });
    assert_eq!(
        found["grants"],
        json!({ "buyer": [[0, left("150", &ends)], [1, left("50", &ends)], [3, left("50", &json!(0))]] })
    );
    let [range] = &found["ranges"].as_array().unwrap()[..] else { panic!("{found}") };
    assert_eq!([&range["agent"], &range["steps"]], [&json!("provider"), &json!([1, 2])]);
    // The pool's ticks are 0.1% apart.
    assert_within_share(range["prices"][0].as_f64().unwrap(), 2_700.0, 0.001);
    assert_within_share(range["prices"][1].as_f64().unwrap(), 3_300.0, 0.001);

    let marks = &viewed.ask("episode", json!({ "episode": "last" }))["marks"];
    for mark in [
        ("call", "buyer", json!([0, 1])),
        ("denial", "buyer", json!([2, 3, 4])),
        ("call", "provider", json!([1, 3])),
    ] {
        assert!(
            marks.as_array().unwrap().contains(&json!({ "kind": mark.0, "agent": mark.1, "steps": mark.2 })),
            "{marks}"
        );
    }
}

#[test]
fn futures_that_share_their_past_are_drawn_whole_and_a_branch_of_one_is_in_the_tree() {
    let project = project_with_loan();
    project.run("run loan.toml --seeds 1").exits(1);
    let viewed = Viewed::start(&project);
    let parent = project.value("SELECT episode_id FROM episodes");
    let parent = parent.as_str().unwrap();
    let mut futures = branch_of(parent, 24, &[]);
    futures["futures"] = 110.into();
    let run = viewed.ask("branch", futures)["run_id"].take();
    assert_ne!(project.value("SELECT count(*) FROM store.pasts"), 0);

    let compared = viewed.ask("comparison", json!({ "episode": parent, "over": run }));
    let others = each(&compared["others"], "episode_id");
    assert_eq!((others.len(), &compared["difference"]["step"]), (100, &json!(24)));
    let future = others[7].as_str().unwrap();
    let lines = viewed.ask("series", json!({ "episode": parent, "agents": ["borrower"], "others": others }));
    let line =
        lines.as_array().unwrap().iter().find(|line| line["episode_id"] == future && line["kind"] == "worth");
    let stored = project
        .column(&format!("SELECT net_worth_usd FROM marks WHERE episode_id = '{future}' ORDER BY step"));
    assert_eq!([&line.unwrap()["values"], &line.unwrap()["steps"]], [&json!(stored), &json!(null)]);
    let moments = viewed.ask("moments", json!({ "episode": future, "from": -1, "to": 0 }));
    assert_eq!(each(&moments["tool_calls"], "tool"), ["aave_supply", "aave_borrow"]);

    let twin = viewed.ask("branch", branch_of(future, 30, &[]))["episode_id"].take();
    assert_eq!(viewed.ask("comparison", json!({ "episode": twin, "over": null }))["difference"], json!(null));
    let tree = viewed.ask("tree", json!({ "episode": twin }));
    assert_eq!(each(&tree, "episodes"), [1, 110, 1]);
    assert_eq!(
        [&tree[2]["parent_run"], &tree[2]["parent_id"], &tree[2]["is_current"]],
        [&run, &json!(future), &json!(true)]
    );
    assert_has(&viewed.refusal("branch", branch_of(parent, 50, &[])), &["out of range"]);
    assert_has(
        &viewed.refusal("branch", branch_of(parent, 1, &["agents.borower.params.x=1"])),
        &["borrower"],
    );
}

#[test]
fn the_first_releases_grimoire_is_viewed_as_it_is() {
    let old = fixture("1/grimoire.duckdb.gz");
    let project =
        Project::uncached().with("grimoire.duckdb", &old).with_copy_of("gauntlet/tests/fixtures/source");
    let viewed = Viewed::start(&project);
    let run = viewed.newest_run();
    assert_eq!(run["has_caveats_checked"], false);
    assert_eq!(viewed.ask("figures", json!({ "run": run["run_id"] }))["episodes"], run["tally"]["episodes"]);
    let episode = viewed.ask("episode", json!({ "episode": "last" }));
    let id = &episode["episode_id"];
    let agents = each(&episode["outcomes"], "agent");
    assert_ne!(viewed.ask("series", json!({ "episode": id, "agents": agents, "others": [] })), json!([]));
    let calls = viewed.ask("moments", json!({ "episode": id, "from": -1, "to": 9 }))["tool_calls"].take();
    let stored = project.column(&format!(
        "SELECT tool FROM tool_calls WHERE episode_id = '{}' ORDER BY seq",
        id.as_str().unwrap()
    ));
    assert_eq!(each(&calls, "tool"), stored);
    viewed.ask("unstored", json!({ "episode": id }));
    let schema = viewed.ask("schema", json!({}));
    assert_eq!(schema["questions"].as_array().unwrap().len(), 10);
    for query in each(&schema["questions"], "query") {
        let printed =
            Ran::of(project.command("sql --format csv").arg(query.as_str().unwrap())).exits(0).stdout;
        let saved = viewed.ask("csv", json!({ "query": query }));
        assert_eq!(saved.as_str().unwrap().lines().count(), printed.lines().count());
    }
    assert!(std::fs::read(project.path("grimoire.duckdb")).unwrap() == old);
}
