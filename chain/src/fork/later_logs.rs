//! The logs that came after a fork's block, in pages as wide as the provider allows.

use alloy_primitives::{Log, U64, keccak256};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cache::LaterFile;
use super::trouble::Kind;
use super::{Fork, Upstream};
use crate::{ChainError, LogFilter};

const FIRST_WIDTH: u64 = 500;
const WIDEST: u64 = 10_000;
/// A page with so many logs is made no wider, or it would time out.
const ENOUGH_LOGS: usize = 2_000;
/// Pages this narrow are asked for several at a time.
const NARROW: u64 = 100;
const NARROW_PAGES_AT_A_TIME: u64 = 20;

#[derive(Serialize, Deserialize)]
struct Page {
    first: u64,
    last: u64,
    /// Each with the number of its block.
    logs: Vec<(u64, Log)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Logged {
    block_number: U64,
    log_index: U64,
    #[serde(default)]
    removed: bool,
    #[serde(flatten)]
    log: Log,
}

/// Providers tell their limits in many ways, so the width is found by trying.
struct Width {
    now: u64,
    allowed: u64,
    refused: u64,
}

impl Width {
    fn is_settled(&self) -> bool {
        self.refused - self.allowed <= 1 + self.allowed / 10
    }

    fn worked(&mut self, logs: usize) {
        self.allowed = self.allowed.max(self.now);
        if logs < ENOUGH_LOGS && !self.is_settled() {
            self.now = (self.now * 2).min(self.allowed.midpoint(self.refused));
        }
    }

    /// A limit on the size of an answer can refuse a width that worked before.
    fn failed(&mut self, width: u64) {
        self.refused = width;
        if self.allowed >= width {
            self.allowed = 0;
        }
        self.now = if self.allowed > 0 { self.allowed } else { width.div_ceil(4) };
    }
}

impl Fork {
    pub(super) fn later_logs(
        &self,
        last: u64,
        filter: &LogFilter,
        each: &mut dyn FnMut(u64, &Log),
    ) -> Result<(), ChainError> {
        let file =
            LaterFile::open(&self.later_folder, &format!("{:x}", keccak256(json!(filter).to_string())))?;
        let mut next = self.head.block.number + 1;
        // Two runs may have cached the same blocks, in pages of different widths.
        let mut take = |page: &Page, next: &mut u64| {
            if (page.first..=page.last).contains(next) {
                let new = page.logs.iter().filter(|(number, _)| (*next..=last).contains(number));
                new.for_each(|(number, log)| each(*number, log));
                *next = page.last + 1;
            }
        };
        file.read(|page: Page| take(&page, &mut next))?;
        let mut width = Width { now: FIRST_WIDTH, allowed: 0, refused: WIDEST + 1 };
        // A node that has no logs at all may only lack them, so none are cached until it has shown one.
        let mut held_back = Some(Vec::new());
        while next <= last {
            let upstream = self.upstream_for(&format!("the swaps of blocks {next} to {last}"))?;
            for page in upstream.pages(filter, [next, last], &mut width)? {
                take(&page, &mut next);
                if let Some(empty) = held_back.as_mut().filter(|_| page.logs.is_empty()) {
                    empty.push(page);
                    continue;
                }
                held_back
                    .take()
                    .into_iter()
                    .flatten()
                    .chain([page])
                    .try_for_each(|page| file.append(&page))?;
            }
        }
        Ok(())
    }
}

impl Upstream {
    /// The next few, or none if the `width` had to be narrowed.
    fn pages(
        &self,
        filter: &LogFilter,
        [first, last]: [u64; 2],
        width: &mut Width,
    ) -> Result<Vec<Page>, ChainError> {
        let count = if width.is_settled() && width.now <= NARROW { NARROW_PAGES_AT_A_TIME } else { 1 };
        let starts = (first..=last).step_by(width.now as usize).take(count as usize);
        let ranges: Vec<[u64; 2]> = starts.map(|start| [start, last.min(start + width.now - 1)]).collect();
        let question = |[first, last]: &[u64; 2]| {
            let mut asked = json!(filter);
            (asked["fromBlock"], asked["toBlock"]) = (json!(U64::from(*first)), json!(U64::from(*last)));
            ("eth_getLogs", json!([asked]))
        };
        let widest = ranges[0][1] - first + 1;
        let failed = |cause: &str| {
            ChainError::Upstream(format!(
                "could not fetch the logs from block {first} on from {}: {cause}",
                self.host()
            ))
        };
        let answers = match self.ask(&ranges.iter().map(question).collect::<Vec<_>>()) {
            Ok(answers) => answers,
            Err(trouble) => {
                let may_be_width = matches!(
                    trouble.kind,
                    Kind::TooWide | Kind::Refused | Kind::BatchTooLarge | Kind::Pruned
                );
                if !may_be_width || widest == 1 {
                    return Err(failed(&trouble.cause));
                }
                width.failed(widest);
                return Ok(Vec::new());
            }
        };
        let mut pages = Vec::new();
        for ([first, last], answer) in ranges.into_iter().zip(answers) {
            let mut logs: Vec<Logged> =
                serde_json::from_value(answer).map_err(|_| failed("its answer is malformed"))?;
            // Some providers cut an answer off at a round number, and do not say so.
            if last > first && !logs.is_empty() && logs.len().is_multiple_of(1_000) {
                width.failed(last - first + 1);
                return Ok(pages);
            }
            logs.retain(|logged| !logged.removed);
            logs.sort_by_key(|logged| (logged.block_number, logged.log_index));
            let logs: Vec<(u64, Log)> =
                logs.into_iter().map(|logged| (logged.block_number.to(), logged.log)).collect();
            if logs.iter().any(|(number, _)| !(first..=last).contains(number)) {
                return Err(failed("it sent logs of other blocks than those asked for"));
            }
            pages.push(Page { first, last, logs });
        }
        width.worked(pages.iter().map(|page| page.logs.len()).max().unwrap_or_default());
        Ok(pages)
    }
}
