//! Whole blocks of real chains, replayed through the embedded engine.

use std::collections::BTreeMap;

use alloy_consensus::proofs::ordered_trie_root_with_encoder;
use alloy_primitives::{Address, B256, Bytes, TxKind, U64, U256, address, logs_bloom};
use alloy_rlp::{Encodable, Rlp};
use gauntlet_chain::{Account, Block, Call, Chain, Code, Embedded, State, Transaction, View};
use serde_json::Value;

use crate::{parse, world_at};

const DEPOSIT: u8 = 0x7e;
const SYSTEM: Address = address!("0xfffffffffffffffffffffffffffffffffffffffe");
const BEACON_ROOTS: Address = address!("0x000F3df6D732807Ef1319fB7B8bB8522d0Beac02");
const HISTORY: Address = address!("0x0000F90827F1C53a10cb7A02335B175320002935");

fn chain_before(case: &Value) -> Embedded {
    let header = &case["header"];
    let number = |key: &str| parse::<U64>(&header[key]).to::<u64>();
    let block = Block {
        number: number("number"),
        time: number("timestamp"),
        base_fee: number("baseFeePerGas"),
        gas_limit: number("gasLimit"),
        coinbase: parse(&header["miner"]),
        prevrandao: parse(&header["mixHash"]),
    };
    let mut state = State::default();
    state.block_hashes.insert(block.number - 1, parse(&header["parentHash"]));
    for (address, account) in parse::<BTreeMap<Address, Value>>(&case["prestate"]) {
        let code = Code::new(parse(&account["code"]));
        state.accounts.insert(
            address,
            Account { balance: parse(&account["balance"]), nonce: parse(&account["nonce"]), code },
        );
        state.slots.extend(
            parse::<BTreeMap<U256, U256>>(&account["storage"])
                .into_iter()
                .map(|(slot, value)| ((address, slot), value)),
        );
    }
    let mut chain = Embedded::new(world_at(parse(&case["chainId"]), block, state));
    for (contract, key) in [(BEACON_ROOTS, "parentBeaconBlockRoot"), (HISTORY, "parentHash")] {
        chain.system_call(&Call::new(SYSTEM, contract, parse::<Bytes>(&header[key]))).unwrap();
    }
    chain
}

fn deposit(fields: &[u8]) -> Option<Transaction> {
    let mut list = Rlp::new(fields).ok()?;
    let _source: B256 = list.get_next().ok()??;
    let (from, to, mint): (Address, TxKind, u128) =
        (list.get_next().ok()??, list.get_next().ok()??, list.get_next().ok()??);
    let (value, gas, _system): (U256, u64, bool) =
        (list.get_next().ok()??, list.get_next().ok()??, list.get_next().ok()??);
    Some(Transaction::deposit(
        Call { from, to: to.into_to(), value, data: list.get_next().ok()?? },
        gas,
        mint,
    ))
}

#[test]
fn blocks_replay_to_the_chains_gas_and_receipts_root() {
    let Some(folder) = gauntlet_testkit::data("blocks") else { return };
    let files: Vec<_> = std::fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
        .collect();
    assert_eq!(files.len(), 2);
    for file in files {
        let case = gauntlet_testkit::read_json(&file);
        let mut chain = chain_before(&case);
        let (mut gas, mut receipts) = (0u64, Vec::new());
        for (index, raw) in parse::<Vec<Bytes>>(&case["transactions"]).iter().enumerate() {
            let transaction = if raw[0] == DEPOSIT {
                deposit(&raw[1..]).unwrap()
            } else {
                Transaction::decode(raw).unwrap()
            };
            let nonce = chain.account(transaction.call().from).unwrap().nonce;
            let receipt = chain.send(&transaction).unwrap();
            assert_eq!(receipt.fees.l1, parse::<U256>(&case["l1FeeByFormula"][index]));
            gas += receipt.gas_used;
            let (success, bloom) = (receipt.succeeded(), logs_bloom(&receipt.logs));
            // A deposit's receipt also has its nonce and a version.
            let fields: [&dyn Encodable; 6] = [&success, &gas, &bloom, &receipt.logs, &nonce, &1u8];
            let mut encoded = if raw[0] < 0x80 { vec![raw[0]] } else { Vec::new() };
            alloy_rlp::encode_list::<_, dyn Encodable>(
                &fields[..if raw[0] == DEPOSIT { 6 } else { 4 }],
                &mut encoded,
            );
            receipts.push(encoded);
        }
        let root = ordered_trie_root_with_encoder(&receipts, |receipt, out| out.extend_from_slice(receipt));
        let expected = &case["expectedFromChain"];
        assert_eq!(
            (gas, root),
            (parse(&expected["gasUsed"]), parse(&expected["receiptsRoot"])),
            "{}",
            file.display()
        );
    }
}
