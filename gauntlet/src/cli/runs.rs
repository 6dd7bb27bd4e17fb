//! `gauntlet runs`.

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use gauntlet_grimoire::Writer;
use gauntlet_model::text::{count, printable};
use gauntlet_reports::Format;

use super::{Db, Exit, print};
use crate::Reader;

/// List the runs in the grimoire, or delete some
#[derive(Args)]
pub(super) struct Runs {
    #[command(subcommand)]
    action: Option<Action>,
    /// List them as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    db: Db,
}

#[derive(Subcommand)]
enum Action {
    /// Each run, with its episodes by status (the default)
    List,
    /// Delete runs with their episodes, for good
    Delete {
        /// An id, the start or end of one, or `last` or `previous` in the list
        #[arg(value_name = "RUN", required = true)]
        names: Vec<String>,
    },
}

impl Runs {
    pub fn run(self) -> Exit {
        let reader = Reader::open(&self.db.path)?;
        let Some(Action::Delete { names }) = self.action else {
            return print(&if self.json { Format::Json } else { Format::Table }.render(&reader.runs()?))
                .map(|()| 0);
        };
        let runs =
            names.iter().map(|name| reader.find_listed_run(name)).collect::<Result<BTreeMap<_, _>, _>>()?;
        drop(reader);
        let ids: Vec<_> = runs.keys().cloned().collect();
        let episodes = Writer::open(&self.db.path)?.delete_runs(&ids)?;
        let mut told = format!("Deleted {}, with {}\n", ids.join(", "), count(episodes, "episode"));
        told.extend(runs.iter().map(|(id, command)| format!("  {id} was: {command}\n")));
        print(&printable(&told)).map(|()| 0)
    }
}
