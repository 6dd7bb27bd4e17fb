//! `command` agents.

use std::process::Stdio;

use gauntlet_testkit::{assert_has, clients};

use crate::project::{Project, Running, eventually};
use crate::served::{BUY, SCENARIO, planned_digest};

#[test]
fn a_viem_bot_swaps_and_replay_branch_and_shrink_know_what_it_did() {
    let project = Project::new().with_copy_of("examples/bots").with_node_modules();
    let digests = project.digests("run viem.toml");
    let fee = project.value("SELECT l1_fee_wei FROM txs WHERE nonce = 1");
    assert_has(&project.ok("show last"), &[&format!("swap success, L1 fee {}", fee.as_str().unwrap())]);
    assert_eq!(project.digests("branch last --at 1"), digests);
    assert_has(&project.run("run viem.toml --set duration=2h").exits(1).stdout, &["crashed", "at step 2"]);
    assert_has(&project.ok("show last"), &["DENIED: spend", "denied by the grant's spend"]);

    project.run("run viem.toml --set properties.cheap={finally='gas_usd<0.002'}").exits(1);
    std::fs::remove_file(project.path("viem-bot.mjs")).unwrap();
    project.ok("replay last");
    project.ok("shrink last --out small.toml");
    assert!(!project.read("small.toml").contains("command"));
    project.run("run small.toml").exits(1);
    assert!(
        project
            .value(
                "SELECT calls FROM outcomes JOIN episodes USING (episode_id) WHERE scenario = 'viem-shrunk'"
            )
            .as_u64()
            < Some(4)
    );
}

#[test]
fn a_web3_py_bot_swaps() {
    let Some(python) = clients::python() else { return };
    let project = Project::new().with_copy_of("examples/bots").with_env("PATH", python.display());
    assert_has(&project.ok("run web3.toml"), &["✓ bought-twice"]);
}

/// alice is this shell script.
fn with_script(script: &str) -> Project {
    let scenario = SCENARIO.replace("[agents.alice]", "[agents.alice]\ncommand = ['sh', 'bot.sh']");
    Project::new().with("bots/s.toml", scenario).with("bots/bot.sh", script).with("s.toml", SCENARIO)
}

fn printed(project: &Project) -> Vec<serde_json::Value> {
    project.column("SELECT step || ' ' || detail FROM events ORDER BY rowid")
}

#[test]
fn a_program_has_exec_and_a_state_folder_for_each_episode() {
    let project = with_script(&format!("gauntlet exec swap {BUY}"));
    assert_eq!(project.digests("run bots --set duration=0s"), [planned_digest(&project)]);

    let project = with_script(r#"cd "$GAUNTLET_STATE_DIR"; printf x >> n; echo $(cat n) $AGENT_NAME"#);
    project.ok("run bots --set duration=1h --seeds 2");
    assert_eq!(printed(&project), ["0 x alice", "1 xx alice", "0 x alice", "1 xx alice"]);
}

#[test]
fn a_long_lived_program_ends_its_turns_and_is_told_of_the_end() {
    let project = with_script(
        r#"n=0; while echo turn $((n += 1)); gauntlet exec end_turn | grep -q '"over": false'; do :; done; touch bye"#,
    );
    project.ok("run bots --set duration=2h");
    assert_eq!(printed(&project), ["0 turn 1", "1 turn 2", "2 turn 3"]);
    assert!(project.path("bots/bye").exists());
}

#[test]
fn a_write_that_a_program_gave_up_on_between_turns_is_made_and_a_read_is_not() {
    let impatient = "for (const tool of ['portfolio', 'swap']) {
        const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'gauntlet_call', params: [tool, {}] });
        const [headers, signal] = [{ 'content-type': 'application/json' }, AbortSignal.timeout(1000)];
        await fetch(process.env.RPC_URL, { method: 'POST', headers, body, signal }).catch(() => {});
    }";
    let alice = "gauntlet exec end_turn &
        until [ -e bobs-turn ]; do sleep 0.1; done
        node impatient.mjs; sleep 1; touch gave-up
        wait; gauntlet exec end_turn";
    let bob = "touch bobs-turn; until [ -e gave-up ]; do sleep 0.1; done";
    let project = with_script(alice).with("bots/impatient.mjs", impatient).with("bots/bob.sh", bob);
    project.ok("run bots --set duration=1h --set order=listed --set agents.bob.command=['sh','bob.sh']");
    assert_eq!(project.column("SELECT step || ' ' || tool FROM tool_calls"), ["1 swap"]);
}

#[test]
fn a_crash_a_time_out_or_a_kill_ends_the_whole_process_group() {
    let has_ended = |project: &Project| {
        let pid = std::fs::read_to_string(project.path("bots/child")).ok()?;
        let state = project.program("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
        (state.is_empty() || state.starts_with(b"Z")).then_some(())
    };
    for (ending, flags, told) in
        [("echo oops >&2; exit 7", "", "exit status: 7: oops"), ("wait", "--timeout 2s", "timed out")]
    {
        let project = with_script(&format!("sleep 600 & echo $! > child; {ending}"));
        assert_has(&project.run(&format!("run bots {flags}")).exits(1).stdout, &[told]);
        eventually(|| has_ended(&project));
    }
    let project = with_script("sleep 600 & echo $! > new; mv new child; wait");
    let run = Running(project.command("run bots").stderr(Stdio::null()).spawn().unwrap());
    eventually(|| project.path("bots/child").exists().then_some(()));
    assert!(has_ended(&project).is_none());
    drop(run);
    eventually(|| has_ended(&project));
    assert_has(
        &project.run("run bots --set agents.alice.command=['nodde']").exits(2).stderr,
        &["no program `nodde`"],
    );
}
