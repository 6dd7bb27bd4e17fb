//! Filters and subscriptions: what one client is watching for, and how far it has been told.

use std::collections::BTreeMap;
use std::time::Instant;

use alloy_primitives::U64;
use gauntlet_chain::archive::Landed;
use serde_json::{Value, json};

use super::logs::{self, Wanted};
use super::reader::Tag;
use super::{Failure, Reader, RpcError, blocks, param, refused, shapes};

/// Makes the filter behind a subscription, from the parameters of `eth_subscribe`.
pub(crate) const SUBSCRIBE: &str = "gauntlet_subscribe";
/// As `eth_getFilterChanges`, but answered only once there are some.
pub(crate) const NEWS: &str = "gauntlet_news";
/// One more ends the one that has gone longest unasked.
const MAX_FILTERS: usize = 1_000;

enum Kind {
    Logs(Box<Wanted>),
    BlockHashes,
    /// Those of the present step. Of earlier ones none is told, as by a node that is catching up.
    Heads,
    /// Nothing waits in public on Base, so these are the signed ones, as they land.
    Transactions {
        in_full: bool,
    },
}

struct Filter {
    kind: Kind,
    /// How many of the archive's blocks, or else of its transactions, are behind it.
    told: usize,
    asked_at: Instant,
    /// Whether a daemon's turn waits for it to be polled. Clients leave filters behind.
    is_awaited: bool,
    is_subscription: bool,
}

impl Filter {
    fn watches_blocks(&self) -> bool {
        matches!(self.kind, Kind::BlockHashes | Kind::Heads)
    }

    /// How many there are that the client may be told of.
    fn visible(&self, reader: &Reader) -> usize {
        let head = reader.head();
        if self.watches_blocks() {
            reader.archive.blocks().partition_point(|block| block.header.number <= head)
        } else {
            reader.archive.landed_in(0..=head).len()
        }
    }

    fn changes(&self, reader: &mut Reader) -> Result<Vec<Value>, Failure> {
        let new = self.told..self.visible(reader).max(self.told);
        let archive = &*reader.archive;
        let landed = || archive.landed().get(new.clone()).unwrap_or_default();
        let new_blocks = archive.blocks().get(new.clone()).unwrap_or_default();
        Ok(match &self.kind {
            Kind::BlockHashes => new_blocks.iter().map(|block| json!(block.hash)).collect(),
            Kind::Heads => {
                let now = new_blocks.last().map_or(0, |newest| newest.header.time);
                // A daemon may act on each, so it is told of one.
                let most = if reader.heads.is_held() { 1 } else { usize::MAX };
                let present = new_blocks.iter().rev().take(most).take_while(|block| block.header.time == now);
                let present: Vec<_> = present.copied().collect();
                present.iter().rev().map(|block| Ok(json!(blocks::header(reader, block)?))).collect::<Result<
                    _,
                    Failure,
                >>(
                )?
            }
            Kind::Logs(wanted) => {
                let bound = |tag, otherwise| if let Tag::Number(number) = tag { number } else { otherwise };
                let range = bound(wanted.from, 0)..=bound(wanted.to, u64::MAX);
                let logs = wanted.among(archive, landed());
                logs.filter(|log| log.block_number.is_some_and(|number| range.contains(&number)))
                    .map(|log| json!(log))
                    .collect()
            }
            Kind::Transactions { in_full } => {
                let shown = |landed: &Landed| -> Result<_, Failure> {
                    Ok(if *in_full {
                        json!(shapes::transaction(archive, landed)?)
                    } else {
                        json!(landed.hash)
                    })
                };
                landed()
                    .iter()
                    .filter(|landed| !landed.shown().is_deposit())
                    .map(shown)
                    .collect::<Result<_, _>>()?
            }
        })
    }
}

#[derive(Default)]
pub(crate) struct Filters {
    by_id: BTreeMap<U64, Filter>,
    made: u64,
    /// While it is set, a new filter is told of the head, and of the logs after this block.
    new_ones_start_after: Option<u64>,
}

