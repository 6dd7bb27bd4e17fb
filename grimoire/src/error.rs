//! What can go wrong with a grimoire.

use std::path::PathBuf;

use crate::SCHEMA_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum GrimoireError {
    #[error("there is no grimoire at {}; `gauntlet run` makes one, and --db names another", .0.display())]
    Missing(PathBuf),
    #[error("{} is not a grimoire ({why}), and was left untouched; name another file with --db", path.display())]
    Foreign { path: PathBuf, why: String },
    #[error(
        "{} is from a newer Gauntlet (schema {version}; this one knows up to {SCHEMA_VERSION}), and was left untouched",
        path.display()
    )]
    Newer { path: PathBuf, version: usize },
    #[error("{} is locked by another program{holder}; close it or wait for it, or name another file with --db", path.display())]
    Locked { path: PathBuf, holder: String },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    /// The user's query, or the name that they gave an episode, is wrong.
    #[error("{0}")]
    Query(String),
    #[error("the grimoire failed: {0}")]
    Database(#[from] duckdb::Error),
}

impl GrimoireError {
    /// Whether it is for the user to give something else.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Locked { .. } | Self::Database(_))
    }
}
