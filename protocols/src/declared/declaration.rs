//! A table under `[protocols]`, checked against a world.

use std::collections::BTreeSet;

use alloy_json_abi::{AbiItem, JsonAbi};
use alloy_primitives::{Address, U256};
use gauntlet_chain::{Call, ChainError, View};
use gauntlet_defi::abi::{READER, parse_item, try_view};
use gauntlet_defi::oracle::feed::IFeed;
use gauntlet_defi::token::{is_plain, parse_address, wrapped};
use gauntlet_defi::{Decoder, Names, Token};
use gauntlet_gate::SetupFailure;
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{Percent, Problem};
use serde_json::Value;

use super::borrowers::{self, LoanTool};
use super::calls::{AddressBook, ContractCall, Given, as_amount, parse_function};
use super::powers::DeclaredPower;
use super::script::Script;
use super::table::{
    Contracts, FeedTable, OutputName, PositionKind, PositionTable, ProtocolTable, Tokens, WrittenCall,
};
use crate::interned;

const USUAL_FEE: Percent = Percent::from_ppm(100);
const MAX_POSITIONS: usize = 200;

pub(super) struct Declaration {
    /// Also that of an account's one position.
    pub name: Name,
    pub contracts: Vec<(&'static str, Address)>,
    /// Those, and all that are asked for a position. The gate takes them for one party.
    pub parties: BTreeSet<Address>,
    pub positions: Vec<DeclaredPosition>,
    /// With its decimals.
    pub health: Option<(Reading, u8)>,
    pub liquidation: Option<Writing>,
    pub loan_tools: Vec<LoanTool>,
    pub feeds: Vec<DeclaredFeed>,
    pub priced_by_rate: Vec<Address>,
    pub powers: Vec<DeclaredPower>,
    pub fee: Percent,
    pub abi: JsonAbi,
    pub book: AddressBook,
    script: Script,
}

pub(super) struct DeclaredPosition {
    pub kind: HoldingKind,
    pub token: Token,
    pub reading: Reading,
}

pub(super) struct DeclaredFeed {
    pub token: Address,
    pub address: Address,
    pub decimals: u8,
}

/// A way to get a number.
#[derive(PartialEq)]
pub(super) enum Reading {
    /// With the place of that number among what it returns.
    Call(Box<ContractCall>, usize),
    Script(String),
}

/// A way to get the calls that do something.
pub(super) enum Writing {
    Call(Box<ContractCall>),
    Script(String),
}

impl From<PositionKind> for HoldingKind {
    fn from(kind: PositionKind) -> Self {
        match kind {
            PositionKind::Supplied => Self::Supplied,
            PositionKind::Collateral => Self::Collateral,
            PositionKind::Debt => Self::Debt,
        }
    }
}

impl Declaration {
    pub fn new(
        chain: &mut dyn View,
        names: &Names,
        name: &str,
        table: &ProtocolTable,
    ) -> Result<Self, SetupFailure> {
        let (contracts, book) =
            contracts(chain, names, name, &table.contracts).map_err(|failure| failure.at("contracts"))?;
        let script = Script::compile(table.script.as_deref().unwrap_or_default())
            .map_err(|problem| problem.at("script"))?;
        let fee = table.fee.unwrap_or(USUAL_FEE);
        if !(0.0..=0.1).contains(&fee.fraction()) {
            return Err(Problem::new("this is from 0% to 10%").at("fee").into());
        }
        let mut declared = Self {
            name: name.into(),
            parties: contracts.iter().map(|(_, contract)| *contract).collect(),
            contracts,
            positions: Vec::new(),
            health: None,
            liquidation: None,
            loan_tools: Vec::new(),
            feeds: Vec::new(),
            priced_by_rate: table
                .priced_by_rate
                .iter()
                .map(|token| Ok(names.token("priced_by_rate", token)?.address))
                .collect::<Result<_, Problem>>()?,
            powers: Vec::new(),
            fee,
            abi: abi_of(table)?,
            book,
            script,
        };
        for (index, position) in table.positions.iter().enumerate() {
            declared
                .add_position(chain, names, position)
                .map_err(|failure| failure.at(index).at("positions"))?;
        }
        if let Some(health) = &table.health {
            let reading =
                declared.reading(chain, health.call(), health.output.as_ref(), &Given::account(READER));
            declared.health = Some((
                reading.map_err(|failure| failure.at("health"))?,
                health.decimals.unwrap_or(18).min(36),
            ));
        }
        if let Some(liquidation) = &table.liquidation {
            if declared.health.is_none() {
                return Err(Problem::new("the keeper needs `health` to know when to make this call")
                    .at("liquidation")
                    .into());
            }
            let given = super::lender::given(READER, READER, [READER; 2], U256::ONE);
            let writing = declared.writing(liquidation.call(), liquidation.value.as_ref(), Some(&given));
            declared.liquidation = Some(writing.map_err(|problem| problem.at("liquidation"))?);
        }
        for (index, feed) in table.feeds.iter().enumerate() {
            declared
                .feeds
                .push(declared.feed(chain, names, feed).map_err(|failure| failure.at(index).at("feeds"))?);
        }
        for (index, power) in table.powers.iter().enumerate() {
            let power = DeclaredPower::new(chain, names, &declared, power)
                .map_err(|failure| failure.at(index).at("powers"))?;
            declared.powers.push(power);
        }
        declared.loan_tools = borrowers::tools(&declared, table);
        Ok(declared)
    }

