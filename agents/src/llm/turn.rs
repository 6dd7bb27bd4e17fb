//! One waking of a model: what it is told, and the loop of its tool calls.

use gauntlet_chain::ChainError;
use gauntlet_gate::{Reply, ResolvedGrant};
use gauntlet_model::record::CallStatus;
use gauntlet_model::{Span, format_time};
use serde_json::{Value, json};

use super::api::{Answer, Said};
use super::cache::Entry;
use super::calls::{Call, is_looping, without_repeats};
use super::question::{Kind, Question};
use super::{Chat, Model, ledger};
use crate::{Stop, Turn};

/// Of one tool's result, as the model is shown it.
const MAX_RESULT_CHARS: usize = 8_000;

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
        let tools: Vec<_> = turn.tools().into_iter().filter(|tool| self.enables(&tool.name)).collect();
        let system = if task.is_some() {
            "You are a sub-agent. Do your task with the tools, and then report in a few words."
        } else {
            &self.prompt
        };
        chat.begin_turn(api, &self.settings.model, system, &tools);
        let earlier = chat.messages();
        let as_said = Some(chat.messages_as_said()).filter(|as_said| *as_said != earlier);
        let mut messages = vec![json!({ "role": "user", "content": briefing(turn, task)? })];
        let mut made = Vec::new();
        let mut ids: Vec<String> = Vec::new();
        let mut last_words = String::new();
        for _ in 0..self.settings.max_rounds.unwrap_or(12) {
            let request_after =
                |earlier: &[Value]| api.request(self, system, [earlier, &messages[..]].concat(), &tools);
            let older_request = as_said.as_deref().map(request_after);
            let question = self.question(&request_after(&earlier), older_request.as_ref(), turn.shared.seed);
            let said = self.ask(turn, &question)?;
            last_words = said.text.trim().to_owned();
            if !last_words.is_empty() {
                turn.say(&last_words)?;
            }
            ledger::note_if_empty(turn, &question, &said);
            let mut calls = without_repeats(&said.calls);
            let mut answers = Vec::new();
            for call in &mut calls {
                let reply = self.run(turn, call, &mut made)?;
                let id = chat.unique_id(call.id.take(), &ids);
                call.id = Some(id.clone());
                ids.push(id.clone());
                answers.push(Answer { id, content: shown(&reply), is_error: !reply.is_ok() });
            }
            messages.extend(api.mended(said.message, &calls));
            if calls.is_empty() {
                break;
            }
            messages.extend(api.answers(&answers));
        }
        chat.end_turn(messages, ids, self.settings.history.unwrap_or(4));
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

    /// `older_request` is what release 1 would have sent, if that is another.
    fn question(&self, request: &Value, older_request: Option<&Value>, seed: u64) -> Question {
        let api = self.settings.api;
        let folder = &self.provider.link.folder;
        Question {
            kind: Kind::Conversation(api),
            url: self.provider.url(api.path()),
            model: self.settings.model.clone(),
            body: request.to_string(),
            headers: Vec::new(),
            entry: Entry::new(folder, request, seed),
            older_entry: older_request.map(|request| Entry::new(folder, request, seed)),
            is_relayed: false,
        }
    }

    /// From the stored episode, the cache or the provider. Every exchange is recorded.
    fn ask(&self, turn: &mut Turn, question: &Question) -> Result<Said, Stop> {
        ledger::check_budget(turn, self.settings.token_budget)?;
        let malformed =
            || ChainError::Upstream("a stored reply of the model is not in its API's format".to_owned());
        let asked_so_far = turn.shared.journal.history.llm_calls.len();
        let stored =
            self.provider.link.recorded.as_ref().and_then(|recorded| recorded.replies.get(asked_so_far));
        let reply = match stored {
            Some(stored) => question.receive(&stored.to_string(), true).ok_or_else(malformed)?,
            None => self.provider.ask(turn, question)?.map_err(|failure| failure.stop(question))?,
        };
        let said = question.said(&reply).ok_or_else(malformed)?;
        ledger::record(turn, question, &reply);
        match said.unfinished {
            None => {}
            // A stored episode that went on from such a reply must still replay.
            Some(why) if said.is_cut_in_a_call() || stored.is_some() => {
                ledger::note_unfinished(turn, question, why)
            }
            Some(why) => {
                return Err(ChainError::Upstream(format!("{}: its reply {why}", question.subject())).into());
            }
        }
        Ok(said)
    }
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
