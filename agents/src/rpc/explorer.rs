//! An episode's blocks and receipts. Each step is one block, which fills as agents act; those between steps are empty.

use alloy_primitives::{Address, B256, U64, U256, keccak256, logs_bloom};
use gauntlet_chain::{Block, ChainError, Head, PRIORITY_FEE, Receipt, Transaction, View, fees, state_file};
use serde_json::{Value, json};

use super::{RpcError, param};

#[derive(Clone, Debug)]
pub struct Explorer {
    head: Head,
    /// The first block that it knows, and then each step's.
    blocks: Vec<Block>,
    pub(super) mined: Vec<Mined>,
}

#[derive(Clone, Debug)]
pub(super) struct Mined {
    pub number: u64,
    pub hash: B256,
    /// Its place in its block, and that of its first log.
    index: usize,
    first_log: usize,
    gas_so_far: u64,
    pub receipt: Receipt,
    /// Its own fields and Base's for its receipt. The market and the keeper sign nothing, so only their logs are shown.
    signed: Option<[Value; 2]>,
}

impl Explorer {
    pub fn new(chain: &dyn View) -> Self {
        Self { head: chain.head().clone(), blocks: vec![chain.block()], mined: Vec::new() }
    }

    pub fn open_block(&mut self, block: Block) {
        self.blocks.push(block);
    }

    pub(super) fn latest(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.number)
    }

    pub(crate) fn add(&mut self, receipt: &Receipt) {
        let number = self.latest();
        let before = self.mined.last().filter(|last| last.number == number);
        let (index, first_log, gas) = before.map_or((0, 0, 0), |last| {
            (
                last.index + usize::from(last.signed.is_some()),
                last.first_log + last.receipt.logs.len(),
                last.gas_so_far,
            )
        });
        let hash = keccak256(format!("unsigned/{}", self.mined.len()));
        self.mined.push(Mined {
            number,
            hash,
            index,
            first_log,
            gas_so_far: gas + receipt.gas_used,
            receipt: receipt.clone(),
            signed: None,
        });
    }

    /// Says that the last receipt was that of an agent's transaction.
    pub(crate) fn sign_last(
        &mut self,
        chain: &mut dyn View,
        from: Address,
        transaction: &Transaction,
    ) -> Result<(), ChainError> {
        let block_hash = self.hash_of(self.latest());
        let Some(mined) = self.mined.last_mut() else { return Ok(()) };
        let (mut own, mut receipt) =
            (transaction.to_json(), fees::receipt_fields(chain, transaction, &mined.receipt.fees)?);
        let price = json!(U256::from(transaction.gas_price(chain.block().base_fee)));
        (own["gasPrice"], receipt["effectiveGasPrice"]) = (price.clone(), price);
        (receipt["type"], receipt["to"]) = (own["type"].clone(), own["to"].clone());
        receipt["contractAddress"] = json!(own["to"].is_null().then(|| from.create(transaction.nonce())));
        for fields in [&mut own, &mut receipt] {
            (fields["from"], fields["transactionIndex"]) = (json!(from), json!(U64::from(mined.index)));
            (fields["blockNumber"], fields["blockHash"]) =
                (json!(U64::from(mined.number)), json!(block_hash));
        }
        (mined.hash, mined.signed) = (transaction.hash(), Some([own, receipt]));
        Ok(())
    }

    fn hash_of(&self, number: u64) -> B256 {
        if number == self.head.block.number { self.head.hash } else { Head::invented_hash(number) }
    }

    /// Only the hashes of steps' blocks, and of their parents, are known.
    pub(super) fn number_of(&self, hash: B256) -> Option<u64> {
        let numbers =
            self.blocks.iter().rev().flat_map(|block| [block.number, block.number.saturating_sub(1)]);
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
        let last = self.blocks[self.blocks.partition_point(|block| block.number <= number).saturating_sub(1)];
        let seconds = number.saturating_sub(last.number) * 10 / self.head.hardfork().blocks_in(10);
        Block { number, time: last.time + seconds, ..last }
    }

    fn in_block(&self, number: u64) -> &[Mined] {
        &self.mined[self.mined.partition_point(|mined| mined.number < number)
            ..self.mined.partition_point(|mined| mined.number <= number)]
    }

    pub(super) fn block(&self, number: Option<u64>, in_full: bool) -> Result<Value, RpcError> {
        let Some(number) = number.filter(|number| *number <= self.latest()) else { return Ok(Value::Null) };
        if number < self.blocks[0].number {
            return Err(RpcError::new(
                RpcError::REFUSED,
                format!("blocks before the episode's first, {}, are not available", self.blocks[0].number),
            ));
        }
        let (mut block, mined) = (state_file::header_json(&self.header(number)), self.in_block(number));
        let signed = mined.iter().filter_map(|mined| Some(&mined.signed.as_ref()?[0]));
        block["transactions"] = signed.map(|own| if in_full { own } else { &own["hash"] }).cloned().collect();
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

    fn signed(&self, hash: B256) -> Option<(&Mined, &[Value; 2])> {
        self.mined
            .iter()
            .rfind(|mined| mined.hash == hash)
            .and_then(|mined| Some((mined, mined.signed.as_ref()?)))
    }

    pub(super) fn transaction(&self, hash: B256) -> Value {
        self.signed(hash).map(|(_, [own, _])| own.clone()).unwrap_or_default()
    }

    pub(super) fn receipt(&self, hash: B256) -> Value {
        let Some((mined, [_, fields])) = self.signed(hash) else { return Value::Null };
        let (mut fields, receipt) = (fields.clone(), &mined.receipt);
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
