//! Each `.hex` file among the sources is what the Solidity beside it compiles to. `just contracts` writes them anew.

use std::path::Path;

use gauntlet_model::json::entries;
use gauntlet_testkit::cache_dir;
use serde_json::{Value, json};

const SOURCES: [&str; 5] = [
    "aave/Sources.sol",
    "leverage/FlashRunner.sol",
    "morpho/AdaptiveRate.sol",
    "replica/Jovian.sol",
    "uniswap_v4/Trader.sol",
];

#[test]
fn gauntlets_own_bytecode_is_that_of_its_source() {
    let mut checked = 0;
    for source in SOURCES.map(|source| Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(source)) {
        let input = json!({
            "language": "Solidity",
            "sources": { "Own.sol": { "content": std::fs::read_to_string(&source).unwrap() } },
            "settings": {
                "optimizer": { "enabled": true, "runs": 200 },
                "metadata": { "appendCBOR": false },
                "outputSelection": { "*": { "*": ["evm.deployedBytecode.object"] } },
            },
        });
        let output = gauntlet_setup::solc::compile(&cache_dir(), &input.to_string()).unwrap();
        let output: Value = serde_json::from_str(&output).unwrap();
        for (name, contract) in entries(&output["contracts"]["Own.sol"]) {
            let code = contract["evm"]["deployedBytecode"]["object"].as_str().unwrap();
            let file = source.with_file_name(format!("{name}.hex"));
            // An interface has no code.
            if code.is_empty() {
                continue;
            }
            if std::env::var_os("GAUNTLET_WRITE_CONTRACTS").is_some() {
                std::fs::write(&file, format!("{code}\n")).unwrap();
            }
            assert_eq!(std::fs::read_to_string(&file).unwrap().trim(), code, "{name}: run `just contracts`");
            checked += 1;
        }
    }
    assert_eq!(checked, 8);
}
