//! The wire formats, one a file. A model's own message is kept as JSON, so that it goes back with every field that it
//! came with.

mod chat_completions;
mod messages;
mod responses;

use gauntlet_gate::Declared;
use gauntlet_model::Decimal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Model;
use super::calls::{Call, exact_json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Api {
    /// Chat completions.
    #[default]
    OpenAi,
    /// Responses.
    #[serde(rename = "openai-responses")]
    Responses,
    /// Messages.
    Anthropic,
}

/// A model's reply, taken apart.
pub(super) struct Said {
    /// For Responses, the list of its items.
    pub message: Value,
    pub text: String,
    pub calls: Vec<Call>,
    /// Input and output. `None` where the server does not count.
    pub tokens: [Option<u64>; 2],
    /// `None` if the model finished its answer.
    pub unfinished: Option<Unfinished>,
}

/// Why a reply is not the model's whole answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unfinished {
    #[error("was cut off at its length limit, which thinking counts towards; raise `max_tokens`")]
    CutOff,
    #[error("was a refusal")]
    Refused,
    #[error("was stopped by the provider's content filter")]
    Filtered,
    #[error("was paused by the provider")]
    Paused,
    #[error("was broken off by the provider")]
    Broken,
}

impl Said {
    /// Such a model is told that its last call was not run, and can make it again.
    pub fn is_cut_in_a_call(&self) -> bool {
        self.unfinished == Some(Unfinished::CutOff) && !self.calls.is_empty()
    }
}

/// The answer to a call.
pub(super) struct Answer {
    pub id: String,
    pub content: String,
    pub is_error: bool,
}

impl Api {
    /// The maker's own server, and the usual variable for its key.
    pub fn home(self) -> (&'static str, &'static str) {
        match self {
            Self::OpenAi | Self::Responses => ("https://api.openai.com/v1", "OPENAI_API_KEY"),
            Self::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        }
    }

