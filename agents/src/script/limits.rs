//! How much a script may do and hold, and the words for passing each limit.

use std::cell::Cell;

use gauntlet_model::heap;
use gauntlet_model::limits::{MAX_OPERATIONS, MAX_SCRIPT_BYTES};
use gauntlet_model::text::{count, grouped};
use rhai::{Dynamic, Engine, EvalAltResult, FnPtr, Map};

const MAX_CALL_DEPTH: usize = 48;
/// These three are of one value, with all that is in it.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ITEMS: usize = 1 << 20;
const MAX_ENTRIES: usize = 1 << 16;
/// In `memory`, which is copied and freed on ordinary stacks.
const MAX_NESTING: usize = 1_000;
/// About what an entry of a map takes, with its key.
const BYTES_AN_ENTRY: usize = 80;

thread_local! {
    /// What this thread will hold once the running script has taken up all that it may.
    static CEILING: Cell<isize> = const { Cell::new(isize::MAX) };
}

pub(super) fn set(engine: &mut Engine) {
    engine
        .set_max_operations(MAX_OPERATIONS)
        .set_max_call_levels(MAX_CALL_DEPTH)
        .set_max_expr_depths(128, 64);
    engine.set_max_string_size(MAX_TEXT_BYTES).set_max_array_size(MAX_ITEMS).set_max_map_size(MAX_ENTRIES);
}

/// Runs a script, counting what it takes up.
pub(super) fn metered<T>(run: impl FnOnce() -> T) -> T {
    let outer = CEILING.replace(heap::held().saturating_add_unsigned(MAX_SCRIPT_BYTES));
    let result = run();
    CEILING.set(outer);
    result
}

/// For work that a script asks for and whose rows have limits of their own.
pub(super) fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    let before = heap::held();
    let result = work();
    CEILING.set(CEILING.get().saturating_add(heap::held() - before));
    result
}

pub(super) fn has_taken_too_much() -> bool {
    heap::held() > CEILING.get()
}

/// `None` if the error is not of a limit.
pub(super) fn explain(error: &EvalAltResult) -> Option<String> {
    let figure = |limit: usize| grouped(&limit.to_string());
    Some(match error {
        EvalAltResult::ErrorTooManyOperations(_) => {
            format!(
                "it passed the limit of {} in one turn; is a loop endless?",
                count(MAX_OPERATIONS, "operation")
            )
        }
        // Whatever else ends a script is told by the turn.
        EvalAltResult::ErrorTerminated(..) => {
            format!("it took up more than the limit of {} MiB in one turn", MAX_SCRIPT_BYTES >> 20)
        }
        EvalAltResult::ErrorStackOverflow(_) => {
            format!(
                "its calls went deeper than the limit of {MAX_CALL_DEPTH}; does a function call itself forever?"
            )
        }
        EvalAltResult::ErrorDataTooLarge(what, _) => {
            let limit = match what.to_lowercase() {
                what if what.contains("map") => format!("{} entries of maps", figure(MAX_ENTRIES)),
                what if what.contains("string") => format!("{} MiB of text", MAX_TEXT_BYTES >> 20),
                _ => format!("{} items of arrays", figure(MAX_ITEMS)),
            };
            format!(
                "a value passed the limit of {limit}, counting all that is in it; keep less, or use `record`"
            )
        }
        _ => return None,
    })
}

/// Finds what keeps a script's `memory` from being carried into the next step.
pub(super) fn check_memory(memory: &Map) -> Result<(), String> {
    let mut bytes = 0;
    memory.values().try_for_each(|value| measure(value, 1, &mut bytes))?;
    if bytes + memory.len() * BYTES_AN_ENTRY > MAX_SCRIPT_BYTES {
        return Err(format!("`memory` is over the limit of {} MiB", MAX_SCRIPT_BYTES >> 20));
    }
    Ok(())
}

fn measure(value: &Dynamic, depth: usize, bytes: &mut usize) -> Result<(), String> {
    if depth > MAX_NESTING {
        return Err(format!("`memory` is nested deeper than the limit of {}", count(MAX_NESTING, "level")));
    }
    *bytes += size_of::<Dynamic>();
    // A captured variable is shared between copies, so a branch would change its parent's.
    if value.is_shared() {
        return Err(
            "`memory` cannot keep a closure that uses a variable from outside it; keep the values".to_owned()
        );
    }
    if let Ok(items) = value.as_array_ref() {
        items.iter().try_for_each(|item| measure(item, depth + 1, bytes))?;
    } else if let Ok(table) = value.as_map_ref() {
        *bytes += table.keys().map(|key| key.len() + BYTES_AN_ENTRY).sum::<usize>();
        table.values().try_for_each(|item| measure(item, depth + 1, bytes))?;
    } else if let Ok(text) = value.as_immutable_string_ref() {
        *bytes += text.len();
    } else if let Ok(blob) = value.as_blob_ref() {
        *bytes += blob.len();
    } else if let Some(function) = value.is_fnptr().then(|| value.read_lock::<FnPtr>()).flatten() {
        function.curry().iter().try_for_each(|given| measure(given, depth + 1, bytes))?;
    }
    Ok(())
}
