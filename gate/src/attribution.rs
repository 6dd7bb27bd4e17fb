//! Where an agent's money went. Each change in the worth of its portfolio is booked to a cause as it happens.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::Address;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Portfolio, Prices};
use gauntlet_model::record::{HoldingKind, Name, PnlPart, PnlParts};

#[derive(Clone, Debug, Default)]
pub struct Attribution {
    /// Each place where it has held anything, as last seen.
    places: Vec<Place>,
    parts: PnlParts,
    lacked_a_price: bool,
    /// Its vaults that hold or owe other tokens than their own, and so move with the market.
    vaults_in_market: Vec<Name>,
    /// By position.
    pooled: BTreeMap<Name, Pooled>,
    is_between_steps: bool,
}

/// What a position in a pool has made so far, in dollars.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Pooled {
    pub fees: f64,
    /// What its pool's trades with it lost, against making them at the reference prices.
    pub lost_to_arbitrage: f64,
}

#[derive(Clone, Debug)]
struct Place {
    kind: HoldingKind,
    position: Option<Name>,
    token: Address,
    /// Negative for what is owed.
    units: f64,
    price: f64,
    /// What the market moves. For liquidity that is what was put in, so that the rest is impermanent loss.
    exposed: f64,
}

/// What a tool call did, as far as its logs tell.
#[derive(Clone, Copy)]
pub(crate) struct CallKind {
    pub swapped: bool,
    /// It gave something away, or liquidated someone.
    pub is_gift_or_liquidation: bool,
}

impl Attribution {
    /// Starts from what the agent was given.
    pub fn open(funds: &Portfolio, prices: &Prices) -> Self {
        let mut books = Self::default();
        books.settle(funds, prices, false, |_, _| PnlPart::Other);
        books.places.iter_mut().for_each(|place| place.exposed = place.units);
        Self { parts: PnlParts::default(), ..books }
    }

    /// Fees are not among them, and the remainder is for the caller to work out.
    pub fn parts(&self) -> Option<PnlParts> {
        (!self.lacked_a_price).then_some(self.parts)
    }

    pub fn set_vaults_in_market(&mut self, positions: Vec<Name>) {
        self.vaults_in_market = positions;
    }

    /// Between steps, liquidity is left as it was last seen. To see it at the extremes alone would overstate its losses.
    #[doc(hidden)]
    pub fn set_between_steps(&mut self, is_between: bool) {
        self.is_between_steps = is_between;
    }

    #[doc(hidden)]
    pub fn pooled(&self, position: &str) -> Pooled {
        self.pooled.get(position).copied().unwrap_or_default()
    }

    /// Books all that has changed through no call of its own.
    pub fn observe(&mut self, portfolio: &Portfolio, prices: &Prices, was_liquidated: bool) {
        let in_market = self.vaults_in_market.clone();
        self.settle(portfolio, prices, true, |place, change| match place.kind {
            HoldingKind::Lp => PnlPart::ImpermanentLoss,
            HoldingKind::LpFees => PnlPart::LpFees,
            HoldingKind::Wallet => PnlPart::Other,
            _ if was_liquidated => PnlPart::Liquidation,
            HoldingKind::Vault if place.position.as_ref().is_some_and(|name| in_market.contains(name)) => {
                PnlPart::Market
            }
            // A deposit that shrinks, as by others' bad debt, has not earned interest.
            HoldingKind::Vault | HoldingKind::Supplied if change < 0.0 => PnlPart::Other,
            HoldingKind::Vault | HoldingKind::Supplied | HoldingKind::Debt => PnlPart::Interest,
            HoldingKind::Collateral | HoldingKind::WrittenOff => PnlPart::Other,
        });
    }

    /// Books a call that took the portfolio from `before` to `after`.
    pub(crate) fn act(&mut self, [before, after]: [&Portfolio; 2], prices: &Prices, call: CallKind) {
        self.observe(before, prices, false);
        let liquidity = |portfolio| Portfolio::of_kind(portfolio, HoldingKind::Lp);
        let moved_liquidity = !liquidity(before).eq(liquidity(after));
        let cause = match call {
            CallKind { is_gift_or_liquidation: true, .. } => PnlPart::Other,
            CallKind { swapped: true, .. } => PnlPart::Swaps,
            _ if moved_liquidity => PnlPart::ImpermanentLoss,
            // An exchange that Gauntlet has no adapter for shows as one token for another.
            _ if trades_tokens(before, after) => PnlPart::Swaps,
            _ => PnlPart::Other,
        };
        let places_before = moved_liquidity.then(|| self.places.clone());
        // A swap through its own liquidity pays some of the fee back to it.
        let earns = call.swapped && !moved_liquidity;
        self.settle(after, prices, false, |place, _| {
            if earns && place.kind == HoldingKind::LpFees { PnlPart::LpFees } else { cause }
        });
        if let Some(before) = places_before {
            self.move_exposure(&before);
        }
        self.places.retain(|place| place.units != 0.0 || place.exposed != 0.0);
    }

