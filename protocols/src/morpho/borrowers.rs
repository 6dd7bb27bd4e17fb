//! The loans of `[borrowers]` on Morpho.

use alloy_primitives::{Address, B256, Bytes, U256};
use gauntlet_chain::Call;
use gauntlet_defi::{LoanAction, LoanMarket, Token, abi};
use gauntlet_model::Problem;

use super::{IMorpho, MORPHO, Market, Morpho};

/// Only a market whose oracle the episode drives will do.
pub(super) fn market(
    morpho: &Morpho,
    id: Option<B256>,
    [collateral, debt]: [&Token; 2],
) -> Result<LoanMarket, Problem> {
    let trusted = || morpho.markets.iter().filter(|market| market.standing.is_trusted());
    let is_wanted = |market: &&Market| match id {
        Some(id) => market.id == id,
        None => market.collateral.address == collateral.address && market.loan.address == debt.address,
    };
    let Some(found) = trusted().find(is_wanted) else {
        let name = id.map_or_else(|| format!("{}/{}", collateral.symbol, debt.symbol), |id| id.to_string());
        return Err(Problem::unknown("market", &name, trusted().map(|market| &market.name)));
    };
    Ok(LoanMarket::new(found.position.clone(), found.collateral.clone(), found.loan.clone()))
}

pub(super) fn calls(
    morpho: &Morpho,
    market: &LoanMarket,
    borrower: Address,
    action: LoanAction,
    assets: U256,
) -> Result<Vec<Call>, Problem> {
    let Some(found) = morpho.market_at(&market.position) else {
        return Err(Problem::new(format!("there is no market at {}", market.position)));
    };
    let params = found.params.clone();
    Ok(match action {
        LoanAction::Pledge => {
            let pledge =
                IMorpho::supplyCollateralCall { params, assets, onBehalf: borrower, data: Bytes::new() };
            vec![market.approval(borrower, MORPHO, assets), abi::call(borrower, MORPHO, &pledge)]
        }
        LoanAction::Borrow => {
            let shares = U256::ZERO;
            let borrow =
                IMorpho::borrowCall { params, assets, shares, onBehalf: borrower, receiver: borrower };
            vec![abi::call(borrower, MORPHO, &borrow)]
        }
        LoanAction::Withdraw => {
            let withdrawal =
                IMorpho::withdrawCollateralCall { params, assets, onBehalf: borrower, receiver: borrower };
            vec![abi::call(borrower, MORPHO, &withdrawal)]
        }
    })
}
