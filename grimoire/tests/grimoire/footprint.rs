//! Neither a long run nor many short ones waste room.

use gauntlet_grimoire::{Reader, Run, Writer};

use crate::episode;

fn number(reader: &Reader, sql: &str) -> u64 {
    reader.query(sql).unwrap().rows[0][0].as_ref().unwrap().parse().unwrap()
}

fn writer(path: &std::path::Path, run: usize) -> Writer {
    let mut writer = Writer::open(path).unwrap();
    writer.begin_run(&Run { id: run.to_string(), ..Run::default() }, &[]).unwrap();
    writer
}

#[test]
fn a_long_run_does_not_hold_what_it_wrote_and_its_readers_still_have_room() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("grimoire.duckdb");
    let mut writer = writer(&path, 0);
    for number in 0..200 {
        let mut large = episode(&number.to_string(), &[Some(1.0)]);
        large.scenario = number.to_string() + "x".repeat(1 << 20).as_str();
        writer.commit(&[large], &[]).unwrap();
    }
    // While the run lasts, its own database answers.
    let reader = Reader::open(&path).unwrap();
    assert_eq!(number(&reader, "SELECT max(length(scenario)) FROM episodes"), (1 << 20) + 3);
    drop(reader);
    writer.commit(&[episode("last", &[Some(1.0)])], &[]).unwrap();
    let reader = Reader::open(&path).unwrap();
    let held = number(&reader, "SELECT sum(memory_usage_bytes) FROM duckdb_memory()");
    assert!((1..100 << 20).contains(&held), "{held}");
    // One list cannot spill to disk.
    assert_eq!(number(&reader, "SELECT len(list(range)) FROM range(20_000_000)"), 20_000_000);
}

#[test]
fn short_runs_are_merged_into_few_row_groups() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("grimoire.duckdb");
    for run in 0..16 {
        writer(&path, run).commit(&[episode(&run.to_string(), &[Some(1.0)])], &[]).unwrap();
    }
    let reader = Reader::open(&path).unwrap();
    assert_eq!(number(&reader, "SELECT count(*) FROM marks"), 16);
    assert!(number(&reader, "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('marks')") <= 4);
}
