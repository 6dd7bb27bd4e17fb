//! Everyday jobs: what a step costs in swaps of the bare loop, and what a long or a stored episode takes.

use crate::bare::Workload;
use crate::{Workshop, medians, seconds};

/// Each scenario, with its steps and enough seeds for some seconds.
const JOBS: [(&str, &str, u32, u32); 4] = [
    ("an idle loan", include_str!("jobs/idle-loan.toml"), 721, 100),
    ("a trend script", include_str!("jobs/trend.toml"), 721, 100),
    ("range-lp", include_str!("jobs/range-lp.toml"), 721, 30),
    ("aave-guard and a buyer", include_str!("jobs/guard.toml"), 193, 100),
];

pub fn steps() {
    let workload = Workload::new();
    println!("  microseconds a step, and swaps of the bare loop; with pools tracked on the right");
    for (name, scenario, steps, seeds) in JOBS {
        let shop = Workshop::new().with("s.toml", scenario);
        let step = |settings: &str| {
            shop.on_cores("0", &format!("s.toml --seeds {seeds}{settings}")) / f64::from(steps * seeds)
        };
        let [usual, swaps, tracked] = medians(3, |_| {
            let (usual, bare, tracked) = (step(""), workload.bare()[0], step(" --set pools=tracked"));
            [usual, usual * bare, tracked * bare]
        });
        println!("  {name:<24} {:>5.0} {swaps:>5.2} {tracked:>5.2}", usual * 1e6);
    }
}

/// The trend script, and the same in Python.
pub fn python() {
    let Some(bin) = gauntlet_testkit::clients::python() else { return };
    let shop = Workshop::new()
        .with("s.toml", include_str!("jobs/trend.toml"))
        .with("trend.py", include_str!("jobs/average.py"))
        .with_env("GAUNTLET_PYTHON", bin.join("python"))
        .with_env("PYTHONPATH", gauntlet_testkit::root().join("python"));
    for (cores, name) in [("0", "one core"), ("0,1", "two cores")] {
        let month = |settings: &str| shop.on_cores(cores, &format!("s.toml --seeds 100{settings}")) / 100.0;
        let [rhai, python, ratio] = medians(5, |_| {
            let (rhai, python) = (month(""), month(" --set agents.trend.python=trend.py"));
            [rhai, python, python / rhai]
        });
        println!(
            "  a month on {name}: {:.0} ms in Rhai, {:.0} ms in Python, {ratio:.2} times",
            rhai * 1e3,
            python * 1e3
        );
    }
}

/// A narrow range is closed and opened again some thousands of times.
pub fn long() {
    let shop = Workshop::new().with("s.toml", include_str!("jobs/range-lp.toml"));
    for days in [45, 90, 180] {
        let settings = format!("--set duration={days}d --set step=15m --set agents.lp.params.width=1%");
        let mut peak = 0.0;
        let seconds =
            seconds(|| peak = shop.peak_memory(&format!("run s.toml {settings} --db {days}.duckdb")));
        println!("  {days:>3} days of a 1% range at 15 minutes: {seconds:.1} s, {peak:.0} MB");
    }
}

pub fn bytes() {
    const SEEDS: u32 = 1_000;
    let shop = Workshop::new();
    shop.gauntlet(&format!("run leveraged-crash --seeds {SEEDS}"));
    let bytes = shop.path("grimoire.duckdb").metadata().unwrap().len() as f64;
    println!("  {:.0} KB an episode of leveraged-crash", bytes / 1e3 / f64::from(SEEDS));
}
