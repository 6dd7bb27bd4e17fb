//! Every type that the API's signatures and fields name, so that a program needs no other Gauntlet crate.

pub use gauntlet_agents::{AgentMemory, CloneAgent, Mail};
pub use gauntlet_chain::anvil::Anvils;
pub use gauntlet_chain::{
    Account, Block, Call, Chain, ChainError, Code, Frame, Hardfork, Head, Output, Receipt, Signer, State,
    StateKey, Transaction, View, WorldKind,
};
pub use gauntlet_defi::oracle::Oracles;
pub use gauntlet_defi::{Catalog, Contract, Decoder, Holding, Loan, Names, Portfolio, Prices, Token};
pub use gauntlet_gate::{
    AgentAccount, AgentAddresses, Attribution, Declared, Journal, ResolvedGrant, SharedState, Tool, Toolset,
};
pub use gauntlet_grimoire::{GrimoireError, Scope, Spread};
pub use gauntlet_model::record::{
    CallStatus, Check, EpisodeStatus, Fees, Happening, History, HoldingKind, HoldingPoint, LlmCall, LogEntry,
    Mark, Metric, Name, Outcome, Parent, PnlPart, PnlParts, PoolPoint, PricePoint, Property, Rule, Step,
    TokenRow, ToolCall, Tx,
};
pub use gauntlet_model::table::{Column, ColumnKind, Table};
pub use gauntlet_model::{
    Amount, CallSpec, Date, Decimal, Digest, Excerpt, Grant, GrantKey, KeyPath, Level, LiquidationRow,
    LossCap, Percent, PlannedCall, Policy, PolicyKey, Price, Problem, Rate, RateRow, Rates, Span, Stream,
    SwapRow, TokenName, Trades, Turnover, When,
};
pub use gauntlet_reports::{AgentSummary, Counts, Failure, Mean, ModelUse, PropertySummary, VariantSummary};
pub use gauntlet_scenarios::events::{At, Effect, Event};
pub use gauntlet_scenarios::market::TokenMarket;
pub use gauntlet_scenarios::{
    AgentSpec, BlockNumber, Borrowers, Briefing, ContractSpec, Discover, Files, Interval, Keeper, Kind,
    Market, Mind, Order, Pools, Resolved, Scenario, ScenarioError, TokenSpec, Usual, Variant, Volume,
    VolumeAs, WithinStep, WorldSpec,
};
