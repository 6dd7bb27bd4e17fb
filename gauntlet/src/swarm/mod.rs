//! The swarm: workers run episodes, and the calling thread checks and stores them.
#![allow(
    clippy::disallowed_methods,
    reason = "real time names runs and ends stuck episodes, and enters none"
)]

mod logs;
mod outbox;
mod picking;
mod store;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gauntlet_episode::EpisodeTemplate;
use gauntlet_model::limits::MAX_WORKERS;
use gauntlet_model::{CompleteRecord, EpisodeRecord};
use gauntlet_reports::{Summary, Verdict};

pub(crate) use self::outbox::Finished;
pub use self::picking::Resume;
pub(crate) use self::store::{Store, check, episode_id, new_reads, new_run, stored_inputs};
use self::workers::Workers;
pub(crate) use self::workers::worker_pool;
use crate::{Batch, Engine, Error};

/// Finished episodes wait no longer than this to be committed, and failures to be told.
const COMMIT_EVERY: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct RunOptions {
    /// The grimoire. Logs of failed episodes go in `gauntlet-logs` beside it.
    pub db: PathBuf,
    /// By default, one for each core.
    pub workers: Option<usize>,
    /// Real time allowed for one episode.
    pub timeout: Duration,
    pub engine: Engine,
    /// What to store as the run's command. URLs in it lose their keys.
    pub command: String,
    /// Once this is set, the run stores what has finished and ends.
    pub stop: Arc<AtomicBool>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            db: "grimoire.duckdb".into(),
            workers: None,
            timeout: Duration::from_secs(300),
            engine: Engine::default(),
            command: String::new(),
            stop: Arc::default(),
        }
    }
}

/// Follows a run. `()` is one that does nothing.
pub trait Observer {
    /// An episode has been checked and stored. One that did not pass has a log file.
    fn stored(&mut self, _episode: &EpisodeRecord, _log: Option<&Path>) {}
}

impl Observer for () {}

impl Batch {
    /// Checks and stores an episode of its first variant that was run elsewhere.
    pub(crate) fn keep(
        mut self,
        episode: CompleteRecord,
        options: &RunOptions,
        observer: &mut dyn Observer,
    ) -> Result<Verdict, Error> {
        self.entries[0].template.picked = Some([episode.seed].into());
        let mut store = Store::open(self, options)?;
        store.keep(vec![(0, episode)], observer)?;
        Ok(store.close(0))
    }

    /// As [`Batch::judge`], with the caveats told as warnings.
    pub fn run(self, options: &RunOptions, observer: &mut dyn Observer) -> Result<Summary, Error> {
        let notify = self.notify;
        let verdict = self.judge(options, observer)?;
        verdict
            .caveats
            .iter()
            .for_each(|caveats| notify(&format!("warning: {}: {caveats}", caveats.scenario)));
        Ok(verdict.summary)
    }

    /// Runs every seed of every variant into the grimoire.
    pub fn judge(mut self, options: &RunOptions, observer: &mut dyn Observer) -> Result<Verdict, Error> {
        self.give_up_other_engines(&options.engine);
        options.worker_count()?;
        let templates = self.entries.iter().map(|entry| entry.template.clone()).collect();
        let mut store = Store::open(self, options)?;
        let stored = run_all(templates, options, |group| store.keep(group, observer));
        let rest = |error| {
            Error::CouldNotRun(format!("{error}. Earlier episodes are stored, and --resume runs the rest"))
        };
        stored.map(|left| store.close(left)).map_err(rest)
    }
}

impl RunOptions {
    pub(crate) fn worker_count(&self) -> Result<usize, Error> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let wanted = Some(self.workers.unwrap_or(cores)).filter(|wanted| (1..=MAX_WORKERS).contains(wanted));
        wanted.ok_or_else(|| {
            Error::BadInput(format!("the number of workers is from 1 to the limit of {MAX_WORKERS}"))
        })
    }
}

/// Gives `take` the templates' episodes in groups, as they finish. Tells how many were not run, if it was stopped.
pub(crate) fn run_all(
    templates: Vec<EpisodeTemplate>,
    options: &RunOptions,
    mut take: impl FnMut(Vec<Finished>) -> Result<(), Error>,
) -> Result<u64, Error> {
    let mut left: u64 = templates.iter().map(EpisodeTemplate::count).sum();
    let mut is_stopping = false;
    let workers = Arc::new(Workers::new(templates, options));
    let taken = workers.spawn(options.worker_count()?.min(left as usize)).and_then(|()| {
        while left > 0 && !is_stopping {
            is_stopping = options.stop.load(Ordering::Relaxed);
            let patience = if is_stopping { Duration::ZERO } else { COMMIT_EVERY };
            let group = workers.outbox.collect(patience, left as usize);
            left -= group.len() as u64;
            take(group)?;
            workers.replace_stuck()?;
        }
        Ok(left)
    });
    workers.stop();
    taken
}
