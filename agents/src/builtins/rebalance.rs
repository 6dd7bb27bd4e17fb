//! A constant mix of two tokens.

use gauntlet_defi::Names;
use gauntlet_gate::Toolset;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Percent, Problem, Span, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::builtins::{ExchangeName, Strategy, check_share, usdc, weth};
use crate::{Agent, Stop, Turn};

/// Keeps a fixed share of its wallet's value in one token, and the rest in another.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rebalance {
    /// The token whose share is kept.
    #[serde(default = "weth")]
    token: TokenName,
    /// The token that holds the rest.
    #[serde(default = "usdc")]
    quote: TokenName,
    /// The share to keep (default 50%).
    target: Option<Percent>,
    /// How far the share may drift, in percentage points, before it trades (default 2%).
    band: Option<Percent>,
    /// How often it looks (default: every step).
    every: Option<Span>,
    /// As for `swap`.
    #[serde(default)]
    exchange: ExchangeName,
}

impl Strategy for Rebalance {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        check_share("target", self.target)?;
        check_share("band", self.band)?;
        self.exchange.check_pair(names, tools, ("token", &self.token), ("quote", &self.quote))
    }
}

impl Agent for Rebalance {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        if !turn.is_due(self.every.unwrap_or_default()) {
            return Ok(());
        }
        let held = turn.balance(&self.token)? * turn.price(&self.token)?;
        let total = held + turn.balance(&self.quote)? * turn.price(&self.quote)?;
        let excess = held - total * self.target.map_or(0.5, Percent::fraction);
        if excess.abs() <= total * self.band.map_or(0.02, Percent::fraction) {
            return Ok(());
        }
        let (sold, bought) =
            if excess > 0.0 { (&self.token, &self.quote) } else { (&self.quote, &self.token) };
        let catalog = turn.catalog();
        let token = catalog.token(sold)?;
        let amount = token
            .raw(excess.abs() / turn.price(sold)?)
            .min(turn.portfolio()?.total(HoldingKind::Wallet, token.address));
        if !amount.is_zero() {
            self.exchange.sell(turn, sold, &token.text(amount), bought)?;
        }
        Ok(())
    }
}
