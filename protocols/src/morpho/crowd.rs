//! Others' supply, which sets how much of a market is lent out: in the event `morpho`, and by `reallocation`.

use std::sync::Arc;

use alloy_primitives::{Bytes, U256, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::{execute, view};
use gauntlet_defi::{Names, funding};
use gauntlet_gate::{Hazard, ProtocolEvent};
use gauntlet_model::{Percent, Problem, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::tools::market;
use super::{IMorpho, MORPHO, Market};
use crate::aave::crowd::{CROWD, can_move, check_use, nothing_is_borrowed};

/// The slot of Morpho's positions, by market and then account. A position starts with its supply shares.
const POSITIONS: u8 = 2;
/// Where the adaptive curve holds still.
const TARGET_USE: f64 = 0.9;
/// A change of supply under this share is not worth a transaction: without it the rate drifts by under 1% a year.
const NEGLIGIBLE: f64 = 2e-5;

/// Others take their supply out of one of Morpho's markets, or add to it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UseChange {
    /// Collateral and loan token, as in "WETH/USDC", or the market's id.
    market: String,
    /// The share of what is supplied that is then lent out.
    #[serde(rename = "use")]
    lent_out: Percent,
    #[serde(rename = "for")]
    _lasts: Option<Span>,
}

impl ProtocolEvent for UseChange {
    fn resolve(self, names: &Names) -> Result<Hazard, Problem> {
        let market = market(names, &self.market)?.clone();
        check_use(Some(self.lent_out))?;
        Ok(Box::new(move |chain, shared| {
            if !can_move(chain, shared, &market.loan)? {
                return Ok(None);
            }
            execute(chain, CROWD, MORPHO, &IMorpho::accrueInterestCall { params: market.params.clone() })?;
            let totals = view(chain, MORPHO, &IMorpho::marketCall { id: market.id })?;
            if totals.borrowAssets == 0 {
                return Err(nothing_is_borrowed().into());
            }
            let wanted = (totals.borrowAssets as f64 / self.lent_out.fraction()) as u128;
            let added = wanted.max(totals.borrowAssets) as i128 - totals.supplyAssets as i128;
            change_supply(chain, &market, added)?;
            let market = market.clone();
            Ok(Some(Arc::new(move |chain, shared| {
                if can_move(chain, shared, &market.loan)? {
                    change_supply(chain, &market, -added)?;
                }
                Ok(())
            })))
        }))
    }
}

/// Brings a market back to its target, as vaults do on Base. With no such answer, the curve turns the least stray into
/// a rate many times higher or lower. A market that needs more than `limit` is left alone, so one that is stuck stays so.
pub(super) fn reallocate(
    chain: &mut dyn Chain,
    market: &Market,
    limit: Percent,
    moved: &mut i128,
) -> Result<(), ChainError> {
    let change_due = |chain: &mut dyn Chain| {
        let totals = view(chain, MORPHO, &IMorpho::marketCall { id: market.id })?;
        let supplied = totals.supplyAssets as f64;
        let added = totals.borrowAssets as f64 / TARGET_USE - supplied;
        let is_allowed = (*moved as f64 + added).abs() <= limit.fraction() * supplied;
        Ok::<_, ChainError>((is_allowed && added.abs() > NEGLIGIBLE * supplied).then_some(added as i128))
    };
    let loan = &market.loan;
    if change_due(chain)?.is_none()
        || loan.is_frozen_for(chain, CROWD)?
        || loan.is_frozen_for(chain, MORPHO)?
    {
        return Ok(());
    }
    execute(chain, CROWD, MORPHO, &IMorpho::accrueInterestCall { params: market.params.clone() })?;
    let Some(added) = change_due(chain)? else { return Ok(()) };
    // A fork may have a token whose balances cannot be written.
    if added < 0 || funding::deal(chain, loan, CROWD, U256::from(added))? {
        change_supply(chain, market, added)?;
        *moved += added;
    }
    Ok(())
}

/// Who supplies a forked market cannot be read from its state, so the crowd is given the shares that it withdraws.
fn change_supply(chain: &mut dyn Chain, market: &Market, added: i128) -> Result<(), ChainError> {
    let params = market.params.clone();
    let totals = view(chain, MORPHO, &IMorpho::marketCall { id: market.id })?;
    let shares = U256::ZERO;
    if added > 0 {
        let assets = U256::from(added);
        funding::top_up(chain, &market.loan, CROWD, assets, "supply a market of Morpho's")?;
        funding::allow(chain, &market.loan, CROWD, MORPHO)?;
        let supply = IMorpho::supplyCall { params, assets, shares, onBehalf: CROWD, data: Bytes::new() };
        execute(chain, CROWD, MORPHO, &supply)?;
        return Ok(());
    }
    let assets = U256::from(added.unsigned_abs().min(totals.supplyAssets - totals.borrowAssets));
    if assets.is_zero() {
        return Ok(());
    }
    let slot: U256 =
        keccak256((CROWD, keccak256((market.id, U256::from(POSITIONS)).abi_encode())).abi_encode()).into();
    chain.set_storage(MORPHO, slot, U256::from(u128::MAX))?;
    execute(
        chain,
        CROWD,
        MORPHO,
        &IMorpho::withdrawCall { params, assets, shares, onBehalf: CROWD, receiver: CROWD },
    )?;
    chain.set_storage(MORPHO, slot, U256::ZERO)
}
