//! `gauntlet sql`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use gauntlet_grimoire::{GrimoireError, Writer};
use gauntlet_model::text::printable;
use gauntlet_reports::Format;
use gauntlet_reports::grid::{grid, indented};

use super::{Db, Exit, deliver, spare_databases};
use crate::{Error, Reader};

/// Query the grimoire, read-only unless --write is given. It works while a run is writing
#[derive(Args)]
pub(super) struct Sql {
    /// DuckDB SQL, such as "SELECT agent, avg(pnl_usd) FROM outcomes GROUP BY ALL". With none, or -, it is read from stdin
    #[arg(allow_hyphen_values = true, conflicts_with_all = ["file", "schema"])]
    query: Option<String>,
    /// Read the query from a file
    #[arg(short, long, value_name = "FILE", conflicts_with = "schema")]
    file: Option<PathBuf>,
    /// Describe each table and view
    #[arg(long)]
    schema: bool,
    /// [default: by the ending of --out, or else table]
    #[arg(long, value_parser = ["table", "csv", "json", "parquet"], ignore_case = true)]
    format: Option<String>,
    /// Write the answer to a file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Let the tables have only this run's rows: its id, the start or end of that, `last` or `previous`
    #[arg(long, value_name = "RUN", conflicts_with_all = ["write", "schema"])]
    run: Option<String>,
    /// Let the query change the grimoire
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    db: Db,
}

impl Sql {
    pub fn run(self) -> Exit {
        let ending = self.out.as_ref().and_then(|out| out.extension()?.to_str());
        let name = self.format.as_deref().or(ending).unwrap_or_default().to_lowercase();
        let format = name.parse().unwrap_or(Format::Table);
        if self.schema {
            return deliver(self.out.as_deref(), &self.describe(format)?).map(|()| 0);
        }
        let query = self.text()?;
        let reader =
            if self.write { Reader::open_to_write(&self.db.path) } else { Reader::open(&self.db.path) }?;
        let query = match &self.run {
            Some(run) => reader.confined_to_run(&reader.find_run(run)?, &query)?,
            None => query,
        };
        if name == "parquet" {
            let out = self
                .out
                .ok_or_else(|| Error::BadInput("Parquet needs a file; name one with --out".to_owned()))?;
            spare_databases(&out)?;
            return Ok(reader.export_parquet(&query, &out).map(|()| 0)?);
        }
        let table = reader.query(&query).map_err(|error| match error.to_string() {
            message if message.contains("read-only mode") => {
                Error::BadInput(format!("{message}; --write allows changes"))
            }
            _ => error.into(),
        })?;
        let text = format.render(&table);
        // CSV has no escapes of its own, so it is exact except on a terminal.
        let is_shown = format == Format::Csv && self.out.is_none() && std::io::stdout().is_terminal();
        deliver(self.out.as_deref(), &if is_shown { printable(&text) } else { text }).map(|()| 0)
    }

    fn text(&self) -> Result<String, Error> {
        match (&self.file, self.query.as_deref()) {
            (Some(file), _) => gauntlet_scenarios::read_text(file)
                .map_err(|cause| Error::BadInput(format!("{}: {cause}", file.display()))),
            (None, None) if std::io::stdin().is_terminal() => {
                Err(Error::BadInput("give a query, --file or --schema".to_owned()))
            }
            (None, None | Some("-")) => super::read_stdin().map_err(Error::file("stdin".as_ref())),
            (None, Some(query)) => Ok(query.to_owned()),
        }
    }

    /// It needs no grimoire of the user's.
    fn describe(&self, format: Format) -> Result<String, Error> {
        let table = match Reader::open(&self.db.path) {
            Err(GrimoireError::Missing(_)) => {
                let folder = tempfile::tempdir().map_err(Error::file(&std::env::temp_dir()))?;
                let blank = folder.path().join("blank.duckdb");
                drop(Writer::open(&blank)?);
                Reader::open(&blank)?.schema()?
            }
            reader => reader?.schema()?,
        };
        let text = |cell: &Option<String>| cell.clone().unwrap_or_default();
        let tables = table.rows.chunk_by(|one, other| one[0] == other[0]).map(|columns| {
            let rows = columns.iter().map(|row| row[2..].iter().map(text).collect());
            format!(
                "{}: {}\n{}",
                text(&columns[0][0]),
                text(&columns[0][1]),
                indented(&grid(&["column", "type", ""], rows, |_| false))
            )
        });
        Ok(if format == Format::Table {
            tables.collect::<Vec<_>>().join("\n")
        } else {
            format.render(&table)
        })
    }
}
