//! Uniswap v4: every pool is in one manager, may be of native ether, and may have a hook.

mod adapter;
mod booking;
mod deployment;
mod interfaces;
mod periphery;
mod positions;
mod replica;

use std::sync::Arc;

use alloy_primitives::{Address, B256, Log, address};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::{Choices, Ledger, PoolId, Portfolio, Prices, Protocol, Trust};
use gauntlet_model::CaveatKind;

pub(crate) use self::adapter::V4Adapter;
pub(crate) use self::deployment::{Deployment, ListedPool};
use crate::concentrated::{self, Pool, Position};
use crate::exchange::{self, AnyPool, Exchange, Stake};
use crate::{Plugin, universal_router};

pub(crate) const NAME: &str = "uniswap-v4";
pub const POOL_MANAGER: Address = address!("0x498581fF718922c3f8e6A244956aF099B2652b2b");
pub const POSITION_MANAGER: Address = address!("0x7C5f5A4bBd8fD63184577525326123B519429bDc");

pub(crate) fn plugin() -> Plugin {
    Plugin::new(V4Adapter::new(on_base())).with_replica(replica::PARTS)
}

fn on_base() -> Deployment {
    Deployment {
        name: NAME.into(),
        manager: POOL_MANAGER,
        router: universal_router::ROUTER,
        positions: POSITION_MANAGER,
        pools: Vec::new(),
        held: Vec::new(),
    }
}

/// The pools between a catalog's tokens that have no hook, or one that the scenario names.
pub(crate) struct UniswapV4 {
    deployment: Arc<Deployment>,
    pools: Vec<Pool>,
    /// Those that the scenario's hooks could have.
    unopened: Vec<Pool>,
    has_positions: bool,
    trust: Trust,
}

impl UniswapV4 {
    fn pool(&self, id: B256) -> Option<&Pool> {
        let id = PoolId::Within { contract: self.deployment.manager, id };
        self.pools.iter().chain(&self.unopened).find(|pool| pool.key.id == id)
    }

    fn positions(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Position>, ChainError> {
        concentrated::positions(self.deployment.clone(), chain, &self.pools, owner)
    }
}

/// The bits of a hook's address that have it called before and after liquidity is taken out.
const EXIT_CALLBACKS: u8 = 0b11;

fn has_say_in_exits(pool: &Pool) -> bool {
    pool.key.hook[18] & EXIT_CALLBACKS != 0
}

impl Exchange for UniswapV4 {
    fn name(&self) -> &str {
        &self.deployment.name
    }

    fn factory(&self) -> Address {
        self.deployment.manager
    }

    fn open_pools(&self) -> Vec<AnyPool<'_>> {
        self.pools.iter().map(AnyPool::Ticks).collect()
    }

    fn unopened_pools(&self) -> Vec<AnyPool<'_>> {
        self.unopened.iter().map(AnyPool::Ticks).collect()
    }

    fn lacking_manager(&self) -> Option<Address> {
        (!self.has_positions).then_some(self.deployment.positions)
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError> {
        Ok(self.positions(chain, owner)?.into_iter().map(Stake::from).collect())
    }
}

impl Protocol for UniswapV4 {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        concentrated::add_holdings(self.deployment.clone(), chain, &self.pools, (owner, prices), portfolio)
    }

    /// The manager settles once for all that a transaction did, so its logs are booked together.
    fn book(&self, _: &mut dyn View, log: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(log.address == self.deployment.manager)
    }

    fn book_transaction(
        &self,
        chain: &mut dyn View,
        logs: &[Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        self.book_logs(chain, logs, ledger)
    }

    fn gap(&self, chain: &mut dyn View, owner: Address) -> Result<Option<(CaveatKind, String)>, ChainError> {
        let name = &self.deployment.name;
        let unseen = self.deployment.ids_of(chain, owner)?.unseen;
        let why = || {
            format!(
                "has positions on {name} from before the episode ({unseen}), whose ids cannot be read from the chain; \
                 list them as `held` under [exchanges.{name}]"
            )
        };
        if unseen > 0 {
            return Ok(Some((CaveatKind::PositionNotSeen, why())));
        }
        if !self.pools.iter().any(has_say_in_exits) {
            return Ok(None);
        }
        let held = self.positions(chain, owner)?.into_iter().find(|held| has_say_in_exits(&held.pool));
        Ok(held.map(|Position { pool, .. }| {
            let why = format!("has liquidity in {}, which is valued as if its hook would neither charge for nor refuse taking it out", pool.name);
            (CaveatKind::ExitNotValued, why)
        }))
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
        periphery::install_trader(chain)?;
        exchange::fund_market(chain, self, periphery::TRADER)
    }
}
