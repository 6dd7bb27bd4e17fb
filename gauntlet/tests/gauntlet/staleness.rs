//! Nothing stale is taken for current, and nothing is lost or misread in silence.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use gauntlet_testkit::assert_has;

use crate::project::{Project, Ran, Running, eventually};

const IDLE: &str = "seeds = 2\nduration = '1h'\nstep = '1h'\nagents.a.funds.USDC = 1\n";

fn stored(project: &Project) -> serde_json::Value {
    project.value("SELECT count(*) FROM episodes")
}

#[test]
fn other_programs_files_may_sit_beside_scenarios_but_a_mistaken_one_is_never_skipped() {
    let project = Project::new()
        .with("scenarios/Cargo.toml", "[package]\nname = 'mine'")
        .with("scenarios/bot.toml", "name = 'bot'\n[tokens]\nWETH = '0x42'")
        .with("scenarios/idle.toml", IDLE);
    for command in ["run", "run scenarios", "validate", "list"] {
        let told = project.run(command).exits(0).all();
        assert_has(&told, &["idle", "skipping scenarios/bot.toml"]);
        assert!(!told.contains("Cargo"), "{told}");
    }
    for (mistaken, cause) in [
        ("durration = '1h'\nstepp = '1h'\n[agent.a]", "durration"),
        ("step = '1h'", "duration"),
        ("[scenario]\nduration = '1h'\nstep = '1h'", "scenario"),
        ("[market.WETH]\nmodel = 'gbm'\n[properties.p]\nalways = 'true'", "duration"),
        ("duration = 1h", "mistaken.toml:1"),
    ] {
        project.write("scenarios/mistaken.toml", mistaken);
        assert_has(&project.run("run").exits(2).stderr, &[cause]);
    }
    assert_has(&project.run("run scenarios/Cargo.toml").exits(2).stderr, &["package"]);
}

#[test]
fn in_the_checkout_a_bare_run_is_the_library() {
    let project = Project::new();
    let mut run = project.command("run --seeds 1 --db");
    run.arg(project.path("grimoire.duckdb")).current_dir(gauntlet_testkit::root());
    assert_has(&Ran::of(&mut run).exits(0).stdout, &["leveraged-crash", "29 episodes: 29 passed"]);
}

#[test]
fn deleting_the_last_run_takes_the_one_that_is_listed_last() {
    let project = Project::new().with("s.toml", IDLE);
    project.ok("run s.toml");
    project.ok("branch last --at 1");
    let runs = project.column("SELECT run_id FROM runs ORDER BY 1");
    assert_has(
        &project.ok("runs delete last"),
        &[runs[1].as_str().unwrap(), "gauntlet branch last", "1 episode"],
    );
    assert_eq!(project.column("SELECT run_id FROM episodes"), [runs[0].clone(), runs[0].clone()]);
    assert_has(&project.run("runs delete previous").exits(2).stderr, &["no run `previous`"]);
}

#[test]
fn resuming_runs_a_program_again_unless_it_is_said_to_be_unchanged() {
    let project = Project::new()
        .with("s.toml", format!("{IDLE}agents.a.command = ['sh', 'bot.sh']"))
        .with("bot.sh", "true");
    project.ok("run s.toml");
    project.write("bot.sh", "false");
    assert_has(&project.run("run s.toml --resume --assume-unchanged").exits(0).stderr, &["may have changed"]);
    assert_has(
        &project.run("run s.toml --resume").exits(1).all(),
        &["Running 2 stored episodes again", "2 crashed"],
    );
    assert_has(&project.ok("replay last"), &["The crash was not checked"]);

    project.write("bot.sh", "sleep 60");
    project.run("run s.toml --timeout 200ms").exits(1);
    assert_has(
        &project.run("run s.toml --timeout 200ms --resume --assume-unchanged").exits(1).stdout,
        &["2 timed out"],
    );
}

#[test]
fn resuming_keeps_only_what_this_engine_and_version_finished() {
    let project = Project::new().with("s.toml", IDLE);
    project.ok("run s.toml");
    project.ok("run s.toml --resume --engine anvil");
    assert_eq!(
        project.column("SELECT engine FROM episodes ORDER BY 1"),
        ["anvil", "anvil", "embedded", "embedded"]
    );
    project.ok("run s.toml --resume");
    assert_eq!(stored(&project), 4);

    Ran::of(project.command("sql --write").arg("UPDATE runs SET version = '0.1.0'")).exits(0);
    assert_has(&project.run("run s.toml --resume").exits(0).stderr, &["Running 2 stored episodes again"]);
    assert_eq!(stored(&project), 6);
}

