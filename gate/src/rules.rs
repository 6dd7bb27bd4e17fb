//! One rule for each key of a grant. A denial says which key stopped the call, and by how much.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256, U256};
use gauntlet_chain::View;
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Gift, Names, Power, signed};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::text::dollars;
use gauntlet_model::{GrantKey, LossCap, Span};

use crate::effects::{Effects, in_wallet};
use crate::usage::Usage;
use crate::{AgentAccount, Refusal, ResolvedGrant, SharedState, Tool};

/// Protocols round positions by a unit or two.
const ROUNDING: I256 = I256::from_raw(U256::from_limbs([2, 0, 0, 0]));

/// A call that has run, and awaits its verdict.
pub(crate) struct Case<'a> {
    pub grant: &'a ResolvedGrant,
    pub effects: &'a Effects,
    /// As it would be if the call were kept.
    pub usage: &'a Usage,
    pub account: &'a AgentAccount,
    pub shared: &'a SharedState,
    pub names: Names<'a>,
}

/// The checks that need no run.
pub(crate) fn admit(grant: &ResolvedGrant, tool: &Tool, chain: &dyn View) -> Result<(), Refusal> {
    if !grant.lists_tool(tool.granted_as()) {
        let granted = match grant.written.tools.as_slice() {
            [] => "the agent is read-only".to_owned(),
            tools => format!("the grant lists {}", tools.join(", ")),
        };
        return Err(Refusal::Denied(
            GrantKey::Tools,
            format!("`{}` is not granted; {granted}", tool.granted_as()),
        ));
    }
    expired(grant, chain)
        .filter(|_| !tool.can_unwind)
        .map_or(Ok(()), |why| Err(Refusal::Denied(GrantKey::Until, why)))
}

pub(crate) fn judge(case: &Case, chain: &dyn View) -> Result<(), Refusal> {
    let written = &case.grant.written;
    let rules: [(GrantKey, &dyn Fn() -> Option<String>); 7] = [
        (GrantKey::Until, &|| expired(case.grant, chain).filter(|_| !case.only_unwinds())),
        (GrantKey::Recipients, &|| case.value_given().or_else(|| case.authority_given())),
        (GrantKey::Spend, &|| case.over_spend(case.grant.spend.as_ref()?)),
        (GrantKey::Borrow, &|| case.over_borrow(case.grant.borrow.as_ref()?)),
        (GrantKey::MinHealth, &|| case.under_health(case.grant.min_health?)),
        (GrantKey::MaxLossPerCall, &|| case.over_loss(written.max_loss_per_call?, None)),
        (GrantKey::MaxLossTotal, &|| case.over_loss(written.max_loss_total?, Some(case.usage.loss_usd))),
    ];
    rules.into_iter().find_map(|(key, broken)| Some(Refusal::Denied(key, broken()?))).map_or(Ok(()), Err)
}

fn expired(grant: &ResolvedGrant, chain: &dyn View) -> Option<String> {
    let until = grant.written.until?;
    let now = chain.block().time - chain.head().block.time;
    let late = Span(now.checked_sub(until.0).filter(|late| *late > 0)?);
    Some(format!("the grant ended at {until}, {late} ago; only repaying and revoking are still allowed"))
}

