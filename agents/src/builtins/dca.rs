//! Dollar-cost averaging.

use gauntlet_defi::{Names, raw_amount};
use gauntlet_gate::Toolset;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Amount, Problem, Span, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::builtins::{ExchangeName, Strategy, check_call, usdc, weth};
use crate::{Agent, Stop, Turn};

/// Buys with a fixed amount at a fixed interval, until its funds run out.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Dca {
    /// The token to pay with.
    #[serde(default = "usdc")]
    token_in: TokenName,
    /// The token to buy.
    #[serde(default = "weth")]
    token_out: TokenName,
    /// How much to pay each time (default 100).
    amount: Option<Amount>,
    /// How often (default: every step).
    every: Option<Span>,
    /// As for `swap`.
    #[serde(default)]
    exchange: ExchangeName,
}

impl Dca {
    fn swap(&self, amount: &str) -> Value {
        self.exchange.swap(&self.token_in, amount, &self.token_out)
    }

    fn amount(&self) -> Amount {
        self.amount.unwrap_or(Amount::Exact(100.into()))
    }
}

impl Strategy for Dca {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        check_call("swap", &self.swap(&self.amount().to_string()), names, tools, &[])
    }
}

impl Agent for Dca {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        if !turn.is_due(self.every.unwrap_or_default()) {
            return Ok(());
        }
        let catalog = turn.catalog();
        let token = catalog.token(&self.token_in)?;
        let left = turn.portfolio()?.total(HoldingKind::Wallet, token.address);
        let amount = raw_amount(token, self.amount(), left)?.min(left);
        if !amount.is_zero() {
            turn.call("swap", self.swap(&token.text(amount)))?;
        }
        Ok(())
    }
}
