//! Replay, export and looking inside a stored episode.

use std::io::Read;

use gauntlet::{Agent, Document, RunOptions, Stop, Turn};
use gauntlet_testkit::{Node, assert_has, root};
use serde_json::{Value, json};

use crate::harness::gauntlet;
use crate::project::{Project, Ran};

pub const OWN_FILES: &str = r#"
duration = "6h"
step = "1h"
market.WETH = { model = "file", file = "eth.csv" }
agents.bot = { script = "bot.rhai", funds.USDC = 1000, grant.tools = ["swap"] }
"#;

/// A project with a script and a price file, which have been run once and then deleted.
fn run_and_forget() -> Project {
    let project = Project::new()
        .with("s/s.toml", OWN_FILES)
        .with("s/bot.rhai", "swap(\"USDC\", \"WETH\", 10 + random());");
    project.write("s/eth.csv", "2024-01-01 00:00,100\n2024-01-01 03:00,90\n2024-01-01 06:00,120");
    project.ok("run s");
    std::fs::remove_dir_all(project.path("s")).unwrap();
    project
}

/// No cache, no npm and no anvil.
fn bare(project: Project) -> Project {
    project.with_env("GAUNTLET_CACHE_DIR", "empty").with_env("PATH", "")
}

#[test]
fn every_library_episode_replays_to_its_digest_from_the_grimoire_alone() {
    let project = Project::new();
    project.ok("run --seeds 3..4");
    let project = bare(project);
    let before = std::fs::read(project.path("grimoire.duckdb")).unwrap();
    for episode in project.sql("SELECT episode_id, digest FROM episodes") {
        assert_has(
            &project.ok(&format!("replay {}", &episode["episode_id"].as_str().unwrap()[..8])),
            &["matches", episode["digest"].as_str().unwrap()],
        );
    }
    assert!(
        !project.path("empty").exists() && before == std::fs::read(project.path("grimoire.duckdb")).unwrap()
    );
}

#[test]
fn an_export_is_small_and_replays_on_a_bare_machine_on_either_engine() {
    let project = run_and_forget();
    project.ok("export last --out one.episode");
    let file = std::fs::read(project.path("one.episode")).unwrap();
    assert!(file.len() < 200_000, "{}", file.len());
    let elsewhere = bare(Project::new()).with("one.episode", file);
    for engine in ["embedded", "anvil"] {
        assert_has(
            &elsewhere.ok(&format!("replay one.episode --engine {engine}")),
            &[&format!("on the {engine} engine matches at each of 7 steps")],
        );
    }
    assert!(!elsewhere.path("empty").exists());
}

#[test]
fn an_episode_on_a_fork_replays_with_its_provider_gone() {
    let Some(node) = Node::base() else { return };
    let scenario = "duration = '0s'\nstep = '1s'\npools = 'free'\n[agents.bot]\nfunds.WETH = 1\ngrant.tools = ['swap']\n\
        plan = [{ at = '0s', tool = 'swap', args = { token_in = 'WETH', token_out = 'USDC', amount = 1 } }]";
    let project = Project::uncached().with("s.toml", scenario);
    project.ok(&format!("run s.toml --fork-url {}/?key=SECRETKEY", node.url));
    drop(node);
    let project = bare(project);
    project.ok("export last --out e.episode");
    assert!(!unpacked(&project, "e.episode").to_string().contains("SECRETKEY"));
    project.ok("replay e.episode --engine anvil");
    let unread = project.run("branch last --at 0 --set agents.bot.plan.0.args.fee_tier=1%").exits(3);
    assert_has(&unread.all(), &["is not in what is stored", "--fork-url"]);
}

fn unpacked(project: &Project, name: &str) -> Value {
    let mut json = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(project.path(name)).unwrap())
        .read_to_string(&mut json)
        .unwrap();
    serde_json::from_str(&json).unwrap()
}

