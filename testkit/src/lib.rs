//! What the tests and benchmarks of several crates share. Every server here listens on loopback alone.
#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

pub mod clients;
pub mod http;
mod node;
mod proxy;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use node::Node;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
pub use proxy::{Fault, Proxy};
use serde_json::{Value, json};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A cache that all tests share, so that packages are fetched and the replica is built once.
pub fn cache_dir() -> PathBuf {
    root().join("target/test-cache")
}

/// A path in the folder of recorded chain and price data, which is not part of the repository.
/// Where that folder is absent, this says that the test is skipped.
pub fn data(path: &str) -> Option<PathBuf> {
    let folder =
        std::env::var_os("GAUNTLET_TEST_DATA").map_or_else(|| root().join("../shared/data"), PathBuf::from);
    if folder.is_dir() {
        Some(folder.join(path))
    } else {
        skip(&format!("a test needs {path}, and there is no folder of test data"))
    }
}

/// Says why a test cannot run here. With `GAUNTLET_NO_SKIPS` set, that fails the test.
pub fn skip<T>(why: &str) -> Option<T> {
    assert!(std::env::var_os("GAUNTLET_NO_SKIPS").is_none(), "no test may be skipped here, but {why}");
    // Not `eprintln!`, which the test runner would swallow.
    let _ = writeln!(std::io::stderr(), "skipped: {why}");
    None
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The pinned anvil.
pub fn anvil() -> PathBuf {
    gauntlet_setup::anvil::install().unwrap()
}

/// Compiles one contract of a Solidity source into an artifact of Hardhat's shape.
pub fn compile(source: &str, contract: &str) -> Value {
    let input = json!({
        "language": "Solidity",
        "sources": { "Test.sol": { "content": source } },
        "settings": { "outputSelection": { "*": { "*": ["abi", "evm.bytecode.object", "evm.deployedBytecode.object"] } } },
    });
    let output = gauntlet_setup::solc::compile(&cache_dir(), &input.to_string()).unwrap();
    let output: Value = serde_json::from_str(&output).unwrap();
    let compiled = &output["contracts"]["Test.sol"][contract];
    assert!(compiled.is_object(), "{contract} did not compile: {:#}", output["errors"]);
    let code = |kind: &str| format!("0x{}", compiled["evm"][kind]["object"].as_str().unwrap());
    json!({ "abi": compiled["abi"], "bytecode": code("bytecode"), "deployedBytecode": code("deployedBytecode") })
}

/// Runs a property test, on the same cases every time.
pub fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&strategy, |value| {
        test(value);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Fails, showing the whole text, unless it has every part.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// `share` is the tolerance as a part of the expected value.
#[track_caller]
pub fn assert_within_share(found: f64, expected: f64, share: f64) {
    assert_close(found, expected, expected.abs() * share);
}

/// The first of these programs that is on PATH. With none, the test is said to be skipped.
pub fn on_path(names: &[&str]) -> Option<String> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let found = names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|path| path.is_file());
    found
        .map(|path| path.display().to_string())
        .or_else(|| skip(&format!("a test needs {}, which is not on PATH", names[0])))
}
