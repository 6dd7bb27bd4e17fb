//! Finding the blocks that came after a fork's, by their times.

use std::collections::BTreeMap;

use alloy_primitives::{B256, U64};
use gauntlet_model::{Span, format_time};
use serde_json::json;

use super::cache::LaterFile;
use super::{Fork, Upstream};
use crate::{Block, ChainError};

/// Headers by number.
type Known = BTreeMap<u64, (Block, B256)>;

/// After so many guesses by the pace of blocks, the search halves what is left.
const GUESSES: usize = 6;
const HEADERS_AT_A_TIME: usize = 200;

impl Fork {
    pub(super) fn later_blocks(&self, times: &[u64]) -> Result<Vec<Block>, ChainError> {
        let (file, mut found) = self.cached_later_blocks()?;
        let missing: Vec<u64> = times.iter().copied().filter(|time| !found.contains_key(time)).collect();
        if let Some(last) = missing.last().copied() {
            let upstream = self.upstream_for(&format!("the blocks up to {}", format_time(last)))?;
            let newest = upstream.latest(true)?;
            if last >= newest.0.time + 2 {
                return Err(ChainError::BadWorld(format!(
                    "the scenario ends at {}, and the newest block of {} is from {}, which is {} after the fork's; \
                     shorten `duration`, or fork an earlier `date` or `block`",
                    format_time(last),
                    upstream.host(),
                    format_time(newest.0.time),
                    Span(newest.0.time.saturating_sub(self.head.block.time))
                )));
            }
            let mut known = Known::from([
                (self.head.block.number, (self.head.block, self.head.hash)),
                (newest.0.number, newest),
            ]);
            for times in missing.chunks(HEADERS_AT_A_TIME / 2) {
                let headers: Vec<_> =
                    times.iter().copied().zip(search(upstream, &mut known, times)?).collect();
                file.append(&headers)?;
                found.extend(headers);
            }
        }
        Ok(times.iter().map(|time| found[time].0).collect())
    }

    /// By the time that each was the last block at.
    fn cached_later_blocks(&self) -> Result<(LaterFile, Known), ChainError> {
        let file = LaterFile::open(&self.later_folder, "blocks")?;
        let mut found = Known::new();
        file.read(|headers: Vec<(u64, (Block, B256))>| found.extend(headers))?;
        // A node of one's own can be rewound and go another way, and a real one can reorganise.
        if let Some((upstream, (block, hash))) = self.upstream.as_ref().zip(found.values().next_back())
            && upstream.header(json!(U64::from(block.number)))?.is_none_or(|(_, now)| now != *hash)
        {
            LaterFile::forget_all(&self.later_folder)?;
            return Ok((LaterFile::open(&self.later_folder, "blocks")?, Known::new()));
        }
        Ok((file, found))
    }
}

/// The last block at or before each time. `known` has the newest block, and one from before the times.
fn search(upstream: &Upstream, known: &mut Known, times: &[u64]) -> Result<Vec<(Block, B256)>, ChainError> {
    let mut round = 0;
    loop {
        round += 1;
        let headers: Vec<_> = known.values().copied().collect();
        let around = |time: u64| {
            let next = headers.partition_point(|(block, _)| block.time <= time).max(1);
            (headers[next - 1], headers.get(next).map(|(block, _)| *block))
        };
        let guess = |time: &u64| {
            let ((before, _), after) = around(*time);
            let after = after.filter(|after| after.number > before.number + 1)?;
            let blocks = after.number - before.number;
            let share = (time - before.time.min(*time)) as f64
                / (after.time.saturating_sub(before.time)).max(1) as f64;
            let ahead = if round < GUESSES { (blocks as f64 * share).round() as u64 } else { blocks / 2 };
            Some([0, 1].map(|more| before.number + (ahead + more).clamp(1, blocks - 1)))
        };
        let mut wanted: Vec<u64> = times.iter().filter_map(guess).flatten().collect();
        wanted.sort_unstable();
        wanted.dedup();
        if wanted.is_empty() {
            let found: Vec<_> = times.iter().map(|time| around(*time).0).collect();
            let passed = found.last().map_or(0, |(block, _)| block.number);
            known.retain(|number, _| *number >= passed);
            return Ok(found);
        }
        known.extend(upstream.headers(&wanted)?.into_iter().map(|header| (header.0.number, header)));
    }
}
