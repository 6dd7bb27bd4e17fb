//! The calls to the Universal Router, to the position manager, and to the market's own trader.

use std::sync::Arc;

use alloy_primitives::aliases::I24;
use alloy_primitives::{Address, B256, Bytes, I256, Log, U160, U256, address};
use alloy_sol_types::{SolCall, SolError, SolEvent, SolValue};
use gauntlet_chain::{Call, Chain, ChainError, Output, View};
use gauntlet_defi::token::ETH;
use gauntlet_defi::{MARKET, PoolSwap, Prices, abi};

use super::deployment::{currency, key_of_pool};
use super::interfaces::{ExactInputSingle, IManager, IPositions, ITrader, SwapParams};
use super::{Deployment, POOL_MANAGER, replica};
use crate::concentrated::{Depth, FEE_TIERS, Leg, Periphery, Pool, Position, Range, furthest_price};
use crate::exchange::{Deposit, Order, Quote, Trade};
use crate::own_code;
use crate::universal_router::IUniversalRouter;

/// Where `Trader.sol` is put.
pub(super) const TRADER: Address = address!("0x00000000000000000000000000000000006a0009");

// The Universal Router's commands.
const V4_SWAP: u8 = 0x10;
const SWEEP_ROUTER: u8 = 0x04;

/// What the router and the position manager can be told to do.
#[derive(Clone, Copy)]
enum Action {
    Decrease = 0x01,
    Mint = 0x02,
    Burn = 0x03,
    SwapExactIn = 0x06,
    SettleAll = 0x0c,
    SettlePair = 0x0d,
    TakeAll = 0x0f,
    TakePair = 0x11,
    Sweep = 0x14,
}

fn encode(actions: Vec<(Action, Vec<u8>)>) -> Bytes {
    let (codes, parameters): (Vec<u8>, Vec<Bytes>) =
        actions.into_iter().map(|(action, parameters)| (action as u8, Bytes::from(parameters))).unzip();
    (Bytes::from(codes), parameters).abi_encode_params().into()
}

pub(super) fn install_trader(chain: &mut dyn Chain) -> Result<(), ChainError> {
    chain.set_code(TRADER, own_code(include_str!("Trader.hex"))?)?;
    chain.set_balance(TRADER, U256::from(10u128.pow(30)))
}

fn swap_params(Leg { falling, amount, limit }: Leg) -> SwapParams {
    SwapParams {
        zeroForOne: falling,
        // An exact input is negative, and the manager counts in 128 bits.
        amountSpecified: -I256::from_raw(amount.min(U256::from(i128::MAX))),
        sqrtPriceLimitX96: limit.unwrap_or(furthest_price(falling)),
    }
}

impl Deployment {
    fn modify(&self, actions: Vec<(Action, Vec<u8>)>) -> Order {
        let call = IPositions::modifyLiquiditiesCall { unlockData: encode(actions), deadline: U256::MAX };
        Order::new(self.positions, call.abi_encode()).through_permit2()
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
        true
    }

    fn market_spender(&self) -> Address {
        TRADER
    }

    fn market_swap(&self, pool: &Pool, leg: Leg) -> Call {
        let trade =
            ITrader::tradeCall { manager: self.manager, key: key_of_pool(pool), swap: swap_params(leg) };
        abi::call(MARKET, TRADER, &trade)
    }

    fn probe(
        &self,
        chain: &mut dyn View,
        pool: &Pool,
        leg: Leg,
        _: Address,
    ) -> Result<Result<Quote, Output>, ChainError> {
        let quote =
            ITrader::quoteCall { manager: self.manager, key: key_of_pool(pool), swap: swap_params(leg) };
        let output = chain.call(&abi::call(MARKET, TRADER, &quote))?;
        let Output::Reverted(data) = &output else { return Ok(Err(output)) };
        let quoted = ITrader::Quoted::abi_decode(data).ok();
        Ok(quoted
            .map(|quoted| Quote { amount_in: quoted.amountIn, amount_out: quoted.amountOut })
            .ok_or(output))
    }

    fn swap_topics(&self) -> Vec<B256> {
        vec![IManager::Swap::SIGNATURE_HASH]
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        super::adapter::swap_in(self.manager, log)
    }

