//! Branches and checkpoints.

use gauntlet::{Engine, Episode, Past, Reader, RunOptions};
use gauntlet_testkit::{assert_close, assert_has, for_all};
use proptest::sample::select;
use serde_json::json;

use crate::harness::{anvil_engine, gauntlet, stage};
use crate::project::Project;

/// Everything that a branch must carry over is in use: memory, streams, grant usage, feeds and events that hold.
const BUSY: &str = r#"
duration = "8h"
step = "1h"
volume = 200_000
market.WETH = { model = "jump", volatility = "90%", oracle = { deviation = "1%", lag = "1h" } }
events = [
  { at = "1h..3h", pull_liquidity = { pool = "WETH/USDC 0.05%", share = "50%", for = "3h" } },
  { at = "2h", fee_spike = { l1 = 3, l2 = 2, for = "2h" } },
  { at = "3h", warp = "2d" },
  { at = "5h..8h", shock = { token = "WETH", change = "-10%", over = "2h" } },
]
[agents.counter]
funds.USDC = 1000
grant = { tools = ["swap"], spend.USDC = 150 }
params.size = 10
latency = "10s"
lost_replies = "50%"
script = """
memory.turns = (memory.turns ?? 0) + 1;
record("turns", memory.turns);
swap("USDC", "WETH", memory.turns * params.size + random());
"""
[agents.fuzzer]
funds = { WETH = 5, USDC = 5000 }
fuzz.calls = 1
grant.tools = ["swap", "aave_*", "lp_*"]
[agents.stopper]
builtin = "stop-loss"
params.trailing = true
funds.WETH = 1
grant.tools = ["swap"]
"#;

fn busy() -> (Project, String) {
    let project = Project::new().with("busy.toml", BUSY);
    project.ok("run busy.toml");
    let id = project.value("SELECT episode_id FROM episodes").as_str().unwrap().to_owned();
    (project, id)
}

#[test]
fn a_branch_with_no_change_is_its_parent_at_any_step_on_both_engines() {
    let (project, anvil) = (Project::new().with("busy.toml", BUSY), anvil_engine());
    project.ok("run busy.toml --seeds 3");
    let ids: Vec<_> = project
        .column("SELECT episode_id FROM episodes ORDER BY seed")
        .iter()
        .map(|id| id.as_str().unwrap().to_owned())
        .collect();
    let db = project.path("grimoire.duckdb");
    for (cases, engine) in [(14, Engine::Embedded), (4, anvil)] {
        for_all(cases, (select(ids.clone()), 0..=8u64), |(id, step)| {
            let (past, parent) = Past::load(&Reader::open(&db).unwrap(), &id).unwrap();
            let batch = gauntlet().branch(&past, step, &[], None, &engine).unwrap();
            batch
                .run(&RunOptions { db: db.clone(), engine: engine.clone(), ..RunOptions::default() }, &mut ())
                .unwrap();
            let (_, branch) = Past::load(&Reader::open(&db).unwrap(), "last").unwrap();
            assert_eq!(
                (branch.parent.map(|parent| (parent.id, parent.step)), branch.digest),
                (Some((id, step as i32)), parent.digest)
            );
            assert!(branch.history == parent.history && branch.outcomes == parent.outcomes);
        });
    }
}

#[test]
fn a_change_applies_from_its_step_with_memory_and_grant_usage_carried_over() {
    let (project, parent) = busy();
    assert_has(
        &project.ok(&format!("branch {parent} --at 3h --set agents.counter.params.size=20")),
        &["parent", "branch", "counter", "denied"],
    );
    let sizes = "SELECT if(status = 'ok', floor((result ->> 'amount_in')::DOUBLE)::INT, 0) FROM tool_calls WHERE agent = 'counter' \
        AND episode_id = (SELECT episode_id FROM episodes WHERE parent_id IS NOT NULL) ORDER BY step";
    // The fifth order would pass the cap of 150, of which the parent's steps used 60.
    assert_eq!(project.column(sizes)[..5], [10, 20, 30, 80, 0]);
    assert_eq!(
        project.column("SELECT count(DISTINCT digest) FROM steps GROUP BY step ORDER BY step")[..5],
        [1, 1, 1, 2, 2]
    );
    assert_eq!(project.value("SELECT count(DISTINCT (step, token, reference)) FROM prices"), 2 * 9);
}

