//! The L1 fees that Base really charged, from Bedrock on.

use alloy_primitives::{Bytes, U256};
use gauntlet_chain::fees::{L1_BLOCK, L1Parameters};
use gauntlet_chain::{BASE, Block, Chain, Embedded, Head, State, Transaction};
use serde_json::Value;

use crate::{parse, world_at};

#[test]
fn every_recorded_fee_matches_to_the_wei() {
    let Some(path) = gauntlet_testkit::data("fees/base-mainnet-l1-fees.jsonl") else { return };
    let text = std::fs::read_to_string(path).unwrap();
    assert_eq!(text.lines().count(), 82);
    for line in text.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let block = Block {
            number: parse(&case["block"]),
            time: parse(&case["timestamp"]),
            base_fee: 1,
            ..Head::offline("").block
        };
        let mut chain = Embedded::new(world_at(BASE, block, State::default()));
        let parameter =
            |name: &str| case["l1Params"][name].as_str().map_or(0, |text| text.parse::<u128>().unwrap());
        let parameters = L1Parameters {
            base_fee: parameter("l1BaseFee"),
            blob_base_fee: parameter("l1BlobBaseFee"),
            base_fee_scalar: parameter("baseFeeScalar") as u32,
            blob_base_fee_scalar: parameter("blobBaseFeeScalar") as u32,
            operator_fee_scalar: parameter("operatorFeeScalar") as u32,
            operator_fee_constant: parameter("operatorFeeConstant") as u64,
        };
        parameters.store(&mut chain).unwrap();
        for (slot, name) in [(5, "overhead"), (6, "scalar")] {
            chain.set_storage(L1_BLOCK, U256::from(slot), U256::from(parameter(name))).unwrap();
        }
        let transaction = Transaction::decode(&parse::<Bytes>(&case["raw"])).unwrap();
        chain.set_balance(transaction.call().from, U256::from(u128::MAX)).unwrap();
        chain.set_nonce(transaction.call().from, transaction.nonce()).unwrap();
        assert_eq!(
            chain.send(&transaction).unwrap().fees.l1,
            parse::<U256>(&case["l1Fee"]),
            "{}",
            case["hash"]
        );
    }
}
