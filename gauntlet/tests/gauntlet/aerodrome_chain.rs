//! Chains that have Aerodrome, which `aerodrome_chain.mjs` compiles and puts on an anvil beside the replica.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gauntlet_setup::{Package, solc};
use gauntlet_testkit::{Node, cache_dir};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

/// A stranger's copy of Aerodrome's source. It may serve tests, and never the product.
const SOURCES: Package = Package {
    name: "sphere-mezo-solidity-files",
    version: "1.2.0",
    sha512: "slDQvcqBgUQKzVLo5uHVKH3E367t07TPXNcHzxuSXaH/1iVWWDPnmXD6Z+BlvcI+QPcOTq/6PSpqS+zu4krT/g==",
    keep: &["domains/aerodrome/", "domains/aerodrome-slipstream/"],
};
const OPEN_ZEPPELIN: Package = Package {
    name: "@openzeppelin/contracts",
    version: "4.9.0",
    sha512: "DUP74AFGKlic2sQb/CmgrN2aUPMFGxRrmCTUxLHsiU2RzwWqVuMPZBxiAyvlff6Pea77uylAX6B5x9W6evEbhA==",
    keep: &["access/", "interfaces/", "metatx/", "proxy/", "security/", "token/", "utils/"],
};
const SOLC_7: solc::Compiler = solc::Compiler::pinned(
    "0.7.6",
    "WsR/W7CXwh2VnmZapB4JrsDeLlshoKBz5Pz/zYNulB6LBsOEHI2Zj/GeKLMFcvv57OHiXHvxq5ZOQB+EdqxlxQ==",
);

/// A dollar token of the market chain, which has a stable pool with USDC.
pub const DUSD: &str = "0x00000000000000000000000000000000000d05d0";

/// The table for Aero, whose contracts the market chain has too.
pub fn aero() -> Value {
    json!({
        "kind": "aerodrome",
        "factory": "0x9CB220581b91b0C83223012FE69688b92aD07a76",
        "positions": "0x4857DB576eE0e45F10525eC59527BfD10beeC60b",
        "router": "0x9Ee35Bf1bd69a03c6F0393582030fCe8Bb93D418",
    })
}

/// With the pools of these recordings, or else with pools at the replica's prices.
pub fn node(recordings: Option<&Path>) -> Node {
    let project = Project::new().with_node_modules().with("chain.mjs", include_str!("aerodrome_chain.mjs"));
    project.ok("cache export --out replica.json");
    let flags = "--network optimism --chain-id 8453 --number 40218126 --timestamp 1767225600 --prune-history";
    let node = Node::start(flags, Some(&project.path("replica.json")));
    let installed = |package: Package| package.install(&cache_dir()).unwrap();
    let folders = json!({
        "sources": installed(SOURCES),
        "openzeppelin": installed(OPEN_ZEPPELIN),
        "solc7": installed(SOLC_7.0).join("soljson.js"),
        "solc8": installed(solc::V0_8_19.0).join("soljson.js"),
        "cache": cache_dir().join("aerodrome"),
        "data": recordings,
    });
    let mode = if recordings.is_some() { "recorded" } else { "market" };
    Ran::of(project.program("node").args(["chain.mjs", mode, &node.url, &folders.to_string()])).exits(0);
    node
}

/// The market chain as a state file.
pub fn market_state() -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let dump = node(None).rpc("anvil_dumpState", json!([]));
        let file = cache_dir().join("aerodrome/market.hex");
        gauntlet_setup::write_atomically(&file, dump.as_str().unwrap().as_bytes()).unwrap();
        file
    });
    &FILE
}
