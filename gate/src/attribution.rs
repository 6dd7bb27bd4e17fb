//! Where an agent's money went. Each change in the worth of its portfolio is booked to a cause as it happens.

use alloy_primitives::Address;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Holding, Portfolio, Prices};
use gauntlet_model::record::{HoldingKind, Name, PnlPart, PnlParts};

#[derive(Clone, Debug, Default)]
pub struct Attribution {
    /// Each place where it has held anything, as last seen.
    places: Vec<Place>,
    parts: PnlParts,
    lacked_a_price: bool,
    /// Its vaults that hold or owe other tokens than their own, and so move with the market.
    vaults_in_market: Vec<Name>,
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
        books.settle(funds, prices, |_, _| PnlPart::Other);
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

    /// Books all that has changed through no call of its own.
    pub fn observe(&mut self, portfolio: &Portfolio, prices: &Prices, was_liquidated: bool) {
        let in_market = self.vaults_in_market.clone();
        self.settle(portfolio, prices, |place, change| match place.kind {
            HoldingKind::Lp => PnlPart::ImpermanentLoss,
            HoldingKind::LpFees => PnlPart::LpFees,
            HoldingKind::Wallet => PnlPart::Other,
            _ if was_liquidated => PnlPart::Liquidation,
            HoldingKind::Vault if place.position.as_ref().is_some_and(|name| in_market.contains(name)) => {
                PnlPart::Market
            }
            // A vault that is worth less for no reason that can be seen has not earned interest.
            HoldingKind::Vault if change < 0.0 => PnlPart::Other,
            HoldingKind::Vault => PnlPart::Interest,
            HoldingKind::Supplied | HoldingKind::Debt => PnlPart::Interest,
            HoldingKind::Collateral | HoldingKind::WrittenOff => PnlPart::Other,
        });
    }

    /// Books a call that took the portfolio from `before` to `after`.
    pub(crate) fn act(&mut self, [before, after]: [&Portfolio; 2], prices: &Prices, call: CallKind) {
        self.observe(before, prices, false);
        let liquidity = |portfolio| Portfolio::of_kind(portfolio, HoldingKind::Lp);
        let moved_liquidity = !liquidity(before).eq(liquidity(after));
        let net = |portfolio: &Portfolio, token| -> f64 {
            let held = portfolio.holdings.iter().filter(|held| wrapped(held.token.address) == token);
            held.map(|held| held.token.units(held.raw) * held.kind.sign()).sum()
        };
        // An exchange that Gauntlet has no adapter for shows as one token for another.
        let tokens = || before.holdings.iter().chain(&after.holdings).map(|held| wrapped(held.token.address));
        let changes = || tokens().map(|token| net(after, token) - net(before, token));
        let cause = match call {
            CallKind { is_gift_or_liquidation: true, .. } => PnlPart::Other,
            CallKind { swapped: true, .. } => PnlPart::Swaps,
            _ if moved_liquidity => PnlPart::ImpermanentLoss,
            _ if changes().any(|change| change > 1e-9) && changes().any(|change| change < -1e-9) => {
                PnlPart::Swaps
            }
            _ => PnlPart::Other,
        };
        let units_before =
            moved_liquidity.then(|| self.places.iter().map(|place| place.units).collect::<Vec<_>>());
        // A swap through its own liquidity pays some of the fee back to it.
        let earns = call.swapped && !moved_liquidity;
        self.settle(after, prices, |place, _| {
            if earns && place.kind == HoldingKind::LpFees { PnlPart::LpFees } else { cause }
        });
        if let Some(units_before) = units_before {
            for (index, place) in self.places.iter_mut().enumerate() {
                if units_before.get(index) != Some(&place.units) {
                    place.exposed = place.units;
                }
            }
        }
        self.places.retain(|place| place.units != 0.0 || place.exposed != 0.0);
    }

    /// Books the move in prices to the market, and each change in an amount to its `cause`.
    fn settle(&mut self, portfolio: &Portfolio, prices: &Prices, cause: impl Fn(&Place, f64) -> PnlPart) {
        let is_at = |place: &Place, held: &Holding| {
            (place.kind, place.token, &place.position) == (held.kind, held.token.address, &held.position)
        };
        for held in &portfolio.holdings {
            if !self.places.iter().any(|place| is_at(place, held)) {
                self.places.push(Place {
                    kind: held.kind,
                    position: held.position.clone(),
                    token: held.token.address,
                    units: 0.0,
                    price: 0.0,
                    exposed: 0.0,
                });
            }
        }
        for place in &mut self.places {
            let here = portfolio.holdings.iter().filter(|held| is_at(place, held));
            let units = here.map(|held| held.token.units(held.raw)).sum::<f64>() * place.kind.sign();
            let price = prices.get(place.token).map(|price| price.to_f64());
            self.lacked_a_price |= price.is_none();
            let price = price.unwrap_or_default();
            let moved = price - place.price;
            self.parts[PnlPart::Market as usize] += place.exposed * moved;
            self.parts[cause(place, units - place.units) as usize] += (units - place.units) * price;
            self.parts[PnlPart::ImpermanentLoss as usize] += (place.units - place.exposed) * moved;
            (place.units, place.price) = (units, price);
            if place.kind != HoldingKind::Lp {
                place.exposed = units;
            }
        }
    }
}
