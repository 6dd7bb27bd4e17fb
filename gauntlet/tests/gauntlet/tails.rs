//! `gauntlet tail`, against formulas for each kind of randomness.

use gauntlet::Document;
use gauntlet_testkit::assert_has;
use serde_json::Value;
use statrs::distribution::{ContinuousCDF, Discrete, Normal, Poisson};

use crate::project::Project;
use crate::thresholds::BORROWABLE;

const GBM: &str = "market.WETH = { model = 'gbm', volatility = '60%' }";
/// Of the log of the price, over ten days.
const VARIANCE: f64 = 0.36 * 10.0 / 365.0;

/// It ends in the table of its property.
pub fn loan(market: &str, debt: u32) -> String {
    format!(
        "edition = 2\n{market}\n[agents.b]\nfunds.WETH = 10\nsetup = [\
         {{ tool = 'aave_supply', args = {{ token = 'WETH', amount = 'all' }} }}, \
         {{ tool = 'aave_borrow', args = {{ token = 'USDC', amount = '{debt}' }} }}]\n\
         [properties.safe]\nalways = 'min_health_factor >= 1'\n"
    )
}

/// One WETH, and no gas money.
fn holder(market: &str, property: &str) -> String {
    format!("edition = 2\n{market}\nagents.a.funds = {{ WETH = 1, ETH = 0 }}\n[properties.safe]\n{property}")
}

