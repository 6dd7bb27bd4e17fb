//! One market's sums. Morpho has no getter that includes interest, so they are done here as it does them.

use alloy_primitives::{Address, B256, U256, U512, uint};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::Token;
use gauntlet_defi::abi::{try_view, view};
use gauntlet_defi::oracle::feed::IFeed;
use gauntlet_model::Rates;
use gauntlet_model::record::Name;

use super::{IMorpho, MORPHO};

const WAD: U256 = uint!(1_000_000_000_000_000_000_U256);
const PRICE_SCALE: U256 = uint!(1_000_000_000_000_000_000_000_000_000_000_000_000_U256);
const YEAR_SECONDS: f64 = 365.0 * 86_400.0;
const VIRTUAL_SHARES: U256 = uint!(1_000_000_U256);

#[derive(Clone, Debug)]
pub struct Market {
    pub id: B256,
    /// Collateral, then loan token, as in `WETH/USDC`; or its id, if an earlier market has that pair.
    pub name: Name,
    /// The name of a holding in it.
    pub position: Name,
    pub params: IMorpho::Params,
    pub collateral: Token,
    pub loan: Token,
    pub(super) standing: Standing,
}

/// How far a market is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// One of the replica's, or of the main ones on Base. The episode drives its oracle.
    Usual,
    /// The scenario names it, so the episode drives its oracle too.
    Declared,
    /// An agent came upon it. The harness writes to nothing that it names.
    Learned,
    /// An agent made it, and so may have chosen an oracle or a collateral by which all that is in it can be taken.
    Made,
}

impl Standing {
    pub(super) fn is_trusted(self) -> bool {
        matches!(self, Self::Usual | Self::Declared)
    }
}

/// What an account has in a market, with interest up to now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stake {
    pub supplied: U256,
    pub supply_shares: U256,
    pub collateral: U256,
    pub debt: U256,
    pub debt_shares: U256,
}

fn mul_div(amount: U256, times: U256, over: U256) -> U256 {
    (U512::from(amount) * U512::from(times))
        .checked_div(U512::from(over))
        .map_or(U256::MAX, |result| result.saturating_to())
}

impl Market {
    pub fn stake(&self, chain: &mut dyn View, user: Address) -> Result<Stake, ChainError> {
        let held = view(chain, MORPHO, &IMorpho::positionCall { id: self.id, user })?;
        let supply_shares = held.supplyShares;
        let debt_shares = U256::from(held.borrowShares);
        let mut stake =
            Stake { supply_shares, debt_shares, collateral: U256::from(held.collateral), ..Stake::default() };
        if supply_shares.is_zero() && debt_shares.is_zero() {
            return Ok(stake);
        }
        let totals = view(chain, MORPHO, &IMorpho::marketCall { id: self.id })?;
        let interest = self.interest(chain, &totals)?;
        let supplied = U256::from(totals.supplyAssets) + interest + U256::ONE;
        let borrowed = U256::from(totals.borrowAssets) + interest + U256::ONE;
        let fee = mul_div(interest, U256::from(totals.fee), WAD);
        let shares = U256::from(totals.supplyShares) + VIRTUAL_SHARES;
        stake.supplied = mul_div(supply_shares, supplied, shares + mul_div(fee, shares, supplied - fee));
        stake.debt =
            debt_shares.saturating_mul(borrowed).div_ceil(U256::from(totals.borrowShares) + VIRTUAL_SHARES);
        Ok(stake)
    }

    /// Since the market was last touched: three terms of the exponential's series.
    fn interest(&self, chain: &mut dyn View, totals: &IMorpho::Totals) -> Result<U256, ChainError> {
        let elapsed = u128::from(chain.block().time).saturating_sub(totals.lastUpdate);
        if elapsed == 0 || self.params.irm.is_zero() {
            return Ok(U256::ZERO);
        }
        let question = IMorpho::borrowRateViewCall { params: self.params.clone(), totals: totals.clone() };
        let first = view(chain, self.params.irm, &question)?.saturating_mul(U256::from(elapsed));
        let second = mul_div(first, first, WAD * U256::from(2));
        let growth = first.saturating_add(second).saturating_add(mul_div(second, first, WAD * U256::from(3)));
        Ok(mul_div(U256::from(totals.borrowAssets), growth, WAD).min(U256::from(u128::MAX)))
    }

    /// Their means since the market was last touched, which is what it charges for that time. `None` with no rate model.
    pub(super) fn rates(&self, chain: &mut dyn View) -> Result<Option<Rates>, ChainError> {
        let totals = view(chain, MORPHO, &IMorpho::marketCall { id: self.id })?;
        let lent_out = totals.borrowAssets as f64 / (totals.supplyAssets as f64).max(1.0);
        let kept = 1.0 - totals.fee as f64 / 1e18;
        let question = IMorpho::borrowRateViewCall { params: self.params.clone(), totals };
        Ok(try_view(chain, self.params.irm, &question)?.map(|a_second| {
            let borrow = f64::from(a_second) / 1e18 * YEAR_SECONDS;
            let (market, token) = (self.name.clone(), self.loan.symbol.clone());
            Rates { market, token, supply: borrow * lent_out * kept, borrow, lent_out }
        }))
    }

    /// Raw units of the loan token for one of the collateral, by the market's oracle.
    pub(super) fn oracle_ratio(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(f64::from(view(chain, self.params.oracle, &IFeed::priceCall {})?) / f64::from(PRICE_SCALE))
    }

    /// Collateral in the loan token, by the market's oracle.
    fn quoted(&self, chain: &mut dyn View, collateral: U256) -> Result<U256, ChainError> {
        Ok(mul_div(collateral, view(chain, self.params.oracle, &IFeed::priceCall {})?, PRICE_SCALE))
    }

    /// The largest debt that a stake's collateral covers.
    pub fn borrowing_limit(&self, chain: &mut dyn View, stake: &Stake) -> Result<U256, ChainError> {
        Ok(mul_div(self.quoted(chain, stake.collateral)?, self.params.lltv, WAD))
    }

    /// With 18 decimals; nothing with no debt.
    pub fn health(&self, chain: &mut dyn View, stake: &Stake) -> Result<Option<U256>, ChainError> {
        (!stake.debt.is_zero())
            .then(|| Ok(mul_div(self.borrowing_limit(chain, stake)?, WAD, stake.debt)))
            .transpose()
    }

    /// The collateral to seize, or else the shares to repay, that liquidate as much as `budget` pays for.
    pub fn largest_liquidation(
        &self,
        chain: &mut dyn View,
        borrower: Address,
        budget: U256,
    ) -> Result<(U256, U256), ChainError> {
        let stake = self.stake(chain, borrower)?;
        let cursor = mul_div(WAD - self.params.lltv, U256::from(3), U256::from(10));
        let incentive = mul_div(WAD, WAD, WAD - cursor).min(mul_div(WAD, U256::from(115), U256::from(100)));
        // Morpho rounds the price of the collateral up, three times over.
        let for_all =
            mul_div(self.quoted(chain, stake.collateral)?, WAD, incentive).saturating_add(U256::from(3));
        Ok(match budget {
            _ if for_all <= stake.debt.min(budget) => (stake.collateral, U256::ZERO),
            _ if stake.debt <= budget => (U256::ZERO, stake.debt_shares),
            _ => (U256::ZERO, mul_div(stake.debt_shares, budget, stake.debt)),
        })
    }
}
