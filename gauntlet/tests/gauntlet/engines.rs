//! anvil as the embedded engine's referee, and as a process that must not be left behind.

use std::process::{Child, Command, Stdio};

use gauntlet::{Engine, Episode};
use gauntlet_testkit::{assert_has, for_all};
use proptest::collection::vec;
use serde_json::json;

use crate::calls::{any_call, scenario};
use crate::harness::{anvil_engine, stage, to_toml};
use crate::project::{Project, eventually};

#[test]
fn every_library_scenario_has_one_digest_on_both_engines() {
    let project = Project::new();
    let embedded = project.digests("run --seeds 1");
    let project = project.with_env("HOME", "home");
    assert_eq!(project.digests("run --seeds 1 --engine anvil"), embedded);
    assert_eq!(project.value("SELECT count(*) FROM episodes WHERE engine = 'anvil'"), embedded.len());
    assert!(!project.path("home/.foundry").exists());
}

#[test]
fn random_calls_have_one_digest_on_both_engines() {
    let anvil = anvil_engine();
    for_all(12, vec(any_call(), 10..20), |calls| {
        let grant = json!({ "tools": ["*"], "contracts": ["*"], "recipients": ["friend", "multicall3"], "min_health": 1.2 });
        let stage = stage(&to_toml(&scenario(&calls, grant)));
        let [ours, theirs] = [&Engine::Embedded, &anvil]
            .map(|engine| Episode::new(stage.clone(), 0, engine).unwrap().finish());
        assert_eq!((&ours.error, &theirs.error), (&None, &None));
        assert_eq!(ours.history.txs, theirs.history.txs);
        assert_eq!(ours.digest, theirs.digest);
    });
}

/// Each process as its id, its parent's and its arguments.
fn processes() -> Vec<(u32, u32, String)> {
    let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,ppid=,args="]).output().unwrap().stdout;
    let process = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.collect::<Vec<_>>().join(" ")))
    };
    String::from_utf8_lossy(&listing).lines().filter_map(process).collect()
}

/// Waits for the anvil that a run has started, and gives its id and arguments.
pub fn anvil_of(run: &Child) -> (u32, String) {
    eventually(|| {
        let all = processes();
        let (minder, ..) =
            all.iter().find(|(_, parent, args)| *parent == run.id() && args.contains("gauntlet-anvil"))?;
        all.iter()
            .find(|(_, parent, args)| parent == minder && !args.contains("gauntlet-anvil"))
            .map(|(id, _, args)| (*id, args.clone()))
    })
}

fn start(project: &Project, seeds: u32) -> Child {
    let args = format!("run leveraged-crash --engine anvil -s --seeds {seeds}");
    project.command(&args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn killing_an_anvil_mid_episode_costs_a_retry() {
    let project = Project::new();
    project.ok("run leveraged-crash --seeds 3");
    let mut run = start(&project, 3);
    let (anvil, _) = anvil_of(&run);
    std::thread::sleep(std::time::Duration::from_millis(800));
    assert!(Command::new("kill").args(["-9", &anvil.to_string()]).status().unwrap().success());
    assert!(run.wait().unwrap().success());
    assert_eq!(project.column("SELECT count(*) FROM episodes GROUP BY digest"), [2, 2, 2]);
}

#[test]
fn no_anvil_outlives_a_killed_gauntlet() {
    let project = Project::new();
    let mut run = start(&project, 1_000);
    let (anvil, args) = anvil_of(&run);
    run.kill().unwrap();
    run.wait().unwrap();
    eventually(|| processes().iter().all(|(id, _, now)| (*id, now) != (anvil, &args)).then_some(()));
}

#[test]
fn a_missing_anvil_says_how_to_get_one() {
    let project = Project::new().with_env("GAUNTLET_ANVIL", "").with_env("GAUNTLET_DATA_DIR", "empty");
    project.ok("validate whale-impact");
    let ran = project.with_env("PATH", "").run("run whale-impact --engine anvil").exits(3);
    assert_has(&ran.stderr, &["no anvil on PATH", "gauntlet setup"]);
}
