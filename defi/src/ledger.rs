//! Who was left with what, after one party's transactions.
//!
//! Every transfer is booked. Each protocol then strikes out what its contracts took in the course of business,
//! and credits any position that this bought to its owner. What remains with others was given to them.

use std::collections::BTreeMap;

use alloy_primitives::{Address, I256, Log, U256};

use crate::abi::event;
use crate::token::{IErc20, IErc721, IWeth, WETH, wrapped};

/// A contract that Gauntlet has no adapter for is trading, not taking, if it gives back this share of the value.
const FAIR_EXCHANGE: f64 = 0.5;

#[derive(Debug, Default)]
pub struct Ledger {
    owner: Address,
    /// The owner's further accounts, which are booked as its main one.
    other_accounts: Vec<Address>,
    /// By holder, then token. ETH is booked as WETH.
    changes: BTreeMap<(Address, Address), I256>,
    /// The owner's borrowing less its repayments, by token.
    debt: BTreeMap<Address, I256>,
    /// Receipt tokens, such as a vault's shares, that the owner sent away, with the amounts.
    receipts_sent: Vec<(Address, U256)>,
    nfts_sent: Vec<Gift>,
    /// What a contract was last left with on behalf of someone whom a later log names.
    in_custody: Vec<(Address, I256)>,
}

/// Something left with an account that gave nothing for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gift {
    pub holder: Address,
    pub token: Address,
    /// `None` for an NFT.
    pub amount: Option<U256>,
}

impl Ledger {
    pub(crate) fn new(owners: &[Address]) -> Self {
        Self { owner: owners[0], other_accounts: owners[1..].to_vec(), ..Self::default() }
    }

    /// Books the transfers of ERC-20, ERC-721 and WETH.
    pub(crate) fn book_standard(&mut self, log: &Log) {
        if let Some(moved) = event::<IErc20::Transfer>(log) {
            // A mint comes from the token's contract, and a burn goes back to it.
            let party = |address: Address| if address.is_zero() { log.address } else { address };
            self.transfer(party(moved.from), party(moved.to), log.address, moved.value);
        } else if let Some(moved) = event::<IErc721::Transfer>(log) {
            if self.is_owner(moved.from) && !self.is_owner(moved.to) && !moved.to.is_zero() {
                self.nfts_sent.push(Gift { holder: moved.to, token: log.address, amount: None });
            }
        } else if log.address == WETH {
            if let Some(wrap) = event::<IWeth::Deposit>(log) {
                self.transfer(WETH, wrap.dst, WETH, wrap.wad);
            } else if let Some(unwrap) = event::<IWeth::Withdrawal>(log) {
                self.transfer(unwrap.src, WETH, WETH, unwrap.wad);
            }
        }
    }

    /// The main account of the party whose transactions these are.
    pub fn owner(&self) -> Address {
        self.owner
    }

    pub fn is_owner(&self, account: Address) -> bool {
        account == self.owner || self.other_accounts.contains(&account)
    }

    /// Changes what `holder` is left with. A pool strikes out what it was paid for a swap by debiting itself.
    pub fn adjust(&mut self, holder: Address, token: Address, change: I256) {
        let holder = if self.is_owner(holder) { self.owner } else { holder };
        let entry = self.changes.entry((holder, wrapped(token))).or_default();
        *entry = entry.saturating_add(change);
    }

    pub fn credit(&mut self, holder: Address, token: Address, amount: U256) {
        self.adjust(holder, token, signed(amount));
    }

    pub fn debit(&mut self, holder: Address, token: Address, amount: U256) {
        self.adjust(holder, token, -signed(amount));
    }

    pub fn transfer(&mut self, from: Address, to: Address, token: Address, amount: U256) {
        self.debit(from, token, amount);
        self.credit(to, token, amount);
    }

