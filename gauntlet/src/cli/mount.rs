//! `gauntlet mount`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::sessions::Whose;
use crate::Error;
use crate::live::mount::{Mounted, mount};
use crate::live::registry;

/// Show a live session as files that can be read, written and run, until Ctrl-C
#[derive(Args)]
pub(super) struct Mount {
    /// An empty folder, or one to make
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    whose: Whose,
}

impl Mount {
    pub fn run(self) -> Exit {
        // This clears any dead mount that is in the way.
        registry::alive::<Mounted>()?;
        let agents = self.whose.agents()?;
        let failed = Error::file(&self.folder);
        let mountpoint = std::fs::create_dir_all(&self.folder)
            .and_then(|()| self.folder.canonicalize())
            .map_err(&failed)?;
        if std::fs::read_dir(&mountpoint).map_err(&failed)?.next().is_some() {
            return Err(Error::BadInput(format!(
                "{} is not empty, and a mount would hide what is in it",
                self.folder.display()
            )));
        }
        mount(&Mounted { mountpoint, agents }).map(|()| 0)
    }
}
