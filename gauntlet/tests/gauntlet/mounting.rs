//! Real FUSE mounts.

use std::process::Stdio;

use gauntlet_testkit::{assert_has, skip};
use serde_json::{Value, json};

use crate::project::{Project, Ran, Running, eventually};
use crate::served::{BUY, Served, planned_digest, project};

fn mount(project: &Project, flags: &str) -> Option<Running> {
    let mut mount =
        Running(project.command(&format!("mount m {flags}")).stderr(Stdio::piped()).spawn().unwrap());
    if eventually(|| {
        project.path("m/agents").exists().then_some(true).or(mount.0.try_wait().unwrap().map(|_| false))
    }) {
        return Some(mount);
    }
    let said = std::io::read_to_string(mount.0.stderr.take().unwrap()).unwrap();
    assert!(said.contains("/dev/fuse") || said.contains("without FUSE"), "{said}");
    skip(&format!("a test needs FUSE, which this machine lacks: {said}"))
}

fn sh(project: &Project, line: &str) -> Ran {
    Ran::of(project.program("sh").args(["-c", line]))
}

#[test]
fn a_handler_has_the_same_effect_by_either_path_and_however_it_is_run() {
    let project = project();
    let planned = planned_digest(&project);
    let ways = [
        format!("{} exec m/agents/alice/swap.handler {BUY}", env!("CARGO_BIN_EXE_gauntlet")),
        format!("cd m/accounts/ADDRESS && ./swap.handler invoke {BUY}"),
        r#"(printf '{"token_in": "USDC", '; echo '"token_out": "WETH", "amount": 100}') > m/agents/alice/swap.handler"#.to_owned(),
    ];
    for way in ways {
        let served = Served::start(&project, "s.toml");
        let Some(mut mounted) = mount(&project, "") else { return };
        assert_has(&project.read("m/agents/alice/portfolio.json"), &[r#""amount": "1000""#]);
        sh(&project, &way.replace("ADDRESS", served.of(0, "address"))).exits(0);
        assert_has(&project.read("m/agents/alice/portfolio.json"), &[r#""amount": "900""#]);
        assert_eq!(served.end(&project), planned);
        assert!(mounted.0.wait().unwrap().success() && !project.path("m/agents").exists());
    }
}

#[test]
fn a_mount_shows_what_is_granted_refuses_the_rest_and_is_cleared_when_dead() {
    let project = project();
    let served = Served::start(&project, "s.toml");
    let Some(mounted) = mount(&project, "--agent alice") else { return };
    assert_eq!(sh(&project, "ls m/agents").stdout, "alice\n");
    let tools: Value = serde_json::from_str(&project.read("m/agents/alice/tools.json")).unwrap();
    assert_eq!(
        [&tools["swap"], &tools["quote"], &tools["transfer"]],
        [&json!({ "/handler": "swap" }), &json!({ "/tool": "quote" }), &Value::Null]
    );
    assert!(project.read("m/agents/alice/swap.handler").lines().next().unwrap().ends_with(" exec"));
    assert_has(&sh(&project, &format!("m/agents/alice/quote.tool {BUY}")).exits(0).stdout, &["amount_out"]);
    let write = |file: &str, text: &str| {
        std::fs::write(project.path("m/agents/alice").join(file), text).unwrap_err().kind()
    };
    let too_much = r#"{"token_in": "USDC", "token_out": "WETH", "amount": 600}"#;
    use std::io::ErrorKind::{InvalidInput, PermissionDenied};
    assert_eq!(
        [write("swap.handler", too_much), write("swap.handler", "no"), write("meta.json", "{}")],
        [PermissionDenied, InvalidInput, PermissionDenied]
    );
    let mistakes = [
        ("./s.toml", "not inside a live mount"),
        ("m/agents/alice/meta.json", "not a callable"),
        ("m/agents/alice/more/swap.handler", "nested too deep"),
        ("m/agents/alice/wrap.handler", "no such callable"),
    ];
    mistakes
        .iter()
        .for_each(|(file, said)| assert_has(&project.run(&format!("exec {file}")).exits(2).stderr, &[said]));

    drop(mounted);
    assert_has(
        &project.run("exec m/agents/alice/swap.handler").exits(2).stderr,
        &["not inside a live mount"],
    );
    assert_eq!(
        ["m", "cache/mounts"].map(|folder| std::fs::read_dir(project.path(folder)).unwrap().count()),
        [0, 0]
    );
    served.end(&project);
}
