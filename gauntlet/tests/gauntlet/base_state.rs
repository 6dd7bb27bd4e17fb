//! Real Base state, served by a real anvil, against swaps that anvil itself worked out.

use std::sync::Arc;

use alloy_primitives::aliases::U24;
use alloy_primitives::{Address, U160, U256, address};
use gauntlet_chain::fork::{Pin, ProviderPolicy, Upstream};
use gauntlet_chain::{Chain, Embedded, Fork, View};
use gauntlet_model::format_units;
use gauntlet_protocols::abi::{call, execute};
use gauntlet_protocols::token::{IErc20, IWeth, USDC, WETH};
use gauntlet_protocols::uniswap::{IRouter, ROUTER};
use gauntlet_testkit::{Node, assert_has, data, read_json};
use serde_json::{Value, json};

use crate::harness::to_toml;
use crate::project::Project;

fn runs() -> Vec<Vec<Value>> {
    serde_json::from_value(read_json(&data("base-state/swaps.json").unwrap())["runs"].take()).unwrap()
}

fn amount(swap: &Value, key: &str) -> U256 {
    swap[key].as_str().unwrap().parse().unwrap()
}

#[test]
fn the_swap_tool_gives_the_recorded_output_on_a_fork_and_on_the_state_file() {
    let Some(node) = Node::base() else { return };
    let project = Project::uncached()
        .with("base.json", std::fs::read(data("base-state/base-51880679.anvil.json").unwrap()).unwrap());
    for run in runs() {
        let (mut plan, mut expected) = (Vec::new(), Vec::new());
        for (index, swap) in run.iter().enumerate() {
            let (out, decimals) =
                if swap["tokenIn"] == "WETH" { ("USDC", (18, 6)) } else { ("WETH", (6, 18)) };
            let amount_in = format_units(amount(swap, "amountIn"), decimals.0);
            let args = json!({ "token_in": swap["tokenIn"], "token_out": out, "amount": amount_in, "fee_tier": swap["fee"] });
            plan.push(json!({ "at": format!("{}s", 2 * index), "tool": "swap", "args": args }));
            expected.push(format_units(amount(swap, "amountOut"), decimals.1));
        }
        let scenario = json!({
            "duration": "4s", "step": "2s", "pools": "free",
            "market": { "WETH": { "price": "2674.73" }, "USDC": { "price": 1 } },
            "agents": { "bot": { "funds": { "WETH": 100 }, "plan": plan, "grant": { "tools": ["swap"] } } },
        });
        project.write("swaps.toml", to_toml(&scenario));
        let fork = format!("--fork-url {} --block 51880679", node.url);
        let digests = [&fork, &format!("{fork} --engine anvil"), "--state base.json"].map(|world| {
            let digests = project.digests(&format!("run swaps.toml {world}"));
            let outputs = "SELECT result ->> 'amount_out' FROM tool_calls JOIN episodes USING (episode_id) \
                WHERE run_id = (SELECT max(run_id) FROM runs) ORDER BY seq";
            assert_eq!(project.column(outputs), expected, "{world}");
            digests
        });
        assert!(digests.iter().all(|digest| *digest == digests[0]));
    }
}

#[test]
fn the_engine_uses_the_recorded_gas() {
    const SENDER: Address = address!("0x00000000000000000000000000000000000a11ce");
    let (Some(node), cache) = (Node::base(), tempfile::tempdir().unwrap()) else { return };
    let upstream = Arc::new(Upstream::new(&node.url, ProviderPolicy::default()).unwrap());
    let world = Arc::new(Fork::open(upstream, Pin::Number(51_880_679), cache.path()).unwrap());
    for run in runs() {
        let (chain, hundred) = (&mut Embedded::new(world.clone()), U256::from(10u128.pow(20)));
        chain.set_balance(SENDER, hundred).unwrap();
        chain.send_as(call(SENDER, WETH, &IWeth::depositCall {}).with_value(hundred)).unwrap();
        for token in [WETH, USDC] {
            execute(chain, SENDER, token, &IErc20::approveCall { spender: ROUTER, value: U256::MAX })
                .unwrap();
        }
        for (block, swap) in (4..).zip(&run) {
            chain.set_block(chain.head().block_after(2 * block)).unwrap();
            let (sold, bought) = if swap["tokenIn"] == "WETH" { (WETH, USDC) } else { (USDC, WETH) };
            let params = IRouter::ExactInputSingleParams {
                tokenIn: sold,
                tokenOut: bought,
                fee: U24::from(swap["fee"].as_u64().unwrap()),
                recipient: SENDER,
                amountIn: amount(swap, "amountIn"),
                amountOutMinimum: U256::ZERO,
                sqrtPriceLimitX96: U160::ZERO,
            };
            let receipt = execute(chain, SENDER, ROUTER, &IRouter::exactInputSingleCall { params }).unwrap();
            assert_eq!(U256::from_be_slice(receipt.output.returned().unwrap()), amount(swap, "amountOut"));
            assert_eq!(receipt.gas_used, swap["gasUsed"]);
        }
    }
}

#[test]
fn what_a_world_lacks_is_named_and_what_has_no_price_is_null() {
    let Some(node) = Node::base() else { return };
    let project = Project::uncached().with_env("GAUNTLET_FORK_URL", &node.url);
    assert_has(&project.run("run interest-accrual").exits(2).stderr, &["no Aave pool", "0xA238Dd80"]);
    project.write("hold.toml", "duration = '0s'\nstep = '1s'\nagents.bot.funds.WETH = 1");
    assert_has(&project.run("run hold.toml").exits(0).all(), &["WETH has no price", "unknown"]);
    assert_eq!(
        project.sql("SELECT net_worth_usd, unpriced FROM marks"),
        [json!({ "net_worth_usd": null, "unpriced": "WETH" })]
    );
    project.run("run hold.toml --set properties.p={finally='pnl_usd>=0'}").exits(3);
}
