//! `gauntlet init`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::folder::FOLDER;
use super::{Exit, print};
use crate::Error;

const FILES: [(&str, &str); 1] = [("starter.toml", include_str!("../../starter/starter.toml"))];

/// Write a first scenario to edit
#[derive(Args)]
pub(super) struct Init {
    /// The project's folder [default: the current one]
    folder: Option<PathBuf>,
}

impl Init {
    pub fn run(self) -> Exit {
        let folder = self.folder.unwrap_or_default().join(FOLDER);
        if let Some(taken) =
            FILES.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
        {
            return Err(Error::BadInput(format!(
                "{} exists already, and was left as it is",
                taken.display()
            )));
        }
        std::fs::create_dir_all(&folder).map_err(Error::file(&folder))?;
        for (name, text) in FILES {
            let path = folder.join(name);
            std::fs::File::create_new(&path)
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(Error::file(&path))?;
            print(&format!("Wrote {}\n", path.display()))?;
        }
        print(&format!("Next: gauntlet run {}\n", folder.display()))?;
        Ok(0)
    }
}
