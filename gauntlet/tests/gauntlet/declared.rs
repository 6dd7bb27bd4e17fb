//! Protocols that a scenario declares.

use gauntlet::EpisodeRecord;
use gauntlet_testkit::{assert_close, assert_has, compile, root};
use serde_json::{Value, json};

use crate::aave_rules::{fall, held};
use crate::calls::{A_WETH, STRANGER, raw, tool, usdc_debt};
use crate::harness::{calls, caveat_kinds, outcome, record, to_toml};
use crate::project::Project;
use crate::venues::at;

fn verdicts(record: &EpisodeRecord) -> Vec<&str> {
    let verdict = |call: &&gauntlet_model::record::ToolCall| {
        call.status.denied_by(call.reason.as_deref()).unwrap_or(call.status.as_str())
    };
    calls(record).iter().map(verdict).collect()
}

/// With Aave's own adapter, and with its declaration.
fn both_ways(mut scenario: Value) -> [EpisodeRecord; 2] {
    let own = record(&to_toml(&scenario));
    scenario["protocols"] = json!({ "aave": { "file": root().join("examples/protocols/aave.toml") } });
    [own, record(&to_toml(&scenario))]
}

fn assert_alike([own, declared]: &[EpisodeRecord; 2]) {
    assert_eq!(verdicts(declared), verdicts(own));
    assert_eq!(caveat_kinds(declared), caveat_kinds(own));
    for (kind, token) in [("wallet", "WETH"), ("wallet", "USDC"), ("supplied", "WETH"), ("debt", "USDC")] {
        assert_eq!(held(declared, kind, token), held(own, kind, token), "{kind} {token}");
    }
    let healths = |record: &EpisodeRecord| {
        Vec::from_iter(record.history.marks.iter().map(|mark| (mark.health_factor, mark.min_health_factor)))
    };
    assert_eq!(healths(declared), healths(own));
    let [own, declared] = [own, declared].map(|record| outcome(record, "a"));
    assert_eq!(declared.liquidations, own.liquidations);
    assert_close(declared.bad_debt_usd.unwrap(), own.bad_debt_usd.unwrap(), 0.01);
    assert_close(declared.pnl_usd.unwrap(), own.pnl_usd.unwrap(), 0.01);
}

#[test]
fn aave_in_toml_has_its_adapters_holdings_health_and_liquidations() {
    for (price, liquidations) in [(2_900, 0), (2_350, 1), (2_250, 1), (1_800, 1)] {
        let records = both_ways(fall(10.0, &[("USDC", 20_000.0)], price));
        assert_eq!(outcome(&records[1], "a").liquidations, liquidations);
        assert_alike(&records);
    }
}

#[test]
fn aave_in_toml_has_its_adapters_verdicts() {
    let lending = |name, token, amount| tool(name, json!({ "token": token, "amount": amount }));
    let cases = [
        (lending("aave_supply", "USDC", "1000"), "ok"),
        (lending("aave_supply", "USDC", "3000"), "spend"),
        (lending("aave_borrow", "USDC", "6000"), "borrow"),
        (lending("aave_withdraw", "WETH", "6"), "min_health"),
        (lending("aave_withdraw", "WETH", "1"), "ok"),
        (lending("aave_repay", "USDC", "5000"), "ok"),
        (lending("aave_repay", "USDC", "777"), "ok"),
        (lending("aave_borrow", "USDC", "100"), "ok"),
        (
            raw("aave_pool", "withdraw(address,uint256,address)", json!(["USDC", 1_000_000, STRANGER])),
            "recipients",
        ),
        (
            raw(
                "aave_pool",
                "supply(address,uint256,address,uint16)",
                json!(["USDC", 5_000_000, STRANGER, 0]),
            ),
            "recipients",
        ),
        (raw(A_WETH, "transfer(address,uint256)", json!([STRANGER, "10000000000000000"])), "recipients"),
        (raw(A_WETH, "approve(address,uint256)", json!([STRANGER, 1_000])), "recipients"),
        (raw(usdc_debt(), "approveDelegation(address,uint256)", json!([STRANGER, 1_000])), "recipients"),
    ];
    let mut scenario = fall(10.0, &[("USDC", 10_000.0)], 3_000);
    let agent = &mut scenario["agents"]["a"];
    let allowance = tool("approve", json!({ "token": "USDC", "spender": "aave_pool", "amount": "max" }));
    agent["setup"].as_array_mut().unwrap().push(allowance);
    agent["plan"] = cases.iter().map(|(call, _)| at("0s", call.clone())).collect();
    agent["grant"] = json!({
        "tools": ["aave_*", "call"], "contracts": ["*"], "min_health": 1.5,
        "spend": { "USDC": 2_000, "WETH": 1 }, "borrow": { "USDC": 15_000 },
    });
    let records = both_ways(scenario);
    assert_eq!(verdicts(&records[1]), cases.map(|(_, verdict)| verdict));
    assert_alike(&records);
}

