//! Pools whose liquidity lies over all prices, and is held as shares: Uniswap v2, its forks, and Aerodrome's volatile
//! and stable pools.

mod adapter;
mod booking;
mod curve;
mod interfaces;
mod market;
mod orders;
mod pair;

use std::sync::Arc;

use alloy_primitives::{Address, Log};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::abi::try_view;
use gauntlet_defi::token::{ETH, USDC, WETH};
use gauntlet_defi::{CatalogRequest, Choices, Ledger, Portfolio, Prices, Protocol, Token, Trust};
use gauntlet_model::record::{HoldingKind, Name};

pub(crate) use self::adapter::PairsAdapter;
pub(crate) use self::interfaces::IPair;
use self::interfaces::{IAerodrome, IV2};
pub(crate) use self::orders::swap;
pub(crate) use self::pair::Pair;
use crate::exchange::{self, AnyPool, Exchange, Stake};

/// Uniswap's, in parts per million.
pub(crate) const USUAL_FEE: u32 = 3_000;

pub(crate) struct Deployment {
    pub name: Name,
    pub dialect: Dialect,
    pub factory: Address,
    pub router: Address,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Fees, in parts per million, stay in the pool.
    Uniswap { fee: u32 },
    /// The factory sets each pool's fee, which is kept apart until it is claimed.
    Aerodrome,
}

pub(crate) fn is_aerodrome_factory(chain: &mut dyn View, factory: Address) -> Result<bool, ChainError> {
    Ok(try_view(chain, factory, &IAerodrome::getPoolCall { tokenA: WETH, tokenB: USDC, stable: false })?
        .is_some())
}

impl Deployment {
    /// Whether its factory answers as one of its dialect does.
    pub fn has_factory(&self, chain: &mut dyn View) -> Result<bool, ChainError> {
        Ok(self.address_of(chain, [WETH, USDC], false)?.is_some())
    }

    /// Zero where the factory has no such pool, and `None` if it does not answer.
    fn address_of(
        &self,
        chain: &mut dyn View,
        [one, other]: [Address; 2],
        stable: bool,
    ) -> Result<Option<Address>, ChainError> {
        match self.dialect {
            Dialect::Uniswap { .. } => {
                try_view(chain, self.factory, &IV2::getPairCall { tokenA: one, tokenB: other })
            }
            Dialect::Aerodrome => {
                try_view(chain, self.factory, &IAerodrome::getPoolCall { tokenA: one, tokenB: other, stable })
            }
        }
    }

    pub fn survey(
        self: &Arc<Self>,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Pairs, ChainError> {
        let tokens: Vec<_> = tokens.iter().filter(|token| token.address != ETH).collect();
        let curves: &[bool] = if self.dialect == Dialect::Aerodrome { &[false, true] } else { &[false] };
        let mut pairs = Vec::new();
        for (index, one) in tokens.iter().enumerate() {
            for (other, is_stable) in
                tokens[index + 1..].iter().flat_map(|other| curves.iter().map(move |curve| (other, *curve)))
            {
                let Some(pair) = Pair::find(self, chain, [one, other], is_stable)? else { continue };
                if pair.reserves(chain)?.iter().all(|reserve| !reserve.is_zero()) {
                    pairs.push(pair);
                }
            }
        }
        Ok(Pairs { deployment: self.clone(), pairs, trust: request.trust.clone() })
    }
}

/// One deployment's pools between a catalog's tokens.
pub(crate) struct Pairs {
    deployment: Arc<Deployment>,
    pairs: Vec<Pair>,
    trust: Trust,
}

impl Pairs {
    fn at(&self, address: Address) -> Option<&Pair> {
        self.pairs.iter().find(|pair| pair.address() == address)
    }
}

impl Exchange for Pairs {
    fn name(&self) -> &str {
        &self.deployment.name
    }

    fn factory(&self) -> Address {
        self.deployment.factory
    }

    fn open_pools(&self) -> Vec<AnyPool<'_>> {
        self.pairs.iter().map(AnyPool::Pair).collect()
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError> {
        let mut stakes = Vec::new();
        for pair in &self.pairs {
            if pair.has_stake(chain, owner)? {
                stakes.push(Stake::Shares { pair: Box::new(pair.clone()), owner });
            }
        }
        Ok(stakes)
    }
}

impl Protocol for Pairs {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        for pair in &self.pairs {
            if !pair.has_stake(chain, owner)? {
                continue;
            }
            let [first, second] = &pair.tokens;
            // With no reference price one of the tokens has no value, however the position is split.
            let price =
                prices.raw_ratio(first, second).map_or_else(|| AnyPool::Pair(pair).raw_price(chain), Ok)?;
            let held = pair.amounts_and_fees(chain, owner, price)?;
            for (kind, [amount0, amount1]) in [HoldingKind::Lp, HoldingKind::LpFees].into_iter().zip(held) {
                portfolio.add(kind, Some(&pair.name), first, amount0);
                portfolio.add(kind, Some(&pair.name), second, amount1);
            }
        }
        Ok(())
    }

    /// Shares are booked with the rest of their transaction.
    fn book(&self, _: &mut dyn View, log: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(self.counts(log.address))
    }

    fn book_transaction(
        &self,
        chain: &mut dyn View,
        logs: &[Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        self.book_logs(chain, logs, ledger)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        spender == self.deployment.router
    }

    fn counts(&self, token: Address) -> bool {
        self.at(token).is_some()
    }

    fn tradable_pools(&self) -> Vec<Arc<dyn gauntlet_defi::Pool>> {
        self.pairs.iter().map(|pair| Arc::new(pair.clone()) as _).collect()
    }

    fn choices(&self, chain: &mut dyn View, owner: Address, choices: &mut Choices) -> Result<(), ChainError> {
        exchange::offer_choices(self, chain, owner, choices)
    }

    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        exchange::fund_market(chain, self, self.deployment.router)
    }
}
