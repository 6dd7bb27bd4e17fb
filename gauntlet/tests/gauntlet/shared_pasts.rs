//! Many futures store their past once, and every question gets the answer that it would if each had a copy.

use gauntlet_testkit::assert_has;
use serde_json::Value;

use crate::project::{Project, Ran};

const SCENARIO: &str = r#"
edition = 2
duration = "110h"
step = "1h"
market.WETH = { model = "gbm", volatility = "80%" }
events = [{ at = "50h", shock = { token = "WETH", change = "-30%" } }]
properties.solvent.always = "net_worth_usd > 0"
[agents.a]
funds = { WETH = 1, USDC = 1000 }
setup = [
  { tool = "aave_supply", args = { token = "WETH", amount = "all" } },
  { tool = "aave_borrow", args = { token = "USDC", amount = "99%" } },
]
grant.tools = ["swap"]
script = """
if step % 9 == 1 { swap("USDC", "WETH", 10); print(step); record("price", price("WETH")); transfer("USDC", "aave_pool", 1); }
"""
"#;

const RELATIONS: &str = "steps prices pools tool_calls txs logs holdings marks events metrics rates extremes \
                         outcomes checks swaps liquidations transfers denials";

/// With 30 futures from step 100: all at once, which shares their past, or in lots that are too small to.
fn branched(lots: &[&str]) -> Project {
    let project = Project::new().with("s.toml", SCENARIO);
    project.ok("run s.toml");
    let parent = project.value("SELECT episode_id FROM episodes");
    for seeds in lots {
        project.ok(&format!("branch {} --at 100 --seeds {seeds}", parent.as_str().unwrap()));
    }
    project
}

/// For each table and view, the number of its rows and a hash of them, with each episode known by its digest.
fn contents(project: &Project) -> Vec<Value> {
    let of = |relation: &str| {
        format!(
            "SELECT '{relation}', count(*), md5(string_agg(row::VARCHAR, '' ORDER BY row::VARCHAR)) FROM (
                 SELECT e.digest AS episode, t.* EXCLUDE (episode_id) FROM {relation} t JOIN episodes e USING (episode_id)) row"
        )
    };
    let rows = project.sql(&RELATIONS.split_whitespace().map(of).collect::<Vec<_>>().join(" UNION ALL "));
    assert!(rows.iter().all(|row| row["count_star()"] != 0), "{rows:?}");
    rows
}

fn stored_marks(project: &Project) -> Value {
    project.value("SELECT sum(estimated_size)::INT FROM duckdb_tables() WHERE table_name LIKE '%marks'")
}

#[test]
fn queries_replays_merges_and_changes_go_as_with_plain_tables() {
    let (shared, plain) = (branched(&["30"]), branched(&["0..15", "15..30"]));
    assert_eq!([stored_marks(&shared), stored_marks(&plain)], [111 + 100 + 30 * 11, 31 * 111]);
    let expected = contents(&plain);
    assert_eq!(contents(&shared), expected);
    assert_eq!(shared.ok("sql --schema"), plain.ok("sql --schema"));
    shared.ok("replay last");
    shared.ok("report");
    let story = |project: &Project| {
        let id = project.value("SELECT episode_id FROM episodes WHERE seed = 7");
        let shown = project.ok(&format!("show {}", id.as_str().unwrap()));
        shown
            .lines()
            .filter(|line| line.contains("swap") || line.contains("liquidat"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_has(&story(&shared), &["swap"]);
    assert_eq!(story(&shared), story(&plain));

    let merged = Project::new();
    Ran::of(merged.command("merge").arg(shared.path("grimoire.duckdb"))).exits(0);
    assert_eq!(contents(&merged), expected);
    assert_eq!(story(&merged), story(&plain));

    Ran::of(shared.command("sql --write").arg("DELETE FROM marks WHERE step > 1000")).exits(0);
    assert_eq!(contents(&shared), expected);
    assert_eq!(story(&shared), story(&plain));
    assert_eq!(shared.ok("sql --schema"), plain.ok("sql --schema"));
}

#[test]
fn later_runs_are_added_beside_a_shared_past_and_it_goes_with_its_last_future() {
    let project = branched(&["30"]);
    project.ok("run s.toml --seeds 5..7");
    project.ok("replay last");
    assert_eq!(project.value("SELECT count(*) FROM marks"), 33 * 111);
    project.ok("runs delete previous");
    assert_eq!(project.value("SELECT count(*) FROM marks"), 3 * 111);
    assert_eq!(project.value("SELECT count(*) FROM store.past_marks"), 0);
}
