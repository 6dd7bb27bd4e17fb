//! Keeps a writer's memory from growing with the file, and the file from growing with the number of runs.

use duckdb::Connection;
use gauntlet_model::CompleteRecord;

const LARGE_BYTES: usize = 192 << 20;
const CACHE_BYTES: i64 = 32 << 20;
const RUNS_BETWEEN_MERGES: u64 = 4;

/// Each checkpoint starts new row groups, which take some megabytes however few their rows.
/// Merging them holds a full row group in memory, so only every few runs do it, and only while they are short.
pub(crate) fn begin(db: &Connection) -> duckdb::Result<()> {
    // Each checkpoint has a cost, but all that came since the last is held in memory.
    db.execute_batch("SET checkpoint_threshold = '64MB'")?;
    prefer_zstandard(db)?;
    let runs: u64 = db.query_row("SELECT count(*) FROM runs", [], |row| row.get(0))?;
    merge_row_groups(db, (runs + 1).is_multiple_of(RUNS_BETWEEN_MERGES))
}

/// Logs are most of a grimoire. DuckDB would pick FSST for them, which leaves them half as large again.
fn prefer_zstandard(db: &Connection) -> duckdb::Result<()> {
    let is_allowed = "SELECT NOT starts_with(tags['storage_version'], 'v1.0') FROM duckdb_databases() WHERE database_name = current_database()";
    if db.query_row(is_allowed, [], |row| row.get(0))? {
        db.execute_batch("SET zstd_min_string_length = 16; SET disabled_compression_methods = 'fsst'")?;
    }
    Ok(())
}

fn merge_row_groups(db: &Connection, merge: bool) -> duckdb::Result<()> {
    db.execute_batch(&format!("SET max_vacuum_tasks = {}", u8::from(merge)))
}

/// DuckDB caches each block that it writes, up to most of the RAM. Lowering its limit for a moment evicts them.
/// A low limit that stayed would fail large episodes and the queries of readers, so no query may be running.
pub(crate) fn shed_cache(db: &Connection) -> duckdb::Result<()> {
    let (cached, total): (i64, i64) = db.query_row(
        "SELECT sum(if(tag = 'BASE_TABLE', memory_usage_bytes, 0))::BIGINT, sum(memory_usage_bytes)::BIGINT FROM duckdb_memory()",
        [],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    if cached <= CACHE_BYTES {
        return Ok(());
    }
    merge_row_groups(db, false)?;
    // If it cannot get that low, it keeps its limit and its cache.
    let _ = db.execute_batch(&format!("SET memory_limit = '{}B'", total - cached + CACHE_BYTES / 2));
    lift_limit(db)
}

/// Whether these have so much text that DuckDB's copies of it should not all be in memory.
pub(crate) fn is_large(episodes: &[CompleteRecord]) -> bool {
    episodes.iter().map(|episode| episode.history.text_bytes()).sum::<usize>() > LARGE_BYTES
}

/// Has DuckDB put what it holds beyond some hundred megabytes on disk, until `lift_limit`.
pub(crate) fn spill_early(db: &Connection) -> duckdb::Result<()> {
    db.execute_batch(&format!("SET memory_limit = '{}B'", 4 * LARGE_BYTES))
}

pub(crate) fn lift_limit(db: &Connection) -> duckdb::Result<()> {
    db.execute_batch("RESET memory_limit")?;
    // `RESET` alone changes the setting, and leaves the lower limit in force.
    db.execute_batch("SET memory_limit = current_setting('memory_limit')")
}
