//! Keeping the gas allowance out of reach where the account that holds it has code.

use alloy_primitives::{U256, uint};
use gauntlet_chain::{ChainError, Transaction, fees};
use gauntlet_model::Problem;

use super::Wallet;
use crate::Refusal;

/// 0.01 ETH. A transaction must be able to pay its whole fee cap, and what it is not charged of that stays within reach.
const MAX_SPARE: U256 = uint!(10_000_000_000_000_000_U256);

impl Wallet<'_> {
    /// Takes the allowance off the chain, all but what `transaction` needs of it. Gives how much was taken.
    pub(super) fn hide_allowance(&mut self, transaction: &Transaction) -> Result<U256, Refusal> {
        let (accounts, call) = (&self.account.accounts, transaction.call());
        let payer = accounts.gas_payer();
        if !self.chain.has_code(payer)? && transaction.delegations().next().is_none() {
            return Ok(U256::ZERO);
        }
        let fees = self.fees();
        let own = self.account.ether_of(self.chain, payer, fees)?;
        let mut left = own;
        if call.from == payer && !accounts.signer().impersonates() {
            let [charged, at_cap] = fees::up_front(self.chain, transaction)?;
            left = (own + charged).max(at_cap + call.value);
            if left - charged - own > MAX_SPARE {
                let why = "insufficient funds for gas * price + value: its fee cap is far above what the account has";
                return Err(Problem::new(why).into());
            }
        }
        let hidden = self.chain.account(payer)?.balance.saturating_sub(left);
        self.shift_allowance(|balance| balance - hidden)?;
        Ok(hidden)
    }

    pub(super) fn restore_allowance(&mut self, hidden: U256) -> Result<(), ChainError> {
        if hidden.is_zero() { Ok(()) } else { self.shift_allowance(|balance| balance.saturating_add(hidden)) }
    }

    pub(super) fn shift_allowance(&mut self, shifted: impl FnOnce(U256) -> U256) -> Result<(), ChainError> {
        let payer = self.account.accounts.gas_payer();
        let balance = self.chain.account(payer)?.balance;
        self.chain.set_balance(payer, shifted(balance))
    }
}
