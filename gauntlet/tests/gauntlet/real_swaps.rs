//! `model = "chain"`, on a real anvil on which others have traded.

use alloy_dyn_abi::{JsonAbiExt, Specifier};
use alloy_primitives::{Address, Bytes, U256};
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::{POSITION_MANAGER, ROUTER};
use gauntlet_testkit::{Fault, Node, Proxy, assert_has, assert_within_share};
use rand::Rng;
use serde_json::{Value, json};

use crate::base_like::forking;
use crate::project::Project;

const TRADER: Address = Address::repeat_byte(0x77);
const POOL: &str = "0xd0b53D9277642d899DF5C87A3966A349A798F224";
const BLOCKS: usize = 300;
/// About 0.6% each way from $3,000, which the price leaves and comes back to.
const TICKS: [i32; 2] = [-196_320, -196_200];

fn encode(signature: &str, args: &[&str]) -> Bytes {
    let function = alloy_json_abi::Function::parse(signature).unwrap();
    let values = function
        .inputs
        .iter()
        .zip(args)
        .map(|(input, arg)| input.resolve().unwrap().coerce_str(arg).unwrap());
    function.abi_encode_input(&values.collect::<Vec<_>>()).unwrap().into()
}

fn number(value: &Value) -> u64 {
    u64::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap()
}

/// The replica on an anvil that mines a block of two seconds for each transaction.
struct Market(Node);

impl Market {
    fn open() -> Self {
        let project = Project::new();
        let printed = project.ok("cache export --replica 2 --out replica.json");
        let flags = printed.lines().last().unwrap().trim().strip_prefix("anvil ").unwrap();
        let node = Node::start(
            flags.strip_suffix("--load-state replica.json").unwrap(),
            Some(&project.path("replica.json")),
        );
        node.rpc("anvil_setBlockTimestampInterval", json!([2]));
        node.rpc("anvil_impersonateAccount", json!([TRADER]));
        node.rpc("anvil_setBalance", json!([TRADER, U256::from(10u128.pow(24))]));
        let market = Self(node);
        market.0.rpc(
            "eth_sendTransactionSync",
            json!([{ "from": TRADER, "to": WETH, "value": U256::from(10u128.pow(23)) }]),
        );
        for (token, spender) in
            [WETH, USDC].into_iter().flat_map(|token| [(token, ROUTER), (token, POSITION_MANAGER)])
        {
            market.send(
                token,
                encode("approve(address,uint256)", &[&spender.to_string(), &U256::MAX.to_string()]),
            );
        }
        market.swap(WETH, 3_000, 2e21);
        market
    }

    fn send(&self, to: Address, data: Bytes) -> Value {
        let receipt = self.0.rpc(
            "eth_sendTransactionSync",
            json!([{ "from": TRADER, "to": to, "data": data, "gas": "0x200000" }]),
        );
        assert_eq!(receipt["status"], "0x1");
        receipt
    }

    fn swap(&self, sold: Address, fee: u32, amount: f64) {
        let bought = if sold == WETH { USDC } else { WETH };
        let params = format!("({sold},{bought},{fee},{TRADER},{},0,0)", amount as u128);
        self.send(
            ROUTER,
            encode("exactInputSingle((address,address,uint24,address,uint256,uint256,uint160))", &[&params]),
        );
    }

    fn words(&self, to: &str, data: Bytes) -> Vec<f64> {
        let answer = self.0.rpc("eth_call", json!([{ "from": TRADER, "to": to, "data": data }, "latest"]));
        answer
            .as_str()
            .unwrap()
            .parse::<Bytes>()
            .unwrap()
            .chunks(32)
            .map(|word| f64::from(U256::from_be_slice(word)))
            .collect()
    }

    /// The main pool's price and the base fee, in the latest block.
    fn now(&self) -> (f64, u64) {
        let root = self.words(POOL, encode("slot0()", &[]))[0] / 2f64.powi(96);
        (
            root * root * 1e12,
            number(&self.0.rpc("eth_getBlockByNumber", json!(["latest", false]))["baseFeePerGas"]),
        )
    }
}

