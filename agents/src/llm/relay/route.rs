//! The paths that are relayed: those whose reply depends on the request alone. The key is used for no others.

use crate::llm::api::Api;
use crate::llm::question::Kind;

const OPENAI: &[(&str, Kind)] = &[
    ("chat/completions", Kind::Conversation(Api::OpenAi)),
    ("responses", Kind::Conversation(Api::Responses)),
    ("embeddings", Kind::Embedding),
    ("responses/input_tokens", Kind::Lookup),
    ("moderations", Kind::Lookup),
];
const ANTHROPIC: &[(&str, Kind)] =
    &[("messages", Kind::Conversation(Api::Anthropic)), ("messages/count_tokens", Kind::Lookup)];

pub(super) struct Route<'a> {
    pub kind: Kind,
    /// From the provider's root.
    pub path: &'a str,
    pub query: Option<&'a str>,
}

impl<'a> Route<'a> {
    /// Clients differ on whether the base URL has the `/v1`, so a path may have it or not. The error is for the program.
    pub fn find(api: Api, asked: &'a str, is_post: bool) -> Result<Self, String> {
        let (path, query) = asked.split_once('?').map_or((asked, None), |(path, query)| (path, Some(query)));
        let path = path.trim_matches('/').trim_start_matches("v1/");
        let posts = if api == Api::Anthropic { ANTHROPIC } else { OPENAI };
        let kind = if is_post {
            posts.iter().find(|(known, _)| *known == path).map(|(_, kind)| *kind)
        } else {
            is_about_models(path).then_some(Kind::Lookup)
        };
        kind.map(|kind| Self { kind, path, query }).ok_or_else(|| {
            let method = if is_post { "POST" } else { "GET" };
            let shown: String = path.chars().take(100).collect();
            let known: Vec<_> = posts.iter().map(|(known, _)| *known).collect();
            format!(
                "Gauntlet does not relay {method} /{shown}; with this `models.api` it relays GET /models and POST /{}",
                known.join(", /")
            )
        })
    }
}

/// The list of models, or one of them by a plain name.
fn is_about_models(path: &str) -> bool {
    let is_plain = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    path == "models" || path.strip_prefix("models/").is_some_and(is_plain)
}
