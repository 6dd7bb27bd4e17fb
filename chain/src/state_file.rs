//! State files: an anvil dump (`--dump-state`, or the reply to `anvil_dumpState`) or a genesis file.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use alloy_primitives::{Address, B256, Bytes, U64, U256, hex};
use flate2::read::GzDecoder;
use gauntlet_model::limits::MAX_STATE_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rules::GENESIS_TIME;
use crate::{Account, Block, ChainError, Code, FixedWorld, Head, State};

#[derive(Deserialize)]
struct File {
    #[serde(alias = "alloc")]
    accounts: BTreeMap<Address, FileAccount>,
    /// An anvil dump's last block, and its headers.
    block: Option<Header>,
    #[serde(default)]
    blocks: Vec<MinedBlock>,
    config: Option<Config>,
}

#[derive(Deserialize)]
struct FileAccount {
    #[serde(default)]
    balance: U256,
    nonce: Option<U64>,
    code: Option<Bytes>,
    storage: Option<BTreeMap<U256, U256>>,
}

#[derive(Deserialize)]
struct MinedBlock {
    header: Header,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    chain_id: Option<u64>,
}

/// A block, under the names that anvil, genesis files and RPC headers give its fields.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Header {
    pub number: Option<U64>,
    pub timestamp: Option<U64>,
    #[serde(alias = "baseFeePerGas")]
    basefee: Option<U64>,
    #[serde(alias = "gasLimit")]
    gas_limit: Option<U64>,
    #[serde(alias = "miner", alias = "coinbase")]
    beneficiary: Option<Address>,
    #[serde(alias = "mixHash")]
    prevrandao: Option<B256>,
    pub hash: Option<B256>,
}

impl Header {
    /// Its block, with Base's usual values for what it lacks.
    pub fn block(&self) -> Block {
        let usual = Head::offline("").block;
        let number = |value: Option<U64>, usual| value.map_or(usual, |value| value.to());
        Block {
            number: number(self.number, usual.number),
            time: number(self.timestamp, usual.time),
            base_fee: number(self.basefee, usual.base_fee),
            // A development chain's small blocks must not turn agents' transactions away.
            gas_limit: number(self.gas_limit, usual.gas_limit).max(30_000_000),
            coinbase: self.beneficiary.filter(|miner| !miner.is_zero()).unwrap_or(usual.coinbase),
            prevrandao: self.prevrandao.unwrap_or_default(),
        }
    }
}

/// Reads a state file as a world.
pub fn read(path: &Path) -> Result<FixedWorld, ChainError> {
    let bad = |cause: String| ChainError::BadWorld(format!("state file {}: {cause}", path.display()));
    let file = std::fs::File::open(path).map_err(|error| bad(error.to_string()))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_STATE_BYTES) {
        return Err(bad(too_large()));
    }
    let (mut head, state) = read_within_limit(file).and_then(|bytes| parse(&bytes)).map_err(bad)?;
    head.origin = std::path::absolute(path).unwrap_or(path.to_owned()).display().to_string();
    Ok(FixedWorld::new(head, state))
}

/// All that `anvil_dumpState` answered.
#[derive(Deserialize)]
struct Reply<'a> {
    result: &'a str,
}

/// Parses the contents of a state file: JSON, which may be gzipped, that may be in hex, and that in a JSON-RPC reply.
pub fn parse(contents: &[u8]) -> Result<(Head, State), String> {
    let contents = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents);
    let text = contents.trim_ascii();
    let reply = serde_json::from_slice::<Reply>(text).ok();
    let text = reply.as_ref().map_or(text, |reply| reply.result.as_bytes());
    let unquoted = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text);
    let decoded = unquoted.starts_with(b"0x").then(|| hex::decode(unquoted)).transpose();
    let decoded = decoded.map_err(|error| format!("it starts as hex, but {error}"))?;
    let contents = decoded.as_deref().unwrap_or(contents);
    if contents.starts_with(&[0x1f, 0x8b]) {
        return parse_json(&read_within_limit(GzDecoder::new(contents))?);
    }
    parse_json(contents)
}

