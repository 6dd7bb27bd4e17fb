//! Liquidating others.

use gauntlet_defi::{Holding, Loan, Names};
use gauntlet_gate::Toolset;
use gauntlet_model::Problem;
use gauntlet_model::record::HoldingKind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::builtins::{ExchangeName, Strategy};
use crate::{Agent, Stop, Turn};

/// Liquidates any unhealthy loan, with any lender, with the tokens in its wallet. The keeper comes first, unless the
/// scenario has `keeper = "last"` or `"none"`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Liquidator {
    /// Addresses or agents to watch (default: every other agent, and the scenario's `[borrowers]`).
    borrowers: Option<Vec<String>>,
    /// Whether to sell the collateral at once, for the token that was repaid (default true).
    sell: Option<bool>,
    /// As for `swap`.
    #[serde(default)]
    exchange: ExchangeName,
}

impl Strategy for Liquidator {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["*_liquidate", "swap"];

    fn check(&self, names: &Names, _: &Toolset) -> Result<(), Problem> {
        self.borrowers
            .iter()
            .flatten()
            .try_for_each(|name| names.address(name).map(drop).map_err(|problem| problem.at("borrowers")))
    }
}

impl Agent for Liquidator {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let others = || {
            let others = turn.names().agents().iter().filter(|(_, address)| *address != turn.address());
            let mut others: Vec<String> = others.map(|(name, _)| name.to_string()).collect();
            others.extend(turn.catalog().borrowers().iter().map(ToString::to_string));
            others
        };
        for borrower in self.borrowers.clone().unwrap_or_else(others) {
            let catalog = turn.catalog();
            let address = turn.names().address(&borrower)?;
            let theirs = turn.look(|chain, shared, _| catalog.portfolio(chain, address, &shared.prices))?;
            for Loan { position, .. } in theirs.loans.iter().filter(|loan| loan.health < Loan::SAFE) {
                let mut lenders = catalog.lenders();
                let Some((lender, pledged)) =
                    lenders.find_map(|lender| Some((lender, lender.collateral_kind(position)?)))
                else {
                    continue;
                };
                let size = |holding: &&Holding| holding.usd(turn.prices()).unwrap_or_default().abs();
                let largest = |kind| {
                    theirs
                        .at(position, kind)
                        .max_by(|one, other| size(one).total_cmp(&size(other)))
                        .map(|holding| &holding.token)
                };

                let (Some(collateral), Some(debt)) = (largest(pledged), largest(HoldingKind::Debt)) else {
                    continue;
                };
                if turn.balance(&debt.symbol)? == 0.0 {
                    continue;
                }
                let call = lender.liquidation_call(position, &borrower, collateral, debt);
                let reply = turn.call(&call.tool, call.args)?;
                if let Some(received) = reply.result["collateral_received"]
                    .as_str()
                    .filter(|_| self.sell != Some(false) && collateral != debt)
                {
                    self.exchange.sell(turn, &collateral.symbol, received, &debt.symbol)?;
                }
            }
        }
        Ok(())
    }
}
