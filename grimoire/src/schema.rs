//! The schema, as a list of migrations.

use duckdb::Connection;

/// The change from one version to the next. Its parts are run in this order.
struct Migration {
    new_tables: &'static str,
    /// Each new table whose rows an older grimoire has in another form, with the query that gives them.
    fills: &'static [Fill],
    new_views: &'static str,
}

/// A new table's rows are some columns of an older view.
pub(crate) struct Fill {
    pub table: &'static str,
    pub old_view: &'static str,
    pub columns: &'static str,
}

/// Entry N takes a grimoire from version N to N + 1. To change the schema, add a file and an entry.
const MIGRATIONS: [Migration; 7] = [
    Migration {
        new_tables: include_str!("../schema/1.sql"),
        fills: &[],
        new_views: include_str!("../schema/1-views.sql"),
    },
    Migration { new_tables: include_str!("../schema/2.sql"), fills: &[], new_views: "" },
    Migration {
        new_tables: include_str!("../schema/3.sql"),
        fills: &[
            Fill { table: "swap_rows", old_view: "swaps", columns: "* EXCLUDE (amount_in, amount_out)" },
            Fill {
                table: "liquidation_rows",
                old_view: "liquidations",
                columns: "* EXCLUDE (repaid, seized)",
            },
        ],
        new_views: include_str!("../schema/3-views.sql"),
    },
    Migration { new_tables: include_str!("../schema/4.sql"), fills: &[], new_views: "" },
    Migration { new_tables: include_str!("../schema/5.sql"), fills: &[], new_views: "" },
    Migration { new_tables: include_str!("../schema/6.sql"), fills: &[], new_views: "" },
    Migration { new_tables: include_str!("../schema/7.sql"), fills: &[], new_views: "" },
];

/// Each view, with the tables that it reads.
pub(crate) const VIEWS: [(&str, &[&str]); 4] = [
    ("denials", &["tool_calls"]),
    ("transfers", &["logs", "tokens", "outcomes"]),
    ("swaps", &["swap_rows", "tokens"]),
    ("liquidations", &["liquidation_rows", "tokens"]),
];

pub const SCHEMA_VERSION: usize = MIGRATIONS.len();

/// Brings a database at `version`, which is 0 for an empty one, up to date: wholly, or not at all.
pub(crate) fn migrate(db: &mut Connection, version: usize) -> duckdb::Result<()> {
    let transaction = db.transaction()?;
    for migration in MIGRATIONS.iter().skip(version) {
        transaction.execute_batch(migration.new_tables)?;
        for Fill { table, old_view, columns } in migration.fills {
            transaction.execute_batch(&format!(
                "INSERT INTO {table} SELECT {columns} FROM {old_view} ORDER BY episode_id, seq"
            ))?;
        }
        transaction.execute_batch(migration.new_views)?;
    }
    transaction.execute("UPDATE store.grimoire SET schema_version = ?", [SCHEMA_VERSION as i64])?;
    transaction.commit()
}

/// Has a read-only database at `version` look up to date to this connection. It keeps its own views. A table that it
/// lacks is a view of the rows that a migration would give it, or else empty.
pub(crate) fn stand_in(db: &Connection, version: usize) -> duckdb::Result<()> {
    for migration in MIGRATIONS.iter().skip(version) {
        db.execute_batch(&migration.new_tables.replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
        for Fill { table, old_view, columns } in migration.fills {
            db.execute_batch(&format!(
                "DROP TABLE {table}; CREATE TEMP VIEW {table} AS SELECT {columns} FROM {old_view}"
            ))?;
        }
    }
    Ok(())
}

/// Where a grimoire that lacks this table has its rows. `None` if it has none.
pub(crate) fn fill_of(table: &str) -> Option<&'static Fill> {
    MIGRATIONS.iter().flat_map(|migration| migration.fills).find(|fill| fill.table == table)
}

/// The tables and views of an empty database that nobody will read about. Comments take most of a migration's time.
pub(crate) fn make_uncommented(db: &Connection) -> duckdb::Result<()> {
    let scripts = MIGRATIONS.iter().flat_map(|migration| [migration.new_tables, migration.new_views]);
    let lines = scripts.flat_map(str::lines).filter(|line| !line.starts_with("COMMENT ON "));
    db.execute_batch(&lines.collect::<Vec<_>>().join("\n"))
}

pub(crate) fn version(db: &Connection) -> duckdb::Result<usize> {
    db.query_row("SELECT schema_version FROM store.grimoire", [], |row| row.get(0))
}
