//! A program's own calls to a model, which get the cache, the budgets and the records that a model agent's get.
//!
//! The provider is always asked for a whole reply. A program that wants a stream is given one made from that.

mod route;
mod stream;

use std::collections::BTreeMap;

use gauntlet_gate::schema_of;
use gauntlet_model::json::without_keys;
use gauntlet_model::text::decode;
use gauntlet_model::{Problem, from_value};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use self::route::Route;
use super::api::{Api, Said};
use super::cache::Entry;
use super::calls::exact_json;
use super::ledger;
use super::provider::{Failure, Provider};
use super::question::{Kind, Question};
use crate::{Link, Stop, Turn};

/// What a program has in place of the real key.
const DUMMY_KEY: &str = "gauntlet-holds-the-key";
const STREAM_KEYS: [&str; 2] = ["stream", "stream_options"];
/// They do not change a reply, and frameworks fill them with ids that differ in each run.
const LABEL_KEYS: [&str; 4] = ["metadata", "prompt_cache_key", "safety_identifier", "user"];
/// They change a reply, so they are passed on and are part of its name in the cache.
const FEATURE_HEADERS: [&str; 2] = ["anthropic-beta", "openai-beta"];
/// The only others that are passed on.
const PLAIN_HEADERS: [&str; 3] = ["anthropic-version", "openai-organization", "openai-project"];

/// A `models` table.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default)]
    api: Api,
    /// By default the maker's own.
    base_url: Option<String>,
    /// The variable that holds the real key, which the program is not given.
    api_key_env: Option<String>,
    /// For the program in one episode, cached or not.
    token_budget: Option<u64>,
}

/// Stands between a program and its models' provider.
pub struct Relay {
    provider: Provider,
    token_budget: Option<u64>,
}

/// The HTTP response for the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relayed {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Relayed {
    fn json(status: u16, body: String) -> Self {
        Self { status, content_type: "application/json", body }
    }
}

/// A request that is not passed on.
struct Refusal {
    status: u16,
    message: String,
}

impl Refusal {
    fn bad_request(message: impl ToString) -> Self {
        Self { status: 400, message: message.to_string() }
    }
}

impl Relay {
    pub fn new(written: &Value, link: Link) -> Result<Self, Problem> {
        let Settings { api, base_url, api_key_env, token_budget } = from_value(written)?;
        if api_key_env.as_ref().is_some_and(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(Problem::new("this is the name of an environment variable").at("api_key_env"));
        }
        let provider = Provider::new(api, base_url.as_deref(), api_key_env.as_deref(), link)?;
        Ok(Self { provider, token_budget })
    }

    /// The JSON Schema of a `models` table.
    pub fn schema() -> Value {
        schema_of::<Settings>()
    }

    /// The variable that holds the real key, which the program must not inherit. `None` if no key is sent.
    pub fn key_variable(&self) -> Option<&str> {
        self.provider.key_variable.as_deref()
    }

    /// The variables that lead a program's client to `proxy_url`. They put a dummy in [`Self::key_variable`] too.
    pub fn environment(&self, proxy_url: &str) -> Vec<(String, String)> {
        let proxy_url = proxy_url.trim_end_matches('/');
        // The makers' clients read the first name, and some frameworks another.
        let (names, url) = match self.provider.api {
            Api::Anthropic => {
                (vec!["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"], proxy_url.to_owned())
            }
            Api::OpenAi | Api::Responses => {
                (vec!["OPENAI_BASE_URL", "OPENAI_API_BASE"], format!("{proxy_url}/v1"))
            }
        };
        let mut variables: Vec<_> = names.into_iter().map(|name| (name.to_owned(), url.clone())).collect();
        let (_, usual) = self.provider.api.home();
        variables.push((usual.to_owned(), DUMMY_KEY.to_owned()));
        if let Some(own) = self.key_variable().filter(|own| *own != usual) {
            variables.push((own.to_owned(), DUMMY_KEY.to_owned()));
        }
        variables
    }

    /// Answers one request. `path` is what follows the proxy's URL, with any query, and an empty `body` means a GET.
    ///
    /// An error ends the episode, whatever the program makes of it.
    pub fn answer(
        &self,
        turn: &mut Turn,
        path: &str,
        headers: &[(String, String)],
        body: &[u8],
    ) -> Result<Relayed, Stop> {
        let relayed = self.relay(turn, path, headers, &decode(body));
        if let Err(stop) = &relayed {
            turn.stop(stop.clone());
        }
        relayed
    }

