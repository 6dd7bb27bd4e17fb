//! `gauntlet threshold`, against closed forms.

use gauntlet_model::Span;
use gauntlet_testkit::assert_has;
use serde_json::{Value, json};

use crate::project::Project;
use crate::tails::{chance_of_touching, loan};

const SHOCK: &str =
    "duration = '1h'\nstep = '1h'\nevents = [{ at = '1h', shock = { token = 'WETH', change = '-10%' } }]";
const FALL: &str = "threshold s.toml events.0.shock.change --from=0% --to=-60%";
/// Ten WETH at $3,000, times Aave's liquidation threshold.
pub const BORROWABLE: f64 = 10.0 * 3_000.0 * 0.83;

fn number(written: &Value) -> f64 {
    let text = written.as_str().unwrap();
    text.trim_end_matches('%').parse().unwrap_or_else(|_| text.parse::<Span>().unwrap().0 as f64)
}

/// The truth is between the two sides, give or take an hour's interest, and they are no more than `width` apart.
#[track_caller]
fn assert_brackets(found: &Value, truth: f64, width: f64) {
    let [passes, fails] = ["passes", "fails"].map(|side| number(&found[side]));
    let slack = 2e-5 * truth.abs();
    assert!(passes.min(fails) - slack <= truth && truth <= passes.max(fails) + slack, "{truth} {found}");
    assert!((passes - fails).abs() <= width && found["single"] == true, "{found}");
}

#[test]
fn the_fall_and_the_debt_that_liquidate_an_aave_loan_are_those_of_the_formula() {
    let project = Project::new().with("s.toml", loan(SHOCK, 17_300));
    let found = project.json(FALL);
    assert_brackets(&found, 100.0 * (17_300.0 / BORROWABLE - 1.0), 0.12);
    assert!(number(&found["passes"]) > number(&found["fails"]));
    assert_has(&project.ok(FALL), &["`safe` holds to a fall of 30.5%, fails at 30.55%"]);
    for (side, code) in [("passes", 0), ("fails", 1)] {
        project
            .run(&format!("run s.toml --set events.0.shock.change={}", found[side].as_str().unwrap()))
            .exits(code);
    }
    // Aave does not lend the top of this range.
    let found = project.json("threshold s.toml agents.b.setup.1.args.amount --from 1000 --to 30000");
    assert_brackets(&found, BORROWABLE * 0.9, 50.0);
    assert_has(&found["told"]["warnings"][0].to_string(), &["could not be run", "collateral"]);
}

#[test]
fn the_fall_that_liquidates_a_morpho_loan_is_that_of_the_formula() {
    let scenario =
        loan(SHOCK, 17_300).replace("aave_", "morpho_").replace("args = {", "args = { market = 'WETH/USDC',");
    let found = Project::new().with("s.toml", scenario.replace("token = 'USDC', ", "")).json(FALL);
    assert_brackets(&found, 100.0 * (17_300.0 / (30_000.0 * 0.86) - 1.0), 0.12);
}

#[test]
fn a_duration_a_count_and_a_plain_number_are_written_as_such() {
    let market =
        "duration = '1d'\nstep = '1h'\nmarket.WETH = { model = 'points', points = [['100h', '-50%']] }";
    let project = Project::new().with("s.toml", loan(market, 17_300));
    // Half a percent an hour passes 30.5% in the 62nd hour, or in the 61st with interest.
    let found = project.json("threshold s.toml duration --from=1h --to=5d --tolerance 1s");
    assert_eq!([&found["passes"], &found["fails"]], ["2d12h59m59s", "2d13h"]);

    let script = "duration = '9h'\nstep = '1h'\nproperties.few.finally = 'calls < 7'\n[agents.a]\nparams.times = 2\n\
        script = \"\"\"\nif step < params.times { portfolio(); }\n\"\"\"";
    project.write("script.toml", script);
    let found = project.json("threshold script.toml agents.a.params.times --from=1 --to=9");
    assert_eq!([&found["passes"], &found["fails"]], [6, 7]);
    let found = project.json("threshold script.toml agents.a.params.times --from=1.0 --to=9.0");
    assert!(found["passes"] == 6 && (6.0..6.02).contains(&found["fails"].as_f64().unwrap()), "{found}");
}

#[test]
fn a_flip_that_is_not_a_single_one_is_said_to_be_so() {
    let scenario =
        loan(SHOCK, 12_450).replace("min_health_factor >= 1", "health_factor NOT BETWEEN 1.3 AND 1.5");
    let project = Project::new().with("s.toml", scenario);
    let found = project.json(&FALL.replace("60", "45"));
    let edges: Vec<_> =
        found["flips"].as_array().unwrap().iter().map(|flip| number(&flip["fails"]).round()).collect();
    assert_eq!((&found["single"], edges), (&json!(false), vec![-25.0, -35.0]));
    assert_has(&found["told"].to_string(), &["flips 2 times", "not a single one"]);
}

#[test]
fn with_many_seeds_the_interval_has_the_debt_at_which_the_chance_is_the_target() {
    let market =
        "seeds = 400\nduration = '10d'\nstep = '5d'\nmarket.WETH = { model = 'gbm', volatility = '60%' }";
    let project = Project::new().with("s.toml", loan(market, 1) + "min_pass_rate = '90%'");
    let found =
        project.json("threshold s.toml agents.b.setup.1.args.amount --from=15000 --to=23000 --scan 5");
    let [low, high] = [0, 1].map(|end| number(&found["interval"][end]));
    assert!(chance_of_touching(low) < 0.1 && 0.1 < chance_of_touching(high) && high - low < 800.0, "{found}");
    assert!(low < number(&found["passes"]) && number(&found["fails"]) < high && found["single"] == true);
    for (side, code) in [("passes", 0), ("fails", 1)] {
        project
            .run(&format!("run s.toml --set agents.b.setup.1.args.amount={}", number(&found[side])))
            .exits(code);
    }
}

