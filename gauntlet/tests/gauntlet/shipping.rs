//! The archive, the completions and the schema.

use gauntlet_testkit::{assert_has, root};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

#[test]
fn the_archive_runs_on_its_own_library_and_with_a_state_file_needs_no_other_program() {
    let project = Project::new();
    let mut pack = project.program(root().join("scripts/dist").to_str().unwrap());
    let archive = Ran::of(pack.args([env!("CARGO_BIN_EXE_gauntlet"), "out"])).exits(0).stdout;
    Ran::of(project.program("tar").args(["--strip-components=1", "-xzf", archive.trim()])).exits(0);
    project.ok("cache export --out state.json");
    let mut bare = project.program(project.path("gauntlet").to_str().unwrap());
    bare.env_clear().env("HOME", project.path("home")).env("LD_DEBUG", "libs").args([
        "run",
        "whale-impact",
        "--state",
        "state.json",
    ]);
    let loaded = Ran::of(&mut bare).exits(0).stderr;
    if cfg!(all(target_os = "linux", target_env = "gnu", not(feature = "bundled"))) {
        assert_has(&loaded, &[&format!("calling init: {}", project.path("libduckdb.so").display())]);
    }
    let complete = "source completions/gauntlet.bash; COMP_WORDS=(gauntlet run --sh); COMP_CWORD=2; _gauntlet gauntlet --sh run; echo $COMPREPLY";
    assert_eq!(Ran::of(project.program("bash").args(["-c", complete])).exits(0).stdout, "--shard\n");
}

#[test]
fn a_real_validator_takes_every_shipped_scenario_by_the_schema_and_refuses_slips() {
    let project = Project::new()
        .with_node_modules()
        .with_copy_of("examples")
        .with_copy_of("scenarios/library")
        .with_copy_of("gauntlet/starter");
    let is_declaration = |file: &std::path::Path| file.parent().unwrap().ends_with("protocols");
    let files = project.files().into_iter().filter(|file| {
        file.extension().is_some_and(|ending| ending == "toml")
            && !file.ends_with("Cargo.toml")
            && !is_declaration(file)
    });
    let mut scenarios: Vec<Value> =
        files.map(|file| toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()).collect();
    for file in
        project.files().iter().filter(|file| is_declaration(file) && file.extension().unwrap() == "toml")
    {
        let table: Value = toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
        scenarios.push(json!({ "protocols": { "inline": table, "filed": { "file": "it.toml" } } }));
    }
    let slips = [
        json!({ "durration": "1h" }),
        json!({ "market": { "WETH": { "model": "brownian" } } }),
        json!({ "events": [{ "at": "1h", "shock": { "tokken": "WETH" } }] }),
        json!({ "agents": { "a": { "grant": { "tools": "swap" } } } }),
        json!({ "agents": { "a": { "builtin": "aave-guard", "params": { "target": 2 } } } }),
        json!({ "agents": { "a": { "llm": { "promt": "" } } } }),
        json!({ "agents": { "a": { "models": { "api": "opena" } } } }),
    ];
    let expected = [vec![true; scenarios.len()], vec![false; slips.len()]].concat();
    scenarios.extend(slips);
    project.write("schema.json", project.ok("schema"));
    project.write("all.json", json!(scenarios).to_string());
    let check = "const fits = new (require('ajv'))({ allowUnionTypes: true, strictTypes: false }).compile(require('./schema.json'));
        console.log(JSON.stringify(require('./all.json').map((one) => fits(one) || (console.error(fits.errors), false))))";
    let ran = Ran::of(project.program("node").args(["-e", check])).exits(0);
    assert!(
        expected.len() > 50 && ran.stdout.trim() == json!(expected).to_string().as_str(),
        "{}",
        ran.all()
    );
}
