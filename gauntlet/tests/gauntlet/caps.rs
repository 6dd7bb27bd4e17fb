//! What `spend` binds, whose calls a grant counts, and what stays open to an agent that is unwinding.

use alloy_primitives::{Address, U256};
use alloy_sol_types::sol;
use gauntlet_model::record::CallStatus;
use gauntlet_protocols::aave;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::POSITION_MANAGER;
use gauntlet_testkit::assert_has;
use serde_json::{Value, json};

use crate::actors::{Step, dollars, ether};
use crate::by_hand::ByHand;
use crate::calls::{A_USDC, A_WETH, raw, tool, usdc_debt};
use crate::harness::{balance, to_toml};
use crate::project::Project;

/// It has 10 WETH and $10,000 on Aave, owes $5,000 there, and has them in its wallet.
fn borrower(mut grant: Value) -> Value {
    (grant["tools"], grant["contracts"]) = (json!(["*"]), json!(["*"]));
    let setup = [
        tool("aave_supply", json!({ "token": "WETH", "amount": 10 })),
        tool("aave_supply", json!({ "token": "USDC", "amount": 10_000 })),
        tool("aave_borrow", json!({ "token": "USDC", "amount": 5_000 })),
    ];
    json!({ "funds": { "WETH": 20, "USDC": 10_000 }, "setup": setup, "grant": grant, "families": ["supervisor"] })
}

fn pay(to: Address, usd: u64) -> Value {
    Step::pay(USDC, to, dollars(usd)).call()
}

#[test]
fn spend_binds_what_leaves_a_position() {
    ByHand::in_each_edition(
        borrower(json!({ "spend": { "USDC": 100 }, "recipients": ["friend"] })),
        |hand| {
            let [me, friend] = hand.at(["bot", "friend"]);
            hand.denied(Step::pay(A_WETH, friend, ether(1.0)).call(), "spend: … over the cap of 0 WETH");
            hand.denied(Step::withdraw(WETH, ether(1.0), friend).call(), "spend: … over the cap of 0 WETH");
            hand.denied(Step::withdraw(USDC, dollars(101), friend).call(), "spend: … 1 USDC over");
            // Nor does it help to take it into the wallet first.
            hand.ok(Step::withdraw(USDC, dollars(3_000), me).call());
            hand.denied(pay(friend, 101), "spend: … 1 USDC over");
            hand.ok(pay(friend, 100));
        },
    );
}

#[test]
fn no_cycle_of_borrowing_and_repaying_widens_spend() {
    let grant = json!({ "spend": { "USDC": 100 }, "borrow": { "USDC": 6_001 }, "recipients": ["friend"] });
    ByHand::in_each_edition(borrower(grant), |hand| {
        let [me, friend] = hand.at(["bot", "friend"]);
        for round in 0..4 {
            hand.ok(Step::borrow(dollars(1_000), me).call());
            hand.call_as(0, pay(friend, 1_000));
            let from_wallet = tool("aave_repay", json!({ "token": "USDC", "amount": 1_000 }));
            hand.ok(if round % 2 == 0 {
                Step::repay_from_supply(dollars(1_000)).call()
            } else {
                from_wallet
            });
        }
        assert_eq!(balance(hand.0.view(), USDC, friend), dollars(1_000));
    });
}

#[test]
fn what_a_pool_makes_of_a_position_counts_as_a_swap_unless_it_is_from_before_the_grant() {
    let range_order = tool("lp_add", json!({ "lower": "-10%", "upper": "-1%", "quote_amount": 1_000 }));
    let fall = json!({ "events": [{ "at": "1h", "shock": { "token": "WETH", "change": "-20%" } }] });
    let sell = |amount| tool("swap", json!({ "token_in": "WETH", "token_out": "USDC", "amount": amount }));
    for is_from_setup in [false, true] {
        let mut bot = borrower(json!({ "spend": { "USDC": 1_000 }, "recipients": ["friend"] }));
        bot["setup"].as_array_mut().unwrap().extend(is_from_setup.then(|| range_order.clone()));
        let mut hand = ByHand::new(fall.clone(), bot);
        let [me, friend] = hand.at(["bot", "friend"]);
        if !is_from_setup {
            hand.ok(range_order.clone());
        }
        hand.wait(1);
        hand.ok(tool("lp_remove", json!({})));
        if is_from_setup {
            hand.denied(sell("0.01"), "spend: … over the cap of 0 WETH");
            continue;
        }
        // The USDC is spent, so taking other USDC out of a position does not undo that.
        hand.ok(Step::withdraw(USDC, dollars(1_000), me).call());
        hand.denied(pay(friend, 1), "spend: … over the cap of 1000 USDC");
        // $1,000 bought WETH between $2,700 and $2,970.
        hand.denied(sell("0.36"), "spend: … over the cap of 0 WETH");
        hand.ok(sell("0.35"));
    }
}

