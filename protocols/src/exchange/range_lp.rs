//! Liquidity that follows the price.

use gauntlet_agents::builtins::{ExchangeName, Strategy, about, usdc, weth};
use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_defi::Names;
use gauntlet_defi::token::ETH;
use gauntlet_gate::Toolset;
use gauntlet_model::{Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lp_add::{deepest, pools_for};
use super::stake::Quoted;
use super::{AnyPool, FeeTier, Venue};
use crate::concentrated::Range;

/// Keeps all its funds in a position around the pool's price. Once the price leaves the range, it takes the position
/// out, swaps to the mix that a new one needs, and opens that. In a pool with no ticks it adds its funds, and holds.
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
    /// As for `lp_add`. It swaps there too.
    #[serde(default)]
    exchange: ExchangeName,
    /// As for `lp_add`.
    fee_tier: Option<FeeTier>,
    /// As for `lp_add`.
    hook: Option<String>,
}

impl RangeLp {
    fn venue(&self) -> Venue<'_> {
        Venue {
            exchange: self.exchange.0.as_deref(),
            fee_tier: self.fee_tier.as_ref(),
            hook: self.hook.as_deref(),
        }
    }

    fn pools<'a>(&self, names: &Names<'a>) -> Result<Vec<AnyPool<'a>>, Problem> {
        let pair = [names.token("base", &self.base)?, names.token("quote", &self.quote)?];
        pools_for(names, pair, self.venue(), self.width.is_some())
    }

    /// The ends of its range, as multiples of the price.
    fn reach(&self) -> [f64; 2] {
        let width = self.width.map_or(0.05, Percent::fraction);
        [1.0 / (1.0 + width), 1.0 + width]
    }

    /// The share of a new position's worth that is in the base token.
    fn base_share(&self, turn: &mut Turn, pool: AnyPool) -> Result<f64, Stop> {
        let now = pool.raw_price(turn.view())?;
        if turn.toolset().version() == 1 || now == 0.0 {
            return Ok(0.5);
        }
        let quoted =
            Quoted { pool, inverted: pool.side_of(turn.catalog().token(&self.base)?.address) == Some(1) };
        let range = match pool {
            AnyPool::Ticks(pool) => Some(Range::as_asked(pool, self.reach().map(|factor| now * factor), now)),
            AnyPool::Pair(_) => None,
        };
        let [first, second] = pool.mix(turn.view(), range, now)?;
        let [base, quote] = quoted.turn([first * now, second]);
        Ok(base / (base + quote))
    }

    fn lp_add(&self, pool: AnyPool) -> Value {
        let mut args = json!({ "base": self.base, "quote": self.quote });
        if matches!(pool, AnyPool::Ticks(_)) {
            let width = self.width.map_or(0.05, Percent::fraction);
            args["lower"] = format!("{:.8}%", 100.0 / (1.0 + width) - 100.0).into();
            args["upper"] = format!("{:.8}%", 100.0 * width).into();
        }
        args["base_amount"] = "all".into();
        args["fee_tier"] = pool.tier().into();
        if let Some(hook) = &self.hook {
            args["hook"] = hook.as_str().into();
        }
        self.exchange.add_to(args)
    }
}

impl Strategy for RangeLp {
    const WATCHES_POOLS: bool = false;
    const TOOLS: &[&str] = &["lp_add", "lp_remove", "swap"];

    fn check(&self, names: &Names, _: &Toolset) -> Result<(), Problem> {
        if self.width.is_some_and(|width| width <= Percent::ZERO) {
            return Err(Problem::new("the width must be above zero").at("width"));
        }
        self.pools(names).map(drop)
    }
}

impl Agent for RangeLp {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let catalog = turn.catalog();
        let agents = turn.names().agents().to_vec();
        let names = Names::new(&catalog, &agents, turn.address());
        let pair = [catalog.token(&self.base)?, catalog.token(&self.quote)?];
        let pools = self.pools(&names)?;
        for exchange in self.venue().exchanges(&names)? {
            for stake in exchange.stakes(turn.view(), names.me)? {
                if pools.iter().all(|pool| pool.market().id() != stake.pool().market().id()) {
                    continue;
                }
                let mut position = json!({ "position": stake.id() });
                if stake.pool().tokens()[0].address == ETH && !pair.iter().any(|token| token.address == ETH) {
                    position["as_weth"] = true.into();
                }
                if super::all(&catalog).nth(1).is_some() {
                    position["exchange"] = exchange.name().into();
                }
                if stake.is_in_range(stake.pool().raw_price(turn.view())?)
                    || !turn.call("lp_remove", position)?.is_ok()
                {
                    return Ok(());
                }
            }
        }
        turn.catch_up_pools()?;
        let pool = deepest(turn.view(), &pools)?;
        let base = turn.balance(&self.base)? * turn.price(&self.base)?;
        let quote = turn.balance(&self.quote)? * turn.price(&self.quote)?;
        let share = self.base_share(turn, pool)?;
        let excess = base * (1.0 - share) - quote * share;
        let (more, less) = if excess > 0.0 { (&self.base, &self.quote) } else { (&self.quote, &self.base) };
        if excess.abs() > (base + quote) / 200.0 {
            self.exchange.sell(turn, more, &about(excess.abs() / turn.price(more)?), less)?;
        }
        if base + quote > 0.0 {
            turn.call("lp_add", self.lp_add(pool))?;
        }
        Ok(())
    }
}
