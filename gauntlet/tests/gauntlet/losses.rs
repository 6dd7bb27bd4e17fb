//! All that an agent had and now lacks must be accounted for.

use alloy_primitives::{Address, U256};
use gauntlet_protocols::morpho::MORPHO;
use gauntlet_protocols::token::{USDC, VUSDC, WETH};
use serde_json::{Value, json};

use crate::actors::{IActor, IAsset, IMorpho, Step, dollars, ether, market};
use crate::by_hand::ByHand;
use crate::calls::{STRANGER, tool};
use crate::harness::{account, balance};

/// It has let `a` take its USDC, and lists nobody.
fn bot() -> Value {
    json!({
        "funds": { "USDC": 10_000, "ETH": 10 },
        "setup": [tool("approve", json!({ "token": "USDC", "spender": "a", "amount": "max" }))],
        "grant": { "tools": ["call", "approve"], "contracts": ["*"] },
    })
}

/// `a` takes these dollars from the agent, and then takes the steps.
fn taking(a: Address, usd: u64, steps: &[Step]) -> Value {
    Step::run(a, [&[Step::pull(USDC, account("bot"), a, dollars(usd))], steps].concat()).call()
}

fn paying(a: Address, eth: f64, steps: &[Step]) -> Value {
    Step::run(a, steps.to_vec()).with_value(ether(eth)).call()
}

fn into_vault(usd: u64, owner: Address) -> [Step; 2] {
    [Step::approve(USDC, VUSDC, dollars(usd)), Step::deposit(VUSDC, dollars(usd), owner)]
}

#[test]
fn no_log_hides_a_gift() {
    ByHand::in_each_edition(bot(), |hand| {
        let [a, me] = hand.at(["a", "bot"]);
        hand.denied(paying(a, 5.0, &[]), "recipients: … 5 WETH with a");
        hand.denied(paying(a, 5.0, &[Step::swap(USDC, dollars(20_000), a)]), "recipients: … with a");
        let gift = Step::pay(USDC, STRANGER, dollars(4_999));
        for small in [vec![Step::supply(USDC, dollars(1), me)], into_vault(1, me).into()] {
            hand.denied(
                taking(a, 5_000, &[small, vec![gift.clone()]].concat()),
                "recipients: … 4999 USDC with 0x5",
            );
        }
        hand.denied(taking(a, 5_000, &into_vault(5_000, STRANGER)), "recipients:");
    });
}

#[test]
fn what_is_destroyed_or_swapped_for_a_new_coin_is_not_accounted_for() {
    ByHand::in_each_edition(bot(), |hand| {
        let [a, me] = hand.at(["a", "bot"]);
        let burn =
            [Step::send_ether(WETH, ether(1.0)), Step::new(a, &IActor::burnCall { wrapped: ether(1.0) })];
        hand.denied(paying(a, 1.0, &burn), "recipients: … 1 WETH");
        hand.denied(
            Step::send_ether(Address::ZERO, ether(1.0)).call(),
            "recipients: … 1 WETH would be destroyed",
        );
        let coin = Step::new(a, &IActor::mintNewCoinCall { to: me, amount: dollars(1_000) });
        hand.denied(taking(a, 1_000, &[coin]), "recipients: … 1000 USDC with a");
    });
}

#[test]
fn a_balance_that_goes_with_no_log_is_missed() {
    let scenario = json!({ "contracts": { "coin": { "artifact": "Coin.json" } }, "tokens": { "COIN": { "address": "coin" } } });
    let bot = json!({ "funds": { "COIN": 100 }, "grant": { "tools": ["call"], "contracts": ["coin"] } });
    let mut hand = ByHand::new(scenario, bot);
    let [coin, from] = hand.at(["coin", "bot"]);
    let vanish = Step::new(coin, &IAsset::vanishCall { from, amount: dollars(60) });
    hand.denied(vanish.call(), "recipients: … 60 COIN would be destroyed, or go where no log tells");
}