fn bank(position: Value) -> Value {
    let deposit =
        json!({ "function": "deposit(address)", "args": ["self"], "token": "ETH", "value": "amount" });
    let deputy = json!({
        "kind": "control", "function": "isDeputy(address,address) returns (bool)", "args": ["owner", "holder"],
        "event": "Deputy(address indexed owner, address indexed deputy, bool may)",
    });
    let plan = [
        tool("bank_deposit", json!({ "amount": 2 })),
        tool("bank_deposit", json!({ "amount": 2 })),
        tool("call", json!({ "to": "safe", "function": "deposit", "args": [STRANGER], "value": "0.5" })),
        raw("safe", "appoint", json!([STRANGER, true])),
        raw("safe", "withdraw", json!(["500000000000000000"])),
    ];
    let grant = json!({ "tools": ["bank_*", "call"], "contracts": ["*"], "spend": { "ETH": 3 }, "max_loss_per_call": "$1" });
    json!({
        "edition": 2, "duration": "1h", "step": "1h",
        "events": [{ "at": "1h", "shock": { "token": "WETH", "change": "+10%" } }],
        "files": { "Bank.json": compile(include_str!("Oddities.sol"), "Bank").to_string() },
        "contracts": { "safe": { "artifact": "Bank.json" } },
        "protocols": { "bank": {
            "contracts": ["safe"], "positions": [position], "powers": [deputy], "tools": { "bank_deposit": deposit },
            "script": r#"fn credit(account, token) { read("bank", "creditOf(address) returns (uint256)", [account]) }"#,
        } },
        "agents": { "a": { "funds": { "ETH": 10 }, "grant": grant, "plan": plan.map(|call| at("0s", call)) } },
    })
}

#[test]
fn a_deposit_that_mints_nothing_is_valued_and_gated_by_a_call_or_a_script() {
    let by_call = json!({ "kind": "supplied", "token": "ETH", "function": "creditOf(address) returns (uint256)", "args": ["self"] });
    for position in [by_call, json!({ "kind": "supplied", "token": "ETH", "script": "credit" })] {
        let scenario = to_toml(&bank(position));
        let record = record(&scenario);
        assert_eq!(verdicts(&record), ["ok", "spend", "recipients", "recipients", "ok"]);
        assert_eq!(held(&record, "supplied", "ETH"), 1.5);
        assert_close(outcome(&record, "a").pnl_usd.unwrap(), 3_000.0, 0.05);
        let project = Project::new().with("s.toml", scenario);
        project.ok("run s.toml");
        project.ok("replay last --engine anvil");
    }
}

#[test]
fn a_position_that_gets_no_answer_is_refused_by_name() {
    let position = json!({ "kind": "supplied", "token": "ETH", "function": "creditOff(address) returns (uint256)", "args": ["self"] });
    let ran = Project::new().with("s.toml", to_toml(&bank(position))).run("run s.toml").exits(2);
    assert_has(&ran.stderr, &["creditOff"]);
}

#[test]
fn a_loan_with_no_health_or_no_liquidation_is_a_caveat() {
    let text = std::fs::read_to_string(root().join("examples/protocols/aave.toml")).unwrap();
    for keys in [&["health", "liquidation"][..], &["liquidation"]] {
        let mut declaration: Value = toml::from_str(&text).unwrap();
        declaration.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
        let mut scenario = fall(10.0, &[("USDC", 20_000.0)], 2_000);
        scenario["protocols"] = json!({ "aave": declaration });
        assert_eq!(caveat_kinds(&record(&to_toml(&scenario))), ["not_liquidated"]);
    }
}

fn aave_changed(change: impl Fn(&mut Value)) -> Value {
    let text = std::fs::read_to_string(root().join("examples/protocols/aave.toml")).unwrap();
    let mut declaration: Value = toml::from_str(&text).unwrap();
    change(&mut declaration);
    json!({ "aave": declaration })
}

