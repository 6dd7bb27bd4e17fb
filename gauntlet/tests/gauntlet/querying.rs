//! `sql` and `runs`.

use std::process::Stdio;

use gauntlet_testkit::{assert_has, clients};
use serde_json::json;

use crate::judging::RISKY;
use crate::project::{Project, Ran, Running, eventually};

#[test]
fn the_views_agree_with_what_tools_said_and_a_property_can_read_them() {
    let project = Project::new();
    project.ok("run leveraged-crash rogue-agent lost-reply --seeds 2");
    let told = "SELECT episode_id, seq, result->>'token_in', (result->>'amount_in')::DOUBLE::FLOAT, (result->>'amount_out')::DOUBLE::FLOAT FROM tool_calls WHERE tool = 'swap' AND status = 'ok'";
    let logged = "SELECT episode_id, call_seq, token_in, amount_in::FLOAT, amount_out::FLOAT FROM swaps";
    let rows = |query| {
        project.sql(&format!(
            "SELECT list(t::VARCHAR ORDER BY t::VARCHAR) AS all FROM ({query}) t(a, b, c, d, e)"
        ))
    };
    assert_eq!(rows(told), rows(logged));
    assert_eq!(
        project.value(
            "SELECT sum(amount)::INT FROM transfers WHERE (sender, recipient) = ('payer', 'supplier')"
        ),
        6_000
    );
    for (view, column) in [("denials", "denied"), ("liquidations", "liquidations"), ("swaps", "1")] {
        let count = project.value(&format!("SELECT count(*) FROM {view}"));
        assert!(
            count != 0
                && (column == "1" || count == project.value(&format!("SELECT sum({column}) FROM outcomes")))
        );
    }
    for view in project.column("SELECT view_name FROM duckdb_views() WHERE NOT internal") {
        let rule = format!("properties.none={{sql='FROM {}'}}", view.as_str().unwrap());
        Ran::of(project.command("run leveraged-crash rogue-agent --seeds 1 --set").arg(rule)).exits(1);
    }
}

#[test]
fn queries_come_from_anywhere_change_nothing_unasked_and_export_exactly() {
    const MAX: &str = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
    let project =
        Project::new().with("q.sql", "\u{feff}-- A comment.\r\nSELECT count(*) AS n FROM episodes;\r\n");
    assert_has(
        &project.ok("sql --schema"),
        &["marks: Each agent at the end of each step", "liquidations: ", "pnl_market_usd"],
    );
    project.ok("run stale-approval --seeds 1 --set agents.owner.setup.0.args.amount=max");
    assert_eq!(project.ok("sql --file q.sql --format csv"), "n\n1\n");
    assert_eq!(
        Ran::of(
            project.command("sql --format csv").stdin(std::fs::File::open(project.path("q.sql")).unwrap())
        )
        .stdout,
        "n\n1\n"
    );
    let sql = |flags: &str, query: &str| Ran::of(project.command(&format!("sql {flags}")).arg(query));
    assert_has(&sql("", "CREATE TABLE mine AS SELECT 1").exits(2).stderr, &["--write"]);
    sql("--write", "CREATE TABLE mine AS SELECT 1").exits(0);
    assert_eq!(project.value("FROM mine"), 1);

    let wide = "SELECT args->>'value' AS raw, 170141183460469231731687303715884105727::HUGEINT AS sum, '=1+1' AS note FROM logs WHERE event = 'Approval' ORDER BY seq LIMIT 1";
    ["--out a.csv", "--out a.parquet"].iter().for_each(|out| drop(sql(out, wide).exits(0)));
    assert_has(&project.read("a.csv"), &[&format!("{MAX},170141183460469231731687303715884105727,'=1+1")]);
    assert_has(&sql("--format parquet --out grimoire.duckdb", wide).exits(2).stderr, &["left untouched"]);
    let Some(python) = clients::python() else { return };
    let stock = "SET autoinstall_known_extensions = false; FROM 'a.parquet'; FROM swaps; FROM liquidations; SELECT token FROM transfers";
    let printed = Ran::of(project.program(python.join("duckdb").to_str().unwrap()).args([
        "-readonly",
        "-csv",
        "grimoire.duckdb",
        stock,
    ]))
    .exits(0)
    .stdout;
    assert_has(&printed, &[&format!("{MAX},170141183460469231731687303715884105727,=1+1")]);
}

#[test]
fn reading_works_while_a_run_is_writing_and_cannot_change_it() {
    let project = Project::new().with("risky.toml", RISKY);
    let mut run =
        Running(project.command("run risky.toml -s --seeds 1000000").stderr(Stdio::null()).spawn().unwrap());
    eventually(|| project.path("gauntlet-logs").exists().then_some(()));
    assert_eq!(
        project.value("SELECT count(*) > 0 AND count(*) * 18 = (SELECT count(*) FROM marks) FROM episodes"),
        true
    );
    assert_has(&project.ok("show last-failed"), &["✗ safe"]);
    assert_has(&project.ok("report"), &["Failed: "]);
    Ran::of(project.command("sql --out e.parquet").arg("FROM episodes")).exits(0);
    for query in ["DELETE FROM episodes", "COMMIT; DELETE FROM episodes; SELECT 1"] {
        assert_has(&Ran::of(project.command("sql").arg(query)).exits(2).stderr, &["must be one SELECT"]);
    }
    assert_eq!(
        project.value(&format!("SELECT count(*) > 0 FROM '{}'", project.path("e.parquet").display())),
        true
    );
    assert!(run.0.try_wait().unwrap().is_none());
    drop(run);
    project.run("run risky.toml --seeds 1");
    assert!(project.path("grimoire.duckdb.sock").symlink_metadata().is_err());
}

#[test]
fn failures_are_run_again_as_the_file_now_is_and_runs_are_deleted_whole() {
    let project = Project::new().with("risky.toml", RISKY);
    project.run("run risky.toml whale-impact --set duration=9d").exits(1);
    let failed = project.column("SELECT digest FROM episodes WHERE status = 'failed' ORDER BY seed");
    project.run("run --failed").exits(1);
    assert_eq!(
        project.column(
            "SELECT digest FROM episodes WHERE run_id = (SELECT max(run_id) FROM runs) ORDER BY seed"
        ),
        failed
    );
    project.write("risky.toml", RISKY.replace("21000", "1000"));
    assert_eq!(project.digests("run --failed").len(), failed.len());
    assert_has(&project.run("run --failed").exits(0).stderr, &["nothing failed"]);

    let runs: serde_json::Value = serde_json::from_str(&project.ok("runs --json")).unwrap();
    assert_eq!([&runs[0]["failed"], &runs[2]["passed"]], [&json!(failed.len()); 2]);
    project.ok(&format!("runs delete previous {}", runs[0]["run_id"].as_str().unwrap()));
    assert_eq!(project.sql("SELECT count(DISTINCT episode_id) AS left, (SELECT count(*) FROM store.inputs) AS inputs FROM marks"), [json!({ "left": failed.len(), "inputs": 1 })]);
    project.ok("replay last");
}
