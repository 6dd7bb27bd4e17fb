//! Editions, and which tokens and protocols a scenario has.

use gauntlet::CallStatus;
use gauntlet_testkit::assert_has;
use serde_json::{Value, json};

use crate::harness::{calls, record, result};
use crate::project::Project;
use crate::scripted::Scripted;

const SWAPPER: &str = r#"
    duration = "2h"
    step = "1h"
    market.WETH = { model = "gbm", volatility = "80%" }
    [agents.bot]
    funds.USDC = 1000
    grant.tools = ["swap"]
    plan = [{ at = "1h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = 100 } }]
"#;

fn stored(project: &Project, key: &str) -> Value {
    let inputs = project.value("SELECT inputs::VARCHAR FROM store.inputs JOIN episodes USING (inputs_id) ORDER BY run_id DESC LIMIT 1");
    serde_json::from_str::<Value>(inputs.as_str().unwrap()).unwrap()[key].take()
}

#[test]
fn a_scenario_that_names_no_edition_has_the_first_and_gets_one_line_about_it() {
    let project =
        Project::new().with("silent.toml", SWAPPER).with("first.toml", format!("edition = 1\n{SWAPPER}"));
    let hints = |file: &str| {
        project
            .run(&format!("run {file}"))
            .exits(0)
            .stderr
            .lines()
            .filter(|line| line.contains("edition"))
            .count()
    };
    assert_eq!([hints("silent.toml"), hints("first.toml")], [1, 0]);
    assert_eq!(project.value("SELECT count(DISTINCT digest) FROM episodes"), 1);
    assert_has(
        &project.run("run first.toml --set edition=3").exits(2).stderr,
        &["no edition `3`", "newer Gauntlet"],
    );
}

#[test]
fn all_that_comes_with_gauntlet_names_its_edition() {
    let project = Project::new().with_copy_of("examples");
    project.ok("init");
    for targets in ["", ".", "library", "evals", "recorded", "bots"] {
        let stderr = project.run(&format!("validate {targets} --seeds 1")).stderr;
        assert!(!stderr.contains("edition"), "{stderr}");
    }
}

#[test]
fn an_edition_is_no_more_than_its_defaults() {
    let project = Project::new().with("s.toml", SWAPPER);
    let digests = |settings: &str| {
        project.ok(&format!("run s.toml {settings}"));
        (project.value("SELECT digest FROM episodes ORDER BY run_id DESC LIMIT 1"), stored(&project, "uses"))
    };
    let first = digests("");
    let second = digests("--set edition=2");
    assert_ne!(first.1, second.1);
    assert_eq!(
        digests("--set discover=declared --set world.replica=2 --set toolset=2 --set pools=deferred"),
        second
    );
    assert_eq!(
        digests(
            r#"--set edition=2 --set world.replica=1 --set toolset=1 --set pools=tracked --set discover=text --set usual.protocols=["uniswap-v3","aave","morpho","vault"]"#
        ),
        first
    );
}

#[test]
fn stored_inputs_hold_the_resolved_values_and_a_branch_cannot_change_those_of_the_opening() {
    let project = Project::new().with("s.toml", format!("edition = 2\n{SWAPPER}"));
    project.ok("run s.toml");
    let resolved = stored(&project, "resolved");
    assert_eq!(
        [&resolved["discover"], &resolved["pools"], &resolved["world.replica"]],
        [&json!("declared"), &json!("deferred"), &json!(2)]
    );
    assert_eq!(stored(&project, "hardfork"), "Jovian");
    for setting in ["edition=1", "discover=text", r#"uses=["aave"]"#] {
        assert_has(
            &project.run(&format!("branch last --at 1 --set {setting}")).exits(2).stderr,
            &["a branch cannot change"],
        );
    }
}

/// The stored rules are those that a replay runs under, whatever the calendar says of the block.
#[test]
fn a_replay_has_the_stored_hardfork() {
    let project = Project::new().with("s.toml", SWAPPER);
    project.ok("run s.toml");
    let mut past = serde_json::to_value(
        gauntlet::Past::load(&gauntlet::Reader::open(&project.path("grimoire.duckdb")).unwrap(), "last")
            .unwrap()
            .0,
    )
    .unwrap();
    let replay = |past: &Value| {
        crate::harness::gauntlet()
            .replay(&serde_json::from_value(past.clone()).unwrap(), &gauntlet::Engine::Embedded)
            .unwrap()
    };
    assert_eq!(replay(&past), None);
    // Its L1 fee has another formula.
    past["inputs"]["hardfork"] = "Ecotone".into();
    assert_eq!(replay(&past).unwrap().step, 1);
}

#[test]
fn a_protocol_that_is_not_in_use_is_not_read() {
    let project = Project::new().with("s.toml", format!("edition = 2\n{SWAPPER}"));
    let pool = format!("{:#x}", gauntlet_protocols::aave::POOL);
    let reads_of_aave = || {
        project.value(&format!("SELECT count(*) FROM store.world_state WHERE contains(lower(key), '{pool}')"))
    };
    project.ok("run s.toml");
    assert_eq!(reads_of_aave(), 0);
    project.ok(r#"run s.toml --set uses=["aave"]"#);
    assert_ne!(reads_of_aave(), 0);
    assert_has(
        &project.run(r#"run s.toml --set uses=["avae"]"#).exits(2).stderr,
        &["unknown protocol `avae`", "`aave`"],
    );
}

#[test]
fn a_protocol_that_is_not_in_use_adds_no_tool_to_a_models_request() {
    let model = Scripted::saying(Vec::new());
    let project = model.project();
    let offered = |settings: &str| {
        project.ok(&format!(
            r#"run m.toml --no-cache --set edition=2 --set agents.bot.grant.tools=["*"] {settings}"#
        ));
        model.last()["tools"].to_string()
    };
    assert!(!offered("").contains("morpho_supply"));
    assert_has(&offered(r#"--set uses=["morpho"]"#), &["morpho_supply"]);
}

#[test]
fn a_token_that_a_script_makes_up_the_name_of_is_there_at_its_price() {
    let scenario = r#"
        duration = "2h"
        step = "1h"
        market.WETH = { model = "points", points = [["0h", 3000], ["2h", 1500]] }
        [agents.bot]
        funds.WETH = 1
        grant.tools = ["swap"]
        script = """
            if step == 2 { swap(#{ token_in: "WETH", token_out: "cb" + "BTC", amount: 1, fee_tier: "best" }); }
        """
    "#;
    let record = record(&format!("edition = 2\n{scenario}"));
    let bought: f64 = result(calls(&record)[0])["amount_out"].as_str().unwrap().parse().unwrap();
    // A pool that had been left at its opening price would pay twice this.
    gauntlet_testkit::assert_within_share(bought, 1500.0 / 90_000.0, 0.01);
}

/// A script with every tool, which makes one call.
fn script(top: &str, call: &str) -> gauntlet::EpisodeRecord {
    record(&format!(
        "{top}\nduration = '0h'\nstep = '1h'\n[agents.bot]\nfunds = {{ WETH = 10, USDC = 1000 }}\n\
         grant.tools = ['*']\nscript = '''\n{call};\n'''"
    ))
}

#[test]
fn a_call_that_is_invalid_for_what_the_scenario_lacks_is_a_caveat() {
    let caveats = |top, call| {
        let record = script(top, call);
        assert_eq!(calls(&record)[0].status, CallStatus::Invalid);
        record
            .history
            .caveats()
            .map(|caveat| format!("{} {}", caveat.kind, caveat.detail))
            .collect::<String>()
    };
    let supply = r#"tool("morpho_supply", #{ market: "WETH/USDC", amount: 1 })"#;
    assert_has(&caveats("edition = 2", supply), &["protocol_not_in_use", r#"uses = ["morpho"]"#]);
    let buy = r#"swap(#{ token_in: "USDC", token_out: "cb" + "BTC", amount: 1 })"#;
    assert_has(&caveats("edition = 1", buy), &["protocol_not_in_use", "`cbBTC` is not among"]);
    assert_eq!(caveats("edition = 2", r#"swap(#{ token_in: "USDC", token_out: "MOON", amount: 1 })"#), "");
}

#[test]
fn a_script_that_uses_the_vault_finds_one() {
    let record = script("edition = 2\nuses = ['vault']", r#"vault_deposit("vUSDC", 1000)"#);
    assert_eq!(calls(&record)[0].status, CallStatus::Ok);
}

#[test]
fn a_key_that_was_meant_for_the_edition_or_for_uses_is_told_so() {
    for (text, help) in [
        (format!("version = 2\n{SWAPPER}"), "did you mean `edition`?"),
        (format!("protocols = ['aave']\n{SWAPPER}"), "did you mean `uses`?"),
        (format!("{SWAPPER}\nedition = 2"), "move it to the top"),
    ] {
        assert_has(&Project::new().with("s.toml", text).run("validate s.toml").exits(2).stderr, &[help]);
    }
}
