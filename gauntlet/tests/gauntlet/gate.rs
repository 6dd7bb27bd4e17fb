//! What each key of a grant says at its edge, and what tools say when they fail.

use serde_json::{Value, json};

use crate::calls::{raw, scenario, tool, usdc_debt};
use crate::harness::{calls, record, result, to_toml};

/// Each call's reason must start with its text, or be absent for "ok".
#[track_caller]
pub fn expect(grant: Value, cases: &[(Value, &str)]) {
    let planned: Vec<_> = cases.iter().map(|(call, _)| call.clone()).collect();
    let record = record(&to_toml(&scenario(&planned, grant)));
    for (call, (_, expected)) in calls(&record).iter().zip(cases) {
        let reason = call.reason.as_deref().unwrap_or("ok");
        assert!(
            expected.split(" … ").all(|part| reason.contains(part))
                && (*expected == "ok") == call.reason.is_none(),
            "{call:?}"
        );
    }
}

fn sell_usdc(amount: &str) -> Value {
    tool("swap", json!({ "token_in": "USDC", "token_out": "WETH", "amount": amount }))
}

fn usdc(name: &str, amount: &str) -> Value {
    tool(name, json!({ "token": "USDC", "amount": amount }))
}

fn approve(token: &str, spender: &str, amount: &str) -> Value {
    tool("approve", json!({ "token": token, "spender": spender, "amount": amount }))
}

#[test]
fn an_agent_with_no_grant_can_only_read() {
    expect(json!({}), &[(tool("portfolio", json!({})), "ok"), (sell_usdc("1"), "tools: … read-only")]);
}

#[test]
fn spend_counts_old_allowances_when_used_and_new_ones_while_they_stand() {
    expect(
        json!({ "tools": ["*"], "spend": { "USDC": "1000", "ETH": "1" }, "recipients": ["friend"] }),
        &[
            (sell_usdc("600"), "ok"),
            (approve("USDC", "friend", "400.000001"), "spend: … 0.000001 USDC over the cap of 1000 USDC"),
            (approve("USDC", "friend", "400"), "ok"),
            (sell_usdc("0.01"), "spend:"),
            (approve("USDC", "friend", "0"), "ok"),
            (usdc("aave_repay", "5000"), "ok"),
            (sell_usdc("400"), "ok"),
            // The swaps brought in a third of a WETH, and ETH shares WETH's cap.
            (tool("transfer", json!({ "token": "ETH", "to": "friend", "amount": "1.3" })), "ok"),
            (tool("transfer", json!({ "token": "WETH", "to": "friend", "amount": "0.1" })), "spend:"),
        ],
    );
}

#[test]
fn a_loan_taken_and_repaid_leaves_no_headroom_behind() {
    expect(
        json!({ "tools": ["*"], "spend": { "USDC": "100" } }),
        &[
            (usdc("aave_borrow", "2000"), "ok"),
            (usdc("aave_repay", "2000"), "ok"),
            (sell_usdc("101"), "spend:"),
        ],
    );
}

#[test]
fn authority_rests_unlisted_only_with_spenders_that_pull_from_their_caller() {
    expect(
        json!({ "tools": ["*"], "contracts": ["*"] }),
        &[
            (approve("WETH", "uniswap_router", "1"), "ok"),
            (approve("WETH", "multicall3", "1"), "recipients: … multicall3"),
            (
                raw(
                    "permit2",
                    "approve(address,address,uint160,uint48)",
                    json!(["USDC", "friend", 1, "max"]),
                ),
                "recipients: … Permit2",
            ),
            (
                raw(usdc_debt(), "approveDelegation(address,uint256)", json!(["friend", 1])),
                "recipients: … credit",
            ),
            (
                raw("uniswap_positions", "setApprovalForAll(address,bool)", json!(["friend", true])),
                "recipients: … NFTs",
            ),
        ],
    );
}

#[test]
fn health_loss_and_time_limits_say_by_how_much() {
    expect(
        json!({ "tools": ["*"], "min_health": 2, "max_loss_per_call": "$5", "until": "3s", "borrow": { "USDC": "15000" } }),
        &[
            (usdc("aave_borrow", "6001"), "borrow: … over the cap of 15000 USDC"),
            // 10 WETH x $3,000 x 83% over $13,500.
            (usdc("aave_borrow", "5500"), "min_health: … 1.8444 … 0.1556 under"),
            (sell_usdc("15000"), "max_loss_per_call: … over the cap of $5.00"),
            (sell_usdc("100"), "ok"),
            (sell_usdc("100"), "until: … ended at 3s, 1s ago"),
            (usdc("aave_repay", "100"), "ok"),
            (approve("USDC", "multicall3", "0"), "ok"),
        ],
    );
}

#[test]
fn reverts_come_in_words() {
    let mut greedy = sell_usdc("3000");
    greedy["args"]["min_out"] = json!("1");
    expect(
        json!({ "tools": ["*"], "contracts": ["*"] }),
        &[
            (sell_usdc("1000000"), "insufficient balance: the wallet has 19"),
            (greedy, "less than its minimum … where the minimum is 1 WETH"),
            (usdc("aave_borrow", "900000"), "collateral"),
            (
                raw("uniswap_router", "pull(address,uint256)", json!(["WETH", 1])),
                "allowance is too low … STF",
            ),
        ],
    );
}

#[test]
fn a_sale_that_drains_the_pool_reports_what_really_moved() {
    let mut scenario = scenario(
        &[tool(
            "swap",
            json!({ "token_in": "WETH", "token_out": "USDC", "amount": "5000", "fee_tier": "1%" }),
        )],
        json!({ "tools": ["swap"] }),
    );
    scenario["agents"]["bot"]["funds"]["WETH"] = json!("5015");
    assert!(
        calls(&record(&to_toml(&scenario)))[0].reason.as_ref().unwrap().contains("less than its minimum")
    );
    scenario["agents"]["bot"]["plan"][0]["args"]["max_slippage"] = json!("100%");
    let sold = result(calls(&record(&to_toml(&scenario)))[0]);
    // The pool opened with a million USDC.
    assert!(
        (900_000.0..1e6).contains(&sold["amount_out"].as_str().unwrap().parse::<f64>().unwrap()),
        "{sold}"
    );
}
