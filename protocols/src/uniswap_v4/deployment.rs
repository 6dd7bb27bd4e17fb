//! One set of Uniswap v4's contracts, and finding its pools. The manager keeps no list of them, so keys are tried.

use std::sync::Arc;

use alloy_primitives::aliases::{I24, U24};
use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::{ChainError, StateKey, View};
use gauntlet_defi::abi::event;
use gauntlet_defi::token::{ETH, WETH};
use gauntlet_defi::{CatalogRequest, Contract, Names, PoolId, Token};
use gauntlet_model::record::Name;
use gauntlet_model::{Percent, Problem};
use schemars::JsonSchema;
use serde::Deserialize;

use super::UniswapV4;
use super::interfaces::{IManager, Key};
use crate::concentrated::{FEE_TIERS, Layout, Pool, PoolKey};

/// In a key, it says that the hook sets the fee.
const DYNAMIC_FEE: u32 = 0x80_0000;
/// The slot of the manager's mapping of pools.
const POOLS: u8 = 6;
/// The bit of a pool's first slot at which it has the fee that it charges.
const FEE_BIT: usize = 208;

pub(crate) struct Deployment {
    pub name: Name,
    pub manager: Address,
    pub router: Address,
    /// Zero if it has no position manager.
    pub positions: Address,
    /// Those that the scenario lists.
    pub pools: Vec<Key>,
    /// The ids of positions from before the episode.
    pub held: Vec<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListedPool {
    /// ETH is native ether.
    tokens: [String; 2],
    /// A percentage, or "dynamic".
    fee: String,
    tick_spacing: u16,
    hook: Option<String>,
}

impl ListedPool {
    pub fn resolve_all(listed: &[Self], names: &Names) -> Result<Vec<Key>, Problem> {
        listed
            .iter()
            .enumerate()
            .map(|(index, pool)| pool.resolve(names).map_err(|problem| problem.at(index)))
            .collect()
    }

