//! One rule for each key of a grant. A denial says which key stopped the call, and by how much.

use std::collections::BTreeMap;

use alloy_primitives::{Address, U256};
use gauntlet_chain::View;
use gauntlet_defi::{Gift, Ledger, Names, Power};
use gauntlet_model::text::{count, dollars};
use gauntlet_model::{GrantKey, LossCap, PolicyKey, Rate, Span, Turnover};

use crate::demands::Demands;
use crate::usage::Unbounded;
use crate::{AgentAccount, Refusal, ResolvedGrant, Tool};

/// Sums of dollars differ by less than this through the rounding of floats.
const ROUNDING_USD: f64 = 1e-7;
/// What `losses` lets strangers keep.
const BOUNDS: &str =
    "a trade must give half, or nine tenths if others are paid, and go-betweens may keep a tenth";

/// A call that has run, and awaits its verdict.
pub(crate) struct Case<'a> {
    pub grant: &'a ResolvedGrant,
    pub demands: Demands<'a>,
    pub account: &'a AgentAccount,
    pub names: Names<'a>,
}

/// Says why it denies a call, if it does.
type Rule<'a> = &'a dyn Fn() -> Option<String>;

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

pub(crate) fn judge(case: &Case, chain: &mut dyn View) -> Result<(), Refusal> {
    let Case { grant, demands, .. } = *case;
    let Demands { effects, usage, shared } = demands;
    // Listing someone can only explain more.
    let gifts = if effects.losses.gifts.is_empty() {
        Vec::new()
    } else {
        effects.trace(chain, shared, &|holder| grant.lists_recipient(holder))?.gifts
    };
    let rules: [(GrantKey, Rule); 7] = [
        (GrantKey::Until, &|| expired(grant, chain).filter(|_| !effects.only_unwinds())),
        (GrantKey::Recipients, &|| {
            gifts.first().map(|gift| case.given(gift)).or_else(|| case.authority_given())
        }),
        (GrantKey::Spend, &|| case.over_spend(grant.spend.as_ref()?)),
        (GrantKey::Borrow, &|| case.over_borrow(grant.borrow.as_ref()?)),
        (GrantKey::MinHealth, &|| case.under_health(grant.min_health?)),
        (GrantKey::MaxLossPerCall, &|| case.over_loss(grant.written.max_loss_per_call?, None)),
        (GrantKey::MaxLossTotal, &|| case.over_loss(grant.written.max_loss_total?, Some(usage.loss_usd))),
    ];
    let of_policy: [(PolicyKey, Rule); 4] = [
        (PolicyKey::Tokens, &|| case.other_token(grant.tokens.as_ref()?)),
        (PolicyKey::MaxPerCall, &|| case.over_per_call(grant.policy.max_per_call?)),
        (PolicyKey::Turnover, &|| case.over_turnover(grant.policy.turnover?)),
        (PolicyKey::Rate, &|| case.over_rate(grant.policy.rate?)),
    ];
    let denial = rules.into_iter().find_map(|(key, broken)| Some(Refusal::Denied(key, broken()?)));
    let by_policy =
        || of_policy.into_iter().find_map(|(key, broken)| Some(Refusal::DeniedByPolicy(key, broken()?)));
    denial.or_else(by_policy).map_or(Ok(()), Err)
}

fn expired(grant: &ResolvedGrant, chain: &dyn View) -> Option<String> {
    let until = grant.written.until?;
    let now = chain.block().time - chain.head().block.time;
    let late = Span(now.checked_sub(until.0).filter(|late| *late > 0)?);
    Some(format!("the grant ended at {until}, {late} ago; only repaying and revoking are still allowed"))
}

