//! `morpho_leverage`. Morpho's flash loans are free.

use alloy_primitives::{Address, Bytes, U256};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::view;
use gauntlet_defi::{Names, raw_amount};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Decimal, Percent, Problem, units_to_f64};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::adapter::IAuthorization;
use super::tools::market;
use super::{IMorpho, MORPHO, Market, Stake};
use crate::exchange::FeeTier;
use crate::leverage::{self, BALANCE, Direction, Loan, Move, RUNNER, Steps, Target};

/// Takes the agent's loan in a Morpho market up or down to a leverage, with one flash loan and one swap.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Leverage {
    /// Collateral and loan token, as in "WETH/USDC", or the market's id.
    #[schemars(extend("format" = "market"))]
    market: String,
    /// Collateral over equity, at the lender's prices. 1 repays all the debt.
    #[serde(alias = "target")]
    #[schemars(extend("x-role" = "leverage"))]
    leverage: Decimal,
    /// Collateral to add from the wallet first: whole tokens, or a share of its balance (default: none).
    amount: Option<Amount>,
    /// As for `swap`.
    #[schemars(extend("format" = "exchange"))]
    exchange: Option<String>,
    /// As for `swap` (default "best").
    fee_tier: Option<FeeTier>,
    /// As for `swap` (default 5%).
    max_slippage: Option<Percent>,
}

impl Leverage {
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(&'a Market, Target<'a>), Problem> {
        let market = market(names, &self.market)?;
        raw_amount(&market.collateral, self.amount.unwrap_or(Amount::ALL), U256::ZERO)?;
        let venue = (self.exchange.as_deref(), self.fee_tier.as_ref());
        Ok((
            market,
            Target::new(names, [&market.collateral, &market.loan], self.leverage, venue, self.max_slippage)?,
        ))
    }
}

impl Arguments for Leverage {
    const RETURNS: &str = leverage::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }
}

impl WriteTool for Leverage {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (market, target) = self.resolve(&wallet.names())?;
        let me = wallet.address();
        let added = self.amount.map(|amount| wallet.payable(&market.collateral, amount)).transpose()?;
        let (stake, mut loan) = loan_of(wallet, market)?;
        loan.collateral += added.unwrap_or_default();
        let planned = target.plan(wallet.view(), loan, 0.0)?;
        if let Some(assets) = added {
            let pledge = IMorpho::supplyCollateralCall {
                params: market.params.clone(),
                assets,
                onBehalf: me,
                data: Bytes::new(),
            };
            wallet.paying(&market.collateral, MORPHO, assets, |wallet| {
                wallet.send(MORPHO, &pledge).map(drop)
            })?;
        }
        if let Some(planned) = planned {
            let question = IAuthorization::isAuthorizedCall { authorizer: me, authorized: RUNNER };
            let authorize =
                |is| IAuthorization::setAuthorizationCall { authorized: RUNNER, newIsAuthorized: is };
            if !view(wallet.view(), MORPHO, &question)? {
                wallet.send(MORPHO, &authorize(true))?;
            }
            let run = steps(market, &stake, &planned, me).run();
            wallet.then_always(
                |wallet| wallet.send(RUNNER, &run).map(drop),
                |wallet| wallet.send(MORPHO, &authorize(false)).map(drop),
            )?;
        }
        let (stake, loan) = loan_of(wallet, market)?;
        let health = market.health(wallet.view(), &stake)?.map(|health| units_to_f64(health, 18));
        Ok(loan.describe([&market.collateral, &market.loan], health))
    }

    fn stage(chain: &mut dyn Chain) -> Result<(), ChainError> {
        leverage::install_runner(chain)
    }
}

fn loan_of(wallet: &mut Wallet, market: &Market) -> Result<(Stake, Loan), Refusal> {
    let me = wallet.address();
    let stake = market.stake(wallet.view(), me)?;
    Ok((
        stake,
        Loan { collateral: stake.collateral, debt: stake.debt, price: market.oracle_ratio(wallet.view())? },
    ))
}

fn steps(market: &Market, stake: &Stake, planned: &Move, me: Address) -> Steps {
    let (collateral, loan) = (market.collateral.address, market.loan.address);
    let Move { direction, route, sold: assets, min_out } = planned;
    let (assets, none) = (*assets, U256::ZERO);
    let params = || market.params.clone();
    let repay = |assets, shares| IMorpho::repayCall {
        params: params(),
        assets,
        shares,
        onBehalf: me,
        data: Bytes::new(),
    };
    let (sold, bought) = if *direction == Direction::Up { (loan, collateral) } else { (collateral, loan) };

    let swapped = Steps::default().swap(route, assets, *min_out).approve(bought, MORPHO, U256::MAX);
    let withdraw =
        IMorpho::withdrawCollateralCall { params: params(), assets, onBehalf: me, receiver: RUNNER };
    let within = match direction {
        Direction::Up => {
            let pledge = IMorpho::supplyCollateralCall {
                params: params(),
                assets: BALANCE,
                onBehalf: me,
                data: Bytes::new(),
            };
            let borrow = IMorpho::borrowCall {
                params: params(),
                assets,
                shares: none,
                onBehalf: me,
                receiver: RUNNER,
            };
            swapped.with_all(collateral, MORPHO, &pledge).call(MORPHO, &borrow)
        }
        Direction::Down => swapped.with_all(loan, MORPHO, &repay(BALANCE, none)).call(MORPHO, &withdraw),
        Direction::Out => swapped.call(MORPHO, &repay(none, stake.debt_shares)).call(MORPHO, &withdraw),
    };
    let data = within.approve(sold, MORPHO, assets).encoded();
    Steps::default()
        .call(MORPHO, &IMorpho::flashLoanCall { token: sold, assets, data })
        .sweep([collateral, loan], me)
}
