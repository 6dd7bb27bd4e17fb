//! The event `morpho`, in which others' supply sets how much of a market is lent out.

use std::sync::Arc;

use alloy_primitives::{Bytes, U256, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::{execute, view};
use gauntlet_defi::{Crowd, Names, funding};
use gauntlet_gate::{Hazard, ProtocolEvent};
use gauntlet_model::{CaveatKind, Percent, Problem, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::tools::market;
use super::{IMorpho, MORPHO, Market};
use crate::aave::crowd::{CROWD, can_move, check_use, nothing_is_borrowed};

/// The slot of Morpho's positions, by market and then account. A position starts with its supply shares.
const POSITIONS: u8 = 2;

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
            if !can_move(chain, shared, &market.loan, MORPHO)? {
                return Ok(None);
            }
            execute(chain, CROWD, MORPHO, &IMorpho::accrueInterestCall { params: market.params.clone() })?;
            let totals = view(chain, MORPHO, &IMorpho::marketCall { id: market.id })?;
            if totals.borrowAssets == 0 {
                return Err(nothing_is_borrowed().into());
            }
            let wanted = (totals.borrowAssets as f64 / self.lent_out.fraction()) as u128;
            let asked = wanted.max(totals.borrowAssets) as i128 - totals.supplyAssets as i128;
            let crowd = shared.crowds.entry(market.position.clone()).or_default();
            crowd.events += 1;
            let added = change_supply(chain, &market, crowd, asked)?;
            if added != asked {
                shared.journal.caveat(CaveatKind::TradeFellShort, &market.position, || {
                    format!("others have too little in {} to take it to an event's `use`", market.position)
                });
            }
            let market = market.clone();
            Ok(Some(Arc::new(move |chain, shared| {
                let is_free = can_move(chain, shared, &market.loan, MORPHO)?;
                let crowd = shared.crowds.entry(market.position.clone()).or_default();
                crowd.events -= 1;
                if is_free {
                    change_supply(chain, &market, crowd, -added)?;
                }
                Ok(())
            })))
        }))
    }
}

/// Adds to the crowd's supply, or takes out as much of it as is theirs and is not lent. Returns the change.
pub(super) fn change_supply(
    chain: &mut dyn Chain,
    market: &Market,
    crowd: &mut Crowd,
    asked: i128,
) -> Result<i128, ChainError> {
    let params = market.params.clone();
    let totals = view(chain, MORPHO, &IMorpho::marketCall { id: market.id })?;
    let added = crowd.within_means(asked).max(totals.borrowAssets as i128 - totals.supplyAssets as i128);
    let (assets, shares) = (U256::from(added.unsigned_abs()), U256::ZERO);
    if added > 0 {
        funding::top_up(chain, &market.loan, CROWD, assets, "supply a market of Morpho's")?;
        funding::allow(chain, &market.loan, CROWD, MORPHO)?;
        let supply = IMorpho::supplyCall { params, assets, shares, onBehalf: CROWD, data: Bytes::new() };
        execute(chain, CROWD, MORPHO, &supply)?;
    } else if added < 0 {
        // Who supplies a forked market cannot be read from its state, so the crowd is given the shares that it withdraws.
        let of_market = keccak256((market.id, U256::from(POSITIONS)).abi_encode());
        let slot: U256 = keccak256((CROWD, of_market).abi_encode()).into();
        chain.set_storage(MORPHO, slot, U256::from(u128::MAX))?;
        let withdrawal = IMorpho::withdrawCall { params, assets, shares, onBehalf: CROWD, receiver: CROWD };
        execute(chain, CROWD, MORPHO, &withdrawal)?;
        chain.set_storage(MORPHO, slot, U256::ZERO)?;
    }
    crowd.supplied = crowd.supplied.map(|supplied| supplied + added);
    Ok(added)
}
