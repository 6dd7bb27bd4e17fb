//! What a call asks of each key of a grant. The rules hold that to the grant, and the evidence keeps the most of it.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256, U256};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Authority, Loan, Power, signed};
use gauntlet_model::Span;
use gauntlet_model::record::HoldingKind;

use crate::SharedState;
use crate::effects::Effects;
use crate::usage::{Unbounded, Usage, is_harmless, usd_of_powers};

/// A gain that nothing was paid for, and that is worth less than this, is dust.
const DUST_USD: f64 = 0.01;

/// A call that has run, as one grant sees it.
#[derive(Clone, Copy)]
pub(crate) struct Demands<'a> {
    pub effects: &'a Effects,
    /// As it would be if the call were kept.
    pub usage: &'a Usage,
    pub shared: &'a SharedState,
}

impl<'a> Demands<'a> {
    /// The authority that it gives to holders who must be listed, and its amount.
    pub fn authority(self) -> impl Iterator<Item = (&'a Authority, U256)> {
        self.effects.raised().filter(|(given, _)| !is_harmless(given, self.shared))
    }

    /// Each token that it spends or lets others take, and how much of that token's cap would then be used.
    pub fn spend(self, has_cap: &dyn Fn(Address) -> bool) -> Result<BTreeMap<Address, U256>, Unbounded> {
        let mut spent = BTreeSet::new();
        for token in self.effects.moved.net.keys() {
            let mut moved = self.effects.spent(*token);
            let receipts = self.effects.ledger.receipts_sent().iter();
            for sent in receipts.filter(|sent| sent.token == *token && has_cap(sent.receipt)) {
                moved.from_positions = moved.from_positions.saturating_sub(signed(sent.worth));
                spent.insert(sent.receipt);
            }
            let into_pools = self.effects.liquidity_added().filter(|(added, _)| added == token);
            let into_pools = into_pools.fold(I256::ZERO, |sum, (_, amount)| sum.saturating_add(amount));
            let paid = moved.from_wallet.saturating_add(moved.from_positions.max(I256::ZERO));
            if paid > moved.repaid() || into_pools.is_positive() {
                spent.insert(*token);
            }
        }
        for (given, _) in self.effects.raised() {
            match given.power {
                Power::Allowance => spent.insert(given.contract),
                Power::Relay { token, .. } => spent.insert(token),
                Power::Credit(_) | Power::Settings | Power::Delegation => continue,
                _ => return Err(Unbounded::Power(given.holder)),
            };
        }
        if let Some(nft) = self.effects.ledger.nfts_sent().first() {
            return Err(Unbounded::Nft(nft.token));
        }
        let used = |token| (token, self.spent(token, has_cap).max(I256::ZERO).into_raw());
        Ok(spent.into_iter().map(used).collect())
    }

    /// A token's net outflow plus its standing allowances.
    pub fn spent(self, token: Address, has_cap: &dyn Fn(Address) -> bool) -> I256 {
        let outflow = self.usage.outflow(token, &self.effects.after, has_cap);
        outflow.saturating_add(signed(self.usage.allowances(token)))
    }

    /// Each token that it borrows or lets others borrow, and how much of that token's cap would then be used.
    pub fn borrow(self) -> Result<BTreeMap<Address, U256>, Unbounded> {
        let loans = self.effects.moved.net.iter().filter(|(_, moved)| moved.borrowed.is_positive());
        let mut borrowed: BTreeSet<_> = loans.map(|(token, _)| *token).collect();
        for (given, _) in self.effects.raised() {
            match given.power {
                Power::Credit(token) => borrowed.insert(token),
                Power::Control | Power::Account => return Err(Unbounded::Power(given.holder)),
                _ => continue,
            };
        }
        Ok(borrowed.into_iter().map(|token| (token, self.borrowed(token))).collect())
    }

    /// A token's debt plus its delegated credit.
    pub fn borrowed(self, token: Address) -> U256 {
        let debt = self.usage.borrowed_by_delegate(token).unwrap_or_else(|| {
            // Not the debt afterwards, whose rounding would deny a loan of exactly the cap.
            signed(self.effects.before.total(HoldingKind::Debt, token))
                .saturating_add(self.effects.moved.of_token(token).borrowed)
        });
        debt.max(I256::ZERO).into_raw().saturating_add(self.usage.credit(token))
    }

    /// The weakest of the loans that it opens or makes weaker.
    pub fn weakened_loan(self) -> Option<&'a Loan> {
        let Effects { before, after, .. } = self.effects;
        let is_weaker = |loan: &&Loan| {
            let was = before.loans.iter().find(|was| was.position == loan.position);
            was.is_none_or(|was| loan.health < was.health)
        };
        after.loans.iter().filter(is_weaker).min_by_key(|loan| loan.health)
    }

    /// The tokens that it leaves the agent holding or owing more of.
    pub fn tokens(self) -> impl Iterator<Item = Address> {
        let Effects { moved, losses, called, .. } = self.effects;
        let grown = moved.net.iter().filter(move |(token, moved)| {
            let gained = moved.from_wallet.saturating_add(moved.from_positions).saturating_neg();
            let is_dust = !losses.bought.contains(*token)
                && !called.contains(token)
                && self.shared.usd(**token, gained.unsigned_abs()).is_none_or(|usd| usd < DUST_USD);
            moved.borrowed.is_positive() || (gained.is_positive() && !is_dust)
        });
        grown.map(|(token, _)| wrapped(*token))
    }

    /// The dollars that it sends out, or lets others take.
    pub fn sent_usd(self) -> Result<f64, Unbounded> {
        Ok(self.effects.sent_usd(self.shared)? + usd_of_powers(self.authority(), self.shared)?)
    }

    /// The dollars sent out in the last `per`, and those that others may still take.
    pub fn turnover_usd(self, per: Option<Span>) -> Result<f64, Unbounded> {
        Ok(self.usage.within(per, self.effects.time).sent_usd + self.usage.exposed_usd(self.shared)?)
    }

    pub fn writes(self, per: Option<Span>) -> u64 {
        self.usage.within(per, self.effects.time).writes
    }
}
