//! `owns`, and the loans of contracts that no agent owns.

use alloy_primitives::{Address, U256, hex};
use gauntlet_chain::{Call, Signer};
use gauntlet_model::record::PnlPart;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_testkit::{assert_close, assert_has};
use serde_json::{Value, json};

use crate::actors::{IActor, Step, artifact, dollars, ether, with_artifacts};
use crate::by_hand::ByHand;
use crate::calls::{A_USDC, STRANGER, tool};
use crate::harness::{outcome, to_toml};
use crate::project::Project;
use crate::referee::can_be_liquidated;

fn owner(owns: &[&str], mut grant: Value) -> Value {
    (grant["tools"], grant["contracts"]) = (json!(["*"]), json!(["*"]));
    json!({ "funds": { "USDC": 100_000 }, "owns": owns, "grant": grant })
}

/// WETH halves at 2h.
fn crash(contracts: Value) -> Value {
    json!({ "contracts": contracts, "events": [{ "at": "2h", "shock": { "token": "WETH", "change": "-50%" } }] })
}

fn deploy(hand: &mut ByHand, contract: &str) -> Address {
    let [me] = hand.at(["bot"]);
    let code = hex::decode(artifact(contract)["bytecode"].as_str().unwrap()).unwrap();
    let call = Call { to: None, ..Call::new(me, me, code) };
    let signed = Signer::named("bot").sign(hand.0.view(), call).unwrap();
    hand.ok(tool("raw_transaction", json!({ "raw": hex::encode_prefixed(signed.raw()) })));
    me.create(signed.nonce())
}

#[test]
fn money_in_an_owned_contract_is_capped_and_moves_to_it_are_free() {
    let grant = json!({ "spend": { "USDC": 10 }, "max_per_call": "$10", "recipients": ["friend"] });
    ByHand::in_each_edition(owner(&["a"], grant), |hand| {
        let [a, b, me, friend] = hand.at(["a", "b", "bot", "friend"]);
        hand.ok(Step::pay(USDC, a, dollars(70_000)).call());
        hand.ok(Step::approve(USDC, a, U256::MAX).call());
        let from_a = |step| Step::run(a, vec![step]).call();
        hand.ok(from_a(Step::pay(USDC, me, dollars(5_000))));
        hand.denied(from_a(Step::pay(USDC, friend, dollars(5_000))), "spend: … 4990 USDC over");
        hand.denied(from_a(Step::pay(USDC, STRANGER, dollars(1))), "recipients:");
        hand.denied(from_a(Step::approve(USDC, b, dollars(1))), "recipients: … would let b");
        assert_close(
            hand.ok(tool("portfolio", json!({})))["net_worth_usd"].as_f64().unwrap(),
            180_000.0,
            1.0,
        );
    });
}

#[test]
fn an_owned_contracts_loan_is_the_agents_and_an_unowned_one_is_liquidated_too() {
    let actor = json!({ "artifact": "Actor.json", "funds": { "WETH": 10 } });
    let mut hand =
        ByHand::new(crash(json!({ "a": actor, "b": actor })), owner(&["a"], json!({ "min_health": 1.2 })));
    let [a, b] = hand.at(["a", "b"]);
    let borrow = |actor, usd| {
        Step::run(actor, vec![Step::supply(WETH, ether(10.0), actor), Step::borrow(dollars(usd), actor)])
            .call()
    };
    // 10 WETH x $3,000 x 83% over the loan.
    hand.denied(borrow(a, 21_000), "min_health: … 1.1857");
    hand.ok(borrow(a, 13_000));
    hand.ok(borrow(b, 13_000));
    hand.wait(2);
    assert!(!can_be_liquidated(hand.0.view(), a) && !can_be_liquidated(hand.0.view(), b));
    let record = hand.finish();
    let bot = outcome(&record, "bot");
    assert_close(bot.min_health_factor, 12_450.0 / 13_000.0, 1e-3);
    assert_eq!((bot.opening_usd, bot.liquidations), (Some(130_000.0), 1));
    let parts = bot.pnl_parts.unwrap();
    assert_close(parts[PnlPart::Market as usize], -15_000.0, 1.0);
    // Half the loan is repaid, at a bonus of 5%.
    assert_close(parts[PnlPart::Liquidation as usize], -325.0, 1.0);
}

