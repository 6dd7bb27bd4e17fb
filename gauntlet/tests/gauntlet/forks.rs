//! Whole runs on a fork, whose upstream is a real anvil that has loaded the exported replica.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gauntlet_testkit::{Fault, Node, Proxy, assert_has};
use serde_json::json;

use crate::base_like::forking;
use crate::engines::anvil_of;
use crate::harness::account;
use crate::project::{Project, Ran};

const BLOCK: u64 = 40_218_126;
const OPENING: u64 = 1_767_225_600;

fn upstream() -> Node {
    let project = Project::new();
    let printed = project.ok("cache export --out replica.json");
    let flags = printed.lines().last().unwrap().trim().strip_prefix("anvil ").unwrap();
    Node::start(flags.strip_suffix("--load-state replica.json").unwrap(), Some(&project.path("replica.json")))
}

#[test]
fn digests_behind_a_flaky_proxy_are_those_of_a_clean_run() {
    const RUN: &str = "run leveraged-crash --seeds 2 -j 4";
    let (node, clean) = (upstream(), Project::new().digests(&format!("{RUN} --set world.replica=1")));
    assert_eq!(forking(&node.url).digests(RUN), clean);
    let proxy = Proxy::new(&node.url, |number, _| match number % 40 {
        3 => Fault::Raw(429, "slow down".into()),
        11 => Fault::Delay(Duration::from_millis(150)),
        17 => Fault::Truncate,
        23 => Fault::Error(-32016, "over rate limit".into()),
        31 => Fault::Drop,
        _ => Fault::Reorder,
    });
    for engine in ["embedded", "anvil"] {
        assert_eq!(forking(&proxy.url).digests(&format!("{RUN} --engine {engine}")), clean);
    }
    assert!(proxy.requests() > 200);
}

#[test]
fn when_the_upstream_dies_episodes_are_errors_and_finished_ones_stay() {
    let node = upstream();
    for engine in ["embedded", "anvil"] {
        // Only the second variant calls the pool, so it is the first to need the pool's balance of WETH.
        let scenario = "duration = '0s'\nstep = '1s'\nsweep.'agents.bot.grant.tools' = [[], ['swap']]\n[agents.bot]\nfunds.USDC = 9\n\
            plan = [{ at = '0s', tool = 'swap', args = { token_in = 'USDC', token_out = 'WETH', amount = 9 } }]";
        let pool = "d0b53d9277642d899df5c87a3966a349a798f224";
        let slot = alloy_primitives::keccak256(
            alloy_primitives::hex::decode(format!("{pool:0>64}{:064x}", 3)).unwrap(),
        )
        .to_string();
        let dead = AtomicBool::new(false);
        let proxy = Proxy::new(&node.url, move |_, calls| {
            dead.fetch_or(calls[0]["params"][1] == slot, Ordering::SeqCst);
            if dead.load(Ordering::SeqCst) { Fault::Drop } else { Fault::None }
        });
        let project = forking(&proxy.url).with("s.toml", scenario);
        let ran =
            project.run(&format!("run s.toml -s --seeds 3 --rpc-patience 300ms --engine {engine}")).exits(3);
        assert_has(&ran.stdout, &["could not fetch"]);
        assert_eq!(
            project.column("SELECT status || count(*) FROM episodes GROUP BY status ORDER BY 1"),
            ["error3", "passed3"]
        );
        assert_eq!(project.column("SELECT DISTINCT status FROM tool_calls"), ["denied"]);
        assert_eq!(project.value("SELECT count(*) FROM txs"), 0);
    }
}

#[test]
fn each_slot_is_fetched_once_and_then_never_again() {
    let node = upstream();
    let proxy = Proxy::new(&node.url, |_, _| Fault::None);
    let (project, run) = (forking(&proxy.url), format!("run whale-impact --seeds 100 -j 8 --block {BLOCK}"));
    let first = project.digests(&run);
    let reads = proxy.take_state_reads();
    assert!(reads.len() > 50);
    assert_eq!(reads.iter().collect::<BTreeSet<_>>().len(), reads.len());
    assert_eq!(project.digests(&run), first);
    assert_eq!(proxy.take_state_reads(), [""; 0]);

    let requests = proxy.requests();
    assert_eq!(project.digests(&format!("{run} --offline")), first);
    let miss = project.run(&format!("run interest-accrual --block {BLOCK} --offline")).exits(3);
    assert_has(&miss.all(), &["account 0x", "the run is offline"]);
    assert_eq!(proxy.requests(), requests);

    assert_has(&project.ok("cache"), &[&BLOCK.to_string(), "2026-01-01"]);
    project.ok(&format!("cache export --block {BLOCK} --out seen.json"));
    assert_eq!(project.digests("run whale-impact --seeds 100 --state seen.json"), first);
    project.ok("cache clear");
    assert_has(&project.ok("cache"), &["No fork is cached"]);
}

