//! The viewer in Chromium: its first screen on a large grimoire and a small one, and scrubbing a long episode and a short one.

use std::process::Stdio;

use gauntlet_testkit::{clients, on_path};

use crate::Workshop;
use crate::workshop::GAUNTLET;

pub fn run() {
    let Some(chromium) = on_path(&["chromium", "google-chrome", "chromium-browser"]) else { return };
    let shop = Workshop::new()
        .with("many.toml", &crate::scale::buyers(1).replace("'9h'", "'1h'"))
        .with("long.toml", include_str!("jobs/scrubbed.toml"))
        .with("view.mjs", include_str!("view.mjs"));
    std::os::unix::fs::symlink(clients::node_modules(), shop.path("node_modules")).unwrap();
    for size in [100, 100_000] {
        shop.gauntlet(&format!("run many.toml --seeds {size} --db episodes-{size}.duckdb"));
        shop.gauntlet(&format!("run long.toml --set duration={}m --db steps-{size}.duckdb", size - 1));
    }
    let mut node = shop.command("node");
    node.args(["view.mjs", &chromium, GAUNTLET]).stdout(Stdio::inherit()).stderr(Stdio::inherit());
    assert!(node.status().unwrap().success());
}