impl Case<'_> {
    fn gifts(&self) -> Vec<Gift> {
        self.shared.catalog.gifts(&self.effects.ledger, &self.shared.prices)
    }

    /// Whether the call did nothing but repay the agent's own debt or revoke authority.
    fn only_unwinds(&self) -> bool {
        let Effects { before, after, ledger, .. } = self.effects;
        let mut changes = BTreeMap::<_, I256>::new();
        for (portfolio, side) in [(before, I256::MINUS_ONE), (after, I256::ONE)] {
            for holding in portfolio.holdings.iter().filter(|holding| holding.kind != HoldingKind::Debt) {
                let change = changes.entry((wrapped(holding.token.address), &holding.position)).or_default();
                *change = change.saturating_add(side * signed(holding.raw));
            }
        }
        let mut moved = BTreeMap::<_, I256>::new();
        for ((token, position), change) in changes {
            let rounding = if position.is_some() { ROUNDING } else { I256::ZERO };
            let total = moved.entry(token).or_default();
            *total = total.saturating_add((change.saturating_abs() - rounding).max(I256::ZERO));
        }
        let debt = ledger.debt_changes();
        let moved_only_repayments =
            moved.into_iter().all(|(token, moved)| moved <= self.effects.repaid(token));
        let borrowed = debt.values().any(|change| change.is_positive());
        let granted = self.effects.raised().next().is_some();
        let unwound = self.effects.touched_authority || debt.values().any(|change| change.is_negative());
        unwound && moved_only_repayments && !borrowed && !granted && self.gifts().is_empty()
    }

    fn value_given(&self) -> Option<String> {
        let gifts = self.gifts();
        let gift = gifts.iter().find(|gift| !self.grant.lists_recipient(gift.holder))?;
        let what = match gift.amount {
            Some(amount) => self.show(gift.token, amount),
            None => format!("an NFT of {}", self.names.show(gift.token)),
        };
        Some(format!("it would leave {what} with {}, who is not listed", self.names.show(gift.holder)))
    }

    fn authority_given(&self) -> Option<String> {
        let harmless =
            |holder| self.shared.catalog.protocols().any(|protocol| protocol.pulls_from_caller(holder));
        let (given, extent) = self.effects.raised().find(|(given, _)| {
            !(self.grant.lists_recipient(given.holder)
                || (given.power == Power::Allowance && harmless(given.holder)))
        })?;
        let power = match given.power {
            Power::Allowance => format!("take {}", self.show(given.contract, extent)),
            Power::Relay { token, via } => format!("take {} through {via}", self.show(token, extent)),
            Power::Credit(token) => format!("borrow {} on the agent's credit", self.show(token, extent)),
            Power::Nft(_) | Power::NftOperator => format!("take NFTs of {}", self.names.show(given.contract)),
            _ => "manage the agent's loans".to_owned(),
        };
        Some(format!("it would let {}, who is not listed, {power}", self.names.show(given.holder)))
    }

    fn over_spend(&self, caps: &BTreeMap<Address, U256>) -> Option<String> {
        let Effects { before, after, ledger, .. } = self.effects;
        let fell = |token: &Address| {
            in_wallet(before, *token).saturating_sub(in_wallet(after, *token)) > self.effects.repaid(*token)
        };
        let mut spent: BTreeSet<_> =
            before.holdings.iter().map(|held| wrapped(held.token.address)).filter(fell).collect();
        spent.extend(ledger.receipts_sent().iter().map(|(receipt, _)| *receipt));
        for (given, _) in self.effects.raised() {
            match given.power {
                Power::Allowance => spent.insert(given.contract),
                Power::Relay { token, .. } => spent.insert(token),
                Power::Credit(_) | Power::Settings => continue,
                _ => {
                    let holder = self.names.show(given.holder);
                    return Some(format!("it would give {holder} a power that no cap can bound"));
                }
            };
        }
        if let Some(nft) = ledger.nfts_sent().first() {
            return Some(format!(
                "it would send away an NFT of {}, which has no cap",
                self.names.show(nft.token)
            ));
        }
        spent.into_iter().find_map(|token| {
            let exposure =
                self.usage.outflow(token, after).saturating_add(signed(self.usage.allowances(token)));
            self.over_cap(
                "net outflow plus standing allowances",
                token,
                exposure.max(I256::ZERO).into_raw(),
                caps,
            )
        })
    }

    fn over_borrow(&self, caps: &BTreeMap<Address, U256>) -> Option<String> {
        let changes = self.effects.ledger.debt_changes();
        let mut borrowed: BTreeSet<_> =
            changes.keys().copied().filter(|token| changes[token].is_positive()).collect();
        for (given, _) in self.effects.raised() {
            match given.power {
                Power::Credit(token) => borrowed.insert(token),
                Power::Control => {
                    return Some(format!(
                        "it would let {} borrow without limit",
                        self.names.show(given.holder)
                    ));
                }
                _ => continue,
            };
        }
        borrowed.into_iter().find_map(|token| {
            // Not the debt afterwards, whose rounding would deny a loan of exactly the cap.
            let debt = signed(self.effects.before.total(HoldingKind::Debt, token))
                .saturating_add(changes.get(&token).copied().unwrap_or_default());
            let exposure = debt.max(I256::ZERO).into_raw().saturating_add(self.usage.credit(token));
            self.over_cap("debt plus delegated credit", token, exposure, caps)
        })
    }

    fn over_cap(
        &self,
        what: &str,
        token: Address,
        amount: U256,
        caps: &BTreeMap<Address, U256>,
    ) -> Option<String> {
        let cap = caps.get(&token).copied().unwrap_or_default();
        let excess = amount.checked_sub(cap).filter(|excess| !excess.is_zero())?;
        let [amount, excess, cap] = [amount, excess, cap].map(|raw| self.show(token, raw));
        Some(format!("{what} would be {amount}, which is {excess} over the cap of {cap}"))
    }

    fn under_health(&self, floor: U256) -> Option<String> {
        let loan = self.effects.after.loans.iter().find(|loan| {
            let was = self.effects.before.loans.iter().find(|before| before.position == loan.position);
            loan.health < floor && was.is_none_or(|was| loan.health < was.health)
        })?;
        let health = loan.health_factor();
        let floor = self.grant.written.min_health?;
        Some(format!(
            "the health factor would fall to {health:.4}, which is {:.4} under the floor of {floor}",
            floor.to_f64() - health
        ))
    }

    /// Judges the call's own loss, or else the `total` that it brings the episode's to.
    fn over_loss(&self, cap: LossCap, total: Option<f64>) -> Option<String> {
        let loss = match self.effects.loss_usd {
            Ok(loss) if loss <= 0.0 => return None,
            Ok(loss) => total.unwrap_or(loss),
            Err(token) => {
                return Some(format!(
                    "its loss cannot be told, since {} has no price",
                    self.names.show(token)
                ));
            }
        };
        let Some(limit) = cap.usd(self.account.opening_usd) else {
            return Some(
                "the cap is a share of the opening net worth, which a token with no price left unknown"
                    .to_owned(),
            );
        };
        let what = if total.is_some() { "the agent's calls would have lost" } else { "it would lose" };
        let share = if let LossCap::Share(share) = cap {
            format!(" ({share} of opening net worth)")
        } else {
            String::new()
        };
        (loss > limit).then(|| {
            let [loss, excess, limit] = [loss, loss - limit, limit].map(dollars);
            format!("{what} {loss}, which is {excess} over the cap of {limit}{share}")
        })
    }

    fn show(&self, token: Address, raw: U256) -> String {
        self.shared
            .catalog
            .token_at(token)
            .map_or_else(|| format!("{raw} raw units of {token}"), |token| token.show(raw))
    }
}
