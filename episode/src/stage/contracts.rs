//! The user's own contracts and tokens, put into a world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Bytes, Log, U256, address};
use gauntlet_chain::{Call, Chain};
use gauntlet_defi::token::{address_of, is_plain, parse_address};
use gauntlet_defi::{Adapters, Catalog, CatalogRequest, Contract, Decoder, Names, abi};
use gauntlet_gate::{SetupFailure, encode_arguments};
use gauntlet_model::Problem;
use gauntlet_model::record::Name;
use gauntlet_scenarios::{ContractSpec, Scenario};
use serde::Deserialize;

use super::funds;

/// Deploys a contract that names nobody else to.
const DEPLOYER: Address = address!("0x00000000000000000000000000000000006a0008");

#[derive(Deserialize)]
struct Artifact {
    abi: JsonAbi,
    #[serde(default)]
    bytecode: Bytes,
}

/// Deploys the scenario's contracts in order, and surveys the world with them in it.
pub(super) fn deploy_and_survey(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    adapters: &Arc<Adapters>,
    mut request: CatalogRequest,
    addresses: &[(Name, Address)],
) -> Result<Catalog, SetupFailure> {
    let survey = |chain: &mut dyn Chain, request: &CatalogRequest| {
        Catalog::survey(chain, (adapters.clone(), request.clone()))
    };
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
        request
            .symbols
            .extend(parse_address(&token.address).map(|address| (symbol.as_str().into(), address)));
    }
    for (name, spec) in &scenario.contracts {
        let so_far = survey(chain, &request)?;
        let contract = place(chain, scenario, name, spec, &Names::new(&so_far, addresses, DEPLOYER));
        let (contract, logs) = contract.map_err(|error| error.at(name).at("contracts"))?;
        request.pool_openings.extend(logs.into_iter().filter(|log| adapters.opens_pool(log)));
        let symbols = scenario.tokens.iter().filter(|(_, token)| token.address.eq_ignore_ascii_case(name));
        request.symbols.extend(symbols.map(|(symbol, _)| (symbol.as_str().into(), contract.address)));
        request.tokens.push(contract.address);
        request.trust.learned_tokens.remove(&contract.address);
        request.contracts.push(contract);
    }
    request.trust.staged_contracts = chain
        .changes()?
        .sorted_accounts()
        .into_iter()
        .filter(|(_, account)| !account.code.is_empty())
        .map(|(address, _)| address)
        .collect();
    keep_markets_that_exist(chain, adapters, &mut request)?;
    // A vault with a market of its own is priced by that, like any token.
    let plain = survey(chain, &request)?;
    let priced: Vec<_> =
        scenario.market.keys().filter_map(|name| Some(plain.token(name).ok()?.address)).collect();
    let declared =
        request.tokens.iter().copied().filter(|token| !request.trust.learned_tokens.contains(token));
    request.vaults = declared.filter(|token| !priced.contains(token) && !is_plain(*token)).collect();
    let catalog = if request.vaults.is_empty() { plain } else { survey(chain, &request)? };

    for (symbol, token) in &scenario.tokens {
        let is_contract = scenario.contracts.keys().any(|name| name.eq_ignore_ascii_case(&token.address));
        let unknown = || Problem::unknown("contract or address", &token.address, scenario.contracts.keys());
        let found = if is_contract || parse_address(&token.address).is_some() {
            catalog.token(symbol).map(drop)
        } else {
            Err(unknown())
        };
        found.map_err(|problem| problem.at(symbol).at("tokens"))?;
    }
    for (contract, spec) in catalog.contracts().iter().zip(scenario.contracts.values()) {
        funds::give(chain, &catalog, contract.address, spec.funds.iter())
            .map_err(|error| error.at(&contract.name).at("contracts"))?;
    }
    Ok(catalog)
}

/// A market that does not exist yet will have whatever oracle its maker gives it, so naming it declares nothing.
fn keep_markets_that_exist(
    chain: &mut dyn Chain,
    adapters: &Adapters,
    request: &mut CatalogRequest,
) -> Result<(), SetupFailure> {
    let named = std::mem::take(&mut request.trust.declared_markets);
    for adapter in adapters.in_use() {
        for id in request.markets_of(adapter.name()).to_vec().into_iter().filter(|id| named.contains(id)) {
            if !adapter.market_tokens(chain, id)?.is_empty() {
                request.trust.declared_markets.insert(id);
            }
        }
    }
    Ok(())
}

/// Also gives what its constructor logged.
fn place(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    name: &str,
    spec: &ContractSpec,
    names: &Names,
) -> Result<(Contract, Vec<Log>), SetupFailure> {
    let (key, file) = spec.file()?;
    let unreadable = |error| Problem::new(format!("{file}: its ABI is not understood: {error}")).at(key);
    let Artifact { abi, bytecode } =
        serde_json::from_str(&scenario.artifact(name, file)).map_err(unreadable)?;
    let abi = Arc::new(abi);
    let at = |address| Contract { name: name.into(), address, abi: abi.clone() };
    if let Some(address) = spec.address.filter(|_| spec.artifact.is_none()) {
        if !chain.has_code(address)? {
            return Err(Problem::new(format!("this world has no code at {address}")).at("address").into());
        }
        return Ok((at(address), Vec::new()));
    }
    let deployer = spec.from.as_ref().map_or(Ok(DEPLOYER), |from| names.address(from));
    let from = deployer.map_err(|problem| problem.at("from"))?;
    let inputs = abi.constructor().map_or(&[][..], |constructor| &constructor.inputs);
    let data: Bytes = [bytecode.to_vec(), encode_arguments(names, inputs, &spec.args)?].concat().into();
    let (address, receipt) = match spec.address {
        Some(address) => {
            check_free(chain, address, names).map_err(|failure| failure.at("address"))?;
            (address, abi::construct_at(chain, from, address, data)?)
        }
        None => {
            let address = from.create(chain.account(from)?.nonce);
            (address, chain.send_as(Call { from, to: None, value: U256::ZERO, data })?)
        }
    };
    if !receipt.succeeded() {
        let mut decoder = Decoder::default();
        decoder.learn(&abi);
        let why = decoder.explain(&receipt.output);
        return Err(Problem::new(format!("its constructor failed: {why}")).at(key).into());
    }
    Ok((at(address), receipt.logs))
}

fn check_free(chain: &mut dyn Chain, address: Address, names: &Names) -> Result<(), SetupFailure> {
    let is_precompile =
        address.starts_with(&[0; 18]) && u16::from_be_bytes([address[18], address[19]]) <= 0x100;
    if is_precompile || names.name_of(address).is_some() || chain.has_code(address)? {
        let help = "choose one that nothing has, such as one that starts with 0x1000";
        return Err(Problem::new(format!("{} is taken", names.show(address))).help(help).into());
    }
    Ok(())
}
