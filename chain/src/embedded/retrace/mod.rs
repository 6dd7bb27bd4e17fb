//! Running a read again from a trace of the last time.
//!
//! A loan's health is some ten thousand opcodes, of which a few hundred depend on storage or the time. A trace has just
//! those, and a check wherever the code chose its way by one of their results. While every check holds, the EVM would
//! take the same way, read the same state and give the same answer. When one fails, the EVM runs.

mod arithmetic;
mod builder;
mod recorder;
mod trace;

use std::cell::RefCell;

use alloy_primitives::map::HashMap;

use self::recorder::Recorder;
pub(super) use self::trace::Trace;
use super::Embedded;
use super::overlay::Overlay;
use crate::{Block, Call, ChainError, View};

/// The ways through one read that are kept.
const MAX_WAYS: usize = 4;
/// Past about this size all is forgotten.
const MAX_BYTES: usize = 32 << 20;
/// How often a read must run in the EVM before it is worth recording, which costs about as much as ten runs.
const LEAST_PATIENCE: u32 = 4;

thread_local! {
    /// A trace checks all that it depends on, so one episode's serve the next, on any world.
    static TRACES: RefCell<Traces> = RefCell::default();
}

#[derive(Default)]
struct Traces {
    by_call: HashMap<Call, Ways>,
    bytes: usize,
}

struct Ways {
    /// The one that last held comes first.
    traces: Vec<Trace>,
    misses: u32,
    /// The misses before the next recording. It doubles with each, so a read that never takes one way twice costs little.
    patience: u32,
}

/// Gives `read` a trace of this call that has just run to its end. False if there is none.
pub(super) fn run(
    call: &Call,
    block: &Block,
    state: &mut Overlay,
    read: impl FnOnce(&Trace, &Overlay),
) -> Result<bool, ChainError> {
    TRACES.with_borrow_mut(|all| {
        let Some(ways) = all.by_call.get_mut(call) else {
            all.make_room(size_of::<(Call, Ways)>() + call.data.len());
            all.by_call
                .insert(call.clone(), Ways { traces: Vec::new(), misses: 1, patience: LEAST_PATIENCE });
            return Ok(false);
        };
        for index in 0..ways.traces.len() {
            if ways.traces[index].run(block, state)? {
                ways.traces[..=index].rotate_right(1);
                ways.patience = (ways.patience - 1).max(LEAST_PATIENCE);
                read(&ways.traces[0], state);
                return Ok(true);
            }
        }
        ways.misses = ways.misses.saturating_add(1);
        Ok(false)
    })
}

impl Embedded {
    /// Runs a read once more, under watch, if it has had to run in the EVM often enough.
    pub(super) fn record_if_due(&mut self, call: &Call) {
        let is_due = TRACES.with_borrow_mut(|all| {
            let ways = all.by_call.get_mut(call).filter(|ways| ways.misses >= ways.patience);
            ways.map(|ways| (ways.misses, ways.patience) = (0, ways.patience.saturating_mul(2))).is_some()
        });
        let Some(trace) = is_due.then(|| self.record(call)).flatten() else { return };
        TRACES.with_borrow_mut(|all| {
            all.make_room(trace.bytes());
            if let Some(ways) = all.by_call.get_mut(call) {
                ways.traces.truncate(MAX_WAYS - 1);
                ways.traces.insert(0, trace);
            }
        });
    }

    fn record(&mut self, call: &Call) -> Option<Trace> {
        let mut recorder = Recorder::of(call)?;
        let (output, loaded) = self.watch_free(call, &mut recorder).ok()?;
        let rules = (self.hardfork(), self.head().chain_id);
        recorder.finish(output.returned()?, &loaded, rules)
    }
}

impl Traces {
    fn make_room(&mut self, bytes: usize) {
        if self.bytes + bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
    }
}
