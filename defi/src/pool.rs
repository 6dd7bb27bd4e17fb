//! A pool of two tokens, as the market sees it.

use std::fmt;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Log, U160, U256, address};
use gauntlet_chain::{Chain, ChainError, Receipt, View};
use gauntlet_model::Percent;
use gauntlet_model::record::Name;

use crate::{Decoder, FeeBook, Prices, Stake, Token};

/// The harness's account that makes others' trades: arbitrage, volume, whales and sandwiches.
/// [`Protocol::stage`](crate::Protocol::stage) should fund it.
pub const MARKET: Address = address!("0x00000000000000000000000000000000006a0002");

const Q96: f64 = (1u128 << 96) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolId {
    /// A pool that is a contract of its own.
    Contract(Address),
    /// One of many pools in one contract.
    Within { contract: Address, id: B256 },
}

impl PoolId {
    pub fn contract(self) -> Address {
        match self {
            Self::Contract(contract) | Self::Within { contract, .. } => contract,
        }
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Contract(contract) => contract.fmt(f),
            Self::Within { id, .. } => id.fmt(f),
        }
    }
}

/// The square root of a raw price, times 2^96. A *raw price* is raw units of a pool's second token for one raw unit of
/// its first. Unlike a float, this form lets a pool be put back exactly where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SqrtPrice(pub U160);

impl SqrtPrice {
    pub fn from_raw(raw_price: f64) -> Self {
        Self(U160::saturating_from((raw_price.sqrt() * Q96).floor()))
    }

    pub fn to_raw(self) -> f64 {
        let root = f64::from(self.0) / Q96;
        root * root
    }
}

/// One swap in one pool, as a log tells of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolSwap {
    pub pool: PoolId,
    /// Whether the pool was paid in its first token, which lowers its raw price.
    pub sells_first: bool,
    pub amount_in: U256,
    pub amount_out: U256,
}

/// What came of taking a pool to a price.
#[derive(Default)]
pub struct Move {
    /// The swaps that landed.
    pub legs: Vec<Receipt>,
    /// Why the pool is not at that price. It becomes a caveat.
    pub obstacle: Option<String>,
}

/// What came of selling an amount.
pub struct Sale {
    /// The swaps that landed.
    pub legs: Vec<Receipt>,
    /// The last swap, if it failed.
    pub refused: Option<Receipt>,
    pub unsold: U256,
}

impl Sale {
    /// Why not all of `token` was sold. `None` if it all was.
    pub fn shortfall(&self, token: &Token, decoder: &Decoder) -> Option<String> {
        (!self.unsold.is_zero()).then(|| match &self.refused {
            Some(refused) => decoder.explain(&refused.output),
            None => format!("the pool ran dry with {} unsold", token.show(self.unsold)),
        })
    }
}

/// Liquidity that others have taken out of a pool.
pub trait Withdrawal: Send + Sync {
    /// False if the pool could not be given the tokens to back it, and so may be unable to pay.
    fn put_back(&self, chain: &mut dyn Chain) -> Result<bool, ChainError>;
}

pub trait Pool: Send + Sync {
    fn id(&self) -> PoolId;

    /// `BASE/QUOTE FEE EXCHANGE`, as in `WETH/USDC 0.3% my-exchange`. No two pools may share a name. Only the
    /// default exchange leaves out its own.
    fn name(&self) -> &Name;

    /// The name of its exchange.
    fn exchange(&self) -> &str {
        self.name().split(' ').nth(2).unwrap_or_default()
    }

    /// In the pool's own order.
    fn tokens(&self) -> [&Token; 2];

    /// Whether the name has the second token as its base.
    fn is_inverted(&self) -> bool {
        false
    }

    /// In parts per million.
    fn fee_ppm(&self) -> u32;

    fn current_price(&self, chain: &mut dyn View) -> Result<SqrtPrice, ChainError>;

    /// The square root of the product of the reserves of a constant-product pool that is as deep at this price.
    fn depth(&self, chain: &mut dyn View) -> Result<u128, ChainError>;

    /// Has [`MARKET`] swap until the pool is at `target`.
    fn move_to(&self, chain: &mut dyn Chain, target: SqrtPrice) -> Result<Move, ChainError>;

    /// Has [`MARKET`] sell an amount at whatever price it gets.
    fn sell(&self, chain: &mut dyn Chain, token: Address, amount: U256) -> Result<Sale, ChainError>;

    /// Whether a log shows the pool being used. A pool within a contract has its id among its logs' topics.
    fn is_used_in(&self, log: &Log) -> bool {
        match self.id() {
            PoolId::Contract(contract) => log.address == contract,
            PoolId::Within { contract, id } => log.address == contract && log.topics().contains(&id),
        }
    }

