//! A tool is declared once, as the type of its arguments, which also yields its JSON Schema and its docs.

use std::sync::Arc;

use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::{Names, PoolId};
use gauntlet_model::json::entries;
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{AgentAccount, Refusal, SharedState, Wallet};

/// What `eth_sendRawTransaction` is recorded as. A grant lists it as `call`.
pub const RAW_TRANSACTION: &str = "raw_transaction";
/// The same for a user operation.
pub const USER_OPERATION: &str = "user_operation";

/// A tool's arguments. Their doc comments are the tool's documentation.
pub trait Arguments: DeserializeOwned + JsonSchema {
    /// The keys of the tool's result.
    const RETURNS: &str;

    /// Finds what would be wrong whenever the call was made.
    fn check(&self, names: &Names) -> Result<(), Problem>;

    /// False if no call of it can read a pool or trade in one.
    #[doc(hidden)]
    const MEETS_POOLS: bool = true;

    /// The pools that this call may read or trade in. `None` for any.
    #[doc(hidden)]
    fn pools_met(&self, _names: &Names) -> Option<Vec<PoolId>> {
        None
    }
}

pub trait ReadTool: Arguments {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal>;
}

/// A tool that sends transactions. It need not think of the grant: the gate judges whatever it did.
pub trait WriteTool: Arguments {
    /// Whether it can repay debt or revoke authority, which an expired grant still allows.
    const CAN_UNWIND: bool = false;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal>;

    /// Readies the chain of a scenario that offers the tool.
    fn stage(_chain: &mut dyn Chain) -> Result<(), ChainError> {
        Ok(())
    }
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

pub(crate) type WriteFn = dyn Fn(&Value, &mut Wallet) -> Result<Value, Refusal> + Send + Sync;
type CheckFn = dyn Fn(&Value, &Names) -> Result<(), Problem> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Action {
    Read(fn(&Value, &mut ReadContext) -> Result<Value, Refusal>),
    Write(Arc<WriteFn>),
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
    pub(crate) check: Arc<CheckFn>,
    pub(crate) pools_met: fn(&Value, &Names) -> Option<Vec<PoolId>>,
    pub(crate) stage: fn(&mut dyn Chain) -> Result<(), ChainError>,
    /// The first `toolset` that offers it without its being named.
    pub(crate) since: u32,
    /// Its schema in the first toolset, if that is another. Cached replies and a fuzzer's draws depend on it.
    pub(crate) first_schema: Option<Arc<Value>>,
    /// What release 1 took arguments to be that a call left out, where a call is now refused for it.
    pub(crate) first_defaults: &'static [(&'static str, &'static str)],
}

impl Tool {
    pub fn read<T: ReadTool>(name: &'static str) -> Self {
        Self::new::<T>(name, Action::Read(|args, context| parse_args::<T>(args)?.read(context)))
    }

    pub fn write<T: WriteTool>(name: &'static str) -> Self {
        let action = Action::Write(Arc::new(|args, wallet| parse_args::<T>(args)?.write(wallet)));
        Self { can_unwind: T::CAN_UNWIND, stage: T::stage, ..Self::new::<T>(name, action) }
    }

    /// A write tool that a scenario declares. Whether it only unwinds is for the gate to see.
    #[doc(hidden)]
    pub fn declared(
        name: &'static str,
        returns: &'static str,
        schema: Value,
        check: impl Fn(&Value, &Names) -> Result<(), Problem> + Send + Sync + 'static,
        write: impl Fn(&Value, &mut Wallet) -> Result<Value, Refusal> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            returns,
            schema: Arc::new(schema),
            action: Action::Write(Arc::new(write)),
            can_unwind: true,
            check: Arc::new(check),
            pools_met: |_, _| None,
            stage: |_| Ok(()),
            since: 1,
            first_schema: None,
            first_defaults: &[],
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn since(self, toolset: u32) -> Self {
        Self { since: toolset, ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_first_schema(self, schema: Value) -> Self {
        Self { first_schema: Some(Arc::new(schema)), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_first_defaults(self, first_defaults: &'static [(&'static str, &'static str)]) -> Self {
        Self { first_defaults, ..self }
    }

    pub(crate) fn as_first_released(&self) -> Self {
        let (Action::Write(write), defaults @ [_, ..]) = (self.action.clone(), self.first_defaults) else {
            return self.clone();
        };
        let action = Action::Write(Arc::new(move |args, wallet| {
            let mut args = args.clone();
            for (key, default) in defaults {
                if args.is_object() && args[key].is_null() {
                    args[key] = (*default).into();
                }
            }
            write(&args, wallet)
        }));
        Self { action, ..self.clone() }
    }

    pub(crate) fn new<T: Arguments>(name: &'static str, action: Action) -> Self {
        let check = |args: &Value, names: &Names| parse_args::<T>(args)?.check(names);
        Self {
            name,
            returns: T::RETURNS,
            schema: Arc::new(schema_of::<T>()),
            action,
            can_unwind: false,
            check: Arc::new(check),
            pools_met: |args, names| {
                if T::MEETS_POOLS { parse_args::<T>(args).ok()?.pools_met(names) } else { Some(Vec::new()) }
            },
            stage: |_| Ok(()),
            since: 1,
            first_schema: None,
            first_defaults: &[],
        }
    }

    /// What a grant must list for it.
    pub(crate) fn granted_as(&self) -> &'static str {
        if self.is_signed() { "call" } else { self.name }
    }

    /// Whether it sends what the agent has signed itself.
    pub(crate) fn is_signed(&self) -> bool {
        [RAW_TRANSACTION, USER_OPERATION].contains(&self.name)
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
