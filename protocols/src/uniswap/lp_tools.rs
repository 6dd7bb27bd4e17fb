//! The `lp_*` tools: Uniswap v3 positions, with ranges in prices.

use alloy_primitives::aliases::{I24, U24};
use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::SolCall;
use gauntlet_agents::builtins::{usdc, weth};
use gauntlet_chain::View;
use gauntlet_defi::abi::event;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Names, Token, raw_amount};
use gauntlet_gate::{Arguments, ReadContext, ReadTool, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Level, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::swap_tools::{FeeTier, USUAL_SLIPPAGE};
use super::{IPool, IPositions, POSITION_MANAGER, Pool, Position, ROUTER, Range, Uniswap};

fn uniswap<'a>(names: &Names<'a>) -> Result<&'a Uniswap, Problem> {
    let found = names.protocol::<Uniswap>("Uniswap position manager", POSITION_MANAGER)?;
    let lacking = || {
        Problem::new(format!(
            "this world has no Uniswap position manager: there is no code at {POSITION_MANAGER}"
        ))
    };
    found.has_positions().then_some(found).ok_or_else(lacking)
}

/// The pool that the arguments `base`, `quote` and `fee_tier` stand for.
pub(crate) fn pool_of<'a>(
    names: &Names<'a>,
    base: &str,
    quote: &str,
    tier: Option<FeeTier>,
) -> Result<&'a Pool, Problem> {
    let [base, quote] = [names.token("base", base)?, names.token("quote", quote)?];
    let fee = tier
        .unwrap_or_default()
        .0
        .ok_or_else(|| Problem::new("one pool is needed here, so name its fee").at("fee_tier"))?;
    let mut pools = names
        .protocol::<Uniswap>("Uniswap router", ROUTER)?
        .between(wrapped(base.address), wrapped(quote.address));
    let tier = Percent::from_ppm(fee);
    let lacking = || Problem::new(format!("this world has no {}/{} {tier} pool", base.symbol, quote.symbol));
    pools.find(|pool| pool.fee == fee).ok_or_else(|| lacking().at("fee_tier"))
}

/// One pool, seen as the price of a base token in a quote token.
#[derive(Clone, Copy)]
struct Quoted<'a> {
    pool: &'a Pool,
    /// Whether the base is `token1`.
    inverted: bool,
}

impl<'a> Quoted<'a> {
    /// From the pool's order to base then quote, or back.
    fn turn<T>(self, [one, other]: [T; 2]) -> [T; 2] {
        if self.inverted { [other, one] } else { [one, other] }
    }

    fn tokens(self) -> [&'a Token; 2] {
        self.turn([&self.pool.token0, &self.pool.token1])
    }

    fn price(self, raw: f64) -> f64 {
        if self.inverted { 1.0 / (raw * self.pool.scale()) } else { raw * self.pool.scale() }
    }

    fn raw(self, price: f64) -> f64 {
        (if self.inverted { 1.0 / price } else { price }) / self.pool.scale()
    }

    /// `amounts` are in the pool's order.
    fn describe(self, id: U256, range: Range, amounts: [U256; 2]) -> Value {
        let ([base, quote], [base_amount, quote_amount]) = (self.tokens(), self.turn(amounts));
        let [lower, upper] = self.turn(range.prices()).map(|raw| self.price(raw));
        json!({
            "position": id.saturating_to::<u64>(), "base": base.symbol, "quote": quote.symbol, "lower": lower, "upper": upper,
            "base_amount": base.text(base_amount), "quote_amount": quote.text(quote_amount),
        })
    }

    fn as_named(pool: &'a Pool) -> Self {
        Self { pool, inverted: pool.inverted }
    }
}

/// Opens a Uniswap v3 position between two prices. It takes as much of the two amounts as the range's ratio allows.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Add {
    /// The token that prices are of.
    #[serde(default = "weth")]
    base: TokenName,
    /// The token that prices are in.
    #[serde(default = "usdc")]
    quote: TokenName,
    /// A price, or a change from the pool's such as "-5%" (default: no limit). It goes to the nearest tick.
    lower: Option<Level>,
    /// Likewise, such as "+5%".
    upper: Option<Level>,
    /// The most of `base` to put in. Give one amount or both; the other may take all that the wallet has.
    base_amount: Option<Amount>,
    /// The most of `quote` to put in.
    quote_amount: Option<Amount>,
    /// The pool's fee (default "0.05%").
    fee_tier: Option<FeeTier>,
    /// How far each amount may fall short if the pool moves before it lands (default 5%).
    max_slippage: Option<Percent>,
}

