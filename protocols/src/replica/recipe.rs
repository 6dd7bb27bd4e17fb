//! Which parts of which replica are wanted, and building or loading those.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gauntlet_chain::{Chain, Embedded, FixedWorld, Head, State, World, WorldKind};
use gauntlet_setup::Package;
use serde_json::Value;

use super::{Builder, Extent, ReplicaError, ReplicaPart, packages, system, tokens};

/// By version. Each is raised with every change to what is built, so that no older cache is used.
const BUILDS: [u32; 2] = [2, 2];
/// The origin that release 1 gave both its extents.
const FIRST_ORIGIN: &str = "version 2";

/// Told each thing that is being waited for.
type Notify = fn(&str);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    version: u32,
    /// The protocols whose optional parts it has.
    optional: BTreeSet<String>,
}

/// Each protocol's name and part.
fn parts_of(version: u32) -> impl Iterator<Item = (String, &'static ReplicaPart)> {
    crate::standard().into_iter().filter_map(move |plugin| {
        let part = plugin.replica.iter().find(|part| part.versions.contains(&version))?;
        Some((plugin.adapter.name().to_owned(), part))
    })
}

/// Returns what each part's source has compiled to.
fn prepare(
    parts: &[&ReplicaPart],
    is_at_hand: bool,
    cache_dir: &Path,
    notify: Notify,
) -> Result<Vec<Value>, ReplicaError> {
    if !is_at_hand {
        notify("Building the replica of Base from its npm packages. This happens once for each part.");
    }
    std::thread::scope(|scope| {
        let of_base = scope.spawn(|| install(of_base().collect(), "Base's own contracts", cache_dir, notify));
        let of_parts: Vec<_> =
            parts.iter().map(|part| scope.spawn(|| part.prepare(cache_dir, notify))).collect();
        joined(of_base)?;
        of_parts.into_iter().map(joined).collect()
    })
}

impl Recipe {
    /// The least of a version that has every protocol whose name `is_wanted` picks.
    pub fn new(version: u32, is_wanted: impl Fn(&str) -> bool) -> Self {
        let wanted = parts_of(version).filter(|(name, part)| part.is_optional && is_wanted(name));
        Self { version, optional: wanted.map(|(name, _)| name).collect() }
    }

    /// Those that a world with this origin may have been built from.
    pub fn of_origin(origin: &str) -> Vec<Self> {
        let Some(rest) = origin.strip_prefix("replica ") else {
            return vec![Extent::Core.recipe(), Extent::Full.recipe()];
        };
        let mut words = rest.split([' ', ',']);
        let version = words.next().and_then(|version| version.parse().ok());
        let known = version.filter(|version| super::VERSIONS.contains(version));
        known
            .map(|version| Self::new(version, |name| words.clone().any(|word| word == name)))
            .into_iter()
            .collect()
    }

    fn extent(&self) -> Option<Extent> {
        let is_released = self.version == 1 && self.optional.iter().all(|name| name == crate::morpho::NAME);
        is_released.then_some(if self.optional.is_empty() { Extent::Core } else { Extent::Full })
    }

    fn head(&self) -> Head {
        let listed = Vec::from_iter(self.optional.iter().map(String::as_str)).join(", ");
        let origin = match self.extent() {
            Some(_) => FIRST_ORIGIN.to_owned(),
            None if listed.is_empty() => format!("replica {}", self.version),
            None => format!("replica {} with {listed}", self.version),
        };
        Head { kind: WorldKind::Replica, ..Head::offline(&origin) }
    }

    fn cache_file(&self, cache_dir: &Path) -> PathBuf {
        let build = BUILDS[usize::from(self.version > 1)];
        let name = match self.extent() {
            Some(extent) => format!("v{build}-{extent:?}").to_lowercase(),
            None => self
                .optional
                .iter()
                .fold(format!("{}.{build}", self.version), |name, part| format!("{name}+{part}")),
        };
        cache_dir.join("replica").join(name + ".state")
    }

