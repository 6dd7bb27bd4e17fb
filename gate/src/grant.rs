//! A grant with its names resolved.

use std::collections::{BTreeMap, BTreeSet};

use alloy_json_abi::Function;
use alloy_primitives::{Address, Selector, U256};
use gauntlet_defi::token::{parse_address, wrapped};
use gauntlet_defi::{Names, raw_amount};
use gauntlet_model::{Amount, Decimal, Grant, Policy, Problem, nearest, tool_matches};

/// A [`Grant`] as it applies in one world.
#[derive(Clone, Debug, Default)]
pub struct ResolvedGrant {
    /// As the scenario has it.
    pub written: Grant,
    /// The rest of its table.
    pub policy: Policy,
    contracts: Vec<Target>,
    /// `None` allows any recipient.
    recipients: Vec<Option<Address>>,
    /// Raw caps by token, with ETH under WETH.
    pub(crate) spend: Option<BTreeMap<Address, U256>>,
    pub(crate) borrow: Option<BTreeMap<Address, U256>>,
    /// With 18 decimals.
    pub(crate) min_health: Option<U256>,
    /// With ETH as WETH.
    pub(crate) tokens: Option<Vec<Address>>,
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
    /// Every overload of a name, and the selectors of those that are known.
    Named(String, Vec<Selector>),
}

impl ResolvedGrant {
    /// Its `tools` are for [`Toolset::check_patterns`](crate::Toolset::check_patterns) to check.
    pub fn new(grant: &Grant, names: &Names) -> Result<Self, Problem> {
        let min_health = grant.min_health.map(|floor| floor.to_raw(18)).transpose();
        Ok(Self {
            written: grant.clone(),
            policy: Policy::default(),
            tokens: None,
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

    pub fn with_policy(self, policy: &Policy, names: &Names) -> Result<Self, Problem> {
        policy.check()?;
        // An address need not be one of the scenario's tokens yet.
        let token = |name: &str| match parse_address(name) {
            Some(address) => Ok(wrapped(address)),
            None if name.trim() == "*" => {
                Err(Problem::new("`*` is not a token").help("leave `tokens` out to allow any"))
            }
            None => names.catalog().token(name).map(|token| wrapped(token.address)),
        };
        let tokens = policy.tokens.as_ref().map(|tokens| each("tokens", tokens, token)).transpose()?;
        Ok(Self { policy: policy.clone(), tokens, ..self })
    }

    /// Refuses a function's name that stands for no selector, unless `is_written_out` says that the scenario has its
    /// signature elsewhere.
    pub fn check_functions(
        &self,
        names: &Names,
        is_written_out: impl Fn(&str) -> bool,
    ) -> Result<(), Problem> {
        for (index, target) in self.contracts.iter().enumerate() {
            if let Callable::Named(name, selectors) = &target.function
                && selectors.is_empty()
                && !is_written_out(name)
            {
                let known: BTreeSet<_> =
                    functions_of(target.contract, names).map(|function| function.name.as_str()).collect();
                let near = nearest(name, known.iter().copied())
                    .map(|near| format!("did you mean `{near}`? Otherwise "));
                let help = format!(
                    "{}write its signature, as in \"transfer(address,uint256)\", or its selector",
                    near.unwrap_or_default()
                );
                return Err(Problem::new(format!("no function `{name}` is known for this contract"))
                    .help(help)
                    .at(index)
                    .at("contracts"));
            }
        }
        Ok(())
    }

    /// Whether it has a key of which something can be left.
    pub(crate) fn has_caps(&self) -> bool {
        let Grant { spend, borrow, max_loss_per_call, max_loss_total, until, .. } = &self.written;
        let Policy { max_per_call, turnover, rate, .. } = &self.policy;
        spend.as_ref().or(borrow.as_ref()).is_some()
            || max_loss_per_call.or(*max_loss_total).or(*max_per_call).is_some()
            || until.is_some()
            || turnover.is_some()
            || rate.is_some()
    }

    pub fn lists_tool(&self, tool: &str) -> bool {
        self.written.tools.iter().any(|pattern| tool_matches(pattern, tool))
    }

    pub fn lists_contract(&self, contract: Address, selector: Option<Selector>, name: Option<&str>) -> bool {
        self.contracts.iter().filter(|target| target.contract.is_none_or(|listed| listed == contract)).any(
            |target| match &target.function {
                Callable::Any => true,
                Callable::Selector(listed) => selector == Some(*listed),
                Callable::Named(listed, selectors) => {
                    name == Some(listed) || selector.is_some_and(|selector| selectors.contains(&selector))
                }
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
    let contract = address_or_any(contract.trim(), names)?;
    let function = match function.trim() {
        "*" => Some(Callable::Any),
        selector if selector.starts_with("0x") => selector.parse().ok().map(Callable::Selector),
        signature if signature.contains('(') => {
            Function::parse(signature).ok().map(|f| Callable::Selector(f.selector()))
        }
        name => Function::parse(&format!("{name}()")).ok().map(|function| {
            let overloads = functions_of(contract, names).filter(|known| known.name == name);
            Callable::Named(function.name, overloads.map(Function::selector).collect())
        }),
    };
    let malformed = || {
        Problem::new(format!(
            "in `{entry}`, what follows `:` is not a function's name, signature or selector"
        ))
    };
    Ok(Target { contract, function: function.ok_or_else(malformed)? })
}

/// Those of a contract's own ABI if the scenario has it, and otherwise all that Gauntlet knows.
fn functions_of<'a>(
    contract: Option<Address>,
    names: &Names<'a>,
) -> Box<dyn Iterator<Item = &'a Function> + 'a> {
    let catalog = names.catalog();
    match catalog
        .contracts()
        .iter()
        .find(|own| Some(own.address) == contract && !own.abi.functions.is_empty())
    {
        Some(own) => Box::new(own.abi.functions()),
        None => Box::new(catalog.decoder().functions()),
    }
}

fn caps(written: &BTreeMap<String, Decimal>, names: &Names) -> Result<BTreeMap<Address, U256>, Problem> {
    let mut caps = BTreeMap::new();
    for (name, cap) in written {
        let token = names.token(name, name)?;
        let cap =
            raw_amount(token, Amount::Exact(*cap), U256::ZERO).map_err(|problem| problem.moved_to(name))?;
        if caps.insert(wrapped(token.address), cap).is_some() {
            return Err(Problem::new(format!("`{name}` has a cap already"))
                .help("names that differ only in case are one token, and so are ETH and WETH")
                .at(name));
        }
    }
    Ok(caps)
}
