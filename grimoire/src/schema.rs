//! The schema, as a list of migrations.

use duckdb::Connection;

/// Entry N takes a grimoire from version N to N + 1. To change the schema, add a file and a line. One that does more
/// than add tables needs its own way in [`stand_in`].
const MIGRATIONS: &[&str] = &[
    concat!(include_str!("../schema/1.sql"), include_str!("../schema/1-views.sql")),
    include_str!("../schema/2.sql"),
];

/// Each view, with the tables that it reads.
pub(crate) const VIEWS: [(&str, &[&str]); 4] = [
    ("denials", &["tool_calls"]),
    ("transfers", &["logs", "tokens", "outcomes"]),
    ("swaps", &["logs", "tokens", "pools"]),
    ("liquidations", &["logs", "tokens", "outcomes"]),
];

pub const SCHEMA_VERSION: usize = MIGRATIONS.len();

/// Brings a database at `version`, which is 0 for an empty one, up to date: wholly, or not at all.
pub(crate) fn migrate(db: &mut Connection, version: usize) -> duckdb::Result<()> {
    let transaction = db.transaction()?;
    for migration in MIGRATIONS.iter().skip(version) {
        transaction.execute_batch(migration)?;
    }
    transaction.execute("UPDATE store.grimoire SET schema_version = ?", [SCHEMA_VERSION as i64])?;
    transaction.commit()
}

/// Has a read-only database at `version` look up to date to this connection: the tables that it lacks are empty.
pub(crate) fn stand_in(db: &Connection, version: usize) -> duckdb::Result<()> {
    let mut lacking = MIGRATIONS.iter().skip(version);
    lacking
        .try_for_each(|migration| db.execute_batch(&migration.replace("CREATE TABLE", "CREATE TEMP TABLE")))
}

/// The tables and views of an empty database that nobody will read about. Comments take most of a migration's time.
pub(crate) fn make_uncommented(db: &Connection) -> duckdb::Result<()> {
    let lines = MIGRATIONS.iter().flat_map(|migration| migration.lines());
    db.execute_batch(&lines.filter(|line| !line.starts_with("COMMENT ON ")).collect::<Vec<_>>().join("\n"))
}

pub(crate) fn version(db: &Connection) -> duckdb::Result<usize> {
    db.query_row("SELECT schema_version FROM store.grimoire", [], |row| row.get(0))
}
