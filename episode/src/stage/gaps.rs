//! What a scenario's market leaves unsaid or cannot do, for episodes to note as caveats.

use alloy_primitives::Address;
use gauntlet_defi::Token;
use gauntlet_defi::oracle::Oracles;
use gauntlet_defi::token::{STAKED, USDC, WETH};
use gauntlet_model::Price;
use gauntlet_model::record::Name;
use gauntlet_scenarios::market::{Listing, MarketPlan};

#[derive(Clone, Default)]
pub(crate) struct MarketGaps {
    /// The tokens whose prices stand still only because the scenario is silent about them.
    pub pathless: Vec<Address>,
    /// Each token whose oracle may not do what the scenario means, and why.
    pub oracles: Vec<(Name, String)>,
}

impl MarketGaps {
    pub(super) fn of(plan: &MarketPlan, tokens: &[Token], listings: &[Listing], oracles: &Oracles) -> Self {
        let mut gaps = Self::default();
        for (index, (token, price)) in tokens.iter().zip(plan.opening_prices()).enumerate() {
            let symbol = &token.symbol;
            let leader = plan.leader(index).map_or(token, |leader| &tokens[leader]);
            // With no price moving at all, a scenario in ether and dollars is plainly not about the market.
            let is_meant_to_stand = is_dollar(token, price) || (leader.address == WETH && plan.is_still());
            if !plan.has_path(index) && !is_meant_to_stand {
                gaps.pathless.push(token.address);
            }
            if let Some(fed_by) = listings[index].follows
                && let Some(protocol) = oracles.priced_by.get(&token.address)
                && !oracles.has_feed(token.address)
                && (plan.has_own_moves(index) || plan.has_oracle_fault(index))
            {
                let fed_by = &tokens[fed_by].symbol;
                let why = format!(
                    "{protocol} prices {symbol} by the feed of {fed_by}, and sees neither a path nor an oracle event of {symbol}'s own"
                );
                gaps.oracles.push((symbol.clone(), why));
            }
            let is_by_ether = STAKED.contains(&token.address);
            if let Some(protocol) = oracles.priced_by.get(&token.address)
                && plan.has_yield(index)
                && !is_by_ether
                && (!oracles.has_feed(token.address) || oracles.fixed.contains(&token.address))
            {
                let why = format!("{protocol} has no feed of {symbol}'s own, and does not see its `yield`");
                gaps.oracles.push((symbol.clone(), why));
            }
            if let Some(why) = oracles.mismatches.get(&token.address).filter(|_| plan.moves_by_itself(index))
            {
                gaps.oracles.push((symbol.clone(), why.clone()));
            }
        }
        gaps
    }
}

/// A price near one dollar is not enough: any token can pass through it.
pub(crate) fn is_dollar(token: &Token, price: Option<Price>) -> bool {
    let symbol = token.symbol.to_uppercase();
    let is_named_so = symbol.contains("USD") || ["DAI", "GHO"].contains(&symbol.as_str());
    token.address == USDC || (is_named_so && price.is_some_and(|price| (price.to_f64() - 1.0).abs() < 0.03))
}
