//! A fork behind each of the things that providers really do.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy_primitives::{Address, B256, U256};
use gauntlet_chain::fork::{Pin, ProviderPolicy, Upstream};
use gauntlet_chain::{ChainError, Fork, StateKey, World};
use gauntlet_testkit::{Fault, Node, Proxy, assert_has, http};
use serde_json::{Value, json};

pub const HOLDER: Address = Address::repeat_byte(7);
pub const SLOTS: u64 = 40;
const QUICK: ProviderPolicy =
    ProviderPolicy { rate: None, timeout: Duration::from_secs(5), patience: Duration::from_millis(500) };

/// A node at block 100, where slot N of the holder is N + 1000.
pub fn node() -> Node {
    let node = Node::start("--chain-id 8453 --number 99 --timestamp 1767225598", None);
    for slot in 0..SLOTS {
        node.rpc(
            "anvil_setStorageAt",
            json!([HOLDER, U256::from(slot), B256::from(U256::from(slot + 1000))]),
        );
    }
    node.rpc("evm_mine", json!([1_767_225_600]));
    node
}

pub fn open(url: &str, pin: Pin, cache: &Path) -> Result<Fork, ChainError> {
    Fork::open(Arc::new(Upstream::new(url, QUICK)?), pin, cache)
}

pub fn slot(fork: &Fork, slot: u64) -> Result<u64, ChainError> {
    fork.storage(HOLDER, U256::from(slot)).map(|value| value.to())
}

fn all_slots() -> Vec<StateKey> {
    (0..SLOTS).map(|slot| StateKey::Slot(HOLDER, U256::from(slot))).collect()
}

fn asks_storage(calls: &[Value]) -> bool {
    calls[0]["method"] == "eth_getStorageAt"
}

#[test]
fn every_passing_fault_is_waited_out() {
    let node = node();
    let throttle = |code| Fault::Error(code, "over rate limit".into());
    let faults = [
        Fault::Raw(429, String::new()),
        throttle(-32016),
        throttle(-32005),
        throttle(-32007),
        Fault::Raw(200, "<html>slow down</html>".into()),
        Fault::Raw(503, String::new()),
        Fault::Truncate,
        Fault::Drop,
        Fault::Result(Value::Null),
        Fault::Delay(Duration::from_secs(60)),
    ];
    for fault in faults {
        let (cache, once) = (tempfile::tempdir().unwrap(), std::sync::Mutex::new(Some(fault.clone())));
        let proxy = Proxy::new(&node.url, move |_, calls| {
            once.lock().unwrap().take_if(|_| asks_storage(calls)).unwrap_or(Fault::Reorder)
        });
        let policy = ProviderPolicy { timeout: Duration::from_secs(2), ..ProviderPolicy::default() };
        let fork =
            Fork::open(Arc::new(Upstream::new(&proxy.url, policy).unwrap()), Pin::Latest, cache.path())
                .unwrap();
        assert_eq!(slot(&fork, 3), Ok(1003), "{fault:?}");
    }
}

#[test]
fn batches_shrink_to_what_the_provider_takes_and_answers_are_matched_by_id() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let refusal = Fault::Error(-32014, "maximum 10 calls in 1 batch".into());
    let proxy = Proxy::new(
        &node.url,
        move |_, calls| if calls.len() > 10 { refusal.clone() } else { Fault::Reorder },
    );
    let fork = open(&proxy.url, Pin::Latest, cache.path()).unwrap();
    fork.prefetch(&all_slots());
    let requests = proxy.requests();
    assert!((0..SLOTS).all(|number| slot(&fork, number) == Ok(number + 1000)));
    assert_eq!(proxy.requests(), requests);
    assert!(requests < 15, "{requests} requests");
}

#[test]
fn workers_that_want_one_slot_share_one_request() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let proxy = Proxy::new(&node.url, |_, _| Fault::Delay(Duration::from_millis(100)));
    let fork = open(&proxy.url, Pin::Latest, cache.path()).unwrap();
    proxy.take_state_reads();
    std::thread::scope(|scope| {
        (0..16).for_each(|_| drop(scope.spawn(|| assert_eq!(slot(&fork, 1), Ok(1001)))))
    });
    assert_eq!(proxy.take_state_reads().len(), 1);
}

#[test]
fn the_rate_limit_holds_over_all_threads() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let upstream = Arc::new(Upstream::new(&node.url, ProviderPolicy { rate: Some(40), ..QUICK }).unwrap());
    let fork = Fork::open(upstream, Pin::Latest, cache.path()).unwrap();
    let began = Instant::now();
    fork.prefetch(&all_slots());
    // A floor, which a slow machine cannot break. The last batch of up to ten goes at the start of its turn.
    assert!(began.elapsed() >= Duration::from_millis(750));
    assert_eq!(fork.cached_state().slots.len(), SLOTS as usize);
}

