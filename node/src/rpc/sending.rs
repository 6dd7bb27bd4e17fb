//! Signed transactions on their way to the gate, and those that wait for an earlier nonce.

use std::collections::BTreeMap;

use alloy_primitives::map::B256Map;
use alloy_primitives::{B256, Bytes, keccak256};
use gauntlet_agents::Turn;
use gauntlet_chain::Transaction;
use gauntlet_gate::{RAW_TRANSACTION, Reply};
use gauntlet_model::record::CallStatus;
use serde_json::{Value, json};

use super::{Failure, RpcError, refused, shapes};

/// As many as geth keeps for one account.
const MAX_QUEUED: usize = 64;

/// One agent's own. No other can see what waits here, or what was refused.
#[derive(Default)]
pub(crate) struct Outbox {
    /// By nonce.
    queued: BTreeMap<u64, Transaction>,
    /// Why each one that had been queued was refused when its time came.
    dropped: B256Map<RpcError>,
}

/// Calls a write tool. It is an error unless something was mined, even if that reverted.
pub(crate) fn write(turn: &mut Turn, tool: &str, args: Value) -> Result<Reply, Failure> {
    let mined_before = turn.shared().journal.history.txs.len();
    let reply = turn.call(tool, args)?;
    let was_mined = turn.shared().journal.history.txs.len() > mined_before;
    let reason = reply.reason.clone().unwrap_or_default();
    match reply.status {
        CallStatus::Ok | CallStatus::Reverted if was_mined => Ok(reply),
        CallStatus::Denied(_) => {
            let message = format!("denied by the grant's {reason}");
            Err(RpcError { code: RpcError::DENIED, message, data: reply.to_json() }.into())
        }
        _ => Err(refused(reason)),
    }
}

fn next_nonce(turn: &mut Turn) -> Result<u64, Failure> {
    let signer = turn.signer_address();
    Ok(turn.view().account(signer)?.nonce)
}

impl Outbox {
    pub fn send(&mut self, turn: &mut Turn, raw: &Bytes) -> Result<B256, Failure> {
        let has_queue = turn.archive().is_some_and(|archive| archive.has_block_each_transaction());
        let (signer, chain_id, next) =
            (turn.signer_address(), turn.view().head().chain_id, next_nonce(turn)?);
        let is_early = |transaction: &Transaction| {
            transaction.nonce() > next
                && transaction.call().from == signer
                && transaction.chain_id() == Some(chain_id)
        };
        match Transaction::decode(raw).ok().filter(|transaction| has_queue && is_early(transaction)) {
            Some(early) if self.queued.len() >= MAX_QUEUED && !self.queued.contains_key(&early.nonce()) => {
                return Err(refused(format!(
                    "txpool is full: {MAX_QUEUED} transactions wait for nonce {next}"
                )));
            }
            Some(early) => drop(self.queued.insert(early.nonce(), early)),
            None => drop(write(turn, RAW_TRANSACTION, json!({ "raw": raw }))?),
        }
        self.dropped.remove(&keccak256(raw));
        Ok(keccak256(raw))
    }

    /// Sends each one whose nonce has come.
    pub fn flush(&mut self, turn: &mut Turn) -> Result<(), Failure> {
        while let Some(first) = self.queued.first_entry() {
            if *first.key() > next_nonce(turn)? {
                break;
            }
            let transaction = first.remove();
            match write(turn, RAW_TRANSACTION, json!({ "raw": Bytes::copy_from_slice(transaction.raw()) })) {
                Err(Failure::Told(why)) => drop(self.dropped.insert(transaction.hash(), why)),
                other => drop(other?),
            }
        }
        Ok(())
    }

    /// The least nonce that waits.
    pub fn first_queued(&self) -> Option<u64> {
        self.queued.keys().next().copied()
    }

    /// Answers for a transaction that is in no block. A client that waits for one that was refused learns why.
    pub fn answer(&self, method: &str, params: &Value) -> Result<Option<Value>, Failure> {
        let Ok(hash) = super::param::<B256>(params, 0) else { return Ok(None) };
        let queued = self.queued.values().find(|transaction| transaction.hash() == hash);
        match (method, queued, self.dropped.get(&hash)) {
            ("eth_getTransactionByHash", Some(queued), _) => {
                Ok(Some(shapes::pending_transaction(queued.raw(), queued.call().from)?))
            }
            ("eth_getTransactionReceipt", Some(_), _) => Ok(Some(Value::Null)),
            ("eth_getTransactionByHash" | "eth_getTransactionReceipt", _, Some(why)) => {
                Err(why.clone().into())
            }
            _ => Ok(None),
        }
    }
}