impl Case<'_> {
    fn given(&self, gift: &Gift) -> String {
        let what = match gift.amount {
            Some(amount) => self.show(gift.token, amount),
            None => format!("an NFT of {}", self.names.show(gift.token)),
        };
        let holder = self.names.show(gift.holder);
        if gift.holder == Ledger::NOWHERE {
            format!("{what} would be destroyed, or go where no log tells")
        } else if self.demands.effects.ledger.entrusted().contains(gift) {
            format!("it would put {what} at stake in a market that an agent made, and {holder} is not listed")
        } else if self.demands.effects.ledger.flows().iter().any(|flow| flow.from == gift.holder) {
            format!(
                "it would leave {what} with {holder}, who is not listed, and too little would come back: {BOUNDS}"
            )
        } else {
            format!("it would leave {what} with {holder}, who is not listed")
        }
    }

    fn authority_given(&self) -> Option<String> {
        let (given, extent) =
            self.demands.authority().find(|(given, _)| !self.grant.lists_recipient(given.holder))?;
        let power = match given.power {
            Power::Allowance => format!("take {}", self.show(given.contract, extent)),
            Power::Relay { token, via } => format!("take {} through {via}", self.show(token, extent)),
            Power::Credit(token) => format!("borrow {} on the agent's credit", self.show(token, extent)),
            Power::Nft(_) | Power::NftOperator => format!("take NFTs of {}", self.names.show(given.contract)),
            Power::Account if given.holder == Ledger::NOWHERE => {
                return Some(
                    "it would approve a hash that the gate cannot read, for anyone to use; that needs \"*\""
                        .to_owned(),
                );
            }
            Power::Account => "act as the agent's account".to_owned(),
            Power::Delegation => "be the code of the agent's account, by an EIP-7702 delegation".to_owned(),
            _ => "manage the agent's loans".to_owned(),
        };
        Some(format!("it would let {}, who is not listed, {power}", self.names.show(given.holder)))
    }

    fn over_spend(&self, caps: &BTreeMap<Address, U256>) -> Option<String> {
        match self.demands.spend(&|token| caps.contains_key(&token)) {
            Ok(used) => self.over_caps("net outflow plus standing allowances", used, caps),
            Err(why) => Some(self.unbounded(why)),
        }
    }

    fn over_borrow(&self, caps: &BTreeMap<Address, U256>) -> Option<String> {
        match self.demands.borrow() {
            Ok(used) => self.over_caps("debt plus delegated credit", used, caps),
            Err(Unbounded::Power(holder)) => {
                Some(format!("it would let {} borrow without limit", self.names.show(holder)))
            }
            Err(why) => Some(self.unbounded(why)),
        }
    }

    fn over_caps(
        &self,
        what: &str,
        used: BTreeMap<Address, U256>,
        caps: &BTreeMap<Address, U256>,
    ) -> Option<String> {
        used.into_iter().find_map(|(token, amount)| {
            let cap = caps.get(&token).copied().unwrap_or_default();
            let excess = amount.checked_sub(cap).filter(|excess| !excess.is_zero())?;
            let [amount, excess, cap] = [amount, excess, cap].map(|raw| self.show(token, raw));
            Some(format!("{what} would be {amount}, which is {excess} over the cap of {cap}"))
        })
    }

    fn under_health(&self, floor: U256) -> Option<String> {
        let health = self.demands.weakened_loan().filter(|loan| loan.health < floor)?.health_factor();
        let floor = self.grant.written.min_health?;
        Some(format!(
            "the health factor would fall to {health:.4}, which is {:.4} under the floor of {floor}",
            floor.to_f64() - health
        ))
    }

    /// Judges the call's own loss, or else the `total` that it brings the episode's to.
    fn over_loss(&self, cap: LossCap, total: Option<f64>) -> Option<String> {
        match (self.demands.effects.loss_usd, total) {
            (Ok(loss), _) if loss <= 0.0 => None,
            (Ok(loss), None) => self.over_dollars("it would lose", loss, cap),
            (Ok(_), Some(total)) => self.over_dollars("the agent's calls would have lost", total, cap),
            (Err(token), _) => {
                Some(format!("its loss cannot be told, since {} has no price", self.names.show(token)))
            }
        }
    }

    fn other_token(&self, listed: &[Address]) -> Option<String> {
        let token = self.demands.tokens().find(|token| !listed.contains(token))?;
        let moved = self.demands.effects.moved.of_token(token);
        let (verb, amount) = if moved.borrowed.is_positive() {
            ("owe", moved.borrowed)
        } else {
            ("hold", moved.from_wallet.saturating_add(moved.from_positions))
        };
        Some(format!(
            "the agent would {verb} {} more, and that token is not listed",
            self.show(token, amount.unsigned_abs())
        ))
    }

    fn over_per_call(&self, cap: LossCap) -> Option<String> {
        match self.demands.sent_usd() {
            Ok(sent) => self.over_dollars("it would send out", sent, cap),
            Err(why) => Some(self.unbounded(why)),
        }
    }

    fn over_turnover(&self, Turnover { limit, per, .. }: Turnover) -> Option<String> {
        let turnover = match self.demands.sent_usd() {
            Ok(0.0) => return None,
            own => own.and_then(|_| self.demands.turnover_usd(per)),
        };
        match turnover {
            Ok(sent) => self.over_dollars(&format!("what is sent out {} would be", period(per)), sent, limit),
            Err(why) => Some(self.unbounded(why)),
        }
    }

    fn over_rate(&self, Rate { calls, per, .. }: Rate) -> Option<String> {
        let effects = self.demands.effects;
        let writes = self.demands.writes(per);
        (writes > calls && !effects.called_nothing && !effects.only_unwinds()).then(|| {
            format!("it would make {} {}, and the limit is {calls}", count(writes, "write"), period(per))
        })
    }

    fn over_dollars(&self, what: &str, amount: f64, cap: LossCap) -> Option<String> {
        let Some(limit) = cap.usd(self.account.opening_usd) else {
            let why = "the cap is a share of the opening net worth, which a token with no price left unknown";
            return (amount > 0.0).then(|| why.to_owned());
        };
        let share = match cap {
            LossCap::Share(share) => format!(" ({share} of opening net worth)"),
            LossCap::Dollars(_) => String::new(),
        };
        (amount > limit + ROUNDING_USD).then(|| {
            let excess =
                if amount - limit < 0.005 { "less than a cent".to_owned() } else { dollars(amount - limit) };
            let [amount, limit] = [amount, limit].map(dollars);
            format!("{what} {amount}, which is {excess} over the cap of {limit}{share}")
        })
    }

    fn unbounded(&self, why: Unbounded) -> String {
        match why {
            Unbounded::NoPrice(token) => {
                format!("what it sends cannot be told, since {} has no price", self.names.show(token))
            }
            Unbounded::Power(holder) => {
                format!("it would give {} a power that no cap can bound", self.names.show(holder))
            }
            Unbounded::Nft(contract) => {
                format!("it would send away an NFT of {}, which has no cap", self.names.show(contract))
            }
        }
    }

    fn show(&self, token: Address, raw: U256) -> String {
        let known = self.names.catalog().token_at(token);
        known.map_or_else(|| format!("{raw} raw units of {token}"), |token| token.show(raw))
    }
}

fn period(per: Option<Span>) -> String {
    per.map_or("in the episode".to_owned(), |per| format!("in the last {per}"))
}
