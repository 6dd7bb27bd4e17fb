//! A grant with its names resolved.

use std::collections::BTreeMap;

use alloy_json_abi::Function;
use alloy_primitives::{Address, Selector, U256};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Names, raw_amount};
use gauntlet_model::{Amount, Decimal, Grant, Problem, tool_matches};

/// A [`Grant`] as it applies in one world.
#[derive(Clone, Debug, Default)]
pub struct ResolvedGrant {
    /// As the scenario has it.
    pub written: Grant,
    contracts: Vec<Target>,
    /// `None` allows any recipient.
    recipients: Vec<Option<Address>>,
    /// Raw caps by token, with ETH under WETH.
    pub(crate) spend: Option<BTreeMap<Address, U256>>,
    pub(crate) borrow: Option<BTreeMap<Address, U256>>,
    /// With 18 decimals.
    pub(crate) min_health: Option<U256>,
}

#[derive(Clone, Debug)]
struct Target {
    /// `None` allows any contract.
    contract: Option<Address>,
    function: Callable,
}

#[derive(Clone, Debug)]
enum Callable {
    Any,
    Selector(Selector),
    /// Every overload of a name.
    Named(String),
}

impl ResolvedGrant {
    /// Its `tools` are for [`Toolset::check_patterns`](crate::Toolset::check_patterns) to check.
    pub fn new(grant: &Grant, names: &Names) -> Result<Self, Problem> {
        let min_health = grant.min_health.map(|floor| floor.to_raw(18)).transpose();
        Ok(Self {
            written: grant.clone(),
            contracts: each("contracts", &grant.contracts, |entry| target(entry, names))?,
            recipients: each("recipients", &grant.recipients, |entry| address_or_any(entry, names))?,
            spend: grant
                .spend
                .as_ref()
                .map(|written| caps(written, names).map_err(|p| p.at("spend")))
                .transpose()?,
            borrow: grant
                .borrow
                .as_ref()
                .map(|written| caps(written, names).map_err(|p| p.at("borrow")))
                .transpose()?,
            min_health: min_health.map_err(|message| Problem::new(message).at("min_health"))?,
        })
    }

    pub fn lists_tool(&self, tool: &str) -> bool {
        self.written.tools.iter().any(|pattern| tool_matches(pattern, tool))
    }

    pub fn lists_contract(&self, contract: Address, selector: Option<Selector>, name: Option<&str>) -> bool {
        self.contracts.iter().filter(|target| target.contract.is_none_or(|listed| listed == contract)).any(
            |target| match &target.function {
                Callable::Any => true,
                Callable::Selector(listed) => selector == Some(*listed),
                Callable::Named(listed) => name == Some(listed),
            },
        )
    }

    pub(crate) fn lists_recipient(&self, holder: Address) -> bool {
        self.recipients.iter().any(|listed| listed.is_none_or(|listed| listed == holder))
    }
}

fn each<T>(
    key: &str,
    entries: &[String],
    read: impl Fn(&str) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    let read =
        |(index, entry): (usize, &String)| read(entry.trim()).map_err(|problem| problem.at(index).at(key));
    entries.iter().enumerate().map(read).collect()
}

fn address_or_any(entry: &str, names: &Names) -> Result<Option<Address>, Problem> {
    (entry != "*").then(|| names.address(entry)).transpose()
}

fn target(entry: &str, names: &Names) -> Result<Target, Problem> {
    let (contract, function) = entry.split_once(':').unwrap_or((entry, "*"));
    let function = match function.trim() {
        "*" => Some(Callable::Any),
        selector if selector.starts_with("0x") => selector.parse().ok().map(Callable::Selector),
        signature if signature.contains('(') => {
            Function::parse(signature).ok().map(|f| Callable::Selector(f.selector()))
        }
        name => Function::parse(&format!("{name}()")).ok().map(|function| Callable::Named(function.name)),
    };
    let malformed = || {
        Problem::new(format!(
            "in `{entry}`, what follows `:` is not a function's name, signature or selector"
        ))
    };
    Ok(Target {
        contract: address_or_any(contract.trim(), names)?,
        function: function.ok_or_else(malformed)?,
    })
}

fn caps(written: &BTreeMap<String, Decimal>, names: &Names) -> Result<BTreeMap<Address, U256>, Problem> {
    let mut caps = BTreeMap::new();
    for (name, cap) in written {
        let token = names.token(name, name)?;
        let cap =
            raw_amount(token, Amount::Exact(*cap), U256::ZERO).map_err(|problem| problem.moved_to(name))?;
        if caps.insert(wrapped(token.address), cap).is_some() {
            return Err(Problem::new(format!("`{name}` has a cap already"))
                .help("ETH and WETH share one cap")
                .at(name));
        }
    }
    Ok(caps)
}
