//! Episodes that met real prices: which dates those were, and how much their seeds have in common.

use gauntlet_model::record::History;
use gauntlet_model::text::count;
use gauntlet_model::{EpisodeRecord, Excerpt, format_time};

use crate::grid::price;

/// How many independent trials some episodes are worth.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlap {
    /// From 1 to their number.
    pub worth: f64,
    /// Whether there are several, and all of them had the same market.
    pub is_one_history: bool,
    /// What a reader should know of it.
    pub note: Option<String>,
}

impl Overlap {
    pub fn of<'a>(episodes: impl IntoIterator<Item = &'a EpisodeRecord>) -> Self {
        let episodes: Vec<_> = episodes.into_iter().collect();
        let seeds = episodes.len() as f64;
        let apart = |note| Self { worth: seeds, is_one_history: false, note };
        // Histories are aligned, so any token's tells. A branch's future is in its last.
        let last: Vec<Excerpt> =
            episodes.iter().filter_map(|episode| episode.history.excerpts().last()).collect();
        let [first, _, ..] = &last[..] else { return apart(None) };
        let source = &first.source;
        if first.model == "bootstrap" {
            return apart(Some(format!(
                "All seeds are resampled from one history, {source}. The intervals do not cover how that could have differed."
            )));
        }
        let dates = format!("{source}, {} to {}", format_time(first.starts), format_time(first.ends));
        if last.iter().all(|other| other.ends == first.ends) {
            let note = format!(
                "All {} share one history: {dates}. They count as one trial; for more, give `from` a range of dates.",
                count(last.len(), "seed")
            );
            return Self { worth: 1.0, is_one_history: true, note: Some(note) };
        }
        let length = last.iter().map(|excerpt| excerpt.ends - excerpt.starts).max().unwrap_or_default();
        let worth = independent(last.iter().map(|excerpt| excerpt.ends).collect(), length.max(1)) * seeds
            / last.len() as f64;
        let note = (worth < seeds - 1e-9).then(|| {
            format!(
                "The {} of {source} overlap, and are worth about {worth:.1} independent ones. The intervals allow for that.",
                count(last.len(), "window")
            )
        });
        Self { worth, is_one_history: false, note }
    }
}

/// The mean of so many independent windows would vary as much as that of these, if two windows' results are as
/// correlated as the share of their time that they have in common.
fn independent(mut ends: Vec<u64>, length: u64) -> f64 {
    ends.sort_unstable();
    let (mut shared, mut oldest, mut sum_of_ends) = (0u128, 0, 0u128);
    for (index, end) in ends.iter().enumerate() {
        while ends[oldest] + length <= *end {
            sum_of_ends -= u128::from(ends[oldest]);
            oldest += 1;
        }
        let overlapping = (index - oldest) as u128;
        shared += sum_of_ends + overlapping * u128::from(length) - overlapping * u128::from(*end);
        sum_of_ends += u128::from(*end);
    }
    let windows = ends.len() as f64;
    windows * windows / (windows + 2.0 * shared as f64 / length as f64)
}

/// Where a stretch of prices is from, and how it was scaled.
pub fn describe(excerpt: &Excerpt) -> String {
    let Excerpt { token, source, starts, ends, price: own, scale, .. } = excerpt;
    let scaled = (*scale - 1.0).abs() > 1e-9;
    let scaled = scaled.then(|| format!(", scaled from {} to {}", price(*own), price(own * scale)));
    format!(
        "{token} is {source} from {} to {}{}",
        format_time(*starts),
        format_time(*ends),
        scaled.unwrap_or_default()
    )
}

/// The time that a step is in the first token's history, for an episode whose steps are so many seconds long.
pub fn time_at(history: &History, step: i32, step_length: u64) -> Option<u64> {
    let token = history.excerpts().next()?.token;
    let excerpt = history
        .excerpts()
        .take_while(|excerpt| excerpt.step <= step)
        .filter(|it| it.token == token)
        .last()?;
    Some(excerpt.starts + (step - excerpt.step) as u64 * step_length)
}

/// The first step that is at or just after a time of that history.
pub fn step_at(history: &History, time: u64, step_length: u64) -> Option<u64> {
    let token = history.excerpts().next()?.token;
    let own: Vec<Excerpt> = history.excerpts().filter(|excerpt| excerpt.token == token).collect();
    own.iter().enumerate().find_map(|(index, excerpt)| {
        let steps = time.checked_sub(excerpt.starts).filter(|_| time <= excerpt.ends)?.div_ceil(step_length);
        Some(excerpt.step as u64 + steps)
            .filter(|step| own.get(index + 1).is_none_or(|next| *step < next.step as u64))
    })
}
