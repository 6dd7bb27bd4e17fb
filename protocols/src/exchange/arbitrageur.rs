//! Trading pools back to the reference price.

use alloy_primitives::U256;
use gauntlet_agents::builtins::{ExchangeName, Strategy, about, usdc, weth};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::Names;
use gauntlet_gate::Toolset;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Decimal, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Venue;

/// Trades against any pool of a pair that is further than its fee from the reference prices, out of its own funds. It
/// has work only where pools are free, or just after a whale.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Arbitrageur {
    /// One token of the pair.
    #[serde(default = "weth")]
    base: TokenName,
    /// The other.
    #[serde(default = "usdc")]
    quote: TokenName,
    /// The fewest dollars that are worth a trade, before gas (default 0.1).
    min_profit: Option<Decimal>,
    /// As for `swap`. With "best" it watches every exchange.
    #[serde(default)]
    exchange: ExchangeName,
}

impl Strategy for Arbitrageur {
    const TOOLS: &[&str] = &["swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        self.exchange.check_pair(names, tools, ("base", &self.base), ("quote", &self.quote))
    }
}

impl Agent for Arbitrageur {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let catalog = turn.catalog();
        let prices = turn.prices().clone();
        let pair = [catalog.token(&self.base)?, catalog.token(&self.quote)?];
        let venue = Venue { exchange: self.exchange.0.as_deref(), ..Venue::default() };
        for pool in venue.pools(&Names::new(&catalog, &[], turn.address()), pair, false)? {
            let Some(reference) = pool.market().reference_price(&prices) else { continue };
            let (side, wanted) = pool.arbitrage(turn.view(), reference)?;
            let [sold, bought] = [side, 1 - side].map(|side| pool.tokens()[side].wrapped());
            let wanted = sold.raw(sold.units(U256::saturating_from(wanted.floor())));
            let amount = wanted.min(turn.portfolio()?.total(HoldingKind::Wallet, sold.address));
            let Ok(offer) = pool.quote(turn.view(), side, amount)? else { continue };
            let profit = prices
                .usd(&bought, offer.amount_out)
                .zip(prices.usd(&sold, amount))
                .map_or(0.0, |(got, paid)| got - paid);
            if profit <= self.min_profit.map_or(0.1, Decimal::to_f64) {
                continue;
            }
            // If it lands late, it must at least break even.
            let min_out = about(sold.units(amount) * turn.price(&sold.symbol)? / turn.price(&bought.symbol)?);
            let mut swap = json!({
                "token_in": sold.symbol, "token_out": bought.symbol, "amount": sold.text(amount),
                "fee_tier": pool.tier(), "min_out": min_out,
            });
            if self.exchange.0.is_some() {
                swap["exchange"] = pool.market().exchange().into();
            }
            turn.call("swap", swap)?;
        }
        Ok(())
    }
}
