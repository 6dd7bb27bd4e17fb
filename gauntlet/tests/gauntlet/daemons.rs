//! Programs that run for ever, the clock that they read, and the state that they keep.

use gauntlet_testkit::{assert_has, clients};
use serde_json::{Value, json};

use crate::harness::account;
use crate::project::Project;
use crate::served::{Served, project};

const OPENING_TIME: u64 = 1_767_225_600;

fn scenario(bot: &str) -> String {
    format!(
        r#"
        edition = 2
        duration = "2h"
        step = "1h"
        market.WETH = {{ model = "gbm", volatility = "80%" }}
        [agents.bob]
        [agents.bot]
        funds.ETH = 1
        grant = {{ tools = ["call"], recipients = ["bob"] }}
        {bot}
        "#
    )
}

fn payer() -> Project {
    let bot = format!("command = ['node', 'payer.mjs']\ndaemon = true\nparams.bob = '{}'", account("bob"));
    Project::new()
        .with_node_modules()
        .with("payer.mjs", include_str!("daemons/payer.mjs"))
        .with("s.toml", scenario(&bot))
}

const PARAMS: &str = "--set agents.bot.params";
const DAEMON: &str = "--set agents.bot.daemon";

#[test]
fn a_daemon_acts_once_a_step_to_one_digest_however_it_learns_of_blocks() {
    let project = payer();
    let digests = project.digests("run s.toml --strict");
    assert_eq!(project.of_last("step", "txs"), [0, 0, 1, 1, 2, 2]);
    // The second payment of each step is what its clock said, in milliseconds.
    let paid = 3 + (0..3).map(|step| (OPENING_TIME + 3_600 * step) * 1_000).sum::<u64>();
    assert_eq!(
        project.value("SELECT amount_raw::VARCHAR FROM holdings WHERE agent = 'bob' AND step = 2"),
        paid.to_string()
    );
    for settings in [
        format!("{PARAMS}.every=1200"),
        format!("{PARAMS}.by=socket"),
        format!("{PARAMS}.think=900 {DAEMON}={{quiet='3s'}}"),
        format!("{PARAMS}.confirmations=3 {DAEMON}={{confirmations=3}}"),
    ] {
        assert_eq!(project.digests(&format!("run s.toml --strict {settings}")), digests, "{settings}");
    }
}

#[test]
fn a_daemon_that_is_cut_short_is_a_caveat() {
    let project = payer();
    project.ok(&format!("run s.toml {PARAMS}.think=1500 {DAEMON}={{quiet='200ms'}}"));
    assert_has(
        &json!(project.of_last("kind || detail", "caveats")).to_string(),
        &["daemon_late", "daemon.quiet"],
    );
}

/// bob pays after the watcher's turn, and carol before it.
fn watcher(way: &str) -> Project {
    let pays = "funds.USDC = 9\ngrant = { tools = ['transfer'], recipients = ['*'] }\n\
        plan = [{ every = '1h', tool = 'transfer', args = { token = 'USDC', to = 'bot', amount = 1 } }]";
    let scenario = format!(
        "edition = 2\nduration = '2h'\nstep = '1h'\norder = 'listed'\n[agents.carol]\n{pays}\n\
         [agents.bot]\ncommand = ['node', 'watcher.mjs']\ndaemon = true\nparams.way = '{way}'\n[agents.bob]\n{pays}"
    );
    Project::new()
        .with_node_modules()
        .with("watcher.mjs", include_str!("daemons/watcher.mjs"))
        .with("s.toml", scenario)
}

#[test]
fn a_watcher_that_has_just_started_is_told_of_its_first_step_in_a_branch_too() {
    for way in ["looks", "http-looks"] {
        let project = watcher(way);
        project.ok("run s.toml --strict --set duration=1h");
        assert_eq!(project.of_last("step", "events"), [0, 1], "{way}");
        project.ok("branch last --at 1");
        assert_eq!(project.of_last("step", "events"), [1], "{way}");
    }
}

