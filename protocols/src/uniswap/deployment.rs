//! One set of contracts that is built like Uniswap v3, and finding its pools.

use std::sync::{Arc, LazyLock};

use alloy_primitives::aliases::{I24, U24};
use alloy_primitives::{Address, U256, hex};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{slot_of, try_view};
use gauntlet_defi::token::{ETH, USDC, WETH};
use gauntlet_defi::{CatalogRequest, PoolId, Token};
use gauntlet_model::Percent;
use gauntlet_model::record::Name;

use super::interfaces::{IFactory, ISlipstream};
use super::{FACTORY, FEE_TIERS, IPool, NAME, POSITION_MANAGER, Pool, ROUTER, Uniswap, pool_address, salt};
use crate::concentrated::{Layout, PoolKey};

const LAYOUT: Layout = Layout {
    price: U256::ZERO,
    fee_growth: U256::ONE,
    liquidity: U256::from_limbs([4, 0, 0, 0]),
    slots_a_tick: 4,
    has_stakes: false,
};
/// The fees that forks have beside Uniswap's.
const OTHER_FEES: [u32; 4] = [200, 300, 400, 2_500];
/// Slipstream's, for a factory that does not list them.
const SPACINGS: [u32; 6] = [1, 10, 50, 100, 200, 2_000];

pub(super) static ON_BASE: LazyLock<Arc<Deployment>> = LazyLock::new(|| {
    Arc::new(Deployment {
        name: NAME.into(),
        dialect: Dialect::Uniswap,
        factory: FACTORY,
        router: ROUTER,
        positions: POSITION_MANAGER,
    })
});

pub(crate) struct Deployment {
    pub name: Name,
    pub dialect: Dialect,
    pub factory: Address,
    pub router: Address,
    /// Zero if it has no position manager.
    pub positions: Address,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Uniswap's own, whose pools' addresses vouch for their code.
    Uniswap,
    Fork {
        has_deadline: bool,
    },
    /// Where the contract that its pools are clones of is known, no factory is needed to find them.
    Slipstream {
        implementation: Option<Address>,
    },
}

