//! `serve`, with real clients at its endpoints.

use std::io::{Read, Write};
use std::process::Stdio;

use gauntlet_protocols::token::USDC;
use gauntlet_testkit::{assert_has, http};
use serde_json::{Value, json};

use crate::project::{Project, Ran, Running, eventually};
use crate::served::{BUY, Served, first_line, planned_digest, project};

const GAUNTLET: &str = env!("CARGO_BIN_EXE_gauntlet");

fn mcp_client(project: &Project, args: &[&str], go_on: &str) -> String {
    project.write("client.mjs", include_str!("mcp_client.mjs"));
    let printed =
        Ran::of(project.program("node").arg("client.mjs").args(args).env("GO_ON", go_on)).exits(0).stdout;
    assert!(!printed.contains("protocol error") && !printed.contains(" transfer "), "{printed}");
    printed
}

#[test]
fn one_swap_has_one_digest_by_plan_exec_and_each_kind_of_mcp() {
    let project = project();
    let planned = planned_digest(&project);
    let ways: [&dyn Fn(&Served) -> String; 4] = [
        &|_| project.ok(&format!("exec --agent alice swap {BUY}")),
        &|served| mcp_client(&project, &[served.of(0, "mcp_url")], ""),
        &|_| mcp_client(&project, &[GAUNTLET, "mcp", "--agent", "alice"], ""),
        &|_| {
            let mut bridge =
                Running(project.command("mcp --agent alice --http").stdout(Stdio::piped()).spawn().unwrap());
            mcp_client(&project, &[&first_line(&mut bridge)], "")
        },
    ];
    for way in ways {
        let served = Served::start(&project, "s.toml");
        assert_has(&way(&served), &["amount_out"]);
        assert_eq!(served.end(&project), planned);
    }
}

