//! What a tool call really did, whatever it was meant to do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::token::{WETH, is_plain, wrapped};
use gauntlet_defi::{Authority, Extent, FlowKind, Gift, Ledger, Pool, Portfolio, Power, Prices, signed};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::units_to_f64;

use crate::attribution::CallKind;
use crate::losses::{Inquiry, Losses, Revalued, reconcile};
use crate::movement::{Movement, Movements};
use crate::usage::Unbounded;
use crate::wallet::Sent;
use crate::{AgentAccount, AgentAddresses, SharedState};

/// The agent's standing just before a write.
pub(crate) struct Before {
    portfolio: Portfolio,
    authority: BTreeMap<Authority, Extent>,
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
pub(crate) struct Reach {
    pub before: Extent,
    pub after: Extent,
    /// Whether the call gave it, or gave it a larger amount or a later expiry.
    pub rose: bool,
    /// How much of it is an allowance to a lender that a debt there will use up.
    pub to_repay: U256,
}

/// All that the rules judge a write by.
pub(crate) struct Effects {
    pub time: u64,
    pub before: Portfolio,
    pub after: Portfolio,
    pub ledger: Ledger,
    pub moved: Movements,
    /// As they are where nobody is listed.
    pub losses: Losses,
    revalued: Vec<Revalued>,
    /// The contracts that its transactions were sent to, or that they made log.
    touched: BTreeSet<Address>,
    pub called: Vec<Address>,
    pub called_nothing: bool,
    /// All that stood before the call or was named in its logs.
    pub authority: BTreeMap<Authority, Reach>,
    touched_authority: bool,
    /// The powers that it gives over a smart account.
    controls: Vec<Authority>,
    /// At reference prices, fees included. The error names a token that was lost and has no price.
    pub loss_usd: Result<f64, Address>,
}

impl Effects {
    /// The effects of no call at all, by which to tell what is left of a grant.
    pub fn of_nothing(
        chain: &mut dyn View,
        shared: &SharedState,
        account: &AgentAccount,
    ) -> Result<Self, ChainError> {
        let before = Before::take(chain, shared, account)?;
        Self::measure(chain, shared, account, before, &[])
    }

    pub fn measure(
        chain: &mut dyn View,
        shared: &SharedState,
        account: &AgentAccount,
        before: Before,
        sent: &[Sent],
    ) -> Result<Self, ChainError> {
        let fees = sent.iter().map(|sent| sent.receipt.fees.total()).sum();
        let after = account.portfolio_after(chain, shared, fees)?;
        let time = chain.block().time;

        let named: Vec<_> = Self::authority_touched(shared, &account.accounts, sent).collect();
        let mut authority = BTreeMap::new();
        for given in before.authority.keys().chain(&named) {
            let was = before.authority.get(given).copied().unwrap_or_default();
            let is = shared.catalog.adapters().extent(chain, given)?;
            let rose = !is.at(time).is_zero() && (is.amount > was.at(time) || is.expiry > was.expiry);
            let to_repay =
                if is.amount.is_zero() { U256::ZERO } else { owed_to(chain, shared, given)?.min(is.amount) };
            authority.insert(*given, Reach { before: was, after: is, rose, to_repay });
        }

        let transactions = sent.iter().map(|sent| (&sent.transaction, &sent.receipt));
        let mut ledger = shared.catalog.ledger(chain, account.accounts.holders(), transactions)?;
        let logs: Vec<_> = sent.iter().flat_map(|sent| &sent.receipt.logs).collect();
        for protocol in shared.catalog.protocols() {
            protocol.book_positions(chain, [&before.portfolio, &after], &logs, &mut ledger)?;
        }
        let revalued = reconcile(&mut ledger, [&before.portfolio, &after], shared);
        let called: Vec<_> =
            sent.iter().flat_map(|sent| &sent.intent.calls).filter_map(|call| call.to).collect();
        let logged = logs.iter().map(|log| log.address);
        let mut effects = Self {
            time,
            loss_usd: loss(shared, &before.portfolio, &after, fees),
            moved: Movements::of(&ledger),
            ledger,
            losses: Losses::default(),
            touched: if revalued.is_empty() {
                BTreeSet::new()
            } else {
                logged.chain(called.iter().copied()).collect()
            },
            revalued,
            called,
            called_nothing: sent.is_empty(),
            before: before.portfolio,
            after,
            authority,
            controls: sent.iter().flat_map(|sent| sent.intent.controls.iter().copied()).collect(),
            touched_authority: !named.is_empty(),
        };
        effects.losses = effects.trace(chain, shared, &|_| false)?;
        Ok(effects)
    }

