//! `aave_leverage`. On the way up the flash loan stays open as the debt, and so costs nothing. On the way down it is of the
//! collateral, and costs Aave's premium.

use alloy_primitives::U256;
use gauntlet_agents::builtins::{usdc, weth};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::view;
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Names, Prices, Token};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Decimal, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::tools::{aave, health, listed, with_room};
use super::{IPool, POOL, Reserve, VARIABLE_RATE};
use crate::exchange::FeeTier;
use crate::leverage::{self, BALANCE, Direction, Loan, Move, RUNNER, Steps, Target};

/// Takes the agent's Aave loan of one token against another up or down to a leverage, with one flash loan and one swap.
/// Other tokens that it supplies or owes are left as they are, and do not count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Leverage {
    /// The token to be long of.
    #[serde(default = "weth")]
    collateral: TokenName,
    /// The token to borrow.
    #[serde(default = "usdc")]
    debt: TokenName,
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

/// The reserves of the collateral and the debt.
type Reserves<'a> = [&'a Reserve; 2];

impl Leverage {
    /// With the collateral as it was named, which may be ETH.
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(&'a Token, Reserves<'a>, Target<'a>), Problem> {
        let (named, collateral) =
            listed(names, "collateral", &self.collateral, self.amount.unwrap_or(Amount::ALL))?;
        let (_, debt) = listed(names, "debt", &self.debt, Amount::ALL)?;
        let venue = (self.exchange.as_deref(), self.fee_tier.as_ref());
        let target =
            Target::new(names, [&collateral.token, &debt.token], self.leverage, venue, self.max_slippage)?;
        Ok((named, [collateral, debt], target))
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
        let (named, reserves, target) = self.resolve(&wallet.names())?;
        let added = self.amount.map(|amount| wallet.payable(named, amount)).transpose()?;
        let mut loan = loan_of(wallet, reserves)?;
        loan.collateral += added.unwrap_or_default();
        let premium = view(wallet.view(), POOL, &IPool::FLASHLOAN_PREMIUM_TOTALCall {})?;
        let planned = target.plan(wallet.view(), loan, premium as f64 / 1e4)?;
        if let Some(amount) = added {
            let supply = IPool::supplyCall {
                asset: reserves[0].token.address,
                amount,
                onBehalfOf: wallet.address(),
                referralCode: 0,
            };
            wallet.paying(named, POOL, amount, |wallet| wallet.send(POOL, &supply).map(drop))?;
        }
        match planned {
            Some(planned) if planned.direction == Direction::Up => lever_up(wallet, reserves, &planned)?,
            Some(planned) => lever_down(wallet, reserves, &planned, U256::from(premium))?,
            None => {}
        }
        Ok(loan_of(wallet, reserves)?.describe(reserves.map(|reserve| &reserve.token), health(wallet)?))
    }

    fn stage(chain: &mut dyn Chain) -> Result<(), ChainError> {
        leverage::install_runner(chain)
    }
}

fn loan_of(wallet: &mut Wallet, [collateral, debt]: Reserves) -> Result<Loan, Refusal> {
    let (aave, me) = (aave(&wallet.names())?, wallet.address());
    let mut prices = Vec::new();
    for token in [collateral, debt].map(|reserve| reserve.token.address) {
        prices.extend(aave.price(wallet.view(), token)?.map(|price| (token, price)));
    }
    let price = Prices::from_iter(prices).raw_ratio(&collateral.token, &debt.token);
    Ok(Loan {
        collateral: collateral.supplied(wallet.view(), me)?,
        debt: debt.debt(wallet.view(), me)?,
        price: price.ok_or_else(|| {
            Refusal::Reverted("Aave's oracle has no price for one of the tokens".to_owned())
        })?,
    })
}

fn lever_up(wallet: &mut Wallet, [collateral, debt]: Reserves, planned: &Move) -> Result<(), Refusal> {
    let me = wallet.address();
    let asset = collateral.token.address;
    let steps = Steps::default()
        .swap(&planned.route, planned.sold, planned.min_out)
        .approve(asset, POOL, U256::MAX)
        .with_all(asset, POOL, &IPool::supplyCall { asset, amount: BALANCE, onBehalfOf: me, referralCode: 0 })
        .sweep([asset, debt.token.address], me);
    let flash_loan = IPool::flashLoanCall {
        receiver: RUNNER,
        assets: vec![debt.token.address],
        amounts: vec![planned.sold],
        interestRateModes: vec![VARIABLE_RATE],
        onBehalfOf: me,
        params: steps.encoded(),
        referralCode: 0,
    };
    let room = debt.lendable(wallet.view())?;
    with_room(wallet.send(POOL, &flash_loan).map(drop), &debt.token, planned.sold, Some(room))
}

/// `premium` is in hundredths of a percent.
fn lever_down(
    wallet: &mut Wallet,
    [collateral, debt]: Reserves,
    planned: &Move,
    premium: U256,
) -> Result<(), Refusal> {
    let me = wallet.address();
    let (asset, owed) = (collateral.token.address, debt.token.address);
    let due = planned.sold + (planned.sold * premium).div_ceil(U256::from(10_000));
    // A transfer of the receipt may round down.
    let value = due + U256::from(2);
    let repay =
        IPool::repayCall { asset: owed, amount: BALANCE, interestRateMode: VARIABLE_RATE, onBehalfOf: me };
    let within = Steps::default()
        .swap(&planned.route, planned.sold, planned.min_out)
        .approve(owed, POOL, U256::MAX)
        .with_all(owed, POOL, &repay)
        .call(collateral.a_token, &IErc20::transferFromCall { from: me, to: RUNNER, value })
        .call(POOL, &IPool::withdrawCall { asset, amount: U256::MAX, to: RUNNER })
        .approve(asset, POOL, due);
    let flash_loan = IPool::flashLoanSimpleCall {
        receiver: RUNNER,
        asset,
        amount: planned.sold,
        params: within.encoded(),
        referralCode: 0,
    };
    let run = Steps::default().call(POOL, &flash_loan).sweep([asset, owed], me).run();

    wallet.send(collateral.a_token, &IErc20::approveCall { spender: RUNNER, value })?;
    wallet.then_always(
        |wallet| wallet.send(RUNNER, &run).map(drop),
        |wallet| {
            let left = view(
                wallet.view(),
                collateral.a_token,
                &IErc20::allowanceCall { owner: me, spender: RUNNER },
            )?;
            if left.is_zero() { Ok(()) } else { wallet.approve(collateral.a_token, RUNNER, U256::ZERO) }
        },
    )
}
