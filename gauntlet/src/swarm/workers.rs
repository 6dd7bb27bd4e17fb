//! The threads that run episodes. Whatever goes wrong in an episode costs that episode alone.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gauntlet_agents::Stop;
use gauntlet_chain::ChainError;
use gauntlet_episode::{EpisodeTemplate, mark_stopped};
use gauntlet_model::CompleteRecord;
use gauntlet_model::text::panic_message;
use parking_lot::Mutex;

use super::RunOptions;
use super::outbox::Outbox;
use crate::{Engine, Error, Stage};

/// How long past its time-out an episode has to stop by itself, before its worker is given up for lost.
const GRACE: Duration = Duration::from_secs(1);
/// For an episode whose anvil died.
const RETRIES: u32 = 3;
/// Deep calls in a script or a contract need more than the default.
const STACK_BYTES: usize = 16 << 20;

pub(super) struct Workers {
    pub outbox: Outbox,
    templates: Vec<EpisodeTemplate>,
    /// For each template, the number of episodes in it and all before it.
    ends: Vec<u64>,
    engine: Engine,
    timeout: Duration,
    next: AtomicU64,
    /// The time of each running episode. Whoever takes one out of here reports it.
    running: Mutex<BTreeMap<u64, Stopwatch>>,
    is_stopped: AtomicBool,
}

/// An episode's real time, less that spent waiting for a provider, which is not its agents' doing.
#[derive(Clone)]
struct Stopwatch {
    began: Instant,
    stage: Arc<Stage>,
    waited_before: Duration,
}

impl Stopwatch {
    fn start(stage: &Arc<Stage>) -> Self {
        Self { began: Instant::now(), waited_before: stage.time_waited(), stage: stage.clone() }
    }

    fn is_past(&self, limit: Duration) -> bool {
        let elapsed = self.began.elapsed();
        // The first test spares the locks of the second.
        elapsed > limit
            && elapsed.saturating_sub(self.stage.time_waited().saturating_sub(self.waited_before)) > limit
    }
}

pub(crate) fn worker_pool(threads: usize) -> Result<rayon::ThreadPool, Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).stack_size(STACK_BYTES);
    let pool = pool.thread_name(|index| format!("worker-{index}")).build();
    pool.map_err(|error| Error::CouldNotRun(format!("could not start workers: {error}")))
}

impl Workers {
    pub fn new(templates: Vec<EpisodeTemplate>, options: &RunOptions) -> Self {
        let counts = templates.iter().map(|template| template.count());
        let ends = counts.scan(0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        Self {
            outbox: Outbox::default(),
            ends: ends.collect(),
            templates,
            engine: options.engine.clone(),
            timeout: options.timeout,
            next: AtomicU64::new(0),
            running: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// Starts more workers. Nothing waits for them to end, since one may be stuck in an agent's own code.
    pub fn spawn(self: &Arc<Self>, count: usize) -> Result<(), Error> {
        let pool = worker_pool(count)?;
        let workers = self.clone();
        pool.spawn_broadcast(move |_| workers.work());
        Ok(())
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.outbox.close();
    }

    /// Ends each episode that has not heeded its time-out, and hires a worker in place of its own.
    pub fn replace_stuck(self: &Arc<Self>) -> Result<(), Error> {
        let limit = self.timeout.saturating_add(GRACE);
        let stuck: Vec<_> =
            self.running.lock().extract_if(.., |_, stopwatch| stopwatch.is_past(limit)).collect();
        for (index, seed) in stuck.into_iter().filter_map(|(number, _)| self.job(number)) {
            self.outbox.put((index, self.stopped(index, seed, &Stop::TimedOut)));
            self.spawn(1)?;
        }
        Ok(())
    }

    /// The template and seed of the run's nth episode.
    fn job(&self, number: u64) -> Option<(usize, u64)> {
        let index = self.ends.partition_point(|end| *end <= number);
        let template = self.templates.get(index)?;
        Some((index, template.seed(template.count() - (self.ends[index] - number))))
    }

    fn work(&self) {
        while self.outbox.has_room() {
            let number = self.next.fetch_add(1, Ordering::Relaxed);
            let Some((index, seed)) = self.job(number) else { return };
            let stopwatch = Stopwatch::start(self.templates[index].last());
            self.running.lock().insert(number, stopwatch.clone());
            let record = catch_unwind(AssertUnwindSafe(|| self.run(index, seed, &stopwatch))).unwrap_or_else(
                |panic| {
                    let message = format!("Gauntlet panicked, which is a bug: {}", panic_message(&*panic));
                    self.stopped(index, seed, &ChainError::Engine(message).into())
                },
            );
            if self.running.lock().remove(&number).is_none() {
                return;
            }
            self.outbox.put((index, record));
        }
    }

    fn run(&self, index: usize, seed: u64, stopwatch: &Stopwatch) -> CompleteRecord {
        let out_of_time = || stopwatch.is_past(self.timeout) || self.is_stopped.load(Ordering::Relaxed);
        let attempt = || match self.templates[index].begin(seed, &self.engine) {
            Ok(episode) => episode.finish_within(&out_of_time),
            Err(error) => (self.stopped(index, seed, &error.clone().into()), Some(error.into())),
        };
        // An episode is a pure function, so starting afresh can send nothing twice.
        for _ in 0..RETRIES {
            match attempt() {
                (_, Some(Stop::Chain(ChainError::Died(_)))) => {}
                (record, _) => return record,
            }
        }
        attempt().0
    }

    fn stopped(&self, index: usize, seed: u64, stop: &Stop) -> CompleteRecord {
        let mut record = self.templates[index].label.blank_record(seed, &self.engine);
        mark_stopped(&mut record, stop);
        record.into()
    }
}
