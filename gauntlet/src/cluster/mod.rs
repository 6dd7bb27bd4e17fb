//! A batch on many machines. It is cut into orders; a worker fills each as a small grimoire, and the run takes those in.

mod dispatch;
mod worker;

use std::time::Duration;

use gauntlet_agents::CacheMode;
use gauntlet_episode::Inputs;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::dispatch::dispatch;
pub(crate) use self::worker::fill;
use crate::VERSION;
use crate::batch::Whole;

/// One part of a batch. It holds no secret.
#[derive(Serialize, Deserialize)]
struct Order {
    version: String,
    whole: Whole,
    engine: String,
    timeout: Duration,
    cache: CacheMode,
    items: Vec<Item>,
}

/// Some seeds of one variant.
#[derive(Serialize, Deserialize)]
struct Item {
    variant: Value,
    inputs: Inputs,
    seeds: Vec<u64>,
}

/// Where a job's objects are in the store: each kind has a folder.
fn name_of(job: &str, kind: &str, which: impl std::fmt::Display) -> String {
    format!("{job}/{kind}/{which}")
}

const ORDERS: &str = "orders";
const RESULTS: &str = "results";
const STATE_FILES: &str = "states";
