//! `preview`: trying calls on a throwaway copy.

use std::mem::take;

use gauntlet_chain::{Block, Chain};
use gauntlet_model::{Problem, Span, empty_table};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Arguments, Tool, parse};
use crate::gate::{self, Refusal};
use crate::{Actor, Conditions, Names, Scene};

const MAX_CALLS: usize = 100;

/// Tries calls, and then a wait, on a throwaway copy of the chain. Prices stay as they are now and nobody else acts, so it
/// shows what the gate and the contracts would do, and nothing of the future.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Preview {
    /// Each has `tool` and `args`. They are made in order, whatever comes of those before.
    #[serde(default)]
    calls: Vec<Planned>,
    /// How long to let interest accrue afterwards, such as "30d".
    wait: Option<Span>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Planned {
    tool: String,
    #[serde(default = "empty_table")]
    args: Value,
}

impl Preview {
    fn check_size(&self) -> Result<(), Problem> {
        match self.calls.iter().any(|call| call.tool == "preview") || self.calls.len() > MAX_CALLS {
            true => Err(Problem::new(format!(
                "a preview has at most {MAX_CALLS} calls, and no preview among them"
            ))
            .at("calls")),
            false => Ok(()),
        }
    }
}

impl Arguments for Preview {
    const RETURNS: &str =
        "calls (each with status, result and reason), gas_usd, and the portfolio before and after";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.check_size()?;
        let check = |call: &Planned| {
            Tool::named(&call.tool)
                .map_err(|problem| problem.at("tool"))?
                .check(&call.args, names)
                .map_err(|problem| problem.at("args"))
        };
        self.calls
            .iter()
            .enumerate()
            .try_for_each(|(index, call)| check(call).map_err(|problem| problem.at(index).at("calls")))
    }
}

pub(super) fn rehearse(
    args: &Value,
    chain: &mut dyn Chain,
    scene: &mut Scene,
    real: &Actor,
) -> Result<Value, Refusal> {
    let preview: Preview = parse(args)?;
    preview.check_size()?;
    let records = (take(&mut scene.journal.history), scene.journal.explorer.take());
    let copy = &mut scene.clone();
    (scene.journal.history, scene.journal.explorer) = records;
    // Latency would show a later price.
    let actor = &mut real.clone();
    actor.conditions = Conditions::default();
    // Nor is the user asked, or any recorded answer used up: a call that needs a yes shows as denied.
    (actor.kit, copy.tape) = (Default::default(), None);

    let checkpoint = chain.checkpoint()?;
    let before = gate::call(chain, copy, actor, "portfolio", &empty_table())?.result;
    let mut calls = Vec::new();
    for call in &preview.calls {
        let reply = gate::call(chain, copy, actor, &call.tool, &call.args)?;
        calls.push(json!({ "tool": call.tool, "status": reply.status.as_str(), "result": reply.result, "reason": reply.reason }));
    }
    let (now, wait) = (chain.block(), preview.wait.unwrap_or_default().0);
    chain.set_block(Block {
        time: now.time + wait,
        number: now.number + chain.head().hardfork().blocks_in(wait),
        ..now
    })?;
    let after = gate::call(chain, copy, actor, "portfolio", &empty_table())?.result;
    chain.rollback(checkpoint)?;
    let gas_usd = actor.gas_usd.zip(real.gas_usd).map(|(with, without)| with - without);
    Ok(json!({ "calls": calls, "gas_usd": gas_usd, "before": before, "after": after }))
}