    fn add_position(
        &mut self,
        chain: &mut dyn View,
        names: &Names,
        table: &PositionTable,
    ) -> Result<(), SetupFailure> {
        let tokens = match &table.token {
            Tokens::One(token) => std::slice::from_ref(token),
            Tokens::Several(tokens) => tokens,
        };
        for token in tokens {
            if self.positions.len() == MAX_POSITIONS {
                return Err(
                    Problem::new(format!("a protocol may have at most {MAX_POSITIONS} positions")).into()
                );
            }
            let token = names.token("token", token)?.clone();
            let given = Given::account(READER).address("token", wrapped(token.address));
            let reading = self.reading(chain, table.call(), table.output.as_ref(), &given)?;
            if let Reading::Call(call, _) = &reading {
                if !call.mentions("self") {
                    let help =
                        "every account would have it; give \"self\" where the function takes the account";
                    return Err(Problem::new("these do not name the account").help(help).at("args").into());
                }
                self.parties.extend(Some(call.to).filter(|to| !is_plain(*to)));
            }
            let position = DeclaredPosition { kind: table.kind.into(), token, reading };
            self.amount(chain, &position, READER).map_err(as_input)?;
            let is_same = |other: &DeclaredPosition| {
                (other.kind, other.token.address, &other.reading)
                    == (position.kind, position.token.address, &position.reading)
            };
            if self.positions.iter().any(is_same) {
                return Err(Problem::new("this position is there already, and would count twice").into());
            }
            self.positions.push(position);
        }
        Ok(())
    }

    fn feed(
        &self,
        chain: &mut dyn View,
        names: &Names,
        table: &FeedTable,
    ) -> Result<DeclaredFeed, SetupFailure> {
        let token = wrapped(names.token("token", &table.token)?.address);
        let address = self.book.address(&table.address).map_err(|problem| problem.at("address"))?;
        if self.parties.contains(&address)
            || names.catalog().token_at(address).is_some_and(|token| is_plain(token.address))
        {
            return Err(Problem::new("a feed's code is replaced, so it must be a contract of its own")
                .at("address")
                .into());
        }
        if !chain.has_code(address)? {
            return Err(Problem::new(format!("this world has no code at {address}")).at("address").into());
        }
        let decimals = table.decimals.or(try_view(chain, address, &IFeed::decimalsCall {})?).unwrap_or(8);
        if decimals > 18 {
            return Err(Problem::new("a feed has at most 18 decimals").at("decimals").into());
        }
        Ok(DeclaredFeed { token, address, decimals })
    }

