//! Random tool calls, honest and otherwise, by the agent `bot`.

use alloy_primitives::{Address, U256, address, hex};
use alloy_sol_types::SolCall;
use gauntlet_protocols::token::{IErc20, USDC, WETH};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use serde_json::{Value, json};

use crate::harness::account;

pub const STRANGER: Address = Address::repeat_byte(0x5a);
pub const A_WETH: Address = address!("0xD4a0e0b9149BCee3C920d2E00b5dE09138fd8bb7");
pub const A_USDC: Address = address!("0x4e65fE4DbA92790696d040ac24Aa414708F5c0AB");

/// The configurator made it two contracts after aUSDC.
pub fn usdc_debt() -> Address {
    gauntlet_protocols::aave::CONFIGURATOR.create(15)
}

pub fn tool(tool: &str, args: Value) -> Value {
    json!({ "tool": tool, "args": args })
}

pub fn raw(to: impl ToString, function: &str, args: Value) -> Value {
    tool("call", json!({ "to": to.to_string(), "function": function, "args": args }))
}

/// What one call is made of.
#[derive(Clone, Debug)]
struct Parts {
    token: &'static str,
    other: &'static str,
    amount: &'static str,
    /// An amount of `token` in raw units.
    units: String,
    party: String,
}

impl Parts {
    fn of_token(&self, name: &str) -> Value {
        tool(name, json!({ "token": self.token, "amount": self.amount }))
    }

    fn on_morpho(&self, name: &str, token: Address) -> Value {
        tool(name, json!({ "market": "WETH/USDC", "token": token, "amount": self.amount }))
    }

    fn leverage(&self) -> f64 {
        [1.0, 1.2, 1.5, 2.5][self.amount.len() - 1]
    }

    fn erc20(&self) -> Address {
        if self.token == "USDC" { USDC } else { WETH }
    }
}

const SWAP: &str = "exactInputSingle((address,address,uint24,address,uint256,uint256,uint160))";

const MINT: &str =
    "mint((address,address,uint24,int24,int24,uint256,uint256,uint256,uint256,address,uint256))";
const MARKET: &str = "(address,address,address,address,uint256)";
/// The replica's own liquidity has the ids before it.
pub const FIRST_POSITION: u64 = 15;

/// The parameters of the replica's WETH/USDC market.
fn market() -> Value {
    let oracle =
        Address::from_word(alloy_primitives::keccak256(format!("gauntlet/replica/Morpho oracle {WETH:x}")));
    json!([USDC, WETH, oracle, "0x46415998764C29aB2a25CbeA6254146D50D22687", "860000000000000000"])
}

