//! Finding anvil, and keeping its processes for the next episode.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::process::Process;
use super::{Anvil, MAX_MINED};
use crate::{ChainError, State, World};

/// Starts anvils as they are needed, so there are as many as there are episodes running.
pub struct Anvils {
    program: PathBuf,
    idle: Mutex<Vec<Lease>>,
    started: AtomicUsize,
}

/// A process, with the snapshot that takes it back to the untouched world.
pub(super) struct Lease {
    pub process: Process,
    untouched: Value,
}

impl Anvils {
    pub fn new(program: PathBuf) -> Arc<Self> {
        Arc::new(Self { program, idle: Mutex::default(), started: AtomicUsize::new(0) })
    }

    /// Uses the anvil that `GAUNTLET_ANVIL` names, else the one on PATH, else the copy from `gauntlet setup`.
    pub fn find() -> Result<Arc<Self>, ChainError> {
        let on_path = |name: &Path| {
            let folders = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|program| program.is_file())
        };
        let found =
            match std::env::var_os("GAUNTLET_ANVIL").filter(|name| !name.is_empty()).map(PathBuf::from) {
                Some(named) if named.is_file() => Ok(named),
                Some(named) => on_path(&named)
                    .ok_or(format!("GAUNTLET_ANVIL is {}, which is not a program", named.display())),
                None => on_path("anvil".as_ref())
                    .or_else(gauntlet_setup::anvil::installed)
                    .ok_or("there is no anvil on PATH".into()),
            };
        let found = found.and_then(|program| std::path::absolute(program).map_err(|error| error.to_string()));
        found.map(Self::new).map_err(|cause| {
            let remedy =
                "`gauntlet setup` fetches a copy, or install Foundry, or name one with GAUNTLET_ANVIL";
            ChainError::Engine(format!("{cause}; {remedy}"))
        })
    }

    /// A chain at the world's own block, with `changes` on top.
    pub fn chain(self: &Arc<Self>, world: Arc<dyn World>, changes: &State) -> Result<Anvil, ChainError> {
        Anvil::new(self.clone(), self.lease(world)?, changes)
    }

    /// How many processes have been started in all.
    pub fn started(&self) -> usize {
        self.started.load(Ordering::Relaxed)
    }

    pub(super) fn lease(&self, world: Arc<dyn World>) -> Result<Lease, ChainError> {
        // An anvil of another world gives way to the new one.
        let idle = {
            let mut idle = self.idle.lock();
            let same_world = idle.iter().position(|lease| Arc::ptr_eq(&lease.process.world, &world));
            same_world.map(|index| idle.swap_remove(index)).or_else(|| idle.pop())
        };
        let rewound = idle.filter(|lease| Arc::ptr_eq(&lease.process.world, &world)).and_then(|mut lease| {
            lease
                .process
                .ask("evm_revert", json!([lease.untouched]))
                .unwrap_or(false)
                .then_some(lease.process)
        });
        let mut process = match rewound {
            Some(process) => process,
            None => {
                self.started.fetch_add(1, Ordering::Relaxed);
                Process::start(&self.program, world)?
            }
        };
        // Reverting spends a snapshot.
        Ok(Lease { untouched: process.ask("evm_snapshot", json!([]))?, process })
    }

    pub(super) fn take_back(&self, lease: Lease) {
        if !lease.process.broken && lease.process.mined < MAX_MINED / 2 {
            self.idle.lock().push(lease);
        }
    }
}
