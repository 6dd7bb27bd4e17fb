//! From scenario documents to a checked batch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::B256;
use gauntlet_agents::{Agent, Outside, OutsideOptions};
use gauntlet_chain::Recording;
use gauntlet_chain::fork::{Hints, ProviderPolicy};
use gauntlet_episode::{EpisodeTemplate, Extensions, Needs, StageContext};
use gauntlet_grimoire::{Checker, Compiled};
use gauntlet_model::limits::MAX_EPISODES;
use gauntlet_model::record::Property;
use gauntlet_model::text::{count, printable};
use gauntlet_model::{EpisodeRecord, Problem, from_value};
use gauntlet_protocols::Plugin;
use gauntlet_scenarios::{Document, Scenario, Variant};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::worlds::Worlds;
use crate::{Error, Stage, extensions};

/// How worlds are opened.
#[derive(Clone)]
pub struct Options {
    /// By default `GAUNTLET_CACHE_DIR`, or else the platform's cache folder.
    pub cache_dir: Option<PathBuf>,
    /// Never opens a connection: forks come from the cache alone.
    pub offline: bool,
    /// Where to fetch what a stored episode on a fork did not read, for a branch or a shrink of it.
    pub fork_url: Option<String>,
    /// How models, MCP servers and the user are asked.
    pub outside: OutsideOptions,
    /// Calls a second to an RPC provider, over all workers.
    pub rpc_rate: Option<u32>,
    /// How long to keep retrying an RPC provider that does not answer.
    pub rpc_patience: Duration,
    /// Gets warnings, and news of slow set-up. By default they go to stderr.
    pub notify: fn(&str),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cache_dir: None,
            offline: false,
            fork_url: None,
            outside: OutsideOptions::default(),
            rpc_rate: None,
            rpc_patience: ProviderPolicy::default().patience,
            notify: |notice| eprintln!("{}", printable(notice)),
        }
    }
}

impl Options {
    pub(crate) fn warn(&self, warning: &str) {
        (self.notify)(&format!("warning: {warning}"));
    }
}

/// The way in: it opens worlds, knows the agents and protocols, and checks scenarios against them.
pub struct Gauntlet {
    pub(crate) options: Options,
    pub(crate) worlds: Worlds,
    pub(crate) extensions: Extensions,
    pub(crate) outside: Arc<Outside>,
}

/// Scenarios that are known to be sound, ready to run.
pub struct Batch {
    pub(crate) entries: Vec<Entry>,
    pub(crate) checker: Checker,
    pub(crate) readings: Readings,
    /// Stored episodes that stand for some of its own, each with the index of its entry.
    pub(crate) adopted: Vec<(usize, EpisodeRecord)>,
    /// For a shard, how many episodes the whole batch has, by the id of their inputs.
    pub(crate) in_all_shards: BTreeMap<String, u64>,
    pub(crate) part_of: Option<Whole>,
    pub(crate) notify: fn(&str),
}

/// The run that a worker's batch is a part of.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Whole {
    pub run_id: String,
    /// Its index there of the part's first entry.
    pub first_entry: usize,
}

/// By scenario and world: what has been read, and on a fork where to note that for the next run.
pub(crate) type Readings = BTreeMap<(String, B256), (Arc<Recording>, Option<Hints>)>;

/// One variant of one scenario.
#[derive(Clone)]
pub(crate) struct Entry {
    pub template: EpisodeTemplate,
    pub properties: Arc<[Compiled]>,
}

impl Gauntlet {
    pub fn new(options: Options) -> Result<Self, Error> {
        Ok(Self {
            worlds: Worlds::new(&options)?,
            outside: Outside::open(options.outside),
            options,
            extensions: extensions::standard()?,
        })
    }

