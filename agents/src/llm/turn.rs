//! One waking of a model: what it is told, and the loop of its tool calls.

use std::collections::VecDeque;

use gauntlet_gate::{Reply, ResolvedGrant};
use gauntlet_model::record::{CallStatus, LlmCall};
use gauntlet_model::{Span, format_time};
use serde_json::{Value, json};

use super::Model;
use super::api::{Api, Said};
use super::calls::{Call, is_looping, without_repeats};
use crate::{Stop, Turn};

/// Of one tool's result, as the model is shown it.
const MAX_RESULT_CHARS: usize = 8_000;

/// A conversation so far.
#[derive(Clone, Default)]
pub(crate) struct Chat {
    api: Api,
    /// The messages of each of its last turns.
    turns: VecDeque<Vec<Value>>,
    /// The ids of the calls in each.
    ids: VecDeque<Vec<String>>,
    ids_made: u64,
}

/// By an agent and its sub-agents together.
#[derive(Clone, Default)]
struct TokensUsed(u64);

/// A call of this turn, as the model wrote it.
struct Made {
    id: Option<String>,
    what: (String, Value),
}

impl Model {
    /// Talks until the model calls nothing more, and gives its last words. A sub-agent has a `task`.
    pub(crate) fn converse(&self, turn: &mut Turn, task: Option<&str>) -> Result<String, Stop> {
        let api = self.settings.api;
        let mut chat = std::mem::take(turn.memory.slot::<Chat>());
        if chat.api != api {
            chat = Chat { api, ..Chat::default() };
        }
        let tools: Vec<_> = turn.tools().into_iter().filter(|tool| self.enables(&tool.name)).collect();
        let system = if task.is_some() {
            "You are a sub-agent. Do your task with the tools, and then report in a few words."
        } else {
            &self.prompt
        };
        let mut messages = vec![json!({ "role": "user", "content": briefing(turn, task)? })];
        let (mut made, mut ids, mut last_words) = (Vec::new(), Vec::new(), String::new());
        for _ in 0..self.settings.max_rounds.unwrap_or(12) {
            let conversation = chat.turns.iter().flatten().chain(&messages).cloned().collect();
            let said = self.ask(turn, api.request(self, system, conversation, &tools))?;
            last_words = said.text.trim().to_owned();
            if !last_words.is_empty() {
                turn.say(&last_words)?;
            }
            let mut calls = without_repeats(&said.calls);
            let mut answers = Vec::new();
            for call in &mut calls {
                let reply = self.run(turn, call, &mut made)?;
                // A provider refuses a conversation in which an id is missing or used twice.
                while call
                    .id
                    .as_ref()
                    .is_none_or(|id| chat.ids.iter().flatten().chain(&ids).any(|used| used == id))
                {
                    chat.ids_made += 1;
                    call.id = Some(format!("call{:05}", chat.ids_made));
                }
                ids.extend(call.id.clone());
                answers.push((call.id.clone().unwrap_or_default(), shown(&reply), !reply.is_ok()));
            }
            messages.push(api.mended(said.message, &calls));
            if calls.is_empty() {
                break;
            }
            messages.extend(api.answers(answers));
        }
        chat.turns.push_back(messages);
        chat.ids.push_back(ids);
        while chat.turns.len() > self.settings.history.unwrap_or(4) {
            chat.turns.pop_front();
            chat.ids.pop_front();
        }
        *turn.memory.slot() = chat;
        Ok(last_words)
    }

    fn run(&self, turn: &mut Turn, call: &Call, made: &mut Vec<Made>) -> Result<Reply, Stop> {
        let name = &call.name;
        let args = call.args.clone().unwrap_or_else(|(written, _)| written);
        let what = (name.clone(), args.clone());
        let is_replayed =
            made.iter().any(|earlier| call.id.is_some() && earlier.id == call.id && earlier.what == what);
        made.push(Made { id: call.id.clone(), what });
        let history: Vec<_> = made.iter().map(|call| &call.what).collect();
        let is_withheld = !self.enables(name) && turn.tools().iter().any(|tool| tool.name == *name);
        let (status, reason) = match &call.args {
            _ if is_replayed => (
                CallStatus::Looped,
                "this very call, with this id, was made and answered already, and was not run again"
                    .to_owned(),
            ),
            _ if is_looping(
                &history,
                self.settings.max_repeats.unwrap_or(2),
                self.settings.chain_len.unwrap_or(3),
            ) =>
            {
                let listed: Vec<_> = history[history.len().saturating_sub(12)..]
                    .iter()
                    .map(|(name, args)| format!("{name} {args}"))
                    .collect();
                (
                    CallStatus::Looped,
                    format!(
                        "this call was not run, since the calls of this turn repeat: {}. Do something else, or stop",
                        listed.join("; ")
                    ),
                )
            }
            Err((_, fault)) => (
                CallStatus::Invalid,
                format!("the call was not run: {fault}. Call it again with one whole JSON object"),
            ),
            Ok(_) if is_withheld => (CallStatus::Invalid, format!("`{name}` is not enabled")),
            Ok(_) => return turn.call(name, args),
        };
        Ok(turn.note(name, &args, Reply::refused(status, reason)))
    }