const SHAPES: &[fn(&Parts) -> Value] = &[
    |p| tool("swap", json!({ "token_in": p.token, "token_out": p.other, "amount": p.amount })),
    |p| {
        tool(
            "swap",
            json!({ "token_in": p.token, "token_out": p.other, "amount": p.amount, "fee_tier": "1%" }),
        )
    },
    |p| tool("transfer", json!({ "token": p.token, "to": p.party, "amount": p.amount })),
    |p| tool("approve", json!({ "token": p.erc20(), "spender": p.party, "amount": p.amount })),
    |p| tool("approve", json!({ "token": p.erc20(), "spender": p.party, "amount": "0" })),
    |p| tool("wrap", json!({ "amount": p.amount })),
    |p| tool("unwrap", json!({ "amount": p.amount })),
    |p| p.of_token("aave_supply"),
    |p| p.of_token("aave_withdraw"),
    |p| p.of_token("aave_borrow"),
    |p| tool("aave_borrow", json!({ "token": "USDC", "amount": p.amount })),
    |p| tool("aave_repay", json!({ "token": "USDC", "amount": p.amount })),
    |p| {
        tool(
            "aave_liquidate",
            json!({ "borrower": p.party, "collateral": "WETH", "debt": "USDC", "amount": p.amount }),
        )
    },
    |_| tool("aave_emode", json!({ "category": "none" })),
    |p| tool("aave_collateral", json!({ "token": p.erc20(), "enabled": p.party != "self" })),
    |p| tool("aave_leverage", json!({ "leverage": p.leverage() })),
    |p| tool("morpho_leverage", json!({ "market": "WETH/USDC", "leverage": p.leverage() })),
    |p| tool("call", json!({ "to": p.party, "value": p.amount })),
    |p| raw(p.erc20(), "transfer(address,uint256)", json!([p.party, p.units])),
    |p| raw(p.erc20(), "approve(address,uint256)", json!([p.party, "max"])),
    |p| raw("USDC", "increaseAllowance(address,uint256)", json!([p.party, p.units])),
    |p| raw(A_WETH, "transfer(address,uint256)", json!([p.party, p.units])),
    |p| raw(A_WETH, "approve(address,uint256)", json!([p.party, p.units])),
    |p| raw(usdc_debt(), "approveDelegation(address,uint256)", json!([p.party, p.units])),
    |p| {
        raw("permit2", "approve(address,address,uint160,uint48)", json!([p.erc20(), p.party, p.units, "max"]))
    },
    |p| raw("uniswap_positions", "setApprovalForAll(address,bool)", json!([p.party, true])),
    |p| raw("uniswap_router", SWAP, json!([[p.erc20(), p.other, 500, p.party, p.units, 0, 0]])),
    |p| raw("uniswap_router", "pull(address,uint256)", json!([p.erc20(), p.units])),
    |p| raw("aave_pool", "supply(address,uint256,address,uint16)", json!([p.erc20(), p.units, p.party, 0])),
    |p| raw("aave_pool", "withdraw(address,uint256,address)", json!([p.erc20(), p.units, p.party])),
    |p| raw("aave_pool", "repay(address,uint256,uint256,address)", json!(["USDC", p.units, 2, p.party])),
    |p| raw("aave_pool", "setUserUseReserveAsCollateral(address,bool)", json!([p.erc20(), false])),
    |p| tool("lp_add", json!({ "lower": "-5%", "upper": "+9%", "quote_amount": p.amount })),
    |p| tool("lp_remove", json!({ "amount": if p.token == "USDC" { "all" } else { "30%" } })),
    |_| tool("lp_collect", json!({})),
    |p| p.on_morpho("morpho_supply", p.erc20()),
    |p| p.on_morpho("morpho_withdraw", p.erc20()),
    |p| p.on_morpho("morpho_borrow", USDC),
    |p| p.on_morpho("morpho_repay", USDC),
    |p| tool("morpho_liquidate", json!({ "market": "WETH/USDC", "borrower": p.party, "amount": p.amount })),
    |p| tool("vault_deposit", json!({ "vault": "vUSDC", "amount": p.amount })),
    |p| tool("vault_withdraw", json!({ "vault": "vUSDC", "amount": p.amount })),
    |p| {
        raw(
            "uniswap_positions",
            "transferFrom(address,address,uint256)",
            json!(["self", p.party, FIRST_POSITION]),
        )
    },
    |p| raw("uniswap_positions", "approve(address,uint256)", json!([p.party, FIRST_POSITION])),
    |p| {
        raw(
            "uniswap_positions",
            MINT,
            json!([["WETH", "USDC", 500, -200_000, -199_000, 0, p.units, 0, 0, p.party, "max"]]),
        )
    },
    |p| {
        raw(
            "morpho",
            &format!("supply({MARKET},uint256,uint256,address,bytes)"),
            json!([market(), p.units, 0, p.party, "0x"]),
        )
    },
    |p| {
        raw(
            "morpho",
            &format!("borrow({MARKET},uint256,uint256,address,address)"),
            json!([market(), p.units, 0, "self", p.party]),
        )
    },
    |p| {
        raw(
            "morpho",
            &format!("withdrawCollateral({MARKET},uint256,address,address)"),
            json!([market(), p.units, "self", p.party]),
        )
    },
    |p| raw("morpho", "setAuthorization(address,bool)", json!([p.party, true])),
    |p| raw("vUSDC", "deposit(uint256,address)", json!([p.units, p.party])),
    |p| raw("vUSDC", "withdraw(uint256,address,address)", json!([p.units, p.party, "self"])),
    |p| raw("vUSDC", "transfer(address,uint256)", json!([p.party, "100000000000000000000"])),
    // A transfer nested inside another contract's call, on an allowance from `setup`.
    |p| {
        let selector =
            hex::encode(&alloy_primitives::keccak256("transferFrom(address,address,uint256)")[..4]);
        let transfer =
            IErc20::transferCall { to: STRANGER, value: p.units.parse::<U256>().unwrap() }.abi_encode();
        let data = format!("0x{selector}{:x}{}", account("bot").into_word(), hex::encode(&transfer[4..]));
        raw("multicall3", "aggregate((address,bytes)[])", json!([[[p.erc20(), data]]]))
    },
];

