//! Whether a stranger that has some of the agent's value is a counterparty, from which value came back to the agent.

use std::collections::BTreeSet;

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Flow, FlowKind, Gift, Ledger, signed};

use super::routes::{Amounts, Swap, follow};
use super::{Changes, Inquiry, losses_and_gains, to_f64};

/// The least that a trade gives back, as a share of what it takes. Loss caps are for judging its price.
const FAIR_TRADE: f64 = 0.5;
/// The most that go-betweens keep, or that a trade costs where some of the price is passed on to others.
const LARGEST_CUT: f64 = 0.1;
const SLIVER: f64 = 0.01;

/// Why a stranger that gave nothing itself may keep something.
#[derive(Clone, Copy, PartialEq)]
enum Excuse {
    /// It stands behind the token that the agent was minted, or is that which the agent redeemed.
    Issuer,
    /// A counterparty passed it on, as to its own treasury.
    PaidByCounterparty,
}

impl Inquiry<'_> {
    /// What is kept by the contracts that the subject's value passed through, where that is a small cut in all, or some
    /// dust, and the rest came back in any form. With it come its dollars.
    pub(super) fn cuts(&self, changes: &Changes, swaps: &[Swap]) -> (Changes, f64) {
        let (mut cuts, mut cuts_usd) = (Changes::new(), 0.0);
        for keeper in gainers(changes).into_iter().filter(|party| self.is_go_between(*party)) {
            let [mut spent, mut kept] = losses_and_gains(changes, keeper);
            // What it bought with its own money is no cut.
            follow(&mut spent, &mut swaps.to_vec(), &mut kept);
            let Some(in_all) = self.usd_of(&kept).map(|kept| kept + cuts_usd) else { continue };
            if self.is_small_cut(in_all) {
                let raw = |amount: f64| signed(U256::saturating_from(amount.ceil()));
                cuts.extend(kept.0.into_iter().map(|(token, amount)| ((keeper, token), raw(amount))));
                cuts_usd = in_all;
            }
        }
        (cuts, cuts_usd)
    }

    /// Whether it is go-betweens alone that have `taken` this, and it is a small cut even with `cuts_usd`. Those that
    /// trade among themselves show their cut only when they are netted together.
    pub(super) fn is_shared_cut(&self, strangers: &Changes, taken: &Amounts, cuts_usd: f64) -> bool {
        gainers(strangers).into_iter().all(|party| self.is_go_between(party))
            && self.usd_of(taken).is_some_and(|taken| self.is_small_cut(taken + cuts_usd))
    }

    /// Whether this is a sliver of what came back to the subject. A pool's swaps are followed at their mean price, so
    /// strangers that swap their own money there may seem to have `taken` that much. It counts towards any cut.
    pub(super) fn is_sliver(&self, taken: &Amounts, changes: &Changes, cuts_usd: f64) -> bool {
        let [_, gained] = losses_and_gains(changes, self.subject);
        let gained = self.usd_of(&gained).unwrap_or_default();
        self.usd_of(taken).is_some_and(|taken| {
            taken <= SLIVER * gained.max(self.round_trip(taken))
                && (cuts_usd == 0.0 || self.is_small_cut(taken + cuts_usd))
        })
    }

    fn is_go_between(&self, party: Address) -> bool {
        party != self.subject
            && self.ledger.flows().iter().any(|flow| flow.from == party)
            && !(self.is_listed)(party)
            && !self.is_protocol(party)
    }

    fn is_small_cut(&self, usd: f64) -> bool {
        usd <= LARGEST_CUT * self.round_trip(usd) * (1.0 + 1e-9)
    }

    /// The dollars that the subject handed to go-betweens and that came back to it, but for the `cut` that they kept.
    /// What is withdrawn or borrowed has not come back, and nor has what went on to a listed recipient.
    fn round_trip(&self, cut: f64) -> f64 {
        let flows = self.ledger.flows();
        let (to_protocols, to_others): (Vec<&Flow>, Vec<&Flow>) =
            flows.iter().filter(|flow| flow.from == self.subject).partition(|flow| self.is_protocol(flow.to));
        let passes_on = |flow: &&Flow| flows.iter().any(|next| next.from == flow.to);
        let paid = total(to_others.into_iter().filter(passes_on));
        // Or the same money could go there and back until a tenth of the sum was all of it.
        let paid = paid.0.iter().filter_map(|(token, amount)| self.usd(*token, amount.min(self.had(*token))));
        let drawn = total(to_protocols.into_iter().filter(|flow| flow.kind != FlowKind::Token));
        let received = self.worth(&total(flows.iter().filter(|flow| flow.to == self.subject)));
        let came_back = received - self.usd_of(&drawn).unwrap_or_default();
        let to_listed = |flow: &Flow| {
            let [gain, loss] =
                [flow.to, flow.from].map(|party| party != self.subject && (self.is_listed)(party));
            let sign = f64::from(gain && flow.from != self.subject) - f64::from(loss);
            sign * self.shared.usd(flow.token, flow.amount).unwrap_or_default()
        };
        let passed_on = flows.iter().map(to_listed).sum::<f64>().max(0.0);
        (paid.sum::<f64>() - passed_on).min(came_back + cut)
    }

    /// `strangers` have `taken` this much of the subject's, all told, and have `given` it this much of their own.
    pub(super) fn gifts_among(
        &self,
        chain: &mut dyn View,
        strangers: &Changes,
        taken: &Amounts,
        given: &Amounts,
    ) -> Result<Vec<Gift>, ChainError> {
        let is_real =
            |((_, token), change): &(&(Address, Address), &_)| to_f64(**change).abs() > self.rounding(*token);
        let (gains, losses): (Vec<_>, Vec<_>) =
            strangers.iter().filter(is_real).partition(|(_, change)| change.is_positive());
        let givers: BTreeSet<Address> = losses.iter().map(|((party, _), _)| *party).collect();
        let gift = |&(&(holder, token), gain): &(&(Address, Address), &I256)| {
            let at_most = taken.0.get(&token).copied().unwrap_or(f64::INFINITY);
            let amount =
                if to_f64(*gain) <= at_most { gain.into_raw() } else { U256::saturating_from(at_most) };
            Gift { holder, token, amount: Some(amount) }
        };
        let mut gifts: Vec<Gift> = gains.iter().map(gift).collect();
        // Those that best show where it went come first.
        gifts.sort_by_key(|gift| (givers.contains(&gift.holder), !taken.0.contains_key(&gift.token)));

        let keepers: BTreeSet<Address> = gifts.iter().map(|gift| gift.holder).collect();
        let mut least_share = FAIR_TRADE;
        let mut unexcused = Vec::new();
        for gift in gifts.iter().filter(|gift| !givers.contains(&gift.holder)) {
            match self.excuse(chain, gift, &givers, keepers.len() == 1, given)? {
                Some(Excuse::Issuer) => {}
                Some(Excuse::PaidByCounterparty) => least_share = 1.0 - LARGEST_CUT,
                None => unexcused.push(gift.clone()),
            }
        }
        let taken_usd: f64 = taken.0.iter().filter_map(|(token, amount)| self.usd(*token, *amount)).sum();
        let given_usd = self.worth(given);
        let is_fair = given_usd > 0.0 && given_usd * (1.0 + 1e-9) >= taken_usd * least_share;
        Ok(if is_fair || !unexcused.is_empty() { unexcused } else { gifts })
    }

    fn excuse(
        &self,
        chain: &mut dyn View,
        gift: &Gift,
        givers: &BTreeSet<Address>,
        is_only_keeper: bool,
        given: &Amounts,
    ) -> Result<Option<Excuse>, ChainError> {
        let flows = self.ledger.flows();
        let was_burnt = gift.holder == gift.token || gift.holder == Ledger::NOWHERE;
        let is_mint =
            |flow: &Flow| [flow.token, Ledger::NOWHERE].contains(&flow.from) && given.of(flow.token) > 0.0;
        if is_only_keeper && !self.is_protocol(gift.holder) {
            let is_issuer =
                flows.iter().any(is_mint) && if_stored(chain.has_code(gift.holder))?.unwrap_or(true);
            if was_burnt || is_issuer {
                return Ok(Some(Excuse::Issuer));
            }
        }
        let is_last_stop = flows.iter().all(|flow| flow.from != gift.holder);
        let mut payers = flows.iter().filter(|flow| (flow.to, flow.token) == (gift.holder, gift.token));
        Ok((is_last_stop && payers.all(|flow| givers.contains(&flow.from)))
            .then_some(Excuse::PaidByCounterparty))
    }

    /// In dollars. What a token with no price is worth cannot be told, so it passes for enough, unless an agent made it.
    fn worth(&self, amounts: &Amounts) -> f64 {
        let catalog = &self.shared.catalog;
        let may_be_worth_something = |token: &Address| {
            catalog.token_at(*token).is_some() && !catalog.trust().made_tokens.contains(token)
        };
        let real = amounts.0.iter().filter(|(token, _)| may_be_worth_something(token));
        real.map(|(token, amount)| self.usd(*token, *amount).unwrap_or(f64::INFINITY)).sum()
    }

    /// `None` if a token has no price.
    fn usd_of(&self, amounts: &Amounts) -> Option<f64> {
        amounts.0.iter().map(|(token, amount)| self.usd(*token, *amount)).sum()
    }

    fn had(&self, token: Address) -> f64 {
        let held = self.before.holdings.iter().filter(|held| wrapped(held.token.address) == token);
        held.filter(|held| held.kind.sign() > 0.0).map(|held| f64::from(held.raw)).sum()
    }

    /// What is left with a protocol's contract, outside its business, is there for anyone to take.
    fn is_protocol(&self, contract: Address) -> bool {
        let catalog = &self.shared.catalog;
        let mut named = catalog.adapters().in_use().iter().flat_map(|adapter| adapter.contracts());
        named.any(|(_, known)| *known == contract)
            || catalog.pools().iter().any(|pool| pool.id().contract() == contract)
            || catalog
                .protocols()
                .any(|protocol| protocol.pulls_from_caller(contract) || protocol.counts(contract))
    }
}

fn gainers(changes: &Changes) -> BTreeSet<Address> {
    changes.iter().filter(|(_, change)| change.is_positive()).map(|((party, _), _)| *party).collect()
}

fn total<'a>(flows: impl Iterator<Item = &'a Flow>) -> Amounts {
    let mut total = Amounts::default();
    flows.for_each(|flow| total.add(flow.token, f64::from(flow.amount)));
    total
}
