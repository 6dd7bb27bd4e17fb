//! What holds for Uniswap v4, or a fork of it, in any world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, I256, Log};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event};
use gauntlet_defi::{Adapter, CatalogRequest, Mentions, PoolId, PoolSwap, Protocol, Token};

use super::Deployment;
use super::interfaces::{IManager, IPositions, ITrader, OTHER_SIGNATURES};
use crate::concentrated;
use crate::exchange::{is_named, named_contracts, pool_swap};
use crate::universal_router::{self, UniversalRouter};

pub(crate) struct V4Adapter {
    deployment: Arc<Deployment>,
    contracts: Vec<(&'static str, Address)>,
}

impl V4Adapter {
    pub fn new(deployment: Deployment) -> Self {
        let own_router = Some(deployment.router).filter(|router| *router != universal_router::ROUTER);
        let contracts = [
            ("manager", deployment.manager),
            ("positions", deployment.positions),
            ("router", own_router.unwrap_or_default()),
        ];
        Self { contracts: named_contracts(&deployment.name, &contracts), deployment: Arc::new(deployment) }
    }
}

impl Adapter for V4Adapter {
    fn name(&self) -> &str {
        &self.deployment.name
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        if !chain.has_code(self.deployment.manager)? {
            return Ok(None);
        }
        Ok(Some(Arc::new(self.deployment.survey(chain, tokens, request)?)))
    }

    fn toolset(&self) -> u32 {
        2
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        is_named(mentions, self.name())
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &self.contracts
    }

    fn abis(&self) -> Vec<JsonAbi> {
        let own = [IManager::abi::contract(), IPositions::abi::contract(), ITrader::abi::contract()];
        own.into_iter().chain([abi::of_signatures(OTHER_SIGNATURES)]).chain(UniversalRouter.abis()).collect()
    }

    fn explain(&self, code: &str) -> Option<String> {
        let words = match code {
            "MaximumAmountExceeded" => "at the pool's price the position would take more than its maximum",
            "HookAddressNotValid" => {
                "the last 14 bits of a hook's address must say which callbacks it has; give its `address` under [contracts]"
            }
            "InvalidHookResponse" => "the hook did not answer with its callback's selector",
            "CurrencyNotSettled" => "the pool manager was not paid in full",
            "PoolNotInitialized" => "the pool has not been opened",
            _ => return UniversalRouter.explain(code),
        };
        Some(format!("{words} (Uniswap: {code})"))
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        swap_in(self.deployment.manager, log)
    }

    fn opens_pool(&self, log: &Log) -> bool {
        log.address == self.deployment.manager && event::<IManager::Initialize>(log).is_some()
    }

    fn tokens_held(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        let positions = concentrated::positions(self.deployment.clone(), chain, &[], owner)?;
        Ok(positions.iter().flat_map(|held| [held.pool.token0.address, held.pool.token1.address]).collect())
    }
}

/// What the manager took of each token, which its log gives as the trader sees it.
pub(super) fn took_in(swap: &IManager::Swap) -> [I256; 2] {
    [swap.amount0, swap.amount1].map(|amount| -I256::unchecked_from(amount))
}

pub(super) fn swap_in(manager: Address, log: &Log) -> Option<PoolSwap> {
    let swap = if log.address == manager { event::<IManager::Swap>(log)? } else { return None };
    Some(pool_swap(PoolId::Within { contract: manager, id: swap.id }, took_in(&swap)))
}
