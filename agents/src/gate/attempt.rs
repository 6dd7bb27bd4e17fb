//! Running a write once, and judging what it did.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, Checkpoint};
use gauntlet_protocols::Authority;
use serde_json::Value;

use super::effects::{Before, Effects};
use super::wallet::Sent;
use super::{Permit, Refusal, Usage, Wallet, rules};
use crate::{Actor, Scene};

/// Others' transactions.
pub(super) type Ahead<'a> = &'a dyn Fn(&mut dyn Chain) -> Result<(), ChainError>;

#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    /// Nothing during `setup`.
    pub permit: Option<&'a Permit>,
    pub run: &'a dyn Fn(&mut Wallet) -> Result<Value, Refusal>,
    /// What happens after the tool has made up its mind, and before its first transaction lands.
    pub ahead: Option<Ahead<'a>>,
    /// Whether a transaction that reverts is mined all the same.
    pub pays_for_reverts: bool,
}

/// A write that the grant allows. It is on the chain, and its checkpoint is still open.
pub(super) struct Judged {
    pub checkpoint: Checkpoint,
    /// The error is why its last transaction reverted.
    pub result: Result<Value, String>,
    pub sent: Vec<Sent>,
    /// For each of the actor's permits.
    pub usages: Vec<Usage>,
    pub effects: Effects,
    /// How much it moves, if any of them asks.
    pub moved_usd: Option<f64>,
}

impl Attempt<'_> {
    /// A refusal leaves the chain as it was.
    pub fn judge(
        self,
        chain: &mut dyn Chain,
        scene: &mut Scene,
        actor: &mut Actor,
    ) -> Result<Judged, Refusal> {
        loop {
            let (before, checkpoint) = (Before::take(chain, scene, actor)?, chain.checkpoint()?);
            let (result, sent) = self.run_unjudged(chain, scene, actor);
            let was_mined =
                self.pays_for_reverts && sent.last().is_some_and(|sent| !sent.receipt.succeeded());
            let result = match result {
                Err(Refusal::Reverted(reason)) if was_mined => Ok(Err(reason)),
                other => other.map(Ok),
            };
            match result.and_then(|result| Ok((result, self.verdict(chain, scene, actor, before, &sent)?))) {
                Ok((result, Some((usages, effects)))) => {
                    let is_asked = actor.permits().any(|permit| permit.grant.confirm_above.is_some());
                    let moved_usd = is_asked.then(|| super::confirm::moved_usd(&effects, scene));
                    return Ok(Judged { checkpoint, result, sent, usages, effects, moved_usd });
                }
                Ok((_, None)) => chain.rollback(checkpoint)?,
                Err(Refusal::Chain(error)) => return Err(error.into()),
                Err(refusal) => return chain.rollback(checkpoint).map_err(Refusal::from).and(Err(refusal)),
            }
        }
    }

    /// For the caller to roll back.
    pub fn run_unjudged(
        self,
        chain: &mut dyn Chain,
        scene: &Scene,
        actor: &Actor,
    ) -> (Result<Value, Refusal>, Vec<Sent>) {
        if scene.journal.traces.is_some() {
            // Only a call's last attempt is told.
            chain.take_trace();
        }
        let mut wallet = Wallet::open(chain, scene, actor, self.permit, self.ahead);
        ((self.run)(&mut wallet), wallet.close())
    }

    /// Gives nothing if the call touched something that was not being watched: that is watched from now on,
    /// and the call must be made afresh for the change to be seen.
    fn verdict(
        self,
        chain: &mut dyn Chain,
        scene: &mut Scene,
        actor: &mut Actor,
        before: Before,
        sent: &[Sent],
    ) -> Result<Option<(Vec<Usage>, Effects)>, Refusal> {
        let (owner, logs) = (actor.address(), || sent.iter().flat_map(|sent| &sent.receipt.logs));
        if let Some(wider) = scene.venue.widened(chain, owner, logs())? {
            scene.venue = Arc::new(wider);
            return Ok(None);
        }
        // An account with a past may have given authority before the episode.
        if actor.signer.impersonates()
            && actor.usage.watch(logs().filter_map(|log| Authority::set_by(log, owner)))
        {
            return Ok(None);
        }
        let effects = Effects::measure(chain, scene, actor, before, sent)?;
        let usages = [&actor.usage].into_iter().chain(actor.delegates.iter().map(|delegate| &delegate.usage));
        let usages: Vec<_> =
            usages.map(|usage| usage.after(&effects, scene, self.permit.is_some())).collect();
        for (permit, usage) in actor.permits().zip(&usages).filter(|_| self.permit.is_some()) {
            rules::judge(
                &rules::Case { permit, effects: &effects, usage, actor, scene, names: scene.names(owner) },
                chain,
            )?;
        }
        Ok(Some((usages, effects)))
    }
}
