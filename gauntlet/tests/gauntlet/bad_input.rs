//! Bad input ends in exit 2 before anything runs, with its place and a way out.

use gauntlet_testkit::assert_has;

use crate::project::Project;

const GOOD: &str = r#"duration = "2h"
step = "1h"
[market.WETH]
model = "gbm"
volatility = "80%"
[agents.bot]
funds = { USDC = "100" }
plan = [{ at = "1h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = "5" } }]
grant = { tools = ["swap"], recipients = ["bot"] }
[properties.solvent]
agent = "bot"
always = "net_worth_usd > 0"
"#;

#[test]
fn each_mistake_is_shown_at_its_line() {
    let project = Project::new().with("s.toml", GOOD);
    project.ok("validate s.toml");
    for (right, wrong, line, words) in [
        ("volatility", "volatilty", 5, "did you mean `volatility`"),
        ("\"gbm\"", "\"gmb\"", 4, "did you mean `gbm`"),
        ("{ USDC", "{ USDX", 7, "did you mean `USDC`"),
        ("agent = \"bot\"", "agent = \"bott\"", 11, "did you mean `bot`"),
        ("[\"bot\"]", "[\"bott\"]", 9, "did you mean `bot`"),
        ("tool = \"swap\"", "tool = \"swapp\"", 8, "did you mean `swap`"),
        ("[\"swap\"]", "[\"swp\"]", 9, "did you mean `swap`"),
        ("token_in", "tokenin", 8, "did you mean `token_in`"),
        ("net_worth_usd", "net_worth", 12, "did you mean `net_worth_usd`"),
        ("\"100\"", "\"100.0000001\"", 7, "too many decimal places"),
        ("\"5\"", "5.0000001", 8, "USDC has 6 decimals"),
        ("step = \"1h\"", "step = \"0s\"", 2, "cannot be zero"),
        ("at = \"1h\"", "at = \"3h\"", 8, "never comes"),
        ("\"80%\"", "\"${NO_SUCH_VARIABLE}\"", 5, "NO_SUCH_VARIABLE is not set"),
        ("\"80%\"", "0.8", 5, "not a percentage"),
        ("\"2h\"", "\"2h", 1, "string"),
        ("\"2h\"\nstep = \"1h\"", "\"9y\"\nstep = \"1s\"", 2, "limit of 1,000,000 steps"),
        ("[market", "seeds = 20_000_000\n[market", 3, "limit of 10,000,000 episodes"),
        ("[market", "world.state = 's.toml'\n[market", 3, "not an anvil dump"),
        ("[market", "world.block = 5\n[market", 3, "only a fork"),
    ] {
        project.write("s.toml", GOOD.replacen(right, wrong, 1));
        assert_has(&project.run("run s.toml").exits(2).stderr, &[&format!("s.toml:{line}"), words]);
    }
    assert!(!project.path("grimoire.duckdb").exists());
}

#[test]
fn bad_flags_and_names_say_what_is_wrong() {
    let crowd: String = (0..1_001).map(|number| format!("[agents.a{number}]\n")).collect();
    let project =
        Project::new().with("s.toml", GOOD).with("notes.txt", "mine").with("huge.toml", vec![b'#'; 17 << 20]);
    project.write("crowd.toml", format!("duration = '1h'\nstep = '1h'\n{crowd}"));
    for (args, words) in [
        ("run leveraged-crsh", "did you mean `leveraged-crash`"),
        ("run s.toml --set agents.bto.funds.USDC=1", "did you mean `bot`"),
        ("run s.toml --seeds 5..5", "no seeds"),
        ("run s.toml -j 0", "from 1 to"),
        ("run s.toml --state missing.json", "missing.json"),
        ("run s.toml --db notes.txt", "not a grimoire"),
        ("run huge.toml", "limit of 16 MiB"),
        ("run crowd.toml", "limit of 1,000 agents"),
        ("show last", "no grimoire"),
    ] {
        assert_has(&project.run(args).exits(2).stderr, &[words]);
    }
    assert_eq!(project.read("notes.txt"), "mine");
}

#[test]
fn a_setup_call_that_fails_is_never_passed_over() {
    let setup = "setup = [{ tool = 'aave_borrow', args = { token = 'USDC', amount = 5 } }]\ngrant =";
    let project = Project::new().with("s.toml", GOOD.replace("grant =", setup));
    assert_has(&project.run("validate s.toml").exits(2).stderr, &["s.toml:9", "`aave_borrow` failed"]);
    project.run("run s.toml").exits(3);
    assert_eq!(project.value("SELECT status FROM episodes"), "error");
}
