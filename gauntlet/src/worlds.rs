//! Opening the world that a scenario names, once however many scenarios name it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::B256;
use gauntlet_chain::fork::{Hints, Pin, ProviderPolicy, Upstream};
use gauntlet_chain::{FixedWorld, Fork, Head, World, WorldKind, state_file};
use gauntlet_episode::Needs;
use gauntlet_model::Problem;
use gauntlet_protocols::replica::{self, Recipe};
use gauntlet_scenarios::Scenario;

use crate::{Error, Options};

/// Not `Debug`: a URL may hold a key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Replica(Recipe),
    State(PathBuf),
    /// Offline, it needs no URL.
    Fork(Option<String>, Pin),
}

/// The error says why the world cannot be had.
pub(crate) type Reopen = Box<dyn Fn() -> Result<Arc<dyn World>, String> + Send + Sync>;

pub(crate) struct Worlds {
    cache_dir: PathBuf,
    options: Options,
    /// By URL, so that all blocks of one provider share one limiter.
    upstreams: BTreeMap<String, Arc<Upstream>>,
    open: BTreeMap<Source, Arc<dyn World>>,
    /// By block hash.
    forks: BTreeMap<B256, Arc<Fork>>,
}

impl Worlds {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let cache_dir = options.cache_dir.clone().map_or_else(gauntlet_setup::cache_dir, Ok)?;
        Ok(Self {
            cache_dir,
            options: options.clone(),
            upstreams: BTreeMap::new(),
            open: BTreeMap::new(),
            forks: BTreeMap::new(),
        })
    }

    /// Readies the replicas that these scenarios need, all at once.
    pub fn prepare<'a>(
        &self,
        scenarios: impl Iterator<Item = (&'a Scenario, &'a Needs)>,
    ) -> Result<(), Error> {
        let sources =
            scenarios.filter_map(|(scenario, needs)| source_of(scenario, needs, "".as_ref(), false).ok());
        let recipes: BTreeSet<_> = sources
            .filter_map(|source| if let Source::Replica(recipe) = source { Some(recipe) } else { None })
            .filter(|_| !self.options.offline)
            .collect();
        Ok(Recipe::prepare_all(&Vec::from_iter(recipes), &self.cache_dir, self.options.notify)?)
    }

    /// `folder` is what a state file's path is relative to.
    pub fn open(
        &mut self,
        scenario: &Scenario,
        needs: &Needs,
        folder: &Path,
    ) -> Result<Arc<dyn World>, Error> {
        let source = source_of(scenario, needs, folder, self.options.offline)?;
        if let Some(world) = self.open.get(&source) {
            return Ok(world.clone());
        }
        let world: Arc<dyn World> = match &source {
            Source::Replica(recipe) => Arc::new(self.replica(recipe)?),
            Source::State(path) => {
                let read = state_file::read(path);
                Arc::new(read.map_err(|error| Problem::new(error.to_string()).at("state").at("world"))?)
            }
            Source::Fork(url, pin) => self.fork(url.as_deref(), *pin)?,
        };
        self.open.insert(source, world.clone());
        Ok(world)
    }

    /// A way to open a stored episode's world again, should more of it be needed than was stored.
    pub fn reopener(&mut self, head: &Head, fork_url: Option<&str>) -> Result<Reopen, Error> {
        let upstream = fork_url
            .filter(|_| head.kind == WorldKind::Fork && !self.options.offline)
            .map(|url| self.upstream(url))
            .transpose()?;
        let head = head.clone();
        let cache_dir = self.cache_dir.clone();
        let offline = self.options.offline;
        Ok(Box::new(move || {
            let is_it = |world: &FixedWorld| world.head().hash == head.hash;
            let same = |world: Option<FixedWorld>, lacking: &str| {
                world.map(|world| Arc::new(world) as _).ok_or_else(|| lacking.to_owned())
            };
            match head.kind {
                WorldKind::Fork => Ok(Arc::new(
                    Fork::at(head.clone(), upstream.clone(), &cache_dir)
                        .map_err(|error| error.to_string())?,
                ) as _),
                WorldKind::State => same(
                    state_file::read(head.origin.as_ref()).ok().filter(is_it),
                    "its state file is gone or has changed",
                ),
                WorldKind::Replica => {
                    let recipes = Recipe::of_origin(&head.origin)
                        .into_iter()
                        .filter(|recipe| !offline || recipe.is_at_hand(&cache_dir));
                    same(
                        recipes.filter_map(|recipe| recipe.load(&cache_dir, |_| ()).ok()).find(is_it),
                        "that replica cannot be built here",
                    )
                }
            }
        }))
    }

    fn replica(&self, recipe: &Recipe) -> Result<FixedWorld, Error> {
        if self.options.offline && !recipe.is_at_hand(&self.cache_dir) {
            return Err(Error::CouldNotRun(
                "offline, and the replica is not in the cache; `gauntlet setup` builds it".to_owned(),
            ));
        }
        Ok(recipe.load(&self.cache_dir, self.options.notify)?)
    }

    fn fork(&mut self, url: Option<&str>, pin: Pin) -> Result<Arc<Fork>, Error> {
        let fork = match url.map(|url| self.upstream(url)).transpose()? {
            Some(upstream) if !self.options.offline => Fork::open(upstream, pin, &self.cache_dir)?,
            upstream => Fork::offline(pin, upstream.as_deref().map(Upstream::host), &self.cache_dir)?,
        };
        // A number and a date may name one block, whose slots are then fetched once.
        Ok(self
            .forks
            .entry(fork.head().hash)
            .or_insert_with(|| {
                fork.warnings().iter().for_each(|warning| self.options.warn(warning));
                Arc::new(fork)
            })
            .clone())
    }

    /// On a fork, fetches all that the scenario read the last time, and says where to note what it reads now.
    pub fn prefetch(&self, head: &Head, scenario: &str) -> Option<Hints> {
        let fork = self.forks.get(&head.hash).filter(|_| !self.options.offline)?;
        let hints = Hints::of(&self.cache_dir, head.chain_id, scenario);
        fork.prefetch(&hints.read());
        Some(hints)
    }

    fn upstream(&mut self, url: &str) -> Result<Arc<Upstream>, Error> {
        if let Some(upstream) = self.upstreams.get(url) {
            return Ok(upstream.clone());
        }
        let Options { rpc_rate, rpc_patience, notify, .. } = self.options;
        let policy = ProviderPolicy { rate: rpc_rate, patience: rpc_patience, ..ProviderPolicy::default() };
        let upstream = Arc::new(Upstream::new(url, policy)?.with_progress(notify));
        self.upstreams.insert(url.to_owned(), upstream.clone());
        Ok(upstream)
    }
}