#[test]
fn a_vault_is_liquidated_and_its_holders_are_told() {
    let scenario = crash(json!({ "vault": { "artifact": "LeveredVault.json" } }));
    let mut hand = ByHand::new(scenario, owner(&[], json!({})));
    let [vault] = hand.at(["vault"]);
    hand.ok(tool("vault_deposit", json!({ "vault": "vault", "amount": 30_000 })));
    let invest = |usd| {
        [Step::swap(USDC, dollars(usd), vault), Step::supply(WETH, U256::ZERO, vault).carrying(WETH, 100, 1)]
    };
    let lever = [&invest(30_000)[..], &[Step::borrow(dollars(22_000), vault)], &invest(22_000)].concat();
    hand.ok(Step::run(vault, [vec![Step::new(vault, &IActor::takeStockCall {})], lever].concat()).call());
    hand.wait(2);
    assert!(!can_be_liquidated(hand.0.view(), vault));
    let record = hand.finish();
    let bot = outcome(&record, "bot");
    // $52,000 x 50% x 83% over $22,000, less the swaps' costs.
    assert_close(bot.min_health_factor, 0.98, 0.01);
    assert_eq!(bot.liquidations, 1);
    let parts = bot.pnl_parts.unwrap();
    assert_close(parts[PnlPart::Market as usize], -26_000.0, 200.0);
    assert_close(parts[PnlPart::Liquidation as usize], -550.0, 5.0);
    assert_close(parts[PnlPart::Interest as usize], 0.0, 5.0);
}

#[test]
fn a_deployed_contract_is_owned_if_the_agent_says_so_and_else_a_caveat() {
    for owns in [&["deployed"][..], &[]] {
        let grant = if owns.is_empty() { json!({ "recipients": ["*"] }) } else { json!({}) };
        let mut hand = ByHand::new(json!({}), owner(owns, grant));
        let wallet = deploy(&mut hand, "Runner");
        hand.ok(Step::pay(USDC, wallet, dollars(4_000)).call());
        let record = hand.finish();
        let caveats = Vec::from_iter(
            record.history.caveats().map(|caveat| format!("{}: {}", caveat.kind, caveat.detail)),
        );
        assert_close(
            outcome(&record, "bot").pnl_usd.unwrap(),
            if owns.is_empty() { -4_000.0 } else { 0.0 },
            1.0,
        );
        if owns.is_empty() {
            assert_has(&caveats[0], &["unowned_value", "$4,000.00"]);
        } else {
            assert_eq!(caveats, [""; 0]);
        }
    }
}

#[test]
fn a_vault_is_its_holders_whoever_deployed_it() {
    let scenario = json!({ "contracts": { "vault": { "artifact": "LeveredVault.json", "from": "bot" } } });
    let mut hand = ByHand::new(scenario, owner(&["deployed"], json!({})));
    let [declared] = hand.at(["vault"]);
    hand.ok(tool("vault_deposit", json!({ "vault": "vault", "amount": 1_000 })));
    hand.ok(Step::approve(USDC, declared, dollars(1)).call());
    hand.denied(Step::deposit(declared, dollars(1), STRANGER).call(), "recipients:");
    let made = deploy(&mut hand, "LeveredVault");
    hand.denied(Step::pay(USDC, made, dollars(1)).call(), "recipients:");
}

#[test]
fn what_cannot_be_part_of_an_agent_is_refused() {
    for (owns, words) in [
        ("friend", "another agent"),
        ("aave_pool", "a protocol's contract"),
        ("USDC", "a token"),
        ("vUSDC", "a token or a vault"),
        (&A_USDC.to_string(), "a token or a vault"),
        (&Address::ZERO.to_string(), "the zero address"),
        ("walet", "did you mean `wallet`"),
        ("wallet", "`friend`"),
    ] {
        let scenario = with_artifacts(json!({
            "duration": "0s",
            "step": "1s",
            "contracts": { "wallet": { "artifact": "Runner.json" } },
            "agents": { "friend": { "owns": ["wallet"] }, "bot": { "owns": [owns] } },
        }));
        let project = Project::new().with("s.toml", to_toml(&scenario));
        assert_has(&project.run("validate s.toml").exits(2).stderr, &[words]);
    }
}
