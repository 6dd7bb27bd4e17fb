//! The keys that say how a scenario's tokens and protocols are found.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Discover {
    /// By words anywhere, scripts and prompts included. The usual protocols are always in use.
    Text,
    /// By keys and tool arguments. An agent whose calls are not written down also gets the usual tokens and protocols.
    Declared,
}

/// What a scenario may have without naming it. These are lists, so that what Gauntlet learns later changes no scenario.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Usual {
    /// Symbols, beside ETH, WETH and USDC.
    pub tokens: Vec<String>,
    pub protocols: Vec<String>,
    /// Where the positions of an agent with an `address` are looked for.
    pub wallet_protocols: Vec<String>,
}
