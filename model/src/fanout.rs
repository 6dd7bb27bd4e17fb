//! What a run on many machines needs of the services between them. The crate `cluster` provides it with Temporal.
//!
//! Every method blocks, and each error is a sentence for the user.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Well within Temporal's limits on a workflow's pending activities and history.
pub const MAX_PARTS: usize = 1_000;

/// Names one part of a job. Its inputs and results are in the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub store: String,
    pub job: String,
    pub number: usize,
}

/// Does a part, and gives up once the flag is raised.
pub type Work = dyn Fn(&Part, Arc<AtomicBool>) -> Result<(), String> + Send + Sync;

pub trait Cluster: Sync {
    fn open_store(&self, place: &str) -> Result<Box<dyn SharedStore>, String>;

    fn connect(&self, address: &str, queue: &str) -> Result<Box<dyn Queue>, String>;
}

/// A folder or a bucket that all machines can reach.
pub trait SharedStore {
    /// An absolute path or a URL, with no secret in it.
    fn place(&self) -> &str;

    /// The object appears whole, or not at all.
    fn put(&self, name: &str, contents: Vec<u8>) -> Result<(), String>;

    fn get(&self, name: &str) -> Result<Vec<u8>, String>;

    /// The whole name of each object in a folder.
    fn list(&self, folder: &str) -> Result<Vec<String>, String>;

    fn delete(&self, name: &str) -> Result<(), String>;
}

/// Hands parts to workers.
pub trait Queue {
    /// Has workers do the parts from 0 to before `end`.
    fn start(&self, end: Part) -> Result<Box<dyn Job>, String>;

    /// Does one part at a time, until the process ends.
    fn work(self: Box<Self>, work: Box<Work>) -> Result<(), String>;
}

pub trait Job {
    /// Whether it has ended, within `patience`. The error is why some part was never done.
    fn has_ended(&self, patience: Duration) -> Result<bool, String>;

    /// Workers drop its parts at their next heartbeat.
    fn abandon(&self) -> Result<(), String>;
}