#[test]
fn a_fork_follows_the_swaps_that_came_next_behind_a_provider_of_ten_blocks_a_request() {
    let market = Market::open();
    let fork_block = number(&market.0.rpc("eth_blockNumber", json!([])));
    let mut history = vec![market.now()];
    let [lower, upper] = TICKS;
    let mint = format!(
        "({WETH},{USDC},500,{lower},{upper},{},9000000000,0,0,{TRADER},{})",
        10u128.pow(17),
        u64::MAX
    );
    let minted = market.send(
        POSITION_MANAGER,
        encode(
            "mint((address,address,uint24,int24,int24,uint256,uint256,uint256,uint256,address,uint256))",
            &[&mint],
        ),
    );
    let id = number(&json!(format!(
        "0x{}",
        &minted["logs"].as_array().unwrap().last().unwrap()["topics"][1].as_str().unwrap()[50..]
    )));
    history.push(market.now());
    let random = &mut gauntlet_model::stream(1, "trades");
    while history.len() <= BLOCKS {
        market.0.rpc(
            "anvil_setNextBlockBaseFeePerGas",
            json!([U256::from(random.random_range(1_000_000..9_000_000u64))]),
        );
        let (dollars, price) = (random.random_range(1e3..3e5), history[history.len() - 1].0);
        match random.random_range(0..10) {
            0 | 1 => drop(market.0.rpc("evm_mine", json!([]))),
            2 => market.swap(WETH, 3_000, 1e18),
            _ if random.random_bool((0.5 + (price - 3_000.0) / 200.0).clamp(0.0, 1.0)) => {
                market.swap(WETH, 500, dollars / 3_000.0 * 1e18)
            }
            _ => market.swap(USDC, 500, dollars * 1e6),
        }
        history.push(market.now());
    }
    let collect = encode(
        "collect((uint256,address,uint128,uint128))",
        &[&format!("({id},{TRADER},{0},{0})", u128::MAX)],
    );
    let earned = market.words(&POSITION_MANAGER.to_string(), collect);
    let ends = TICKS.map(|tick| 1.0001f64.powi(tick) * 1e12);
    assert!(
        history.iter().any(|(price, _)| *price < ends[0])
            && history.iter().any(|(price, _)| *price > ends[1])
    );

    let proxy = Proxy::new(&market.0.url, |_, calls| {
        let width = |call: &Value| {
            number(&call["params"][0]["toBlock"]) + 1 - number(&call["params"][0]["fromBlock"])
        };
        match calls.iter().filter(|call| call["method"] == "eth_getLogs").map(width).max() {
            Some(11..) => Fault::Error(-32005, "eth_getLogs is limited to a 10 block range".into()),
            _ => Fault::None,
        }
    });
    let scenario = format!(
        "edition = 2\nduration = '10m'\nstep = '1m'\nworld.block = {fork_block}\nmarket.WETH.model = 'chain'\n\
         [agents.lp]\nfunds = {{ WETH = 1, USDC = 9000 }}\n\
         setup = [{{ tool = 'lp_add', args = {{ lower = {}, upper = {}, base_amount = 0.1 }} }}]\n\
         script = '''\nrecord(\"gas\", gas_price() * 1000000000); record(\"known\", prices(\"WETH\", 99).len());\n'''",
        ends[0], ends[1]
    );
    let project = forking(&proxy.url).with("s.toml", scenario);
    let digests = project.digests("run s.toml");
    let numbers =
        |query: &str| project.column(query).iter().map(|value| value.as_f64().unwrap()).collect::<Vec<_>>();
    let prices = numbers("SELECT reference FROM prices WHERE token = 'WETH' ORDER BY step");
    let base_fees = numbers("SELECT value FROM metrics WHERE name = 'gas' ORDER BY step");
    let [lows, highs] =
        ["low", "high"].map(|end| numbers(&format!("SELECT {end} FROM extremes ORDER BY step")));
    for step in 0..=10 {
        assert_within_share(prices[step], history[step * 30].0, 1e-9);
        assert_within_share(base_fees[step], history[step * 30].1 as f64, 1e-9);
    }
    for (step, passed) in history.windows(31).step_by(30).enumerate() {
        assert_within_share(
            lows[step],
            passed.iter().map(|(price, _)| *price).fold(f64::MAX, f64::min),
            1e-9,
        );
        assert_within_share(highs[step], passed.iter().map(|(price, _)| *price).fold(0.0, f64::max), 1e-9);
    }
    assert_eq!(project.value("SELECT bool_and(value = step + 1) FROM metrics WHERE name = 'known'"), true);
    let fees =
        "SELECT amount_raw::DOUBLE FROM holdings WHERE kind = 'lp_fees' AND step = 10 ORDER BY token DESC";
    numbers(fees).into_iter().zip(&earned).for_each(|(found, real)| assert_within_share(found, *real, 0.02));
    assert_eq!(numbers(fees).len(), 2);

    assert_has(
        &project.run("run s.toml --set duration=1h").exits(2).all(),
        &["10m after the fork's", "shorten `duration`"],
    );
    assert_has(
        &project.run("run s.toml --set market.WETH.from=2025-10-10").exits(2).all(),
        &["`date` under [world]"],
    );
    project.ok("run s.toml --set duration=5m --db short.duckdb");
    // The wallet that has the position is not added to the liquidity a second time.
    let wallet = format!(
        "edition = 2\nduration = '598s'\nstep = '299s'\nworld.block = {}\nmarket.WETH.model = 'chain'\nagents.lp.address = '{TRADER}'",
        fork_block + 1
    );
    let own = forking(&proxy.url).with("s.toml", wallet);
    own.ok("run s.toml");
    let found = own.column(&fees.replace("10", "2"));
    assert_eq!(found.len(), 2);
    found
        .iter()
        .zip(&earned)
        .for_each(|(found, real)| assert_within_share(found.as_f64().unwrap(), *real, 0.02));
    drop(market);
    let requests = proxy.requests();
    project.ok("replay last");
    assert_eq!(project.digests("run s.toml --offline --db offline.duckdb"), digests);
    project.ok("branch last --at 3 --set duration=10m --offline --db short.duckdb");
    project.ok("cache clear");
    project.ok("replay last");
    assert_eq!(proxy.requests(), requests);
}

#[test]
fn with_no_fork_it_says_what_it_needs() {
    let project = Project::new()
        .with("s.toml", "duration = '1h'\nstep = '1h'\nmarket.WETH.model = 'chain'\n[agents.a]");
    assert_has(&project.run("run s.toml").exits(2).all(), &["needs a fork", "--fork-url"]);
}
