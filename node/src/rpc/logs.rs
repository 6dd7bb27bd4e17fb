//! `eth_getLogs`.

use alloy_primitives::U64;
use alloy_rpc_types_eth::{Filter, Log};
use gauntlet_chain::archive::{Archive, Landed};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::reader::Tag;
use super::{Failure, Reader, RpcError, refused, shapes};

const MAX_LOGS: usize = 10_000;

/// Which logs a client wants.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct Wanted {
    pub from: Tag,
    pub to: Tag,
    /// Addresses and topics, with no blocks.
    filter: Filter,
}

impl TryFrom<Map<String, Value>> for Wanted {
    type Error = String;

    fn try_from(written: Map<String, Value>) -> Result<Self, String> {
        let written = Value::Object(written);
        let hash = written.get("blockHash").filter(|hash| !hash.is_null());
        let tag = |key| Tag::parse(hash.unwrap_or(&written[key])).map_err(|error| error.message);
        let filter = json!({ "address": written["address"], "topics": written["topics"] });
        let filter = serde_json::from_value(filter).map_err(|error| error.to_string())?;
        Ok(Self { from: tag("fromBlock")?, to: tag("toBlock")?, filter })
    }
}

impl Wanted {
    pub fn among<'a>(&'a self, archive: &'a Archive, landed: &'a [Landed]) -> impl Iterator<Item = Log> + 'a {
        let has_any = |landed: &&Landed| landed.receipt().logs.iter().any(|log| self.filter.matches(log));
        let logs = landed.iter().filter(has_any).flat_map(|landed| shapes::logs(archive, landed));
        logs.filter(|log| self.filter.matches(&log.inner))
    }
}

pub(super) fn find(reader: &mut Reader, wanted: &Wanted) -> Result<Value, Failure> {
    let number = |tag| reader.number(tag)?.ok_or_else(|| refused("unknown block"));
    let (from, mut to) = (number(wanted.from)?, number(wanted.to)?);
    if wanted.to == Tag::Latest {
        // A daemon may start from a block of its own, which it has not been told is the head.
        to = to.max(from);
    }
    if from > to {
        return Err(RpcError::new(
            RpcError::BAD_PARAMS,
            format!("invalid block range: {from} is after {to}"),
        )
        .into());
    }
    reader.heads.logs_read_until = reader.heads.logs_read_until.max(Some(to));
    let mut found = Vec::new();
    // Where a step is one block, the episode's logs are all that there have ever been.
    if reader.is_before_fork(from) && reader.archive.has_block_each_transaction() {
        let last = to.min(reader.archive.world().head().block.number);
        let mut asked = json!(wanted.filter);
        (asked["fromBlock"], asked["toBlock"]) = (json!(U64::from(from)), json!(U64::from(last)));
        if let Value::Array(earlier) = reader.ask_provider("eth_getLogs", json!([asked]))? {
            found = earlier;
        }
    }
    let own = wanted.among(reader.archive, reader.archive.landed_in(from..=to));
    found.extend(own.take(MAX_LOGS + 1).map(|log| json!(log)));
    if found.len() > MAX_LOGS {
        return Err(refused(format!("query returned more than {MAX_LOGS} results; narrow the range")));
    }
    Ok(found.into())
}
