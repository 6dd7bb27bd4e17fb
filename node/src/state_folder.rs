//! A program's state folder, which is saved with each of its turns so that a branch or a rewind can bring it back.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path};

use gauntlet_agents::{Stop, Turn};
use gauntlet_chain::ChainError;
use gauntlet_model::{CaveatKind, FileContents, Files};
use tempfile::TempDir;
use walkdir::WalkDir;

const MAX_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 1_000;
/// Of changed files, over a whole episode.
const MAX_BYTES_IN_ALL: usize = 256 << 20;

/// Each file by its path in the folder. A folder's own ends in `/`.
type Snapshot = BTreeMap<String, FileContents>;

pub(crate) struct StateFolder {
    folder: TempDir,
    saved: Snapshot,
    bytes_saved: usize,
}

fn failed(error: impl std::fmt::Display) -> ChainError {
    ChainError::Engine(format!("a program's state folder could not be made: {error}"))
}

impl StateFolder {
    /// As this agent's last turn left it.
    pub fn restore(turn: &mut Turn) -> Result<Self, Stop> {
        let mut saved = Some(Snapshot::new());
        for state in turn.shared().journal.program_states.iter().filter(|state| *state.agent == *turn.name())
        {
            saved = state.files.as_ref().map(|changes| applied(saved.unwrap_or_default(), changes));
        }
        if saved.is_none() {
            let why = format!(
                "starts with an empty state folder, since its own was over the limit of {} MiB and {MAX_FILES} files, \
                 or of {} MiB of changes in an episode",
                MAX_BYTES >> 20,
                MAX_BYTES_IN_ALL >> 20
            );
            turn.note_caveat(CaveatKind::StateNotRestored, &why);
        }
        let (folder, saved) = (tempfile::tempdir().map_err(failed)?, saved.unwrap_or_default());
        saved.iter().try_for_each(|(path, contents)| write(folder.path(), path, contents)).map_err(failed)?;
        Ok(Self { folder, saved, bytes_saved: 0 })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// What has changed since this was last asked. `None` past a limit.
    pub fn changes(&mut self) -> Option<Files> {
        let before = std::mem::take(&mut self.saved);
        let now = snapshot(self.path()).filter(|_| self.bytes_saved < MAX_BYTES_IN_ALL)?;
        let removed = before.keys().filter(|path| !now.contains_key(*path)).map(|path| (path.clone(), None));
        let written = now.iter().filter(|(path, contents)| before.get(*path) != Some(contents));
        let changes: Files =
            removed.chain(written.map(|(path, it)| (path.clone(), Some(it.clone())))).collect();
        self.bytes_saved += changes.values().flatten().map(|contents| contents.bytes().len()).sum::<usize>();
        self.saved = now;
        Some(changes)
    }
}

fn applied(mut snapshot: Snapshot, changes: &Files) -> Snapshot {
    for (path, contents) in changes {
        match contents {
            Some(contents) => snapshot.insert(path.clone(), contents.clone()),
            None => snapshot.remove(path),
        };
    }
    snapshot
}

fn write(folder: &Path, path: &str, contents: &FileContents) -> io::Result<()> {
    // It may come from a stranger's export.
    if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::other(format!("the stored path `{path}` leads out of it")));
    }
    if path.ends_with('/') {
        std::fs::create_dir_all(folder.join(path))
    } else {
        std::fs::write(folder.join(path), contents.bytes())
    }
}

/// Links, and files that go while a daemon's folder is being read, are left out.
fn snapshot(folder: &Path) -> Option<Snapshot> {
    let (mut snapshot, mut bytes) = (Snapshot::new(), 0);
    for entry in WalkDir::new(folder).min_depth(1).into_iter().flatten() {
        let path = entry.path().strip_prefix(folder).ok()?.to_string_lossy();
        if entry.file_type().is_dir() {
            snapshot.insert(format!("{path}/"), Vec::new().into());
        } else if entry.file_type().is_file() {
            bytes += entry.metadata().map_or(0, |file| file.len());
            if bytes > MAX_BYTES {
                return None;
            }
            snapshot.extend(std::fs::read(entry.path()).map(|contents| (path.into_owned(), contents.into())));
        }
        if snapshot.len() > MAX_FILES {
            return None;
        }
    }
    Some(snapshot)
}
