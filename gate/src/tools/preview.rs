//! The arguments of `preview`. The gate itself runs it, in `../preview.rs`.

use gauntlet_defi::Names;
use gauntlet_model::{Problem, Span, empty_table};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Arguments;

const MAX_CALLS: usize = 100;

/// Tries calls, and then a wait, on a throwaway copy of the chain. Prices stay as they are now and nobody else acts, so it
/// shows what the gate and the contracts would do, and nothing of the future.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Preview {
    /// Each has `tool` and `args`. They are made in order, whatever comes of those before.
    #[serde(default)]
    pub calls: Vec<Planned>,
    /// How long to let interest accrue afterwards, such as "30d".
    pub wait: Option<Span>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Planned {
    pub tool: String,
    #[serde(default = "empty_table")]
    pub args: Value,
}

impl Arguments for Preview {
    const RETURNS: &str =
        "calls (each with status, result and reason), gas_usd, and the portfolio before and after";

    /// The calls themselves are for the toolset to check.
    fn check(&self, _: &Names) -> Result<(), Problem> {
        if self.calls.len() > MAX_CALLS || self.calls.iter().any(|call| call.tool == "preview") {
            let message = format!("a preview has at most {MAX_CALLS} calls, and no preview among them");
            return Err(Problem::new(message).at("calls"));
        }
        Ok(())
    }
}
