//! An account's liquidity in one pool, and how the tools tell of it.

use alloy_primitives::{Address, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_gate::{Refusal, Wallet};
use gauntlet_model::Percent;
use serde_json::{Value, json};

use super::AnyPool;
use super::order::Side;
use crate::concentrated::{Position, Range};
use crate::pairs::Pair;

pub(crate) enum Stake {
    Position(Box<Position>),
    Shares { pair: Box<Pair>, owner: Address },
}

impl From<Position> for Stake {
    fn from(position: Position) -> Self {
        Self::Position(Box::new(position))
    }
}

impl Stake {
    pub fn pool(&self) -> AnyPool<'_> {
        match self {
            Self::Position(position) => AnyPool::Ticks(&position.pool),
            Self::Shares { pair, .. } => AnyPool::Pair(pair),
        }
    }

    /// Shares have none.
    pub fn id(&self) -> Option<u64> {
        match self {
            Self::Position(position) => Some(position.id.saturating_to()),
            Self::Shares { .. } => None,
        }
    }

    pub fn range(&self) -> Option<Range> {
        match self {
            Self::Position(position) => Some(position.range),
            Self::Shares { .. } => None,
        }
    }

    pub fn is_in_range(&self, raw_price: f64) -> bool {
        self.range().map(Range::prices).is_none_or(|[low, high]| (low..high).contains(&raw_price))
    }

    /// What it would be withdrawn as at this raw price, and what collecting would pay.
    pub fn amounts_and_fees(&self, chain: &mut dyn View, price: f64) -> Result<[[U256; 2]; 2], ChainError> {
        match self {
            Self::Position(position) => Ok([position.amounts(price), position.fees(chain)?]),
            Self::Shares { pair, owner } => pair.amounts_and_fees(chain, *owner, price),
        }
    }

    /// Takes a share of it out, and collects all that it is owed.
    pub fn take(&self, wallet: &mut Wallet, share: Percent, as_weth: bool) -> Result<Value, Refusal> {
        let owner = wallet.address();
        let price = self.pool().raw_price(wallet.view())?;
        let [_, mut fees] = self.amounts_and_fees(wallet.view(), price)?;
        let [mut first, second] = self.pool().tokens().map(|token| Side { named: token, in_pool: token });
        let wrapped = first.in_pool.wrapped();
        if as_weth {
            first.named = &wrapped;
        }
        let mut received = [U256::ZERO; 2];
        received[0] = first.receiving(wallet, |wallet| {
            received[1] = second.receiving(wallet, |wallet| match self {
                Self::Position(position) => {
                    let liquidity = share.of(U256::from(position.liquidity)).to();
                    position
                        .pool
                        .periphery
                        .take(position, liquidity, owner)
                        .send(wallet, U256::ZERO)
                        .map(drop)
                }
                Self::Shares { pair, .. } => pair.take(wallet, share),
            })?;
            Ok(())
        })?;
        if matches!(self, Self::Shares { pair, .. } if pair.keeps_fees()) {
            fees = fees.map(|fee| share.of(fee));
        }
        Ok(self.describe(received, fees))
    }

    pub fn describe(&self, amounts: [U256; 2], fees: [U256; 2]) -> Value {
        let pool = self.pool();
        let quoted = Quoted { pool, inverted: pool.market().is_inverted() };
        let mut described = quoted.describe(self.id(), self.range(), amounts);
        let tokens = quoted.turn(pool.tokens());
        for ((key, token), fee) in ["base_fees", "quote_fees"].into_iter().zip(tokens).zip(quoted.turn(fees))
        {
            described[key] = token.text(fee).into();
        }
        described
    }
}

/// One pool, seen as the price of a base token in a quote token.
#[derive(Clone, Copy)]
pub(super) struct Quoted<'a> {
    pub pool: AnyPool<'a>,
    /// Whether the base is the pool's second token.
    pub inverted: bool,
}

impl Quoted<'_> {
    /// From the pool's order to base then quote, or back.
    pub fn turn<T>(self, [one, other]: [T; 2]) -> [T; 2] {
        if self.inverted { [other, one] } else { [one, other] }
    }

    pub fn price(self, raw: f64) -> f64 {
        if self.inverted { 1.0 / (raw * self.pool.scale()) } else { raw * self.pool.scale() }
    }

    pub fn raw(self, price: f64) -> f64 {
        (if self.inverted { 1.0 / price } else { price }) / self.pool.scale()
    }

    /// `amounts` are in the pool's order.
    pub fn describe(self, id: Option<u64>, range: Option<Range>, amounts: [U256; 2]) -> Value {
        let [base, quote] = self.turn(self.pool.tokens());
        let [base_amount, quote_amount] = self.turn(amounts);
        let ends = range.map(|range| self.turn(range.prices()).map(|raw| self.price(raw)));
        let mut described = json!({
            "position": id, "base": base.symbol, "quote": quote.symbol,
            "lower": ends.map(|[lower, _]| lower), "upper": ends.map(|[_, upper]| upper),
            "base_amount": base.text(base_amount), "quote_amount": quote.text(quote_amount),
        });
        let pool = self.pool.market();
        if pool.exchange() != crate::uniswap::NAME {
            described["exchange"] = pool.exchange().into();
            described["pool"] = json!(pool.name());
        }
        described
    }
}
