//! An episode's blocks and receipts, as JSON-RPC shows them. The market and the keeper sign nothing, so only their
//! logs are shown.

use alloy_primitives::{B256, U64, U256, logs_bloom};
use gauntlet_chain::{Block, Head, PRIORITY_FEE, state_file};
use gauntlet_gate::{Blocks, Mined, Signed};
use serde_json::{Value, json};

use super::param;
use crate::RpcError;

pub(super) struct Explorer<'a>(pub &'a Blocks);

impl Explorer<'_> {
    fn latest(&self) -> u64 {
        self.0.latest()
    }

    /// Adds the fields that a transaction and its receipt have in common.
    fn placed(&self, mut fields: Value, mined: &Mined, signed: &Signed) -> Value {
        fields["from"] = json!(signed.from);
        fields["transactionIndex"] = json!(U64::from(mined.index));
        fields["blockNumber"] = json!(U64::from(mined.number));
        fields["blockHash"] = json!(self.hash_of(mined.number));
        fields
    }

    /// `None` for one that nobody signed.
    fn transaction_json(&self, mined: &Mined) -> Option<Value> {
        let signed = mined.signed.as_ref()?;
        let mut fields = signed.transaction.to_json();
        fields["gasPrice"] = json!(U256::from(signed.gas_price));
        Some(self.placed(fields, mined, signed))
    }

    fn hash_of(&self, number: u64) -> B256 {
        if number == self.0.head.block.number { self.0.head.hash } else { Head::invented_hash(number) }
    }

    /// Only the hashes of steps' blocks, and of their parents, are known.
    pub(super) fn number_of(&self, hash: B256) -> Option<u64> {
        let numbers =
            self.0.opened.iter().rev().flat_map(|block| [block.number, block.number.saturating_sub(1)]);
        numbers.into_iter().find(|number| self.hash_of(*number) == hash)
    }

    /// The block that a tag, a number or a hash means.
    pub(super) fn number(&self, tag: &Value) -> Result<u64, RpcError> {
        let tag = tag.get("blockNumber").or(tag.get("blockHash")).unwrap_or(tag);
        let number = match tag.as_str() {
            None if tag.is_null() => Some(self.latest()),
            None => tag.as_u64(),
            Some("latest" | "pending" | "safe" | "finalized") => Some(self.latest()),
            Some("earliest") => Some(0),
            Some(text) => text.parse().map_or_else(
                |_| text.parse::<U64>().ok().map(|number| number.to()),
                |hash| self.number_of(hash),
            ),
        };
        number.ok_or_else(|| RpcError::new(RpcError::BAD_PARAMS, format!("{tag} names no block")))
    }

    /// A block between two steps has the fees of the earlier.
    fn header(&self, number: u64) -> Block {
        let last =
            self.0.opened[self.0.opened.partition_point(|block| block.number <= number).saturating_sub(1)];
        let seconds = number.saturating_sub(last.number) * 10 / self.0.hardfork.blocks_in(10);
        Block { number, time: last.time + seconds, ..last }
    }

    fn in_block(&self, number: u64) -> &[Mined] {
        &self.0.mined[self.0.mined.partition_point(|mined| mined.number < number)
            ..self.0.mined.partition_point(|mined| mined.number <= number)]
    }

    pub(super) fn block(&self, number: Option<u64>, in_full: bool) -> Result<Value, RpcError> {
        let Some(number) = number.filter(|number| *number <= self.latest()) else { return Ok(Value::Null) };
        if number < self.0.opened[0].number {
            return Err(RpcError::new(
                RpcError::REFUSED,
                format!("blocks before the episode's first, {}, are not available", self.0.opened[0].number),
            ));
        }
        let mut block = state_file::header_json(&self.header(number));
        let mined = self.in_block(number);
        let signed = mined.iter().filter(|mined| mined.signed.is_some());
        let shown =
            |mined: &Mined| if in_full { self.transaction_json(mined) } else { Some(json!(mined.hash)) };
        block["transactions"] = signed.filter_map(shown).collect();
        (block["hash"], block["parentHash"]) =
            (json!(self.hash_of(number)), json!(self.hash_of(number.saturating_sub(1))));
        block["gasUsed"] = json!(U64::from(mined.last().map_or(0, |last| last.gas_so_far)));
        block["logsBloom"] = json!(logs_bloom(mined.iter().flat_map(|mined| &mined.receipt.logs)));
        (block["uncles"], block["size"]) = (json!([]), json!("0x0"));
        Ok(block)
    }

    pub(super) fn fee_history(&self, params: &Value) -> Result<Value, RpcError> {
        let newest = self.number(&params[1])?.min(self.latest());
        let oldest = (newest + 1).saturating_sub(param::<U64>(params, 0)?.to::<u64>().clamp(1, 1_024));
        let used = |number| {
            self.in_block(number).last().map_or(0, |last| last.gas_so_far) as f64
                / self.header(number).gas_limit as f64
        };
        let tips = vec![U256::from(PRIORITY_FEE); params[2].as_array().map_or(0, Vec::len).min(100)];
        Ok(json!({
            "oldestBlock": U64::from(oldest),
            "baseFeePerGas": (oldest..=newest + 1).map(|number| U64::from(self.header(number).base_fee)).collect::<Vec<_>>(),
            "gasUsedRatio": (oldest..=newest).map(used).collect::<Vec<_>>(),
            "reward": (oldest..=newest).map(|_| &tips).collect::<Vec<_>>(),
        }))
    }

    fn find(&self, hash: B256) -> Option<&Mined> {
        self.0.mined.iter().rfind(|mined| mined.hash == hash)
    }

    pub(super) fn transaction(&self, hash: B256) -> Value {
        self.find(hash).and_then(|mined| self.transaction_json(mined)).unwrap_or_default()
    }

    pub(super) fn receipt(&self, hash: B256) -> Value {
        let Some(mined @ Mined { signed: Some(signed), receipt, .. }) = self.find(hash) else {
            return Value::Null;
        };
        let transaction = &signed.transaction;
        let to = transaction.call().to;
        let mut fields = self.placed(signed.fee_fields.clone(), mined, signed);
        fields["effectiveGasPrice"] = json!(U256::from(signed.gas_price));
        fields["type"] = json!(U64::from(transaction.kind()));
        fields["to"] = json!(to);
        fields["contractAddress"] = json!(to.is_none().then(|| signed.from.create(transaction.nonce())));
        (fields["transactionHash"], fields["status"]) = (json!(hash), json!(U64::from(receipt.succeeded())));
        (fields["gasUsed"], fields["cumulativeGasUsed"]) =
            (json!(U64::from(receipt.gas_used)), json!(U64::from(mined.gas_so_far)));
        fields["logs"] = (0..receipt.logs.len()).map(|index| self.log(mined, index)).collect();
        fields["logsBloom"] = json!(logs_bloom(&receipt.logs));
        fields
    }

    pub(super) fn log(&self, mined: &Mined, index: usize) -> Value {
        let log = &mined.receipt.logs[index];
        json!({
            "address": log.address, "topics": log.topics(), "data": log.data.data, "removed": false,
            "blockNumber": U64::from(mined.number), "blockHash": self.hash_of(mined.number), "transactionHash": mined.hash,
            "transactionIndex": U64::from(mined.index), "logIndex": U64::from(mined.first_log + index),
        })
    }
}