fn source_of(scenario: &Scenario, needs: &Needs, folder: &Path, offline: bool) -> Result<Source, Problem> {
    let spec = &scenario.world;
    let pin = spec.block.map(|block| Pin::Number(block.0)).or(spec.date.map(|date| Pin::Time(date.0)));
    match (&spec.fork_url, &spec.state, pin) {
        (Some(url), ..) => Ok(Source::Fork(Some(url.clone()), pin.unwrap_or(Pin::Latest))),
        (None, None, Some(pin)) if offline => Ok(Source::Fork(None, pin)),
        (None, _, Some(_)) => Err(Problem::new("only a fork has a block to choose")
            .help("give an RPC with --fork-url, GAUNTLET_FORK_URL or `fork_url`")
            .at(if spec.block.is_some() { "block" } else { "date" })
            .at("world")),
        (None, Some(file), None) => Ok(Source::State(folder.join(file))),
        (None, None, None) if !replica::VERSIONS.contains(&scenario.replica()) => {
            let known = replica::VERSIONS.map(|version| version.to_string());
            Err(Problem::unknown("replica", &scenario.replica().to_string(), known).at("replica").at("world"))
        }
        (None, None, None) => Ok(Source::Replica(recipe_for(scenario.replica(), needs))),
    }
}

/// The first replica has only the optional parts that a scenario names. A later one has all that anything may touch.
fn recipe_for(version: u32, needs: &Needs) -> Recipe {
    Recipe::new(version, |protocol| match version {
        1 => needs.named.contains(protocol),
        _ if gauntlet_protocols::replica::ON_REQUEST.contains(&protocol) => needs.named.contains(protocol),
        _ => needs.touches_any_contract || needs.selection.protocols.contains(protocol),
    })
}