    /// One action for each hop, since the routers' versions differ in how they take a path.
    fn swap(&self, hops: &[(Address, &Pool)], Trade { owner, amount, min_out }: Trade) -> Order {
        let mut actions = Vec::new();
        let mut bought = Address::ZERO;
        for (index, (sold, pool)) in hops.iter().enumerate() {
            let hop = ExactInputSingle {
                key: key_of_pool(pool),
                zeroForOne: pool.is_first(*sold),
                // Zero stands for all that the hop before has given.
                amountIn: if index == 0 { amount.saturating_to() } else { 0 },
                amountOutMinimum: 0,
                hookData: Bytes::new(),
            };
            actions.push((Action::SwapExactIn, hop.abi_encode()));
            bought = pool.other(*sold).address;
        }
        let sold = hops[0].0;
        actions.push((Action::SettleAll, (currency(sold), amount).abi_encode()));
        actions.push((Action::TakeAll, (currency(bought), min_out).abi_encode()));
        let mut commands = vec![V4_SWAP];
        let mut inputs = vec![encode(actions)];
        if sold == ETH {
            commands.push(SWEEP_ROUTER);
            inputs.push((Address::ZERO, owner, U256::ZERO).abi_encode().into());
        }
        let execute = IUniversalRouter::executeCall { commands: commands.into(), inputs };
        Order::new(self.router, execute.abi_encode()).through_permit2()
    }

    fn open(&self, pool: &Pool, price: U160) -> Option<Order> {
        let initialize = IManager::initializeCall { key: key_of_pool(pool), sqrtPriceX96: price };
        Some(Order::new(self.manager, initialize.abi_encode()))
    }

    /// It is the liquidity that is fixed here, and the amounts that may grow if the pool moves.
    fn mint(&self, pool: &Pool, range: Range, deposit: &Deposit) -> Order {
        let key = key_of_pool(pool);
        let most = [0, 1].map(|side| {
            let desired = deposit.desired[side];
            deposit.offered[side].min(desired + deposit.slippage.of(desired) + U256::from(2))
        });
        // A hair less, so that the pool's rounding cannot ask for more than was offered.
        let liquidity = U256::saturating_from((deposit.liquidity * (1.0 - 1e-9)).floor());
        let [lower, upper] = [range.lower, range.upper].map(I24::unchecked_from);
        let limits: [u128; 2] = most.map(|most| most.saturating_to());
        let mint = (key, lower, upper, liquidity, limits[0], limits[1], deposit.owner, Bytes::new());
        let mut actions = vec![
            (Action::Mint, mint.abi_encode_params()),
            (Action::SettlePair, (key.currency0, key.currency1).abi_encode()),
        ];
        if key.currency0.is_zero() {
            actions.push((Action::Sweep, (key.currency0, deposit.owner).abi_encode()));
        }
        self.modify(actions).taking(most)
    }

    fn take(&self, position: &Position, liquidity: u128, owner: Address) -> Order {
        let key = key_of_pool(&position.pool);
        let (least, no_data) = (U256::ZERO, Bytes::new());
        let change = match liquidity == position.liquidity {
            true => (Action::Burn, (position.id, least, least, no_data).abi_encode_params()),
            false => (Action::Decrease, (position.id, liquidity, least, least, no_data).abi_encode_params()),
        };
        self.modify(vec![change, (Action::TakePair, (key.currency0, key.currency1, owner).abi_encode())])
    }

    fn position_ids(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<U256>, ChainError> {
        Ok(self.ids_of(chain, owner)?.found)
    }

    fn open_position(
        self: Arc<Self>,
        chain: &mut dyn View,
        known: &[Pool],
        id: U256,
    ) -> Result<Option<Position>, ChainError> {
        Ok(Some(self.position(chain, known, id)?).filter(|position| position.liquidity > 0))
    }

    fn depth(&self, pool: &Pool) -> Option<Depth> {
        let is_usual = self.manager == POOL_MANAGER
            && pool.key.hook.is_zero()
            && FEE_TIERS.contains(&(pool.fee, pool.tick_spacing));
        replica::POOLS.into_iter().find(|depth| is_usual && depth.is_of(pool))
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
