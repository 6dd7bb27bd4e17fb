//! What all exchanges share: the tools `swap`, `quote` and `lp_*`, and the builtins that work on pools.
//!
//! An [`Exchange`] lists its pools and an account's [`Stake`]s. A pool makes an [`Order`] of each thing that is asked of
//! it, which a tool then sends.

mod any_pool;
mod arbitrageur;
mod choice;
mod declared;
mod lp_add;
mod lp_tools;
mod order;
mod range_lp;
mod route;
mod stake;
mod swap_tools;
mod tax;

use std::any::Any;
use std::sync::LazyLock;

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{Chain, ChainError, View, if_stored};
use gauntlet_defi::token::{ETH, USDC, WETH, wrapped};
use gauntlet_defi::{Catalog, Choices, Decoder, MARKET, Mentions, PoolId, PoolSwap, Token, Trust, funding};
use gauntlet_model::record::Name;
use serde_json::Value;

pub(crate) use self::any_pool::AnyPool;
pub(crate) use self::choice::{FeeTier, Venue};
pub use self::declared::{ExchangeTable, declare};
pub(crate) use self::order::{Deposit, Order, Trade};
pub(crate) use self::route::{Route, Routes};
pub(crate) use self::stake::Stake;
pub(crate) use self::swap_tools::{USUAL_SLIPPAGE, check_slippage};
use crate::pairs::Pairs;
use crate::uniswap::Uniswap;
use crate::uniswap_v4::UniswapV4;
use crate::{Plugin, interned};

/// For a swap, whichever exchange in use gives the most.
const BEST: &str = "best";

/// For the reasons that the market's own swaps fail.
pub(crate) static DECODER: LazyLock<Decoder> = LazyLock::new(|| {
    let exchanges = [crate::uniswap::plugin(), crate::uniswap_v4::plugin(), crate::aerodrome::plugin()];
    Decoder::of(&exchanges.map(|plugin| plugin.adapter))
});

pub(crate) fn with_tools(plugin: Plugin) -> Plugin {
    static FIRST_SCHEMAS: LazyLock<Value> =
        LazyLock::new(|| serde_json::from_str(include_str!("first_toolset.json")).unwrap_or_default());
    let mut plugin = plugin
        .with_read_tool::<swap_tools::QuoteTool>("quote")
        .with_read_tool::<lp_tools::Positions>("lp_positions")
        .with_write_tool::<swap_tools::Swap>("swap")
        .with_write_tool::<lp_add::Add>("lp_add")
        .with_write_tool::<lp_tools::Remove>("lp_remove")
        .with_write_tool::<lp_tools::Collect>("lp_collect")
        .with_builtin::<range_lp::RangeLp>("range-lp")
        .with_builtin::<arbitrageur::Arbitrageur>("arbitrageur");
    for tool in &mut plugin.tools {
        let defaults: &[_] =
            if tool.name == "lp_add" { &[("base_amount", "all"), ("quote_amount", "all")] } else { &[] };
        *tool =
            tool.clone().with_first_schema(FIRST_SCHEMAS[tool.name].clone()).with_first_defaults(defaults);
    }
    plugin
}

/// One set of contracts of an exchange, as it is found in a world. Aerodrome has two.
pub(crate) trait Exchange {
    fn name(&self) -> &str;

    /// What makes its pools.
    fn factory(&self) -> Address;

    fn open_pools(&self) -> Vec<AnyPool<'_>>;

    /// The pools of the scenario's own hooks that `lp_add` may open.
    fn unopened_pools(&self) -> Vec<AnyPool<'_>> {
        Vec::new()
    }

    /// Its position manager, if it needs one and the world lacks it.
    fn lacking_manager(&self) -> Option<Address> {
        None
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError>;
}

/// Every exchange that a scenario has.
pub(crate) fn all(catalog: &Catalog) -> impl Iterator<Item = &dyn Exchange> {
    fn of_type<E: Exchange + 'static>(protocol: &dyn Any) -> Option<&dyn Exchange> {
        protocol.downcast_ref::<E>().map(|exchange| exchange as _)
    }
    catalog.protocols().filter_map(|protocol| {
        of_type::<Uniswap>(protocol)
            .or_else(|| of_type::<UniswapV4>(protocol))
            .or_else(|| of_type::<Pairs>(protocol))
    })
}

