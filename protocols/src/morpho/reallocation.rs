//! Others bring a market back to its target use, as vaults do on Base. With no such answer, the adaptive curve turns
//! the least stray into a rate many times higher or lower.

use alloy_primitives::U256;
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::abi::{execute, view};
use gauntlet_defi::{Crowd, funding};
use gauntlet_model::{Percent, Rates};

use super::crowd::change_supply;
use super::{IMorpho, MORPHO, Market, RATE_MODEL};
use crate::aave::crowd::{CROWD, is_frozen};

/// Where the curve holds still.
const TARGET_USE: f64 = 0.9;
/// A change of supply under this share is not worth a transaction: without it the rate drifts by under 1% a year.
const NEGLIGIBLE: f64 = 2e-5;

impl Market {
    pub(super) fn opening_crowd(&self, chain: &mut dyn View) -> Result<Crowd, ChainError> {
        let totals = view(chain, MORPHO, &IMorpho::marketCall { id: self.id })?;
        Ok(Crowd {
            supplied: i128::try_from(totals.supplyAssets).ok(),
            opening_level: self.rates(chain)?.and_then(|rates| self.rate_level(&rates)),
            ..Crowd::default()
        })
    }

    /// The curve pays a quarter of its level with nothing lent, and four times it with all.
    pub(super) fn rate_level(&self, rates: &Rates) -> Option<f64> {
        let over = rates.lent_out - TARGET_USE;
        let slope = if over > 0.0 { 3.0 / (1.0 - TARGET_USE) } else { 0.75 / TARGET_USE };
        (self.params.irm == RATE_MODEL).then_some(rates.borrow / (1.0 + slope * over))
    }

    /// A market that needs more than `limit` is left alone, so one that is stuck stays so.
    pub(super) fn reallocate(
        &self,
        chain: &mut dyn Chain,
        limit: Percent,
        crowd: &mut Crowd,
    ) -> Result<(), ChainError> {
        let is_theirs_to_move = self.params.irm == RATE_MODEL && crowd.events == 0;
        if !is_theirs_to_move
            || self.change_due(chain, limit, crowd)?.is_none()
            || is_frozen(chain, &self.loan, MORPHO)?
        {
            return Ok(());
        }
        execute(chain, CROWD, MORPHO, &IMorpho::accrueInterestCall { params: self.params.clone() })?;
        let Some(added) = self.change_due(chain, limit, crowd)? else { return Ok(()) };
        // A fork may have a token whose balances cannot be written.
        if added < 0 || funding::deal(chain, &self.loan, CROWD, U256::from(added))? {
            crowd.reallocated += change_supply(chain, self, crowd, added)?;
        }
        Ok(())
    }

    fn change_due(
        &self,
        chain: &mut dyn View,
        limit: Percent,
        crowd: &Crowd,
    ) -> Result<Option<i128>, ChainError> {
        let totals = view(chain, MORPHO, &IMorpho::marketCall { id: self.id })?;
        let supplied = totals.supplyAssets as f64;
        let added = totals.borrowAssets as f64 / TARGET_USE - supplied;
        let is_allowed = (crowd.reallocated as f64 + added).abs() <= limit.fraction() * supplied;
        let is_due = added.abs() > NEGLIGIBLE * supplied;
        let added = added as i128;
        Ok((is_allowed && is_due && crowd.within_means(added) == added).then_some(added))
    }
}
