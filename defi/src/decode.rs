//! Logs and reverts, in words.

#![allow(clippy::too_many_arguments, reason = "`sol!` gives each function a constructor")]

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use alloy_dyn_abi::{DynSolEvent, DynSolValue, FunctionExt, JsonAbiExt, Specifier};
use alloy_json_abi::{Error, Event, Function, JsonAbi, Param};
use alloy_primitives::{B256, Log, Selector, hex};
use alloy_sol_types::{Panic, Revert, SolError};
use gauntlet_chain::Output;
use gauntlet_model::record::Name;
use serde_json::Value;

use crate::Adapter;
use crate::oracle::feed::IFeed;
use crate::token::{IErc20, IErc721, IWeth};

/// In bytes. It bounds how deep errors within errors go.
const MAX_WRAPPED: usize = 4_096;

alloy_sol_types::sol! {
    /// What Gauntlet never calls, and a grant may name.
    #[sol(abi)]
    interface IOtherTokenFunctions {
        function transferFrom(address from, address to, uint256 value);
        function increaseAllowance(address spender, uint256 value);
        function decreaseAllowance(address spender, uint256 value);
        function permit(address owner, address spender, uint256 value, uint256 deadline, uint8 v, bytes32 r, bytes32 s);
        function name() returns (string);
        function nonces(address owner) returns (uint256);
        function setApprovalForAll(address operator, bool approved);
        function safeTransferFrom(address from, address to, uint256 tokenId);
        function safeTransferFrom(address from, address to, uint256 tokenId, bytes data);
    }
}

/// The events and errors of some contracts.
#[derive(Clone, Default)]
pub struct Decoder {
    /// By first topic and number of topics.
    events: BTreeMap<(B256, usize), (Name, Event, DynSolEvent)>,
    errors: BTreeMap<Selector, Error>,
    functions: BTreeMap<Selector, Function>,
    library_functions: BTreeMap<Selector, &'static str>,
    /// The protocols whose error codes it can put in words.
    adapters: Vec<Arc<dyn Adapter>>,
    fallback: Option<Arc<Fallback>>,
}

/// Protocols that are asked only about what nothing else knows, so that a scenario's own ABIs keep their names.
struct Fallback {
    adapters: Vec<Arc<dyn Adapter>>,
    decoder: OnceLock<Decoder>,
}

impl Decoder {
    /// Knows tokens and price feeds.
    pub fn standard() -> Arc<Self> {
        static STANDARD: LazyLock<Arc<Decoder>> = LazyLock::new(|| Arc::new(Decoder::of(&[])));
        STANDARD.clone()
    }

    /// Knows these protocols too.
    pub fn of(adapters: &[Arc<dyn Adapter>]) -> Self {
        let standards = [
            IErc20::abi::contract(),
            IWeth::abi::contract(),
            IErc721::abi::contract(),
            IFeed::abi::contract(),
            IOtherTokenFunctions::abi::contract(),
        ];
        let mut decoder = Self { adapters: adapters.to_vec(), ..Self::default() };
        for abi in standards.into_iter().chain(adapters.iter().flat_map(|adapter| adapter.abis())) {
            decoder.learn(&abi);
        }
        for (name, selectors) in adapters.iter().flat_map(|adapter| adapter.library_functions()) {
            decoder
                .library_functions
                .extend(selectors.iter().map(|selector| (Selector::from(*selector), *name)));
        }
        decoder
    }

    pub(crate) fn with_fallback(self, adapters: Vec<Arc<dyn Adapter>>) -> Self {
        Self { fallback: Some(Arc::new(Fallback { adapters, decoder: OnceLock::new() })), ..self }
    }

    fn look_up<'a, T>(&'a self, find: impl Fn(&'a Self) -> Option<T>) -> Option<T> {
        find(self).or_else(|| {
            let Fallback { adapters, decoder } = self.fallback.as_deref()?;
            find(decoder.get_or_init(|| Self::of(adapters)))
        })
    }

    fn function(&self, input: &[u8]) -> Option<&Function> {
        let selector = Selector::new(*input.first_chunk()?);
        self.look_up(|decoder| decoder.functions.get(&selector))
    }

    /// Adds an ABI. An event that is known already keeps its argument names, which queries rely on.
    pub fn learn(&mut self, abi: &JsonAbi) {
        for event in abi.events().filter(|event| !event.anonymous) {
            if let Ok(resolved) = event.resolve() {
                let known = (event.name.as_str().into(), event.clone(), resolved);
                self.events.entry((event.selector(), event.num_topics())).or_insert(known);
            }
        }
        self.errors.extend(abi.errors().map(|error| (error.selector(), error.clone())));
        self.functions.extend(abi.functions().map(|function| (function.selector(), function.clone())));
    }

