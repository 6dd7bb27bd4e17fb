//! The calls to a router and a position manager that are built like Uniswap v3's.

use std::sync::Arc;

use alloy_primitives::aliases::{I24, U24};
use alloy_primitives::{Address, B256, Bytes, I256, Log, U160, U256, address, bytes};
use alloy_sol_types::{SolCall, SolEvent, SolValue};
use gauntlet_chain::{Call, Chain, ChainError, Output, View};
use gauntlet_defi::abi::{self, view};
use gauntlet_defi::{MARKET, PoolSwap, Prices, Token};

use super::interfaces::{IFork, ISlipstream};
use super::{
    Deployment, Dialect, IPool, IPositions, IRouter, Pool, Position, Range, adapter, exact_input, replica,
};
use crate::concentrated::{Depth, Leg, Periphery, furthest_price};
use crate::exchange::{Deposit, Order, Quote, Trade};

/// A contract that reverts with whatever it is called with. When it asks a pool for a swap, the pool's
/// callback thus comes back as the revert, with the amounts: a quote, in a world with no quoter.
const PROBE: Address = address!("0x00000000000000000000000000000000006a0003");
/// `calldatacopy(0, 0, calldatasize()); revert(0, calldatasize())`
const PROBE_CODE: Bytes = bytes!("366000600037366000fd");
/// The length of a callback with two amounts and no data, whatever a fork has named it.
const CALLBACK_BYTES: usize = 4 + 4 * 32;

pub(super) fn install_probe(chain: &mut dyn Chain) -> Result<(), ChainError> {
    chain.set_code(PROBE, PROBE_CODE)
}

impl Deployment {
    fn has_deadline(&self) -> bool {
        !matches!(self.dialect, Dialect::Uniswap | Dialect::Fork { has_deadline: false })
    }

    fn single_swap(&self, pool: &Pool, sold: Address, trade: Trade, limit: U160) -> Vec<u8> {
        if !self.has_deadline() {
            return exact_input(pool, sold, trade.owner, trade.amount, trade.min_out, limit).abi_encode();
        }
        let params = IFork::SingleParams {
            tokenIn: sold,
            tokenOut: pool.other(sold).address,
            fee: U24::from(pool.key.tier),
            recipient: trade.owner,
            deadline: U256::MAX,
            amountIn: trade.amount,
            amountOutMinimum: trade.min_out,
            sqrtPriceLimitX96: limit,
        };
        let selector = match self.dialect {
            Dialect::Slipstream { .. } => ISlipstream::exactInputSingleCall::SELECTOR,
            _ => IFork::exactInputSingleCall::SELECTOR,
        };
        [&selector[..], &params.abi_encode()].concat()
    }
}

impl Periphery for Deployment {
    fn name(&self) -> &str {
        &self.name
    }

    fn router(&self) -> Address {
        self.router
    }

    fn has_fixed_fees(&self) -> bool {
        self.dialect == Dialect::Uniswap
    }

    fn market_swap(&self, pool: &Pool, Leg { falling, amount, limit }: Leg) -> Call {
        let sold = if falling { &pool.token0 } else { &pool.token1 };
        let trade = Trade { owner: MARKET, amount, min_out: U256::ZERO };
        Call::new(MARKET, self.router, self.single_swap(pool, sold.address, trade, limit.unwrap_or_default()))
    }

    fn probe(
        &self,
        chain: &mut dyn View,
        pool: &Pool,
        Leg { falling, amount, limit }: Leg,
        recipient: Address,
    ) -> Result<Result<Quote, Output>, ChainError> {
        let swap = IPool::swapCall {
            recipient: if recipient.is_zero() { PROBE } else { recipient },
            zeroForOne: falling,
            amountSpecified: I256::try_from(amount).unwrap_or(I256::MAX),
            sqrtPriceLimitX96: limit.unwrap_or(furthest_price(falling)),
            data: Bytes::new(),
        };
        let output = chain.call(&abi::call(PROBE, pool.address, &swap))?;
        let callback = match &output {
            Output::Reverted(data)
                if data.len() == CALLBACK_BYTES && data[68..100] == U256::from(96).abi_encode() =>
            {
                IPool::uniswapV3SwapCallbackCall::abi_decode_raw(&data[4..]).ok()
            }
            _ => None,
        };
        let Some(owed) = callback else { return Ok(Err(output)) };
        let [paid, received] = if falling {
            [owed.amount0Delta, owed.amount1Delta]
        } else {
            [owed.amount1Delta, owed.amount0Delta]
        };
        Ok(Ok(Quote { amount_in: paid.unsigned_abs(), amount_out: received.unsigned_abs() }))
    }

    fn swap_topics(&self) -> Vec<B256> {
        vec![IPool::Swap::SIGNATURE_HASH, IFork::Swap::SIGNATURE_HASH]
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        adapter::swap_in(log)
    }