    fn resolve(&self, names: &Names) -> Result<Key, Problem> {
        let tokens = [names.token("tokens", &self.tokens[0])?, names.token("tokens", &self.tokens[1])?];
        let fee = match self.fee.parse::<Percent>() {
            _ if self.fee.trim().eq_ignore_ascii_case("dynamic") => DYNAMIC_FEE,
            Ok(fee) if fee.is_share() => (fee.fraction() * 1e6).round() as u32,
            _ => return Err(Problem::new("this is a percentage, or \"dynamic\"").at("fee")),
        };
        if !(1..=32_767).contains(&self.tick_spacing) {
            return Err(Problem::new("this is from 1 to 32,767").at("tick_spacing"));
        }
        let hook = self
            .hook
            .as_deref()
            .map(|hook| names.address(hook))
            .transpose()
            .map_err(|problem| problem.at("hook"))?;
        Ok(key_of(tokens, (fee, self.tick_spacing.into()), hook.unwrap_or_default()))
    }
}

/// Native ether is the currency zero.
pub(super) fn currency(token: Address) -> Address {
    if token == ETH { Address::ZERO } else { token }
}

pub(super) fn token_of(currency: Address) -> Address {
    if currency.is_zero() { ETH } else { currency }
}

pub(super) fn key_of(tokens: [&Token; 2], (fee, spacing): (u32, i32), hooks: Address) -> Key {
    let [one, other] = tokens.map(|token| currency(token.address));
    Key {
        currency0: one.min(other),
        currency1: one.max(other),
        fee: U24::from(fee),
        tickSpacing: I24::unchecked_from(spacing),
        hooks,
    }
}

pub(super) fn key_of_pool(pool: &Pool) -> Key {
    key_of([&pool.token0, &pool.token1], (pool.key.tier, pool.tick_spacing), pool.key.hook)
}

pub(super) fn id_of(key: &Key) -> B256 {
    keccak256(key.abi_encode())
}

fn first_slot(key: &Key) -> U256 {
    keccak256((id_of(key), U256::from(POOLS)).abi_encode()).into()
}

fn is_hook(contract: &&Contract) -> bool {
    let is_callback = |name: &str| {
        let moment = name.strip_prefix("before").or(name.strip_prefix("after"));
        moment.is_some_and(|moment| {
            ["Initialize", "AddLiquidity", "RemoveLiquidity", "Swap", "Donate"].contains(&moment)
        })
    };
    contract.abi.functions.keys().any(|name| is_callback(name))
}

impl Deployment {
    pub(super) fn survey(
        self: &Arc<Self>,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<UniswapV4, ChainError> {
        let keys = self.keys_to_try(tokens, request);
        chain.prefetch(&Vec::from_iter(keys.iter().map(|key| StateKey::Slot(self.manager, first_slot(key)))));
        let mut pools = Vec::new();
        let mut unopened = Vec::new();
        for key in keys {
            let token = |currency| tokens.iter().find(|token| token.address == token_of(currency)).cloned();
            let Some(pair) = token(key.currency0).zip(token(key.currency1)) else { continue };
            let is_open = !chain.storage(self.manager, first_slot(&key))?.is_zero();
            if is_open || !key.hooks.is_zero() {
                let hook = request.contracts.iter().find(|contract| contract.address == key.hooks);
                let pool = self.pool(chain, &key, pair.into(), hook.map(|hook| &*hook.name))?;
                if is_open { &mut pools } else { &mut unopened }.push(pool);
            }
        }
        let has_positions = chain.has_code(self.positions)?;
        Ok(UniswapV4 {
            deployment: self.clone(),
            pools,
            unopened,
            has_positions,
            trust: request.trust.clone(),
        })
    }

    /// A hook can take what is in its pools, so one that the scenario does not name is a stranger.
    fn keys_to_try(&self, tokens: &[Token], request: &CatalogRequest) -> Vec<Key> {
        let hooks: Vec<_> = request.contracts.iter().filter(is_hook).map(|hook| hook.address).collect();
        let dynamic = [60, 10, 200, 1].map(|spacing| (DYNAMIC_FEE, spacing));
        let mut keys = self.pools.clone();
        for (index, one) in tokens.iter().enumerate() {
            for other in
                tokens[index + 1..].iter().filter(|other| (one.address, other.address) != (ETH, WETH))
            {
                keys.extend(FEE_TIERS.map(|tier| key_of([one, other], tier, Address::ZERO)));
                for hook in &hooks {
                    keys.extend(
                        FEE_TIERS.into_iter().chain(dynamic).map(|tier| key_of([one, other], tier, *hook)),
                    );
                }
            }
        }
        let own_logs = request.pool_openings.iter().filter(|log| log.address == self.manager);
        for IManager::Initialize { currency0, currency1, fee, tickSpacing: spacing, hooks, .. } in
            own_logs.filter_map(event)
        {
            if hooks.is_zero() || request.contracts.iter().any(|contract| contract.address == hooks) {
                keys.push(Key { currency0, currency1, fee, tickSpacing: spacing, hooks });
            }
        }
        let mut seen = std::collections::BTreeSet::new();
        keys.retain(|key| seen.insert(id_of(key)));
        keys
    }

    /// `tokens` are the key's, and `hook` is what the scenario calls its hook.
    pub(super) fn pool(
        self: &Arc<Self>,
        chain: &mut dyn View,
        key: &Key,
        tokens: [Token; 2],
        hook: Option<&str>,
    ) -> Result<Pool, ChainError> {
        let price = first_slot(key);
        let layout = Layout {
            price,
            fee_growth: price + U256::ONE,
            liquidity: price + U256::from(3),
            slots_a_tick: 3,
            has_stakes: false,
        };
        let (tier, spacing) = (key.fee.to(), key.tickSpacing.as_i32());
        let (fee, mut label) = match tier {
            DYNAMIC_FEE => (
                (chain.storage(self.manager, price)? >> FEE_BIT).wrapping_to::<U24>().to(),
                "dynamic".to_owned(),
            ),
            _ => (tier, Percent::from_ppm(tier).to_string()),
        };
        if !FEE_TIERS.contains(&(tier, spacing)) {
            label += &format!("/{spacing}");
        }
        label += &format!(" {}", self.name);
        if !key.hooks.is_zero() {
            label += &format!(" {}", hook.map_or_else(|| key.hooks.to_string(), str::to_owned));
        }
        let id = PoolId::Within { contract: self.manager, id: id_of(key) };
        Ok(Pool::new(
            self.clone(),
            PoolKey { id, tier, hook: key.hooks },
            layout,
            tokens,
            (fee, spacing),
            &label,
        ))
    }
}
