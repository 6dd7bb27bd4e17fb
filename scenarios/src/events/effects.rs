//! Every kind of event, as it is written. One with `for` is undone after that long.

use gauntlet_model::{Amount, Decimal, Level, Percent, Problem, Span, TokenName};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    #[serde(alias = "depeg")]
    Shock(Shock),
    Oracle(OracleFault),
    PullLiquidity(PullLiquidity),
    Whale(Whale),
    FeeSpike(FeeSpike),
    SequencerOutage(Outage),
    Pause(Pause),
    Blacklist(Blacklist),

    Call(AnyCall),
    /// Chain time jumps by this much. The scenario's own time, which `at` counts, does not.
    Warp(Span),
    /// Any other key. Its protocol reads the settings, once the scenario is staged.
    #[serde(skip)]
    OfProtocol(ProtocolEffect),
}

/// What any protocol's event may have.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct ProtocolEffect {
    pub token: Option<TokenName>,
    pub r#for: Option<Span>,
}

macro_rules! effects {
    ($($(#[$about:meta])* $name:ident { $($fields:tt)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($fields)* }
    )*};
}

effects! {
    /// A change to a token's reference price.
    Shock {
        pub token: TokenName,
        pub change: Percent,
        /// The time that it takes, at an even pace. Any recovery takes as long.
        #[serde(default)]
        pub over: Span,
        pub r#for: Option<Span>,
    }

    /// A token's feeds freeze, or give a wrong price.
    OracleFault {
        pub token: TokenName,
        #[serde(default)]
        pub frozen: bool,
        /// Dollars, or how far off the reference price.
        pub price: Option<Level>,
        pub r#for: Option<Span>,
    }

    /// Others take a share of their liquidity out of some pools.
    PullLiquidity {
        pub pool: String,
        pub share: Percent,
        pub r#for: Option<Span>,
    }

    /// One large swap, which arbitrage undoes only at the next step.
    Whale {
        pub pool: String,
        pub sell: TokenName,
        pub amount: Decimal,
    }

    /// Multiples of the opening block's fees.
    FeeSpike {
        pub l2: Option<Decimal>,
        pub l1: Option<Decimal>,
        pub r#for: Option<Span>,
    }

    /// Nothing lands: no agent's write, no feed's answer, no arbitrage and no liquidation.
    Outage {
        pub r#for: Option<Span>,
    }

    /// A token of Circle's kind stops all transfers.
    Pause {
        pub token: TokenName,
        pub r#for: Option<Span>,
    }

    /// A token of Circle's kind freezes an account.
    Blacklist {
        pub token: TokenName,
        pub account: String,
        pub r#for: Option<Span>,
    }

    /// Any call as any account, free of charge.
    AnyCall {
        pub from: String,
        pub to: String,
        pub function: Option<String>,
        #[serde(default)]
        pub args: Vec<Value>,
        pub value: Option<Amount>,
        /// Whether the episode goes on if it reverts.
        #[serde(default)]
        pub may_fail: bool,
    }
}

/// Past this, one transaction's fee cap would be more than an agent's gas allowance.
const MAX_FEE_MULTIPLE: f64 = 100_000.0;

impl Effect {
    /// The keys of the events that belong to no protocol.
    pub const KEYS: [&str; 11] = [
        "shock",
        "depeg",
        "oracle",
        "pull_liquidity",
        "whale",
        "fee_spike",
        "sequencer_outage",
        "pause",
        "blacklist",
        "call",
        "warp",
    ];

    pub(super) fn check(&self) -> Result<(), Problem> {
        let unless = |is_fine: bool, key: &str, message: &str| {
            if is_fine { Ok(()) } else { Err(Problem::new(message).at(key)) }
        };
        unless(
            self.lasts() != Some(Span::ZERO),
            "for",
            "an event cannot last no time; leave `for` out to have it last",
        )?;
        match self {
            Self::Shock(shock) => {
                unless(shock.change.fraction() > -1.0, "change", "a price cannot fall by 100% or more")?;
                unless(
                    shock.r#for.is_none_or(|length| length >= shock.over),
                    "for",
                    "it cannot end before it is `over`",
                )
            }
            Self::Oracle(fault) => unless(
                fault.frozen != fault.price.is_some(),
                "price",
                "an oracle is either `frozen = true` or at a `price`",
            ),
            Self::PullLiquidity(pull) => pull.share.check_share("share"),
            Self::FeeSpike(FeeSpike { l2, l1, .. }) => {
                let fits = [l2, l1].into_iter().flatten().all(|times| times.to_f64() <= MAX_FEE_MULTIPLE);
                unless(
                    l2.or(*l1).is_some() && fits,
                    "l2",
                    "a fee spike has `l2`, `l1` or both, as multiples of up to 100,000",
                )
            }

            _ => Ok(()),
        }
    }

    /// How long until it is undone, if it ever is.
    pub fn lasts(&self) -> Option<Span> {
        match self {
            Self::Shock(Shock { r#for, .. })
            | Self::Oracle(OracleFault { r#for, .. })
            | Self::PullLiquidity(PullLiquidity { r#for, .. })
            | Self::FeeSpike(FeeSpike { r#for, .. })
            | Self::SequencerOutage(Outage { r#for })
            | Self::Pause(Pause { r#for, .. })
            | Self::OfProtocol(ProtocolEffect { r#for, .. })
            | Self::Blacklist(Blacklist { r#for, .. }) => *r#for,
            Self::Whale(_) | Self::Call(_) | Self::Warp(_) => None,
        }
    }

    /// The token that it is about.
    pub fn token(&self) -> Option<&str> {
        match self {
            Self::Shock(Shock { token, .. })
            | Self::Oracle(OracleFault { token, .. })
            | Self::Whale(Whale { sell: token, .. })
            | Self::Pause(Pause { token, .. })
            | Self::Blacklist(Blacklist { token, .. })
            | Self::OfProtocol(ProtocolEffect { token: Some(token), .. }) => Some(token),
            _ => None,
        }
    }
}
