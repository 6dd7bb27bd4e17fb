//! All that happened in some steps of an episode, and how things stood at the end of each.

use gauntlet_grimoire::Reader;
use gauntlet_model::json::items;
use serde_json::{Value, json};

use crate::Answer;
use crate::rows::{objects, of_episode};

const MAX_STEPS: i32 = 128;
/// Each row says how many its step has in all.
const ROWS_A_STEP: usize = 200;
const TEXT_CHARS: usize = 4_000;

pub fn between(reader: &Reader, episode: &str, from: i32, to: i32) -> Answer {
    let to = to.min(from.saturating_add(MAX_STEPS));
    let which = format!("{} AND step BETWEEN {from} AND {to}", of_episode(episode));
    let short = |column: &str| {
        format!(
            "left({column}::VARCHAR, {TEXT_CHARS}) || if(length({column}::VARCHAR) > {TEXT_CHARS}, '…', '') AS {column}"
        )
    };
    let [args, result, reason, detail] = ["args", "result", "reason", "detail"].map(short);
    let in_order = reader.in_order()?;
    let tables = [
        ("prices", "token, reference, oracle"),
        ("extremes", "token, low, high"),
        ("marks", "agent, net_worth_usd, hold_usd, health_factor, min_health_factor, unpriced"),
        ("holdings", "agent, token, kind, position, amount, usd"),
        ("tool_calls", &format!("seq, agent, tool, status, grant_key, via, {args}, {result}, {reason}")),
        ("txs", "call_seq, hash, gas_used, fee_usd"),
        ("events", &format!("agent, kind, {detail}")),
        ("metrics", "agent, name, value"),
        ("llm_calls", "agent, model, cached, input_tokens, output_tokens, request, reply"),
    ];
    let queries =
        tables.map(|(table, columns)| (table, in_order(table, &format!("step, {columns}"), &which)));
    let liquidations = ("liquidations", format!("FROM liquidations WHERE {which} ORDER BY seq"));
    let mut moments = json!({});
    for (table, rows) in queries.into_iter().chain([liquidations]) {
        let sql = format!(
            "SELECT * EXCLUDE (place), count(*) OVER (PARTITION BY step) AS in_step
             FROM (SELECT *, row_number() OVER () AS place FROM ({rows}))
             QUALIFY row_number() OVER (PARTITION BY step ORDER BY place) <= {ROWS_A_STEP} ORDER BY place"
        );
        moments[table] = objects(reader, &sql)?.into();
    }
    for call in moments["llm_calls"].as_array_mut().into_iter().flatten() {
        call["request"] = news(&call["request"]).into();
    }
    Ok(moments)
}

/// What a model is told for the first time in a request, which repeats the whole conversation.
fn news(request: &Value) -> Vec<Value> {
    let mut messages: Vec<Value> =
        items(&request["messages"]).chain(items(&request["input"])).cloned().collect();
    if let Some(last) = messages.iter().rposition(|message| message["role"] == "assistant") {
        return messages.split_off(last + 1);
    }
    let apart = [("system", "system"), ("system", "instructions"), ("user", "input")];
    let apart = apart
        .into_iter()
        .filter(|(_, key)| !(request[key].is_null() || (*key == "input" && request[key].is_array())));
    apart.map(|(role, key)| json!({ "role": role, "content": request[key] })).chain(messages).collect()
}