impl Filters {
    /// `None` for a method that is not about filters.
    pub fn answer(
        &mut self,
        reader: &mut Reader,
        method: &str,
        params: &Value,
    ) -> Result<Option<Value>, Failure> {
        Ok(Some(match method {
            "eth_newFilter" => self.add(reader, Kind::Logs(param(params, 0)?), false),
            "eth_newBlockFilter" => self.add(reader, Kind::BlockHashes, false),
            "eth_newPendingTransactionFilter" => {
                self.add(reader, Kind::Transactions { in_full: params[0] == true }, false)
            }
            SUBSCRIBE => self.add(reader, subscription(params)?, true),
            "eth_uninstallFilter" => self.by_id.remove(&param(params, 0)?).is_some().into(),
            "eth_getFilterChanges" | NEWS => {
                let filter = self.find(params)?;
                if filter.watches_blocks() {
                    reader.ask_for_head();
                }
                let changes = filter.changes(reader)?;
                filter.told = filter.visible(reader).max(filter.told);
                changes.into()
            }
            "eth_getFilterLogs" => match &self.find(params)?.kind {
                Kind::Logs(wanted) => logs::find(reader, wanted)?,
                _ => return Err(refused("that filter is not of logs")),
            },
            _ => return Ok(None),
        }))
    }

    fn find(&mut self, params: &Value) -> Result<&mut Filter, Failure> {
        let filter = self.by_id.get_mut(&param(params, 0)?).ok_or_else(|| refused("filter not found"))?;
        (filter.asked_at, filter.is_awaited) = (Instant::now(), true);
        Ok(filter)
    }

    fn add(&mut self, reader: &Reader, kind: Kind, is_subscription: bool) -> Value {
        if self.by_id.len() >= MAX_FILTERS {
            let idlest = self.by_id.iter().min_by_key(|(_, filter)| filter.asked_at).map(|(id, _)| *id);
            self.by_id.retain(|id, _| Some(*id) != idlest);
        }
        let mut filter =
            Filter { kind, told: 0, asked_at: Instant::now(), is_awaited: true, is_subscription };
        // As on anvil, one that starts from a given block is first told what it has missed.
        let starts_earlier =
            matches!(&filter.kind, Kind::Logs(wanted) if matches!(wanted.from, Tag::Number(_)));
        if is_subscription || !starts_earlier {
            filter.told = match self.new_ones_start_after {
                Some(_) if filter.watches_blocks() => filter.visible(reader).saturating_sub(1),
                Some(seen) => reader.archive.landed_in(0..=seen).len(),
                None => filter.visible(reader),
            };
        }
        self.made += 1;
        self.by_id.insert(U64::from(self.made), filter);
        json!(U64::from(self.made))
    }

    pub fn has_subscription(&self) -> bool {
        self.by_id.values().any(|filter| filter.is_subscription)
    }

    pub fn subscribes_to_heads(&self) -> bool {
        self.by_id.values().any(|filter| matches!(filter.kind, Kind::Heads))
    }

    pub fn watches_logs(&self) -> bool {
        self.by_id.values().any(|filter| !filter.watches_blocks())
    }

    pub fn start_new_ones_after(&mut self, block: Option<u64>) {
        self.new_ones_start_after = block;
    }

    /// Until each is asked again.
    pub fn stop_waiting(&mut self) {
        self.by_id.values_mut().for_each(|filter| filter.is_awaited = false);
    }

    /// Whether any that is awaited has something to tell.
    pub fn has_untold(&self, reader: &mut Reader) -> Result<bool, Failure> {
        for filter in self.by_id.values().filter(|filter| filter.is_awaited) {
            if !filter.changes(reader)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// After the chain has gone back, each goes on from its new head.
    pub fn rewind(&mut self, reader: &Reader) {
        self.by_id.values_mut().for_each(|filter| filter.told = filter.visible(reader));
    }
}

fn subscription(params: &Value) -> Result<Kind, RpcError> {
    match param::<String>(params, 0)?.as_str() {
        "newHeads" => Ok(Kind::Heads),
        "logs" if params[1].is_null() => param(&json!([{}]), 0).map(Kind::Logs),
        "logs" => param(params, 1).map(Kind::Logs),
        "newPendingTransactions" => Ok(Kind::Transactions { in_full: params[1] == true }),
        other => Err(RpcError::new(
            RpcError::BAD_PARAMS,
            format!(
                "there is no subscription `{other}`; there are newHeads, logs and newPendingTransactions"
            ),
        )),
    }
}
