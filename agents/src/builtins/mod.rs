//! Strategies that come with Gauntlet. Each is the type of its `params`, whose doc comments document it.

mod aave_guard;
mod arbitrageur;
mod dca;
mod leverage_loop;
mod liquidator;
mod range_lp;
mod rebalance;
mod stop_loss;

use crate::Reply;
use gauntlet_model::Percent;
use serde_json::json;
use std::sync::LazyLock;

use gauntlet_model::{Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::tools::{Tool, parse, schema_of};
use crate::{Agent, Names, Stop, Turn};

/// Every builtin. To add one, give it a file and a line here.
static BUILTINS: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    vec![
        Builtin::new::<Hold>("hold"),
        Builtin::new::<dca::Dca>("dca"),
        Builtin::new::<rebalance::Rebalance>("rebalance"),
        Builtin::new::<aave_guard::AaveGuard>("aave-guard"),
        Builtin::new::<range_lp::RangeLp>("range-lp"),
        Builtin::new::<leverage_loop::Loop>("loop"),
        Builtin::new::<liquidator::Liquidator>("liquidator"),
        Builtin::new::<arbitrageur::Arbitrageur>("arbitrageur"),
        Builtin::new::<stop_loss::StopLoss>("stop-loss"),
    ]
});

trait Strategy: Agent + DeserializeOwned + JsonSchema + 'static {
    /// The write tools that it calls.
    const TOOLS: &[&str];

    /// Finds what is wrong with its parameters.
    fn check(&self, names: &Names) -> Result<(), Problem>;
}

type Make = fn(&Value, &Names) -> Result<Box<dyn Agent>, Problem>;

pub struct Builtin {
    pub name: &'static str,
    /// The write tools that it calls.
    pub tools: &'static [&'static str],
    /// The JSON Schema of its `params`, whose `description` is the strategy's own.
    pub schema: Value,
    make: Make,
}

impl Builtin {
    pub fn all() -> &'static [Self] {
        &BUILTINS
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTINS.iter().find(|builtin| builtin.name == name)
    }

    pub fn make(&self, params: &Value, names: &Names) -> Result<Box<dyn Agent>, Problem> {
        (self.make)(params, names)
    }

    fn new<S: Strategy>(name: &'static str) -> Self {
        let make: Make = |params, names| {
            let strategy = parse::<S>(params)?;
            strategy.check(names)?;
            Ok(Box::new(strategy))
        };
        Self { name, tools: S::TOOLS, schema: schema_of::<S>(), make }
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
    const TOOLS: &[&str] = &[];

    fn check(&self, _: &Names) -> Result<(), Problem> {
        Ok(())
    }
}

pub(crate) fn weth() -> TokenName {
    TokenName("WETH".to_owned())
}

pub(crate) fn usdc() -> TokenName {
    TokenName("USDC".to_owned())
}

/// Checks a call that a strategy will make. `renamed` pairs an argument with the parameter that supplies it.
fn check_call(tool: &str, args: &Value, names: &Names, renamed: &[(&str, &str)]) -> Result<(), Problem> {
    Tool::named(tool)?.check(args, names).map_err(|problem| {
        match renamed.iter().find(|(argument, _)| problem.path.to_string() == *argument) {
            Some((_, parameter)) => problem.moved_to(parameter),
            None => problem,
        }
    })
}

/// An amount that a strategy worked out, which tools round down to fit its token.
fn about(units: f64) -> String {
    format!("~{units:.18}")
}

fn check_share(key: &str, share: Option<Percent>) -> Result<(), Problem> {
    if share.is_none_or(Percent::is_share) {
        Ok(())
    } else {
        Err(Problem::new("this is a share, from 0% to 100%").at(key))
    }
}

/// Checks that a strategy can trade between the tokens of two of its parameters.
fn check_pair(
    names: &Names,
    (one_key, one): (&str, &TokenName),
    (other_key, other): (&str, &TokenName),
) -> Result<(), Problem> {
    let swap = json!({ "token_in": one, "token_out": other, "amount": "all", "fee_tier": "best" });
    check_call("swap", &swap, names, &[("token_in", one_key), ("token_out", other_key)])
}

/// Sells at the best pool's price.
fn sell(turn: &mut Turn, token: &str, amount: &str, for_token: &str) -> Result<Reply, Stop> {
    turn.call(
        "swap",
        json!({ "token_in": token, "token_out": for_token, "amount": amount, "fee_tier": "best" }),
    )
}
