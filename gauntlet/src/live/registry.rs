//! What is running on this machine: a file for each session and mount, which its process keeps locked.
//!
//! The system frees a lock however its process ends, so a free one tells of a dead entry even where a pid was reused.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::Error;

pub(crate) trait Listed: Serialize + DeserializeOwned {
    /// Under the cache folder.
    const FOLDER: &str;

    /// Clears away what a dead one left. False if that must be tried again later.
    fn tidy(&self) -> bool {
        true
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry<T> {
    pub pid: u32,
    pub started_at: String,
    #[serde(flatten)]
    pub about: T,
}

/// An entry stands for as long as this is kept.
pub(crate) struct Claim {
    _path: TempPath,
    _lock: File,
}

/// A session.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Served {
    pub session: String,
    pub scenario: String,
    pub admin_url: String,
    pub agents: Vec<Endpoint>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub name: String,
    pub address: String,
    pub rpc_url: String,
}

impl Listed for Served {
    const FOLDER: &str = "sessions";
}

/// A session that has ended, and cannot be stored yet.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub session: String,
    pub why: String,
}

impl Listed for Waiting {
    const FOLDER: &str = "waiting";
}

pub(super) fn folder<T: Listed>() -> Result<PathBuf, Error> {
    let folder = gauntlet_setup::cache_dir()?.join(T::FOLDER);
    std::path::absolute(&folder).map_err(Error::file(&folder))
}

/// The file is its owner's alone to read, since it holds the way to endpoints.
pub(crate) fn claim<T: Listed>(about: T) -> Result<Claim, Error> {
    let folder = folder::<T>()?;
    let pid = std::process::id();
    let entry =
        Entry { pid, started_at: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(), about };
    let write = || {
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new().prefix(&format!("{pid}-")).tempfile_in(&folder)?;
        file.as_file().lock()?;
        file.write_all(&serde_json::to_vec_pretty(&entry)?)?;
        let path = file.path().with_extension("json");
        Ok(Claim { _lock: file.persist(&path)?, _path: TempPath::try_from_path(path)? })
    };
    write().map_err(Error::file(&folder))
}

/// Those that are alive, the oldest first. The dead are cleared.
pub(crate) fn alive<T: Listed>() -> Result<Vec<Entry<T>>, Error> {
    let paths = std::fs::read_dir(folder::<T>()?).into_iter().flatten().flatten().map(|file| file.path());
    let mut alive = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
        let Ok(file) = File::open(&path) else { continue };
        let entry = serde_json::from_reader::<_, Entry<T>>(std::io::BufReader::new(&file)).ok();
        if file.try_lock_shared().is_ok() {
            if entry.is_none_or(|dead| dead.about.tidy()) {
                let _ = std::fs::remove_file(&path);
            }
        } else {
            alive.extend(entry);
        }
    }
    alive.sort_by_key(|entry| (entry.started_at.clone(), entry.pid));
    Ok(alive)
}
