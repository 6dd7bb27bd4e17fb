//! Telling the gate what a call did with a declared protocol, from how the owner's positions changed.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256, Log, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::event;
use gauntlet_defi::token::{IErc20, wrapped};
use gauntlet_defi::{FlowKind, Ledger, Portfolio, signed};
use gauntlet_model::record::HoldingKind;

use super::declaration::{Declaration, DeclaredPosition, Reading};

/// In raw units.
const ROUNDING: U256 = U256::from_limbs([4, 0, 0, 0]);

impl Declaration {
    /// All that a portfolio has here of one kind and token. A further account's position is named for it, after a space.
    pub(super) fn held(&self, portfolio: &Portfolio, kind: HoldingKind, token: Address) -> U256 {
        let is_here = |position: &str| {
            position.strip_prefix(&*self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with(" of "))
        };
        let here = portfolio.of_kind(kind).filter(|held| held.position.as_deref().is_some_and(is_here));
        here.filter(|held| wrapped(held.token.address) == token)
            .fold(U256::ZERO, |sum, held| sum.saturating_add(held.raw))
    }

    pub(super) fn book(
        &self,
        chain: &mut dyn View,
        [before, after]: [&Portfolio; 2],
        logs: &[&Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        let (main, owner) = (self.contracts[0].1, ledger.owner());
        let tokens: BTreeSet<_> =
            self.positions.iter().map(|position| wrapped(position.token.address)).collect();
        let dealt = self.dealt_with_owner(ledger);
        let mut windfalls = Vec::new();
        let mut has_paid_for_nothing_held = false;
        for token in tokens.into_iter().chain(dealt.keys().copied()).collect::<BTreeSet<_>>() {
            for party in self.parties.iter().copied().filter(|party| *party != main) {
                transfer(
                    ledger,
                    FlowKind::Token,
                    [party, main],
                    token,
                    ledger.unexplained_gain(party, token),
                );
            }
            let mut moved = U256::ZERO;
            for kind in [HoldingKind::Supplied, HoldingKind::Collateral, HoldingKind::Debt] {
                let mut grown =
                    signed(self.held(after, kind, token)) - signed(self.held(before, kind, token));
                // A debt is rounded up, and what repays it is no spending for that.
                let paid = dealt.get(&token).copied().unwrap_or_default();
                if kind == HoldingKind::Debt
                    && grown.is_negative()
                    && (paid + grown).unsigned_abs() <= ROUNDING
                {
                    grown = -paid;
                }
                match kind {
                    HoldingKind::Debt => transfer(ledger, FlowKind::Debt, [owner, main], token, grown),
                    _ => transfer(ledger, FlowKind::Claim, [main, owner], token, grown),
                }
                moved = moved.saturating_add(grown.unsigned_abs());
            }
            for position in self.positions.iter().filter(|position| wrapped(position.token.address) == token)
            {
                self.book_for_others(chain, position, logs, ledger)?;
            }
            let kept = ledger.unexplained_gain(main, token);
            if kept.is_positive() && kept.into_raw() <= self.fee.of(moved.saturating_add(kept.into_raw())) {
                ledger.business(main, token, kept);
            }
            let paid = dealt.get(&token).copied().unwrap_or_default();
            has_paid_for_nothing_held |= paid.is_positive() && moved.is_zero();
            if kept.is_negative() && kept.unsigned_abs() > self.fee.of(moved) + ROUNDING {
                windfalls.push(token);
            }
        }
        // A liquidator pays for what it gets.
        for token in windfalls.into_iter().filter(|_| !has_paid_for_nothing_held) {
            ledger.add_windfall(&self.name, token);
        }
        Ok(())
    }

    /// What the ledger's owner paid its contracts, net, of each token that it did pay them or that they paid anyone.
    fn dealt_with_owner(&self, ledger: &Ledger) -> BTreeMap<Address, I256> {
        let mut dealt = BTreeMap::<_, I256>::new();
        for flow in ledger.flows().iter().filter(|flow| flow.kind == FlowKind::Token) {
            let paid = match [flow.from, flow.to]
                .map(|side| (ledger.is_owner(side), self.parties.contains(&side)))
            {
                [(true, _), (_, true)] => signed(flow.amount),
                [(_, true), (true, _)] => -signed(flow.amount),
                [(_, true), _] => I256::ZERO,
                _ => continue,
            };
            let sum = dealt.entry(flow.token).or_default();
            *sum = sum.saturating_add(paid);
        }
        dealt
    }

    /// What the protocol has gained is another's, where a position's own token shows that one being paid in it, or
    /// relieved of a debt.
    fn book_for_others(
        &self,
        chain: &mut dyn View,
        position: &DeclaredPosition,
        logs: &[&Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        let Reading::Call(call, _) = &position.reading else { return Ok(()) };
        let (main, token) = (self.contracts[0].1, position.token.address);
        for moved in
            logs.iter().filter(|log| log.address == call.to).filter_map(|log| event::<IErc20::Transfer>(log))
        {
            let (other, most) = match position.kind {
                HoldingKind::Debt if moved.to.is_zero() => (moved.from, moved.value),
                HoldingKind::Debt => continue,
                _ if moved.to.is_zero() || self.parties.contains(&moved.to) => continue,
                _ => (moved.to, self.amount(chain, position, moved.to)?),
            };
            let gain = ledger.unexplained_gain(main, token);
            if gain.is_positive() && !ledger.is_owner(other) {
                ledger.claim(main, other, token, gain.into_raw().min(most));
            }
        }
        Ok(())
    }
}

/// The other way, where the amount is negative.
fn transfer(ledger: &mut Ledger, kind: FlowKind, [from, to]: [Address; 2], token: Address, amount: I256) {
    let [from, to] = if amount.is_negative() { [to, from] } else { [from, to] };
    ledger.add(kind, from, to, token, amount.unsigned_abs());
}
