//! The Solidity compiler, from its makers' npm package, for contracts that are published as source alone.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sha2::{Digest, Sha256};

use crate::{Package, SetupError, write_atomically};

/// One version of the compiler.
#[derive(Clone, Copy, Debug)]
pub struct Compiler(pub Package);

pub const V0_8_19: Compiler = Compiler::pinned(
    "0.8.19",
    "yqurS3wzC4LdEvmMobODXqprV4MYJcVtinuxgrp61ac8K2zz40vXA0eSAskSHPgv8dQo7Nux39i3QBsHx4pqyA==",
);
pub const V0_8_27: Compiler = Compiler::pinned(
    "0.8.27",
    "BNxMol2tUAbkH7HKlXBcBqrGi2aqgv+uMHz26mJyTtlVgWmBA4ktiw0qVKHfkjf2oaHbwtbtaSeE2dhn/gTAKw==",
);

/// Calls the compiler directly, since the package's own wrapper has dependencies that are not pinned.
const DRIVER: &str = "const compile = require(process.argv[1]).cwrap('solidity_compile', 'string', \
    ['string', 'number', 'number']); process.stdout.write(compile(require('fs').readFileSync(0, 'utf8'), 0, 0))";

/// As [`Compiler::compile`], with version 0.8.19.
pub fn compile(cache_dir: &Path, input: &str) -> Result<String, SetupError> {
    V0_8_19.compile(cache_dir, input)
}

impl Compiler {
    pub const fn pinned(version: &'static str, sha512: &'static str) -> Self {
        Self(Package { name: "solc", version, sha512, keep: &["soljson.js"] })
    }

    pub fn has_compiled(&self, cache_dir: &Path, input: &str) -> bool {
        self.output_file(cache_dir, input).is_file()
    }

    /// Takes and gives solc's standard JSON. Each input is compiled once, and then comes from the cache.
    pub fn compile(&self, cache_dir: &Path, input: &str) -> Result<String, SetupError> {
        let cached = self.output_file(cache_dir, input);
        if let Ok(output) = std::fs::read_to_string(&cached) {
            return Ok(output);
        }
        let compiler = self.0.install(cache_dir)?.join("soljson.js");
        let failed = |error: std::io::Error| SetupError::Compiler(format!("{error}; it needs Node.js"));
        let mut node = Command::new("node")
            .args(["-e", DRIVER])
            .arg(compiler)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        node.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input.as_bytes())).map_err(failed)?;
        let output = node.wait_with_output().map_err(failed)?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(SetupError::Compiler(said.lines().filter(|line| line.len() < 300).take(8).collect()));
        }
        write_atomically(&cached, &output.stdout).map_err(SetupError::at(&cached))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn output_file(&self, cache_dir: &Path, input: &str) -> PathBuf {
        cache_dir.join("packages").join(format!("solc-{}-{:x}.json", self.0.version, Sha256::digest(input)))
    }
}
