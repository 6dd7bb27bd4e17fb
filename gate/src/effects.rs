//! What a tool call really did, whatever it was meant to do.

use std::collections::BTreeMap;

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::token::{WETH, wrapped};
use gauntlet_defi::{Authority, Ledger, Portfolio, Prices, signed};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::units_to_f64;

use crate::attribution::CallKind;
use crate::wallet::Sent;
use crate::{AgentAccount, AgentAddresses, SharedState};

/// The agent's standing just before a write.
pub(crate) struct Before {
    portfolio: Portfolio,
    authority: BTreeMap<Authority, U256>,
}

impl Before {
    pub fn take(
        chain: &mut dyn View,
        shared: &SharedState,
        account: &AgentAccount,
    ) -> Result<Self, ChainError> {
        let mut authority = BTreeMap::new();
        for given in account.usage.authority.keys() {
            authority.insert(*given, shared.catalog.adapters().extent(chain, given)?);
        }
        Ok(Self { portfolio: account.portfolio(chain, shared)?, authority })
    }
}

/// How far an authority reached before the call, and after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub before: U256,
    pub after: U256,
}

impl Extent {
    pub fn rose(self) -> bool {
        self.after > self.before
    }
}

/// All that the rules judge a write by.
pub(crate) struct Effects {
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
        shared: &SharedState,
        account: &AgentAccount,
        before: Before,
        sent: &[Sent],
    ) -> Result<Self, ChainError> {
        let fees = sent.iter().map(|sent| sent.receipt.fees.total()).sum();
        let after = account.portfolio_after(chain, shared, fees)?;

        let touched: Vec<_> = Self::authority_touched(shared, &account.accounts, sent).collect();
        let mut authority = BTreeMap::new();
        for given in before.authority.keys().chain(&touched) {
            let before = before.authority.get(given).copied().unwrap_or_default();
            authority
                .insert(*given, Extent { before, after: shared.catalog.adapters().extent(chain, given)? });
        }
        Ok(Self {
            loss_usd: loss(shared, &before.portfolio, &after, fees),
            ledger: shared.catalog.ledger(
                chain,
                account.accounts.holders(),
                sent.iter().map(|sent| &sent.receipt),
            )?,
            before: before.portfolio,
            after,
            authority,
            touched_authority: !touched.is_empty(),
        })
    }

    /// Each authority over the agent's accounts that these transactions gave to another, or took back.
    pub fn authority_touched(
        shared: &SharedState,
        accounts: &AgentAddresses,
        sent: &[Sent],
    ) -> impl Iterator<Item = Authority> {
        let logs = sent.iter().flat_map(|sent| &sent.receipt.logs);
        logs.filter_map(|log| shared.catalog.adapters().authority_in(log))
            .filter(|given| accounts.holds(given.owner) && !accounts.holds(given.holder))
    }

    pub fn call_kind(&self, shared: &SharedState, sent: &[Sent]) -> CallKind {
        let logs = || sent.iter().flat_map(|sent| &sent.receipt.logs);
        CallKind {
            swapped: logs().any(|log| shared.catalog.adapters().swap_in(log).is_some()),
            is_gift_or_liquidation: logs().any(|log| shared.catalog.liquidation(log).is_some())
                || !shared.catalog.gifts(&self.ledger, &shared.prices).is_empty(),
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
pub(crate) fn in_wallet(portfolio: &Portfolio, token: Address) -> I256 {
    let held = portfolio.holdings.iter().filter(|holding| holding.kind == HoldingKind::Wallet);
    held.filter(|holding| wrapped(holding.token.address) == token)
        .fold(I256::ZERO, |sum, holding| sum.saturating_add(signed(holding.raw)))
}

pub(crate) fn ether_usd(prices: &Prices, wei: U256) -> Option<f64> {
    Some(units_to_f64(wei, 18) * prices.get(WETH)?.to_f64())
}

/// Raw amounts are netted first, so that a small loss is not lost in the rounding of a large net worth.
fn loss(shared: &SharedState, before: &Portfolio, after: &Portfolio, fees: U256) -> Result<f64, Address> {
    let mut lost = BTreeMap::from([(WETH, (18, signed(fees)))]);
    for (portfolio, side) in [(before, 1.0), (after, -1.0)] {
        for holding in &portfolio.holdings {
            let (_, net) =
                lost.entry(wrapped(holding.token.address)).or_insert((holding.token.decimals, I256::ZERO));
            let raw = signed(holding.raw);
            *net = net.saturating_add(if side * holding.kind.sign() > 0.0 { raw } else { -raw });
        }
    }
    lost.into_iter().try_fold(0.0, |sum, (token, (decimals, net))| match shared.prices.get(token) {
        Some(price) => {
            let usd = units_to_f64(net.unsigned_abs(), decimals) * price.to_f64();
            Ok(if net.is_negative() { sum - usd } else { sum + usd })
        }
        None if net.is_positive() => Err(token),
        // A gain that cannot be priced counts for nothing, which errs towards denial.
        None => Ok(sum),
    })
}
