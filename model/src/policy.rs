//! The keys of a grant that bound what is held, and how much and how often is sent.
//!
//! They stand apart from [`Grant`] and [`GrantKey`], whose fields and variants programs may name all of.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::record::CallStatus;
use crate::{Decimal, Grant, GrantKey, LossCap, Problem, Span};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Policy {
    pub tokens: Option<Vec<String>>,
    pub max_per_call: Option<LossCap>,
    pub turnover: Option<Turnover>,
    pub rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { limit = \"$1000\", per = \"24h\" }")]
#[non_exhaustive]
pub struct Turnover {
    pub limit: LossCap,
    /// Without it, the whole episode.
    pub per: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { calls = 10, per = \"1h\" }")]
#[non_exhaustive]
pub struct Rate {
    pub calls: u64,
    /// Without it, the whole episode.
    pub per: Option<Span>,
}

impl Policy {
    pub fn check(&self) -> Result<(), Problem> {
        let periods = [
            ("turnover", self.turnover.and_then(|turnover| turnover.per)),
            ("rate", self.rate.and_then(|rate| rate.per)),
        ];
        match periods.into_iter().find(|(_, per)| *per == Some(Span::ZERO)) {
            Some((key, _)) => Err(Problem::new("no call would count in a period of no length")
                .help("give a time such as \"1h\", or leave `per` out for the whole episode")
                .at("per")
                .at(key)),
            None => Ok(()),
        }
    }
}

/// An agent's capabilities. The default is read-only.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Grant")]
pub struct WrittenGrant {
    /// Write tools, by name or by a pattern such as `aave_*`.
    tools: Vec<String>,
    /// Targets of `call`: an address, `address:function`, or `*`.
    contracts: Vec<String>,
    /// Who may be left with value or authority: addresses or agents' names.
    recipients: Vec<String>,
    /// Caps on net outflow plus standing allowances. Tokens that are left out have a cap of zero.
    spend: Option<BTreeMap<String, Decimal>>,
    /// Caps on debt. Tokens that are left out have a cap of zero.
    borrow: Option<BTreeMap<String, Decimal>>,
    min_health: Option<Decimal>,
    max_loss_per_call: Option<LossCap>,
    max_loss_total: Option<LossCap>,
    /// Time from the opening.
    until: Option<Span>,
    /// A call that moves more than this needs the user's yes.
    confirm_above: Option<LossCap>,
    /// The only tokens that a call may leave the agent with more of.
    tokens: Option<Vec<String>>,
    /// The most that one call may send out, gross.
    max_per_call: Option<LossCap>,
    /// The most that calls may send out in a period, gross.
    turnover: Option<Turnover>,
    /// The most writes in a period.
    rate: Option<Rate>,
}

impl WrittenGrant {
    pub fn split(self) -> (Grant, Policy) {
        let grant = Grant {
            tools: self.tools,
            contracts: self.contracts,
            recipients: self.recipients,
            spend: self.spend,
            borrow: self.borrow,
            min_health: self.min_health,
            max_loss_per_call: self.max_loss_per_call,
            max_loss_total: self.max_loss_total,
            until: self.until,
            confirm_above: self.confirm_above,
        };
        let Self { tokens, max_per_call, turnover, rate, .. } = self;
        (grant, Policy { tokens, max_per_call, turnover, rate })
    }
}

crate::text::words! {
    /// The key of a [`Policy`] that stopped a call.
    #[non_exhaustive]
    pub enum PolicyKey {
        Tokens = "tokens",
        MaxPerCall = "max_per_call",
        Turnover = "turnover",
        Rate = "rate",
    }
}

impl PolicyKey {
    /// What [`CallStatus::Denied`] holds for any of them. The call's reason begins with the key itself.
    pub const STATUS: CallStatus = CallStatus::Denied(GrantKey::Spend);
}

impl CallStatus {
    /// The key that denied a call which has this status and reason, as a grant writes it.
    pub fn denied_by(self, reason: Option<&str>) -> Option<&'static str> {
        let Self::Denied(key) = self else { return None };
        let of_policy = reason.and_then(|reason| reason.split_once(':')?.0.parse::<PolicyKey>().ok());
        Some(of_policy.map_or(key.as_str(), PolicyKey::as_str))
    }
}
