//! `gauntlet tune`, and what `compare` and `report` say of pass rates and tails.

use gauntlet_testkit::assert_has;
use serde_json::Value;

use crate::project::Project;
use crate::tails::loan;
use crate::thresholds::BORROWABLE;

const GBM: &str =
    "seeds = 24\nduration = '4d'\nstep = '2d'\nmarket.WETH = { model = 'gbm', volatility = '90%' }";
const DEBT: &str = "agents.b.setup.1.args.amount";
const SCORE: &str = "SELECT episode_id, avg(value) FROM metrics GROUP BY ALL";

/// Its score is best at 0.7.
fn hill(market: &str) -> String {
    format!(
        "edition = 2\n{market}\n[agents.a]\nparams.x = 0.1\nscript = \"\"\"\n\
         record(`score`, price(`WETH`) * (1 - (params.x - 0.7) * (params.x - 0.7)));\n\"\"\""
    )
}

fn tune(project: &Project, flags: &[&str]) -> (i32, Value) {
    let ran = crate::project::Ran::of(project.command("tune s.toml --json").args(flags));
    (ran.code, serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr)))
}

#[test]
fn the_winner_is_judged_on_seeds_that_it_has_not_met_and_the_figures_are_those_of_its_evidence() {
    let project = Project::new().with("s.toml", hill(GBM));
    let (code, found) = tune(&project, &["--vary", "agents.a.params.x=0..1.0", "--maximize", SCORE]);
    assert!((found["best"]["agents.a.params.x"].as_f64().unwrap() - 0.7).abs() < 0.03, "{found}");
    assert!(
        code == 0 && found["improved"] == true && found["dropped_early"].as_u64().unwrap() > 20,
        "{found}"
    );
    assert_eq!(
        project.column("SELECT DISTINCT [min(seed), max(seed)]::VARCHAR FROM episodes GROUP BY variant"),
        ["[24, 47]"]
    );
    let gains = "SELECT avg(value) FILTER (variant::VARCHAR <> '{}') - avg(value) FILTER (variant::VARCHAR = '{}') AS gain \
        FROM metrics JOIN episodes USING (episode_id) GROUP BY seed";
    // Student's t at 95% on one side, with 23 degrees of freedom.
    let low = project.value(&format!("SELECT avg(gain) - 1.713872 * stddev(gain) / sqrt(24) FROM ({gains})"));
    assert!(
        (found["difference"]["interval"][0].as_f64().unwrap() - low.as_f64().unwrap()).abs() < 1e-3,
        "{low} {found}"
    );
    assert_has(
        &project.ok("report --format text"),
        &["is better than the starting setting", "holdout, seeds 24..48"],
    );

    let (_, lowest) = tune(&project, &["--vary", "agents.a.params.x=0..1.0", "--minimize", SCORE, "-j", "1"]);
    assert!(
        lowest["best"]["agents.a.params.x"] == 0
            && lowest["difference"]["interval"][1].as_f64().unwrap() < 0.0,
        "{lowest}"
    );
}

#[test]
fn the_winner_keeps_the_properties_and_one_that_fails_them_later_is_not_passed() {
    let project = Project::new().with("s.toml", loan(GBM, 5_000));
    project.ok("run s.toml --seeds 48");
    let most = |seeds: &str| {
        let low = project
            .value(&format!("SELECT min(low) FROM extremes JOIN episodes USING (episode_id) WHERE {seeds}"));
        BORROWABLE * low.as_f64().unwrap() / 3_000.0
    };
    let (searched, held_out) = (most("seed < 24"), most("seed >= 24"));
    // The more it owes, the more interest it pays.
    let (code, found) =
        tune(&project, &["--vary", &format!("{DEBT}=1000..23000"), "--minimize", "pnl_interest_usd"]);
    let debt: f64 = found["best"][DEBT].as_str().unwrap().parse().unwrap();
    assert!(0.98 * searched < debt && debt < searched, "{searched} {found}");
    assert_eq!((code, found["verdict"] == "does_not_hold"), (i32::from(debt > held_out), debt > held_out));

    project.write("s.toml", loan(GBM, 5_000) + "[properties.known]\nsql = 'FROM episodes WHERE seed = 30'");
    let (code, found) =
        tune(&project, &["--vary", &format!("{DEBT}=1000..9000"), "--maximize", "pnl", "--budget", "220"]);
    assert_eq!((code, &found["verdict"], &found["improved"]), (1, &"does_not_hold".into(), &false.into()));
    project.write("s.toml", loan(GBM, 5_000).replace(">= 1", "> 99"));
    let (code, found) =
        tune(&project, &["--vary", &format!("{DEBT}=1000..9000"), "--maximize", "pnl", "--budget", "220"]);
    assert_eq!((code, &found["verdict"], &found["best"]), (1, &"no_winner".into(), &Value::Null));
}

