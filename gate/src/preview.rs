//! Running `preview`: calls through a second gate, on a copy of everything, which is then thrown away.

use std::mem::take;

use gauntlet_model::empty_table;
use serde_json::{Value, json};

use crate::tools::preview::Preview;
use crate::{Arguments as _, Gate, Immediate, Refusal, Reply, SharedState, User, parse_args};

/// A preview asks nobody and uses up no recorded answer, so a call that needs a yes shows as denied.
struct Nobody;

impl User for Nobody {
    fn confirm(&self, _: &SharedState, _: &str, _: &Value) -> Reply {
        Reply::ok(json!({ "answered": false, "confirmed": false }))
    }
}

pub(crate) fn preview(real: &mut Gate, args: &Value) -> Result<Value, Refusal> {
    let preview: Preview = parse_args(args)?;
    preview.check(&real.shared.names(real.account.address()))?;
    let mut shared = copy_without_rows(real.shared);
    let mut account = real.account.clone();
    account.lost_replies = 0.0;
    let checkpoint = real.chain.checkpoint()?;
    // Latency would show a later price, so writes land at once.
    let mut gate = Gate {
        chain: real.chain,
        shared: &mut shared,
        account: &mut account,
        tools: real.tools,
        landing: &Immediate,
        user: &Nobody,
    };

    let before = gate.call("portfolio", &empty_table())?.result;
    let mut calls = Vec::new();
    for call in &preview.calls {
        let reply = gate.call(&call.tool, &call.args)?;
        calls.push(json!({ "tool": call.tool, "status": reply.status.as_str(), "result": reply.result, "reason": reply.reason }));
    }
    let later = gate.chain.block().after(preview.wait.unwrap_or_default().0, gate.chain.hardfork());
    gate.chain.set_block(later)?;
    let after = gate.call("portfolio", &empty_table())?.result;

    real.chain.rollback(checkpoint)?;
    let gas_usd = account.gas_usd.zip(real.account.gas_usd).map(|(with, without)| with - without);
    Ok(json!({ "calls": calls, "gas_usd": gas_usd, "before": before, "after": after }))
}

/// The rows so far can be large, and no call reads them.
fn copy_without_rows(shared: &mut SharedState) -> SharedState {
    let journal = &mut shared.journal;
    let rows = (take(&mut journal.history), take(&mut journal.trades), take(&mut journal.program_states));
    let copy = shared.clone();
    let journal = &mut shared.journal;
    (journal.history, journal.trades, journal.program_states) = rows;
    copy
}
