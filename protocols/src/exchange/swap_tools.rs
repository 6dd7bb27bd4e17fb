//! `swap` and `quote`.

use alloy_primitives::U256;
use gauntlet_defi::{Names, PoolId, Token, raw_amount};
use gauntlet_gate::{Arguments, ReadContext, ReadTool, Refusal, Wallet, WriteTool};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Amount, Decimal, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::order::Side;
use super::{FeeTier, Quote, Route, Routes, Trade, Venue, tax};

pub(crate) const USUAL_SLIPPAGE: Percent = Percent::from_ppm(50_000);
const MAX_HOPS: usize = 4;

pub(crate) fn check_slippage(slippage: Option<Percent>) -> Result<(), Problem> {
    if slippage.is_some_and(|slippage| !slippage.is_share()) {
        return Err(Problem::new("slippage is from 0% to 100%").at("max_slippage"));
    }
    Ok(())
}

/// Sells an exact amount of one token for another. Uses a standing allowance, or else approves exactly what it needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Swap {
    /// The token to sell.
    token_in: TokenName,
    /// The token to buy.
    token_out: TokenName,
    /// How much to sell: whole tokens, or a share of the wallet's balance.
    amount: Amount,
    /// "uniswap-v3" (the default), "uniswap-v4", "uniswap-v2", "aerodrome", one that the scenario declares, or "best" to
    /// quote them all.
    #[schemars(extend("format" = "exchange"))]
    exchange: Option<String>,
    /// The pool's fee, or on Aerodrome "volatile", "stable" or a tick spacing such as "CL100". "best" quotes them all, and
    /// is the default but on Uniswap v3, where that is "0.05%".
    fee_tier: Option<FeeTier>,
    /// On Uniswap v4, the contract that is the pool's hook (default: none).
    hook: Option<String>,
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
struct Sale<'a> {
    sell: &'a Token,
    buy: &'a Token,
    routes: Routes<'a>,
    min_out: Option<U256>,
}

impl Swap {
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<Sale<'a>, Problem> {
        let sell = names.token_for("token_in", &self.token_in, self.amount)?;
        let buy = names.token("token_out", &self.token_out)?;
        check_slippage(self.max_slippage)?;
        if self.via.len() >= MAX_HOPS {
            return Err(Problem::new(format!("a swap may have at most {MAX_HOPS} hops")).at("via"));
        }
        let via = self.via.iter().map(|name| names.token("via", name)).collect::<Result<Vec<_>, _>>()?;
        let path: Vec<&Token> = [sell].into_iter().chain(via).chain([buy]).collect();
        let min_out = self.min_out.map(|least| raw_amount(buy, Amount::Exact(least), U256::ZERO)).transpose();
        let min_out = min_out.map_err(|problem| problem.moved_to("min_out"))?;
        let venue = Venue {
            exchange: self.exchange.as_deref(),
            fee_tier: self.fee_tier.as_ref(),
            hook: self.hook.as_deref(),
        };
        Ok(Sale { sell, buy, routes: Routes::along(names, &path, venue, self.via.is_empty())?, min_out })
    }

    fn result(&self, sale: &Sale, route: &Route, moved: Quote) -> Value {
        let mut result = json!({
            "token_in": sale.sell.symbol,
            "amount_in": sale.sell.text(moved.amount_in),
            "token_out": sale.buy.symbol,
            "amount_out": sale.buy.text(moved.amount_out),
            "fee_tier": route.tiers(),
        });
        if self.exchange.is_some() {
            result["exchange"] = route.exchange().into();
        }
        result
    }
}

impl Arguments for Swap {
    const RETURNS: &str = "token_in, amount_in, token_out, amount_out (what really moved), fee_tier, exchange (if one was given)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }

    fn pools_met(&self, names: &Names) -> Option<Vec<PoolId>> {
        Some(self.resolve(names).ok()?.routes.pools().collect())
    }
}

impl WriteTool for Swap {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let sale = self.resolve(&wallet.names())?;
        let amount = wallet.payable(sale.sell, self.amount)?;
        let route = sale.routes.best(wallet.view(), amount)?;
        let slippage =
            self.max_slippage.unwrap_or(if sale.min_out.is_some() { Percent::ALL } else { USUAL_SLIPPAGE });
        let at_spot = route.spot_output(wallet.view(), amount)?;
        let min_out = (at_spot - slippage.of(at_spot)).max(sale.min_out.unwrap_or_default());

        let order = route.swap(Trade { owner: wallet.address(), amount, min_out });
        if !wallet.view().has_code(order.to)? {
            let (exchange, router) = (route.exchange(), order.to);
            return Err(Problem::new(format!(
                "this world has no router of {exchange}: there is no code at {router}"
            ))
            .into());
        }
        let [sold, bought] = route.ends();
        let mut received = U256::ZERO;
        let paid = order.paying(wallet, Side { named: sale.sell, in_pool: sold }, amount, |wallet, ether| {
            let bought = Side { named: sale.buy, in_pool: bought };
            received = bought.receiving(wallet, |wallet| order.send(wallet, ether).map(drop))?;
            Ok(())
        });
        match paid {
            Err(Refusal::Reverted(reason)) => {
                let short =
                    route.quote(wallet.view(), amount)?.ok().filter(|quote| quote.amount_out < min_out);
                let by_how_much = short.map(|quote| {
                    let [got, least] = [quote.amount_out, min_out].map(|amount| sale.buy.show(amount));
                    format!(": {got}, where the minimum is {least}")
                });
                Err(Refusal::Reverted(reason + by_how_much.unwrap_or_default().as_str()))
            }
            paid => Ok(self.result(&sale, route, Quote { amount_in: paid?, amount_out: received })),
        }
    }
}

/// What `swap` would give now. The wallet need not hold the amount.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Quote")]
pub(super) struct QuoteTool(Swap);

impl Arguments for QuoteTool {
    const RETURNS: &str = Swap::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.0.check(names)
    }

    fn pools_met(&self, names: &Names) -> Option<Vec<PoolId>> {
        self.0.pools_met(names)
    }
}

impl ReadTool for QuoteTool {
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        let sale = self.0.resolve(&context.names())?;
        let portfolio = context.account.portfolio(context.chain, context.shared)?;
        let amount =
            raw_amount(sale.sell, self.0.amount, portfolio.total(HoldingKind::Wallet, sale.sell.address))?;
        let route = sale.routes.best(context.chain, amount)?;
        let decoder = context.shared.catalog.decoder();
        let quote = tax::quote(context.chain, route, context.account.address(), amount, decoder)?;
        Ok(self.0.result(&sale, route, quote))
    }
}