    fn parts(&self) -> Vec<&'static ReplicaPart> {
        let has = |(name, part): &(String, &ReplicaPart)| !part.is_optional || self.optional.contains(name);
        parts_of(self.version).filter(has).map(|(_, part)| part).collect()
    }

    /// Whether [`Recipe::load`] will need nothing from npm.
    pub fn is_at_hand(&self, cache_dir: &Path) -> bool {
        let mut packages = self.parts().into_iter().flat_map(ReplicaPart::all_packages).chain(of_base());
        self.cache_file(cache_dir).is_file() || packages.all(|package| package.folder(cache_dir).is_dir())
    }

    /// Fetches and compiles side by side what `load` would for each in turn.
    pub fn prepare_all(recipes: &[Self], cache_dir: &Path, notify: Notify) -> Result<(), ReplicaError> {
        let unbuilt = || recipes.iter().filter(|recipe| !recipe.is_at_hand(cache_dir));
        let mut parts: Vec<_> = unbuilt().flat_map(Self::parts).collect();
        parts.sort_by_key(|part| part.title);
        parts.dedup_by_key(|part| part.title);
        if !parts.is_empty() {
            prepare(&parts, false, cache_dir, notify)?;
        }
        Ok(())
    }

    /// From the cache, or else fetched, built and cached now.
    pub fn load(&self, cache_dir: &Path, notify: Notify) -> Result<FixedWorld, ReplicaError> {
        let path = self.cache_file(cache_dir);
        if let Some(world) = self.read_cache(&path) {
            return Ok(world);
        }
        let world = self.build(cache_dir, true, notify)?;
        let entries = world.state().to_entries().into_iter().map(|(key, value)| format!("{key} {value}\n"));
        let contents = format!("{}\n{}", world.head().hash, entries.collect::<String>());
        gauntlet_setup::write_atomically(&path, contents.as_bytes())
            .map_err(|error| ReplicaError::Build(format!("{}: {error}", path.display())))?;
        Ok(world)
    }

    pub(super) fn build(
        &self,
        cache_dir: &Path,
        has_liquidity: bool,
        notify: Notify,
    ) -> Result<FixedWorld, ReplicaError> {
        let parts = self.parts();
        let compiled = prepare(&parts, self.is_at_hand(cache_dir), cache_dir, notify)?;

        let chain = Embedded::new(Arc::new(FixedWorld::new(self.head(), State::default())));
        let mut builder =
            Builder { chain, cache_dir: cache_dir.to_owned(), version: self.version, compiled: Value::Null };
        system::deploy(&mut builder)?;
        tokens::deploy(&mut builder)?;
        let (optional, core): (Vec<_>, Vec<_>) =
            parts.into_iter().zip(compiled).partition(|(part, _)| part.is_optional);
        for group in [core].into_iter().chain(optional.into_iter().map(|part| vec![part])) {
            let fills: Vec<_> = group.iter().map(|(part, _)| part.add_liquidity).collect();
            for (part, compiled) in group {
                builder.compiled = compiled;
                (part.deploy)(&mut builder)?;
            }
            fills.into_iter().filter(|_| has_liquidity).try_for_each(|fill| fill(&mut builder))?;
        }
        Ok(FixedWorld::new(self.head(), builder.chain.changes()?))
    }

    /// `None` if the file is absent, or does not have the hash on its first line.
    fn read_cache(&self, path: &Path) -> Option<FixedWorld> {
        let contents = std::fs::read_to_string(path).ok()?;
        let mut lines = contents.lines();
        let hash = lines.next()?;
        let mut state = State::default();
        for line in lines {
            let (key, value) = line.split_once(' ')?;
            state.insert_entry(key, value)?;
        }
        Some(FixedWorld::new(self.head(), state)).filter(|world| world.head().hash.to_string() == hash)
    }
}

impl ReplicaPart {
    fn all_packages(&self) -> Vec<Package> {
        let mut packages: Vec<_> = self.packages.iter().map(|artifacts| artifacts.package).collect();
        if let Some(source) = self.source {
            packages.extend(source.packages.iter().map(|(_, package)| *package).chain([source.compiler.0]));
        }
        packages
    }

    /// Fetches it, and compiles any source.
    fn prepare(&self, cache_dir: &Path, notify: Notify) -> Result<Value, ReplicaError> {
        install(self.all_packages(), self.title, cache_dir, notify)?;
        let announce = || notify(&format!("  compiling {}, which takes about 20 seconds", self.title));
        self.source.map_or(Ok(Value::Null), |source| source.compile(cache_dir, announce))
    }
}

fn of_base() -> impl Iterator<Item = Package> {
    packages::OF_BASE.iter().map(|artifacts| artifacts.package)
}

fn install(
    mut packages: Vec<Package>,
    title: &str,
    cache_dir: &Path,
    notify: Notify,
) -> Result<(), ReplicaError> {
    packages.retain(|package| !package.folder(cache_dir).is_dir());
    if packages.is_empty() {
        return Ok(());
    }
    std::thread::scope(|scope| {
        let installs: Vec<_> =
            packages.iter().map(|package| scope.spawn(|| Ok(package.install(cache_dir)?))).collect();
        installs.into_iter().try_for_each(|install| joined(install).map(drop))
    })?;
    notify(&format!("  fetched {title}"));
    Ok(())
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<Result<T, ReplicaError>>) -> Result<T, ReplicaError> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