    /// Lets scenarios say `builtin = "NAME"` for an agent of your own, which is read from its `params`.
    #[must_use]
    pub fn with_agent<A: Agent + DeserializeOwned + 'static>(mut self, name: &str) -> Self {
        self.extensions.add_custom_agent(name, |params| Ok(Box::new(from_value::<A>(params)?)));
        self
    }

    /// Lets scenarios use a protocol of your own: see [`protocol`](crate::protocol). Fails if it, or one of its tools,
    /// events or builtins, has a name that is taken.
    pub fn with_protocol(mut self, plugin: Plugin) -> Result<Self, Error> {
        extensions::add(&mut self.extensions, plugin)?;
        Ok(self)
    }

    /// For staging a scenario that lies in `folder`, with its agents free to ask the outside.
    pub(crate) fn context<'a>(&'a self, folder: &'a Path) -> StageContext<'a> {
        StageContext { extensions: &self.extensions, outside: &self.outside, folder, stored: None }
    }

    /// Checks every variant of every document. All that needs no world is checked before any is opened.
    pub fn prepare(&mut self, documents: &[Document]) -> Result<Batch, Error> {
        let checker = Checker::new()?;
        let mut checked = Vec::new();
        let mut files = BTreeMap::new();
        for (index, document) in documents.iter().enumerate() {
            let mut compiled = Compilations::default();
            for variant in document.variants()? {
                let name = &variant.scenario.name;
                if let Some(other) = files.insert(name.clone(), index).filter(|other| *other != index) {
                    let problem = Problem::new(format!("{} is also named `{name}`", documents[other].file));
                    return Err(document
                        .locate(problem.help("give each scenario a `name` of its own").at("name"))
                        .into());
                }
                let locate = |problem| variant.locate(document, problem);
                let properties = compiled.of(&checker, &variant.scenario).map_err(locate)?;
                let needs = Needs::of(&variant.scenario, &self.extensions, None).map_err(locate)?;
                checked.push((document, variant, properties, needs));
            }
        }
        let episodes: u64 = checked.iter().map(|(_, variant, ..)| variant.scenario.seeds.count()).sum();
        if episodes > MAX_EPISODES {
            let (has, limit) = (count(episodes, "episode"), count(MAX_EPISODES, "episode"));
            return Err(Error::BadInput(format!("{has} is over the limit of {limit} in a run")));
        }

        self.worlds.prepare(checked.iter().map(|(_, variant, _, needs)| (&variant.scenario, needs)))?;
        let mut entries = Vec::<Entry>::new();
        let mut warned = BTreeSet::new();
        let mut readings = Readings::new();
        for (document, mut variant, properties, needs) in checked {
            if let Some(Entry { template, .. }) = entries.last() {
                let last = template.last().scenario();
                if last.world == variant.scenario.world {
                    variant.scenario.borrow_chain_history(last);
                }
            }
            let stage =
                self.stage(document, &variant, &needs, &mut readings).map_err(|error| match error {
                    Error::Problem(problem) => variant.locate(document, problem).into(),
                    other => other,
                })?;
            for warning in
                stage.warnings().iter().map(|warning| format!("{}: {warning}", variant.scenario.name))
            {
                if warned.insert(warning.clone()) {
                    self.options.warn(&warning);
                }
            }
            entries.push(Entry { template: EpisodeTemplate::of(Arc::new(stage)), properties });
        }
        Ok(Batch { readings, ..Batch::of(entries, checker, &self.options) })
    }

    fn stage(
        &mut self,
        document: &Document,
        variant: &Variant,
        needs: &Needs,
        readings: &mut Readings,
    ) -> Result<Stage, Error> {
        let scenario = &variant.scenario;
        let world = self.worlds.open(scenario, needs, &document.folder)?;
        let folder =
            &std::path::absolute(document.folder.join(".")).map_err(Error::file(&document.folder))?;
        let (recording, _) =
            readings.entry((scenario.name.clone(), world.head().hash)).or_insert_with(|| {
                let hints = self.worlds.prefetch(world.head(), &scenario.name);
                (Arc::new(Recording::new(world)), hints)
            });
        Ok(Stage::new(
            scenario.clone(),
            Value::Object(variant.settings()),
            recording.clone(),
            &self.context(folder),
        )?)
    }
}

/// A sweep seldom changes the properties, and compiling one takes milliseconds.
#[derive(Default)]
pub(crate) struct Compilations {
    last: Option<Compilation>,
}

struct Compilation {
    properties: Vec<Property>,
    agents: Vec<String>,
    compiled: Arc<[Compiled]>,
}

impl Compilations {
    pub fn of(&mut self, checker: &Checker, scenario: &Scenario) -> Result<Arc<[Compiled]>, Problem> {
        if let Some(last) = &self.last
            && last.properties == scenario.properties
            && last.agents.iter().eq(scenario.agents.keys())
        {
            return Ok(last.compiled.clone());
        }
        let compiled = compile(checker, scenario)?;
        self.last = Some(Compilation {
            properties: scenario.properties.clone(),
            agents: scenario.agents.keys().cloned().collect(),
            compiled: compiled.clone(),
        });
        Ok(compiled)
    }
}

pub(crate) fn compile(checker: &Checker, scenario: &Scenario) -> Result<Arc<[Compiled]>, Problem> {
    let agents: Vec<_> = scenario.agents.keys().map(String::as_str).collect();
    let compiled = scenario.properties.iter().map(|property| {
        checker.compile(property, &agents).map_err(|problem| problem.at(&property.name).at("properties"))
    });
    compiled.collect()
}

impl Batch {
    pub(crate) fn of(entries: Vec<Entry>, checker: Checker, options: &Options) -> Self {
        Self {
            entries,
            checker,
            readings: Readings::new(),
            adopted: Vec::new(),
            in_all_shards: BTreeMap::new(),
            part_of: None,
            notify: options.notify,
        }
    }

    /// A stage for each variant of each scenario, in order.
    pub fn stages(&self) -> impl Iterator<Item = &Arc<Stage>> {
        self.entries.iter().map(|entry| entry.template.last())
    }

    pub fn episode_count(&self) -> u64 {
        self.entries.iter().map(|entry| entry.template.count()).sum()
    }

    /// Each world that it uses, described once.
    pub fn worlds(&self) -> Vec<&gauntlet_chain::Head> {
        let mut heads = Vec::new();
        for head in self.stages().map(|stage| stage.head()) {
            if !heads.contains(&head) {
                heads.push(head);
            }
        }
        heads
    }
}