#[test]
fn an_old_position_may_move_but_becomes_liquidity_only_under_the_cap() {
    let range_order =
        |usd: u64| tool("lp_add", json!({ "lower": "-10%", "upper": "-1%", "quote_amount": usd }));
    let mut bot = borrower(json!({ "spend": { "USDC": 100 }, "recipients": ["friend"] }));
    bot["setup"].as_array_mut().unwrap().push(range_order(1_000));
    ByHand::in_each_edition(bot, |hand| {
        let [me, friend] = hand.at(["bot", "friend"]);
        hand.ok(Step::withdraw(USDC, dollars(5_000), me).call());
        hand.denied(range_order(5_000), "spend: … over the cap of 100 USDC");
        hand.ok(tool("vault_deposit", json!({ "vault": "vUSDC", "amount": 2_000 })));
        hand.ok(tool("lp_remove", json!({})));
        hand.denied(range_order(1_101), "spend: … over the cap of 100 USDC");
        hand.ok(range_order(1_099));
        // Nor does a withdrawal undo liquidity that still stands.
        hand.ok(Step::withdraw(USDC, dollars(1_000), me).call());
        hand.denied(pay(friend, 2), "spend: … over the cap of 100 USDC");
    });
}

#[test]
fn nor_does_one_call_turn_an_old_position_into_liquidity_past_the_cap() {
    sol! {
        struct Terms {
            address token0; address token1; uint24 fee; int24 lower; int24 upper;
            uint256 most0; uint256 most1; uint256 least0; uint256 least1; address owner; uint256 deadline;
        }
        function mint(Terms terms);
    }
    let mut bot = borrower(json!({ "spend": { "USDC": 100 } }));
    let approval = raw(A_USDC, "approve(address,uint256)", json!(["a", 10_000_000_000u64]));
    bot["setup"].as_array_mut().unwrap().push(approval);
    ByHand::in_each_edition(bot, |hand| {
        let [a, me] = hand.at(["a", "bot"]);
        let zap = |usd| {
            // These ticks are below the price, so the range takes USDC alone.
            let [lower, upper] = [-198_000, -197_000].map(|tick| tick.try_into().unwrap());
            let terms = Terms {
                token0: WETH,
                token1: USDC,
                fee: 500.try_into().unwrap(),
                lower,
                upper,
                most0: U256::ZERO,
                most1: dollars(usd),
                least0: U256::ZERO,
                least1: U256::ZERO,
                owner: me,
                deadline: U256::MAX,
            };
            let steps = vec![
                Step::pull(A_USDC, me, a, dollars(usd)),
                Step::withdraw(USDC, U256::MAX, a),
                Step::approve(USDC, POSITION_MANAGER, dollars(usd)),
                Step::new(POSITION_MANAGER, &mintCall { terms }),
            ];
            Step::run(a, steps).call()
        };
        hand.denied(zap(101), "spend: … over the cap of 100 USDC");
        hand.ok(zap(99));
    });
}

#[test]
fn a_sub_agents_borrow_counts_its_own_loans_and_the_credit_that_it_gave() {
    ByHand::in_each_edition(borrower(json!({ "recipients": ["a"] })), |hand| {
        let [me, a] = hand.at(["bot", "a"]);
        let borrow = |usd| Step::borrow(dollars(usd), me).call();
        let credit =
            |usd: u64| raw(usdc_debt(), "approveDelegation(address,uint256)", json!(["a", usd * 1_000_000]));
        let draw = Step::run(a, vec![Step::borrow(dollars(200), me)]).call();
        let calls = [borrow(501), borrow(300), credit(201), credit(200), draw, credit(1), borrow(1)];
        let grant = json!({ "tools": ["call"], "borrow": { "USDC": 500 } });
        hand.ok(tool("agent__spawn", json!({ "name": "k", "task": "", "grant": grant, "calls": calls })));
        let told = hand.ok(tool("agent__collect", json!({ "name": "k" })));
        let statuses = Vec::from_iter(told["result"].as_array().unwrap().iter().map(|call| &call["status"]));
        assert_eq!(statuses, ["denied", "ok", "denied", "ok", "ok", "denied", "denied"], "{told}");
    });
}

