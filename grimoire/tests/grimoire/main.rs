//! The store and its properties, on real DuckDB.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod footprint;
mod properties;
mod store;

use gauntlet_model::record::{Mark, Outcome};
use gauntlet_model::{CompleteRecord, EpisodeRecord};

/// An episode of the agent `bot`, with these net worths at its steps.
fn episode(id: &str, worths: &[Option<f64>]) -> CompleteRecord {
    let mut episode =
        EpisodeRecord { id: id.to_owned(), variant: "{}".to_owned(), ..EpisodeRecord::default() };
    episode.history.marks.extend((0..).zip(worths).map(|(step, worth)| Mark {
        step,
        time: 1_767_225_600 + step as u64,
        agent: "bot".into(),
        net_worth_usd: *worth,
        hold_usd: Some(0.0),
        health_factor: f64::INFINITY,
        min_health_factor: f64::INFINITY,
        unpriced: None,
    }));
    episode.outcomes.push(Outcome {
        agent: "bot".into(),
        pnl_usd: worths[worths.len() - 1],
        ..Outcome::default()
    });
    episode.into()
}
