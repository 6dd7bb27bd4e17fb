//! Reading: SQL in, a table of text out.

use std::path::Path;

use duckdb::Connection;
use duckdb::arrow::util::display::array_value_to_string;
use gauntlet_model::table::{Column, ColumnKind, Table};

use crate::{GrimoireError, file};

/// A grimoire, open read-only.
pub struct Reader {
    db: Connection,
}

/// Text as an SQL string.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, GrimoireError> {
        let db = file::open_to_read(path)?;
        // Only a build with ICU has time zones to set.
        let _ = db.execute_batch("SET TimeZone = 'UTC'");
        Ok(Self { db })
    }

    /// Every other way of reading is built on this one.
    pub fn query(&self, sql: &str) -> Result<Table, GrimoireError> {
        if sql.trim_matches(|c: char| c.is_whitespace() || c == ';').is_empty() {
            return Err(GrimoireError::Query("the query is empty".to_owned()));
        }
        // What is not one plain query, such as `EXPLAIN` or `COPY`, cannot be wrapped. Nor can a mistake,
        // whose message is clearer for being about the user's own text.
        let table = match describe(&self.db, sql) {
            Ok(columns) => select(&self.db, sql, &columns),
            Err(_) => self.run_as_written(sql),
        };
        table.map_err(|error| GrimoireError::Query(error.to_string()))
    }

    fn run_as_written(&self, sql: &str) -> duckdb::Result<Table> {
        let mut statement = self.db.prepare(sql)?;
        let mut table = Table::default();
        for batch in statement.query_arrow([])? {
            table.rows.extend((0..batch.num_rows()).map(|row| {
                let cells = batch.columns().iter();
                cells
                    .map(|cells| array_value_to_string(cells, row).ok().filter(|_| cells.is_valid(row)))
                    .collect()
            }));
        }
        let column = |field: &duckdb::arrow::datatypes::FieldRef| {
            let kind = if field.data_type().is_numeric() { ColumnKind::Number } else { ColumnKind::Text };
            Column { name: field.name().clone(), kind }
        };
        table.columns = statement.schema().fields().iter().map(column).collect();
        Ok(table)
    }
}

/// The name and type of each column of a query, which is bound but not run.
pub(crate) fn describe(db: &Connection, sql: &str) -> duckdb::Result<Vec<(String, String)>> {
    let mut statement = db.prepare(&format!("DESCRIBE FROM query({})", quote(sql)))?;
    statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// DuckDB itself turns each value into text, so that every type is exact and reads as it does in DuckDB.
fn select(db: &Connection, sql: &str, columns: &[(String, String)]) -> duckdb::Result<Table> {
    let columns: Vec<_> = columns
        .iter()
        .map(|(name, sql_type)| Column { name: name.clone(), kind: kind_of(sql_type) })
        .collect();
    let as_text = |(position, column): (usize, &Column)| match column.kind {
        ColumnKind::Json => format!("to_json(#{position})::VARCHAR"),
        _ => format!("#{position}::VARCHAR"),
    };
    let list = (1..).zip(&columns).map(as_text).collect::<Vec<_>>().join(", ");
    let mut statement = db.prepare(&format!("SELECT {list} FROM query({})", quote(sql)))?;
    let rows = statement.query_map([], |row| (0..columns.len()).map(|index| row.get(index)).collect())?;
    Ok(Table { rows: rows.collect::<Result<_, _>>()?, columns })
}

fn kind_of(sql_type: &str) -> ColumnKind {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| sql_type.starts_with(prefix));
    if sql_type.ends_with(']') || starts(&["JSON", "STRUCT", "MAP"]) {
        ColumnKind::Json
    } else if sql_type.ends_with("INT")
        || sql_type.ends_with("INTEGER")
        || starts(&["DOUBLE", "FLOAT", "DECIMAL", "BIGNUM"])
    {
        ColumnKind::Number
    } else if sql_type == "BOOLEAN" {
        ColumnKind::Boolean
    } else {
        ColumnKind::Text
    }
}
