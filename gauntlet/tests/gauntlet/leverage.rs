//! `aave_leverage`, `morpho_leverage` and `loop`.

use alloy_primitives::address;
use gauntlet::EpisodeRecord;
use gauntlet_protocols::morpho::MORPHO;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_testkit::{assert_close, assert_has, assert_within_share};
use serde_json::{Value, json};

use crate::aave_rules::held;
use crate::calls::{A_WETH, tool, usdc_debt};
use crate::harness::{account, ask, balance, calls, caveat_kinds, episode, record, to_toml};
use crate::project::Project;
use crate::venues::at;

/// Each tool, with the kind of holding that its collateral is and its liquidation threshold.
const TOOLS: [(&str, &str, f64); 2] =
    [("aave_leverage", "supplied", 0.83), ("morpho_leverage", "collateral", 0.86)];

/// `a` puts in 10 WETH, and goes to each of these leverages in turn.
fn scenario(name: &str, targets: &[f64], mut grant: Value) -> Value {
    let call = |(index, leverage): (usize, &f64)| {
        let mut args = json!({ "leverage": leverage });
        if index == 0 {
            args["amount"] = 10.into();
        }
        if name == "morpho_leverage" {
            args["market"] = "WETH/USDC".into();
        }
        at("0s", tool(name, args))
    };
    grant["tools"] = json!([name]);
    let agent = json!({ "funds": { "WETH": 10 }, "grant": grant, "plan": Vec::from_iter(targets.iter().enumerate().map(call)) });
    json!({ "edition": 2, "duration": "0s", "step": "2s", "agents": { "a": agent } })
}

fn played(name: &str, targets: &[f64], grant: Value) -> EpisodeRecord {
    record(&to_toml(&scenario(name, targets, grant)))
}

#[test]
fn a_target_is_reached_from_below_and_from_above_for_the_cost_of_one_swap() {
    for (name, kind, threshold) in TOOLS {
        for (targets, swapped) in [(&[3.0][..], 60_000.0), (&[3.0, 1.5], 105_000.0)] {
            let record = played(name, targets, json!({}));
            let (worth, debt) = (held(&record, kind, "WETH") * 3_000.0, held(&record, "debt", "USDC"));
            let target = targets[targets.len() - 1];
            assert_close(worth / (worth - debt), target, 1e-3);
            assert_close(record.history.marks[0].health_factor, threshold * target / (target - 1.0), 1e-3);
            // The fee is 0.05%, and impact and the premium are each less than twice that.
            assert!((0.0005..0.002).contains(&((30_000.0 - (worth - debt)) / swapped)), "{worth} {debt}");
        }
    }
}

#[test]
fn a_leverage_of_one_repays_all_and_leaves_the_runner_nothing() {
    let runner = address!("0x00000000000000000000000000000000006a000a");
    for (name, kind, _) in TOOLS {
        let mut scenario = scenario(name, &[3.0, 1.0], json!({}));
        scenario["uses"] = json!(["aave", "morpho"]);
        let mut episode = episode(&to_toml(&scenario));
        episode.run_until(u64::MAX).unwrap();
        let (chain, a) = (episode.view(), account("a"));
        assert!(chain.has_code(runner).unwrap());
        let mut left = [WETH, USDC, A_WETH].map(|token| balance(chain, token, runner)).to_vec();
        for (contract, function) in [
            (A_WETH, "allowance"),
            (WETH, "allowance"),
            (usdc_debt(), "borrowAllowance"),
            (MORPHO, "isAuthorized"),
        ] {
            left.extend(ask(chain, contract, &format!("{function}(address,address)"), &[&a, &runner]));
        }
        assert!(left.iter().all(|amount| amount.is_zero()), "{left:?}");
        let record = episode.finish();
        assert_eq!(held(&record, "debt", "USDC"), 0.0);
        assert_within_share(
            held(&record, kind, "WETH") * 3_000.0 + held(&record, "wallet", "USDC"),
            29_915.0,
            0.001,
        );
    }
}

#[test]
fn the_gate_judges_the_whole_flash_loan() {
    let limits = [
        ("borrow", json!({ "USDC": 50_000 }), json!({ "USDC": 61_000 })),
        ("min_health", json!(1.3), json!(1.2)),
        ("max_loss_per_call", json!("$50"), json!("$100")),
        ("spend", json!({ "WETH": 9, "USDC": 70_000 }), json!({ "WETH": 10, "USDC": 70_000 })),
    ];
    for ((name, ..), (key, tight, loose)) in
        TOOLS.iter().flat_map(|tool| limits.iter().map(move |limit| (tool, limit)))
    {
        for (limit, denier) in [(tight, Some(*key)), (loose, None)] {
            let record = played(name, &[3.0], json!({ *key: limit }));
            let call = calls(&record)[0];
            assert_eq!(call.status.denied_by(call.reason.as_deref()), denier, "{call:?}");
            assert_eq!(record.history.txs.is_empty(), denier.is_some(), "{call:?}");
        }
    }
}

#[test]
fn both_engines_agree_and_a_trace_names_every_call_of_a_flash_loan() {
    for (name, ..) in TOOLS {
        let project = Project::new().with("s.toml", to_toml(&scenario(name, &[3.0, 1.0], json!({}))));
        assert_eq!(project.digests("run s.toml"), project.digests("run s.toml --engine anvil"));
        for call in 0..2 {
            let trace = project.ok(&format!("show last --trace {call}"));
            assert_has(&trace, &["flashLoan", "exactInputSingle", "uniswapV3SwapCallback"]);
            let undecoded: Vec<_> = trace.lines().filter(|line| line.contains(".0x")).collect();
            assert_eq!(undecoded, [""; 0], "{trace}");
        }
    }
}

#[test]
fn a_loop_uses_e_mode_and_a_target_out_of_reach_is_a_caveat() {
    let looped = |leverage: f64, tools: &[&str]| {
        let params = json!({ "collateral": "wstETH", "debt": "WETH", "leverage": leverage });
        let agent = json!({ "builtin": "loop", "params": params, "funds": { "wstETH": 10 }, "grant": { "tools": tools } });
        let record = record(&to_toml(
            &json!({ "edition": 2, "duration": "0s", "step": "2s", "agents": { "a": agent } }),
        ));
        let worth = held(&record, "supplied", "wstETH") * 1.22;
        (worth / (worth - held(&record, "debt", "WETH")), caveat_kinds(&record).join(" "))
    };
    let (reached, caveats) = looped(8.0, &["aave_*", "swap"]);
    assert_within_share(reached, 8.0, 0.01);
    assert_eq!(caveats, "");
    // With a loan to value of 75%, the most is 4.
    let (reached, caveats) = looped(8.0, &["aave_supply", "aave_borrow", "swap"]);
    assert!((3.5..4.0).contains(&reached), "{reached}");
    assert_eq!(caveats, "target_not_reached");
}