    /// `given` has the words that it may use.
    pub fn reading(
        &self,
        chain: &mut dyn View,
        written: WrittenCall,
        output: Option<&OutputName>,
        given: &Given,
    ) -> Result<Reading, SetupFailure> {
        match self.writing(written, None, Some(given))? {
            Writing::Script(function) => Ok(Reading::Script(function)),
            Writing::Call(call) if !chain.has_code(call.to)? => {
                Err(Problem::new(format!("this world has no code at {}", call.to)).at("to").into())
            }
            Writing::Call(call) => {
                let place = call.place_of(output)?;
                Ok(Reading::Call(call, place))
            }
        }
    }

    /// `given` has the words that it may use. With none, it is a tool's, whose script takes them as one map.
    pub fn writing(
        &self,
        written: WrittenCall,
        value: Option<&Value>,
        given: Option<&Given>,
    ) -> Result<Writing, Problem> {
        match (written.function, written.script) {
            (Some(signature), None) => {
                let to = written.to.map_or(Ok(self.contracts[0].1), |to| self.book.address(to));
                let call = ContractCall {
                    to: to.map_err(|problem| problem.at("to"))?,
                    function: parse_function(signature).map_err(|problem| problem.at("function"))?,
                    args: written.args.to_vec(),
                    value: value.cloned(),
                };
                given.map(|given| call.encode(READER, &self.book, given)).transpose()?;
                Ok(Writing::Call(Box::new(call)))
            }
            (None, Some(function)) if written.to.is_none() && written.args.is_empty() && value.is_none() => {
                let words =
                    given.map_or(vec!["args"], |given| given.0.iter().map(|(word, _)| *word).collect());
                let checked = self.script.require(function, &words);
                checked.map(|()| Writing::Script(function.to_owned())).map_err(|problem| problem.at("script"))
            }
            _ => Err(Problem::new("give either `to`, `function` and `args`, or a `script`")),
        }
    }

    pub fn amount(
        &self,
        chain: &mut dyn View,
        position: &DeclaredPosition,
        owner: Address,
    ) -> Result<U256, ChainError> {
        self.read(
            chain,
            &position.reading,
            &Given::account(owner).address("token", wrapped(position.token.address)),
        )
    }

    /// The lack of an answer is an error, never a zero.
    pub fn read(&self, chain: &mut dyn View, reading: &Reading, given: &Given) -> Result<U256, ChainError> {
        self.read_noting(chain, reading, given, &mut Vec::new())
    }

    /// Adds each call that it makes to `made`.
    pub fn read_noting(
        &self,
        chain: &mut dyn View,
        reading: &Reading,
        given: &Given,
        made: &mut Vec<Call>,
    ) -> Result<U256, ChainError> {
        let (call, place) = match reading {
            Reading::Call(call, place) => (call, *place),
            Reading::Script(function) => {
                let number = self.script.number(chain, &self.book, function, given, made)?;
                return number.map_err(|why| self.failure(&why));
            }
        };
        let encoded =
            call.encode(READER, &self.book, given).map_err(|problem| self.failure(&problem.to_string()))?;
        let output = chain.call(made.push_mut(encoded))?;
        let values = output.returned().and_then(|returned| call.decode(returned));
        values.and_then(|values| as_amount(values.get(place)?)).ok_or_else(|| {
            let why = if output.returned().is_some() {
                "that is not what it returns".to_owned()
            } else {
                self.explain(&output)
            };
            self.failure(&format!("{} gave no answer to {}: {why}", call.to, call.function.signature()))
        })
    }