#[test]
fn a_daemon_that_scans_each_block_misses_no_payment() {
    // By the second and third steps, bob has paid once more and carol has.
    for (way, in_first_step) in [("scans", 1), ("http-scans", 0)] {
        let project = watcher(way);
        project.ok("run s.toml --strict");
        assert_eq!(
            project.of_last("step", "events"),
            [&[0][..in_first_step], &[1, 1, 2, 2]].concat(),
            "{way}"
        );
    }
}

#[test]
fn a_daemon_that_sleeps_through_its_turns_or_stays_behind_the_head_is_a_caveat() {
    assert_has(&watcher("timer").ok("run s.toml"), &["daemon_idle", "on a timer"]);
    let project = watcher("lags");
    assert_has(&project.ok("run s.toml"), &["daemon_late", "3 blocks behind"]);
    project.ok(&format!("run s.toml --strict {DAEMON}={{confirmations=4}}"));
    assert_eq!(project.of_last("step", "events"), [0, 1, 1, 2, 2]);
}

#[test]
fn no_models_key_is_stored_and_a_program_with_models_has_none() {
    let models = |key: &str| {
        format!("models = {{ api = 'openai', base_url = 'http://127.0.0.1:9', api_key_env = '{key}' }}")
    };
    let prints = "command = ['sh', '-c', 'echo $ONE $TWO']";
    let bots = format!(
        "{prints}\n[agents.one]\n{prints}\n{}\n[agents.two]\ncommand = ['true']\n{}",
        models("ONE"),
        models("TWO")
    );
    let project = Project::new()
        .with_env("ONE", "sk-first-secret")
        .with_env("TWO", "sk-second-secret")
        .with("s.toml", scenario(&bots));
    project.ok("run s.toml --set duration=0s");
    assert_eq!(project.value("SELECT detail FROM events WHERE agent = 'bot'"), "*** ***");
    assert_eq!(project.value("SELECT detail NOT LIKE '% %' FROM events WHERE agent = 'one'"), true);
    project.assert_never_stores("-secret");
}

#[test]
fn a_time_out_names_the_agent_and_what_it_was_waiting_for() {
    let project = payer();
    for (settings, awaited) in [
        (format!("{DAEMON}=false"), "for one that runs for ever, set `daemon = true`"),
        (
            "--set agents.bot.command=['sleep','100']".to_owned(),
            "its daemon to read the chain (it has made no request)",
        ),
        (format!("{DAEMON}={{quiet='60s'}}"), "its daemon to go 60000 ms without a write"),
    ] {
        let ran = project.run(&format!("run s.toml --timeout 3s {settings}"));
        assert_has(&ran.stdout, &["agent `bot` at step 0 was waiting for", awaited]);
    }
}

#[test]
fn a_program_that_may_write_and_never_tries_is_a_caveat() {
    let project = Project::new().with("s.toml", scenario("command = ['true']"));
    assert_has(&project.run("run s.toml --strict").exits(3).stdout, &["never_tried", "`bot` may write"]);
    project.ok("run s.toml --strict --set agents.bot.grant.tools=[]");
}

#[test]
fn keys_of_programs_are_checked() {
    for (bot, said) in [
        ("daemon = true", "only a `command` has `daemon`"),
        ("command = ['true']\ndaemon = 'yes'", "true, or a table"),
        ("command = ['true']\ndaemon.quiet = '1h'", "from \"10ms\" to \"60s\""),
        ("command = ['true']\nclock = 'block'", "chain"),
        ("command = ['true']\nblocks = 'transaction'", "top of the file"),
        ("account = 'kernel'", "\"7702\", \"4337\", \"safe\""),
        ("account = 'safe'\nentry_point = '0.7'", "only `account = \"4337\"`"),
    ] {
        assert_has(
            &Project::new().with("s.toml", scenario(bot)).run("validate s.toml").exits(2).stderr,
            &[said],
        );
    }
}