#[test]
fn windows_of_a_history_are_judged_on_later_ones_and_one_future_proves_nothing() {
    let rows: String = (0..200u32)
        .map(|day| format!("{},{}\n", 1_700_006_400 + day * 86_400, 3_000 + day * day % 170))
        .collect();
    let market = "seeds = 20\nduration = '4d'\nstep = '2d'\nmarket.WETH = { model = 'file', file = 'eth.csv', from = '2023-11-16..2024-05-01' }";
    let project = Project::new().with("eth.csv", format!("time,price\n{rows}")).with("s.toml", hill(market));
    let flags = ["--vary", "agents.a.params.x=0..1.0", "--maximize", SCORE, "--budget", "300"];
    let (_, found) = tune(&project, &flags);
    let row = found["told"]["table"][2][0].as_str().unwrap();
    let cut = row.split_once("20 windows before ").unwrap().1;
    assert!(("2024-02-15".."2024-03-05").contains(&cut), "{cut}");
    assert_eq!(project.value(&format!("SELECT bool_and(starts >= '{cut}') FROM histories")), true);
    assert_has(&found["told"]["warnings"].to_string(), &["overlap"]);

    let ran = project.run("tune s.toml --vary agents.a.params.x=0..1.0 --maximize pnl --set duration=100d --set market.WETH.from=2023-11-16..2024-01-01");
    assert_has(&ran.exits(2).stderr, &["none is left to judge"]);
    project.write("s.toml", hill("seeds = 5\nduration = '4d'\nstep = '2d'"));
    let (_, found) = tune(&project, &flags);
    assert_eq!(found["verdict"], "cannot_tell_yet");
    assert_has(&found["told"]["warnings"].to_string(), &["nothing in this market is random"]);
}

#[test]
fn bad_input_is_told_what_to_change() {
    let project = Project::new().with("s.toml", loan(GBM, 5_000) + "[agents.other]");
    let cases = [
        (format!("--vary {DEBT}=1000..9000 --maximize pnl --budget 50"), vec!["too small", "--budget 216"]),
        (format!("--vary {DEBT}=1000..9000 --maximize pnl_ust"), vec!["did you mean `pnl_usd`"]),
        (format!("--vary {DEBT}=1000 --maximize pnl"), vec!["KEY=A..B"]),
        (format!("--vary {DEBT}=1..2 {DEBT}=3..4 --maximize pnl"), vec!["varied twice"]),
        (format!("--vary {DEBT}=1000..9000"), vec!["--maximize"]),
        ("--vary market.WETH.model=1..2 --maximize pnl".to_owned(), vec!["not a number"]),
        ("--vary market.WETH.volatility=10%..20% --maximize pnl".to_owned(), vec!["--agent: b, other"]),
    ];
    for (flags, words) in cases {
        assert_has(&project.run(&format!("tune s.toml {flags}")).exits(2).stderr, &words);
    }
}

#[test]
fn compare_finds_a_side_worse_that_gains_more_but_passes_less_often() {
    let scenario = |funds: u32| {
        format!("edition = 2\n{GBM}\nagents.a.funds.WETH = {funds}\nproperties.calm.finally = 'abs(pnl_usd) < 1000'")
            .replace("'90%'", "'90%', drift = '600%'")
    };
    let project = Project::new().with("s.toml", scenario(1));
    project.run("run s.toml --seeds 60");
    project.write("s.toml", scenario(3));
    project.run("run s.toml --seeds 60").exits(1);
    let passed = project
        .column("SELECT count(*) FILTER (status = 'passed') FROM episodes GROUP BY run_id ORDER BY run_id");
    let lost = passed[0].as_u64().unwrap() - passed[1].as_u64().unwrap();
    let found = &project.json("compare previous last")["comparisons"][0];
    assert_eq!(
        [&found["metric_verdict"], &found["pass_rate"]["verdict"], &found["verdict"]],
        ["better", "worse", "worse"]
    );
    assert_eq!([&found["pass_rate"]["only_a"], &found["pass_rate"]["only_b"]], [lost, 0]);
    // So many heads in a row, or so many tails.
    assert!(
        (found["pass_rate"]["p_value"].as_f64().unwrap() * (1u64 << lost) as f64 - 2.0).abs() < 1e-6,
        "{found}"
    );
    assert_has(
        &project.run("compare previous last --fail-on-regression").exits(1).stdout,
        &["passes less often"],
    );
}

#[test]
fn var_is_at_the_level_that_is_asked_for() {
    let project = Project::new().with("s.toml", loan(GBM, 5_000));
    project.ok("run s.toml --seeds 200");
    let var = |share: f64| project.value(&format!("SELECT -quantile_cont(pnl_usd, {share}) FROM outcomes"));
    let cvar = project.value("SELECT -avg(pnl_usd) FROM (FROM outcomes ORDER BY pnl_usd LIMIT 2)");
    for level in ["1%", "99%", "0.99", "0.01", "99"] {
        let report: Value =
            serde_json::from_str(&project.ok(&format!("report --format json --var-level {level}"))).unwrap();
        for (key, truth) in [("var_usd", &var(0.01)), ("cvar_usd", &cvar), ("var_5_usd", &var(0.05))] {
            let figure = report["scenarios"][0]["agents"][0][key].as_f64().unwrap();
            assert!((figure - truth.as_f64().unwrap()).abs() < 1e-6, "{level} {key}");
        }
    }
    assert_has(
        &project.ok("report --format text --var-level 99.9%"),
        &["0.1% VaR", "tell little of the tail"],
    );
    for level in ["0%", "100%", "1", "x"] {
        assert_has(
            &project.run(&format!("report --var-level {level}")).exits(2).stderr,
            &["such as 1% or 99%"],
        );
    }
}

#[test]
fn a_misspelt_parameter_or_range_is_pointed_out() {
    let scenario = "edition = 2\nduration = '1d'\nstep = '1d'\nmarket.WETH = { model = 'gbm', volatility = '60%' }\n\
        agents.a = { funds.WETH = '1', params.size = 0.5, script = \"print(params.size);\\n\" }";
    let project = Project::new().with("s.toml", scenario);
    let tune = "tune s.toml --maximize pnl --seeds 4 --vary agents.a.params";
    assert_has(&project.ok(&format!("{tune}.sise=0.0..1.0")), &["check each key's spelling"]);
    assert_has(&project.run(&format!("{tune}.size=1000...2000")).exits(2).stderr, &["three dots"]);
}
