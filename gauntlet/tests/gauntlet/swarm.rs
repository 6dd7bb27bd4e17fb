//! Many episodes at once: the same results however they are run, and each one's trouble its own.

use std::time::Duration;

use gauntlet::{Agent, Document, RunOptions, Stop, Turn};
use gauntlet_testkit::assert_has;
use serde::Deserialize;
use serde_json::json;

use crate::harness::gauntlet;
use crate::project::{Project, eventually};

#[test]
fn digests_are_equal_at_any_number_of_workers_and_differ_by_seed() {
    let project = Project::new();
    let [one, two, many] = ["-s", "-j 2", "-j 7"]
        .map(|workers| project.digests(&format!("run leveraged-crash dca-vs-lump-sum --seeds 6 {workers}")));
    assert_eq!((&one, &one), (&two, &many));
    assert_eq!(project.value("SELECT count(DISTINCT digest) FROM episodes"), 12);
}

#[test]
fn an_added_agent_leaves_prices_alone() {
    let project = Project::new();
    project.ok("run leveraged-crash --seeds 3");
    project.ok("run leveraged-crash --seeds 3 --set agents.added={builtin='dca',funds={USDC=9000},grant={tools=['swap']}}");
    let paths = "SELECT string_agg(reference::VARCHAR ORDER BY step, token) AS path FROM prices JOIN episodes USING (episode_id) GROUP BY episode_id";
    assert_eq!(project.column(&format!("SELECT count(*) FROM ({paths}) GROUP BY path")), [2, 2, 2]);
    assert_eq!(project.value("SELECT count(DISTINCT digest) FROM episodes"), 6);
}

#[test]
fn the_library_holds_on_seeds_that_it_was_not_written_for() {
    let project = Project::new();
    project.ok("run --seeds 7000..7012");
    let unchecked = "SELECT count(*) FROM episodes ANTI JOIN checks USING (episode_id)";
    assert_eq!(project.value(unchecked), 0);
    assert_eq!(
        project.value("SELECT count(DISTINCT scenario) FROM episodes"),
        gauntlet_scenarios::library::SCENARIOS.len()
    );
}

#[derive(Clone, Deserialize)]
struct Trouble {
    kind: String,
}

impl Agent for Trouble {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        match self.kind.as_str() {
            "panics" if turn.step() == 1 => panic!("out of ideas"),
            "hangs" => std::thread::sleep(Duration::from_secs(3_600)),
            "dawdles" => std::thread::sleep(Duration::from_millis(700)),
            _ => {}
        }
        Ok(())
    }
}

#[test]
fn a_panic_or_a_hang_costs_one_episode_and_real_time_earns_no_interest() {
    let scenario = r#"
duration = "1d"
step = "1d"
sweep."agents.bot.params.kind" = ["panics", "hangs", "dawdles", "hurries"]
[agents.bot]
builtin = "trouble"
funds.USDC = 1000000
setup = [{ tool = "aave_supply", args = { token = "USDC", amount = "all" } }]
"#;
    let project = Project::new();
    let batch = gauntlet()
        .with_agent::<Trouble>("trouble")
        .prepare(&[Document::parse("trouble", scenario).unwrap()])
        .unwrap();
    let options = RunOptions {
        db: project.path("grimoire.duckdb"),
        workers: Some(1),
        timeout: Duration::from_secs(6),
        ..RunOptions::default()
    };
    let summary = batch.run(&options, &mut ()).unwrap();
    let failures: Vec<_> = summary.failures.iter().map(|failure| failure.status).collect();
    assert_eq!((failures, summary.counts.passed, summary.exit_code()), (vec!["crashed", "timeout"], 2, 1));
    assert_has(&summary.failures[0].reason, &["agent `bot` at step 1", "out of ideas"]);
    let survivors = "SELECT count(DISTINCT digest) AS digests, min(pnl_usd) > 50 AS earned FROM episodes JOIN outcomes USING (episode_id)";
    assert_eq!(project.sql(survivors), [json!({ "digests": 1, "earned": true })]);
}

#[test]
fn a_killed_run_leaves_only_whole_episodes_and_its_lock_gets_a_plain_message() {
    let project = Project::new().with(
        "fails.toml",
        "seeds = 1_000_000\nduration = '9h'\nstep = '1h'\n[agents.a]\n[properties.no]\nfinally = 'false'",
    );
    let mut run = project.command("run fails.toml -s").stderr(std::process::Stdio::null()).spawn().unwrap();
    // A log is written once its episode is committed.
    eventually(|| project.path("gauntlet-logs").exists().then_some(()));
    assert_has(&project.run("run whale-impact").exits(3).stderr, &["locked by another program"]);
    run.kill().unwrap();
    run.wait().unwrap();
    let counts = "SELECT count(*) > 0 AND count(*) * 10 = (SELECT count(*) FROM marks) AND count(*) = (SELECT count(*) FROM checks) FROM episodes";
    assert_eq!(project.value(counts), true);
}
