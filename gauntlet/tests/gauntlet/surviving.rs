//! Whatever ends a run, the grimoire has only whole episodes, and the rest can be run.

use std::process::Stdio;
use std::time::Duration;

use gauntlet_testkit::{assert_has, clients};
use rand::Rng;
use serde_json::Value;

use crate::judging::RISKY;
use crate::project::{Project, Ran, Running, eventually};

const RUN: &str = "run risky.toml --seeds 1500";
const DIGESTS: &str = "SELECT digest FROM episodes ORDER BY seed";

fn project() -> Project {
    Project::new().with("risky.toml", RISKY)
}

/// The digests of a run that nothing disturbed.
fn undisturbed() -> &'static [Value] {
    static ALL: std::sync::LazyLock<Vec<Value>> = std::sync::LazyLock::new(|| {
        let project = project();
        project.run(RUN).exits(1);
        project.column(DIGESTS)
    });
    &ALL
}

/// Gives how many episodes there are.
fn assert_whole(project: &Project) -> u64 {
    let counts = [("marks", 18), ("steps", 9), ("outcomes", 2), ("checks", 1), ("tool_calls", 2)]
        .map(|(table, rows)| format!("count(*) * {rows} = (SELECT count(*) FROM {table})"));
    let found = project.sql(&format!(
        "SELECT count(*) AS n, {} AND count(*) = count(DISTINCT seed) AS whole FROM episodes",
        counts.join(" AND ")
    ));
    assert_eq!(found[0]["whole"], true);
    found[0]["n"].as_u64().unwrap()
}

fn assert_resumes(project: &Project) {
    let stored = assert_whole(project);
    let resumed = project.run(&format!("{RUN} --resume")).exits(1);
    assert_has(
        &resumed.all(),
        &["1,500 episodes: ", &format!("Running {}", gauntlet_model::text::count(1_500 - stored, "episode"))],
    );
    assert_eq!(project.column(DIGESTS), undisturbed());
    assert_has(&project.ok("report --format text"), &["of 1,500 episodes"]);
    project.ok("replay last-failed");
}

#[test]
fn ctrl_c_keeps_what_has_finished() {
    let project = project();
    let mut run = project.start("run risky.toml --seeds 900000");
    eventually(|| project.path("gauntlet-logs").exists().then_some(()));
    run.signal("INT");
    let told = std::io::read_to_string(run.0.stdout.take().unwrap()).unwrap();
    assert_eq!(run.0.wait().unwrap().code(), Some(3));
    assert_has(
        &told,
        &[&gauntlet_model::text::count(assert_whole(&project), "episode"), "--resume runs them"],
    );
    assert_eq!(project.value("SELECT count(digest) = count(*) FROM episodes"), true);
    assert!(!project.path("grimoire.duckdb.wal").exists());
}

#[test]
fn a_kill_at_any_moment_costs_nothing_that_was_stored() {
    let (project, moments) = (project(), &mut gauntlet_model::stream(0, "kills"));
    let mut stored = 0;
    for round in 0..14 {
        let run = Running(
            project
                .command(&format!("{RUN} --resume"))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        // The first kills come while the file is being made.
        std::thread::sleep(Duration::from_millis(moments.random_range(0..100 + round * 90)));
        drop(run);
        if project.path("grimoire.duckdb").exists() {
            let now = assert_whole(&project);
            assert!(now >= std::mem::replace(&mut stored, now));
        }
    }
    assert_resumes(&project);
}

#[test]
fn a_full_disk_is_told_and_leaves_whole_episodes() {
    let sizes = &mut gauntlet_model::stream(0, "disks");
    for _ in 0..3 {
        let project = project();
        project.run("run risky.toml --seeds 3");
        // Writes past this many blocks of 512 bytes fail, as they do on a full disk.
        let capped =
            format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" {RUN} --resume", sizes.random_range(200..9_000));
        let ran =
            Ran::of(project.program("sh").args(["-c", &capped, env!("CARGO_BIN_EXE_gauntlet")])).exits(3);
        assert_has(&ran.stderr, &["File too large", "--resume"]);
        assert_resumes(&project);
    }
}

#[test]
fn a_lock_that_another_program_holds_is_told_before_anything_runs() {
    let Some(python) = clients::python() else { return };
    let project = project();
    project.run("run risky.toml --seeds 5");
    let mut shell = project.program(python.join("python").to_str().unwrap());
    let holds = "import duckdb; db = duckdb.connect('grimoire.duckdb'); print('held', flush=True); input()";
    let mut holder =
        Running(shell.args(["-c", holds]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    crate::served::first_line(&mut holder);
    assert_has(
        &project.run(RUN).exits(3).stderr,
        &[&format!("locked by another program (process {})", holder.0.id())],
    );
    drop(holder);
    assert_resumes(&project);
}

#[test]
fn shards_merge_into_the_whole_and_nothing_is_doubled() {
    let project = project();
    (1..=3).for_each(|shard| {
        drop(project.run(&format!("{RUN} --shard {shard}/3 --db {shard}.duckdb")).exits(1))
    });
    assert_has(&project.ok("merge 1.duckdb 2.duckdb"), &["2.duckdb: added 500 episodes"]);
    project.run("run risky.toml --seeds 9 --db again.duckdb");
    project.run("branch last --at 2 --seeds 2 --db again.duckdb");
    assert_has(
        &project.ok("merge 2.duckdb 3.duckdb grimoire.duckdb"),
        &["added 0 episodes, and skipped 500"],
    );
    assert_eq!((assert_whole(&project), project.column(DIGESTS).as_slice()), (1_500, undisturbed()));
    assert_has(&project.ok("report --format text"), &["of 1,500 episodes"]);
    assert_has(&project.ok("merge again.duckdb"), &["added 2 episodes, and skipped 9"]);
    assert_eq!(
        project.value("SELECT count(*) FROM episodes b JOIN episodes p ON p.episode_id = b.parent_id"),
        2
    );
    project.ok("replay last");
    for wrong in
        ["run risky.toml --shard 0/3", "run risky.toml --shard 4/3", "merge risky.toml", "merge none.duckdb"]
    {
        project.run(wrong).exits(2);
    }
}
