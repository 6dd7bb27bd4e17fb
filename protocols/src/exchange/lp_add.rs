//! `lp_add`, with ranges in prices.

use alloy_primitives::U256;
use gauntlet_agents::builtins::{usdc, weth};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::event;
use gauntlet_defi::token::IErc721;
use gauntlet_defi::{Names, Token, raw_amount};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Level, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::lp_tools::managers;
use super::order::Side;
use super::stake::Quoted;
use super::{AnyPool, Deposit, FeeTier, USUAL_SLIPPAGE, Venue, check_slippage};
use crate::concentrated::{Range, sqrt_price_of};

/// Adds liquidity to a pool, between two prices where the pool has ticks. It takes as much of the two amounts as the
/// range's ratio allows.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Add {
    /// The token that prices are of.
    #[serde(default = "weth")]
    base: TokenName,
    /// The token that prices are in.
    #[serde(default = "usdc")]
    quote: TokenName,
    /// A price, or a change from the pool's such as "-5%" (default: no limit). It goes to the nearest tick on the same
    /// side of the pool's price.
    lower: Option<Level>,
    /// Likewise, such as "+5%".
    upper: Option<Level>,
    /// The most of `base` to put in. Give one amount or both; the other may take all that the wallet has.
    base_amount: Option<Amount>,
    /// The most of `quote` to put in.
    quote_amount: Option<Amount>,
    /// As for `swap`, but not "best".
    #[schemars(extend("format" = "exchange"))]
    exchange: Option<String>,
    /// As for `swap` (default: "0.05%" on Uniswap v3, and else the deepest pool).
    fee_tier: Option<FeeTier>,
    /// On Uniswap v4, the contract that is the pool's hook. If it has no such pool yet, one is opened at the market's price.
    hook: Option<String>,
    /// How far each amount may differ if the pool moves before it lands (default 5%).
    max_slippage: Option<Percent>,
}

/// The pools that liquidity may go into. With a range, only those that have ticks.
pub(super) fn pools_for<'a>(
    names: &Names<'a>,
    pair: [&Token; 2],
    venue: Venue,
    has_range: bool,
) -> Result<Vec<AnyPool<'a>>, Problem> {
    if venue.is_best() {
        return Err(Problem::new("one pool is needed here, so name its exchange").at("exchange"));
    }
    managers(names, venue)?;
    if venue.fee_tier == Some(&FeeTier::Best) {
        return Err(Problem::new("one pool is needed here, so name its fee").at("fee_tier"));
    }
    // A swap's advice does not hold here.
    let mut pools =
        venue.pools(names, pair, true).map_err(|problem| match problem.path.to_string().as_str() {
            "token_out" => Problem::new(problem.message).at("fee_tier"),
            "fee_tier" => {
                Problem { help: problem.help.map(|help| help.replace(", or \"best\"", "")), ..problem }
            }
            _ => problem,
        })?;
    let first = pools[0].market().name();
    pools.retain(|pool| !has_range || matches!(pool, AnyPool::Ticks(_)));
    if pools.is_empty() {
        return Err(Problem::new(format!("liquidity in {first} lies over all prices, so it takes no range")));
    }
    Ok(pools)
}

/// `pools` is not empty.
pub(super) fn deepest<'a>(chain: &mut dyn View, pools: &[AnyPool<'a>]) -> Result<AnyPool<'a>, ChainError> {
    let mut deepest = (pools[0], 0);
    for pool in pools.iter().filter(|_| pools.len() > 1) {
        let depth = pool.market().depth(chain)?;
        if depth > deepest.1 {
            deepest = (*pool, depth);
        }
    }
    Ok(deepest.0)
}

