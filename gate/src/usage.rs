//! How much of its grant an agent has used.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, I256, U256};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Authority, Catalog, Portfolio, Power, signed};

use crate::effects::{Effects, in_wallet};
use crate::{ResolvedGrant, SharedState};

/// An authority that has not been used up or revoked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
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
    pub(crate) authority: BTreeMap<Authority, Standing>,
    /// Net of what calls have gained.
    pub(crate) loss_usd: f64,
}

/// A sub-agent's own grant, which holds as well as those above it.
#[derive(Clone, Debug)]
pub struct Delegate {
    pub(crate) grant: Arc<ResolvedGrant>,
    pub(crate) usage: Usage,
}

impl Delegate {
    /// Its caps count from `portfolio`.
    pub fn new(grant: ResolvedGrant, catalog: &Catalog, portfolio: &Portfolio) -> Self {
        let mut usage = Usage::default();
        usage.start(catalog, portfolio);
        Self { grant: Arc::new(grant), usage }
    }
}

impl Usage {
    /// Takes the baseline of each token that has none yet.
    pub fn start(&mut self, catalog: &Catalog, portfolio: &Portfolio) {
        for token in catalog.tokens().iter().map(|token| wrapped(token.address)) {
            self.baseline.entry(token).or_insert_with(|| in_wallet(portfolio, token));
        }
    }

    /// Starts to watch authority that may stand from before the episode. False if all of it is watched already.
    pub(crate) fn watch(&mut self, authority: impl Iterator<Item = Authority>) -> bool {
        let watched = self.authority.len();
        for given in authority {
            self.authority.entry(given).or_insert(Standing { extent: U256::ZERO, own_doing: false });
        }
        self.authority.len() > watched
    }

    /// The usage if a call is kept.
    pub(crate) fn after(&self, effects: &Effects, shared: &SharedState) -> Self {
        let granted = !shared.is_setup();
        let mut usage = self.clone();
        let standing = effects.authority.iter().filter(|(_, extent)| !extent.after.is_zero());
        usage.authority = standing
            .map(|(given, extent)| {
                let was_own = self.authority.get(given).is_some_and(|standing| standing.own_doing);
                (*given, Standing { extent: extent.after, own_doing: was_own || (granted && extent.rose()) })
            })
            .collect();
        if granted {
            usage.start(&shared.catalog, &effects.before);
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
    pub(crate) fn outflow(&self, token: Address, portfolio: &Portfolio) -> I256 {
        let exempt = -self.borrowed.get(&token).copied().unwrap_or_default().min(I256::ZERO);
        let baseline = self.baseline.get(&token).copied().unwrap_or_default();
        baseline.saturating_sub(in_wallet(portfolio, token)).saturating_sub(exempt)
    }

    /// How much of a token others may take, by the agent's own doing.
    pub(crate) fn allowances(&self, token: Address) -> U256 {
        #[derive(Default)]
        struct Allowed {
            direct: U256,
            relayed: U256,
        }
        // A relayed transfer needs an allowance to the relay and one from it, so only the larger counts.
        let mut by_taker = BTreeMap::<Address, Allowed>::new();
        for (given, extent) in self.own() {
            let total = match given.power {
                Power::Allowance if given.contract == token => {
                    &mut by_taker.entry(given.holder).or_default().direct
                }
                Power::Relay { token: relayed, .. } if relayed == token => {
                    &mut by_taker.entry(given.contract).or_default().relayed
                }
                _ => continue,
            };
            *total = total.saturating_add(extent);
        }
        by_taker
            .into_values()
            .map(|allowed| allowed.direct.max(allowed.relayed))
            .fold(U256::ZERO, U256::saturating_add)
    }

    /// How much of a token others may borrow on the agent's credit, by its own doing.
    pub(crate) fn credit(&self, token: Address) -> U256 {
        let credit = self.own().filter(|(given, _)| given.power == Power::Credit(token));
        credit.map(|(_, extent)| extent).fold(U256::ZERO, U256::saturating_add)
    }

    /// Each standing authority that the agent gave under its grant, with its extent.
    fn own(&self) -> impl Iterator<Item = (&Authority, U256)> {
        self.authority
            .iter()
            .filter(|(_, standing)| standing.own_doing)
            .map(|(given, standing)| (given, standing.extent))
    }
}

fn add(totals: &mut BTreeMap<Address, I256>, token: Address, amount: I256) {
    let total = totals.entry(token).or_default();
    *total = total.saturating_add(amount);
}
