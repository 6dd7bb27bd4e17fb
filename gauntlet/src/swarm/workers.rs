//! The threads that run episodes. Whatever goes wrong in an episode costs that episode alone.

use crate::course::Course;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gauntlet_agents::Stop;
use gauntlet_chain::ChainError;
use gauntlet_model::EpisodeRecord;
use gauntlet_model::text::panic_message;
use parking_lot::Mutex;

use super::RunOptions;
use super::outbox::Outbox;
use crate::episode::mark_stopped;
use crate::{Engine, Error, Stage};

/// How long past its time-out an episode has to stop by itself, before its worker is given up for lost.
const GRACE: Duration = Duration::from_secs(1);
/// For an episode whose anvil died.
const RETRIES: u32 = 3;
/// Deep calls in a script or a contract need more than the default.
const STACK_BYTES: usize = 16 << 20;

pub(super) struct Workers {
    pub outbox: Outbox,
    courses: Vec<Course>,
    /// For each course, the number of episodes in it and all before it.
    ends: Vec<u64>,
    engine: Engine,
    timeout: Duration,
    next: AtomicU64,
    /// The time of each running episode. Whoever takes one out of here reports it.
    running: Mutex<BTreeMap<u64, Stopwatch>>,
    dismissed: AtomicBool,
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

impl Workers {
    pub fn new(courses: Vec<Course>, options: &RunOptions) -> Self {
        let counts = courses.iter().map(|course| course.count());
        let ends = counts.scan(0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        Self {
            outbox: Outbox::default(),
            ends: ends.collect(),
            courses,
            engine: options.engine.clone(),
            timeout: options.timeout,
            next: AtomicU64::new(0),
            running: Mutex::default(),
            dismissed: AtomicBool::new(false),
        }
    }

    /// Starts more workers. Nothing waits for them to end, since one may be stuck in an agent's own code.
    pub fn hire(self: &Arc<Self>, count: usize) -> Result<(), Error> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count.max(1)).stack_size(STACK_BYTES);
        let pool = pool.thread_name(|index| format!("worker-{index}")).build();
        let pool = pool.map_err(|error| Error::CouldNotRun(format!("could not start workers: {error}")))?;
        let workers = self.clone();
        pool.spawn_broadcast(move |_| workers.work());
        Ok(())
    }

    pub fn dismiss(&self) {
        self.dismissed.store(true, Ordering::Relaxed);
        self.outbox.close();
    }

    /// Ends each episode that has not heeded its time-out, and hires a worker in place of its own.
    pub fn replace_stuck(self: &Arc<Self>) -> Result<(), Error> {
        let limit = self.timeout.saturating_add(GRACE);
        let stuck: Vec<_> =
            self.running.lock().extract_if(.., |_, stopwatch| stopwatch.is_past(limit)).collect();
        for (index, seed) in stuck.into_iter().filter_map(|(number, _)| self.job(number)) {
            self.outbox.put((index, self.stopped(index, seed, &Stop::TimedOut)));
            self.hire(1)?;
        }
        Ok(())
    }

    /// The course and seed of the run's nth episode.
    fn job(&self, number: u64) -> Option<(usize, u64)> {
        let index = self.ends.partition_point(|end| *end <= number);
        let course = self.courses.get(index)?;
        Some((index, course.seed(course.count() - (self.ends[index] - number))))
    }

    fn work(&self) {
        while self.outbox.has_room() {
            let number = self.next.fetch_add(1, Ordering::Relaxed);
            let Some((index, seed)) = self.job(number) else { return };
            let stopwatch = Stopwatch::start(self.courses[index].last());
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

    fn run(&self, index: usize, seed: u64, stopwatch: &Stopwatch) -> EpisodeRecord {
        let out_of_time = || stopwatch.is_past(self.timeout) || self.dismissed.load(Ordering::Relaxed);
        let attempt = || match self.courses[index].begin(seed, &self.engine) {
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

    fn stopped(&self, index: usize, seed: u64, stop: &Stop) -> EpisodeRecord {
        let mut record = self.courses[index].label.blank_record(seed, &self.engine);
        mark_stopped(&mut record, stop);
        record
    }
}
