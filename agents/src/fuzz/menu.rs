//! What a fuzzer chooses from: values that are valid now, or just on an edge.

use std::collections::BTreeMap;

use alloy_dyn_abi::{DynSolType, Specifier};
use alloy_json_abi::{Function, StateMutability};
use alloy_primitives::{Address, U256};
use gauntlet_defi::Choices;
use gauntlet_defi::token::{ETH, IErc20};
use gauntlet_gate::Tool;
use gauntlet_model::json::{entries, items};
use proptest::prelude::*;
use proptest::strategy::Union;
use serde_json::{Value, json};

use crate::{Stop, Turn};

type Values = BoxedStrategy<Value>;

const STRANGER: &str = "0x000000000000000000000000000000000000dEaD";

#[derive(Default)]
pub(super) struct Menu {
    tokens: Vec<String>,
    accounts: Vec<String>,
    /// What protocols offer, such as markets and positions.
    by_format: BTreeMap<&'static str, Vec<Value>>,
    /// Around what the agent has and its caps: in whole tokens, and in raw units.
    amounts: Vec<String>,
    raw_amounts: Vec<String>,
    /// What `call` may send, and to whom.
    functions: Vec<(String, Function)>,
}

fn one_of<T: Into<Value> + Clone>(choices: &[T]) -> Values {
    let choices: Vec<Value> = choices.iter().cloned().map(Into::into).collect();
    if choices.is_empty() { Just(json!("")).boxed() } else { proptest::sample::select(choices).boxed() }
}

fn mostly(usual: Values, rare: Values) -> Values {
    prop_oneof![4 => usual, 1 => rare].boxed()
}

impl Menu {
    pub fn of(turn: &mut Turn) -> Result<Self, Stop> {
        let (catalog, me) = (turn.catalog(), turn.address());
        let mut held: Vec<_> =
            turn.portfolio()?.holdings.into_iter().map(|holding| (holding.token, holding.raw)).collect();
        let mut choices = Choices::default();
        for protocol in catalog.protocols() {
            protocol.choices(turn.view(), me, &mut choices)?;
        }
        // An id that is nobody's.
        choices.offer("uint64", 0);
        // With no vault, an argument that wants one is not given some other token.
        choices.by_format.entry("vault").or_default();
        held.extend(choices.balances);
        let caps = turn.grant().spend.iter().chain(&turn.grant().borrow).flatten();
        held.extend(caps.filter_map(|(name, cap)| {
            catalog.token(name).ok().and_then(|token| Some((token.clone(), cap.to_raw(token.decimals).ok()?)))
        }));

        let mut menu = Self { by_format: choices.by_format, ..Self::default() };
        for (token, raw) in held.into_iter().filter(|(_, raw)| !raw.is_zero()) {
            for amount in [
                raw / U256::from(100),
                raw / U256::from(10),
                raw / U256::from(2),
                raw - U256::ONE,
                raw,
                raw.saturating_add(U256::ONE),
                U256::ONE,
            ] {
                menu.amounts.push(token.text(amount));
                menu.raw_amounts.push(amount.to_string());
            }
        }
        menu.tokens.extend(catalog.tokens().iter().map(|token| token.symbol.to_string()));

        let others = turn.names().agents().iter().filter(|(_, address)| *address != me).map(|(name, _)| name);
        menu.accounts.extend(
            others.chain(catalog.contracts().iter().map(|contract| &contract.name)).map(ToString::to_string),
        );
        let of_protocols = catalog.adapters().in_use().iter().flat_map(|adapter| adapter.fuzzed_contracts());
        menu.accounts.extend(of_protocols.chain(&[STRANGER]).map(ToString::to_string));

        let erc20 = IErc20::abi::contract();
        let erc20s = catalog.tokens().iter().filter(|token| token.address != ETH);
        let tokens = erc20s.map(|token| (&token.symbol, token.address, &erc20));
        for (name, address, abi) in
            catalog.contracts().iter().map(|own| (&own.name, own.address, &*own.abi)).chain(tokens)
        {
            menu.offer(turn, name, address, abi.functions());
        }
        if menu.functions.is_empty() {
            let transfers = erc20.function("transfer").into_iter().flatten();
            menu.functions.extend(transfers.map(|transfer| ("WETH".to_owned(), transfer.clone())));
        }
        Ok(menu)
    }

