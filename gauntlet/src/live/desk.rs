//! What an agent's endpoint answers: the chain's own methods, and Gauntlet's for tools.

use gauntlet_agents::Turn;
use gauntlet_agents::rpc::{self, Failure, param};
use gauntlet_agents::tools::{Declared, Tool};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Request;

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
    pub fn new(declared: Declared) -> Self {
        let tool = Tool::named(&declared.name).ok();
        Self {
            declared,
            writes: tool.is_none_or(Tool::writes),
            returns: tool.map(|tool| tool.returns.to_owned()),
        }
    }

    pub fn end_turn() -> Self {
        let schema = json!({ "type": "object", "description": "Ends this step's turn, and returns when the next one begins." });
        let returns = Some("step, over (true if there is no next one)".to_owned());
        Self { returns, ..Self::new(Declared::new(END_TURN, &schema)) }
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

    /// Answers one that ended a turn, with the step that has begun if any has.
    pub fn resume(self, step: Option<u64>) {
        let result = json!({ "step": step, "over": step.is_none() });
        let answer =
            if self.method == END_TURN { result } else { json!({ "status": "ok", "result": result }) };
        self.answer(Ok(answer));
    }
}

pub(super) fn answer(turn: &mut Turn, Request { method, params, .. }: &Request) -> Result<Value, Failure> {
    match method.as_str() {
        "gauntlet_agent" => {
            Ok(json!({ "name": turn.name(), "address": turn.address().to_string(), "step": turn.step() }))
        }
        "gauntlet_tools" => Ok(json!(
            turn.tools().into_iter().map(Offered::new).chain([Offered::end_turn()]).collect::<Vec<_>>()
        )),
        "gauntlet_portfolio" => rpc::portfolio(turn),
        "gauntlet_call" => {
            let args = param::<Option<Value>>(params, 1)?.unwrap_or(json!({}));
            Ok(turn.call(&param::<String>(params, 0)?, args)?.to_json())
        }
        _ => rpc::answer(turn, method, params),
    }
}
