//! `gauntlet shrink`.

use std::path::PathBuf;

use clap::Args;
use gauntlet_model::text::{count, printable};
use gauntlet_reports::grid::{grid, indented};

use super::stored::Stored;
use super::{Db, Exit, deliver, print};
use crate::ShrinkOptions;

/// Cut a failed episode down to a small scenario that fails the same way
#[derive(Args)]
pub(super) struct Shrink {
    /// Where to write the scenario [default: stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Let this agent keep its strategy, and not freeze it into a plan of the calls that it made
    #[arg(long, value_name = "AGENT")]
    keep: Vec<String>,
    /// Let the property fail in any way at all, even without the position that it failed with
    #[arg(long)]
    any_way: bool,
    #[command(flatten)]
    db: Db,
    #[command(flatten)]
    stored: Stored,
}

impl Shrink {
    pub fn run(self) -> Exit {
        let past = self.stored.load_or_import(&self.db.path)?;
        let options = ShrinkOptions::default().keeping(&self.keep).any_way(self.any_way);
        let shrunk = self.stored.gauntlet()?.shrink_with(&past, &options)?;
        deliver(self.out.as_deref(), &shrunk.scenario)?;
        let kinds = ["steps", "agents", "calls", "events"].into_iter().enumerate();
        let rows = kinds.map(|(index, kind)| {
            vec![kind.to_owned(), shrunk.sizes[0][index].to_string(), shrunk.sizes[1][index].to_string()]
        });
        let failure = shrunk
            .property
            .map_or("it still crashes".to_owned(), |property| format!("`{property}` still fails"));
        let sizes = indented(&grid(&["", "before", "after"], rows, |column| column > 0));
        let told = printable(&format!(
            "Shrunk episode {} in {}, and {failure}\n{sizes}",
            past.id,
            count(shrunk.tries, "try")
        ));
        match &self.out {
            Some(path) => print(&format!("{told}Next: gauntlet run {}\n", path.display()))?,
            None => eprint!("{told}"),
        }
        Ok(0)
    }
}
