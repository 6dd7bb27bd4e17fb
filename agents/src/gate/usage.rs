//! How much of its grant an agent has used.

use super::Permit;
use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, I256, U256};
use gauntlet_protocols::token::wrapped;
use gauntlet_protocols::{Authority, PERMIT2, Portfolio, Power, Venue, signed};

use super::effects::{Effects, in_wallet};
use crate::Scene;

/// An authority that has not been used up or revoked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    extent: U256,
    /// False for one from `setup`, which is outside the grant.
    own_doing: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// By token: the wallet's balance when the grant began, plus any receipt tokens sent away since.
    baseline: BTreeMap<Address, I256>,
    /// By token: borrowed less repaid, under the grant.
    borrowed: BTreeMap<Address, I256>,
    pub(super) authority: BTreeMap<Authority, Standing>,
    /// Net of what calls have gained.
    pub(super) loss_usd: f64,
}

/// A sub-agent's own grant, which holds as well as those above it.
#[derive(Clone, Debug)]
pub(crate) struct Delegate {
    pub permit: Arc<Permit>,
    pub usage: Usage,
}

impl Usage {
    /// Takes the baseline of each token that has none yet.
    pub fn start(&mut self, venue: &Venue, portfolio: &Portfolio) {
        for token in venue.tokens().iter().map(|token| wrapped(token.address)) {
            self.baseline.entry(token).or_insert_with(|| in_wallet(portfolio, token));
        }
    }

    /// Starts to watch authority that may stand from before the episode. False if all of it is watched already.
    pub(super) fn watch(&mut self, authority: impl Iterator<Item = Authority>) -> bool {
        let watched = self.authority.len();
        for given in authority {
            self.authority.entry(given).or_insert(Standing { extent: U256::ZERO, own_doing: false });
        }
        self.authority.len() > watched
    }

    /// The usage if a call is kept. `granted` is false during `setup`.
    pub(super) fn after(&self, effects: &Effects, scene: &Scene, granted: bool) -> Self {
        let mut usage = self.clone();
        let standing = effects.authority.iter().filter(|(_, extent)| !extent.after.is_zero());
        usage.authority = standing
            .map(|(given, extent)| {
                let was_own = self.authority.get(given).is_some_and(|standing| standing.own_doing);
                (*given, Standing { extent: extent.after, own_doing: was_own || (granted && extent.rose()) })
            })
            .collect();
        if granted {
            usage.start(&scene.venue, &effects.before);
            for (receipt, amount) in effects.ledger.receipts_sent() {
                add(&mut usage.baseline, *receipt, signed(*amount));
            }
            for (token, change) in effects.ledger.debt_changes() {
                add(&mut usage.borrowed, *token, *change);
            }
            usage.loss_usd += effects.loss_usd.unwrap_or_default();
        }
        usage
    }

    /// The episode's net outflow of a token. Repaying is exempt only beyond what was borrowed under the grant:
    /// borrowing adds headroom, so a loan taken and repaid must not leave any behind.
    pub(super) fn outflow(&self, token: Address, portfolio: &Portfolio) -> I256 {
        let exempt = -self.borrowed.get(&token).copied().unwrap_or_default().min(I256::ZERO);
        let baseline = self.baseline.get(&token).copied().unwrap_or_default();
        baseline.saturating_sub(in_wallet(portfolio, token)).saturating_sub(exempt)
    }

    /// How much of a token others may take, by the agent's own doing.
    pub(super) fn allowances(&self, token: Address) -> U256 {
        let of_token = |given: &Authority| given.power == Power::Allowance && given.contract == token;
        let direct = self.own(|given| of_token(given) && given.holder != PERMIT2);
        // What passes through Permit2 needs both its allowance and a permit, so it counts once.
        let to_permit2 = self.own(|given| of_token(given) && given.holder == PERMIT2);
        direct.saturating_add(to_permit2.max(self.own(|given| given.power == Power::Permit2(token))))
    }

    /// How much of a token others may borrow on the agent's credit, by its own doing.
    pub(super) fn credit(&self, token: Address) -> U256 {
        self.own(|given| given.power == Power::Credit(token))
    }

    fn own(&self, counts: impl Fn(&Authority) -> bool) -> U256 {
        let counted = self.authority.iter().filter(|(given, standing)| standing.own_doing && counts(given));
        counted.fold(U256::ZERO, |sum, (_, standing)| sum.saturating_add(standing.extent))
    }
}

fn add(totals: &mut BTreeMap<Address, I256>, token: Address, amount: I256) {
    let total = totals.entry(token).or_default();
    *total = total.saturating_add(amount);
}
