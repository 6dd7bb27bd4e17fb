//! The guides' own commands, run as a reader would type them.

use gauntlet_testkit::{assert_has, data, root};

use crate::project::{Project, Ran};

/// A block marked `file=NAME` is saved. An `sh` block must succeed, or end as `exit=N` says. Each line of a
/// `text` block must be in what the last one printed.
fn follow(guide: &str) {
    follow_in(Project::new(), guide);
}

fn follow_in(project: Project, guide: &str) {
    let bin = std::path::Path::new(env!("CARGO_BIN_EXE_gauntlet")).parent().unwrap();
    let project = project.with_env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    let (text, mut printed) = (std::fs::read_to_string(root().join("docs").join(guide)).unwrap(), None);
    for block in text.split("```").skip(1).step_by(2) {
        let (marks, body) = block.split_once('\n').unwrap();
        let mark = |key: &str| marks.split(' ').find_map(|mark| mark.strip_prefix(key));
        if let Some(file) = mark("file=") {
            project.write(file, body);
        } else if marks.starts_with("sh") {
            let code = mark("exit=").map_or(0, |code| code.parse().unwrap());
            printed = Some(Ran::of(project.program("sh").args(["-ec", body])).exits(code).all());
        } else if marks == "text" {
            assert_has(printed.as_ref().unwrap(), &body.lines().map(str::trim).collect::<Vec<_>>());
        }
    }
    assert!(printed.is_some());
}

#[test]
fn from_init_to_a_script_on_a_price_file() {
    follow("guide-own-strategy.md");
}

#[test]
fn from_a_failed_run_to_a_fix() {
    follow("guide-failure-to-fix.md");
}

#[test]
fn sizing_a_leveraged_position() {
    follow("guide-sizing.md");
}

#[test]
fn from_a_real_price_file_to_a_decision_on_a_hedged_lp() {
    let Some(file) = data("prices/binance-eth-1h-2025-10.csv") else { return };
    follow_in(Project::new().with("scenarios/eth.csv", std::fs::read(file).unwrap()), "guide-hedged-lp.md");
}

#[test]
fn each_query_of_the_cookbook_has_an_answer() {
    let (project, text) = (Project::new(), std::fs::read_to_string(root().join("docs/cookbook.md")).unwrap());
    project.ok("run --seeds 3");
    let queries: Vec<_> =
        text.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(queries.len(), 10);
    queries.iter().for_each(|query| assert!(!project.sql(query).is_empty(), "{query}"));
}