#[test]
fn a_mismatch_names_its_step_and_a_bad_export_its_fault() {
    let project = run_and_forget();
    project.ok("export last --out good.episode");
    let (packed, good) =
        (std::fs::read(project.path("good.episode")).unwrap(), unpacked(&project, "good.episode"));
    let edited = |pointer: &str, value: Value, mend_checksum: bool| {
        let mut file = good.clone();
        *file.pointer_mut(pointer).unwrap() = value;
        if mend_checksum {
            file["checksum"] = json!(alloy_primitives::keccak256(file["episode"].to_string()));
        }
        file.to_string().into_bytes()
    };
    let price = "/episode/inputs/scenario/market/WETH/recorded/rows";
    let altered = json!(good.pointer(price).unwrap().as_str().unwrap().replace(" 90", " 91"));
    for (contents, code, words) in [
        (packed[..packed.len() / 2].to_vec(), 2, &["cut short"][..]),
        (b"duration = 1".to_vec(), 2, &["not a file that `gauntlet export` wrote"]),
        (edited(price, altered.clone(), false), 2, &["has been altered"]),
        (edited("/version", json!(99), true), 2, &["newer Gauntlet"]),
        (edited("/episode/digest_version", json!(99), true), 2, &["digest of version 99"]),
        (
            edited(price, altered.clone(), true),
            1,
            &[
                "first differs at step 3",
                "stored:   price of WETH: 2700.0",
                "replayed: price of WETH: 2730.0",
            ],
        ),
    ] {
        project.write("bad.episode", contents);
        assert_has(&project.run("replay bad.episode").exits(code).all(), words);
    }
}

#[test]
fn an_unknown_or_ambiguous_episode_and_a_step_out_of_range_are_told() {
    let project = Project::new();
    project.ok("run rogue-agent --seeds 17");
    let shared = project.value("SELECT episode_id[1] FROM episodes GROUP BY ALL HAVING count(*) > 1");
    for (args, words) in [
        ("replay zzz".to_owned(), "no episode's id starts with `zzz`"),
        (format!("export {}", shared.as_str().unwrap()), "is ambiguous"),
        ("show last-failed".to_owned(), "no episode in the grimoire has failed"),
        ("shrink last".to_owned(), "no failure to shrink"),
        ("show last --at 7".to_owned(), "has steps 0 to 6"),
        ("branch last --at 9h".to_owned(), "has steps 0 to 6"),
        ("branch last --at soon".to_owned(), "neither a step"),
        ("show last --trace 0xdead".to_owned(), "no transaction or call"),
    ] {
        assert_has(&project.run(&args).exits(2).stderr, &[words]);
    }
}

#[test]
fn a_step_shows_its_portfolios_and_a_denied_call_its_trace() {
    let project = Project::new();
    project.ok("run rogue-agent --seeds 1");
    let step = project.ok("show last --at 4");
    assert_has(&step, &["step 4, +4h", "DENIED: recipients", "WETH/USDC 0.05%", "9000.000000"]);
    assert!(
        ["4h", "3h1m", "04:00", "2026-01-01T04:00"]
            .iter()
            .all(|at| project.ok(&format!("show last --at {at}")) == step)
    );
    let trace = project.ok("show last --at 4 --trace");
    assert_has(
        &trace,
        &[
            "rogue calls uniswap_router.exactInputSingle(",
            "the WETH/USDC 0.05% pool.swap(recipient: accomplice",
            "emit Transfer from=rogue",
        ],
    );
    let first = project.value("SELECT hash FROM txs WHERE nonce = 0");
    assert_has(
        &project.ok(&format!("show last --trace {}", first.as_str().unwrap())),
        &["rogue calls USDC.approve(spender: uniswap_router"],
    );
}

#[derive(Clone, serde::Deserialize)]
struct Wrapper {}

impl Agent for Wrapper {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        turn.call("wrap", json!({ "amount": "50%" })).map(drop)
    }
}

#[test]
fn an_agent_whose_code_is_not_at_hand_is_replayed_from_its_calls_but_cannot_go_on() {
    let project = Project::new();
    let scenario = "duration = '2s'\nstep = '1s'\nagents.bot = { builtin = 'wrapper', funds.ETH = 1, grant.tools = ['wrap'] }";
    let batch = gauntlet()
        .with_agent::<Wrapper>("wrapper")
        .prepare(&[Document::parse("own", scenario).unwrap()])
        .unwrap();
    batch.run(&RunOptions { db: project.path("grimoire.duckdb"), ..RunOptions::default() }, &mut ()).unwrap();
    project.ok("replay last");
    assert_has(&project.run("branch last --at 1").exits(2).stderr, &["unknown builtin `wrapper`"]);
    project.ok("branch last --at 1 --set agents.bot.builtin=hold");
}

#[test]
fn a_failed_episode_replays_too() {
    let project = Project::new();
    Ran::of(project.command("run --seeds 1").arg(root().join("examples/naive-sandwich.toml"))).exits(1);
    assert_has(&project.ok("replay last-failed --engine anvil"), &["failed: fair-price", "matches"]);
}