    /// The inner error is what is wrong with what it was given.
    pub fn calls(
        &self,
        chain: &mut dyn View,
        writing: &Writing,
        from: Address,
        given: &Given,
        is_tool: bool,
    ) -> Result<Result<Vec<Call>, Problem>, ChainError> {
        let calls = match writing {
            Writing::Call(call) => vec![(**call).clone()],
            Writing::Script(function) => {
                match self.script.calls(chain, &self.book, function, given, is_tool)? {
                    Ok(calls) => calls,
                    Err(why) => return Ok(Err(Problem::new(why))),
                }
            }
        };
        Ok(calls.iter().map(|call| call.encode(from, &self.book, given)).collect())
    }

    fn explain(&self, output: &gauntlet_chain::Output) -> String {
        let mut decoder = Decoder::default();
        decoder.learn(&self.abi);
        decoder.explain(output)
    }

    pub fn failure(&self, why: &str) -> ChainError {
        ChainError::BadWorld(format!("[protocols.{}]: {why}", self.name))
    }
}

/// A declaration that cannot be read as the scenario is set up is the scenario's mistake.
pub(super) fn as_input(error: ChainError) -> SetupFailure {
    match error {
        ChainError::BadWorld(why) => Problem::new(why.split_once("]: ").map_or(&*why, |(_, why)| why)).into(),
        other => other.into(),
    }
}

type NamedContracts = Vec<(&'static str, Address)>;

/// Each with the name that grants and calls may use, and all that the declaration itself may name.
fn contracts(
    chain: &mut dyn View,
    names: &Names,
    protocol: &str,
    written: &Contracts,
) -> Result<(NamedContracts, AddressBook), SetupFailure> {
    let entries: Vec<(Option<&String>, &String)> = match written {
        Contracts::Listed(list) => list.iter().map(|contract| (None, contract)).collect(),
        Contracts::Named(table) => table.iter().map(|(key, contract)| (Some(key), contract)).collect(),
    };
    if entries.is_empty() {
        return Err(Problem::new("a protocol has one contract at least").into());
    }
    let mut book = AddressBook::default();
    let mut contracts = Vec::new();
    for (index, (key, written)) in entries.into_iter().enumerate() {
        let here = |problem: Problem| problem.at(key.cloned().unwrap_or(index.to_string()));
        let address = names.address(written.trim()).map_err(here)?;
        if is_plain(address) {
            return Err(here(Problem::new(format!("`{written}` is a token that wallets hold"))).into());
        }
        if !chain.has_code(address)? {
            return Err(here(Problem::new(format!("this world has no code at {address}"))).into());
        }
        let name = match (key, index) {
            (Some(key), _) => format!("{protocol}_{key}"),
            (None, 0) => protocol.to_owned(),
            (None, _) => format!("{protocol}_{}", index + 1),
        };
        book.add(key.unwrap_or(&name), address);
        // A name that it was given by, such as another protocol's, keeps working once this takes that one's place.
        contracts.extend(parse_address(written).is_none().then(|| (interned(written.trim()), address)));
        contracts.push((interned(&name), address));
    }
    for (name, address) in names.all().filter(|(name, _)| *name != "self") {
        book.add(name, address);
    }
    Ok((contracts, book))
}

fn abi_of(table: &ProtocolTable) -> Result<JsonAbi, Problem> {
    let mut items = Vec::new();
    for (index, signature) in table.abi.iter().enumerate() {
        let unread = || Problem::new(format!("`{signature}` is not a signature")).at(index).at("abi");
        items.push(parse_item(signature.trim()).ok_or_else(unread)?);
    }
    let tools = table.tools.values().map(|tool| tool.call());
    let calls = tools.chain(table.liquidation.iter().map(|call| call.call()));
    items.extend(calls.filter_map(|call| parse_function(call.function?).ok()).map(AbiItem::from));
    items.extend(
        table
            .powers
            .iter()
            .filter_map(|power| super::powers::parse_event(&power.event).ok())
            .map(AbiItem::from),
    );
    Ok(items.into_iter().collect())
}
