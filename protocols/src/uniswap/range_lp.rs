//! Concentrated liquidity that follows the price.

use gauntlet_agents::builtins::{Strategy, about, check_call, sell, usdc, weth};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::Names;
use gauntlet_gate::Toolset;
use gauntlet_model::{Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Uniswap;
use super::lp_tools::pool_of;
use super::swap_tools::FeeTier;

/// Keeps all its funds in a Uniswap position around the pool's price. Once the price leaves the range, it takes the
/// position out, swaps back to an even mix, and opens a new one.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RangeLp {
    /// The token that prices are of.
    #[serde(default = "weth")]
    base: TokenName,
    /// The token that prices are in.
    #[serde(default = "usdc")]
    quote: TokenName,
    /// How far the range reaches above the price, and by the same ratio below it (default 5%).
    width: Option<Percent>,
    /// The pool's fee (default "0.05%").
    fee_tier: Option<FeeTier>,
}

impl Strategy for RangeLp {
    const TOOLS: &[&str] = &["lp_add", "lp_remove", "swap"];

    fn check(&self, names: &Names, tools: &Toolset) -> Result<(), Problem> {
        if self.width.is_some_and(|width| width <= Percent::ZERO) {
            return Err(Problem::new("the width must be above zero").at("width"));
        }
        pool_of(names, &self.base, &self.quote, self.fee_tier)?;
        check_call("lp_positions", &json!({}), names, tools, &[])
    }
}

impl Agent for RangeLp {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let (catalog, me) = (turn.catalog(), turn.address());
        let pool = pool_of(&turn.names(), &self.base, &self.quote, self.fee_tier)?.clone();
        let now = pool.raw_price(turn.view())?;
        let positions = catalog.protocol::<Uniswap>().map(|uniswap| uniswap.positions(turn.view(), me));
        for position in positions
            .transpose()?
            .into_iter()
            .flatten()
            .filter(|position| position.pool.address == pool.address)
        {
            let [low, high] = position.range.prices();
            if (low..high).contains(&now)
                || !turn.call("lp_remove", json!({ "position": position.id.to::<u64>() }))?.is_ok()
            {
                return Ok(());
            }
        }
        let [base, quote] = [
            turn.balance(&self.base)? * turn.price(&self.base)?,
            turn.balance(&self.quote)? * turn.price(&self.quote)?,
        ];
        let (more, less) = if base > quote { (&self.base, &self.quote) } else { (&self.quote, &self.base) };
        if (base - quote).abs() > (base + quote) / 100.0 {
            sell(turn, more, &about((base - quote).abs() / 2.0 / turn.price(more)?), less)?;
        }
        if base + quote > 0.0 {
            let width = self.width.map_or(0.05, Percent::fraction);
            let lower = format!("{:.8}%", 100.0 / (1.0 + width) - 100.0);
            let upper = format!("{:.8}%", 100.0 * width);
            let fee_tier = Percent::from_ppm(pool.fee).to_string();
            turn.call("lp_add", json!({ "base": self.base, "quote": self.quote, "lower": lower, "upper": upper, "base_amount": "all", "fee_tier": fee_tier }))?;
        }
        Ok(())
    }
}
