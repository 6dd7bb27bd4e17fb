//! Which seeds settings race on, and which the winner is judged on.

use gauntlet_model::format_time;
use gauntlet_model::text::count;

use crate::Error;
use crate::search::subject::Subject;

/// For a scenario that has a random market and one seed.
const USUAL_SEEDS: u64 = 32;
/// The share of a history's time that is searched on.
const EARLIER: f64 = 0.6;

pub(super) struct Split {
    pub search: Vec<u64>,
    pub holdout: Vec<u64>,
    /// What each is, in words.
    pub names: [String; 2],
    /// Whether anything in the market or its events is.
    pub is_random: bool,
    pub warnings: Vec<String>,
}

impl Split {
    pub fn of(subject: &Subject) -> Result<Self, Error> {
        let (scenario, plan) = (subject.stage.scenario(), &subject.stage.market.plan);
        let is_random = subject.is_random();
        let (first, written) = (scenario.seeds.0.start, scenario.seeds.count());
        let wanted = if is_random && written == 1 { USUAL_SEEDS } else { written };
        let warnings = [
            (wanted != written).then(|| format!("one seed tells nothing of luck, so it took {wanted}; set --seeds")),
            (!is_random).then(|| {
                "nothing in this market is random, so new seeds are the same future and the winner may fit only that; \
                 give a token a random model, or a file's `from` a range of dates"
                    .to_owned()
            }),
        ];
        let warnings = warnings.into_iter().flatten().collect();
        let Some(windows) = plan.windows(first) else {
            let [search, holdout] =
                [0, 1].map(|part| [part, part + 1].map(|end| first.saturating_add(end * wanted)));
            return Ok(Self {
                names: [search, holdout].map(|[start, end]| format!("seeds {start}..{end}")),
                search: (search[0]..search[1]).collect(),
                holdout: (holdout[0]..holdout[1]).collect(),
                is_random,
                warnings,
            });
        };
        let length = scenario.end().0;
        let starts = || windows.iter().map(|(_, start)| *start);
        let (earliest, latest) = (starts().min().unwrap_or(0), starts().max().unwrap_or(0));
        // No moment may be in both. Each side has a share of the time that is left for windows to start in.
        let cut = earliest + length + ((latest - earliest).saturating_sub(length) as f64 * EARLIER) as u64;
        let [search, holdout] = [true, false].map(|is_search| {
            let fitting = windows
                .iter()
                .filter(|(_, start)| if is_search { start + length <= cut } else { *start >= cut });
            fitting.map(|(seed, _)| *seed).take(wanted as usize).collect::<Vec<_>>()
        });
        if holdout.is_empty() {
            return Err(Error::BadInput(format!(
                "every window of this history overlaps the first, so none is left to judge the winner on; give `from` a \
                 range of several times {}, or shorten `duration`",
                scenario.end()
            )));
        }
        let names = [(&search, "before"), (&holdout, "after")]
            .map(|(seeds, side)| format!("{} {side} {}", count(seeds.len(), "window"), format_time(cut)));
        Ok(Self { search, holdout, names, is_random, warnings })
    }
}
