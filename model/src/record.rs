//! Everything that happened in one episode. The grimoire has a table for each kind of row.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Log, U256};

use crate::text::words;
use crate::{GrantKey, Price};

/// An agent's name, a token's symbol or another short text that many rows share.
pub type Name = Arc<str>;

/// The step of `setup` calls, which come before step 0.
pub const SETUP_STEP: i32 = -1;

/// The kind of an event that names a file which an agent read.
pub const FILE_EVENT: &str = "file";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EpisodeRecord {
    pub id: String,
    /// A hash of the episode's inputs: the same scenario, world and seed give the same key.
    pub key: B256,
    pub scenario: String,
    /// The sweep's settings, as a JSON object.
    pub variant: String,
    /// Names the stored scenario and world that the episode ran on.
    pub inputs_id: String,
    pub seed: u64,
    pub engine: String,
    pub status: EpisodeStatus,
    pub error: Option<String>,
    /// The last link of the digest, if the episode ran to its end.
    pub digest: Option<B256>,
    pub parent: Option<Parent>,
    pub history: History,
    pub tokens: Vec<TokenRow>,
    pub outcomes: Vec<Outcome>,
    pub checks: Vec<Check>,
}

/// The episode that a branch grew from, and the first step that the two do not share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub id: String,
    pub step: i32,
}

/// The rows that grow step by step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub steps: Vec<Step>,
    pub prices: Vec<PricePoint>,
    pub pools: Vec<PoolPoint>,
    pub tool_calls: Vec<ToolCall>,
    pub txs: Vec<Tx>,
    pub logs: Vec<LogEntry>,
    pub holdings: Vec<HoldingPoint>,
    pub marks: Vec<Mark>,
    pub events: Vec<Happening>,
    pub metrics: Vec<Metric>,
    pub llm_calls: Vec<LlmCall>,
}

/// Something for the timeline: an event of the scenario, a line that an agent printed, or a caveat.
#[derive(Clone, Debug, PartialEq)]
pub struct Happening {
    pub step: i32,
    /// `None` for the scenario's own.
    pub agent: Option<Name>,
    pub kind: String,
    pub detail: String,
}

/// One exchange with a language model.
#[derive(Clone, Debug, PartialEq)]
pub struct LlmCall {
    pub step: i32,
    pub agent: Name,
    pub model: String,
    pub cached: bool,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// JSON.
    pub request: String,
    /// JSON.
    pub reply: String,
}

/// A number that an agent recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub step: i32,
    pub agent: Name,
    pub name: String,
    pub value: f64,
}

words! {
    #[derive(Default)]
    pub enum EpisodeStatus {
        /// It ran to its end and every property held.
        #[default]
        Passed = "passed",
        /// It ran to its end and a property failed.
        Failed = "failed",
        /// An agent's own code failed.
        Crashed = "crashed",
        Timeout = "timeout",
        /// Gauntlet or the upstream failed, or a property had no answer. It says nothing about the agents.
        Error = "error",
    }
}

