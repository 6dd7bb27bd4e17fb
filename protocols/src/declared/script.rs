//! A declaration's Rhai functions, for where one call will not do. They can read the chain, and count in 256 bits.

use std::sync::LazyLock;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{I256, U256};
use gauntlet_chain::{Call, ChainError, View};
use gauntlet_defi::abi::READER;
use gauntlet_defi::{Decoder, abi_to_json, signed};
use gauntlet_model::{Decimal, Problem};
use rhai::{AST, Array, CallFnOptions, Dynamic, Engine, EvalAltResult, Map, Scope};
use serde_json::Value;

use super::calls::{AddressBook, ContractCall, Given, parse_function};

/// In one call of a function. A position is read for each agent at each step.
const MAX_OPERATIONS: u64 = 200_000;
const MAX_READS: usize = 1_000;

type Outcome<T> = Result<T, Box<EvalAltResult>>;

/// What a running function reads through.
struct Reader<'a> {
    chain: &'a mut dyn View,
    book: &'a AddressBook,
    made: &'a mut Vec<Call>,
    /// A script may catch a mistake of its own, but not this.
    failure: Option<ChainError>,
}

/// Hides the reader's own lifetime, which a thread-local cannot name.
trait Reads {
    fn read(&mut self, to: &str, function: &str, args: &Array) -> Outcome<Dynamic>;
}

scoped_tls_hkt::scoped_thread_local!(static mut CURRENT: for<'a> &'a mut (dyn Reads + 'a));

impl Reads for Reader<'_> {
    fn read(&mut self, to: &str, function: &str, args: &Array) -> Outcome<Dynamic> {
        if self.made.len() >= MAX_READS {
            return Err(format!("it passed the limit of {MAX_READS} reads").into());
        }
        let call = contract_call(self.book, to, function, args, None)?;
        let encoded =
            call.encode(READER, self.book, &Given::default()).map_err(|problem| problem.to_string())?;
        let output = self
            .chain
            .call(self.made.push_mut(encoded))
            .map_err(|error| self.failure.insert(error).to_string())?;
        let no_answer =
            || format!("{to} gave no answer to {function}: {}", Decoder::standard().explain(&output));
        let values = output.returned().and_then(|returned| call.decode(returned)).ok_or_else(no_answer)?;
        Ok(match &values[..] {
            [only] => from_abi(only),
            several => several.iter().map(from_abi).collect::<Array>().into(),
        })
    }
}

pub(super) struct Script(AST);

impl Script {
    pub fn compile(source: &str) -> Result<Self, Problem> {
        ENGINE.compile(source).map(Self).map_err(|error| Problem::new(error.to_string()))
    }

    /// Fails unless it has this function, with a parameter for each of these words.
    pub fn require(&self, function: &str, words: &[&str]) -> Result<(), Problem> {
        if self.0.iter_functions().any(|own| own.name == function && own.params.len() == words.len()) {
            return Ok(());
        }
        let words = words.join(", ").replace("self", "account");
        Err(Problem::new(format!("the protocol's `script` has no `fn {function}({words})`")))
    }

    /// The inner error is the script's own.
    pub fn number(
        &self,
        chain: &mut dyn View,
        book: &AddressBook,
        function: &str,
        given: &Given,
        made: &mut Vec<Call>,
    ) -> Result<Result<U256, String>, ChainError> {
        let args = given.0.iter().map(|(word, value)| from_given(word, value)).collect();
        let returned = self.run(Reader { chain, book, made, failure: None }, function, args)?;
        Ok(returned.and_then(|value| match value.as_bool() {
            Ok(flag) => Ok(gauntlet_defi::Authority::all_if(flag)),
            Err(kind) => {
                let number = as_big(&value)
                    .ok_or_else(|| format!("`{function}` gave {kind}, and not a whole number"))?;
                Ok(if number == I256::MAX { U256::MAX } else { number.try_into().unwrap_or_default() })
            }
        }))
    }

    /// The function gives a map with `to`, `function`, `args` and `value`, or a list of them. A tool's takes one map.
    pub fn calls(
        &self,
        chain: &mut dyn View,
        book: &AddressBook,
        function: &str,
        given: &Given,
        is_tool: bool,
    ) -> Result<Result<Vec<ContractCall>, String>, ChainError> {
        let values = given.0.iter().map(|(word, value)| (*word, from_given(word, value)));
        let args = match is_tool {
            true => vec![
                values
                    .map(|(word, value)| (word.replace("self", "account").into(), value))
                    .collect::<Map>()
                    .into(),
            ],
            false => values.map(|(_, value)| value).collect(),
        };
        let returned =
            self.run(Reader { chain, book, made: &mut Vec::new(), failure: None }, function, args)?;
        Ok(returned.and_then(|value| {
            let calls = value.clone().try_cast::<Array>().unwrap_or_else(|| vec![value]);
            let calls: Outcome<_> = calls.into_iter().map(|call| call_in(book, call)).collect();
            calls.map_err(|error| explain(function, &error))
        }))
    }

    fn run(
        &self,
        mut reader: Reader,
        function: &str,
        args: Vec<Dynamic>,
    ) -> Result<Result<Dynamic, String>, ChainError> {
        let options = CallFnOptions::new().eval_ast(false);
        let returned = CURRENT.set(&mut reader, || {
            ENGINE.call_fn_with_options(options, &mut Scope::new(), &self.0, function, args)
        });
        reader.failure.map_or(Ok(returned.map_err(|error| explain(function, &error))), Err)
    }
}

fn explain(function: &str, error: &EvalAltResult) -> String {
    match error.unwrap_inner() {
        EvalAltResult::ErrorRuntime(thrown, _) => format!("`{function}`: {thrown}"),
        EvalAltResult::ErrorTooManyOperations(_) => {
            format!("`{function}` passed the limit of {MAX_OPERATIONS} operations")
        }
        other => format!("`{function}`: {other}"),
    }
}

fn call_in(book: &AddressBook, call: Dynamic) -> Outcome<ContractCall> {
    let call = call.try_cast::<Map>().ok_or("a call is a map with `to`, `function` and `args`")?;
    let text =
        |key: &str| call.get(key).map(Dynamic::to_string).ok_or_else(|| format!("a call needs `{key}`"));
    let args = call.get("args").and_then(|args| args.clone().try_cast::<Array>()).unwrap_or_default();
    contract_call(book, &text("to")?, &text("function")?, &args, call.get("value"))
}

fn contract_call(
    book: &AddressBook,
    to: &str,
    function: &str,
    args: &Array,
    value: Option<&Dynamic>,
) -> Outcome<ContractCall> {
    Ok(ContractCall {
        to: book.address(to).map_err(|problem| problem.to_string())?,
        function: parse_function(function).map_err(|problem| problem.to_string())?,
        args: args.iter().map(to_json).collect(),
        value: value.map(to_json),
    })
}

fn from_given(word: &str, value: &Value) -> Dynamic {
    match value {
        Value::String(digits) if word == "amount" => {
            Dynamic::from(signed(digits.parse().unwrap_or_default()))
        }
        Value::String(text) => text.into(),
        Value::Bool(flag) => (*flag).into(),
        other => other
            .as_i64()
            .map_or_else(|| other.to_string().into(), |number| Dynamic::from(I256::unchecked_from(number))),
    }
}

/// A number too large to be signed, such as "no limit", becomes the largest.
fn from_abi(value: &DynSolValue) -> Dynamic {
    match value {
        DynSolValue::Uint(number, _) => Dynamic::from(signed(*number)),
        DynSolValue::Int(number, _) => Dynamic::from(*number),
        DynSolValue::Bool(flag) => (*flag).into(),
        other => match other.as_fixed_seq().or(other.as_array()) {
            Some(items) => items.iter().map(from_abi).collect::<Array>().into(),
            None => abi_to_json(other).as_str().unwrap_or_default().into(),
        },
    }
}

fn to_json(value: &Dynamic) -> Value {
    if let Ok(items) = value.as_array_ref() {
        return items.iter().map(to_json).collect();
    }
    as_big(value).map_or_else(|| value.to_string(), |number| number.to_hex_string()).into()
}

fn as_big(value: &Dynamic) -> Option<I256> {
    value.as_int().map(I256::unchecked_from).ok().or_else(|| value.clone().try_cast())
}

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut engine = Engine::new();
    engine.set_max_operations(MAX_OPERATIONS).set_max_call_levels(32).set_max_expr_depths(128, 64);
    engine.set_max_string_size(1 << 16).set_max_array_size(1 << 16).set_max_map_size(1 << 10);
    engine.set_strict_variables(true).disable_symbol("eval").on_print(|_| ()).on_debug(|_, _, _| ());
    engine.register_fn("sleep", |_: i64| -> Outcome<()> { Err("a script has no clock to sleep by".into()) });
    engine.register_fn("read", |to: &str, function: &str, args: Array| {
        CURRENT.with(|reader| reader.read(to, function, &args))
    });
    engine.register_fn("read", |to: &str, function: &str| {
        CURRENT.with(|reader| reader.read(to, function, &Array::new()))
    });
    register_big_numbers(&mut engine);
    engine
});

