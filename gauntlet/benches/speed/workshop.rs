//! The real binary, in a folder of its own.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use gauntlet_testkit::cache_dir;
use tempfile::TempDir;

use crate::seconds;

pub const GAUNTLET: &str = env!("CARGO_BIN_EXE_gauntlet");

pub struct Workshop {
    folder: TempDir,
    env: Vec<(&'static str, PathBuf)>,
}

impl Workshop {
    pub fn new() -> Self {
        let shop =
            Self { folder: tempfile::tempdir().unwrap(), env: vec![("GAUNTLET_CACHE_DIR", cache_dir())] };
        // Fills the cache.
        shop.gauntlet("validate whale-impact");
        shop
    }

    pub fn with(self, name: &str, text: &str) -> Self {
        std::fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn with_env(mut self, name: &'static str, value: PathBuf) -> Self {
        self.env.push((name, value));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(self.env.clone()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn gauntlet(&self, args: &str) {
        assert!(self.command(GAUNTLET).args(args.split(' ')).status().unwrap().success(), "{args}");
    }

    /// The seconds of a whole process that runs into a new grimoire, on these cores.
    pub fn on_cores(&self, cores: &str, args: &str) -> f64 {
        let _ = std::fs::remove_file(self.path("grimoire.duckdb"));
        let mut command = self.command("taskset");
        seconds(|| {
            assert!(
                command
                    .args(["-c", cores, GAUNTLET, "run"])
                    .args(args.split(' '))
                    .status()
                    .unwrap()
                    .success(),
                "{args}"
            )
        })
    }

    /// The most memory that a run holds, in MB.
    pub fn peak_memory(&self, args: &str) -> f64 {
        let (mut run, mut peak) = (self.command(GAUNTLET).args(args.split(' ')).spawn().unwrap(), 0.0);
        while run.try_wait().unwrap().is_none() {
            let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap_or_default();
            peak = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok())
                .unwrap_or(peak);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        assert!(run.wait().unwrap().success(), "{args}");
        peak * 1_024.0 / 1e6
    }
}
