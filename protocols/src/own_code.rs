//! Gauntlet's own contracts. Each `NAME.hex` is the runtime code of a contract in the Solidity beside it, so that a fork
//! needs no compiler. A test holds them to their source, and `just contracts` writes them afresh.

use alloy_primitives::Bytes;
use gauntlet_chain::ChainError;

pub(crate) fn own_code(hex: &str) -> Result<Bytes, ChainError> {
    hex.trim()
        .parse()
        .map_err(|_| ChainError::Engine("one of Gauntlet's own contracts is damaged".to_owned()))
}