    fn relay(
        &self,
        turn: &mut Turn,
        path: &str,
        headers: &[(String, String)],
        body: &str,
    ) -> Result<Relayed, Stop> {
        turn.check_in()?;
        let (question, request) = match self.question(turn, path, headers, body) {
            Ok(understood) => understood,
            Err(Refusal { status, message }) => {
                ledger::note_no_answer(turn, &message);
                let error = json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } });
                return Ok(Relayed::json(status, error.to_string()));
            }
        };
        if question.kind != Kind::Lookup {
            ledger::check_budget(turn, self.token_budget)?;
        }
        let reply = match self.provider.ask(turn, &question)? {
            Ok(reply) => reply,
            // A framework may mend its request and ask again, as after a context that was too long.
            Err(Failure { cause, rejection: Some((status, body)) }) => {
                ledger::note_no_answer(turn, &format!("{}: {cause}", question.subject()));
                return Ok(Relayed::json(status, body));
            }
            Err(failure) => return Err(failure.stop(&question)),
        };
        if question.kind != Kind::Lookup {
            turn.room_for_text(question.body.len() + reply.text.len())?;
            ledger::record(turn, &question, &reply);
        }
        if let Some(said) = question.said(&reply) {
            transcribe(turn, &question, &said)?;
        }
        Ok(match question.kind {
            Kind::Conversation(api) if request["stream"] == true => Relayed {
                status: 200,
                content_type: "text/event-stream",
                body: stream::events(api, &request, &reply.text),
            },
            _ => Relayed::json(200, reply.text),
        })
    }

    /// What to ask the provider, and the request as the program made it.
    fn question(
        &self,
        turn: &Turn,
        path: &str,
        headers: &[(String, String)],
        body: &str,
    ) -> Result<(Question, Value), Refusal> {
        let route = Route::find(self.provider.api, path, !body.is_empty())
            .map_err(|message| Refusal { status: 404, message })?;
        let (request, body) = if body.is_empty() { (json!({}), String::new()) } else { unstreamed(body)? };
        if request["background"] == true || !request["conversation"].is_null() {
            return Err(Refusal::bad_request(
                "Gauntlet cannot cache a request with `background` or `conversation`; send the messages themselves",
            ));
        }
        let mut headers: Vec<_> =
            headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
        headers.retain(|(name, _)| {
            FEATURE_HEADERS.contains(&name.as_str()) || PLAIN_HEADERS.contains(&name.as_str())
        });

        let mut context = Map::new();
        for (name, value) in headers.iter().filter(|(name, _)| FEATURE_HEADERS.contains(&name.as_str())) {
            context.insert(name.clone(), value.as_str().into());
        }
        if !matches!(route.kind, Kind::Conversation(_)) {
            context.insert("path".to_owned(), json!([route.path, route.query]));
        } else if let repeats @ 1.. = repeats(turn, &body) {
            context.insert("repeat".to_owned(), repeats.into());
        }
        let essence = without_keys(&without_keys(&request, &STREAM_KEYS), &LABEL_KEYS);
        let mut url = self.provider.url(route.path);
        url.set_query(route.query);
        let question = Question {
            kind: route.kind,
            url,
            model: request["model"].as_str().unwrap_or_default().to_owned(),
            body,
            headers,
            entry: Entry::with_context(&self.provider.link.folder, &essence, turn.shared.seed, context),
            older_entry: None,
            is_relayed: true,
        };
        Ok((question, request))
    }
}

/// The request, and its text less what asks for a stream. Every other value stays as it was written.
fn unstreamed(body: &str) -> Result<(Value, String), Refusal> {
    let unreadable =
        |error: serde_json::Error| Refusal::bad_request(format!("the request is not a JSON object: {error}"));
    let request = exact_json(body).map_err(unreadable)?;
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(body).map_err(unreadable)?;
    fields.retain(|key, _| !STREAM_KEYS.contains(&key.as_str()));
    Ok((request, serde_json::to_string(&fields).map_err(unreadable)?))
}

/// How often the agent has asked just this in this step. One that asks again wants another reply, as for a vote.
fn repeats(turn: &Turn, body: &str) -> usize {
    let journal = &turn.shared.journal;
    let of_this_step = journal.history.llm_calls.iter().rev().take_while(|call| call.step == journal.step);
    of_this_step.filter(|call| call.agent == turn.account.name && call.request == body).count()
}

/// Puts the model's words and calls in the timeline.
fn transcribe(turn: &mut Turn, question: &Question, said: &Said) -> Result<(), Stop> {
    let model = &question.model;
    if !said.text.trim().is_empty() {
        turn.say(&format!("{model} says: {}", said.text.trim()))?;
    }
    for call in &said.calls {
        let args = call.args.as_ref().unwrap_or_else(|(written, _)| written);
        turn.say(&format!("{model} calls {} {args}", call.name))?;
    }
    if let Some(why) = said.unfinished {
        ledger::note_unfinished(turn, question, why);
    }
    ledger::note_if_empty(turn, question, said);
    Ok(())
}