    /// Takes out a share of all liquidity but that of the `spared` accounts. `None` if it has no way to.
    fn withdraw(
        &self,
        _chain: &mut dyn Chain,
        _share: Percent,
        _spared: &[Address],
    ) -> Result<Option<Box<dyn Withdrawal>>, ChainError> {
        Ok(None)
    }

    /// An account's positions here, for their time in range and the volume at which they break even.
    fn stakes(&self, _chain: &mut dyn View, _owner: Address) -> Result<Vec<Stake>, ChainError> {
        Ok(Vec::new())
    }

    /// How to pay its liquidity for others' volume. With none, others make many small round trips, which is right
    /// where all liquidity earns at every price.
    fn fee_book(&self, _chain: &mut dyn Chain) -> Result<Option<Arc<dyn FeeBook>>, ChainError> {
        Ok(None)
    }

    /// The first topics of the logs that tell of its swaps and of its price, for `model = "chain"`.
    fn trade_topics(&self) -> Vec<B256> {
        Vec::new()
    }

    /// The price that one of those logs leaves it at, if it tells.
    fn price_in(&self, _log: &Log) -> Option<SqrtPrice> {
        None
    }

    /// The contract that it calls around each trade, and that may take a fee of its own.
    fn hook(&self) -> Option<Address> {
        None
    }

    /// What `depth` would be at the second price, given what it is at the first, with nothing swapped. `None` unless an
    /// agent would find it the same after one swap there as after many on the way.
    #[doc(hidden)]
    fn depth_after(
        &self,
        _chain: &mut dyn View,
        _depth: u128,
        _prices: [SqrtPrice; 2],
    ) -> Result<Option<u128>, ChainError> {
        Ok(None)
    }

    /// For a pool that the replica made: the prices around which it placed the liquidity.
    #[doc(hidden)]
    fn replica_prices(&self) -> Option<Prices> {
        None
    }

    /// Has such a pool start afresh at these prices, with so many dollars or else with those that it had.
    #[doc(hidden)]
    fn place_depth(
        &self,
        _chain: &mut dyn Chain,
        _prices: &Prices,
        _dollars: Option<f64>,
    ) -> Result<(), ChainError> {
        Ok(())
    }
}

impl dyn Pool + '_ {
    /// The raw price that reference prices give. `None` if a token has no price.
    pub fn reference_price(&self, prices: &Prices) -> Option<f64> {
        let [first, second] = self.tokens();
        prices.raw_ratio(first, second)
    }

    /// A raw price in whole tokens, the way round that the name has it.
    pub fn as_named(&self, raw_price: f64) -> f64 {
        let [first, second] = self.tokens();
        let price = raw_price * libm::exp10(f64::from(first.decimals) - f64::from(second.decimals));
        if self.is_inverted() { 1.0 / price } else { price }
    }

    /// Where an arbitrageur would take the pool: to just within its fee of the reference price. `None` if it is there
    /// already, or a token has no price.
    pub fn arbitrage_target(
        &self,
        chain: &mut dyn View,
        prices: &Prices,
    ) -> Result<Option<SqrtPrice>, ChainError> {
        let Some(reference) = self.reference_price(prices) else { return Ok(None) };
        Ok(self.arbitrage_target_from(self.current_price(chain)?, reference))
    }

    /// The same, if the pool were at `price`. `reference` is a raw price.
    #[doc(hidden)]
    pub fn arbitrage_target_from(&self, price: SqrtPrice, reference: f64) -> Option<SqrtPrice> {
        // A pool that charges nothing still needs a band for rounding to fall in.
        let fee = (f64::from(self.fee_ppm()) / 1e6).max(1e-9);
        let gap = price.to_raw() / reference - 1.0;
        // The band is a hair narrower on the low side, so that it holds whichever way the price is quoted.
        let lowest = 1.0 / (1.0 + fee) - 1.0;
        let is_off = !(lowest..=fee).contains(&gap);
        is_off.then(|| SqrtPrice::from_raw(reference * (1.0 + gap.clamp(lowest, fee) * 0.999)))
    }

    /// Takes the pool to its `arbitrage_target`.
    pub fn track(&self, chain: &mut dyn Chain, prices: &Prices) -> Result<Move, ChainError> {
        let Some(target) = self.arbitrage_target(chain, prices)? else { return Ok(Move::default()) };
        let mut moved = self.move_to(chain, target)?;
        if moved.obstacle.is_none() && self.arbitrage_target(chain, prices)?.is_some() {
            moved.obstacle = Some("its exchange's `move_to` fell short".to_owned());
        }
        Ok(moved)
    }
}
