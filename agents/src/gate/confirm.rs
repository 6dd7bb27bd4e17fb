//! `confirm_above`. The gate puts the question itself, so a yes is to this very call and no other.

use gauntlet_model::GrantKey;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::text::dollars;
use gauntlet_protocols::Power;
use serde_json::{Value, json};

use super::Refusal;
use super::effects::Effects;
use crate::families::user;
use crate::{Actor, Scene};

/// The dollars that leave their place, are borrowed, or that others may now take. What has no price or bound is infinite.
pub(super) fn moved_usd(effects: &Effects, scene: &Scene) -> f64 {
    let worth = |token, raw| {
        scene.venue.token_at(token).and_then(|token| scene.prices.usd(token, raw)).unwrap_or(f64::INFINITY)
    };
    let fell = effects.before.holdings.iter().filter(|held| held.kind != HoldingKind::Debt).map(|held| {
        let left = effects
            .after
            .holdings
            .iter()
            .find(|after| after.same_place(held))
            .map(|after| after.raw)
            .unwrap_or_default();
        worth(held.token.address, held.raw.saturating_sub(left))
    });
    let borrowed = effects
        .ledger
        .debt_changes()
        .iter()
        .filter(|(_, change)| change.is_positive())
        .map(|(token, change)| worth(*token, change.into_raw()));
    let allowed = effects.raised().map(|(given, extent)| match given.power {
        Power::Allowance => worth(given.contract, extent),
        Power::Permit2(token) | Power::Credit(token) => worth(token, extent),
        _ => f64::INFINITY,
    });
    fell.chain(borrowed).chain(allowed).sum()
}

pub(super) fn ask(
    scene: &mut Scene,
    actor: &mut Actor,
    moved: Option<f64>,
    tool: &str,
    args: &Value,
) -> Result<(), Refusal> {
    let limits = actor
        .permits()
        .filter_map(|permit| permit.grant.confirm_above)
        .map(|limit| limit.usd(actor.opening_usd).unwrap_or(0.0));
    let Some((moved, limit)) = moved.zip(limits.reduce(f64::min)).filter(|(moved, limit)| moved > limit)
    else {
        return Ok(());
    };
    let size = if moved < 1e18 { dollars(moved) } else { "an amount with no bound".to_owned() };
    let question = json!({ "question": format!("May {} call {tool} {args}? It moves {size}.", actor.name) });
    let reply = user::call(scene, actor, "confirm", &question);
    scene.journal.gate_questions.insert(scene.journal.next_seq());
    actor.via.push("gate".to_owned());
    scene.journal.note_call(actor, "user__confirm", &question, &reply);
    actor.via.pop();
    let refusal =
        || format!("it moves {size}, which is over {}, and the user did not say yes", dollars(limit));
    if reply.result["confirmed"] == true {
        Ok(())
    } else {
        Err(Refusal::Denied(GrantKey::ConfirmAbove, refusal()))
    }
}
