//! `gauntlet export`.

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanBytes;

use super::stored::Stored;
use super::{Db, Exit, print, write_out};
use crate::Error;

/// Write an episode as one file, which `replay` runs anywhere with no RPC, npm or cache
#[derive(Args)]
pub(super) struct Export {
    /// [default: ID.episode]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    db: Db,
    #[command(flatten)]
    stored: Stored,
}

impl Export {
    pub fn run(self) -> Exit {
        let (past, _) = self.stored.load(&self.db.path)?;
        let out = self.out.unwrap_or_else(|| format!("{}.episode", past.id).into());
        let contents = self.stored.gauntlet()?.export(&past)?.to_file().map_err(Error::file(&out))?;
        write_out(&out, &contents)?;
        print(&format!(
            "Wrote episode {} to {} ({})\n",
            past.id,
            out.display(),
            HumanBytes(contents.len() as u64)
        ))
        .map(|()| 0)
    }
}
