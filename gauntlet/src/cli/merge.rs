//! `gauntlet merge`.

use std::path::PathBuf;

use clap::Args;
use gauntlet_grimoire::{GrimoireError, Writer};
use gauntlet_model::text::{count, printable};

use super::{Db, Exit, command_line, print};
use crate::swarm::new_run;
use crate::{Error, Reader};

/// Add the episodes of other grimoires to this one, less those that it has. Reports then treat them as one run
#[derive(Args)]
pub(super) struct Merge {
    #[arg(value_name = "DB", required = true)]
    others: Vec<PathBuf>,
    #[command(flatten)]
    db: Db,
}

impl Merge {
    pub fn run(self) -> Exit {
        // A glob may well take in the grimoire that is being merged into.
        let is_another = |other: &&PathBuf| {
            other.canonicalize().ok().is_none_or(|other| self.db.path.canonicalize().ok() != Some(other))
        };
        let others: Vec<_> = self.others.iter().filter(is_another).collect();
        others.iter().try_for_each(|other| Reader::open(other).map(drop))?;
        let last = match Reader::open(&self.db.path) {
            Err(GrimoireError::Missing(_)) => None,
            reader => reader?.batches()?.into_iter().next(),
        };
        let mut writer = Writer::open(&self.db.path)?;
        writer.begin_run(&new_run(&command_line(), String::new()), &[])?;
        // Shards may come one at a time, or be merged into one of them.
        if let Some((part, _)) =
            last.filter(|(_, command)| command.starts_with("gauntlet merge") || command.contains(" --shard"))
        {
            writer.adopt_run(&part)?;
        }
        others.iter().try_for_each(|other| -> Result<(), Error> {
            let [added, skipped] = writer.merge(other)?;
            print(&printable(&format!(
                "{}: added {}, and skipped {skipped} that were here already\n",
                other.display(),
                count(added, "episode")
            )))
        })?;
        Ok(0)
    }
}
