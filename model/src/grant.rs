//! What an agent may do.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::{Decimal, Percent, Span};

/// An agent's capabilities, with names as the scenario has them. The default is read-only.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// Write tools, by name or by a pattern such as `aave_*`.
    pub tools: Vec<String>,
    /// Targets of `call`: an address, `address:function`, or `*`.
    pub contracts: Vec<String>,
    /// Who may be left with value or authority: addresses or agents' names.
    pub recipients: Vec<String>,
    /// Caps on net outflow plus standing allowances. Tokens that are left out have a cap of zero.
    pub spend: Option<BTreeMap<String, Decimal>>,
    /// Caps on debt. Tokens that are left out have a cap of zero.
    pub borrow: Option<BTreeMap<String, Decimal>>,
    pub min_health: Option<Decimal>,
    pub max_loss_per_call: Option<LossCap>,
    pub max_loss_total: Option<LossCap>,
    /// Time from the opening.
    pub until: Option<Span>,
    /// A call that moves more than this needs the user's yes.
    pub confirm_above: Option<LossCap>,
}

/// Whether an entry of [`Grant::tools`] covers a tool.
pub fn tool_matches(pattern: &str, tool: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => tool.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == tool,
    }
}

crate::text::words! {
    /// The key of a [`Grant`] that stopped a call.
    pub enum GrantKey {
        Tools = "tools",
        Contracts = "contracts",
        Recipients = "recipients",
        Spend = "spend",
        Borrow = "borrow",
        MinHealth = "min_health",
        MaxLossPerCall = "max_loss_per_call",
        MaxLossTotal = "max_loss_total",
        Until = "until",
        ConfirmAbove = "confirm_above",
    }
}

/// A share of opening net worth, or dollars.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossCap {
    Share(Percent),
    Dollars(Decimal),
}

impl LossCap {
    /// The cap in dollars, unless it is a share of a net worth that is not known.
    pub fn usd(self, opening_net_worth: Option<f64>) -> Option<f64> {
        match self {
            Self::Share(share) => opening_net_worth.map(|worth| worth.max(0.0) * share.fraction()),
            Self::Dollars(dollars) => Some(dollars.to_f64()),
        }
    }
}

impl FromStr for LossCap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(dollars) = text.trim().strip_prefix('$') {
            return dollars.parse().map(Self::Dollars);
        }
        match text.parse::<Percent>() {
            Ok(share) if share >= Percent::ZERO => Ok(Self::Share(share)),
            _ => Err(format!("`{text}` is neither a share such as \"1%\" nor dollars such as \"$50\"")),
        }
    }
}

impl fmt::Display for LossCap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Share(share) => share.fmt(f),
            Self::Dollars(dollars) => write!(f, "${dollars}"),
        }
    }
}

crate::deserialize_from_text!(LossCap, "a share such as \"1%\" or dollars such as \"$50\"");
crate::text::text_schema!(LossCap, "loss");
