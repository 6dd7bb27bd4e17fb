//! A readable log of each episode that did not pass, in a folder for the run.

use std::path::{Path, PathBuf};

use gauntlet_model::EpisodeRecord;
use gauntlet_reports::story;

pub(super) struct Logs {
    folder: PathBuf,
}

impl Logs {
    /// The folder is made only if it is needed.
    pub fn new(db: &Path, run_id: &str) -> Self {
        Self { folder: db.with_file_name("gauntlet-logs").join(run_id) }
    }

    /// `None` if the file cannot be written. That is no reason to stop: `gauntlet show` prints the same.
    pub fn write(&self, episode: &EpisodeRecord) -> Option<PathBuf> {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let scenario: String = episode.scenario.chars().take(60).map(plain).collect();
        let path = self.folder.join(format!("{scenario}-seed{}-{}.log", episode.seed, episode.id));
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| std::fs::write(&path, story::tell(episode)))
            .ok()?;
        Some(path)
    }
}
