//! `transfer`, `approve`, `wrap` and `unwrap`.

use std::str::FromStr;

use alloy_primitives::{Address, U256};
use gauntlet_chain::Call;
use gauntlet_defi::token::{ETH, IErc20};
use gauntlet_defi::{Names, Token, raw_amount};
use gauntlet_model::{Amount, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Arguments, Refusal, Wallet, WriteTool};

/// Sends a token, or ETH, to another account.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Transfer {
    /// A symbol or an address.
    token: TokenName,
    /// An address or an agent's name.
    #[schemars(extend("format" = "account"))]
    to: String,
    /// Whole tokens, or a share of the wallet's balance.
    amount: Amount,
}

impl Transfer {
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(&'a Token, Address), Problem> {
        Ok((
            names.token_for("token", &self.token, self.amount)?,
            names.address(&self.to).map_err(|p| p.at("to"))?,
        ))
    }
}

impl Arguments for Transfer {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "token, to, amount";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }
}

impl WriteTool for Transfer {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, to) = self.resolve(&wallet.names())?;
        let value = wallet.payable(token, self.amount)?;
        if token.address == ETH {
            wallet.send_call(Call::new(wallet.address(), to, []).with_value(value))?;
        } else {
            wallet.send_to_token(token.address, &IErc20::transferCall { to, value })?;
        }
        Ok(json!({ "token": token.symbol, "to": to, "amount": token.text(value) }))
    }
}

/// An amount, or `None` for no limit.
struct Allowance(Option<Amount>);

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unlimited = ["max", "unlimited"].iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
        (!unlimited).then(|| text.parse()).transpose().map(Self)
    }
}

gauntlet_model::deserialize_from_text!(Allowance, "an amount, or \"max\"");

/// Sets how much of a token a spender may take. Zero revokes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Approve {
    /// A symbol or an address.
    token: TokenName,
    /// An address, or the name of an agent or contract.
    #[schemars(extend("format" = "account"))]
    spender: String,
    /// Whole tokens, a share of the wallet's balance, or "max" for no limit.
    #[schemars(with = "Amount")]
    amount: Allowance,
}

impl Approve {
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(&'a Token, Address), Problem> {
        let token = names.token_for("token", &self.token, self.amount.0.unwrap_or(Amount::ALL))?;
        if token.address == ETH {
            return Err(Problem::new("ETH has no allowances").help("wrap it, and approve WETH").at("token"));
        }
        Ok((token, names.address(&self.spender).map_err(|problem| problem.at("spender"))?))
    }
}

impl Arguments for Approve {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "token, spender, amount";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }
}

impl WriteTool for Approve {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (token, spender) = self.resolve(&wallet.names())?;
        let value = match self.amount.0 {
            Some(amount) => raw_amount(token, amount, wallet.balance(token)?)?,
            None => U256::MAX,
        };
        wallet.approve(token.address, spender, value)?;
        Ok(json!({ "token": token.symbol, "spender": spender, "amount": token.text(value) }))
    }
}

/// Turns ETH into WETH.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wrap {
    /// ETH, or a share of the wallet's.
    amount: Amount,
}

impl Arguments for Wrap {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "amount";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        names.token_for("amount", "WETH", self.amount).map(drop)
    }
}

impl WriteTool for Wrap {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        self.check(&wallet.names())?;
        let ether = wallet.names().token("amount", "ETH")?;
        let amount = wallet.payable(ether, self.amount)?;
        wallet.wrap(amount)?;
        Ok(json!({ "amount": ether.text(amount) }))
    }
}

/// Turns WETH into ETH.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Unwrap {
    /// WETH, or a share of the wallet's.
    amount: Amount,
}

impl Arguments for Unwrap {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "amount";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        names.token_for("amount", "WETH", self.amount).map(drop)
    }
}

impl WriteTool for Unwrap {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let weth = wallet.names().token("amount", "WETH")?;
        let amount = wallet.payable(weth, self.amount)?;
        wallet.unwrap(amount)?;
        Ok(json!({ "amount": weth.text(amount) }))
    }
}
