//! The gate: checkpoint, run the tool, compare what really moved with the grant, then keep or roll back.
//!
//! Only this module can make a [`Wallet`], and only a wallet can send an agent's transaction.

mod effects;
mod permit;
mod rules;
mod usage;
mod wallet;

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::record::{CallStatus, SETUP_STEP, ToolCall, Tx};
use gauntlet_model::{GrantKey, Problem};
use serde_json::Value;

use self::effects::Effects;
pub use self::permit::Permit;
pub(crate) use self::usage::Usage;
use self::wallet::Sent;
pub(crate) use self::wallet::Wallet;
use crate::tools::{Action, Reader, Tool, WriteFn};
use crate::{Actor, Reply, Scene};

/// Why a tool call did not go through.
#[derive(Debug)]
pub(crate) enum Refusal {
    Invalid(Problem),
    Reverted(String),
    Denied(GrantKey, String),
    /// Not an outcome of the call: the episode ends.
    Chain(ChainError),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl From<ChainError> for Refusal {
    fn from(error: ChainError) -> Self {
        Self::Chain(error)
    }
}

/// Makes and records one tool call.
pub(crate) fn call(
    chain: &mut dyn Chain,
    scene: &mut Scene,
    actor: &mut Actor,
    name: &str,
    args: &Value,
) -> Result<Reply, ChainError> {
    let tool = Tool::named(name);
    let outcome = match &tool {
        Ok(tool) => match tool.action {
            Action::Read(read) => read(args, &mut Reader { chain, scene, actor }),
            Action::Write(run) => write(chain, scene, actor, tool, run, args),
        },
        Err(problem) => Err(problem.clone().into()),
    };
    let (status, result, reason) = match outcome {
        Ok(result) => (CallStatus::Ok, result, None),
        Err(Refusal::Invalid(problem)) => (CallStatus::Invalid, Value::Null, Some(problem.to_string())),
        Err(Refusal::Reverted(reason)) => (CallStatus::Reverted, Value::Null, Some(reason)),
        Err(Refusal::Denied(key, why)) => {
            (CallStatus::Denied(key), Value::Null, Some(format!("{}: {why}", key.as_str())))
        }
        Err(Refusal::Chain(error)) => return Err(error),
    };
    let journal = &mut scene.journal;
    if tool.is_ok_and(Tool::writes) {
        journal.digest.bytes(actor.address());
        journal.digest.bytes(status.as_str());
    }
    journal.history.tool_calls.push(ToolCall {
        step: journal.step,
        seq: journal.next_seq(),
        agent: actor.name.clone(),
        tool: name.to_owned(),
        args: serde_json::to_string(args).unwrap_or_default(),
        status,
        result: (!result.is_null()).then(|| serde_json::to_string(&result).unwrap_or_default()),
        reason: reason.clone(),
    });
    Ok(Reply { status, result, reason })
}

fn write(
    chain: &mut dyn Chain,
    scene: &mut Scene,
    actor: &mut Actor,
    tool: &Tool,
    run: WriteFn,
    args: &Value,
) -> Result<Value, Refusal> {
    // `setup` is the scenario's own doing, so no grant applies to it.
    let permit = (scene.journal.step != SETUP_STEP).then(|| actor.permit.clone());
    if let Some(permit) = &permit {
        rules::admit(permit, tool, chain)?;
    }
    let venue = scene.venue.clone();
    let result = loop {
        let checkpoint = chain.checkpoint()?;
        match attempt(chain, scene, actor, permit.as_deref(), run, args) {
            Ok(Some(result)) => {
                chain.keep(checkpoint);
                return Ok(result);
            }
            Ok(None) => chain.rollback(checkpoint)?,
            Err(Refusal::Chain(error)) => break Err(error.into()),
            Err(refusal) => break chain.rollback(checkpoint).map_err(Refusal::from).and(Err(refusal)),
        }
    };
    scene.venue = venue;
    result
}

/// Runs the tool, and books it if the permit allows what it did. Gives nothing if the call dealt in a token
/// that was not being watched: it is watched from now on, and the call must be made afresh to see the change.
fn attempt(
    chain: &mut dyn Chain,
    scene: &mut Scene,
    actor: &mut Actor,
    permit: Option<&Permit>,
    run: WriteFn,
    args: &Value,
) -> Result<Option<Value>, Refusal> {
    let before = effects::Before::take(chain, scene, actor)?;
    let mut wallet = Wallet::open(chain, scene, actor, permit);
    let result = run(args, &mut wallet)?;
    let sent = wallet.close();

    let logs = sent.iter().flat_map(|sent| &sent.receipt.logs);
    if let Some(wider) = scene.venue.widened(chain, actor.address(), logs)? {
        scene.venue = Arc::new(wider);
        return Ok(None);
    }
    let effects = Effects::measure(chain, scene, actor, before, &sent)?;
    let usage = actor.usage.after(&effects, scene, permit.is_some());
    if let Some(permit) = permit {
        let names = scene.names(actor.address());
        rules::judge(&rules::Case { permit, effects: &effects, usage: &usage, actor, scene, names }, chain)?;
    }
    actor.usage = usage;
    actor.observe_health(&effects.after);
    sent.iter().for_each(|sent| book(scene, actor, sent));
    Ok(Some(result))
}

fn book(scene: &mut Scene, actor: &mut Actor, Sent { transaction, receipt }: &Sent) {
    let fee_usd = effects::ether_usd(scene, receipt.fees.total());
    actor.fees_wei += receipt.fees.total();
    actor.gas_usd = actor.gas_usd.zip(fee_usd).map(|(so_far, fee)| so_far + fee);

    let journal = &mut scene.journal;
    let (call_seq, hash) = (journal.next_seq(), transaction.hash());
    journal.digest.bytes(hash);
    journal.record(&actor.name, Some((call_seq, hash)), receipt, scene.venue.decoder());
    journal.history.txs.push(Tx {
        step: journal.step,
        call_seq,
        agent: actor.name.clone(),
        hash,
        nonce: transaction.nonce(),
        to: transaction.call().to,
        success: receipt.succeeded(),
        gas_used: receipt.gas_used,
        fees: receipt.fees,
        fee_usd,
    });
}
