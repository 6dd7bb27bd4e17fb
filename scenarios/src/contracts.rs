//! The user's own contracts and tokens.

use alloy_primitives::{Address, Bytes};
use gauntlet_model::json::{entries, items};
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

/// Explorers and older compilers give an ABI as a string of JSON.
fn parsed(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

/// The part of an explorer's reply, or of solc's output for many contracts, that is about the contract `name`.
fn unwrapped(file: Value, name: &str, needs_code: bool) -> Result<Value, String> {
    if !file["status"].is_null() && !file["result"].is_null() {
        let result = &file["result"];
        let abi = [result, &result[0]["ABI"]]
            .into_iter()
            .map(parsed)
            .find(|abi| abi.is_array() && abi[0]["ABI"].is_null());
        let said = result.as_str().or(result[0]["ABI"].as_str()).unwrap_or_default();
        return abi.ok_or_else(|| format!("it is an explorer's reply with no ABI, which says: {said:.200}"));
    }
    let mut errors = items(&file["errors"]).filter(|error| error["severity"] == "error");
    if let Some(message) = errors.find_map(|error| error["message"].as_str()) {
        return Err(format!("it is the output of a compilation that failed: {message:.200}"));
    }
    // Standard JSON has them by file and then by name; `--combined-json` has them by `FILE:NAME`.
    let by_file = entries(&file["contracts"]).chain(entries(&file["output"]["contracts"]));
    let all = by_file.flat_map(|(key, value)| match key.rsplit_once(':') {
        Some((_, name)) if !value["abi"].is_null() => vec![(name, value)],
        _ => entries(value).map(|(name, value)| (name.as_str(), value)).collect(),
    });
    let all: Vec<(&str, &Value)> = all.collect();
    let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    let those = |fits: &dyn Fn(&str, &Value) -> bool| {
        all.iter().filter(|(name, it)| fits(name, it)).collect::<Vec<_>>()
    };
    let choices = [
        those(&|own, _| plain(own) == plain(name)),
        those(&|_, it| code_of(it).is_some()),
        those(&|_, _| !needs_code || all.len() == 1),
    ];
    match choices.iter().find(|fitting| fitting.len() == 1) {
        _ if all.is_empty() => Ok(file),
        Some(fitting) => Ok(fitting[0].1.clone()),
        None => {
            let names: Vec<_> = all.iter().map(|(name, _)| *name).take(20).collect();
            Err(format!(
                "it has several contracts ({}); give this one the name of one of them",
                names.join(", ")
            ))
        }
    }
}

fn code_of(artifact: &Value) -> Option<&str> {
    let places = [
        &artifact["bytecode"],
        &artifact["bytecode"]["object"],
        &artifact["evm"]["bytecode"]["object"],
        &artifact["bin"],
    ];
    places.into_iter().find_map(Value::as_str).filter(|code| code.len() > 2)
}

/// Keeps the ABI and creation code of a Foundry, Hardhat or solc artifact, or of a bare ABI. Where the contracts that
/// name the file take different ones from it, it keeps each under that contract's name.
pub(crate) fn condense<'a>(
    text: &str,
    contracts: impl Iterator<Item = &'a str>,
    needs_code: bool,
) -> Result<String, String> {
    let file = parsed(&serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?);
    let one = |name: &str| {
        Ok((name.to_owned(), essentials(&unwrapped(file.clone(), name, needs_code)?, needs_code)?))
    };
    let each: serde_json::Map<_, _> = contracts.map(one).collect::<Result<_, String>>()?;
    let shared = each.values().next().filter(|first| each.values().all(|other| other == *first)).cloned();
    Ok(shared.unwrap_or_else(|| json!({ "contracts": { "": each } })).to_string())
}

fn essentials(file: &Value, needs_code: bool) -> Result<Value, String> {
    let abi = [file.clone(), parsed(&file["abi"])]
        .into_iter()
        .find(Value::is_array)
        .ok_or("it has no `abi` list")?;
    if !needs_code {
        return Ok(json!({ "abi": abi }));
    }
    let code = code_of(file).ok_or("it has no bytecode, so it is an interface or an abstract contract")?;
    if code.contains("__") {
        return Err(
            "its bytecode needs a library linked in; build it with the library's address given".to_owned()
        );
    }
    let code: Bytes = code.parse().map_err(|_| "its bytecode is not hex")?;
    Ok(json!({ "abi": abi, "bytecode": code }))
}