/// Each line that a probe prints is one way of reading the time, and what that gave.
fn follows_chain_time(command: Value) {
    let project = Project::new()
        .with_copy_of("gauntlet/tests/gauntlet/clock")
        .with("s.toml", scenario(&format!("command = {command}")));
    let behind_chain = "DISTINCT split_part(detail, ' ', 2)::BIGINT - 3600 * step";
    let offsets = |settings: &str| {
        project.ok(&format!("run s.toml --set duration=1h {settings}"));
        let last = "episode_id = (SELECT episode_id FROM episodes ORDER BY run_id DESC LIMIT 1)";
        project.column(&format!("SELECT {behind_chain} FROM events WHERE {last}"))
    };
    assert_eq!(offsets(""), [OPENING_TIME]);
    assert!(project.of_last("detail", "events").len() >= 20);
    for settings in ["--set clock=real", "--set agents.bot.clock=real", "--set edition=1"] {
        assert!(!offsets(settings).contains(&json!(OPENING_TIME)), "{settings}");
    }
}

#[test]
fn nodes_clock_follows_chain_time() {
    follows_chain_time(json!(["node", "probe.mjs"]));
}

#[test]
fn pythons_clock_follows_chain_time() {
    let Some(python) = clients::python() else { return };
    follows_chain_time(json!([python.join("python"), "probe.py"]));
}

/// It adds to a file, keeps one that is not text in a folder, and makes and removes another by turns.
const COUNTER: &str = r#"
    cd "$GAUNTLET_STATE_DIR"
    echo "had $(cat count 2>/dev/null) $(od -An -tx1 deep/bytes 2>/dev/null) $(ls | tr '\n' ,)"
    printf x >> count; mkdir -p deep; printf '\377' >> deep/bytes
    if [ -e odd ]; then rm odd; else touch odd; fi
"#;
const HAD: [&str; 3] = ["had   ", "had x  ff count,deep,odd,", "had xx  ff ff count,deep,"];

#[test]
fn a_branch_and_a_branch_of_that_start_the_program_with_the_folder_that_it_had() {
    let project =
        Project::new().with("s.toml", scenario("command = ['sh', 'bot.sh']")).with("bot.sh", COUNTER);
    project.ok("run s.toml");
    assert_eq!(project.of_last("detail", "events"), HAD);
    assert_eq!(project.of_last("files->>'count'", "program_states"), ["x", "xx", "xxx"]);
    for step in [1, 2] {
        project.ok(&format!("branch last --at {step}"));
        assert_eq!(project.of_last("detail", "events"), HAD[step..]);
    }
}

#[test]
fn a_folder_over_the_limit_is_not_saved_and_a_branch_says_so() {
    let script = r#"cd "$GAUNTLET_STATE_DIR"; echo "had $(ls)"; head -c 17000000 /dev/zero > large"#;
    let project =
        Project::new().with("s.toml", scenario("command = ['sh', 'bot.sh']")).with("bot.sh", script);
    project.ok("run s.toml");
    assert_eq!(project.of_last("detail", "events"), ["had ", "had large", "had large"]);
    assert_has(&project.ok("branch last --at 2"), &["state_not_restored", "16 MiB"]);
    assert_eq!(project.of_last("detail", "events"), ["had "]);
}

#[test]
fn a_rewind_brings_the_folder_back_and_a_killed_session_keeps_its_finished_steps() {
    let project = project().with("s.toml", scenario("command = ['sh', 'bot.sh']")).with("bot.sh", COUNTER);
    let mut served =
        Served::start(&project, "s.toml --set duration=9h --set properties.short={finally='gas_usd>5'}");
    for command in ["checkpoint", "advance 4", "rewind", "advance 3"] {
        project.ok(&format!("sessions {command}"));
    }
    served.process.0.kill().and_then(|()| served.process.0.wait()).unwrap();

    assert_has(&project.run("runs").exits(0).stderr, &["was killed", "finished steps"]);
    assert_eq!(project.of_last("step", "steps"), [0, 1, 2]);
    assert_eq!(project.of_last("detail", "events"), HAD);
    assert_eq!(project.column("SELECT status FROM episodes"), ["failed"]);
    assert!(project.of_last("kind", "caveats").contains(&json!("ended_early")));
    assert_has(&project.ok("replay last"), &["matches"]);
    assert_eq!(std::fs::read_dir(project.path("cache/drafts")).unwrap().count(), 0);
}