    fn swap(&self, hops: &[(Address, &Pool)], trade: Trade) -> Order {
        if let [(sold, pool)] = hops {
            return Order::new(self.router, self.single_swap(pool, *sold, trade, U160::ZERO));
        }
        let legs = hops
            .iter()
            .flat_map(|(sold, pool)| [sold.as_slice(), &pool.key.tier.to_be_bytes()[1..]].concat());
        let path =
            legs.chain(hops.last().into_iter().flat_map(|(sold, pool)| pool.other(*sold).address)).collect();
        let Trade { owner: recipient, amount, min_out } = trade;
        let data = if self.has_deadline() {
            let params = IFork::PathParams {
                path,
                recipient,
                deadline: U256::MAX,
                amountIn: amount,
                amountOutMinimum: min_out,
            };
            IFork::exactInputCall { params }.abi_encode()
        } else {
            let params =
                IRouter::ExactInputParams { path, recipient, amountIn: amount, amountOutMinimum: min_out };
            IRouter::exactInputCall { params }.abi_encode()
        };
        Order::new(self.router, data)
    }

    fn mint(&self, pool: &Pool, range: Range, deposit: &Deposit) -> Order {
        let params = mint_params(pool, range, deposit.desired, deposit.least(), deposit.owner);
        let data = match self.dialect {
            // Its last field is the price of a pool that is to be made.
            Dialect::Slipstream { .. } => {
                [&ISlipstream::mintCall::SELECTOR[..], &params.abi_encode(), &[0; 32]].concat()
            }
            _ => IPositions::mintCall { params }.abi_encode(),
        };
        Order::new(self.positions, data).taking(deposit.desired)
    }

    fn take(&self, position: &Position, liquidity: u128, owner: Address) -> Order {
        let id = position.id;
        let decrease = IPositions::DecreaseParams {
            tokenId: id,
            liquidity,
            amount0Min: U256::ZERO,
            amount1Min: U256::ZERO,
            deadline: U256::MAX,
        };
        let collect = IPositions::CollectParams {
            tokenId: id,
            recipient: owner,
            amount0Max: u128::MAX,
            amount1Max: u128::MAX,
        };
        let steps = [
            (liquidity > 0).then(|| IPositions::decreaseLiquidityCall { params: decrease }.abi_encode()),
            Some(IPositions::collectCall { params: collect }.abi_encode()),
            (liquidity == position.liquidity).then(|| IPositions::burnCall { tokenId: id }.abi_encode()),
        ];
        let data = steps.into_iter().flatten().map(Bytes::from).collect();
        Order::new(self.positions, IPositions::multicallCall { data }.abi_encode())
    }

    fn position_ids(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<U256>, ChainError> {
        let count =
            abi::try_view(chain, self.positions, &IPositions::balanceOfCall { owner })?.unwrap_or_default();
        let mut ids = Vec::new();
        for index in (0..count.saturating_to::<u64>()).map(U256::from) {
            ids.push(view(chain, self.positions, &IPositions::tokenOfOwnerByIndexCall { owner, index })?);
        }
        ids.sort_unstable();
        Ok(ids)
    }

    fn open_position(
        self: Arc<Self>,
        chain: &mut dyn View,
        known: &[Pool],
        id: U256,
    ) -> Result<Option<Position>, ChainError> {
        let held = view(chain, self.positions, &IPositions::positionsCall { tokenId: id })?;
        if (held.liquidity, held.owed0, held.owed1) == (0, 0, 0) {
            return Ok(None);
        }
        let key = (held.token0, held.token1, held.fee.to());
        let pool = match known
            .iter()
            .find(|pool| (pool.token0.address, pool.token1.address, pool.key.tier) == key)
        {
            Some(pool) => Some(pool.clone()),
            None => {
                let tokens = [&Token::read_any(chain, held.token0)?, &Token::read_any(chain, held.token1)?];
                self.pool(chain, tokens, key.2)?
            }
        };
        let pool = pool.ok_or_else(|| {
            ChainError::BadWorld(format!("position {id} of `{}` is in no pool of its factory", self.name))
        })?;
        let range = Range { lower: held.tickLower.as_i32(), upper: held.tickUpper.as_i32() };
        let settled = [(held.inside0, held.owed0), (held.inside1, held.owed1)];
        Ok(Some(Position { id, pool, range, liquidity: held.liquidity, settled }))
    }

    fn depth(&self, pool: &Pool) -> Option<Depth> {
        replica::POOLS.into_iter().find(|depth| self.factory == super::FACTORY && depth.is_of(pool))
    }

    fn place(
        &self,
        chain: &mut dyn Chain,
        pool: &Pool,
        depth: Depth,
        prices: &Prices,
    ) -> Result<(), ChainError> {
        replica::place(chain, pool, depth, prices)
    }
}

pub(super) fn mint_params(
    pool: &Pool,
    range: Range,
    desired: [U256; 2],
    least: [U256; 2],
    recipient: Address,
) -> IPositions::MintParams {
    IPositions::MintParams {
        token0: pool.token0.address,
        token1: pool.token1.address,
        fee: U24::from(pool.key.tier),
        tickLower: I24::unchecked_from(range.lower),
        tickUpper: I24::unchecked_from(range.upper),
        amount0Desired: desired[0],
        amount1Desired: desired[1],
        amount0Min: least[0],
        amount1Min: least[1],
        recipient,
        deadline: U256::MAX,
    }
}
