//! Where Gauntlet keeps its files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use directories::ProjectDirs;

use crate::SetupError;

/// The folder for what can be rebuilt or fetched again: `GAUNTLET_CACHE_DIR`, else the platform's cache.
pub fn cache_dir() -> Result<PathBuf, SetupError> {
    folder("GAUNTLET_CACHE_DIR", ProjectDirs::cache_dir)
}

/// The folder for what an installed binary needs: `GAUNTLET_DATA_DIR`, else the platform's data folder.
pub fn data_dir() -> Result<PathBuf, SetupError> {
    folder("GAUNTLET_DATA_DIR", ProjectDirs::data_local_dir)
}

fn folder(variable: &'static str, default: fn(&ProjectDirs) -> &Path) -> Result<PathBuf, SetupError> {
    match std::env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(value) => std::path::absolute(&value).map_err(SetupError::at(Path::new(&value))),
        None => ProjectDirs::from("", "", "gauntlet")
            .map(|dirs| default(&dirs).to_owned())
            .ok_or(SetupError::NoHome { variable }),
    }
}

/// Replaces a file so that a reader, or a kill, meets either the old contents or the new.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // Opened by hand so that it gets ordinary permissions, not a temporary file's.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}
