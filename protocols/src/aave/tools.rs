//! The `aave_*` tools. Each takes ETH too, which it wraps or unwraps.

use alloy_primitives::{Address, U256, U512};
use gauntlet_chain::if_stored;
use gauntlet_defi::abi::event;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Names, Token, raw_amount};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Aave, IPool, POOL, Reserve, VARIABLE_RATE, without_dust};

pub(super) fn listed<'a>(
    names: &Names<'a>,
    key: &str,
    name: &str,
    amount: Amount,
) -> Result<(&'a Token, &'a Reserve), Problem> {
    let token = names.token_for(key, name, amount)?;
    let reserve = aave(names)?.reserve(wrapped(token.address));
    Ok((
        token,
        reserve.ok_or_else(|| Problem::new(format!("Aave has no reserve of {}", token.symbol)).at(key))?,
    ))
}

pub(super) fn aave<'a>(names: &Names<'a>) -> Result<&'a Aave, Problem> {
    names.protocol("Aave pool", POOL)
}

/// `None` with no debt.
pub(super) fn health(wallet: &mut Wallet) -> Result<Option<f64>, Refusal> {
    let me = wallet.address();
    let health = aave(&wallet.names())?.account(wallet.view(), me)?.healthFactor;
    Ok((health != U256::MAX).then(|| gauntlet_model::units_to_f64(health, 18)))
}

fn outcome(wallet: &mut Wallet, token: &Token, moved: U256) -> Result<Value, Refusal> {
    Ok(json!({ "token": token.symbol, "amount": token.text(moved), "health_factor": health(wallet)? }))
}

/// Adds the room that is left to the reason of a call that asked for more.
pub(super) fn with_room<T>(
    done: Result<T, Refusal>,
    token: &Token,
    asked: U256,
    room: Option<U256>,
) -> Result<T, Refusal> {
    match (done, room) {
        (Err(Refusal::Reverted(reason)), Some(room)) if asked > room => {
            Err(Refusal::Reverted(format!("{reason}: the reserve has room for {}", token.show(room))))
        }
        (done, _) => done,
    }
}

/// Declares a tool whose arguments are a token and an amount.
macro_rules! reserve_tool {
    ($(#[$about:meta])* $name:ident, $(#[$amount:meta])+) => {
        $(#[$about])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// A symbol or an address.
            token: TokenName,
            $(#[$amount])+
            amount: Amount,
        }

        impl Arguments for $name {
            const MEETS_POOLS: bool = false;
            const RETURNS: &str = "token, amount, health_factor (null with no debt)";

            fn check(&self, names: &Names) -> Result<(), Problem> {
                listed(names, "token", &self.token, self.amount).map(drop)
            }
        }
    };
}

reserve_tool! {
    /// Supplies a token to Aave, where it earns interest and serves as collateral.
    Supply,
    /// Whole tokens, or a share of the wallet's balance.
}

impl WriteTool for Supply {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, reserve) = listed(&wallet.names(), "token", &self.token, self.amount)?;
        let room = if_stored(reserve.supply_room(wallet.view()))?.flatten();
        let mut amount = wallet.payable(token, self.amount)?;
        if let Some(room) = room.filter(|room| self.amount == Amount::ALL && !room.is_zero()) {
            amount = amount.min(room);
        }
        let supply = IPool::supplyCall {
            asset: reserve.token.address,
            amount,
            onBehalfOf: wallet.address(),
            referralCode: 0,
        };
        let paid = wallet.paying(token, POOL, amount, |wallet| wallet.send(POOL, &supply).map(drop));
        let paid = with_room(paid, token, amount, room)?;
        outcome(wallet, token, paid)
    }
}

reserve_tool! {
    /// Takes a supplied token back from Aave.
    Withdraw,
    /// Whole tokens, or a share of what is supplied.
}

impl WriteTool for Withdraw {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, reserve) = listed(&wallet.names(), "token", &self.token, self.amount)?;
        let to = wallet.address();
        let amount = match self.amount {
            Amount::ALL => U256::MAX,
            amount => raw_amount(token, amount, reserve.supplied(wallet.view(), to)?)?,
        };
        let withdraw = IPool::withdrawCall { asset: reserve.token.address, amount, to };
        let received = match wallet.receiving(token, |wallet| wallet.send(POOL, &withdraw).map(drop)) {
            // Aave only says that a sum underflowed.
            Err(Refusal::Reverted(reason)) if reason.starts_with("panic") => {
                let cash = reserve.cash(wallet.view())?;
                Err(Refusal::Reverted(format!(
                    "the reserve has lent out all but {} ({reason})",
                    token.show(cash)
                )))
            }
            received => received,
        }?;
        outcome(wallet, token, received)
    }
}

reserve_tool! {
    /// Borrows a token from Aave, at the variable rate.
    Borrow,
    /// Whole tokens, or a share of what the collateral still allows.
}

