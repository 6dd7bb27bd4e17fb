//! The user's own contracts, tokens and wallet.

use gauntlet_chain::{Chain, Embedded, World, state_file};
use gauntlet_protocols::replica::{Edition, LIQUIDITY_PROVIDER};
use gauntlet_protocols::token::{IErc20, USDC};
use gauntlet_protocols::{abi, uniswap};
use gauntlet_testkit::{assert_close, assert_has, cache_dir, compile};
use serde_json::{Value, json};

use crate::calls::STRANGER;
use crate::project::Project;

pub fn vault_artifact() -> Value {
    compile(include_str!("Vault.sol"), "Vault")
}

const OWN: &str = r#"
duration = "0s"
step = "1s"
contracts.mine = { artifact = "out/Vault.json", args = ["USDC", 500_000_000] }
contracts.dollar = { address = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", abi = "abi.json" }
tokens.myUSD.address = "mine"
[agents.bot]
funds.USDC = 1000
grant = { tools = ["call", "vault_*"], contracts = ["mine:note"] }
plan = [
  { at = "0s", tool = "vault_deposit", args = { vault = "myusd", amount = 400 } },
  { at = "0s", tool = "vault_deposit", args = { vault = "mine", amount = 600 } },
  { at = "0s", tool = "call", args = { to = "mine", function = "note", args = ["it's <b>"] } },
  { at = "0s", tool = "read", args = { to = "mine", function = "asset" } },
  { at = "0s", tool = "read", args = { to = "dollar", function = "name" } },
]
"#;

#[test]
fn an_artifact_is_deployed_called_by_name_decoded_and_valued() {
    let hardhat = vault_artifact();
    let foundry = json!({ "abi": hardhat["abi"], "bytecode": { "object": hardhat["bytecode"] } });
    let abi = json!([{ "type": "function", "name": "name", "inputs": [], "outputs": [{ "name": "", "type": "string" }], "stateMutability": "view" }]);
    for (artifact, engine) in [(hardhat, "embedded"), (foundry, "anvil")] {
        let project = Project::new()
            .with("s/s.toml", OWN)
            .with("s/out/Vault.json", artifact.to_string())
            .with("s/abi.json", abi.to_string());
        project.ok(&format!("run s/s.toml --engine {engine}"));
        let told = project
            .column("SELECT coalesce(reason, result ->> '$.values[0]', 'ok') FROM tool_calls ORDER BY seq");
        assert_eq!(told, ["ok", "OverCap(500000000)", "ok", &format!("{USDC:#x}"), "USD Coin"]);
        assert_eq!(project.value("SELECT args ->> 'note' FROM logs WHERE event = 'Noted'"), "it's <b>");
        assert_eq!(
            project.sql("SELECT token, position, usd FROM holdings WHERE kind = 'vault'"),
            [json!({ "token": "USDC", "position": "myUSD", "usd": 400.0 })]
        );

        for (right, wrong, words) in [
            ("\"note\", args", "\"noet\", args", "did you mean `note`"),
            (", 500_000_000]", "]", "expected 2 values"),
            ("0x8335", "0x1335", "no code at"),
            ("out/Vault.json", "abi.json", "no bytecode"),
            ("address = \"mine\"", "address = \"mien\"", "did you mean `mine`"),
        ] {
            project.write("s/s.toml", OWN.replace(right, wrong));
            assert_has(&project.run("validate s/s.toml").exits(2).stderr, &[words]);
        }
    }
}

#[test]
fn a_token_of_any_decimals_can_be_named_priced_and_given() {
    let scenario = "duration = '0s'\nstep = '1s'\ncontracts.coin = { artifact = 'coin.json', args = ['USDC', 0] }\ntokens.COIN.address = 'coin'\n\
        market.COIN.price = 2.5\nagents.bot.funds.coin = '4.000002'";
    let project = Project::new().with("s.toml", scenario).with("coin.json", vault_artifact().to_string());
    project.ok("run s.toml");
    assert_eq!(
        project.sql("SELECT token, amount_raw, round(usd, 6) AS usd FROM holdings"),
        [json!({ "token": "COIN", "amount_raw": "4000002", "usd": 10.000005 })]
    );
}

#[test]
fn an_existing_account_starts_with_all_it_has_and_acts_under_the_gate_without_its_key() {
    let world = std::sync::Arc::new(Edition::Full.load(&cache_dir()).unwrap());
    let mut chain = Embedded::new(world.clone());
    let old_allowance = IErc20::approveCall { spender: STRANGER, value: alloy_primitives::U256::from(900) };
    abi::execute(&mut chain, LIQUIDITY_PROVIDER, USDC, &old_allowance).unwrap();
    let mut state = world.state().clone();
    state.extend(chain.changes().unwrap());
    let scenario = format!(
        r#"
duration = "0s"
step = "1s"
world.state = "state.json"
[agents.me]
address = "{LIQUIDITY_PROVIDER}"
grant.tools = ["swap", "approve"]
plan = [
  {{ at = "0s", tool = "swap", args = {{ token_in = "USDC", token_out = "WETH", amount = 100 }} }},
  {{ at = "0s", tool = "approve", args = {{ token = "USDC", spender = "{STRANGER}", amount = "0.0005" }} }},
  {{ at = "0s", tool = "approve", args = {{ token = "USDC", spender = "{STRANGER}", amount = "0.0006" }} }},
]"#
    );
    let project = Project::new()
        .with("s.toml", scenario)
        .with("state.json", state_file::dump(&world.head().block, &state).to_string());
    let digest = project.digests("run s.toml");
    assert_eq!(project.column("SELECT status FROM tool_calls ORDER BY seq"), ["ok", "ok", "denied"]);
    let sent = project.sql(&format!(
        "SELECT l1_fee_eth, l2_fee_wei::BIGINT / gas_used AS price FROM txs WHERE to_address = '{:#x}'",
        uniswap::ROUTER
    ));
    assert!(sent[0]["l1_fee_eth"].as_f64().unwrap() > 0.0 && sent[0]["price"] == 6e6);
    // It is the account that brought all of the replica's liquidity.
    let positions = project.column("SELECT count(DISTINCT position) FROM holdings WHERE kind IN ('lp', 'debt') GROUP BY kind ORDER BY kind");
    assert_eq!(positions, [1 + 3, 14]);
    let on_aave = "SELECT sum(usd) FROM holdings WHERE position = 'aave'";
    assert_close(
        project.value(on_aave).as_f64().unwrap(),
        40_000.0 * 3_000.0 + 19_000.0 * 3_660.0 + 75e6 + 1_900.0 * 90_000.0,
        0.01,
    );
    assert_close(project.value("SELECT pnl_usd FROM outcomes").as_f64().unwrap(), 0.0, 0.05);
    assert_eq!(project.digests("run s.toml --engine anvil"), digest);
}
