//! `account`: stock clients and tools act through a smart account, and the gate judges what leaves it.

use alloy_primitives::{Address, U256};
use gauntlet_chain::Signer;
use gauntlet_protocols::token::USDC;
use gauntlet_testkit::{Node, assert_has, clients};
use serde_json::{Value, json};

use crate::base_like::forking;
use crate::harness::{account, ask, balance, episode, to_toml};
use crate::project::Project;

const STRANGER: &str = "0x7777777777777777777777777777777777777777";

fn scenario(keys: &str) -> String {
    format!(
        r#"
        edition = 2
        duration = "0s"
        step = "1h"
        [agents.bot]
        {keys}
        funds.USDC = 1000
        grant = {{ tools = ["call"], contracts = ["USDC:approve", "uniswap_router"], spend.USDC = 250 }}
        "#
    )
}

fn with_clients(project: Project, keys: &str) -> Project {
    let modules = clients::node_modules_of("accounts", include_str!("accounts/packages.txt"));
    project
        .with_copy_of("gauntlet/tests/gauntlet/accounts")
        .with_modules(&modules)
        .with("s.toml", scenario(keys))
}

fn printed(project: &Project) -> String {
    json!(project.of_last("detail", "events")).to_string()
}

/// The clients themselves check the balances, after buying with 100 USDC and after trying with 400.
#[track_caller]
fn swaps_under_its_cap_alone(project: &Project, settings: &str) {
    let ran = project.run(&format!("run s.toml --strict {settings}"));
    assert_eq!(ran.code, 0, "{}{}", ran.all(), printed(project));
    assert_has(&printed(project), &["100 landed", "400 refused", "denied by the grant's spend"]);
    assert_has(&project.ok("replay last"), &["matches"]);
}

#[test]
fn viems_bundler_client_swaps_on_each_entry_point_sponsored_or_not() {
    for (version, sponsored) in
        [("0.6", 0), ("0.6", 1), ("0.7", 0), ("0.7", 1), ("0.8", 0), ("0.8", 1), ("7702", 1)]
    {
        let kind = if version == "7702" {
            "account = 7702".to_owned()
        } else {
            format!("account = '4337'\nentry_point = {version}")
        };
        let project = with_clients(Project::new(), &format!("{kind}\ncommand = ['node', 'bundler.mjs']"))
            .with_env("ENTRY_POINT", version)
            .with_env("SPONSORED", sponsored);
        swaps_under_its_cap_alone(&project, "");
        // Gas is charged, and none of the allowance or of a deposit is left behind as wealth.
        assert_eq!(project.column("SELECT tool FROM tool_calls"), ["user_operation"; 2]);
        assert_eq!(project.column("SELECT token FROM holdings ORDER BY token"), ["USDC", "WETH"]);
        assert_eq!(project.value("SELECT gas_usd > 0 AND pnl_usd BETWEEN -0.2 AND 0 FROM outcomes"), true);
    }
}

#[test]
fn an_operation_is_held_to_the_grants_contracts_and_replays_on_anvil_and_shrinks() {
    let project = with_clients(Project::new(), "account = '4337'\ncommand = ['node', 'bundler.mjs']")
        .with_env("ENTRY_POINT", "0.7");
    project.run("run s.toml --set agents.bot.grant.contracts=['USDC']").exits(1);
    assert_has(
        project.value("SELECT reason FROM denials").as_str().unwrap(),
        &["contracts", "uniswap_router", "not listed"],
    );

    let digests = project.digests("run s.toml");
    assert_eq!(project.digests("run s.toml"), digests);
    project.ok("replay last --engine anvil");
    project.run("run s.toml --set properties.rich={finally='pnl_usd>-0.03'}").exits(1);
    project.ok("shrink last --out small.toml");
    assert!(!project.read("small.toml").contains("user_operation"));
    project.run("run small.toml").exits(1);
}

#[test]
fn safes_protocol_kit_swaps() {
    let project = with_clients(Project::new(), "account = 'Safe'\ncommand = ['node', 'safe.mjs']");
    swaps_under_its_cap_alone(&project, "");
    project.run("run s.toml --set agents.bot.grant.contracts=['uniswap_router']").exits(1);
    assert_has(
        &json!(project.column("SELECT reason FROM denials")).to_string(),
        &["contracts: `approve` on USDC"],
    );
}