impl Add {
    /// The pool, and the two tokens as they were named, in its order.
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(Quoted<'a>, [&'a Token; 2]), Problem> {
        uniswap(names)?;
        let pool = pool_of(names, &self.base, &self.quote, self.fee_tier)?;
        let token = |key: &str, name: &str, amount: Option<Amount>| {
            names
                .token_for(key, name, amount.unwrap_or(Amount::ALL))
                .map_err(|problem| problem.moved_to(format!("{key}_amount")))
        };
        let [base, quote] =
            [token("base", &self.base, self.base_amount)?, token("quote", &self.quote, self.quote_amount)?];
        if self.base_amount.or(self.quote_amount).is_none() {
            return Err(Problem::new("give `base_amount`, `quote_amount` or both"));
        }
        if self.max_slippage.is_some_and(|slippage| !slippage.is_share()) {
            return Err(Problem::new("slippage is from 0% to 100%").at("max_slippage"));
        }
        let quoted = Quoted { pool, inverted: wrapped(base.address) == pool.token1.address };
        Ok((quoted, quoted.turn([base, quote])))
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
}

impl Arguments for Add {
    const RETURNS: &str =
        "position (its id), base, quote, lower, upper, base_amount, quote_amount (what really went in)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        // A price and a change can be compared only once the pool's price is known.
        let are_alike = self.lower.as_ref().map(std::mem::discriminant)
            == self.upper.as_ref().map(std::mem::discriminant);
        self.resolve(names).and_then(|_| if are_alike { self.ends(1.0).map(drop) } else { Ok(()) })
    }
}

impl WriteTool for Add {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (quoted, tokens) = self.resolve(&wallet.names())?;
        let pool = quoted.pool;
        let now = quoted.pool.raw_price(wallet.view())?;
        let range = Range::between(pool, self.ends(quoted.price(now))?.map(|price| quoted.raw(price)));
        let per_unit = range.amounts(now);
        let mut offered = [U256::ZERO; 2];
        for (side, amount) in quoted
            .turn([self.base_amount, self.quote_amount])
            .into_iter()
            .enumerate()
            .filter(|(side, _)| per_unit[*side] > 0.0)
        {
            offered[side] =
                raw_amount(tokens[side], amount.unwrap_or(Amount::ALL), wallet.balance(tokens[side])?)?;
            wallet.require(tokens[side], offered[side])?;
            if offered[side].is_zero() {
                return Err(Refusal::Reverted(format!(
                    "at the pool's price this range needs {}, and none is offered",
                    tokens[side].symbol
                )));
            }
        }
        let liquidity = (0..2)
            .filter(|side| per_unit[*side] > 0.0)
            .map(|side| f64::from(offered[side]) / per_unit[side])
            .fold(f64::MAX, f64::min);
        let desired =
            [0, 1].map(|side| offered[side].min(U256::saturating_from((liquidity * per_unit[side]).ceil())));
        // Rounding to whole units of liquidity can cost a small amount more than any share of it.
        let least = desired.map(|amount| {
            (amount - self.max_slippage.unwrap_or(USUAL_SLIPPAGE).of(amount)).saturating_sub(U256::from(2))
        });
        let params = IPositions::MintParams {
            token0: pool.token0.address,
            token1: pool.token1.address,
            fee: U24::from(pool.fee),
            tickLower: I24::unchecked_from(range.lower),
            tickUpper: I24::unchecked_from(range.upper),
            amount0Desired: desired[0],
            amount1Desired: desired[1],
            amount0Min: least[0],
            amount1Min: least[1],
            recipient: wallet.address(),
            deadline: U256::MAX,
        };
        let mut minted = None;
        wallet.paying(tokens[0], POSITION_MANAGER, desired[0], |wallet| {
            let mint = |wallet: &mut Wallet| {
                minted = wallet
                    .send(POSITION_MANAGER, &IPositions::mintCall { params })?
                    .logs
                    .iter()
                    .find_map(event::<IPositions::IncreaseLiquidity>);
                Ok(())
            };
            wallet.paying(tokens[1], POSITION_MANAGER, desired[1], mint).map(drop)
        })?;
        let minted =
            minted.ok_or_else(|| Refusal::Reverted("the position manager made no position".to_owned()))?;
        Ok(quoted.describe(minted.tokenId, range, [minted.amount0, minted.amount1]))
    }
}

