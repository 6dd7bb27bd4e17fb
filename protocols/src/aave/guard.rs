//! Defending an Aave loan.

use alloy_primitives::U256;
use gauntlet_agents::builtins::{ExchangeName, Strategy};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::{Holding, Names, Token};
use gauntlet_gate::Toolset;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Decimal, Price, Problem, units_to_f64};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Aave, POOL, e_mode};

/// It aims a little past its target, or the next step's interest would set it off again.
const OVERSHOOT: f64 = 1.01;
/// What a dollar of collateral is expected to fetch.
const PROCEEDS: f64 = 0.995;
/// Rounding leaves less than this share of the debt in the wallet after a sale. It would fetch nothing.
const DUST: f64 = 1e-9;
const MAX_ROUNDS: usize = 60;

/// Keeps an Aave loan's health factor at a target by repaying: from its wallet first, then by selling collateral.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AaveGuard {
    /// The health factor to keep (default 1.5). Once under it, it repays to 1% above.
    target_health: Option<Decimal>,
    /// As for `swap`.
    #[serde(default)]
    exchange: ExchangeName,
}

impl AaveGuard {
    fn target(&self) -> f64 {
        self.target_health.map_or(1.5, Decimal::to_f64)
    }

    /// Makes one move towards the target. False if none is needed, or none can be made.
    fn defend(&self, turn: &mut Turn, aave: &Aave) -> Result<bool, Stop> {
        let portfolio = turn.portfolio()?;
        if portfolio.health_factor() >= self.target() {
            return Ok(false);
        }
        let me = turn.address();
        let account = aave.account(turn.view(), me)?;
        let debts = aave.by_value(turn.view(), &portfolio, HoldingKind::Debt)?;
        let health = units_to_f64(account.healthFactor, 18);
        let debt_usd = units_to_f64(account.totalDebtBase, 8);
        let Some(largest) = debts.first().filter(|_| health < self.target()) else { return Ok(false) };
        let goal = self.target() * OVERSHOOT;
        let in_wallet = |token: &Token| portfolio.total(HoldingKind::Wallet, token.address);

        if let Some(Holding { token, .. }) = debts.iter().find(|debt| !in_wallet(&debt.token).is_zero()) {
            let amount = worth(turn, aave, token, debt_usd * (1.0 - health / goal))?.min(in_wallet(token));
            return Ok(turn
                .call("aave_repay", json!({ "token": token.symbol, "amount": token.text(amount) }))?
                .is_ok());
        }

        let collaterals = aave.by_value(turn.view(), &portfolio, HoldingKind::Supplied)?;
        let Some((collateral, reserve)) =
            collaterals.first().and_then(|held| Some((held, aave.reserve(held.token.address)?)))
        else {
            return Ok(false);
        };
        let token = &collateral.token;
        let threshold = e_mode::threshold_for(turn.view(), me, reserve)?;
        let must_swap = *token != largest.token;
        // Withdrawing what it then cannot repay with would only make things worse.
        if !turn.may_call("aave_repay") || (must_swap && !turn.may_call("swap")) {
            return Ok(false);
        }
        let dust = if turn.toolset().version() > 1 {
            worth(turn, aave, token, debt_usd * DUST)?
        } else {
            U256::ZERO
        };
        if in_wallet(token) <= dust {
            let needed = debt_usd * (goal - health) / (goal * PROCEEDS - threshold);
            // Health dips between withdrawing and repaying, so only half of the slack is used at a time.
            let floor = turn.grant().min_health.map_or(1.0, Decimal::to_f64).max(1.0);
            let safe = debt_usd * (health - floor) / 2.0 / threshold;
            let amount = worth(turn, aave, token, needed.min(safe))?.min(collateral.raw);
            let withdraw = json!({ "token": token.symbol, "amount": token.text(amount) });
            return Ok(!amount.is_zero() && turn.call("aave_withdraw", withdraw)?.is_ok());
        }
        let amount =
            worth(turn, aave, token, debt_usd * (1.0 - health / goal) / PROCEEDS)?.min(in_wallet(token));
        Ok(self.exchange.sell(turn, &token.symbol, &token.text(amount), &largest.token.symbol)?.is_ok())
    }
}

/// The amount of a token that Aave's oracle values at so many dollars.
fn worth(turn: &mut Turn, aave: &Aave, token: &Token, usd: f64) -> Result<U256, Stop> {
    Ok(token.raw(usd / aave.price(turn.view(), token.address)?.map_or(f64::INFINITY, Price::to_f64)))
}

impl Strategy for AaveGuard {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["aave_repay", "aave_withdraw", "swap"];

    fn check(&self, names: &Names, _: &Toolset) -> Result<(), Problem> {
        if self.target() <= 1.0 {
            return Err(
                Problem::new("the target must be above 1, where liquidation starts").at("target_health")
            );
        }
        names.protocol::<Aave>("Aave pool", POOL).map(drop)
    }
}

impl Agent for AaveGuard {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let catalog = turn.catalog();
        let Some(aave) = catalog.protocol::<Aave>() else { return Ok(()) };
        for _ in 0..MAX_ROUNDS {
            if !self.defend(turn, aave)? {
                break;
            }
        }
        Ok(())
    }
}
