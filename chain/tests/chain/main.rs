//! The engines against real chain data and each other, and forks against a real node.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod blocks;
mod cache;
mod engines;
mod l1_fees;
mod opcodes;
mod providers;
mod repeated_reads;
mod state_files;

use std::sync::Arc;

use gauntlet_chain::{Block, FixedWorld, Head, State};
use serde::de::DeserializeOwned;
use serde_json::Value;

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn world_at(chain_id: u64, block: Block, state: State) -> Arc<FixedWorld> {
    Arc::new(FixedWorld::new(Head { chain_id, block, ..Head::offline("a test") }, state))
}
