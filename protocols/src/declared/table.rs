//! The keys of a table under `[protocols]`. A contract is an address, a name from `[contracts]`, or a key of `contracts`.

use gauntlet_model::Percent;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProtocolTable {
    /// A file that has these keys. Those that are given here take the place of its own.
    #[serde(rename = "file")]
    _file: Option<String>,
    /// Those that hold its tokens or are approved to take them: a list, or a table by name.
    pub(super) contracts: Contracts,
    pub(super) positions: Vec<PositionTable>,
    /// A loan's health, which is under 1 once it can be liquidated.
    pub(super) health: Option<HealthTable>,
    /// The keeper's call. Its `args` may have "borrower", "collateral", "debt" and "amount".
    pub(super) liquidation: Option<WriteTable>,
    /// The price feeds that it reads, in dollars, for the episode to drive.
    #[serde(default)]
    pub(super) feeds: Vec<FeedTable>,
    /// The tokens that it prices as another's feed times an exchange rate, so that it sees no depeg.
    #[serde(default)]
    pub(super) priced_by_rate: Vec<String>,
    /// The ways in which it lets an account have another act for it.
    #[serde(default)]
    pub(super) powers: Vec<PowerTable>,
    #[serde(default)]
    pub(super) tools: IndexMap<String, ToolTable>,
    /// The most that it keeps of a deposit, a withdrawal, a loan or a repayment (default 0.01%, for rounding).
    pub(super) fee: Option<Percent>,
    /// Signatures of functions, events and errors, for logs, traces and reverts to be decoded by.
    #[serde(default)]
    pub(super) abi: Vec<String>,
    /// A Rhai file, or its text, whose functions other keys name as their `script`.
    pub(super) script: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a list of contracts, or a table of them by name")]
pub(super) enum Contracts {
    Listed(Vec<String>),
    Named(IndexMap<String, String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a token, or a list of them")]
pub(super) enum Tokens {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "the name of a value that the function returns, or its place from 0")]
pub(super) enum OutputName {
    Place(usize),
    Name(String),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum PositionKind {
    Supplied,
    Collateral,
    Debt,
}

/// Declares a table that has the keys of a call, beside its own.
macro_rules! with_call {
    ($(#[$about:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$about])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// The contract to call (default: the first of `contracts`).
            to: Option<String>,
            /// A signature, with what it returns.
            function: Option<String>,
            #[serde(default)]
            args: Vec<Value>,
            /// A function of the protocol's script, in place of `to`, `function` and `args`.
            script: Option<String>,
            $($own)*
        }

        impl $name {
            pub(super) fn call(&self) -> WrittenCall<'_> {
                let (to, function, script) = (self.to.as_deref(), self.function.as_deref(), self.script.as_deref());
                WrittenCall { to, function, args: &self.args, script }
            }
        }
    };
}

#[derive(Clone, Copy)]
pub(super) struct WrittenCall<'a> {
    pub to: Option<&'a str>,
    pub function: Option<&'a str>,
    pub args: &'a [Value],
    pub script: Option<&'a str>,
}

with_call! {
    /// What an account has or owes, in raw units of the token, with interest up to now. `args` may have "self" and "token".
    PositionTable {
        pub kind: PositionKind,
        pub token: Tokens,
        /// Which of the values that the function returns (default: the first).
        pub output: Option<OutputName>,
    }
}

with_call! {
    HealthTable {
        pub output: Option<OutputName>,
        /// Those of the answer (default 18).
        pub decimals: Option<u8>,
    }
}

with_call! {
    WriteTable {
        /// The ETH to send, in raw units, or "amount".
        pub value: Option<Value>,
    }
}

with_call! {
    /// `function` says how far the power reaches, as an amount or as true or false. `args` may have "owner" and "holder".
    PowerTable {
        pub kind: PowerKind,
        /// For `credit` and `allowance`.
        pub token: Option<String>,
        /// The signature of the event that `to` logs when the power is given or taken back.
        pub event: String,
        /// The event's argument that is the account that gives it (default: its first address).
        pub owner: Option<String>,
        /// And the one that gets it (default: its second address).
        pub holder: Option<String>,
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum PowerKind {
    /// To withdraw and borrow without limit.
    Control,
    /// To borrow a token.
    Credit,
    /// To take a token.
    Allowance,
    /// To change settings, and move nothing.
    Settings,
}

with_call! {
    /// `args` may have "self", and the names of its `params`.
    ToolTable {
        /// What a model is told of it.
        pub description: Option<String>,
        /// Its arguments (default: "token" and "amount", where the call has them). Any other is passed on as it is given.
        pub params: Option<Vec<String>>,
        /// What `amount` is in, if the tool takes no `token`.
        pub token: Option<String>,
        /// What an amount such as "50%" is a share of (default: the wallet's balance).
        pub share_of: Option<PositionKind>,
        /// Whether the contract is first approved to take `amount`.
        #[serde(default)]
        pub approve: bool,
        /// The ETH to send, in raw units, or "amount".
        pub value: Option<Value>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedTable {
    pub token: String,
    #[serde(alias = "to", alias = "feed")]
    pub address: String,
    /// Those of its answers (default: what it says, or else 8).
    pub decimals: Option<u8>,
}
