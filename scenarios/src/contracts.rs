//! The user's own contracts and tokens.

use alloy_primitives::{Address, Bytes};
use gauntlet_model::{Decimal, Problem};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

/// A `[contracts.NAME]` table: an artifact to deploy, or an address with an ABI.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContractSpec {
    pub artifact: Option<String>,
    /// The constructor's arguments.
    #[serde(default)]
    pub args: Vec<Value>,
    /// Who deploys it.
    pub from: Option<String>,
    /// Where the world has it or, with an `artifact`, where to put it.
    #[schemars(with = "Option<String>")]
    pub address: Option<Address>,
    pub abi: Option<String>,
    #[serde(default)]
    pub funds: IndexMap<String, Decimal>,
}

/// A `[tokens.SYMBOL]` table.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenSpec {
    /// Or the name of one of the scenario's contracts.
    #[serde(alias = "contract")]
    pub address: String,
}

impl ContractSpec {
    /// The key that names its file, and that file.
    pub fn file(&self) -> Result<(&'static str, &str), Problem> {
        match (&self.artifact, self.address, &self.abi) {
            (Some(artifact), _, None) => Ok(("artifact", artifact)),
            (None, Some(_), Some(abi)) if self.args.is_empty() && self.from.is_none() => Ok(("abi", abi)),
            _ => Err(Problem::new(
                "a contract has either an `artifact` to deploy, or an `address` and an `abi`",
            )),
        }
    }
}

/// Keeps the ABI and creation code of a Foundry, Hardhat or solc artifact, or of a bare ABI.
pub(crate) fn condense(text: &str, needs_code: bool) -> Result<String, String> {
    let file: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    let abi = [&file, &file["abi"]].into_iter().find(|abi| abi.is_array()).ok_or("it has no `abi` list")?;
    if !needs_code {
        return Ok(json!({ "abi": abi }).to_string());
    }
    let places = [&file["bytecode"], &file["bytecode"]["object"], &file["evm"]["bytecode"]["object"]];
    let code = places.into_iter().find_map(Value::as_str).filter(|code| code.len() > 2);
    let code = code.ok_or("it has no bytecode, so it is an interface or an abstract contract")?;
    if code.contains("__") {
        return Err(
            "its bytecode needs a library linked in; build it with the library's address given".to_owned()
        );
    }
    let code: Bytes = code.parse().map_err(|_| "its bytecode is not hex")?;
    Ok(json!({ "abi": abi, "bytecode": code }).to_string())
}