#[test]
fn a_spent_quota_is_not_retried() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let proxy =
        Proxy::new(
            &node.url,
            |_, calls| if asks_storage(calls) { Fault::Raw(402, "{}".into()) } else { Fault::None },
        );
    let fork = open(&proxy.url, Pin::Latest, cache.path()).unwrap();
    let before = proxy.requests();
    for number in 0..3 {
        assert_has(&slot(&fork, number).unwrap_err().to_string(), &["quota is spent"]);
    }
    assert_eq!(proxy.requests(), before + 1);
}

#[test]
fn an_answer_that_is_no_number_never_becomes_zero() {
    let node = node();
    for nonsense in [json!("0x"), json!(null), json!(false)] {
        let cache = tempfile::tempdir().unwrap();
        let proxy = Proxy::new(&node.url, move |_, calls| {
            if asks_storage(calls) { Fault::Result(nonsense.clone()) } else { Fault::None }
        });
        let fork = open(&proxy.url, Pin::Latest, cache.path()).unwrap();
        assert!(matches!(slot(&fork, 0), Err(ChainError::Upstream(_))));
    }
}

#[test]
fn a_pruned_block_is_found_at_the_start_and_the_key_is_not_repeated() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let pruned = Fault::Error(-32603, "missing trie node, dear holder of SECRETKEY".into());
    let proxy =
        Proxy::new(
            &node.url,
            move |_, calls| if Proxy::reads_state(&calls[0]) { pruned.clone() } else { Fault::None },
        );
    let error = open(&format!("{}/v2/SECRETKEY", proxy.url), Pin::Number(100), cache.path())
        .err()
        .unwrap()
        .to_string();
    assert_has(&error, &["block 100 is pruned", "archive node"]);
    assert!(!error.contains("SECRETKEY"), "{error}");
}

#[test]
fn a_missing_block_or_a_head_of_zero_never_falls_back() {
    let cache = tempfile::tempdir().unwrap();
    let error = open(&node().url, Pin::Number(101), cache.path()).err().unwrap();
    assert_has(&error.to_string(), &["block 101 does not exist", "newest is 100"]);
    let error = open(&Node::start("--chain-id 8453", None).url, Pin::Latest, cache.path()).err().unwrap();
    assert_has(&error.to_string(), &["gives 0 as its newest block"]);
}

#[test]
fn latest_is_resolved_once_even_where_only_numbers_are_taken() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let proxy = Proxy::new(&node.url, |_, calls| match calls[0].to_string().contains("blockHash") {
        true => Fault::Error(-32602, "invalid argument".into()),
        false => Fault::None,
    });
    let fork = open(&proxy.url, Pin::Latest, cache.path()).unwrap();
    node.rpc("evm_mine", json!([]));
    node.rpc("anvil_setStorageAt", json!([HOLDER, "0x5", B256::ZERO]));
    node.rpc("evm_mine", json!([]));
    assert_eq!((fork.head().block.number, slot(&fork, 5)), (100, Ok(1005)));
}

#[test]
fn deposit_transactions_and_unknown_fields_do_no_harm() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let url = node.url.clone();
    let newer_node = http::serve(move |request| {
        let mut reply = http::post(&url, &request.body).unwrap().body;
        if request.body["method"] == "eth_getBlockByNumber" {
            assert_eq!(request.body["params"][1], false);
            reply["result"]["transactions"] = json!([{ "type": "0x7e", "sourceHash": B256::ZERO }]);
            reply["result"]["fieldOfTheFuture"] = json!({ "any": ["shape"] });
        }
        Ok(http::reply(200, "", reply))
    });
    assert_eq!(slot(&open(&newer_node, Pin::Latest, cache.path()).unwrap(), 0), Ok(1000));
}

#[test]
fn another_chain_is_named_in_a_warning() {
    let cache = tempfile::tempdir().unwrap();
    let fork = open(&Node::start("--chain-id 10 --number 5", None).url, Pin::Latest, cache.path()).unwrap();
    assert_has(&fork.warnings().concat(), &["chain id 10"]);
    assert!(open(&node().url, Pin::Latest, cache.path()).unwrap().warnings().is_empty());
}

#[test]
fn a_time_finds_the_last_block_at_or_before_it() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let times = [2, 4, 50, 51, 52, 3_000, 3_002].map(|seconds| 1_767_225_600u64 + seconds);
    times.iter().for_each(|time| drop(node.rpc("evm_mine", json!([time]))));
    for (time, block) in [(times[0] - 1, 100), (times[2], 103), (times[5] - 1, 105), (times[6], 107)] {
        assert_eq!(open(&node.url, Pin::Time(time), cache.path()).unwrap().head().block.number, block);
    }
    assert_has(
        &open(&node.url, Pin::Time(times[6] + 60), cache.path()).err().unwrap().to_string(),
        &["has no block for"],
    );
}

