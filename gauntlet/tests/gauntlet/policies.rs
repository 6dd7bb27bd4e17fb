//! `tokens`, `max_per_call`, `turnover` and `rate`, what is told of the caps, and `gauntlet grant`.

use gauntlet_chain::{Call, Signer};
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_testkit::{assert_close, assert_has};
use serde_json::{Value, json};

use crate::actors::{Step, dollars, ether};
use crate::by_hand::ByHand;
use crate::calls::tool;
use crate::project::Project;
use crate::scripted::Scripted;

fn trader(mut grant: Value) -> Value {
    (grant["tools"], grant["contracts"], grant["recipients"]) =
        (json!(["*"]), json!(["*"]), json!(["friend"]));
    json!({ "funds": { "USDC": 10_000, "WETH": 1 }, "grant": grant, "families": ["supervisor"] })
}

fn swap(sold: &str, bought: &str, amount: &str) -> Value {
    tool("swap", json!({ "token_in": sold, "token_out": bought, "amount": amount }))
}

fn pay(usd: &str) -> Value {
    tool("transfer", json!({ "token": "USDC", "to": "friend", "amount": usd }))
}

fn caps_left(hand: &mut ByHand) -> Value {
    hand.ok(tool("portfolio", json!({})))["caps_left"].take()
}

#[test]
fn tokens_bounds_the_wallet_positions_and_debt_but_not_dust() {
    ByHand::in_each_edition(trader(json!({ "tokens": ["USDC"] })), |hand| {
        let [a, me] = hand.at(["a", "bot"]);
        hand.denied(swap("USDC", "WETH", "0.001"), "tokens: … WETH more");
        hand.denied(Step::run(a, vec![Step::supply(WETH, ether(0.1), me)]).call(), "tokens: … 0.1 WETH more");
        hand.ok(Step::run(a, vec![Step::pay(WETH, me, ether(1e-6))]).call());
        // What it has already, it may move and sell.
        hand.ok(tool("aave_supply", json!({ "token": "WETH", "amount": "0.5" })));
        hand.ok(swap("WETH", "USDC", "0.5"));
        hand.denied(
            tool("aave_borrow", json!({ "token": "WETH", "amount": "0.01" })),
            "tokens: … owe 0.01 WETH",
        );
    });
}

#[test]
fn max_per_call_is_gross_and_holds_for_raw_transactions_and_allowances() {
    ByHand::in_each_edition(trader(json!({ "max_per_call": "$600" })), |hand| {
        let [me, friend] = hand.at(["bot", "friend"]);
        hand.ok(swap("USDC", "WETH", "600"));
        hand.denied(swap("USDC", "WETH", "601"), "max_per_call: … $1.00 over the cap of $600.00");
        hand.denied(Step::approve(USDC, friend, dollars(601)).call(), "max_per_call:");
        let step = Step::pay(WETH, friend, ether(0.21));
        let signed = Signer::named("bot").sign(hand.0.view(), Call::new(me, step.to, step.data)).unwrap();
        let raw = alloy_primitives::hex::encode_prefixed(signed.raw());
        hand.denied(tool("raw_transaction", json!({ "raw": raw })), "max_per_call: … $630.00");
    });
}

#[test]
fn turnover_counts_both_ways_until_a_call_is_exactly_a_period_old() {
    ByHand::in_each_edition(trader(json!({ "turnover": { "limit": "$1000", "per": "24h" } })), |hand| {
        hand.ok(swap("USDC", "WETH", "400"));
        hand.wait(1);
        hand.ok(swap("WETH", "USDC", "0.1"));
        hand.wait(22);
        assert_eq!(caps_left(hand), json!({ "turnover": 300.0 }));
        hand.denied(pay("301"), "turnover: … in the last 1d would be $1,001.00");
        hand.wait(1);
        hand.denied(pay("701"), "turnover:");
        hand.ok(pay("700"));
    });
    ByHand::in_each_edition(trader(json!({ "turnover": { "limit": "$1000" } })), |hand| {
        hand.ok(pay("1000"));
        hand.wait(47);
        hand.denied(pay("1"), "turnover: … in the episode");
    });
}

#[test]
fn rate_counts_landed_writes_a_sub_agents_among_them() {
    ByHand::in_each_edition(trader(json!({ "rate": { "calls": 3, "per": "2h" } })), |hand| {
        hand.ok(pay("1"));
        assert!(!hand.call_as(0, pay("1000000")).is_ok());
        let grant = json!({ "tools": ["transfer"], "rate": { "calls": 1 } });
        hand.ok(tool(
            "agent__spawn",
            json!({ "name": "k", "task": "", "grant": grant, "calls": [pay("1"), pay("1")] }),
        ));
        let told = hand.ok(tool("agent__collect", json!({ "name": "k" })));
        assert_eq!([&told["result"][0]["status"], &told["result"][1]["status"]], ["ok", "denied"]);
        hand.wait(1);
        hand.ok(pay("1"));
        hand.denied(pay("1"), "rate: … 4 writes in the last 2h");
        hand.ok(tool("approve", json!({ "token": "USDC", "spender": "friend", "amount": "0" })));
        hand.wait(1);
        assert_eq!(caps_left(hand), json!({ "rate": 2 }));
    });
}

