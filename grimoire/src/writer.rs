//! The one writer.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use duckdb::types::{TimeUnit, Value};
use duckdb::{Connection, params};
use gauntlet_model::CompleteRecord;

use crate::relay::Relay;
use crate::rows::{self, Part};
use crate::sharing::{self, BY_STEP, Layout, THIS_DATABASE};
use crate::{GrimoireError, file, footprint};

/// A row of `runs`.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub started_micros: i64,
    /// With no secret in it.
    pub command: String,
    pub version: String,
    pub world: String,
}

/// A row of `store.inputs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredInputs {
    pub id: String,
    pub world_id: String,
    pub json: String,
}

/// Rows of `store.world_state`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorldState {
    pub world_id: String,
    pub entries: Vec<(String, String)>,
}

/// Holds the file's lock for as long as it lives, so that no other program can come between it and a commit.
pub struct Writer {
    relay: Option<Relay>,
    path: std::path::PathBuf,
    pub(crate) db: Connection,
    pub(crate) run_id: String,
    pub(crate) layout: Layout,
    /// The `inputs_id` of each set of futures that share a past, and whether that is stored yet.
    shared_pasts: BTreeMap<String, bool>,
    /// The keys in `store.world_state` of each world that has come up.
    pub(crate) stored_keys: BTreeMap<String, BTreeSet<String>>,
}

impl Writer {
    /// Opens the grimoire, or makes it.
    pub fn open(path: &Path) -> Result<Self, GrimoireError> {
        let db = file::open_to_write(path)?;
        footprint::begin(&db)?;
        Ok(Self {
            relay: None,
            path: path.to_owned(),
            layout: Layout::of(&db, THIS_DATABASE)?,
            shared_pasts: BTreeMap::new(),
            db,
            run_id: String::new(),
            stored_keys: BTreeMap::new(),
        })
    }

    /// Has the futures with these inputs, which must all go on from one checkpoint, store the rows before it once.
    pub fn share_past(&mut self, inputs_id: &str) -> Result<(), GrimoireError> {
        if self.layout == Layout::Plain {
            let transaction = self.db.transaction()?;
            sharing::begin(&transaction)?;
            transaction.commit()?;
            self.layout = Layout::Shared;
        }
        self.shared_pasts.insert(inputs_id.to_owned(), false);
        Ok(())
    }

    /// Stores the run that the next episodes belong to, and what they will run on.
    pub fn begin_run(&mut self, run: &Run, inputs: &[StoredInputs]) -> Result<(), GrimoireError> {
        let transaction = self.db.transaction()?;
        let started = Value::Timestamp(TimeUnit::Microsecond, run.started_micros);
        transaction.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?)",
            params![run.id, started, run.command, run.version, run.world],
        )?;
        add_inputs(&transaction, inputs)?;
        transaction.commit()?;
        self.run_id = run.id.clone();
        // Where no socket can be made, readers wait for the run to end.
        self.relay = self
            .relay
            .take()
            .or_else(|| Relay::open(&self.path, file::clone_connection(&self.db).ok()?).ok());
        Ok(())
    }

    /// Stores what more of its episodes will run on.
    pub fn add_inputs(&mut self, inputs: &[StoredInputs]) -> Result<(), GrimoireError> {
        Ok(add_inputs(&self.db, inputs)?)
    }

    /// Has the run count episodes that are stored already as its own.
    pub fn adopt<'a>(&mut self, episode_ids: impl IntoIterator<Item = &'a str>) -> Result<(), GrimoireError> {
        let mut table = self.db.appender_to_db("adopted", "store")?;
        episode_ids.into_iter().try_for_each(|id| table.append_row([&self.run_id, id]))?;
        Ok(table.flush()?)
    }

    /// Stores episodes, and the state that they read, in one transaction.
    pub fn commit(&mut self, episodes: &[CompleteRecord], read: &[WorldState]) -> Result<(), GrimoireError> {
        let mut is_stored = false;
        if footprint::is_large(episodes) {
            is_stored = footprint::spill_early(&self.db).is_ok() && self.try_commit(episodes, read).is_ok();
            // If this fails, so will the next commit that needs the room.
            let _ = footprint::lift_limit(&self.db);
        }
        if !is_stored {
            self.try_commit(episodes, read)?;
        }
        // The episodes are stored whatever comes of this.
        let shed = || drop(footprint::shed_cache(&self.db));
        self.relay.as_ref().map_or_else(shed, |relay| relay.between_queries(shed));
        Ok(())
    }

    fn try_commit(&mut self, episodes: &[CompleteRecord], read: &[WorldState]) -> duckdb::Result<()> {
        // Keys that are noted here count only once they are stored.
        let mut stored_keys = std::mem::take(&mut self.stored_keys);
        let transaction = self.db.transaction()?;
        let mut shared_pasts = self.shared_pasts.clone();
        let mut own = Vec::new();
        for episode in episodes {
            let whole = Part::whole(episode, &self.run_id);
            // One that was lost with its worker has no rows at all.
            let step = episode
                .parent
                .as_ref()
                .map(|parent| parent.step)
                .filter(|_| !episode.history.steps.is_empty());
            let Some((step, is_stored)) = step.zip(shared_pasts.get_mut(&episode.inputs_id)) else {
                own.push(whole);
                continue;
            };
            let id = &format!("{}/{}", self.run_id, episode.inputs_id);
            if !std::mem::replace(is_stored, true) {
                let open = |table: &str| transaction.appender_to_db(&format!("past_{table}"), "store");
                let past = Part { id, steps: i32::MIN..=step - 1, ..whole };
                rows::append(&[past], |table| BY_STEP.contains(&table).then(|| open(table)))?;
            }
            transaction
                .prepare_cached("INSERT INTO store.pasts VALUES (?, ?)")?
                .execute([&episode.id, id])?;
            own.push(Part { steps: step..=i32::MAX, ..whole });
        }
        rows::append(&own, |table| Some(transaction.appender(&self.layout.own(table))))?;
        for WorldState { world_id, entries } in read.iter().filter(|state| !state.entries.is_empty()) {
            let stored = match stored_keys.entry(world_id.clone()) {
                Entry::Occupied(stored) => stored.into_mut(),
                Entry::Vacant(unread) => {
                    let mut keys =
                        transaction.prepare("SELECT key FROM store.world_state WHERE world_id = ?")?;
                    unread.insert(keys.query_map([world_id], |row| row.get(0))?.collect::<Result<_, _>>()?)
                }
            };
            let mut table = transaction.appender_to_db("world_state", "store")?;
            for (key, value) in entries.iter().filter(|(key, _)| stored.insert(key.clone())) {
                table.append_row([world_id, key, value])?;
            }
            table.flush()?;
        }
        transaction.commit()?;
        (self.shared_pasts, self.stored_keys) = (shared_pasts, stored_keys);
        Ok(())
    }
}

fn add_inputs(db: &Connection, inputs: &[StoredInputs]) -> duckdb::Result<()> {
    let mut stored: BTreeSet<String> = db
        .prepare("SELECT inputs_id FROM store.inputs")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    let mut table = db.appender_to_db("inputs", "store")?;
    for new in inputs.iter().filter(|inputs| stored.insert(inputs.id.clone())) {
        table.append_row([&new.id, &new.world_id, &new.json])?;
    }
    table.flush()
}
