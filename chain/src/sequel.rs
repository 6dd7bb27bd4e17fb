//! What really happened on a chain after the block that a world is of. Only staging reads it, never an episode.

use alloy_primitives::{Address, B256, Log};
use serde::Serialize;

use crate::{Block, ChainError};

/// As `eth_getLogs` takes it, less the blocks.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LogFilter {
    pub address: Vec<Address>,
    /// For each place, the topics that may be there.
    pub topics: Vec<Vec<B256>>,
}

pub trait Sequel {
    /// The last block at or before each of these Unix times, which are in order and after the world's.
    fn blocks_at(&self, times: &[u64]) -> Result<Vec<Block>, ChainError>;

    /// Gives `each` the logs after the world's block and up to `last`, in order, with the numbers of their blocks.
    fn logs_until(
        &self,
        last: u64,
        filter: &LogFilter,
        each: &mut dyn FnMut(u64, &Log),
    ) -> Result<(), ChainError>;
}
