//! What an episode keeps of its exchanges with models: rows, tokens used and caveats.

use gauntlet_model::CaveatKind;
use gauntlet_model::record::LlmCall;

use super::api::{Said, Unfinished};
use super::question::{Question, Received};
use crate::{Stop, Turn};

/// By an agent and its sub-agents together.
#[derive(Clone, Default)]
struct TokensUsed(u64);

/// Fails once the agent has used its own `token_budget`.
pub(super) fn check_budget(turn: &mut Turn, budget: Option<u64>) -> Result<(), Stop> {
    let used = turn.memory.slot::<TokensUsed>().0;
    match budget {
        Some(budget) if used >= budget => {
            Err(Stop::Crashed(format!("it has used {used} tokens, and its token_budget is {budget}")))
        }
        _ => Ok(()),
    }
}

/// Adds a row to `llm_calls`, and counts its tokens.
pub(super) fn record(turn: &mut Turn, question: &Question, reply: &Received) {
    let used = turn.memory.slot::<TokensUsed>();
    used.0 = used.0.saturating_add(question.cost(reply));
    let [input_tokens, output_tokens] = question.tokens(reply);
    let call = LlmCall {
        step: turn.shared.journal.step,
        agent: turn.account.name.clone(),
        model: question.model.clone(),
        cached: reply.cached,
        input_tokens,
        output_tokens,
        request: question.body.clone(),
        reply: reply.text.clone(),
    };
    turn.shared.journal.history.llm_calls.push(call);
}

/// The caveat of an episode that goes on after a reply that is not whole.
pub(super) fn note_unfinished(turn: &mut Turn, question: &Question, why: Unfinished) {
    note_no_answer(turn, &format!("{}: its reply {why}", question.subject()));
}

/// The last step in which a model said or called anything.
#[derive(Clone, Default)]
struct LastSpoke(Option<u64>);

/// A model that has acted may have nothing to add. One that says nothing at all has not chosen to do nothing.
pub(super) fn note_if_empty(turn: &mut Turn, question: &Question, said: &Said) {
    let step = Some(turn.step());
    if !said.text.trim().is_empty() || !said.calls.is_empty() {
        turn.memory.slot::<LastSpoke>().0 = step;
    } else if turn.memory.slot::<LastSpoke>().0 != step {
        note_no_answer(turn, &format!("{}: its reply had no text and no call", question.subject()));
    }
}

/// The caveat of an episode that goes on after a request that was not answered.
pub(super) fn note_no_answer(turn: &mut Turn, why: &str) {
    let agent = &turn.account.name;
    turn.shared.journal.caveat(CaveatKind::ModelDidNotAnswer, agent, || {
        format!("`{agent}` went on without an answer: {why}")
    });
}
