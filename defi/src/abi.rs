//! Typed calls on a chain.

use alloy_json_abi::{AbiItem, Function, JsonAbi};
use alloy_primitives::{Address, Bytes, Log, U256, address};
use alloy_sol_types::{SolCall, SolEvent};
use gauntlet_chain::{Call, Chain, ChainError, Receipt, View};

use crate::Decoder;

/// The sender of reads. Some proxies refuse the zero address, which they take for their admin.
pub const READER: Address = address!("0x00000000000000000000000000000000006a0001");

pub fn call(from: Address, to: Address, function: &impl SolCall) -> Call {
    Call::new(from, to, function.abi_encode())
}

/// A read that may have no answer: the contract may be absent, or of another kind.
pub fn try_view<C: SolCall>(
    chain: &mut dyn View,
    to: Address,
    function: &C,
) -> Result<Option<C::Return>, ChainError> {
    let output = chain.call(&call(READER, to, function))?;
    Ok(output.returned().and_then(|data| C::abi_decode_returns(data).ok()))
}

/// A read that must have an answer. Its lack is an error, never a zero.
pub fn view<C: SolCall>(chain: &mut dyn View, to: Address, function: &C) -> Result<C::Return, ChainError> {
    try_view(chain, to, function)?
        .ok_or_else(|| ChainError::Engine(format!("{to} gave no answer to {}", C::SIGNATURE)))
}

/// A call by the harness, as any account and free of charge, that must succeed.
pub fn execute<C: SolCall>(
    chain: &mut dyn Chain,
    from: Address,
    to: Address,
    function: &C,
) -> Result<Receipt, ChainError> {
    execute_with(&Decoder::standard(), chain, from, to, function)
}

/// As [`execute`], with a failure put in the words of `decoder`.
pub fn execute_with<C: SolCall>(
    decoder: &Decoder,
    chain: &mut dyn Chain,
    from: Address,
    to: Address,
    function: &C,
) -> Result<Receipt, ChainError> {
    let receipt = chain.send_as(call(from, to, function))?;
    if receipt.succeeded() {
        return Ok(receipt);
    }
    let reason = decoder.explain(&receipt.output);
    Err(ChainError::Engine(format!("{} on {to} failed: {reason}", C::SIGNATURE)))
}

/// Runs a constructor at a chosen address, so that its storage and immutables are right for that.
pub fn construct_at(
    chain: &mut dyn Chain,
    from: Address,
    at: Address,
    init_code: Bytes,
) -> Result<Receipt, ChainError> {
    chain.set_nonce(at, 1)?;
    chain.set_code(at, init_code)?;
    let receipt = chain.send_as(Call::new(from, at, []))?;
    chain.set_code(at, receipt.output.returned().cloned().unwrap_or_default())?;
    Ok(receipt)
}

/// The log as an event of this type, if it is one.
pub fn event<E: SolEvent>(log: &Log) -> Option<E> {
    // Some events share a signature and differ in their topics, such as ERC-20's and ERC-721's `Transfer`.
    let topics = <E::TopicList as alloy_sol_types::TopicList>::COUNT;
    (log.topics().first() == Some(&E::SIGNATURE_HASH) && log.topics().len() == topics)
        .then(|| E::decode_log_data(&log.data).ok())?
}

/// What an adapter lists for decoding and for grants to name, and Gauntlet never calls. An entry is a function, unless it
/// starts with `event` or `error`.
pub fn of_signatures(signatures: &[&str]) -> JsonAbi {
    signatures.iter().filter_map(|signature| parse_item(signature)).collect()
}

/// One entry of [`of_signatures`].
pub fn parse_item(signature: &str) -> Option<AbiItem<'static>> {
    AbiItem::parse(signature).or_else(|_| Function::parse(signature).map(AbiItem::from)).ok()
}

/// The lowest slot of `contract` that a getter reads. `None` if it reads none.
pub fn slot_of(
    chain: &mut dyn View,
    contract: Address,
    getter: &impl SolCall,
) -> Result<Option<U256>, ChainError> {
    let read = chain.slots_read(&call(READER, contract, getter))?;
    Ok(read.into_iter().find(|(address, _)| *address == contract).map(|(_, slot)| slot))
}