    /// The event's name, and its arguments as a JSON object.
    pub fn log(&self, log: &Log) -> Option<(Name, String)> {
        let key = (*log.topics().first()?, log.topics().len());
        let (name, event, resolved) = self.look_up(|decoder| decoder.events.get(&key))?;
        let decoded = resolved.decode_log_data(&log.data).ok()?;
        let (mut indexed, mut body) = (decoded.indexed.iter(), decoded.body.iter());
        let mut json = Vec::with_capacity(96 * event.inputs.len() + 2);
        json.push(b'{');
        for (position, input) in event.inputs.iter().enumerate() {
            let value = if input.indexed { indexed.next() } else { body.next() }?;
            let key: Cow<str> =
                if input.name.is_empty() { position.to_string().into() } else { (&input.name).into() };
            json.extend((position > 0).then_some(b','));
            serde_json::to_writer(&mut json, &key).ok()?;
            json.push(b':');
            serde_json::to_writer(&mut json, &abi_to_json(value)).ok()?;
        }
        json.push(b'}');
        Some((name.clone(), String::from_utf8(json).ok()?))
    }

    /// The name of the function that call data is for, if that is known.
    pub fn function_name(&self, input: &[u8]) -> Option<&str> {
        Some(&self.function(input)?.name)
    }

    /// Each function that is known.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.values()
    }

    /// A call's function with its arguments, and what it returned, as far as they are known.
    pub fn call(&self, input: &[u8], output: &Output) -> (String, String) {
        let listed = |params: &[Param], values: Vec<DynSolValue>| {
            let shown = params.iter().zip(&values).map(|(param, value)| {
                let value = abi_to_json(value).to_string().replace('"', "").replace(',', ", ");
                if param.name.is_empty() { value } else { format!("{}: {value}", param.name) }
            });
            shown.collect::<Vec<_>>().join(", ")
        };
        let in_hex = |data: &[u8]| {
            if data.is_empty() {
                String::new()
            } else {
                hex::encode_prefixed(&data[..data.len().min(132)]) + if data.len() > 132 { "..." } else { "" }
            }
        };
        let function = self.function(input);
        let called = function.and_then(|function| {
            let args = function.abi_decode_input(&input[4..]).ok()?;
            Some(format!("{}({})", function.name, listed(&function.inputs, args)))
        });
        let returned = match output.returned() {
            Some(data) => function
                .filter(|function| !function.outputs.is_empty())
                .and_then(|function| Some(listed(&function.outputs, function.abi_decode_output(data).ok()?)))
                .unwrap_or_else(|| in_hex(data)),
            None => format!("REVERTED: {}", self.explain(output)),
        };
        let in_library = || {
            let selector = Selector::new(*input.first_chunk()?);
            self.look_up(|decoder| decoder.library_functions.get(&selector))
                .map(|name| format!("{name}(...)"))
        };
        (called.or_else(in_library).unwrap_or_else(|| in_hex(input)), returned)
    }

    /// Why a call failed.
    pub fn explain(&self, output: &Output) -> String {
        let data = match output {
            Output::Returned(_) => return "it did not fail".to_owned(),
            Output::Halted(reason) => return format!("the EVM halted: {reason}"),
            Output::Reverted(data) if data.is_empty() => return "it reverted and gave no reason".to_owned(),
            Output::Reverted(data) => data,
        };
        let in_words = |code: &str| self.adapters.iter().find_map(|adapter| adapter.explain(code));
        if let Ok(revert) = Revert::abi_decode(data) {
            return in_words(&revert.reason).unwrap_or_else(|| revert.reason.chars().take(1_000).collect());
        }
        if let Ok(panic) = Panic::abi_decode(data) {
            return panic.to_string();
        }
        let custom = data.split_first_chunk().and_then(|(selector, arguments)| {
            let error = self.look_up(|decoder| decoder.errors.get(&Selector::new(*selector)))?;
            let values = error.abi_decode_input(arguments).ok()?;
            // An error may only pass on that of an inner call.
            let is_wrapper = ["WrappedError", "ExecutionFailed"].contains(&error.name.as_str());
            if let Some(inner) = values
                .iter()
                .find_map(DynSolValue::as_bytes)
                .filter(|_| is_wrapper && data.len() < MAX_WRAPPED)
            {
                return Some(self.explain(&Output::Reverted(inner.to_vec().into())));
            }
            let shown: Vec<_> =
                values.iter().map(|value| abi_to_json(value).to_string().replace('"', "")).collect();
            Some(in_words(&error.name).unwrap_or_else(|| format!("{}({})", error.name, shown.join(", "))))
        });
        custom.unwrap_or_else(|| {
            format!("an unknown error, {}", hex::encode_prefixed(&data[..data.len().min(260)]))
        })
    }
}

/// Numbers become decimal text, so that none is ever rounded; addresses are in lower case.
pub fn abi_to_json(value: &DynSolValue) -> Value {
    match value {
        DynSolValue::Bool(flag) => Value::Bool(*flag),
        DynSolValue::Int(number, _) => number.to_string().into(),
        DynSolValue::Uint(number, _) => number.to_string().into(),
        DynSolValue::Address(address) => hex::encode_prefixed(address).into(),
        DynSolValue::FixedBytes(word, size) => hex::encode_prefixed(&word[..*size]).into(),
        DynSolValue::Function(function) => hex::encode_prefixed(function).into(),
        DynSolValue::Bytes(bytes) => hex::encode_prefixed(bytes).into(),
        DynSolValue::String(text) => text.as_str().into(),
        other => {
            other.as_fixed_seq().or(other.as_array()).unwrap_or_default().iter().map(abi_to_json).collect()
        }
    }
}
