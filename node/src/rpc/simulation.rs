//! `eth_simulateV1`: calls in a row, in blocks that follow one of the chain's.

use alloy_consensus::transaction::Recovered;
use alloy_consensus::{SignableTransaction, TxEip1559, TxEnvelope};
use alloy_primitives::{B256, Signature, U256, keccak256, logs_bloom};
use alloy_rpc_types_eth::simulate::{
    SimBlock, SimCallResult, SimulateError, SimulatePayload, SimulatedBlock,
};
use alloy_rpc_types_eth::{BlockTransactions, Log, TransactionRequest};
use gauntlet_chain::{Block, Chain, Embedded, GAS_LIMIT, Output, Transaction, View};
use gauntlet_defi::Catalog;
use serde_json::{Value, json};

use super::calls::{require_funds, returned};
use super::{Failure, Reader, RpcError, shapes};

const MAX_BLOCKS: u64 = 256;
const MAX_GAS: u64 = 500_000_000;
const SECONDS_A_BLOCK: u64 = 2;

// The codes that the method's specification gives these faults.
const NONCE_TOO_LOW: i64 = -38010;
const NONCE_TOO_HIGH: i64 = -38011;
const FEE_TOO_LOW: i64 = -38012;
const NUMBER_OUT_OF_ORDER: i64 = -38020;
const TIME_OUT_OF_ORDER: i64 = -38021;
const OVER_LIMIT: i64 = -38026;
const VM_ERROR: i32 = -32015;

struct Simulation<'a> {
    chain: Embedded,
    catalog: &'a Catalog,
    payload: &'a SimulatePayload,
    parent_hash: B256,
    gas_used: u64,
}

pub(super) fn simulate(
    reader: &mut Reader,
    payload: SimulatePayload,
    base: &Value,
) -> Result<Value, Failure> {
    let chain = reader.state_at(base)?;
    let first = chain.block().number;
    let parent_hash = reader.archive.block(first).map(|block| block.hash).unwrap_or_default();
    let mut simulation =
        Simulation { chain, catalog: &reader.catalog, payload: &payload, parent_hash, gas_used: 0 };
    let mut blocks = Vec::new();
    for wanted in &payload.block_state_calls {
        let last = simulation.chain.block().number;
        let number = wanted.block_overrides.as_ref().and_then(|block| block.number);
        let number = number.map_or(last + 1, |number| number.saturating_to());
        if number <= last {
            return Err(
                RpcError::new(NUMBER_OUT_OF_ORDER, format!("block {number} does not follow {last}")).into()
            );
        }
        if number - first > MAX_BLOCKS {
            return Err(
                RpcError::new(OVER_LIMIT, format!("a simulation has at most {MAX_BLOCKS} blocks")).into()
            );
        }
        for _ in last + 1..number {
            blocks.push(simulation.block(&SimBlock::default())?);
        }
        blocks.push(simulation.block(wanted)?);
    }
    Ok(json!(blocks))
}

