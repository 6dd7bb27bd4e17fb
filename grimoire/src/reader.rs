//! Reading: SQL in, a table of text out.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duckdb::Connection;
use duckdb::arrow::util::display::array_value_to_string;
use gauntlet_model::table::{Column, ColumnKind, Table};
use serde::{Deserialize, Serialize};

use crate::guest::Share;
use crate::sharing::{self, Layout, THIS_DATABASE};
use crate::{Bounds, GrimoireError, Guest, file, relay};

/// A grimoire, open read-only. While a run holds the file, the run answers for it.
pub struct Reader {
    path: PathBuf,
    guest: Option<Arc<Guest>>,
    source: RefCell<Source>,
}

enum Source {
    File { db: Connection, _share: Option<Share> },
    Run(relay::Line),
}

impl Source {
    fn open(path: &Path, guest: Option<&Arc<Guest>>) -> Result<Self, GrimoireError> {
        let relayed = || relay::Line::to(path).map(Self::Run);
        let direct = || match guest {
            Some(guest) => guest.connect().map(|(db, share)| Self::of_file(db, Some(share))),
            None => file::open_to_read(path).map(|db| Self::of_file(db, None)),
        };
        match relayed().map_or_else(direct, Ok) {
            Err(locked @ GrimoireError::Locked { .. }) => relayed().ok_or(locked),
            opened => opened,
        }
    }

    fn of_file(db: Connection, _share: Option<Share>) -> Self {
        in_utc(&db);
        Self::File { db, _share }
    }
}

/// What can be asked of a grimoire, wherever it is open.
#[derive(Serialize, Deserialize)]
pub(crate) struct Question {
    pub sql: String,
    /// Where to write the answer as Parquet, in place of giving it.
    pub parquet: Option<PathBuf>,
    #[serde(default)]
    pub bounds: Option<Bounds>,
}

pub(crate) fn in_utc(db: &Connection) {
    // Only a build with ICU has time zones to set.
    let _ = db.execute_batch("SET TimeZone = 'UTC'");
}

/// Text as an SQL string.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, GrimoireError> {
        Self::open_as(path, None)
    }

    pub(crate) fn open_as(path: &Path, guest: Option<Arc<Guest>>) -> Result<Self, GrimoireError> {
        Ok(Self { path: path.to_owned(), source: Source::open(path, guest.as_ref())?.into(), guest })
    }

    /// Whether a run is writing to the grimoire.
    #[doc(hidden)]
    pub fn is_relayed(&self) -> bool {
        matches!(*self.source.borrow(), Source::Run(_))
    }

    /// One whose queries may change the grimoire.
    pub fn open_to_write(path: &Path) -> Result<Self, GrimoireError> {
        drop(file::open_to_read(path)?);
        let mut db = file::open_to_write(path)?;
        // A view cannot be changed.
        if Layout::of(&db, THIS_DATABASE)? == Layout::Shared {
            sharing::end(&mut db)?;
        }
        Ok(Self { path: path.to_owned(), guest: None, source: Source::of_file(db, None).into() })
    }

    pub(crate) fn layout(&self) -> Result<Layout, GrimoireError> {
        Ok(Layout::if_shared(!self.query(&Layout::query(THIS_DATABASE))?.rows.is_empty()))
    }

    /// Every other way of reading is built on this one.
    pub fn query(&self, sql: &str) -> Result<Table, GrimoireError> {
        self.ask(&Question { sql: sql.to_owned(), parquet: None, bounds: None })
    }

    /// Writes the answer to a query as a Parquet file, whole or not at all.
    pub fn export_parquet(&self, sql: &str, out: &Path) -> Result<(), GrimoireError> {
        let failed = |source| GrimoireError::File { path: out.to_owned(), source };
        let folder = std::path::absolute(out).map_err(failed)?.with_file_name("");
        let scratch = tempfile::tempdir_in(folder).map_err(failed)?;
        let new = scratch.path().join("new.parquet");
        self.ask(&Question { sql: sql.to_owned(), parquet: Some(new.clone()), bounds: None })?;
        std::fs::rename(new, out).map_err(failed)
    }

    pub(crate) fn ask(&self, question: &Question) -> Result<Table, GrimoireError> {
        if question.sql.trim_matches(|c: char| c.is_whitespace() || c == ';').is_empty() {
            return Err(GrimoireError::Query("the query is empty".to_owned()));
        }
        let mut source = self.source.borrow_mut();
        for _ in 0..3 {
            let answer = match &mut *source {
                Source::File { db, .. } if question.bounds.is_some() => Some(question.answer_select(db)),
                // What is not one plain query, such as `EXPLAIN`, cannot be wrapped. Nor can a mistake,
                // whose message is clearer for being about the user's own text.
                Source::File { db, .. } => Some(
                    match describe(db, &question.sql) {
                        Err(_) if question.parquet.is_none() => run_as_written(db, &question.sql),
                        columns => columns.and_then(|columns| question.answer(db, &columns)),
                    }
                    .map_err(|error| error.to_string()),
                ),
                Source::Run(line) => line.ask(question),
            };
            match answer {
                Some(answer) => return answer.map_err(|why| GrimoireError::Query(without_wrapper(&why))),
                // The run has ended, and let go of the file.
                None => *source = Source::open(&self.path, self.guest.as_ref())?,
            }
        }
        Err(GrimoireError::Locked { path: self.path.clone(), holder: String::new() })
    }
}