fn below(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// That [`GBM`] makes a loan of this debt liquidatable within ten days, leaving out its interest.
pub fn chance_of_touching(debt: f64) -> f64 {
    let (barrier, drift) = (libm::log(debt / BORROWABLE), -VARIANCE / 2.0);
    below((barrier - drift) / VARIANCE.sqrt())
        + libm::exp(-barrier) * below((barrier + drift) / VARIANCE.sqrt())
}

#[track_caller]
fn assert_near(project: &Project, flags: &str, truth: f64) -> Value {
    let found = project.json(&format!("tail s.toml --property safe {flags}"));
    let [probability, low, high, spent] =
        ["probability", "low", "high", "spent"].map(|key| found[key].as_f64().unwrap());
    assert!((probability / truth - 1.0).abs() < 0.3 && found["verdict"] == "estimated", "{truth} {found}");
    assert!(low < probability && probability < high && high < 3.0 * low, "{found}");
    assert!(spent <= found["budget"].as_f64().unwrap(), "{found}");
    found
}

/// Those of a scenario that must fail.
fn points(project: &Project, file: &str) -> Vec<f64> {
    Project::new().with("s.toml", project.read(file)).run("run s.toml").exits(1);
    let document = Document::load(&project.path(file)).unwrap();
    let points = document.get("market.WETH.points").unwrap().as_array().unwrap().iter();
    points.map(|point| point[1].as_str().unwrap().trim_end_matches('%').parse().unwrap()).collect()
}

#[test]
fn a_one_in_ten_thousand_liquidation_is_measured_and_its_mildest_path_written() {
    let project =
        Project::new().with("s.toml", loan(&format!("duration = '10d'\nstep = '12h'\n{GBM}"), 16_850));
    let truth = chance_of_touching(16_850.0);
    assert!((0.9e-4..1.1e-4).contains(&truth));
    let found = assert_near(&project, "--budget 10000 --out mild.toml", truth);
    let [0.0, fall] = points(&project, "mild.toml")[..] else { panic!("{}", project.read("mild.toml")) };
    assert!((fall - 100.0 * (16_850.0 / BORROWABLE - 1.0)).abs() < 0.4, "{fall}");
    assert_has(found["sentence"].as_str().unwrap(), &[&format!("WETH falls {}% in 10d", -fall), "1 in "]);

    // Its evidence is as any episode, though no seed gives it.
    let id = found["evidence"][0].as_str().unwrap();
    project.ok(&format!("export {id} --out bug.episode"));
    project.ok("replay bug.episode");
    project.run(&format!("branch {id} --at 3")).exits(1);
    project.ok(&format!("branch {id} --at 3 --seeds 5"));
    project.ok(&format!("shrink {id} --out small.toml"));
    assert_eq!(points(&project, "small.toml").len(), 2);
    project.ok("report");
    assert_has(
        &project.read("report.html"),
        &["fails within 10d with a chance of 1 in", "The mildest path of WETH", "<svg"],
    );
}

#[test]
fn a_low_within_one_long_step_counts_and_the_result_is_the_same_on_one_core() {
    let project =
        Project::new().with("s.toml", loan(&format!("duration = '10d'\nstep = '10d'\n{GBM}"), 16_850));
    let [all, one] = ["", "-j 1"]
        .map(|it| assert_near(&project, &format!("--budget 2000 {it}"), chance_of_touching(16_850.0)));
    assert_eq!([&all["probability"], &all["sentence"]], [&one["probability"], &one["sentence"]]);
    assert_ne!(project.json("tail s.toml --budget 2000 --seed 1")["probability"], all["probability"]);
    // Where lows are not visited, only the end counts.
    let at_end = below((libm::log(16_850.0 / BORROWABLE) + VARIANCE / 2.0) / VARIANCE.sqrt());
    assert_near(&project, "--budget 2000 --set within_step=none", at_end);
}

#[test]
fn a_wick_that_no_close_shows_is_found() {
    let wick = "SELECT episode_id, ln(low / least(reference, 3000)) + 0.2 AS margin FROM extremes JOIN prices USING (episode_id, step, token)";
    let property = format!("sql = '{wick} WHERE margin < 0 AND reference IS NOT NULL'\nmargin = '{wick}'");
    let project =
        Project::new().with("s.toml", holder(&format!("duration = '10d'\nstep = '10d'\n{GBM}"), &property));
    // A bridge that ends x away goes d past its nearer end with the chance exp(-2 d (d + |x|) / variance).
    let given = |x: f64| libm::exp(-0.4 * (0.2 + x.abs()) / VARIANCE);
    let share = |x: f64| below((x + VARIANCE / 2.0) / VARIANCE.sqrt());
    let truth = (-5_000..5_000)
        .map(|it| f64::from(it) * 1e-4)
        .map(|x| given(x + 5e-5) * (share(x + 1e-4) - share(x)))
        .sum();
    assert_near(&project, "--budget 4000", truth);
}

#[test]
fn jumps_are_as_mertons_series_says() {
    let market = "duration = '10d'\nstep = '5d'\nmarket.WETH = { model = 'jump', volatility = '60%', jump_size = '-10%' }";
    let project = Project::new().with("s.toml", holder(market, "finally = 'closing_usd > 1500'"));
    let expected = 12.0 * 10.0 / 365.0;
    let given = |jumps: f64| {
        let mean = -VARIANCE / 2.0 + 0.1 * expected + jumps * (libm::log(0.9) - 0.05 * 0.05 / 2.0);
        below((libm::log(0.5) - mean) / (VARIANCE + jumps * 0.05 * 0.05).sqrt())
    };
    let truth = (0..30).map(|jumps| Poisson::new(expected).unwrap().pmf(jumps) * given(jumps as f64)).sum();
    assert!(truth < 1e-4, "{truth}");
    assert_near(&project, "--budget 6000", truth);
}

#[test]
fn blocks_of_a_bootstrap_are_as_the_sum_of_their_returns_says() {
    // Each log return from -5% to 5%, in whole percents, comes on nine days of the 99.
    let price = |days: u32| {
        3_000.0 * libm::exp((0..days).map(|day| f64::from(day * 4 % 11) - 5.0).sum::<f64>() / 100.0)
    };
    let rows: String =
        (0..=99).map(|day| format!("{},{}\n", 1_700_006_400 + day * 86_400, price(day))).collect();
    let market =
        "duration = '8d'\nstep = '1d'\nmarket.WETH = { model = 'bootstrap', file = 'eth.csv', block = '1d' }";
    let project = Project::new()
        .with("eth.csv", format!("time,price\n{rows}"))
        .with("s.toml", holder(market, "finally = 'closing_usd > 3000 * exp(-0.335)'"));
    // Eight days that are at most 6% in all above the worst: as many ways as to choose 8 of 14.
    assert_near(&project, "--budget 6000 --out mild.toml", 3_003.0 / libm::pow(11.0, 8.0));
    assert_eq!(points(&project, "mild.toml").len(), 2);
}

#[test]
fn events_that_must_all_come_in_one_hour_are_found() {
    let dip = "{ at = '1h..41h', shock = { token = 'WETH', change = '-10%', for = '1h' } }";
    let market = format!("duration = '41h'\nstep = '1h'\nevents = [{dip}, {dip}, {dip}]");
    let margin = "SELECT episode_id, max(abs(step - 25)) FROM prices WHERE reference BETWEEN 2000 AND 2900 GROUP BY ALL";
    let property = format!("always = 'step <> 25 OR net_worth_usd > 2300'\nmargin = '{margin}'");
    let project = Project::new().with("s.toml", holder(&market, &property));
    let found = assert_near(&project, "--budget 8000 --out mild.toml", 1.0 / 64_000.0);
    assert_has(found["sentence"].as_str().unwrap(), &["the shock of events.0 comes at 1d1h"]);
    project.run("run mild.toml").exits(1);
}

#[test]
fn a_fall_a_rebound_and_a_second_fall_is_found_where_ten_thousand_seeds_pass() {
    // It sells on a fall, buys back on a rebound, and then never sells again. No one move costs it a third.
    let scenario = r#"
edition = 2
seeds = 10_000
duration = "12d"
step = "1d"
market.WETH = { model = "gbm", volatility = "60%" }
[agents.a]
funds = { WETH = 1 }
grant.tools = ["swap"]
script = """
let now = price("WETH");
if step == 0 { memory.phase = 0; memory.mark = now; }
let sign = if memory.phase == 1 { 1 } else { -1 };
let progress = sign * (now / memory.mark - 1) / 0.14;
record("to_go", 3 - memory.phase - min(progress, 1));
if progress >= 1 && memory.phase < 2 {
    let pair = if memory.phase == 0 { ["WETH", "USDC"] } else { ["USDC", "WETH"] };
    swap(#{ token_in: pair[0], token_out: pair[1], amount: "all" });
    memory.phase += 1;
    memory.mark = now;
}
"""
[properties.safe]
sql = "SELECT episode_id, step FROM metrics WHERE value <= 0"
margin = "SELECT episode_id, value FROM metrics"
"#;
    let project = Project::new().with("s.toml", scenario);
    project.ok("run s.toml");
    let found = project.json("tail s.toml --budget 5000 --out mild.toml");
    assert!(found["probability"].as_f64().unwrap() < 1e-4, "{found}");
    let [0.0, fall, rebound, second] = points(&project, "mild.toml")[..] else {
        panic!("{}", project.read("mild.toml"))
    };
    assert!(fall < -13.9 && rebound > fall + 12.0 && second < rebound - 12.0, "{found}");
    assert_has(found["sentence"].as_str().unwrap(), &["falls", "then rises", "then falls"]);
}

#[test]
fn what_it_cannot_measure_it_bounds_or_says_so() {
    let market = format!("duration = '10d'\nstep = '10d'\n{GBM}");
    let project = Project::new()
        .with("s.toml", holder(&market, "finally = 'closing_usd > 1'"))
        .with("mild.toml", "mine");
    let ran = project.run("tail s.toml --budget 1000 --out mild.toml --json").exits(0);
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((&found["verdict"], &found["probability"]), (&"none_found".into(), &0.0.into()));
    assert!((3e-3..1e-2).contains(&found["high"].as_f64().unwrap()), "{found}");
    assert_eq!(project.read("mild.toml"), "mine");

    project.write("s.toml", loan(&market, 19_000));
    assert_has(
        &project.run("tail s.toml --budget 300 --strict").exits(3).stdout,
        &["cannot tell", "Raise --budget"],
    );
    // An episode with no answer may have been a failure.
    project.write("s.toml", holder(&market, "finally = 'if(closing_usd > 2600, closing_usd, NULL) > 1'"));
    let ran = project.run("tail s.toml --budget 200 --json").exits(3);
    assert_has(&ran.stdout, &["\"cannot_tell\"", "\"high\": 1.0", "could not be run or judged"]);
}

#[test]
fn a_safe_agent_whose_health_is_lower_does_not_hide_another() {
    let steady = "[agents.steady]\nfunds.USDC = 1000\nsetup = [{ tool = 'aave_supply', args = { token = 'USDC', amount = 'all' } }, \
        { tool = 'aave_borrow', args = { token = 'USDC', amount = '700' } }]";
    let scenario = loan(&format!("duration = '10d'\nstep = '5d'\n{GBM}"), 16_850)
        .replace(">= 1", ">= 1 AND net_worth_usd > 0");
    assert_near(
        &Project::new().with("s.toml", scenario + steady),
        "--budget 3000",
        chance_of_touching(16_850.0),
    );
}

#[test]
fn bad_input_is_told_what_to_change() {
    let market = format!("duration = '1d'\nstep = '1h'\n{GBM}");
    let cases = [
        (holder(&market, "finally = 'liquidations = 0'"), "", vec!["has no margin", "margin = "]),
        (holder(&market, "sql = 'FROM liquidations'"), "", vec!["has no margin"]),
        (loan(&market, 1) + "margin = 'helth_factor'", "", vec!["margin", "did you mean `health_factor`"]),
        (loan(&market, 1) + "margin = 'health_factor > 1'", "", vec!["one number"]),
        (loan("duration = '1d'\nstep = '1h'", 1), "", vec!["nothing in this market is random", "gbm"]),
        (loan(&market, 1), "--budget 20", vec!["too small", "--budget"]),
        (loan(&market, 1), "--property saef", vec!["did you mean `safe`"]),
        (loan(&market, 1) + "[properties.rich]\nfinally = 'pnl_usd > 0'", "", vec!["--property: safe, rich"]),
        (loan(&market, 1) + "[sweep]\nstep = ['1h', '2h']", "", vec!["--set step=1h"]),
        (loan(&market, 1), "--set step=1s --set duration=5d", vec!["over the limit", "lengthen the step"]),
    ];
    for (scenario, flags, words) in cases {
        let project = Project::new().with("s.toml", scenario);
        assert_has(&project.run(&format!("tail s.toml {flags}")).exits(2).stderr, &words);
        assert!(!project.path("grimoire.duckdb").exists());
    }
}

#[test]
fn a_jump_too_rare_for_plain_episodes_to_show_is_not_missed() {
    let market = "duration = '10d'\nstep = '2d'\nmarket.WETH = { model = 'jump', volatility = '40%', jumps_per_year = 0.01, \
        jump_size = '-50%', jump_spread = '5%' }";
    let project = Project::new().with("s.toml", loan(market, 16_500));
    // Any jump liquidates it, and a fall with none has a chance of under 1e-9.
    for seed in 0..4 {
        assert_near(&project, &format!("--budget 3000 --seed {seed}"), 0.01 * 10.0 / 365.0);
    }
}

#[test]
fn a_crash_that_no_margin_leads_to_is_kept_and_leaves_only_the_plain_bound() {
    let scenario = "edition = 2\nduration = '2d'\nstep = '1d'\nmarket.WETH = { model = 'gbm', volatility = '60%' }\n\
        agents.a = { funds.WETH = '10', script = \"if step == 1 && random() < 0.002 { throw 1; }\\n\" }\n\
        properties.loss.finally = 'pnl_usd > -6000'";
    let project = Project::new().with("s.toml", scenario);
    let found = project.json("tail s.toml --budget 3000");
    assert!(found["verdict"] == "cannot_tell" && found["high"].as_f64() > Some(0.002), "{found}");
    assert_eq!(project.value("SELECT count(*) FROM episodes WHERE status = 'crashed'"), 1);
}
