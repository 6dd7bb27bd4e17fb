//! The loans of `[borrowers]` on Aave.

use alloy_primitives::{Address, B256, U256};
use gauntlet_chain::Call;
use gauntlet_defi::{LoanAction, LoanMarket, Token, abi};
use gauntlet_model::Problem;

use super::{Aave, IPool, POOL, VARIABLE_RATE};

pub(super) fn market(
    aave: &Aave,
    id: Option<B256>,
    [collateral, debt]: [&Token; 2],
) -> Result<LoanMarket, Problem> {
    if id.is_some() {
        let problem = Problem::new("Aave's markets have no ids");
        return Err(problem.help("set `protocol`, or give `collateral` and `debt`").at("market"));
    }
    if let Some(token) = [collateral, debt].into_iter().find(|token| aave.reserve(token.address).is_none()) {
        return Err(Problem::new(format!("this world has no Aave reserve of {}", token.symbol)));
    }
    Ok(LoanMarket::new(aave.position.clone(), collateral.clone(), debt.clone()))
}

pub(super) fn calls(market: &LoanMarket, borrower: Address, action: LoanAction, amount: U256) -> Vec<Call> {
    let asset = market.collateral.address;
    match action {
        LoanAction::Pledge => {
            let supply = IPool::supplyCall { asset, amount, onBehalfOf: borrower, referralCode: 0 };
            vec![market.approval(borrower, POOL, amount), abi::call(borrower, POOL, &supply)]
        }
        LoanAction::Borrow => {
            let borrow = IPool::borrowCall {
                asset: market.debt.address,
                amount,
                interestRateMode: VARIABLE_RATE,
                referralCode: 0,
                onBehalfOf: borrower,
            };
            vec![abi::call(borrower, POOL, &borrow)]
        }
        LoanAction::Withdraw => {
            vec![abi::call(borrower, POOL, &IPool::withdrawCall { asset, amount, to: borrower })]
        }
    }
}