    /// Where a conversation is posted, from the root.
    pub fn path(self) -> &'static str {
        match self {
            Self::OpenAi => "chat/completions",
            Self::Responses => "responses",
            Self::Anthropic => "messages",
        }
    }

    /// The URL that all paths are under. A base will do with or without its `/v1`, or with the path too.
    pub fn root(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        let base = base.strip_suffix(&format!("/{}", self.path())).unwrap_or(base);
        let has_version = base.ends_with("/v1") || (self != Self::Anthropic && base.matches('/').count() > 2);
        if has_version { base.to_owned() } else { format!("{base}/v1") }
    }

    pub fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = Vec::new();
        if self == Self::Anthropic {
            headers.extend(key.map(|key| ("x-api-key", key.to_owned())));
            headers.push(("anthropic-version", "2023-06-01".to_owned()));
        } else {
            headers.extend(key.map(|key| ("authorization", format!("Bearer {key}"))));
        }
        headers
    }

    /// The keys of a request that `extra` may not set.
    pub fn reserves(self, key: &str) -> bool {
        ["messages", "tools", "system", "model", "stream"].contains(&key)
            || (self == Self::Responses && responses::RESERVED.contains(&key))
    }

    pub fn request(self, model: &Model, system: &str, conversation: Vec<Value>, tools: &[Declared]) -> Value {
        let settings = &model.settings;
        let mut request = match self {
            Self::OpenAi => chat_completions::request(&settings.model, system, conversation),
            Self::Responses => responses::request(&settings.model, system, conversation),
            Self::Anthropic => messages::request(&settings.model, system, conversation),
        };
        let declared = tools.iter().map(|tool| match self {
            Self::OpenAi => chat_completions::tool(tool),
            Self::Responses => responses::tool(tool),
            Self::Anthropic => messages::tool(tool),
        });
        let length = match self {
            Self::Responses => "max_output_tokens",
            // OpenAI's own newer models refuse the older name, and other servers may not know the newer.
            _ if model.provider.root.host_str() == Some("api.openai.com") => "max_completion_tokens",
            _ => "max_tokens",
        };
        let optional = [
            ("tools", json!((!tools.is_empty()).then(|| declared.collect::<Value>()))),
            ("temperature", json!(settings.temperature.map(Decimal::to_f64))),
            ("top_p", json!(settings.top_p.map(Decimal::to_f64))),
            (length, json!(settings.max_tokens)),
        ];
        let extra = settings.extra.iter().map(|(key, value)| (key.as_str(), value.clone()));
        for (key, value) in optional.into_iter().chain(extra).filter(|(_, value)| !value.is_null()) {
            request[key] = value;
        }
        request
    }

    /// `None` if it is not a reply in this format.
    pub fn read(self, reply: &Value) -> Option<Said> {
        let mut said = match self {
            Self::OpenAi => chat_completions::read(reply),
            Self::Responses => responses::read(reply),
            Self::Anthropic => messages::read(reply),
        }?;
        if said.unfinished == Some(Unfinished::CutOff)
            && let Some(last) = said.calls.last_mut()
        {
            let written = last.args.clone().unwrap_or_else(|(written, _)| written);
            let fault = "the reply was cut off at its length limit, so its arguments may be incomplete";
            last.args = Err((written, fault.to_owned()));
        }
        Some(said)
    }

    /// The message with just these calls, each with its id and with arguments that parse, so that the provider takes it back.
    pub fn mended(self, message: Value, calls: &[Call]) -> Vec<Value> {
        match self {
            Self::OpenAi => vec![chat_completions::mended(message, calls)],
            Self::Responses => responses::mended(&message, calls),
            Self::Anthropic => vec![messages::mended(&message, calls)],
        }
    }

    pub fn answers(self, answers: &[Answer]) -> Vec<Value> {
        match self {
            Self::OpenAi => answers.iter().map(chat_completions::answer).collect(),
            Self::Responses => answers.iter().map(responses::answer).collect(),
            Self::Anthropic => vec![messages::answers(answers)],
        }
    }

    /// An entry of a conversation, less its thinking. `None` if thinking is all that it is.
    pub fn without_thinking(self, entry: &Value) -> Option<Value> {
        match self {
            Self::OpenAi => Some(chat_completions::without_thinking(entry)),
            Self::Responses => responses::without_thinking(entry),
            Self::Anthropic => Some(messages::without_thinking(entry)),
        }
    }
}

/// Providers refuse an empty message, even one that they themselves sent.
const NOTHING: &str = "(nothing)";

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The words of a `content`, which is text or a list of parts.
fn words(content: &Value) -> String {
    match content.as_array() {
        Some(parts) => parts.iter().map(|part| text(&part["text"])).collect(),
        None => text(content),
    }
}

/// `written` is its arguments, as JSON or as text that holds JSON.
fn read_call(place: usize, entry: &Value, id: &Value, name: &Value, written: &Value) -> Call {
    let args = match written.as_str().map(str::trim) {
        Some("") => Ok(json!({})),
        Some(json) => exact_json(json)
            .map_err(|error| (written.clone(), format!("its arguments are not valid JSON ({error})"))),
        None if written.is_null() => Ok(json!({})),
        None => Ok(written.clone()),
    };
    Call {
        place,
        id: Some(text(id)).filter(|id| !id.is_empty()),
        name: text(name),
        args,
        thought_signature: entry.get("extra_content").cloned(),
    }
}

/// A call's entry, which is an object, with the id and the signature that the call ended up with.
fn identified(entry: &Value, id_key: &str, call: &Call) -> Value {
    let mut entry = entry.clone();
    entry[id_key] = json!(call.id);
    if let Some(signature) = &call.thought_signature {
        entry["extra_content"] = signature.clone();
    }
    entry
}

/// A call's arguments if they are an object, and otherwise an empty one.
fn object_args(call: &Call) -> Value {
    call.args.clone().ok().filter(Value::is_object).unwrap_or(json!({}))
}

/// Whether `written` is text that holds the call's arguments as an object.
fn is_sound(written: &Value, call: &Call) -> bool {
    call.args.as_ref().is_ok_and(Value::is_object)
        && written.as_str().is_some_and(|text| !text.trim().is_empty())
}
