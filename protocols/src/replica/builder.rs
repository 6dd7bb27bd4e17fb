//! Putting published contracts at their real addresses.

use std::path::{Path, PathBuf};

use alloy_primitives::{Address, Bytes, U256, hex};
use alloy_sol_types::abi::TokenSeq;
use alloy_sol_types::{SolCall, SolType, SolValue};
use gauntlet_chain::{Chain, ChainError, Embedded, View};
use gauntlet_defi::oracle::feed;
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Decoder, Token, abi, funding};
use gauntlet_model::json::entries;
use serde_json::Value;

use super::packages::{Artifacts, Form};
use super::{ADMIN, LIQUIDITY_PROVIDER, ReplicaError, spare_address};
use crate::own_code;

pub(crate) struct Builder {
    pub chain: Embedded,
    pub cache_dir: PathBuf,
    /// Of the replica.
    pub version: u32,
    /// What the source of the part that is being built has compiled to.
    pub(super) compiled: Value,
}

impl Builder {
    /// A file of a package, which must be installed.
    pub fn read(&self, artifacts: &Artifacts, path: &str) -> Result<String, ReplicaError> {
        read_installed(&artifacts.package.folder(&self.cache_dir).join(path))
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
        let file = match from.form {
            Form::BySource => format!("{contract}.sol/{}.json", name_of(contract)),
            Form::Flat => format!("{contract}.json"),
        };
        self.deploy_file(at, from, &file, arguments)
    }

    /// As `deploy`, from the artifact at this path.
    pub fn deploy_file<A>(
        &mut self,
        at: Address,
        from: &Artifacts,
        file: &str,
        arguments: A,
    ) -> Result<(), ReplicaError>
    where
        A: SolValue,
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        let artifact = self.read(from, &format!("{}/{file}", from.folder))?;
        let artifact: Value = serde_json::from_str(&artifact).unwrap_or_default();
        let code =
            [&artifact["bytecode"], &artifact["bytecode"]["object"]].into_iter().find_map(Value::as_str);
        let code = linked(code, &artifact["linkReferences"], file)?;
        self.construct(at, [code, arguments.abi_encode_params()].concat().into())
    }

    /// As `deploy`, for a contract of the part's own source, by its name.
    pub fn deploy_compiled<A>(
        &mut self,
        at: Address,
        contract: &str,
        arguments: A,
    ) -> Result<Address, ReplicaError>
    where
        A: SolValue,
        for<'a> <A::SolType as SolType>::Token<'a>: TokenSeq<'a>,
    {
        let compiled =
            entries(&self.compiled).find_map(|(_, file)| file.get(contract)).unwrap_or(&Value::Null);
        let bytecode = &compiled["evm"]["bytecode"];
        let code = linked(bytecode["object"].as_str(), &bytecode["linkReferences"], contract)?;
        self.construct(at, [code, arguments.abi_encode_params()].concat().into()).map(|()| at)
    }

    /// Puts one of Gauntlet's own contracts at an address, with these words in its first slots.
    pub fn place_own(&mut self, at: Address, hex: &str, slots: &[U256]) -> Result<(), ReplicaError> {
        self.chain.set_code(at, own_code(hex)?)?;
        for (slot, word) in slots.iter().enumerate() {
            self.chain.set_storage(at, U256::from(slot), *word)?;
        }
        Ok(())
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
        let receipt = abi::construct_at(&mut self.chain, ADMIN, at, init_code)?;
        let why = || Decoder::standard().explain(&receipt.output);
        let failed = || ReplicaError::Build(format!("the constructor at {at} failed: {}", why()));
        receipt.succeeded().then_some(()).ok_or_else(failed)
    }

    pub fn admin(&mut self, contract: Address, function: &impl SolCall) -> Result<(), ReplicaError> {
        abi::execute(&mut self.chain, ADMIN, contract, function)?;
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

/// Gives the liquidity provider so much more of a token, and lets `spender` draw on it.
pub(crate) fn provide(
    chain: &mut dyn Chain,
    token: &Token,
    amount: U256,
    spender: Address,
) -> Result<(), ChainError> {
    funding::deal(chain, token, LIQUIDITY_PROVIDER, amount)?;
    let approval = IErc20::approveCall { spender, value: U256::MAX };
    abi::execute(chain, LIQUIDITY_PROVIDER, token.address, &approval).map(drop)
}

pub(super) fn read_installed(path: &Path) -> Result<String, ReplicaError> {
    std::fs::read_to_string(path).map_err(|error| {
        ReplicaError::Build(format!(
            "{}: {error}; delete that package's folder to fetch it again",
            path.display()
        ))
    })
}

/// Creation code, with each library's spare address filled in.
fn linked(code: Option<&str>, libraries: &Value, name: &str) -> Result<Vec<u8>, ReplicaError> {
    let link = || {
        let mut code = code?.trim_start_matches("0x").to_owned();
        for (library, places) in entries(libraries).flat_map(|(_, file)| entries(file)) {
            for place in places.as_array()? {
                let start = place["start"].as_u64()? as usize * 2;
                code.get(start..start + 40)?;
                code.replace_range(start..start + 40, &hex::encode(spare_address(library)));
            }
        }
        hex::decode(code).ok()
    };
    link().ok_or_else(|| ReplicaError::Build(format!("{name} has no bytecode")))
}
