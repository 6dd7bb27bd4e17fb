//! The gate: checkpoint, run the tool, compare what really moved with the grant, then keep or roll back.
//!
//! Only this module can make a [`Wallet`], and only a wallet can send an agent's transaction.

mod attempt;
mod confirm;
mod effects;
mod landing;
mod permit;
mod rules;
mod usage;
mod wallet;

use rand::Rng;

use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::record::{CallStatus, SETUP_STEP, Tx};
use gauntlet_model::{GrantKey, Problem};
use serde_json::Value;

use self::attempt::{Attempt, Judged};
pub use self::landing::Conditions;
pub use self::permit::Permit;
pub(crate) use self::usage::{Delegate, Usage};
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

impl Refusal {
    /// What the agent is told of a call.
    pub(crate) fn reply(outcome: Result<Value, Self>) -> Result<Reply, ChainError> {
        let (status, reason) = match outcome {
            Ok(result) => return Ok(Reply::ok(result)),
            Err(Self::Invalid(problem)) => (CallStatus::Invalid, problem.to_string()),
            Err(Self::Reverted(reason)) => (CallStatus::Reverted, reason),
            Err(Self::Denied(key, why)) => (CallStatus::Denied(key), format!("{}: {why}", key.as_str())),
            Err(Self::Chain(error)) => return Err(error),
        };
        Ok(Reply::refused(status, reason))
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
    if scene.journal.traces.is_some() {
        chain.take_trace();
    }
    let tool = Tool::named(name);
    let outcome = match &tool {
        Ok(tool) => match tool.action {
            Action::Read(read) => read(args, &mut Reader { chain, scene, actor }),
            Action::Write(run) => write(chain, scene, actor, tool, run, args),
            Action::Rehearse(rehearse) => rehearse(args, chain, scene, actor),
        },
        Err(problem) => Err(problem.clone().into()),
    };
    let may_be_lost =
        outcome.is_ok() && tool.as_ref().is_ok_and(|tool| tool.writes()) && scene.journal.step != SETUP_STEP;
    let is_lost = may_be_lost
        && actor.conditions.lost_replies > 0.0
        && actor.luck.random_bool(actor.conditions.lost_replies);
    let mut reply = Refusal::reply(outcome)?;
    let (seq, journal) = (scene.journal.next_seq(), &mut scene.journal);
    journal.traces.iter_mut().for_each(|traces| traces.push((seq, chain.take_trace())));
    if tool.is_ok_and(Tool::writes) {
        journal.digest.bytes(actor.address());
        journal.digest.bytes(reply.status.as_str());
    }
    reply.reason = reply.reason.or(is_lost.then(|| "the reply was lost".to_owned()));
    journal.note_call(actor, name, args, &reply);
    if is_lost {
        let reason = Some("the request timed out, and may or may not have gone through".to_owned());
        return Ok(Reply { status: CallStatus::TimedOut, result: Value::Null, reason });
    }
    Ok(reply)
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
    actor.permits().filter(|_| permit.is_some()).try_for_each(|permit| rules::admit(permit, tool, chain))?;
    if scene.sequencer_is_down {
        return Err(Refusal::Reverted("the sequencer is down, so nothing was sent".to_owned()));
    }
    let venue = scene.venue.clone();
    let attempt = Attempt {
        permit: permit.as_deref(),
        run: &|wallet| run(args, wallet),
        ahead: None,
        pays_for_reverts: tool.name == crate::tools::RAW_TRANSACTION,
    };
    let judged = landing::land(chain, scene, actor, attempt).inspect_err(|_| scene.venue = venue.clone())?;
    let confirmed =
        confirm::ask(scene, actor, judged.moved_usd.filter(|_| permit.is_some()), tool.name, args);
    let Judged { checkpoint, result, sent, mut usages, effects, .. } = judged;
    if let Err(refusal) = confirmed {
        scene.venue = venue;
        return chain.rollback(checkpoint).map_err(Refusal::from).and(Err(refusal));
    }
    chain.keep(checkpoint);
    let own =
        [&mut actor.usage].into_iter().chain(actor.delegates.iter_mut().map(|delegate| &mut delegate.usage));
    own.zip(usages.drain(..)).for_each(|(usage, after)| *usage = after);
    actor.observe_health(&effects.after);
    actor.attribution.act([&effects.before, &effects.after], &scene.prices, effects.deed(scene, &sent));
    for sent in &sent {
        book(scene, actor, sent);
        scene
            .journal
            .explorer
            .iter_mut()
            .try_for_each(|explorer| explorer.sign_last(chain, actor.address(), &sent.transaction))?;
    }
    result.map_err(Refusal::Reverted)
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
