//! What the names in a tool's arguments or a grant stand for.

use alloy_primitives::{Address, U256};
use gauntlet_chain::{Head, WorldKind};
use gauntlet_model::record::Name;
use gauntlet_model::{Amount, Problem};

use crate::token::parse_address;
use crate::{Catalog, PoolId, Protocol, Token};

/// Names, as one agent means them.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    // Release 1 made these two public under these names.
    #[doc(hidden)]
    pub venue: &'a Catalog,
    #[doc(hidden)]
    pub cast: &'a [(Name, Address)],
    /// What `self` stands for.
    pub me: Address,
}

impl<'a> Names<'a> {
    pub fn new(catalog: &'a Catalog, agents: &'a [(Name, Address)], me: Address) -> Self {
        Self { venue: catalog, cast: agents, me }
    }

    /// The same names, with `self` standing for another.
    #[must_use]
    pub fn as_agent(&self, me: Address) -> Self {
        Self { me, ..*self }
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.venue
    }

    /// Each agent's name and address.
    pub fn agents(&self) -> &'a [(Name, Address)] {
        self.cast
    }

    /// The token in the argument `key`.
    pub fn token(&self, key: &str, name: &str) -> Result<&'a Token, Problem> {
        self.catalog().token(name).map_err(|problem| problem.at(key))
    }

    /// The token in the argument `key`, once it is clear that `amount` can be written in it.
    pub fn token_for(&self, key: &str, name: &str, amount: Amount) -> Result<&'a Token, Problem> {
        let token = self.token(key, name)?;
        raw_amount(token, amount, U256::ZERO).map(|_| token)
    }

    /// An address, or the name of an agent, token or contract, or `self`.
    pub fn address(&self, name: &str) -> Result<Address, Problem> {
        if name.starts_with("0x") && parse_address(name).is_none() {
            return Err(Problem::new(format!("`{name}` is not an address, which has 40 hex digits")));
        }
        let named =
            || self.all().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, address)| address);
        parse_address(name).or_else(named).ok_or_else(|| {
            Problem::unknown("agent, contract or address", name, self.all().map(|(name, _)| name))
        })
    }

    /// An address, with its name if it has one.
    pub fn show(&self, address: Address) -> String {
        // A token whose symbol cannot be trusted goes by its address.
        let name = self.name_of(address).filter(|name| *name != address.to_string());
        name.map_or_else(|| address.to_string(), |name| format!("{name} ({address})"))
    }

    /// An address as a scenario would write it: by a name that the scenario has, or else in hex.
    pub fn written(&self, address: Address) -> String {
        let name = self.all().find(|(_, known)| *known == address).map(|(name, _)| name);
        let name = name.filter(|name| {
            !self.catalog().trust().learned_tokens.contains(&address)
                && self.address(name).ok() == Some(address)
        });
        name.map_or_else(|| address.to_string(), str::to_owned)
    }

    pub fn name_of(&self, address: Address) -> Option<String> {
        let listed = self.all().find(|(_, known)| *known == address).map(|(name, _)| name.to_owned());
        let pool = || Some(format!("the {} pool", self.catalog().pool(PoolId::Contract(address))?.name()));
        listed
            .or_else(pool)
            .or_else(|| self.catalog().protocols().find_map(|protocol| protocol.name_of(address)))
    }

    /// A protocol that a tool needs, or the reason that the tool cannot work in this world.
    pub fn protocol<P: Protocol>(&self, what: &str, address: Address) -> Result<&'a P, Problem> {
        self.catalog().protocol().ok_or_else(|| {
            let mut in_use = self.catalog().adapters().in_use().iter();
            let heir = in_use.rfind(|adapter| {
                adapter.is_declared() && adapter.contracts().iter().any(|(_, own)| *own == address)
            });
            if let Some(heir) = heir {
                return Problem::new(format!(
                    "this needs Gauntlet's own adapter for the {what}, whose place [protocols.{}] takes",
                    heir.name()
                ));
            }
            Problem::new(format!("this world has no {what}: there is no code at {address}"))
                .help("use a fork of Base, or the replica with that protocol in `uses`")
        })
    }

    /// Each name, with its address. Of two that are alike, the first counts.
    pub fn all(&self) -> impl Iterator<Item = (&'a str, Address)> {
        let catalog = self.catalog();
        let agents = self.agents().iter().map(|(name, address)| (&**name, *address));
        let own = catalog.contracts().iter().map(|contract| (&*contract.name, contract.address));
        // ETH, which is first, has no contract.
        let tokens =
            catalog.tokens().iter().skip(1).chain(catalog.protocols().flat_map(Protocol::named_tokens));
        let tokens = tokens.map(|token| (&*token.symbol, token.address));
        let of_protocols =
            catalog.adapters().in_use().iter().flat_map(|adapter| adapter.contracts()).copied();
        agents.chain([("self", self.me)]).chain(own).chain(tokens).chain(of_protocols)
    }
}

/// An `amount` argument in raw units, where shares are of `whole`.
pub fn raw_amount(token: &Token, amount: Amount, whole: U256) -> Result<U256, Problem> {
    match amount {
        Amount::Share(share) => Ok(share.of(whole)),
        Amount::Exact(exact) => exact.to_raw(token.decimals).map_err(|message| {
            let help =
                format!("{} has {} decimals, and amounts are in whole tokens", token.symbol, token.decimals);
            Problem::new(message).help(help).at("amount")
        }),
    }
}

/// What to tell an agent that calls an address with no code.
pub fn no_contract(world: &Head, address: Address) -> Problem {
    let problem = Problem::new(format!("there is no contract at {address}"));
    let is_replica = world.kind == WorldKind::Replica;
    if is_replica {
        problem.help("the replica has only Base's main protocols; a fork has the rest")
    } else {
        problem
    }
}
