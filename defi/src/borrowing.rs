//! What a [`Lender`](crate::Lender) is told to open the loans of `[borrowers]`.

use alloy_primitives::{Address, U256};
use gauntlet_chain::Call;
use gauntlet_model::record::Name;

use crate::token::IErc20;
use crate::{Token, abi};

/// Where one token is borrowed against another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoanMarket {
    /// That of a [`Loan`](crate::Loan) there.
    pub position: Name,
    pub collateral: Token,
    pub debt: Token,
}

impl LoanMarket {
    pub fn new(position: Name, collateral: Token, debt: Token) -> Self {
        Self { position, collateral, debt }
    }

    /// Lets `spender` take so much of a borrower's collateral.
    pub fn approval(&self, borrower: Address, spender: Address, amount: U256) -> Call {
        abi::call(borrower, self.collateral.address, &IErc20::approveCall { spender, value: amount })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoanAction {
    /// Gives collateral, which the borrower has in its wallet and has not approved.
    Pledge,
    Borrow,
    /// Takes collateral back.
    Withdraw,
}