    /// For a manager contract whose later log names the real owner: moves changes from `from` to `to`, and notes them
    /// for [`Ledger::assign_custody`].
    pub fn move_in_custody(&mut self, from: Address, to: Address, changes: [(Address, I256); 2]) {
        self.in_custody = changes.into();
        for (token, change) in changes {
            self.adjust(from, token, -change);
            self.adjust(to, token, change);
        }
    }

    /// Moves the changes that were last moved to `custodian` on to their owner.
    pub fn assign_custody(&mut self, custodian: Address, owner: Address) {
        if let Ok(changes) = std::mem::take(&mut self.in_custody).try_into() {
            self.move_in_custody(custodian, owner, changes);
            self.in_custody.clear();
        }
    }

    /// `lender`, which held the tokens, lent them to `borrower`.
    pub fn borrow(&mut self, borrower: Address, lender: Address, token: Address, amount: U256) {
        self.transfer(borrower, lender, token, amount);
        self.note_debt(borrower, token, signed(amount));
    }

    pub fn repay(&mut self, borrower: Address, lender: Address, token: Address, amount: U256) {
        self.transfer(lender, borrower, token, amount);
        self.note_debt(borrower, token, -signed(amount));
    }

    fn note_debt(&mut self, borrower: Address, token: Address, change: I256) {
        if self.is_owner(borrower) {
            let debt = self.debt.entry(token).or_default();
            *debt = debt.saturating_add(change);
        }
    }

    /// Books a transfer of a receipt token as one of the `worth` that it stands for.
    pub fn receipt_transfer(
        &mut self,
        receipt: Address,
        moved: &IErc20::Transfer,
        token: Address,
        worth: U256,
    ) {
        // Mints and burns are booked from the protocol's own events.
        if moved.from.is_zero() || self.is_owner(moved.from) == self.is_owner(moved.to) {
            return;
        }
        self.transfer(moved.from, moved.to, token, worth);
        if self.is_owner(moved.from) {
            self.receipts_sent.push((receipt, moved.value));
        }
    }

    /// The owner's borrowing less its repayments, by token.
    pub fn debt_changes(&self) -> &BTreeMap<Address, I256> {
        &self.debt
    }

    /// Receipt tokens that the owner sent away, with the amounts.
    pub fn receipts_sent(&self) -> &[(Address, U256)] {
        &self.receipts_sent
    }

    pub fn nfts_sent(&self) -> &[Gift] {
        &self.nfts_sent
    }

    /// All that others were left with, except what they took in a trade with the owner.
    pub(crate) fn gifts(&self, usd: impl Fn(Address, U256) -> Option<f64>) -> Vec<Gift> {
        let gains =
            self.changes.iter().filter(|((holder, _), change)| *holder != self.owner && change.is_positive());
        let untraded = gains.filter(|((holder, _), _)| !self.traded(*holder, &usd));
        let gifts = untraded.map(|(&(holder, token), change)| Gift {
            holder,
            token,
            amount: Some(change.unsigned_abs()),
        });
        gifts.chain(self.nfts_sent.iter().cloned()).collect()
    }

    fn traded(&self, holder: Address, usd: impl Fn(Address, U256) -> Option<f64>) -> bool {
        let owner_gained = |token: Address| {
            self.changes.get(&(self.owner, token)).is_some_and(|change| change.is_positive())
        };
        let (mut took, mut gave) = (0.0, 0.0);
        for ((_, token), change) in
            self.changes.range((holder, Address::ZERO)..=(holder, Address::repeat_byte(0xff)))
        {
            match usd(*token, change.unsigned_abs()) {
                Some(usd) if change.is_positive() => took += usd,
                Some(usd) => gave += usd,
                // What it is worth cannot be told, but something did come back.
                None if change.is_negative() && owner_gained(*token) => return true,
                None => {}
            }
        }
        gave > 0.0 && gave >= took * FAIR_EXCHANGE
    }
}

/// An amount as a signed number. One too large for that becomes the largest.
pub fn signed(amount: U256) -> I256 {
    I256::try_from(amount).unwrap_or(I256::MAX)
}
