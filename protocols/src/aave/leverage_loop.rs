//! A leveraged long, built by borrowing against what was bought with the last loan.

use gauntlet_agents::builtins::{Strategy, about, check_call, check_pair, sell, usdc, weth};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::Names;
use gauntlet_gate::Toolset;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Decimal, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Aave, POSITION};

const MAX_ROUNDS: usize = 30;

/// At its first turn, supplies its collateral to Aave, borrows, buys more and supplies that, until it has the leverage
/// or Aave lends no more. Then it holds.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Loop {
    /// The token to be long of.
    #[serde(default = "weth")]
    collateral: TokenName,
    /// The token to borrow.
    #[serde(default = "usdc")]
    debt: TokenName,
    /// Collateral over equity (default 2).
    leverage: Option<Decimal>,
}

impl Strategy for Loop {
    const TOOLS: &[&str] = &["aave_supply", "aave_borrow", "swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        if self.leverage.is_some_and(|leverage| leverage.to_f64() < 1.0) {
            return Err(Problem::new("leverage is 1 or more").at("leverage"));
        }
        for (key, token) in [("collateral", &self.collateral), ("debt", &self.debt)] {
            let args = json!({ "token": token, "amount": "all" });
            check_call("aave_supply", &args, names, tools, &[("token", key)])?;
        }
        check_pair(names, tools, ("debt", &self.debt), ("collateral", &self.collateral))
    }
}

impl Agent for Loop {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let (catalog, me) = (turn.catalog(), turn.address());
        let Some(aave) = catalog.protocol::<Aave>().filter(|_| turn.step() == 0) else { return Ok(()) };
        for round in 0.. {
            if turn.balance(&self.collateral)? > 0.0
                && !turn.call("aave_supply", json!({ "token": self.collateral, "amount": "all" }))?.is_ok()
            {
                break;
            }
            let portfolio = turn.portfolio()?;
            let worth = |kind| {
                portfolio.at(POSITION, kind).filter_map(|holding| holding.usd(turn.prices())).sum::<f64>()
            };
            let supplied = worth(HoldingKind::Supplied);
            let owed = -worth(HoldingKind::Debt);
            let lacking = self.leverage.map_or(2.0, Decimal::to_f64) * (supplied - owed) - supplied;
            let room = gauntlet_model::units_to_f64(aave.account(turn.view(), me)?.availableBorrowsBase, 8);
            let dollars = lacking.min(room * 0.99);
            if round == MAX_ROUNDS || dollars <= supplied / 1_000.0 {
                break;
            }
            let amount = about(dollars / turn.price(&self.debt)?);
            if !turn.call("aave_borrow", json!({ "token": self.debt, "amount": amount }))?.is_ok()
                || !sell(turn, &self.debt, &amount, &self.collateral)?.is_ok()
            {
                break;
            }
        }
        Ok(())
    }
}
