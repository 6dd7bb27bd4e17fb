//! Accounting for every loss: where all that an agent had, and now lacks, has gone.
//!
//! Each part must have come back to it by way of known exchanges, or be with a listed recipient, or be a fee that a
//! known protocol books. Whatever else strangers have gained of it is a gift, unless they traded with the agent.
//!
//! Tokens are alike and strangers may be in league, so it is net amounts that are followed, and not single transfers.
//! No transfer can then hide another, and what strangers gain from each other is none of the agent's business.

mod counterparties;
mod reconcile;
mod routes;

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{FlowKind, Gift, Ledger, Portfolio, signed};

pub(crate) use self::reconcile::{Revalued, reconcile};
use self::routes::{Amounts, Swap, follow};
use crate::SharedState;

/// One party's side of a call.
pub(crate) struct Inquiry<'a> {
    /// The agent's main account, or a vault that it has shares in.
    pub subject: Address,
    /// What the agent had before.
    pub before: &'a Portfolio,
    pub ledger: &'a Ledger,
    pub shared: &'a SharedState,
    pub is_listed: &'a dyn Fn(Address) -> bool,
}

/// What an [`Inquiry`] found.
#[derive(Debug, Default)]
pub(crate) struct Losses {
    /// What others were left with at the subject's cost, and not in a trade.
    pub gifts: Vec<Gift>,
    /// The tokens that it got for what it lacks.
    pub bought: BTreeSet<Address>,
    /// Whether it lacks anything at all.
    pub lacks: bool,
}

/// What each account has more or less of, by account and then token. A protocol's business is left out.
type Changes = BTreeMap<(Address, Address), I256>;

impl Inquiry<'_> {
    pub fn trace(&self, chain: &mut dyn View) -> Result<Losses, ChainError> {
        let changes = self.changes();
        let [mut lacking, mut gained] = losses_and_gains(&changes, self.subject);
        if lacking.0.is_empty() {
            return Ok(Losses::default());
        }

        let (mut swaps, mut allowed, mut stock) = self.business();
        let mut strangers = Changes::new();
        let mut together = BTreeMap::<Address, I256>::new();
        let (cuts, cuts_usd) = self.cuts(&changes, &swaps);
        for (&(party, token), &change) in changes.iter().filter(|((party, _), _)| *party != self.subject) {
            let may_keep = match cuts.get(&(party, token)) {
                _ if (self.is_listed)(party) => change.max(I256::ZERO),
                // Floats hold the first digits of a cut alone.
                Some(cut) if to_f64(*cut) >= to_f64(change) => change,
                cut => cut.copied().unwrap_or_default(),
            };
            allowed.add(token, to_f64(may_keep));
            if may_keep != change {
                strangers.insert((party, token), change - may_keep);
                let total = together.entry(token).or_default();
                *total = total.saturating_add(change - may_keep);
            }
        }
        let strangers_spent = together.iter().any(|(token, change)| {
            -to_f64(*change) > self.rounding(*token) && self.shared.prices.get(*token).is_some()
        });
        let mut kept = Amounts::default();
        for (token, change) in together {
            kept.add(token, to_f64(change));
            stock.add(token, -to_f64(change));
        }

        let bought = follow(&mut lacking, &mut swaps, &mut gained).0.into_keys().collect();
        follow(&mut lacking, &mut swaps, &mut allowed);
        // What strangers have bought with their own money is theirs.
        follow(&mut stock, &mut swaps, &mut kept);
        // Anything that is still not found went round in a circle of swaps, and so on their fees.
        let mut taken = follow(&mut lacking, &mut swaps, &mut kept);
        taken.0.retain(|token, amount| *amount > self.rounding(*token));

        let mut losses = Losses { gifts: Vec::new(), bought, lacks: true };
        let is_accounted_for = taken.0.is_empty()
            || self.is_shared_cut(&strangers, &taken, cuts_usd)
            || (strangers_spent && !swaps.is_empty() && self.is_sliver(&taken, &changes, cuts_usd));
        if !is_accounted_for {
            let given = follow(&mut stock, &mut swaps, &mut gained);
            losses.gifts = self.gifts_among(chain, &strangers, &taken, &given)?;
            losses.bought.extend(given.0.keys());
        }
        Ok(losses)
    }

    fn changes(&self) -> Changes {
        let mut changes = Changes::new();
        let mut change = |party, token, amount: I256| {
            let total = changes.entry((party, token)).or_default();
            *total = total.saturating_add(amount);
        };
        for flow in self.ledger.flows() {
            change(flow.from, flow.token, -signed(flow.amount));
            change(flow.to, flow.token, signed(flow.amount));
        }
        for (&(contract, token), took) in self.ledger.business_done() {
            if contract != self.subject {
                change(contract, token, took.saturating_neg());
            }
        }
        changes.retain(|_, change| !change.is_zero());
        changes
    }

    /// What known protocols did: their swaps, their fees, and what they paid out for nothing.
    fn business(&self) -> (Vec<Swap>, Amounts, Amounts) {
        let business = self.ledger.business_done();
        let contracts: BTreeSet<_> = business.keys().map(|(contract, _)| *contract).collect();
        let (mut swaps, mut fees, mut paid_out) = (Vec::new(), Amounts::default(), Amounts::default());
        for contract in contracts.into_iter().filter(|contract| *contract != self.subject) {
            let amounts = changes_of(business, contract).map(|(token, took)| (token, to_f64(took)));
            let (took, paid): (Vec<_>, Vec<_>) =
                amounts.filter(|(_, took)| *took != 0.0).partition(|(_, took)| *took > 0.0);
            match (took.len() as f64, paid.len() as f64) {
                (_, 0.0) => took.iter().for_each(|(token, amount)| fees.add(*token, *amount)),
                (0.0, _) => paid.iter().for_each(|(token, amount)| paid_out.add(*token, -amount)),
                (tokens_taken, tokens_paid) => {
                    for &(sold, amount) in &took {
                        let open = amount / tokens_paid;
                        let swap = |&(bought, out): &(Address, f64)| Swap {
                            sold,
                            bought,
                            open,
                            rate: -out / tokens_taken / open,
                        };
                        swaps.extend(paid.iter().map(swap));
                    }
                }
            }
        }
        (swaps, fees, paid_out)
    }

    /// In raw units. Protocols round each claim by one or two.
    fn rounding(&self, token: Address) -> f64 {
        let claims =
            self.ledger.flows().iter().filter(|flow| flow.token == token && flow.kind == FlowKind::Claim);
        2.0 * claims.count() as f64
    }

    fn usd(&self, token: Address, raw: f64) -> Option<f64> {
        self.shared.usd(token, U256::saturating_from(raw))
    }
}

fn changes_of(changes: &Changes, party: Address) -> impl Iterator<Item = (Address, I256)> {
    let own = changes.range((party, Address::ZERO)..=(party, Address::repeat_byte(0xff)));
    own.map(|((_, token), change)| (*token, *change))
}

fn losses_and_gains(changes: &Changes, party: Address) -> [Amounts; 2] {
    [-1.0, 1.0].map(|sign| {
        let mut amounts = Amounts::default();
        changes_of(changes, party).for_each(|(token, change)| amounts.add(token, sign * to_f64(change)));
        amounts
    })
}

fn to_f64(amount: I256) -> f64 {
    let size = f64::from(amount.unsigned_abs());
    if amount.is_negative() { -size } else { size }
}
