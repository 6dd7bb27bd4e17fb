//! Trading pools back to the reference price.

use gauntlet_agents::builtins::{Strategy, about, check_pair, usdc, weth};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::Names;
use gauntlet_defi::token::wrapped;
use gauntlet_gate::Toolset;
use gauntlet_model::{Decimal, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Uniswap;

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
}

impl Strategy for Arbitrageur {
    const TOOLS: &[&str] = &["swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        check_pair(names, tools, ("base", &self.base), ("quote", &self.quote))
    }
}

impl Agent for Arbitrageur {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let catalog = turn.catalog();
        let prices = turn.prices().clone();
        let [base, quote] =
            [catalog.token(&self.base)?, catalog.token(&self.quote)?].map(|token| wrapped(token.address));
        for pool in catalog.protocol::<Uniswap>().into_iter().flat_map(|uniswap| uniswap.between(base, quote))
        {
            let Some(reference) = prices.raw_ratio(&pool.token0, &pool.token1) else { continue };
            let now = pool.raw_price(turn.view())?;
            let kept = 1.0 - f64::from(pool.fee) / 1e6;
            // How much of one token, per unit of liquidity, takes the pool to where the next unit earns nothing.
            let (sold, per_unit) = match now > reference {
                true => (&pool.token0, (kept / reference).sqrt() - 1.0 / now.sqrt()),
                false => (&pool.token1, (reference * kept).sqrt() - now.sqrt()),
            };
            let wanted = sold.units(alloy_primitives::U256::saturating_from(
                (pool.liquidity(turn.view())? as f64 * per_unit.max(0.0) / kept).floor(),
            ));
            let amount = sold
                .raw(wanted)
                .min(turn.portfolio()?.total(gauntlet_model::record::HoldingKind::Wallet, sold.address));
            let Ok(offer) = pool.quote(turn.view(), sold.address, amount)? else { continue };
            let bought = pool.other(sold.address);
            let profit = prices
                .usd(bought, offer.amount_out)
                .zip(prices.usd(sold, amount))
                .map_or(0.0, |(got, paid)| got - paid);
            if profit > self.min_profit.map_or(0.1, Decimal::to_f64) {
                // If it lands late, it must at least break even.
                let min_out =
                    about(sold.units(amount) * turn.price(&sold.symbol)? / turn.price(&bought.symbol)?);
                let fee_tier = Percent::from_ppm(pool.fee).to_string();
                turn.call("swap", json!({ "token_in": sold.symbol, "token_out": bought.symbol, "amount": sold.text(amount), "fee_tier": fee_tier, "min_out": min_out }))?;
            }
        }
        Ok(())
    }
}
