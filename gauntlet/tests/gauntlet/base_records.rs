//! What Base itself gave: Aerodrome's quotes, a swap, receipts, and Aave's parameters.

use std::collections::BTreeSet;

use alloy_primitives::{Address, Log, U256};
use gauntlet_model::format_units;
use gauntlet_model::json::{entries, items};
use gauntlet_protocols::{Decoder, aave};
use gauntlet_testkit::{data, read_json, root};
use serde_json::{Value, json};

use crate::aerodrome_chain;
use crate::harness::{ask, episode, to_toml};
use crate::project::Project;

const MOOBIFI: &str = "0xc55E93C62874D8100dBd2DfE307EDc1036ad5434";

fn number(value: &Value) -> U256 {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned).parse().unwrap()
}

fn address(value: &Value) -> Address {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn aerodromes_real_quotes_and_swap_match_to_the_wei() {
    let Some(folder) = data("") else { return };
    let recorded = read_json(&folder.join("base-state/aerodrome-quotes-46875151.json"));
    let swap = &read_json(&folder.join("base-state/slipstream-swap-49586460.json"))["swap_log"];
    let (mut plan, mut expected) = (Vec::new(), Vec::new());
    let mut add = |tool: &str, tier: &str, [sold, bought]: [(&Value, u8); 2], amounts: [U256; 2]| {
        let args = json!({
            "token_in": sold.0, "token_out": bought.0, "amount": format_units(amounts[0], sold.1),
            "exchange": "aerodrome", "fee_tier": tier,
        });
        plan.push(json!({ "at": "0s", "tool": tool, "args": args }));
        expected.push(format_units(amounts[1], bought.1));
    };
    let amounts = |quote: &Value| [number(&quote["amountIn"]), number(&quote["amountOut"])];
    for quote in items(&recorded["slipstream"]) {
        add("quote", "CL1", [(&quote["tokenIn"], 18), (&quote["tokenOut"], 18)], amounts(quote));
    }
    let mut tokens = json!({ "mooBIFI": { "address": MOOBIFI } });
    let mut market = json!({ "mooBIFI": { "price": 76 }, "cbETH": { "price": 3390 } });
    for pool in items(&recorded["v2"]) {
        let pair = [&pool["token0"], &pool["token1"]];
        for token in pair.into_iter().filter(|token| token["symbol"] != "WETH") {
            let symbol = token["symbol"].as_str().unwrap().split(' ').next().unwrap();
            tokens[symbol] = json!({ "address": token["address"] });
            market[symbol] = json!({ "price": if pool["stable"] == true { 1 } else { 107_000 } });
        }
        for quote in items(&pool["quotes"]) {
            let mut sides = pair.map(|token| (&token["address"], number(&token["decimals"]).to()));
            sides.sort_by_key(|(token, _)| **token != quote["tokenIn"]);
            add("quote", if pool["stable"] == true { "stable" } else { "volatile" }, sides, amounts(quote));
        }
    }
    let bought = swap["amount0"].as_str().unwrap().trim_start_matches('-').parse().unwrap();
    add("swap", "CL200", [(&json!(MOOBIFI), 18), (&json!("WETH"), 18)], [number(&swap["amount1"]), bought]);
    assert_eq!(expected.len(), 25 + 52 + 1);

    let agent = json!({ "funds": { "mooBIFI": 10 }, "plan": plan, "grant": { "tools": ["swap"] } });
    let scenario = json!({
        "edition": 2, "duration": "0s", "step": "2s", "pools": "free", "tokens": tokens, "market": market,
        "agents": { "bot": agent },
    });
    let node = aerodrome_chain::node(Some(&folder));
    let project = Project::uncached().with("s.toml", to_toml(&scenario));
    project.ok(&format!("run s.toml --fork-url {}", node.url));
    let outputs = "SELECT coalesce(result ->> 'amount_out', reason) FROM tool_calls ORDER BY seq";
    assert_eq!(project.column(outputs), expected);
}

#[test]
fn the_logs_of_known_protocols_in_real_receipts_decode() {
    let Some(file) = data("blocks/base-receipts.jsonl") else { return };
    let adapters: Vec<_> = gauntlet_protocols::standard().into_iter().map(|plugin| plugin.adapter).collect();
    let mut decoder = Decoder::of(&adapters);
    let comet = std::fs::read_to_string(root().join("examples/protocols/compound-v3.toml")).unwrap();
    let comet: Value = toml::from_str(&comet).unwrap();
    decoder.learn(&alloy_json_abi::JsonAbi::parse(items(&comet["abi"]).filter_map(Value::as_str)).unwrap());

    let receipts = std::fs::read_to_string(file).unwrap();
    assert_eq!(receipts.lines().count(), 26);
    for line in receipts.lines() {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let logs: Vec<Log> = items(&recorded["receipt"]["logs"])
            .map(|log| {
                let topics = items(&log["topics"]).map(|topic| topic.as_str().unwrap().parse().unwrap());
                Log::new_unchecked(
                    address(&log["address"]),
                    topics.collect(),
                    log["data"].as_str().unwrap().parse().unwrap(),
                )
            })
            .collect();
        let decoded: Vec<_> = logs.iter().map(|log| (log, decoder.log(log))).collect();
        for protocol in items(&recorded["touches"]).filter_map(Value::as_str) {
            // An argument that only that protocol's event has, or else its main contract.
            let (mark, contract) = match protocol {
                "aerodrome-v2-swap" => ("amount0In", None),
                "v3-or-slipstream-swap" => ("sqrtPriceX96", None),
                "uniswap-v4" => ("", Some("0x498581fF718922c3f8e6A244956aF099B2652b2b")),
                "aave" => ("", Some("0xA238Dd80C259a72e81d7e4664a9801593F98d1c5")),
                "morpho" => ("", Some("0xBBBBBbbBBb9cC5e90e3b3Af64bdAF62C37EEFFCb")),
                "comet" => ("", Some("0xb125E6687d4313864e53df431d5425969c15Eb2F")),
                _ => ("userOpHash", None),
            };
            let is_its = |log: &Log| contract.is_none_or(|contract| log.address == address(&json!(contract)));
            let own: Vec<_> = decoded.iter().filter(|(log, _)| is_its(log)).collect();
            let has_mark =
                |found: &Option<(_, String)>| found.as_ref().is_some_and(|(_, args)| args.contains(mark));
            assert!(own.iter().any(|(_, found)| has_mark(found)), "{protocol}: {own:?}");
            let unknown: BTreeSet<_> =
                own.iter().filter(|(_, found)| found.is_none()).map(|(log, _)| log.topics()).collect();
            assert!(contract.is_none() || unknown.is_empty(), "{protocol}: {unknown:?}");
        }
    }
}

#[test]
fn the_second_replicas_aave_has_bases_parameters_and_room_under_its_caps() {
    let Some(file) = data("aave-base-config-2025-12.json") else { return };
    let real = read_json(&file);
    let episode = &mut episode("edition = 2\nduration = '0s'\nstep = '1s'\nuses = ['aave']\n[agents.a]");
    let (chain, provider) = (episode.view(), address(&real["poolConfig"]["protocolDataProvider"]));
    assert_eq!(ask(chain, aave::POOL, "POOL_REVISION()", &[]), [U256::from(10)]);
    for (token, reserve) in entries(&real["reserves"]) {
        let mut of =
            |contract, function: &str| ask(chain, contract, &format!("{function}(address)"), &[token]);
        let wanted = |from: &Value, keys: &str| Vec::from_iter(keys.split(' ').map(|key| number(&from[key])));
        let terms = "decimals ltv liquidationThreshold liquidationBonus reserveFactor";
        assert_eq!(of(provider, "getReserveConfigurationData")[..5], wanted(reserve, terms), "{token}");
        let caps = of(provider, "getReserveCaps");
        assert_eq!(caps, wanted(reserve, "borrowCap supplyCap"), "{token}");
        let tokens = of(provider, "getReserveTokensAddresses");
        assert_eq!(vec![tokens[0], tokens[2]], wanted(reserve, "aToken variableDebtToken"), "{token}");
        assert_eq!(of(aave::ORACLE, "getSourceOfAsset"), wanted(reserve, "oracle"), "{token}");
        let curve = "optimalUsageRatio baseVariableBorrowRate variableRateSlope1 variableRateSlope2";
        let found = of(address(&reserve["interestRateStrategy"]), "getInterestRateData");
        assert_eq!(found, wanted(&real["strategies"][token], curve), "{token}");

        let unit = U256::from(10).pow(number(&reserve["decimals"]));
        assert!(of(provider, "getTotalDebt")[0] < caps[0] * unit, "{token}");
        assert!(of(provider, "getATokenTotalSupply")[0] < caps[1] * unit, "{token}");
    }
    for (id, mode) in entries(&real["eModes"]) {
        let mut found = ask(chain, aave::POOL, "getEModeCategoryCollateralConfig(uint8)", &[id]);
        for bitmap in ["Collateral", "Borrowable"] {
            found.extend(ask(chain, aave::POOL, &format!("getEModeCategory{bitmap}Bitmap(uint8)"), &[id]));
        }
        let keys =
            ["ltv", "liquidationThreshold", "liquidationBonus", "collateralBitmap", "borrowableBitmap"];
        assert_eq!(found, keys.map(|key| number(&mode[key])), "{id}");
    }
}
