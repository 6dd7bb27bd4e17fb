//! Taking a loan to a target leverage in one flash loan: the sums that the lenders' leverage tools share.

mod steps;

use alloy_primitives::U256;
use gauntlet_chain::View;
use gauntlet_defi::{Names, Token};
use gauntlet_gate::Refusal;
use gauntlet_model::{Decimal, Percent, Problem};
use serde_json::{Value, json};

pub(crate) use self::steps::{BALANCE, RUNNER, Steps, abi, install_runner};
use crate::exchange::{FeeTier, Route, Routes, USUAL_SLIPPAGE, Venue, check_slippage};

pub(crate) const RETURNS: &str =
    "leverage, collateral, debt (the amounts afterwards), health_factor (null with no debt)";
/// A swap's price depends on its size, which depends on that price.
const ROUNDS: usize = 8;
/// A target that is nearer than this, as a share of the leverage, is reached already.
const CLOSE_ENOUGH: f64 = 1e-4;
/// How much more is sold than repaying everything needs at the quoted price. What is left goes to the wallet.
const FULL_REPAYMENT_MARGIN: f64 = 1.002;

/// One collateral and one debt, in raw units.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    pub collateral: U256,
    pub debt: U256,
    /// Of the collateral in the debt's token, by the lender's oracle.
    pub price: f64,
}

impl Loan {
    /// Collateral over equity. `None` if there is no equity.
    pub fn leverage(self) -> Option<f64> {
        let worth = f64::from(self.collateral) * self.price;
        Some(worth / (worth - f64::from(self.debt)))
            .filter(|leverage| leverage.is_finite() && *leverage > 0.0)
    }

    pub fn describe(self, [collateral, debt]: [&Token; 2], health: Option<f64>) -> Value {
        json!({
            "leverage": self.leverage(), "collateral": collateral.text(self.collateral), "debt": debt.text(self.debt),
            "health_factor": health,
        })
    }
}

/// What a flash loan is to do. It is of the token that is sold.
pub(crate) struct Move<'a> {
    pub direction: Direction,
    pub route: Route<'a>,
    pub sold: U256,
    pub min_out: U256,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    /// Sell borrowed tokens for more collateral.
    Up,
    /// Sell collateral to repay some of the debt.
    Down,
    /// Likewise, and all of it.
    Out,
}

/// A tool's arguments, resolved.
pub(crate) struct Target<'a> {
    leverage: f64,
    slippage: Percent,
    /// From the debt's token to the collateral, and back.
    routes: [Routes<'a>; 2],
}

impl<'a> Target<'a> {
    pub fn new(
        names: &Names<'a>,
        [collateral, debt]: [&Token; 2],
        leverage: Decimal,
        (exchange, fee_tier): (Option<&str>, Option<&FeeTier>),
        max_slippage: Option<Percent>,
    ) -> Result<Self, Problem> {
        if !(1.0..=1_000.0).contains(&leverage.to_f64()) {
            return Err(Problem::new("leverage is from 1, which is no debt, to 1,000").at("leverage"));
        }
        check_slippage(max_slippage)?;
        let venue = Venue { exchange, fee_tier, hook: None };
        let along = |path: [&Token; 2]| {
            Routes::along(names, &path, venue, false).map_err(|problem| {
                match problem.path.to_string().as_str() {
                    "token_out" => Problem::new(problem.message),
                    _ => problem,
                }
            })
        };
        let routes = [along([debt, collateral])?, along([collateral, debt])?];
        Ok(Self { leverage: leverage.to_f64(), slippage: max_slippage.unwrap_or(USUAL_SLIPPAGE), routes })
    }

    /// `None` if the loan is there already. `premium` is the share that a flash loan of the collateral costs.
    pub fn plan(&self, chain: &mut dyn View, loan: Loan, premium: f64) -> Result<Option<Move<'a>>, Refusal> {
        if loan.collateral.is_zero() {
            return Err(Refusal::Reverted(
                "there is no collateral there; give an `amount`, or supply some first".to_owned(),
            ));
        }
        let no_equity = || Refusal::Reverted("the debt is worth more than the collateral".to_owned());
        let now = loan.leverage().ok_or_else(no_equity)?;
        let target = self.leverage;
        let (worth, debt) = (f64::from(loan.collateral) * loan.price, f64::from(loan.debt));
        let direction = match target {
            _ if target == 1.0 && debt > 0.0 => Direction::Out,
            _ if (target / now - 1.0).abs() < CLOSE_ENOUGH => return Ok(None),
            _ if target > now => Direction::Up,
            _ => Direction::Down,
        };
        // The amount to sell, were each raw unit of it to fetch `rate`.
        let needed = |rate: f64| match direction {
            Direction::Up => {
                (target * (worth - debt) - worth) / (target - (target - 1.0) * rate * loan.price)
            }
            Direction::Down => {
                (worth - target * (worth - debt))
                    / (target * rate - (target - 1.0) * loan.price * (1.0 + premium))
            }
            Direction::Out => debt * FULL_REPAYMENT_MARGIN / rate + 1.0 / rate,
        };
        let routes = &self.routes[usize::from(direction != Direction::Up)];
        let fair_rate = if direction == Direction::Up { 1.0 / loan.price } else { loan.price };
        let raw = |amount: f64| U256::saturating_from(amount.max(1.0).ceil());
        let mut sold = raw(needed(fair_rate).abs());
        let route = routes.best(chain, sold)?.clone();
        for _ in 0..ROUNDS {
            let out = route.quote(chain, sold)?.map(|quote| quote.amount_out).unwrap_or_default();
            let amount = needed(f64::from(out) / f64::from(sold));
            let is_affordable =
                direction == Direction::Up || amount * (1.0 + premium) <= f64::from(loan.collateral);
            if !(amount.is_finite() && amount > 0.0 && is_affordable) {
                return Err(Refusal::Reverted(format!(
                    "no one swap on {} takes the leverage from {now:.2} to {target}: the pool is too thin, or too far from the lender's price",
                    route.exchange()
                )));
            }
            sold = raw(amount);
        }
        let at_spot = route.spot_output(chain, sold)?;
        let least = at_spot - self.slippage.of(at_spot);
        let min_out = if direction == Direction::Out { least.max(loan.debt) } else { least };
        Ok(Some(Move { direction, route, sold, min_out }))
    }
}
