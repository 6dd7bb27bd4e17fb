//! What an endpoint has that anvil has not: a market, a gate, a gas allowance, and a future to keep to itself.

use alloy_primitives::{Address, B256, Bytes, U64, U256, hex, keccak256};
use gauntlet_chain::{Account, Call, Chain, Embedded, FixedWorld, Head, Signer, State};
use gauntlet_protocols::replica::MULTICALL3;
use gauntlet_protocols::token::USDC;
use gauntlet_testkit::{Node, assert_has};
use serde_json::{Value, json};

use crate::base_like::{forking, node};
use crate::harness::account;
use crate::project::{Project, eventually};
use crate::served::{Served, project};

const START: u64 = 40_218_126;
const ETHER: u128 = 10u128.pow(18);

fn serve(project: &Project, settings: &str) -> Served {
    Served::start(project, &format!("s.toml --set edition=2 {settings}"))
}

#[track_caller]
fn ask(served: &Served, method: &str, params: Value) -> Value {
    let mut reply = served.rpc(0, method, params);
    assert!(reply["error"].is_null(), "{method}: {reply}");
    reply["result"].take()
}

#[track_caller]
fn refusal(served: &Served, method: &str, params: Value) -> String {
    served.rpc(0, method, params)["error"]["message"].as_str().unwrap().to_owned()
}

fn number(value: &Value) -> u128 {
    serde_json::from_value::<U256>(value.clone()).unwrap().to()
}

fn tag(number: u64) -> U64 {
    U64::from(number)
}

/// By alice.
fn signed(nonce: u64, to: Option<Address>, value: u128, data: &[u8]) -> Bytes {
    let mut chain = Embedded::new(std::sync::Arc::new(FixedWorld::new(Head::offline(""), State::default())));
    chain.set_account(account("alice"), Account { nonce, ..Account::default() }).unwrap();
    let call =
        Call { from: account("alice"), to, value: U256::from(value), data: Bytes::copy_from_slice(data) };
    Bytes::copy_from_slice(Signer::named("alice").sign(&mut chain, call).unwrap().raw())
}

fn pay_bob(nonce: u64, wei: u128) -> Bytes {
    signed(nonce, Some(account("bob")), wei, &[])
}

fn call_with(to: Address, signature: &str, argument: Address) -> Value {
    json!({ "to": to, "data": hex::encode_prefixed([&keccak256(signature)[..4], &argument.into_word()[..]].concat()) })
}