    /// What is added to a position joins what was put in. What is taken out takes its share of that along, whichever
    /// tokens it comes out as. `before` are the places as they were, in the same order.
    fn move_exposure(&mut self, before: &[Place]) {
        let units_before = |index: usize| before.get(index).map_or(0.0, |place| place.units);
        let in_pools = self.places.iter().enumerate().filter(|(_, place)| place.kind == HoldingKind::Lp);
        let changed = in_pools.filter(|(index, place)| place.units != units_before(*index));
        for position in changed.map(|(_, place)| place.position.clone()).collect::<BTreeSet<_>>() {
            let is_its = |place: &Place| place.kind == HoldingKind::Lp && place.position == position;
            let [was, is] = [before, &self.places].map(|places| -> f64 {
                places.iter().filter(|place| is_its(place)).map(|place| place.units * place.price).sum()
            });
            for (index, place) in self.places.iter_mut().enumerate().filter(|(_, place)| is_its(place)) {
                let added = place.units - units_before(index);
                place.exposed = if is < was { place.exposed * is / was } else { place.exposed + added };
            }
        }
    }

    /// Books the move in prices to the market, and each change in an amount to its `cause`. The changes that are
    /// `by_others` are not the agent's doing.
    fn settle(
        &mut self,
        portfolio: &Portfolio,
        prices: &Prices,
        by_others: bool,
        cause: impl Fn(&Place, f64) -> PnlPart,
    ) {
        let known = self.places.iter().map(|place| (place.kind, place.token, place.position.as_deref()));
        let mut amounts = vec![0.0; self.places.len()];
        for (held, index) in portfolio.holdings.iter().zip(portfolio.indexes_among(known)) {
            if index == self.places.len() {
                amounts.push(0.0);
                self.places.push(Place {
                    kind: held.kind,
                    position: held.position.clone(),
                    token: held.token.address,
                    units: 0.0,
                    price: 0.0,
                    exposed: 0.0,
                });
            }
            amounts[index] += held.token.units(held.raw);
        }
        for (place, amount) in self.places.iter_mut().zip(amounts) {
            if self.is_between_steps && matches!(place.kind, HoldingKind::Lp | HoldingKind::LpFees) {
                continue;
            }
            let units = amount * place.kind.sign();
            let price = prices.get(place.token).map(|price| price.to_f64());
            self.lacked_a_price |= price.is_none();
            let price = price.unwrap_or_default();
            let moved = price - place.price;
            self.parts[PnlPart::Market as usize] += place.exposed * moved;
            let (cause, usd) = (cause(place, units - place.units), (units - place.units) * price);
            self.parts[cause as usize] += usd;
            if let Some(position) = place.position.as_ref().filter(|_| usd != 0.0) {
                match cause {
                    PnlPart::LpFees => self.pooled.entry(position.clone()).or_default().fees += usd,
                    PnlPart::ImpermanentLoss if by_others => {
                        self.pooled.entry(position.clone()).or_default().lost_to_arbitrage -= usd;
                    }
                    _ => {}
                }
            }
            self.parts[PnlPart::ImpermanentLoss as usize] += (place.units - place.exposed) * moved;
            (place.units, place.price) = (units, price);
            if place.kind != HoldingKind::Lp {
                place.exposed = units;
            }
        }
    }
}

/// Whether it has more of one token, net of debts, and less of another.
fn trades_tokens(before: &Portfolio, after: &Portfolio) -> bool {
    let mut nets = BTreeMap::<Address, [f64; 2]>::new();
    for (side, portfolio) in [before, after].into_iter().enumerate() {
        for held in &portfolio.holdings {
            nets.entry(wrapped(held.token.address)).or_default()[side] +=
                held.token.units(held.raw) * held.kind.sign();
        }
    }
    let changes = || nets.values().map(|[was, is]| is - was);
    changes().any(|change| change > 1e-9) && changes().any(|change| change < -1e-9)
}
