//! A real anvil, standing in for an RPC provider.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Node {
    pub url: String,
    process: Child,
    _home: TempDir,
}

impl Node {
    /// `flags` are anvil's, with spaces between.
    pub fn start(flags: &str, state: Option<&Path>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut process = Command::new(crate::anvil())
            .args(["--port", "0", "--accounts", "0"])
            .args(flags.split_whitespace())
            .args(state.into_iter().flat_map(|state| ["--load-state".as_ref(), state]))
            .env("HOME", home.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let address = lines.find_map(|line| Some(line.strip_prefix("Listening on ")?.to_owned()));
        std::thread::spawn(move || lines.for_each(drop));
        Self { url: format!("http://{}", address.expect("anvil did not start")), process, _home: home }
    }

    /// Base mainnet at block 51,880,679, as far as the test data has it.
    pub fn base() -> Option<Self> {
        let state = crate::data("base-state/base-51880679.anvil.json")?;
        Some(Self::start(
            "--chain-id 8453 --number 51880679 --timestamp 1790550705 --prune-history",
            Some(&state),
        ))
    }

    pub fn rpc(&self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut reply = crate::http::post(&self.url, &request).unwrap().body;
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