#[test]
fn mcp_can_serve_a_scenario_of_its_own_in_which_ending_a_turn_moves_time() {
    let project = project();
    let printed = mcp_client(&project, &[GAUNTLET, "mcp", "s.toml", "--agent", "alice"], "yes");
    assert_has(&printed, &["portfolio price", r#""grant_key":"spend""#, r#""isError":true"#, r#""step":1"#]);
    assert_eq!(project.value("SELECT count(*) FROM steps"), 2);
}

#[test]
fn cast_reads_and_sends_and_an_endpoint_acts_for_its_own_agent_alone() {
    let project = project();
    let served = Served::start(&project, "s.toml");
    let (alice, bob) = (served.of(0, "address"), served.of(1, "address"));
    let cast = |agent, args: &str| served.cast(&project, agent, args);
    assert_eq!(cast(0, "chain-id").exits(0).stdout, "8453\n");
    assert_eq!(cast(1, &format!("balance {alice}")).exits(0).stdout, "1000000000000000000\n");
    assert_has(&cast(0, "block latest").exits(0).stdout, &["40218126"]);
    let pay = |signer, to: &str| {
        format!(
            "send --json --private-key {} {USDC} transfer(address,uint256) {to} 1000000",
            served.of(signer, "private_key")
        )
    };
    let receipt: Value = serde_json::from_str(&cast(0, &pay(0, bob)).exits(0).stdout).unwrap();
    assert_has(&cast(0, &format!("call {USDC} balanceOf(address)(uint256) {bob}")).stdout, &["8000000"]);
    assert_has(
        &cast(0, &format!("tx {}", receipt["transactionHash"].as_str().unwrap())).exits(0).stdout,
        &[alice],
    );
    assert_has(
        &cast(0, &pay(0, &format!("0x{}", "77".repeat(20)))).exits(1).stderr,
        &["denied by the grant's recipients"],
    );
    assert_has(&cast(0, &pay(1, alice)).exits(1).stderr, &["this endpoint acts for"]);
    assert_has(
        &cast(1, &format!("send --private-key {} --create 0x00", served.of(1, "private_key")))
            .exits(1)
            .stderr,
        &["contracts"],
    );
    let receipt =
        served.rpc(0, "eth_getTransactionReceipt", json!([receipt["transactionHash"]]))["result"].take();
    served.end(&project);
    let fee = u128::from_str_radix(&receipt["l1Fee"].as_str().unwrap()[2..], 16).unwrap();
    assert_eq!(project.column("SELECT l1_fee_wei FROM txs"), [fee.to_string()]);
    project.ok("replay last --engine anvil");
}

#[test]
fn ethers_finds_blocks_and_logs_and_a_raw_revert_is_paid_for() {
    for engine in ["embedded", "anvil"] {
        let project = project().with("client.mjs", include_str!("ethers_client.mjs"));
        let served = Served::start(&project, &format!("s.toml --engine {engine}"));
        let args =
            ["client.mjs", served.of(0, "rpc_url"), served.of(0, "private_key"), served.of(1, "address")];
        let found: Value =
            serde_json::from_str(&Ran::of(project.program("node").args(args)).exits(0).stdout).unwrap();
        assert_eq!(
            [&found["sender"], &found["logs"], &found["revertedStatus"], &found["nonce"]],
            [&json!(served.of(0, "address")), &json!(["5"]), &json!(0), &json!(2)]
        );
        for (key, said) in [
            ("estimate", "exceeds balance"),
            ("tip", "priority fee"),
            ("allowance", "has 1 ETH"),
            ("delegation", "EIP-7702"),
        ] {
            assert_has(found[key].as_str().unwrap(), &[said]);
        }
        served.end(&project);
        assert_eq!(project.column("SELECT success FROM txs WHERE fee_usd > 0 ORDER BY nonce"), [true, false]);
    }
}

#[test]
fn what_is_not_allowed_gets_a_plain_error() {
    let project = project();
    let served = Served::start(&project, "s.toml");
    let refusals = [
        ("anvil_setBalance", json!([]), "not available"),
        ("evm_mine", json!([]), "not available"),
        ("advance", json!([]), "not available"),
        ("eth_sendTransaction", json!([{}]), "signs nothing"),
        ("eth_subscribe", json!(["newHeads"]), "needs a WebSocket"),
        ("eth_sendUserOperation", json!([{}, USDC]), "no EntryPoint"),
        (
            "eth_call",
            json!([{ "to": format!("0x{}", "77".repeat(20)), "data": "0x12345678" }]),
            "the replica has only",
        ),
        ("eth_getBalance", json!([USDC, "0x10"]), "only a fork has earlier"),
        ("eth_getBalance", json!(7), "parameter 0"),
        ("eth_sendRawTransaction", json!(["0x7e00"]), "not valid"),
    ];
    for (method, params, said) in refusals {
        assert_has(served.rpc(0, method, params)["error"]["message"].as_str().unwrap(), &[said]);
    }
    let url = served.of(0, "rpc_url");
    assert_has(
        &http::post(url, &json!(vec![json!({}); 1_001])).unwrap().body.to_string(),
        &["1000 requests"],
    );
    let (host, path) = url["http://".len()..].split_once('/').unwrap();
    let status = |path: &str, headers: &str, body: &str| {
        let (mut stream, mut start) = (std::net::TcpStream::connect(host).unwrap(), [0; 12]);
        let _ = stream.write_all(
            format!("POST /{path} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .as_bytes(),
        );
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    let here = format!("host: {host}");
    let statuses = [
        status(path, &here, "{}"),
        status("", &here, "{}"),
        status(path, "host: example.com", "{}"),
        status(&format!("{path}/mcp"), &format!("{here}\r\norigin: http://example.com"), "{}"),
        status(path, &here, &" ".repeat((2 << 20) + 1)),
    ];
    assert_eq!(statuses, ["200", "404", "403", "403", "413"]);
}

#[test]
fn the_owner_moves_time_both_ways_and_what_stands_is_stored_and_replays() {
    let project = project();
    let served = Served::start(&project, "s.toml");
    let seen = || {
        let block = served.rpc(0, "eth_getBlockByNumber", json!(["latest", false]))["result"].take();
        let time = u64::from_str_radix(&block["timestamp"].as_str().unwrap()[2..], 16).unwrap();
        (time, block["transactions"].clone(), served.rpc(0, "gauntlet_portfolio", json!([])))
    };
    project.ok(&format!("exec --agent alice swap {BUY}"));
    let before = seen();
    project.ok("sessions checkpoint");
    project.ok(&format!("exec --agent alice swap {BUY}"));
    let undone = seen().1[3].clone();
    assert!(served.rpc(0, "eth_getTransactionReceipt", json!([undone]))["result"].is_object());
    project.ok("sessions warp 1y");
    project.ok("sessions rewind 1");
    assert_eq!(
        (seen(), served.rpc(0, "eth_getTransactionReceipt", json!([undone]))["result"].take()),
        (before.clone(), Value::Null)
    );

    project.ok("sessions advance");
    project.ok("sessions warp 30d");
    assert_eq!(seen().0 - before.0, 3_600 + 30 * 86_400);
    project.ok("exec --agent bob transfer --token USDC --to alice --amount all");
    project.ok(&format!("exec --agent alice swap {BUY}"));
    assert_has(&project.run("sessions advance 3").exits(2).stderr, &["2 steps left"]);
    let digest = served.end(&project);
    assert_eq!(
        project.column("SELECT concat_ws(' ', step, agent, via) FROM tool_calls ORDER BY seq"),
        ["0 alice live", "2 bob live", "2 alice live"]
    );
    project.ok("export last --out e");
    assert_has(&project.ok("replay e"), &["each of 3 steps"]);
    assert_eq!(project.digests("branch last --at 1"), [digest]);

    let again = Served::start(&project, "--episode last --at 2");
    assert_has(&project.ok("exec --agent bob portfolio"), &[r#""amount": "7""#]);
    assert_eq!(again.rpc(1, "eth_getTransactionReceipt", json!([before.1[1]]))["result"]["status"], "0x1");
    again.end(&project);
    project.ok("replay last");
}

#[test]
fn a_tick_or_a_signal_ends_and_stores_a_session_and_a_dead_one_is_cleared() {
    let project = project();
    project.ok("serve s.toml --tick 10ms");
    assert_eq!(project.value("SELECT count(*) FROM steps"), 5);
    let [mut ended, mut killed] = [(); 2].map(|()| Served::start(&project, "s.toml"));
    assert_has(&project.run("exec portfolio").exits(2).stderr, &["several sessions"]);
    ended.process.signal("INT");
    assert!(ended.process.0.wait().unwrap().success());
    assert_has(&project.ok("sessions"), &[killed.about["session"].as_str().unwrap()]);
    killed.process.0.kill().unwrap();
    eventually(|| project.ok("sessions").contains("No session").then_some(()));
    assert_eq!(
        (
            std::fs::read_dir(project.path("cache/sessions")).unwrap().count(),
            project.value("SELECT count(*) FROM episodes")
        ),
        (0, json!(2))
    );
}
