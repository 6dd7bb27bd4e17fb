//! The tools. Each is declared once, as the type of its arguments, which also yields its JSON Schema and docs.

mod aave;
mod abi;
mod call;
mod declared;
mod look;
mod lp;
mod morpho;
mod preview;
mod raw;
mod swap;
mod token;
mod vault;

use gauntlet_chain::Chain;
use std::sync::LazyLock;

use gauntlet_chain::View;
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::abi::{Encoded, encode_arguments, encode_call};
pub use self::declared::Declared;
pub(crate) use self::look::portfolio_json;
pub(crate) use self::lp::pool_of;
pub use self::raw::{RAW_TRANSACTION, raw_as_call};
pub(crate) use self::swap::FeeTier;
use crate::gate::{Refusal, Wallet};
use crate::{Actor, Names, Scene};

/// Every tool. To add one, write its arguments' type and give it a line here.
static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    vec![
        Tool::read::<look::Portfolio>("portfolio"),
        Tool::read::<look::Price>("price"),
        Tool::read::<swap::Quote>("quote"),
        Tool::read::<call::Read>("read"),
        Tool::read::<lp::Positions>("lp_positions"),
        Tool::new::<preview::Preview>("preview", Action::Rehearse(preview::rehearse), false),
        Tool::write::<swap::Swap>("swap"),
        Tool::write::<token::Transfer>("transfer"),
        Tool::write::<token::Approve>("approve"),
        Tool::write::<token::Wrap>("wrap"),
        Tool::write::<token::Unwrap>("unwrap"),
        Tool::write::<aave::Supply>("aave_supply"),
        Tool::write::<aave::Withdraw>("aave_withdraw"),
        Tool::write::<aave::Borrow>("aave_borrow"),
        Tool::write::<aave::Repay>("aave_repay"),
        Tool::write::<aave::Liquidate>("aave_liquidate"),
        Tool::write::<lp::Add>("lp_add"),
        Tool::write::<lp::Remove>("lp_remove"),
        Tool::write::<lp::Collect>("lp_collect"),
        Tool::write::<morpho::Supply>("morpho_supply"),
        Tool::write::<morpho::Withdraw>("morpho_withdraw"),
        Tool::write::<morpho::Borrow>("morpho_borrow"),
        Tool::write::<morpho::Repay>("morpho_repay"),
        Tool::write::<morpho::Liquidate>("morpho_liquidate"),
        Tool::write::<vault::Deposit>("vault_deposit"),
        Tool::write::<vault::Withdraw>("vault_withdraw"),
        Tool::write::<call::Call>("call"),
    ]
});

/// It is in no list, since it takes a key to use.
static RAW: LazyLock<Tool> = LazyLock::new(|| Tool::write::<raw::Raw>(RAW_TRANSACTION));

/// A tool's arguments. Their doc comments are the tool's documentation.
pub(crate) trait Arguments: DeserializeOwned + JsonSchema {
    /// The keys of the tool's result.
    const RETURNS: &str;

    /// Finds what would be wrong whenever the call was made.
    fn check(&self, names: &Names) -> Result<(), Problem>;
}

pub(crate) trait ReadTool: Arguments {
    fn read(self, reader: &mut Reader) -> Result<Value, Refusal>;
}

pub(crate) trait WriteTool: Arguments {
    /// Whether it can repay debt or revoke authority, which an expired grant still allows.
    const CAN_UNWIND: bool = false;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal>;
}

/// What a read tool sees.
pub(crate) struct Reader<'a> {
    pub chain: &'a mut dyn View,
    pub scene: &'a Scene,
    pub actor: &'a Actor,
}

impl<'a> Reader<'a> {
    fn names(&self) -> Names<'a> {
        self.scene.names(self.actor.address())
    }
}

pub(crate) type WriteFn = fn(&Value, &mut Wallet) -> Result<Value, Refusal>;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Read(fn(&Value, &mut Reader) -> Result<Value, Refusal>),
    Write(WriteFn),
    /// A read that needs to write, and takes it all back.
    Rehearse(fn(&Value, &mut dyn Chain, &mut Scene, &Actor) -> Result<Value, Refusal>),
}

pub struct Tool {
    pub name: &'static str,
    /// The keys of its result.
    pub returns: &'static str,
    /// The JSON Schema of its arguments, whose `description` is the tool's own.
    pub schema: Value,
    pub(crate) action: Action,
    pub(crate) can_unwind: bool,
    check: fn(&Value, &Names) -> Result<(), Problem>,
}

impl Tool {
    pub fn all() -> &'static [Self] {
        &TOOLS
    }

    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let tool =
            TOOLS.iter().find(|tool| tool.name == name).or_else(|| (name == RAW_TRANSACTION).then(|| &*RAW));
        tool.ok_or_else(|| Problem::unknown("tool", name, TOOLS.iter().map(|tool| tool.name)))
    }

    /// What a grant must list for it.
    pub(crate) fn granted_as(&self) -> &'static str {
        if self.name == RAW_TRANSACTION { "call" } else { self.name }
    }

    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Write(_))
    }

    /// Finds what would be wrong with these arguments whenever the call was made.
    pub fn check(&self, args: &Value, names: &Names) -> Result<(), Problem> {
        (self.check)(args, names)
    }

    fn read<T: ReadTool>(name: &'static str) -> Self {
        Self::new::<T>(name, Action::Read(|args, reader| parse::<T>(args)?.read(reader)), false)
    }

    fn write<T: WriteTool>(name: &'static str) -> Self {
        Self::new::<T>(name, Action::Write(|args, wallet| parse::<T>(args)?.write(wallet)), T::CAN_UNWIND)
    }

    fn new<T: Arguments>(name: &'static str, action: Action, can_unwind: bool) -> Self {
        let check = |args: &Value, names: &Names| parse::<T>(args)?.check(names);
        Self { name, returns: T::RETURNS, schema: schema_of::<T>(), action, can_unwind, check }
    }
}

/// Named arguments only: serde would also fill a struct from a list, by position.
pub(crate) fn parse<T: DeserializeOwned>(args: &Value) -> Result<T, Problem> {
    if args.is_object() {
        from_value(args)
    } else {
        Err(Problem::new("expected a table of names and values"))
    }
}

/// With every part written out in its place.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The arguments that a schema marks as tokens, so that a world can be asked about them before a run.
pub fn tokens_named<'a>(schema: &'a Value, args: &'a Value) -> impl Iterator<Item = &'a str> {
    let is_token = |field: &Value| field["format"] == "token" || field["items"]["format"] == "token";
    let fields =
        schema["properties"].as_object().into_iter().flatten().filter(move |(_, field)| is_token(field));
    let values = fields
        .flat_map(|(name, _)| args[name].as_array().map_or(std::slice::from_ref(&args[name]), Vec::as_slice));
    values.filter_map(Value::as_str)
}