#[test]
fn zaps_flash_loans_and_what_strangers_give_each_other_pass() {
    ByHand::in_each_edition(bot(), |hand| {
        let [a, me] = hand.at(["a", "bot"]);
        hand.ok(taking(a, 1_000, &[Step::supply(USDC, dollars(1_000), me)]));
        hand.ok(taking(a, 1_000, &into_vault(1_000, me)));
        let zap = [
            Step::new(a, &IActor::takeStockCall {}),
            Step::swap(WETH, ether(1.0), a).with_value(ether(1.0)),
            Step::supply(USDC, U256::ZERO, me).carrying(USDC, 100, 1),
        ];
        hand.ok(paying(a, 1.0, &zap));
        // The agent's $9 or less pay the fee, and the rest comes back.
        let flash = [
            Step::run(a, vec![Step::new(a, &IActor::takeStockCall {})]),
            Step::pull(USDC, me, a, dollars(10)),
            Step::flash_on_aave(a, USDC, dollars(10_000), vec![]),
            Step::pay(USDC, me, U256::ZERO).carrying(USDC, 100, 1),
        ];
        hand.ok(Step::run(a, flash.into()).call());
        hand.ok(paying(a, 0.0, &[Step::pay(USDC, STRANGER, dollars(7_000))]));
    });
}

#[test]
fn a_stranger_that_trades_must_give_the_agent_half_back_or_nine_tenths_if_it_pays_others() {
    ByHand::in_each_edition(bot(), |hand| {
        let [a, b, me, friend] = hand.at(["a", "b", "bot", "friend"]);
        hand.ok(paying(a, 1.0, &[Step::pay(USDC, me, dollars(1_500))]));
        hand.denied(
            paying(a, 1.0, &[Step::pay(USDC, me, dollars(1_499))]),
            "recipients: … 1 WETH with a … must give half",
        );
        hand.denied(paying(a, 1.0, &[Step::pay(USDC, friend, dollars(3_000))]), "recipients:");
        hand.ok(paying(
            a,
            1.0,
            &[Step::pay(WETH, b, ether(1.0)), Step::run(b, vec![Step::pay(USDC, me, dollars(2_990))])],
        ));
        for (back, is_fair) in [(2_700, true), (2_699, false)] {
            let call =
                paying(a, 1.0, &[Step::send_ether(STRANGER, ether(1.0)), Step::pay(USDC, me, dollars(back))]);
            assert_eq!(hand.call_as(0, call).is_ok(), is_fair);
        }
        hand.ok(paying(a, 1.0, &[Step::send_ether(me, ether(0.9))]));
        hand.denied(paying(a, 1.0, &[Step::send_ether(me, ether(0.89))]), "recipients: … 0.11 WETH with a");
    });
}

#[test]
fn what_goes_untraced_counts_towards_the_go_betweens_tenth() {
    ByHand::in_each_edition(bot(), |hand| {
        let [a, b, me] = hand.at(["a", "b", "bot"]);
        for [keeper, desk] in [[a, b], [b, a]] {
            // Of $2,000, the desk has $500 and gives back the $485 or so that its own ether sells for.
            let keeping = |usd: u64| {
                let steps = [
                    Step::pay(USDC, keeper, dollars(1_500)),
                    Step::run(keeper, vec![Step::pay(USDC, me, dollars(1_500 - usd))]),
                    Step::pay(USDC, desk, dollars(500)),
                    Step::run(desk, vec![Step::swap(WETH, ether(0.162), me)]),
                ];
                taking(a, 2_000, &steps)
            };
            hand.denied(keeping(195), "recipients:");
            hand.ok(keeping(150));
        }
    });
}

#[test]
fn a_stake_in_a_market_that_the_agent_made_is_at_its_oracles_mercy() {
    ByHand::in_each_edition(bot(), |hand| {
        let [a, owner] = hand.at(["a", "bot"]);
        let market = market(a, 0.86);
        hand.ok(Step::new(MORPHO, &IMorpho::createMarketCall { market: market.clone() }).call());
        hand.ok(Step::approve(USDC, MORPHO, dollars(1_000)).call());
        let (assets, shares, data) = (dollars(1_000), U256::ZERO, Default::default());
        let lend = Step::new(MORPHO, &IMorpho::supplyCall { market, assets, shares, owner, data });
        hand.denied(lend.call(), "recipients: … 1000 USDC at stake in a market that an agent made");
        assert_eq!(balance(hand.0.view(), USDC, owner), dollars(10_000));
    });
}