fn error_body(code: i64, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": 0, "error": { "code": code, "message": message } }).to_string()
}

#[test]
fn any_5xx_or_408_is_waited_out_even_at_the_start() {
    let node = node();
    let faults = [
        Fault::Raw(503, error_body(-32011, "no backends available")),
        Fault::Raw(504, error_body(-32015, "gateway timeout")),
        Fault::Raw(500, error_body(-32603, "internal error")),
        Fault::Raw(408, error_body(-32000, "timed out")),
        Fault::Raw(502, "<html>bad gateway</html>".into()),
    ];
    std::thread::scope(|scope| {
        for fault in faults {
            // More than a refusal, or an endpoint that has never answered, is given.
            let proxy =
                Proxy::new(&node.url, move |number, _| if number < 8 { fault.clone() } else { Fault::None });
            scope.spawn(move || {
                let (cache, upstream) = (
                    tempfile::tempdir().unwrap(),
                    Upstream::new(&proxy.url, ProviderPolicy::default()).unwrap(),
                );
                assert_eq!(
                    slot(&Fork::open(Arc::new(upstream), Pin::Latest, cache.path()).unwrap(), 3),
                    Ok(1003)
                );
            });
        }
    });
}

#[test]
fn the_providers_own_words_are_kept_and_its_key_is_not() {
    let node = node();
    let padding = "x".repeat(320);
    for (status, body) in [
        (429, error_body(429, "Monthly capacity limit exceeded for SECRETKEY")),
        (402, "Monthly capacity is spent, SECRETKEY".to_owned()),
        (500, error_body(-32603, "Monthly capacity of SECRETKEY")),
        (503, format!("Monthly capacity {padding} SECRETKEY SECRETKEY SECRETKEY")),
    ] {
        let cache = tempfile::tempdir().unwrap();
        let proxy = Proxy::new(&node.url, move |_, calls| {
            if asks_storage(calls) { Fault::Raw(status, body.clone()) } else { Fault::None }
        });
        let error = slot(&open(&format!("{}/SECRETKEY", proxy.url), Pin::Latest, cache.path()).unwrap(), 0)
            .unwrap_err()
            .to_string();
        assert_has(&error, &["Monthly capacity", &status.to_string()]);
        assert!(!error.contains("SEC") && !error.contains("pruned"), "{error}");
    }
}

#[test]
fn a_node_with_no_archive_is_named_at_the_start() {
    let node = Node::start("--chain-id 8453 --number 5000", None);
    for (reply, is_named) in [
        (Fault::Error(-32000, "missing trie node".into()), true),
        (Fault::Raw(500, error_body(-32000, "missing trie node")), true),
        (Fault::Result(json!("0x0")), false),
    ] {
        let cache = tempfile::tempdir().unwrap();
        let proxy = Proxy::new(&node.url, move |_, calls| {
            let block = calls[0]["params"][1].as_str().and_then(|number| number.parse::<U256>().ok());
            if block.is_some_and(|number| number < U256::from(5000 - 128)) {
                reply.clone()
            } else {
                Fault::None
            }
        });
        let warnings = open(&proxy.url, Pin::Latest, cache.path()).unwrap().warnings().concat();
        assert_eq!(
            warnings.contains("not an archive node") && warnings.contains("missing trie node"),
            is_named,
            "{warnings}"
        );
    }
}

#[test]
fn a_provider_that_allows_six_reads_a_second_gets_through_a_large_prefetch() {
    let (node, cache) = (node(), tempfile::tempdir().unwrap());
    let recent = std::sync::Mutex::new(Vec::<Instant>::new());
    let proxy = Proxy::new(&node.url, move |_, calls| {
        let mut recent = recent.lock().unwrap();
        recent.retain(|time| time.elapsed() < Duration::from_secs(1));
        if recent.len() + calls.len() > 6 {
            return Fault::Raw(429, String::new());
        }
        recent.extend(calls.iter().map(|_| Instant::now()));
        Fault::None
    });
    let fork = Fork::open(
        Arc::new(Upstream::new(&proxy.url, ProviderPolicy::default()).unwrap()),
        Pin::Latest,
        cache.path(),
    )
    .unwrap();
    fork.prefetch(&all_slots());
    assert_eq!(fork.cached_state().slots.len(), SLOTS as usize);
    // A floor, which a slow machine cannot break.
    assert!(fork.time_waited() > Duration::from_secs(5));
}