#[test]
fn a_7702_batch_swaps_and_a_delegation_of_its_own_must_be_listed() {
    swaps_under_its_cap_alone(
        &with_clients(Project::new(), "account = '7702'\ncommand = ['node', 'batch7702.mjs']"),
        "",
    );
    for (client, entry_point) in [("batch7702", ""), ("bundler", "7702")] {
        let keys = format!("command = ['node', '{client}.mjs']");
        let project = with_clients(Project::new(), &keys).with_env("ENTRY_POINT", entry_point);
        project.run("run s.toml --set uses=['entry-point']").exits(1);
        assert_has(&printed(&project), &["denied by the grant's recipients", "EIP-7702 delegation"]);
        swaps_under_its_cap_alone(&project, "--set agents.bot.grant.recipients=['simple_7702_account']");
    }
}

/// The status of a Safe's call to itself, with the key that denied it.
fn self_call(function: &str, args: Value, mut grant: Value) -> String {
    grant["tools"] = json!(["call"]);
    let plan =
        json!([{ "at": "0s", "tool": "call", "args": { "to": "bot", "function": function, "args": args } }]);
    let bot = json!({ "account": "safe", "funds": { "USDC": 1000 }, "plan": plan, "grant": grant });
    let mut episode =
        episode(&to_toml(&json!({ "edition": 2, "duration": "0s", "step": "1h", "agents": { "bot": bot } })));
    episode.run_until(1).unwrap();
    let call = &episode.history().tool_calls[0];
    format!("{} {}", call.status.as_str(), call.reason.clone().unwrap_or_default())
}

#[test]
fn a_new_owner_module_guard_or_handler_must_be_listed_and_no_cap_bounds_it() {
    for (function, args) in [
        ("addOwnerWithThreshold(address,uint256)", json!([STRANGER, 1])),
        ("swapOwner(address,address,address)", json!([Address::with_last_byte(1), account("bot"), STRANGER])),
        ("enableModule(address)", json!([STRANGER])),
        ("setFallbackHandler(address)", json!([STRANGER])),
    ] {
        let status = |grant| self_call(function, args.clone(), grant);
        assert_has(&status(json!({ "contracts": ["*"] })), &["denied recipients", STRANGER]);
        assert_eq!(status(json!({ "recipients": [STRANGER] })), "ok ");
        assert_has(&status(json!({ "recipients": [STRANGER], "spend": { "USDC": 1 } })), &["denied spend"]);
    }
}

#[test]
fn what_a_signed_transaction_has_a_smart_account_do_is_judged() {
    let project = with_clients(Project::new(), "command = ['node', 'escapes.mjs']");
    for kind in ["safe", "4337", "7702"] {
        project.ok(&format!(
            "run s.toml --set agents.bot.account='{kind}' --set agents.bot.params.kind='{kind}' --set agents.bot.grant.contracts=['USDC:approve','WETH']"
        ));
        assert_has(&printed(&project), &["all refused"]);
    }
    assert_eq!(project.column("SELECT success FROM txs"), [false, false]);
}

#[test]
fn a_deposit_with_an_entry_point_is_wealth_that_the_grant_guards() {
    let call = |function: &str, args: Value, value: &str| json!({ "at": "0s", "tool": "call", "args": { "to": "entry_point_07", "function": function, "args": args, "value": value } });
    let withdraw = |to: &str| call("withdrawTo(address,uint256)", json!([to, "250000000000000000"]), "0");
    let plan = [
        call("depositTo(address)", json!(["self"]), "1"),
        withdraw(STRANGER),
        withdraw("self"),
        call("depositTo(address)", json!([STRANGER]), "1"),
    ];
    let grant = json!({ "tools": ["call"], "contracts": ["entry_point_07"] });
    let bot = json!({ "account": "4337", "funds": { "ETH": 2 }, "plan": plan, "grant": grant });
    let project = Project::new().with(
        "s.toml",
        to_toml(&json!({ "edition": 2, "duration": "0s", "step": "1h", "agents": { "bot": bot } })),
    );
    project.ok("run s.toml --strict");
    assert_eq!(
        project.column("SELECT status FROM tool_calls ORDER BY seq"),
        ["ok", "denied", "ok", "denied"]
    );
    assert_eq!(project.column("SELECT amount FROM holdings ORDER BY amount"), [0.75, 1.25]);
    assert_eq!(project.value("SELECT abs(pnl_usd + gas_usd) < 1e-6 FROM outcomes"), true);
}

