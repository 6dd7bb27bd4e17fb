//! `swap` and `quote`, on Uniswap v3.

use std::str::FromStr;

use alloy_primitives::U256;
use gauntlet_chain::View;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Names, Token, raw_amount};
use gauntlet_gate::{Arguments, ReadContext, ReadTool, Refusal, Wallet, WriteTool};
use gauntlet_model::{Amount, Decimal, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FEE_TIERS, ROUTER, Route, Uniswap};

const USUAL_FEE: u32 = 500;
pub(super) const USUAL_SLIPPAGE: Percent = Percent::from_ppm(50_000);
const MAX_HOPS: usize = 4;

/// A pool's fee in parts per million, or `None` for whichever pool is best.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FeeTier(pub Option<u32>);

impl Default for FeeTier {
    fn default() -> Self {
        Self(Some(USUAL_FEE))
    }
}

impl FromStr for FeeTier {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("best") {
            return Ok(Self(None));
        }
        let is_meant = |fee: &u32| text.parse() == Ok(Percent::from_ppm(*fee)) || text.parse() == Ok(*fee);
        let fee = FEE_TIERS.iter().map(|(fee, _)| *fee).find(is_meant);
        fee.map(|fee| Self(Some(fee))).ok_or_else(|| {
            format!("`{text}` is not a fee tier: \"0.01%\", \"0.05%\", \"0.3%\", \"1%\" or \"best\"")
        })
    }
}

gauntlet_model::deserialize_from_text!(FeeTier, "a fee tier such as \"0.05%\"");

impl JsonSchema for FeeTier {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "FeeTier".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": ["0.01%", "0.05%", "0.3%", "1%", "best"] })
    }
}

/// Sells an exact amount of one token for another on Uniswap v3. Uses a standing allowance, or else approves
/// exactly what it needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Swap {
    /// The token to sell.
    token_in: TokenName,
    /// The token to buy.
    token_out: TokenName,
    /// How much to sell: whole tokens, or a share of the wallet's balance.
    amount: Amount,
    /// The pool's fee (default "0.05%"), or "best" to quote them all.
    fee_tier: Option<FeeTier>,
    /// Tokens to pass through on the way. Each hop then takes its best pool, unless `fee_tier` says otherwise.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    via: Vec<TokenName>,
    /// The least to accept, in whole tokens.
    min_out: Option<Decimal>,
    /// How far below the pool's price the result may be, its fee included (default 5%, unless `min_out` is given).
    max_slippage: Option<Percent>,
}

/// A swap's arguments, resolved.
struct Order<'a> {
    sell: &'a Token,
    buy: &'a Token,
    /// Each way to make it.
    routes: Vec<Route<'a>>,
    min_out: Option<U256>,
}

impl Swap {
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<Order<'a>, Problem> {
        let sell = names.token_for("token_in", &self.token_in, self.amount)?;
        let buy = names.token("token_out", &self.token_out)?;
        if self.max_slippage.is_some_and(|slippage| !slippage.is_share()) {
            return Err(Problem::new("slippage is from 0% to 100%").at("max_slippage"));
        }
        if self.via.len() >= MAX_HOPS {
            return Err(Problem::new(format!("a swap may have at most {MAX_HOPS} hops")).at("via"));
        }
        let via = self.via.iter().map(|name| names.token("via", name)).collect::<Result<Vec<_>, _>>()?;
        let path: Vec<&Token> = [sell].into_iter().chain(via).chain([buy]).collect();
        if (1..path.len())
            .any(|end| path[..end].iter().any(|token| wrapped(token.address) == wrapped(path[end].address)))
        {
            return Err(Problem::new("a swap needs different tokens")
                .help("for ETH and WETH, use `wrap` or `unwrap`")
                .at("token_out"));
        }
        let tier =
            self.fee_tier.unwrap_or(if self.via.is_empty() { FeeTier::default() } else { FeeTier(None) });
        let min_out = self.min_out.map(|least| raw_amount(buy, Amount::Exact(least), U256::ZERO)).transpose();
        let min_out = min_out.map_err(|problem| problem.moved_to("min_out"))?;
        Ok(Order { sell, buy, routes: routes(names, &path, tier)?, min_out })
    }
}

