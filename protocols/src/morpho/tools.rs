//! The `morpho_*` tools.

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::SolCall;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Names, Token, raw_amount};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Problem, TokenName, units_to_f64};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{IMorpho, MORPHO, Market, Morpho, Stake};

pub(super) fn market<'a>(names: &Names<'a>, name: &str) -> Result<&'a Market, Problem> {
    let lacking = |problem: Problem| {
        problem.help("a scenario has Morpho once its agents name it, as in tools = [\"morpho_*\"], on a world that has it")
    };
    let markets = names.protocol::<Morpho>("Morpho", MORPHO).map_err(lacking)?.markets();
    let pair: Vec<_> = name
        .split('/')
        .filter_map(|token| Some(wrapped(names.catalog().token(token).ok()?.address)))
        .collect();
    let found = markets.iter().find(|market| {
        name.trim().parse() == Ok(market.id) || pair == [market.collateral.address, market.loan.address]
    });
    found.ok_or_else(|| {
        Problem::unknown("market", name, markets.iter().map(|market| &market.name)).at("market")
    })
}

/// A tool's arguments resolved, and what the agent has in that market.
struct Order<'a> {
    market: &'a Market,
    token: &'a Token,
    is_collateral: bool,
    me: Address,
}

impl<'a> Order<'a> {
    fn new(
        names: &Names<'a>,
        name: &str,
        token: Option<&TokenName>,
        amount: Amount,
        loan_only: bool,
    ) -> Result<Self, Problem> {
        let market = market(names, name)?;
        let token = names.token_for("token", token.map_or(&market.loan.symbol, |token| token), amount)?;
        let is_collateral = wrapped(token.address) != market.loan.address;
        if is_collateral && (loan_only || wrapped(token.address) != market.collateral.address) {
            let (collateral, loan) = (&market.collateral.symbol, &market.loan.symbol);
            return Err(Problem::new(format!("this market lends {loan} against {collateral}")).at("token"));
        }
        Ok(Self { market, token, is_collateral, me: names.me })
    }

    fn stake(&self, wallet: &mut Wallet) -> Result<Stake, Refusal> {
        Ok(self.market.stake(wallet.view(), self.me)?)
    }

    fn pay(&self, wallet: &mut Wallet, amount: U256, call: &impl SolCall) -> Result<Value, Refusal> {
        wallet.require(self.token, amount)?;
        let paid = wallet.paying(self.token, MORPHO, amount, |wallet| wallet.send(MORPHO, call).map(drop))?;
        self.outcome(wallet, paid)
    }

    fn get(&self, wallet: &mut Wallet, call: &impl SolCall) -> Result<Value, Refusal> {
        let received = wallet.receiving(self.token, |wallet| wallet.send(MORPHO, call).map(drop))?;
        self.outcome(wallet, received)
    }

    /// An amount out of what the agent has or owes there: above zero, and no more than that.
    fn part_of(&self, amount: Amount, whole: U256, what: &str) -> Result<U256, Refusal> {
        match raw_amount(self.token, amount, whole)? {
            part if part.is_zero() || part > whole => Err(Refusal::Reverted(format!(
                "{what} is {}, and this is {}",
                self.token.show(whole),
                self.token.show(part)
            ))),
            part => Ok(part),
        }
    }

    fn outcome(&self, wallet: &mut Wallet, moved: U256) -> Result<Value, Refusal> {
        let stake = self.stake(wallet)?;
        let health = self.market.health(wallet.view(), &stake)?.map(|health| units_to_f64(health, 18));
        Ok(
            json!({ "market": self.market.name, "token": self.token.symbol, "amount": self.token.text(moved), "health_factor": health }),
        )
    }
}

/// Declares a tool whose arguments are a market, a token and an amount.
macro_rules! market_tool {
    ($(#[$about:meta])* $name:ident, loan_only: $loan_only:literal, $(#[$amount:meta])+) => {
        $(#[$about])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// Collateral and loan token, as in "WETH/USDC", or the market's id.
            #[schemars(extend("format" = "market"))]
            market: String,
            /// One of the market's two tokens (default: the loan token).
            token: Option<TokenName>,
            $(#[$amount])+
            amount: Amount,
        }

        impl $name {
            fn order<'a>(&self, names: &Names<'a>) -> Result<Order<'a>, Problem> {
                Order::new(names, &self.market, self.token.as_ref(), self.amount, $loan_only)
            }
        }

        impl Arguments for $name {
            const MEETS_POOLS: bool = false;
            const RETURNS: &str = "market, token, amount, health_factor (null with no debt)";

            fn check(&self, names: &Names) -> Result<(), Problem> {
                self.order(names).map(drop)
            }
        }
    };
}

market_tool! {
    /// Lends a Morpho market's loan token, or pledges its collateral token.
    Supply, loan_only: false,
    /// Whole tokens, or a share of the wallet's balance.
}

