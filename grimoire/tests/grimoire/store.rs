//! Episodes go in whole, come back exact, and no other file is harmed.

use alloy_primitives::U256;
use gauntlet_grimoire::{GrimoireError, Reader, Writer};
use gauntlet_model::record::{HoldingKind, HoldingPoint};

use crate::episode;

fn value(reader: &Reader, sql: &str) -> String {
    reader.query(sql).unwrap().rows[0][0].clone().unwrap()
}

#[test]
fn the_largest_amount_and_awkward_text_come_back_as_they_went_in() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("it's a.duckdb");
    let mut stored = episode("e1", &[Some(0.1 + 0.2), None]);
    stored.scenario = "'); DROP TABLE marks; --\n\"é".to_owned();
    stored.history.holdings.push(HoldingPoint {
        step: 0,
        agent: "bot".into(),
        token: "WETH".into(),
        kind: HoldingKind::Wallet,
        position: None,
        raw: U256::MAX,
        amount: 1e59,
        usd: None,
    });
    Writer::open(&path).unwrap().commit(std::slice::from_ref(&stored), &[]).unwrap();
    let reader = Reader::open(&path).unwrap();
    assert_eq!(reader.episode("e1").unwrap(), stored.record);
    assert_eq!(value(&reader, "SELECT amount_raw FROM holdings"), U256::MAX.to_string());
    assert!(reader.query("DELETE FROM marks").is_err());
}

#[test]
fn a_group_that_fails_part_way_leaves_no_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("grimoire.duckdb");
    let mut writer = Writer::open(&path).unwrap();
    writer.commit(&[episode("kept", &[Some(1.0)])], &[]).unwrap();
    drop(writer);
    // `marks` is filled after `episodes`.
    let refuse = "ALTER TABLE marks ALTER COLUMN net_worth_usd SET NOT NULL";
    duckdb::Connection::open(&path).unwrap().execute_batch(refuse).unwrap();
    let mut writer = Writer::open(&path).unwrap();
    assert!(writer.commit(&[episode("lost", &[Some(1.0), None])], &[]).is_err());
    drop(writer);
    assert_eq!(value(&Reader::open(&path).unwrap(), "SELECT string_agg(episode_id) FROM episodes"), "kept");
}

#[test]
fn a_file_that_is_not_a_grimoire_or_is_a_newer_one_is_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let [text, other, newer] =
        ["notes.txt", "other.duckdb", "newer.duckdb"].map(|name| folder.path().join(name));
    std::fs::write(&text, "my notes").unwrap();
    duckdb::Connection::open(&other).unwrap().execute_batch("CREATE TABLE mine (x INT)").unwrap();
    drop(Writer::open(&newer).unwrap());
    duckdb::Connection::open(&newer)
        .unwrap()
        .execute_batch("UPDATE store.grimoire SET schema_version = 99")
        .unwrap();
    for path in [&text, &other, &newer] {
        let before = std::fs::read(path).unwrap();
        let error = Writer::open(path).err().unwrap();
        assert_eq!(matches!(error, GrimoireError::Newer { .. }), *path == newer, "{error}");
        assert!(error.is_bad_input() && Reader::open(path).is_err());
        assert!(std::fs::read(path).unwrap() == before);
    }
}

#[test]
fn every_table_and_column_has_a_comment() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("grimoire.duckdb");
    drop(Writer::open(&path).unwrap());
    let bare = "SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal AND comment IS NULL \
        UNION ALL SELECT table_name, '' FROM duckdb_tables() WHERE comment IS NULL";
    assert_eq!(Reader::open(&path).unwrap().query(bare).unwrap().rows, Vec::<Vec<_>>::new());
}
