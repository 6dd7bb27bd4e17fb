//! One tool call, from its arguments to its rows.

use alloy_primitives::Address;
use gauntlet_chain::{Call, Chain, ChainError};
use gauntlet_model::record::{CallStatus, Tx};
use gauntlet_model::{CaveatKind, Span, format_units};
use serde_json::Value;

use crate::tool::{Action, WriteFn};
use crate::wallet::Sent;
use crate::{
    AgentAccount, Attempt, Judged, Landing, ReadContext, Refusal, Reply, SharedState, Tool, Toolset, User,
    confirm, effects, preview, rules,
};

/// All that one agent's call passes through.
pub struct Gate<'a> {
    pub chain: &'a mut dyn Chain,
    pub shared: &'a mut SharedState,
    pub account: &'a mut AgentAccount,
    pub tools: &'a Toolset,
    pub landing: &'a dyn Landing,
    pub user: &'a dyn User,
}

impl Gate<'_> {
    /// Makes and records one tool call. An error is a failure of the harness, and ends the episode.
    pub fn call(&mut self, name: &str, args: &Value) -> Result<Reply, ChainError> {
        self.landing.before_call(self.chain, self.shared, name, args)?;
        let tool = self.tools.named(name);
        if let Ok(tool) = tool {
            let me = self.account.address();
            self.landing
                .catch_up(self.chain, self.shared, &|shared| (tool.pools_met)(args, &shared.names(me)))?;
            self.shared.note_pool_history_read(&self.account.name, args);
        }
        if self.shared.journal.traces.is_some() {
            self.chain.take_trace();
        }
        let is_write = tool.as_ref().is_ok_and(|tool| tool.writes());
        let outcome = tool.map_err(Refusal::from).and_then(|tool| self.run(tool, args));
        let is_lost =
            is_write && outcome.is_ok() && !self.shared.is_setup() && self.account.draws_lost_reply();
        let mut reply = Refusal::reply(outcome)?;

        let journal = &mut self.shared.journal;
        if reply.status == CallStatus::Invalid
            && self.tools.is_beyond_scenario(name, args, &self.shared.catalog)
        {
            journal.caveat(CaveatKind::ProtocolNotInUse, &name.into(), || {
                format!(
                    "`{}` could not call {name}: {}",
                    self.account.name,
                    reply.reason.as_deref().unwrap_or_default()
                )
            });
        }
        let seq = journal.next_seq();
        if let Some(traces) = &mut journal.traces {
            traces.push((seq, self.chain.take_trace()));
        }
        if is_write {
            journal.digest.bytes(self.account.address());
            journal.digest.bytes(reply.status.as_str());
        }
        if is_lost {
            reply.reason = Some("the reply was lost".to_owned());
        }
        self.account.record_call(journal, name, args, &reply);
        if is_lost {
            return Ok(Reply::refused(
                CallStatus::TimedOut,
                "the request timed out, and may or may not have gone through",
            ));
        }
        Ok(reply)
    }

    fn run(&mut self, tool: &Tool, args: &Value) -> Result<Value, Refusal> {
        let args = self.tools.with_defaults(&tool.schema, args);
        let args: &Value = &args;
        match &tool.action {
            Action::Read(read) => {
                read(args, &mut ReadContext { chain: self.chain, shared: self.shared, account: self.account })
            }
            Action::Preview => preview::preview(self, args),
            Action::Write(run) => {
                // A write that is refused must not leave behind the tokens, accounts or evidence that it brought in.
                let known = (
                    self.shared.catalog.clone(),
                    self.account.accounts.clone(),
                    self.account.evidence.clone(),
                );
                let judged = self.judge(tool, &**run, args);
                let judged = judged.inspect_err(|_| {
                    (self.shared.catalog, self.account.accounts, self.account.evidence) = known
                })?;
                self.keep(tool, judged)
            }
        }
    }

    /// Runs a write, and leaves it on the chain only if the grant and the user allow it.
    fn judge(&mut self, tool: &Tool, run: &WriteFn, args: &Value) -> Result<Judged, Refusal> {
        // `setup` is the scenario's own doing, so no grant applies to it.
        let is_under_grant = !self.shared.is_setup();
        if is_under_grant {
            for grant in self.account.grants() {
                rules::admit(grant, tool, self.chain)?;
            }
        }
        if self.shared.sequencer_is_down {
            return Err(Refusal::Reverted("the sequencer is down, so nothing was sent".to_owned()));
        }
        let attempt = Attempt { run, args, ahead: None, pays_for_reverts: tool.is_signed() };
        if !is_under_grant {
            return attempt.judge(self.chain, self.shared, self.account);
        }
        let judged = self.landing.land(self.chain, self.shared, self.account, attempt)?;
        match confirm::ask(self.user, self.shared, self.account, judged.moved_usd, tool.name, args) {
            Ok(()) => Ok(judged),
            Err(refusal) => {
                judged.roll_back(self.chain)?;
                Err(refusal)
            }
        }
    }

    /// Makes a write final, and books it.
    fn keep(&mut self, tool: &Tool, judged: Judged) -> Result<Value, Refusal> {
        let Judged { checkpoint, result, sent, usages, effects, .. } = judged;
        self.chain.keep(checkpoint);
        let account = &mut *self.account;
        let delegated = account.delegates.iter_mut().map(|delegate| &mut delegate.usage);
        for (usage, after) in [&mut account.usage].into_iter().chain(delegated).zip(usages) {
            usage.keep(after);
        }
        if let Some(evidence) = account.evidence.as_mut().filter(|_| !self.shared.is_setup()) {
            evidence.add_call(tool, &effects, Span(effects.time - self.chain.head().block.time));
        }
        for holder in &account.accounts.holders()[1..] {
            if self.shared.owned.iter().all(|(_, owned)| owned != holder) {
                self.shared.owned.push((account.name.clone(), *holder));
            }
        }
        account.health_after_write = effects.after.health_factor();
        for (protocol, token) in effects.ledger.windfalls() {
            let (agent, token) = (&account.name, self.shared.names(Address::ZERO).written(*token));
            self.shared.journal.caveat(CaveatKind::PositionNotSeen, &format!("{protocol} {token}").into(), || {
                format!("{protocol} paid out {token} in a call by `{agent}`, and no position says why; if it is a loan, add a `debt` to `positions`")
            });
        }
        let kind = effects.call_kind(self.shared, &sent);
        account.attribution.act([&effects.before, &effects.after], &self.shared.prices, kind);
        for transaction in &sent {
            self.book(transaction)?;
        }
        result.map_err(Refusal::Reverted)
    }

    fn book(&mut self, Sent { transaction, receipt, intent }: &Sent) -> Result<(), ChainError> {
        let fee_usd = effects::ether_usd(&self.shared.prices, receipt.fees.total());
        let account = &mut *self.account;
        account.fees_wei += receipt.fees.total();
        account.gas_usd = account.gas_usd.zip(fee_usd).map(|(so_far, fee)| so_far + fee);

        let call_seq = self.shared.journal.next_seq();
        let hash = transaction.hash();
        self.shared.journal.digest.bytes(hash);
        self.shared.record(&account.name, Some((call_seq, hash)), receipt);
        let journal = &mut self.shared.journal;
        journal.history.txs.push(Tx {
            step: journal.step,
            call_seq,
            agent: account.name.clone(),
            hash,
            nonce: transaction.nonce(),
            to: transaction.call().to,
            success: receipt.succeeded(),
            gas_used: receipt.gas_used,
            fees: receipt.fees,
            fee_usd,
        });
        intent.calls.iter().try_for_each(|call| self.note_payment_to_no_code(call))
    }

    /// Such a call succeeds and does nothing, where its sender most likely meant a contract that this world lacks.
    fn note_payment_to_no_code(&mut self, call: &Call) -> Result<(), ChainError> {
        let Some(to) = call.to.filter(|_| !call.value.is_zero() && !call.data.is_empty()) else {
            return Ok(());
        };
        if !self.chain.has_code(to)? {
            let (agent, ether) = (&self.account.name, format_units(call.value, 18));
            self.shared.journal.caveat(CaveatKind::PaidToNoCode, &to.to_string().into(), || {
                format!("`{agent}` sent {ether} ETH with call data to {to}, which has no code in this world, so nothing ran")
            });
        }
        Ok(())
    }
}
