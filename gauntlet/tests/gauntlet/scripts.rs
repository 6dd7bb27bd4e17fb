//! What a script can do, and what it cannot.

use gauntlet::EpisodeRecord;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_testkit::assert_has;

use crate::harness::{calls, episode, result};
use crate::project::Project;

const SCENARIO: &str = r#"
duration = "3h"
step = "1h"
market.WETH = { model = "points", points = [["3h", 3300]] }
[agents.bot]
script = "bot.rhai"
params = { size = 0.1, name = "WETH" }
funds = { WETH = "1.000000000000000001", USDC = 1000 }
grant.tools = ["swap", "call"]
"#;

fn run(script: &str) -> EpisodeRecord {
    episode(&format!("{SCENARIO}[files]\n'bot.rhai' = \x27\x27\x27\n{script}\x27\x27\x27")).finish()
}

fn printed(script: &str) -> Vec<String> {
    let record = run(script);
    assert_eq!(record.error, None);
    record.history.events.into_iter().map(|line| line.detail).collect()
}

#[test]
fn numbers_are_exact_decimals() {
    let lines = printed(
        "if step == 0 { print(params.size + 0.2 == 0.3); print(balance(params.name)); print(1 / 4); print(6 / 3); print(`${price(\"eth\")}`) }",
    );
    assert_eq!(lines, ["true", "1.000000000000000001", "0.25", "2", "3000"]);
}

#[test]
fn memory_and_past_prices_carry_from_step_to_step() {
    let lines = printed(
        "memory.turns = (memory.turns ?? 0) + 1; print(`${memory.turns} ${elapsed} ${prices(\"WETH\", 3)}`)",
    );
    assert_eq!((&*lines[0], &*lines[3]), ("1 0 [3000]", "4 10800 [3100, 3200, 3300]"));
}

