//! Taking turns at a grimoire. A guest's query may outlast a writer's patience with a lock, but it will end.
//!
//! They tell each other by an advisory lock on the grimoire's folder, which leaves no file behind. Where there can be
//! none, each goes on as if the other were any program.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(5);
/// A writer holds its turn only while it opens the file.
const GUEST_TRIES: u32 = 600;
/// Longer than any query of a page may take.
const WRITER_TRIES: u32 = 9_000;

pub(crate) fn as_guest(grimoire: &Path) -> Option<File> {
    wait(grimoire, GUEST_TRIES, File::try_lock_shared)
}

pub(crate) fn as_writer(grimoire: &Path) -> Option<File> {
    wait(grimoire, WRITER_TRIES, File::try_lock)
}

fn wait(grimoire: &Path, tries: u32, lock: fn(&File) -> Result<(), TryLockError>) -> Option<File> {
    let folder = File::open(grimoire.canonicalize().ok()?.parent()?).ok()?;
    for _ in 0..tries {
        match lock(&folder) {
            Ok(()) => return Some(folder),
            Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
            Err(TryLockError::Error(_)) => break,
        }
    }
    None
}