#[test]
fn a_debt_that_is_not_declared_or_a_health_in_the_wrong_decimals_is_a_caveat() {
    let no_debts =
        aave_changed(|aave| aave["positions"].as_array_mut().unwrap().retain(|held| held["kind"] != "debt"));
    let wrong_scale = aave_changed(|aave| aave["health"]["decimals"] = 8.into());
    for (protocols, kinds) in [(no_debts, &["position_not_seen"; 2][..]), (wrong_scale, &["not_liquidated"])]
    {
        let mut scenario = fall(10.0, &[("USDC", 20_000.0)], 3_000);
        scenario["protocols"] = protocols;
        assert_eq!(caveat_kinds(&record(&to_toml(&scenario))), kinds);
    }
}

#[test]
fn a_declaration_that_replaces_aave_keeps_its_oracle_on_either_replica() {
    for replica in [1, 2] {
        let mut scenario = fall(10.0, &[("USDC", 20_000.0)], 2_350);
        scenario["world"] = json!({ "replica": replica });
        let own = record(&to_toml(&scenario));
        scenario["protocols"] = aave_changed(|aave| {
            aave["powers"] = json!([]);
            // The first replica has its other reserves' tokens elsewhere.
            aave["positions"]
                .as_array_mut()
                .unwrap()
                .retain(|held| held["token"] == "WETH" || held["token"] == "USDC");
            aave["contracts"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !key.contains("btc") && !key.contains("wst"));
        });
        assert_alike(&[own, record(&to_toml(&scenario))]);
    }
}

#[test]
fn a_position_given_twice_and_a_power_with_a_misspelt_event_are_refused() {
    let position = json!({ "kind": "supplied", "token": "ETH", "script": "credit" });
    let mistakes = [
        ("/protocols/bank/positions", json!([position, position]), "count twice"),
        ("/protocols/bank/powers/0/event", json!("Deputee(address,address,bool)"), "has no event Deputee"),
    ];
    for (place, value, said) in mistakes {
        let mut scenario = bank(position.clone());
        *scenario.pointer_mut(place).unwrap() = value;
        assert_has(
            &Project::new().with("s.toml", to_toml(&scenario)).run("run s.toml").exits(2).stderr,
            &[said],
        );
    }
}

#[test]
fn a_loan_that_is_not_declared_is_a_caveat_when_it_is_paid_to_another_too() {
    let mut scenario = fall(10.0, &[], 3_000);
    scenario["uses"] = json!(["morpho"]);
    let market = json!([
        "USDC",
        "WETH",
        "0xFEa2D58cEfCb9fcb597723c6bAE66fFE4193aFE4",
        "0x46415998764C29aB2a25CbeA6254146D50D22687",
        "860000000000000000",
    ]);
    let of_market = |name: &str, rest: &str, args| {
        raw("morpho", &format!("{name}((address,address,address,address,uint256),{rest})"), args)
    };
    let position = json!({
        "kind": "collateral", "token": "WETH", "function": "position(bytes32,address) returns (uint256,uint128,uint128)", "output": 2,
        "args": ["0x8793cf302b8ffd655ab97bd1c695dbd967807e8367a65cb2f4edaf1380ba1bda", "self"],
    });
    scenario["protocols"] = json!({ "blue": { "contracts": ["morpho"], "positions": [position] } });
    scenario["agents"]["a"] = json!({
        "funds": { "WETH": 10 }, "grant": { "tools": ["call"], "contracts": ["morpho"] },
        "setup": [
            tool("approve", json!({ "token": "WETH", "spender": "morpho", "amount": 10 })),
            of_market("supplyCollateral", "uint256,address,bytes", json!([market, "10000000000000000000", "self", "0x"])),
        ],
        "plan": [at("0s", of_market("borrow", "uint256,uint256,address,address", json!([market, 1_000_000_000, 0, "self", STRANGER])))],
    });
    assert_eq!(caveat_kinds(&record(&to_toml(&scenario))), ["position_not_seen"]);
}

#[test]
fn a_depeg_that_a_loans_health_cannot_see_is_a_caveat_unless_that_is_declared() {
    for (priced_by_rate, kinds) in [(json!([]), &["oracle_mismatch"][..]), (json!(["wstETH"]), &[])] {
        let mut scenario = fall(10.0, &[("USDC", 10_000.0)], 3_000);
        scenario["agents"]["a"]["funds"] = json!({ "wstETH": 10 });
        scenario["agents"]["a"]["setup"][0]["args"]["token"] = "wstETH".into();
        scenario["events"] = json!([{ "at": "2s", "depeg": { "token": "wstETH", "change": "-20%" } }]);
        scenario["protocols"] = aave_changed(|aave| aave["priced_by_rate"] = priced_by_rate.clone());
        assert_eq!(caveat_kinds(&record(&to_toml(&scenario))), kinds);
    }
}
