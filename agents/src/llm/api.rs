//! The two wire formats. A model's own message is kept as JSON, so that it goes back with every field that it came with.

use gauntlet_gate::Declared;
use gauntlet_model::json::items;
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
    /// Messages.
    Anthropic,
}

/// A model's reply, taken apart.
pub(super) struct Said {
    pub message: Value,
    pub text: String,
    pub calls: Vec<Call>,
    pub tokens: [Option<u64>; 2],
}

/// The answer to a call: its id, its text, and whether it is an error.
pub(super) type Answer = (String, String, bool);

impl Api {
    /// The maker's own server, and the usual variable for its key.
    pub fn home(self) -> (&'static str, &'static str) {
        match self {
            Self::OpenAi => ("https://api.openai.com/v1", "OPENAI_API_KEY"),
            Self::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        }
    }

    /// A base with or without its `/v1` will do.
    pub fn endpoint(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        let tail = if self == Self::OpenAi { "/chat/completions" } else { "/messages" };
        let base = base.strip_suffix(tail).unwrap_or(base);
        let has_version = base.ends_with("/v1") || (self == Self::OpenAi && base.matches('/').count() > 2);
        format!("{base}{}{tail}", if has_version { "" } else { "/v1" })
    }

    pub fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        match self {
            Self::OpenAi => key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect(),
            Self::Anthropic => key
                .map(|key| ("x-api-key", key.to_owned()))
                .into_iter()
                .chain([("anthropic-version", "2023-06-01".to_owned())])
                .collect(),
        }
    }

    pub fn request(self, model: &Model, system: &str, messages: Vec<Value>, tools: &[Declared]) -> Value {
        let settings = &model.settings;
        let mut request = match self {
            Self::OpenAi => {
                json!({ "model": settings.model, "messages": ([vec![json!({ "role": "system", "content": system })], messages].concat()) })
            }
            Self::Anthropic => {
                json!({ "model": settings.model, "max_tokens": 4_096, "system": system, "messages": messages })
            }
        };
        let declared = tools.iter().map(|Declared { name, description, schema }| match self {
            Self::OpenAi => json!({ "type": "function", "function": { "name": name, "description": description, "parameters": schema } }),
            Self::Anthropic => json!({ "name": name, "description": description, "input_schema": schema }),
        });
        // OpenAI's own newer models refuse the older name, and other servers may not know the newer.
        let length = if model.url.host_str() == Some("api.openai.com") {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        let [temperature, top_p] = [settings.temperature, settings.top_p]
            .map(|number| json!(number.map(gauntlet_model::Decimal::to_f64)));
        let optional = [
            ("tools", json!((!tools.is_empty()).then(|| declared.collect::<Value>()))),
            ("temperature", temperature),
            ("top_p", top_p),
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
        let usage = &reply["usage"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (message, is_cut, tokens) = match self {
            Self::OpenAi => {
                let choice = &reply["choices"][0];
                let mut message = Value::from(choice["message"].as_object()?.clone());
                message["role"] = "assistant".into();
                (
                    message,
                    choice["finish_reason"] == "length",
                    [usage["prompt_tokens"].as_u64(), usage["completion_tokens"].as_u64()],
                )
            }
            Self::Anthropic => {
                let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
                    .iter()
                    .filter_map(|key| usage[key].as_u64())
                    .reduce(u64::saturating_add);
                let is_cut = reply["stop_reason"] == "max_tokens"
                    || reply["stop_reason"] == "model_context_window_exceeded";
                (
                    json!({ "role": "assistant", "content": reply["content"].as_array()? }),
                    is_cut,
                    [input, usage["output_tokens"].as_u64()],
                )
            }
        };
        let entries = items(&message[self.calls_key()]).enumerate().filter(|(_, entry)| self.is_call(entry));
        let mut calls: Vec<_> = entries
            .map(|(place, entry)| {
                let (name, written) = if self == Self::OpenAi {
                    (&entry["function"]["name"], &entry["function"]["arguments"])
                } else {
                    (&entry["name"], &entry["input"])
                };
                let args = match written.as_str().map(str::trim) {
                    Some("") => Ok(json!({})),
                    Some(json) => exact_json(json).map_err(|error| {
                        (written.clone(), format!("its arguments are not valid JSON ({error})"))
                    }),
                    None => Ok(if written.is_null() { json!({}) } else { written.clone() }),
                };
                let id = Some(text(&entry["id"])).filter(|id| !id.is_empty());
                Call {
                    place,
                    id,
                    name: text(name),
                    args,
                    thought_signature: entry.get("extra_content").cloned(),
                }
            })
            .collect();
        if let Some(last) = calls.last_mut().filter(|_| is_cut) {
            let written = last.args.clone().unwrap_or_else(|(written, _)| written);
            last.args = Err((
                written,
                "the reply was cut off at its length limit, so its arguments may be incomplete".to_owned(),
            ));
        }
        let parts = message["content"].as_array().map_or_else(
            || vec![text(&message["content"])],
            |parts| parts.iter().map(|part| text(&part["text"])).collect(),
        );
        Some(Said { text: parts.concat(), message, calls, tokens })
    }

    fn calls_key(self) -> &'static str {
        if self == Self::OpenAi { "tool_calls" } else { "content" }
    }

    fn is_call(self, entry: &Value) -> bool {
        entry.is_object() && (self == Self::OpenAi || entry["type"] == "tool_use")
    }

    /// The message with just these calls, each with its id and with arguments that parse, so that the provider takes it back.
    pub fn mended(self, mut message: Value, calls: &[Call]) -> Value {
        let Some(entries) = message.get_mut(self.calls_key()).and_then(Value::as_array_mut) else {
            return self.never_empty(message);
        };
        let mend = |(place, mut entry): (usize, Value)| {
            let Some(call) = calls.iter().find(|call| call.place == place) else {
                return (self == Self::Anthropic && !self.is_call(&entry)).then_some(entry);
            };
            entry["id"] = json!(call.id);
            if let Some(signature) = &call.thought_signature {
                entry["extra_content"] = signature.clone();
            }
            let args = call.args.clone().ok().filter(Value::is_object);
            if self == Self::Anthropic && !entry["input"].is_object() {
                entry["input"] = args.unwrap_or(json!({}));
            } else if self == Self::OpenAi
                && (args.is_none()
                    || entry["function"]["arguments"].as_str().is_none_or(|text| text.trim().is_empty()))
            {
                entry["function"] =
                    json!({ "name": call.name, "arguments": args.unwrap_or(json!({})).to_string() });
            }
            Some(entry)
        };
        *entries = std::mem::take(entries).into_iter().enumerate().filter_map(mend).collect();
        self.never_empty(message)
    }

    /// Both providers refuse an empty message, or an empty list of calls, that they themselves sent.
    fn never_empty(self, mut message: Value) -> Value {
        let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == "";
        if is_empty(&message["tool_calls"]) {
            message.as_object_mut().and_then(|fields| fields.shift_remove("tool_calls"));
            if is_empty(&message["content"]) {
                message["content"] = "(nothing)".into();
            }
        }
        message
    }

    pub fn answers(self, answers: Vec<Answer>) -> Vec<Value> {
        let each = answers.into_iter().map(|(id, content, is_error)| match self {
            Self::OpenAi => json!({ "role": "tool", "tool_call_id": id, "content": content }),
            Self::Anthropic => {
                json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error })
            }
        });
        if self == Self::OpenAi {
            each.collect()
        } else {
            vec![json!({ "role": "user", "content": each.collect::<Value>() })]
        }
    }
}
