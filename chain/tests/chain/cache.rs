//! The fork cache holds upstream answers, of one block, and nothing else.

use std::sync::Arc;

use alloy_primitives::{B256, U256};
use gauntlet_chain::fork::{Pin, cached_blocks};
use gauntlet_chain::{Chain, ChainError, Embedded, Fork, View};
use gauntlet_testkit::assert_has;
use serde_json::json;

use crate::providers::{HOLDER, SLOTS, node, open, slot};

#[test]
fn local_writes_stay_out_and_an_offline_miss_names_its_slot() {
    let cache = tempfile::tempdir().unwrap();
    let node = node();
    let mut chain = Embedded::new(Arc::new(open(&node.url, Pin::Latest, cache.path()).unwrap()));
    chain.storage(HOLDER, U256::ONE).unwrap();
    (1..3).for_each(|slot| chain.set_storage(HOLDER, U256::from(slot), U256::MAX).unwrap());
    drop((chain, node));

    let offline = Fork::offline(Pin::Number(100), None, cache.path()).unwrap();
    assert_eq!(slot(&offline, 1), Ok(1001));
    let miss = slot(&offline, 2).unwrap_err();
    assert!(matches!(miss, ChainError::Missing { .. }));
    assert_has(&miss.to_string(), &["slot 0x2", &format!("{HOLDER:#x}"), "offline"]);
}

#[test]
fn two_blocks_of_one_number_never_share_a_file() {
    let (cache, one, other) = (tempfile::tempdir().unwrap(), node(), node());
    for (node, value) in [(&one, 1u64), (&other, 2)] {
        node.rpc("anvil_setStorageAt", json!([HOLDER, "0x0", B256::from(U256::from(value))]));
        node.rpc("evm_mine", json!([1_767_225_600 + value]));
        assert_eq!(slot(&open(&node.url, Pin::Number(101), cache.path()).unwrap(), 0), Ok(value));
    }
    assert_eq!(cached_blocks(cache.path()).len(), 2);
}

#[test]
fn writers_that_share_a_file_lose_nothing() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    std::thread::scope(|scope| {
        for first in 0..4 {
            let (url, cache) = (&node.url, cache.path());
            scope.spawn(move || {
                let fork = open(url, Pin::Latest, cache).unwrap();
                (first..SLOTS).step_by(4).for_each(|number| drop(slot(&fork, number)));
            });
        }
    });
    let offline = Fork::offline(Pin::Number(100), None, cache.path()).unwrap();
    assert!(offline.warnings().is_empty());
    assert!((0..SLOTS).all(|number| slot(&offline, number) == Ok(number + 1000)));
}

#[test]
fn a_damaged_file_is_reported_and_rebuilt_and_never_believed() {
    let node = node();
    let damages: [fn(String) -> String; 3] = [
        |text| text[..text.len() - 3].to_owned(),
        |text| text.replace(" 0x3e9\n", " 0x3e0\n"),
        |text| format!("garbage{text}"),
    ];
    for damage in damages {
        let cache = tempfile::tempdir().unwrap();
        slot(&open(&node.url, Pin::Latest, cache.path()).unwrap(), 1).unwrap();
        let path = cached_blocks(cache.path()).remove(0).path;
        std::fs::write(&path, damage(std::fs::read_to_string(&path).unwrap())).unwrap();

        let fork = open(&node.url, Pin::Latest, cache.path()).unwrap();
        assert_has(&fork.warnings().concat(), &["was damaged"]);
        assert_eq!(slot(&fork, 1), Ok(1001));
        assert!(open(&node.url, Pin::Latest, cache.path()).unwrap().warnings().is_empty());
    }
}
