//! Strategies that come with Gauntlet. Each is the type of its `params`, whose doc comments document it.

mod dca;
mod liquidator;
mod rebalance;
mod stop_loss;

use gauntlet_defi::Names;
use gauntlet_gate::{Reply, Toolset, parse_args, schema_of};
use gauntlet_model::{Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Agent, Stop, Turn};

/// The builtins that need no one protocol's insides. To add one, give it a file and a line here.
pub fn general() -> Vec<Builtin> {
    vec![
        Builtin::new::<Hold>("hold"),
        Builtin::new::<dca::Dca>("dca"),
        Builtin::new::<rebalance::Rebalance>("rebalance"),
        Builtin::new::<liquidator::Liquidator>("liquidator"),
        Builtin::new::<stop_loss::StopLoss>("stop-loss"),
    ]
}

/// An agent that is read from its `params`, and checked before any episode runs.
pub trait Strategy: Agent + DeserializeOwned + JsonSchema + 'static {
    /// The write tools that it calls, as names or patterns.
    const TOOLS: &[&str];

    /// False if it meets pools through tools alone, or calls [`Turn::catch_up_pools`] first. They may then be deferred.
    #[doc(hidden)]
    const WATCHES_POOLS: bool = true;

    /// Finds what is wrong with its parameters.
    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem>;
}

type Make = fn(&Value, &Names, &Toolset) -> Result<Box<dyn Agent>, Problem>;

#[derive(Clone)]
pub struct Builtin {
    pub name: &'static str,
    /// The write tools that it calls, as names or patterns.
    pub tools: &'static [&'static str],
    /// The JSON Schema of its `params`, whose `description` is the strategy's own.
    pub schema: Value,
    #[doc(hidden)]
    pub watches_pools: bool,
    make: Make,
}

impl Builtin {
    pub fn new<S: Strategy>(name: &'static str) -> Self {
        let make: Make = |params, names, tools| {
            let strategy = parse_args::<S>(params)?;
            strategy.check(names, tools)?;
            Ok(Box::new(strategy))
        };
        Self { name, tools: S::TOOLS, schema: schema_of::<S>(), watches_pools: S::WATCHES_POOLS, make }
    }

    pub fn make(&self, params: &Value, names: &Names, tools: &Toolset) -> Result<Box<dyn Agent>, Problem> {
        (self.make)(params, names, tools)
    }
}

/// Does nothing: the yardstick for the others.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {}

impl Agent for Hold {
    fn act(&mut self, _: &mut Turn) -> Result<(), Stop> {
        Ok(())
    }
}

impl Strategy for Hold {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &[];

    fn check(&self, _: &Names, _: &Toolset) -> Result<(), Problem> {
        Ok(())
    }
}

pub fn weth() -> TokenName {
    TokenName("WETH".to_owned())
}

pub fn usdc() -> TokenName {
    TokenName("USDC".to_owned())
}

/// Checks a call that a strategy will make. `renamed` pairs an argument with the parameter that supplies it.
pub fn check_call(
    tool: &str,
    args: &Value,
    names: &Names,
    tools: &Toolset,
    renamed: &[(&str, &str)],
) -> Result<(), Problem> {
    tools.named(tool)?.check(args, names).map_err(|problem| {
        match renamed.iter().find(|(argument, _)| problem.path.to_string() == *argument) {
            Some((_, parameter)) => problem.moved_to(parameter),
            None => problem,
        }
    })
}

/// An amount that a strategy worked out, which tools round down to fit its token.
pub fn about(units: f64) -> String {
    format!("~{units:.18}")
}

/// Fails for a percentage that is not from 0% to 100%.
pub fn check_share(key: &str, share: Option<Percent>) -> Result<(), Problem> {
    share.map_or(Ok(()), |share| share.check_share(key))
}

/// The parameter `exchange` of a strategy that trades.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ExchangeName(pub Option<String>);

impl ExchangeName {
    /// Adds itself to a tool's arguments, if it was given.
    pub fn add_to(&self, mut args: Value) -> Value {
        if let Some(exchange) = &self.0 {
            args["exchange"] = exchange.as_str().into();
        }
        args
    }

    /// The arguments of a swap in its best pool.
    pub fn swap(&self, token: &str, amount: &str, for_token: &str) -> Value {
        self.add_to(
            json!({ "token_in": token, "token_out": for_token, "amount": amount, "fee_tier": "best" }),
        )
    }

    /// Checks that a strategy can trade between the tokens of two of its parameters.
    pub fn check_pair(
        &self,
        names: &Names,
        tools: &Toolset,
        (one_key, one): (&str, &TokenName),
        (other_key, other): (&str, &TokenName),
    ) -> Result<(), Problem> {
        let renamed = [("token_in", one_key), ("token_out", other_key)];
        check_call("swap", &self.swap(one, "all", other), names, tools, &renamed)
    }

    pub fn sell(&self, turn: &mut Turn, token: &str, amount: &str, for_token: &str) -> Result<Reply, Stop> {
        turn.call("swap", self.swap(token, amount, for_token))
    }
}
