//! Finished episodes on their way to the grimoire.

use std::time::Duration;

use gauntlet_model::CompleteRecord;
use parking_lot::{Condvar, Mutex};

/// Past this many rows workers wait for the writer, which bounds memory however fast they are.
const MAX_ROWS: usize = 400_000;
/// While the writer has more than this in hand, which takes a very large episode, no other is begun.
const MAX_ROWS_IN_HAND: usize = 4 * MAX_ROWS;
/// So much text counts as a row.
const BYTES_A_ROW: usize = 400;

/// An episode, with the index of its stage.
pub(crate) type Finished = (usize, CompleteRecord);

#[derive(Default)]
pub(super) struct Outbox {
    waiting: Mutex<Waiting>,
    filled: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct Waiting {
    episodes: Vec<Finished>,
    rows: usize,
    /// Those that the writer last took, until it comes for more.
    rows_in_hand: usize,
    /// The writer is woken once there are this many episodes.
    awaited: usize,
    closed: bool,
}

impl Waiting {
    fn is_full(&self) -> bool {
        self.rows >= MAX_ROWS || self.rows_in_hand >= MAX_ROWS_IN_HAND
    }

    fn is_ready(&self) -> bool {
        self.episodes.len() >= self.awaited || self.rows >= MAX_ROWS / 2
    }
}

impl Outbox {
    /// Never waits.
    pub fn put(&self, finished: Finished) {
        let history = &finished.1.history;
        let of_text = history.text_bytes() / BYTES_A_ROW;
        let mut waiting = self.waiting.lock();
        waiting.rows += of_text;
        waiting.rows +=
            10 + history.prices.len() + history.pools.len() + history.holdings.len() + 3 * history.logs.len();
        waiting.rows +=
            history.marks.len() + history.tool_calls.len() + history.events.len() + history.metrics.len();
        waiting.rows += history.llm_calls.iter().map(|call| call.request.len() / 100).sum::<usize>();
        waiting.episodes.push(finished);
        if waiting.is_ready() {
            self.filled.notify_one();
        }
    }

    /// Waits until there is room for more. False if no more are wanted.
    pub fn has_room(&self) -> bool {
        let mut waiting = self.waiting.lock();
        self.emptied.wait_while(&mut waiting, |waiting| waiting.is_full() && !waiting.closed);
        !waiting.closed
    }

    /// Takes all that there is after `patience`, or sooner if `awaited` episodes or many rows are there.
    pub fn collect(&self, patience: Duration, awaited: usize) -> Vec<Finished> {
        let mut waiting = self.waiting.lock();
        (waiting.awaited, waiting.rows_in_hand) = (awaited, 0);
        self.emptied.notify_all();
        self.filled.wait_while_for(&mut waiting, |waiting| !waiting.is_ready(), patience);
        waiting.rows_in_hand = std::mem::take(&mut waiting.rows);
        self.emptied.notify_all();
        std::mem::take(&mut waiting.episodes)
    }

    pub fn close(&self) {
        self.waiting.lock().closed = true;
        self.emptied.notify_all();
    }
}
