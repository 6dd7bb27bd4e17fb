//! `null` for an optional argument means its default.

use serde_json::{Value, json};

use crate::project::Project;
use crate::scripted::{Scripted, call, calling};

const OWN_TOOLS: &str = r#"
    script = "tools.rhai"
    [tools.echo]
    description = "Gives its word back."
    schema = { type = "object", properties = { word = { type = "string" } } }
"#;

/// A project in which a model makes these calls.
fn making(calls: &[(&str, Value)]) -> Project {
    let calls = calls.iter().map(|(tool, args)| call("", tool, args));
    let project = Scripted::saying(vec![calling(calls)]).project();
    project.with("tools.toml", OWN_TOOLS).with("tools.rhai", r#"fn echo(args) { args.word ?? "none" }"#)
}

fn statuses(project: &Project) -> Vec<Value> {
    project.column("SELECT tool || ' ' || status FROM tool_calls ORDER BY seq")
}

#[test]
fn a_write_with_nulls_does_what_it_does_without_them() {
    let plain = json!({ "token_in": "USDC", "token_out": "WETH", "amount": 5 });
    let mut with_nulls = plain.clone();
    for key in ["via", "min_out", "fee_tier", "max_slippage"] {
        with_nulls[key] = Value::Null;
    }
    let project = making(&[("swap", with_nulls)]);
    assert_eq!(project.digests("run m.toml"), making(&[("swap", plain)]).digests("run m.toml"));
    assert_eq!(statuses(&project), ["swap ok"]);
    project.ok("replay last");
}

#[test]
fn reads_previews_families_and_own_tools_take_null_but_not_for_what_they_require() {
    let portfolio = json!([{ "tool": "portfolio", "args": null }]);
    let grant = json!({ "tools": null, "recipients": null });
    let project = making(&[
        ("read", json!({ "to": "USDC", "function": "totalSupply", "args": null })),
        ("preview", json!({ "calls": portfolio, "wait": null })),
        ("user__ask", json!({ "question": "Why?", "options": null })),
        ("agent__spawn", json!({ "name": "scout", "task": "", "grant": grant, "calls": portfolio })),
        ("echo", json!({ "word": null })),
        ("swap", json!({ "token_in": "USDC", "token_out": "WETH", "amount": null })),
        ("swap", json!({ "token_in": "USDC", "token_out": "WETH", "amount": 5, "stray": null })),
    ]);
    project.ok(
        "run m.toml --set agents.bot.families=['user','supervisor'] --set agents.bot.tools_file=tools.toml",
    );
    let expected = [
        "read ok",
        "preview ok",
        "user__ask ok",
        "agent__spawn ok",
        "echo ok",
        "swap invalid",
        "swap invalid",
        "portfolio ok",
    ];
    assert_eq!(statuses(&project), expected);
    assert_eq!(
        project.value("SELECT result->>'$.calls[0].status' FROM tool_calls WHERE tool = 'preview'"),
        "ok"
    );
}

#[test]
fn a_scripts_unit_is_null() {
    let scenario = "duration = '0s'\nstep = '1h'\n[agents.bot]\nscript = 'bot.rhai'\nfunds.USDC = 9\ngrant.tools = ['swap']";
    let project = Project::new().with("s.toml", scenario);
    project.write("bot.rhai", r#"swap("USDC", "WETH", 5, #{ min_out: (), via: () });"#);
    project.ok("run s.toml");
    assert_eq!(statuses(&project), ["swap ok"]);
    project.write("bot.rhai", r#"swap("USDC", "WETH", ());"#);
    project.run("run s.toml").exits(1);
}
