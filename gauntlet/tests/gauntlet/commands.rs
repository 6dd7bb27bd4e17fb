//! The everyday commands.

use gauntlet_testkit::{assert_has, root};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

#[test]
fn a_new_user_goes_from_init_to_a_query() {
    let project = Project::new();
    project.ok("init");
    assert_has(&project.ok("validate"), &["starter.toml", "50 episodes"]);
    assert_has(&project.ok("list"), &["starter.toml", "leveraged-crash"]);
    let summary: Value = serde_json::from_str(&project.ok("run --seeds 2 --json")).unwrap();
    assert_eq!((&summary["passed"], &summary["scenarios"][0]["scenario"]), (&json!(2), &json!("starter")));
    assert_has(&project.ok("show last"), &["starter, seed 0", "✓ keeps-half", "Timeline"]);
    assert_eq!(project.value("SELECT max(health_factor) FROM marks"), "inf");
    project.write("scenarios/starter.toml", "edited");
    project.run("init").exits(2);
    assert_eq!(project.read("scenarios/starter.toml"), "edited");
}

#[test]
fn a_failure_is_told_at_once_and_has_a_log_that_the_summary_names() {
    let project = Project::new();
    let ran =
        Ran::of(project.command("run --seeds 2").arg(root().join("examples/unguarded-loan.toml"))).exits(1);
    assert_has(&ran.stderr, &["seed 1 failed: never-liquidatable at step"]);
    let log = project.read(ran.stdout.lines().find_map(|line| line.strip_prefix("Its log: ")).unwrap());
    assert_has(&log, &["✗ never-liquidatable", "keeper liquidated borrower"]);
    assert_eq!(log, project.ok("show last-failed"));
}

#[test]
fn every_combination_of_a_sweep_meets_every_seed_unless_it_is_set() {
    let sweep = "seeds = 2\nduration = '1h'\nstep = '1h'\n[agents.a]\n[sweep]\n'agents.a.funds.WETH' = [1, 2]\n'market.WETH.price' = [10, 1000]";
    let project = Project::new().with("sweep.toml", sweep);
    project.ok("run sweep.toml");
    assert_eq!(
        project.column("SELECT opening_usd::INT FROM outcomes ORDER BY 1"),
        [10, 10, 20, 20, 1000, 1000, 2000, 2000]
    );
    assert_eq!(project.digests("run sweep.toml --set agents.a.funds.weth=3 --seeds 5..6").len(), 2);
}

#[test]
fn how_a_file_was_saved_and_letter_case_change_nothing() {
    let text = gauntlet_scenarios::library::text("whale-impact").unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows =
        format!("\u{feff}{}", text.replace('\n', "\r\n").replace("WETH", "weth").replace("USDC", "Usdc"));
    let project = Project::new().with("a.toml", windows).with("b.toml", utf16);
    let digests = project.digests("run whale-impact a.toml b.toml");
    assert_eq!(digests, [&digests[0]; 3].map(Value::clone));
}

#[test]
fn the_binary_needs_no_environment_and_the_reference_is_current() {
    let ran = Ran::of(Project::new().command("tools --markdown").env_clear()).exits(0);
    assert!(
        ran.stdout == std::fs::read_to_string(root().join("docs/reference.md")).unwrap(),
        "run `just reference`"
    );
}

#[test]
fn a_byte_that_is_not_utf8_is_nothing_in_a_comment_and_a_warning_in_a_value() {
    let scenario = |line: &[u8]| {
        [line, b"\nedition = 2\nduration = '0s'\nstep = '1h'\nagents.a.funds.USDC = 1"].concat()
    };
    let project = Project::new()
        .with("a.toml", scenario(b"# Z\xfcrich"))
        .with("b.toml", scenario(b"description = 'In Z\xfcrich'"));
    assert_has(
        &project.run("validate b.toml").exits(0).stderr,
        &["after `In Z` is lost", "save it as UTF-8"],
    );
    // Second, since the first run on a new machine says that it builds the replica.
    assert_eq!(project.run("validate a.toml").exits(0).stderr, "");
}