impl WriteTool for Borrow {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, reserve) = listed(&wallet.names(), "token", &self.token, self.amount)?;
        let asset = reserve.token.address;
        let me = wallet.address();
        let room = if_stored(reserve.lendable(wallet.view()))?;
        let amount = match self.amount {
            Amount::Share(share) => {
                let allowed = share.of(borrowing_room(wallet, &reserve.token)?);
                room.filter(|room| !room.is_zero()).map_or(allowed, |room| allowed.min(room))
            }
            exact => raw_amount(token, exact, U256::ZERO)?,
        };
        let borrow = IPool::borrowCall {
            asset,
            amount,
            interestRateMode: VARIABLE_RATE,
            referralCode: 0,
            onBehalfOf: me,
        };
        let received = wallet.receiving(token, |wallet| wallet.send(POOL, &borrow).map(drop));
        let received = with_room(received, token, amount, room)?;
        outcome(wallet, token, received)
    }
}

fn borrowing_room(wallet: &mut Wallet, token: &Token) -> Result<U256, Refusal> {
    let aave = aave(&wallet.names())?;
    let me = wallet.address();
    // Two of the oracle's last digits are left, for Aave's rounding.
    let dollars = aave.account(wallet.view(), me)?.availableBorrowsBase.saturating_sub(U256::from(2));
    let Some(price) = aave.price(wallet.view(), token.address)? else { return Ok(U256::ZERO) };
    Ok((U512::from(dollars) * U512::from(10).pow(U512::from(token.decimals)) / U512::from(price.to_feed()))
        .saturating_to())
}

reserve_tool! {
    /// Repays the agent's own Aave debt from its wallet. No more than the debt is taken.
    Repay,
    /// Whole tokens, or a share of the debt.
}

impl WriteTool for Repay {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, reserve) = listed(&wallet.names(), "token", &self.token, self.amount)?;
        let me = wallet.address();
        let debt = reserve.debt(wallet.view(), me)?;
        if debt.is_zero() {
            return Err(Refusal::Reverted(format!("there is no debt in {} to repay", token.symbol)));
        }
        let amount = raw_amount(token, self.amount, debt)?.min(debt);
        wallet.require(token, amount)?;
        let repay = IPool::repayCall {
            asset: reserve.token.address,
            amount,
            interestRateMode: VARIABLE_RATE,
            onBehalfOf: me,
        };
        let paid = wallet.paying(token, POOL, amount, |wallet| wallet.send(POOL, &repay).map(drop))?;
        outcome(wallet, token, paid)
    }
}

/// Turns a token that is supplied to Aave on or off as collateral. One that is off still earns, and cannot be seized.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Collateral {
    /// A symbol or an address.
    token: TokenName,
    /// Whether it is to back loans.
    enabled: bool,
}

impl Arguments for Collateral {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "token, enabled, health_factor (null with no debt)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        listed(names, "token", &self.token, Amount::ALL).map(drop)
    }
}

impl WriteTool for Collateral {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, reserve) = listed(&wallet.names(), "token", &self.token, Amount::ALL)?;
        let switch = IPool::setUserUseReserveAsCollateralCall {
            asset: reserve.token.address,
            useAsCollateral: self.enabled,
        };
        wallet.send(POOL, &switch)?;
        Ok(json!({ "token": token.symbol, "enabled": self.enabled, "health_factor": health(wallet)? }))
    }
}

/// Repays part of an unhealthy Aave loan, for its collateral and a bonus.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Liquidate {
    /// An address or an agent's name.
    #[schemars(extend("format" = "account"))]
    borrower: String,
    /// The token to take.
    collateral: TokenName,
    /// The token to repay.
    debt: TokenName,
    /// The most to repay: whole tokens, or a share of the borrower's debt, up to what the wallet has.
    amount: Amount,
}

impl Liquidate {
    fn resolve<'a>(
        &self,
        names: &Names<'a>,
    ) -> Result<(Address, &'a Reserve, &'a Token, &'a Reserve), Problem> {
        let borrower = names.address(&self.borrower).map_err(|problem| problem.at("borrower"))?;
        let (debt, debt_reserve) = listed(names, "debt", &self.debt, self.amount)?;
        Ok((borrower, listed(names, "collateral", &self.collateral, Amount::ALL)?.1, debt, debt_reserve))
    }
}

impl Arguments for Liquidate {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "borrower, debt_repaid, collateral_received";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }
}

impl WriteTool for Liquidate {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (user, collateral, debt, debt_reserve) = self.resolve(&wallet.names())?;
        let offered = raw_amount(debt, self.amount, debt_reserve.debt(wallet.view(), user)?)?;
        let is_share = matches!(self.amount, Amount::Share(_));
        let amount = if is_share { offered.min(wallet.balance(debt)?) } else { offered };
        wallet.require(debt, amount)?;
        let call = IPool::liquidationCallCall {
            collateralAsset: collateral.token.address,
            debtAsset: debt_reserve.token.address,
            user,
            debtToCover: amount,
            receiveAToken: false,
        };
        let mut done = None;
        wallet.paying(debt, POOL, amount, |wallet| {
            let me = wallet.address();
            let call = if is_share { without_dust(wallet.view(), me, call, amount)? } else { call };
            done = wallet.send(POOL, &call)?.logs.iter().find_map(event::<IPool::LiquidationCall>);
            Ok(())
        })?;
        let (repaid, received) =
            done.map(|done| (done.debtToCover, done.liquidatedCollateralAmount)).unwrap_or_default();
        Ok(
            json!({ "borrower": user, "debt_repaid": debt.text(repaid), "collateral_received": collateral.token.text(received) }),
        )
    }
}
