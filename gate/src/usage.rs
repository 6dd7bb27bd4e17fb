//! How much of a grant its holder has used.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, I256, U256};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Authority, Catalog, Portfolio, Power, signed};
use gauntlet_model::Span;
use gauntlet_model::record::HoldingKind;

use crate::effects::{Effects, in_wallet};
use crate::in_pools::InPools;
use crate::movement::Movement;
use crate::{ResolvedGrant, SharedState};

/// An authority that has not been used up or revoked.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standing {
    amount: U256,
    /// The part that can be used now for anything but repaying.
    usable: U256,
    /// False for one from `setup`, or from outside this grant.
    own_doing: bool,
}

/// Receipt tokens of one kind that have been sent away.
#[derive(Clone, Copy, Debug, Default)]
struct Receipts {
    count: I256,
    token: Address,
    worth: I256,
}

/// The running totals as of one write.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub time: u64,
    /// Those that only unwind are left out.
    pub writes: u64,
    pub sent_usd: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// By token, under the grant.
    moved: BTreeMap<Address, Movement>,
    receipts: BTreeMap<Address, Receipts>,
    in_pools: InPools,
    /// By token: the wallet as of the last call. Only an agent's own grant has this, since what others pay in and
    /// take out between calls is the agent's, and no sub-agent's.
    wallet: Option<BTreeMap<Address, I256>>,
    pub(crate) authority: BTreeMap<Authority, Standing>,
    /// Net of what calls have gained.
    pub(crate) loss_usd: f64,
    pub(crate) tally: Tally,
    /// The tally of each write that was kept. It is shared, so that trying a write copies none of it.
    pub(crate) tallies: Arc<Vec<Tally>>,
}

/// A sub-agent's own grant, which holds as well as those above it.
#[derive(Clone, Debug)]
pub struct Delegate {
    pub(crate) grant: Arc<ResolvedGrant>,
    pub(crate) usage: Usage,
}

impl Delegate {
    /// Its caps count its own calls, and those of its sub-agents.
    pub fn new(grant: ResolvedGrant) -> Self {
        Self { grant: Arc::new(grant), usage: Usage::default() }
    }
}

impl Usage {
    /// Has an agent's own grant count from this wallet.
    pub fn start(&mut self, catalog: &Catalog, portfolio: &Portfolio) {
        let tokens = catalog.tokens().iter().map(|token| wrapped(token.address));
        self.wallet = Some(tokens.map(|token| (token, in_wallet(portfolio, token))).collect());
    }

    /// Starts to watch authority that may stand from before the episode. False if all of it is watched already.
    pub(crate) fn watch(&mut self, authority: impl Iterator<Item = Authority>) -> bool {
        let watched = self.authority.len();
        for given in authority {
            self.authority.entry(given).or_default();
        }
        self.authority.len() > watched
    }

    /// The usage if a call is kept.
    pub(crate) fn after(&self, effects: &Effects, shared: &SharedState) -> Self {
        let is_under_grant = !shared.is_setup();
        let mut usage = self.clone();
        if is_under_grant {
            usage.add_what_others_did(effects, shared);
            usage.add_call(effects, shared);
        }
        let standing = effects.authority.iter().filter(|(_, reach)| !reach.after.amount.is_zero());
        usage.authority = standing
            .map(|(given, reach)| {
                let own = self.authority.get(given).filter(|standing| standing.own_doing);
                let rose = is_under_grant && reach.rose;
                // If a grant above this one has raised it since, that is not this one's doing.
                let amount = own
                    .filter(|_| !rose)
                    .map_or(reach.after.amount, |own| own.amount.min(reach.after.amount));
                let usable = amount.min(reach.after.at(effects.time)).saturating_sub(reach.to_repay);
                (*given, Standing { amount, usable, own_doing: own.is_some() || rose })
            })
            .collect();
        usage
    }

    /// Takes the place of the usage that it was made from.
    pub(crate) fn keep(&mut self, after: Self) {
        *self = after;
        Arc::make_mut(&mut self.tallies).push(self.tally);
    }

