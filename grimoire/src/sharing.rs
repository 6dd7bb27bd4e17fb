//! Storing the past of many futures once.
//!
//! When a grimoire first needs that, each table of [`BY_STEP`] becomes a view of the same name and columns, over
//! `own_TABLE` and `store.past_TABLE`. `store.pasts` says which past each future has.

use duckdb::{Connection, Result};

use crate::quote;

/// The tables whose rows of one step are never changed by a later one.
pub(crate) const BY_STEP: [&str; 16] = [
    "steps",
    "prices",
    "pools",
    "tool_calls",
    "txs",
    "logs",
    "holdings",
    "marks",
    "events",
    "metrics",
    "llm_calls",
    "swap_rows",
    "liquidation_rows",
    "rates",
    "extremes",
    "program_states",
];

/// How one grimoire keeps those tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    Plain,
    Shared,
}

impl Layout {
    /// A query that gives a row if a database, which is named in SQL, is `Shared`.
    pub fn query(database: &str) -> String {
        format!(
            "FROM duckdb_tables() WHERE database_name = {database} AND schema_name = 'store' AND table_name = 'pasts'"
        )
    }

    pub fn if_shared(is_shared: bool) -> Self {
        if is_shared { Self::Shared } else { Self::Plain }
    }

    pub fn of(db: &Connection, database: &str) -> Result<Self> {
        db.prepare(&Self::query(database))?.exists([]).map(Self::if_shared)
    }

    fn shares(self, table: &str) -> bool {
        self == Self::Shared && BY_STEP.contains(&table)
    }

    /// The table that an episode's own rows are written to.
    pub fn own(self, table: &str) -> String {
        if self.shares(table) { format!("own_{table}") } else { table.to_owned() }
    }

    /// A query for the rows that meet a condition, each episode's in the order in which they were made. `prefix` is
    /// empty, or a database's name and a dot.
    pub fn rows_in_order(self, prefix: &str, table: &str, columns: &str, condition: &str) -> String {
        if !self.shares(table) {
            return format!("SELECT {columns} FROM {prefix}{table} WHERE {condition} ORDER BY rowid");
        }
        format!(
            "SELECT {columns} FROM (SELECT * EXCLUDE (is_own, place) FROM (
                 SELECT {INHERITED}, false AS is_own, past.rowid AS place FROM {}
                 UNION ALL SELECT *, true, rowid FROM {prefix}main.own_{table}
             ) WHERE {condition} ORDER BY episode_id, is_own, place)",
            pasts_of(prefix, table)
        )
    }
}

pub(crate) const THIS_DATABASE: &str = "current_database()";
/// A past's row as that of a future.
const INHERITED: &str = "pasts.episode_id, past.* EXCLUDE (episode_id)";

fn pasts_of(prefix: &str, table: &str) -> String {
    format!(
        "{prefix}store.past_{table} past JOIN {prefix}store.pasts pasts ON past.episode_id = pasts.past_id"
    )
}

/// From `Plain` to `Shared`, within a transaction. No row is moved.
pub(crate) fn begin(db: &Connection) -> Result<()> {
    let mut sql =
        "CREATE TABLE store.pasts (episode_id VARCHAR NOT NULL, past_id VARCHAR NOT NULL);".to_owned();
    for table in BY_STEP {
        sql.push_str(&format!(
            "ALTER TABLE {table} RENAME TO own_{table};
             CREATE TABLE store.past_{table} AS FROM own_{table} LIMIT 0;
             CREATE VIEW {table} AS SELECT {INHERITED} FROM {} UNION ALL FROM own_{table};",
            pasts_of("", table)
        ));
    }
    sql.extend(comments_for_views(db)?);
    db.execute_batch(&sql)
}

/// The statements that give each view the comments of its table.
fn comments_for_views(db: &Connection) -> Result<Vec<String>> {
    let mut query = db.prepare(&format!(
        "SELECT table_name, column_name, comment FROM (
             SELECT database_name, schema_name, table_name, column_name, comment FROM duckdb_columns()
             UNION ALL SELECT database_name, schema_name, table_name, NULL, comment FROM duckdb_tables()
         ) WHERE database_name = {THIS_DATABASE} AND schema_name = 'main' AND comment IS NOT NULL AND table_name IN ({})",
        BY_STEP.map(quote).join(", ")
    ))?;
    let statement = |row: &duckdb::Row| {
        let (table, comment): (String, String) = (row.get(0)?, row.get(2)?);
        Ok(match row.get::<_, Option<String>>(1)? {
            Some(column) => format!("COMMENT ON COLUMN {table}.\"{column}\" IS {};", quote(&comment)),
            None => format!("COMMENT ON VIEW {table} IS {};", quote(&comment)),
        })
    };
    query.query_map([], statement)?.collect()
}

/// From `Shared` to `Plain`, wholly or not at all: each future gets a copy of its past, in front of its own rows.
pub(crate) fn end(db: &mut Connection) -> Result<()> {
    let transaction = db.transaction()?;
    let of_futures = "episode_id IN (SELECT episode_id FROM store.pasts)";
    for table in BY_STEP {
        transaction.execute_batch(&format!(
            "CREATE TEMP TABLE moved AS {};
             DELETE FROM own_{table} WHERE {of_futures};
             INSERT INTO own_{table} FROM moved;
             DROP TABLE moved;",
            Layout::Shared.rows_in_order("", table, "*", of_futures)
        ))?;
    }
    for table in BY_STEP {
        transaction.execute_batch(&format!(
            "DROP VIEW {table}; DROP TABLE store.past_{table}; ALTER TABLE own_{table} RENAME TO {table};"
        ))?;
    }
    transaction.execute_batch("DROP TABLE store.pasts")?;
    transaction.commit()
}

/// Deletes each past whose futures have all been deleted.
pub(crate) fn forget_unused(db: &Connection) -> Result<()> {
    db.execute_batch("DELETE FROM store.pasts WHERE episode_id NOT IN (SELECT episode_id FROM episodes)")?;
    BY_STEP.iter().try_for_each(|table| {
        db.execute_batch(&format!(
            "DELETE FROM store.past_{table} WHERE episode_id NOT IN (SELECT past_id FROM store.pasts)"
        ))
    })
}
