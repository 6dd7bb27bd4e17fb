//! Which seeds to run.

use std::ops::Range;
use std::str::FromStr;

use gauntlet_model::limits::MAX_EPISODES;
use gauntlet_model::text::count;

/// `N` for the seeds from 0 to N-1, or `A..B`, which leaves out B.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seeds(pub Range<u64>);

impl Seeds {
    pub fn count(&self) -> u64 {
        self.0.end.saturating_sub(self.0.start)
    }
}

impl Default for Seeds {
    fn default() -> Self {
        Self(0..1)
    }
}

impl FromStr for Seeds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (start, end) = text.split_once("..").unwrap_or(("0", text));
        let number = |part: &str| {
            let malformed =
                |_| format!("`{text}` is neither a count such as 100 nor a range such as 100..200");
            part.trim().replace('_', "").parse().map_err(malformed)
        };
        let seeds = Self(number(start)?..number(end)?);
        match seeds.count() {
            0 => Err(format!("`{text}` is no seeds at all; a range leaves out its end")),
            1..=MAX_EPISODES => Ok(seeds),
            _ => Err(format!("`{text}` is over the limit of {} in a run", count(MAX_EPISODES, "episode"))),
        }
    }
}

gauntlet_model::deserialize_from_text!(Seeds, "a number of seeds, or a range such as \"100..200\"");