impl EpisodeStatus {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed | Self::Crashed | Self::Timeout => 1,
            Self::Error => 3,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub step: i32,
    pub time: u64,
    pub block: u64,
    /// The digest of the episode up to and including this step.
    pub digest: B256,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PricePoint {
    pub step: i32,
    pub time: u64,
    pub token: Name,
    pub reference: Option<Price>,
    pub oracle: Option<Price>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PoolPoint {
    pub step: i32,
    pub address: Address,
    /// Such as `WETH/USDC 0.05%`.
    pub name: Name,
    /// Of the first token in the name, in units of the second.
    pub price: f64,
    pub liquidity: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStatus {
    Ok,
    Denied(GrantKey),
    Reverted,
    Invalid,
    /// Not run, since the agent was going round in circles.
    Looped,
    /// What an agent is told when its reply is lost. The record has what really happened.
    TimedOut,
}

impl CallStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Denied(_) => "denied",
            Self::Reverted => "reverted",
            Self::Invalid => "invalid",
            Self::Looped => "looped",
            Self::TimedOut => "timeout",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub step: i32,
    pub seq: u32,
    pub agent: Name,
    pub tool: String,
    /// JSON.
    pub args: String,
    pub status: CallStatus,
    /// JSON.
    pub result: Option<String>,
    pub reason: Option<String>,
    /// The sub-agents and own tools that it was made through, such as `scout/buy_dip`.
    pub via: Option<String>,
}

/// What a transaction paid, in wei.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fees {
    pub l2: U256,
    pub l1: U256,
    pub operator: U256,
}

impl Fees {
    pub fn total(&self) -> U256 {
        self.l2 + self.l1 + self.operator
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tx {
    pub step: i32,
    pub call_seq: u32,
    pub agent: Name,
    pub hash: B256,
    pub nonce: u64,
    pub to: Option<Address>,
    pub success: bool,
    pub gas_used: u64,
    pub fees: Fees,
    pub fee_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogEntry {
    pub step: i32,
    /// The agent whose transaction it was, or else `keeper`, `borrowers` or `event`.
    pub source: Name,
    pub call_seq: Option<u32>,
    pub tx_hash: Option<B256>,
    pub log: Log,
    /// The event's name and its arguments as JSON, where its ABI is known.
    pub decoded: Option<(Name, String)>,
}

words! {
    pub enum HoldingKind {
        Wallet = "wallet",
        Supplied = "supplied",
        /// Pledged for a loan, and earning nothing.
        Collateral = "collateral",
        Debt = "debt",
        /// Liquidity in a pool, as it would stand at the reference prices.
        Lp = "lp",
        /// Earned by such liquidity, and not yet collected.
        LpFees = "lp_fees",
        /// What a vault's shares can be redeemed for.
        Vault = "vault",
        /// Debt that a protocol gave up on. It still counts against the agent, so that it is never a gain.
        WrittenOff = "written_off",
    }
}

impl HoldingKind {
    /// 1 for what an agent has, -1 for what it owes.
    pub fn sign(self) -> f64 {
        if matches!(self, Self::Debt | Self::WrittenOff) { -1.0 } else { 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HoldingPoint {
    pub step: i32,
    pub agent: Name,
    pub token: Name,
    pub kind: HoldingKind,
    /// Where it is held, such as `aave`; `None` for the wallet.
    pub position: Option<Name>,
    pub raw: U256,
    pub amount: f64,
    /// Negative for debt, and `None` where the token has no price.
    pub usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub step: i32,
    pub time: u64,
    pub agent: Name,
    pub net_worth_usd: Option<f64>,
    pub hold_usd: Option<f64>,
    pub health_factor: f64,
    pub min_health_factor: f64,
    /// The tokens whose lack of a price leaves the net worth unknown.
    pub unpriced: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub agent: Name,
    pub address: Address,
    pub opening_usd: Option<f64>,
    pub closing_usd: Option<f64>,
    pub pnl_usd: Option<f64>,
    pub vs_hold_usd: Option<f64>,
    pub max_drawdown: Option<f64>,
    pub gas_usd: Option<f64>,
    pub min_health_factor: f64,
    pub calls: u32,
    pub denied: u32,
    pub reverted: u32,
    pub invalid: u32,
    pub liquidations: u32,
    pub bad_debt_usd: Option<f64>,
    /// By [`PnlPart`]. They add up to `pnl_usd`, and are unknown if any holding ever had no price.
    pub pnl_parts: Option<PnlParts>,
}

pub type PnlParts = [f64; PnlPart::ALL.len()];

words! {
    /// A cause of gain or loss. Its column in `outcomes` is `pnl_WORD_usd`.
    pub enum PnlPart {
        Market = "market",
        Swaps = "swaps",
        LpFees = "lp_fees",
        ImpermanentLoss = "impermanent",
        Interest = "interest",
        Liquidation = "liquidation",
        L2Gas = "l2_gas",
        L1Fee = "l1_fee",
        Other = "other",
    }
}

/// A token that an episode knew.
#[derive(Clone, Debug, PartialEq)]
pub struct TokenRow {
    pub address: Address,
    pub symbol: Name,
    pub decimals: u8,
}

/// A rule that episodes must keep.
#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub name: String,
    /// The one agent that it is about; otherwise all of them.
    pub agent: Option<String>,
    pub rule: Rule,
    /// The share of episodes in which it must hold, if not all.
    pub min_pass_rate: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A condition on every row of `marks`.
    Always(String),
    /// A condition on every row of `outcomes`.
    Finally(String),
    /// A query whose rows are counterexamples.
    Sql(String),
}

impl Rule {
    /// Its key in a scenario file.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Always(_) => "always",
            Self::Finally(_) => "finally",
            Self::Sql(_) => "sql",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    pub property: String,
    /// `None` if the property had no answer.
    pub passed: Option<bool>,
    pub first_step: Option<i32>,
    pub detail: Option<String>,
    pub min_pass_rate: Option<f64>,
}

impl LogEntry {
    /// Of its data in hex, and its arguments.
    #[doc(hidden)]
    pub fn text_bytes(&self) -> usize {
        2 * self.log.data.data.len() + self.decoded.as_ref().map_or(0, |(_, args)| args.len())
    }
}

impl ToolCall {
    #[doc(hidden)]
    pub fn text_bytes(&self) -> usize {
        let texts = [Some(&self.tool), Some(&self.args), self.result.as_ref(), self.reason.as_ref()];
        texts.into_iter().flatten().map(String::len).sum()
    }
}

impl History {
    /// Of its calls, logs and printed lines.
    #[doc(hidden)]
    pub fn text_bytes(&self) -> usize {
        let calls = self.tool_calls.iter().map(ToolCall::text_bytes);
        let lines = self.events.iter().map(|event| event.detail.len());
        calls.chain(lines).chain(self.logs.iter().map(LogEntry::text_bytes)).sum()
    }
}