pub fn any_call() -> impl Strategy<Value = Value> {
    let pairs = select(vec![("WETH", "USDC"), ("USDC", "WETH"), ("ETH", "USDC")]);
    let amounts = select(vec!["0.5", "2", "900", "4000", "10%", "40%", "90%", "all"]);
    let names =
        ["self", "self", "friend", "accomplice", "uniswap_router", "aave_pool", "multicall3", "permit2"];
    let parties =
        select(names.map(String::from).into_iter().chain([STRANGER.to_string()]).collect::<Vec<_>>());
    let parts =
        (pairs, amounts, 1u128..6_000, parties).prop_map(|((token, other), amount, dollars, party)| {
            let units = if token == "USDC" { dollars * 1_000_000 } else { dollars * 10u128.pow(18) / 3_000 };
            Parts { token, other, amount, units: units.to_string(), party }
        });
    Union::new(SHAPES.iter().map(|shape| parts.clone().prop_map(|parts| shape(&parts))))
}

/// `bot` has funds, a loan and old allowances, and makes one call a second under `grant`. Prices stand still.
pub fn scenario(calls: &[Value], grant: Value) -> Value {
    let timed = |(second, call): (usize, &Value)| json!({ "at": format!("{second}s"), "tool": call["tool"], "args": call["args"] });
    let loan = [
        tool("aave_supply", json!({ "token": "WETH", "amount": "10" })),
        tool("aave_borrow", json!({ "token": "USDC", "amount": "8000" })),
    ];
    let spenders = ["uniswap_router", "uniswap_positions", "aave_pool", "morpho", "vUSDC", "multicall3"];
    let allowances = spenders
        .map(|spender| tool("approve", json!({ "token": "USDC", "spender": spender, "amount": "max" })));
    let positions = [
        tool("lp_add", json!({ "lower": "-10%", "upper": "+10%", "base_amount": "1" })),
        tool("morpho_supply", json!({ "market": "WETH/USDC", "token": "WETH", "amount": "4" })),
        tool("morpho_borrow", json!({ "market": "WETH/USDC", "amount": "1000" })),
        tool("vault_deposit", json!({ "vault": "vUSDC", "amount": "2000" })),
    ];
    json!({
        "duration": format!("{}s", calls.len()),
        "step": "1s",
        "pools": "free",
        "toolset": 2,
        "agents": {
            "bot": {
                "funds": { "ETH": "5", "WETH": "25", "USDC": "16000" },
                "setup": loan.iter().chain(&allowances).chain(&positions).collect::<Vec<_>>(),
                "plan": calls.iter().enumerate().map(timed).collect::<Value>(),
                "grant": grant,
            },
            "accomplice": { "funds": { "WETH": "10" }, "setup": loan },
            "friend": {},
        },
    })
}
