//! The `pair_*` tools. None of them thinks of grants, latency or sandwiches.

use alloy_primitives::U256;
use gauntlet::protocol::{Arguments, Refusal, Wallet, WriteTool, abi, raw_amount};
use gauntlet::{Amount, Decimal, Names, Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::exchange::Exchange;
use crate::pair::{IPair, Pair};

/// A pair's name under `[contracts]`.
#[derive(Deserialize, JsonSchema)]
// A fuzzer draws it from what `Protocol::choices` offers under this word.
#[schemars(extend("x-role" = "pair"))]
struct PairName(String);

impl PairName {
    fn find<'a>(&self, names: &Names<'a>) -> Result<&'a Pair, Problem> {
        let pairs = names.catalog().protocol::<Exchange>().map_or(&[][..], |exchange| &exchange.pairs);
        let unknown =
            || Problem::unknown("pair", &self.0, pairs.iter().map(|pair| &pair.contract)).at("pair");
        pairs.iter().find(|pair| *pair.contract == self.0).ok_or_else(unknown)
    }
}

/// Sells one of a pair's tokens for the other.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Swap {
    pair: PairName,
    /// The token to sell.
    token_in: TokenName,
    /// Whole tokens, or a share of the wallet's balance.
    amount: Amount,
    /// The least to accept, in whole tokens.
    min_out: Option<Decimal>,
}

impl Swap {
    /// The pair, and whether its first token is the one to sell.
    fn resolve<'a>(&self, names: &Names<'a>) -> Result<(&'a Pair, bool), Problem> {
        let pair = self.pair.find(names)?;
        let sold = names.token_for("token_in", &self.token_in, self.amount)?;
        if !pair.tokens.contains(sold) {
            return Err(Problem::new(format!("{} has no {}", pair.name, sold.symbol)).at("token_in"));
        }
        Ok((pair, *sold == pair.tokens[0]))
    }
}

impl Arguments for Swap {
    const RETURNS: &str = "amount_in, amount_out";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names).map(drop)
    }
}

impl WriteTool for Swap {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (pair, sells_first) = self.resolve(&wallet.names())?;
        let [first, second] = &pair.tokens;
        let (sold, bought) = if sells_first { (first, second) } else { (second, first) };
        let amount = wallet.payable(sold, self.amount)?;
        let min_out = self
            .min_out
            .map_or(Ok(U256::ZERO), |least| raw_amount(bought, Amount::Exact(least), U256::ZERO))?;
        let swap = IPair::swapCall { sellsFirst: sells_first, amountIn: amount, minOut: min_out };
        let received = wallet.receiving(bought, |wallet| {
            wallet
                .paying(sold, pair.address, amount, |wallet| wallet.send(pair.address, &swap).map(drop))
                .map(drop)
        })?;
        Ok(json!({ "amount_in": sold.text(amount), "amount_out": bought.text(received) }))
    }
}

/// Adds an amount of a pair's first token, and as much of its second as keeps the price.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Join {
    pair: PairName,
    /// Whole tokens, or a share of the wallet's balance.
    amount: Amount,
}

impl Arguments for Join {
    const RETURNS: &str = "first, second";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        raw_amount(&self.pair.find(names)?.tokens[0], self.amount, U256::ZERO).map(drop)
    }
}

impl WriteTool for Join {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let pair = self.pair.find(&wallet.names())?;
        let [first, second] = &pair.tokens;
        let first_in = wallet.payable(first, self.amount)?;
        let most = wallet.balance(second)?;
        let join =
            |wallet: &mut Wallet| wallet.send(pair.address, &IPair::joinCall { firstIn: first_in }).map(drop);
        let second_in = wallet.paying(second, pair.address, most, |wallet| {
            wallet.paying(first, pair.address, first_in, join).map(drop)
        })?;
        Ok(json!({ "first": first.text(first_in), "second": second.text(second_in) }))
    }
}

/// Takes liquidity out of a pair.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Leave {
    pair: PairName,
    /// How much of the agent's own, from 0% to 100%.
    share: Percent,
}

impl Arguments for Leave {
    const RETURNS: &str = "shares";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        if !self.share.is_share() {
            return Err(Problem::new("a share is from 0% to 100%").at("share"));
        }
        self.pair.find(names).map(drop)
    }
}

impl WriteTool for Leave {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        self.check(&wallet.names())?;
        let pair = self.pair.find(&wallet.names())?;
        let owner = wallet.address();
        let shares = self.share.of(abi::view(wallet.view(), pair.address, &IPair::sharesOfCall { owner })?);
        wallet.send(pair.address, &IPair::leaveCall { shares })?;
        Ok(json!({ "shares": shares.to_string() }))
    }
}
