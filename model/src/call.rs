//! Tool calls, as a scenario writes them down.

use serde::Deserialize;
use serde_json::Value;

use crate::Span;

#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallSpec {
    pub tool: String,
    #[serde(default = "empty_table")]
    pub args: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Once, at the first step at or after this time.
    At(Span),
    /// At step 0, and once a period from then on.
    Every(Span),
}

#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct PlannedCall {
    pub when: When,
    pub call: CallSpec,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    at: Option<Span>,
    every: Option<Span>,
    tool: String,
    #[serde(default = "empty_table")]
    args: Value,
}

impl TryFrom<Written> for PlannedCall {
    type Error = &'static str;

    fn try_from(Written { at, every, tool, args }: Written) -> Result<Self, Self::Error> {
        let when = match (at, every) {
            (Some(time), None) => When::At(time),
            (None, Some(period)) => When::Every(period),
            _ => return Err("a plan entry has either `at` or `every`"),
        };
        Ok(Self { when, call: CallSpec { tool, args } })
    }
}

/// `{}`, the default for arguments and parameters.
pub fn empty_table() -> Value {
    Value::Object(serde_json::Map::new())
}
