//! Searches over a scenario. Their mathematics is in `gauntlet-search`; here it is given episodes to run.

mod runner;
mod subject;
mod tail;
mod threshold;
mod tune;
mod varied;

use gauntlet_reports::search::Told;
use serde::Serialize;

pub(crate) use self::runner::{Finding, Runner};
pub(crate) use self::tail::{Tail, Verdict as TailVerdict};
pub(crate) use self::threshold::Threshold;
pub(crate) use self::tune::{Goal, Tune};
pub(crate) use self::varied::Range;

/// What one kind of search has to say.
pub(crate) struct Found<T: Serialize> {
    pub figures: T,
    pub told: Told,
    pub exit_code: u8,
}

/// A value of a key, without the quotes that it may have in a file.
fn shown(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
