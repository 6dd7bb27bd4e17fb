//! The rules of `docs/architecture.md` about what may know of what, checked against the source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gauntlet_testkit::root;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn manifest(folder: &str) -> toml::Table {
    std::fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap().parse().unwrap()
}

/// Each line of a crate's source, less its comment and in lower case, with where it is.
fn code_of(folder: &str) -> Vec<(String, String)> {
    let mut lines = Vec::new();
    for path in files_in(&root().join(folder).join("src")) {
        let place = path.strip_prefix(root()).unwrap().display().to_string();
        for line in std::fs::read_to_string(&path).unwrap().lines() {
            lines.push((place.clone(), line.split("//").next().unwrap().trim().to_lowercase()));
        }
    }
    assert!(!lines.is_empty(), "{folder}");
    lines
}

/// Directly or not.
fn dependencies(folder: &str) -> BTreeSet<String> {
    let manifest = manifest(folder);
    let own =
        manifest["dependencies"].as_table().unwrap().keys().filter_map(|name| name.strip_prefix("gauntlet-"));
    own.flat_map(|name| dependencies(name).into_iter().chain([name.to_owned()])).collect()
}

#[test]
fn the_gate_and_the_episode_depend_on_neither_protocols_nor_the_grimoire() {
    let forbidden = BTreeSet::from(["protocols", "grimoire"].map(String::from));
    assert!(dependencies("gauntlet").is_superset(&forbidden));
    for folder in ["gate", "episode", "node"] {
        assert!(dependencies(folder).is_disjoint(&forbidden), "{folder}: {:?}", dependencies(folder));
    }
}

#[test]
fn the_core_names_no_protocol() {
    let names = ["uniswap", "aave", "morpho", "permit2", "chainlink", "multicall", "4626"];
    for folder in ["defi", "gate", "episode"] {
        let mut lines = code_of(folder);
        lines.retain(|(_, line)| names.iter().any(|name| line.contains(name)));
        assert_eq!(lines, [], "{folder}");
    }
}

#[test]
fn only_the_table_asks_for_the_edition() {
    // Neither of the table's own exports tells which edition a scenario has.
    let harmless = ["mod edition;", "edition::{", "edition::hint", "edition_hint", "edition_schema"];
    // The first has release 1's name for how much of the replica is built.
    let exempt = [("protocols/src/replica/mod.rs", "pub type edition = extent;")];
    let mut asking = Vec::new();
    for member in manifest("")["workspace"]["members"].as_array().unwrap() {
        for (place, line) in code_of(member.as_str().unwrap()) {
            let rest = harmless.iter().fold(line.clone(), |line, name| line.replace(name, ""));
            if rest.contains("edition") && !exempt.contains(&(&place, &line)) {
                asking.push(place);
            }
        }
    }
    asking.dedup();
    assert_eq!(asking, ["scenarios/src/edition.rs"]);
}

#[test]
fn the_example_exchange_uses_the_public_api_alone() {
    let manifest = manifest("examples/exchange");
    let own = manifest["dependencies"].as_table().unwrap().keys().filter(|name| name.starts_with("gauntlet"));
    assert_eq!(own.collect::<Vec<_>>(), ["gauntlet"]);
}
