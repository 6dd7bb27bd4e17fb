//! The protocols' own SDKs, unmodified, as bots on the second replica. Each script in `sdks` checks what it gets.

use gauntlet_testkit::{clients, data};

use crate::project::Project;

fn passes(name: &str, project: Project) {
    let project = project.with_copy_of("gauntlet/tests/gauntlet/sdks");
    let modules = clients::node_modules_of("sdks", include_str!("sdks/packages.txt"));
    let project = project.with_modules(&modules);
    let ran = project.run(&format!("run {name}.toml"));
    assert_eq!(ran.code, 0, "{}{}", ran.all(), project.run("show last").all());
    assert!(!project.column("SELECT detail FROM events WHERE agent IS NOT NULL").is_empty(), "it never ran");
}

#[test]
fn uniswaps_swaps_through_the_universal_router_with_permit2() {
    passes("universal_router", Project::new());
}

#[test]
fn morphos_fetches_a_market_by_bases_id_and_agrees_with_the_rate_model() {
    passes("morpho", Project::new());
}

#[test]
fn aaves_reads_the_reserves() {
    let Some(file) = data("aave-base-config-2025-12.json") else { return };
    passes("aave", Project::new().with_env("DATA_FILE", file.display()));
}

#[test]
fn viem_estimates_a_transactions_total_fee() {
    passes("total_fee", Project::new());
}
