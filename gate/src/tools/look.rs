//! `portfolio` and `price`.

use gauntlet_chain::{ChainError, View};
use gauntlet_defi::Names;
use gauntlet_defi::token::wrapped;
use gauntlet_model::{Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{AgentAccount, Arguments, CapsLeft, ReadContext, ReadTool, Refusal, SharedState};

/// What the agent has and owes, valued at reference prices.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Portfolio {}

impl Arguments for Portfolio {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "address, net_worth_usd, health_factor (null with no debt), holdings, caps_left (if the grant has caps)";

    fn check(&self, _: &Names) -> Result<(), Problem> {
        Ok(())
    }
}

impl ReadTool for Portfolio {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        Ok(portfolio_json(context.chain, context.shared, context.account)?)
    }
}

/// What the `portfolio` tool gives.
pub fn portfolio_json(
    chain: &mut dyn View,
    shared: &SharedState,
    account: &AgentAccount,
) -> Result<Value, ChainError> {
    let portfolio = account.portfolio(chain, shared)?;
    let holdings = portfolio.holdings.iter().map(|holding| {
        json!({
            "token": holding.token.symbol,
            "kind": holding.kind.as_str(),
            "position": holding.position,
            "amount": holding.token.text(holding.raw),
            "usd": holding.usd(&shared.prices),
        })
    });
    let mut told = json!({
        "address": account.address(),
        "net_worth_usd": account.net_worth(&portfolio, &shared.prices),
        "health_factor": portfolio.health_factor(),
        "holdings": holdings.collect::<Value>(),
    });
    if let Some(left) = CapsLeft::of(chain, shared, account)? {
        told["caps_left"] = json!(left);
    }
    Ok(told)
}

/// A token's price in dollars: the market's, and the one that protocols see.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Price {
    /// A symbol or an address.
    token: TokenName,
}

impl Arguments for Price {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "token, price, oracle, oracle_age (in seconds); each is null where there is none";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        names.token("token", &self.token).map(drop)
    }
}

impl ReadTool for Price {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        let token = context.names().token("token", &self.token)?;
        let oracle = context.shared.catalog.oracle_price(context.chain, wrapped(token.address))?;
        let [price, oracle] = [context.shared.prices.get(token.address), oracle]
            .map(|price| price.map(|price| price.to_string()));
        let updated = context.shared.oracles.updated_at(context.chain, wrapped(token.address))?;
        let age = updated.map(|time| context.chain.block().time.saturating_sub(time));
        Ok(json!({ "token": token.symbol, "price": price, "oracle": oracle, "oracle_age": age }))
    }
}