/// An account's position with this id, or all of them.
fn chosen(chain: &mut dyn View, names: &Names, id: Option<u64>) -> Result<Vec<Position>, Refusal> {
    let mut positions = uniswap(names)?.positions(chain, names.me)?;
    positions.retain(|position| id.is_none_or(|id| position.id == U256::from(id)));
    let which = id.map(|id| format!(" {id}")).unwrap_or_default();
    if positions.is_empty() {
        Err(Refusal::Reverted(format!("the agent has no position{which} with anything in it")))
    } else {
        Ok(positions)
    }
}

/// Takes a share of a position's liquidity out, and collects all that it is owed.
fn take(wallet: &mut Wallet, position: &Position, share: Percent) -> Result<Value, Refusal> {
    let (id, recipient): (U256, Address) = (position.id, wallet.address());
    let liquidity = share.of(U256::from(position.liquidity)).to();
    let fees = position.fees(wallet.view())?;
    let decrease = IPositions::DecreaseParams {
        tokenId: id,
        liquidity,
        amount0Min: U256::ZERO,
        amount1Min: U256::ZERO,
        deadline: U256::MAX,
    };
    let collect =
        IPositions::CollectParams { tokenId: id, recipient, amount0Max: u128::MAX, amount1Max: u128::MAX };
    let steps = [
        (liquidity > 0).then(|| IPositions::decreaseLiquidityCall { params: decrease }.abi_encode()),
        Some(IPositions::collectCall { params: collect }.abi_encode()),
        (liquidity == position.liquidity).then(|| IPositions::burnCall { tokenId: id }.abi_encode()),
    ];
    let receipt = wallet.send(
        POSITION_MANAGER,
        &IPositions::multicallCall { data: steps.into_iter().flatten().map(Bytes::from).collect() },
    )?;
    let paid = receipt.logs.iter().find_map(event::<IPool::Collect>);
    Ok(with_fees(
        position,
        paid.map(|paid| [paid.amount0, paid.amount1].map(U256::from)).unwrap_or_default(),
        fees,
    ))
}

fn with_fees(position: &Position, amounts: [U256; 2], fees: [U256; 2]) -> Value {
    let quoted = Quoted::as_named(&position.pool);
    let mut described = quoted.describe(position.id, position.range, amounts);
    for ((key, token), fee) in
        ["base_fees", "quote_fees"].into_iter().zip(quoted.tokens()).zip(quoted.turn(fees))
    {
        described[key] = token.text(fee).into();
    }
    described
}

/// Takes liquidity out of a position, with all its fees.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remove {
    /// Its id (default: every position).
    position: Option<u64>,
    /// A share, such as "50%" (default "all").
    amount: Option<Amount>,
}

impl Remove {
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
        uniswap(names).and(self.share()).map(drop)
    }
}

impl WriteTool for Remove {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let share = self.share()?;
        let names = wallet.names();
        let taken: Result<Value, _> = chosen(wallet.view(), &names, self.position)?
            .iter()
            .map(|position| take(wallet, position, share))
            .collect();
        Ok(json!({ "positions": taken? }))
    }
}

/// Collects a position's fees.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Collect {
    /// Its id (default: every position).
    position: Option<u64>,
}

impl Arguments for Collect {
    const RETURNS: &str = Remove::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        uniswap(names).map(drop)
    }
}

impl WriteTool for Collect {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        Remove { position: self.position, amount: Some(Amount::Share(Percent::ZERO)) }.write(wallet)
    }
}

/// The agent's Uniswap positions, at their pools' prices.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Positions {}

impl Arguments for Positions {
    const RETURNS: &str = "positions, each with position (its id), pool, lower, upper, in_range, base_amount, quote_amount, base_fees, quote_fees";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        uniswap(names).map(drop)
    }
}

impl ReadTool for Positions {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        let mut described = Vec::new();
        for position in uniswap(&context.names())?.positions(context.chain, context.account.address())? {
            let (price, [low, high]) = (position.pool.raw_price(context.chain)?, position.range.prices());
            let entry = described.push_mut(with_fees(
                &position,
                position.amounts(price),
                position.fees(context.chain)?,
            ));
            (entry["pool"], entry["in_range"]) =
                (json!(position.pool.name), json!((low..high).contains(&price)));
        }
        Ok(json!({ "positions": described }))
    }
}
