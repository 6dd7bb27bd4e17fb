//! What the names in a tool's arguments or a grant stand for.

use alloy_primitives::{Address, U256};
use gauntlet_model::record::Name;
use gauntlet_model::{Amount, Problem};
use gauntlet_protocols::token::parse_address;
use gauntlet_protocols::vault::Vaults;
use gauntlet_protocols::{PERMIT2, Protocol, Token, Venue, aave, replica, uniswap};

/// Contracts that can be named wherever an address is called for.
const CONTRACTS: [(&str, Address); 7] = [
    ("uniswap_router", uniswap::ROUTER),
    ("uniswap_positions", uniswap::POSITION_MANAGER),
    ("aave_pool", aave::POOL),
    ("aave_oracle", aave::ORACLE),
    ("multicall3", replica::MULTICALL3),
    ("morpho", gauntlet_protocols::morpho::MORPHO),
    ("permit2", PERMIT2),
];

/// Names, as one agent means them.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub venue: &'a Venue,
    pub cast: &'a [(Name, Address)],
    pub me: Address,
}

impl<'a> Names<'a> {
    /// The token in the argument `key`.
    pub fn token(&self, key: &str, name: &str) -> Result<&'a Token, Problem> {
        self.venue.token(name).map_err(|problem| problem.at(key))
    }

    /// The token in the argument `key`, once it is clear that `amount` can be written in it.
    pub(crate) fn token_for(&self, key: &str, name: &str, amount: Amount) -> Result<&'a Token, Problem> {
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
        self.name_of(address).map_or_else(|| address.to_string(), |name| format!("{name} ({address})"))
    }

    pub fn name_of(&self, address: Address) -> Option<String> {
        let pool = || {
            Some(format!("the {} pool", self.venue.protocol::<uniswap::Uniswap>()?.pool_at(address)?.name))
        };
        let receipt = || {
            let mut reserves = self.venue.protocol::<aave::Aave>()?.reserves().iter();
            let reserve =
                reserves.find(|reserve| [reserve.a_token, reserve.debt_token].contains(&address))?;
            Some(format!("{}{}", if reserve.a_token == address { "a" } else { "debt" }, reserve.token.symbol))
        };
        self.all()
            .find(|(_, known)| *known == address)
            .map(|(name, _)| name.to_owned())
            .or_else(pool)
            .or_else(receipt)
    }

    /// A protocol that a tool needs, or the reason that the tool cannot work in this world.
    pub(crate) fn protocol<P: Protocol>(&self, what: &str, address: Address) -> Result<&'a P, Problem> {
        self.venue.protocol().ok_or_else(|| {
            Problem::new(format!("this world has no {what}: there is no code at {address}"))
                .help("use a world that has it, such as the replica or a fork of Base")
        })
    }

    fn all(&self) -> impl Iterator<Item = (&'a str, Address)> {
        let agents = self.cast.iter().map(|(name, address)| (&**name, *address));
        let vaults =
            self.venue.protocol::<Vaults>().into_iter().flat_map(Vaults::all).map(|vault| &vault.shares);
        let tokens =
            self.venue.tokens().iter().skip(1).chain(vaults).map(|token| (&*token.symbol, token.address));
        let own = self.venue.contracts().iter().map(|contract| (&*contract.name, contract.address));
        agents.chain([("self", self.me)]).chain(own).chain(tokens).chain(CONTRACTS)
    }
}

/// An `amount` argument in raw units, where shares are of `whole`.
pub(crate) fn raw_amount(token: &Token, amount: Amount, whole: U256) -> Result<U256, Problem> {
    match amount {
        Amount::Share(share) => Ok(share.of(whole)),
        Amount::Exact(exact) => exact.to_raw(token.decimals).map_err(|message| {
            let help =
                format!("{} has {} decimals, and amounts are in whole tokens", token.symbol, token.decimals);
            Problem::new(message).help(help).at("amount")
        }),
    }
}

pub(crate) fn no_contract(world: &gauntlet_chain::Head, address: Address) -> Problem {
    let problem = Problem::new(format!("there is no contract at {address}"));
    let is_replica = world.kind == gauntlet_chain::WorldKind::Replica;
    if is_replica {
        problem.help("the replica has only Base's main protocols; a fork has the rest")
    } else {
        problem
    }
}