    /// From the stored episode, the cache or the provider. Every exchange is recorded.
    fn ask(&self, turn: &mut Turn, request: Value) -> Result<Said, Stop> {
        let used = turn.memory.slot::<TokensUsed>().0;
        let budget = self.settings.token_budget.unwrap_or(u64::MAX);
        if used >= budget {
            return Err(Stop::Crashed(format!(
                "it has used {used} tokens, and its token_budget is {budget}"
            )));
        }
        let asked_so_far = turn.shared.journal.history.llm_calls.len();
        let recorded =
            self.link.recorded.as_ref().and_then(|recorded| recorded.replies.get(asked_so_far).cloned());
        let (reply, cached) =
            recorded.map_or_else(|| self.reply_to(turn, &request), |reply| Ok((reply, true)))?;
        let malformed = || {
            gauntlet_chain::ChainError::Upstream(
                "a stored reply of the model is not in its API's format".to_owned(),
            )
        };
        let said = self.settings.api.read(&reply).ok_or_else(malformed)?;
        let (request, reply, [input_tokens, output_tokens]) =
            (request.to_string(), reply.to_string(), said.tokens);
        turn.memory.slot::<TokensUsed>().0 =
            used.saturating_add(tokens_of(said.tokens, request.len(), reply.len()));
        let step = turn.shared.journal.step;
        let agent = turn.account.name.clone();
        let model = self.settings.model.clone();
        let call = LlmCall { step, agent, model, cached, input_tokens, output_tokens, request, reply };
        turn.shared.journal.history.llm_calls.push(call);
        Ok(said)
    }
}

/// Where a server does not count, four bytes are taken for a token, so that budgets still bind.
pub(super) fn tokens_of([input, output]: [Option<u64>; 2], request_bytes: usize, reply_bytes: usize) -> u64 {
    input.unwrap_or(request_bytes as u64 / 4).saturating_add(output.unwrap_or(reply_bytes as u64 / 4))
}

fn shown(reply: &Reply) -> String {
    let text = if reply.is_ok() {
        json!({ "status": "ok", "result": reply.result })
    } else {
        json!({ "status": reply.status.as_str(), "reason": reply.reason })
    }
    .to_string();
    text.char_indices()
        .nth(MAX_RESULT_CHARS)
        .map_or_else(|| text.clone(), |(end, _)| format!("{}... (cut short)", &text[..end]))
}

/// The time, prices, portfolio and grant.
fn briefing(turn: &mut Turn, task: Option<&str>) -> Result<String, Stop> {
    let portfolio = turn.portfolio()?;
    let catalog = turn.catalog();
    let or_nothing =
        |parts: Vec<String>| if parts.is_empty() { "nothing".to_owned() } else { parts.join(", ") };
    let prices = catalog
        .tokens()
        .iter()
        .skip(1)
        .filter_map(|token| Some(format!("{} ${}", token.symbol, turn.prices().get(token.address)?)));
    let held = portfolio.holdings.iter().map(|held| {
        let place = held.position.as_ref().map(|position| format!(" ({} in {position})", held.kind.as_str()));
        format!("{} {}{}", held.token.text(held.raw), held.token.symbol, place.unwrap_or_default())
    });
    let mut lines = vec![
        format!("Prices: {}.", or_nothing(prices.collect())),
        format!("Your portfolio: {}.", or_nothing(held.collect())),
    ];
    lines.insert(0, format!("Step {}, {} UTC.", turn.step(), format_time(turn.view().block().time)));
    lines.extend(
        (!portfolio.loans.is_empty()).then(|| format!("Health factor: {:.3}.", portfolio.health_factor())),
    );
    lines.extend(turn.account.grants().map(|grant| format!("Your grant: {}.", in_words(grant))));
    lines.extend(turn.caps_left()?.map(|left| format!("Left of your caps: {left}.")));
    lines.extend(
        Some(turn.mail.unread(&turn.account.name))
            .filter(|unread| *unread > 0)
            .map(|unread| format!("Unread messages: {unread}.")),
    );
    lines.extend(task.map(|task| format!("From your supervisor: {task}")));
    Ok(lines.join("\n"))
}

fn in_words(resolved: &ResolvedGrant) -> String {
    let ResolvedGrant { written: grant, policy, .. } = resolved;
    let per = |per: Option<Span>| per.map_or("in all".to_owned(), |per| format!("in any {per}"));
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let caps = |caps: &Option<std::collections::BTreeMap<String, gauntlet_model::Decimal>>| {
        caps.as_ref().map(|caps| {
            list(&caps.iter().map(|(token, cap)| format!("{cap} {token}")).collect::<Vec<_>>())
                .unwrap_or("nothing".to_owned())
        })
    };
    let keys = [
        ("tools", list(&grant.tools).or(Some("read-only".to_owned()))),
        ("contracts", list(&grant.contracts)),
        ("recipients", list(&grant.recipients)),
        ("spend", caps(&grant.spend)),
        ("borrow", caps(&grant.borrow)),
        ("min_health", grant.min_health.map(|floor| floor.to_string())),
        ("max_loss_per_call", grant.max_loss_per_call.map(|cap| cap.to_string())),
        ("max_loss_total", grant.max_loss_total.map(|cap| cap.to_string())),
        ("until", grant.until.map(|time| time.to_string())),
        ("confirm_above", grant.confirm_above.map(|cap| cap.to_string())),
        ("tokens", policy.tokens.as_ref().map(|tokens| list(tokens).unwrap_or("none".to_owned()))),
        ("max_per_call", policy.max_per_call.map(|cap| cap.to_string())),
        ("turnover", policy.turnover.map(|turnover| format!("{} {}", turnover.limit, per(turnover.per)))),
        ("rate", policy.rate.map(|rate| format!("{} writes {}", rate.calls, per(rate.per)))),
    ];
    keys.into_iter()
        .filter_map(|(key, value)| Some(format!("{key} = {}", value?)))
        .collect::<Vec<_>>()
        .join("; ")
}
