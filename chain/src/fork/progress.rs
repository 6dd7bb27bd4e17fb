//! Telling the user how fetching goes, since a slow provider can take minutes.

use std::time::Duration;

use gauntlet_model::text::count;
use parking_lot::Mutex;

/// In time spent waiting. The gaps double up to the longest.
const FIRST_NEWS: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(10);

pub(super) struct Progress {
    notify: fn(&str),
    next_news: Mutex<Duration>,
}

impl Progress {
    pub fn new(notify: fn(&str)) -> Self {
        Self { notify, next_news: Mutex::new(FIRST_NEWS) }
    }

    /// Tells `news`, if enough waiting has gone by since the last.
    fn tell_if_due(&self, waited: Duration, news: impl FnOnce() -> String) {
        let mut next_news = self.next_news.lock();
        if waited >= *next_news {
            *next_news = waited + waited.min(LONGEST_GAP);
            (self.notify)(&news());
        }
    }

    pub fn answered(&self, host: &str, reads: u64, waited: Duration) {
        self.tell_if_due(waited, || {
            format!("Fetching from {host}: {} in {} s", count(reads, "read"), waited.as_secs())
        });
    }

    pub fn failed(&self, host: &str, reads: u64, waited: Duration, cause: &str) {
        self.tell_if_due(waited, || {
            let reads = count(reads, "read");
            format!("Fetching from {host}: {reads} in {} s, and retrying after {cause}", waited.as_secs())
        });
    }

    /// Announces a fetch that is large enough to be felt.
    pub fn expect(&self, host: &str, keys: usize) {
        if keys >= 200 {
            (self.notify)(&format!(
                "Fetching {} of state from {host}, which the cache then keeps",
                count(keys, "entry")
            ));
        }
    }
}
