//! Liquidating others.

use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Strategy, sell};
use crate::{Agent, Names, Stop, Turn};
use gauntlet_model::record::HoldingKind;
use gauntlet_protocols::morpho::Morpho;
use gauntlet_protocols::{Holding, Loan};

/// Liquidates any unhealthy loan on Aave or Morpho, with the tokens in its wallet. The keeper comes first, unless the
/// scenario has `keeper = "last"` or `"none"`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Liquidator {
    /// Addresses or agents to watch (default: every other agent).
    borrowers: Option<Vec<String>>,
    /// Whether to sell the collateral at once, for the token that was repaid (default true).
    sell: Option<bool>,
}

impl Strategy for Liquidator {
    const TOOLS: &[&str] = &["aave_liquidate", "morpho_liquidate", "swap"];

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.borrowers
            .iter()
            .flatten()
            .try_for_each(|name| names.address(name).map(drop).map_err(|problem| problem.at("borrowers")))
    }
}

impl Agent for Liquidator {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let others = || {
            turn.names()
                .cast
                .iter()
                .filter(|(_, address)| *address != turn.address())
                .map(|(name, _)| name.to_string())
                .collect()
        };
        for borrower in self.borrowers.clone().unwrap_or_else(others) {
            let (venue, address) = (turn.venue(), turn.names().address(&borrower)?);
            let theirs = turn.look(|chain, scene, _| venue.portfolio(chain, address, &scene.prices))?;
            for Loan { position, .. } in theirs.loans.iter().filter(|loan| loan.health < Loan::SAFE) {
                let market = venue
                    .protocol::<Morpho>()
                    .and_then(|morpho| morpho.markets().iter().find(|market| market.position == *position));
                let size = |holding: &&Holding| holding.usd(turn.prices()).unwrap_or_default().abs();
                let largest = |kind| {
                    theirs
                        .at(position, kind)
                        .max_by(|one, other| size(one).total_cmp(&size(other)))
                        .map(|holding| &holding.token.symbol)
                };
                let pledged = if market.is_some() { HoldingKind::Collateral } else { HoldingKind::Supplied };
                let (Some(collateral), Some(debt)) = (largest(pledged), largest(HoldingKind::Debt)) else {
                    continue;
                };
                if turn.balance(debt)? == 0.0 {
                    continue;
                }
                let reply = match market {
                    Some(market) => turn.call("morpho_liquidate", json!({ "market": market.name, "borrower": borrower, "amount": "all" }))?,
                    None => turn.call("aave_liquidate", json!({ "borrower": borrower, "collateral": collateral, "debt": debt, "amount": "all" }))?,
                };
                if let Some(received) = reply.result["collateral_received"]
                    .as_str()
                    .filter(|_| self.sell != Some(false) && collateral != debt)
                {
                    sell(turn, collateral, received, debt)?;
                }
            }
        }
        Ok(())
    }
}
