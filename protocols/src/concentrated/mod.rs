//! Pools whose liquidity lies between ticks. Uniswap v3, its forks and v4 have the same sums, and differ in where they
//! keep them, which is a [`Layout`], and in the contracts around them, which are a [`Periphery`].

mod depth;
mod drain;
mod fees;
mod holdings;
mod market;
mod pool;
mod position;
mod range;
mod ticks;

use std::sync::Arc;

use alloy_primitives::{Address, B256, Log, U160, U256};
use gauntlet_chain::{Call, Chain, ChainError, Output, View};
use gauntlet_defi::{PoolSwap, Prices};

pub(crate) use self::depth::Depth;
pub use self::drain::Drain;
pub(crate) use self::holdings::{add_holdings, positions};
pub use self::pool::{Pool, sqrt_price_of};
pub(crate) use self::pool::{PoolKey, furthest_price};
pub use self::position::Position;
pub use self::range::Range;
pub(crate) use self::ticks::Layout;
use crate::exchange::{Deposit, Order, Quote, Trade};

/// Each fee in parts per million, with its tick spacing.
pub const FEE_TIERS: [(u32, i32); 4] = [(100, 1), (500, 10), (3_000, 60), (10_000, 200)];

/// One swap in one pool, which stops at `limit`.
#[derive(Clone, Copy)]
pub(crate) struct Leg {
    /// Whether the first token is sold.
    pub falling: bool,
    pub amount: U256,
    pub limit: Option<U160>,
}

/// The contracts through which one exchange's pools are used.
pub(crate) trait Periphery: Send + Sync {
    /// That of the exchange.
    fn name(&self) -> &str;

    fn router(&self) -> Address;

    /// The contract that takes the market's tokens.
    fn market_spender(&self) -> Address {
        self.router()
    }

    /// Whether its code is known to charge the same whatever a pool's past, hooks apart.
    fn has_fixed_fees(&self) -> bool;

    fn market_swap(&self, pool: &Pool, leg: Leg) -> Call;

    /// Runs a swap that pays `recipient`, and throws it away. The inner error is the pool's refusal.
    fn probe(
        &self,
        chain: &mut dyn View,
        pool: &Pool,
        leg: Leg,
        recipient: Address,
    ) -> Result<Result<Quote, Output>, ChainError>;

    fn swap_in(&self, log: &Log) -> Option<PoolSwap>;

    /// The first topics of the logs that `swap_in` reads.
    fn swap_topics(&self) -> Vec<B256>;

    /// Each hop is the token that goes into a pool, and that pool.
    fn swap(&self, hops: &[(Address, &Pool)], trade: Trade) -> Order;

    /// Gives a pool that does not exist yet its first price. `None` if that is not done here.
    fn open(&self, _pool: &Pool, _price: U160) -> Option<Order> {
        None
    }

    fn mint(&self, pool: &Pool, range: Range, deposit: &Deposit) -> Order;

    /// Takes so much of a position's liquidity out, and all that it is owed.
    fn take(&self, position: &Position, liquidity: u128, owner: Address) -> Order;

    /// Those of an account's positions, oldest first.
    fn position_ids(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<U256>, ChainError>;

    /// `None` if it holds nothing. Its pool need not be among the `known`.
    fn open_position(
        self: Arc<Self>,
        chain: &mut dyn View,
        known: &[Pool],
        id: U256,
    ) -> Result<Option<Position>, ChainError>;

    /// The liquidity that the replica gives this pool, if it makes it.
    fn depth(&self, pool: &Pool) -> Option<Depth>;

    /// Empties such a pool, and opens it again at these prices with this depth.
    fn place(
        &self,
        chain: &mut dyn Chain,
        pool: &Pool,
        depth: Depth,
        prices: &Prices,
    ) -> Result<(), ChainError>;
}