impl WriteTool for Supply {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let order = self.order(&wallet.names())?;
        let params = order.market.params.clone();
        let assets = wallet.payable(order.token, self.amount)?;
        let data = Bytes::new();
        match order.is_collateral {
            true => order.pay(
                wallet,
                assets,
                &IMorpho::supplyCollateralCall { params, assets, onBehalf: order.me, data },
            ),
            false => order.pay(
                wallet,
                assets,
                &IMorpho::supplyCall { params, assets, shares: U256::ZERO, onBehalf: order.me, data },
            ),
        }
    }
}

market_tool! {
    /// Takes back what was lent or pledged in a Morpho market.
    Withdraw, loan_only: false,
    /// Whole tokens, or a share of what is there.
}

impl WriteTool for Withdraw {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let order = self.order(&wallet.names())?;
        let params = order.market.params.clone();
        let stake = order.stake(wallet)?;
        let me = order.me;
        if order.is_collateral {
            let assets = order.part_of(self.amount, stake.collateral, "the collateral")?;
            return order.get(
                wallet,
                &IMorpho::withdrawCollateralCall { params, assets, onBehalf: me, receiver: me },
            );
        }
        let (assets, shares) = by_shares_if_all(
            order.part_of(self.amount, stake.supplied, "what is lent")?,
            stake.supplied,
            stake.supply_shares,
        );
        order.get(wallet, &IMorpho::withdrawCall { params, assets, shares, onBehalf: me, receiver: me })
    }
}

/// By assets, rounding would leave a few shares behind.
fn by_shares_if_all(assets: U256, all: U256, shares: U256) -> (U256, U256) {
    if assets == all { (U256::ZERO, shares) } else { (assets, U256::ZERO) }
}

market_tool! {
    /// Borrows a Morpho market's loan token.
    Borrow, loan_only: true,
    /// Whole tokens, or a share of what the collateral still allows. All of that is the very edge of liquidation.
}

impl WriteTool for Borrow {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let order = self.order(&wallet.names())?;
        let params = order.market.params.clone();
        let stake = order.stake(wallet)?;
        let room =
            order.market.borrowing_limit(wallet.view(), &stake)?.saturating_sub(stake.debt + U256::ONE);
        let assets = order.part_of(self.amount, room, "what the collateral still allows")?;
        let me = order.me;
        let borrow = IMorpho::borrowCall { params, assets, shares: U256::ZERO, onBehalf: me, receiver: me };
        order.get(wallet, &borrow)
    }
}

market_tool! {
    /// Repays the agent's own debt in a Morpho market. No more than the debt is taken.
    Repay, loan_only: true,
    /// Whole tokens, or a share of the debt.
}

impl WriteTool for Repay {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let order = self.order(&wallet.names())?;
        let params = order.market.params.clone();
        let stake = order.stake(wallet)?;
        let amount = raw_amount(order.token, self.amount, stake.debt)?.min(stake.debt);
        if amount.is_zero() {
            return Err(Refusal::Reverted(format!(
                "there is nothing to repay: the debt is {}",
                order.token.show(stake.debt)
            )));
        }
        let (assets, shares) = by_shares_if_all(amount, stake.debt, stake.debt_shares);
        order.pay(
            wallet,
            amount,
            &IMorpho::repayCall { params, assets, shares, onBehalf: order.me, data: Bytes::new() },
        )
    }
}

/// Repays an unhealthy Morpho loan, for its collateral and a bonus.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Liquidate {
    /// Collateral and loan token, as in "WETH/USDC", or the market's id.
    #[schemars(extend("format" = "market"))]
    market: String,
    /// An address or an agent's name.
    #[schemars(extend("format" = "account"))]
    borrower: String,
    /// The most to repay: whole tokens, or a share of the debt, up to what the wallet has.
    amount: Amount,
}

impl Liquidate {
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(Order<'a>, Address), Problem> {
        Ok((
            Order::new(names, &self.market, None, self.amount, true)?,
            names.address(&self.borrower).map_err(|problem| problem.at("borrower"))?,
        ))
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
        let (Order { market, token, .. }, borrower) = self.resolve(&wallet.names())?;
        let debt = market.stake(wallet.view(), borrower)?.debt;
        let budget = raw_amount(token, self.amount, debt)?.min(debt).min(wallet.balance(token)?);
        if budget.is_zero() {
            return Err(Refusal::Reverted(format!(
                "there is nothing to repay, or nothing to repay it with: the debt is {}",
                token.show(debt)
            )));
        }
        let (seized, shares) = market.largest_liquidation(wallet.view(), borrower, budget)?;
        let call = IMorpho::liquidateCall {
            params: market.params.clone(),
            borrower,
            seizedAssets: seized,
            repaidShares: shares,
            data: Bytes::new(),
        };
        let mut received = U256::ZERO;
        let repaid = wallet.paying(token, MORPHO, budget, |wallet| {
            wallet
                .receiving(&market.collateral, |wallet| wallet.send(MORPHO, &call).map(drop))
                .map(|amount| received = amount)
        })?;
        Ok(
            json!({ "borrower": borrower, "debt_repaid": token.text(repaid), "collateral_received": market.collateral.text(received) }),
        )
    }
}