impl Simulation<'_> {
    fn block(&mut self, wanted: &SimBlock) -> Result<SimulatedBlock, Failure> {
        let parent = self.chain.block();
        self.chain.set_block(Block {
            number: parent.number + 1,
            time: parent.time.saturating_add(SECONDS_A_BLOCK),
            ..parent
        })?;
        self.chain.override_block(&wanted.block_overrides.clone().unwrap_or_default())?;
        self.chain.override_state(wanted.state_overrides.clone().unwrap_or_default())?;
        let block = self.chain.block();
        if block.time <= parent.time {
            let why = format!("the time {} does not follow {}", block.time, parent.time);
            return Err(RpcError::new(TIME_OUT_OF_ORDER, why).into());
        }
        let hash = keccak256(self.parent_hash);
        let mut header = shapes::bare_header(&block, hash, self.parent_hash, self.chain.hardfork());
        self.parent_hash = hash;

        let (mut calls, mut transactions) = (Vec::<SimCallResult>::new(), Vec::new());
        let mut log_indices = 0..;
        for (index, request) in (0..).zip(&wanted.calls) {
            let unsigned = self.checked(request)?;
            let mut call = self.run(request)?;
            for log in &mut call.logs {
                (log.block_hash, log.block_number) = (Some(hash), Some(block.number));
                (log.transaction_hash, log.transaction_index) = (Some(*unsigned.tx_hash()), Some(index));
                (log.block_timestamp, log.log_index) = (Some(block.time), log_indices.next());
            }
            calls.push(call);
            transactions.push(alloy_rpc_types_eth::Transaction {
                inner: Recovered::new_unchecked(unsigned, request.from.unwrap_or_default()),
                block_hash: Some(hash),
                block_number: Some(block.number),
                block_timestamp: Some(block.time),
                transaction_index: Some(index),
                effective_gas_price: Some(0),
            });
        }
        header.inner.gas_used = calls.iter().map(|call| call.gas_used).sum();
        header.inner.logs_bloom = logs_bloom(calls.iter().flat_map(|call| &call.logs).map(|log| &log.inner));
        let mut transactions = BlockTransactions::Full(transactions);
        if !self.payload.return_full_transactions {
            transactions.convert_to_hashes();
        }
        let withdrawals = Some(Default::default());
        Ok(SimulatedBlock {
            inner: alloy_rpc_types_eth::Block { header, uncles: Vec::new(), transactions, withdrawals },
            calls,
        })
    }

    /// The transaction that a call is shown as.
    fn checked(&mut self, request: &TransactionRequest) -> Result<TxEnvelope, Failure> {
        require_funds(&mut self.chain, request)?;
        let next = self.chain.account(request.from.unwrap_or_default())?.nonce;
        let nonce = request.nonce.unwrap_or(next);
        let fee = request.fee_cap().unwrap_or_default();
        let fault = match nonce.cmp(&next) {
            std::cmp::Ordering::Less => Some((NONCE_TOO_LOW, "nonce too low")),
            std::cmp::Ordering::Greater => Some((NONCE_TOO_HIGH, "nonce too high")),
            _ => (fee < self.chain.block().base_fee.into())
                .then_some((FEE_TOO_LOW, "max fee per gas less than block base fee")),
        };
        if let Some((code, why)) = fault.filter(|_| self.payload.validation) {
            return Err(RpcError::new(code, why).into());
        }
        let unsigned = TxEip1559 {
            chain_id: self.chain.head().chain_id,
            nonce,
            gas_limit: request.gas.unwrap_or(GAS_LIMIT),
            max_fee_per_gas: fee,
            max_priority_fee_per_gas: request.max_priority_fee_per_gas.unwrap_or_default(),
            to: request.to.unwrap_or_default(),
            value: request.value.unwrap_or_default(),
            access_list: request.access_list.clone().unwrap_or_default(),
            input: request.input.input().cloned().unwrap_or_default(),
        };
        Ok(unsigned.into_signed(Signature::new(U256::ZERO, U256::ZERO, false)).into())
    }

    fn run(&mut self, request: &TransactionRequest) -> Result<SimCallResult, Failure> {
        let transaction = Transaction::hypothetical(request, self.chain.head().chain_id);
        let tried = self.chain.try_and_keep(&transaction, self.payload.trace_transfers)?;
        self.gas_used += tried.gas_used;
        if self.gas_used > MAX_GAS {
            return Err(RpcError::new(OVER_LIMIT, format!("a simulation has at most {MAX_GAS} gas")).into());
        }
        let (return_data, code) = match &tried.output {
            Output::Returned(data) | Output::Reverted(data) => (data.clone(), 3),
            Output::Halted(_) => (Default::default(), VM_ERROR),
        };
        let error = returned(self.catalog, &tried.output).err();
        Ok(SimCallResult {
            logs: tried.logs.into_iter().map(|inner| Log { inner, ..Log::default() }).collect(),
            gas_used: tried.gas_used,
            max_used_gas: None,
            status: error.is_none(),
            error: error.map(|error| SimulateError {
                code,
                message: error.message,
                data: Some(return_data.clone()),
            }),
            return_data,
        })
    }
}
