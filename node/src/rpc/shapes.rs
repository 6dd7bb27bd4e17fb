//! Blocks, transactions, receipts and logs, in the types that Base's own node writes them from.

use alloy_consensus::proofs::ordered_trie_root_with_encoder;
use alloy_consensus::transaction::{Recovered, TransactionInfo};
use alloy_consensus::{EMPTY_ROOT_HASH, Receipt, ReceiptWithBloom};
use alloy_eips::eip2718::Decodable2718;
use alloy_eips::eip7685::EMPTY_REQUESTS_HASH;
use alloy_primitives::{Address, B256, U256, logs_bloom};
use alloy_rpc_types_eth::{Header, Log, TransactionReceipt};
use gauntlet_chain::archive::{Archive, ArchivedBlock, Landed};
use gauntlet_chain::{Block, ChainError, Hardfork, fees};
use op_alloy_consensus::transaction::{OpDepositInfo, OpTransactionInfo};
use op_alloy_consensus::{OpDepositReceipt, OpReceipt, OpTxEnvelope, OpTxType};
use op_alloy_rpc_types::{OpTransactionReceipt, Transaction};
use serde_json::{Value, json};

/// A header with no transactions. No trie of the state or of receipts is kept, so those roots say nothing.
pub(super) fn bare_header(block: &Block, hash: B256, parent_hash: B256, hardfork: Hardfork) -> Header {
    let inner = alloy_consensus::Header {
        parent_hash,
        number: block.number,
        timestamp: block.time,
        beneficiary: block.coinbase,
        gas_limit: block.gas_limit,
        mix_hash: block.prevrandao,
        base_fee_per_gas: Some(block.base_fee),
        withdrawals_root: Some(EMPTY_ROOT_HASH),
        blob_gas_used: Some(0),
        excess_blob_gas: Some(0),
        parent_beacon_block_root: Some(B256::ZERO),
        requests_hash: (hardfork >= Hardfork::Isthmus).then_some(EMPTY_REQUESTS_HASH),
        ..Default::default()
    };
    Header { hash, inner, total_difficulty: Some(U256::ZERO), size: Some(U256::ZERO) }
}

pub(super) fn header(archive: &Archive, block: &ArchivedBlock, parent_hash: B256) -> Header {
    let landed = archive.landed_in(block.header.number..=block.header.number);
    let mut header = bare_header(&block.header, block.hash, parent_hash, archive.world().hardfork());
    header.size = Some(U256::from(landed.iter().map(|landed| landed.encoded().len()).sum::<usize>()));
    header.inner.gas_used = landed.last().map_or(0, |last| last.gas_so_far);
    header.inner.logs_bloom = logs_bloom(landed.iter().flat_map(|landed| &landed.receipt().logs));
    header.inner.transactions_root =
        ordered_trie_root_with_encoder(landed, |landed, bytes| bytes.extend_from_slice(&landed.encoded()));
    header
}

fn place(archive: &Archive, landed: &Landed) -> TransactionInfo {
    let block = archive.block(landed.block);
    TransactionInfo {
        hash: Some(landed.hash),
        index: Some(landed.index),
        block_hash: block.map(|block| block.hash),
        block_number: Some(landed.block),
        base_fee: block.map(|block| block.header.base_fee),
        block_timestamp: block.map(|block| block.header.time),
    }
}

fn envelope(encoded: &[u8]) -> Result<OpTxEnvelope, ChainError> {
    OpTxEnvelope::decode_2718_exact(encoded)
        .map_err(|error| ChainError::Engine(format!("a transaction could not be shown: {error}")))
}

/// One that is in no block yet.
pub(super) fn pending_transaction(encoded: &[u8], from: Address) -> Result<Value, ChainError> {
    let signed = Recovered::new_unchecked(envelope(encoded)?, from);
    Ok(json!(Transaction::from_transaction(signed, OpTransactionInfo::default())))
}

pub(super) fn transaction(archive: &Archive, landed: &Landed) -> Result<Transaction, ChainError> {
    let signed = Recovered::new_unchecked(envelope(&landed.encoded())?, landed.shown().call().from);
    let is_deposit = landed.shown().is_deposit();
    let deposit_meta = OpDepositInfo {
        deposit_nonce: is_deposit.then_some(landed.nonce()),
        deposit_receipt_version: is_deposit.then_some(1),
    };
    Ok(Transaction::from_transaction(
        signed,
        OpTransactionInfo { inner: place(archive, landed), deposit_meta },
    ))
}

pub(super) fn logs(archive: &Archive, landed: &Landed) -> impl Iterator<Item = Log> {
    let place = place(archive, landed);
    (landed.first_log..).zip(&landed.receipt().logs).map(move |(index, log)| Log {
        inner: log.clone(),
        block_hash: place.block_hash,
        block_number: place.block_number,
        block_timestamp: place.block_timestamp,
        transaction_hash: place.hash,
        transaction_index: place.index,
        log_index: Some(index),
        removed: false,
    })
}

pub(super) fn receipt(archive: &mut Archive, landed: &Landed) -> Result<Value, ChainError> {
    let (place, shown, outcome) = (place(archive, landed), landed.shown(), landed.receipt());
    let inner = Receipt {
        status: outcome.succeeded().into(),
        cumulative_gas_used: landed.gas_so_far,
        logs: logs(archive, landed).collect(),
    };
    let receipt = match OpTxType::try_from(shown.kind()) {
        Ok(OpTxType::Legacy) => OpReceipt::Legacy(inner),
        Ok(OpTxType::Eip2930) => OpReceipt::Eip2930(inner),
        Ok(OpTxType::Eip1559) => OpReceipt::Eip1559(inner),
        Ok(OpTxType::Eip7702) => OpReceipt::Eip7702(inner),
        _ => OpReceipt::Deposit(OpDepositReceipt {
            inner,
            deposit_nonce: Some(landed.nonce()),
            deposit_receipt_version: Some(1),
        }),
    };
    let call = shown.call();
    let inner = TransactionReceipt {
        inner: ReceiptWithBloom { receipt, logs_bloom: logs_bloom(&outcome.logs) },
        transaction_hash: landed.hash,
        transaction_index: place.index,
        block_hash: place.block_hash,
        block_number: place.block_number,
        gas_used: outcome.gas_used,
        effective_gas_price: if shown.is_deposit() {
            0
        } else {
            shown.gas_price(place.base_fee.unwrap_or(0))
        },
        blob_gas_used: None,
        blob_gas_price: None,
        from: call.from,
        to: call.to,
        contract_address: call.to.is_none().then(|| call.from.create(landed.nonce())),
    };
    let l1_block_info = if shown.is_deposit() {
        Default::default()
    } else {
        let fields = fees::receipt_fields(&mut archive.chain_after(landed.block)?, shown, &outcome.fees)?;
        serde_json::from_value(fields)
            .map_err(|error| ChainError::Engine(format!("a receipt's fees: {error}")))?
    };
    Ok(json!(OpTransactionReceipt { inner, l1_block_info, op_gas_refund: None }))
}