#[test]
fn tools_take_positions_or_a_map_and_say_what_happened() {
    let script = r#"
if step > 0 { return; }
let bought = swap("USDC", "WETH", balance("USDC") / 3);
let sold = swap(#{ token_in: "WETH", token_out: "USDC", amount: bought.amount_out, fee_tier: "best" });
print(`${sold.ok} ${balance("WETH")}`);
print(transfer("USDC", "aave_pool", 1).reason);
print(call_contract("USDC", "transfer", ["self", 1]).status);
print(read("USDC", "decimals").values[0] + 1);
"#;
    assert_eq!(result(calls(&run(script))[0])["amount_in"], "333.333333");
    let lines = printed(script);
    assert_eq!(
        [&*lines[0], &lines[1][..6], &lines[2], &lines[3]],
        ["true 1.000000000000000001", "tools:", "denied", "7"]
    );
}

#[test]
fn mistakes_crash_the_agent_with_file_and_line() {
    for (script, words) in [
        ("loop {}", "is a loop endless"),
        ("fn down(n) { down(n + 1) } down(0)", "deeper than the limit of 48"),
        ("let all = []; for i in 0..40000 { all.push(#{ a: 1, b: 2 }) }", "limit of 65,536 entries of maps"),
        ("let all = [0]; loop { all += all }", "limit of 1,048,576 items of arrays"),
        ("let text = \"x\"; loop { text += text }", "limit of 1 MiB of text"),
        ("let huge = 1.0; loop { huge = huge * 2.0 }", "too much for a script's numbers"),
        ("[2, 1].sort(|one, other| one - other + params.sise)", "not set"),
        ("[2, 1].sort(|one, other| { throw \"no order\" })", "no order"),
        ("[2, 1].sort(|one, other| \"less\")", "must give a number"),
        ("[2, \"1\"].sort()", "have no order"),
        ("[2, 1].dedup(|one, other| one > memory.unset)", "not set"),
        ("[2, 1].filter(|it| it)", "must give true or false"),
        ("[2, 1].all(|it| it)", "must give true or false"),
        ("swapp(\"WETH\", \"USDC\", 1)", "did you mean `swap`"),
        ("price(\"WEHT\")", "did you mean `WETH`"),
        ("if price(\"WETH\") < params.sise { 1 }", "not set"),
        ("throw \"no idea\"", "no idea"),
        ("timestamp()", "no function"),
        ("sleep(1)", "no clock"),
    ] {
        let record = run(&format!("// A comment.\n{script}"));
        assert_eq!(record.status, EpisodeStatus::Crashed, "{script}");
        assert_has(&record.error.unwrap(), &["bot.rhai:2", words]);
    }
}

#[test]
fn what_cannot_compile_is_refused_before_anything_runs() {
    let project = Project::new().with("s.toml", SCENARIO);
    assert_has(&project.run("run s.toml").exits(2).stderr, &["s.toml:6", "bot.rhai: No such file"]);
    for script in ["let x = ;", "print(sise)", "import \"other\" as other;", "eval(\"1\")"] {
        project.write("bot.rhai", format!("\u{feff}// Saved on Windows.\r\n{script}"));
        assert_has(&project.run("run s.toml").exits(2).stderr, &["bot.rhai:2"]);
    }
}

#[test]
fn metrics_are_stored_and_random_numbers_follow_the_seed() {
    let project = Project::new().with("s.toml", SCENARIO).with("bot.rhai", "record(\"draw\", random());");
    project.ok("run s.toml --seeds 2");
    project.ok("run s.toml --seeds 2 -s");
    assert_eq!(
        project.column(
            "SELECT count(*) FROM metrics WHERE name = 'draw' AND value BETWEEN 0 AND 1 GROUP BY value"
        ),
        [2; 8]
    );
}

#[test]
fn closures_see_the_variables_around_them() {
    let lines = printed(
        r#"let limit = 5; let seen = 0; memory.least = 2; const ALL = [1, 7, 9];
        print(ALL.filter(|it| it > limit));
        print(ALL.map(|| this * memory.least + params.size));
        print(ALL.map(|it, index| it * index));
        print(ALL.reduce(|sum, it, index| { seen += 1; sum + it * index }, 100));
        print(ALL.reduce(|sum| sum + this, 0));
        print(ALL.map(Fn("to_string")).reduce(|text, it| text + it, `${seen}:`));"#,
    );
    assert_eq!(lines[..6], ["[7, 9]", "[2.1, 14.1, 18.1]", "[0, 7, 18]", "125", "17", "3:179"]);
    assert_eq!(lines[..6], lines[18..]);
    assert_has(
        &run("let all = [2, 4]; all.map(|it| it / all[0]);").error.unwrap(),
        &["write `map(memory.all, "],
    );
    assert_eq!(printed("memory.all = [2, 4]; print(map(memory.all, |it| it / memory.all[0]));")[0], "[1, 2]");
}

#[test]
fn memory_keeps_no_closure_that_a_branch_could_change_for_its_parent() {
    assert_eq!(
        printed("if step == 0 { memory.double = |it| 2 * it; } print(call(memory.double, step));")[3],
        "6"
    );
    let error = run("let count = 0; memory.all = [|| count += 1];").error.unwrap();
    assert_has(&error, &["`memory` cannot keep a closure"]);
}

#[test]
fn arrays_are_sorted_and_searched_by_any_numbers() {
    for (expression, expected) in [
        ("all.sort(|one, other| one - other); all", "[1, 1.25, 1.5, 1.5, 3.5]"),
        ("all.sort(|one, other| one > other); all", "[3.5, 1.5, 1.5, 1.25, 1]"),
        ("all.sort(); all.dedup(|last, next| next - last < 0.3); all", "[1, 1.5, 3.5]"),
        ("all.order_desc() + [all[0]]", "[3.5, 1.5, 1.5, 1.25, 1, 1.5]"),
        ("[\"b\", \"B\", \"a\"].order()", "[\"B\", \"a\", \"b\"]"),
        ("[all.retain(|it| it > 1.3), all]", "[[1, 1.25], [1.5, 3.5, 1.5]]"),
        ("[all.drain(|it, index| index > 2), all]", "[[1.25, 1.5], [1.5, 3.5, 1]]"),
        (
            "[all.some(|it| it > 3), all.some(|it| it > 4), all.all(|it| it > 1), all.all(|it| it > 0)]",
            "[true, false, false, true]",
        ),
        (
            "[all.find(|it| it < 1.3), all.find(|it| it > 4), all.index_of(|it| it > 2), all.index_of(|it| it > 4)]",
            "[1, (), 1, -1]",
        ),
        ("[round(sqrt(365), 6), round(ln(2), 6)]", "[19.104973, 0.693147]"),
    ] {
        assert_eq!(
            printed(&format!("let all = [1.5, 3.5, 1, 1.25, 1.5]; print({{ {expression} }});"))[0],
            expected
        );
    }
}