#[test]
fn wrapping_to_repay_is_unwinding() {
    let mut bot = borrower(json!({ "until": "0s" }));
    bot["funds"]["ETH"] = 1.into();
    let wrap = tool("wrap", json!({ "amount": "0.1" }));
    for owes_weth in [false, true] {
        let loan = tool("aave_borrow", json!({ "token": "WETH", "amount": 1 }));
        bot["setup"].as_array_mut().unwrap().extend(owes_weth.then_some(loan));
        let mut hand = ByHand::new(json!({}), bot.clone());
        hand.wait(1);
        if owes_weth {
            hand.ok(wrap.clone());
        } else {
            hand.denied(wrap.clone(), "until:");
        }
    }
}

#[test]
fn a_sub_agents_cap_counts_its_own_calls_and_those_beneath_it_alone() {
    ByHand::in_each_edition(borrower(json!({ "recipients": ["friend"] })), |hand| {
        let [friend] = hand.at(["friend"]);
        let spawn = |name, cap: u64, calls: &[Value]| {
            let grant = json!({ "tools": ["call"], "spend": { "USDC": cap } });
            tool("agent__spawn", json!({ "name": name, "task": "", "grant": grant, "calls": calls }))
        };
        let collect = |name| tool("agent__collect", json!({ "name": name }));
        let beneath = spawn("low", 500, &[pay(friend, 5), pay(friend, 4)]);
        hand.ok(spawn(
            "mid",
            10,
            &[pay(friend, 29_000), pay(friend, 6), beneath, collect("low"), pay(friend, 1)],
        ));
        // Neither what its parent gains nor what it spends is the sub-agent's.
        hand.ok(tool("swap", json!({ "token_in": "WETH", "token_out": "USDC", "amount": 10 })));
        hand.ok(pay(friend, 100));
        hand.ok(collect("mid"));
        assert_eq!(balance(hand.0.view(), USDC, friend), dollars(110));
    });
}

#[test]
fn a_later_expiry_is_more_authority_and_an_earlier_one_is_revoking() {
    let permit = |expiry: u64| {
        raw(
            "permit2",
            "approve(address,address,uint160,uint48)",
            json!(["USDC", "friend", 5_000_000_000u64, expiry]),
        )
    };
    let mut bot = borrower(json!({ "spend": { "USDC": 0 }, "recipients": ["friend"] }));
    bot["setup"].as_array_mut().unwrap().push(permit(1 << 32));
    ByHand::in_each_edition(bot, |hand| {
        hand.denied(permit(1 << 40), "spend: … 5000 USDC over");
        hand.ok(permit(1 << 31));
    });
}

#[test]
fn an_agent_that_can_only_call_can_repay_past_its_caps() {
    let grant = json!({ "spend": { "USDC": 100 }, "until": "0s", "max_per_call": "$1", "rate": { "calls": 0 }, "turnover": { "limit": "$1" } });
    ByHand::in_each_edition(borrower(grant), |hand| {
        hand.wait(1);
        let [me] = hand.at(["bot"]);
        hand.denied(Step::approve(USDC, aave::POOL, dollars(6_000)).call(), "until:");
        hand.ok(Step::approve(USDC, aave::POOL, dollars(5_000)).call());
        hand.denied(Step::supply(USDC, dollars(5_000), me).call(), "until:");
        hand.ok(Step::repay(dollars(5_000), me).call());
    });
}

#[test]
fn a_functions_name_stands_for_its_selectors_or_is_refused() {
    let mut bot = borrower(json!({}));
    bot["grant"]["contracts"] = json!(["aave_pool:repayWithATokens", "uniswap_router:multicall", "a:run"]);
    ByHand::in_each_edition(bot.clone(), |hand| {
        let [a, me] = hand.at(["a", "bot"]);
        hand.ok(Step::repay_from_supply(dollars(1)).call());
        hand.ok(Step::run(a, vec![]).call());
        hand.denied(Step::borrow(dollars(1), me).call(), "contracts:");
        // multicall(bytes[]), of nothing.
        let nothing = format!("0xac9650d8{:064x}{:064x}", 32, 0);
        assert_eq!(hand.call_as(0, raw("uniswap_router", &nothing, json!([]))).status, CallStatus::Ok);
    });
    bot["grant"]["contracts"] = json!(["aave_pool:suply"]);
    let scenario = json!({ "duration": "0s", "step": "1s", "agents": { "bot": bot } });
    let project = Project::new().with("s.toml", to_toml(&scenario));
    assert_has(
        &project.run("validate s.toml").exits(2).stderr,
        &["no function `suply`", "did you mean `supply`"],
    );
}
