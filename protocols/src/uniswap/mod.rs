//! Uniswap v3, and the exchanges that are built like it. It is the default exchange, and so has the tools of them all.

mod adapter;
mod booking;
mod deployment;
mod interfaces;
mod periphery;
mod replica;

use std::sync::Arc;

use alloy_primitives::aliases::U24;
use alloy_primitives::{Address, B256, Log, U160, U256, address, b256, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::{Chain, ChainError, View};
pub use gauntlet_defi::MARKET;
use gauntlet_defi::{Choices, Ledger, Portfolio, Prices, Protocol, Trust};

pub(crate) use self::adapter::UniswapAdapter;
pub(crate) use self::deployment::{Deployment, Dialect};
pub use self::interfaces::{IPool, IPositions, IRouter};
use crate::Plugin;
use crate::concentrated;
pub use crate::concentrated::{Drain, FEE_TIERS, Pool, Position, Range, sqrt_price_of};
pub use crate::exchange::Quote;
use crate::exchange::{self, AnyPool, Exchange, Stake};

pub(crate) const NAME: &str = "uniswap-v3";
pub const FACTORY: Address = address!("0x33128a8fC17869897dcE68Ed026d694621f6FDfD");
pub const ROUTER: Address = address!("0x2626664c2603336E57B271c5C0b26F421741e481");
pub const POSITION_MANAGER: Address = address!("0x03a520b32C04BF3bEEf7BEb72E919cf822Ed34f1");
pub const QUOTER: Address = address!("0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a");
pub(crate) const POOL_CODE_HASH: B256 =
    b256!("0xe34f199b19b2b4f47f68442619d555527d244f78a3297ea89325f843f87b8b54");

pub(crate) fn plugin() -> Plugin {
    exchange::with_tools(Plugin::new(UniswapAdapter::on_base())).with_replica(replica::PARTS)
}

/// One deployment's pools between a catalog's tokens.
pub struct Uniswap {
    deployment: Arc<Deployment>,
    pools: Vec<Pool>,
    has_positions: bool,
    trust: Trust,
}

/// Where a pool of Uniswap's own is, or would be. No factory is needed to know.
pub fn pool_address(one: Address, other: Address, fee: u32) -> Address {
    FACTORY.create2(salt(one, other, fee), POOL_CODE_HASH)
}

fn salt(one: Address, other: Address, tier: u32) -> B256 {
    keccak256((one.min(other), one.max(other), U24::from(tier)).abi_encode())
}

impl Uniswap {
    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    /// The pools of a pair, by rising fee.
    pub fn between(&self, one: Address, other: Address) -> impl Iterator<Item = &Pool> {
        let pair = (one.min(other), one.max(other));
        self.pools.iter().filter(move |pool| (pool.token0.address, pool.token1.address) == pair)
    }

    pub fn pool_at(&self, address: Address) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.address == address)
    }

    /// An account's positions that hold anything, oldest first.
    pub fn positions(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Position>, ChainError> {
        if self.has_positions {
            concentrated::positions(self.deployment.clone(), chain, &self.pools, owner)
        } else {
            Ok(Vec::new())
        }
    }
}

impl Exchange for Uniswap {
    fn name(&self) -> &str {
        &self.deployment.name
    }

    fn factory(&self) -> Address {
        self.deployment.factory
    }

    fn open_pools(&self) -> Vec<AnyPool<'_>> {
        self.pools.iter().map(AnyPool::Ticks).collect()
    }

    fn lacking_manager(&self) -> Option<Address> {
        (!self.has_positions).then_some(self.deployment.positions)
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError> {
        Ok(self.positions(chain, owner)?.into_iter().map(Stake::from).collect())
    }
}

impl Protocol for Uniswap {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        if !self.has_positions {
            return Ok(());
        }
        concentrated::add_holdings(self.deployment.clone(), chain, &self.pools, (owner, prices), portfolio)
    }

    fn book(&self, chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
        self.book_log(chain, log, ledger)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        spender == self.deployment.router || (spender == self.deployment.positions && !spender.is_zero())
    }

    fn tradable_pools(&self) -> Vec<Arc<dyn gauntlet_defi::Pool>> {
        self.pools.iter().map(|pool| Arc::new(pool.clone()) as _).collect()
    }

    fn choices(&self, chain: &mut dyn View, owner: Address, choices: &mut Choices) -> Result<(), ChainError> {
        exchange::offer_choices(self, chain, owner, choices)
    }

    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        periphery::install_probe(chain)?;
        exchange::fund_market(chain, self, self.deployment.router)
    }
}

/// A swap of an exact amount through one pool, which stops early at `price_limit` unless that is zero.
pub fn exact_input(
    pool: &Pool,
    token_in: Address,
    recipient: Address,
    amount: U256,
    min_out: U256,
    price_limit: U160,
) -> IRouter::exactInputSingleCall {
    let params = IRouter::ExactInputSingleParams {
        tokenIn: token_in,
        tokenOut: pool.other(token_in).address,
        fee: U24::from(pool.fee),
        recipient,
        amountIn: amount,
        amountOutMinimum: min_out,
        sqrtPriceLimitX96: price_limit,
    };
    IRouter::exactInputSingleCall { params }
}
