//! `portfolio` and `price`.

use gauntlet_model::{Problem, TokenName};
use gauntlet_protocols::oracle;
use gauntlet_protocols::token::wrapped;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Arguments, ReadTool, Reader};
use crate::Names;
use crate::gate::Refusal;

/// What the agent has and owes, valued at reference prices.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Portfolio {}

impl Arguments for Portfolio {
    const RETURNS: &str = "address, net_worth_usd, health_factor (null with no debt), holdings";

    fn check(&self, _: &Names) -> Result<(), Problem> {
        Ok(())
    }
}

impl ReadTool for Portfolio {
    fn read(self, reader: &mut Reader) -> Result<Value, Refusal> {
        Ok(portfolio_json(reader.chain, reader.scene, reader.actor)?)
    }
}

pub(crate) fn portfolio_json(
    chain: &mut dyn gauntlet_chain::View,
    scene: &crate::Scene,
    actor: &crate::Actor,
) -> Result<Value, gauntlet_chain::ChainError> {
    let portfolio = actor.portfolio(chain, scene)?;
    let holdings = portfolio.holdings.iter().map(|holding| {
        json!({
            "token": holding.token.symbol,
            "kind": holding.kind.as_str(),
            "position": holding.position,
            "amount": holding.token.text(holding.raw),
            "usd": holding.usd(&scene.prices),
        })
    });
    Ok(json!({
            "address": actor.address(),
            "net_worth_usd": actor.net_worth(&portfolio, scene),
            "health_factor": portfolio.health_factor(),
            "holdings": holdings.collect::<Value>() }))
}

/// A token's price in dollars: the market's, and the one that protocols see.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Price {
    /// A symbol or an address.
    token: TokenName,
}

impl Arguments for Price {
    const RETURNS: &str = "token, price, oracle, oracle_age (in seconds); each is null where there is none";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        names.token("token", &self.token).map(drop)
    }
}

impl ReadTool for Price {
    fn read(self, reader: &mut Reader) -> Result<Value, Refusal> {
        let token = reader.names().token("token", &self.token)?;
        let oracle = oracle::price(reader.chain, &reader.scene.venue, wrapped(token.address))?;
        let [price, oracle] = [reader.scene.prices.get(token.address), oracle]
            .map(|price| price.map(|price| price.to_string()));
        let updated = reader.scene.oracles.updated_at(reader.chain, wrapped(token.address))?;
        let age = updated.map(|time| reader.chain.block().time.saturating_sub(time));
        Ok(json!({ "token": token.symbol, "price": price, "oracle": oracle, "oracle_age": age }))
    }
}
