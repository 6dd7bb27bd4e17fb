//! What a release stored must open, whole, in every later one. The files of a release in `fixtures` never change.

use std::io::Read;

use gauntlet_testkit::{assert_has, root};
use serde_json::Value;

use crate::project::Project;

/// Unpacked.
pub fn fixture(name: &str) -> Vec<u8> {
    let (mut bytes, file) =
        (Vec::new(), std::fs::File::open(root().join("gauntlet/tests/fixtures").join(name)).unwrap());
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn the_first_releases_grimoire_has_every_row_and_can_be_replayed_and_added_to() {
    let project = Project::uncached()
        .with("grimoire.duckdb", fixture("1/grimoire.duckdb.gz"))
        .with_copy_of("gauntlet/tests/fixtures/source");
    let tables: serde_json::Map<String, Value> = serde_json::from_slice(&fixture("1/rows.json.gz")).unwrap();
    for (table, rows) in &tables {
        let Some(first) = rows[0].as_object() else { continue };
        let columns = first.keys().map(|column| format!("\"{column}\"")).collect::<Vec<_>>().join(", ");
        assert_eq!(
            &Value::from(project.sql(&format!("SELECT {columns} FROM {table} ORDER BY ALL"))),
            rows,
            "{table}"
        );
    }
    for episode in tables["episodes"].as_array().unwrap() {
        project.ok(&format!("replay {}", episode["episode_id"].as_str().unwrap()));
    }
    assert_has(&project.ok("report"), &["3 episodes"]);
    project.run("branch last --at 1 --set duration=5h").exits(1);
    project.ok("merge grimoire.duckdb --db merged.duckdb");
}

#[test]
fn the_first_releases_export_replays() {
    let project = Project::uncached().with_copy_of("gauntlet/tests/fixtures/1");
    assert_has(&project.ok("replay episode.gz --offline"), &["matches at each of 4 steps"]);
}
