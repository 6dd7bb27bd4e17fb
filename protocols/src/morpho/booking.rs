//! What Morpho's logs mean for a ledger.

use alloy_primitives::{Address, Log};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::event;
use gauntlet_defi::{Ledger, signed};

use super::market::Standing;
use super::{IMorpho, MORPHO, Market, Morpho};

impl Morpho {
    pub(super) fn book_log(
        &self,
        chain: &mut dyn View,
        log: &Log,
        ledger: &mut Ledger,
    ) -> Result<bool, ChainError> {
        if let Some(loan) = event::<IMorpho::FlashLoan>(log).filter(|_| log.address == MORPHO) {
            ledger.borrow(loan.caller, MORPHO, loan.token, loan.assets);
            ledger.repay(loan.caller, MORPHO, loan.token, loan.assets);
            return Ok(true);
        }
        let Some(market) = self.market_of(log) else { return Ok(false) };
        let is_sound = market.standing != Standing::Made || self.is_driven(market);
        let (loan, collateral) = (market.loan.address, market.collateral.address);
        if let Some(supply) = event::<IMorpho::Supply>(log) {
            ledger.claim(MORPHO, supply.onBehalf, loan, supply.assets);
            if !is_sound && ledger.is_owner(supply.onBehalf) {
                ledger.entrust(MORPHO, loan, supply.assets);
            }
        } else if let Some(withdrawal) = event::<IMorpho::Withdraw>(log) {
            ledger.claim(withdrawal.onBehalf, MORPHO, loan, withdrawal.assets);
        } else if let Some(pledge) = event::<IMorpho::SupplyCollateral>(log) {
            ledger.claim(MORPHO, pledge.onBehalf, collateral, pledge.assets);
            if !is_sound {
                entrust_collateral(chain, market, pledge.onBehalf, ledger)?;
            }
        } else if let Some(release) = event::<IMorpho::WithdrawCollateral>(log) {
            ledger.claim(release.onBehalf, MORPHO, collateral, release.assets);
        } else if let Some(borrowing) = event::<IMorpho::Borrow>(log) {
            ledger.borrow(borrowing.onBehalf, MORPHO, loan, borrowing.assets);
            if !is_sound {
                entrust_collateral(chain, market, borrowing.onBehalf, ledger)?;
            }
        } else if let Some(repayment) = event::<IMorpho::Repay>(log) {
            ledger.repay(repayment.onBehalf, MORPHO, loan, repayment.assets);
        } else if let Some(done) = event::<IMorpho::Liquidate>(log) {
            ledger.repay(done.borrower, MORPHO, loan, done.repaidAssets);
            ledger.claim(done.borrower, MORPHO, collateral, done.seizedAssets);
            ledger.write_off(loan, done.badDebtAssets);
            // Another's relief is paid for with its collateral, at the oracle's price.
            if is_sound && !ledger.is_owner(done.borrower) {
                ledger.business(done.borrower, loan, signed(done.repaidAssets));
                ledger.business(done.borrower, collateral, -signed(done.seizedAssets));
            }
        }
        Ok(true)
    }
}

/// Collateral is safe from any oracle until there is a debt against it.
fn entrust_collateral(
    chain: &mut dyn View,
    market: &Market,
    borrower: Address,
    ledger: &mut Ledger,
) -> Result<(), ChainError> {
    let stake = market.stake(chain, borrower)?;
    if ledger.is_owner(borrower) && !stake.debt.is_zero() {
        ledger.entrust(MORPHO, market.collateral.address, stake.collateral);
    }
    Ok(())
}
