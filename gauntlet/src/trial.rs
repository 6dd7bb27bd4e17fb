//! Running revisions of a scenario to see what comes of them, in parallel, with nothing stored.

use std::path::PathBuf;
use std::sync::Arc;

use gauntlet_agents::Outside;
use gauntlet_episode::{EpisodeTemplate, Extensions, StageContext};
use gauntlet_grimoire::Checker;
use gauntlet_model::{CompleteRecord, Problem};
use gauntlet_scenarios::Resolved;
use parking_lot::Mutex;
use rayon::ThreadPool;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::batch::{Compilations, Entry};
use crate::swarm::worker_pool;
use crate::{Engine, Episode, EpisodeRecord, Error, Gauntlet, Seeds, Setting, Stage};

/// Runs a stage's scenario under other settings, in the same world and on all cores. Its episodes are checked against
/// their properties, and are not stored.
///
/// ```no_run
/// # use gauntlet::{Document, Gauntlet, Options, Seeds, Trial};
/// let mut gauntlet = Gauntlet::new(Options::default())?;
/// let batch = gauntlet.prepare(&[Document::load("crash.toml".as_ref())?])?;
/// for stage in batch.stages() {
///     let deeper = ["events.0.shock.change=-50%".parse()?];
///     for episode in Trial::new(&gauntlet, stage)?.run(&deeper, Seeds(0..100))? {
///         println!("{}: {}", episode.seed, episode.status.as_str());
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Trial<'a> {
    extensions: &'a Extensions,
    outside: Arc<Outside>,
    original: Arc<Stage>,
    folder: PathBuf,
    pool: ThreadPool,
    checker: Mutex<(Checker, Compilations)>,
}

/// A revision that has been run.
pub(crate) struct Tried {
    /// As they are once read, without any file that is no longer named.
    pub settings: Value,
    pub record: EpisodeRecord,
}

impl<'a> Trial<'a> {
    pub fn new(gauntlet: &'a Gauntlet, stage: &Arc<Stage>) -> Result<Self, Error> {
        Ok(Self {
            extensions: &gauntlet.extensions,
            outside: gauntlet.outside.clone(),
            folder: stage.label.inputs.folder.clone(),
            original: stage.clone(),
            pool: worker_pool(std::thread::available_parallelism().map_or(1, usize::from))?,
            checker: Mutex::new((Checker::new()?, Compilations::default())),
        })
    }

    /// It asks no model and starts no program, as befits a stored episode, which may be a stranger's.
    pub(crate) fn sealed(self, trusts_python: bool) -> Self {
        Self { outside: Outside::sealed(trusts_python), ..self }
    }

    /// How many episodes it runs at once.
    pub(crate) fn width(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// An episode for each seed, in order, with `settings` applied as `--set` would apply them.
    pub fn run(&self, settings: &[Setting], seeds: Seeds) -> Result<Vec<EpisodeRecord>, Error> {
        let stage = self.stage(&self.revised(settings)?, json!({}))?;
        let episodes = self
            .pool
            .install(|| seeds.0.into_par_iter().map(|seed| finish(&stage, seed)).collect::<Result<_, _>>())?;
        self.check(&stage, episodes)
    }

    /// One episode for each whole set of settings, in order. An error is that set's alone.
    pub(crate) fn run_each(&self, revisions: &[Value], seed: u64) -> Vec<Result<Tried, Error>> {
        let try_one = |settings: &Value| {
            let stage = self.stage(settings, json!({}))?;
            let record = self.check(&stage, vec![finish(&stage, seed)?])?.remove(0);
            Ok(Tried { settings: stage.scenario().settings.clone(), record })
        };
        self.pool.install(|| revisions.par_iter().map(try_one).collect())
    }

    /// The whole of its stage's settings, with these changes.
    pub(crate) fn revised(&self, settings: &[Setting]) -> Result<Value, Problem> {
        let is_fixed =
            |key: &str| ["world", "seeds", "sweep"].contains(&key) || Resolved::is_fixed_at_opening(key);
        if let Some(Setting { path, .. }) = settings.iter().find(|setting| is_fixed(&setting.path.0[0])) {
            let problem = Problem::new(format!("a trial cannot change `{}`", path.0[0]));
            return Err(problem.help("prepare a batch with that setting, and try its stage").under(path));
        }
        applied(&self.original.scenario().settings, settings)
    }

    /// Whole settings, ready to be run elsewhere.
    pub(crate) fn entry(&self, settings: &Value, variant: Value) -> Result<Entry, Error> {
        let stage = self.stage(settings, variant)?;
        let (checker, compilations) = &mut *self.checker.lock();
        Ok(Entry {
            properties: compilations.of(checker, stage.scenario())?,
            template: EpisodeTemplate::of(stage),
        })
    }

    pub(crate) fn stage(&self, settings: &Value, variant: Value) -> Result<Arc<Stage>, Error> {
        let scenario = self.original.label.inputs.read_scenario(settings)?;
        let context = StageContext {
            extensions: self.extensions,
            outside: &self.outside,
            folder: &self.folder,
            stored: None,
        };
        Ok(Arc::new(Stage::new(scenario, variant, self.original.world.clone(), &context)?))
    }

    fn check(&self, stage: &Stage, mut episodes: Vec<CompleteRecord>) -> Result<Vec<EpisodeRecord>, Error> {
        let (checker, compilations) = &mut *self.checker.lock();
        let properties = compilations.of(checker, stage.scenario())?;
        let mut ended: Vec<_> = episodes.iter_mut().filter(|episode| episode.digest.is_some()).collect();
        checker.check(&properties, &mut ended)?;
        Ok(episodes.into_iter().map(|episode| episode.record).collect())
    }
}

fn finish(stage: &Arc<Stage>, seed: u64) -> Result<CompleteRecord, Error> {
    let (mut record, _) = Episode::new(stage.clone(), seed, &Engine::Embedded)?.finish_within(&|| false);
    // Properties tell episodes apart by their ids.
    record.id = format!("trial-{seed}");
    Ok(record)
}

/// Stored settings with changes made to them.
pub(crate) fn applied(stored: &Value, settings: &[Setting]) -> Result<Value, Problem> {
    let mut changed = stored.clone();
    for setting in settings {
        setting.apply(&mut changed).map_err(|problem| problem.moved_to_path(&setting.path))?;
        // A file that is named again is read again: it may have been mended since.
        if let (Some(name), Some(files)) =
            (setting.value.as_str(), changed.get_mut("files").and_then(Value::as_object_mut))
        {
            files.shift_remove(name);
        }
    }
    Ok(changed)
}