impl Add {
    /// The pools that it may use, and the base and the quote.
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(Vec<AnyPool<'a>>, [&'a Token; 2]), Problem> {
        let venue = Venue {
            exchange: self.exchange.as_deref(),
            fee_tier: self.fee_tier.as_ref(),
            hook: self.hook.as_deref(),
        };
        let pair = [names.token("base", &self.base)?, names.token("quote", &self.quote)?];
        let pools = pools_for(names, pair, venue, self.lower.or(self.upper).is_some())?;
        for (key, token, amount) in
            [("base", pair[0], self.base_amount), ("quote", pair[1], self.quote_amount)]
        {
            raw_amount(token, amount.unwrap_or(Amount::ALL), U256::ZERO)
                .map_err(|problem| problem.moved_to(format!("{key}_amount")))?;
        }
        if self.base_amount.or(self.quote_amount).is_none() {
            return Err(Problem::new("give `base_amount`, `quote_amount` or both"));
        }
        check_slippage(self.max_slippage).map(|()| (pools, pair))
    }

    fn ends(&self, now: f64) -> Result<[f64; 2], Problem> {
        let ends = [
            self.lower.map_or(0.0, |lower| lower.from(now)),
            self.upper.map_or(f64::INFINITY, |upper| upper.from(now)),
        ];
        if ends[0] < ends[1] {
            Ok(ends)
        } else {
            Err(Problem::new("`upper` must be above `lower`").at("upper"))
        }
    }

    /// `tokens`, `amounts` and `mix` are in the pool's order.
    fn deposit(
        &self,
        wallet: &mut Wallet,
        tokens: [&Token; 2],
        amounts: [Option<Amount>; 2],
        mix: [f64; 2],
    ) -> Result<Deposit, Refusal> {
        let needed: Vec<usize> = (0..2).filter(|side| mix[*side] > 0.0).collect();
        if let [only] = needed[..]
            && amounts[only].is_none()
        {
            let (taken, named) = (&tokens[only].symbol, &tokens[1 - only].symbol);
            return Err(Refusal::Reverted(format!(
                "at the pool's price this range takes {taken} alone, and only an amount of {named} is given"
            )));
        }
        let mut offered = [U256::ZERO; 2];
        for side in needed.iter().copied() {
            let token = tokens[side];
            offered[side] = raw_amount(token, amounts[side].unwrap_or(Amount::ALL), wallet.balance(token)?)?;
            wallet.require(token, offered[side])?;
            if offered[side].is_zero() {
                let symbol = &token.symbol;
                return Err(Refusal::Reverted(format!(
                    "at the pool's price this range needs {symbol}, and none is offered"
                )));
            }
        }
        let liquidity =
            needed.iter().map(|side| f64::from(offered[*side]) / mix[*side]).fold(f64::MAX, f64::min);
        let desired =
            [0, 1].map(|side| offered[side].min(U256::saturating_from((liquidity * mix[side]).ceil())));
        let slippage = self.max_slippage.unwrap_or(USUAL_SLIPPAGE);
        Ok(Deposit { owner: wallet.address(), desired, offered, liquidity, slippage })
    }
}

/// The pool's raw price. One that has none yet is opened at the reference prices.
fn opened_price(wallet: &mut Wallet, pool: AnyPool) -> Result<f64, Refusal> {
    if let AnyPool::Ticks(unopened) = pool
        && unopened.sqrt_price(wallet.view())?.is_zero()
    {
        let price = pool.market().reference_price(wallet.prices()).map(sqrt_price_of);
        let order = price.and_then(|price| unopened.periphery.open(unopened, price));
        let name = &unopened.name;
        let cannot = || {
            Refusal::Reverted(format!(
                "{name} has not been opened, and that takes a price for both its tokens"
            ))
        };
        order.ok_or_else(cannot)?.send(wallet, U256::ZERO)?;
    }
    Ok(pool.raw_price(wallet.view())?)
}

impl Arguments for Add {
    const RETURNS: &str = "position (its id, if the pool has ticks), base, quote, lower, upper, base_amount, \
                           quote_amount (what really went in)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        // A price and a change can be compared only once the pool's price is known.
        let are_alike = self.lower.as_ref().map(std::mem::discriminant)
            == self.upper.as_ref().map(std::mem::discriminant);
        self.resolve(names).and_then(|_| if are_alike { self.ends(1.0).map(drop) } else { Ok(()) })
    }
}

impl WriteTool for Add {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (pools, pair) = self.resolve(&wallet.names())?;
        let pool = deepest(wallet.view(), &pools)?;
        let quoted = Quoted { pool, inverted: pool.side_of(pair[0].address) == Some(1) };
        let tokens = quoted.turn(pair);
        let amounts = quoted.turn([self.base_amount, self.quote_amount]);
        let now = opened_price(wallet, pool)?;
        let (range, order) = match pool {
            AnyPool::Ticks(pool) => {
                let range =
                    Range::as_asked(pool, self.ends(quoted.price(now))?.map(|price| quoted.raw(price)), now);
                let deposit = self.deposit(wallet, tokens, amounts, range.amounts(now))?;
                (Some(range), pool.periphery.mint(pool, range, &deposit))
            }
            AnyPool::Pair(pair) => {
                let mix = pool.mix(wallet.view(), None, now)?;
                (None, pair.add(&self.deposit(wallet, tokens, amounts, mix)?))
            }
        };

        let [first, second] = [0, 1].map(|side| Side { named: tokens[side], in_pool: pool.tokens()[side] });
        let mut logs = Vec::new();
        let mut taken = [U256::ZERO; 2];
        taken[0] = order.paying(wallet, first, order.takes[0], |wallet, ether| {
            taken[1] = order.paying(wallet, second, order.takes[1], |wallet, _| {
                order.send(wallet, ether).map(|sent| logs = sent)
            })?;
            Ok(())
        })?;
        let minted = logs.iter().filter(|log| log.address == order.to).find_map(event::<IErc721::Transfer>);
        if range.is_some() && minted.is_none() {
            return Err(Refusal::Reverted("the position manager made no position".to_owned()));
        }
        Ok(quoted.describe(minted.map(|minted| minted.tokenId.saturating_to()), range, taken))
    }
}
