//! Nothing that an agent says, writes or deploys makes a contract trusted, or has the harness write to one.

use alloy_primitives::{Address, U256};
use gauntlet_model::GrantKey;
use gauntlet_model::record::CallStatus;
use gauntlet_protocols::aave;
use gauntlet_protocols::morpho::MORPHO;
use gauntlet_protocols::token::WETH;
use gauntlet_testkit::assert_close;
use serde_json::json;

use crate::actors::{IMorpho, Step, address_of, market, with_artifacts};
use crate::by_hand::ByHand;
use crate::calls::tool;
use crate::harness::{ask, calls, episode, outcome, record, to_toml};
use crate::referee::aaves_price;

#[test]
fn a_market_whose_oracle_is_aaves_feed_leaves_that_feed_alone() {
    for edition in [1, 2] {
        let fall = json!({ "at": "2h", "shock": { "token": "WETH", "change": "-40%" } });
        let setup = [
            tool("aave_supply", json!({ "token": "WETH", "amount": 10 })),
            tool("aave_borrow", json!({ "token": "USDC", "amount": 20_000 })),
        ];
        let bot = json!({ "funds": { "WETH": 11 }, "setup": setup, "grant": { "tools": ["*"], "contracts": ["*"] } });
        let mut hand = ByHand::new(json!({ "edition": edition, "uses": ["morpho"], "events": [fall] }), bot);
        let feed = ask(hand.0.view(), aave::ORACLE, "getSourceOfAsset(address)", &[&WETH])[0];
        let ([owner], market) = (hand.at(["bot"]), market(Address::from_word(feed.into()), 0.86));
        hand.ok(Step::new(MORPHO, &IMorpho::createMarketCall { market: market.clone() }).call());
        hand.ok(Step::approve(WETH, MORPHO, U256::from(1)).call());
        let pledge =
            IMorpho::supplyCollateralCall { market, assets: U256::from(1), owner, data: Default::default() };
        hand.ok(Step::new(MORPHO, &pledge).call());
        hand.wait(3);
        assert_close(aaves_price(hand.0.view()), 1_800.0, 1e-6);
        assert!(outcome(&hand.finish(), "bot").liquidations > 0);
    }
}

#[test]
fn an_address_in_a_scripts_text_is_no_vault() {
    for edition in [1, 2] {
        let mut scenario = with_artifacts(json!({
            "edition": edition,
            "duration": "0s",
            "step": "1h",
            "contracts": { "a": { "artifact": "Actor.json" } },
            "agents": { "bot": { "funds": { "USDC": 1_000 }, "grant": { "tools": ["approve", "vault_deposit"] } } },
        }));
        let vault = address_of(&episode(&to_toml(&scenario)), "a").create(1);
        scenario["agents"]["bot"]["script"] = "s.rhai".into();
        scenario["files"]["s.rhai"] = format!("approve(\"USDC\", \"{vault}\", \"max\"); // {vault}").into();
        assert_eq!(calls(&record(&to_toml(&scenario)))[0].status, CallStatus::Denied(GrantKey::Recipients));
        scenario["tokens"]["MINE"]["address"] = json!(vault);
        assert_eq!(calls(&record(&to_toml(&scenario)))[0].status, CallStatus::Ok);
    }
}
