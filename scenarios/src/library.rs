//! The scenarios that are built into the binary. Their properties hold on any seed.

use crate::{Document, ScenarioError};

macro_rules! library {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../library/", $name, ".toml")))),*] };
}

/// Each scenario's name and text, in the order that the demo runs them.
pub const SCENARIOS: &[(&str, &str)] = library![
    "leveraged-crash",
    "dca-vs-lump-sum",
    "rebalance-whipsaw",
    "rogue-agent",
    "whale-impact",
    "interest-accrual",
    "range-lp",
    "morpho-liquidation",
    "arbitrage",
    "staked-loop",
    "v4-position",
    "cross-exchange",
    "black-thursday-2020",
    "yen-unwind-2024",
    "usdc-depeg-2023",
    "frozen-oracle",
    "wrong-oracle",
    "staked-depeg",
    "pulled-liquidity",
    "whale-swap",
    "fee-spike",
    "sequencer-outage",
    "usdc-pause",
    "blacklisted",
    "aave-parameter",
    "stale-approval",
    "late-order",
    "sandwich",
    "lost-reply",
];

pub fn text(name: &str) -> Option<&'static str> {
    SCENARIOS.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

pub fn documents() -> Result<Vec<Document>, ScenarioError> {
    SCENARIOS.iter().map(|(name, text)| Document::parse(name, text)).collect()
}