#[test]
fn resuming_runs_a_time_out_again_and_reports_then_forget_it() {
    let project = Project::new()
        .with("s.toml", "duration = '60d'\nstep = '1h'\nmarket.WETH = { model = 'gbm', volatility = '80%' }");
    project.run("run s.toml --timeout 1ms").exits(1);
    assert_has(&project.ok("run s.toml --resume"), &["1 episode: 1 passed"]);
    assert_has(&project.ok("report --all --format text"), &["(1 episode: 1 passed)"]);
}

#[test]
fn a_grimoire_may_have_any_name() {
    let project = Project::new().with("s.toml", IDLE);
    let names = [
        "store.duckdb",
        "STORE.v2.db",
        "main.duckdb",
        "temp.duckdb",
        "pg_catalog.duckdb",
        "memory.duckdb",
        "it's.duckdb",
    ];
    for name in names {
        for command in ["run s.toml", "run s.toml --resume", "replay last", "report", "runs delete last"] {
            project.ok(&format!("{command} --db {name}"));
        }
        assert_has(&project.ok(&format!("sql --schema --db {name}")), &["caveats"]);
        let change = Ran::of(project.command(&format!("sql --db {name}")).arg("DELETE FROM runs")).exits(2);
        assert_has(&change.stderr, &["--write"]);
    }
    project.ok(&format!("merge {} --db new/store.duckdb", names.join(" ")));
}

#[test]
fn the_replay_of_a_crash_must_crash_again() {
    let crashing = format!("{IDLE}agents.a.script = \"\"\"\nif step == 1 {{ throw `oops` }}\n\"\"\"");
    let project = Project::new().with("s.toml", crashing);
    project.run("run s.toml").exits(1);
    assert_has(&project.ok("replay last"), &["crashes again"]);
    let mend = "UPDATE store.inputs SET inputs = replace(inputs::VARCHAR, 'step == 1', 'step == 9')";
    Ran::of(project.command("sql --write").arg(mend)).exits(0);
    assert_has(&project.run("replay last").exits(1).stdout, &["differs at step 1", "oops", "no crash"]);
}

#[test]
fn ending_a_session_says_who_holds_the_grimoire() {
    let project = Project::uncached()
        .with("s.toml", "duration = '1h'\nstep = '1h'\n[agents.a]")
        .with_copy_of("gauntlet/tests/fixtures/source");
    let mut session = project.start("serve s.toml --state world.json --json");
    crate::served::first_line(&mut session);
    let lock = gauntlet_grimoire::Writer::open(&project.path("grimoire.duckdb")).unwrap();

    let mut end = Running(
        project.command("sessions end").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(),
    );
    let (sender, told) = std::sync::mpsc::channel();
    let mut stderr = BufReader::new(end.0.stderr.take().unwrap()).lines();
    std::thread::spawn(move || sender.send(stderr.next().unwrap().unwrap()));
    let told = told.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
    assert_has(&told, &["Waiting to store the session", &format!("process {}", std::process::id())]);
    drop(lock);
    assert!(end.0.wait().unwrap().success());
    assert_eq!(project.column("SELECT kind FROM caveats"), ["ended_early"]);
}

#[test]
fn bidirectional_controls_are_shown_as_escapes() {
    let scenario = format!(
        "description = 'safe\u{202e}efas'\n{IDLE}agents.a.script = \"\"\"\nprint(`\u{2067}said`); throw `\u{202e}oops`\n\"\"\""
    );
    let project = Project::new().with("s.toml", scenario).with("bad.toml", "step = '\u{202e}1h' 2");
    let mut shown: Vec<_> = ["run s.toml", "run s.toml --json", "show last", "replay last", "shrink last"]
        .map(|command| project.run(command).all())
        .into();
    for format in ["html", "md", "text", "json", "junit"] {
        project.ok(&format!("report --format {format} --out report"));
        shown.push(project.read("report"));
    }
    shown.extend(
        ["table", "json"]
            .map(|format| Ran::of(project.command("sql --format").args([format, "FROM episodes"])).all()),
    );
    shown[..4].iter().for_each(|text| assert_has(text, &["202e"]));
    shown.push(project.run("run bad.toml").exits(2).stderr);
    shown.iter().for_each(|text| assert!(!text.contains(['\u{202e}', '\u{2067}']), "{text}"));
    assert_has(project.value("SELECT error FROM episodes").as_str().unwrap(), &["\u{202e}oops"]);
}

