//! The tools for liquidity that an agent has: `lp_remove`, `lp_collect` and `lp_positions`.

use gauntlet_chain::View;
use gauntlet_defi::Names;
use gauntlet_gate::{Arguments, ReadContext, ReadTool, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Percent, Problem};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BEST, Exchange, Stake, Venue};

/// The exchanges that it names and that can hold liquidity.
pub(super) fn managers<'a>(names: &Names<'a>, venue: Venue) -> Result<Vec<&'a dyn Exchange>, Problem> {
    let mut exchanges = venue.exchanges(names)?;
    let lacking = exchanges.iter().find_map(|exchange| Some((exchange.name(), exchange.lacking_manager()?)));
    exchanges.retain(|exchange| exchange.lacking_manager().is_none());
    match lacking.filter(|_| exchanges.is_empty()) {
        Some((name, manager)) => {
            let name = if name == crate::uniswap::NAME { "Uniswap" } else { name };
            Err(Problem::new(format!(
                "this world has no {name} position manager: there is no code at {manager}"
            )))
        }
        None => Ok(exchanges),
    }
}

/// Which of an agent's positions a tool is for. Each key that is given narrows that.
#[derive(Clone, Copy, Default)]
struct Selection<'s> {
    position: Option<u64>,
    exchange: Option<&'s str>,
    pool: Option<&'s str>,
}

impl Selection<'_> {
    fn exchanges<'a>(self, names: &Names<'a>) -> Result<Vec<&'a dyn Exchange>, Problem> {
        managers(names, Venue { exchange: self.exchange.or(Some(BEST)), ..Venue::default() })
    }

    fn check(self, names: &Names) -> Result<(), Problem> {
        self.exchanges(names)?;
        let pools = self.pool.map(|pool| names.catalog().pools_named(pool)).transpose();
        pools.map(drop).map_err(|problem| problem.at("pool"))
    }

    fn stakes(self, chain: &mut dyn View, names: &Names) -> Result<Vec<Stake>, Refusal> {
        let mut stakes = Vec::new();
        for exchange in self.exchanges(names)? {
            stakes.extend(exchange.stakes(chain, names.me)?);
        }
        stakes.retain(|stake| self.position.is_none_or(|id| stake.id() == Some(id)));
        if let Some(pool) = self.pool {
            let pools = names.catalog().pools_named(pool).map_err(|problem| problem.at("pool"))?;
            stakes.retain(|stake| pools.iter().any(|pool| pool.id() == stake.pool().market().id()));
        }
        Ok(stakes)
    }

    fn take(self, wallet: &mut Wallet, share: Percent, as_weth: bool) -> Result<Value, Refusal> {
        let names = wallet.names();
        let stakes = self.stakes(wallet.view(), &names)?;
        let which = self.position.map(|id| format!(" {id}")).unwrap_or_default();
        if stakes.is_empty() {
            return Err(Refusal::Reverted(format!("the agent has no position{which} with anything in it")));
        }
        if self.position.is_some() && stakes.len() > 1 {
            let message = format!("the agent has a position{which} on several exchanges, so name one");
            return Err(Problem::new(message).at("exchange").into());
        }
        let taken: Result<Value, _> = stakes.iter().map(|stake| stake.take(wallet, share, as_weth)).collect();
        Ok(json!({ "positions": taken? }))
    }
}

/// Takes liquidity out of a position, with all its fees.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remove {
    /// Its id (default: every position).
    position: Option<u64>,
    /// A share, such as "50%" (default "all").
    amount: Option<Amount>,
    /// Only positions on this exchange.
    #[schemars(extend("format" = "exchange"))]
    exchange: Option<String>,
    /// Only those in this pool, by the name that `lp_positions` gives it.
    pool: Option<String>,
    /// Whether a pool's native ETH is left as WETH (default false).
    #[serde(default)]
    as_weth: bool,
}

impl Remove {
    fn selection(&self) -> Selection<'_> {
        Selection { position: self.position, exchange: self.exchange.as_deref(), pool: self.pool.as_deref() }
    }

    fn share(&self) -> Result<Percent, Problem> {
        match self.amount.unwrap_or(Amount::ALL) {
            Amount::Share(share) => Ok(share),
            Amount::Exact(_) => {
                Err(Problem::new("a position holds two tokens, so give a share such as \"50%\"").at("amount"))
            }
        }
    }
}

impl Arguments for Remove {
    const RETURNS: &str = "positions, each with base_amount and quote_amount (what came out), of which base_fees and quote_fees";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.selection().check(names).and(self.share()).map(drop)
    }
}

impl WriteTool for Remove {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        self.selection().take(wallet, self.share()?, self.as_weth)
    }
}

/// Collects a position's fees. Those of Uniswap v2 stay in the pool until the liquidity is taken out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Collect {
    /// Its id (default: every position).
    position: Option<u64>,
    /// Only positions on this exchange.
    #[schemars(extend("format" = "exchange"))]
    exchange: Option<String>,
    /// Only those in this pool, by the name that `lp_positions` gives it.
    pool: Option<String>,
}

impl Collect {
    fn selection(&self) -> Selection<'_> {
        Selection { position: self.position, exchange: self.exchange.as_deref(), pool: self.pool.as_deref() }
    }
}

impl Arguments for Collect {
    const RETURNS: &str = Remove::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.selection().check(names)
    }
}

impl WriteTool for Collect {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        self.selection().take(wallet, Percent::ZERO, false)
    }
}

/// The agent's liquidity, at its pools' prices.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Positions {
    /// Only that on this exchange.
    #[schemars(extend("format" = "exchange"))]
    exchange: Option<String>,
}

impl Positions {
    fn selection(&self) -> Selection<'_> {
        Selection { exchange: self.exchange.as_deref(), ..Selection::default() }
    }
}

impl Arguments for Positions {
    const RETURNS: &str = "positions, each with position (its id), pool, lower, upper, in_range, base_amount, quote_amount, base_fees, quote_fees";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.selection().check(names)
    }
}

impl ReadTool for Positions {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        let names = context.names();
        let mut described = Vec::new();
        for stake in self.selection().stakes(context.chain, &names)? {
            let price = stake.pool().raw_price(context.chain)?;
            let [amounts, fees] = stake.amounts_and_fees(context.chain, price)?;
            let entry = described.push_mut(stake.describe(amounts, fees));
            entry["pool"] = json!(stake.pool().market().name());
            entry["in_range"] = stake.is_in_range(price).into();
        }
        Ok(json!({ "positions": described }))
    }
}
