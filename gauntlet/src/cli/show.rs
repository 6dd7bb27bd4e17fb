//! `gauntlet show`.

use std::path::PathBuf;

use clap::Args;
use gauntlet_reports::story;

use super::{Db, Exit, print};
use crate::Reader;

/// Tell what happened in a stored episode
#[derive(Args)]
pub(super) struct Show {
    /// The start of an episode's id, `last` or `last-failed`
    episode: String,
    /// Write to a file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    db: Db,
}

impl Show {
    pub fn run(self) -> Exit {
        let reader = Reader::open(&self.db.path)?;
        let text = story::tell(&reader.episode(&reader.find_episode(&self.episode)?)?);
        match &self.out {
            Some(path) => super::write_out(path, text.as_bytes())?,
            None => print(&text)?,
        }
        Ok(0)
    }
}
