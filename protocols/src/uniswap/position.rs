//! Liquidity positions: what they hold at any price, and what they have earned.

use alloy_primitives::aliases::I24;
use alloy_primitives::{Address, U256, U512};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::Token;
use gauntlet_defi::abi::view;

use super::{IPool, POSITION_MANAGER, Pool, Uniswap, pool_address};

pub(super) const MAX_TICK: i32 = 887_272;
/// ln(1.0001): the step from one tick's price to the next.
const TICK: f64 = 0.000_099_995_000_333_308_34;

sol! {
    #[sol(abi)]
    interface IPositions {
        struct MintParams {
            address token0; address token1; uint24 fee; int24 tickLower; int24 tickUpper;
            uint256 amount0Desired; uint256 amount1Desired; uint256 amount0Min; uint256 amount1Min;
            address recipient; uint256 deadline;
        }
        struct DecreaseParams { uint256 tokenId; uint128 liquidity; uint256 amount0Min; uint256 amount1Min; uint256 deadline; }
        struct CollectParams { uint256 tokenId; address recipient; uint128 amount0Max; uint128 amount1Max; }
        function mint(MintParams params) returns (uint256 tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        function decreaseLiquidity(DecreaseParams params);
        function collect(CollectParams params);
        function burn(uint256 tokenId);
        function multicall(bytes[] data);
        function balanceOf(address owner) returns (uint256);
        function tokenOfOwnerByIndex(address owner, uint256 index) returns (uint256);
        function positions(uint256 tokenId) returns (
            uint96 nonce, address operator, address token0, address token1, uint24 fee, int24 tickLower, int24 tickUpper,
            uint128 liquidity, uint256 inside0, uint256 inside1, uint128 owed0, uint128 owed1
        );
        event IncreaseLiquidity(uint256 indexed tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        event DecreaseLiquidity(uint256 indexed tokenId, uint128 liquidity, uint256 amount0, uint256 amount1);
        event Collect(uint256 indexed tokenId, address recipient, uint256 amount0, uint256 amount1);
    }
}

/// From one tick to a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub lower: i32,
    pub upper: i32,
}

impl Range {
    /// The ticks of a pool that are nearest to two raw prices, in either order. They are never the same tick.
    pub fn between(pool: &Pool, prices: [f64; 2]) -> Self {
        let spacing = pool.tick_spacing;
        let edge = MAX_TICK / pool.tick_spacing;
        let [one, other] = prices
            .map(|price| ((libm::log(price) / TICK / f64::from(spacing)).round() as i32).clamp(-edge, edge));
        let lower = one.min(other).min(edge - 1);
        Self { lower: lower * spacing, upper: one.max(other).max(lower + 1) * spacing }
    }

    /// The raw prices at its ends.
    pub fn prices(self) -> [f64; 2] {
        [self.lower, self.upper].map(|tick| libm::exp(f64::from(tick) * TICK))
    }

    /// The raw amounts in one unit of liquidity, at a raw price.
    pub fn amounts(self, price: f64) -> [f64; 2] {
        let [low, high] = self.prices().map(f64::sqrt);
        let root = price.sqrt().clamp(low, high);
        [(high - root) / (root * high), root - low]
    }
}

#[derive(Clone, Debug)]
pub struct Position {
    pub id: U256,
    pub pool: Pool,
    pub range: Range,
    pub liquidity: u128,
    /// Fee growth in its range when it was last touched, and what it was owed by then.
    settled: [(U256, u128); 2],
}

impl Position {
    /// What its liquidity would be withdrawn as, if the pool were at this raw price.
    pub fn amounts(&self, price: f64) -> [U256; 2] {
        self.range
            .amounts(price)
            .map(|amount| U256::saturating_from((amount * self.liquidity as f64).floor()))
    }

    /// What collecting would pay now, by the pool's own sums.
    pub fn fees(&self, chain: &mut dyn View) -> Result<[U256; 2], ChainError> {
        let pool = self.pool.address;
        let tick = view(chain, pool, &IPool::slot0Call {})?.tick.as_i32();
        let global = [
            view(chain, pool, &IPool::feeGrowthGlobal0X128Call {})?,
            view(chain, pool, &IPool::feeGrowthGlobal1X128Call {})?,
        ];
        let mut growth_below = |edge: i32| {
            let noted = view(chain, pool, &IPool::ticksCall { tick: I24::unchecked_from(edge) })?;
            let outside = [noted.outside0, noted.outside1];
            Ok::<_, ChainError>([0, 1].map(|side| {
                if tick >= edge { outside[side] } else { global[side].wrapping_sub(outside[side]) }
            }))
        };
        let (below, up_to_top) = (growth_below(self.range.lower)?, growth_below(self.range.upper)?);
        Ok([0, 1].map(|side| {
            let (last, owed) = self.settled[side];
            let growth = up_to_top[side].wrapping_sub(below[side]).wrapping_sub(last);
            let earned: U512 = (U512::from(growth) * U512::from(self.liquidity)) >> 128;
            U256::from(owed.wrapping_add(earned.wrapping_to()))
        }))
    }
}

impl Uniswap {
    /// An account's positions that hold anything, oldest first.
    pub fn positions(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Position>, ChainError> {
        let mut positions = Vec::new();
        let count = if self.has_positions {
            view(chain, POSITION_MANAGER, &IPositions::balanceOfCall { owner })?
        } else {
            U256::ZERO
        };
        for index in (0..count.saturating_to::<u64>()).map(U256::from) {
            let id = view(chain, POSITION_MANAGER, &IPositions::tokenOfOwnerByIndexCall { owner, index })?;
            let held = view(chain, POSITION_MANAGER, &IPositions::positionsCall { tokenId: id })?;
            if (held.liquidity, held.owed0, held.owed1) == (0, 0, 0) {
                continue;
            }
            let pool = match self.pool_at(pool_address(held.token0, held.token1, held.fee.to())) {
                Some(pool) => pool.clone(),
                None => Pool::new(
                    &any_token(chain, held.token0)?,
                    &any_token(chain, held.token1)?,
                    held.fee.to(),
                    1,
                ),
            };
            let range = Range { lower: held.tickLower.as_i32(), upper: held.tickUpper.as_i32() };
            let settled = [(held.inside0, held.owed0), (held.inside1, held.owed1)];
            positions.push(Position { id, pool, range, liquidity: held.liquidity, settled });
        }
        positions.sort_by_key(|position| position.id);
        Ok(positions)
    }
}

/// A token that will not say its decimals is counted in raw units.
fn any_token(chain: &mut dyn View, address: Address) -> Result<Token, ChainError> {
    Ok(Token::read(chain, address)?.unwrap_or_else(|| Token {
        symbol: address.to_string().into(),
        address,
        decimals: 0,
    }))
}