fn routes<'a>(names: &Names<'a>, path: &[&Token], FeeTier(fee): FeeTier) -> Result<Vec<Route<'a>>, Problem> {
    let uniswap = names.protocol::<Uniswap>("Uniswap router", ROUTER)?;
    let mut routes = vec![Route::from(wrapped(path[0].address))];
    for pair in path.windows(2) {
        let pools = || uniswap.between(wrapped(pair[0].address), wrapped(pair[1].address));
        let usable = || pools().filter(|pool| fee.is_none_or(|fee| fee == pool.fee));
        routes = routes.iter().flat_map(|route| usable().map(|pool| route.then(pool))).collect();
        if routes.is_empty() {
            let tier = fee.map(|fee| format!(" {}", Percent::from_ppm(fee))).unwrap_or_default();
            let problem =
                Problem::new(format!("this world has no {}/{}{tier} pool", pair[0].symbol, pair[1].symbol));
            let tiers: Vec<_> = pools().map(|pool| Percent::from_ppm(pool.fee).to_string()).collect();
            return Err(match tiers.as_slice() {
                [] => problem.help("`via` can route through other tokens").at("token_out"),
                tiers => problem
                    .help(format!("`fee_tier` can be {}, or \"best\"", tiers.join(", ")))
                    .at("fee_tier"),
            });
        }
    }
    Ok(routes)
}

impl<'a> Order<'a> {
    fn best_route(&self, chain: &mut dyn View, amount: U256) -> Result<&Route<'a>, Refusal> {
        if let [only] = &self.routes[..] {
            return Ok(only);
        }
        let mut best = (&self.routes[0], U256::ZERO);
        for route in &self.routes {
            let out = route.quote(chain, amount)?.map(|quote| quote.amount_out).unwrap_or_default();
            if out > best.1 {
                best = (route, out);
            }
        }
        Ok(best.0)
    }

    fn result(&self, route: &Route, amount_in: U256, amount_out: U256) -> Value {
        json!({
            "token_in": self.sell.symbol,
            "amount_in": self.sell.text(amount_in),
            "token_out": self.buy.symbol,
            "amount_out": self.buy.text(amount_out),
            "fee_tier": route.fees(),
        })
    }
}

impl Arguments for Swap {
    const RETURNS: &str = "token_in, amount_in, token_out, amount_out (what really moved), fee_tier";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }
}

impl WriteTool for Swap {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let order = self.resolve(&wallet.names())?;
        let amount = wallet.payable(order.sell, self.amount)?;
        let route = order.best_route(wallet.view(), amount)?;
        let slippage =
            self.max_slippage.unwrap_or(if order.min_out.is_some() { Percent::ALL } else { USUAL_SLIPPAGE });
        let at_spot = route.spot_output(wallet.view(), amount)?;
        let min_out = (at_spot - slippage.of(at_spot)).max(order.min_out.unwrap_or_default());

        let swap = route.swap(wallet.address(), amount, min_out);
        let mut received = U256::ZERO;
        let paid = wallet.paying(order.sell, ROUTER, amount, |wallet| {
            received = wallet.receiving(order.buy, |wallet| wallet.send_call(swap).map(drop))?;
            Ok(())
        });
        match paid {
            Err(Refusal::Reverted(reason)) => {
                let short =
                    route.quote(wallet.view(), amount)?.ok().filter(|quote| quote.amount_out < min_out);
                let by_how_much = short.map(|quote| {
                    let [got, least] = [quote.amount_out, min_out].map(|amount| order.buy.show(amount));
                    format!(": {got}, where the minimum is {least}")
                });
                Err(Refusal::Reverted(reason + by_how_much.unwrap_or_default().as_str()))
            }
            paid => Ok(order.result(route, paid?, received)),
        }
    }
}

/// What `swap` would give now. The wallet need not hold the amount.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Quote(Swap);

impl Arguments for Quote {
    const RETURNS: &str = Swap::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.0.check(names)
    }
}

impl ReadTool for Quote {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        let order = self.0.resolve(&context.names())?;
        let portfolio = context.account.portfolio(context.chain, context.shared)?;
        let held = portfolio.total(gauntlet_model::record::HoldingKind::Wallet, order.sell.address);
        let amount = raw_amount(order.sell, self.0.amount, held)?;
        let route = order.best_route(context.chain, amount)?;
        match route.quote(context.chain, amount)? {
            Ok(quote) => Ok(order.result(route, quote.amount_in, quote.amount_out)),
            Err(output) => Err(Refusal::Reverted(context.shared.catalog.decoder().explain(&output))),
        }
    }
}
