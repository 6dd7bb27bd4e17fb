//! The replica: Base's main protocols, built offline from their published bytecode at their real addresses.

mod builder;
pub(crate) mod packages;
mod system;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::{Address, U256, address, keccak256};
use gauntlet_chain::{Chain, ChainError, Embedded, FixedWorld, Head, State, World, WorldKind};
use gauntlet_defi::Prices;
use gauntlet_defi::token::{CBBTC, USDC, WETH, WSTETH};
use gauntlet_model::Price;
use gauntlet_setup::SetupError;

pub(crate) use self::builder::Builder;
use self::packages::Artifacts;
pub use crate::multicall::MULTICALL3;

/// Raised with every change to what is built, so that no older cache is used. It is part of the world's name.
const BUILD: u32 = 2;

/// Owns and governs every contract.
pub const ADMIN: Address = address!("0x00000000000000000000000000000000006a0005");
/// Holds all the liquidity that the replica opens with.
pub const LIQUIDITY_PROVIDER: Address = address!("0x00000000000000000000000000000000006a0006");

/// The values that a scenario's `world.replica` may have.
pub const VERSIONS: [u32; 1] = [1];

type BuildStep = fn(&mut Builder) -> Result<(), ReplicaError>;

/// What one protocol puts in the replica.
pub(crate) struct ReplicaPart {
    pub packages: &'static [&'static Artifacts],
    pub deploy: BuildStep,
    /// It comes after every quick part has been deployed.
    pub add_liquidity: BuildStep,
    /// For a part that is slow to build, and so is only in the full replica: what to tell whoever waits for it.
    pub slow_notice: Option<&'static str>,
}

/// Each protocol's name and part.
fn parts() -> impl Iterator<Item = (String, ReplicaPart)> {
    crate::standard()
        .into_iter()
        .filter_map(|plugin| Some((plugin.adapter.name().to_owned(), plugin.replica?)))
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
    let dollars = [(WETH, 3_000u64), (USDC, 1), (CBBTC, 90_000), (WSTETH, 3_660)];
    let priced = |(token, usd)| Some((token, Price::from_feed(U256::from(usd * 100_000_000))?));
    dollars.into_iter().filter_map(priced).collect()
}

/// An address for something whose place on Base does not matter.
pub(crate) fn spare_address(name: &str) -> Address {
    Address::from_word(keccak256(format!("gauntlet/replica/{name}")))
}

/// How much of the replica is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Tokens, feeds, and the protocols that are published as bytecode.
    Core,
    /// And those that must be compiled.
    Full,
}

/// Its name in release 1.
#[doc(hidden)]
pub type Edition = Extent;

impl Extent {
    /// The least that has every protocol whose name `is_wanted` picks.
    pub fn with(is_wanted: impl Fn(&str) -> bool) -> Self {
        if parts().any(|(name, part)| part.slow_notice.is_some() && is_wanted(&name)) {
            Self::Full
        } else {
            Self::Core
        }
    }

    /// What to tell whoever waits for it to be built.
    pub fn notice(self) -> &'static str {
        let slow = parts().find_map(|(_, part)| part.slow_notice).filter(|_| self == Self::Full);
        slow.unwrap_or("Building the replica of Base from its npm packages. This happens once.")
    }

    /// Whether [`Extent::load`] will find it ready, and so need neither npm nor a wait.
    pub fn is_cached(self, cache_dir: &Path) -> bool {
        self.cache_file(cache_dir).is_file()
    }

    /// From the cache, or else fetched, built and cached now.
    pub fn load(self, cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
        let path = self.cache_file(cache_dir);
        if let Some(world) = read_cache(&path) {
            return Ok(world);
        }
        let world = build(cache_dir, Some(self))?;
        let entries = world.state().to_entries().into_iter().map(|(key, value)| format!("{key} {value}\n"));
        let contents = format!("{}\n{}", world.head().hash, entries.collect::<String>());
        gauntlet_setup::write_atomically(&path, contents.as_bytes())
            .map_err(|error| ReplicaError::Build(format!("{}: {error}", path.display())))?;
        Ok(world)
    }

    fn cache_file(self, cache_dir: &Path) -> PathBuf {
        cache_dir.join("replica").join(format!("v{BUILD}-{self:?}.state").to_lowercase())
    }
}

/// The core of the replica.
pub fn load(cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
    Extent::Core.load(cache_dir)
}

/// The replica's contracts with no pools and empty reserves, for those who bring their own liquidity.
pub fn without_liquidity(cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
    build(cache_dir, None)
}

/// With no `extent`, it has the core's contracts and no liquidity.
fn build(cache_dir: &Path, extent: Option<Extent>) -> Result<FixedWorld, ReplicaError> {
    let (slow, quick): (Vec<_>, Vec<_>) =
        parts().map(|(_, part)| part).partition(|part| part.slow_notice.is_some());
    let mut steps: Vec<BuildStep> = vec![system::deploy, tokens::deploy];
    steps.extend(quick.iter().map(|part| part.deploy));
    if extent.is_some() {
        steps.extend(quick.iter().map(|part| part.add_liquidity));
    }
    if extent == Some(Extent::Full) {
        steps.extend(slow.iter().flat_map(|part| [part.deploy, part.add_liquidity]));
    }
    std::thread::scope(|scope| {
        let packages = packages::OF_BASE.iter().chain(quick.iter().flat_map(|part| part.packages));
        let installs: Vec<_> =
            packages.map(|artifacts| scope.spawn(|| artifacts.package.install(cache_dir))).collect();
        installs
            .into_iter()
            .filter_map(|install| install.join().ok())
            .try_for_each(|installed| installed.map(drop))
    })?;
    let chain = Embedded::new(Arc::new(FixedWorld::new(head(), State::default())));
    let mut builder = Builder { chain, cache_dir: cache_dir.to_owned() };
    for step in steps {
        step(&mut builder)?;
    }
    Ok(FixedWorld::new(head(), builder.chain.changes()?))
}

fn head() -> Head {
    Head { kind: WorldKind::Replica, ..Head::offline(&format!("version {BUILD}")) }
}

/// `None` if the file is absent, or does not have the hash on its first line.
fn read_cache(path: &Path) -> Option<FixedWorld> {
    let contents = std::fs::read_to_string(path).ok()?;
    let mut lines = contents.lines();
    let hash = lines.next()?;
    let mut state = State::default();
    for line in lines {
        let (key, value) = line.split_once(' ')?;
        state.insert_entry(key, value)?;
    }
    Some(FixedWorld::new(head(), state)).filter(|world| world.head().hash.to_string() == hash)
}
