//! A report on 10,000 episodes, beside running them.

use crate::{Workshop, seconds};

pub fn run() {
    let shop = Workshop::new().with("s.toml", &crate::scale::buyers(2));
    let run = seconds(|| shop.gauntlet("run s.toml --seeds 10000"));
    let report = seconds(|| shop.gauntlet("report"));
    let megabytes = shop.path("report.html").metadata().unwrap().len() as f64 / 1e6;
    println!(
        "  run {run:.1} s, report {report:.1} s, ratio {:.3}; the page is {megabytes:.2} MB",
        report / run
    );
}
