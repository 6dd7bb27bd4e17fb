//! A program in a process group that cannot outlive Gauntlet.

use std::fs::File;
use std::io;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use gauntlet_model::text::decode;

/// Kills its whole group when its input closes, which the system sees to however Gauntlet ends.
const MINDER: &str = "trap '' HUP INT TERM; read -r _; kill -9 0";

pub struct Process {
    child: Child,
    minder: Child,
    /// A file, unlike a pipe, has all that was printed by the time that a turn ends.
    output: File,
}

impl Process {
    pub fn start(command: &mut Command, input: Stdio) -> io::Result<Self> {
        let log = tempfile::NamedTempFile::new()?;
        let output = log.reopen()?;
        let log = log.into_file();
        let mut minder = Command::new("/bin/sh")
            .args(["-c", MINDER])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        match command
            .process_group(minder.id() as i32)
            .stdin(input)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
        {
            Ok(child) => Ok(Self { child, minder, output }),
            Err(error) => minder.wait().and(Err(error)),
        }
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Whether any process of its group wants a core or waits for a disk. Only Linux tells.
    pub fn is_computing(&self) -> bool {
        let group = self.minder.id().to_string();
        let statuses = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        statuses.filter_map(|process| std::fs::read_to_string(process.path().join("stat")).ok()).any(
            |status| {
                // After its name come its state, its parent and its group.
                let fields: Vec<&str> =
                    status.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
                matches!(fields[..], ["R" | "D", _, its_group, ..] if its_group == group)
            },
        )
    }

    pub fn bytes_printed(&self) -> u64 {
        self.output.metadata().map_or(0, |file| file.len())
    }

    /// What it has printed since this was last asked.
    pub fn take_output(&mut self, limit: u64) -> String {
        let mut bytes = Vec::new();
        let _ = (&self.output).take(limit).read_to_end(&mut bytes);
        decode(&bytes)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the minder's input first. The program itself may have left the group.
        let _ = self.minder.wait();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