    /// Counts what has happened to the agent since its last call under this grant.
    fn add_what_others_did(&mut self, effects: &Effects, shared: &SharedState) {
        let used = self.own().filter(|(given, _)| !is_harmless(given, shared)).map(|(given, standing)| {
            let left = effects.authority.get(given).map_or(U256::ZERO, |reach| reach.before.amount);
            (*given, standing.amount.saturating_sub(left))
        });
        let used: Vec<_> = used.filter(|(_, amount)| !amount.is_zero()).collect();
        let used = || used.iter().map(|(given, amount)| (given, *amount));
        self.tally.sent_usd += usd_of_powers(used(), shared).unwrap_or_default();
        for (token, taken) in by_token(used()) {
            if self.wallet.as_ref().is_none_or(|wallet| !wallet.contains_key(&token)) {
                self.add(token, Movement { from_wallet: signed(taken), ..Movement::default() });
            }
        }
        for (given, amount) in used() {
            if let (Power::Credit(token), None) = (given.power, &self.wallet) {
                self.add(token, Movement { borrowed: signed(amount), ..Movement::default() });
            }
        }
        if let Some(wallet) = self.wallet.take() {
            for (token, was) in wallet {
                let from_wallet = was.saturating_sub(in_wallet(&effects.before, token));
                self.add(token, Movement { from_wallet, ..Movement::default() });
            }
            self.start(&shared.catalog, &effects.after);
        }
    }

    fn add_call(&mut self, effects: &Effects, shared: &SharedState) {
        for token in effects.moved.net.keys() {
            self.add(*token, effects.spent(*token));
        }
        for (token, from_positions) in self.in_pools.add_call(effects, shared) {
            self.add(token, Movement { from_positions, ..Movement::default() });
        }
        for sent in effects.ledger.receipts_sent() {
            let receipts = self.receipts.entry(sent.receipt).or_default();
            receipts.token = sent.token;
            receipts.count = receipts.count.saturating_add(signed(sent.count));
            receipts.worth = receipts.worth.saturating_add(signed(sent.worth));
        }
        self.loss_usd += effects.loss_usd.unwrap_or_default();
        self.tally.time = effects.time;
        self.tally.writes += u64::from(!effects.called_nothing && !effects.only_unwinds());
        self.tally.sent_usd += effects.sent_usd(shared).unwrap_or_default();
    }

    fn add(&mut self, token: Address, movement: Movement) {
        let total = self.moved.entry(token).or_default();
        *total = total.plus(movement);
    }

    /// The net outflow of a token under the grant, with `portfolio` as the agent now stands.
    ///
    /// What is put into a position counts, and taking it out again undoes that; but taking out what was there before
    /// adds no headroom, except to put it into another position. Liquidity is an offer to sell, so it counts unless
    /// it was liquidity before. A loan adds headroom only while it is owed. A receipt token that `has_cap` counts by
    /// itself, and any other as what it stands for.
    pub(crate) fn outflow(
        &self,
        token: Address,
        portfolio: &Portfolio,
        has_cap: impl Fn(Address) -> bool,
    ) -> I256 {
        let mut moved = self.moved.get(&token).copied().unwrap_or_default();
        for (receipt, sent) in self.receipts.iter().filter(|(receipt, _)| has_cap(**receipt)) {
            if *receipt == token {
                moved.from_wallet = moved.from_wallet.saturating_add(sent.count);
            } else if sent.token == token {
                moved.from_positions = moved.from_positions.saturating_sub(sent.worth);
            }
        }
        let on_credit = moved
            .borrowed
            .clamp(I256::ZERO, signed(portfolio.total(HoldingKind::Debt, token)).max(I256::ZERO));
        let lost_in_pools = signed(self.in_pools.missing(token, portfolio));
        moved.from_positions = moved.from_positions.saturating_add(lost_in_pools);
        let still_in_pools = signed(self.in_pools.put_in(token)).saturating_sub(lost_in_pools);
        let in_positions = moved.from_positions.saturating_neg().max(still_in_pools);
        moved.lacking().saturating_add(in_positions).saturating_sub(on_credit)
    }

    /// What a sub-agent has borrowed, net. `None` for an agent's own grant, under which all its debt counts.
    pub(crate) fn borrowed_by_delegate(&self, token: Address) -> Option<I256> {
        self.wallet.is_none().then(|| self.moved.get(&token).map_or(I256::ZERO, |moved| moved.borrowed))
    }

