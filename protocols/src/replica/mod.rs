//! The replica: Base's main protocols, built offline from their published bytecode at their real addresses.

mod builder;
pub(crate) mod packages;
mod system;
mod tokens;

use crate::morpho;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::{Address, U256, address, keccak256};
use gauntlet_chain::{Chain, ChainError, Embedded, FixedWorld, Head, State, World, WorldKind};
use gauntlet_model::Price;
use gauntlet_setup::SetupError;

pub(crate) use self::builder::Builder;
use crate::token::{CBBTC, USDC, WETH, WSTETH};
use crate::{Prices, aave, uniswap};

/// Raised with every change to what is built, so that no older cache is used.
const VERSION: u32 = 2;

pub const MULTICALL3: Address = address!("0xcA11bde05977b3631167028862bE2a173976CA11");
/// Owns and governs every contract.
pub const ADMIN: Address = address!("0x00000000000000000000000000000000006a0005");
/// Holds all the liquidity that the replica opens with.
pub const LIQUIDITY_PROVIDER: Address = address!("0x00000000000000000000000000000000006a0006");

type Part = fn(&mut Builder) -> Result<(), ReplicaError>;
const CONTRACTS: [Part; 4] =
    [system::deploy, tokens::deploy, uniswap::replica::deploy, aave::replica::deploy];
const LIQUIDITY: [Part; 2] = [uniswap::replica::add_liquidity, aave::replica::add_liquidity];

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
pub enum Edition {
    /// Tokens, Uniswap, Aave and feeds.
    Core,
    /// And Morpho with its vault, which take half a minute to compile.
    Full,
}

impl Edition {
    /// Whether [`Edition::load`] will find it ready, and so need neither npm nor a wait.
    pub fn is_cached(self, cache_dir: &Path) -> bool {
        self.cache_file(cache_dir).is_file()
    }

    /// From the cache, or else fetched, built and cached now.
    pub fn load(self, cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
        let path = self.cache_file(cache_dir);
        if let Some(world) = read_cache(&path) {
            return Ok(world);
        }
        let slow: &[Part] = if self == Self::Full { &[morpho::replica::deploy] } else { &[] };
        let world = build(cache_dir, CONTRACTS.iter().chain(&LIQUIDITY).chain(slow))?;
        let entries = world.state().to_entries().into_iter().map(|(key, value)| format!("{key} {value}\n"));
        let contents = format!("{}\n{}", world.head().hash, entries.collect::<String>());
        gauntlet_setup::write_atomically(&path, contents.as_bytes())
            .map_err(|error| ReplicaError::Build(format!("{}: {error}", path.display())))?;
        Ok(world)
    }

    fn cache_file(self, cache_dir: &Path) -> PathBuf {
        cache_dir.join("replica").join(format!("v{VERSION}-{self:?}.state").to_lowercase())
    }
}

/// The core of the replica.
pub fn load(cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
    Edition::Core.load(cache_dir)
}

/// The replica's contracts with no pools and empty reserves, for those who bring their own liquidity.
pub fn without_liquidity(cache_dir: &Path) -> Result<FixedWorld, ReplicaError> {
    build(cache_dir, CONTRACTS.iter())
}

fn build<'a>(cache_dir: &Path, parts: impl Iterator<Item = &'a Part>) -> Result<FixedWorld, ReplicaError> {
    std::thread::scope(|scope| {
        let installs = packages::ALL.map(|artifacts| scope.spawn(|| artifacts.package.install(cache_dir)));
        installs
            .into_iter()
            .filter_map(|install| install.join().ok())
            .try_for_each(|installed| installed.map(drop))
    })?;
    let chain = Embedded::new(Arc::new(FixedWorld::new(head(), State::default())));
    let mut builder = Builder { chain, cache_dir: cache_dir.to_owned() };
    for part in parts {
        part(&mut builder)?;
    }
    Ok(FixedWorld::new(head(), builder.chain.changes()?))
}

fn head() -> Head {
    Head { kind: WorldKind::Replica, ..Head::offline(&format!("version {VERSION}")) }
}

/// Nothing if the file is absent, or does not have the hash on its first line.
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
