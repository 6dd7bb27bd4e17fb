//! A table under `[exchanges]`: a fork of an exchange that Gauntlet knows.

use std::sync::Arc;

use alloy_primitives::Address;
use alloy_sol_types::SolCall;
use gauntlet_chain::View;
use gauntlet_defi::{Adapter, Names};
use gauntlet_gate::{DeclaredProtocol, SetupFailure};
use gauntlet_model::{Percent, Problem, from_value};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::BEST;
use crate::pairs::{self, PairsAdapter};
use crate::uniswap::{self, IRouter, UniswapAdapter};
use crate::uniswap_v4::{self, ListedPool, V4Adapter};
use crate::{check_protocol_name, universal_router};

/// Each contract is an address, or a name from `[contracts]`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExchangeTable {
    /// What it is a fork of. It may be left out of `[exchanges.uniswap-v4]`.
    kind: Option<Kind>,
    /// What makes its pools. For the kind uniswap-v4, the pool manager.
    #[serde(alias = "manager", alias = "pool_manager")]
    factory: Option<String>,
    router: Option<String>,
    /// The position manager.
    #[serde(alias = "position_manager")]
    positions: Option<String>,
    /// For the kind uniswap-v2, what its pools charge (default 0.3%).
    fee: Option<Percent>,
    /// For the kind uniswap-v4, pools whose fee, tick spacing or hook Gauntlet would not try.
    #[serde(default)]
    pools: Vec<ListedPool>,
    /// For the kind uniswap-v4, the ids of positions that an agent's `address` had before the episode.
    #[serde(default)]
    held: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    UniswapV3,
    UniswapV4,
    UniswapV2,
    /// Slipstream, or volatile and stable pools, as its factory shows.
    Aerodrome,
    Slipstream,
}

pub fn declare(
    chain: &mut dyn View,
    names: &Names,
    name: &str,
    table: &Map<String, Value>,
) -> Result<DeclaredProtocol, SetupFailure> {
    check_protocol_name(name)?;
    if name.eq_ignore_ascii_case(BEST) || name.eq_ignore_ascii_case(uniswap::NAME) {
        return Err(Problem::new(format!("`{name}` is taken")).help("give the exchange another name").into());
    }
    let table: ExchangeTable = from_value(&Value::Object(table.clone()))?;
    let adapter = table.adapter(chain, names, name)?;
    Ok(DeclaredProtocol { adapter, tools: Vec::new(), is_exchange: true })
}

impl ExchangeTable {
    fn adapter(
        &self,
        chain: &mut dyn View,
        names: &Names,
        name: &str,
    ) -> Result<Arc<dyn Adapter>, SetupFailure> {
        let kind = self.kind.or((name == uniswap_v4::NAME).then_some(Kind::UniswapV4)).ok_or_else(|| {
            Problem::new("missing key `kind`").help("it is uniswap-v3, uniswap-v4, uniswap-v2 or aerodrome")
        })?;
        self.check_keys(kind)?;
        let is_base_v4 = kind == Kind::UniswapV4 && self.factory.is_none();
        let mut contract = |key: &str, written: &Option<String>, on_base: Address| {
            contract(chain, names, written.as_deref(), is_base_v4.then_some(on_base))
                .map_err(|failure| failure.at(key))
        };
        let needed = |key: &str| Problem::new(format!("missing key `{key}`"));
        let factory =
            contract("factory", &self.factory, uniswap_v4::POOL_MANAGER)?.ok_or_else(|| needed("factory"))?;
        let router =
            contract("router", &self.router, universal_router::ROUTER)?.ok_or_else(|| needed("router"))?;
        let positions =
            contract("positions", &self.positions, uniswap_v4::POSITION_MANAGER)?.unwrap_or_default();

        let name = name.into();
        let has_function = |chain: &mut dyn View, contract, selector: [u8; 4]| {
            let code = chain.account(contract)?.code.bytes();
            Ok::<_, SetupFailure>(code.windows(4).any(|window| window == selector))
        };
        let dialect = match kind {
            Kind::UniswapV4 => {
                let pools =
                    ListedPool::resolve_all(&self.pools, names).map_err(|problem| problem.at("pools"))?;
                let held = self.held.clone();
                let deployment =
                    uniswap_v4::Deployment { name, manager: factory, router, positions, pools, held };
                return Ok(Arc::new(V4Adapter::new(deployment)));
            }
            Kind::UniswapV3 => {
                let has_deadline = !has_function(chain, router, IRouter::exactInputSingleCall::SELECTOR)?;
                uniswap::Dialect::Fork { has_deadline }
            }
            Kind::Aerodrome if !pairs::is_aerodrome_factory(chain, factory)? => {
                uniswap::Dialect::Slipstream { implementation: None }
            }
            Kind::Slipstream => uniswap::Dialect::Slipstream { implementation: None },
            Kind::Aerodrome | Kind::UniswapV2 => {
                let fee = self.fee.map_or(pairs::USUAL_FEE, |fee| (fee.fraction() * 1e6).round() as u32);
                let dialect = if kind == Kind::Aerodrome {
                    pairs::Dialect::Aerodrome
                } else {
                    pairs::Dialect::Uniswap { fee }
                };
                let deployment = pairs::Deployment { name, dialect, factory, router };
                if !deployment.has_factory(chain)? {
                    return Err(not_of_its_kind(factory).into());
                }
                return Ok(Arc::new(PairsAdapter::new(deployment)));
            }
        };
        let deployment = uniswap::Deployment { name, dialect, factory, router, positions };
        if !deployment.has_factory(chain)? {
            return Err(not_of_its_kind(factory).into());
        }
        Ok(Arc::new(UniswapAdapter::of_fork(deployment)))
    }

    fn check_keys(&self, kind: Kind) -> Result<(), Problem> {
        let keys = [
            ("fee", self.fee.is_some(), Kind::UniswapV2, "uniswap-v2"),
            ("pools", !self.pools.is_empty(), Kind::UniswapV4, "uniswap-v4"),
            ("held", !self.held.is_empty(), Kind::UniswapV4, "uniswap-v4"),
        ];
        if let Some((key, .., its_kind)) = keys.iter().find(|(_, is_given, of, _)| *is_given && *of != kind) {
            return Err(Problem::new(format!("only the kind {its_kind} has this key")).at(key));
        }
        if self.fee.is_some_and(|fee| !(0.0..0.5).contains(&fee.fraction())) {
            return Err(Problem::new("a fee is from 0% to under 50%").at("fee"));
        }
        Ok(())
    }
}

fn not_of_its_kind(factory: Address) -> Problem {
    Problem::new(format!("{factory} does not answer as a factory of this `kind` does")).at("factory")
}

fn contract(
    chain: &mut dyn View,
    names: &Names,
    written: Option<&str>,
    default: Option<Address>,
) -> Result<Option<Address>, SetupFailure> {
    match written.map(|name| names.address(name.trim())).transpose()?.or(default) {
        Some(address) if !chain.has_code(address)? => {
            Err(Problem::new(format!("this world has no code at {address}")).into())
        }
        address => Ok(address),
    }
}
