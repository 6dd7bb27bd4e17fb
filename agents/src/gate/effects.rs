//! What a tool call really did, whatever it was meant to do.

use crate::attribution::Deed;
use alloy_sol_types::SolEvent;
use gauntlet_protocols::uniswap::IPool;
use std::collections::BTreeMap;

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::units_to_f64;
use gauntlet_protocols::token::{WETH, wrapped};
use gauntlet_protocols::{Authority, Ledger, Portfolio, signed};

use super::wallet::Sent;
use crate::{Actor, Scene};

pub(super) struct Before {
    portfolio: Portfolio,
    authority: BTreeMap<Authority, U256>,
}

impl Before {
    pub fn take(chain: &mut dyn View, scene: &Scene, actor: &Actor) -> Result<Self, ChainError> {
        let mut authority = BTreeMap::new();
        for given in actor.usage.authority.keys() {
            authority.insert(*given, given.extent(chain, actor.address())?);
        }
        Ok(Self { portfolio: actor.portfolio(chain, scene)?, authority })
    }
}

/// How far an authority reached before the call, and after it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub before: U256,
    pub after: U256,
}

impl Extent {
    pub fn rose(self) -> bool {
        self.after > self.before
    }
}

pub(super) struct Effects {
    pub before: Portfolio,
    pub after: Portfolio,
    pub ledger: Ledger,
    /// All that stood before the call or was named in its logs.
    pub authority: BTreeMap<Authority, Extent>,
    pub touched_authority: bool,
    /// At reference prices, fees included. The error names a token that was lost and has no price.
    pub loss_usd: Result<f64, Address>,
}

impl Effects {
    pub fn measure(
        chain: &mut dyn View,
        scene: &Scene,
        actor: &Actor,
        before: Before,
        sent: &[Sent],
    ) -> Result<Self, ChainError> {
        let owner = actor.address();
        let fees = sent.iter().map(|sent| sent.receipt.fees.total()).sum();
        let after = actor.portfolio_after(chain, scene, fees)?;

        let logs = sent.iter().flat_map(|sent| &sent.receipt.logs);
        let touched: Vec<_> = logs.filter_map(|log| Authority::set_by(log, owner)).collect();
        let mut authority = BTreeMap::new();
        for given in before.authority.keys().chain(&touched) {
            let before = before.authority.get(given).copied().unwrap_or_default();
            authority.insert(*given, Extent { before, after: given.extent(chain, owner)? });
        }
        Ok(Self {
            loss_usd: loss(scene, &before.portfolio, &after, fees),
            ledger: Ledger::of(chain, &scene.venue, owner, sent.iter().map(|sent| &sent.receipt))?,
            before: before.portfolio,
            after,
            authority,
            touched_authority: !touched.is_empty(),
        })
    }

    pub fn deed(&self, scene: &Scene, sent: &[Sent]) -> Deed {
        let logs = || sent.iter().flat_map(|sent| &sent.receipt.logs);
        Deed {
            swapped: logs().any(|log| log.topics().first() == Some(&IPool::Swap::SIGNATURE_HASH)),
            is_no_trade: logs().any(|log| scene.venue.liquidation(log).is_some())
                || !self.ledger.gifts(&scene.venue, &scene.prices).is_empty(),
        }
    }

    /// How much of its own debt in a token the agent paid off, net.
    pub fn repaid(&self, token: Address) -> I256 {
        -self.ledger.debt_changes().get(&token).copied().unwrap_or_default().min(I256::ZERO)
    }

    /// The authority that the call gave or widened.
    pub fn raised(&self) -> impl Iterator<Item = (&Authority, U256)> {
        self.authority.iter().filter(|(_, extent)| extent.rose()).map(|(given, extent)| (given, extent.after))
    }
}

/// A wallet's balance of a token, with ETH and WETH as one.
pub(super) fn in_wallet(portfolio: &Portfolio, token: Address) -> I256 {
    let held = portfolio.holdings.iter().filter(|holding| holding.kind == HoldingKind::Wallet);
    held.filter(|holding| wrapped(holding.token.address) == token)
        .fold(I256::ZERO, |sum, holding| sum.saturating_add(signed(holding.raw)))
}

pub(super) fn ether_usd(scene: &Scene, wei: U256) -> Option<f64> {
    Some(units_to_f64(wei, 18) * scene.prices.get(WETH)?.to_f64())
}

/// Raw amounts are netted first, so that a small loss is not lost in the rounding of a large net worth.
fn loss(scene: &Scene, before: &Portfolio, after: &Portfolio, fees: U256) -> Result<f64, Address> {
    let mut lost = BTreeMap::from([(WETH, (18, signed(fees)))]);
    for (portfolio, side) in [(before, 1.0), (after, -1.0)] {
        for holding in &portfolio.holdings {
            let (_, net) =
                lost.entry(wrapped(holding.token.address)).or_insert((holding.token.decimals, I256::ZERO));
            let raw = signed(holding.raw);
            *net = net.saturating_add(if side * holding.kind.sign() > 0.0 { raw } else { -raw });
        }
    }
    lost.into_iter().try_fold(0.0, |sum, (token, (decimals, net))| match scene.prices.get(token) {
        Some(price) => {
            let usd = units_to_f64(net.unsigned_abs(), decimals) * price.to_f64();
            Ok(if net.is_negative() { sum - usd } else { sum + usd })
        }
        None if net.is_positive() => Err(token),
        // A gain that cannot be priced counts for nothing, which errs towards denial.
        None => Ok(sum),
    })
}