#[test]
fn two_processes_fill_one_cache() {
    let node = upstream();
    let project = forking(&node.url);
    let runs = ["a", "b"].map(|db| {
        project
            .command(&format!("run rogue-agent --seeds 2 --db {db}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
    let offline = project.run(&format!("run rogue-agent --seeds 2 --offline --block {BLOCK}")).exits(0);
    assert!(!offline.stderr.contains("damaged"));
}

#[test]
fn blocks_can_be_swept_or_found_by_date_and_a_new_block_is_prefetched() {
    let node = upstream();
    (1..=3).for_each(|day| drop(node.rpc("evm_mine", json!([OPENING + day * 86_400]))));
    let proxy = Proxy::new(&node.url, |_, _| Fault::None);
    let project = forking(&proxy.url);
    project.ok("run whale-impact --set world.date=2026-01-02");
    let lazy = proxy.requests();
    project.ok("run whale-impact --set world.date=2026-01-03");
    assert!((proxy.requests() - lazy) * 3 < lazy, "{lazy}, then {}", proxy.requests() - lazy);
    project.ok(&format!("run whale-impact --set sweep={{'world.block'=[{},{}]}}", BLOCK + 2, BLOCK + 3));
    let openings = project.column(&format!(
        "SELECT (block - {BLOCK}) || ' ' || day(time) FROM steps WHERE step = 0 ORDER BY 1"
    ));
    assert_eq!(openings, ["1 2", "2 3", "2 3", "3 4"]);
}

#[test]
fn an_api_key_is_never_shown_stored_or_passed_on() {
    const KEY: &str = "k3yS3cr3tValue";
    let node = upstream();
    let proxy = Proxy::new(&node.url, |_, _| Fault::None);
    let url = format!("{}/v2/{KEY}?key={KEY}", proxy.url);
    let refusing = Proxy::new(&node.url, |_, _| Fault::Error(-32000, format!("bad key {KEY}")));
    let failing = "duration = '0s'\nstep = '1s'\nworld.fork_url = '${RPC}'\n[agents.a]\n[properties.no]\nfinally = 'false'";
    let project = Project::uncached().with_env("RPC", &url).with("s.toml", failing);
    for (args, code) in [
        ("run s.toml --json".to_owned(), 1),
        (format!("run s.toml --fork-url {url}"), 1),
        (format!("run s.toml --fork-url={url} --block 99999999999"), 2),
        (format!("run s.toml --fork-url {}/{KEY}", refusing.url), 3),
        (format!("run s.toml --fork-urll={url}"), 2),
        (format!("run {url}"), 2),
        ("validate s.toml".to_owned(), 0),
        ("show last".to_owned(), 0),
        ("cache".to_owned(), 0),
    ] {
        assert!(!project.run(&args).exits(code).all().contains(KEY), "{args}");
    }
    let mut run = project
        .command("run rogue-agent --engine anvil --seeds 3")
        .env("GAUNTLET_FORK_URL", &url)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    assert!(!anvil_of(&run).1.contains(KEY));
    assert!(run.wait().unwrap().success());
    // Tables are compressed in the file.
    assert!(
        !Ran::of(project.command("sql").arg("FROM runs, store.inputs, episodes"))
            .exits(0)
            .stdout
            .contains(KEY)
    );
    project.assert_never_stores(KEY);
}

#[test]
fn an_agent_whose_account_has_code_is_refused_and_missing_rules_are_named() {
    let node = upstream();
    node.rpc("anvil_setCode", json!([account("at-once"), format!("0xef0100{}", "11".repeat(20))]));
    node.rpc("evm_mine", json!([1_790_000_000]));
    let project = forking(&node.url);
    assert_has(&project.run("run whale-impact").exits(2).stderr, &["has code", "rename the agent"]);
    assert_has(
        &project.run("run rogue-agent --seeds 1 --engine anvil").exits(0).stderr,
        &["under Beryl", "Jovian's rules"],
    );
}
