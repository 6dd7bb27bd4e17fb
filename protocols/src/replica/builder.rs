//! Putting published contracts at their real addresses.

use std::path::PathBuf;

use alloy_primitives::{Address, Bytes, U256, hex};
use alloy_sol_types::abi::TokenSeq;
use alloy_sol_types::{SolCall, SolType, SolValue};
use gauntlet_chain::{Call, Chain, Embedded, View};
use gauntlet_defi::oracle::feed;
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Decoder, Token, abi};
use serde_json::Value;

use super::packages::Artifacts;
use super::{ADMIN, LIQUIDITY_PROVIDER, ReplicaError, spare_address};

pub(crate) struct Builder {
    pub chain: Embedded,
    pub cache_dir: PathBuf,
}

impl Builder {
    /// A file of a package, which must be installed.
    pub fn read(&self, artifacts: &Artifacts, path: &str) -> Result<String, ReplicaError> {
        let path = artifacts.package.folder(&self.cache_dir).join(path);
        std::fs::read_to_string(&path).map_err(|error| {
            ReplicaError::Build(format!(
                "{}: {error}; delete that package's folder to fetch it again",
                path.display()
            ))
        })
    }

    /// Deploys a contract, named by its source file's path without `.sol`. Its libraries must be at their
    /// spare addresses.
    pub fn deploy<A>(
        &mut self,
        at: Address,
        from: &Artifacts,
        contract: &str,
        arguments: A,
    ) -> Result<(), ReplicaError>
    where
        A: SolValue,
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        let artifact =
            self.read(from, &format!("{}/{contract}.sol/{}.json", from.folder, name_of(contract)))?;
        let code = linked_code(&artifact)
            .ok_or_else(|| ReplicaError::Build(format!("{contract} has no bytecode")))?;
        self.construct(at, [code, arguments.abi_encode_params()].concat().into())
    }

    /// Deploys a contract whose address does not matter, at the spare address for its name.
    pub fn deploy_anywhere<A>(
        &mut self,
        from: &Artifacts,
        contract: &str,
        arguments: A,
    ) -> Result<Address, ReplicaError>
    where
        A: SolValue,
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        let address = spare_address(name_of(contract));
        self.deploy(address, from, contract, arguments).map(|()| address)
    }

    /// Runs a constructor in place, so that its storage and immutables are right for the address.
    pub fn construct(&mut self, at: Address, init_code: Bytes) -> Result<(), ReplicaError> {
        self.chain.set_nonce(at, 1)?;
        self.chain.set_code(at, init_code)?;
        let output = self.chain.send_as(Call::new(ADMIN, at, []))?.output;
        let failed = || {
            ReplicaError::Build(format!(
                "the constructor at {at} failed: {}",
                Decoder::standard().explain(&output)
            ))
        };
        Ok(self.chain.set_code(at, output.returned().ok_or_else(failed)?.clone())?)
    }

    pub fn admin(&mut self, contract: Address, function: &impl SolCall) -> Result<(), ReplicaError> {
        abi::execute(&mut self.chain, ADMIN, contract, function)?;
        Ok(())
    }

    /// Lets `spender` draw on the liquidity provider.
    pub fn approve(&mut self, token: Address, spender: Address) -> Result<(), ReplicaError> {
        abi::execute(
            &mut self.chain,
            LIQUIDITY_PROVIDER,
            token,
            &IErc20::approveCall { spender, value: U256::MAX },
        )?;
        Ok(())
    }

    pub fn token(&mut self, address: Address) -> Result<Token, ReplicaError> {
        Token::read(&mut self.chain, address)?
            .ok_or_else(|| ReplicaError::Build(format!("no token at {address}")))
    }

    pub fn feed(&mut self, at: Address, answer: U256) -> Result<(), ReplicaError> {
        let now = self.chain.block().time;
        feed::install(&mut self.chain, at, 8)?;
        Ok(feed::publish(&mut self.chain, at, answer, now)?)
    }
}

fn name_of(contract: &str) -> &str {
    contract.rsplit('/').next().unwrap_or(contract)
}

/// The creation code in a Hardhat or Foundry artifact, with each library's spare address filled in.
fn linked_code(artifact: &str) -> Option<Vec<u8>> {
    let artifact: Value = serde_json::from_str(artifact).ok()?;
    let code = artifact["bytecode"].as_str().or(artifact["bytecode"]["object"].as_str())?;
    let mut code = code.trim_start_matches("0x").to_owned();
    let files = artifact["linkReferences"].as_object().into_iter().flat_map(|files| files.values());
    for (library, places) in files.filter_map(Value::as_object).flatten() {
        for place in places.as_array()? {
            let start = place["start"].as_u64()? as usize * 2;
            code.get(start..start + 40)?;
            code.replace_range(start..start + 40, &hex::encode(spare_address(library)));
        }
    }
    hex::decode(code).ok()
}
