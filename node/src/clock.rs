//! Making a Node or Python program's wall clock follow chain time.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

/// The clock stands for this long, so that runs repeat, and then runs, so that a program that waits on it is not stuck.
const STANDS_FOR: Duration = Duration::from_secs(10);

/// The same for a program that may be asleep when its turn begins, until it has woken.
const STANDS_FOR_SLEEPER: Duration = Duration::from_secs(120);

pub(crate) struct ChainClock {
    /// It has the code that each language loads, and the file that the code reads.
    folder: TempDir,
    chain_time: u64,
    runs_from: SystemTime,
}

impl ChainClock {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("clock.cjs"), include_str!("../clock/clock.cjs"))?;
        std::fs::write(folder.path().join("sitecustomize.py"), include_str!("../clock/sitecustomize.py"))?;
        Ok(Self { folder, chain_time: 0, runs_from: SystemTime::UNIX_EPOCH })
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("now")
    }

    /// Adds to whatever the user has in these variables.
    pub fn give_to(&self, command: &mut Command) -> io::Result<()> {
        let shim = serde_json::to_string(&self.folder.path().join("clock.cjs"))?;
        let mut node_options = OsString::from(format!("--require {shim} "));
        node_options.extend(std::env::var_os("NODE_OPTIONS"));
        let users_own = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
        let python_path = [self.folder.path().to_owned()]
            .into_iter()
            .chain(users_own.iter().flat_map(std::env::split_paths));
        command.env("PYTHONPATH", std::env::join_paths(python_path).map_err(io::Error::other)?);
        command.env("NODE_OPTIONS", node_options).env("GAUNTLET_CLOCK_FILE", self.file());
        Ok(())
    }

    /// `chain_time` is in Unix seconds.
    pub fn set(&mut self, chain_time: u64, may_be_asleep: bool) -> io::Result<()> {
        let stands_for = if may_be_asleep { STANDS_FOR_SLEEPER } else { STANDS_FOR };
        (self.chain_time, self.runs_from) = (chain_time, SystemTime::now() + stands_for);
        let runs_from = self.runs_from.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
        // A reader must never find half a line.
        let draft = self.folder.path().join("next");
        std::fs::write(&draft, format!("{} {runs_from}", u128::from(chain_time) * 1_000))?;
        std::fs::rename(draft, self.file())
    }

    /// A program that is getting things done is not waiting on the clock.
    pub fn keep_standing(&mut self) -> io::Result<()> {
        if SystemTime::now() < self.runs_from { self.set(self.chain_time, false) } else { Ok(()) }
    }
}
