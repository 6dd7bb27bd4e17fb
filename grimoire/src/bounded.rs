//! A query from a page: one `SELECT`, which reaches no file and has limits.
//!
//! While a run writes, its own database answers, and that cannot be sealed. So the query's syntax is checked first.

use std::collections::BTreeSet;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use duckdb::Connection;
use gauntlet_model::table::Table;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::property::nodes_of;
use crate::reader::Question;
use crate::{GrimoireError, Reader, quote};

/// They make rows of their arguments, or of the schema.
const TABLE_FUNCTIONS: [&str; 8] = [
    "range",
    "generate_series",
    "unnest",
    "json_each",
    "json_tree",
    "duckdb_tables",
    "duckdb_views",
    "duckdb_columns",
];
/// It binds a query that is given as text, which opens any file that this names.
const BINDS_TEXT: &str = "json_serialize_plan";
const INTERRUPT_AGAIN: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bounds {
    /// Later rows are left out.
    pub rows: usize,
    /// Of the answer's text. More is an error, as is more time.
    pub megabytes: u64,
    pub seconds: u64,
}

impl Bounds {
    /// `rows` is a query whose columns are all text.
    pub(crate) fn around(self, rows: &str, columns: usize) -> String {
        let cells = (1..=columns).map(|position| format!("#{position}")).collect::<Vec<_>>().join(", ");
        let Self { rows: limit, megabytes, .. } = self;
        format!(
            "FROM ({rows} LIMIT {limit}) QUALIFY if(sum(strlen(concat({cells}))) OVER (ROWS UNBOUNDED PRECEDING) > {megabytes}e6, \
             error('the answer is over the limit of {megabytes} MB'), true)"
        )
    }

    pub(crate) fn in_time<T>(
        self,
        db: &Connection,
        work: impl FnOnce() -> Result<T, String>,
    ) -> Result<T, String> {
        let (interrupt, (working, ended)) = (db.interrupt_handle(), channel::<()>());
        let watch = std::thread::spawn(move || {
            let (mut wait, mut is_late) = (Duration::from_secs(self.seconds), false);
            // An interrupt between two statements is forgotten.
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                interrupt.interrupt();
                (wait, is_late) = (INTERRUPT_AGAIN, true);
            }
            is_late
        });
        let answer = work();
        drop(working);
        let is_late = watch.join().unwrap_or_default();
        let late = format!("the query was stopped at the limit of {} seconds", self.seconds);
        answer.map_err(|why| if is_late { late } else { why })
    }
}

impl Reader {
    #[doc(hidden)]
    pub fn query_within(&self, sql: &str, bounds: Bounds) -> Result<Table, GrimoireError> {
        self.check_reach(sql)?;
        self.ask(&Question { sql: sql.to_owned(), parquet: None, bounds: Some(bounds) })
    }

    fn check_reach(&self, sql: &str) -> Result<(), GrimoireError> {
        let refused = |why: String| Err(GrimoireError::Query(why));
        if sql.contains('\0') {
            return refused("the query has a NUL character".to_owned());
        }
        let parsed: Vec<String> =
            self.select(&format!("SELECT json_serialize_sql({})::VARCHAR", quote(sql)), |row| row.get())?;
        let tree: Value = match serde_json::from_str(&parsed.concat()) {
            Ok(tree) => tree,
            Err(error) => return refused(format!("the query is too deep or odd to be checked ({error})")),
        };
        match (tree["error_message"].as_str(), tree["statements"].as_array().map(Vec::len)) {
            (None, Some(0 | 1)) => {}
            (Some(message), _) if !message.contains("Only SELECT") => return refused(message.to_owned()),
            _ => return refused("a query here is one SELECT, and cannot change anything".to_owned()),
        }
        let known = "SELECT lower(schema_name || '.' || table_name) FROM duckdb_tables() \
            UNION SELECT lower(schema_name || '.' || view_name) FROM duckdb_views()";
        let known = BTreeSet::from_iter(self.select(known, |row| row.get::<String>())?);
        match nodes_of(&tree).into_iter().find_map(|node| way_out(node, &known)) {
            Some(name) => refused(format!(
                "a query here reads the grimoire's tables and no file, so it cannot use `{name}`"
            )),
            None => Ok(()),
        }
    }
}

/// The name by which a node of a query might read something else than a table.
fn way_out(node: &Value, tables: &BTreeSet<String>) -> Option<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_lowercase();
    if node["type"] == "TABLE_FUNCTION" {
        return Some(text(&node["function"]["function_name"]))
            .filter(|name| !TABLE_FUNCTIONS.contains(&&**name));
    }
    if text(&node["function_name"]) == BINDS_TEXT {
        return Some(BINDS_TEXT.to_owned());
    }
    // DuckDB takes a name that is no table's for a file's, if it has an ending.
    let parts = ["catalog_name", "schema_name", "table_name"].map(|key| text(&node[key]));
    let name = parts.iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(".");
    let is_one_name = parts[2].contains('.');
    (is_one_name || (name.contains('.') && !tables.contains(&name))).then_some(name)
}