#[test]
fn a_sweep_gives_a_frontier_that_reports_show() {
    let sweep = "[sweep]\n'agents.b.setup.1.args.amount' = [5000, 12000, 20000]\n'events.0.shock.change' = ['-1%', '-2%']";
    let project = Project::new().with("s.toml", loan(SHOCK, 1) + sweep);
    let found = project.json(FALL);
    let [safe, rest @ ..] = &found["frontier"].as_array().unwrap()[..] else { panic!() };
    assert_eq!((&safe["passes"], &safe["fails"], rest.len()), (&json!("-60%"), &Value::Null, 2));
    for row in rest {
        assert_brackets(
            row,
            100.0 * (row["variant"]["agents.b.setup.1.args.amount"].as_f64().unwrap() / BORROWABLE - 1.0),
            0.12,
        );
    }
    for format in ["text", "md", "html", "json"] {
        project.ok(&format!("report --format {format} --out report"));
        assert_has(&project.read("report"), &["in each of 3 variants", "-51.8%", "██░░"]);
    }
}

#[test]
fn evidence_is_stored_apart_from_runs_and_goes_with_its_search() {
    let project = Project::new().with("s.toml", loan(SHOCK, 17_300));
    project.ok("run s.toml");
    let found = project.json(FALL);
    let evidence = project.column("SELECT status FROM episodes JOIN searches USING (run_id) ORDER BY status");
    assert_eq!(evidence, ["failed", "passed"]);
    project.ok(&format!("replay {}", found["evidence"][0].as_str().unwrap()));
    project.ok("merge grimoire.duckdb --db merged.duckdb");
    for flags in ["", "--all", "--run last", "--db merged.duckdb", "--db merged.duckdb --all"] {
        let report: Value =
            serde_json::from_str(&project.ok(&format!("report --format json {flags}"))).unwrap();
        assert_eq!([&report["episodes"], &report["failed"]], [1, 0], "{flags}");
        assert_eq!(report["searches"][0]["passes"], found["passes"], "{flags}");
    }
    project.ok("verify s.toml");
    assert_has(&project.run("run --failed").exits(0).stderr, &["nothing failed"]);
    let resumed = project.run(&format!(
        "run s.toml --resume --set events.0.shock.change={}",
        found["passes"].as_str().unwrap()
    ));
    assert_has(&resumed.exits(0).stderr, &["Resuming after 0"]);
    project.ok(&format!("runs delete {}", found["run_id"].as_str().unwrap()));
    assert_eq!(
        project
            .value("SELECT (SELECT count(*) FROM searches) + count(*) FROM episodes WHERE status = 'failed'"),
        0
    );
}

#[test]
fn bad_input_is_told_what_to_change() {
    let project = Project::new().with("s.toml", loan(SHOCK, 17_300));
    let cases = [
        ("events.0.shock.change --from=0% --to=-20%", vec!["no flip", "holds at every value", "--to"]),
        ("events.0.shock.change --from=-40% --to=-50%", vec!["no flip", "fails at every value"]),
        ("events.0.shock.token --from=1 --to=2", vec!["not a number", "events.0.shock.change"]),
        ("events.0.shock --from=1 --to=2", vec!["a table"]),
        ("events.0.shock.chnage --from=0% --to=-20%", vec!["did you mean `change`"]),
        ("events.0.shock.change --from=-0.1 --to=-0.5", vec!["percentage"]),
        ("events.0.shock.change --from=-1% --to=6h", vec!["the same way"]),
        ("events.0.shock.change --from=-1% --to=-1%", vec!["two different ends"]),
        ("events.0.shock.change --from=0% --to=-60% --property saef", vec!["did you mean `safe`"]),
        ("events.0.shock.change --from=0% --to=-60% --tolerance 1", vec!["--tolerance is a percentage"]),
        ("seeds --from=1 --to=9", vec!["cannot vary `seeds`"]),
    ];
    for (args, words) in cases {
        assert_has(&project.run(&format!("threshold s.toml {args}")).exits(2).stderr, &words);
    }
}

#[test]
fn one_seed_of_a_random_market_is_said_to_be_just_that() {
    let market = "duration = '10d'\nstep = '2d'\nmarket.WETH = { model = 'gbm', volatility = '60%' }";
    let project = Project::new().with("s.toml", crate::tails::loan(market, 10_000));
    let search = "threshold s.toml properties.safe.min_pass_rate --from=10% --to=90%";
    assert_has(&project.run(search).exits(2).stderr, &["one seed of a random market", "--seeds"]);
    project.write(
        "s.toml",
        project.read("s.toml") + "\n[[events]]\nat = '2d'\nshock = { token = 'WETH', change = '-1%' }",
    );
    let told = project.ok("threshold s.toml events.0.shock.change --from=0% --to=-90%");
    assert_has(&told, &["in one random future", "! one seed of a random market"]);
}

#[test]
fn a_property_on_the_health_that_a_liquidation_leaves_is_warned_of() {
    let project = Project::new().with("s.toml", crate::tails::loan("duration = '1d'\nstep = '1d'", 10_000));
    assert!(!project.run("validate s.toml").exits(0).stderr.contains("only as each step ends"));
    let ran = project.run("run s.toml --set properties.safe.always=health_factor>=1").exits(0);
    assert_has(&ran.stderr, &["warning:", "`safe` sees `health_factor` only as each step ends"]);
}
