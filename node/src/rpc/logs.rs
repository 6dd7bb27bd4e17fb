//! `eth_getLogs`, over the episode's own blocks.

use alloy_primitives::{Address, B256};
use serde::Deserialize;
use serde_json::Value;

use super::Explorer;
use crate::RpcError;

const MAX_LOGS: usize = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Filter {
    from_block: Value,
    to_block: Value,
    block_hash: Option<Value>,
    address: Option<Choice<Address>>,
    topics: Option<Vec<Option<Choice<B256>>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Choice<T> {
    One(T),
    AnyOf(Vec<Option<T>>),
}

fn allows<T: PartialEq>(choice: Option<&Choice<T>>, found: Option<&T>) -> bool {
    match choice {
        None => true,
        Some(Choice::One(wanted)) => found == Some(wanted),
        Some(Choice::AnyOf(wanted)) => {
            wanted.is_empty() || wanted.iter().any(|wanted| wanted.is_none() || wanted.as_ref() == found)
        }
    }
}

pub(super) fn find(explorer: &Explorer, filter: &Filter) -> Result<Value, RpcError> {
    let [from, to] = [&filter.from_block, &filter.to_block]
        .map(|tag| explorer.number(filter.block_hash.as_ref().unwrap_or(tag)));
    let blocks = from?..=to?;
    let mut found = Vec::new();
    for mined in explorer.0.mined.iter().filter(|mined| blocks.contains(&mined.number)) {
        for (index, log) in mined.receipt.logs.iter().enumerate() {
            let mut topics = filter.topics.iter().flatten().enumerate();
            if allows(filter.address.as_ref(), Some(&log.address))
                && topics.all(|(place, choice)| allows(choice.as_ref(), log.topics().get(place)))
            {
                found.push(explorer.log(mined, index));
            }
        }
        if found.len() > MAX_LOGS {
            return Err(RpcError::new(
                RpcError::REFUSED,
                format!("query returned more than {MAX_LOGS} results; narrow the range"),
            ));
        }
    }
    Ok(found.into())
}
