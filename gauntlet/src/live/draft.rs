//! A session's finished steps, kept in a grimoire of their own in case it is killed.
//!
//! The user's grimoire is not held while a session lasts. The next command finds a dead session's draft, and moves it there.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gauntlet_grimoire::{GrimoireError, WorldState, Writer};
use gauntlet_model::CompleteRecord;
use gauntlet_model::text::printable;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::registry::{self, Claim, Listed};
use crate::batch::Entry;
use crate::swarm::{episode_id, new_run, stored_inputs};
use crate::{Error, Reader};

const FILE: &str = "draft.duckdb";
/// A draft that is saved this quickly is saved whenever its owner has moved time.
const QUICK: Duration = Duration::from_millis(500);
/// Otherwise, saving takes no more than one part in so many of a session's time.
const SHARE_OF_TIME: u32 = 10;

#[derive(Serialize, Deserialize)]
struct Drafted {
    session: String,
    /// Has the draft.
    folder: PathBuf,
    /// Where the session was to be stored.
    db: PathBuf,
}

impl Listed for Drafted {
    const FOLDER: &str = "drafts";

    fn tidy(&self) -> bool {
        let Self { session, folder, db } = self;
        let news = match self.store() {
            Err(GrimoireError::Locked { .. }) => return false,
            Err(error) => format!(
                "warning: session {session} was killed, and its steps could not be stored: {error}; `gauntlet merge {}` stores them",
                folder.join(FILE).display()
            ),
            Ok(stored) => {
                let _ = std::fs::remove_dir_all(folder);
                let Some(id) = stored else { return true };
                format!(
                    "Session {session} was killed. Its finished steps are episode {id} in {}",
                    db.display()
                )
            }
        };
        eprintln!("{}", printable(&news));
        true
    }
}

impl Drafted {
    /// Gives the episode's id, if a step had been finished.
    fn store(&self) -> Result<Option<String>, GrimoireError> {
        let file = self.folder.join(FILE);
        if !file.exists() {
            return Ok(None);
        }
        // It may have been killed between storing one draft and dropping the last.
        let Some(run_id) = Writer::open(&file)?.keep_last_run()? else { return Ok(None) };
        Writer::open(&self.db)?.take_over(&file, run_id)?;
        Reader::open(&file)?.find_episode("last").map(Some)
    }
}

/// Stores the steps of each session that was killed.
pub(crate) fn recover() {
    // Without a cache folder there is none to find.
    let _ = registry::alive::<Drafted>();
}

/// It is gone once this is dropped.
pub(crate) struct Draft {
    /// False for a session that is not to be stored.
    is_wanted: bool,
    /// Opened with the first step.
    writer: Option<Writer>,
    command: String,
    /// When the last save ended, and how long it took.
    last_save: (Instant, Duration),
    _listed: Claim,
    folder: TempDir,
}

impl Draft {
    pub fn new(session: &str, db: &Path, command: String, is_wanted: bool) -> Result<Self, Error> {
        let parent = registry::folder::<Drafted>()?;
        let folder = std::fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent));
        let folder = folder.map_err(Error::file(&parent))?;
        let db = std::path::absolute(db).map_err(Error::file(db))?;
        let _listed =
            registry::claim(Drafted { session: session.to_owned(), folder: folder.path().to_owned(), db })?;
        Ok(Self {
            is_wanted,
            writer: None,
            command,
            last_save: (Instant::now(), Duration::ZERO),
            _listed,
            folder,
        })
    }

    /// `is_awaited` if someone waits to be told that the step is over.
    pub fn is_due(&self, is_awaited: bool) -> bool {
        let (ended, took) = self.last_save;
        self.is_wanted && ((is_awaited && took < QUICK) || ended.elapsed() >= took * SHARE_OF_TIME)
    }

    /// Takes the place of the last. The record's properties must have been checked, and be those of `entry`.
    pub fn save(&mut self, entry: &Entry, record: Option<CompleteRecord>) -> Result<(), GrimoireError> {
        if self.writer.is_none() && record.is_none() {
            return Ok(());
        }
        let began = Instant::now();
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::open(&self.folder.path().join(FILE))?),
        };
        let (stage, label) = (&entry.template.first, &entry.template.label);
        let run = new_run(&self.command, format!("{} {}", stage.head(), stage.head().hash));
        let Some(mut record) = record else {
            let last = writer.keep_last_run()?;
            return writer.delete_runs(&Vec::from_iter(last)).map(drop);
        };
        record.id = episode_id(&run.id, 0, record.seed);
        let read = WorldState {
            world_id: stage.head().hash.to_string(),
            entries: stage.world.peek_new().to_entries(),
        };
        writer.begin_run(&run, &[stored_inputs(label)])?;
        writer.commit(&[record], &[read])?;
        writer.keep_last_run()?;
        self.last_save = (Instant::now(), began.elapsed());
        Ok(())
    }
}