impl Deployment {
    pub(crate) fn survey(
        self: &Arc<Self>,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Uniswap, ChainError> {
        let tokens: Vec<_> = tokens.iter().filter(|token| token.address != ETH).collect();
        let tiers = self.tiers(chain)?;
        let mut pools = Vec::new();
        for (index, one) in tokens.iter().enumerate() {
            for other in &tokens[index + 1..] {
                for tier in &tiers {
                    let Some(pool) = self.pool(chain, [one, other], *tier)? else { continue };
                    if !pool.sqrt_price(chain)?.is_zero() {
                        pools.push(pool);
                    }
                }
            }
        }
        let has_positions = chain.has_code(self.positions)?;
        Ok(Uniswap { deployment: self.clone(), pools, has_positions, trust: request.trust.clone() })
    }

    /// Whether its factory answers as one of its dialect does.
    pub(crate) fn has_factory(&self, chain: &mut dyn View) -> Result<bool, ChainError> {
        let answer = if let Dialect::Slipstream { .. } = self.dialect {
            try_view(
                chain,
                self.factory,
                &ISlipstream::getPoolCall { tokenA: WETH, tokenB: USDC, tickSpacing: I24::ONE },
            )?
        } else {
            try_view(
                chain,
                self.factory,
                &IFactory::getPoolCall { tokenA: WETH, tokenB: USDC, fee: U24::ONE },
            )?
        };
        Ok(answer.is_some())
    }

    fn tiers(&self, chain: &mut dyn View) -> Result<Vec<u32>, ChainError> {
        let mut tiers = Vec::from(FEE_TIERS.map(|(fee, _)| fee));
        match self.dialect {
            Dialect::Uniswap => {}
            Dialect::Fork { .. } => tiers.extend(OTHER_FEES),
            Dialect::Slipstream { .. } => {
                let listed =
                    try_view(chain, self.factory, &ISlipstream::tickSpacingsCall {})?.unwrap_or_default();
                tiers = listed
                    .into_iter()
                    .map(|spacing| spacing.as_i32().unsigned_abs())
                    .chain(SPACINGS)
                    .collect();
            }
        }
        tiers.sort_unstable();
        tiers.dedup();
        Ok(tiers)
    }

    /// Where the pool of a pair and a tier is, or would be. Zero if the factory has none.
    pub(super) fn address_of(
        &self,
        chain: &mut dyn View,
        [one, other]: [Address; 2],
        tier: u32,
    ) -> Result<Address, ChainError> {
        let listed = match self.dialect {
            Dialect::Uniswap => return Ok(pool_address(one, other, tier)),
            Dialect::Slipstream { implementation: Some(implementation) } => {
                // The code of an EIP-1167 clone.
                let start = hex!("3d602d80600a3d3981f3363d3d373d3d3d363d73");
                let code =
                    [start.as_slice(), implementation.as_slice(), &hex!("5af43d82803e903d91602b57fd5bf3")]
                        .concat();
                return Ok(self.factory.create2_from_code(salt(one, other, tier), code));
            }
            Dialect::Slipstream { .. } => {
                let spacing = I24::from_raw(U24::from(tier));
                let question = ISlipstream::getPoolCall { tokenA: one, tokenB: other, tickSpacing: spacing };
                try_view(chain, self.factory, &question)?
            }
            Dialect::Fork { .. } => try_view(
                chain,
                self.factory,
                &IFactory::getPoolCall { tokenA: one, tokenB: other, fee: U24::from(tier) },
            )?,
        };
        Ok(listed.unwrap_or_default())
    }

    /// `None` if it has not been made.
    pub(super) fn pool(
        self: &Arc<Self>,
        chain: &mut dyn View,
        mut tokens: [&Token; 2],
        tier: u32,
    ) -> Result<Option<Pool>, ChainError> {
        tokens.sort_by_key(|token| token.address);
        let address = self.address_of(chain, tokens.map(|token| token.address), tier)?;
        if address.is_zero() || !chain.has_code(address)? {
            return Ok(None);
        }
        let percent = Percent::from_ppm(tier);
        let name = &self.name;
        let (layout, terms, label) = match self.dialect {
            Dialect::Uniswap => {
                let spacing =
                    FEE_TIERS.iter().find(|(fee, _)| *fee == tier).map_or(1, |(_, spacing)| *spacing);
                (LAYOUT, (tier, spacing), percent.to_string())
            }
            Dialect::Fork { .. } => {
                let spacing = try_view(chain, address, &IPool::tickSpacingCall {})?
                    .map_or(1, |spacing| spacing.as_i32());
                (self.layout_of(chain, address)?, (tier, spacing.max(1)), format!("{percent} {name}"))
            }
            Dialect::Slipstream { .. } => {
                let fee = try_view(chain, address, &IPool::feeCall {})?.map_or(0, |fee| fee.to());
                let layout = Layout { slots_a_tick: 6, has_stakes: true, ..self.layout_of(chain, address)? };
                (layout, (fee, tier as i32), format!("CL{tier} {name}"))
            }
        };
        let key = PoolKey { id: PoolId::Contract(address), tier, hook: Address::ZERO };
        Ok(Some(Pool::new(self.clone(), key, layout, tokens.map(Token::clone), terms, &label)))
    }

    /// By which slots its getters read.
    fn layout_of(&self, chain: &mut dyn View, pool: Address) -> Result<Layout, ChainError> {
        let price = slot_of(chain, pool, &IPool::slot0Call {})?;
        let fee_growth = slot_of(chain, pool, &IPool::feeGrowthGlobal0X128Call {})?;
        let liquidity = slot_of(chain, pool, &IPool::liquidityCall {})?;
        let (Some(price), Some(fee_growth), Some(liquidity)) = (price, fee_growth, liquidity) else {
            let name = &self.name;
            return Err(ChainError::BadWorld(format!(
                "the pool {pool} of `{name}` is not of that exchange's `kind`"
            )));
        };
        Ok(Layout { price, fee_growth, liquidity, ..LAYOUT })
    }
}
