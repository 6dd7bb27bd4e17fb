//! Getting out after a fall.

use gauntlet_defi::Names;
use gauntlet_gate::Toolset;
use gauntlet_model::{Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::builtins::{ExchangeName, Strategy, check_share, usdc, weth};
use crate::{Agent, Stop, Turn};

/// Sells all of a token once its price has fallen by `loss`, and tries again at each step until that has worked.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StopLoss {
    /// The token to sell.
    #[serde(default = "weth")]
    token: TokenName,
    /// The token to sell it for.
    #[serde(default = "usdc")]
    quote: TokenName,
    /// The fall that sets it off (default 10%).
    loss: Option<Percent>,
    /// Whether the fall is from the highest price so far, and not from the first (default false).
    #[serde(default)]
    trailing: bool,
    /// As for `swap` (default 5%).
    max_slippage: Option<Percent>,
    /// As for `swap`.
    #[serde(default)]
    exchange: ExchangeName,
}

impl Strategy for StopLoss {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        check_share("loss", self.loss)?;
        check_share("max_slippage", self.max_slippage)?;
        self.exchange.check_pair(names, tools, ("token", &self.token), ("quote", &self.quote))
    }
}

impl Agent for StopLoss {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let price = turn.price(&self.token)?;
        let from = turn
            .recall("from")
            .as_f64()
            .map_or(price, |from| if self.trailing { from.max(price) } else { from });
        let is_set_off = *turn.recall("set_off") == true
            || price <= from * (1.0 - self.loss.map_or(0.1, Percent::fraction));
        (*turn.recall("from"), *turn.recall("set_off")) = (from.into(), is_set_off.into());
        if is_set_off && turn.balance(&self.token)? > 0.0 {
            let max_slippage = self.max_slippage.map_or("5%".to_owned(), |share| share.to_string());
            let mut swap = self.exchange.swap(&self.token, "all", &self.quote);
            swap["max_slippage"] = max_slippage.into();
            turn.call("swap", swap)?;
        }
        Ok(())
    }
}
