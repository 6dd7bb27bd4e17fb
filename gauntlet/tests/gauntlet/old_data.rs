//! What a release stored must open, whole, in every later one. The files of a release in `fixtures` never change.

use std::io::Read;

use gauntlet_testkit::{assert_has, root};
use serde_json::Value;

use crate::project::Project;

const RELEASES: [u32; 2] = [1, 2];

/// Unpacked.
pub fn fixture(name: &str) -> Vec<u8> {
    let (mut bytes, file) =
        (Vec::new(), std::fs::File::open(root().join("gauntlet/tests/fixtures").join(name)).unwrap());
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn each_releases_grimoire_has_every_row_and_can_be_replayed_and_added_to() {
    RELEASES.into_iter().for_each(assert_grimoire_is_whole);
}

fn assert_grimoire_is_whole(release: u32) {
    let project = Project::uncached()
        .with("grimoire.duckdb", fixture(&format!("{release}/grimoire.duckdb.gz")))
        .with_copy_of("gauntlet/tests/fixtures/source");
    let tables: serde_json::Map<String, Value> =
        serde_json::from_slice(&fixture(&format!("{release}/rows.json.gz"))).unwrap();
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
    project.run("branch last-failed --at 1 --set duration=5h").exits(1);
    project.ok("merge grimoire.duckdb --db merged.duckdb");
}

#[test]
fn each_releases_export_replays() {
    for release in RELEASES {
        let project = Project::uncached().with_copy_of(&format!("gauntlet/tests/fixtures/{release}"));
        assert_has(&project.ok("replay episode.gz --offline"), &["matches at each of 4 steps"]);
    }
}

#[test]
fn reading_the_first_releases_grimoire_or_merging_from_it_leaves_every_byte() {
    let old = fixture("1/grimoire.duckdb.gz");
    let project =
        Project::uncached().with("grimoire.duckdb", &old).with("rule.toml", "properties.p.finally = 'true'");
    assert_eq!(project.value("SELECT count(*) FROM caveats"), 0);
    assert_has(&project.ok("sql --schema"), &["caveats: Each place"]);
    let reads =
        ["runs", "show last", "replay last", "export last --out e.gz", "report --all", "verify rule.toml"];
    for command in reads.iter().chain(&["merge grimoire.duckdb --db merged.duckdb"]) {
        project.ok(command);
        assert!(std::fs::read(project.path("grimoire.duckdb")).unwrap() == old, "{command}");
        assert!(!project.path("grimoire.duckdb.wal").exists(), "{command}");
    }
    assert_has(&project.run("verify rule.toml --strict").exits(3).stdout, &["not_checked"]);
    assert_eq!(project.value("SELECT schema_version FROM store.grimoire"), 1);
    project.ok("runs delete last");
    assert_eq!(project.value("SELECT schema_version FROM store.grimoire"), 7);
}

/// A migration is one transaction in the write-ahead log, so a kill leaves the old file and some start of that log.
#[test]
fn a_kill_at_any_point_of_a_migration_loses_nothing() {
    let project = Project::uncached().with("grimoire.duckdb", fixture("1/grimoire.duckdb.gz"));
    let everything = |path: &std::path::Path| {
        gauntlet::Reader::open(path)
            .unwrap()
            .query("FROM episodes JOIN marks USING (episode_id) ORDER BY ALL")
            .unwrap()
    };
    let (path, killed) = (project.path("grimoire.duckdb"), project.path("killed.duckdb"));
    let before = everything(&path);
    let migrating = gauntlet_grimoire::Writer::open(&path).unwrap();
    let [file, log] =
        ["grimoire.duckdb", "grimoire.duckdb.wal"].map(|name| std::fs::read(project.path(name)).unwrap());
    drop(migrating);

    for length in (0..=12).map(|part| log.len() * part / 12).chain([log.len() - 1]) {
        project.write("killed.duckdb", &file);
        project.write("killed.duckdb.wal", &log[..length]);
        assert_eq!(everything(&killed), before, "{length}");
        drop(gauntlet_grimoire::Writer::open(&killed).unwrap());
        assert_eq!(everything(&killed), before, "{length}");
        let tables = gauntlet::Reader::open(&killed)
            .unwrap()
            .query("FROM duckdb_tables() WHERE table_name = 'caveats' AND NOT temporary");
        assert_eq!(tables.unwrap().rows.len(), 1, "{length}");
    }
}

#[test]
fn the_first_releases_swaps_and_liquidations_become_rows_whether_read_merged_or_migrated() {
    // Trades need the protocols' bytecode, so this grimoire is not among the fixtures.
    let Some(packed) = gauntlet_testkit::data("../release-1/grimoire.duckdb.xz") else { return };
    let unpacked = std::process::Command::new("xz").arg("-dc").arg(packed).output().unwrap().stdout;
    let project = Project::uncached().with("grimoire.duckdb", unpacked);
    let trades = |file: &str| {
        let reader = gauntlet::Reader::open(&project.path(file)).unwrap();
        ["swaps", "liquidations", "swap_rows", "liquidation_rows"]
            .map(|name| reader.query(&format!("FROM {name} ORDER BY ALL")).unwrap())
    };
    // These are release 1's own views, which read the logs.
    let read = trades("grimoire.duckdb");
    assert!(read.iter().all(|table| !table.rows.is_empty()));
    assert_eq!([read[2].rows.len(), read[3].rows.len()], [read[0].rows.len(), read[1].rows.len()]);
    project.ok("merge grimoire.duckdb --db merged.duckdb");
    assert_eq!(trades("merged.duckdb"), read);
    drop(gauntlet_grimoire::Writer::open(&project.path("grimoire.duckdb")).unwrap());
    assert_eq!(trades("grimoire.duckdb"), read);
}
