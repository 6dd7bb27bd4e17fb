//! Where the market meets an agent's call. The gate only judges: what happens around a write is the market's doing.

use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::PoolId;
use serde_json::Value;

use crate::{AgentAccount, Attempt, Judged, Refusal, SharedState};

pub trait Landing {
    /// Readies whatever the call may look at. It comes before every call, reads included.
    fn before_call(
        &self,
        _chain: &mut dyn Chain,
        _shared: &mut SharedState,
        _tool: &str,
        _args: &Value,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    /// Brings to their prices the deferred pools among those that `met` lists, or all of them if it gives `None`.
    #[doc(hidden)]
    fn catch_up(
        &self,
        _chain: &mut dyn Chain,
        _shared: &mut SharedState,
        _met: &dyn Fn(&SharedState) -> Option<Vec<PoolId>>,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    /// Gets a write onto the chain, by [`Attempt::judge`], with whatever others do before and after it.
    fn land(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        account: &mut AgentAccount,
        attempt: Attempt,
    ) -> Result<Judged, Refusal>;
}

/// Every write lands at once, with nothing in its way.
pub struct Immediate;

impl Landing for Immediate {
    fn land(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        account: &mut AgentAccount,
        attempt: Attempt,
    ) -> Result<Judged, Refusal> {
        attempt.judge(chain, shared, account)
    }
}