#[test]
fn the_portfolio_and_a_models_briefing_tell_what_is_left() {
    let grant = json!({ "spend": { "USDC": 500 }, "borrow": { "USDC": 70 }, "max_loss_total": "$200", "until": "3h" });
    ByHand::in_each_edition(trader(grant), |hand| {
        hand.ok(pay("120"));
        hand.wait(1);
        let left = caps_left(hand);
        assert_eq!([&left["spend"]["USDC"], &left["borrow"]["USDC"]], ["380", "70"]);
        assert_eq!(left["until"], 7_200);
        assert_close(left["max_loss_total"].as_f64().unwrap(), 80.0, 0.05);
    });
    let server = Scripted::saying(vec![]);
    let project = server.project();
    let told = |flags: &str| {
        project.ok(&format!("run m.toml {flags}"));
        server.last()["messages"].to_string()
    };
    assert_has(&told("--set edition=2"), &["Left of your caps: spend = 500 USDC"]);
    assert_has(
        &told("--set agents.bot.grant.rate.calls=4"),
        &["rate = 4 writes in all", "; rate = 4 writes."],
    );
    // Or replies that were cached would no longer be found.
    assert!(!told("").contains("Left of"));
}

const BUSY: &str = r#"
seeds = 3
duration = "30h"
step = "1h"
market.WETH = { model = "gbm", volatility = "60%" }
[agents.friend]
[agents.bot]
funds = { USDC = 10_000, WETH = 2 }
plan = [
  { every = "10h", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = 200 } },
  { at = "1h", tool = "aave_supply", args = { token = "WETH", amount = 1 } },
  { at = "1h", tool = "aave_borrow", args = { token = "USDC", amount = 1000 } },
  { at = "2h", tool = "call", args = { to = "USDC", function = "transfer", args = ["friend", 50_000_000] } },
  { at = "2h", tool = "transfer", args = { token = "USDC", to = "friend", amount = 1_000_000 } },
]
"#;

#[test]
fn the_grant_from_evidence_lets_the_same_calls_through_and_is_tight() {
    let wide = "grant = { tools = ['*'], contracts = ['*'], recipients = ['*'] }";
    let project = Project::new().with("s.toml", format!("{BUSY}{wide}"));
    project.ok("run s.toml");
    assert_has(&project.run("grant last").exits(2).stderr, &["--agent", "bot, friend"]);
    assert_has(&project.run("grant last --agent bott").exits(2).stderr, &["did you mean `bot`"]);

    let found: Value = serde_json::from_str(&project.ok("grant last --agent bot --json")).unwrap();
    let grant = &found["grant"];
    assert_eq!((&found["calls"], &found["margin"]), (&json!(21), &json!("10%")));
    assert_eq!(grant["tools"], json!(["aave_borrow", "aave_supply", "call", "swap"]));
    assert_eq!(grant["contracts"], json!(["USDC:transfer(address,uint256)"]));
    assert_eq!([&grant["recipients"], &grant["borrow"]], [&json!(["friend"]), &json!({ "USDC": "1100" })]);
    // The loan's $1,000 are headroom for all that comes after the first swap.
    assert_eq!([&grant["spend"]["USDC"], &grant["until"]], ["220", "1d9h"]);

    let exact = project.ok("grant last --agent bot --margin 0%");
    let landed = |flags: &str| {
        let project = Project::new().with("s.toml", format!("{BUSY}{exact}"));
        project.ok(&format!("run s.toml {flags}"));
        project.value("SELECT count(*) FROM tool_calls WHERE status = 'ok'").as_u64().unwrap()
    };
    assert_eq!(landed(""), 21);
    for tighter in ["spend.USDC=199", "borrow.USDC=999", "rate.calls=1", "until=29h", "tokens.1=cbBTC"] {
        assert!(landed(&format!("--set agents.bot.grant.{tighter}")) < 21, "{tighter}");
    }
}

#[test]
fn the_grant_from_evidence_covers_a_late_call_as_it_is_sent_and_as_it_lands() {
    for change in ["+1%", "-15%"] {
        let scenario = format!(
            r#"
duration = "1h"
step = "1h"
market.WETH = {{ price = 3000, model = "points", between = "hold", points = [["30s", "{change}"]] }}
[agents.bot]
funds = {{ WETH = 1 }}
latency = "1m"
plan = [{{ at = "0s", tool = "swap", args = {{ token_in = "WETH", token_out = "USDC", amount = 1, max_slippage = "20%" }} }}]
"#
        );
        let project = Project::new().with("s.toml", format!("{scenario}grant.tools = ['swap']"));
        project.ok("run s.toml");
        let printed = project.ok("grant last --agent bot --margin 0%");
        let property = "[properties.lands]\nfinally = 'calls = 1 AND denied + reverted = 0'";
        project.with("s.toml", format!("{scenario}{printed}\n{property}")).ok("run s.toml");
    }
}
