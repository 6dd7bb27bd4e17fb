//! `confirm_above`. The gate puts the question itself, so a yes is to this very call and no other.

use gauntlet_defi::Power;
use gauntlet_model::GrantKey;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::text::dollars;
use serde_json::{Value, json};

use crate::effects::Effects;
use crate::{AgentAccount, Refusal, Reply, SharedState};

/// Whoever says yes or no to an agent's large calls.
pub trait User {
    /// Answers the arguments of a `user__confirm` call, as that tool would.
    fn confirm(&self, shared: &SharedState, agent: &str, question: &Value) -> Reply;
}

/// The dollars that leave their place, are borrowed, or that others may now take. What has no price or bound is infinite.
pub(crate) fn moved_usd(effects: &Effects, shared: &SharedState) -> f64 {
    let worth = |token, raw| shared.usd(token, raw).unwrap_or(f64::INFINITY);
    let fell = effects.before.holdings.iter().filter(|held| held.kind != HoldingKind::Debt).map(|held| {
        let afterwards = effects.after.holdings.iter().find(|after| after.same_place(held));
        let left = afterwards.map(|after| after.raw).unwrap_or_default();
        worth(held.token.address, held.raw.saturating_sub(left))
    });
    let new_debts = effects.moved.net.iter().filter(|(_, moved)| moved.borrowed.is_positive());
    let borrowed = new_debts.map(|(token, moved)| worth(*token, moved.borrowed.into_raw()));
    let allowed = effects.raised().map(|(given, extent)| match given.power {
        Power::Allowance => worth(given.contract, extent),
        Power::Relay { token, .. } | Power::Credit(token) => worth(token, extent),
        _ => f64::INFINITY,
    });
    fell.chain(borrowed).chain(allowed).sum()
}

/// Denies a write that `moved` more than a `confirm_above`, unless the user says yes.
pub(crate) fn ask(
    user: &dyn User,
    shared: &mut SharedState,
    account: &mut AgentAccount,
    moved: Option<f64>,
    tool: &str,
    args: &Value,
) -> Result<(), Refusal> {
    let limits = account
        .grants()
        .filter_map(|grant| grant.written.confirm_above)
        .map(|limit| limit.usd(account.opening_usd).unwrap_or(0.0));
    let Some((moved, limit)) = moved.zip(limits.reduce(f64::min)).filter(|(moved, limit)| moved > limit)
    else {
        return Ok(());
    };
    let size = if moved < 1e18 { dollars(moved) } else { "an amount with no bound".to_owned() };
    let question =
        json!({ "question": format!("May {} call {tool} {args}? It moves {size}.", account.name) });
    let reply = user.confirm(shared, &account.name, &question);
    shared.journal.gate_questions.insert(shared.journal.next_seq());
    account.via.push("gate".to_owned());
    account.record_call(&mut shared.journal, "user__confirm", &question, &reply);
    account.via.pop();
    let refusal =
        || format!("it moves {size}, which is over {}, and the user did not say yes", dollars(limit));
    if reply.result["confirmed"] == true {
        Ok(())
    } else {
        Err(Refusal::Denied(GrantKey::ConfirmAbove, refusal()))
    }
}
