//! `gauntlet view`: the page, whose source is in `page`, and the answers to what it asks.
//!
//! All that it shows is read from the grimoire, which is held only while a question is answered. What it does, it has
//! the binary do, by the command that it shows.

mod actions;
mod asks;
mod comparison;
mod episode;
mod episodes;
mod http;
mod moments;
mod rows;
mod runs;
mod series;
mod sql;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gauntlet_grimoire::{Guest, Reader};
use parking_lot::Mutex;
use serde_json::Value;

/// An error is for the page to show as it is.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub type Answer = Result<Value>;

/// What takes the rest of Gauntlet to answer. A reader that is given away is to be dropped before any long work.
pub trait Simulator: Send + Sync + 'static {
    /// A run's report, with the `inputs_id`, `overlap` and `notes` of each variant.
    fn figures(&self, reader: &Reader, run: &str) -> Answer;
    /// What was left of each grant, and each range in a pool, over a whole episode.
    fn unstored(&self, reader: Reader, episode: &str) -> Answer;
    /// The decoded traces of a step's calls, by their numbers.
    fn traces(&self, reader: Reader, episode: &str, step: i32) -> Answer;
    /// The schemas of each builtin's parameters.
    fn builtins(&self) -> Answer;
}

pub struct Viewer {
    db: PathBuf,
    grimoire: Arc<Guest>,
    /// Gauntlet's own binary.
    program: PathBuf,
    simulator: Box<dyn Simulator>,
    /// Held while a command runs.
    acting: Mutex<()>,
}

impl Viewer {
    pub fn new(db: &Path, program: PathBuf, simulator: impl Simulator) -> Self {
        let (grimoire, simulator) = (Guest::of(db), Box::new(simulator));
        Self { db: db.to_owned(), grimoire, program, simulator, acting: Mutex::default() }
    }
}
