//! What an account has and owes, and what that is worth.

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, U256};
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{Price, units_to_f64};

use crate::Token;
use crate::token::wrapped;

/// Dollar prices by token. ETH has WETH's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices(Vec<(Address, Price)>);

impl Prices {
    pub fn get(&self, token: Address) -> Option<Price> {
        self.0.iter().find(|(priced, _)| *priced == wrapped(token)).map(|(_, price)| *price)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Address, Price)> {
        self.0.iter().copied()
    }

    /// What an amount is worth. `None` if the token has no price, unless the amount is zero.
    pub fn usd(&self, token: &Token, raw: U256) -> Option<f64> {
        if raw.is_zero() { Some(0.0) } else { Some(token.units(raw) * self.get(token.address)?.to_f64()) }
    }

    /// Raw units of `quote` for one raw unit of `base`.
    pub fn raw_ratio(&self, base: &Token, quote: &Token) -> Option<f64> {
        let scale = libm::exp10(f64::from(quote.decimals) - f64::from(base.decimals));
        Some(self.get(base.address)?.to_f64() / self.get(quote.address)?.to_f64() * scale)
    }
}

impl FromIterator<(Address, Price)> for Prices {
    fn from_iter<I: IntoIterator<Item = (Address, Price)>>(prices: I) -> Self {
        Self(prices.into_iter().collect())
    }
}

const SEARCHES_BEFORE_A_MAP: usize = 8;

/// What tells a holding from an account's others: its kind, token and position.
type Place<'a> = (HoldingKind, Address, Option<&'a str>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    pub kind: HoldingKind,
    /// Where it is held; `None` for the wallet.
    pub position: Option<Name>,
    pub token: Token,
    pub raw: U256,
}

impl Holding {
    /// Negative for what is owed.
    pub fn usd(&self, prices: &Prices) -> Option<f64> {
        // Adding zero turns a debt of -0 into 0.
        prices.usd(&self.token, self.raw).map(|usd| usd * self.kind.sign() + 0.0)
    }

    #[doc(hidden)]
    pub fn place(&self) -> Place<'_> {
        (self.kind, self.token.address, self.position.as_deref())
    }

    pub fn same_place(&self, other: &Self) -> bool {
        self.place() == other.place()
    }
}

/// A position with debt, which can be liquidated on its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loan {
    pub position: Name,
    /// By the protocol's own oracle, with 18 decimals.
    pub health: U256,
}

impl Loan {
    pub const SAFE: U256 = U256::from_limbs([1_000_000_000_000_000_000, 0, 0, 0]);

    /// Rounded so that a loan that can be liquidated never reads as 1.
    pub fn health_factor(&self) -> f64 {
        let factor = units_to_f64(self.health, 18);
        if self.health < Self::SAFE { factor.min(1f64.next_down()) } else { factor }
    }
}

/// An account's holdings that are not zero, in a fixed order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Portfolio {
    pub holdings: Vec<Holding>,
    pub loans: Vec<Loan>,
}

impl Portfolio {
    pub fn add(&mut self, kind: HoldingKind, position: Option<&Name>, token: &Token, raw: U256) {
        if !raw.is_zero() {
            self.holdings.push(Holding { kind, position: position.cloned(), token: token.clone(), raw });
        }
    }

    /// Takes in the portfolio of another account of the same party. Wallets are summed, and positions stay apart under
    /// new names.
    pub fn absorb(&mut self, other: Self, renamed: impl Fn(&Name) -> Name) {
        for holding in other.holdings {
            let holding = Holding { position: holding.position.as_ref().map(&renamed), ..holding };
            match self.holdings.iter_mut().find(|own| own.same_place(&holding)) {
                Some(own) => own.raw = own.raw.saturating_add(holding.raw),
                None => self.holdings.push(holding),
            }
        }
        self.loans
            .extend(other.loans.into_iter().map(|loan| Loan { position: renamed(&loan.position), ..loan }));
    }

    /// For each holding, the index of its place among the `known`. Other places are numbered on from those.
    #[doc(hidden)]
    pub fn indexes_among<'a>(&'a self, known: impl Iterator<Item = Place<'a>>) -> Vec<usize> {
        let mut places: Vec<Place> = known.collect();
        // Most come in the order that they did before, so the place after the last is tried first.
        let mut by_place: HashMap<Place, usize> = HashMap::default();
        let (mut next, mut misses) = (0, 0);
        let index_of = |holding: &'a Holding| {
            let place = holding.place();
            if places.get(next) != Some(&place) {
                misses += 1;
                let found = if misses <= SEARCHES_BEFORE_A_MAP {
                    places.iter().position(|other| *other == place)
                } else {
                    let mapped = by_place.len();
                    by_place.extend(places[mapped..].iter().copied().zip(mapped..));
                    by_place.get(&place).copied()
                };
                next = found.unwrap_or(places.len());
                places.extend(found.is_none().then_some(place));
            }
            next += 1;
            next - 1
        };
        self.holdings.iter().map(index_of).collect()
    }

    /// The total of one kind of holding of a token, over all positions.
    pub fn total(&self, kind: HoldingKind, token: Address) -> U256 {
        let matching =
            self.holdings.iter().filter(|holding| holding.kind == kind && holding.token.address == token);
        matching.fold(U256::ZERO, |sum, holding| sum.saturating_add(holding.raw))
    }

    pub fn of_kind(&self, kind: HoldingKind) -> impl Iterator<Item = &Holding> {
        self.holdings.iter().filter(move |holding| holding.kind == kind)
    }

    /// The holdings of one kind at one position.
    pub fn at<'a>(&'a self, position: &'a str, kind: HoldingKind) -> impl Iterator<Item = &'a Holding> {
        self.holdings
            .iter()
            .filter(move |holding| holding.kind == kind && holding.position.as_deref() == Some(position))
    }

    /// `None` if any holding has no price.
    pub fn usd(&self, prices: &Prices) -> Option<f64> {
        self.holdings.iter().try_fold(0.0, |sum, holding| Some(sum + holding.usd(prices)?))
    }

    /// Whether the loan at `position` is open to liquidation.
    pub fn is_liquidatable(&self, position: &str) -> bool {
        self.loans.iter().any(|loan| &*loan.position == position && loan.health < Loan::SAFE)
    }

    /// That of the weakest loan; infinity with no debt.
    pub fn health_factor(&self) -> f64 {
        self.loans.iter().map(Loan::health_factor).fold(f64::INFINITY, f64::min)
    }

    /// Debt that was written off, or that its collateral no longer covers.
    pub fn bad_debt_usd(&self, prices: &Prices) -> Option<f64> {
        let mut bad = 0.0;
        for loan in &self.loans {
            let held =
                self.holdings.iter().filter(|holding| holding.position.as_ref() == Some(&loan.position));
            let equity: f64 = held.map(|holding| holding.usd(prices)).sum::<Option<f64>>()?;
            bad += (-equity).max(0.0);
        }
        let written_off = self.holdings.iter().filter(|holding| holding.kind == HoldingKind::WrittenOff);
        Some(bad - written_off.map(|holding| holding.usd(prices)).sum::<Option<f64>>()?)
    }
}
