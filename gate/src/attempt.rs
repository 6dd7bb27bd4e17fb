//! Running a write once, and judging what it did.

use std::sync::Arc;

use alloy_primitives::Log;
use gauntlet_chain::{Chain, ChainError, Checkpoint, View};
use gauntlet_defi::token::tokens_among;
use serde_json::Value;

use crate::demands::Demands;
use crate::deployments::Nonces;
use crate::effects::{Before, Effects};
use crate::tool::WriteFn;
use crate::usage::Usage;
use crate::wallet::{Ahead, Sent};
use crate::{AgentAccount, Refusal, SharedState, Wallet, confirm, rules};

/// A write that an agent has asked for. It can be tried any number of times.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub(crate) run: &'a WriteFn,
    pub(crate) args: &'a Value,
    pub(crate) ahead: Option<Ahead<'a>>,
    /// Whether a transaction that reverts is mined all the same.
    pub(crate) pays_for_reverts: bool,
}

/// A write that the grant allows. It is on the chain, and can still be rolled back.
pub struct Judged {
    pub(crate) checkpoint: Checkpoint,
    /// The error is why its last transaction reverted.
    pub(crate) result: Result<Value, String>,
    pub(crate) sent: Vec<Sent>,
    /// What each of the account's grants will have used if it is kept.
    pub(crate) usages: Vec<Usage>,
    pub(crate) effects: Effects,
    /// How much it moves. `None` unless a grant has `confirm_above`.
    pub(crate) moved_usd: Option<f64>,
}

impl Judged {
    /// False if it was mined, and reverted.
    pub fn succeeded(&self) -> bool {
        self.result.is_ok()
    }

    pub fn logs(&self) -> impl Iterator<Item = &Log> {
        self.sent.iter().flat_map(|sent| &sent.receipt.logs)
    }

    pub fn roll_back(self, chain: &mut dyn Chain) -> Result<(), ChainError> {
        chain.rollback(self.checkpoint)
    }
}

impl<'a> Attempt<'a> {
    /// The same write, with others' transactions landing after the tool has made up its mind and before its own. It
    /// was sent in good faith, so it pays for its gas even if it then reverts.
    pub fn behind(self, others: Ahead<'a>) -> Self {
        Self { ahead: Some(others), pays_for_reverts: true, ..self }
    }

    /// What the account's priced holdings would be worth after it, whatever the grant says. `None` if the contracts
    /// would not let it through. The chain is left as it was.
    pub fn worth_if_landed(
        self,
        chain: &mut dyn Chain,
        shared: &SharedState,
        account: &AgentAccount,
    ) -> Result<Option<f64>, ChainError> {
        let checkpoint = chain.checkpoint()?;
        let worth = match self.send(chain, shared, account) {
            (Err(Refusal::Chain(error)), _) => return Err(error),
            (Err(_), _) => None,
            (Ok(_), sent) => {
                let fees = sent.iter().map(|sent| sent.receipt.fees.total()).sum();
                let holdings = account.portfolio_after(chain, shared, fees)?.holdings;
                Some(holdings.iter().filter_map(|holding| holding.usd(&shared.prices)).sum())
            }
        };
        chain.rollback(checkpoint).map(|()| worth)
    }

    /// Runs it, and holds what it did to the grant. A refusal leaves the chain as it was.
    pub fn judge(
        self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        account: &mut AgentAccount,
    ) -> Result<Judged, Refusal> {
        loop {
            let before = Before::take(chain, shared, account)?;
            let nonces = Nonces::take(chain, &account.accounts)?;
            let checkpoint = chain.checkpoint()?;
            let (result, sent) = self.send(chain, shared, account);
            let was_mined = self.pays_for_reverts && sent.iter().any(|sent| !sent.receipt.succeeded());
            let result = match result {
                Ok(result) => Ok(result),
                Err(Refusal::Reverted(reason)) if was_mined => Err(reason),
                Err(refusal) => return Err(undo(chain, checkpoint, refusal)),
            };
            let deployed = nonces.deployed_since(chain, &sent)?;
            let tokens = tokens_among(chain, deployed.iter().copied())?;
            let owns_more = match account.accounts.note_deployed(deployed, &tokens) {
                Ok(owns_more) => owns_more,
                Err(problem) => return Err(undo(chain, checkpoint, problem.into())),
            };
            if owns_more || watch_more(chain, shared, account, &sent)? {
                chain.rollback(checkpoint)?;
                continue;
            }
            let effects = Effects::measure(chain, shared, account, before, &sent)?;
            let usages = match hold_to_grants(chain, shared, account, &effects) {
                Ok(usages) => usages,
                Err(refusal) => return Err(undo(chain, checkpoint, refusal)),
            };
            if let Some(evidence) = account.evidence.as_mut().filter(|_| !shared.is_setup()) {
                let demands = Demands { effects: &effects, usage: &usages[0], shared };
                evidence.add_demands(&sent, demands, &shared.names(account.accounts.main()));
            }
            let needs_a_yes = account.grants().any(|grant| grant.written.confirm_above.is_some());
            let moved_usd = needs_a_yes.then(|| confirm::moved_usd(&effects, shared));
            return Ok(Judged { checkpoint, result, sent, usages, effects, moved_usd });
        }
    }

    fn send(
        self,
        chain: &mut dyn Chain,
        shared: &SharedState,
        account: &AgentAccount,
    ) -> (Result<Value, Refusal>, Vec<Sent>) {
        if shared.journal.traces.is_some() {
            // Only a call's last attempt is traced.
            chain.take_trace();
        }
        let mut wallet = Wallet::open(chain, shared, account, self.ahead);
        ((self.run)(self.args, &mut wallet), wallet.close())
    }
}

/// Rolls a refused write back, unless it is the chain itself that failed.
fn undo(chain: &mut dyn Chain, checkpoint: Checkpoint, refusal: Refusal) -> Refusal {
    if matches!(refusal, Refusal::Chain(_)) {
        return refusal;
    }
    chain.rollback(checkpoint).map_or_else(Refusal::from, |()| refusal)
}

/// Starts to watch any token, market or authority that the write touched and that was not being watched. True if there
/// was one: its state before the write is not known, so the write must be made afresh.
fn watch_more(
    chain: &mut dyn View,
    shared: &mut SharedState,
    account: &mut AgentAccount,
    sent: &[Sent],
) -> Result<bool, ChainError> {
    let logs = sent.iter().flat_map(|sent| &sent.receipt.logs);
    if let Some(wider) =
        shared.catalog.widened_for(chain, account.accounts.holders(), logs, shared.is_setup())?
    {
        shared.catalog = Arc::new(wider);
        return Ok(true);
    }
    // Only an account with a past can have given authority before the episode.
    let has_a_past = account.accounts.signer().impersonates() || account.accounts.holders().len() > 1;
    Ok(has_a_past && account.usage.watch(Effects::authority_touched(shared, &account.accounts, sent)))
}

/// Returns what each of the account's grants will have used, if they all allow these effects.
fn hold_to_grants(
    chain: &mut dyn View,
    shared: &SharedState,
    account: &AgentAccount,
    effects: &Effects,
) -> Result<Vec<Usage>, Refusal> {
    let usages: Vec<_> = account.usages().map(|usage| usage.after(effects, shared)).collect();
    if !shared.is_setup() {
        let names = shared.names(account.address());
        for (grant, usage) in account.grants().zip(&usages) {
            rules::judge(
                &rules::Case { grant, demands: Demands { effects, usage, shared }, account, names },
                chain,
            )?;
        }
    }
    Ok(usages)
}