#[test]
fn futures_share_the_prefix_and_can_be_branched_and_replayed_in_turn() {
    let (project, parent) = busy();
    project.ok(&format!("branch {parent} --at 5 --seeds 6"));
    let prices = project.column(
        "SELECT count(DISTINCT reference) FROM prices WHERE token = 'WETH' GROUP BY step ORDER BY step",
    );
    assert_eq!(prices, [1, 1, 1, 1, 1, 7, 7, 7, 7]);
    assert_eq!(project.value("SELECT min(step) >= 5 AND count(*) = 7 AND count(DISTINCT step) > 1 FROM events WHERE kind = 'shock'"), true);
    let future = project.sql("SELECT episode_id, digest FROM episodes WHERE seed = 4").remove(0);
    for step in [2, 5, 7] {
        assert_eq!(
            project.digests(&format!("branch {} --at {step}", future["episode_id"].as_str().unwrap())),
            [future["digest"].clone()]
        );
    }
    project.ok("branch last --at 6 --seeds 1 --set duration=10h --set events.4={at='9h',warp='1d'}");
    assert_has(&project.ok("replay last --offline"), &["each of 11 steps"]);
    project.ok("export last --out e.episode");
    project.ok("replay e.episode");
}

#[test]
fn a_new_price_model_goes_on_from_where_the_price_is() {
    let (project, parent) = busy();
    project.ok(&format!(
        "branch {parent} --at 2 --set market.WETH={{model='points',points=[['1h','+50%'],['2h','+65%']]}}"
    ));
    let path = project.column("SELECT reference FROM prices JOIN episodes USING (episode_id) WHERE token = 'WETH' AND branch_step = 2 ORDER BY step");
    assert_close(path[2].as_f64().unwrap() / path[1].as_f64().unwrap(), 1.1, 1e-9);
}

#[test]
fn what_would_rewrite_the_past_is_refused() {
    let (project, parent) = busy();
    for setting in [
        "world.block=5",
        "step=30m",
        "agents.counter.funds.USDC=1",
        "agents.counter.setup=[{tool='wrap',args={amount=1}}]",
        "agents.new={}",
        "agents.stopper.plan=[{at='1h',tool='wrap',args={amount=1}}]",
        "events.1.fee_spike.l1=9",
        "events.3.at=1h",
        "events=[]",
        "market.WETH.price=10",
    ] {
        assert_has(
            &project.run(&format!("branch {parent} --at 4 --set {setting}")).exits(2).stderr,
            &["rewrite the past"],
        );
    }
    assert_eq!(project.sql("SELECT count(*) AS episodes FROM episodes"), [json!({ "episodes": 1 })]);
}

#[test]
fn a_checkpoint_can_be_resumed_any_number_of_times() {
    let mut episode = Episode::new(stage(BUSY), 1, &Engine::Embedded).unwrap();
    episode.run_until(3).unwrap();
    let (checkpoint, block) = (episode.checkpoint().unwrap(), episode.view().block());
    episode.run_until(6).unwrap();
    episode.rewind(&checkpoint).unwrap();
    assert_eq!((episode.view().block(), episode.next_step()), (block, 3));
    let straight = Episode::new(stage(BUSY), 1, &Engine::Embedded).unwrap().finish();
    assert_eq!(episode.finish(), straight);
    assert_eq!(checkpoint.resume(&anvil_engine()).unwrap().finish().history, straight.history);
    let mut other = checkpoint.resume(&Engine::Embedded).unwrap();
    other.reseed(1);
    let other = other.finish().history.steps;
    assert!(other[2] == straight.history.steps[2] && other[3] != straight.history.steps[3]);
}

#[test]
fn a_key_is_taken_away_alone_and_futures_that_repeat_are_warned_of() {
    let scenario = r#"duration = "4h"
        step = "1h"
        [agents.a]
        funds.USDC = 1000
        plan = [{ every = "1h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = 100 } }]
        grant = { tools = ["swap"], spend = { USDC = 150 }, until = "3h30m" }"#;
    let project = Project::new().with("s.toml", scenario);
    project.ok("run s.toml");
    let typo = project.run("branch last --at 2 --unset agents.a.grant.spent").exits(2);
    assert_has(&typo.stderr, &["agents.a.grant.spent", "is not set"]);
    project.ok("branch last --at 2 --unset agents.a.grant.spend");
    assert_eq!(project.of_last("status", "tool_calls"), ["ok", "denied", "ok", "ok", "denied"]);

    let same = project.run("branch last --at 2 --seeds 3").exits(0);
    assert_has(&same.stderr, &["these 3 futures repeat each other, with only 1 distinct"]);
    let random = "branch last --at 2 --seeds 3 --set market.WETH={model='gbm',volatility='80%'}";
    assert!(!project.run(random).exits(0).stderr.contains("repeat"));
}