impl Question {
    /// Runs nothing but one `SELECT`.
    pub(crate) fn answer_select(&self, db: &Connection) -> Result<Table, String> {
        let work = || {
            let answer = describe(db, &self.sql).and_then(|columns| self.answer(db, &columns));
            answer.map_err(|error| error.to_string())
        };
        self.bounds.map_or_else(work, |bounds| bounds.in_time(db, work))
    }

    /// For one `SELECT`, whose columns are these.
    fn answer(&self, db: &Connection, columns: &[(String, String)]) -> duckdb::Result<Table> {
        let Some(out) = &self.parquet else { return select(db, self, columns) };
        // DuckDB would write the widest integers as doubles.
        let exact = (1..).zip(columns).map(|(position, (name, sql_type)): (usize, _)| {
            let is_wide = ["HUGEINT", "BIGNUM"].iter().any(|wide| sql_type.contains(wide));
            format!(
                "#{position}{} AS \"{}\"",
                if is_wide { "::VARCHAR" } else { "" },
                name.replace('"', "\"\"")
            )
        });
        let list = exact.collect::<Vec<_>>().join(", ");
        let out = quote(&out.to_string_lossy());
        let is_integer =
            |(_, sql_type): &(String, String)| ["HUGEINT", "UHUGEINT", "BIGNUM"].contains(&&**sql_type);
        let integers: Vec<_> = (0..columns.len()).filter(|index| is_integer(&columns[*index])).collect();
        db.execute_batch(&format!(
            "COPY (SELECT {list} FROM query({})) TO {out} (FORMAT parquet, KV_METADATA {{integers_as_text: '{integers:?}'}})",
            quote(&self.sql)
        ))
        .map(|()| Table::default())
    }
}

/// DuckDB ends a message with the line that it is about, which is no help if that is Gauntlet's own.
fn without_wrapper(message: &str) -> String {
    let own = message.split_once("\n\nLINE ").filter(|(_, line)| line.contains("FROM query("));
    own.map_or(message, |(cause, _)| cause).to_owned()
}

fn run_as_written(db: &Connection, sql: &str) -> duckdb::Result<Table> {
    let mut statement = db.prepare(sql)?;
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

/// The name and type of each column of a query, which is bound but not run.
pub(crate) fn describe(db: &Connection, sql: &str) -> duckdb::Result<Vec<(String, String)>> {
    let mut statement = db.prepare(&format!("DESCRIBE FROM query({})", quote(sql)))?;
    statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// DuckDB itself turns each value into text, so that every type is exact and reads as it does in DuckDB.
fn select(db: &Connection, question: &Question, columns: &[(String, String)]) -> duckdb::Result<Table> {
    let columns: Vec<_> = columns
        .iter()
        .map(|(name, sql_type)| Column { name: name.clone(), kind: kind_of(sql_type) })
        .collect();
    let as_text = |(position, column): (usize, &Column)| match column.kind {
        ColumnKind::Json => format!("to_json(#{position})::VARCHAR"),
        _ => format!("#{position}::VARCHAR"),
    };
    let list = (1..).zip(&columns).map(as_text).collect::<Vec<_>>().join(", ");
    let rows = format!("SELECT {list} FROM query({})", quote(&question.sql));
    let mut statement =
        db.prepare(&question.bounds.map(|bounds| bounds.around(&rows, columns.len())).unwrap_or(rows))?;
    let rows = statement.query_map([], |row| (0..columns.len()).map(|index| row.get(index)).collect())?;
    Ok(Table { rows: rows.collect::<Result<_, _>>()?, columns })
}

pub(crate) fn kind_of(sql_type: &str) -> ColumnKind {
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
