//! Gauntlet's own methods, for an agent's tools.

use gauntlet_agents::{Stop, Turn, reads, signature};
use gauntlet_gate::{Declared, Tool, Toolset, portfolio_json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Request;
use crate::rpc::{Failure, lacking, param, refused};

pub const END_TURN: &str = "end_turn";

/// A tool as an outside program is shown it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offered {
    #[serde(flatten)]
    pub declared: Declared,
    /// False only if it is known not to.
    pub writes: bool,
    /// The keys of its result, where they are known.
    pub returns: Option<String>,
}

impl Offered {
    /// `tool` is `None` for one that is not on the chain.
    pub fn new(declared: Declared, tool: Option<&Tool>) -> Self {
        Self {
            declared,
            writes: tool.is_none_or(Tool::writes),
            returns: tool.map(|tool| tool.returns.to_owned()),
        }
    }

    pub fn end_turn() -> Self {
        let schema = json!({ "type": "object", "description": "Ends this step's turn, and returns when the next one begins." });
        let returns = Some("step, over (true if there is no next one)".to_owned());
        Self { returns, ..Self::new(Declared::new(END_TURN, &schema), None) }
    }

    /// What runs it: a write is invoked.
    pub fn verb(&self) -> &'static str {
        if self.writes { "invoke" } else { "run" }
    }
}

impl Request {
    pub fn ends_turn(&self) -> bool {
        self.method == END_TURN || (self.method == "gauntlet_call" && self.params[0] == END_TURN)
    }

    /// Whether it sends a transaction or a user operation.
    pub(crate) fn sends(&self) -> bool {
        self.method.starts_with("eth_send")
    }

    /// Whether it sends one, or calls a tool that is not known to be a read.
    pub(crate) fn may_write(&self, tools: &Toolset) -> bool {
        let is_write = |tool: &str| tools.get(tool).is_none_or(Tool::writes);
        self.sends() || (self.method == "gauntlet_call" && self.params[0].as_str().is_some_and(is_write))
    }

    /// Answers one that ended a turn, with the step that has begun if any has.
    pub fn resume(self, step: Option<u64>) {
        let result = json!({ "step": step, "over": step.is_none() });
        let answer =
            if self.method == END_TURN { result } else { json!({ "status": "ok", "result": result }) };
        self.answer(Ok(answer));
    }
}

pub(crate) fn answer(turn: &mut Turn, method: &str, params: &Value) -> Result<Value, Failure> {
    match method {
        "gauntlet_agent" => {
            Ok(json!({ "name": turn.name(), "address": turn.address().to_string(), "step": turn.step() }))
        }
        "gauntlet_tools" => {
            let offer = |declared: Declared| {
                let tool = turn.toolset().get(&declared.name);
                Offered::new(declared, tool)
            };
            Ok(json!(turn.tools().into_iter().map(offer).chain([Offered::end_turn()]).collect::<Vec<_>>()))
        }
        "gauntlet_portfolio" => Ok(turn.look(portfolio_json)?),
        "gauntlet_call" => {
            let args = param::<Option<Value>>(params, 1)?.unwrap_or(json!({}));
            Ok(turn.call(&param::<String>(params, 0)?, args)?.to_json())
        }
        "gauntlet_signature" => signature::of(turn, &param::<String>(params, 0)?).map_err(refused),
        "gauntlet_read" => {
            let token = param::<Option<String>>(params, 1)?.unwrap_or_default();
            reads::read(turn, &param::<String>(params, 0)?, &token).map_err(failure)
        }
        "gauntlet_prices" => {
            let prices = reads::prices(turn, &param::<String>(params, 0)?, param(params, 1)?);
            prices.map(Value::from).map_err(failure)
        }
        _ => Err(lacking(method).into()),
    }
}

/// A mistake in a read, such as a token that is not known, is only the asker's.
fn failure(stop: Stop) -> Failure {
    match stop {
        Stop::Crashed(mistake) => refused(mistake),
        other => other.into(),
    }
}
