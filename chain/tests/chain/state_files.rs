//! State files, as anvil and geth write them.

use alloy_primitives::{Address, U256};
use gauntlet_chain::state_file::parse;
use gauntlet_testkit::{Node, assert_has};
use serde_json::json;

const HOLDER: Address = Address::repeat_byte(7);

#[test]
fn anvils_own_dump_has_its_state_and_the_time_of_its_header() {
    let node = Node::start("--number 500 --timestamp 1760000000", None);
    node.rpc("anvil_setStorageAt", json!([HOLDER, "0x1", format!("{:#066x}", 42)]));
    let (head, state) = parse(node.rpc("anvil_dumpState", json!([])).to_string().as_bytes()).unwrap();
    assert_eq!((head.block.number, head.block.time), (500, 1_760_000_000));
    assert_eq!(state.slots[&(HOLDER, U256::ONE)], U256::from(42));
}

#[test]
fn a_genesis_file_is_a_world() {
    let genesis = json!({ "config": { "chainId": 84532 }, "timestamp": "0x68e77800", "alloc": { format!("{HOLDER:x}"): { "balance": "1000" } } });
    let (head, state) = parse(format!("\u{feff}{genesis}").as_bytes()).unwrap();
    assert_eq!((head.chain_id, head.block.time), (84532, 0x68e7_7800));
    assert_eq!(state.accounts[&HOLDER].balance, U256::from(1000));
}

#[test]
fn anything_else_is_refused() {
    for contents in ["", "{}", "[1]", r#"{"accounts": {"0x12": {}}}"#, r#"{"accounts": {"#] {
        assert_has(&parse(contents.as_bytes()).unwrap_err(), &["not an anvil dump or a genesis file"]);
    }
}
