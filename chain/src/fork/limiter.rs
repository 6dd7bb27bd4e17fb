//! The one pace that all workers keep towards a provider.
#![allow(clippy::disallowed_methods, reason = "pacing is in real time and never reaches an episode")]

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub(super) struct Limiter {
    /// The time that one call uses up; zero with no limit.
    interval: Duration,
    turns: Mutex<Turns>,
}

struct Turns {
    next: Instant,
    paused_until: Instant,
}

impl Limiter {
    pub fn new(calls_per_second: Option<u32>) -> Self {
        let interval = calls_per_second.and_then(|rate| Duration::from_secs(1).checked_div(rate));
        let now = Instant::now();
        Self {
            interval: interval.unwrap_or_default(),
            turns: Mutex::new(Turns { next: now, paused_until: now }),
        }
    }

    /// Waits until so many calls may be sent. Providers count each call in a batch.
    pub fn wait(&self, calls: usize) {
        loop {
            let turn = {
                let mut turns = self.turns.lock();
                let turn = turns.next.max(turns.paused_until).max(Instant::now());
                turns.next = turn + self.interval * calls as u32;
                turn
            };
            std::thread::sleep(turn.saturating_duration_since(Instant::now()));
            // Another worker may have been throttled meanwhile.
            if self.turns.lock().paused_until <= Instant::now() {
                return;
            }
        }
    }

    /// Holds everyone back, since a throttle is meant for all of them.
    pub fn pause(&self, length: Duration) {
        let mut turns = self.turns.lock();
        turns.paused_until = turns.paused_until.max(Instant::now() + length);
    }
}
