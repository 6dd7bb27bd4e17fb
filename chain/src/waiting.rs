//! Measuring the real time that is spent waiting for a provider.

#![allow(clippy::disallowed_methods, reason = "it only puts off a time-out, and enters no episode")]

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Runs while anyone waits. Waits that overlap count once.
#[derive(Default)]
pub struct WaitClock(Mutex<Waits>);

#[derive(Default)]
struct Waits {
    waiters: usize,
    /// `None` while nobody waits.
    since: Option<Instant>,
    ended: Duration,
}

/// A wait, which lasts until this is dropped.
pub struct Waiting<'a>(&'a WaitClock);

impl WaitClock {
    pub fn start(&self) -> Waiting<'_> {
        let mut waits = self.0.lock();
        waits.waiters += 1;
        waits.since.get_or_insert_with(Instant::now);
        Waiting(self)
    }

    /// With the waits that have not ended.
    pub fn total(&self) -> Duration {
        let waits = self.0.lock();
        waits.ended + waits.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut waits = self.0.0.lock();
        waits.waiters -= 1;
        if waits.waiters == 0
            && let Some(since) = waits.since.take()
        {
            waits.ended += since.elapsed();
        }
    }
}
