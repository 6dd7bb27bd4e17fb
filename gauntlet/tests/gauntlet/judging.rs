//! Statistics, comparisons and verdicts.

use gauntlet_testkit::{assert_close, assert_has, clients};
use serde_json::Value;

use crate::project::{Project, Ran};

/// The loan is liquidated on some seeds.
pub const RISKY: &str = include_str!("risky.toml");

#[track_caller]
fn assert_agrees(found: &Value, expected: &Value) {
    match expected {
        Value::Object(table) => table.iter().for_each(|(key, value)| assert_agrees(&found[key], value)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, value)| assert_agrees(&found[index], value))
        }
        number => assert_close(
            found.as_f64().unwrap(),
            number.as_f64().unwrap(),
            1e-9 * number.as_f64().unwrap().abs().max(1.0),
        ),
    }
}

#[test]
fn the_statistics_are_scipys() {
    let Some(python) = clients::python() else { return };
    let project =
        Project::new().with("risky.toml", RISKY).with("figures.py", include_str!("scipy_figures.py"));
    project.run("run risky.toml").exits(1);
    let json = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let expected = json(
        Ran::of(project.program(python.join("python").to_str().unwrap()).arg("figures.py")).exits(0).stdout,
    );
    assert!((0.2..0.9).contains(&expected[0]["pass_rate"]["value"].as_f64().unwrap()));
    assert_agrees(&json(project.ok("report --format json"))["scenarios"][0], &expected[0]);
    assert_agrees(&json(project.ok("compare loan holder --json"))["comparisons"][0], &expected[1]);
}

#[test]
fn runs_variants_and_agents_are_compared_and_a_regression_fails_the_gate() {
    let project = Project::new().with("risky.toml", RISKY);
    let with = |setting: &str| project.run(&format!("run risky.toml --set {setting}"));
    // A larger loan pays more interest on every seed, and neither is liquidated.
    with("agents.loan.setup.1.args.amount=1000").exits(0);
    assert_has(&project.run("compare previous last").exits(2).stderr, &["no run `previous`"]);
    with("agents.loan.setup.1.args.amount=5000 --seeds 40").exits(0);
    let regressed = project.run("compare previous last --fail-on-regression").exits(1).stdout;
    assert_has(
        &regressed,
        &[
            "B is worse than A.",
            "40 shared seeds",
            "7 seeds that only one side has",
            "worst seeds",
            "No difference",
        ],
    );
    assert_has(
        &project.ok("compare last previous --fail-on-regression --agent loan"),
        &["B is better than A."],
    );

    project.write("risky.toml", format!("{RISKY}\n[sweep]\n'agents.holder.funds.WETH' = [10, 11]"));
    with("seeds=9").exits(1);
    assert_has(
        &project.ok("compare WETH=10,holder WETH=11,holder --fail-on-regression"),
        &["Cannot tell yet: the interval"],
    );
    with("seeds=1");
    assert_has(&project.ok("compare loan holder"), &["at least two seeds"]);
    assert_has(&project.run("compare loan nobody").exits(2).stderr, &["no run has `nobody`"]);

    // It does no worse on the seeds that it lives through.
    project.write("risky.toml", RISKY);
    project.write("fragile.rhai", r#"if price("WETH") < 2500 { throw "panic"; }"#);
    with("seeds=20").exits(1);
    with("agents.holder.script=fragile.rhai").exits(1);
    assert_has(
        &project.run("compare previous last --agent holder --fail-on-regression").exits(1).stdout,
        &["it crashed or timed out on"],
    );
}

#[test]
fn a_property_may_need_only_a_pass_rate() {
    let project = Project::new().with("risky.toml", RISKY);
    project.run("run risky.toml").exits(1);
    let held = project.value("SELECT count(*) FROM checks WHERE passed").as_f64().unwrap();
    let needing = |episodes: f64| {
        project.run(&format!("run risky.toml --set properties.safe.min_pass_rate={}", episodes / 47.0))
    };
    assert_has(&needing(held + 0.5).exits(1).stdout, &["✗ safe failed in", "must hold in"]);
    assert_has(&needing(held).exits(0).stdout, &["✓ safe failed in"]);
    assert_has(&project.ok("report --format junit"), &[r#"failures="0""#]);
    assert_has(&needing(48.0).exits(2).stderr, &["this is a share"]);
}

#[test]
fn verify_judges_stored_episodes_as_a_run_would_and_changes_nothing() {
    let project = Project::new().with("risky.toml", RISKY);
    let ran = project.run("run risky.toml whale-impact").exits(1).stdout;
    let (before, failures) = (
        std::fs::read(project.path("grimoire.duckdb")).unwrap(),
        ran.lines().find(|line| line.contains("✗ safe")).unwrap(),
    );
    assert_has(&project.run("verify risky.toml").exits(1).stdout, &[failures, "47 episodes"]);
    let verify = |rule: &str| {
        project.write("rules.toml", format!("[properties.new]\n{rule}"));
        project.run("verify rules.toml")
    };
    assert_has(
        &verify("sql = 'FROM liquidations'").exits(1).stdout,
        &[&failures.replace("safe", "new"), "whale-impact"],
    );
    assert_has(
        &verify("agent = 'holder'\nalways = 'net_worth_usd = hold_usd'").exits(0).stderr,
        &["not applied to whale-impact"],
    );
    assert_has(&verify("agent = 'nobody'\nalways = 'true'").exits(2).stderr, &["unknown agent `nobody`"]);
    assert_has(&verify("always = 'NULL::BOOLEAN'").exits(3).stdout, &["no answer"]);
    verify("sql = \"SELECT content AS episode_id FROM read_text('risky.toml')\"").exits(2);
    verify("sql = 'DELETE FROM episodes'").exits(2);
    assert!(before == std::fs::read(project.path("grimoire.duckdb")).unwrap());
}