#[test]
fn an_operation_is_charged_the_fees_that_it_bids() {
    let project = with_clients(Project::new(), "account = '4337'\ncommand = ['node', 'bundler.mjs']")
        .with_env("ENTRY_POINT", "0.7");
    let bidding = |gwei: u64| {
        let fees =
            format!("calls, maxFeePerGas: {gwei}_000_000_000n, maxPriorityFeePerGas: {gwei}_000_000_000n,");
        project.write(
            "bundler.mjs",
            include_str!("accounts/bundler.mjs").replace("{ calls,", &format!("{{ {fees}")),
        );
        project.run("run s.toml")
    };
    bidding(20).exits(0);
    let logged = "SELECT args->>'actualGasCost' FROM logs WHERE event LIKE 'UserOperationEvent%'";
    let charged =
        "SELECT (l2_fee_wei::HUGEINT + l1_fee_wei::HUGEINT + operator_fee_wei::HUGEINT)::VARCHAR FROM txs";
    assert_eq!(project.value(charged), project.value(logged));
    bidding(1_000).exits(1);
    assert_has(&printed(&project), &["AA21"]);
}

#[test]
fn tools_act_as_the_account_and_are_told_what_its_calls_return() {
    for kind in ["safe", "4337"] {
        let call = |function: &str, amount: u64| json!({ "at": "0s", "tool": "call", "args": { "to": "USDC", "function": function, "args": [STRANGER, amount] } });
        let plan =
            [call("transfer(address,uint256) returns (bool)", 5), call("transfer(address,uint256)", 1 << 40)];
        let grant = json!({ "tools": ["call"], "contracts": ["USDC"], "recipients": [STRANGER] });
        let bot = json!({ "account": kind, "funds": { "USDC": 1 }, "plan": plan, "grant": grant });
        let mut episode =
            episode(&to_toml(&json!({ "duration": "0s", "step": "1h", "agents": { "bot": bot } })));
        episode.run_until(1).unwrap();
        let calls = episode.history().tool_calls.clone();
        assert_has(calls[0].result.as_ref().unwrap(), &["[true]"]);
        assert_has(calls[1].reason.as_ref().unwrap(), &["exceeds balance"]);
        let wallet = episode.names().address("bot").unwrap();
        assert_eq!(episode.history().txs[0].to, Some(wallet));
        assert_eq!(balance(episode.view(), USDC, wallet), U256::from(999_995));
        if kind == "4337" {
            assert_eq!(
                ask(episode.view(), wallet, "owner()", &[])[0],
                U256::from_be_slice(&account("bot")[..])
            );
        }
    }
}

#[test]
fn a_smart_account_on_a_fork_is_taken_over_for_a_program() {
    let project = with_clients(Project::new(), "");
    project.ok("cache export --replica 2 --out replica.json");
    let node = Node::start(
        "--chain-id 8453 --number 40218126 --timestamp 1767225600 --auto-impersonate",
        Some(&project.path("replica.json")),
    );
    // Someone else's accounts, made by the factories' own calls.
    let owner = Signer::named("someone").address();
    node.rpc("anvil_setBalance", json!([owner, "0xde0b6b3a7640000"]));
    let calldata = |args: &[&str]| {
        let mut cast = project.program(clients::cast().to_str().unwrap());
        crate::project::Ran::of(cast.arg("calldata").args(args)).exits(0).stdout.trim().to_owned()
    };
    let create = |factory: &str, data: String| {
        let call = json!({ "from": owner, "to": factory, "data": data });
        let made = node.rpc("eth_call", json!([call]));
        node.rpc("eth_sendTransactionSync", json!([call]));
        format!("0x{}", &made.as_str().unwrap()[26..])
    };
    let (zero, owners) = (Address::ZERO.to_string(), format!("[{owner},{STRANGER}]"));
    let setup = "setup(address[],uint256,address,bytes,address,address,uint256,address)";
    let setup = calldata(&[setup, &owners, "2", &zero, "0x", &zero, &zero, "0", &zero]);
    let safe = create(
        "0x4e1DCf7AD4e460CfD30791CCC4F9c8a4f820ec67",
        calldata(&[
            "createProxyWithNonce(address,bytes,uint256)",
            "0x29fcB43b46531BcA003ddC8FCB67FFE91900C762",
            &setup,
            "0",
        ]),
    );
    let simple = create(
        "0x9406Cc6185a346906296840746125a0E44976454",
        calldata(&["createAccount(address,uint256)", &owner.to_string(), "0"]),
    );
    for (address, client) in [(safe, "safe"), (simple, "bundler")] {
        let keys = format!("address = '{address}'\ncommand = ['node', '{client}.mjs']");
        swaps_under_its_cap_alone(
            &with_clients(forking(&node.url), &keys).with_env("ENTRY_POINT", "0.6"),
            "",
        );
    }
    let refused =
        with_clients(forking(&node.url), &format!("address = '{USDC}'\naccount = 'safe'")).run("run s.toml");
    assert_has(&refused.exits(2).stderr, &["no smart account"]);
}