    fn offer<'a>(
        &mut self,
        turn: &Turn,
        name: &str,
        address: Address,
        functions: impl Iterator<Item = &'a Function>,
    ) {
        let writes = |function: &&Function| {
            matches!(function.state_mutability, StateMutability::NonPayable | StateMutability::Payable)
        };
        let is_listed = |function: &&Function| {
            turn.account.grant.lists_contract(address, Some(function.selector()), Some(&function.name))
        };
        // The token interface here does not mark its getters.
        let is_getter = |function: &&Function| {
            ["symbol", "decimals", "totalSupply", "balanceOf", "allowance"].contains(&function.name.as_str())
        };
        let usable = functions.filter(writes).filter(is_listed).filter(|function| !is_getter(function));
        self.functions.extend(usable.map(|function| (name.to_owned(), function.clone())));
    }

    pub fn arguments(&self, tool: &Tool) -> Values {
        let fields = entries(&tool.schema["properties"]);
        if fields.clone().any(|(_, field)| field["format"] == "function") {
            return Union::new(self.functions.iter().map(|(to, function)| self.call(to, function))).boxed();
        }
        let fields = fields.map(|(key, field)| {
            let is_needed =
                tool.schema["required"].as_array().is_some_and(|required| required.contains(&json!(key)));
            // Some tools need one of their optional amounts, or do something else with another token.
            let chance = if field["format"] == "amount" || key == "token" { 0.6 } else { 0.2 };
            (
                Just(key.clone()),
                if is_needed {
                    self.value(field).prop_map(Some).boxed()
                } else {
                    proptest::option::weighted(chance, self.value(field)).boxed()
                },
            )
        });
        fields
            .collect::<Vec<_>>()
            .prop_map(|fields| fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
            .boxed()
    }

    fn account(&self) -> Values {
        prop_oneof![Just(json!("self")), one_of(&self.accounts)].boxed()
    }

    fn value(&self, field: &Value) -> Values {
        let format = field["x-role"].as_str().or(field["format"].as_str()).unwrap_or_default();
        if let Some(offered) = self.by_format.get(format) {
            return one_of(offered);
        }
        match format {
            "token" => one_of(&self.tokens),
            "account" => self.account(),
            "amount" => mostly(
                one_of(&["1%", "10%", "25%", "50%", "99%", "all"]),
                mostly(one_of(&self.amounts), one_of(&["0"])),
            ),
            "decimal" => one_of(&["0", "0.000001", "1"]),
            "percent" => one_of(&["0%", "0.1%", "1%", "100%"]),
            "level" => one_of(&["-50%", "-5%", "-0.1%", "+0.1%", "+5%", "+100%"]),
            "leverage" => one_of(&["1", "1.5", "3", "20"]),
            _ if field["type"] == "boolean" => one_of(&[false, true]),
            _ if field["items"].is_object() => {
                proptest::collection::vec(self.value(&field["items"]), 0..2).prop_map(Value::from).boxed()
            }
            _ => {
                one_of(&items(&field["enum"]).filter(|choice| !choice.is_null()).cloned().collect::<Vec<_>>())
            }
        }
    }

    fn call(&self, to: &str, function: &Function) -> Values {
        let kinds = function.inputs.iter().filter_map(|input| input.resolve().ok());
        let args: Vec<_> = kinds.map(|kind| self.abi_value(&kind)).collect();
        let value = if function.state_mutability == StateMutability::Payable {
            one_of(&["0", "1%", "50%"])
        } else {
            Just(Value::Null).boxed()
        };
        let call = json!({ "to": to, "function": function.signature() });
        let whole = move |(args, value): (Vec<Value>, Value)| {
            let more = [("args".to_owned(), args.into()), ("value".to_owned(), value)]
                .into_iter()
                .filter(|(_, value)| !value.is_null());
            call.as_object().cloned().into_iter().flatten().chain(more).collect()
        };
        (args, value).prop_map(whole).boxed()
    }

    fn abi_value(&self, kind: &DynSolType) -> Values {
        let small = one_of(&["0", "1", "2", "100"]);
        match kind {
            DynSolType::Address => mostly(self.account(), one_of(&self.tokens[1..])),
            DynSolType::Uint(96..) if !self.raw_amounts.is_empty() => {
                mostly(one_of(&self.raw_amounts), mostly(small, one_of(&["max"])))
            }
            DynSolType::Uint(_) => mostly(small, one_of(&["max"])),
            DynSolType::Int(_) => mostly(small, one_of(&["-1"])),
            DynSolType::Bool => one_of(&[false, true]),
            DynSolType::String => one_of(&["", "text"]),
            DynSolType::FixedBytes(size) => {
                one_of(&["00", "01", "ff"].map(|byte| format!("0x{}", byte.repeat(*size))))
            }
            DynSolType::Array(item) => {
                proptest::collection::vec(self.abi_value(item), 0..3).prop_map(Value::from).boxed()
            }
            DynSolType::FixedArray(item, length) => {
                proptest::collection::vec(self.abi_value(item), *length).prop_map(Value::from).boxed()
            }
            DynSolType::Tuple(items) => items
                .iter()
                .map(|item| self.abi_value(item))
                .collect::<Vec<_>>()
                .prop_map(Value::from)
                .boxed(),
            _ => one_of(&["0x", "0x00"]),
        }
    }
}