#[test]
fn a_rate_is_never_rounded_onto_or_past_a_line() {
    let scenario = |seeds: u32, needed: &str| {
        format!(
            "seeds = {seeds}\nduration = '0s'\nstep = '1s'\n[agents.a]\n[properties.most]\nsql = 'SELECT episode_id FROM episodes WHERE seed = 0'\nmin_pass_rate = '{needed}'"
        )
    };
    let project = Project::new()
        .with("near-all.toml", scenario(2_500, "99.95%"))
        .with("near-line.toml", scenario(199, "99.5%"));
    assert_has(&project.ok("run near-all.toml"), &["must hold in 99.95%"]);
    project.ok("report");
    assert_has(&project.read("report.html"), &["Pass rate 99.96%", "99.95%"]);
    assert!(!project.ok("report --format text").contains("100.0%"));
    project.run("run near-line.toml").exits(1);
    assert_has(&project.ok("report --format text"), &["must hold in 99.5%", "pass rate 99.497%"]);
}

#[test]
fn every_call_of_an_agents_own_is_counted_whatever_its_tools_are_called() {
    let tools = "script = 'tools.rhai'\n[tools.delegate]\ndescription = 'Looks.'\n[tools.gate]\ndescription = 'Looks.'";
    let plan = "agents.a.tools_file = 'own/tools.toml'\nagents.a.plan = [{ at = '0s', tool = 'delegate' }, { at = '0s', tool = 'gate' }]";
    let project = Project::new()
        .with("s.toml", format!("{IDLE}{plan}"))
        .with("own/tools.toml", tools)
        .with("own/tools.rhai", "fn delegate(args) { portfolio() }\nfn gate(args) { portfolio() }");
    project.ok("run s.toml --seeds 1");
    assert_eq!(
        project.column("SELECT via FROM tool_calls WHERE via IS NOT NULL ORDER BY 1"),
        ["delegate", "gate"]
    );
    assert_eq!(project.value("SELECT calls FROM outcomes"), 4);
}

#[test]
fn a_scenario_in_a_folder_beneath_or_under_the_wrong_ending_is_named() {
    for stray in ["scenarios/crash/deep.toml", "scenarios/saved.toml.txt"] {
        let project = Project::new().with(stray, IDLE);
        assert_has(&project.run("run").exits(2).stderr, &[stray]);
        project.write("scenarios/idle.toml", IDLE);
        assert_has(&project.run("run").exits(0).stderr, &["warning", stray]);
    }
}

#[test]
fn a_report_on_a_batch_that_lacks_a_shard_is_incomplete() {
    let project = Project::new().with("s.toml", format!("{IDLE}properties.p.finally = 'true'"));
    for shard in [1, 2] {
        project.ok(&format!("run s.toml --seeds 5 --shard {shard}/2 --db {shard}.duckdb"));
    }
    project.ok("report --strict --db 1.duckdb");
    project.ok("merge 1.duckdb");
    assert_has(&project.ok("report"), &["Incomplete: only 3 of 5 episodes"]);
    assert_has(
        &project.run("report --strict --format junit").exits(3).stdout,
        &["<error", "2 episodes did not run"],
    );
    assert_has(&project.run("verify s.toml --strict").exits(3).stderr, &["lacks 2 episodes"]);
    project.ok("merge 2.duckdb");
    assert_has(&project.ok("report --strict"), &["Passed", "5 episodes"]);
}

#[test]
fn a_report_on_a_run_that_was_stopped_is_incomplete() {
    let project = Project::new().with("s.toml", IDLE);
    let mut run = project.start("run s.toml --seeds 1000000");
    eventually(|| (project.run("show last").code == 0).then_some(()));
    run.signal("INT");
    assert_eq!(run.0.wait().unwrap().code(), Some(3));
    assert_has(&project.run("report --strict").exits(3).stdout, &["Incomplete", "of 1,000,000 episodes"]);
    assert_has(&project.run("run --failed").stderr, &["the last run lacks"]);
}
