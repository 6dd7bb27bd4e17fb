//! The powers that a declared protocol lets an account give.

use alloy_dyn_abi::EventExt;
use alloy_json_abi::Event;
use alloy_primitives::{Address, B256, Log, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::READER;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Authority, Names, Power, Powers};
use gauntlet_gate::SetupFailure;
use gauntlet_model::Problem;

use super::calls::Given;
use super::declaration::{Declaration, Reading, as_input};
use super::table::{PowerKind, PowerTable, WrittenCall};
use crate::interned;

pub(super) struct DeclaredPower {
    power: Power,
    /// It logs the event.
    contract: Address,
    event: Event,
    /// The places of the owner and the holder among the event's arguments.
    accounts: [usize; 2],
    extent: Reading,
}

pub(super) fn parse_event(signature: &str) -> Result<Event, Problem> {
    Event::parse(signature.trim()).map_err(|_| {
        Problem::new(format!("`{signature}` is not an event's signature"))
            .help("write it as in \"Allowed(address indexed owner, address indexed manager, bool allowed)\"")
    })
}

fn given(owner: Address, holder: Address) -> Given {
    Given::default().address("owner", owner).address("holder", holder)
}

/// False only for a contract that hands no call on to other code, and does not have the topic in its own.
fn may_log(chain: &mut dyn View, contract: Address, topic: B256) -> Result<bool, ChainError> {
    const PUSH0: u8 = 0x5f;
    const DELEGATECALL: u8 = 0xf4;
    let code = chain.account(contract)?.code.bytes();
    let mut place = 0;
    while let Some(operation) = code.get(place).copied().filter(|operation| *operation != DELEGATECALL) {
        place += 1 + usize::from(operation.checked_sub(PUSH0).filter(|pushed| *pushed <= 32).unwrap_or(0));
    }
    // A compiler may leave out a topic's leading or trailing zeros.
    Ok(place < code.len() || code.windows(24).any(|window| window == &topic[4..28]))
}

impl DeclaredPower {
    pub fn new(
        chain: &mut dyn View,
        names: &Names,
        declaration: &Declaration,
        table: &PowerTable,
    ) -> Result<Self, SetupFailure> {
        let token = table.token.as_ref().map(|token| names.token("token", token)).transpose()?;
        let token =
            || token.map(|token| wrapped(token.address)).ok_or_else(|| Problem::new("missing key `token`"));
        let power = match table.kind {
            PowerKind::Control => Power::Control,
            PowerKind::Settings => Power::Settings,
            PowerKind::Credit => Power::Credit(token()?),
            PowerKind::Allowance => Power::Relay { token: token()?, via: interned(&declaration.name) },
        };
        let event = parse_event(&table.event).map_err(|problem| problem.at("event"))?;
        let addresses: Vec<_> =
            event.inputs.iter().enumerate().filter(|(_, input)| input.ty == "address").collect();
        let place = |key: &str, name: &Option<String>, usual: usize| {
            let found = match name {
                Some(name) => addresses.iter().find(|(_, input)| input.name == *name),
                None => addresses.get(usual),
            };
            found
                .map(|(place, _)| *place)
                .ok_or_else(|| Problem::new("the event has no such address").at(key))
        };
        let accounts = [place("owner", &table.owner, 0)?, place("holder", &table.holder, 1)?];
        // Beside a script, `to` only says whose event it is.
        let written = table.call();
        let contract = written
            .to
            .map_or(Ok(declaration.contracts[0].1), |to| declaration.book.address(to))
            .map_err(|problem| problem.at("to"))?;
        let written = WrittenCall { to: written.to.filter(|_| written.script.is_none()), ..written };
        let extent = declaration.reading(chain, written, None, &given(READER, READER))?;
        declaration.read(chain, &extent, &given(READER, Address::repeat_byte(1))).map_err(as_input)?;
        if !may_log(chain, contract, event.selector())? {
            let help =
                "a power whose event is not seen is not gated; check its name, and each argument's type";
            return Err(Problem::new(format!("{contract} has no event {}", event.signature()))
                .help(help)
                .at("event")
                .into());
        }
        Ok(Self { power, contract, event, accounts, extent })
    }

    /// Which arguments are `indexed` does not change an event's topic, so a declaration may have that wrong. The
    /// log says how many are, and they nearly always come first.
    fn accounts_in(&self, log: &Log) -> Option<[Address; 2]> {
        let mut event = self.event.clone();
        if event.num_topics() != log.topics().len() {
            for (place, input) in event.inputs.iter_mut().enumerate() {
                input.indexed = place + 1 < log.topics().len();
            }
        }
        let decoded = event.decode_log(&log.data).ok()?;
        let (mut indexed, mut body) = (decoded.indexed.iter(), decoded.body.iter());
        let values: Vec<_> = event
            .inputs
            .iter()
            .map(|input| if input.indexed { indexed.next() } else { body.next() })
            .collect();
        let [owner, holder] = self.accounts.map(|place| values[place]?.as_address());
        Some([owner?, holder?])
    }
}

impl Powers for Declaration {
    fn set_by(&self, log: &Log) -> Option<Authority> {
        let is_its = |power: &&DeclaredPower| {
            power.contract == log.address && log.topics().first() == Some(&power.event.selector())
        };
        let power = self.powers.iter().find(is_its)?;
        let [owner, holder] = power.accounts_in(log)?;
        Some(Authority::new(power.power, log.address, owner, holder))
    }

    fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<U256>, ChainError> {
        let is_it = |own: &&DeclaredPower| (own.power, own.contract) == (authority.power, authority.contract);
        let mut extents = Vec::new();
        for power in self.powers.iter().filter(is_it) {
            extents.push(self.read(chain, &power.extent, &given(authority.owner, authority.holder))?);
        }
        Ok(extents.into_iter().max())
    }
}
