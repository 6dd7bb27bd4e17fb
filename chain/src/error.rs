//! The ways in which a chain can fail to give an answer.

use alloy_primitives::Address;

use crate::StateKey;

/// The chain could not run something. A revert is not one of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChainError {
    /// The RPC provider did not answer, even after retries. The text never holds the URL's key.
    #[error("{0}")]
    Upstream(String),
    /// State was needed that is not at hand and may not be fetched.
    #[error("{key} is not in {place}")]
    Missing { key: StateKey, place: String },
    /// Base implements this address natively, and neither engine does.
    #[error("{address} is {name}, a precompile native to Base that Gauntlet's engines lack")]
    NativePrecompile { address: Address, name: &'static str },
    /// No block could include the transaction: its nonce, fee cap or balance is wrong.
    #[error("the transaction is not valid: {0}")]
    Rejected(String),
    /// The user named a world that cannot be: a bad file, URL or block.
    #[error("{0}")]
    BadWorld(String),
    /// The engine's process is gone, through no fault of the episode, which can be run afresh.
    #[error("anvil died: {0}")]
    Died(String),
    /// Anything else that keeps the engine from going on.
    #[error("{0}")]
    Engine(String),
}

/// `None` for a read of state that a stored episode's world lacks. Release 1 did not look at all that is looked at now,
/// and its episodes must still replay.
pub fn if_stored<T>(read: Result<T, ChainError>) -> Result<Option<T>, ChainError> {
    match read {
        Err(ChainError::Missing { .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl revm::database_interface::DBErrorMarker for ChainError {}