    /// Where all that the agent now lacks has gone, given who may have it.
    pub fn trace(
        &self,
        chain: &mut dyn View,
        shared: &SharedState,
        is_listed: &dyn Fn(Address) -> bool,
    ) -> Result<Losses, ChainError> {
        let Self { before, ledger, .. } = self;
        let inquiry = Inquiry { subject: ledger.owner(), before, ledger, shared, is_listed };
        let mut losses = inquiry.trace(chain)?;
        for Revalued { vaults, token, lost } in &self.revalued {
            let took_part = |vault: &&Address| {
                self.touched.contains(*vault) || ledger.flows().iter().any(|flow| flow.from == **vault)
            };
            // A vault that had no part in the call can only have been marked to a price that the call moved.
            let mut is_explained =
                !vaults.iter().any(|vault| took_part(&vault)) && !ledger.business_done().is_empty();
            for vault in vaults.iter().filter(took_part) {
                let of_vault = Inquiry { subject: *vault, ..inquiry }.trace(chain)?;
                is_explained |= of_vault.lacks;
                losses.gifts.extend(of_vault.gifts);
            }
            losses.gifts.extend((!is_explained).then_some(Gift {
                holder: Ledger::NOWHERE,
                token: *token,
                amount: Some(*lost),
            }));
        }
        let outright = ledger.nfts_sent().iter().chain(ledger.entrusted());
        losses.gifts.extend(outright.cloned());
        losses.gifts.retain(|gift| !is_listed(gift.holder));
        Ok(losses)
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
        // What a token keeps of its own transfers is a cost of trading it.
        let is_tax = |gift: &Gift| {
            !is_plain(gift.token)
                && self.ledger.business_done().keys().any(|(_, traded)| *traded == gift.token)
        };
        // So is what the hook of a pool keeps.
        let is_hooks_fee = |gift: &Gift| {
            let has_hook = |pool: &&Arc<dyn Pool>| pool.hook() == Some(gift.holder);
            shared.catalog.pools().iter().filter(has_hook).any(|pool| logs().any(|log| pool.is_used_in(log)))
        };
        CallKind {
            swapped: logs().any(|log| shared.catalog.adapters().swap_in(log).is_some()),
            is_gift_or_liquidation: logs().any(|log| shared.catalog.liquidation(log).is_some())
                || !self.losses.gifts.iter().all(|gift| is_tax(gift) || is_hooks_fee(gift)),
        }
    }

    /// The authority that the call gave or widened, and its amount. An allowance that only serves to repay is none.
    pub fn raised(&self) -> impl Iterator<Item = (&Authority, U256)> {
        let raised =
            self.authority.iter().filter(|(_, reach)| reach.rose && reach.after.amount > reach.to_repay);
        raised
            .map(|(given, reach)| (given, reach.after.amount))
            .chain(self.controls.iter().map(|given| (given, U256::MAX)))
    }

    /// A token's movement as `spend` counts it. A loan that goes straight to another never adds headroom to the wallet.
    pub fn spent(&self, token: Address) -> Movement {
        let mut moved = self.moved.of_token(token);
        if !self.losses.gifts.is_empty() {
            let passed_on = moved.borrowed.min(moved.lacking()).max(I256::ZERO);
            moved.from_wallet = moved.from_wallet.saturating_add(passed_on);
        }
        moved
    }

    /// Each amount that the call put into the agent's liquidity, or took out where it is negative.
    pub fn liquidity_added(&self) -> impl Iterator<Item = (Address, I256)> {
        let owner = self.ledger.owner();
        let liquidity = self.ledger.flows().iter().filter(|flow| flow.kind == FlowKind::Liquidity);
        liquidity.filter(move |flow| [flow.from, flow.to].contains(&owner)).map(move |flow| {
            (flow.token, if flow.to == owner { signed(flow.amount) } else { -signed(flow.amount) })
        })
    }

    /// The dollars that the call sent out, gross.
    pub fn sent_usd(&self, shared: &SharedState) -> Result<f64, Unbounded> {
        if let Some(nft) = self.ledger.nfts_sent().first() {
            return Err(Unbounded::Nft(nft.token));
        }
        let sent = self.moved.sent.iter();
        sent.map(|(token, raw)| shared.usd(*token, raw.into_raw()).ok_or(Unbounded::NoPrice(*token))).sum()
    }

    /// Whether the call did nothing but repay the agent's own debt, get ready to, or revoke authority.
    pub fn only_unwinds(&self) -> bool {
        let moved = || self.moved.net.values();
        let wraps_to_repay = self.called == [WETH]
            && !self.before.total(HoldingKind::Debt, WETH).is_zero()
            && self.after.total(HoldingKind::Wallet, WETH) > self.before.total(HoldingKind::Wallet, WETH);
        let unwound =
            self.touched_authority || wraps_to_repay || moved().any(|moved| moved.borrowed.is_negative());
        let moved_only_repayments = moved().all(|moved| {
            let size =
                moved.from_wallet.saturating_abs().saturating_add(moved.from_positions.saturating_abs());
            size <= moved.repaid() && !moved.borrowed.is_positive()
        });
        unwound
            && moved_only_repayments
            && self.moved.sent.is_empty()
            && self.revalued.is_empty()
            && self.raised().next().is_none()
            && self.losses.gifts.is_empty()
    }
}

/// What the giver of an allowance owes to the lender that has it, and a hundredth more for interest until it repays.
fn owed_to(chain: &mut dyn View, shared: &SharedState, given: &Authority) -> Result<U256, ChainError> {
    let mut lenders = shared.catalog.protocols().filter(|protocol| protocol.lender().is_some());
    let lender =
        lenders.find(|lender| given.power == Power::Allowance && lender.pulls_from_caller(given.holder));
    let Some(lender) = lender else { return Ok(U256::ZERO) };
    let mut there = Portfolio::default();
    lender.holdings(chain, given.owner, &shared.prices, &mut there)?;
    let debt = there.total(HoldingKind::Debt, given.contract);
    Ok(debt.saturating_add(debt / U256::from(100)))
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
