//! The replica: Base's main protocols, built offline from their makers' packages at their real addresses.

mod builder;
pub(crate) mod packages;
mod recipe;
mod source;
mod system;
mod tokens;

use std::path::Path;

use alloy_primitives::{Address, U256, address, keccak256};
use gauntlet_chain::{ChainError, FixedWorld};
use gauntlet_defi::Prices;
use gauntlet_defi::token::{CBBTC, CBETH, USDC, WETH, WSTETH};
use gauntlet_model::Price;
use gauntlet_setup::SetupError;

pub(crate) use self::builder::{Builder, provide};
use self::packages::Artifacts;
pub use self::recipe::Recipe;
pub(crate) use self::source::Source;
pub(crate) use self::tokens::stand_in;
pub use crate::multicall::MULTICALL3;

/// Owns and governs every contract.
pub const ADMIN: Address = address!("0x00000000000000000000000000000000006a0005");
/// Holds all the liquidity that the replica opens with.
pub const LIQUIDITY_PROVIDER: Address = address!("0x00000000000000000000000000000000006a0006");

/// The values that a scenario's `world.replica` may have.
pub const VERSIONS: [u32; 2] = [1, 2];

/// The protocols whose parts the replica has only for a scenario that names them, or has an account of theirs.
pub const ON_REQUEST: [&str; 2] = [crate::entry_point::NAME, crate::safe::NAME];

type BuildStep = fn(&mut Builder) -> Result<(), ReplicaError>;

/// What one protocol puts in the replica.
pub(crate) struct ReplicaPart {
    /// What to call it while it is waited for.
    pub title: &'static str,
    /// Of the replica.
    pub versions: &'static [u32],
    /// Whether it is left out for a scenario that has no use for it.
    pub is_optional: bool,
    pub packages: &'static [&'static Artifacts],
    pub source: Option<&'static Source>,
    pub deploy: BuildStep,
    /// Unless the part is optional, it comes after all that are not have been deployed.
    pub add_liquidity: BuildStep,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplicaError {
    #[error("could not fetch the replica's contracts: {0}")]
    Setup(#[from] SetupError),
    #[error("could not build the replica: {0}")]
    Chain(#[from] ChainError),
    #[error("could not build the replica: {0}")]
    Build(String),
}

pub(crate) fn opening_prices() -> Prices {
    let dollars = [(WETH, 3_000u64), (USDC, 1), (CBBTC, 90_000), (WSTETH, 3_660), (CBETH, 3_354)];
    let priced = |(token, usd)| Some((token, Price::from_feed(U256::from(usd * 100_000_000))?));
    dollars.into_iter().filter_map(priced).collect()
}

/// An address for something whose place on Base does not matter.
pub(crate) fn spare_address(name: &str) -> Address {
    Address::from_word(keccak256(format!("gauntlet/replica/{name}")))
}

/// How much of the first replica release 1 could ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Tokens, feeds, Uniswap v3 and Aave.
    Core,
    /// And Morpho.
    Full,
}

/// Its name in release 1.
#[doc(hidden)]
pub type Edition = Extent;

impl Extent {
    pub fn recipe(self) -> Recipe {
        Recipe::new(1, |protocol| self == Self::Full && protocol == crate::morpho::NAME)
    }

    /// From the cache, or else fetched, built and cached now.
    pub fn load(self, cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
        self.recipe().load(cache_dir, |_| ())
    }
}

/// The core of the first replica.
pub fn load(cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
    Extent::Core.load(cache_dir)
}

/// Its contracts with no pools and empty reserves, for those who bring their own liquidity.
pub fn without_liquidity(cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
    Extent::Core.recipe().build(cache_dir, false, |_| ())
}