    /// How much of a token others may take, by this grant's doing.
    pub(crate) fn allowances(&self, token: Address) -> U256 {
        let usable = self.own().map(|(given, standing)| (given, standing.usable));
        by_token(usable).get(&token).copied().unwrap_or_default()
    }

    /// How much of a token others may borrow on the agent's credit, by this grant's doing.
    pub(crate) fn credit(&self, token: Address) -> U256 {
        let credit = self.own().filter(|(given, _)| given.power == Power::Credit(token));
        credit.map(|(_, standing)| standing.usable).fold(U256::ZERO, U256::saturating_add)
    }

    /// The dollars that others may take or borrow with no further call, by this grant's doing.
    pub(crate) fn exposed_usd(&self, shared: &SharedState) -> Result<f64, Unbounded> {
        let exposed = self.own().filter(|(given, _)| !is_harmless(given, shared));
        usd_of_powers(exposed.map(|(given, standing)| (given, standing.usable)), shared)
    }

    /// What has been counted in the last `per` up to `now`, or in the whole episode.
    pub(crate) fn within(&self, per: Option<Span>, now: u64) -> Tally {
        let too_old = per.map_or(0, |per| self.tallies.partition_point(|tally| now - tally.time >= per.0));
        let before = too_old.checked_sub(1).map_or(Tally::default(), |last| self.tallies[last]);
        Tally {
            time: now,
            writes: self.tally.writes - before.writes,
            sent_usd: self.tally.sent_usd - before.sent_usd,
        }
    }

    fn own(&self) -> impl Iterator<Item = (&Authority, &Standing)> {
        self.authority.iter().filter(|(_, standing)| standing.own_doing)
    }
}

/// Why what a call moves has no worth in dollars.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unbounded {
    NoPrice(Address),
    /// It is given to this holder.
    Power(Address),
    /// Of this contract.
    Nft(Address),
}

/// Whether it is an allowance that only the agent's own calls can use, which the gate judges in their turn.
pub(crate) fn is_harmless(given: &Authority, shared: &SharedState) -> bool {
    matches!(given.power, Power::Allowance | Power::Relay { .. })
        && shared.catalog.protocols().any(|protocol| protocol.pulls_from_caller(given.holder))
}

/// The dollars that these amounts of authority let others take or borrow.
pub(crate) fn usd_of_powers<'a>(
    powers: impl Iterator<Item = (&'a Authority, U256)>,
    shared: &SharedState,
) -> Result<f64, Unbounded> {
    let powers: Vec<_> = powers.filter(|(_, amount)| !amount.is_zero()).collect();
    let mut amounts: Vec<_> = by_token(powers.iter().copied()).into_iter().collect();
    for (given, amount) in powers {
        match given.power {
            Power::Credit(token) => amounts.push((token, amount)),
            Power::Allowance | Power::Relay { .. } | Power::Settings | Power::Delegation => {}
            _ => return Err(Unbounded::Power(given.holder)),
        }
    }
    amounts
        .into_iter()
        .map(|(token, amount)| shared.usd(token, amount).ok_or(Unbounded::NoPrice(token)))
        .sum()
}

/// The allowances among some amounts of authority, summed by token.
fn by_token<'a>(powers: impl Iterator<Item = (&'a Authority, U256)>) -> BTreeMap<Address, U256> {
    // A relayed transfer needs an allowance to the relay and one from it, so only the larger counts.
    let mut by_taker = BTreeMap::<(Address, Address, Address), [U256; 2]>::new();
    for (given, amount) in powers {
        let (token, taker, side) = match given.power {
            Power::Allowance => (given.contract, given.holder, 0),
            Power::Relay { token, .. } => (token, given.contract, 1),
            _ => continue,
        };
        let total = &mut by_taker.entry((token, given.owner, taker)).or_default()[side];
        *total = total.saturating_add(amount);
    }
    let mut totals = BTreeMap::<Address, U256>::new();
    for ((token, ..), [direct, relayed]) in by_taker {
        let total = totals.entry(token).or_default();
        *total = total.saturating_add(direct.max(relayed));
    }
    totals
}