fn parse_json(json: &[u8]) -> Result<(Head, State), String> {
    let unreadable = |error| format!("not an anvil dump or a genesis file: {error}");
    let file: File = serde_json::from_slice(json).map_err(unreadable)?;
    let mut header = match file.block {
        Some(header) => header,
        None => serde_json::from_slice(json).map_err(unreadable)?,
    };
    // Until anvil has mined a block, only its header has the right time.
    let mined = file.blocks.iter().find(|block| block.header.number == header.number);
    header.timestamp = mined.and_then(|block| block.header.timestamp).or(header.timestamp);
    // A time from before Base, such as 0, means that none was set.
    header.timestamp = header.timestamp.filter(|time| time.to::<u64>() >= GENESIS_TIME);

    let mut head = Head { block: header.block(), ..Head::offline("") };
    if head.block.time > u64::from(u32::MAX) || head.block.number > u64::MAX / 2 {
        return Err("its block's time or number is out of range".to_owned());
    }
    head.chain_id = file.config.and_then(|config| config.chain_id).unwrap_or(head.chain_id);
    let mut state = State::default();
    for (address, FileAccount { balance, nonce, code, storage }) in file.accounts {
        let nonce = nonce.unwrap_or_default().to();
        state.accounts.insert(address, Account { balance, nonce, code: Code::new(code.unwrap_or_default()) });
        state.slots.extend(storage.into_iter().flatten().map(|(slot, value)| ((address, slot), value)));
    }
    Ok((head, state))
}

/// A dump that `anvil --load-state` and [`read`] both take.
pub fn dump(block: &Block, state: &State) -> Value {
    let mut accounts = serde_json::Map::new();
    let entry = |account: &Account| json!({ "nonce": account.nonce, "balance": account.balance, "code": account.code.bytes(), "storage": {} });
    for (address, account) in state.sorted_accounts() {
        accounts.insert(format!("{address:#x}"), entry(account));
    }
    for (address, slot, value) in state.sorted_slots() {
        let account = accounts.entry(format!("{address:#x}")).or_insert_with(|| entry(&Account::default()));
        account["storage"][B256::from(slot).to_string()] = json!(B256::from(value));
    }
    json!({
        "block": {
            "number": U64::from(block.number),
            "beneficiary": block.coinbase,
            "timestamp": U64::from(block.time),
            "gas_limit": block.gas_limit,
            "basefee": block.base_fee,
            "difficulty": "0x0",
            "prevrandao": block.prevrandao,
            "blob_excess_gas_and_price": { "excess_blob_gas": 0, "blob_gasprice": 1 },
            "slot_num": 0,
        },
        "accounts": accounts,
        "best_block_number": block.number,
        "blocks": [{ "header": header_json(block), "transactions": [], "ommers": [], "withdrawals": null }],
        "transactions": [],
    })
}

/// A header with the block's values, and zeros for its roots.
pub fn header_json(block: &Block) -> Value {
    json!({
        "parentHash": B256::ZERO,
        "sha3Uncles": alloy_consensus::EMPTY_OMMER_ROOT_HASH,
        "miner": block.coinbase,
        "stateRoot": B256::ZERO,
        "transactionsRoot": alloy_consensus::EMPTY_ROOT_HASH,
        "receiptsRoot": alloy_consensus::EMPTY_ROOT_HASH,
        "logsBloom": alloy_primitives::Bloom::ZERO,
        "difficulty": "0x0",
        "number": U64::from(block.number),
        "gasLimit": U64::from(block.gas_limit),
        "gasUsed": "0x0",
        "timestamp": U64::from(block.time),
        "extraData": "0x",
        "mixHash": block.prevrandao,
        "nonce": "0x0000000000000000",
        "baseFeePerGas": U64::from(block.base_fee),
        "blobGasUsed": "0x0",
        "excessBlobGas": "0x0",
    })
}

fn read_within_limit(source: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source.take(MAX_STATE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_STATE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn too_large() -> String {
    format!("it is over the limit of {} GiB", MAX_STATE_BYTES >> 30)
}