#[test]
fn every_block_keeps_its_state_and_no_balance_has_the_gas_allowance() {
    let project = project();
    let served = serve(&project, "");
    ask(&served, "eth_sendRawTransaction", json!([pay_bob(0, 5)]));
    ask(&served, "eth_sendRawTransaction", json!([pay_bob(1, 7)]));
    let served_first = ask(&served, "eth_getBlockByNumber", json!([tag(START + 1), true]));
    project.ok("sessions advance");
    assert_eq!(ask(&served, "eth_getBlockByNumber", json!([tag(START + 1), true])), served_first);

    for (block, paid) in [(START, 0), (START + 1, 5), (START + 2, 12), (START + 900, 12), (START + 1_800, 12)]
    {
        let balance = |agent| number(&ask(&served, "eth_getBalance", json!([account(agent), tag(block)])));
        assert_eq!([balance("alice"), balance("bob")], [ETHER - paid, paid]);
        let by_contract = call_with(MULTICALL3, "getEthBalance(address)", account("alice"));
        assert_eq!(number(&ask(&served, "eth_call", json!([by_contract, tag(block)]))), ETHER - paid);
    }
    let read = project
        .ok(r#"exec --agent alice read --to multicall3 --function getEthBalance(address) --args ["alice"]"#);
    assert_has(&read, &[&format!("\"{}\"", ETHER - 12)]);
    let [earlier, later] =
        [900, 901].map(|ahead| ask(&served, "eth_getBlockByNumber", json!([tag(START + ahead), false])));
    assert_eq!(
        (number(&earlier["timestamp"]), &later["parentHash"]),
        (1_767_225_600 + 1_800, &earlier["hash"])
    );
    assert_eq!(ask(&served, "eth_getBlockByHash", json!([earlier["hash"], false])), earlier);

    let future = tag(START + 1_900);
    assert_eq!(ask(&served, "eth_getBlockByNumber", json!([future, false])), Value::Null);
    assert_has(&refusal(&served, "eth_getBalance", json!([USDC, future])), &["header not found"]);
    assert_has(
        &refusal(&served, "eth_getBalance", json!([USDC, tag(START - 1)])),
        &["only a fork has earlier"],
    );
}

#[test]
fn the_markets_transactions_have_receipts_and_traces_on_either_engine() {
    for engine in ["embedded", "anvil"] {
        let project = project();
        let served = serve(&project, &format!("--engine {engine}"));
        project.ok("sessions advance");
        let swap = keccak256("Swap(address,address,int256,int256,uint160,uint128,int24)");
        let logs = ask(&served, "eth_getLogs", json!([{ "fromBlock": tag(START + 1), "topics": [swap] }]));
        let log = logs.as_array().unwrap().last().unwrap();
        let receipt = ask(&served, "eth_getTransactionReceipt", json!([log["transactionHash"]]));
        assert!(receipt["logs"].as_array().unwrap().contains(log));
        assert_eq!([&receipt["type"], &receipt["status"]], ["0x7e", "0x1"]);
        assert!(
            ask(&served, "eth_getBlockReceipts", json!([log["blockHash"]]))
                .as_array()
                .unwrap()
                .contains(&receipt)
        );
        let trace = ask(
            &served,
            "debug_traceTransaction",
            json!([log["transactionHash"], { "tracer": "callTracer" }]),
        );
        assert_eq!(trace["gasUsed"], receipt["gasUsed"]);
    }
}

#[test]
fn a_denied_transaction_is_nowhere_for_another_agent_and_a_queued_one_says_why_it_was_dropped() {
    let project = project();
    let served = serve(&project, "");
    let pending = served.rpc(1, "eth_newPendingTransactionFilter", json!([]))["result"].take();
    let denied =
        ask(&served, "eth_sendRawTransaction", json!([signed(1, Some(Address::repeat_byte(7)), 1, &[])]));
    assert_eq!(ask(&served, "eth_getTransactionByHash", json!([denied]))["blockNumber"], Value::Null);
    assert_eq!(served.rpc(1, "eth_getTransactionByHash", json!([denied]))["result"], Value::Null);
    let landed = ask(&served, "eth_sendRawTransaction", json!([pay_bob(0, 1)]));

    assert_has(
        &refusal(&served, "eth_getTransactionReceipt", json!([denied])),
        &["denied by the grant's recipients"],
    );
    assert_eq!(
        served.rpc(1, "eth_getTransactionReceipt", json!([denied])),
        json!({ "jsonrpc": "2.0", "id": 1, "result": null })
    );
    assert_eq!(served.rpc(1, "eth_getFilterChanges", json!([pending]))["result"], json!([landed]));

    let waited = served.rpc(0, "eth_sendRawTransactionSync", json!([pay_bob(2, 1), 50]));
    assert_eq!(waited["error"]["code"], 4);
    (3..66).for_each(|nonce| drop(ask(&served, "eth_sendRawTransaction", json!([pay_bob(nonce, 1)]))));
    assert_has(
        &refusal(&served, "eth_sendRawTransaction", json!([pay_bob(66, 1)])),
        &["64 transactions wait"],
    );
    ask(&served, "eth_sendRawTransaction", json!([pay_bob(1, 1)]));
    assert_eq!(number(&ask(&served, "eth_getBalance", json!([account("bob")]))), 66);
}

#[test]
fn waiting_for_blocks_changes_neither_time_nor_digest_even_where_a_contract_logs_the_block() {
    // As a constructor, it logs the block's number and time.
    let logs_block = hex!("436000524260205260406000a0");
    let digests = [false, true].map(|waits| {
        let project = project();
        let served = serve(&project, "--set step=2s --set duration=4s");
        for nonce in 0..2 {
            let head = ask(&served, "eth_blockNumber", json!([]));
            if waits {
                eventually(|| (ask(&served, "eth_blockNumber", json!([])) != head).then_some(()));
            }
            let receipt =
                ask(&served, "eth_sendRawTransactionSync", json!([signed(nonce, None, 0, &logs_block)]));
            let logged: Bytes = serde_json::from_value(receipt["logs"][0]["data"].clone()).unwrap();
            assert_eq!(U256::from_be_slice(&logged[32..]), U256::from(1_767_225_600 + 2 * nonce));
            assert_eq!(
                U256::from_be_slice(&logged[..32]).to::<u128>() == number(&receipt["blockNumber"]),
                !waits
            );
            project.ok("sessions advance");
        }
        let digest = served.end(&project);
        assert_has(&project.ok("replay last"), &["matches"]);
        digest
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn after_a_rewind_a_block_has_another_hash_and_filters_go_on() {
    let project = project();
    let served = serve(&project, "");
    let filter = ask(&served, "eth_newPendingTransactionFilter", json!([]));
    project.ok("sessions checkpoint");
    let land = |wei| {
        let receipt = ask(&served, "eth_sendRawTransactionSync", json!([pay_bob(0, wei)]));
        assert_eq!(
            ask(&served, "eth_getFilterChanges", json!([filter])),
            json!([receipt["transactionHash"]])
        );
        receipt
    };
    let first = land(1);
    project.ok("sessions rewind");
    assert_eq!(ask(&served, "eth_getTransactionReceipt", json!([first["transactionHash"]])), Value::Null);
    let second = land(2);
    assert!(first["blockNumber"] == second["blockNumber"] && first["blockHash"] != second["blockHash"]);
    assert_eq!(number(&ask(&served, "eth_getBalance", json!([account("bob")]))), 2);
}

#[test]
fn overrides_and_traces_change_nothing_and_have_limits() {
    let project = project();
    let served = serve(&project, "");
    let balance = call_with(USDC, "balanceOf(address)", account("alice"));
    let slot = keccak256([account("alice").into_word(), B256::with_last_byte(9)].concat());
    let richer = json!({ USDC.to_string(): { "stateDiff": { slot.to_string(): B256::with_last_byte(5) } } });
    assert_eq!(number(&ask(&served, "eth_call", json!([balance, "latest", richer]))), 5);
    assert_eq!(number(&ask(&served, "eth_call", json!([balance]))), 1_000_000_000);
    // It returns slot 1, which a whole `state` empties.
    let reads = |key: &str| json!({ USDC.to_string(): { "code": "0x60015460005260206000f3", key: {} } });
    assert_ne!(number(&ask(&served, "eth_call", json!([balance, "latest", reads("stateDiff")]))), 0);
    assert_eq!(number(&ask(&served, "eth_call", json!([balance, "latest", reads("state")]))), 0);

    let endless = json!({ "data": "0x5b600056" });
    assert_has(&refusal(&served, "debug_traceCall", json!([endless, "latest"])), &["128 MiB", "callTracer"]);
    assert_has(
        &refusal(&served, "debug_traceCall", json!([balance, "latest", { "tracer": "{}" }])),
        &["cannot be traced"],
    );
    let far = json!({ "blockStateCalls": [{ "blockOverrides": { "number": tag(START + 257) } }] });
    assert_has(&refusal(&served, "eth_simulateV1", json!([far])), &["256 blocks"]);
}

#[test]
fn ether_sent_with_data_to_no_code_is_a_caveat() {
    let project = project();
    let served = serve(&project, "");
    ask(&served, "eth_sendRawTransaction", json!([pay_bob(0, 1)]));
    ask(
        &served,
        "eth_sendRawTransaction",
        json!([signed(1, Some(account("bob")), ETHER / 2, &hex!("d0e30db0"))]),
    );
    served.end(&project);
    let detail = project.column("SELECT detail FROM caveats WHERE kind = 'paid_to_no_code'");
    assert_has(&json!(detail).to_string(), &["0.5 ETH", &account("bob").to_string()]);
}

/// Wraps ether in a block of its own, and gives the receipt.
fn wrap(upstream: &Node, wei: u64) -> Value {
    let call =
        json!({ "from": Address::repeat_byte(9), "to": gauntlet_protocols::token::WETH, "value": tag(wei) });
    upstream.rpc("eth_sendTransactionSync", json!([call]))
}

#[test]
fn a_fork_has_what_came_before_it_offline_too_and_nothing_that_came_after() {
    let (upstream, someone, weth) = (node(3_000), Address::repeat_byte(9), gauntlet_protocols::token::WETH);
    upstream.rpc("anvil_setBalance", json!([someone, U256::from(ETHER)]));
    upstream.rpc("anvil_impersonateAccount", json!([someone]));
    let [first, _, at_fork, later] = [1, 10, 100, 1_000].map(|wei| wrap(&upstream, wei));
    let project = forking(&upstream.url).with("s.toml", crate::served::SCENARIO);
    let block = number(&at_fork["blockNumber"]);

    for flags in ["", "--offline"] {
        let served = serve(&project, &format!("--block {block} {flags}"));
        let balance = call_with(weth, "balanceOf(address)", someone);
        assert_eq!(number(&ask(&served, "eth_call", json!([balance, first["blockNumber"]]))), 1);
        assert_eq!(
            number(&ask(&served, "eth_call", json!([balance, { "blockHash": first["blockHash"] }]))),
            1
        );
        assert_eq!(
            ask(&served, "eth_getTransactionReceipt", json!([first["transactionHash"]]))["blockHash"],
            first["blockHash"]
        );
        let head = ask(&served, "eth_getBlockByNumber", json!([at_fork["blockNumber"], false]));
        assert_eq!(
            number(&ask(&served, "eth_getBlockByHash", json!([head["parentHash"], false]))["number"]),
            block - 1
        );
        let topics = json!([keccak256("Deposit(address,uint256)"), someone.into_word()]);
        let range =
            json!([{ "fromBlock": first["blockNumber"], "toBlock": later["blockNumber"], "topics": topics }]);
        let amounts = ask(&served, "eth_getLogs", range);
        assert_eq!(
            Vec::from_iter(amounts.as_array().unwrap().iter().map(|log| number(&log["data"]))),
            [1, 10, 100]
        );

        for method in ["eth_getTransactionReceipt", "eth_getTransactionByHash"] {
            assert_eq!(ask(&served, method, json!([later["transactionHash"]])), Value::Null);
        }
        assert_eq!(ask(&served, "eth_getBlockByHash", json!([later["blockHash"], false])), Value::Null);
        assert_has(
            &refusal(&served, "eth_call", json!([balance, { "blockHash": later["blockHash"] }])),
            &["not found"],
        );
        served.end(&project);
    }
}