/// What a swap would do. Less goes in than was offered if the pool runs dry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote {
    pub amount_in: U256,
    pub amount_out: U256,
}

/// Whether a scenario that mentions these things trades on the exchange with this name.
pub(crate) fn is_named(mentions: &Mentions, exchange: &str) -> bool {
    mentions.exchanges.iter().any(|name| name == exchange || name == BEST)
}

/// The name of a pool of these tokens, and whether that has the second of them first.
pub(crate) fn pool_name([token0, token1]: [&Token; 2], label: &str) -> (Name, bool) {
    // People price in dollars where they can, and else in ether.
    let inverted = token0.address == USDC || (wrapped(token0.address) == WETH && token1.address != USDC);
    let [base, quote] = if inverted { [token1, token0] } else { [token0, token1] };
    (format!("{}/{} {label}", base.symbol, quote.symbol).into(), inverted)
}

/// Names such as `my_fork_router`, for those of an exchange's contracts that it has.
pub(crate) fn named_contracts(exchange: &str, contracts: &[(&str, Address)]) -> Vec<(&'static str, Address)> {
    let prefix = exchange.replace('-', "_");
    let given = contracts.iter().filter(|(_, address)| !address.is_zero());
    given.map(|(role, address)| (interned(&format!("{prefix}_{role}")), *address)).collect()
}

/// `took` is what the pool got of each token, and is negative for what it paid.
pub(crate) fn pool_swap(pool: PoolId, [took0, took1]: [I256; 2]) -> PoolSwap {
    let sells_first = took0.is_positive();
    let [paid, received] = if sells_first { [took0, took1] } else { [took1, took0] };
    PoolSwap { pool, sells_first, amount_in: paid.unsigned_abs(), amount_out: received.unsigned_abs() }
}

/// Whether an agent made this token of a pool. `is_listed` says that the catalog has it.
pub(crate) fn is_made(
    chain: &mut dyn View,
    trust: &Trust,
    token: Address,
    is_listed: bool,
) -> Result<bool, ChainError> {
    if is_listed || token == ETH {
        return Ok(trust.made_tokens.contains(&token));
    }
    Ok(!if_stored(trust.predates_agents(chain, token))?.unwrap_or(true))
}

pub(crate) fn offer_choices(
    exchange: &dyn Exchange,
    chain: &mut dyn View,
    owner: Address,
    choices: &mut Choices,
) -> Result<(), ChainError> {
    for id in exchange.stakes(chain, owner)?.iter().filter_map(Stake::id) {
        choices.offer("uint64", id);
    }
    if !choices.by_format.contains_key("exchange") {
        choices.offer("exchange", BEST);
        choices.offer("tier", BEST);
    }
    choices.offer("exchange", exchange.name());
    for pool in exchange.open_pools() {
        choices.offer("tier", pool.tier());
    }
    Ok(())
}

/// Gives the market each token of an exchange's pools, for `spender` to take. Returns a warning for each that it cannot.
pub(crate) fn fund_market(
    chain: &mut dyn Chain,
    exchange: &dyn Exchange,
    spender: Address,
) -> Result<Vec<String>, ChainError> {
    let pools = exchange.open_pools().into_iter().chain(exchange.unopened_pools());
    let mut tokens: Vec<&Token> =
        pools.flat_map(AnyPool::tokens).filter(|token| token.address != ETH).collect();
    tokens.sort_by_key(|token| token.address);
    tokens.dedup();
    let mut warnings = Vec::new();
    for token in tokens {
        let is_traded = || exchange.open_pools().iter().any(|pool| pool.tokens().contains(&token));
        if !funding::bankroll(chain, token, MARKET, spender)? && is_traded() {
            let symbol = &token.symbol;
            warnings.push(format!(
                "the market cannot be given {symbol}, so an episode in which it must sell some ends in error"
            ));
        }
    }
    Ok(warnings)
}
