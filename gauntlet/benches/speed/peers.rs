//! Swaps a second in anvil and VERBS. Neither is pinned to a core, and neither's start or signing is timed.

use std::path::Path;
use std::process::Command;

use alloy_primitives::{Bytes, U64, keccak256};
use gauntlet_chain::{Call, Chain, Embedded, World, state_file};
use gauntlet_protocols::uniswap::ROUTER;
use gauntlet_testkit::{Node, clients, http};
use serde_json::{Value, json};

use crate::bare::Workload;
use crate::seconds;

impl Workload {
    pub fn write_state(&self, path: &Path) {
        // VERBS takes a slot that it was not given for an error, so the empty ones that swaps read are written too.
        let read = std::sync::Arc::new(gauntlet_chain::Recording::new(self.world.clone()));
        let mut chain = Embedded::new(read.clone());
        for swap in 0..10_000 {
            chain.set_block(self.world.head().block_after(swap / 50 * 2)).unwrap();
            chain
                .send_as(Call::new(self.trader.address(), ROUTER, self.swaps[swap as usize % 2].clone()))
                .unwrap();
        }
        let mut state = self.world.state().clone();
        state.extend(read.take_new());
        std::fs::write(path, state_file::dump(&self.world.head().block, &state).to_string()).unwrap();
    }

    /// Each request has a block's transactions. With one a block, anvil mines it by itself, as it does by default.
    pub fn anvil(&self, state: &Path, swaps: usize, a_block: usize) -> f64 {
        let (block, chain) = (self.world.head().block, &mut Embedded::new(self.world.clone()));
        let flags = if a_block > 1 { "--no-mining --prune-history --order fifo" } else { "" };
        let node = Node::start(
            &format!(
                "--chain-id 8453 --number {} --timestamp {} --base-fee {} --gas-limit {} {flags}",
                block.number,
                block.time,
                block.base_fee,
                10 * block.gas_limit
            ),
            Some(state),
        );
        node.rpc("anvil_setLoggingEnabled", json!([a_block == 1]));
        let sign = |swap: usize| {
            let transaction = self
                .trader
                .sign(chain, Call::new(self.trader.address(), ROUTER, self.swaps[swap % 2].clone()))
                .unwrap();
            chain.set_nonce(self.trader.address(), transaction.nonce() + 1).unwrap();
            Bytes::copy_from_slice(transaction.raw())
        };
        let signed: Vec<_> = (0..swaps).map(sign).collect();
        let request = |method: &str, params: Value| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let seconds = seconds(|| {
            for block in signed.chunks(a_block) {
                if let [raw] = block {
                    node.rpc("eth_sendRawTransactionSync", json!([raw]));
                } else {
                    http::post(
                        &node.url,
                        &block.iter().map(|raw| request("eth_sendRawTransaction", json!([raw]))).collect(),
                    )
                    .unwrap();
                    node.rpc("evm_mine", json!([]));
                }
            }
        });
        assert_eq!(
            node.rpc("eth_getTransactionReceipt", json!([keccak256(&signed[swaps - 1])]))["status"],
            json!(U64::ONE)
        );
        swaps as f64 / seconds
    }

    /// NaN without Python.
    pub fn verbs(&self, state: &Path) -> f64 {
        let Some(bin) = clients::python_with("verbs", "verbs==0.4.1") else { return f64::NAN };
        let mut python = Command::new(bin.join("python"));
        python
            .args(["-c", include_str!("verbs_swaps.py")])
            .arg(state)
            .args([self.trader.address(), ROUTER].map(|address| address.to_string()));
        let ran = python.args(self.swaps.iter().map(ToString::to_string)).output().unwrap();
        String::from_utf8_lossy(&ran.stdout)
            .trim()
            .parse()
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&ran.stderr)))
    }
}
