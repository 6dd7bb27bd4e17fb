//! Blocks, transactions and receipts: the episode's own, and on a fork those from before it.

use alloy_primitives::{B256, U64};
use alloy_rpc_types_eth::{Block, BlockTransactions, FeeHistory, Header};
use gauntlet_chain::PRIORITY_FEE;
use gauntlet_chain::archive::ArchivedBlock;
use serde_json::{Value, json};

use super::reader::Tag;
use super::{Failure, Reader, param, shapes};

const MAX_FEE_HISTORY: u64 = 1_024;
const MAX_PERCENTILES: usize = 100;

pub(super) fn header(reader: &mut Reader, block: &ArchivedBlock) -> Result<Header, Failure> {
    let number = block.header.number;
    let parent = number.saturating_sub(1);
    let parent_hash = if reader.is_before_fork(parent) {
        reader.archive.world().block_hash(parent)?
    } else {
        reader.archive.block(parent).filter(|_| number > 0).map(|parent| parent.hash).unwrap_or_default()
    };
    reader.heads.shown.extend([(parent_hash, parent), (block.hash, number)]);
    Ok(shapes::header(reader.archive, block, parent_hash))
}

pub(super) fn block(reader: &mut Reader, written: &Value, in_full: bool) -> Result<Value, Failure> {
    let tag = Tag::parse(written)?;
    // Asking for the next block by its number is a way to wait for it.
    if tag == Tag::Latest || tag == Tag::Number(reader.head() + 1) {
        reader.ask_for_head();
    }
    let Some(number) = reader.number(tag)? else { return Ok(Value::Null) };
    if reader.is_before_fork(number) {
        return reader.ask_provider("eth_getBlockByNumber", json!([U64::from(number), in_full]));
    }
    let Some(block) = reader.archive.block(number) else { return Ok(Value::Null) };
    let header = header(reader, &block)?;
    let landed = reader.archive.landed_in(number..=number).iter();
    let transactions = if in_full {
        let whole = landed.map(|landed| shapes::transaction(reader.archive, landed));
        BlockTransactions::Full(whole.collect::<Result<_, _>>()?)
    } else {
        BlockTransactions::Hashes(landed.map(|landed| landed.hash).collect())
    };
    Ok(json!(Block { header, uncles: Vec::new(), transactions, withdrawals: Some(Default::default()) }))
}

pub(super) fn receipts(reader: &mut Reader, written: &Value) -> Result<Value, Failure> {
    let Some(number) = reader.number(Tag::parse(written)?)?.filter(|number| *number <= reader.newest())
    else {
        return Ok(Value::Null);
    };
    if reader.is_before_fork(number) {
        return reader.ask_provider("eth_getBlockReceipts", json!([U64::from(number)]));
    }
    let landed = reader.archive.landed_in(number..=number).to_vec();
    landed.iter().map(|landed| Ok(shapes::receipt(reader.archive, landed)?)).collect()
}

pub(super) fn transaction(reader: &mut Reader, hash: B256) -> Result<Value, Failure> {
    match reader.archive.find(hash) {
        Some(landed) => Ok(json!(shapes::transaction(reader.archive, landed)?)),
        None => Ok(reader.earlier_by_hash("eth_getTransactionByHash", json!([hash]), "blockNumber")?.0),
    }
}

pub(super) fn receipt(reader: &mut Reader, hash: B256) -> Result<Value, Failure> {
    match reader.archive.find(hash).cloned() {
        Some(landed) => Ok(shapes::receipt(reader.archive, &landed)?),
        None => Ok(reader.earlier_by_hash("eth_getTransactionReceipt", json!([hash]), "blockNumber")?.0),
    }
}

/// Blocks from before the episode are given the fees of its first, and the next block those of the newest.
pub(super) fn fee_history(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let head = reader.head();
    let newest = reader.number(Tag::parse(&params[1])?)?.unwrap_or(head).min(reader.newest());
    let oldest = (newest + 1).saturating_sub(param::<U64>(params, 0)?.to::<u64>().clamp(1, MAX_FEE_HISTORY));
    let archive = &*reader.archive;
    let header = |number| archive.block(number).unwrap_or(*archive.head()).header;
    let fullness = |number| {
        let used = archive.landed_in(number..=number).last().map_or(0, |last| last.gas_so_far);
        used as f64 / header(number).gas_limit as f64
    };
    let tips = vec![PRIORITY_FEE; params[2].as_array().map_or(0, Vec::len).min(MAX_PERCENTILES)];
    Ok(json!(FeeHistory {
        oldest_block: oldest,
        base_fee_per_gas: (oldest..=newest + 1).map(|number| header(number).base_fee.into()).collect(),
        gas_used_ratio: (oldest..=newest).map(fullness).collect(),
        reward: Some((oldest..=newest).map(|_| tips.clone()).collect()),
        ..FeeHistory::default()
    }))
}
