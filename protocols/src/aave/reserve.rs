//! One reserve: what an account has in it, its rates, and the room under its caps.

use alloy_primitives::{Address, U256, U512};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::Token;
use gauntlet_defi::abi::{try_view, view};
use gauntlet_defi::token::IErc20;
use gauntlet_model::Rates;

use super::{IPool, IScaledToken, POOL};

pub(super) const RAY: U256 = U256::from_limbs([0x9fd0_803c_e800_0000, 0x033b_2e3c, 0, 0]);
/// The bits of a reserve's configuration at which its caps start. Each has 36.
const BORROW_CAP_BIT: usize = 80;
const SUPPLY_CAP_BIT: usize = 116;

#[derive(Clone, Debug)]
pub struct Reserve {
    pub token: Token,
    /// The receipt for what is supplied. It also holds the reserve's cash.
    pub a_token: Address,
    pub debt_token: Address,
}

impl Reserve {
    pub fn supplied(&self, chain: &mut dyn View, owner: Address) -> Result<U256, ChainError> {
        balance_with_interest(chain, self.a_token, owner)
    }

    pub fn debt(&self, chain: &mut dyn View, owner: Address) -> Result<U256, ChainError> {
        balance_with_interest(chain, self.debt_token, owner)
    }

    pub(super) fn data(&self, chain: &mut dyn View) -> Result<IPool::getReserveDataReturn, ChainError> {
        view(chain, POOL, &IPool::getReserveDataCall { asset: self.token.address })
    }

    /// The share of this token's value that counts towards health, outside any e-mode.
    pub fn liquidation_threshold(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(f64::from((self.data(chain)?.configuration >> 16usize).wrapping_to::<u16>()) / 1e4)
    }

    /// What it has to lend. Since v3.1 Aave keeps count of that itself, and leaves out what it was given.
    pub(super) fn cash(&self, chain: &mut dyn View) -> Result<U256, ChainError> {
        match try_view(chain, POOL, &IPool::getVirtualUnderlyingBalanceCall { asset: self.token.address })? {
            Some(cash) => Ok(U256::from(cash)),
            None => self.token.balance(chain, self.a_token),
        }
    }

    pub(super) fn total_debt(&self, chain: &mut dyn View) -> Result<U256, ChainError> {
        view(chain, self.debt_token, &IErc20::totalSupplyCall {})
    }

    /// On supply and on borrowing, in whole tokens. Zero is no cap.
    pub(super) fn caps(&self, chain: &mut dyn View) -> Result<[U256; 2], ChainError> {
        let packed = self.data(chain)?.configuration;
        Ok([SUPPLY_CAP_BIT, BORROW_CAP_BIT].map(|bit| (packed >> bit) & U256::from((1u64 << 36) - 1)))
    }

    /// How much more may be supplied. `None` with no cap.
    pub(super) fn supply_room(&self, chain: &mut dyn View) -> Result<Option<U256>, ChainError> {
        let [cap, _] = self.caps(chain)?;
        if cap.is_zero() {
            return Ok(None);
        }
        let data = self.data(chain)?;
        let index = view(chain, POOL, &IPool::getReserveNormalizedIncomeCall { asset: self.token.address })?;
        let scaled = view(chain, self.a_token, &IScaledToken::scaledTotalSupplyCall {})?;
        // The treasury's share of the interest since the reserve was last touched counts too.
        let scaled_debt = view(chain, self.debt_token, &IScaledToken::scaledTotalSupplyCall {})?;
        let interest = self
            .total_debt(chain)?
            .saturating_sub(times_ray(scaled_debt, U256::from(data.variableBorrowIndex)));
        let reserve_factor = U256::from((data.configuration >> 64usize).wrapping_to::<u16>());
        let supplied = times_ray(scaled + U256::from(data.accruedToTreasury), index)
            + interest * reserve_factor / U256::from(10_000);
        Ok(Some(self.room_under(cap, supplied, index > RAY)))
    }

    /// How much more may be borrowed, by its cap and its cash.
    pub(super) fn lendable(&self, chain: &mut dyn View) -> Result<U256, ChainError> {
        let [_, cap] = self.caps(chain)?;
        let cash = self.cash(chain)?;
        if cap.is_zero() {
            return Ok(cash);
        }
        let debt = self.total_debt(chain)?;
        let has_accrued = debt != view(chain, self.debt_token, &IScaledToken::scaledTotalSupplyCall {})?;
        Ok(cash.min(self.room_under(cap, debt, has_accrued)))
    }

    /// Once there is interest, Aave's rounding takes up a few raw units.
    fn room_under(&self, cap: U256, used: U256, has_accrued: bool) -> U256 {
        let rounding = U256::from(if has_accrued { 4 } else { 0 });
        (cap * U256::from(10).pow(U256::from(self.token.decimals))).saturating_sub(used + rounding)
    }

    /// They hold from one touch of the reserve to the next.
    pub(super) fn rates(&self, chain: &mut dyn View) -> Result<Rates, ChainError> {
        let data = self.data(chain)?;
        let scaled_debt = view(chain, self.debt_token, &IScaledToken::scaledTotalSupplyCall {})?;
        let debt = f64::from(scaled_debt) * data.variableBorrowIndex as f64 / 1e27;
        Ok(Rates {
            market: self.token.symbol.clone(),
            token: self.token.symbol.clone(),
            supply: data.currentLiquidityRate as f64 / 1e27,
            borrow: data.currentVariableBorrowRate as f64 / 1e27,
            lent_out: debt / (debt + f64::from(self.cash(chain)?)).max(1.0),
        })
    }
}

pub(super) fn times_ray(amount: U256, ray: U256) -> U256 {
    (U512::from(amount) * U512::from(ray) / U512::from(RAY)).saturating_to()
}

pub(super) fn balance_with_interest(
    chain: &mut dyn View,
    token: Address,
    owner: Address,
) -> Result<U256, ChainError> {
    // The scaled balance does not depend on the time, so the engine can remember that it is zero.
    if view(chain, token, &IScaledToken::scaledBalanceOfCall { user: owner })?.is_zero() {
        return Ok(U256::ZERO);
    }
    view(chain, token, &IErc20::balanceOfCall { owner })
}
