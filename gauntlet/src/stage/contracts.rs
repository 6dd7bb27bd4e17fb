//! The user's own contracts and tokens, put into a world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Bytes, U256, address};
use gauntlet_agents::Names;
use gauntlet_agents::tools::encode_arguments;
use gauntlet_chain::{Call, Chain};
use gauntlet_model::Problem;
use gauntlet_model::record::Name;
use gauntlet_protocols::token::{address_of, parse_address};
use gauntlet_protocols::{Contract, Decoder, Venue};
use gauntlet_scenarios::{ContractSpec, Scenario};
use serde::Deserialize;

use super::{cast, wanted};
use crate::Error;

/// Deploys a contract that names nobody else to.
const DEPLOYER: Address = address!("0x00000000000000000000000000000000006a0008");

#[derive(Deserialize)]
struct Artifact {
    abi: JsonAbi,
    #[serde(default)]
    bytecode: Bytes,
}

/// Deploys the scenario's contracts in order, and surveys the world with them in it.
pub(super) fn venue(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    cast: &[(Name, Address)],
) -> Result<Venue, Error> {
    let mut wanted = wanted::by(scenario);
    for (symbol, token) in &scenario.tokens {
        if address_of(symbol).is_some()
            || symbol.is_empty()
            || symbol.contains(|c: char| c.is_whitespace() || c.is_control() || c == '/')
        {
            return Err(Problem::new(format!("`{symbol}` cannot be a new symbol"))
                .help("it is one word, and not a known symbol")
                .at(symbol)
                .at("tokens")
                .into());
        }
        wanted.symbols.extend(parse_address(&token.address).map(|address| (symbol.as_str().into(), address)));
    }
    for (name, spec) in &scenario.contracts {
        let so_far = Venue::survey(chain, wanted.clone())?;
        let contract = place(chain, scenario, name, spec, &Names { venue: &so_far, cast, me: DEPLOYER });
        let contract = contract.map_err(|error| error.at(name).at("contracts"))?;
        let symbols = scenario.tokens.iter().filter(|(_, token)| token.address.eq_ignore_ascii_case(name));
        wanted.symbols.extend(symbols.map(|(symbol, _)| (symbol.as_str().into(), contract.address)));
        wanted.tokens.push(contract.address);
        wanted.contracts.push(contract);
    }
    // A vault with a market of its own is priced by that, like any token.
    let plain = Venue::survey(chain, wanted.clone())?;
    let priced: Vec<_> =
        scenario.market.keys().filter_map(|name| Some(plain.token(name).ok()?.address)).collect();
    wanted.vaults = wanted.tokens.iter().copied().filter(|token| !priced.contains(token)).collect();
    wanted.vaults.retain(|token| {
        *token == gauntlet_protocols::token::VUSDC
            || gauntlet_protocols::token::KNOWN.iter().all(|(_, known)| known != token)
    });
    let venue = if wanted.vaults.is_empty() { plain } else { Venue::survey(chain, wanted)? };

    for (symbol, token) in &scenario.tokens {
        let is_contract = scenario.contracts.keys().any(|name| name.eq_ignore_ascii_case(&token.address));
        let unknown = || Problem::unknown("contract or address", &token.address, scenario.contracts.keys());
        let found = if is_contract || parse_address(&token.address).is_some() {
            venue.token(symbol).map(drop)
        } else {
            Err(unknown())
        };
        found.map_err(|problem| problem.at(symbol).at("tokens"))?;
    }
    for (contract, spec) in venue.contracts().iter().zip(scenario.contracts.values()) {
        cast::give(chain, &venue, contract.address, spec.funds.iter())
            .map_err(|error| error.at(&contract.name).at("contracts"))?;
    }
    Ok(venue)
}

fn place(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    name: &str,
    spec: &ContractSpec,
    names: &Names,
) -> Result<Contract, Error> {
    let (key, file) = spec.file()?;
    let unreadable = |error| Problem::new(format!("{file}: its ABI is not understood: {error}")).at(key);
    let Artifact { abi, bytecode } = serde_json::from_str(scenario.text(file)).map_err(unreadable)?;
    let address = match spec.address {
        Some(address) if chain.has_code(address)? => address,
        Some(address) => {
            return Err(Problem::new(format!("this world has no code at {address}")).at("address").into());
        }
        None => {
            let from = spec
                .from
                .as_ref()
                .map_or(Ok(DEPLOYER), |from| names.address(from))
                .map_err(|problem| problem.at("from"))?;
            let inputs = abi.constructor().map_or(&[][..], |constructor| &constructor.inputs);
            let data = [bytecode.to_vec(), encode_arguments(names, inputs, &spec.args)?].concat().into();
            let address = from.create(chain.account(from)?.nonce);
            let output = chain.send_as(Call { from, to: None, value: U256::ZERO, data })?.output;
            if output.returned().is_none() {
                let mut decoder = Decoder::default();
                decoder.learn(&abi);
                return Err(Problem::new(format!("its constructor failed: {}", decoder.explain(&output)))
                    .at(key)
                    .into());
            }
            address
        }
    };
    Ok(Contract { name: name.into(), address, abi: Arc::new(abi) })
}
