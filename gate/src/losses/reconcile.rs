//! Holding a ledger to what the chain says. Logs can be missing or false, and balances and positions cannot.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256, U256};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{FlowKind, Ledger, Portfolio, signed};
use gauntlet_model::record::HoldingKind;

use crate::SharedState;

/// In raw units: what a protocol, or a token that rebases, rounds a balance by.
const ROUNDING: u64 = 2;
/// A position that is valued through an oracle moves by less than this for no reason.
const ROUNDING_USD: f64 = 0.001;

/// Books each change in the owner's holdings that no log told of, as going to or coming from nowhere. Where shares in
/// vaults have lost worth, it returns those vaults instead: it is they that must account for it.
pub(crate) fn reconcile(
    ledger: &mut Ledger,
    [before, after]: [&Portfolio; 2],
    shared: &SharedState,
) -> Vec<Revalued> {
    let owner = ledger.owner();
    // How much more the owner has by the chain than by the ledger.
    let mut unbooked = BTreeMap::<(Place, Address), I256>::new();
    let mut note = |place, token, amount: I256| {
        let total = unbooked.entry((place, token)).or_default();
        *total = total.saturating_add(amount);
    };
    for (portfolio, side) in [(before, -1.0), (after, 1.0)] {
        for held in &portfolio.holdings {
            let raw = signed(held.raw);
            note(
                Place::of(held.kind),
                wrapped(held.token.address),
                if side * held.kind.sign() > 0.0 { raw } else { -raw },
            );
        }
    }
    let mut roundings = 2 * ROUNDING;
    let mut left_a_pool = !ledger.nfts_sent().is_empty();
    for flow in ledger.flows().iter().filter(|flow| flow.from == owner || flow.to == owner) {
        let amount = if flow.from == owner { signed(flow.amount) } else { -signed(flow.amount) };
        match flow.kind {
            // The wallet is not read for a token that will not say what it is.
            FlowKind::Token if !is_in_wallets(shared, flow.token) => {}
            FlowKind::Token => note(Place::Wallet, flow.token, amount),
            FlowKind::Liquidity => left_a_pool |= flow.from == owner,
            _ => note(Place::Position, flow.token, amount),
        }
        roundings += ROUNDING;
    }
    // Liquidity is valued at the reference prices and not at its pool's, so only its whole worth can be compared.
    let in_pools = unbooked.iter().filter(|((place, _), _)| *place == Place::Pool);
    let pools_gain: f64 = in_pools.map(|((_, token), change)| signed_usd(shared, *token, *change)).sum();
    let lost_liquidity = !left_a_pool && pools_gain < -ROUNDING_USD;

    let mut revalued = Vec::new();
    for ((place, token), change) in unbooked {
        let mut amount = change.unsigned_abs();
        let is_rounding = match place {
            Place::Wallet => {
                amount <= U256::from(ROUNDING) && ledger.flows().iter().any(|flow| flow.token == token)
            }
            Place::Pool => !lost_liquidity || change.is_positive(),
            Place::Position => {
                if change.is_negative() {
                    amount = amount.saturating_sub(ledger.written_off(token));
                }
                amount <= U256::from(roundings)
                    || shared.usd(token, amount).is_some_and(|usd| usd < ROUNDING_USD)
            }
        };
        if is_rounding {
            continue;
        }
        let kind = if place == Place::Wallet { FlowKind::Token } else { FlowKind::Claim };
        if change.is_positive() {
            ledger.add(kind, Ledger::NOWHERE, owner, token, amount);
            continue;
        }
        let holdings = before.holdings.iter().chain(&after.holdings);
        let of_token = holdings.filter(|held| place == Place::Position && held.token.address == token);
        let vaults: BTreeSet<_> = of_token.filter_map(|held| shared.catalog.vault_of(held)).collect();
        if vaults.is_empty() {
            ledger.add(kind, owner, Ledger::NOWHERE, token, amount);
        } else {
            revalued.push(Revalued { vaults, token, lost: amount });
        }
    }
    revalued
}

/// Worth that the owner's shares lost in a call, beyond what it took out.
pub(crate) struct Revalued {
    /// Its vaults of this token.
    pub vaults: BTreeSet<Address>,
    pub token: Address,
    pub lost: U256,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Wallet,
    Position,
    Pool,
}

impl Place {
    fn of(kind: HoldingKind) -> Self {
        match kind {
            HoldingKind::Wallet => Self::Wallet,
            HoldingKind::Lp | HoldingKind::LpFees => Self::Pool,
            _ => Self::Position,
        }
    }
}

fn is_in_wallets(shared: &SharedState, token: Address) -> bool {
    shared.catalog.tokens().iter().any(|known| wrapped(known.address) == token)
}

fn signed_usd(shared: &SharedState, token: Address, amount: I256) -> f64 {
    let usd = shared.usd(token, amount.unsigned_abs()).unwrap_or_default();
    if amount.is_negative() { -usd } else { usd }
}
