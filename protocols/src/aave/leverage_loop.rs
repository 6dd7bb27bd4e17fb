//! A leveraged long, built by borrowing against what was bought with the last loan.

use gauntlet_agents::builtins::{ExchangeName, Strategy, about, check_call, usdc, weth};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::Names;
use gauntlet_defi::token::wrapped;
use gauntlet_gate::{Reply, Toolset};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Decimal, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::e_mode::{self, CategoryName};
use super::{Aave, POSITION};

/// By toolset. An e-mode lends so much that its rounds shrink slowly.
const MAX_ROUNDS: [usize; 2] = [30, 100];
/// A leverage that is under its target by more than this share has missed it.
const SHORTFALL: f64 = 0.01;

/// At its first turn, supplies its collateral to Aave, borrows, buys more and supplies that, until it has the leverage
/// or Aave lends no more, which is a caveat. Then it holds.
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
    /// As `category` for `aave_emode`. By default it takes the one that lends the most, if its grant has that tool. In
    /// toolset 1 the default is "none".
    #[serde(alias = "category")]
    #[schemars(with = "Option<String>", extend("format" = "category"))]
    emode: Option<CategoryName>,
    /// As for `swap`.
    #[serde(default)]
    exchange: ExchangeName,
}

impl Strategy for Loop {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["aave_supply", "aave_borrow", "aave_emode", "swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        if self.leverage.is_some_and(|leverage| leverage.to_f64() < 1.0) {
            return Err(Problem::new("leverage is 1 or more").at("leverage"));
        }
        for (key, token) in [("collateral", &self.collateral), ("debt", &self.debt)] {
            let args = json!({ "token": token, "amount": "all" });
            check_call("aave_supply", &args, names, tools, &[("token", key)])?;
        }
        if let Some(CategoryName(category)) = &self.emode {
            tools.named("aave_emode").map_err(|problem| problem.at("emode"))?;
            check_call(
                "aave_emode",
                &json!({ "category": category }),
                names,
                tools,
                &[("category", "emode")],
            )?;
        }
        self.exchange.check_pair(names, tools, ("debt", &self.debt), ("collateral", &self.collateral))
    }
}

impl Loop {
    /// Returns why it is in no e-mode, where it was meant to be in one or would do better there.
    fn enter_e_mode(&self, turn: &mut Turn, aave: &Aave) -> Result<Option<String>, Stop> {
        let category = match &self.emode {
            Some(CategoryName(name)) => name.clone(),
            None if turn.toolset().get("aave_emode").is_none() => return Ok(None),
            None => {
                let catalog = turn.catalog();
                let [collateral, debt] = [catalog.token(&self.collateral)?, catalog.token(&self.debt)?]
                    .map(|token| aave.reserve(wrapped(token.address)));
                let best = collateral
                    .zip(debt)
                    .map(|(collateral, debt)| e_mode::best_for(turn.view(), collateral, debt));
                let Some(best) = best.transpose()?.flatten() else { return Ok(None) };
                if !turn.may_call("aave_emode") {
                    return Ok(Some(format!(
                        "the e-mode \"{}\" lends more, and needs `aave_emode` in its grant",
                        best.label
                    )));
                }
                best.id.to_string()
            }
        };
        Ok(failure("aave_emode", turn.call("aave_emode", json!({ "category": category }))?))
    }

    /// What it has supplied and what it owes, in dollars.
    fn standing(turn: &mut Turn) -> Result<(f64, f64), Stop> {
        let portfolio = turn.portfolio()?;
        let worth =
            |kind| portfolio.at(POSITION, kind).filter_map(|holding| holding.usd(turn.prices())).sum::<f64>();
        Ok((worth(HoldingKind::Supplied), -worth(HoldingKind::Debt)))
    }

    /// Returns why it stopped, had it been short of its target.
    fn build(&self, turn: &mut Turn, aave: &Aave, target: f64) -> Result<String, Stop> {
        let me = turn.address();
        let max_rounds = MAX_ROUNDS[usize::from(turn.toolset().version() > 1)];
        for round in 0.. {
            if turn.balance(&self.collateral)? > 0.0 {
                let supply = json!({ "token": self.collateral, "amount": "all" });
                if let Some(why) = failure("aave_supply", turn.call("aave_supply", supply)?) {
                    return Ok(why);
                }
            }
            let (supplied, owed) = Self::standing(turn)?;
            let lacking = target * (supplied - owed) - supplied;
            let room = gauntlet_model::units_to_f64(aave.account(turn.view(), me)?.availableBorrowsBase, 8);
            let dollars = lacking.min(room * 0.99);
            if round == max_rounds || dollars <= supplied / 1_000.0 {
                break;
            }
            let amount = about(dollars / turn.price(&self.debt)?);
            let borrow = json!({ "token": self.debt, "amount": amount });
            if let Some(why) = failure("aave_borrow", turn.call("aave_borrow", borrow)?) {
                return Ok(why);
            }
            if let Some(why) =
                failure("swap", self.exchange.sell(turn, &self.debt, &amount, &self.collateral)?)
            {
                return Ok(why);
            }
        }
        Ok("Aave lends no more".to_owned())
    }
}

fn failure(tool: &str, reply: Reply) -> Option<String> {
    (!reply.is_ok()).then(|| format!("`{tool}` failed: {}", reply.reason.unwrap_or_default()))
}

impl Agent for Loop {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let catalog = turn.catalog();
        let Some(aave) = catalog.protocol::<Aave>().filter(|_| turn.step() == 0) else { return Ok(()) };
        let target = self.leverage.map_or(2.0, Decimal::to_f64);
        let no_e_mode = self.enter_e_mode(turn, aave)?;
        let stopped = self.build(turn, aave, target)?;
        let (supplied, owed) = Self::standing(turn)?;
        let reached = if supplied > 0.0 { supplied / (supplied - owed) } else { 0.0 };
        if reached < target * (1.0 - SHORTFALL) {
            let besides = no_e_mode.map(|why| format!("; {why}")).unwrap_or_default();
            turn.note_missed_target(&format!(
                "reached a leverage of {reached:.2}, and not {target}: {stopped}{besides}"
            ));
        } else if let Some(why) = no_e_mode.filter(|_| self.emode.is_some()) {
            turn.note_missed_target(&format!("is not in the e-mode that it was given: {why}"));
        }
        Ok(())
    }
}
