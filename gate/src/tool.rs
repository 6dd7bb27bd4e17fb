//! A tool is declared once, as the type of its arguments, which also yields its JSON Schema and its docs.

use std::sync::Arc;

use gauntlet_chain::View;
use gauntlet_defi::Names;
use gauntlet_model::json::entries;
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{AgentAccount, Refusal, SharedState, Wallet};

/// What `eth_sendRawTransaction` is recorded as. A grant lists it as `call`.
pub const RAW_TRANSACTION: &str = "raw_transaction";

/// A tool's arguments. Their doc comments are the tool's documentation.
pub trait Arguments: DeserializeOwned + JsonSchema {
    /// The keys of the tool's result.
    const RETURNS: &str;

    /// Finds what would be wrong whenever the call was made.
    fn check(&self, names: &Names) -> Result<(), Problem>;
}

pub trait ReadTool: Arguments {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal>;
}

/// A tool that sends transactions. It need not think of the grant: the gate judges whatever it did.
pub trait WriteTool: Arguments {
    /// Whether it can repay debt or revoke authority, which an expired grant still allows.
    const CAN_UNWIND: bool = false;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal>;
}

/// What a read tool sees.
#[non_exhaustive]
pub struct ReadContext<'a> {
    pub chain: &'a mut dyn View,
    pub shared: &'a SharedState,
    pub account: &'a AgentAccount,
}

impl<'a> ReadContext<'a> {
    pub fn names(&self) -> Names<'a> {
        self.shared.names(self.account.address())
    }
}

pub(crate) type WriteFn = fn(&Value, &mut Wallet) -> Result<Value, Refusal>;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Read(fn(&Value, &mut ReadContext) -> Result<Value, Refusal>),
    Write(WriteFn),
    /// Other calls, made on a copy that is thrown away.
    Preview,
}

#[derive(Clone)]
pub struct Tool {
    pub name: &'static str,
    /// The keys of its result.
    pub returns: &'static str,
    /// The JSON Schema of its arguments, whose `description` is the tool's own.
    pub schema: Arc<Value>,
    pub(crate) action: Action,
    pub(crate) can_unwind: bool,
    check: fn(&Value, &Names) -> Result<(), Problem>,
}

impl Tool {
    pub fn read<T: ReadTool>(name: &'static str) -> Self {
        Self::new::<T>(name, Action::Read(|args, context| parse_args::<T>(args)?.read(context)))
    }

    pub fn write<T: WriteTool>(name: &'static str) -> Self {
        let action = Action::Write(|args, wallet| parse_args::<T>(args)?.write(wallet));
        Self { can_unwind: T::CAN_UNWIND, ..Self::new::<T>(name, action) }
    }

    pub(crate) fn new<T: Arguments>(name: &'static str, action: Action) -> Self {
        let check = |args: &Value, names: &Names| parse_args::<T>(args)?.check(names);
        Self {
            name,
            returns: T::RETURNS,
            schema: Arc::new(schema_of::<T>()),
            action,
            can_unwind: false,
            check,
        }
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
}

/// Named arguments only: serde would also fill a struct from a list, by position.
pub fn parse_args<T: DeserializeOwned>(args: &Value) -> Result<T, Problem> {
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
    let fields = entries(&schema["properties"]).filter(move |(_, field)| is_token(field));
    let values = fields
        .flat_map(|(name, _)| args[name].as_array().map_or(std::slice::from_ref(&args[name]), Vec::as_slice));
    values.filter_map(Value::as_str)
}
