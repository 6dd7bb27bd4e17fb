//! One episode must never take the process down, and a long one must cost no more a step than a short one.

use std::io::Write;

use gauntlet::Episode;
use gauntlet_testkit::{assert_has, compile};
use serde_json::json;

use crate::harness::{anvil_engine, record, stage};
use crate::project::{Project, Ran};

const GREEDY: &str = r#"
pragma solidity ^0.8.0;
contract Greedy {
    uint256 next;
    function logs() external { for (uint256 i; i < 30; i++) { assembly { log0(0, 50000) } } }
    function slots(uint256 start) external view returns (uint256 sum) {
        for (uint256 i; i < 6000; i++) { assembly { sum := add(sum, sload(add(mul(start, 6000), i))) } }
    }
}"#;

/// The first variant's script passes a limit, and the second's does nothing. Gives the first's status and error.
fn beside_a_good_episode(script: &str) -> String {
    let scenario = r#"
edition = 2
duration = "1h"
step = "1m"
contracts.greedy.artifact = "Greedy.json"
sweep."agents.a.script" = ["greedy.rhai", "modest.rhai"]
[agents.a]
funds.USDC = 1000
grant = { tools = ["call"], contracts = ["greedy"] }
"#;
    let project = Project::new()
        .with("s.toml", scenario)
        .with("Greedy.json", compile(GREEDY, "Greedy").to_string())
        .with("greedy.rhai", script)
        .with("modest.rhai", "let nothing = 0;");
    within_4_gb(&project, "run s.toml -j 1");
    let ends =
        project.column("SELECT concat_ws(': ', status, error) FROM episodes ORDER BY variant::VARCHAR");
    assert_eq!(ends[1], "passed");
    ends[0].as_str().unwrap().to_owned()
}

fn within_4_gb(project: &Project, args: &str) -> Ran {
    let command = format!("ulimit -v 4000000 2>/dev/null; exec \"$0\" {args}");
    Ran::of(project.program("sh").args(["-c", &command, crate::BINARY]))
}

#[test]
fn endless_logs_end_their_episode_alone() {
    let end = beside_a_good_episode(r#"loop { call_contract("greedy", "logs"); }"#);
    assert_has(&end, &["crashed", "logs are over the limit of"]);
}

#[test]
fn endless_text_ends_its_episode_alone() {
    for (doublings, flood) in [(11, "print(text)"), (17, "tool(\"price\", #{ note: text })")] {
        let script =
            format!("let text = \"🦀\"; for i in 0..{doublings} {{ text += text; }} loop {{ {flood}; }}");
        assert_has(&beside_a_good_episode(&script), &["crashed", "over the limit of 1 GiB"]);
    }
}

#[test]
fn endless_state_ends_its_episode_alone() {
    let end = beside_a_good_episode(r#"for i in 0..9000 { read("greedy", "slots", [i]); }"#);
    assert_has(&end, &["error", "state that it has read or made is over the limit of 256 MiB"]);
}

#[test]
fn a_script_that_hoards_ends_its_episode_alone() {
    let text = r#"let text = "x"; for i in 0..19 { text += text; }"#;
    for (hoard, words) in [
        ("for i in 0..100000 { memory[`k${i}`] = text + i; }", "more than the limit of 256 MiB in one turn"),
        ("let own = #{}; loop { try { own[`k${random()}`] = text + 1; } catch {} }", "256 MiB in one turn"),
        ("for i in 0..100 { memory[`k${step} ${i}`] = text + i; }", "`memory` is over the limit of 256 MiB"),
    ] {
        assert_has(&beside_a_good_episode(&format!("{text}\n{hoard}")), &["crashed", "greedy.rhai", words]);
    }
}

#[test]
fn values_nested_as_deep_as_a_script_can_go_end_no_more_than_its_episode() {
    let closures = "let chain = |x| x; loop { let last = chain; chain = |x| last; }";
    assert_has(&beside_a_good_episode(closures), &["crashed", "the limit of"]);
    let arrays = "for i in 0..100 { memory.all = [memory.all]; }";
    assert_has(&beside_a_good_episode(arrays), &["crashed", "nested deeper than the limit of 1,000"]);
}

#[test]
fn a_packed_file_is_refused_before_it_is_held() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&vec![b'0'; 1 << 20]).unwrap();
    let scenario =
        "duration = '1h'\nstep = '1h'\nmarket.WETH = { model = 'file', file = 'eth.csv.gz' }\n[agents.a]";
    let project =
        Project::new().with("s.toml", scenario).with("eth.csv.gz", packer.finish().unwrap().repeat(4_096));
    assert_has(&within_4_gb(&project, "validate s.toml").exits(2).stderr, &["over the limit of 512 MiB"]);
}

#[test]
fn a_closed_position_has_one_last_row_of_zero() {
    let scenario = r#"
edition = 2
duration = "2d"
step = "15m"
market.WETH = { model = "gbm", volatility = "80%" }
[agents.lp]
builtin = "range-lp"
params.width = "1%"
funds.USDC = 10000
grant.tools = ["lp_*", "swap"]
"#;
    let project = Project::new().with("s.toml", scenario);
    project.ok("run s.toml");
    let positions = project.sql(
        "WITH by_step AS (SELECT position, step, sum(amount) = 0 AS is_empty FROM holdings WHERE position IS NOT NULL GROUP BY ALL)
         SELECT count(*) FILTER (is_empty) AS empty_steps, arg_max(is_empty, step) AS ends_empty
         FROM by_step GROUP BY position ORDER BY min(step)",
    );
    let (open, closed) = positions.split_last().unwrap();
    assert_eq!(*open, json!({ "empty_steps": 0, "ends_empty": false }));
    assert!(closed.len() > 10);
    closed.iter().for_each(|position| assert_eq!(*position, json!({ "empty_steps": 1, "ends_empty": true })));
    let gap = "SELECT max(abs(net_worth_usd + gas - held)) FROM marks
               JOIN (SELECT step, sum(usd) AS held FROM holdings GROUP BY ALL) USING (step),
               LATERAL (SELECT sum(fee_usd) AS gas FROM txs WHERE txs.step <= marks.step)";
    assert!(project.value(gap).as_f64().unwrap() < 1e-6);
}

/// The embedded engine values many positions in lots that it remembers, and anvil values each afresh.
#[test]
fn many_positions_are_valued_alike_on_both_engines() {
    let scenario = r#"
edition = 2
duration = "1h"
step = "1h"
market.WETH = { model = "points", points = [["1h", 3050]] }
[agents.lp]
funds = { USDC = 1e6, WETH = 100 }
grant = { tools = ["lp_*", "swap"], max_loss_per_call = "1%" }
script = """
if step > 0 { return; }
let opened = [];
for i in 1..=34 { opened.push(lp_add(#{ base: "WETH", quote: "USDC", lower: `-${i}%`, upper: "3%", base_amount: 1 }).position); }
record("worth", net_worth());
swap("USDC", "WETH", 50000);
record("worth", net_worth());
lp_remove(#{ position: opened[3] });
record("worth", net_worth());
lp_collect(#{ position: opened[7] });
record("worth", net_worth());
"""
"#;
    let ours = record(scenario);
    let anvils = Episode::new(stage(scenario), 0, &anvil_engine()).unwrap().finish();
    assert!(
        ours.history.tool_calls.iter().all(|call| call.reason.is_none()),
        "{:?}",
        ours.history.tool_calls
    );
    assert_eq!((ours.digest, &ours.history.metrics), (anvils.digest, &anvils.history.metrics));
}
