//! Which block one client is told is the newest, and the empty ones that are made while it waits.

use std::time::{Duration, Instant};

use alloy_primitives::map::B256Map;
use gauntlet_chain::archive::Archive;

const EMPTY_BLOCK_EVERY: Duration = Duration::from_secs(1);
/// As many as come between two polls of the slowest stock client.
const MAX_EMPTY_AT_ONCE: u64 = 4;

#[derive(Default)]
pub(crate) struct Heads {
    /// Set for a daemon. One that acts on each new block would never be done if it were told of those that it makes
    /// itself, or of empty ones, so it is told of none after the one that its turn began with.
    held_at: Option<u64>,
    /// The newest when a daemon's turn began.
    opening: u64,
    /// Whether it has been seen to need the true head: a read at the number it was told would miss its own writes.
    needs_true_head: bool,
    /// The head that it was last told of, and when it first was.
    told: Option<(u64, Instant)>,
    /// The empty blocks that it has been shown, whose hashes the archive cannot turn back into numbers.
    pub shown: B256Map<u64>,
    /// The last block whose logs it has asked for in this turn.
    pub logs_read_until: Option<u64>,
}

impl Heads {
    /// Holds it at the newest block or, `one_by_one`, at the first that it has not been told of.
    pub fn hold(&mut self, archive: &Archive, one_by_one: bool) {
        self.opening = archive.head().header.number;
        if !(one_by_one && self.release_next(archive)) {
            self.held_at = Some(self.opening);
        }
    }

    /// Lets it see one more block, if there is one from before its turn.
    pub fn release_next(&mut self, archive: &Archive) -> bool {
        let held = self.held_at.filter(|_| self.is_held()).unwrap_or(u64::MAX);
        let next =
            archive.blocks().get(archive.blocks().partition_point(|block| block.header.number <= held));
        let next = next.map(|block| block.header.number).filter(|next| *next <= self.opening);
        self.held_at = next.or(self.held_at);
        next.is_some()
    }

    /// It has read the state at this block. If that was to see its own writes, it has missed them.
    pub fn note_read_at(&mut self, number: u64, archive: &Archive) {
        self.needs_true_head |=
            self.held_at == Some(number) && number == self.opening && number < archive.head().header.number;
    }

    pub fn show_own_blocks(&mut self) {
        self.needs_true_head = true;
    }

    pub fn is_held(&self) -> bool {
        self.held_at.is_some() && !self.needs_true_head
    }

    pub fn visible(&self, archive: &Archive) -> u64 {
        self.held_at.filter(|_| !self.needs_true_head).unwrap_or(archive.head().header.number)
    }

    /// As `visible`, for a client that may be waiting for the next.
    pub fn ask(&mut self, archive: &mut Archive) -> u64 {
        let head = self.visible(archive);
        let waited = self.told.filter(|(told, _)| *told == head).map(|(_, since)| since.elapsed());
        let is_paced = self.held_at.is_none() && archive.has_block_each_transaction();
        let due =
            waited.filter(|_| is_paced).map_or(0, |waited| waited.div_duration_f64(EMPTY_BLOCK_EVERY) as u64);
        (0..due.min(MAX_EMPTY_AT_ONCE)).for_each(|_| archive.add_empty_block(0));
        let head = self.visible(archive);
        if waited.is_none() || due > 0 {
            self.told = Some((head, Instant::now()));
        }
        head
    }

    pub fn has_been_told(&self, archive: &Archive) -> bool {
        self.told.is_some_and(|(told, _)| told == self.visible(archive))
    }

    /// Time between turns is no waiting of the client's.
    pub fn begin_turn(&mut self) {
        (self.told, self.logs_read_until) = (None, None);
    }
}