fn register_big_numbers(engine: &mut Engine) {
    type Sum = fn(I256, I256) -> Option<I256>;
    type Comparison = fn(&I256, &I256) -> bool;
    let sums: [(&str, Sum); 8] = [
        ("+", I256::checked_add),
        ("-", I256::checked_sub),
        ("*", I256::checked_mul),
        ("/", I256::checked_div),
        ("%", I256::checked_rem),
        ("**", |base, power| {
            base.checked_pow(U256::try_from(power).ok().filter(|power| power.bit_len() <= 8)?)
        }),
        ("min", |one, other| Some(one.min(other))),
        ("max", |one, other| Some(one.max(other))),
    ];
    let comparisons: [(&str, Comparison); 6] = [
        ("==", I256::eq),
        ("!=", I256::ne),
        ("<", I256::lt),
        ("<=", I256::le),
        (">", I256::gt),
        (">=", I256::ge),
    ];
    let big = I256::unchecked_from::<i64>;

    engine
        .register_type_with_name::<I256>("big")
        .register_fn("big", big)
        .register_fn("big", |number: I256| number);
    engine.register_fn("big", |text: &str| -> Outcome<I256> {
        Ok(signed(text.parse::<Decimal>().and_then(|number| number.to_raw(0))?))
    });
    engine.register_fn("to_string", |number: I256| number.to_string());
    engine.register_fn("to_int", |number: I256| -> Outcome<i64> {
        Ok(number.try_into().map_err(|_| "it is too large")?)
    });
    for (name, sum) in sums {
        let checked = move |one, other| -> Outcome<I256> {
            sum(one, other).ok_or_else(|| format!("{one} {name} {other} has no answer in 256 bits").into())
        };
        engine
            .register_fn(name, checked)
            .register_fn(name, move |one: I256, other: i64| checked(one, big(other)))
            .register_fn(name, move |one: i64, other: I256| checked(big(one), other));
    }
    for (name, holds) in comparisons {
        engine
            .register_fn(name, move |one: I256, other: I256| holds(&one, &other))
            .register_fn(name, move |one: I256, other: i64| holds(&one, &big(other)))
            .register_fn(name, move |one: i64, other: I256| holds(&big(one), &other));
    }
}
