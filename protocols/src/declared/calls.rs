//! The calls that a declaration writes out, with the words that stand for what is known only when one is made.

use std::collections::BTreeMap;

use alloy_dyn_abi::{DynSolValue, FunctionExt};
use alloy_json_abi::{Function, Param};
use alloy_primitives::{Address, U256};
use gauntlet_chain::Call;
use gauntlet_defi::token::parse_address;
use gauntlet_gate::encode_arguments_with;
use gauntlet_model::Problem;
use serde_json::{Value, json};

use super::table::OutputName;

/// The names that a declaration may use for addresses, in lower case.
#[derive(Default)]
pub(super) struct AddressBook(BTreeMap<String, Address>);

impl AddressBook {
    /// A name that it has already keeps its address.
    pub fn add(&mut self, name: &str, address: Address) {
        self.0.entry(name.to_lowercase()).or_insert(address);
    }

    pub fn address(&self, name: &str) -> Result<Address, Problem> {
        let found = parse_address(name).or_else(|| self.0.get(&name.trim().to_lowercase()).copied());
        found.ok_or_else(|| Problem::unknown("contract, token or address", name, self.0.keys()))
    }
}

/// What each of a call's words stands for this time. A script's function gets them in this order.
#[derive(Clone, Default)]
pub(super) struct Given(pub Vec<(&'static str, Value)>);

impl Given {
    pub fn account(me: Address) -> Self {
        Self::default().address("self", me)
    }

    pub fn address(self, word: &'static str, address: Address) -> Self {
        self.with(word, format!("{address:#x}").into())
    }

    pub fn amount(self, amount: U256) -> Self {
        self.with("amount", format!("{amount:#x}").into())
    }

    pub fn with(mut self, word: &'static str, value: Value) -> Self {
        self.0.push((word, value));
        self
    }

    pub fn get(&self, word: &str) -> Option<&Value> {
        self.0.iter().find(|(known, _)| *known == word).map(|(_, value)| value)
    }

    fn filled_into(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.filled_into(item)).collect(),
            _ => value.as_str().and_then(|word| self.get(word)).unwrap_or(value).clone(),
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct ContractCall {
    pub to: Address,
    pub function: Function,
    pub args: Vec<Value>,
    /// The ETH that goes with it.
    pub value: Option<Value>,
}

impl ContractCall {
    pub fn encode(&self, from: Address, book: &AddressBook, given: &Given) -> Result<Call, Problem> {
        let address_of = |name: &str| book.address(name);
        let args: Vec<_> = self.args.iter().map(|arg| given.filled_into(arg)).collect();
        let data = encode_arguments_with(&address_of, &self.function.inputs, &args)?;
        let value = match &self.value {
            Some(value) => {
                let ether = Param { ty: "uint256".to_owned(), ..Param::default() };
                let word = encode_arguments_with(&address_of, &[ether], &[given.filled_into(value)]);
                U256::from_be_slice(&word.map_err(|problem| problem.moved_to("value"))?)
            }
            None => U256::ZERO,
        };
        Ok(Call::new(from, self.to, [&self.function.selector()[..], &data].concat()).with_value(value))
    }

    pub fn mentions(&self, word: &str) -> bool {
        fn has(value: &Value, word: &Value) -> bool {
            value == word || value.as_array().is_some_and(|items| items.iter().any(|item| has(item, word)))
        }
        self.args.iter().chain(&self.value).any(|arg| has(arg, &json!(word)))
    }

    /// What it returned. A single struct counts as its fields, and a function that does not say returns one number.
    pub fn decode(&self, returned: &[u8]) -> Option<Vec<DynSolValue>> {
        if self.function.outputs.is_empty() {
            return Some(vec![DynSolValue::Uint(U256::try_from_be_slice(returned.get(..32)?)?, 256)]);
        }
        let mut values = self.function.abi_decode_output(returned).ok()?;
        if let [DynSolValue::Tuple(fields)] = &mut values[..] {
            return Some(std::mem::take(fields));
        }
        Some(values)
    }

    /// The place of an output among those that [`ContractCall::decode`] gives.
    pub fn place_of(&self, output: Option<&OutputName>) -> Result<usize, Problem> {
        let outputs = match &self.function.outputs[..] {
            [only] if only.ty == "tuple" => &only.components,
            all => all,
        };
        let place = match output {
            None => 0,
            Some(OutputName::Place(place)) => *place,
            Some(OutputName::Name(name)) => {
                let unknown = || {
                    Problem::unknown("output", name, outputs.iter().map(|output| &output.name)).at("output")
                };
                outputs.iter().position(|output| output.name == *name).ok_or_else(unknown)?
            }
        };
        let is_number = |output: &Param| {
            !output.ty.ends_with(']')
                && ["uint", "int", "bool"].iter().any(|start| output.ty.starts_with(start))
        };
        match outputs.get(place) {
            Some(output) if !is_number(output) => {
                Err(Problem::new(format!("it returns a {}, and not a number", output.ty)).at("function"))
            }
            None if place > 0 => {
                Err(Problem::new(format!("the function returns {} values, counted from 0", outputs.len()))
                    .at("output"))
            }
            _ => Ok(place),
        }
    }
}

pub(super) fn parse_function(signature: &str) -> Result<Function, Problem> {
    Function::parse(signature.trim()).map_err(|_| {
        Problem::new(format!("`{signature}` is not a function's signature"))
            .help("write it as in \"balanceOf(address) returns (uint256)\"")
    })
}

/// True is no limit, and a negative number is nothing.
pub(super) fn as_amount(value: &DynSolValue) -> Option<U256> {
    match value {
        DynSolValue::Uint(number, _) => Some(*number),
        DynSolValue::Int(number, _) => Some(U256::try_from(*number).unwrap_or_default()),
        DynSolValue::Bool(flag) => Some(gauntlet_defi::Authority::all_if(*flag)),
        _ => None,
    }
}
