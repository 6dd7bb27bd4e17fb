//! The flags of `exec`.

use gauntlet_testkit::assert_has;
use serde_json::{Value, json};

use crate::served::{BUY, Served, project};

const TOOLS: &str = r#"
    script = "tools.rhai"
    [tools.echo]
    description = "Gives its arguments back."
    bound.secret = 1
    [tools.echo.schema]
    type = "object"
    properties = { dry_run.type = "boolean", help.type = "string", items.type = "array", size.type = "integer", secret.type = "integer" }
    [tools.bare]
    description = "Takes a list."
    schema.type = "array"
    function = "echo"
"#;

#[test]
fn flags_follow_the_schema() {
    let project = project().with("tools.toml", TOOLS).with("tools.rhai", "fn echo(args) { args }");
    assert_has(
        &project.ok("exec swap --help"),
        &["--token-in <string> (required)", "[invoke]", "amount_out"],
    );
    let served = Served::start(&project, "s.toml --set agents.alice.tools_file=tools.toml");
    let exec = |words: &str| project.run(&format!("exec --agent alice {words}"));
    let given = [
        ("echo --dry-run --size -3", json!({ "dry_run": true, "size": -3 })),
        ("echo invoke --no-dry-run --items [1,\"a\"]", json!({ "dry_run": false, "items": [1, "a"] })),
        ("echo --dry-run=false", json!({ "dry_run": false })),
        ("echo invoke --help me", json!({ "help": "me" })),
        ("echo --json {\"size\":2}", json!({ "size": 2 })),
        ("bare --value [1]", json!({ "value": [1] })),
        ("bare --json [2]", json!({ "value": [2] })),
    ];
    for (words, expected) in &given {
        let mut result: Value = serde_json::from_str(&exec(words).exits(0).stdout).unwrap();
        result.as_object_mut().unwrap().shift_remove("secret");
        assert_eq!(&result, expected);
    }
    for words in ["echo --help", "echo --help invoke --size 1", &format!("swap invoke {BUY} --help")] {
        let help = exec(words).exits(0).stdout;
        assert!(help.contains("Usage:") && !help.contains("secret"), "{help}");
    }
    let mistakes = [
        ("swap --tokenin USDC", "did you mean `--token-in`"),
        ("swap --token-in USDC", "--token-out is missing"),
        ("swap --amount", "needs a value"),
        ("swap run", "the verb of `swap` is `invoke`"),
        ("echo --secret 2", "unknown flag"),
        ("echo --size 1.5", "a whole number"),
        ("echo --items 1", "a JSON array"),
        ("echo --size 1 --json {}", "cannot be mixed"),
        ("ls", "unknown tool `ls`"),
    ];
    mistakes.iter().for_each(|(words, said)| assert_has(&exec(words).exits(2).stderr, &[said]));
    assert_has(&exec("price run --token weth").exits(0).stdout, &["3000"]);
    assert_has(&exec("wrap --amount 1").exits(1).stdout, &[r#""grant_key": "tools""#]);
    assert_has(&exec(&format!("swap {BUY} --min-out 5")).exits(1).stdout, &["reverted"]);
    assert_has(&exec(&format!("swap {BUY} --fee-tier 2%")).exits(2).all(), &["2%"]);
    served.end(&project);
    assert_eq!(project.value("SELECT count(*) FROM tool_calls"), given.len() + 4);
}
