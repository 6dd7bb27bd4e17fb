//! Reading for a program that stays open beside runs, and takes queries from a page.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duckdb::Connection;
use parking_lot::Mutex;

use crate::{GrimoireError, Reader, file, relay, schema, turns};

/// Spilling to disk would write files, so a query that needs more than this memory fails.
const SEAL: &str = "SET memory_limit = '4GB'; SET temp_directory = ''; SET enable_external_access = false";

/// Holds the grimoire only while one of its readers lives, and a writer waits for that.
pub struct Guest {
    path: PathBuf,
    /// One for all readers: were the file open twice, closing either would drop the other's lock.
    held: Mutex<Option<Held>>,
}

struct Held {
    db: Connection,
    version: usize,
    readers: usize,
    _turn: Option<File>,
}

/// One reader's share of the open file.
pub(crate) struct Share(Arc<Guest>);

impl Guest {
    pub fn of(path: &Path) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), held: Mutex::default() })
    }

    pub fn reader(self: &Arc<Self>) -> Result<Reader, GrimoireError> {
        Reader::open_as(&self.path, Some(self.clone()))
    }

    /// Changes whenever what is stored does, or a run begins or ends. It opens nothing.
    pub fn pulse(&self) -> String {
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let log = self.path.canonicalize().unwrap_or_default().with_added_extension("wal");
        format!("{:?}", (stamp(&self.path), stamp(&log), relay::Line::to(&self.path).is_some()))
    }

    pub(crate) fn connect(self: &Arc<Self>) -> Result<(Connection, Share), GrimoireError> {
        let mut slot = self.held.lock();
        let held = match &mut *slot {
            Some(held) => held,
            empty => {
                let _turn = turns::as_guest(&self.path);
                let (db, version) = file::inspect(&self.path)?;
                db.execute_batch(SEAL)?;
                empty.insert(Held { db, version, readers: 0, _turn })
            }
        };
        held.readers += 1;
        let (own, version) = (file::clone_connection(&held.db), held.version);
        drop(slot);
        let share = Share(self.clone());
        let own = own?;
        schema::stand_in(&own, version)?;
        Ok((own, share))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.held.lock().take_if(|held| {
            held.readers -= 1;
            held.readers == 0
        });
    }
}
